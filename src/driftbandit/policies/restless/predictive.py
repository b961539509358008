"""Predictive sampling, for means that revert to a centre."""

import math
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from driftbandit.errors import InputError
from driftbandit.kernel import chains, lean_kernel
from driftbandit.kernel.state import PerArm, record_dtype
from driftbandit.policies.learner import Learner, Problem
from driftbandit.policies.policy import Policy, Trait
from driftbandit.policies.sampling import NormalDrawLearner, posterior_table

# Each parameter's least and greatest value; the fourth power of any must stay finite.
_RANGES = {
    "centre": (-1e18, 1e18),
    "persistence": (0, 1),
    "volatility": (0, 1e18),
    "noise": (1e-12, 1e18),
    "prior_spread": (1e-12, 1e18),
}
_CLIP = 20.0  # standard deviations; one wild reward must not settle the choice for good
_FILTER = record_dtype(
    estimate=float,
    variance=float,
    centre=float,
    prior_variance=float,
    persistence=float,
    step_variance=float,
    noise_variance=float,
    future_variance=float,  # x: all later rewards are worth one reading with this noise
)


@dataclass(frozen=True, kw_only=True)
class PredictiveSampling(Policy):
    """Thompson sampling that explores less, the sooner what it could learn will be out of date.

    Rule: each mean follows θ′ = c + γ(θ − c) + N(0, q), and is seen with noise of variance r. A
        Kalman filter gives the belief N(m, v). Play the largest draw from N(m, γ²v² / (γ²v + x)),
        where x = (b + √(b² + 4γ²qr)) / 2 and b = q + r(1 − γ²).
    Parameters: `centre` (c), `persistence` (γ), `volatility` (√q), `noise` (√r) and
        `prior_spread`, the first belief's deviation. Each is one number, or one for each arm.
    Guarantee: none for the defaults, which suit rewards in [0, 1] that drift over thousands of
        rounds. The paper bounds the Bayesian regret when the model is the true one.
    Departures: a reward is clipped to 20 standard deviations from its forecast, which the model
        all but rules out. Time counts rewards, so a late one is taken as fresh. Live, it draws
        from chances computed to within 0.04.
    Cost: O(K) a round.
    Reference: after Liu, Kuang and Van Roy, arXiv:2205.01970.

    >>> learner = PredictiveSampling(persistence=0.0, centre=(0.4, 0.6)).start(n_arms=2)
    >>> learner.select()  # nothing learned would last, so it does not explore
    1
    """

    name = "predictive-sampling"
    traits = Trait.LIVE | Trait.NEW_ARMS

    centre: float | tuple[float, ...] = 0.5
    persistence: float | tuple[float, ...] = 0.9999
    volatility: float | tuple[float, ...] = 0.004
    noise: float | tuple[float, ...] = 0.5
    prior_spread: float | tuple[float, ...] = 0.3

    def __post_init__(self) -> None:
        super().__post_init__()
        for key, (low, high) in _RANGES.items():
            plain = chains.one_or_each(f"{self.name}: {key}", getattr(self, key), low, high)
            object.__setattr__(self, key, plain)

    def has(self, trait: Trait) -> bool:
        if trait is Trait.NEW_ARMS:
            return not any(isinstance(getattr(self, part.name), tuple) for part in fields(self))
        return super().has(trait)

    def caveats(self, scenario: Any) -> list[str]:
        if self.settings() or scenario.reward_range == (0, 1):
            return []
        return [f"The default model of {self.name} is for rewards in [0, 1]. Give it this one's."]

    def learner(self, problem: Problem) -> Learner:
        k = problem.n_arms
        for key in _RANGES:
            if np.size(getattr(self, key)) not in (1, k):
                raise InputError(f"{self.name}: give one {key}, or one for each of {k} arms.")
        kept, q, r = np.square(self.persistence), np.square(self.volatility), np.square(self.noise)
        filters, b = np.zeros(k, _FILTER), q + r * (1 - kept)
        filters["estimate"] = filters["centre"] = self.centre
        filters["variance"] = filters["prior_variance"] = np.square(self.prior_spread)
        filters["persistence"] = self.persistence
        filters["step_variance"], filters["noise_variance"] = q, r
        filters["future_variance"] = (b + np.sqrt(b * b + 4 * kept * q * r)) / 2
        return PredictiveLearner(KalmanFilters(filters), posterior_table(k))


@lean_kernel
class KalmanFilters:
    filters: PerArm

    def add(self, arm: int, reward: float) -> None:
        seen = self.filters[arm]
        innovation_variance = seen.variance + seen.noise_variance
        gain, limit = seen.variance / innovation_variance, _CLIP * math.sqrt(innovation_variance)
        seen.estimate += gain * min(max(reward - seen.estimate, -limit), limit)
        seen.variance = gain * seen.noise_variance
        for other in range(len(self.filters)):
            one = self.filters[other]
            one.estimate = one.centre + one.persistence * (one.estimate - one.centre)
            one.variance = one.persistence**2 * one.variance + one.step_variance

    def clear(self, arm: int) -> None:
        one = self.filters[arm]
        one.estimate, one.variance = one.centre, one.prior_variance


@lean_kernel
class PredictiveLearner(NormalDrawLearner):
    def posterior(self, arm: int) -> tuple[float, float]:
        one = self.memory.filters[arm]
        carried_over = one.persistence**2 * one.variance
        share = carried_over / max(carried_over + one.future_variance, 1e-300)
        # A trace of spread is left even to a greedy choice, so that ties are broken fairly.
        return one.estimate, math.sqrt(max(one.variance * share, 1e-18 * one.noise_variance))
