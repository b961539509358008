"""Differences between arms, within periods, with intervals that may be watched continuously.

A difference is the mean of the periods' own differences, each weighted by its precision, as Mantel
and Haenszel's is. While two arms are alike that is a martingale, however the level swings and the
traffic moves. The interval is Robbins's normal mixture boundary, on the variance of Delyon's
inequality: a third of each arm's own squares, and two thirds of both arms' together.

Departures: variances and delays are estimated, so the guarantee is asymptotic.
benchmarks/results.py measures it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from driftbandit.evidence import periods as column
from driftbandit.evidence.delays import UNKNOWN, Delays
from driftbandit.evidence.estimates import reading
from driftbandit.evidence.evidence import Evidence
from driftbandit.evidence.periods import PER_METRIC, WEEK

ALPHA = 0.05
LEAST_TRIALS = 20  # of each arm, for an interval
MIXTURE = 40.0  # rewards' worth. The boundary is tightest near twenty times as many
RIPE, ANSWERED = 0.5, 0.95  # how complete a period must be: where silence counts, and elsewhere
BLOCK = 60.0  # rewards' worth of an arm, over which its mean is taken for the gain


@dataclass
class Cells:
    """One metric in the periods of some tables, in order of time. Arrays are [period, arm]."""

    starts: np.ndarray
    ends: np.ndarray
    trials: np.ndarray  # 0 where outcomes are still to come
    means: np.ndarray  # measured from `base`
    variances: np.ndarray  # of one trial
    clustered: np.ndarray  # the factor by which weights and returning users raise a variance
    missing: np.ndarray  # the part of the outcomes that is allowed for, but has not come
    offered: np.ndarray
    base: float
    extremes: tuple[float, float]  # of the rewards
    tails: np.ndarray  # by arm: how much more may yet come, as a part of its mean
    outcomes: np.ndarray  # by arm: those that showed its delays

    @property
    def width(self) -> float:
        return self.extremes[1] - self.extremes[0]

    def where(self, kept: Any) -> "Cells":
        values = [getattr(self, field.name) for field in fields(self)]
        return Cells(*(value[kept] for value in values[:8]), *values[8:])

    def worth(self) -> float:
        """The trials that tell as much as one common reward: about 1/p for a rate p."""
        total = max(self.trials.sum(), 1e-9)
        mean, variance = (self.trials * self.means).sum(), (self.trials * self.variances).sum()
        if not variance:
            return 1.0
        return max(
            min(variance * total / (mean**2 or 1e-300), self.width**2 * total / variance), 1.0
        )


class Terms(NamedTuple):
    """What each period adds to a comparison of every arm with one. Sums of these are the same."""

    weight: np.ndarray
    difference: np.ndarray  # times the weight
    own: np.ndarray  # its variance, by each arm's own squares
    pooled: np.ndarray  # and by both arms'

    def summed(self) -> "Terms":
        return Terms(*(part.sum(axis=0) for part in self))

    def running(self, step: int = 1) -> "Terms":
        """Sums up to each period or, with a step of -1, from it on."""
        return Terms(*(part[::step].cumsum(axis=0)[::step] for part in self))

    def value(self) -> np.ndarray:
        return self.difference / np.maximum(self.weight, 1e-300)

    def error(self, width: float) -> np.ndarray:
        """Allows for one more reward at the far end of the range, as may not yet have come."""
        variance = np.maximum(self.own, (self.own + 2 * self.pooled) / 3) + width**2
        return np.sqrt(variance) / np.maximum(self.weight, 1e-9)

    def z(self, width: float) -> np.ndarray:
        return self.value() / np.maximum(self.error(width), 1e-300)


class Differences(NamedTuple):
    """Every arm's difference from one. The value is NaN if the two never ran together."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray
    error: np.ndarray  # its standard error


