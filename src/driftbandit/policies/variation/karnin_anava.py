"""Explore, then exploit while a test watches for change."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from driftbandit.kernel import lean_kernel
from driftbandit.kernel.numerics import restrict
from driftbandit.parameters import parameter
from driftbandit.policies.learner import Learner, Problem
from driftbandit.policies.policy import Trait
from driftbandit.policies.variation.two_arms import PrefixSums, TwoArmed, prefix_sums


@dataclass(frozen=True, kw_only=True)
class KarninAnava(TwoArmed):
    """For two arms and an unknown variation: exploit a gap until a test finds that it has shrunk.

    Rule: a probe plays a random arm, and gives an unbiased estimate of the gap. The mean of the
        last k probes has the radius r = √(2 ln T / k). Probe every round, and after each
        B = ⌈√T⌉ probes try k = B, 2B, 4B, … until a mean exceeds 2r. Then play the better arm,
        probing at `probe_rate`, until for some k = 1, 2, 4, … the mean plus r is below half that
        gap. Then start again.
    Parameters: `probe_rate` is T^-0.23 by default.
    Guarantee: none. The paper's Õ(V^0.18 T^0.82 + T^0.77) is for its own test and constants.
    Departures: the test and its constants are this library's, built from the paper's outline.
        Whether a play of the better arm was a probe is drawn when its reward arrives, which gives
        the same distribution. A reward from an earlier stage, or of a forced choice, is dropped.
    Cost: O(log T) a probe, and memory for the probes of one stage of exploiting.
    Reference: after Karnin and Anava, NeurIPS 2016.
    """

    name = "karnin-anava"
    traits = Trait.BOUNDED | Trait.HORIZON | Trait.LIVE | Trait.RESTARTS

    probe_rate: float | None = parameter(above=0, at_most=1)

    def tuning(self, problem: Problem) -> dict[str, Any]:
        t = problem.horizon
        return {"probe_rate": self.probe_rate or t**-0.23, "block": math.isqrt(t - 1) + 1}

    def learner(self, problem: Problem) -> Learner:
        width = 2 * math.log(max(problem.horizon, 2))
        return KarninAnavaLearner(prefix_sums(), width, **self.tuning(problem))


@lean_kernel
class KarninAnavaLearner(Learner):
    probes: PrefixSums  # an entry a block while exploring, and a probe while exploiting
    width: float
    probe_rate: float
    block: int
    gap: float = 0.0  # arm 0's lead, or 0 while exploring
    began: int = 0  # the stage's first round
    block_count: int = 0
    block_total: float = 0.0

    def probing(self) -> float:
        """The chance that a round probes one given arm."""
        return 0.5 if self.gap == 0.0 else 0.5 * self.probe_rate

    def chance(self, arm: int) -> float:
        if self.n_arms == 1:
            return 1.0
        return 1.0 - self.probing() if (arm == 0) == (self.gap > 0.0) else self.probing()

    def probabilities(self, available: np.ndarray, context: np.ndarray, out: np.ndarray) -> None:
        for arm in range(self.n_arms):
            out[arm] = self.chance(arm)
        restrict(out, available)

    def update(self, arm: int, reward: float) -> None:
        self.rounds += 1
        self.learn(arm, reward, self.chance(arm), self.rounds - 1, self.context)

    def learn(
        self, arm: int, reward: float, probability: float, round: int, context: np.ndarray
    ) -> None:
        if round < self.began or probability >= 1.0:
            return
        lead = 2.0 * reward - 1.0 if arm == 0 else 1.0 - 2.0 * reward
        if self.gap == 0.0:
            self.explore(lead)
        elif self.rng.uniform() * probability < self.probing():
            self.monitor(lead)

    def explore(self, lead: float) -> None:
        self.block_count += 1
        self.block_total += lead
        if self.block_count < self.block:
            return
        self.probes.append(self.block_total)
        self.block_count, self.block_total = 0, 0.0
        blocks = 1
        while blocks <= self.probes.count:
            total, count = self.probes.last(blocks), blocks * self.block
            if total * total > 4.0 * self.width * count:
                self.enter_stage(total / count)
                return
            blocks *= 2

    def monitor(self, lead: float) -> None:
        self.probes.append(lead if self.gap > 0.0 else -lead)
        count = 1
        while count <= self.probes.count:
            shortfall = 0.5 * abs(self.gap) * count - self.probes.last(count)
            if shortfall * abs(shortfall) > self.width * count:
                self.restarts += 1
                self.enter_stage(0.0)
                return
            count *= 2

    def enter_stage(self, gap: float) -> None:
        self.gap, self.began, self.probes.count = gap, self.rounds, 0
