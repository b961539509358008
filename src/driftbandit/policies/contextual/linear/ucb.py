"""LinUCB, and its two forgetting forms."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from driftbandit.kernel import lean_kernel
from driftbandit.kernel.numerics import share_among_best
from driftbandit.limits import MAX_WINDOW
from driftbandit.parameters import parameter
from driftbandit.policies.contextual.linear.model import (
    LinearLearner,
    LinearPolicy,
    dimension,
    model_count,
)
from driftbandit.policies.contextual.linear.ridge import discounted, full_memory, windowed
from driftbandit.policies.learner import Learner, Problem
from driftbandit.policies.pending import PendingLearner
from driftbandit.policies.policy import Trait


@dataclass(frozen=True, kw_only=True)
class UcbPolicy(LinearPolicy):
    traits = LinearPolicy.traits | Trait.DETERMINISTIC

    def ucb_fields(self, problem: Problem, level: float, growth: float = 0.0) -> dict[str, Any]:
        return self.common_fields(problem) | {
            "pending": np.zeros(problem.n_arms),
            "bias": self.scale * math.sqrt(self.ridge) * self.model_norm,
            "noise": self.scale * self.noise,
            "level": level,
            "growth": growth,
        }

    def growing_fields(self, problem: Problem, delta: float) -> dict[str, Any]:
        """For a radius that grows with the number of observations."""
        growth = self.feature_norm**2 / (self.ridge * dimension(problem))
        return self.ucb_fields(problem, -2 * math.log(delta), growth)

    def window_level(self, problem: Problem, window: int, delta: float) -> float:
        volume = 1 + window * self.feature_norm**2 / self.ridge
        return dimension(problem) * (math.log(volume) - math.log(delta))


def memory_length(problem: Problem, variation: float | None) -> float:
    """(dT/B)^(2/3), where d counts the coefficients of all models, and B is 1 if not told."""
    if variation == 0:
        return math.inf
    coefficients = model_count(problem) * dimension(problem)
    return (coefficients * problem.horizon / (variation or 1.0)) ** (2 / 3)


@dataclass(frozen=True, kw_only=True)
class LinUcb(UcbPolicy):
    """Optimism with a linear model that never forgets.

    Rule: play the largest xᵀθ̂ + β√(xᵀV⁻¹x), where after t observations
        β = √λ·S + R√(2 ln(1/δ) + d ln(1 + tL²/(λd))).
    Parameters: `ridge` (λ), `noise` (R), `feature_norm` (L), `model_norm` (S) and `delta` (δ).
        `scale` multiplies β.
    Guarantee: regret Õ(d√T) if nothing changes and scale ≥ 1.
    Departures: an observation over ten times the assumed sizes is left out, and raises that limit
        tenfold. With a model an arm, pulls that await a reward narrow the bound as if they had
        this context. Neither happens under the paper's assumptions.
    Cost: O(Kd²) a round.
    Reference: after Abbasi-Yadkori, Pál and Szepesvári, NeurIPS 2011.

    >>> learner = LinUcb().start(n_arms=2, n_features=2)
    >>> for arm in (0, 1):
    ...     _ = learner.select([1.0, 0.0])
    ...     learner.update(arm, float(arm))
    >>> learner.probabilities([1.0, 0.0]).tolist(), learner.probabilities([0.0, 1.0]).tolist()
    ([0.0, 1.0], [0.5, 0.5])
    """

    name = "lin-ucb"

    delta: float = parameter(0.05, above=0, below=1)

    def learner(self, problem: Problem) -> Learner:
        memory = full_memory(*self.shape(problem))
        return LinUcbLearner(memory, **self.growing_fields(problem, self.delta))


@dataclass(frozen=True, kw_only=True)
class SlidingWindowLinUcb(UcbPolicy):
    """LinUCB on the latest rounds only.

    Rule: as `lin-ucb` within a window w, with β = √λ·S + R√(d ln((1 + wL²/λ)/δ)).
    Parameters: `window`, or the `variation` B = Σ‖θₜ₊₁ − θₜ‖, which gives w = ⌈(dT/B)^(2/3)⌉.
        Untold, B is 1. `delta` is 1/T by default. Others as in `lin-ucb`.
    Guarantee: regret Õ(B^(1/4) T^(3/4)) with a window tuned for that bound. The paper's T^(2/3),
        for which the default window is tuned, has a flawed proof for general features.
    Departures: as `lin-ucb`. With a model an arm, the window's d counts all their coefficients.
    Cost: O(Kd²) a round, and memory for the window.
    Reference: after Cheung, Simchi-Levi and Zhu, AISTATS 2019.
    """

    name = "sw-lin-ucb"
    traits = UcbPolicy.traits | Trait.HORIZON
    lifted_by = (Trait.HORIZON, "window", "delta")
    exclusive = (("window", "variation"),)

    window: int | None = parameter(at_least=1, at_most=MAX_WINDOW)
    variation: float | None = parameter(at_least=0, told=True)
    delta: float | None = parameter(above=0, below=1)

    def tuning(self, problem: Problem) -> dict[str, Any]:
        tuned = math.ceil(min(memory_length(problem, self.variation), problem.horizon))
        return {"window": self.window or tuned, "delta": self.delta or 1 / problem.horizon}

    def learner(self, problem: Problem) -> Learner:
        window, delta = self.tuning(problem).values()
        memory = windowed(*self.shape(problem, window), window)
        level = self.window_level(problem, window, delta)
        return LinUcbLearner(memory, **self.ucb_fields(problem, level))


@dataclass(frozen=True, kw_only=True)
class DiscountedLinUcb(UcbPolicy):
    """LinUCB whose observations fade.

    Rule: V and b weigh an observation of age s by γˢ, and W by γ²ˢ. With u = V⁻¹x, play the
        largest uᵀb + β√(uᵀWu); β is that of `lin-ucb` with Σγ²ˢ for t.
    Parameters: `discount` (γ), or the `variation` B, which gives γ = 1 − (B/(dT))^(2/3).
        Untold, B is 1. Others as in `lin-ucb`.
    Guarantee: as `sw-lin-ucb`, with the same correction.
    Departures: as `sw-lin-ucb`. A derived γ is at least ½. W follows the paper; the authors' code
        builds it from V.
    Cost: O(d³) a round for each model.
    Reference: Russac, Vernade and Cappé, NeurIPS 2019.
    """

    name = "d-lin-ucb"
    traits = UcbPolicy.traits | Trait.HORIZON
    lifted_by = (Trait.HORIZON, "discount")
    exclusive = (("discount", "variation"),)

    discount: float | None = parameter(above=0, at_most=1)
    variation: float | None = parameter(at_least=0, told=True)
    delta: float = parameter(0.05, above=0, below=1)

    def tuning(self, problem: Problem) -> dict[str, Any]:
        return {"discount": self.discount or 1 - 1 / max(memory_length(problem, self.variation), 2)}

    def learner(self, problem: Problem) -> Learner:
        memory = discounted(*self.shape(problem), self.tuning(problem)["discount"])
        return LinUcbLearner(memory, **self.growing_fields(problem, self.delta))


@lean_kernel
class LinUcbLearner(LinearLearner, PendingLearner):
    """Its radius is bias + noise · √(level + d ln(1 + growth · observations))."""

    bias: float
    noise: float
    level: float
    growth: float

    def probabilities(self, available: np.ndarray, context: np.ndarray, out: np.ndarray) -> None:
        volume = len(self.x) * math.log1p(self.growth * self.memory.count)
        radius = self.bias + self.noise * math.sqrt(self.level + volume)
        for arm in range(self.n_arms):
            mean, variance = self.memory.predict(self.read(context, arm), self.x)
            if not self.one_model:
                variance /= 1.0 + self.pending[arm] * variance
            out[arm] = mean + radius * math.sqrt(variance)
        share_among_best(out, available)

    def learn(
        self, arm: int, reward: float, probability: float, round: int, context: np.ndarray
    ) -> None:
        self.abandon(arm)
        self.regress(arm, reward, context)
