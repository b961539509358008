"""Several metrics: the objective, guardrails, and what a change of either keeps."""

import datetime
import random

import numpy as np
import pandas as pd
import pytest

import driftbandit as db
from tests.live.support import play, share

COSTS = {"cheap": 0.001, "fair": 0.002, "dear": 0.005}
CHEAPEST_THAT_WORKS = {"objective": {"cost": -1}, "guardrails": {"success": (0.95, None)}}


def providers(seed=0, **rates):
    rng = random.Random(seed)
    return lambda arm: {"success": rng.random() < rates.get(arm, 0.99), "cost": COSTS[arm]}


def test_new_weights_keep_what_was_learned():
    bandit, pays = (
        db.Bandit(COSTS, seed=0, objective={"success": 1}, floor=0.05),
        providers(cheap=0.6, fair=0.8),
    )
    assert share(play(bandit, pays, 3000)[-500:], "dear") > 0.8
    bandit.configure(objective={"success": 1, "cost": -1000}, floor=0)
    stats = bandit.stats()
    assert stats.arms["cheap"].probability > 0.8
    assert stats.arms["dear"].estimate == pytest.approx(0.99 - 5, abs=0.05)
    # The arm has at least 150 rewards, so its rate has a standard error of at most 0.04.
    assert stats.arms["cheap"].metrics == pytest.approx({"success": 0.6, "cost": 0.001}, abs=0.12)


@pytest.mark.parametrize(
    ("reward", "message"),
    [
        ({"sucess": 1, "cost": 0, "seconds": 1}, "no metric 'sucess'. Did you mean 'success'"),
        ({"success": 1, "cost": 0}, "reward.seconds is missing"),
        ({"success": 1, "cost": np.nan, "seconds": 1}, "reward.cost must be a number"),
        ({}, "cannot be empty"),
        (1.0, "must be a mapping of success, cost, seconds"),
    ],
)
def test_a_bad_metric_is_named_and_changes_nothing(reward, message):
    bandit, good = (
        db.Bandit(COSTS, objective={"success": 1, "cost": -20}),
        {"success": 1, "cost": 0},
    )
    first, second = bandit.choose_many(2)
    with pytest.raises(db.InputError, match=r"success is missing.*no metric 'sucess'"):
        bandit.reward(first.id, {"sucess": 1, "cost": 0})
    bandit.reward(first.id, good | {"seconds": 2})
    before = bandit.stats()
    with pytest.raises(db.InputError, match=message):
        bandit.reward(second.id, reward)
    assert bandit.stats() == before
    assert not bandit.reward(first.id, {"seconds": 2.0} | good)


def test_a_misspelt_weight_is_refused_and_a_new_metric_can_be_declared():
    bandit = db.Bandit(COSTS, objective={"success": 1})
    play(bandit, providers(), 20)
    with pytest.raises(db.InputError, match="Did you mean 'cost'"):
        bandit.configure(objective={"cots": -1})
    bandit.configure(metrics=["success", "cost", "seconds"])
    arm = play(bandit, lambda arm: providers()(arm) | {"seconds": 3}, 1)[0].arm
    assert bandit.stats().arms[arm].metrics["seconds"] == 3
    bandit.configure(objective=None)
    with pytest.raises(db.InputError, match="set objective"):
        bandit.reward(bandit.choose().id, {"success": 1})
    assert bandit.reward(bandit.choose().id, 1)


@pytest.mark.parametrize(
    "duration",
    [
        np.timedelta64(1_500_000_000, "ns"),
        np.timedelta64(1500, "ms"),
        pd.Timedelta("1.5s"),
        datetime.timedelta(seconds=1.5),
    ],
)
def test_a_duration_counts_as_seconds(duration):
    bandit = db.Bandit(["a"], expire_after=duration, clock=float)
    bandit.reward(bandit.choose().id, duration)
    assert bandit.stats().arms["a"].total == bandit.settings["expire_after"] == 1.5


