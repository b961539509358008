"""RAW-UCB, the rotting adaptive window."""

import math
from dataclasses import dataclass

import numpy as np

from driftbandit.kernel import lean_kernel
from driftbandit.kernel.state import Scratch, record_dtype
from driftbandit.parameters import parameter
from driftbandit.policies.index import IndexLearner
from driftbandit.policies.learner import Learner, Problem
from driftbandit.policies.memory import Memory
from driftbandit.policies.policy import Policy, Trait
from driftbandit.policies.splits import ArmHulls, arm_hulls
from driftbandit.policies.stationary.ucb import INDEX_TRAITS

_QUERY = record_dtype(pulls=float, total=float, width=float, pending=float)


@dataclass(frozen=True, kw_only=True)
class RawUcb(Policy):
    """UCB for means that never rise: each arm takes the window that gives it the lowest bound.

    Rule: play each arm once. Then in round t play the largest minimum, over all h, of the mean of
        the arm's last h rewards + σ√(2α ln t / h).
    Parameters: `exploration` (α). `noise` (σ) is the standard deviation of real-valued rewards;
        without it rewards lie in [0, 1] and σ is ½.
    Guarantee: none for α = 1.4, which the author's example uses. For α ≥ 4 and means that never
        rise: Õ(σ√(KT) + K) if they decay with pulls, and Õ(σ√(KLT)) or Õ((σ²KV)^⅓ T^⅔) if they
        decay with time. An arm that improves while it is neglected is noticed late.
    Departures: ties are broken at random, and pulls that await a reward count in the bonus.
    Cost: O(K ln T) a round, though every h is covered.
    Reference: after Seznec, Ménard, Lazaric and Valko, AISTATS 2020.

    >>> learner = RawUcb(noise=0.1).start(n_arms=2)
    >>> for arm, reward in [(0, 0.9)] * 20 + [(1, 0.5), (0, 0.1)]:
    ...     learner.update(arm, reward)
    >>> learner.select()
    1
    """

    name = "raw-ucb"
    traits = INDEX_TRAITS
    lifted_by = (Trait.BOUNDED, "noise")

    exploration: float = parameter(1.4, above=0)
    noise: float | None = parameter(at_least=1e-12)

    def learner(self, problem: Problem) -> Learner:
        k = problem.n_arms
        memory = AllWindows(np.zeros(k), np.zeros(k), 0.0, arm_hulls(k), np.zeros(1, _QUERY))
        return RawUcbLearner(memory, np.zeros(k), 2 * self.exploration * (self.noise or 0.5) ** 2)


@lean_kernel
class AllWindows(Memory):
    """The lowest bound of any window starts on the hull of the negated rewards' prefix sums.

    That is because the starts whose bound exceeds a given level form a convex set.
    """

    hulls: ArmHulls
    query: Scratch

    def add(self, arm: int, reward: float) -> None:
        self.record(arm, reward)
        self.hulls.add(arm, -reward)

    def clear(self, arm: int) -> None:
        self.erase(arm)
        self.hulls.clear(arm)

    def lowest_bound(self, arm: int, width: float, pending: float) -> float:
        query = self.query[0]
        query.pulls, query.total = self.hulls.count(arm), self.hulls.total(arm)
        query.width, query.pending = width, pending
        return -self.hulls.peak(arm, self)[0]

    def at(self, count: float, total: float) -> float:
        """Minus the bound of the window that starts at this point."""
        query = self.query[0]
        pulls = query.pulls - count
        if pulls <= 0.0:
            return -math.inf
        bonus = math.sqrt(query.width / (pulls + query.pending))
        return (query.total - total) / pulls - bonus


@lean_kernel
class RawUcbLearner(IndexLearner):
    def width(self) -> float:
        return self.exploration * math.log(max(self.memory.count + 1.0, 2.0))

    def index(self, arm: int, width: float) -> float:
        pending = self.pending[arm]
        if self.memory.pulls[arm] > 0.0:
            return self.memory.lowest_bound(arm, width, pending)
        return math.sqrt(width / pending) if pending > 0.0 else math.inf

    def falls_short(self, arm: int, width: float, level: float) -> bool:
        """The longest window gives one bound, and the index is no higher."""
        pulls = self.memory.pulls[arm]
        return pulls > 0.0 and self.mean(arm) + 1.000001 * math.sqrt(width / pulls) < level
