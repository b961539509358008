"""Finds the time at which an arm's mean changed, and tells that from a swing of all arms.

A step in an arm's own rewards begins a new stretch. If it is steep, it is the arm's own change as
soon as the other arms have been seen to stay. A gentle one must show against the other arms within
the same periods, where any swing cancels.
"""

import math
from typing import Any

import numpy as np

from driftbandit.evidence.delays import Delays
from driftbandit.evidence.evidence import COMPLETE, SCATTER, SUM, Evidence, N, read
from driftbandit.evidence.periods import PER_METRIC, SHIFT, Periods, routine
from driftbandit.evidence.steps import (
    LEAST,
    Span,
    Step,
    error_of,
    goes_back,
    likeliest_step,
    running_sums,
    span_of,
    strength_of,
)
from driftbandit.kernel import inline
from driftbandit.kernel.state import record_dtype

# All evidence is in nats.
CHANGED, LATE = 14.0, 10.0  # of a step. Where outcomes are late, there are fewer to try
RETURNED = 8.0  # of one back to the mean that an alert left
STAYED, FOLLOWED = 5.0, -3.0  # that the other arms did not take a steep step too
EXPECTED = 6.0  # of a step against the other arms, where one was likely
STEEP, ABRUPT = 0.04, 0.15  # for each trial
COLLAPSED, KEPT = 0.2, 0.3  # the lesser of two means, as a part of the greater
FEW_ARMS = 4  # more take turns to be compared within periods, so that the time stays linear
PATIENCE = 400  # trials at least, for which a steep step waits for news of the other arms
USUAL, MOST, SURPRISED = 0.8, 5.0, 4.0  # surprise: an outcome's, and a run's that calls for a look
OPEN, SWING, OWN = range(3)

# An arm's stretch is its trials since its mean last moved, in one metric.
STRETCH = record_dtype(
    start=float,  # the time and number of its first decision,
    first=int,
    own_start=float,  # and of the first since the arm's own last change
    own_first=int,
    earlier=float,  # the mean that an alert said it left, or NaN,
    alerted=float,  # and the trials on which it said so
    count=float,
    level=float,  # its mean,
    variance=float,
    error=float,  # and the standard error of that
    before=float,  # the mean of the stretch before
    is_new=bool,  # it began with the arm's own change, which has not been told
    swings=int,  # steps that were not its own
    surprise=float,  # of the latest outcomes,
    looked=float,  # and as it was at the last look
)


@inline
def is_surprised(own: Any, value: float) -> bool:
    """A CUSUM of an arm's outcomes. A period that ends when it says so dates an outage well."""
    if own.count < (LEAST if math.isnan(own.earlier) else 1.0):
        return False
    ratio = (value - own.level) ** 2 / (own.variance + 1e-12 * own.level**2 + 1e-300)
    own.surprise = max(own.surprise + min(math.log1p(ratio), MOST) - USUAL, 0.0)
    is_due = own.surprise > max(SURPRISED, 1.15 * own.looked)
    if is_due or own.surprise == 0.0:
        own.looked = own.surprise
    return is_due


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
    periods, is_silent, arms = evidence.periods, evidence.is_silent(), len(stretches)
    cells, base = read(evidence, delays, metric, now), 0.0
    base, found = evidence.silence[metric] if is_silent else base, False
    needed = LATE if is_late else CHANGED
    for arm in range(arms):
        # Until a period is complete, it holds only the quick outcomes.
        is_ripe = not (is_silent and delays.tails[arm] > 0.2 and delays.counts[arm])
        first = _place(periods, stretches[arm].start, stretches[arm].first)
        for period in range(cells.shape[1]):
            is_complete = cells[COMPLETE, period, arm] >= (0.8 if is_silent else 0.999)
            is_ripe &= is_complete or period < first or not cells[N, period, arm]
            cells[N, period, arm] *= is_ripe and is_complete
    for arm in range(arms):
        own = stretches[arm]
        first, earlier = _place(periods, own.start, own.first), own.earlier - base
        sums = running_sums(cells, arm, first)
        whole = span_of(sums, first, periods.count)
        if whole.count == 0.0:
            continue
        # The change that began the stretch may have come within its first period.
        is_mixed = own.start > -math.inf and sums[first + 1, 0] >= LEAST
        rest = span_of(sums, first + is_mixed, periods.count)
        _describe(own, rest if rest.count >= LEAST else whole, base)
        step = likeliest_step(sums, first + is_mixed, earlier, own.alerted)
        is_back, verdict = goes_back(step.before, step.after, earlier), OWN
        if step.evidence >= (RETURNED if is_back else needed):
            if arms > 1:
                verdict = _judge(cells, periods, stretches, arm, step, is_back, is_late, is_silent)
            own.swings += verdict == SWING
        elif arms > FEW_ARMS and arm != periods.count % arms:
            continue
        elif own.start > own.own_start or own.first > own.own_first or step.evidence > STAYED:
            step = _step_apart(cells, periods, stretches, arm, metric, first, earlier, needed)
            is_back = goes_back(step.before, step.after, earlier)
            verdict = OWN if step.evidence else OPEN
            own.swings -= verdict == OWN and step.split == first
        else:
            continue
        if verdict != OPEN:
            own.start, own.first = periods.spans[step.split].start, periods.spans[step.split].first
            own.before, own.surprise, own.looked = base + step.before.mean, 0.0, 0.0
            _describe(own, step.after, base)
        if verdict == OWN:
            own.own_start, own.own_first, own.is_new, found = own.start, own.first, True, True
            own.earlier, own.alerted = math.nan if is_back else own.before, own.count
    return found