@pytest.mark.parametrize(
    "value",
    [np.timedelta64(5), np.timedelta64(1, "M"), np.timedelta64("NaT"), np.datetime64(5, "ns")],
)
def test_a_duration_of_no_known_length_is_refused(value):
    bandit = db.Bandit(["a"])
    with pytest.raises(db.InputError, match="must be a number"):
        bandit.reward(bandit.choose().id, value)


def test_the_cheapest_arm_that_keeps_the_guardrail_serves():
    bandit = db.Bandit(COSTS, seed=0, **CHEAPEST_THAT_WORKS)
    made = play(bandit, providers(cheap=0.88), 6000)[1000:]
    stats = bandit.stats()
    assert share(made, "fair") > 0.85
    assert 0.01 < share(made, "cheap") < 0.1
    assert (stats.arms["cheap"].broken_guardrails, stats.guardrails_met) == (["success"], True)
    assert share(play(bandit, providers(), 6000)[-1000:], "cheap") > 0.9


def test_an_outage_is_left_at_once_and_its_end_noticed():
    bandit = db.Bandit(COSTS, seed=0, **CHEAPEST_THAT_WORKS)
    play(bandit, providers(), 2000)
    assert share(play(bandit, providers(cheap=0), 1000), "cheap") < 0.05
    assert share(play(bandit, providers(), 2000)[-1000:], "cheap") > 0.9


def test_if_all_break_it_the_least_bad_serves():
    bandit = db.Bandit(COSTS, seed=0, **CHEAPEST_THAT_WORKS)
    made = play(bandit, providers(cheap=0.3, fair=0.5, dear=0.8), 3000)
    assert share(made[1000:], "dear") > 0.8
    assert bandit.stats().guardrails_met is False


def test_the_least_bad_arm_is_left_when_it_fails():
    bandit = db.Bandit(COSTS, seed=0, **CHEAPEST_THAT_WORKS)
    play(bandit, providers(cheap=0.9, fair=0.7, dear=0.7), 10_000)
    assert share(play(bandit, providers(cheap=0, fair=0.7, dear=0.7), 1000), "cheap") < 0.1


def test_an_arm_just_inside_the_limit_serves_most_calls():
    made = []
    for seed in range(3):
        bandit = db.Bandit(COSTS, seed=seed, **CHEAPEST_THAT_WORKS)
        made += play(bandit, providers(seed, cheap=0.96), 10_000)
    assert share(made, "cheap") > 0.5


def test_a_guardrail_is_judged_for_each_segment():
    bandit, made = db.Bandit(COSTS, seed=0, **CHEAPEST_THAT_WORKS), {True: [], False: []}
    pays = {True: providers(cheap=0.5), False: providers()}
    for round in range(8000):
        segment = str(round % 4)
        is_bad = segment == "0"
        made[is_bad] += play(bandit, pays[is_bad], 1, segment=segment)
    assert share(made[True], "cheap") < 0.1
    assert share(made[False][3000:], "cheap") > 0.85
    broken = [bandit.stats(segment).arms["cheap"].broken_guardrails for segment in "01"]
    assert broken == [["success"], []]


@pytest.mark.parametrize("seed", range(4))
def test_an_outage_in_one_segment_does_not_hold_the_arm_back_in_another(seed):
    bandit, elsewhere = db.Bandit(COSTS, seed=seed, **CHEAPEST_THAT_WORKS), []
    healthy, down = providers(), providers(cheap=0)
    for round in range(1500):
        play(bandit, healthy if round < 1000 else down, 1, segment="eu")
        elsewhere += play(bandit, healthy, 1, segment="us")
    assert share(elsewhere[1000:], "cheap") > 0.9


def test_an_outage_in_all_segments_is_seen_before_each_has_its_own_evidence():
    bandit, failures = db.Bandit(COSTS, seed=0, **CHEAPEST_THAT_WORKS), 0
    healthy, down = providers(), providers(cheap=0)
    for round in range(3000):
        (decision,) = play(bandit, healthy if round < 2000 else down, 1, segment=str(round % 20))
        failures += round >= 2000 and decision.arm == "cheap"
    assert failures < 20 * 4  # no segment's own test can fire on fewer than four


