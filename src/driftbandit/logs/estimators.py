"""A policy's mean reward from weighted rows, with 95% intervals.

A row's weight and prediction depend on earlier rows alone, so the errors form a martingale and
the usual normal interval holds although the rows are neither independent nor alike.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

Z = float(special.ndtri(0.975))
FEW_PERIODS = 5  # of summed rows, whose scatter then tells next to nothing


@dataclass(frozen=True)
class Estimate:
    """Mean reward a decision, its 95% interval, and how many plain samples that is worth."""

    value: float
    low: float
    high: float
    effective_samples: float

    def within(self, values: tuple[float, float], limits: tuple[float, float]) -> "Estimate":
        """With its value among these, and its interval within those."""
        value = float(np.clip(self.value, *values))
        low, high = np.clip([self.low, self.high], *limits).tolist()
        return replace(self, value=value, low=min(low, value), high=max(high, value))


@dataclass(frozen=True)
class Sample:
    """What the intervals must know of a log's rows."""

    size: int
    limits: tuple[float, float]  # of a reward
    clusters: np.ndarray | None = None  # a code for each row; those that share one are dependent
    summed: bool = False  # whether the clusters are periods of summed rows, and not keys

    @property
    def n_clusters(self) -> int:
        return self.size if self.clusters is None else int(self.clusters.max()) + 1

    def averaged(self, terms: np.ndarray, weights: np.ndarray) -> Estimate:
        """The mean of terms whose expectation is the policy's reward."""
        return self._estimate(float(terms.mean()), (terms - terms.mean()) / len(terms), weights)

    def normalised(self, rewards: np.ndarray, weights: np.ndarray) -> Estimate:
        """The weighted mean of the rewards, with the delta method's error."""
        shares = weights / (weights.sum() or 1.0)
        value = float(shares @ rewards) if weights.any() else float(rewards.mean())
        return self._estimate(value, shares * (rewards - value), weights)

    def unsupported(self, weights: np.ndarray) -> float:
        """The share of the policy's play that the log lacks, or 0 if that may be chance.

        Weights average 1 when the log gives a chance to whatever the policy plays.
        """
        lacking = 1 - float(weights.mean())
        errors = (weights - weights.mean()) / len(weights)
        errors = errors if self.summed else self._by_cluster(errors)
        return lacking if lacking > max(0.01, 3 * np.sqrt(errors @ errors)) else 0.0

    def widened(
        self,
        estimate: Estimate,
        rewards: np.ndarray,
        weights: np.ndarray,
        baseline: np.ndarray | float = 0.0,
    ) -> Estimate:
        """An interval that holds whatever the unsupported play would earn, less `baseline`."""
        if not self.unsupported(weights):
            return estimate
        sample = self if np.isscalar(baseline) else self.of_differences()
        least, most = (
            sample.averaged(limit + weights * (rewards - limit) - baseline, weights)
            for limit in self.limits
        )
        low, high = min(estimate.low, least.low), max(estimate.high, most.high)
        return replace(estimate, low=low, high=high)

    def of_differences(self) -> "Sample":
        half = (self.limits[1] - self.limits[0]) / 2
        return replace(self, limits=(-half, half))

    def _by_cluster(self, values: np.ndarray) -> np.ndarray:
        return values if self.clusters is None else np.bincount(self.clusters, values)

    def _estimate(self, value: float, errors: np.ndarray, weights: np.ndarray) -> Estimate:
        singly = self.summed and self.n_clusters >= FEW_PERIODS
        if not (samples := effective_samples(weights if singly else self._by_cluster(weights))):
            return Estimate(value, min(self.limits[0], value), max(self.limits[1], value), 0.0)
        variance, quantile = float(errors @ errors), Z
        if self.clusters is not None:
            errors = self._by_cluster(errors)
            count = max(2.0, effective_samples(self._by_cluster(weights)))
            variance = max(variance, float(errors @ errors) * count / (count - 1))
            quantile = float(special.stdtrit(count - 1, 0.975))
        # Three rare rewards may have been missed by chance: else few clicks would look certain.
        unseen = 3 / Z * (self.limits[1] - self.limits[0]) / samples
        margin = quantile * float(np.sqrt(variance + unseen**2))
        # A sample that lacks its share of a long tail also understates its variance, so that side
        # reaches further, by the first term of the studentised mean's Edgeworth expansion.
        scaled = errors / (np.sqrt(variance) or 1.0)
        tail = float(scaled**2 @ scaled * np.sqrt(variance)) * (2 * Z**2 + 1) / 6
        low, high = value - margin + min(tail, 0.0), value + margin + max(tail, 0.0)
        return Estimate(value, low, high, samples)


def effective_samples(weights: np.ndarray) -> float:
    """Kish's effective sample size."""
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0
