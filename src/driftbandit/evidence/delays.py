"""How long each arm's outcomes take, so that those still to come are not taken for failures.

If a share F(age) of an arm's outcomes comes within an age, a trial of that age counts as F(age) of
one (after Vernade, Cappé and Perchet, 2017). F is a life table: the outcomes of each delay, over
the trials that are old enough to have had one. An arm has the delays of all, until its own differ.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from driftbandit.evidence.periods import INVERSE, TRIALS, Periods, by_arm
from driftbandit.kernel import allocates, inline, lean_kernel
from driftbandit.kernel.state import record_dtype

SHORTEST, BINS = 1e-3, 72  # seconds. Two bins double the delay, so the last is over a year
GENERATION = 1000.0  # outcomes. The latest two generations of trials describe the delays
LEAST_BATCH, CLUMPED = 4, 3  # outcomes in a batch; batches, beyond which a bin spans several
UNKNOWN = 100.0  # as a tail: nothing bounds it

# A burst of reports was a batch if it followed a much longer silence, and told of that silence.
REPORTS = record_dtype(
    heard=float,  # when the latest outcome came
    newest=float,  # when the newest trial with an outcome was made
    began=float,  # the burst
    silence=float,  # before it
    overdue=int,  # outcomes in it
    interval=float,  # between batches, or 0 if outcomes come one by one
)


@inline
def bin_of(delay: float) -> float:
    """Its whole part is the bin, and the rest is the way through that bin."""
    if delay < SHORTEST:
        return 1.0 - 1e-9
    return min(1.0 + 2.0 * math.log2(delay / SHORTEST), BINS - 1e-9)


@lean_kernel
class Delays:
    """Each table has a row for each arm, and a last one for all arms together."""

    arrivals: np.ndarray  # [generation, arm, bin]
    reports: np.ndarray
    arrived: np.ndarray  # [arm, edge]: F
    rates: np.ndarray  # the outcomes that a trial has in the end
    counts: np.ndarray  # the outcomes behind these
    tails: np.ndarray  # what may come later than any trial has yet waited, as a part of the rest
    began: float = -math.inf  # the older generation, and the younger
    renewed: float = -math.inf
    longest: float = 0.0  # delay in the younger
    complete: float = 0.0  # the age from which F is 1

    def observe(self, arm: int, made: float, now: float, weight: float) -> None:
        """A second order has the weight of its part of a usual reward, and a refund less than 0."""
        self.longest = max(self.longest, now - made)
        generation, bin = int(made >= self.renewed), int(bin_of(now - made))
        for row in (arm, len(self.reports) - 1):
            if made >= self.began:
                self.arrivals[generation, row, bin] += weight
            own = self.reports[row]
            gap = now - (own.heard if own.heard else made)
            if own.heard - own.began > 0.5 * own.silence:
                own.interval = 0.0
            is_over = own.interval == 0.0 and now - own.began > 0.125 * own.silence
            if gap > 0.25 * own.silence or (is_over and gap > own.heard - own.began):
                if own.overdue < LEAST_BATCH and gap < 0.25 * own.interval:
                    own.interval = 0.0
                own.began, own.silence, own.overdue = now, gap, 0
            if now - own.began < 0.125 * own.silence < 0.5 * (own.began - made):
                own.overdue += 1
                if own.overdue == LEAST_BATCH:
                    own.interval = own.silence
            own.heard, own.newest = now, max(own.newest, made)

    def age(self, arm: int, made: float, now: float) -> float:
        """How long a trial has had to be reported, or -1 if no batch has told of it yet.

        A batch tells of all the trials since the batch before, so these have one age.
        """
        reports = self._reports(arm)
        if reports.interval == 0.0:
            return max(now - made, 0.0)
        if made > reports.newest:
            return -1.0
        batches = math.floor((reports.newest - made) / reports.interval + 1.0)
        if batches > CLUMPED:
            return reports.heard - made
        return reports.heard - reports.newest + batches * reports.interval

    def is_clumped(self, age: float) -> bool:
        """Whether the delays of about this length came in a few batches, and not evenly."""
        common = self.reports[len(self.reports) - 1]
        return 0.0 < age - common.heard + common.newest < (CLUMPED + 0.01) * common.interval

    def share(self, arm: int, made: float, now: float) -> float:
        """F: the share of a trial's outcomes that has come."""
        age = self.age(arm, made, now)
        if age >= self.complete or age < 0.0:
            return 1.0 if age >= 0.0 else 0.0
        place = bin_of(age)
        low, high = self.arrived[arm, int(place)], self.arrived[arm, int(place) + 1]
        if self.is_clumped(age):
            return high
        return low + (place - int(place)) * (high - low)

    def share_between(self, arm: int, start: float, end: float, now: float) -> float:
        """F for the trials of a period, of which a batch may have told of only the first."""
        newest = self._reports(arm).newest
        if self._reports(arm).interval > 0.0 and start <= newest < end:
            return self.share(arm, newest, now) * max((newest - start) / (end - start), 0.1)
        return self.share(arm, 0.5 * (start + end), now)

    def cut(self) -> float:
        """Trials after this may have outcomes that the latest batch was too early to hold."""
        reports = self.reports[len(self.reports) - 1]
        return reports.newest - 0.25 * reports.interval if reports.interval else math.inf

    def quantile(self, arm: int, share: float) -> float:
        """The delay within which this share of the outcomes comes."""
        edge = BINS
        while edge > 1 and abs(1.0 - self.arrived[arm, edge - 1]) <= 1.0 - share:
            edge -= 1
        return SHORTEST * 2.0 ** (0.5 * (edge - 1)) if edge > 1 else 0.0

    @allocates
    def review(self, periods: Periods, now: float, window: float, memory: float) -> None:
        """No outcome is expected after `window`. A generation lasts `memory` seconds or more."""
        common = len(self.reports) - 1
        reached = np.zeros((common + 1, BINS + 1))  # the trials that are old enough for each bin
        for period in range(periods.count - 1, -1, -1):
            span = periods.spans[period]
            if span.end < self.began:
                break
            made, age, place = 0.5 * (span.start + span.end), -1.0, 0.0
            for arm in range(common):
                own, trials = self.age(arm, made, now), periods.cells[period, arm, TRIALS]
                if own >= 0.0 and periods.cells[period, arm, INVERSE] > 0.0:  # not imported
                    if own != age:
                        age, place = own, bin_of(own)
                    part = 1.0 if self.is_clumped(age) else place - int(place)
                    for row in (arm, common):
                        reached[row, int(place) + 1] += part * trials
                        reached[row, int(place)] += (1.0 - part) * trials
        self.complete = 0.0
        for row in range(common, -1, -1):
            self._tabulate(row, reached[row], bin_of(window))
        self.complete = min(self.complete, window) if self.counts[common] else window
        younger = 0.0
        for bin in range(BINS):
            younger += self.arrivals[1, common, bin]
        if self.renewed == -math.inf:
            self.renewed = periods.spans[0].start
        if younger >= GENERATION and now - self.renewed > max(memory, 8.0 * self.longest):
            self.began, self.renewed, self.longest = self.renewed, now, 0.0
            for row in range(common + 1):
                for bin in range(BINS):
                    self.arrivals[0, row, bin] = self.arrivals[1, row, bin]
                    self.arrivals[1, row, bin] = 0.0

    def _reports(self, arm: int) -> Any:
        common = len(self.reports) - 1
        is_own = self.reports[arm].interval > 2.0 * self.reports[common].interval
        return self.reports[arm if is_own else common]

    def _tabulate(self, row: int, reached: np.ndarray, window: float) -> None:
        """`reached[edge]` comes as the trials whose age is at that edge."""
        arrived, common, oldest = self.arrived[row], len(self.reports) - 1, 0
        for edge in range(BINS, 0, -1):
            oldest = max(oldest, edge if reached[edge] > 0.0 else 0)
            reached[edge - 1] += reached[edge]
        count = gross = 0.0
        for bin in range(BINS):
            came = self.arrivals[0, row, bin] + self.arrivals[1, row, bin]
            rate = came / max(reached[bin + 1], 0.25 * reached[bin], 2.0 * abs(came), 1e-9)
            rate = came / max(reached[bin + 1], 1e-9) if reached[bin + 1] >= abs(came) else rate
            arrived[bin + 1] = arrived[bin] + rate
            count, gross = count + abs(came), gross + abs(rate)
            if came != 0.0:
                self.complete = max(self.complete, SHORTEST * 2.0 ** (0.5 * bin))
        total = max(arrived[BINS], 0.25 * gross)
        self.rates[row], self.counts[row] = total, count
        self.tails[row] = _tail(arrived, oldest, window) if count else UNKNOWN
        apart = 0.0
        for edge in range(BINS + 1):
            arrived[edge] = (total - arrived[BINS] + arrived[edge]) / total if count else 0.0
            apart = max(apart, abs(arrived[edge] - self.arrived[common, edge]))
        if row < common:  # Kolmogorov and Smirnov's statistic gives the odds that the arm differs
            others = self.counts[common] - count
            # Of the distance from all the other arms, the arm's own part of them hides some.
            statistic = apart * apart * count * self.counts[common] / max(others, 1.0)
            own = 1.0 / (1.0 + math.exp(max(6.0 - 2.0 * statistic, -30.0))) if count else 0.0
            for edge in range(BINS + 1):
                arrived[edge] += (1.0 - own) * (self.arrived[common, edge] - arrived[edge])

    def remap_arms(self, origins: Sequence[int]) -> None:
        rows = [*origins, len(self.reports) - 1]
        self.arrivals = by_arm(self.arrivals, rows, axis=1)
        self.arrivals[:, -1] = self.arrivals[:, :-1].sum(axis=1)
        for name in ("reports", "rates", "counts", "tails"):
            setattr(self, name, by_arm(getattr(self, name), rows))
        self.arrived = self.arrived[rows]  # a newcomer's -1 is the last row


@inline
def _tail(arrived: np.ndarray, oldest: int, window: float) -> float:
    """Goes on from the last two doublings of the age, as far as the window."""
    if oldest >= window or oldest < 5:
        return 0.0
    last = max(arrived[BINS] - arrived[oldest - 3], 0.0)
    before = arrived[oldest - 3] - arrived[oldest - 5]
    ratio, tail = min(last / max(before, 1e-12), 2.0), 0.0
    for _ in range(int(0.5 * (window - oldest) + 1.0)):
        last *= ratio
        tail += last
    return min(tail / max(arrived[BINS], 1e-12), UNKNOWN)


def blank_delays(n_arms: int) -> Delays:
    rows = n_arms + 1
    tables = np.zeros((2, rows, BINS)), np.zeros(rows, REPORTS), np.zeros((rows, BINS + 1))
    return Delays(*tables, np.zeros(rows), np.zeros(rows), np.full(rows, UNKNOWN))