@pytest.mark.parametrize("order", ["aaab", "abab", "aaaa"])
def test_an_outage_in_every_segment_shows_overall_and_warns_a_new_segment(order):
    bandit = db.Bandit(COSTS, seed=0, **CHEAPEST_THAT_WORKS)
    healthy, down = providers(), providers(cheap=0.4)
    for segment in order:
        play(bandit, down, 1000, segment=segment)
    assert bandit.stats().arms["cheap"].broken_guardrails == ["success"]
    assert bandit.probabilities(segment="new")["cheap"] <= 0.2
    for segment in order * 1500:
        play(bandit, healthy, 1, segment=segment)
    assert bandit.stats().arms["cheap"].broken_guardrails == []
    assert bandit.probabilities(segment="a")["cheap"] > 0.5


def test_an_outage_shows_while_only_known_keys_come():
    bandit = db.Bandit(COSTS, seed=0, sticky_for=3600, **CHEAPEST_THAT_WORKS)
    for pays in (providers(), providers(cheap=0)):
        for visit in range(300):
            play(bandit, pays, 1, key=visit % 100)
    assert bandit.probabilities()["cheap"] < 0.05


def test_rare_timeouts_break_a_guardrail_on_the_mean():
    bandit = db.Bandit(COSTS, seed=0, objective={"cost": -1}, guardrails={"seconds": (None, 1)})
    rng = random.Random(0)

    def pays(arm):  # the cheap arm's mean is 0.4 + 0.04 * 59.6 = 2.8
        slow = 60 if rng.random() < 0.04 else 0.4
        return {"cost": COSTS[arm], "seconds": slow if arm == "cheap" else rng.uniform(0.7, 0.9)}

    assert share(play(bandit, pays, 8000)[2000:], "cheap") < 0.15


def test_a_new_guardrail_is_judged_on_what_is_known():
    bandit = db.Bandit(COSTS, seed=0, objective={"cost": -1})
    play(bandit, providers(cheap=0.5), 500)
    bandit.configure(guardrails={"success": (0.95, None)})
    assert bandit.probabilities()["cheap"] < 0.1


def test_silence_counts_as_the_default_metrics(clock):
    silence = {"success": 0, "cost": 0.0}
    bandit = db.Bandit(["a"], objective={"success": 1}, default_reward=silence, clock=clock)
    bandit.reward_many((d.id, {"success": 1, "cost": 2}) for d in bandit.choose_many(100)[::4])
    clock.now += 3600
    assert bandit.stats().arms["a"].metrics == {"success": 0.25, "cost": 0.5}


@pytest.mark.parametrize(
    ("changes", "worth"),
    [
        ({"objective": {"success": 1, "cost": -1}}, -1),
        ({"objective": None, "default_reward": 0}, -3),
    ],
)
def test_a_reward_among_pending_decisions_outlasts_a_new_objective(changes, worth, clock):
    settings = {
        "objective": {"success": 1, "cost": -2},
        "default_reward": {"success": 0, "cost": 0},
    }
    bandit = db.Bandit(["a"], clock=clock, **settings)
    *_, sale = bandit.choose_many([{"segment": "us"}] * 50 + [{"segment": "eu"}])
    bandit.reward(sale.id, {"success": 1, "cost": 2})
    bandit.configure(**changes)
    clock.now += 30 * 86_400
    assert bandit.stats().expired == 50
    assert [bandit.stats(name).arms["a"].estimate for name in ("us", "eu")] == [0, worth]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"guardrails": {"success": (0.9, None)}}, "needs an objective"),
        ({"objective": {"x": 0}}, "not 0"),
        ({"objective": {"x": 1}, "guardrails": {"x": (2, 1)}}, "in that order"),
        ({"objective": {"x": 1}, "guardrails": {"x": 0.95}}, r"\(least, greatest\)"),
        ({"objective": {"x": 1}, "default_reward": 5}, "must be a mapping of x"),
        ({"default_reward": {"x": 1}}, "objective"),
    ],
)
def test_impossible_metrics_are_refused(settings, message):
    with pytest.raises(db.InputError, match=message):
        db.Bandit(COSTS, **settings)
