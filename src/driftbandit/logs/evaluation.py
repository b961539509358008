"""The compiled loop that shows a log to a learner, and what it records.

The learner is told a row's reward only if it draws the logged arm, and then with a chance that
undoes the logging policy's preference (rejection sampling, after Li et al. 2011 and Dudík et al.
2012). Whether or not it learns from a row, the row counts towards its value.
"""

from typing import Any

import numpy as np

from driftbandit.kernel import Rng, lean_kernel
from driftbandit.logs.model import Model

RECORD = np.dtype(
    [
        ("weight", float),  # the policy's chance of the logged arm, over the log's
        ("predicted", float),  # the policy's reward, as earlier rows predict it
        ("forecast", float),  # the same for the logged arm
        ("accepted", float),  # 0 if rejected; else 1, or more for an arm that is too rare to thin
        ("seen", float),  # 1 if the learner learned from the row
    ]
)


@lean_kernel
class Requests:
    """What each row's decision knew. Tables that a log lacks have one entry, or no columns."""

    arm_set: np.ndarray  # for each row, an index into `arm_sets`
    arm_sets: np.ndarray  # [set, arm]
    contexts: np.ndarray  # [row, feature]
    feature_set: np.ndarray  # for each row, an index into `arm_features`
    arm_features: np.ndarray  # [set, arm, feature]

    def show(self, row: int, context: np.ndarray) -> None:
        """As a live bandit does: every product of a context's feature and one of the arm's.

        A learner that reads no features has a context without columns.
        """
        features = self.arm_features[self.feature_set[row]]
        width = features.shape[1]
        for arm in range(context.shape[0]):
            for column in range(context.shape[1]):
                shared = self.contexts[row, column // width] if self.contexts.shape[1] else 1.0
                context[arm, column] = shared * features[arm, column % width]


@lean_kernel
class Evaluator:
    """One learner's pass over some rows of a log."""

    rows: np.ndarray
    chosen: np.ndarray
    rewards: np.ndarray
    probabilities: np.ndarray
    requests: Requests
    model: Model
    simulated: bool  # whether rewards come from `model`, and `records` get the model's means
    full_speed: bool  # whether the learner, in the model, plays and learns in every row
    contextual: bool
    low: float  # the learner gets (reward - low) / span, within [0, 1] if it is `bounded`
    span: float
    bounded: bool
    memory: float  # pulls that an arm's forecast averages over
    rng: Rng
    shares: np.ndarray
    available: np.ndarray
    forecasts: np.ndarray
    pulls: np.ndarray
    records: np.ndarray  # of RECORD; a pass adds to them
    arm_set: int = -1  # that `available` and `offered` describe
    offered: int = 0
    choice: int = -1  # of a learner without probabilities
    stale: bool = True  # whether the learner must be asked again

    def offer(self, row: int) -> bool:
        """Set `available` for the row, and say whether it changed."""
        arm_set = self.requests.arm_set[row]
        if arm_set == self.arm_set:
            return False
        self.arm_set, self.offered = arm_set, 0
        for arm in range(len(self.available)):
            self.available[arm] = self.requests.arm_sets[arm_set, arm]
            self.offered += 1 if self.available[arm] else 0
        return True

    def prefer(self, choice: int) -> None:
        """Give all to this arm, or share alike if it is not available."""
        for arm in range(len(self.shares)):
            if self.available[choice]:
                self.shares[arm] = 1.0 if arm == choice else 0.0
            else:
                self.shares[arm] = 1.0 / self.offered if self.available[arm] else 0.0

    def record(self, row: int) -> int:
        """Score the row under `shares`, and give the arm that the learner learns of, or -1."""
        arm, probability = int(self.chosen[row]), self.probabilities[row]
        record, predicted = self.records[row], 0.0
        for other in range(len(self.shares)):
            if self.shares[other] > 0.0:
                mean = self.model.mean(row, other) if self.simulated else self.forecasts[other]
                predicted += self.shares[other] * mean
        record["predicted"] += predicted
        if self.full_speed:
            return self.rng.choice(self.shares)
        record["weight"] += self.shares[arm] / probability
        record["forecast"] += self.forecasts[arm]
        self.pulls[arm] += 1
        error = self.rewards[row] - self.forecasts[arm]
        self.forecasts[arm] += error / min(self.pulls[arm], self.memory)
        thinning = 1 / (self.offered * probability)
        if self.rng.uniform() >= self.shares[arm] * min(thinning, 1.0):
            return -1
        record["accepted"] += max(thinning, 1.0)
        record["seen"] += 1.0
        return arm

    def reward(self, row: int, arm: int) -> float:
        if self.simulated:
            reward = self.model.draw(row, arm, self.rng.uniform())
        else:
            reward = self.rewards[row]
        return min(max((reward - self.low) / self.span, 0.0), 1.0) if self.bounded else reward


def play_chances(learner: Any, evaluator: Any, start: int, stop: int) -> int:
    """For a learner that tells its probabilities, which gives the narrowest intervals."""
    for step in range(start, stop):
        row = evaluator.rows[step]
        if evaluator.offer(row) or evaluator.stale:
            evaluator.requests.show(row, learner.context)
            learner.probabilities(evaluator.available, learner.context, evaluator.shares)
        arm = evaluator.record(row)
        evaluator.stale = arm >= 0 or evaluator.contextual
        if arm >= 0:
            learner.played(arm)
            reward, chance = evaluator.reward(row, arm), evaluator.shares[arm]
            learner.learn(arm, reward, chance, learner.rounds - 1, learner.context)
    return stop


def play_choices(learner: Any, evaluator: Any, start: int, stop: int) -> int:
    """For one with only `select` and `update`. Without contexts, a choice stands until accepted."""
    for step in range(start, stop):
        row = evaluator.rows[step]
        if evaluator.stale:
            evaluator.requests.show(row, learner.context)
            evaluator.choice = learner.select()
            if not 0 <= evaluator.choice < len(evaluator.shares):
                return step
        if evaluator.offer(row) or evaluator.stale:
            evaluator.prefer(evaluator.choice)
        accepted = evaluator.record(row) == evaluator.choice
        evaluator.stale = accepted or evaluator.contextual
        if accepted:
            learner.update(evaluator.choice, evaluator.reward(row, evaluator.choice))
    return stop
