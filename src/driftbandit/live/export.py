"""An export's columns, and what they say when it is read back as a log or a warm start."""

import math
from bisect import bisect_left
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from driftbandit.evidence.delays import Delays, blank_delays
from driftbandit.evidence.periods import INVERSE, SPAN, TOTAL, TRIALS, Periods

if TYPE_CHECKING:
    from driftbandit.tables import Table

FIRST_COLUMNS = ("id", "time", "arm", "probability", "reward")
# These follow the context's features. All but the first appear only if the bandit uses them.
LATER_COLUMNS = (
    *("reward_time", "key", "visit", "segment", "position", "fallback", "holdout", "available"),
    *("arm_features", "pending", "default_reward", "expire_after", "sticky_for", "minimize"),
    *("contextual", "baseline", "paused", "as_of"),
)
METRIC = "metric."
SETTLED = 0.99  # the share of its outcomes that a decision waits for
MOST_TAIL = 0.1  # of the outcomes so far, which may come later than any decision has yet waited
_PERIODS, _MOST_TIMED = 256, 20_000  # outcomes. A sample of more shows the same delays


class Export:
    """A table with a live bandit's columns, less its fallbacks, which are no fair trial."""

    def __init__(self, table: "Table") -> None:
        self.table, rest = table, table.columns[len(FIRST_COLUMNS) :]
        if tuple(table.columns[: len(FIRST_COLUMNS)]) == FIRST_COLUMNS:
            # Features stand before reward_time, and in old exports may be named like later columns.
            rest = rest[: [*rest, None].index(table.find(["reward_time"]))]
        else:  # someone has moved or renamed the columns
            known = table.find_all(FIRST_COLUMNS + LATER_COLUMNS)
            rest = [column for column in table.columns if column not in known]
        self.features = [column for column in rest if not column.startswith(METRIC)]
        self.columns = {
            name: column
            for name in FIRST_COLUMNS + LATER_COLUMNS
            for column in [c for c in table.find_all([name]) if c not in rest][:1]
        }
        self.metrics = {c.removeprefix(METRIC): c for c in table.columns if c.startswith(METRIC)}
        if table.is_stacked and "reward_time" in self:
            ids = table.identities(*(self.columns[name] for name in ("id", "arm")))
            np.maximum.at(latest := np.zeros(len(ids) + 1, int), ids, rows := np.arange(len(ids)))
            table.leave_out(latest[ids] != rows, "for being in a later export too")
        table.leave_out(self.numbers("fallback") == 1, "for being a fallback, and no fair trial")

    @classmethod
    def of(cls, table: "Table") -> "Export | None":
        is_known = all(table.find_all([name]) for name in (*FIRST_COLUMNS, "reward_time"))
        is_old = tuple(table.columns[:5]) == FIRST_COLUMNS and "trials" not in table.columns
        return cls(table) if is_known or is_old else None

    def numbers(self, name: str) -> np.ndarray:
        if name not in self.columns:
            return np.full(len(self.table), np.nan)
        return self.table.numbers(self.columns[name], missing=True)

    def setting(self, name: str, default: float = 0.0) -> float:
        """A column whose rows all hold the same. Of several exports, the last has the say."""
        values = self.numbers(name)[::-1]
        return default if np.isnan(values).all() else float(values[np.isnan(values).argmin()])

    def text(self, name: str) -> str:
        return (
            self.table.categories(self.columns[name], missing=True)[1][-1] if name in self else ""
        )

    def times(self, name: str) -> np.ndarray:
        """NaN where a cell is empty."""
        if name in self and self.table.sample(self.columns[name]):
            return self.table.times(self.columns[name], missing=True).values
        return np.full(len(self.table), np.nan)

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def is_silent(self) -> bool:
        """Whether silence counts as a reward. In an old export, only expired decisions show it."""
        if "default_reward" in self or "reward_time" not in self:
            return "default_reward" in self
        return bool((np.isnan(self.times("reward_time")) & ~np.isnan(self.numbers("reward"))).any())

    def silence(self, column: str) -> float:
        """What silence counts as in a column: what the latest expired decision has there, or 0."""
        if column == self.columns["reward"] and "default_reward" in self:
            return self.setting("default_reward")
        expired = self.table.numbers(column, missing=True)[np.isnan(self.times("reward_time"))]
        with suppress(IndexError):
            return float(expired[~np.isnan(expired)][-1])
        return 0.0

    def now(self) -> float:
        return float(np.nanmax([*map(self.times, ("time", "reward_time", "as_of"))]))


