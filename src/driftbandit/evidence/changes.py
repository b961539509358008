"""Finds the time at which an arm's mean changed, and tells that from a swing of all arms.

The evidence of a step d between two spans is n · log(1 + d² / (the sum of their variances)), where
n is half the harmonic mean of their trials. For a small step that is the normal likelihood ratio.
For a large one it is Cantelli's bound, so no single reward, however wild, is worth much.
"""

import math

import numpy as np

from driftbandit.evidence.delays import Delays
from driftbandit.evidence.evidence import COMPLETE, SCATTER, SUM, Evidence, N, read
from driftbandit.evidence.periods import routine
from driftbandit.kernel.state import record_dtype

CHANGED, RETURNED = 15.0, 7.0  # nats: of any step, and of one back to an earlier mean
OWN, SHARED = 9.0, -3.0  # nats for the arm's own change against a swing, which settle it
PLAIN, ABRUPT = 0.05, 0.15  # nats a trial. Swings are seldom so steep, so less will then do
COLLAPSED = 0.2  # of its former mean
PATIENCE = 400  # decisions, for which an abrupt change waits for news of the other arms

# An arm's stretch is its trials since its mean last changed, in one metric.
STRETCH = record_dtype(
    start=float,  # the time and number of its first decision
    first=int,
    earlier=float,  # the mean that an alert said it left, or NaN
    level=float,  # its mean, and the standard error of that
    error=float,
    before=float,  # the mean of the stretch before, while `is_new`
    is_new=bool,
    swings=int,
)


@routine
def scan(
    stretches: np.ndarray,
    evidence: Evidence,
    delays: Delays,
    metric: int,
    now: float,
    is_late: bool,
) -> bool:
    """Begin a new stretch for each arm that has moved. Says whether any did so by itself."""
    spans, cells, found = evidence.periods.spans, read(evidence, delays, metric, now), False
    base = evidence.silence[metric] if evidence.is_silent() else 0.0
    ripe = 0.8 if evidence.is_silent() else 0.999  # else the quick outcomes would be compared
    for arm in range(len(stretches)):
        own, n, total, squares, centre = stretches[arm], 0.0, 0.0, 0.0, math.nan
        first = end = max(evidence.periods.find(own.start, own.first), 0)
        first = end = first + (spans[first].start < own.start or spans[first].first < own.first)
        while end < cells.shape[1] and (
            cells[COMPLETE, end, arm] >= ripe or not cells[N, end, arm]
        ):
            count = cells[N, end, arm]
            if count:
                centre = cells[SUM, end, arm] / count if n == 0.0 else centre
                apart = cells[SUM, end, arm] - count * centre
                n, total = n + count, total + apart
                squares += cells[SCATTER, end, arm] + apart * apart / count
            end += 1
        if n == 0.0 or (evidence.is_silent() and delays.tails[arm] > 0.2 and delays.counts[arm]):
            continue
        own.level = base + centre + total / n
        own.error = math.sqrt(max(squares - total * total / n, 0.0)) / n

        # The period in which the change came is left out of both sides.
        best, split, strength, before, after, error = 0.0, 0, 0.0, 0.0, 0.0, 0.0
        m = x = q = 0.0
        for period in range(end - 1, first, -1):
            count = cells[N, period, arm]
            if not count:
                continue
            apart = cells[SUM, period, arm] - count * centre
            if m > 0.0 and n - m - count >= 8.0:
                k, y = n - m - count, total - x - apart
                r = squares - q - cells[SCATTER, period, arm] - apart * apart / count
                step, variance = x / m - y / k, max(q / m - (x / m) ** 2, 0.0)
                ratio = (
                    step
                    * step
                    / (max(r / k - (y / k) ** 2, 0.0) + variance + step * step / k + 1e-300)
                )
                gain = math.log1p(ratio) if ratio * min(m, k) > best else 0.0
                if gain * m * k / (m + k) > best:
                    best, split, strength = gain * m * k / (m + k), period + 1, gain
                    before, after, error = centre + y / k, centre + x / m, math.sqrt(variance / m)
            m, x = m + count, x + apart
            q += cells[SCATTER, period, arm] + apart * apart / count
        is_back = abs(base + after - own.earlier) < 0.3 * abs(base + before - own.earlier)
        if best < (RETURNED if is_back else CHANGED):
            continue
        odds, waited = _own_change(cells, arm, first, split, end, before, after), 0.0
        for period in range(split, cells.shape[1]):
            waited += spans[period].shown
        is_own = odds > OWN or len(stretches) == 1 or (is_back and odds > 0.0 and is_late)
        if not is_late:
            is_own |= is_back or (strength > PLAIN and odds > -SHARED)
            is_own |= strength > ABRUPT and abs(after) < COLLAPSED * abs(
                before
            )  # whoever else is down
            if strength > (1.0 if own.swings else ABRUPT):
                is_own |= odds > (1.0 if waited < PATIENCE else -1.5)
        if is_own or odds < SHARED:
            own.start, own.first = spans[split].start, spans[split].first
            own.level, own.error, own.swings = base + after, error, own.swings + (not is_own)
            own.before, own.is_new, found = base + before, is_own, found or is_own
            own.earlier = base + before if is_own and not is_back else math.nan
    return found


