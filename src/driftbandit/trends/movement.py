"""Tells movement that all arms share from movement between them, and smooths away the noise."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from driftbandit.trends.bins import SWEEPS, Bins, additive, ratio
from driftbandit.trends.scan import (
    KEEP,
    Series,
    change_points,
    each_arm,
    least_p_value,
    levels,
    p_value,
    pooled,
    snapped,
)

LEVEL = 0.045  # of false alarms; under the promised 5%, since the tests are asymptotic
STRICT_LEVEL = 0.008  # for steps in a log that drifts, where each stretch can add a false one
MANY_STEPS = 8
ARMS_SHARE = 0.94  # of the level, for the arms one by one. The rest tests them pooled
PENALTY = 8.0  # what one more change must gain, in squared standard errors


@dataclass(frozen=True)
class Fit:
    """Means [bin, arm] that change only at the listed bins: all together, or one arm's alone."""

    means: np.ndarray
    shared: list[int]
    own: list[list[int]]

    @property
    def steps(self) -> int:
        return len(self.shared) + sum(map(len, self.own))

    def places(self, arm: int) -> list[int]:
        return sorted({*self.shared, *self.own[arm]})


def drift_p_value(bins: Bins) -> float:
    """Of the hypothesis that every arm's mean is constant."""
    together = p_value(pooled(bins, bins.rates)) if _varies(bins) else 1.0
    return min(1.0, least_p_value(each_arm(bins)) / ARMS_SHARE, together / (1 - ARMS_SHARE))


def between_p_value(bins: Bins, bounded: bool) -> tuple[float, str]:
    """Of the hypothesis that the arms move as one, with the way of doing so that fits best."""
    ways = ["add", "scale", "scale shortfall"] if bounded else ["add"]
    if not bounded and ((bins.sums >= 0).all() or (bins.sums <= 0).all()):
        ways.append("scale")
    chances = [(least_p_value(_contrasts(bins, way)), way) for way in ways]
    return max(chances, key=lambda pair: pair[0])


def as_one(bins: Bins, way: str) -> tuple[np.ndarray, np.ndarray]:
    """The closest means [bin, arm] that move as one, and each cell's weight in its bin's effect.

    A shared effect may add a constant to every mean, scale every mean, or scale every failure rate.
    """
    counts = bins.counts
    if way == "add":
        shared, arms = additive(counts, bins.sums)
        return shared[:, None] + arms, counts
    sums = counts - bins.sums if way == "scale shortfall" else bins.sums
    by_bin, by_arm = np.abs(sums.sum(axis=1)), np.abs(sums.sum(axis=0))
    arms = ratio(by_arm, counts.sum(axis=0))
    for _ in range(SWEEPS):
        shared = ratio(by_bin, counts @ arms)
        arms = ratio(by_arm, shared @ counts)
    means = np.sign(sums.sum()) * shared[:, None] * arms
    return 1 - means if way == "scale shortfall" else means, counts * arms


def steady(bins: Bins) -> Fit:
    return Fit(np.tile(bins.rates, (len(bins), 1)), [], [[] for _ in bins.rates])


def smoothed(bins: Bins, way: str, apart: bool) -> Fit:
    """The account of a drifting log that fits best for its number of changes."""
    # One false step spoils an account of one change. Among many true steps, missing some is worse.
    if len(change_points(pooled(bins, bins.rates), STRICT_LEVEL)) < MANY_STEPS:
        fit = _best_fit(bins, way, apart, STRICT_LEVEL)
        if fit.steps:
            return fit
    return _best_fit(bins, way, apart, LEVEL * ARMS_SHARE)


def noise(bins: Bins, means: np.ndarray) -> np.ndarray:
    """Each arm's variance about the means. An arm with few samples borrows from the others."""
    squares, counts = bins.deviations(means)[1].sum(axis=0), bins.counts.sum(axis=0)
    return (squares + 2 * squares.sum() / counts.sum()) / (counts + 2)


def out_of_step(moves: np.ndarray, precisions: np.ndarray) -> np.ndarray:
    """Which arms' moves, with these inverse variances, clearly differ from the others' average."""
    rest = precisions.sum() - precisions
    gaps = moves - ratio(moves @ precisions - moves * precisions, rest)
    scores = np.abs(gaps) * np.sqrt(ratio(precisions * rest, precisions + rest))
    return scores > -special.ndtri(0.005 / len(moves))


