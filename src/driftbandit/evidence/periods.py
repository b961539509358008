"""The table: for each period and arm, the decisions made then and the outcomes that they have had.

A reward, a refund, a nightly batch and a row of daily counts are all additions to it. Periods are
short where traffic is heavy, and merge as they age, so the table is bounded.
"""

from collections.abc import Sequence

import numpy as np

from driftbandit.kernel import allocates, inline, lean_kernel
from driftbandit.kernel.state import record_dtype

HOUR, DAY, WEEK = 3600.0, 86_400.0, 604_800.0
LEAST_SIZE = 24  # decisions. Smaller periods would hold too few to compare the arms

# The columns of a cell. All are sums.
SHOWN = 0  # decisions, with those that are no trial, such as a key's later visits
TRIALS = 1
OUTCOMES = 2  # the trials that have had one
OFFERED = 3  # the trials that an even split would have given the arm
BUSIER = 4  # what to add to the trials for having come when, or where, all arms did better
CLUSTERED = 5  # what to add to them for variance, if they are weighted or not independent
INVERSE, INVERSE_SQUARED = 6, 7  # of the logged probabilities
UNSQUARED = 8  # outcomes that came as counts, without their squares
TAUGHT = 9  # trials that a learner has had
# Then these for each metric, of which the first is the objective.
TOTAL = 10
SCATTER = 11  # squared distances from the cell's mean, which stay accurate at any offset
SHIFT = 12  # the part of the total that is owed to the level of the periods that were merged
PER_METRIC = 3

SPAN = record_dtype(start=float, end=float, first=int, shown=float)

# One copy of a long function compiles much sooner than one in each caller.
routine = inline(forceinline=False)


@lean_kernel
class Periods:
    """A decision is placed by its time and, among equal times, by its number."""

    spans: np.ndarray
    cells: np.ndarray  # [period, arm, column]
    capacity: int
    count: int = 0
    size: float = LEAST_SIZE  # decisions, which fill a period
    is_open: bool = False  # whether the latest takes more

    def find(self, time: float, number: int) -> int:
        """The period of a decision, or -1 if it is older than all."""
        low, high = 0, self.count
        middle = high - 1  # most are in the latest
        while low < high:
            span = self.spans[middle]
            if span.start < time or (span.start == time and span.first <= number):
                low = middle + 1
            else:
                high = middle
            middle = (low + high) // 2
        return low - 1

    def place(self, time: float, number: int) -> int:
        """The period for a new decision. After one is added, call `make_room`."""
        period = self.find(time, number)
        if period >= 0:
            span, is_latest = self.spans[period], period == self.count - 1
            length, gap = span.end - span.start, time - span.end
            is_long = span.shown >= LEAST_SIZE and length + gap >= HOUR
            was_idle = span.shown >= 4 and gap > max(60.0, 30.0 * length / span.shown)
            has_room = (self.is_open or not is_latest) and span.shown < self.size
            if gap < 0.0 or (gap == 0.0 and not is_latest):
                return period
            if has_room and not (is_long or was_idle):
                span.end = time
                return period
        return self.insert(period + 1, time, number)

    def place_counts(self, time: float) -> int:
        """Counts with one date share a period, which takes in no other date."""
        period = self.find(time, 2**62)
        if period < 0 or self.spans[period].end < time:
            period, self.is_open = self.insert(period + 1, time, 0), False
        return period

    def insert(self, period: int, time: float, number: int) -> int:
        for later in range(self.count, period, -1):
            self._move(later - 1, later)
        self._clear(period)
        span = self.spans[period]
        span.start, span.end, span.first, span.shown = time, time, number, 0.0
        self.is_open |= period == self.count
        self.count += 1
        return period

    def add(self, period: int, arm: int, metric: int, count: float, total: float) -> None:
        """Outcomes that are all alike. A negative count takes them out. `OUTCOMES` is left."""
        cell, column = self.cells[period, arm], PER_METRIC * metric
        before = cell[OUTCOMES]
        if before > 0.0 and before + count > 1e-9:
            apart = total / count - cell[TOTAL + column] / before
            cell[SCATTER + column] += apart * apart * before * count / (before + count)
        cell[TOTAL + column] += total

    def revise(
        self, period: int, arm: int, metric: int, weight: float, before: float, after: float
    ) -> None:
        """One outcome has changed."""
        cell, column = self.cells[period, arm], PER_METRIC * metric
        count, change = cell[OUTCOMES], weight * (after - before)
        if count > 0.0:
            centre = (2.0 * cell[TOTAL + column] + change) / count
            cell[SCATTER + column] += change * (after + before - centre)
            cell[TOTAL + column] += change

    @allocates
    def make_room(self, silence: np.ndarray) -> None:
        """`silence` is what a trial without an outcome counts as in each metric, or NaN."""
        if self.count + 2 <= len(self.spans):
            return
        if len(self.spans) >= self.capacity:
            self._merge_some(silence)
            return
        spans, cells, rows = self.spans, self.cells, min(2 * len(self.spans), self.capacity)
        self.spans = np.zeros(rows, SPAN)
        self.cells = np.zeros((rows, cells.shape[1], cells.shape[2]))
        for period in range(self.count):
            self.spans[period] = spans[period]
            for arm in range(cells.shape[1]):
                for column in range(cells.shape[2]):
                    self.cells[period, arm, column] = cells[period, arm, column]

    @allocates
    def _merge_some(self, silence: np.ndarray) -> None:
        """Neighbours merge if they are short for their age, and shared their traffic alike."""
        spans, cells, count = self.spans, self.cells, self.count
        ages, costs, later, total = np.zeros(count + 1), np.zeros(count), 0.0, 1.0
        for period in range(count):
            total += spans[period].shown
        now, life = spans[count - 1].end, spans[count - 1].end - spans[0].start + 1e-9
        for period in range(count - 1, -1, -1):
            later += spans[period].shown + 1.0 / count
            by_time = max(now - spans[period].start, 0.0) / life
            ages[period] = (later / total) ** (1 / 3) + by_time ** (1 / 3)
        usual = 0.0
        for period in range(count - 2):
            moved, one, other = 0.0, spans[period].shown + 1e-9, spans[period + 1].shown + 1e-9
            for arm in range(cells.shape[1]):
                moved += abs(
                    cells[period, arm, SHOWN] / one - cells[period + 1, arm, SHOWN] / other
                )
            costs[period] = (ages[period] - ages[period + 2]) * (1.0 + min(moved, 2.0))
            usual += costs[period] / (count - 2)
        kept = period = 0
        while period < count:
            self._move(period, kept)
            if period < count - 2 and costs[period] <= 1.0001 * usual:
                period += 1
                _merge(cells[kept], cells[period], silence)
                spans[kept].end = spans[period].end
                spans[kept].shown += spans[period].shown
            kept, period = kept + 1, period + 1
        self.count = kept

    def _move(self, source: int, target: int) -> None:
        self.spans[target] = self.spans[source]
        for arm in range(self.cells.shape[1]):
            for column in range(self.cells.shape[2]):
                self.cells[target, arm, column] = self.cells[source, arm, column]

    def _clear(self, period: int) -> None:
        for arm in range(self.cells.shape[1]):
            for column in range(self.cells.shape[2]):
                self.cells[period, arm, column] = 0.0

    def remap_arms(self, origins: Sequence[int]) -> None:
        """Inverse probabilities go on adding up to the trials of the arms that are left."""
        before = self.cells[..., TRIALS].sum(axis=1, keepdims=True)
        self.cells = cells = by_arm(self.cells, origins, axis=1)
        left = cells[..., TRIALS].sum(axis=1, keepdims=True) / np.maximum(before, 1e-9)
        spread = (cells[..., INVERSE_SQUARED] - cells[..., INVERSE]) * left**2
        cells[..., INVERSE] *= left
        cells[..., INVERSE_SQUARED], self.is_open = cells[..., INVERSE] + spread, False


