"""EXP3."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from driftbandit.kernel import lean_kernel
from driftbandit.kernel.state import PerArm
from driftbandit.parameters import parameter
from driftbandit.policies.learner import Learner, Problem
from driftbandit.policies.policy import Policy, Trait
from driftbandit.policies.weights import WeightLearner, importance_weighted

WEIGHT_TRAITS = Trait.BOUNDED | Trait.HORIZON | Trait.LIVE | Trait.NEW_ARMS


@dataclass(frozen=True, kw_only=True)
class Exp3(Policy):
    """Exponential weights against the best single arm.

    Rule: mix the weights with the share `exploration` (γ) of uniform play, and multiply the played
        arm's weight by exp(γ · reward / (K · probability)). By default γ = √(K ln K / ((e-1) T)).
    Guarantee: regret at most 2.63 √(TK ln K) against one fixed arm; none against a changing one.
    Departures: none.
    Cost: O(K) a round.
    Reference: after Auer, Cesa-Bianchi, Freund and Schapire, SIAM J. Computing 2002.
    """

    name = "exp3"
    traits = WEIGHT_TRAITS
    lifted_by = (Trait.HORIZON, "exploration")

    exploration: float | None = parameter(above=0, at_most=1)

    def tuning(self, problem: Problem) -> dict[str, Any]:
        k = max(problem.n_arms, 2)  # a lone arm may be joined by another
        default = min(1.0, math.sqrt(k * math.log(k) / ((math.e - 1) * problem.horizon)))
        return {"exploration": self.exploration or default}

    def learner(self, problem: Problem) -> Learner:
        k = problem.n_arms
        return Exp3Learner(self.tuning(problem)["exploration"], np.zeros(k), np.ones(k))


@lean_kernel
class Exp3Learner(WeightLearner):
    exploration: float
    log_weights: PerArm  # a weight that underflows may matter again later
    weights: PerArm

    def learn(
        self, arm: int, reward: float, probability: float, round: int, context: np.ndarray
    ) -> None:
        if reward == 0.0:
            return
        self.log_weights[arm] += (
            self.exploration * importance_weighted(reward, probability) / self.n_arms
        )
        if self.log_weights[arm] > 30.0:
            self.recentre(self.log_weights[arm])
        self.weights[arm] = math.exp(self.log_weights[arm])
        self.mix()

    def recentre(self, largest: float) -> None:
        for arm in range(self.n_arms):
            self.log_weights[arm] -= largest
            self.weights[arm] = math.exp(self.log_weights[arm])

    def mix(self) -> None:
        total = 0.0
        for arm in range(self.n_arms):
            total += self.weights[arm]
        scale, floor = (1.0 - self.exploration) / total, self.exploration / self.n_arms
        for arm in range(self.n_arms):
            self.shares[arm] = scale * self.weights[arm] + floor

    def reset(self) -> None:
        for arm in range(self.n_arms):
            self.log_weights[arm], self.weights[arm] = 0.0, 1.0
        self.mix()

    def remap_arms(self, origins: np.ndarray) -> None:
        if (old := self.log_weights[origins >= 0]).size:
            self.log_weights[origins < 0] = np.logaddexp.reduce(old) - math.log(old.size)
        self.recentre(self.log_weights.max())
        self.mix()
