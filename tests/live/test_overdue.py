import heapq
import json
import math
import random

import numpy as np
import pytest
from driftbandit.live.monitors.overdue import OverdueMonitor
from driftbandit.live.monitors.review_schedule import ReviewSchedule

RATE, TIMEOUT, PROBES = 30, 30.0, 0.01


def route(delay, seconds, n_arms=3, others=0.02, reload=False):
    """Arm 0 is preferred, then arm 1. Gives the time and arm of each call, and if it was diverted.

    `delay(rng, arm, time)` is infinite for a decision that gets no reward, and so expires.
    """
    rng, monitor, schedule = random.Random(1), OverdueMonitor(n_arms), ReviewSchedule()
    pending, due, answered, calls, now, checked = {}, [], [], [], 0.0, 0.0
    decisions = [0] * n_arms
    while (now := now + rng.expovariate(RATE)) < seconds:
        while due and due[0][0] <= now:
            _, made, wait = heapq.heappop(due)
            arm = pending.pop(made)
            answered += [(arm, made, made + wait)] if wait < math.inf else []
        checked = now if now >= checked + 0.1 else checked
        if checked == now and (schedule.is_due(len(calls), len(answered)) or monitor.has_suspects):
            schedule.note_review(len(calls), len(answered))
            arms, *rest = np.reshape(answered, (-1, 3)).T
            waiting = np.array(list(pending.values()), int), np.array(list(pending))
            monitor.review(now, decisions, waiting, (arms.astype(int), *rest))
            answered = []
            if reload:
                document, arrays = monitor.dump()
                (monitor := OverdueMonitor(n_arms)).load(json.loads(json.dumps(document)), arrays)
        best = min(set(range(n_arms)) - monitor.overdue, default=0)
        arm = rng.randrange(n_arms) if rng.random() < others else best
        if monitor.overdue and rng.random() < PROBES:
            arm = rng.choice(sorted(monitor.overdue))
        pending[now], wait = arm, delay(rng, arm, now)
        heapq.heappush(due, (now + (wait if wait < math.inf else 60), now, wait))
        decisions[arm] += 1
        calls.append((now, arm, best != 0))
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
    times, arms, diverted = route(hangs(spells, **provider), 190)
    for start, end in spells:
        assert ((arms == 0) & (times >= start) & (times < end)).sum() <= 100
        assert not diverted[(times > end + 20) & (times < end + 35)].any()
    assert not diverted[times < 40].any()


def test_a_hang_is_noticed_when_the_other_arms_were_never_played():
    times, arms, _ = route(hangs([(20, 50)]), 50, others=0)
    assert ((arms == 0) & (times >= 20)).sum() <= 100


@pytest.mark.parametrize("hanging", [0.25, 0.5, 0.8])
def test_an_arm_that_hangs_in_part_loses_traffic_until_its_timeouts_come(hanging):
    def delay(rng, arm, time):
        hung = arm == 0 and 30 <= time < 60 and rng.random() < hanging
        return TIMEOUT if hung else 0.2 * rng.lognormvariate(0, 0.5)

    times, arms, diverted = route(delay, 120)
    assert hanging * ((arms == 0) & (times >= 30) & (times < 60)).sum() <= 100
    assert not diverted[times > 90].any()


def test_a_moment_of_lost_rewards_holds_no_arm():
    times, _, diverted = route(hangs([(30, 31.5)], timeout=math.inf, arms=range(3)), 60)
    assert not diverted[times > 35].any()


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
def test_usual_silence_diverts_nothing(name):
    assert not route(HARMLESS[name], 150)[2].any()


@pytest.mark.parametrize(("n_arms", "others"), [(2, 0.5), (3, 0.0), (3, 0.02), (50, 0.02)])
def test_arms_that_go_silent_together_keep_their_traffic(n_arms, others):
    delay = hangs([(30, 90)], timeout=math.inf, arms=range(n_arms))
    assert route(delay, 100, n_arms, others)[2].sum() <= 100  # of 1,800 calls in the silence


def test_an_arm_that_becomes_slower_for_good_is_accepted():
    times, _, diverted = route(lambda rng, arm, time: 3 if arm == 0 and time > 20 else 0.1, 260)
    assert diverted.any()
    assert not diverted[times > 200].any()


def test_a_reloaded_monitor_goes_on_alike():
    delay = hangs([(10, 20)])
    assert np.array_equal(route(delay, 45), route(delay, 45, reload=True))


def test_an_overdue_arm_keeps_its_state_under_a_new_number():
    monitor, made = OverdueMonitor(3), np.arange(100.0)
    nothing = np.zeros(0, int), np.zeros(0)
    for time in made:
        answer = np.array([1]), np.array([time]), np.array([time + 0.1])
        monitor.review(time + 0.5, [0, int(time) + 1, 0], nothing, answer)
    waiting = np.ones(20, int), np.linspace(100, 105, 20)
    monitor.review(110, [0, 120, 0], waiting, (*nothing, np.zeros(0)))
    assert monitor.overdue == {1}
    monitor.remap_arms([1, 2, -1])
    assert monitor.overdue == {0}
    monitor.remap_arms([1, 2])
    assert monitor.overdue == set()


@pytest.mark.parametrize("name", ["rare rewards", "most are rewarded", "a slow arm", "batches"])
def test_usual_silence_is_seldom_reviewed(name, monkeypatch):
    reviews, review = [], OverdueMonitor.review
    monkeypatch.setattr(OverdueMonitor, "review", lambda *given: reviews.append(review(*given)))
    calls = len(route(HARMLESS[name], 300)[0])
    assert 0 < len(reviews) < calls / 100
