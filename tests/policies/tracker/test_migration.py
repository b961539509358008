"""States of earlier versions keep their best arm, and play on as well as an unbroken learner."""

from pathlib import Path

import numpy as np
import pytest

import driftbandit as db
from driftbandit.policies.learner import Problem
from tests.policies.tracker.formats.archive import MEANS, rewards

VERSIONS = range(1, db.Tracker.state_version)


def archived(policy, version, kind):
    with np.load(Path(__file__).parent / "formats" / f"{policy.name}-{version}-{kind}.npz") as file:
        return dict(file)


def migrated(policy, version, kind, features=0, seed=0):
    arrays = archived(policy, version, kind)
    learner = policy.migrate(version, arrays, Problem(3, 10**6, 0, features))
    learner.rng = policy.build(Problem(3, 1, seed, features)).rng
    assert learner.rounds == 5000
    return policy.running(learner)


def regret(learner, kind, features, seed):
    rng, lost = np.random.default_rng(seed), 0.0
    for row in rewards(kind, rng):
        arm = learner.select(rng.random(features) if features else None)
        learner.update(arm, row[arm])
        lost += MEANS.max() - MEANS[arm]
    return lost


@pytest.mark.parametrize(
    ("policy", "version", "kind", "features"),
    [
        *((db.Tracker(), v, kind, 0) for v in VERSIONS for kind in ("coins", "latencies")),
        (db.LinearTracker(), 1, "latencies", 1),
    ],
)
def test_a_state_keeps_its_best_arm_and_plays_on(policy, version, kind, features):
    ours, unbroken = [], []
    for seed in range(1, 6):
        learner = migrated(policy, version, kind, features, seed)
        assert learner.probabilities([0.5] * features).argmax() == 1
        ours.append(regret(learner, kind, features, seed))
        learner = policy.start(3, seed=seed, n_features=features)
        regret(learner, kind, features, 0)
        unbroken.append(regret(learner, kind, features, seed))
    assert np.mean(ours) <= 1.5 * np.mean(unbroken) + 5


@pytest.mark.parametrize(("kind", "truth"), [("coins", MEANS), ("latencies", 100 * MEANS - 100)])
@pytest.mark.parametrize("version", VERSIONS)
def test_a_state_keeps_its_estimates(version, kind, truth):
    beliefs = migrated(db.Tracker(), version, kind).beliefs()
    assert (beliefs.low < truth).all()
    assert (truth < beliefs.high).all()
    assert beliefs.high[1] - beliefs.low[1] < 0.5 * np.ptp(truth)


@pytest.mark.parametrize("version", VERSIONS[1:])
def test_a_state_keeps_the_weight_of_each_kind_of_change(version):
    models = archived(db.Tracker(), version, "coins")["estimator.models"][0]
    beliefs = migrated(db.Tracker(), version, "coins").beliefs()
    assert beliefs.common_swing == pytest.approx(models["weight"] @ (models["gain"] > 0))


@pytest.mark.parametrize("version", VERSIONS)
def test_a_state_with_one_value_so_far_goes_on_to_learn(version):
    learner = migrated(db.Tracker(), version, "constant")
    assert learner.beliefs().mean == pytest.approx(7)
    for _ in range(300):
        arm = learner.select()
        learner.update(arm, 7.0 + (arm == 2))
    assert learner.beliefs().mean.argmax() == 2


@pytest.mark.parametrize("policy", [db.Tracker(), db.LinearTracker()])
def test_an_unknown_version_is_left_to_be_replayed(policy):
    assert policy.migrate(99, {}, Problem(3, 1)) is None
