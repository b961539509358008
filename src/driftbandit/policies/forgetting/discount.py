"""Policies whose evidence shrinks by the factor `discount` every round."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from driftbandit.parameters import parameter
from driftbandit.policies.index import KlUcbLearner, UcbLearner
from driftbandit.policies.learner import Learner, Problem
from driftbandit.policies.memory import DiscountedMemory, discounted
from driftbandit.policies.policy import Policy, Trait
from driftbandit.policies.sampling import BetaLearner, posterior_table


@dataclass(frozen=True, kw_only=True)
class Discounted(Policy):
    """The discount is 1 - √(changes / T) / 4, with one change when they are not told."""

    traits = Trait.BOUNDED | Trait.HORIZON | Trait.LIVE | Trait.NEW_ARMS | Trait.CLOCK
    lifted_by = (Trait.HORIZON, "discount")
    exclusive = (("discount", "changes"),)

    discount: float | None = parameter(above=0, at_most=1)
    changes: int | None = parameter(at_least=0, told=True)

    def tuning(self, problem: Problem) -> dict[str, Any]:
        rate = min((self.changes or 1) / problem.horizon, 1)
        return {"discount": self.discount or 1 - math.sqrt(rate) / 4}

    def memory(self, problem: Problem) -> DiscountedMemory:
        return discounted(problem.n_arms, self.tuning(problem)["discount"])


@dataclass(frozen=True, kw_only=True)
class DiscountedUcb(Discounted):
    """UCB on discounted counts and sums.

    Rule: play the largest mean + √(exploration · ln rounds / pulls), all discounted.
    Parameters: `discount`, or `changes` to derive it. `exploration` is the paper's c²ξ: 2.4 when
        told the changes (c = 2, ξ = 0.6), and otherwise 0.5 (c = 1, ξ = 0.5).
    Guarantee: regret O(√(LT) ln T) for fixed gaps, when told L and exploration > 2.
    Departures: the paper prints c = 2 throughout, but only c = 1 gives its plotted curves; that
        untold tuning has no guarantee. Late rewards are discounted from their arrival, and pulls
        that await one count in the bonus.
    Cost: O(K) a round.
    Reference: Garivier and Moulines, ALT 2011, arXiv:0805.3415.
    """

    name = "d-ucb"
    traits = Discounted.traits | Trait.DETERMINISTIC

    exploration: float | None = parameter(above=0)

    def tuning(self, problem: Problem) -> dict[str, Any]:
        default = 0.5 if self.changes is None else 2.4
        return super().tuning(problem) | {"exploration": self.exploration or default}

    def learner(self, problem: Problem) -> Learner:
        exploration = self.tuning(problem)["exploration"]
        return UcbLearner(self.memory(problem), np.zeros(problem.n_arms), exploration)


@dataclass(frozen=True, kw_only=True)
class DiscountedKlUcb(Discounted):
    """kl-UCB on discounted counts and sums.

    Parameters: `discount`, or `changes` to derive it as `d-ucb` does.
    Guarantee: none is proved for this combination.
    Departures: late rewards are treated as in `d-ucb`.
    Cost: O(K) a round.
    Reference: as compared by Besson, Kaufmann, Maillard and Seznec, JMLR 2022.
    """

    name = "d-klucb"
    traits = Discounted.traits | Trait.DETERMINISTIC

    def learner(self, problem: Problem) -> Learner:
        return KlUcbLearner(self.memory(problem), np.zeros(problem.n_arms), 1.0)


@dataclass(frozen=True, kw_only=True)
class DiscountedThompson(Discounted):
    """Thompson sampling on discounted successes and failures; the prior never fades.

    Parameters: `discount`, or `changes` to derive it as `d-ucb` does.
    Guarantee: none is claimed.
    Departures: the published discount of 0.75 forgets too quickly, so it is tuned as for `d-ucb`;
        otherwise as `thompson`.
    Cost: O(K) a round.
    Reference: after Raj and Kalyani, 2017.
    """

    name = "d-thompson"

    def learner(self, problem: Problem) -> Learner:
        return BetaLearner(self.memory(problem), posterior_table(problem.n_arms))
