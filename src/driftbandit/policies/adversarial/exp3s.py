"""EXP3.S."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from driftbandit.kernel import lean_kernel
from driftbandit.kernel.state import PerArm
from driftbandit.parameters import parameter
from driftbandit.policies.adversarial.exp3 import WEIGHT_TRAITS
from driftbandit.policies.learner import Learner, Problem
from driftbandit.policies.policy import Policy, Trait
from driftbandit.policies.weights import (
    WeightLearner,
    expm1,
    importance_weighted,
    share_with_new_arms,
)


@dataclass(frozen=True, kw_only=True)
class Exp3S(Policy):
    """EXP3 that hands a little weight back to every arm, so that it can follow a change.

    Rule: as `exp3`; then add e · sharing / K to every weight, and normalise.
    Parameters: `changes` tunes `exploration` (γ) for S = changes + 1 segments. `sharing` (α) is
        1/T by default.
    Guarantee: against any sequence of S segments, regret O(√(SKT ln KT)) when told the changes,
        and O(S √(KT ln KT)) otherwise.
    Departures: none.
    Cost: O(K) a round.
    Reference: Auer, Cesa-Bianchi, Freund and Schapire, SIAM J. Computing 2002, section 8.

    >>> learner = Exp3S(exploration=0.2, sharing=0.01).start(n_arms=2)
    >>> learner.update(0, 1.0)
    >>> learner.probabilities().round(6).tolist()
    [0.538915, 0.461085]
    """

    name = "exp3s"
    traits = WEIGHT_TRAITS
    lifted_by = (Trait.HORIZON, "exploration", "sharing")
    exclusive = (("exploration", "changes"),)

    changes: int | None = parameter(at_least=0, told=True)
    exploration: float | None = parameter(above=0, at_most=1)
    sharing: float | None = parameter(above=0, at_most=1)

    def tuning(self, problem: Problem) -> dict[str, Any]:
        k, t = problem.n_arms, problem.horizon
        if self.changes is None:
            rate = k * math.log(k * t) / t
        else:
            rate = k * ((self.changes + 1) * math.log(k * t) + math.e) / ((math.e - 1) * t)
        exploration = self.exploration or min(1.0, math.sqrt(rate))
        return {"exploration": exploration, "sharing": self.sharing or 1 / t}

    def learner(self, problem: Problem) -> Learner:
        return Exp3SLearner(
            **self.tuning(problem), weights=np.full(problem.n_arms, 1 / problem.n_arms)
        )


@lean_kernel
class Exp3SLearner(WeightLearner):
    exploration: float
    sharing: float
    weights: PerArm  # they sum to 1

    def learn(
        self, arm: int, reward: float, probability: float, round: int, context: np.ndarray
    ) -> None:
        # The exponent is at most 1 when the probability is the learner's own.
        exponent = min(
            importance_weighted(self.exploration * reward / self.n_arms, probability), 100.0
        )
        gain, amount = self.weights[arm] * expm1(exponent), math.e * self.sharing
        self.weights[arm] += gain
        self.share(amount, 1.0 + amount + gain)

    def share(self, amount: float, total: float) -> None:
        weights, shares = self.weights, self.shares
        each, scale = amount / len(weights), 1.0 / total
        own, floor = 1.0 - self.exploration, self.exploration / len(weights)
        for arm in range(len(weights)):
            weight = (weights[arm] + each) * scale
            weights[arm], shares[arm] = weight, own * weight + floor

    def reset(self) -> None:
        for arm in range(self.n_arms):
            self.weights[arm] = self.shares[arm] = 1.0 / self.n_arms

    def remap_arms(self, origins: np.ndarray) -> None:
        share_with_new_arms(self.weights, origins)
        self.share(0.0, 1.0)