@inline
def _counted(cell: np.ndarray, metric: int, silence: float) -> tuple[float, float]:
    """A cell's trials and their total, as they compare with the other arms'."""
    total = cell[TOTAL + PER_METRIC * metric] - cell[SHIFT + PER_METRIC * metric]
    if np.isnan(silence):
        return cell[OUTCOMES], total
    return cell[TRIALS], total + (cell[TRIALS] - cell[OUTCOMES]) * silence


@routine
def _merge(into: np.ndarray, other: np.ndarray, silence: np.ndarray) -> None:
    """An arm that had more of the better period must not come to look better for it."""
    arms = len(into)
    for metric in range(len(silence)):
        # The step in the level is that of the arms' own means, each weighted by its precision.
        step = weights = trials = total = later = 0.0
        for arm in range(arms):
            n, x = _counted(into[arm], metric, silence[metric])
            m, y = _counted(other[arm], metric, silence[metric])
            trials, total, later = trials + n + m, total + x + y, later + m
            if n > 0.0 and m > 0.0:
                step += (n * y - m * x) / (n + m)
                weights += n * m / (n + m)
        step = step / weights if weights > 0.0 else 0.0
        later, column = later / max(trials, 1e-9), PER_METRIC * metric
        level = total / max(trials, 1e-9) - (0.0 if np.isnan(silence[metric]) else silence[metric])
        for arm in range(arms):
            one, two = into[arm], other[arm]
            n = _counted(one, metric, silence[metric])[0]
            m = _counted(two, metric, silence[metric])[0]
            excess = m - (n + m) * later
            one[SHIFT + column] += excess * step
            if metric == 0 and abs(step) < 2.0 * abs(level):
                one[BUSIER] += excess * step / level
            n, m = one[OUTCOMES], two[OUTCOMES]
            if n > 0.0 and m > 0.0:
                apart = one[TOTAL + column] / n - two[TOTAL + column] / m
                one[SCATTER + column] += apart * apart * n * m / (n + m)
    for arm in range(arms):
        for column in range(into.shape[1]):
            into[arm, column] += other[arm, column]


def blank_periods(n_arms: int, n_metrics: int, capacity: int) -> Periods:
    cells = np.zeros((8, n_arms, TOTAL + PER_METRIC * n_metrics))
    return Periods(np.zeros(8, SPAN), cells, capacity)


def by_arm(table: np.ndarray, origins: Sequence[int], axis: int = 0) -> np.ndarray:
    """A table for another set of arms. `origins` has each arm's former number, or -1 if new."""
    moved = table.take(origins, axis)
    moved.swapaxes(0, axis)[np.asarray(origins) < 0] = 0
    return moved