@routine
def _judge(
    cells: np.ndarray,
    periods: Periods,
    stretches: np.ndarray,
    arm: int,
    step: Step,
    is_back: bool,
    is_late: bool,
    is_silent: bool,
) -> int:
    """Whether a step is the arm's own. One that is called a swing may yet show within periods."""
    own, before, after = stretches[arm], step.before, step.after
    strength, is_prompt = strength_of(before, after), not (is_late or is_silent)
    odds, swings, waited = 0.0, 0, 0.0
    for other in range(len(stretches)):
        swings += stretches[other].swings
    lesser, greater = (before, after) if abs(before.mean) < abs(after.mean) else (after, before)
    spare = COLLAPSED * abs(greater.mean) - abs(lesser.mean)
    margin = (1.5 if is_prompt else 1.0) * error_of(lesser) + 1.5 * COLLAPSED * error_of(greater)
    is_drastic, is_back = spare > margin * min(swings, 1), is_back and not swings
    if is_prompt and strength > ABRUPT and (is_drastic or is_back):
        return OWN  # whichever other arms have done the same
    if not (spare > 0.0 or is_back) and (is_late or strength < STEEP):
        return SWING
    # The others are judged from the middle of its trials since, by when the step had surely come.
    first, middle, left = _place(periods, own.start, own.first), step.split, 0.5 * after.count
    while left > cells[N, middle, arm]:
        middle, left = middle + 1, left - cells[N, middle, arm]
    for other in range(len(stretches)):
        theirs = stretches[other]
        is_alike = (theirs.level - theirs.before) * (after.mean - before.mean) > 0.0
        # One that has swung back since may have been low just when this arm had its trials.
        is_alike |= theirs.start > periods.spans[step.split].start
        if is_alike and theirs.start > max(own.start, theirs.own_start) and not is_drastic:
            return SWING
        if other != arm:
            sums = running_sums(cells, other, first)
            was, now = span_of(sums, first, step.split - 1), span_of(sums, middle, periods.count)
            odds += _stayed(was, now, step, is_drastic)
    if odds > (1.0 if is_back else 2.0 * STAYED if swings and not is_drastic else STAYED):
        return OWN
    for period in range(step.split, periods.count):
        for other in range(len(stretches)):
            waited += cells[N, period, other]
    if odds > FOLLOWED and waited < PATIENCE + 60.0 / strength + 4.0 * after.count * (spare > 0.0):
        return OPEN
    # The others have too little traffic to tell. A first swing is unlikely to be very steep.
    needed = 0.0 if is_back else max(STAYED - 15.0 * strength, FOLLOWED) if is_prompt else STAYED
    return OWN if odds >= needed and odds > FOLLOWED and not swings else SWING


@routine
def _stayed(before: Span, after: Span, step: Step, is_drastic: bool) -> float:
    """The log likelihood ratio of another arm's staying, to its having taken the step too."""
    if after.count == 0.0 or (before.count == 0.0 and abs(step.after.mean) > abs(step.before.mean)):
        return 0.0
    # A swing may add to every mean or scale it. The smaller of the two is the harder to rule out.
    was, now = step.before, step.after
    scale = min(max(abs(before.mean), abs(after.mean)) / max(abs(was.mean), abs(now.mean)), 1.0)
    # The search has picked the step for its size, so the true one is smaller.
    swing = scale * (now.mean - was.mean) * (1.0 - 1.0 / math.sqrt(step.evidence))
    variance = max(before.variance, after.variance, 0.1 * swing * swing, 1e-300)
    variance = max(variance, scale * scale * min(was.variance, now.variance))
    if is_drastic:  # it need only have kept a part of its own greater mean, or of that arm's
        low, high = (after, before) if abs(now.mean) < abs(was.mean) else (before, after)
        kept = abs(low.mean) - KEPT * abs(high.mean)
        surely = abs(low.mean) - KEPT * max(abs(high.mean), abs(was.mean), abs(now.mean))
        square = kept * abs(kept) / (1.0 / low.count + KEPT**2 / max(high.count, 1e-9))
        return 0.5 * max(square, surely * abs(surely) * low.count) / variance
    trials = before.count * after.count / (before.count + after.count)
    return trials * swing * (0.5 * swing - after.mean + before.mean) / variance


