"""Arms that stop answering, through a bandit's public methods."""

import copy
import heapq
import math
import random

import numpy as np
import pytest

import driftbandit as db
from tests.live.support import Clock

RATE, TIMEOUT = 30, 30.0


def route(delay, seconds, n_arms=3, reload=False, **settings):
    """Arm 0 pays most, then arm 1. Gives each call's time and arm, and if any arm was overdue then.

    `delay(rng, arm, time)` is infinite for a decision that gets no reward.
    """
    rng, clock, due, calls, time = random.Random(1), Clock(), [], [], 0.0
    arms, start = map(str, range(n_arms)), clock.now
    bandit = db.Bandit(arms, seed=0, clock=clock, **{"default_reward": None} | settings)
    while (time := time + rng.expovariate(RATE)) < seconds:
        while due and due[0][0] <= time:
            answered, id, reward = heapq.heappop(due)
            clock.now = start + answered
            bandit.reward(id, reward)
        clock.now = start + time
        arm = int((decision := bandit.choose()).arm)
        heapq.heappush(due, (time + delay(rng, arm, time), decision.id, 1 / (1 + arm)))
        if len(calls) % 60 == 0:
            bandit = copy.deepcopy(bandit) if reload else bandit
            is_held = any(arm.overdue for arm in bandit.stats().arms.values())
        calls.append((time, arm, is_held))
    return np.array(calls).T


def hangs(spells, usual=0.2, timeout=TIMEOUT, arms=(0,), rate=0.0):
    def delay(rng, arm, time):
        hung = arm in arms and any(start <= time < end for start, end in spells)
        return timeout if hung or rng.random() < rate else usual * rng.lognormvariate(0, 0.5)

    return delay


@pytest.mark.parametrize(
    "provider",
    [{}, {"usual": 1.0}, {"timeout": math.inf}, {"rate": 0.1}, {"arms": (0, 1)}],
    ids=str,
)
def test_a_hung_arm_loses_few_calls_each_time_and_gets_its_traffic_back(provider):
    spells = [(40, 80), (125, 155)]
    times, arms, held = route(hangs(spells, **provider), 190)
    for start, end in spells:
        assert ((arms == 0) & (times >= start) & (times < end)).sum() <= 100
        assert (arms[(times > end + 20) & (times < end + 35)] == 0).mean() > 0.9
    assert not held[times < 40].any()


@pytest.mark.parametrize("hanging", [0.25, 0.5, 0.8])
def test_an_arm_that_hangs_in_part_loses_traffic_until_its_timeouts_come(hanging):
    def delay(rng, arm, time):
        hung = arm == 0 and 30 <= time < 60 and rng.random() < hanging
        return TIMEOUT if hung else 0.2 * rng.lognormvariate(0, 0.5)

    times, arms, held = route(delay, 120)
    assert hanging * ((arms == 0) & (times >= 30) & (times < 60)).sum() <= 100
    assert not held[times > 90].any()


def test_a_moment_of_lost_rewards_holds_no_arm():
    times, _, held = route(hangs([(30, 31.5)], timeout=math.inf, arms=range(3)), 60)
    assert not held[times > 40].any()


def in_batches(period, lag=0.0, sending=0.0, arms=range(3)):
    def delay(rng, arm, time):
        waited = time % period
        return period - waited + lag + sending * waited / period if arm in arms else 0.1

    return delay


HARMLESS = {
    "slow conversions": lambda rng, arm, time: (
        rng.expovariate(1 / (1 if arm else 20)) if rng.random() < 0.1 else math.inf
    ),
    "rare rewards": lambda rng, arm, time: 0.5 if rng.random() < 0.02 else math.inf,
    "most are rewarded": lambda rng, arm, time: (
        rng.expovariate(1) if rng.random() < 0.9 else math.inf
    ),
    "a long tail": lambda rng, arm, time: 0.2 * rng.lognormvariate(0, 1.5),
    "no rewards": lambda rng, arm, time: math.inf,
    "a slow arm": lambda rng, arm, time: 0.1 if arm else 10.0,
    "batches": in_batches(20),
    "batches that lag": in_batches(20, lag=20),
    "batches that take time to send": in_batches(20, sending=2),
    "one arm's batches": in_batches(20, arms=[0]),
}


@pytest.mark.parametrize("name", HARMLESS)
def test_usual_silence_holds_no_arm(name):
    assert not route(HARMLESS[name], 150)[2].any()


@pytest.mark.parametrize(("n_arms", "floor"), [(2, 0.25), (3, 0.0), (3, 0.01), (50, 0.0)])
def test_arms_that_go_silent_together_keep_their_traffic(n_arms, floor):
    delay = hangs([(30, 90)], timeout=math.inf, arms=range(n_arms))
    assert route(delay, 100, n_arms, floor=floor)[2].sum() <= 120  # of 1,800 calls in the silence


def test_an_arm_that_becomes_slower_for_good_is_accepted():
    times, _, held = route(lambda rng, arm, time: 3 if arm == 0 and time > 20 else 0.1, 260)
    assert held.any()
    assert not held[times > 200].any()


def test_a_conversion_rate_that_falls_is_not_overdue():
    def delay(rng, arm, time):
        return 0.3 if rng.random() < (0.02 if arm == 0 and time > 60 else 0.6) else math.inf

    alerts = []
    assert not route(delay, 150, default_reward=0, on_change=alerts.append)[2].any()
    assert [(alert.arm, alert.after < 0.3) for alert in alerts] == [("0", True)]


def test_a_reloaded_bandit_goes_on_alike():
    delay = hangs([(10, 20)])
    assert np.array_equal(found := route(delay, 45), route(delay, 45, reload=True))
    assert found[2].any()


def test_an_overdue_arm_stays_so_when_another_is_removed(clock):
    bandit = db.Bandit(["gone", "hung", "fine"], "uniform", 0, clock=clock)
    for call in range(600):
        clock.now += 0.1
        if (made := bandit.choose()).arm != "hung" or call < 500:
            bandit.reward(made.id, 1)
    bandit.remove_arm("gone")
    assert [arm.overdue for arm in bandit.stats().arms.values()] == [True, False]
