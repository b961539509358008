"""The policies that know a Markov model of the arms, and play the largest index."""

from copy import copy
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from driftbandit.errors import InputError
from driftbandit.kernel import lean_kernel
from driftbandit.kernel.numerics import copy_into, share_among_best
from driftbandit.kernel.state import record_dtype
from driftbandit.parameters import parameter
from driftbandit.policies.learner import Learner, Problem
from driftbandit.policies.policy import Policy, Trait
from driftbandit.policies.restless.indices import (
    MAX_DISCOUNT,
    BetaCalibration,
    beta_calibration,
    channel_index,
    gittins_indices,
    subsidies,
)

_BETA = record_dtype(a=float, b=float)


@dataclass(frozen=True, kw_only=True)
class ModelBased(Policy):
    """`suited_to` gives a copy that holds what the scenario's model implies."""

    traits = Trait.BOUNDED | Trait.DETERMINISTIC
    indices: ClassVar[list[np.ndarray] | None] = None  # of each arm's states
    channels: ClassVar[tuple[np.ndarray, np.ndarray] | None] = None

    discount: float = parameter(0.9, above=0, at_most=MAX_DISCOUNT)

    def with_model(self, **model: Any) -> Self:
        informed = copy(self)
        vars(informed).update(model)
        return informed

    def caveats(self, scenario: Any) -> list[str]:
        if self.indices:
            return [f"{self.name} is told the chains, and sees every arm's state."]
        if self.channels:
            return [f"{self.name} is told the channels' chances."]
        return [f"{self.name} assumes that the means never change."]


@dataclass(frozen=True, kw_only=True)
class Gittins(ModelBased):
    """The best policy for discounted reward, when arms change only as they are played.

    Rule: play the arm whose state has the largest Gittins index. On rested Markov arms it is told
        the chains and sees the states. Elsewhere the state is the arm's Beta posterior, from a
        uniform prior.
    Guarantee: the largest expected discounted reward, under that model. None for undiscounted
        regret: it may settle on a worse arm for good.
    Departures: a fractional reward counts as that fraction of a success. Posteriors' indices are
        within 1e-6, and need a discount of at most 0.999.
    Cost: O(K) a round on chains. A posterior's index takes O(H²), where H is about
        16 / (1 - discount), and is needed only while the leader's mean is below another index.
    Reference: after Gittins, J. Royal Statistical Society B, 1979.
    """

    name = "gittins"

    def suited_to(self, scenario: Any) -> Self:
        if hasattr(scenario, "stay_good") or not getattr(scenario, "rested", True):
            raise InputError(
                f"gittins needs arms that rest when idle, and those of {scenario.name} move. "
                "Use whittle."
            )
        chains = getattr(scenario, "chains", ())
        indices = [gittins_indices(c.transitions, c.rewards, self.discount) for c in chains]
        return self.with_model(indices=indices)

    def learner(self, problem: Problem) -> Learner:
        if self.indices:
            return _on_states(self.indices)
        k = problem.n_arms
        return PosteriorLearner(np.zeros(k), np.ones(k, _BETA), beta_calibration(self.discount))