def precision(before: np.ndarray, after: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """The inverse variance of a difference between means of so many samples."""
    return ratio(before * after, before + after) / np.maximum(variances, 1e-100)


def _best_fit(bins: Bins, way: str, apart: bool, level: float) -> Fit:
    level /= max(1, int((bins.counts.sum(axis=0) >= bins.min_samples).sum()))
    alone = _backfit(bins, level, ["own"])
    if apart:
        fits = [alone, _backfit(bins, level, ["shared", "own"] * 3)]
    else:
        fits = [_together(bins, way, level), alone]
    errors = [bins.deviations(fit.means)[1].sum(axis=1) for fit in fits]
    penalty = PENALTY * errors[-1].sum() / bins.counts.sum()
    # Arms may take one change at either edge of the bin that it falls in, which is no real gain.
    dated = {place for own in alone.own for place in own}
    shared = {place for fit in fits for place in fit.shared}
    mixed = [min(p, q) for p in shared for q in (p - 1, p + 1) if q in dated and q not in shared]
    costs = [
        np.delete(e, mixed).sum() + penalty * f.steps for e, f in zip(errors, fits, strict=True)
    ]
    return fits[int(np.argmin(costs))]


def _varies(bins: Bins) -> bool:
    return bool(bins.deviations(bins.rates)[1].sum() > 1e-12 * bins.squares.sum())


def _contrasts(bins: Bins, way: str) -> list[Series]:
    """Each arm against the others in the same bin. An arm alone in a bin tells nothing."""
    means, weights = as_one(bins, way)
    sums, squares = bins.deviations(means)
    share = ratio(weights, weights.sum(axis=1, keepdims=True))
    size = bins.counts.sum(axis=1, keepdims=True)
    others = squares.sum(axis=1, keepdims=True) - squares
    variances = ((1 - share) ** 2 * squares + share**2 * others) * size / np.maximum(size - 1, 0.5)
    counts, sums = bins.counts * (1 - share), sums * (share < 1)
    return each_arm(replace(bins, counts=counts, sums=sums, squares=variances))


def _together(bins: Bins, way: str, level: float) -> Fit:
    arms = as_one(bins, "add")[0][0]  # the arms' standing, free of when each was played
    places = change_points(pooled(bins, arms), level)
    means = as_one(bins.merged(np.array([0, *places])), way)[0]
    return Fit(np.repeat(means, np.diff([0, *places, len(bins)]), axis=0), places, steady(bins).own)


def _backfit(bins: Bins, level: float, turns: list[str]) -> Fit:
    """Steps that all arms share plus each arm's own, each found in what the other leaves."""
    shared, own = np.zeros((len(bins), 1)), steady(bins).means
    shared_places: list[int] = []
    own_places = steady(bins).own
    for index, turn in enumerate(turns):
        if turn == "shared":
            series, earlier = pooled(bins, own), shared_places
            shared_places = change_points(series, level)
            followed = _followed_by_most(bins, own, shared_places)
            # Where the arms share many steps, as in a season, one arm's dissent is its own step.
            if len(followed) < max(MANY_STEPS, len(shared_places) / 2):
                shared_places = followed
            if index and not shared_places and not earlier:
                break
            shared[:, 0] = levels(series, shared_places)
            continue
        for arm, series in enumerate(each_arm(bins, shared)):
            own_places[arm] = snapped(series, change_points(series, level), shared_places)
            own[:, arm] = levels(series, own_places[arm])
    return Fit(shared + own, shared_places, own_places)


def _followed_by_most(bins: Bins, own: np.ndarray, places: list[int]) -> list[int]:
    """Of the steps in the pooled rewards, those that few arms or none contradict.

    One arm's change moves the pooled mean too, and must not be split into a shared and an own part.
    """
    firsts = np.array([0, *places])
    counts, sums = (np.add.reduceat(t, firsts) for t in (bins.counts, bins.deviations(own)[0]))
    means = ratio(sums, counts)
    variances = noise(bins, own + np.repeat(means, np.diff([*firsts, len(bins)]), axis=0))
    steps = zip(
        places, np.diff(means, axis=0), precision(counts[:-1], counts[1:], variances), strict=True
    )
    return [place for place, moves, precisions in steps if _mostly_in_step(moves, precisions)]


def _mostly_in_step(moves: np.ndarray, precisions: np.ndarray) -> bool:
    """Whether the arms agree on a move, perhaps after leaving out one in four."""
    kept = precisions.copy()
    for _ in range(len(moves) // 4):
        if not out_of_step(moves, kept).any():
            break
        kept[(kept * (moves - moves @ kept / kept.sum()) ** 2).argmax()] = 0
    clear = abs(moves @ kept) >= KEEP * np.sqrt(kept.sum()) or np.array_equal(kept, precisions)
    return bool(clear and not out_of_step(moves, kept).any())
