"""A table's rows as arms, times, rewards and trials. Logs and scenarios both start from these."""

import re
from collections.abc import Callable

import numpy as np

from driftbandit.errors import InputError
from driftbandit.limits import MAX_ARMS
from driftbandit.tables import names
from driftbandit.tables.roles import Roles, group_means
from driftbandit.tables.table import FILE_COLUMN, Table
from driftbandit.tables.text import listing
from driftbandit.tables.times import Times
from driftbandit.tables.totals import leave_out_totals

_MAX_TRIALS = 1e15
_LEAST_ROWS = 6  # in which a pattern is more than chance
_MOST_PERIODS = 100_000  # a longer table without trials has a row for each decision
_AMOUNTS = names.MONEY + names.MEASURES


class Observations:
    """A value for each of the table's rows. `add_up` makes `rewards` the sums over the `trials`."""

    def __init__(
        self,
        roles: Roles,
        rewards: np.ndarray,
        read: Callable[..., Times],
        *,
        exact: bool = False,
        side_by_side: bool = False,
    ) -> None:
        """`read` reads the column of times. `exact` names were written by a program."""
        self.roles, self.table, self.options = roles, (table := roles.table), roles.options
        self.rewards, self.summed = rewards, False  # whether they are amounts, not successes
        self.chosen, self.arms = read_names(table, roles["arm"], "arm", exact)
        self.trials: np.ndarray | None = None
        for option in ("summed", "averaged"):
            if self.options.get(option) and "trials" not in roles:
                raise InputError(f"--{option} needs each row's trials. Give --trials COLUMN.")
        if column := roles.get("trials"):
            advice = "Write trials in full, or name another column, or give --trials none."
            self.trials = table.numbers(column, missing=True, whole=True, advice=advice)
            if names.counts_failures(column, roles["reward"]):
                table.notes.append(f"A row's trials are its {roles['reward']!r} plus {column!r}.")
                self.trials += np.ceil(rewards)
        may_be_summary = not exact and "id" not in roles
        if column or (may_be_summary and any(map(names.MAYBE_TOTAL.fullmatch, self.arms))):
            leave_out_totals(roles, self.trials, rewards)
        self._offered = np.bincount(self.chosen, table.kept) > 0
        day_first = self.options.get("day_first")
        if "time" in roles:
            self.times = read(table, roles["time"], day_first, not self.options.get("time"))
        elif day_first is not None or table.time_format:
            option = "--time-format" if table.time_format else "--day-first"
            raise InputError(f"{option}: {table.name} has no time column. Name it with --time.")
        else:
            self.times = Times(self._row_order(side_by_side) + 1.0, calendar=False)

    def add_up(self) -> None:
        if self.trials is None:
            self._take_increments()
            return
        table, reward, column = self.table, self.roles["reward"], self.roles["trials"]
        wrong = (self.trials < 0) | (self.trials >= _MAX_TRIALS)
        table.require(~wrong, column, "is not a number of trials")
        table.require(~np.isnan(self.trials) | ~(abs(self.rewards) > 0), column, "has no value")
        self.trials = trials = np.nan_to_num(self.trials)
        form = self._form(trials)
        if form == "mean":
            means = self._checked_means(trials)
            is_amount = table.units.get(reward, "") not in ("", "%") or names.has(reward, _AMOUNTS)
            self.summed = is_amount or bool((table.kept & ((means < 0) | (means > 1))).any())
            sums = means * trials  # 0.07 * 100 is not quite 7
            self.rewards = np.where(abs(sums - sums.round()) < 1e-9, sums.round(), sums)
        self.summed |= form == "sum"
        if form == "count":
            advice = "If it is an amount added up over the trials, such as revenue, give --summed."
            wrong = (self.rewards < 0) | (self.rewards > trials)
            table.require(~wrong, reward, "is not between 0 and the trials", advice)
        else:
            table.require((trials > 0) | ~(abs(self.rewards) > 0), reward, "has no trials")
            how = "added up" if form == "sum" else "averaged"
            table.notes.append(f"Read {reward!r} as {how} over each row's {column!r}.")
        self._take_increments()

        table.leave_out(self.trials == 0, "for having no trials")

    def present(self) -> np.ndarray:
        """Which arms still have rows. Notes name the others."""
        table, present = self.table, np.bincount(self.chosen, self.table.kept) > 0
        if not present.any():
            raise InputError(f"{table.name} has no decision with a reward. Is --reward right?")
        busy = np.bincount(self.chosen, None if self.trials is None else self.trials != 0) > 0
        for reason, which in {"no traffic": ~busy, "no usable row": busy}.items():
            absent = [self.arms[arm] for arm in np.flatnonzero(which & self._offered & ~present)]
            if absent := list(filter(None, absent)):
                plural = "s" * (len(absent) > 1)
                table.notes.append(
                    f"Left out the arm{plural} {listing(absent)}, which had {reason}."
                )
        table.notes += one_arm_warning([self.arms[arm] for arm in np.flatnonzero(present)])
        return present

    def _row_order(self, side_by_side: bool) -> np.ndarray:
        """Arms that are files or blocks of rows, or whose rows are periods, run side by side."""
        table, arm, note = self.table, self.roles["arm"], "the order of the rows is the time"
        order = np.arange(len(table))
        is_sorted = np.count_nonzero(np.diff(self.chosen[table.kept])) < len(self.arms)
        if self.trials is not None or arm == FILE_COLUMN or side_by_side or is_sorted:
            rows = np.argsort(codes := np.where(table.kept, self.chosen, -1), kind="stable")
            order[rows] = order - np.searchsorted(codes[rows], codes[rows])
            note = "the order of each arm's rows is the time"
        if self.trials is not None and "time" not in self.roles.absent:
            parts = np.unique(self._series()[table.kept])
            if len(parts) > len(np.unique(self.chosen[table.kept])) or not order[table.kept].any():
                order, note = 0 * order, "all rows are one period"
        table.notes.append(f"There is no time column, so {note}. --time names one.")
        return order

    def _series(self) -> np.ndarray:
        """A code for each arm and whatever else splits its rows, such as the device."""
        segment = filter(None, [self.roles.get("segment")])
        return self.table.identities(self.roles["arm"], *segment, *self.roles.labels())

    def _form(self, trials: np.ndarray) -> str:
        """Whether the rewards are a "count" of successes, a "sum" of amounts or a "mean"."""
        name, unit = self.roles["reward"], self.table.units.get(self.roles["reward"], "")
        averaged = self.options.get("averaged") or self.options.get("success")
        if averaged or self.options.get("summed"):
            return "mean" if averaged else "sum"
        rows = self.table.kept & ~np.isnan(self.rewards) & (trials > 0)
        values, whole = self.rewards[rows], self.rewards[rows] % 1 == 0
        if set(np.unique(values)) == {0, 1} and not names.has(name, names.COUNTS):
            cells = np.c_[self.times.values, self.chosen, self.rewards][rows]
            if len(np.unique(cells[:, :2], axis=0)) < len(np.unique(cells, axis=0)) == len(cells):
                return "mean"  # a row for the 0s and a row for the 1s, as GROUP BY gives
        named, fits = None, whole & (values >= 0) & (values <= trials[rows])
        if names.is_mean(name) or unit == "%":
            named = "mean"
        elif not unit and set(names.words(name)[-1:]) & set(names.COUNTS):
            return "count"
        elif unit == "s" or names.is_measure(name):
            named = "sum" if names.has(name, names.TOTALS) else None
        elif unit or names.has(name, names.MONEY) or "value" in names.words(name)[1:]:
            named = "sum"
        elif not whole.all() and values.min() >= 0 and values.max() <= 1:
            named = "mean"
        elif names.has(name, names.COUNTS) or 2 * fits.sum() >= len(fits):
            return "count"
        if len(forms := {named, self._form_by_scatter(trials)} - {None}) == 1:
            return str(forms.pop())
        raise InputError(
            f"{self.table.name}: cannot tell whether {name!r} is added up or averaged over each "
            f"row's {self.roles['trials']!r}. Give --summed or --averaged (in Python, "
            "summed=True), or --trials none if a row is one decision."
        )

    def _form_by_scatter(self, trials: np.ndarray) -> str | None:
        """A sum grows with a row's trials, and a mean does not."""
        rows = self.table.kept & (self.rewards > 0) & (trials > 0)
        logs, sizes = (np.log(values[rows]) for values in (self.rewards, trials))
        logs, sizes = (values - group_means(self.chosen[rows], values) for values in (logs, sizes))
        if rows.sum() >= _LEAST_ROWS and sizes.std() > 0.01:
            as_mean, as_sum = logs.std(), (logs - sizes).std()
            if max(as_mean, as_sum) > 2 * min(as_mean, as_sum):
                return "sum" if as_sum < as_mean else "mean"
        return None

    def _checked_means(self, trials: np.ndarray) -> np.ndarray:
        """Other columns may show that a rate is a percentage, or a share of something else."""
        table, reward, column = self.table, self.roles["reward"], self.roles["trials"]
        rows = np.flatnonzero(table.kept & (self.rewards > 0))[:200]
        others = [c for c in self.roles.free()[:100] if table.is_numeric(c)] * (len(rows) > 1)
        values = np.array([table.peek(c, whole=True).values[rows] for c in others])
        bases = {column: trials[rows], **dict(zip(others, values, strict=True))} if others else {}
        for (below, base), scale in ((pair, s) for pair in bases.items() for s in (1, 100)):
            # A rate may be written with two digits.
            fits = np.isclose(values, base * self.rewards[rows] / scale, 0.03, 0).mean(axis=1) > 0.8
            above = [c for c, fit in zip(others, fits, strict=True) if fit and c != below]
            if not above or not (base > 1).any():
                continue
            origin = f"{reward!r} is {above[0]!r} divided by {below!r}"
            if below != column and not self.options.get("trials"):
                raise InputError(
                    f"{table.name}: {origin}, not by {column!r}. Give --trials {below!r}."
                )
            if scale == 100 and not table.units.get(reward) and not names.has(above[0], _AMOUNTS):
                table.notes.append(f"Read percentages, since {origin}, times 100.")
                return self.rewards / 100
            break
        return self.rewards

    def _take_increments(self) -> None:
        """Of running totals, if the user says that they are. If they only look so, ask."""
        table, sums, told = self.table, self.rewards, self.options.get("cumulative")
        if told is False or (not told and self.trials is None and len(table) > _MOST_PERIODS):
            return
        column = self.roles.get("trials", self.roles["reward"])
        trials = abs(sums) if self.trials is None else self.trials
        cells = np.c_[self.chosen, self.times.values][table.kept]
        is_split = len(np.unique(cells, axis=0)) < len(cells)
        series, before = self._series() if is_split else self.chosen, None
        while before != table.kept.sum():  # a skipped row changes what the next one follows
            before, rows = table.kept.sum(), np.flatnonzero(table.kept & ~np.isnan(sums))
            rows = rows[np.lexsort([self.times.values[rows], series[rows]])]
            follows = np.diff(series[rows]) == 0
            later, earlier = rows[1:][follows], rows[:-1][follows]
            gained, tried = sums.copy(), trials.copy()
            gained[later] -= sums[earlier]
            tried[later] -= trials[earlier]
            if not told:
                grows = (tried[later] >= 0) & (gained[later] * np.sign(sums[later]) >= 0)
                is_long = len(later) >= max(4, 2 * len(np.unique(series[later])))
                if self.trials is None and is_long:  # unlike a rising mean, a total multiplies
                    first = trials[np.setdiff1d(rows, later)].sum()
                    is_long = len(later) >= 8 and tried[later].sum() > 2 * first > 2
                if names.has(column, ("cumulative", "cum", "running")) or (
                    is_long and grows.mean() >= 0.9 and (tried[later] > 0).mean() > 0.5
                ):
                    raise InputError(
                        f"{table.name}: each arm's {column!r} keeps growing. Give --cumulative if "
                        "these are running totals, or --no-cumulative if each row counts its own "
                        "period (cumulative=True or False in Python)."
                    )
                return
            good = (tried >= 0) & ((tried > 0) | ~(abs(gained) > 0))
            good &= self.summed | ~((gained < 0) | (gained > tried))
            table.require(
                good | (self.trials is None), column, "does not continue its running total"
            )
        self.rewards, self.trials = gained, None if self.trials is None else tried


