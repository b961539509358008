"""What a bandit keeps through new settings, deploys, copies and wrong clocks."""

import copy
import csv
import json
import math
import pickle
import random
from datetime import UTC, datetime

import numpy as np
import pytest

import driftbandit as db
from tests.live.support import play

ARMS = ["red", "blue", "green"]
RATES = {"red": 0.7, "blue": 0.5, "green": 0.3}


def coins(seed=0):
    rng = random.Random(seed)
    return lambda arm: rng.random() < RATES[arm]


@pytest.mark.parametrize("policy", ["tracker", "d-thompson", "sw-ucb"])
def test_a_rebuilt_learner_loses_little(policy):
    regrets = np.zeros(2)
    for seed in range(3):
        play(unbroken := db.Bandit(ARMS, policy, seed), coins(seed), 8000)
        (rebuilt := copy.copy(unbroken))._journal.state.learning.restart()
        for place, bandit in enumerate((unbroken, rebuilt)):
            regrets[place] += sum(0.7 - RATES[d.arm] for d in play(bandit, coins(9), 5000)) / 3
    assert regrets[1] <= 1.5 * regrets[0] + 5


@pytest.mark.parametrize(
    ("policy", "change", "restarts"),
    [
        ("tracker", {"reward_range": (0, 5)}, False),
        ("tracker", {"expire_after": 9, "max_pending": 9, "floor": 0.1}, False),
        ("tracker", {"round_seconds": 1, "holdout": 0.1, "shares": {"red": (0, 0.5)}}, False),
        ("tracker", {"features": {"x": "number"}, "sticky_for": 5, "policy": "tracker"}, False),
        ("tracker", {"minimize": True}, True),
        ("sw-ucb", {"reward_range": (0, 5)}, True),
        ("sw-ucb", {"horizon": 500}, True),
    ],
)
def test_a_setting_restarts_only_a_learner_that_depends_on_it(policy, change, restarts, uncompiled):
    play(bandit := db.Bandit(ARMS, policy, 0), coins(), 50)
    before = bandit.stats().arms["red"].estimate
    bandit.configure(**change)
    assert (bandit._journal.state.learning.pool.learner.started > 0) == restarts
    assert restarts or bandit.stats().arms["red"].estimate == pytest.approx(before)


def test_a_restarted_program_chooses_what_a_conflict_leads_to(store):
    def start(**options):
        return db.Bandit(ARMS, store=store, shares={"green": (0, 0.5)}, floor=0.01, **options)

    play(bandit := start(), coins(), 30)
    bandit.remove_arm("green")
    bandit.add_arm("pink")
    bandit.configure(floor=0.1, expire_after=5)
    with pytest.raises(db.Conflict, match=r"on_conflict='stored'.*on_conflict='update'"):
        start()
    assert start(on_conflict="stored").settings == bandit.settings
    with pytest.raises(db.InputError, match="no arm 'grey'"):
        start(on_conflict="update", holdout=0.1, baseline="grey")
    assert list(bandit.stats().arms) == ["red", "blue", "pink"]
    start(on_conflict="update")
    assert (list(bandit.stats().arms), bandit.stats().decisions) == (ARMS, 30)
    assert (start().settings["floor"], bandit.settings["expire_after"]) == (0.01, 5)
    with pytest.raises(db.InputError, match="Did you mean 'update'"):
        start(on_conflict="updat")


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda b: pickle.loads(pickle.dumps(b))]
)
def test_a_copy_is_independent_and_a_stored_bandit_has_none(duplicate, sqlite):
    play(bandit := db.Bandit(ARMS, seed=0), coins(), 100)
    waiting, other = bandit.choose(), duplicate(bandit)
    assert other.stats() == bandit.stats()
    assert other.reward(waiting.id, 1)
    assert (bandit.stats().pending, other.stats().pending) == (1, 0)
    with pytest.raises(db.InputError, match="stored bandit cannot be copied"):
        duplicate(db.Bandit(ARMS, store=sqlite))


@pytest.mark.parametrize("reading", [1.8e12, math.inf, -math.inf, math.nan])
def test_an_impossible_time_is_refused(reading, clock, sqlite):
    for place in ({}, {"store": sqlite}):
        clock.now = reading
        with pytest.raises(db.InputError, match="not a time in seconds"):
            db.Bandit(ARMS, clock=clock, **place)
        clock.now = 1.8e9
        bandit = db.Bandit(ARMS, clock=clock, **place)
        waiting, clock.now = bandit.choose(), reading
        for call in (bandit.choose, bandit.stats, bandit.reset_clock):
            with pytest.raises(db.InputError, match="not a time in seconds"):
                call()
        clock.now = 1.8e9 + 1
        assert bandit.reward(waiting.id, 1)