@routine
def _step_apart(
    cells: np.ndarray,
    periods: Periods,
    stretches: np.ndarray,
    arm: int,
    metric: int,
    latest: int,
    earlier: float,
    needed: float,
) -> Step:
    """A step since the arm's own last change that shows within periods. Or one of no evidence."""
    first, end = _place(periods, stretches[arm].own_start, stretches[arm].own_first), periods.count
    sums = running_sums(cells, arm, first)
    gaps = _gaps(cells, periods, stretches, arm, metric, first, span_of(sums, first, end))
    best = Step(0.0, 0, span_of(sums, 0, 0), span_of(sums, 0, 0))
    for split in range(first + 2, end):
        early, late = gaps[split - 1, 0], gaps[end, 0] - gaps[split, 0]
        if min(early, late) < LEAST or not cells[N, split, arm]:
            continue
        apart = (gaps[end, 1] - gaps[split, 1]) / late - gaps[split - 1, 1] / early
        variance = max(gaps[split - 1, 2], gaps[split - 1, 3]) / early**2 + 1e-300
        variance += max(gaps[end, 2] - gaps[split, 2], gaps[end, 3] - gaps[split, 3]) / late**2
        before, after = span_of(sums, first, split - 1), span_of(sums, split, end)
        step = Step(0.5 * apart * apart / variance, split, before, after)
        is_likely = split == latest or goes_back(before, after, earlier)
        least = EXPECTED if is_likely and stretches[arm].swings <= 1 else needed
        # The arm's own rewards must have moved about as far. Otherwise another arm's did.
        moved = (after.mean - before.mean) * gaps[end, 4] / gaps[end, 0]
        is_own = 0.5 * apart * apart < apart * moved < 2.0 * apart * apart
        best = step if is_own and step.evidence > max(least, best.evidence) else best
    return best


@routine
def _gaps(
    cells: np.ndarray,
    periods: Periods,
    stretches: np.ndarray,
    arm: int,
    metric: int,
    first: int,
    own: Span,
) -> np.ndarray:
    """How far the arm is above its usual place among the others, as running sums over the periods.

    They are of the weight; the weighted gap; its variance, by the period's own rewards and by all;
    and the weighted scale, which shrinks the arm's mean to that of the others if it is greater.
    """
    end, shift = periods.count, SHIFT + PER_METRIC * metric
    starts, others = np.zeros(len(stretches), np.int64), np.zeros(end)
    for other in range(len(stretches)):
        since = _place(periods, stretches[other].own_start, stretches[other].own_first)
        starts[other] = end if other == arm else max(first, since)
        for period in range(starts[other], end):
            others[period] += cells[N, period, other]
    gaps, shared = np.zeros((end + 1, 5)), np.zeros((end, 3))
    for other in range(len(stretches)):
        weights = x = y = 0.0
        for period in range(starts[other], end):
            n, m = cells[N, period, arm], cells[N, period, other]
            weight = n * m / (n + others[period]) if n and m else 0.0
            shared[period, 0] = weight
            if weight:
                shifts = periods.cells[period, :, shift]
                shared[period, 1] = (cells[SUM, period, arm] - shifts[arm]) / n
                shared[period, 2] = (cells[SUM, period, other] - shifts[other]) / m
                weights += weight
                x, y = x + weight * shared[period, 1], y + weight * shared[period, 2]
        if weights == 0.0:
            continue
        x, y, scale = x / weights, y / weights, y / x if 0.0 < x * y < x * x else 1.0
        whole = span_of(running_sums(cells, other, starts[other]), starts[other], end)
        for period in range(starts[other], end):
            if not shared[period, 0]:
                continue
            weight, n, m = shared[period, 0], cells[N, period, arm], cells[N, period, other]
            mine, theirs, row = shared[period, 1] - x, shared[period, 2] - y, gaps[period + 1]
            part = others[period] / (n + others[period])  # of the variance, which is the arm's
            lately = cells[SCATTER, period, arm] / n + mine * mine
            row[0] += weight
            row[1] += weight * (scale * mine - theirs)
            row[2] += weight * part * scale * scale * lately
            row[2] += weight * (1.0 - part) * (cells[SCATTER, period, other] / m + theirs * theirs)
            variance = max(whole.variance, scale * scale * own.variance)
            row[3] += weight * (part * scale * scale * own.variance + (1.0 - part) * variance)
            row[4] += weight * scale
    for period in range(first, end):
        for column in range(5):
            gaps[period + 1, column] += gaps[period, column]
    return gaps


@inline
def _place(periods: Periods, time: float, number: int) -> int:
    """The first period that begins with this decision, or after it."""
    period = max(periods.find(time, number), 0)
    return period + (periods.spans[period].start < time or periods.spans[period].first < number)


@inline
def _describe(own: Any, span: Span, base: float) -> None:
    own.count, own.level, own.variance = span.count, base + span.mean, span.variance
    own.error = error_of(span)


def blank_stretches(n_arms: int, n_metrics: int) -> np.ndarray:
    stretches = np.zeros((n_metrics, n_arms), STRETCH)
    stretches["start"] = stretches["own_start"] = -math.inf
    stretches["earlier"] = stretches["level"] = math.nan
    return stretches
