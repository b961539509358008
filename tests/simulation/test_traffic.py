"""Scenarios in real time."""

from dataclasses import replace

import numpy as np
import pytest

import driftbandit as db
from driftbandit.policies.registry import as_policy
from driftbandit.scenarios.builtin import scenario
from driftbandit.simulation.traffic import CalledBandit, CompiledBandit
from driftbandit.simulation.visits import visits_of


def arms_shown(kind, policy, world, **settings):
    visits = visits_of(world.world(1), world.schedule, 2)
    site = kind(as_policy(policy), world, visits, 3, **settings)
    site.play(world.horizon)
    return site.visits.arms


@pytest.mark.parametrize(
    ("policy", "name", "reporting"),
    [
        ("tracker", "cycles", {}),
        ("tracker", "nightly", {}),
        ("tracker", "nightly-orders", {}),
        ("tracker", "headlines:seed=1", {}),
        ("tracker", "broken-checkout", {"delay": 0, "silent": False}),
        ("tracker", "cycles:minimize=true", {"silent": False}),
        ("sw-ucb", "novelty", {}),
        ("sw-ucb", "nightly:minimize=true", {}),
    ],
)
def test_it_shows_the_very_arms_that_a_live_bandit_shows(policy, name, reporting):
    world = scenario(name, horizon=6000)
    world.schedule = replace(world.schedule, **reporting)
    simulated, live = (arms_shown(kind, policy, world) for kind in (CompiledBandit, CalledBandit))
    assert len(np.unique(live)) > 1
    assert np.flatnonzero(simulated != live)[:1].tolist() == []


def test_so_does_a_test_that_is_to_decide():
    world = scenario("broken-checkout", horizon=5000)
    simulated, live, earning = (
        arms_shown(kind, "tracker", world, goal=goal).tolist()
        for kind, goal in (
            (CompiledBandit, "decide"),
            (CalledBandit, "decide"),
            (CompiledBandit, "earn"),
        )
    )
    assert simulated == live != earning


def test_outcomes_come_once_in_order_and_never_early():
    world = scenario("cycles", horizon=3000, delay="5h")
    visits, heard = visits_of(world.world(0), world.schedule, 0), []
    while visits.count < world.horizon:
        if (visit := visits.report()) < 0:
            visits.serve(0)
        else:
            heard.append(visit)
            assert visits.times[visit] < visits.now < visits.times[visits.count]
    due = np.flatnonzero((visits.rewards > 0) & (visits.reported < visits.times[-1]))
    assert heard == sorted(due, key=visits.reported.__getitem__)
    assert len(heard) > 50


def test_policies_meet_the_same_draws_on_any_number_of_threads():
    world, policies = scenario("nightly-orders", horizon=4000), ["tracker", "batch-thompson"]
    one, two = (db.simulate(world, policies, runs=3, trace=True, jobs=jobs) for jobs in (1, 2))
    (arms, rewards), (other_arms, other_rewards) = one[0].trace, one[1].trace
    is_same = arms == other_arms
    assert 0.1 < is_same.mean() < 0.9
    assert (rewards == other_rewards)[is_same].all()
    means = world.means.repeat(world.pulls, axis=0)
    gaps = means.max(axis=1) - means[np.arange(4000), arms]
    assert one[0].regrets == pytest.approx(gaps.sum(axis=1))
    assert [o.regrets.tolist() for o in one.policies] == [o.regrets.tolist() for o in two.policies]


@pytest.mark.parametrize("policy", ["tracker", "batch-thompson"])
def test_only_stories_that_are_up_are_shown(policy):
    world = scenario("headlines:seed=2", horizon=4000)
    result = db.simulate(world, policy, runs=1, trace=True)
    first, end = world.schedule.lifetimes[result[0].trace.arms[0]].T
    assert ((first <= np.arange(4000)) & (np.arange(4000) < end)).all()
    assert result.best_fixed_arm is None


def test_a_policy_in_plain_python_plays_too():
    class Second:
        def start(self, n_arms, horizon, seed):
            pass

        def select(self):
            return 1

        def update(self, arm, reward):
            pass

    [outcome] = db.simulate(scenario("novelty", horizon=1000), [Second()], runs=1).policies
    assert not outcome.compiled
    assert outcome.shares[:, 1].mean() > 0.95  # a live bandit gives the others its floor


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("cycles", {"delay": 5}, "is in real time, so give a delay such as 6h"),
        ("cycles", {"delay": "6 weeks"}, "such as 45s, 10m, 6h or 2d"),
        ("cycles", {"delay": "31d"}, "up to 30d"),
        ("cycles", {"batch": "weekly"}, "must be nightly"),
        ("cycles", {"policies": "adapt-eve"}, "needs each reward at once"),
        ("besson-1", {"delay": "1h"}, "has no dates"),
        ("headlines", {"minimize": True}, "come and go"),
    ],
)
def test_what_cannot_be_played_is_refused(name, options, message):
    with pytest.raises(db.InputError, match=message):
        db.simulate(scenario(name, horizon=2000), **options)
