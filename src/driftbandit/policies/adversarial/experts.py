"""EXP4 over experts that the user supplies."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from driftbandit.errors import InputError
from driftbandit.kernel import lean_kernel
from driftbandit.kernel.numerics import restrict
from driftbandit.policies.learner import Learner, Problem
from driftbandit.policies.weights import importance_weighted


@lean_kernel
class AdviceTable:
    table: np.ndarray  # [round, expert, arm]; a single round stands for all

    def chance(self, round: int, expert: int, arm: int) -> float:
        if len(self.table) > 1 and round >= len(self.table):
            raise ValueError("the experts' advice has run out")
        return self.table[round if len(self.table) > 1 else 0, expert, arm]


@dataclass
class AdviceFunctions:
    """Asks each expert once a round."""

    experts: Sequence[Callable[[int], Any]]
    n_arms: int
    round: int = -1
    advice: Any = None

    def chance(self, round: int, expert: int, arm: int) -> float:
        if round != self.round:
            self.advice, self.round = [self._ask(one, round) for one in self.experts], round
        return self.advice[expert][arm]

    def _ask(self, expert: Callable[[int], Any], round: int) -> np.ndarray:
        answer = expert(round)
        if isinstance(answer, Integral):
            answer = np.arange(self.n_arms) == answer
        return _distributions(answer, self.n_arms, (1,))


@lean_kernel
class ExpertLearner(Learner):
    advice: Any
    rate: float
    log_weights: np.ndarray  # the largest is 0

    def probabilities(self, available: np.ndarray, context: np.ndarray, out: np.ndarray) -> None:
        out[:] = 0.0
        for expert in range(len(self.log_weights)):
            weight = math.exp(self.log_weights[expert])
            for arm in range(self.n_arms):
                out[arm] += weight * self.advice.chance(self.rounds, expert, arm)
        restrict(out, available)

    def learn(
        self, arm: int, reward: float, probability: float, round: int, context: np.ndarray
    ) -> None:
        loss, top = self.rate * importance_weighted(1.0 - reward, probability), -math.inf
        for expert in range(len(self.log_weights)):
            self.log_weights[expert] -= loss * self.advice.chance(round, expert, arm)
            top = max(top, self.log_weights[expert])
        for expert in range(len(self.log_weights)):
            self.log_weights[expert] -= top


def expert_learner(experts: Any, problem: Problem, rate: float) -> ExpertLearner:
    if isinstance(experts, Sequence) and experts and all(map(callable, experts)):
        return ExpertLearner(AdviceFunctions(experts, problem.n_arms), rate, np.zeros(len(experts)))
    table = _distributions(experts, problem.n_arms, (2, 3))
    if table.ndim == 2:
        table = table[np.newaxis]
    elif len(table) < problem.horizon:
        raise InputError(
            f"exp4: experts has advice for {len(table):,} of {problem.horizon:,} rounds."
        )
    return ExpertLearner(AdviceTable(table), rate, np.zeros(table.shape[1]))


def _distributions(advice: Any, n_arms: int, dimensions: tuple[int, ...]) -> np.ndarray:
    fault = InputError(f"exp4: each of the experts must advise a distribution over {n_arms} arms.")
    try:
        table = np.ascontiguousarray(advice, dtype=float)
    except (TypeError, ValueError):
        raise fault from None
    if table.ndim not in dimensions or table.shape[-1] != n_arms or table.size == 0:
        raise fault
    if not ((table >= 0).all() and np.allclose(table.sum(axis=-1), 1)):
        raise fault
    return table