@routine
def _own_change(
    cells: np.ndarray, arm: int, first: int, split: int, end: int, before: float, after: float
) -> float:
    """The log likelihood ratio of the arm's moving alone to all arms' moving with it."""
    arms = cells.shape[2]
    means, counts, trials, total, scatter = np.zeros(arms), np.zeros(arms), 0.0, 0.0, 0.0
    for other in range(arms):
        for period in range(first, end if other != arm else first):
            means[other] += cells[SUM, period, other]
            counts[other] += cells[N, period, other]
        trials, total = trials + counts[other], total + means[other]
        means[other] /= max(counts[other], 1e-9)
    if trials == 0.0:
        return 0.0
    has_collapsed = abs(after) < COLLAPSED * abs(before)
    # A swing may add to every mean or scale it. The smaller of the two is the harder to rule out.
    scale = total / trials / before if before else 1.0
    scale = min(scale, 1.0) if scale > 0.0 else 1.0
    sums, weights, own_scatter, own_trials = np.zeros(2), np.zeros(2), 0.0, 1e-9
    for period in range(first, end):
        n, m, residual = cells[N, period, arm], 0.0, 0.0
        for other in range(arms):
            count = cells[N, period, other]
            if other != arm and count:
                apart = cells[SUM, period, other] - count * means[other]
                m, residual = m + count, residual + apart
                scatter += cells[SCATTER, period, other] + apart * apart / count
        own_scatter, own_trials = own_scatter + cells[SCATTER, period, arm], own_trials + n
        side = int(period >= split)
        if has_collapsed:  # it has few trials since, but no swing takes all arms so low for long
            sums[side] += m * side * scale * (after - before) - residual
            weights[side] += m
        elif n > 0.0 and m > 0.0 and period != split - 1:
            weight = n * m / (n + m)
            sums[side] += weight * (scale * (cells[SUM, period, arm] / n - before) - residual / m)
            weights[side] += weight
    if weights[0] == 0.0 or weights[1] == 0.0:
        return 0.0
    step, seen = scale * (after - before), sums[1] / weights[1] - sums[0] / weights[0]
    variance = max(scatter / trials, scale * scale * own_scatter / own_trials, 0.1 * step * step)
    return step * (seen - 0.5 * step) / (variance * (1.0 / weights[0] + 1.0 / weights[1]) + 1e-300)


def blank_stretches(n_arms: int, n_metrics: int) -> np.ndarray:
    blank = np.array((-math.inf, 0, math.nan, math.nan, 0.0, 0.0, False, 0), STRETCH)
    return np.full((n_metrics, n_arms), blank)
