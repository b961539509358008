"""EXP4, over three classes of experts."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from driftbandit.errors import InputError
from driftbandit.parameters import parameter
from driftbandit.policies.adversarial.experts import expert_learner
from driftbandit.policies.adversarial.sequences import (
    FixedShareLearner,
    SequenceLearner,
    count_sequences,
)
from driftbandit.policies.learner import Learner, Problem
from driftbandit.policies.policy import Policy, Trait

MAX_SEQUENCE_CELLS = 10**5  # arms times changes; every cell is updated in every round


@dataclass(frozen=True, kw_only=True)
class Exp4(Policy):
    """Exponential weights over experts: sequences of arms, or your own.

    Rule: follow the experts' weighted advice; an expert loses weight by the factor
        exp(-rate · its advice for the played arm · loss / probability).
    Parameters: `form` is "sequences" (every sequence with at most `changes` switches, weighted
        equally; the default when told the changes) or "fixed-share" (every sequence, weighted by
        a chance of switching each round; otherwise the default, tuned for one change).
        `experts` replaces both: an array of advice [expert, arm] or [round, expert, arm], or
        functions from the round to an arm or a distribution, which run uncompiled.
    Guarantee: regret at most √(2TK ln M) against the best of M experts, which is
        O(√(SKT ln KT)) against S segments when told the changes.
    Departures: none; both sequence forms equal enumeration. A late reward is charged to the
        sequences that are on its arm when it arrives, which the guarantee does not cover.
        A new arm starts with an even share.
    Cost: a round takes O(KL) for sequences, O(K) for fixed share and O(MK) for experts.
    Reference: after Lattimore and Szepesvári, Bandit Algorithms, chapters 18 and 31.
    """

    name = "exp4"
    traits = Trait.BOUNDED | Trait.HORIZON | Trait.LIVE | Trait.NEW_ARMS
    lifted_by = (Trait.NEW_ARMS, "experts")
    exclusive = (("experts", "changes"), ("experts", "form"))

    changes: int | None = parameter(at_least=0, told=True)
    form: str | None = parameter(choices=("sequences", "fixed-share"))
    rate: float | None = parameter(above=0)
    experts: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.form == "sequences" and self.changes is None:
            raise InputError("exp4: form=sequences needs changes, the most switches allowed.")

    def __str__(self) -> str:
        return super().__str__() if self.experts is None else "exp4 (own experts)"

    def tuning(self, problem: Problem) -> dict[str, Any]:
        k, t = max(problem.n_arms, 2), problem.horizon  # a lone arm may be joined by another
        form = self.form or ("fixed-share" if self.changes is None else "sequences")
        switches = min(1 if self.changes is None else self.changes, t - 1)
        if self.experts is not None:
            tuned: dict[str, Any] = {}
            complexity = math.log(len(expert_learner(self.experts, problem, 0.0).log_weights))
        elif form == "sequences":
            if k * switches > MAX_SEQUENCE_CELLS:
                raise InputError(
                    f"exp4: {k} arms times {switches:,} changes is more than "
                    f"{MAX_SEQUENCE_CELLS:,}. Use form=fixed-share."
                )
            tuned, counts = {"form": form, "changes": switches}, np.zeros(switches + 1)
            count_sequences(t - 1, k, counts)
            complexity = math.log(k) + counts[-1]
        else:
            switches = min(max(switches, 1), t - 1)
            chance = min(switches / (t - 1), (k - 1) / k) if switches else 0.0
            tuned = {"form": form, "switching": chance}
            complexity = math.log(k) - (t - 1 - switches) * math.log1p(-chance)
            complexity += switches * math.log((k - 1) / chance) if switches else 0.0
        return tuned | {"rate": self.rate or math.sqrt(2 * complexity / (t * k))}

    def learner(self, problem: Problem) -> Learner:
        tuned, k = self.tuning(problem), problem.n_arms
        if self.experts is not None:
            return expert_learner(self.experts, problem, tuned["rate"])
        if tuned["form"] == "fixed-share":
            return FixedShareLearner(tuned["rate"], tuned["switching"])
        log_mass = np.full((tuned["changes"] + 1, k), -np.inf)
        log_mass[0] = -math.log(k)
        counts = np.zeros(len(log_mass))
        count_sequences(problem.horizon - 1, k, counts)
        return SequenceLearner(
            tuned["rate"], problem.horizon, log_mass, counts, np.zeros_like(counts), np.zeros(k)
        )