def cells_of(strata: Sequence[Evidence], delays: Delays, metric: int, now: float) -> Cells:
    """Each stratum, such as a segment, keeps its own periods."""
    first, parts, at = strata[0], [], PER_METRIC * metric
    silent = first.is_silent()
    for evidence in strata:
        n, total, scatter, complete = reading(evidence, delays, metric, now)
        spans, cells = (a[: len(n)] for a in (evidence.periods.spans, evidence.periods.cells))
        trials = np.maximum(cells[..., column.TRIALS], 1e-9)
        total = total - np.nan_to_num(cells[..., column.SHIFT + at])
        ripe = (complete >= (RIPE if silent else ANSWERED)) & (n > 0)
        means, variances = (ripe * x / np.maximum(n, 1e-9) for x in (total, scatter))
        clustered = 1 + np.maximum(cells[..., column.CLUSTERED] / trials, -0.99)
        rest = clustered, silent * np.abs(1 - complete), cells[..., column.OFFERED]
        parts.append((spans["start"], spans["end"], n * ripe, means, variances, *rest))
    columns = [np.concatenate(part) for part in zip(*parts, strict=True)]
    base = float(first.silence[metric]) if silent else 0.0
    ends = [
        end for e in strata for end in (e.least[metric], e.greatest[metric]) if np.isfinite(end)
    ]
    ends += [base] * (silent or not ends)
    tails = np.zeros(len(delays.tails) - 1)
    if silent and len(columns[0]):
        is_young = now - columns[0].min() < min(WEEK, first.window)
        tails = np.where(delays.counts > 0, delays.tails, UNKNOWN * is_young)[:-1]
    found = Cells(*columns, base, (min(ends), max(ends)), tails, delays.counts[:-1])  # type: ignore[call-arg, arg-type]
    found.clustered = found.clustered * _repeat_factor(found, strata, metric)
    return found.where(found.starts.argsort(kind="stable"))


def _repeat_factor(cells: Cells, strata: Sequence[Evidence], metric: int) -> float:
    """A user who comes back to the same arm is not a new witness. Measured on the objective."""
    products, sums, pairs = sum(evidence.repeats for evidence in strata)  # type: ignore[misc]
    if not pairs or metric:
        return 1.0
    mean = (cells.trials * cells.means).sum() / max(cells.trials.sum(), 1e-9)
    covariance = products - mean * sums + mean * mean * pairs
    return 1 + 2 * max(covariance, 0.0) / ((cells.trials * cells.variances).sum() or math.inf)


def terms(cells: Cells, other: int) -> Terms:
    n, m = cells.trials, cells.trials[:, [other]]
    both = np.maximum(n + m, 1e-9)
    weight, apart = n * m / both, cells.means - cells.means[:, [other]]
    # Squares are taken about the mean of both arms, so that a lone trial has some.
    own = (cells.variances + (apart * m / both) ** 2) * cells.clustered
    its = (cells.variances[:, [other]] + (apart * n / both) ** 2) * cells.clustered[:, [other]]
    weight[:, other] = 0.0
    scale = weight / np.maximum(both - 1, both / 2)
    return Terms(weight, weight * apart, scale * (own * m + its * n), scale * (own * n + its * m))


def boundary(weight: Any, cells: Cells) -> Any:
    """The half-width of an interval, in standard errors. All the arms' hold at once."""
    information = np.maximum(weight, 1e-9) / (MIXTURE * cells.worth())
    alpha = ALPHA / max(cells.trials.shape[1] - 1, 1)
    return np.sqrt((1 + 1 / information) * np.log((1 + information) / alpha**2))


def differences(cells: Cells, other: int) -> Differences:
    by_period = terms(cells, other)
    total = by_period.summed()
    weights = by_period.weight / np.maximum(total.weight, 1e-300)
    value, error = total.value(), total.error(cells.width)
    # What is allowed for as still to come rests on the delays, which are only estimated.
    owed, delays = np.abs(cells.means) * cells.missing, np.maximum(cells.outcomes, 1.0)
    guessed = (weights * owed).sum(axis=0) ** 2 / delays
    guessed += (weights * owed[:, [other]]).sum(axis=0) ** 2 / delays[other]
    error = np.sqrt(error**2 + guessed)
    reach = error * boundary(total.weight, cells)
    low, high = value - reach, value + reach
    later = (weights * cells.means).sum(axis=0) * cells.tails
    its_later = (weights * cells.means[:, [other]]).sum(axis=0) * cells.tails[other]
    low += np.minimum(later, 0) - np.maximum(its_later, 0)
    high += np.maximum(later, 0) - np.minimum(its_later, 0)
    trials = cells.trials.sum(axis=0)
    unknown = (trials < LEAST_TRIALS) | (cells.tails >= UNKNOWN)
    unknown |= unknown[other] | (total.weight == 0) | (cells.width == 0)
    low[unknown], high[unknown], value[total.weight == 0] = -math.inf, math.inf, math.nan
    value[other] = low[other] = high[other] = error[other] = 0.0
    return Differences(value, low, high, error)