def test_a_clock_that_was_a_year_ahead_can_be_reset(clock):
    settings = {"round_seconds": 1, "default_reward": 0, "sticky_for": 60, "expire_after": 60}
    bandit = db.Bandit(ARMS, seed=0, clock=clock, **settings)
    play(bandit, coins(), 300)
    clock.now += 3e7
    first = [bandit.choose(key=n).arm for n in range(20)]
    clock.now -= 3e7
    bandit.reset_clock()
    assert [bandit.choose(key=n).arm for n in range(20)] == first
    clock.now += 61
    assert bandit.stats().expired == 40
    assert max(bandit.timeline().times) <= clock.now


def test_the_export_shows_every_feature_and_takes_a_period(store, clock, tmp_path):
    settings = {"objective": {"sales": 2}, "sticky_for": 99, "holdout": 0.5, "seed": 0}
    bandit = db.Bandit(ARMS, store=store, clock=clock, **settings)
    bandit.choose()
    start = clock.now = clock.now + 10
    bandit.choose(key="ann")
    first, second, _ = bandit.rank(3, {"key": "brass"}, fallback=True, segment="eu", key="ann")
    bandit.cancel(bandit.choose().id)
    clock.now += 5
    bandit.reward(second.id, {"sales": 3, "seconds": 1})
    bandit.adjust(second.id, {"sales": -1}, idempotency_key="refund")
    bandit.choose()
    bandit.export(path := tmp_path / "log.csv", datetime.fromtimestamp(start, UTC), clock.now)
    visit, again, fallback = csv.DictReader(path.read_text().splitlines())
    assert (visit["key"], visit["visit"], again["visit"]) == (again["key"], "1", "2")
    assert "ann" not in path.read_text()
    assert (again["id"], again["context.key"], again["segment"]) == (first.id, "brass", "eu")
    numbers = [fallback[name] for name in ("position", "reward", "metric.sales", "metric.seconds")]
    assert list(map(float, numbers)) == [2, 4, 2, 1]
    assert float(fallback["probability"]) == second.probability
    assert sorted([*json.loads(fallback["available"]), first.arm]) == sorted(ARMS)
    assert datetime.fromisoformat(fallback["reward_time"]).timestamp() == clock.now
    bandit.reward(first.id, {"sales": 5, "seconds": 2})
    bandit.export(path)
    arms = (
        db.Bandit(ARMS, objective={"sales": 1}, default_reward=None, warm_start=path).stats().arms
    )
    assert arms[first.arm].metrics == {"sales": 5, "seconds": 2}
    assert arms[second.arm].metrics == {}  # a fallback is no trial


def test_a_policy_for_study_names_its_practical_form(uncompiled):
    with pytest.warns(UserWarning, match="for study.*Use adswitch-practical"):
        db.Bandit(ARMS, "adswitch")


@pytest.mark.parametrize("metric", ["MAE", "R2"])
def test_river_finds_a_model_that_starts_untrained(metric):
    from river import linear_model, metrics, model_selection, optim, preprocessing

    from driftbandit.live.river import RiverPolicy

    models = [linear_model.LinearRegression(optim.SGD(0.02), intercept_lr=r) for r in (0, 0.1)]
    selector = model_selection.BanditRegressor(
        models, getattr(metrics, metric)(), RiverPolicy(seed=1)
    )
    pipeline = preprocessing.StandardScaler() | selector
    rng = random.Random(0)
    for _ in range(1000):
        pipeline.learn_one({"x": (x := rng.gauss(0, 1))}, 40 + x)
    assert selector.policy._counts[1] > 800
    assert selector.policy._counts[0] >= 31  # √1000
    assert copy.copy(selector.policy)._bandit is not selector.policy._bandit


def test_river_can_select_models_and_copy_the_policy():
    from river import dummy, linear_model, metrics, model_selection, stats

    from driftbandit.live.river import RiverPolicy

    rng = random.Random(0)
    regressors = [dummy.StatisticRegressor(stats.Mean()), linear_model.LinearRegression()]
    classifiers = [dummy.NoChangeClassifier(), linear_model.LogisticRegression()]
    for selector, target in [
        (model_selection.BanditRegressor(regressors, metrics.MAE(), RiverPolicy(seed=0)), float),
        (
            model_selection.BanditClassifier(classifiers, metrics.Accuracy(), RiverPolicy(seed=0)),
            lambda x: x > 0,
        ),
    ]:
        for model in selector.models:
            for _ in range(300):
                model.learn_one({"x": (x := rng.gauss(0, 1))}, target(x))
        for _ in range(500):
            selector.learn_one({"x": (x := rng.gauss(0, 1))}, target(x))
        for policy in (copy.deepcopy(selector.policy), pickle.loads(pickle.dumps(selector.policy))):
            assert policy._counts[1] > 400
            assert policy.pull([0, 1]) == 1
