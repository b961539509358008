"""Online mirror descent on the clipped simplex."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from driftbandit.errors import InputError
from driftbandit.kernel import lean_kernel
from driftbandit.parameters import parameter
from driftbandit.policies.adversarial.exp3 import WEIGHT_TRAITS
from driftbandit.policies.learner import Learner, Problem
from driftbandit.policies.policy import Policy, Trait
from driftbandit.policies.weights import WeightLearner, importance_weighted, share_with_new_arms


@dataclass(frozen=True, kw_only=True)
class Omd(Policy):
    """Mirror descent that keeps every arm's probability above a floor.

    Rule: multiply the played arm's probability by exp(-rate · loss / probability), then project,
        in relative entropy, onto the distributions with no entry below `floor`.
    Parameters: `changes` tunes `floor` (α) and `rate` (η) for S = changes + 1 segments.
    Guarantee: against any sequence of S segments, regret O(√(SKT ln KT)) when told the changes,
        and a factor √S more otherwise.
    Departures: none; only one entry falls, so the projection has an exact closed form.
    Cost: O(K) a round.
    Reference: Lattimore and Szepesvári, Bandit Algorithms, Theorem 31.1.
    """

    name = "omd"
    traits = WEIGHT_TRAITS
    lifted_by = (Trait.HORIZON, "floor", "rate")

    changes: int | None = parameter(at_least=0, told=True)
    floor: float | None = parameter(above=0, at_most=1)
    rate: float | None = parameter(above=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if None not in (self.changes, self.floor, self.rate):
            raise InputError("omd: with floor and rate given, changes has nothing to tune.")

    def tuning(self, problem: Problem) -> dict[str, Any]:
        k, size = problem.n_arms, problem.n_arms * problem.horizon
        if self.floor is not None and self.floor > 1 / k:
            raise InputError(f"omd: with {k} arms, floor must be at most 1/{k}, not {self.floor}.")
        segments = (self.changes or 0) + 1
        floor = self.floor or min(math.sqrt(segments / size), 1 / k)
        weight = 1 if self.changes is None else 2 * segments
        return {
            "floor": floor,
            "rate": self.rate or math.sqrt(weight * math.log(max(1 / floor, 2)) / size),
        }

    def learner(self, problem: Problem) -> Learner:
        return OmdLearner(**self.tuning(problem))


@lean_kernel
class OmdLearner(WeightLearner):
    floor: float
    rate: float

    def learn(
        self, arm: int, reward: float, probability: float, round: int, context: np.ndarray
    ) -> None:
        if reward == 1.0 or self.n_arms == 1:
            return
        shares, rest = self.shares, 0.0
        fallen = shares[arm] * math.exp(-self.rate * importance_weighted(1.0 - reward, probability))
        shares[arm] = 0.0
        for other in range(len(shares)):
            rest += shares[other]
        own = max(self.floor, fallen / (fallen + rest))
        scale = (1.0 - own) / rest
        for other in range(len(shares)):
            shares[other] *= scale
        shares[arm] = own

    def remap_arms(self, origins: np.ndarray) -> None:
        share_with_new_arms(self.shares, origins)
        self.floor = min(self.floor, 1 / self.n_arms)
        if (excess := np.maximum(self.shares - self.floor, 0)).any():
            self.shares[:] = self.floor + excess / excess.sum() * (1 - self.n_arms * self.floor)
