"""Tracker, as users see it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from driftbandit.kernel import unpack
from driftbandit.policies.learner import Learner, Problem
from driftbandit.policies.policy import Policy, Trait
from driftbandit.policies.reward_models.binomial import blank_rewards
from driftbandit.policies.reward_models.outliers import blank_clipper
from driftbandit.policies.reward_models.protocol import RewardModel
from driftbandit.policies.running import Running
from driftbandit.policies.tracker.beliefs import Beliefs, beliefs_of
from driftbandit.policies.tracker.estimator import blank_estimator
from driftbandit.policies.tracker.learner import TrackerLearner
from driftbandit.policies.tracker.migration import MIGRATIONS


class RunningTracker(Running):
    def beliefs(self) -> Beliefs:
        """Each arm's mean, interval and chance of being best, and how fast the world changes."""
        return beliefs_of(unpack(self._state))


@dataclass(frozen=True, kw_only=True)
class Tracker(Policy):
    """Learns how its world changes, and explores as much as that is worth. The default.

    Rule: filter every arm under 24 models of change (jumps, outages, spikes, drift, trends, a
        common level), weighted by how well they have predicted. Play the highest mean; look at
        another arm when its expected upside, times its wait, outweighs its gap, and again at once
        after a good sign. Each of K available arms has a probability of at least 0.001 / K.
    Parameters: none. Rewards may have any scale and shape. A tail that recurs counts in full.
    Guarantee: none. The evidence is empirical.
    Departures: a late reward is taken as news of the round in which it arrives.
    Cost: O(K) a round, and 2.6 kB an arm.
    Reference: original; described in docs/tracker.md.
    """

    name = "tracker"
    traits = Trait.LIVE | Trait.NEW_ARMS | Trait.CLOCK | Trait.PLANS | Trait.SCALE_FREE
    state_version = 4

    def learner(self, problem: Problem) -> Learner:
        n = problem.n_arms
        return TrackerLearner(
            blank_estimator(n),
            blank_clipper(n),
            self.reward_model(n),
            means=np.full(n, 0.5),
            upsides=np.full(n, 0.1),
            waits=np.zeros(n),
            bars=np.zeros(n),
            expiries=np.zeros(n),
            counts=np.zeros(n),
            checksums=np.zeros(n),
            fallback=np.zeros((2, n)),
        )

    def reward_model(self, n_arms: int) -> RewardModel:
        """How rewards are read. A subclass may give another model."""
        return blank_rewards(n_arms)

    def migrate(self, version: int, arrays: dict[str, Any], problem: Problem) -> Learner | None:
        return MIGRATIONS[version](self.build(problem), arrays) if version in MIGRATIONS else None

    def running(self, learner: Learner) -> RunningTracker:
        return RunningTracker(learner, bounded=False)
