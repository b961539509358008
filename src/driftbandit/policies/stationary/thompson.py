"""Thompson sampling on all the rewards so far."""

from dataclasses import dataclass

from driftbandit.errors import InputError
from driftbandit.parameters import parameter
from driftbandit.policies.learner import Learner, Problem
from driftbandit.policies.memory import full_memory
from driftbandit.policies.policy import Policy, Trait
from driftbandit.policies.sampling import BetaLearner, NormalLearner, posterior_table


@dataclass(frozen=True, kw_only=True)
class Thompson(Policy):
    """Plays each arm as often as it is likely to be best, and never forgets.

    Rule: play the largest draw from Beta(1 + successes, 1 + failures); a fractional reward is a
        success with that probability. Given `noise`, the standard deviation of real-valued
        rewards, draw from normal posteriors with the prior (`prior_mean`, `prior_spread`).
    Guarantee: regret O(ln T) if nothing changes; none otherwise.
    Departures: none in simulation. Live, it draws from chances computed to within 0.04.
    Cost: O(K) a round.
    Reference: after Thompson, Biometrika 1933.
    """

    name = "thompson"
    traits = Trait.BOUNDED | Trait.LIVE | Trait.NEW_ARMS
    lifted_by = (Trait.BOUNDED, "noise")

    noise: float | None = parameter(at_least=1e-12)
    prior_mean: float = parameter(0.5)
    prior_spread: float = parameter(1.0, at_least=1e-12)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.noise is None and self.settings():
            raise InputError("thompson: prior_mean and prior_spread apply only with noise.")

    def learner(self, problem: Problem) -> Learner:
        parts = full_memory(problem.n_arms), posterior_table(problem.n_arms)
        if self.noise is None:
            return BetaLearner(*parts)
        return NormalLearner(*parts, self.noise, self.prior_mean, self.prior_spread)