def standardised(cells: Cells, other: int) -> tuple[Differences, float]:
    """The differences, and the other arm's mean, over all the traffic while they were compared.

    Conversions and sales scale with the level, so their differences are brought to its average.
    """
    found, weights = differences(cells, other), terms(cells, other).weight
    shared = np.flatnonzero(weights.any(axis=1) if weights.any() else cells.trials[:, other])
    if not len(shared):
        return found, math.nan
    totals, value = np.maximum(cells.trials.sum(axis=1), 1e-300), np.nan_to_num(found.value)
    shares, traffic = cells.trials / totals[:, None], totals.copy()
    traffic[: shared[0]] = traffic[shared[-1] + 1 :] = 0.0
    overall, weights = (shares * cells.means).sum(axis=1), weights / (weights.sum(axis=0) + 1e-300)
    its = cells.means[:, other] @ weights
    if (cells.means < 0).any() or cells.worth() < 2 or (its[found.value > 0] <= 0).any():
        return found, cells.base + float(np.average(overall - shares @ value, weights=traffic))
    levels = overall / np.maximum(1 + shares @ (value / np.maximum(its, 1e-300)), 0.01)
    level = float(np.average(levels, weights=traffic))
    factors = np.clip(level / np.maximum(levels @ weights, 1e-300), 0.25, 4.0)
    return Differences(*(part * factors for part in found)), cells.base + level


def gain(cells: Cells) -> tuple[float, float]:
    """All that the trials earned beyond an even split of them, and the variance of that.

    Following each arm's luck from block to block flatters a bandit, which followed it too. So the
    arms are taken as steady, as far as the blocks' own estimate is within chance of that.
    """
    is_ripe = ((cells.trials > 0) | (cells.missing == 0)).all(axis=1) & cells.trials.any(axis=1)
    cells = cells.where(is_ripe)
    (steady, _), (moving, variance) = _gain(cells, math.inf), _gain(cells, BLOCK * cells.worth())
    beyond = max(1 - 4 * variance / max((moving - steady) ** 2, 1e-300), 0.0)
    return steady + beyond * (moving - steady), variance


def _gain(cells: Cells, size: float) -> tuple[float, float]:
    """Each arm is set against its periods' overall means, in blocks of so many of its trials."""
    n, total = cells.trials, cells.trials.sum(axis=1, keepdims=True)
    offered = total * cells.offered / np.maximum(cells.offered.sum(axis=1, keepdims=True), 1e-9)
    stands_for = np.zeros_like(n)
    for arm in np.flatnonzero(n.any(axis=0)):
        before = n[:, arm].cumsum() - n[:, arm]
        blocks = np.minimum(before // size, max(n[:, arm].sum() // size - 1, 0))
        blocks = np.unique(blocks, return_inverse=True)[1]
        trials = np.maximum(np.bincount(blocks, n[:, arm]), 1e-9)
        stands_for[:, arm] = (np.bincount(blocks, offered[:, arm]) / trials)[blocks]
    # The gain is the sum of the trials' rewards, each times this.
    factors = (stands_for * n).sum(axis=1, keepdims=True) / total - stands_for
    apart = cells.means - (n * cells.means).sum(axis=1, keepdims=True) / total
    squares = cells.variances + apart**2
    squares = np.maximum(squares, (n * squares).sum(axis=1, keepdims=True) / total)
    variance = (factors**2 * n * squares * cells.clustered).sum()
    return float((factors * n * apart).sum()), float(variance)


def mismatched(strata: Sequence[Evidence]) -> np.ndarray:
    """The arms that have had far more trials than their logged probabilities allow.

    An arm's inverse probabilities add up to the trials of all arms, or less where it was not
    available. A period counts as far as the arm had traffic in the period before.
    """
    excess = variance = np.zeros(strata[0].periods.cells.shape[1])
    for evidence in strata:
        cells = evidence.periods.cells[: evidence.periods.count]
        cells = cells[cells[..., column.INVERSE].any(axis=1)]
        if len(cells) and not cells[..., column.CLUSTERED].any():
            trials, inverse = cells[..., column.TRIALS], cells[..., column.INVERSE]
            total = trials.sum(axis=1, keepdims=True)
            weights = np.vstack([np.full(len(excess), 1 / len(excess)), (trials / total)[:-1]])
            excess = excess + (weights * (inverse - total)).sum(axis=0)
            spread = np.maximum(cells[..., column.INVERSE_SQUARED] - inverse, 0.0)
            variance = variance + (weights**2 * spread).sum(axis=0)
    return excess > 4.5 * np.sqrt(variance + 1.0)
