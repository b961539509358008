"""The wide form: a row a period, and a column an arm."""

import re

import numpy as np

from driftbandit.errors import InputError
from driftbandit.scenarios.piecewise import check_size
from driftbandit.scenarios.table.rates import Rates, read_pulls
from driftbandit.tables import Table, Times, names
from driftbandit.tables.numbers import is_amount
from driftbandit.tables.observations import one_arm_warning
from driftbandit.tables.roles import Roles, require_direction
from driftbandit.tables.table import FILE_COLUMN
from driftbandit.tables.text import listing
from driftbandit.tables.timing import kind_of, read_periods


def read_wide(roles: Roles) -> Rates:
    table = roles.table
    for option in ("reward", "trials", "summed", "averaged", "cumulative"):
        if roles.options.get(option):
            raise InputError(f"--{option} needs an arm's name in each row. Give --arm COLUMN.")
    pulls = table.find(names.PULLS)
    others = [column for column in table.columns if column not in (pulls, FILE_COLUMN)]
    label = _label_column(table, others) if roles.is_open("time") else roles.get("time")
    if table.find(names.PERIOD) is None and _lacks_header(table, label):
        raise InputError(f"{table.name} has no header. Add a first row that names the arms.")
    arms = [column for column in others if column != label and _is_arm(table, column)]
    if not arms:
        raise InputError(f"{table.name} has no column of means, only {listing(table.columns)}.")
    check_size(table.name, len(table), len(arms))
    labels = None if label is None else np.array(table.texts(label), object)
    if labels is not None:
        totals = [bool(names.TOTAL.fullmatch(text)) for text in labels]
        table.leave_out(np.array(totals), "for being the total of other rows")
    means = np.column_stack([table.numbers(arm, missing=True) for arm in arms])
    lengths = None if pulls is None else read_pulls(table, pulls)
    require_direction(table, roles.options, *arms)
    dates, rows = _dates(roles, label), np.flatnonzero(table.kept)
    rows = rows if dates is None else rows[dates.values[rows].argsort(kind="stable")]
    if (np.diff(rows) < 0).any():
        table.notes.append(f"Sorted the periods by {label!r}.")
    places = _without_total(table, arms, means[rows])
    arms, means = [arms[place] for place in places], means[rows][:, places]
    table.notes += one_arm_warning(arms)
    return Rates(
        means,
        np.broadcast_to(rows[:, None], means.shape),
        arms,
        arms,
        None if labels is None else labels[rows].tolist(),
        None if lengths is None else lengths[rows],
        None if dates is None else dates.local(dates.values[rows]),
    )


def _dates(roles: Roles, label: str | None) -> Times | None:
    """Each row's date, if the labels are dates."""
    table, day_first = roles.table, roles.options.get("day_first")
    if label is None and (day_first is not None or table.time_format):
        raise InputError(f"{table.name} has no column of dates. Name it with --time.")
    if label is not None and "" not in np.array(table.texts(label))[table.kept]:
        found = read_periods(table, label, day_first, guessed=False)
        return found if found.calendar else None
    return None


def _label_column(table: Table, columns: list[str]) -> str | None:
    label = table.find(names.PERIOD)
    # Beside a first column of labels, "day" is the name of an arm or a second label.
    is_open = label is None or (label != columns[0] and table.is_numeric(label))
    if not (columns and is_open and _holds_labels(table, columns[0])):
        return label
    if table.is_numeric(columns[0]) and columns[0] not in names.INDEX:
        table.notes.append(
            f"Took {columns[0]!r}, which counts up, as the periods' labels and not as an arm. "
            "If it is an arm, add a first column that numbers the periods."
        )
    return columns[0]


def _holds_labels(table: Table, column: str) -> bool:
    """Whether a first column with an unfamiliar name holds labels and not an arm's means."""
    if kind_of(table, column) != "number":
        return True
    found = table.peek(column)
    counts_up = (np.diff(found.values) > 0).all() and not (found.values % 1).any()
    return bool(column in names.INDEX or (counts_up and found.values[-1] > 1 and not found.units))


def _lacks_header(table: Table, label: str | None) -> bool:
    arms = [column for column in table.columns if column not in (label, FILE_COLUMN)]
    numbered = arms in ([str(i + start) for i in range(len(arms))] for start in (0, 1))
    return not numbered and all(arm.strip("0123456789.,%-e") == "" for arm in arms)


def _is_arm(table: Table, column: str) -> bool:
    """One number is enough: the other cells are then faults, not a reason to drop the arm."""
    if column.endswith("#1") and any(map(is_amount, table.sample(column))):
        table.find([column])  # which refuses a name that two columns have
    if column in names.INDEX and _holds_labels(table, column):
        table.notes.append(f"Left out the column {column!r}, which numbers the rows.")
        return False
    if re.fullmatch(r"column \d+", column):
        raise InputError(f"{table.name}: {column} has values but no name. Name its arm.")
    if table.is_numeric(column) or any(map(is_amount, table.categories(column, missing=True)[1])):
        return True
    table.notes.append(f"Left out the column {column!r}, which holds no numbers.")
    return False


def _without_total(table: Table, arms: list[str], means: np.ndarray) -> list[int]:
    """The places of the arms, less a column that is named as a total and is the others' sum."""
    for place, arm in enumerate(arms):
        if names.MAYBE_TOTAL.fullmatch(arm) and len(arms) > 2:
            if np.allclose(2 * means[:, place], np.nansum(means, axis=1), rtol=0.005):
                table.notes.append(
                    f"Left out the column {arm!r}, which is the total of the others."
                )
                return [other for other in range(len(arms)) if other != place]
            table.notes.append(f"Read the column {arm!r} as an arm. If it is none, delete it.")
    return list(range(len(arms)))
