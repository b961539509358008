"""Policies for means that take a small random step every round."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from driftbandit.errors import InputError
from driftbandit.kernel import chains, lean_kernel
from driftbandit.kernel.numerics import share_among_best
from driftbandit.kernel.state import PerArm
from driftbandit.parameters import parameter
from driftbandit.policies.index import UcbLearner
from driftbandit.policies.learner import Learner, Problem
from driftbandit.policies.memory import full_memory
from driftbandit.policies.policy import Policy, Trait
from driftbandit.policies.running import Running

LEAST_VOLATILITY = 1e-12  # stands for a volatility of 0 in the formulas that divide by it


@dataclass(frozen=True, kw_only=True)
class BrownianPolicy(Policy):
    """`volatility` is a step's standard deviation: one for all arms, or one for each.

    A table of means has the volatility of its own steps: their root mean square over all rounds.
    """

    volatility: float | tuple[float, ...] = parameter(True, told=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.volatility is not True:
            plain = chains.one_or_each(f"{self.name}: volatility", self.volatility, 0, 1)
            object.__setattr__(self, "volatility", plain)

    def suited_to(self, scenario: Any) -> Self:
        if not self.told():
            return self
        if hasattr(scenario, "volatility"):
            volatility = scenario.volatility
        elif hasattr(scenario, "means") and not scenario.n_features:
            steps = np.diff(scenario.means, axis=0)
            volatility = np.sqrt((steps**2).sum(axis=0) / scenario.horizon)
        else:
            raise InputError(
                f"{self.name} must be told the volatility, which {scenario.name} does not have. "
                f"Play brownian-motion, or give one, as in {self.name}:volatility=0.002."
            )
        low, high = scenario.reward_range if self.has(Trait.BOUNDED) else (0, 1)
        return replace(self, volatility=np.minimum(volatility / (high - low), 1))

    def volatilities(self, n_arms: int) -> np.ndarray:
        if np.size(self.volatility) not in (1, n_arms):
            raise InputError(f"{self.name}: give one volatility, or one for each of {n_arms} arms.")
        return np.full(n_arms, self.volatility, float)

    def tuning(self, problem: Problem) -> dict[str, Any]:
        """The volatility is recorded as the arms' root mean square."""
        typical = math.sqrt(np.mean(self.volatilities(problem.n_arms) ** 2))
        return {"volatility": max(typical, LEAST_VOLATILITY)}


@dataclass(frozen=True, kw_only=True)
class BrownianInformed(BrownianPolicy):
    """For wandering means, when playing an arm reveals its mean.

    Rule: see every arm once. The leader is the arm with the best mean when last seen. Another arm
        is due once it trails by at most (σ + the leader's σ) √(rounds unseen · ln(1/σ̄)), where σ̄
        is the root mean square of the volatilities. Even rounds play the due arm that was seen
        longest ago, and all other rounds the leader.
    Parameters: `volatility`, for all arms or for each; by default the scenario's own.
    Guarantee: the paper has Õ(Kσ̄²) regret a round. It is not claimed for these constants.
    Departures: the rule for being due is this library's, built from the paper's outline. Only the
        simulator reveals means.
    Cost: O(K) a round.
    Reference: after Slivkins and Upfal, COLT 2008.
    """

    name = "brownian-informed"
    traits = Trait.DETERMINISTIC

    def suited_to(self, scenario: Any) -> Self:
        if scenario.n_features or not hasattr(scenario.world(0), "mean"):
            raise InputError(f"{self.name} must see an arm's mean, which {scenario.name} hides.")
        return super().suited_to(scenario)

    def learner(self, problem: Problem) -> Learner:
        k, width = problem.n_arms, -math.log(self.tuning(problem)["volatility"])
        return InformedLearner(self.volatilities(k), np.zeros(k), np.zeros(k, np.int64), width)

    def running(self, learner: Learner) -> Running:
        raise InputError(f"{self.name} must see an arm's mean, which only `simulate` reveals.")

    def caveats(self, scenario: Any) -> list[str]:
        return [f"{self.name} sees the true mean of each arm that it plays."]


