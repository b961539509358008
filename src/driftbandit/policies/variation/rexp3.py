"""Rexp3."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from driftbandit.kernel import lean_kernel
from driftbandit.parameters import parameter
from driftbandit.policies.adversarial.exp3 import WEIGHT_TRAITS, Exp3, Exp3Learner
from driftbandit.policies.learner import Learner, Problem
from driftbandit.policies.policy import Policy, Trait


@dataclass(frozen=True, kw_only=True)
class Rexp3(Policy):
    """EXP3, started afresh at fixed intervals.

    Rule: play `exp3`, tuned to one batch, and reset its weights after every batch.
    Parameters: `batch` in rounds, or `variation` (V) to derive it as ⌈(K ln K)^⅓ (T/V)^⅔⌉.
    Guarantee: regret O((VK ln K)^⅓ T^⅔) when told V, for 1/K ≤ V ≤ T/K.
    Departures: untold, V is taken as 1, which leaves regret O(V T^⅔) for larger V. A batch is at
        most the horizon. A reward that arrives after its batch has ended is dropped.
    Cost: O(K) a round.
    Reference: after Besbes, Gur and Zeevi, NeurIPS 2014.
    """

    name = "rexp3"
    traits = WEIGHT_TRAITS | Trait.RESTARTS
    lifted_by = (Trait.HORIZON, "batch")
    exclusive = (("batch", "variation"),)

    variation: float | None = parameter(at_least=0, told=True)
    batch: int | None = parameter(at_least=1)

    def tuning(self, problem: Problem) -> dict[str, Any]:
        k, t = problem.n_arms, problem.horizon
        variation = 1.0 if self.variation is None else self.variation
        ideal = (k * math.log(k)) ** (1 / 3) * (t / variation) ** (2 / 3) if variation else t
        batch = self.batch or (math.ceil(min(ideal, t)) if k > 1 else t)
        return {"batch": batch} | Exp3().tuning(Problem(k, batch))

    def learner(self, problem: Problem) -> Learner:
        k = problem.n_arms
        return Rexp3Learner(log_weights=np.zeros(k), weights=np.ones(k), **self.tuning(problem))


@lean_kernel
class Rexp3Learner(Exp3Learner):
    batch: int
    began: int = 0  # the batch's first round

    reweigh = Exp3Learner.learn

    def played(self, arm: int) -> None:
        self.rounds += 1
        if self.rounds - self.began == self.batch:
            self.began = self.rounds
            self.restarts += 1
            self.reset()

    def learn(
        self, arm: int, reward: float, probability: float, round: int, context: np.ndarray
    ) -> None:
        if round >= self.began:
            self.reweigh(arm, reward, probability, round, context)
