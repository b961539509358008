"""Finds the likeliest step in one arm's mean.

The evidence of a step d between two spans is n · log(1 + d² / (the sum of their variances)), where
n is half the harmonic mean of their trials. For a small step that is the normal likelihood ratio.
For a large one it is Cantelli's bound, so no single reward, however wild, is worth much.
"""

import math
from typing import NamedTuple

import numpy as np

from driftbandit.evidence.evidence import SCATTER, SUM, N
from driftbandit.evidence.periods import routine
from driftbandit.kernel import inline

LEAST, TRUSTED = 8.0, 20.0  # trials: before a step, and what a mean with an alert is worth at least


class Span(NamedTuple):
    count: float  # type: ignore[assignment]
    mean: float
    variance: float


class Step(NamedTuple):
    evidence: float
    split: int  # the first period after it
    before: Span
    after: Span


@routine
def likeliest_step(sums: np.ndarray, first: int, earlier: float, alerted: float) -> Step:
    """The likeliest. The period in which it came is left out of both sides."""
    end, best = len(sums) - 1, Step(0.0, 0, span_of(sums, 0, 0), span_of(sums, 0, 0))
    for split in range(first + 2, end):
        if sums[split + 1, 0] == sums[split, 0]:
            continue
        before, after = span_of(sums, first, split - 1), span_of(sums, split, end)
        # An outage may have few trials, but its alert has vouched for them.
        if before.count > 0.5 * alerted and goes_back(before, after, earlier):
            before = Span(max(before.count, TRUSTED), before.mean, before.variance)
        trials = before.count * after.count / (before.count + after.count)
        most = trials * (after.mean - before.mean) ** 2
        if before.count >= LEAST and most > best.evidence * (before.variance + after.variance):
            evidence = trials * strength_of(before, after)
            best = Step(evidence, split, before, after) if evidence > best.evidence else best
    return best


@routine
def running_sums(cells: np.ndarray, arm: int, first: int) -> np.ndarray:
    """An arm's trials, sum and squares before each period, measured from the fourth column."""
    sums, centre = np.zeros((cells.shape[1] + 1, 4)), math.nan
    for period in range(first, cells.shape[1]):
        count, apart, squares = cells[N, period, arm], 0.0, 0.0
        if count:
            centre = cells[SUM, period, arm] / count if math.isnan(centre) else centre
            apart = cells[SUM, period, arm] - count * centre
            squares = cells[SCATTER, period, arm] + apart * apart / count
        sums[period + 1, 0], sums[period + 1, 1] = sums[period, 0] + count, sums[period, 1] + apart
        sums[period + 1, 2], sums[period + 1, 3] = sums[period, 2] + squares, centre
    return sums


@inline
def span_of(sums: np.ndarray, first: int, end: int) -> Span:
    count = sums[end, 0] - sums[first, 0]
    if count <= 0.0:
        return Span(0.0, 0.0, 0.0)
    mean, centre = (sums[end, 1] - sums[first, 1]) / count, sums[end, 3]
    variance = (sums[end, 2] - sums[first, 2]) / count - mean * mean
    rounding = 1e-14 * sums[end, 2] / count + 1e-24 * centre * centre
    is_zero = abs(centre + mean) < 1e-12 * abs(centre)
    return Span(count, 0.0 if is_zero else centre + mean, max(variance, rounding))


@inline
def strength_of(before: Span, after: Span) -> float:
    """The evidence of each trial."""
    square = (after.mean - before.mean) ** 2
    return math.log1p(square / (before.variance + after.variance + square / before.count + 1e-300))


@inline
def error_of(span: Span) -> float:
    return math.sqrt(span.variance / span.count)


@inline
def goes_back(before: Span, after: Span, earlier: float) -> bool:
    return abs(after.mean - earlier) < 0.3 * abs(before.mean - earlier)
