"""The base of learners that steer another learner, which chooses the arms."""

from typing import Any

import numpy as np

from driftbandit.kernel import lean_kernel
from driftbandit.kernel.numerics import copy_into
from driftbandit.policies.learner import Learner


@lean_kernel
class WrapperLearner(Learner):
    """Passes every step on to `base`, and calls `after_reward` once the base has learned."""

    base: Any

    def after_reward(self, arm: int, reward: float) -> None:
        raise NotImplementedError

    def forced(self, context: np.ndarray) -> int:
        """The arm that must be played in this round, or −1 to let the base choose."""
        return -1

    def probabilities(self, available: np.ndarray, context: np.ndarray, out: np.ndarray) -> None:
        forced = self.forced(context)
        if forced < 0 or not available[forced]:
            self.base.probabilities(available, context, out)
            return
        for arm in range(self.n_arms):
            out[arm] = 1.0 if arm == forced else 0.0

    def select(self) -> int:
        arm = self.forced(self.context)
        if arm >= 0:
            self.shares[arm] = 1.0
            return arm
        copy_into(self.base.context, self.context)
        arm = self.base.select()
        self.shares[arm] = self.base.shares[arm]
        return arm

    def played(self, arm: int) -> None:
        self.rounds += 1
        self.base.played(arm)

    def abandon(self, arm: int) -> None:
        self.base.abandon(arm)

    def learn(
        self, arm: int, reward: float, probability: float, round: int, context: np.ndarray
    ) -> None:
        self.base.learn(arm, reward, probability, round, context)
        self.after_reward(arm, reward)