def delays_of(
    chosen: np.ndarray, made: np.ndarray, heard: np.ndarray, n_arms: int, now: float, window: float
) -> Delays:
    """The delays that a live bandit would have measured. `heard` is NaN without an outcome."""
    order, delays = made.argsort(kind="stable"), blank_delays(n_arms)
    parts = np.array_split(order, min(_PERIODS, len(order)))
    spans, cells = np.zeros(len(parts), SPAN), np.zeros((len(parts), n_arms, TOTAL))
    for period, rows in enumerate(parts):
        spans["start"][period], spans["end"][period] = made[rows[[0, -1]]]
        cells[period, :, [TRIALS, INVERSE]] = np.bincount(chosen[rows], minlength=n_arms)
    rows = order[heard[order].argsort(kind="stable")][: np.count_nonzero(~np.isnan(heard))]
    step = len(rows) // _MOST_TIMED + 1
    for row in rows[::-step][::-1]:
        delays.observe(int(chosen[row]), float(made[row]), float(heard[row]), float(step))
    delays.review(Periods(spans, cells, len(parts), len(parts)), now, window, math.inf)
    return delays


def settled(
    export: Export, chosen: np.ndarray, made: np.ndarray, surplus: np.ndarray
) -> tuple[np.ndarray, bool]:
    """Which rows came before any whose outcomes are still coming, and whether that is sure.

    `surplus` is each reward less what silence counts as, or NaN. It is not sure while outcomes
    come as late as any decision has waited.
    """
    kept = export.table.kept
    pending = kept & np.isnan(surplus) & (export.numbers("pending") != 0)
    if not pending.any():
        return kept, True
    now, window = export.now(), export.setting("expire_after", math.inf)
    heard = np.where(np.abs(surplus) > 0, export.times("reward_time"), np.nan)[kept]
    n_arms, oldest = int(chosen.max()) + 1, made[pending].min()
    if np.isnan(heard).all():
        return kept & (made < oldest), True
    delays = delays_of(chosen[kept], made[kept], heard, n_arms, now, window)
    is_sure = not (delays.tails[delays.counts > 0] > MOST_TAIL).any()
    if not is_sure and np.count_nonzero(kept & (made < oldest)) > kept.sum() / 10:
        return kept & (made < oldest), True
    times = np.sort(made[pending])
    end = bisect_left(
        times,
        True,
        key=lambda time: any(delays.share(arm, time, now) < SETTLED for arm in range(n_arms)),
    )
    return kept & (made < np.r_[times, math.inf][end]), is_sure


def first_visits(
    keys: np.ndarray, chosen: np.ndarray, visits: np.ndarray | None, positions: np.ndarray | None
) -> np.ndarray:
    """For each row, in order of time, the row at which its key was given that arm."""
    rows = np.arange(len(keys))
    order = np.lexsort([rows, *(key for key in (positions, keys) if key is not None)])
    stays = (np.diff(keys[order]) == 0) & (np.diff(chosen[order]) == 0) & (keys[order][1:] >= 0)
    if visits is not None:
        stays &= visits[order][1:] > 1
    draws = np.r_[True, ~stays]
    rows[order] = order[draws][np.cumsum(draws) - 1]
    return rows


def term_values(terms: np.ndarray, values: np.ndarray, silence: float) -> np.ndarray:
    """What each term is worth, as in live/calls/keys.py, or NaN if it has had no outcome.

    `terms` numbers each row's term. That is the mean of its rewards or, if silence counts, all
    that they add to it, scaled down for a key with far more visits than the rest.
    """
    is_known, visits = ~np.isnan(values), np.bincount(terms)
    counts = np.bincount(terms, is_known)
    sums = np.bincount(terms, np.where(is_known, values, 0.0))
    if math.isnan(silence):
        return sums / np.where(counts > 0, counts, np.nan)
    scale = np.minimum(max(50, 10 * visits.mean()) / visits, 1.0)
    return np.where(counts > 0, silence + scale * (sums - counts * silence), np.nan)