def read_names(table: Table, column: str, role: str, exact: bool) -> tuple[np.ndarray, list[str]]:
    """They go in the order of their names, so that the order of the rows changes nothing."""
    if (
        len(set(table.sample(column))) > 20
        and (count := table.identities(column).max()) >= MAX_ARMS
    ):
        raise InputError(
            f"{table.name}: the column {column!r} names {count + 1:,} {role}s, "
            f"and the limit is {MAX_ARMS:,}. Is it the right one for --{role}?"
        )
    codes, found = table.categories(column, missing=True) if exact else table.labels(column)
    ordered = sorted(found, key=lambda name: (re.sub(r"\d+", lambda m: m[0].zfill(20), name), name))
    place = {name: code for code, name in enumerate(ordered)}
    return np.array([place[name] for name in found], np.int32)[codes], ordered


def one_arm_warning(arms: list[str]) -> list[str]:
    warning = f"Warning: there is only one arm, {arms[0]!r}, so there is nothing to choose between."
    return [warning] * (len(arms) == 1)


def placeholders(costs: np.ndarray) -> np.ndarray:
    """Measuring tools write -1 for a lost probe, which would count as the fastest of all."""
    negative = costs[costs < 0]
    is_mark = negative.size and not np.ptp(negative) and (costs > 0).sum() >= negative.size
    return (costs < 0) & bool(is_mark)
