"""Holds rewards back from a learner, as live traffic does."""

from typing import Any

import numpy as np

from driftbandit.kernel import lean_kernel
from driftbandit.kernel.numerics import copy_into
from driftbandit.policies.learner import Learner

DECISION = np.dtype([("arm", np.int64), ("reward", float), ("probability", float)])


@lean_kernel
class DelayedLearner:
    """A reward is due `delay` rounds after its own; due rewards are handed over every `batch`."""

    learner: Any
    n_arms: int
    delay: int
    batch: int
    context: np.ndarray
    waiting: np.ndarray  # these two are rings, with a slot for each round that may be waiting
    contexts: np.ndarray
    rounds: int = 0
    delivered: int = 0
    restarts: int = 0

    def select(self) -> int:
        copy_into(self.learner.context, self.context)
        copy_into(self.contexts[self.rounds % len(self.waiting)], self.context)
        return self.learner.select()

    def update(self, arm: int, reward: float) -> None:
        learner, latest = self.learner, self.waiting[self.rounds % len(self.waiting)]
        latest["arm"], latest["reward"], latest["probability"] = arm, reward, learner.shares[arm]
        learner.played(arm)
        self.rounds += 1
        while self.rounds % self.batch == 0 and self.delivered < self.rounds - self.delay:
            slot = self.delivered % len(self.waiting)
            due, context = self.waiting[slot], self.contexts[slot]
            learner.learn(due["arm"], due["reward"], due["probability"], self.delivered, context)
            self.delivered += 1
        self.restarts = learner.restarts


def delayed(learner: Learner, delay: int, batch: int) -> DelayedLearner:
    slots, context = delay + batch, learner.context
    rings = np.zeros(slots, DECISION), np.zeros((slots, *context.shape))
    return DelayedLearner(learner, learner.n_arms, delay, batch, context.copy(), *rings)
