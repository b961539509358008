import numpy as np
import pytest

import driftbandit as db
from driftbandit.kernel import unpack
from driftbandit.policies.learner import Problem
from driftbandit.policies.rules import batch_thompson
from driftbandit.simulation.policy_setup import PolicySetup
from tests.naive import batch_thompson as naive

PROMISED = 0.04 + 0.01  # of its chances, and four standard errors of the twin's


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("pooled", [False, True])
def test_it_equals_its_twin_when_rewards_come_late(pooled, seed):
    policy = db.BatchThompson(period=20, memory=60, floor=0.1, pooled=pooled)
    learner, rng = policy.build(Problem(3, 200, seed)), np.random.default_rng(seed)
    waiting, heard = [], []
    for round in range(160):
        arm = learner.select()
        waiting.append((round, arm, rng.random() * (0.3, 1)[round // 20 % 2] * (0.8, 1, 0.9)[arm]))
        if rng.random() < 0.8:
            made, played, reward = waiting.pop(rng.integers(len(waiting)))
            learner.learn(played, reward, 1.0, made, learner.context)
            heard.append((made // 20, played, reward))
        learner.played(arm)
    effects, errors = naive.estimates(heard, 3, 7, 3, pooled)
    assert learner.effects == pytest.approx(effects, rel=1e-3)
    assert learner.errors == pytest.approx(errors, rel=1e-3)
    assert learner.weights == pytest.approx(naive.shares(effects, errors, 0.1), abs=PROMISED)


def test_on_traffic_it_counts_by_the_clock_and_takes_silence_for_zero():
    world = db.scenario("cycles", horizon=3000, delay="20h")
    site = PolicySetup("batch-thompson:period=48,memory=96", world).site(0, 0)
    periods = (world.schedule.times // (48 * 3600)).astype(int)
    site.play((made := int(periods.searchsorted(5))) + 1)
    visits, learner = site.visits, site._parts[1]
    known = visits.rewards * (visits.reported < visits.times[made])
    heard = list(zip(periods, visits.arms, known, strict=True))[:made]
    effects, _ = naive.estimates(heard, 4, 4, 2, pooled=False)
    assert unpack(learner).effects == pytest.approx(effects, rel=1e-3)


def test_only_pooled_means_are_misled_by_a_busy_period():
    def leader(pooled):
        learner = db.BatchThompson(period=10**6, pooled=pooled).build(Problem(2, 100))
        for period, cells in enumerate([[(9000, 900), (1000, 120)], [(1000, 20), (9000, 216)]]):
            for arm, (count, total) in enumerate(cells):
                learner.add(arm, period, count, total, total)
            learner.end_period(period + 1, 1)
        return learner.weights.argmax()

    assert (leader(pooled=True), leader(pooled=False)) == (0, 1)


def test_joining_the_oldest_periods_keeps_pooled_means(monkeypatch):
    def effects():
        learner = db.BatchThompson(period=5, memory=40, pooled=True).build(Problem(2, 100))
        for round in range(100):
            learner.update(round % 2, float(round % 3 == 0 or round < 30 * (round % 2)))
        return learner.effects

    whole = effects()
    monkeypatch.setattr(batch_thompson, "MOST_PERIODS", 4)
    joined = effects()
    assert joined[1] / joined[0] == pytest.approx(whole[1] / whole[0], rel=0.005)
