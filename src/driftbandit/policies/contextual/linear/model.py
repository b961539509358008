"""What the published linear policies share: their assumptions, and how they read a context."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from driftbandit.kernel import lean_kernel
from driftbandit.kernel.classes import saved_as
from driftbandit.kernel.numerics import copy_into
from driftbandit.kernel.state import Scratch
from driftbandit.parameters import parameter
from driftbandit.policies.contextual.algebra import check_room
from driftbandit.policies.contextual.linear.ridge import NO_MODEL
from driftbandit.policies.contextual.outliers import FIRST_LIMIT, SizeLimit, largest_size
from driftbandit.policies.learner import Learner, Problem
from driftbandit.policies.policy import Policy, Trait


def dimension(problem: Problem) -> int:
    """d. Without features, each arm's model is a constant."""
    return max(problem.n_features, 1)


def model_count(problem: Problem) -> int:
    return 1 if problem.arm_features and problem.n_features else problem.n_arms


@dataclass(frozen=True, kw_only=True)
class LinearPolicy(Policy):
    """Assumes y = xᵀθ + noise, with ‖x‖ ≤ `feature_norm` and ‖θ‖ ≤ `model_norm`."""

    traits = Trait.CONTEXT | Trait.LIVE | Trait.NEW_ARMS

    ridge: float = parameter(1.0, at_least=1e-12)
    noise: float = parameter(0.5, at_least=0)
    feature_norm: float = parameter(1.0, above=0)
    model_norm: float = parameter(1.0, above=0)
    scale: float = parameter(1.0, at_least=0)

    def shape(self, problem: Problem, window: int = 0) -> tuple[int, int, float]:
        """The first arguments of a ridge regression, provided that it fits in memory."""
        models, size = model_count(problem), dimension(problem)
        check_room(self.name, 3 * models * size**2)
        check_room(self.name, window * (size + 2), "Give a shorter window or horizon.")
        return models, size, self.ridge

    def common_fields(self, problem: Problem) -> dict[str, Any]:
        reward = self.feature_norm * self.model_norm + self.noise
        return {
            "one_model": problem.arm_features and problem.n_features > 0,
            "x": np.ones(dimension(problem)),
            "feature_limit": SizeLimit(FIRST_LIMIT * self.feature_norm),
            "reward_limit": SizeLimit(FIRST_LIMIT * reward),
        }


@lean_kernel
class LinearLearner(Learner):
    memory: Any
    one_model: bool  # each arm has a row of features, and all share a model
    x: Scratch
    feature_limit: SizeLimit = saved_as("feature_gate", kw_only=True)
    reward_limit: SizeLimit = saved_as("reward_gate", kw_only=True)

    def read(self, context: np.ndarray, arm: int) -> int:
        """Put the arm's features in `x`, and give the number of its model."""
        self.x[0] = 1.0
        copy_into(self.x, context[arm if self.one_model else 0])
        return 0 if self.one_model else arm

    def regress(self, arm: int, reward: float, context: np.ndarray) -> None:
        model = self.read(context, arm)
        usual = self.feature_limit.admits(largest_size(self.x))
        usual &= self.reward_limit.admits(abs(reward))
        self.memory.add(model if usual else NO_MODEL, self.x, reward)