@dataclass(frozen=True, kw_only=True)
class BrownianOblivious(BrownianPolicy):
    """For wandering means, when only rewards are seen: UCB that allows for drift, in phases.

    Rule: in round u of a phase, play the largest mean + √(2 ln u / pulls) + σ √(8u ln u). Forget
        everything after max(2K, ⌈1/σ̄⌉) rounds, where σ̄ is the volatilities' root mean square.
    Parameters: `volatility`, for all arms or for each; by default the scenario's own. `phase`
        replaces the derived length.
    Guarantee: the paper has Õ(Kσ̄) regret a round. It is not claimed for these constants.
    Departures: the constants are this library's. Phases are counted in rewards, so a late one
        counts towards a later phase, and pulls that await one count in the bonus.
    Cost: O(K) a round.
    Reference: after Slivkins and Upfal, COLT 2008.
    """

    name = "brownian-oblivious"
    traits = Trait.BOUNDED | Trait.DETERMINISTIC | Trait.RESTARTS | Trait.LIVE | Trait.NEW_ARMS

    phase: int | None = parameter(at_least=1)

    def tuning(self, problem: Problem) -> dict[str, Any]:
        tuning = super().tuning(problem)
        natural = max(2 * problem.n_arms, math.ceil(1 / tuning["volatility"] - 1e-9))
        return tuning | {"phase": self.phase or natural}

    def learner(self, problem: Problem) -> Learner:
        k, phase = problem.n_arms, self.tuning(problem)["phase"]
        return ObliviousLearner(full_memory(k), np.zeros(k), 2.0, self.volatilities(k), phase)


@lean_kernel
class InformedLearner(Learner):
    volatilities: np.ndarray
    means: np.ndarray
    seen: np.ndarray  # the round in which each arm was last played, from 1; 0 for never
    width: float

    def probabilities(self, available: np.ndarray, context: np.ndarray, out: np.ndarray) -> None:
        leader = 0
        for arm in range(self.n_arms):
            out[arm] = 1.0 if self.seen[arm] == 0 else 0.0
            if self.means[arm] > self.means[leader]:
                leader = arm
        if self.rounds >= self.n_arms:
            out[self.challenger(leader) if self.rounds % 2 == 1 else leader] = 1.0
        share_among_best(out, available)

    def challenger(self, leader: int) -> int:
        """The due arm that was seen longest ago, or else the leader."""
        chosen = leader
        for arm in range(self.n_arms):
            if arm == leader or (chosen != leader and self.seen[arm] > self.seen[chosen]):
                continue
            pace = self.volatilities[arm] + self.volatilities[leader]
            reach = pace * pace * (self.rounds + 1 - self.seen[arm]) * self.width
            if (self.means[leader] - self.means[arm]) ** 2 <= reach:
                chosen = arm
        return chosen

    def update(self, arm: int, reward: float) -> None:
        self.rounds += 1

    def observe(self, world: Any, arm: int) -> None:
        self.means[arm], self.seen[arm] = world.mean(arm), self.rounds


@lean_kernel
class ObliviousLearner(UcbLearner):
    volatilities: PerArm
    phase: int

    static_index = UcbLearner.index
    update = Learner.update

    def width(self) -> float:
        return self.exploration * math.log(max(self.memory.count + 1.0, 2.0))

    def index(self, arm: int, width: float) -> float:
        drift = math.sqrt(4.0 * (self.memory.count + 1.0) * width)
        return self.static_index(arm, width) + self.volatilities[arm] * drift

    def falls_short(self, arm: int, width: float, level: float) -> bool:
        return False

    def learn(
        self, arm: int, reward: float, probability: float, round: int, context: np.ndarray
    ) -> None:
        self.abandon(arm)
        self.memory.add(arm, reward)
        if self.memory.count >= self.phase:
            self.restarts += 1
            for other in range(self.n_arms):
                self.clear(other)
