"""Plays a scenario in real time, as a live bandit or an experiment platform would meet it.

A policy has the very state of a live bandit. Only the decisions and outcomes between two reviews of
its evidence are compiled here, without events or a ledger, so both choose the same arms.
"""

import math
from typing import Any

import numpy as np

from driftbandit.evidence.learner import Wrapped
from driftbandit.evidence.observer import Observer
from driftbandit.evidence.overdue import Timing
from driftbandit.evidence.results import results_of
from driftbandit.evidence.stream import decide, observe
from driftbandit.kernel import compiled, pack
from driftbandit.kernel.packing import is_compilable
from driftbandit.live.allocation import Allocation, draw, prefer
from driftbandit.live.bandit import Bandit
from driftbandit.live.calls.administration import new_bandit
from driftbandit.live.configuration import OwnPolicies, given_settings
from driftbandit.live.state.transitions import apply
from driftbandit.live.stats import experiment
from driftbandit.policies.learner import Problem
from driftbandit.policies.policy import Policy, Trait
from driftbandit.policies.rules.batch_thompson import BatchThompson, BatchThompsonLearner
from driftbandit.protocol import events
from driftbandit.protocol.results import Results
from driftbandit.scenarios.scenario import Scenario
from driftbandit.scenarios.schedule import HOUR, Schedule
from driftbandit.simulation.visits import Visits

_NO_SHARES = np.zeros(0)  # unless the goal is to decide, and that is still open
_NOTHING, _OUTCOME, _DECISION = range(3)  # what a review is due after


class Site:
    """One run of one policy. A subclass defines `_offer` and `_play`."""

    is_compiled = True

    def __init__(self, scenario: Scenario, visits: Visits) -> None:
        self.scenario, self.visits, self.count = scenario, visits, 0
        self.schedule: Schedule = scenario.schedule  # type: ignore[assignment]
        self.offered, self._until = self.schedule.offered(0, scenario.n_arms)

    def play(self, stop: int) -> None:
        """Serve the visits up to this one."""
        while self.count < stop:
            if self.count == self._until:
                offered, self._until = self.schedule.offered(self.count, self.scenario.n_arms)
                self._offer(offered)
                self.offered = offered
            self._play(end := min(stop, self._until))
            self.count = end

    def _offer(self, offered: np.ndarray) -> None:
        pass

    def _play(self, stop: int) -> None:
        raise NotImplementedError


def site_for(policy: Policy, scenario: Scenario, visits: Visits, seed: int) -> Site:
    if type(policy) is BatchThompson:
        return Platform(policy, scenario, visits, seed)
    learner = policy.build(Problem(scenario.n_arms, scenario.horizon))
    is_quick = is_compilable(learner) and is_compilable(visits) and not policy.has(Trait.CONTEXT)
    return (CompiledBandit if is_quick else CalledBandit)(policy, scenario, visits, seed)


def _names(arms: np.ndarray) -> list[str]:
    return [str(arm) for arm in np.flatnonzero(arms)]


def _settings(policy: Policy, scenario: Scenario) -> dict[str, Any]:
    """What its user would have to tell a live bandit."""
    settings: dict[str, Any] = {"policy": policy, "minimize": scenario.minimize}
    settings["default_reward"] = 0 if scenario.schedule.silent else "auto"  # type: ignore[union-attr]
    if policy.has(Trait.BOUNDED):
        low, high = scenario.reward_range
        settings["reward_range"] = (0 - high, 0 - low) if scenario.minimize else (low, high)
    if policy.has(Trait.HORIZON):
        settings["horizon"] = scenario.horizon + 1
    return settings


class CalledBandit(Site):
    """A `Bandit` on a simulated clock, for a policy or a world that cannot be compiled."""

    is_compiled = False

    def __init__(
        self, policy: Policy, scenario: Scenario, visits: Visits, seed: int, **settings: Any
    ) -> None:
        super().__init__(scenario, visits)
        settings |= _settings(policy, scenario)
        visits.now, self._ids = visits.times[0], list[str]()
        self._bounds = settings.get("reward_range", (-math.inf, math.inf))
        names = _names(self.offered)
        self.bandit = Bandit(names, seed=seed, clock=lambda: visits.now, **settings)

    def _offer(self, offered: np.ndarray) -> None:
        for name in _names(offered > self.offered):
            self.bandit.add_arm(name)
        for name in _names(offered < self.offered):
            self.bandit.remove_arm(name)

    def _play(self, stop: int) -> None:
        visits, bandit, (low, high) = self.visits, self.bandit, self._bounds
        sign, window = -1 if self.scenario.minimize else 1, bandit.settings["expire_after"]
        while visits.count < stop:
            if (visit := visits.report()) < 0:
                self._ids.append((decision := bandit.choose()).id)
                visits.serve(int(decision.arm))
            elif visits.now - visits.times[visit] < window:
                bandit.reward(self._ids[visit], min(max(sign * visits.rewards[visit], low), high))


