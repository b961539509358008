"""The statistics that let segments share what they learn. Rewards here are gains: more is better.

`Differences` says which segments differ from the rest, by empirical Bayes. `OutageTest` notices an
arm that falls below what is usual in the segments that play it.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from driftbandit.evidence.periods import by_arm
from driftbandit.store.snapshots import Arrays

SPREADS = np.array([0.1, 0.25, 0.6])  # of segments' means, in standard deviations of a reward
FRACTIONS = np.array([0.002, 0.1, 0.9])  # of the segments that differ,
FRACTION_PRIOR = np.array([0.85, 0.05, 0.1])  # and how likely each is
LIKELY, UNLIKELY = 0.8, 0.03  # chances that a segment differs
STANDARD_ERRORS = 2.0  # within which an arm may be a segment's best
PRIOR_COUNT = 5  # rewards
FEW_REWARDS = 10  # rewards an arm, below which a segment that differs still heeds the others

ALARM = 10.0  # nats
MOST_SURPRISE = 30.0  # a reward's squared distance from the mean, in variances
LEAST_COUNT, USUAL_MEMORY = 15, 50  # rewards
_SAVED = ("recent", "evidence", "separate", "candidates", "most_differ")


class Differences:
    """Each arm's mean in a segment is the common mean or, if the segment differs, normal about it.

    How many segments differ, and by how much, is learned from all of them. So when most differ,
    a new one is expected to. The last row of each table is that of a segment not yet seen.
    """

    def __init__(self, n_arms: int) -> None:
        self.recent = np.zeros((1, 3, n_arms))  # [segment; trials, mean gain or variance; arm]
        self.evidence = np.zeros((1, len(SPREADS)))  # log Bayes factors
        self.separate = np.zeros(1, bool)  # surely differs, and for good
        self.candidates = np.ones((1, n_arms), bool)  # the arms that may be a segment's best
        self.most_differ = False

    @cached_property
    def is_alone(self) -> list[bool]:
        """Whether each segment's own learner chooses among all the arms."""
        return [bool(row.all()) for row in self.candidates]

    def add_segment(self) -> None:
        tables = self.recent, self.evidence, self.separate, self.candidates
        grown = (np.concatenate([table, table[-1:]]) for table in tables)
        self.recent, self.evidence, self.separate, self.candidates = grown
        vars(self).pop("is_alone", None)

    def review(self) -> None:
        counts, means, variances = self.recent.transpose(1, 0, 2)
        means = means - (counts * means).sum() / max(counts.sum(), 1e-9)  # keeps squares accurate
        gains, squares = counts * means, counts * (variances + means**2)
        total = np.maximum(counts.sum(axis=0), 1e-9)
        mean = gains.sum(axis=0) / total
        variance = np.maximum(squares.sum(axis=0) / total - mean**2, 1e-9 * mean**2)
        # A segment's own squares keep one large sale from passing for a difference.
        noise = np.maximum(counts * variance, squares - mean * (2 * gains - counts * mean))
        # A segment that makes up most of an arm's rewards has little to be compared with.
        others = np.maximum(1 - counts / total, 1e-3)
        z_squared = (gains - counts * mean) ** 2 / np.maximum(noise * others, 1e-300)
        ratio = (counts * others)[..., None] * SPREADS**2
        evidence = (z_squared[..., None] * ratio / (1 + ratio) - np.log1p(ratio)).sum(axis=1) / 2
        # Once a segment plays its own best arm, that arm looks as it does where else it is best.
        self.evidence[~self.separate] = evidence[~self.separate]
        chances = self._chances()
        self.separate |= self.most_differ | (chances.sum(axis=1) > LIKELY)

        # The arms' rewards may all be equal so far, so their variance is taken over all arms too.
        overall = squares.sum() / total.sum() - (gains.sum() / total.sum()) ** 2
        variance = (total * variance + PRIOR_COUNT * max(overall, 0.0)) / (total + PRIOR_COUNT)
        self.candidates = _candidates(counts, gains, variance, chances @ SPREADS**2)
        self.candidates[chances.sum(axis=1) < UNLIKELY] = False
        self.candidates[self.separate & (counts.sum(axis=1) >= FEW_REWARDS * len(total))] = True
        vars(self).pop("is_alone", None)

    def levels(self) -> np.ndarray:
        """How much better than the rest each segment does with the same arms, as a ratio."""
        counts, means, variances = self.recent.transpose(1, 0, 2)
        totals, levels = np.abs(counts * means), np.ones(len(counts))
        steadying = 3 * (counts * (variances + means**2)).sum() / (totals.sum() or 1.0) + 1e-300
        for _ in range(4):
            usual = totals.sum(axis=0) / np.maximum(levels @ counts, 1e-9)
            levels = (totals.sum(axis=1) + steadying) / (counts @ usual + steadying)
        return levels

    def _chances(self) -> np.ndarray:
        """The posterior probability that each segment differs, by each spread."""
        differs = np.log(FRACTIONS)[:, None, None] + self.evidence  # [fraction, segment, spread]
        either = np.logaddexp(differs, np.log1p(-FRACTIONS)[:, None, None])
        joint = either.sum(axis=1) + np.log(FRACTION_PRIOR)[:, None]
        posterior = np.exp(joint - joint.max())
        posterior /= posterior.sum()
        self.most_differ |= bool(posterior[-1].sum() > LIKELY)
        return (np.exp(differs - either) * posterior[:, None]).sum(axis=0)

    def remap_arms(self, origins: Sequence[int]) -> None:
        self.recent = by_arm(self.recent, origins, axis=2)
        self.candidates = by_arm(self.candidates, origins, axis=1)
        vars(self).pop("is_alone", None)

    def dump(self) -> Arrays:
        return {name: np.asarray(getattr(self, name)) for name in _SAVED}

    def load(self, arrays: Arrays) -> None:
        vars(self).update({name: arrays[name] for name in _SAVED})
        self.most_differ = bool(self.most_differ)


