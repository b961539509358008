"""The table, with what its rewards mean: which way is better, and what silence counts as."""

import math

import numpy as np

from driftbandit.evidence import periods as column
from driftbandit.evidence.delays import SHORTEST, Delays
from driftbandit.evidence.periods import PER_METRIC, Periods, blank_periods, routine
from driftbandit.kernel import inline, lean_kernel

MOST_PERIODS, LEAST_PERIODS, ROOM = 512, 12, 500_000  # the last is numbers, in a table
MOST_INVERSE = 20.0  # of a probability, so that one rare decision is no mismatch

# What `read` gives for each period and arm.
N, SUM, SCATTER, COMPLETE = range(4)


@lean_kernel
class Evidence:
    periods: Periods
    silence: np.ndarray  # what a trial without an outcome counts as in each metric, or NaN
    least: np.ndarray  # of each metric's outcomes
    greatest: np.ndarray
    repeats: np.ndarray  # sums for the covariance of one user's trials: see `note_repeat`
    sign: float = 1.0  # -1 if less is better
    window: float = math.inf  # seconds for which an outcome may come
    round_seconds: float = 0.0  # if evidence ages by the clock, and not by traffic
    trials: float = 0.0
    outcomes: float = 0.0
    gains: float = 0.0  # the outcomes' sums above and below what silence counts as, or 0
    losses: float = 0.0
    typical: float = 0.0  # their usual distance from that, which a wild one does not move
    assumed_variance: float = 0.0  # of outcomes that came without their squares

    def is_silent(self) -> bool:
        return not np.isnan(self.silence[0])

    def base(self) -> float:
        return self.silence[0] if self.is_silent() else 0.0

    def show(self, period: int, arm: int, count: float) -> None:
        self.periods.spans[period].shown += count
        self.periods.cells[period, arm, column.SHOWN] += count

    def add_trial(self, period: int, arm: int, probability: float, weight: float) -> None:
        """A negative weight takes the trial out."""
        cell, count = self.periods.cells[period, arm], math.copysign(1.0, weight)
        inverse = min(1.0 / probability, MOST_INVERSE)
        cell[column.TRIALS] += weight
        cell[column.CLUSTERED] += weight * (abs(weight) - 1.0)
        cell[column.INVERSE] += count * inverse
        cell[column.INVERSE_SQUARED] += count * inverse * inverse
        self.trials += count

    def offer(self, period: int, available: np.ndarray) -> None:
        count = 0.0
        for arm in range(len(available)):
            count += available[arm]
        for arm in range(len(available)):
            self.periods.cells[period, arm, column.OFFERED] += available[arm] / max(count, 1.0)

    def add_outcomes(self, period: int, arm: int, count: float, means: np.ndarray) -> None:
        """So many outcomes, which have these means. A negative count takes them out."""
        for metric in range(len(means)):
            self.periods.add(period, arm, metric, count, count * means[metric])
        self.periods.cells[period, arm, column.OUTCOMES] += count
        self.outcomes += count
        self._measure(means, count)

    def revise(
        self, period: int, arm: int, weight: float, before: np.ndarray, after: np.ndarray
    ) -> None:
        for metric in range(len(after)):
            self.periods.revise(period, arm, metric, weight, before[metric], after[metric])
        self.forget_extreme(before[0])
        self._measure(before, -weight)
        self._measure(after, weight)

    def forget_extreme(self, value: float) -> None:
        """A wild outcome that has been taken back must not leave the range as wide."""
        if value == self.greatest[0] and value > self.base() + 30.0 * self.typical:
            self.greatest[0] = max(self.base() + 3.0 * self.typical, self.least[0])
        if value == self.least[0] and value < self.base() - 30.0 * self.typical:
            self.least[0] = min(self.base() - self.typical, self.greatest[0])

    def note_repeat(self, earlier: float, total: float, count: float, surplus: float) -> None:
        """A trial has been counted, or has gained a surplus, whose user had earlier ones."""
        total -= earlier * self.base()
        self.repeats[0] += total * surplus
        self.repeats[1] += total * count + earlier * surplus
        self.repeats[2] += earlier * count

    def _measure(self, values: np.ndarray, count: float) -> None:
        surplus = values[0] - self.base()
        size = min(abs(surplus), 30.0 * self.typical) if self.typical else abs(surplus)
        if surplus > 0.0:
            self.gains += count * size
        else:
            self.losses += count * size
        if count > 0.0:
            for metric in range(len(values)):
                self.least[metric] = min(self.least[metric], values[metric])
                self.greatest[metric] = max(self.greatest[metric], values[metric])
            if surplus != 0.0:
                rate = min(count / min(max(self.outcomes, count), 200.0), 1.0)
                self.typical += (rate if self.typical else 1.0) * (size - self.typical)


@routine
def read(evidence: Evidence, delays: Delays, metric: int, now: float) -> np.ndarray:
    """[quantity, period, arm]: trials, their sum and scatter, and how complete they are.

    Where silence counts, a young trial is a part of one. The sum is then measured from what
    silence counts as, and otherwise from 0.
    """
    periods, silence, at = evidence.periods, evidence.silence[metric], PER_METRIC * metric
    is_timed = delays.counts[len(delays.counts) - 1] > 0.0
    out = np.zeros((4, periods.count, periods.cells.shape[1]))
    heard = periods.count  # later periods, made at this very instant, may be a batch under way
    while heard and now - periods.spans[heard - 1].end < SHORTEST:
        if _is_heard(periods, heard - 1):
            break
        heard -= 1
    for period in range(periods.count):
        start, end = periods.spans[period].start, periods.spans[period].end
        made = 0.5 * (start + end)
        for arm in range(periods.cells.shape[1]):
            cell = periods.cells[period, arm]
            trials, n, total = cell[column.TRIALS], cell[column.OUTCOMES], cell[column.TOTAL + at]
            scatter = max(cell[column.SCATTER + at], 0.0)
            scatter += cell[column.UNSQUARED] * evidence.assumed_variance
            complete = 1.0
            may_come = now - made < evidence.window and (is_timed or made > delays.began)
            if n < trials - 1e-9 and may_come:
                complete = delays.share_between(arm, start, end, now) if period < heard else 0.0
            if not np.isnan(silence):
                total -= n * silence
                if 1e-9 < n < trials:
                    scatter += total * total * (trials - n) / (n * trials)
                    complete = max(complete, 0.25 * n / trials) if is_timed else 1.0
                n = trials * complete
            if n > 1e-9 and not np.isnan(total):
                out[N, period, arm], out[SUM, period, arm] = n, total
                out[SCATTER, period, arm] = scatter
            out[COMPLETE, period, arm] = complete
    return out


@inline
def _is_heard(periods: Periods, period: int) -> bool:
    outcomes = 0.0
    for arm in range(periods.cells.shape[1]):
        outcomes += periods.cells[period, arm, column.OUTCOMES]
    return outcomes > 0.0


def blank_evidence(n_arms: int, n_metrics: int = 1, room: int = ROOM) -> Evidence:
    """The objective is one of the metrics. `room` is the numbers that the table may hold."""
    fits = room // (n_arms * (column.TOTAL + PER_METRIC * n_metrics))
    periods = blank_periods(n_arms, n_metrics, min(max(fits, LEAST_PERIODS), MOST_PERIODS))
    by_metric = (np.full(n_metrics, value) for value in (np.nan, np.inf, -np.inf))
    return Evidence(periods, *by_metric, np.zeros(3))  # type: ignore[call-arg, arg-type]