class CompiledBandit(Site):
    """A live bandit's state, which `settings` may add to."""

    def __init__(
        self, policy: Policy, scenario: Scenario, visits: Visits, seed: int, **settings: Any
    ) -> None:
        super().__init__(scenario, visits)
        own, names = OwnPolicies(), _names(self.offered)
        given = given_settings(_settings(policy, scenario) | settings, own)
        self.state = new_bandit(names, given, own, seed, float(visits.times[0]), "", None)[0]
        self._packed, self._has_horizon = pack(visits), policy.has(Trait.HORIZON)
        self._number_arms()
        self._serve = compiled(_serve_bandit, *self._arguments(0), nogil=True)

    def results(self) -> Results:
        return results_of(experiment(self.state, None, self.state.learning.setup.now))

    def _offer(self, offered: np.ndarray) -> None:
        state, now = self.state, self.state.learning.setup.now
        for arm in state.arms.values():
            arm.tried = bool(state.learning.setup.allocator.arrays.tried[arm.number])
        for name in _names(offered > self.offered):
            apply(state, events.ArmAdded(now, name))
        for name in _names(offered < self.offered):
            apply(state, events.ArmRemoved(now, name))
        self._number_arms()

    def _number_arms(self) -> None:
        """The bandit numbers only the arms that it has."""
        self._arms = np.array(self.state.names, int)
        self._places = np.full(self.scenario.n_arms, -1)
        self._places[self._arms] = range(len(self._arms))
        self.state.learning.setup.allocator.arrays.available[:] = True

    def _arguments(self, stop: int) -> tuple[Any, ...]:
        learning: Any = self.state.learning
        table, learner = learning.pool.stream, learning.pool.learner
        return (
            *(self._packed, table.packed, table.timing, learner.packed),
            *(learning.setup.allocator.packed, self._arms, self._places),
            learning.shares if learning.shares is not None else _NO_SHARES,
            *(self.state.seed, stop, learner.horizon if self._has_horizon else 2**62),
        )

    def _play(self, stop: int) -> None:
        learning: Any = self.state.learning
        while learning.asked < stop:
            found = self._serve(*self._arguments(stop))
            due, learning.asked, learning.setup.now, answers, zeros, is_spent = found
            learning.setup.number = learning.asked
            learning.answers += answers
            learning.zeros += zeros
            if is_spent:
                learning.pool.learner.start(2 * learning.pool.learner.horizon)
            if due:
                learning.review(after_decision=due == _DECISION)
                learning.alerts.clear()


def _serve_bandit(
    visits: Visits,
    observer: Observer,
    timing: Timing,
    wrapped: Wrapped,
    allocation: Allocation,
    arms: np.ndarray,
    places: np.ndarray,
    shares: np.ndarray,
    seed: int,
    stop: int,
    last_round: int,
) -> tuple[int, int, float, int, int, bool]:
    """Until a review is due, or the learner's horizon is spent. Decisions are numbered from 1."""
    evidence, is_planned = observer.evidence, observer.plans and observer.by_table
    due, answers, zeros, rounds = _NOTHING, 0, 0, 0
    while not due and visits.count < stop and rounds < last_round:
        visit, now = visits.report(), visits.now
        if visit >= 0:
            arm, made = places[visits.arms[visit]], visits.times[visit]
            if arm < 0 or now - made >= evidence.window:
                continue
            reward = evidence.sign * visits.rewards[visit]
            reward = min(max(reward, wrapped.least), wrapped.greatest)
            answers, zeros = answers + 1, zeros + (reward <= 0.0)
            allocation.tried[arm] = True
            if observe(observer, timing, True, now, made, visit + 1, arm, 1.0, math.nan, reward):
                due = _OUTCOME
            if not observer.by_table:
                rounds = wrapped.learn(arm, reward, visits.chances[visit], visit + 1)
            continue
        allocation.begin()
        arm, chance, number = -1, 0.0, visits.count + 1
        while arm < 0:
            if len(shares):
                prefer(allocation, shares)
            elif is_planned:
                observer.plan.probabilities(allocation.among, allocation.preferences)
            else:
                wrapped.prefer()
            arm, chance = draw(allocation, False, 0.0, seed, visits.count)
        visits.chances[visits.count] = chance
        visits.serve(arms[arm])
        if not is_planned:
            rounds = wrapped.played(arm, number)
        if decide(observer, timing, True, now, now, number, arm, chance, 1.0, 0.0):
            due = _DECISION
    return due, visits.count, visits.now, answers, zeros, rounds >= last_round


class Platform(Site):
    """`batch-thompson` keeps its own counts by the clock, and allows for no delay."""

    def __init__(self, policy: Any, scenario: Scenario, visits: Visits, seed: int) -> None:
        super().__init__(scenario, visits)
        learner = policy.build(Problem(scenario.n_arms, scenario.horizon, seed))
        self.is_compiled = is_compilable(visits)
        self._parts = (pack(visits), pack(learner)) if self.is_compiled else (visits, learner)
        self._scale = self.schedule.start, policy.period * HOUR, *map(float, scenario.reward_range)
        self._serve = compiled(
            _serve_platform, *self._parts, self.offered, 0, *self._scale, nogil=True
        )

    def _play(self, stop: int) -> None:
        self._serve(*self._parts, self.offered, stop, *self._scale)


def _serve_platform(
    visits: Visits,
    learner: BatchThompsonLearner,
    offered: np.ndarray,
    stop: int,
    start: float,
    period: float,
    low: float,
    high: float,
) -> None:
    silence = min(max(-low / (high - low), 0.0), 1.0) if visits.silent else 0.0
    latest = (visits.times[max(visits.count - 1, 0)] - start) // period
    learner.probabilities(offered, learner.context, learner.shares)
    while visits.count < stop:
        visit = visits.report()
        if visit >= 0:
            gain = min(max((visits.rewards[visit] - low) / (high - low), 0.0), 1.0)
            count, squares = 1.0 - visits.silent, gain * gain - silence * silence
            learner.add(visits.arms[visit], visit, count, gain - silence, squares)
            continue
        if visits.now - start >= (latest + 1.0) * period:
            elapsed = (visits.now - start) // period - latest
            latest += elapsed
            learner.end_period(visits.count, int(elapsed))
            learner.probabilities(offered, learner.context, learner.shares)
        arm = learner.rng.choice(learner.shares)
        learner.add(arm, visits.count, 1.0 * visits.silent, silence, silence * silence)
        visits.serve(arm)
