"""Policies that remember only the latest `window` rounds."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from driftbandit.limits import MAX_WINDOW
from driftbandit.parameters import parameter
from driftbandit.policies.index import KlUcbLearner, UcbLearner
from driftbandit.policies.learner import Learner, Problem
from driftbandit.policies.memory import Window, windowed
from driftbandit.policies.policy import Policy, Trait
from driftbandit.policies.sampling import BetaLearner, posterior_table


@dataclass(frozen=True, kw_only=True)
class Windowed(Policy):
    """The window is 2√(T ln T / changes), or 4√(T ln T) when the changes are not told."""

    traits = Trait.BOUNDED | Trait.HORIZON | Trait.LIVE | Trait.NEW_ARMS
    lifted_by = (Trait.HORIZON, "window")
    exclusive = (("window", "changes"),)

    window: int | None = parameter(at_least=1, at_most=MAX_WINDOW)
    changes: int | None = parameter(at_least=0, told=True)

    def tuning(self, problem: Problem) -> dict[str, Any]:
        scale = math.sqrt(problem.horizon * math.log(problem.horizon))
        factor = 4 if self.changes is None else 2 / math.sqrt(max(self.changes, 1))
        return {"window": self.window or max(1, round(factor * scale))}

    def memory(self, problem: Problem) -> Window:
        return windowed(problem.n_arms, self.tuning(problem)["window"])


@dataclass(frozen=True, kw_only=True)
class SlidingWindowUcb(Windowed):
    """UCB on the latest rounds only.

    Rule: play the largest mean + √(exploration · ln rounds / pulls), all within the window.
    Parameters: `window` in rounds, or `changes` to derive it. `exploration` is 0.6 when told the
        changes, and otherwise 0.5, as in the paper's experiments.
    Guarantee: regret O(√(LT ln T)) for fixed gaps, when told L and exploration > 0.5.
    Departures: the untold tuning has no guarantee. Late rewards enter the window as they arrive,
        and pulls that await one count in the bonus.
    Cost: O(K) a round, and memory for the window.
    Reference: Garivier and Moulines, ALT 2011, arXiv:0805.3415.
    """

    name = "sw-ucb"
    traits = Windowed.traits | Trait.DETERMINISTIC

    exploration: float | None = parameter(above=0)

    def tuning(self, problem: Problem) -> dict[str, Any]:
        default = 0.5 if self.changes is None else 0.6
        return super().tuning(problem) | {"exploration": self.exploration or default}

    def learner(self, problem: Problem) -> Learner:
        exploration = self.tuning(problem)["exploration"]
        return UcbLearner(self.memory(problem), np.zeros(problem.n_arms), exploration)


@dataclass(frozen=True, kw_only=True)
class SlidingWindowKlUcb(Windowed):
    """kl-UCB on the latest rounds only.

    Parameters: `window` in rounds, or `changes` to derive it as `sw-ucb` does.
    Guarantee: none is proved for this combination.
    Departures: late rewards are treated as in `sw-ucb`.
    Cost: O(K) a round, and memory for the window.
    Reference: as compared by Besson, Kaufmann, Maillard and Seznec, JMLR 2022.
    """

    name = "sw-klucb"
    traits = Windowed.traits | Trait.DETERMINISTIC

    def learner(self, problem: Problem) -> Learner:
        return KlUcbLearner(self.memory(problem), np.zeros(problem.n_arms), 1.0)


@dataclass(frozen=True, kw_only=True)
class SlidingWindowThompson(Windowed):
    """Thompson sampling on the latest rounds only.

    Parameters: `window` in rounds, or `changes` to derive it as `sw-ucb` does.
    Guarantee: none is claimed for this tuning.
    Departures: the window is tuned as for `sw-ucb`; otherwise as `thompson`.
    Cost: O(K) a round, and memory for the window.
    Reference: after Trovò, Paladino, Restelli and Gatti, JAIR 2020.
    """

    name = "sw-thompson"

    def learner(self, problem: Problem) -> Learner:
        return BetaLearner(self.memory(problem), posterior_table(problem.n_arms))