def _candidates(
    counts: np.ndarray, gains: np.ndarray, variance: np.ndarray, spreads: np.ndarray
) -> np.ndarray:
    """The arms within reach of each segment's best. `spreads` are squared, in variances."""
    spread = spreads[:, None]
    weights = counts / (1 + counts * spread)  # a busy segment does not speak for all
    precision = np.maximum(weights.sum(axis=0), 1e-9)
    common = (weights * gains / np.maximum(counts, 1e-9)).sum(axis=0) / precision
    borrowed = 1 / (spread + 1 / precision)  # rewards' worth of the common mean
    means = (gains + borrowed * common) / (counts + borrowed)
    reach = STANDARD_ERRORS * np.sqrt(variance / (counts + borrowed))
    return means + reach >= np.where(precision > 1e-9, means, -np.inf).max(axis=1, keepdims=True)


class OutageTest:
    """One arm's CUSUM over all segments. A gain's chance is bounded by Cantelli's inequality."""

    def __init__(self) -> None:
        self.usual: dict[str, list[float]] = {}  # by segment: count, mean, variance
        self.evidence = 0.0
        self.run: list[list[Any]] = []  # the segments, gains and outcomes behind the evidence

    def observe(self, segment: str, gain: float, outcome: Any) -> list[list[Any]]:
        """The run of bad outcomes that this one completes, if it does."""
        count, mean, variance = self.usual.get(segment) or (0, 0.0, 0.0)
        error = gain - mean
        if count >= LEAST_COUNT and error < 0:
            surprise = min(error * error / variance, MOST_SURPRISE) if variance else MOST_SURPRISE
            self.evidence += math.log(0.8 * (1 + surprise))
            self.run = [*self.run[-USUAL_MEMORY:], [segment, gain, outcome]]
        elif count >= LEAST_COUNT:
            self.evidence += math.log(0.2)
        if self.evidence <= 0:
            self.evidence, self.run = 0.0, []
        # While the evidence builds up, the fall must not come to look usual.
        if self.evidence < ALARM / 2:
            rate = 1 / min(count + 1, USUAL_MEMORY)
            variance = (1 - rate) * (variance + rate * error * error)
            self.usual[segment] = [count + 1, mean + rate * error, variance]
        if self.evidence < ALARM:
            return []
        run, self.run, self.evidence = self.run, [], 0.0
        for segment, *_ in run:
            self.usual.pop(segment, None)
        return run

    def dump(self) -> list[Any]:
        return [self.usual, self.evidence, self.run]

    def load(self, saved: list[Any]) -> None:
        self.usual, self.evidence, self.run = saved