@dataclass(frozen=True, kw_only=True)
class Whittle(ModelBased):
    """An index like Gittins's, for arms that also move when idle.

    Rule: play the arm whose state has the largest Whittle index: the subsidy for idling at which
        playing and idling are equally good. On Markov arms it sees the states. On Gilbert-Elliott
        channels the state is the belief that a channel is good, kept from the rewards alone.
    Guarantee: none in general. It equals `gittins` on rested arms, and is optimal on identical
        channels with stay_good ≥ turn_good.
    Departures: none. It refuses an arm that is not indexable.
    Cost: O(K) a round, after O(states⁴) for each chain.
    Reference: after Whittle, J. Applied Probability 1988, and Liu and Zhao, IEEE Trans.
        Information Theory 2010.
    """

    name = "whittle"

    def suited_to(self, scenario: Any) -> Self:
        if hasattr(scenario, "stay_good"):
            return self.with_model(channels=(scenario.stay_good, scenario.turn_good))
        if not hasattr(scenario, "chains"):
            raise InputError(
                f"whittle needs a Markov model of the arms, which {scenario.name} does not have. "
                "It plays restless-markov, rested-markov and gilbert-elliott."
            )
        indices = []
        for arm, chain in zip(scenario.arms, scenario.chains, strict=True):
            model = chain.transitions, chain.idle_transitions, chain.rewards
            indices.append(subsidies(*model, self.discount))
            if indices[-1] is None:
                raise InputError(
                    f"whittle: {arm} is not indexable at the discount {self.discount:g}."
                )
        return self.with_model(indices=indices)

    def learner(self, problem: Problem) -> Learner:
        if self.indices:
            return _on_states(self.indices)
        if not self.channels:
            raise InputError("whittle needs a scenario's Markov model, so only `simulate` runs it.")
        stay, turn = self.channels
        learner = ChannelLearner(
            np.zeros(len(stay)), turn / (1 - stay + turn), stay, turn, self.discount
        )
        learner.reindex()
        return learner


def _on_states(indices: list[np.ndarray]) -> Learner:
    table = np.zeros((len(indices), max(map(len, indices))))
    for row, values in zip(table, indices, strict=True):
        row[: len(values)] = values
    return StateLearner(table[:, 0].copy(), table)


@lean_kernel
class ScoreLearner(Learner):
    """Plays the largest of the scores that a subclass keeps up to date."""

    scores: np.ndarray

    def probabilities(self, available: np.ndarray, context: np.ndarray, out: np.ndarray) -> None:
        copy_into(out, self.scores)
        share_among_best(out, available)


@lean_kernel
class StateLearner(ScoreLearner):
    indices: np.ndarray  # [arm, state]

    def update(self, arm: int, reward: float) -> None:
        self.rounds += 1

    def observe(self, world: Any, arm: int) -> None:
        for other in range(self.n_arms):
            self.scores[other] = self.indices[other, world.upcoming[other]]


@lean_kernel
class ChannelLearner(ScoreLearner):
    beliefs: np.ndarray
    stay_good: np.ndarray
    turn_good: np.ndarray
    discount: float

    def update(self, arm: int, reward: float) -> None:
        self.rounds += 1
        self.beliefs[arm] = reward
        for other in range(self.n_arms):
            good = self.beliefs[other]
            self.beliefs[other] = good * self.stay_good[other] + (1 - good) * self.turn_good[other]
        self.reindex()

    def reindex(self) -> None:
        for arm in range(len(self.beliefs)):
            stay, turn = self.stay_good[arm], self.turn_good[arm]
            self.scores[arm] = channel_index(self.beliefs[arm], stay, turn, self.discount)


@lean_kernel
class PosteriorLearner(ScoreLearner):
    """A clear leader's score may be a lower bound on its index. All others are exact."""

    counts: np.ndarray  # each arm's Beta posterior
    calibration: BetaCalibration
    bounded: int = -1  # the arm whose score is only a bound

    def update(self, arm: int, reward: float) -> None:
        if self.rounds == 0:
            prior = self.exact(arm)
            for other in range(self.n_arms):
                self.scores[other] = prior
        elif self.bounded >= 0 and self.bounded != arm:
            self.scores[self.bounded] = self.exact(self.bounded)
        self.rounds += 1
        self.counts[arm].a += reward
        self.counts[arm].b += 1.0 - reward
        bound = self.counts[arm].a / (self.counts[arm].a + self.counts[arm].b)
        if reward == 1.0:  # a success never lowers an index
            bound = max(bound, self.scores[arm])
        self.scores[arm], self.bounded = bound, arm
        for other in range(self.n_arms):
            if other != arm and self.scores[other] >= bound:
                self.scores[arm], self.bounded = self.exact(arm), -1
                break

    def exact(self, arm: int) -> float:
        return self.calibration.index(self.counts[arm].a, self.counts[arm].b)
