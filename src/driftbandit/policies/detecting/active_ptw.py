"""Thompson sampling under a prior over every way to halve time."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from driftbandit.errors import InputError
from driftbandit.kernel import lean_kernel
from driftbandit.kernel.best_chance import chances_of_best, set_beta
from driftbandit.kernel.state import PerArm, Scratch
from driftbandit.parameters import parameter
from driftbandit.policies.learner import Learner, Problem
from driftbandit.policies.policy import Policy, Trait
from driftbandit.policies.sampling import binarised, posterior_table

EXTREME_ODDS = 1e250  # keeps clear of overflow and of slow denormal numbers
NEGLIGIBLE = 1e-4  # a posterior mass that is not worth its own integral


@dataclass(frozen=True, kw_only=True)
class ActivePtw(Policy):
    """Averages over all the ways to split time in halves, and needs no tuning.

    Rule: draw the length of the current stationary segment, a power of two, from its posterior.
        Play the largest draw from Beta(½ + successes, ½ + failures) within that segment. A
        fractional reward is a success with that probability.
    Parameters: segments hold at most 2^`depth` rewards: 30 by default, or more if the horizon
        needs it.
    Guarantee: none on regret. Its predictions lose O(KL ln² T) to the best piecewise model.
    Departures: the shortest segment keeps its whole posterior mass, where the authors' code
        scales it by (K − 1)/K. Posterior odds are held within 10^±250. Live, time counts rewards
        as they arrive, and it draws from chances computed to within about 0.02.
    Cost: O(K + depth) a round.
    Reference: Veness and others, Partition tree weighting for non-stationary stochastic bandits,
        2025, as in the authors' code.
    """

    name = "active-ptw"
    traits = Trait.BOUNDED | Trait.LIVE | Trait.NEW_ARMS

    depth: int | None = parameter(at_least=1, at_most=60)

    def tuning(self, problem: Problem) -> dict[str, Any]:
        needed = (problem.horizon - 1).bit_length()
        if self.depth is not None and self.depth < needed:
            raise InputError(
                f"active-ptw: depth must be at least {needed} for {problem.horizon:,} rounds, "
                f"not {self.depth}."
            )
        return {"depth": self.depth or max(30, needed)}

    def learner(self, problem: Problem) -> Learner:
        n_arms, heights = problem.n_arms, self.tuning(problem)["depth"] + 1
        counts, odds = np.zeros((n_arms, heights, 2)), np.full(heights, n_arms - 1.0)
        return PtwLearner(counts, odds, posterior_table(n_arms), np.zeros(n_arms))


@lean_kernel
class PtwLearner(Learner):
    """The block of height h is the aligned stretch of 2^h rewards that holds the latest one.

    Each block keeps the posterior odds that it is one segment rather than split in two. Bayes'
    rule updates those from the predictions alone, so no logarithm is needed.
    """

    counts: PerArm  # [arm, height, outcome]
    odds: np.ndarray
    posteriors: Scratch
    chances: Scratch
    seen: int = 0

    def whole(self, height: int) -> float:
        """The chance that a block is one segment, given that all the blocks above it are split."""
        return self.odds[height] / (1.0 + self.odds[height]) if height > 0 else 1.0

    def select(self) -> int:
        height, draw, left = len(self.odds) - 1, self.rng.uniform(), 1.0
        while height > 0:
            left /= 1.0 + self.odds[height]
            if draw >= left:
                break
            height -= 1
        counts, best, top = self.counts, 0, -math.inf
        for arm in range(self.n_arms):
            sample = self.rng.beta(0.5 + counts[arm, height, 1], 0.5 + counts[arm, height, 0])
            if sample > top:
                best, top = arm, sample
        return best

    def probabilities(self, available: np.ndarray, context: np.ndarray, out: np.ndarray) -> None:
        out[:] = 0.0
        counts, left, mass = self.counts, 1.0, 0.0
        for height in range(len(self.odds) - 1, -1, -1):
            mass += left * self.whole(height)
            left *= 1.0 - self.whole(height)
            # A block whose second half has not begun holds the same rewards as the block below.
            if height == 0 or (mass > NEGLIGIBLE and (self.seen - 1) >> (height - 1) & 1):
                for arm in range(self.n_arms):
                    wins, losses = counts[arm, height, 1], counts[arm, height, 0]
                    set_beta(self.posteriors, arm, 0.5 + wins, 0.5 + losses)
                chances_of_best(self.posteriors, True, available, self.chances)
                for arm in range(self.n_arms):
                    out[arm] += mass * self.chances[arm]
                mass = 0.0

    def learn(
        self, arm: int, reward: float, probability: float, round: int, context: np.ndarray
    ) -> None:
        self._open_blocks()
        counts, odds, outcome = self.counts, self.odds, int(binarised(reward, self.rng))
        below = 1.0  # the chance that the blocks below gave this outcome
        for height in range(len(odds)):
            pulls = counts[arm, height, 0] + counts[arm, height, 1]
            own = (0.5 + counts[arm, height, outcome]) / (1.0 + pulls)
            whole = self.whole(height)
            odds[height] = min(max(odds[height] * own / below, 1 / EXTREME_ODDS), EXTREME_ODDS)
            below = whole * own + (1.0 - whole) * below
            counts[arm, height, outcome] += 1.0
        self.seen += 1

    def _open_blocks(self) -> None:
        for height in range(len(self.odds)):
            if self.seen & ((1 << height) - 1):
                break
            self.odds[height] = self.n_arms - 1.0
            for arm in range(self.n_arms):
                self.counts[arm, height, 0] = self.counts[arm, height, 1] = 0.0
