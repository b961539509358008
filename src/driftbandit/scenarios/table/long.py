"""The long form: a row for each period and arm, with a rate or with trials and successes."""

import numpy as np

from driftbandit.scenarios.piecewise import check_size
from driftbandit.scenarios.table.rates import Rates, read_pulls
from driftbandit.scenarios.table.supported import supported_means
from driftbandit.tables import names
from driftbandit.tables.observations import Observations
from driftbandit.tables.roles import Roles, require_direction
from driftbandit.tables.table import FILE_COLUMN
from driftbandit.tables.timing import kind_of, read_periods


def is_long(roles: Roles) -> bool:
    """Whether the table names an arm in each row. Otherwise its columns are the arms."""
    table, columns = roles.table, [c for c in roles.table.columns if c != FILE_COLUMN]
    if "arm" in roles:
        return True
    if arm := table.find(names.ARM):
        has_rewards = "reward" in roles or table.find(names.RATE + names.SUCCESSES)
        if not table.is_numeric(arm) or (has_rewards and not (table.peek(arm).values % 1).any()):
            return True
    if len(columns) == 3 and kind_of(table, columns[1]) == "text":
        roles["arm"] = columns[1]
        return True
    # Unlike the rates of arms called "Traffic" and "Leads", or the lengths of the periods.
    counters = [c for c in names.trial_columns(columns) if c != table.find(names.PULLS)]
    counts = any((table.peek(column, whole=True).values > 1).any() for column in counters)
    if counts and any(names.has(column, names.COUNTS) for column in columns):
        raise roles.unclear("arm")
    return False


def read_long(roles: Roles) -> Rates:
    table = roles.table
    pulls = _choose_columns(roles)
    rewards = table.numbers(roles["reward"], missing=True)
    require_direction(table, roles.options, roles["reward"])
    found = Observations(roles, rewards, read_periods, side_by_side=True)
    table.require(np.array(list(map(bool, found.arms)))[found.chosen], roles["arm"], "is empty")
    found.add_up()
    lengths = read_pulls(table, pulls) if pulls else None
    found.present()
    rows = np.flatnonzero(table.kept)
    arms = list(dict.fromkeys(found.chosen[rows].tolist()))  # in the order of the file
    starts, firsts, periods = np.unique(
        found.times.values[rows], return_index=True, return_inverse=True
    )
    check_size(table.name, len(firsts), len(arms))
    cells = (
        periods * len(arms) + np.argsort(arms)[np.searchsorted(sorted(arms), found.chosen[rows])]
    )
    places = np.full((len(firsts), len(arms)), -1)
    places.flat[cells[::-1]] = rows[::-1]
    if (repeats := rows[places.flat[cells] != rows]).size:
        if found.trials is None:
            problem = (
                "appears twice in one period. Keep some rows with --where COLUMN=VALUE, or for a "
                "log of single decisions, use diagnose"
            )
            raise table.fault(repeats[0], roles["arm"], problem)
        table.notes.append(f"Added {len(repeats):,} rows to others of the same period and arm.")
    if pulls and lengths is not None:
        for row in rows[lengths[rows] != lengths[rows[firsts]][periods]]:
            raise table.fault(row, pulls, "differs within its period")
        lengths = lengths[rows[firsts]]
    trials = np.ones(len(table)) if found.trials is None else found.trials
    sums, sizes = (
        np.bincount(cells, values[rows], places.size).reshape(places.shape)
        for values in (found.rewards, trials)
    )
    means = sums / np.where(sizes > 0, sizes, np.nan)
    if found.trials is not None:
        lengths = np.ceil(sizes.sum(axis=1)) if lengths is None else lengths
        means, note = supported_means(means, sizes, found.summed)
        table.notes.append(note)
    labels = None
    if "time" in roles:
        codes, texts = table.categories(roles["time"], missing=True)
        labels = [texts[code] for code in codes[rows[firsts]]]
    columns, arm_names = [roles["reward"]] * len(arms), [found.arms[arm] for arm in arms]
    dates = found.times.local(starts) if found.times.calendar else None
    return Rates(means, places, columns, arm_names, labels, lengths, dates)


def _choose_columns(roles: Roles) -> str | None:
    """Fill in the roles, and give the column of the periods' lengths, if there is one."""
    table = roles.table
    roles.pick("arm", table.find_all(names.ARM) * (len(roles.free()) <= 3))
    pulls = next(iter(roles.free(table.find_all(names.PULLS))), None)
    if pulls and table.find(names.SUCCESSES) and names.trial_columns(roles.free()) == [pulls]:
        pulls = None  # beside successes, they are the trials
    roles.taken += filter(None, [pulls])
    if len(rest := roles.free()) <= 2 and not names.trial_columns(rest):  # whatever their names
        roles.pick("time", table.find_all(names.PERIOD)[:1])
        roles.pick("reward", (roles.free(table.find_all(names.RATE)) or roles.free()[::-1])[:1])
        roles.pick("time", roles.free())
    roles.guess(names.RATE + names.SUCCESSES)
    roles.pick("time", table.find_all(names.PERIOD))
    table.notes.append(f"Columns: {', '.join(f'{r} = {name}' for r, name in roles.items())}.")
    roles.note_unused()
    return pulls
