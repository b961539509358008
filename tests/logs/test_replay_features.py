"""Replay with available arms, segments, keys, summed rows, costs and skewed rewards."""

import json
from dataclasses import replace

import numpy as np
import pytest

from driftbandit.errors import InputError
from driftbandit.logs.decisions import single_decisions, with_probabilities
from driftbandit.logs.dependence import assignments
from driftbandit.logs.model import fit_models
from driftbandit.logs.replay import replay_log
from tests.logs.simulated import collect, periods
from tests.logs.test_replay import Follower
from tests.logs.worlds import REWARDS, log_of, played, returning, segmented, step, summed
from tests.naive import logs as naive

MEANS = np.tile([100.0, 110, 120], (2000, 1))
# Of 60 intervals at 95%, fewer than 52 cover with a chance of 0.3%.
LOGS, LEAST = 60, 52


def covered(logs, policy, truth):
    found = [replay_log(log, [policy]).policies[0] for log in logs]
    return sum(policy.low <= truth <= policy.high for policy in found)


@pytest.mark.parametrize("kind", REWARDS)
def test_intervals_cover_on_skewed_rewards(kind):
    rng = np.random.default_rng(0)
    logs = [played(rng, REWARDS[kind](rng, MEANS), explore=0.3) for _ in range(LOGS)]
    assert covered(logs, "always:a", 100) >= LEAST


def test_a_keys_visits_are_one_sample():
    rng = np.random.default_rng(0)
    logs = [returning(rng, MEANS) for _ in range(LOGS)]
    assert covered(logs, "always:a", 100) >= LEAST
    assert covered([replace(log, keys=None) for log in logs], "always:a", 100) < LEAST
    result = replay_log(logs[0], [Follower()], runs=1)
    users = len(set(logs[0].keys))
    assert result.policies[0].learned_from == pytest.approx(users / 3, abs=3 * (users / 4.5) ** 0.5)
    assert result.logged.effective_samples < users


def test_a_repeat_visit_follows_its_keys_latest_draw():
    chosen, keys = np.array([0, 1, 0, 0, 0, 1, 1]), np.array([5, 6, 5, 5, 5, -1, -1])
    log = log_of(chosen, np.arange(7), keys=keys, visits=np.array([1, 2, 2, 1, 2, 1, 1]))
    draws, origins = assignments(log)
    assert (origins.tolist(), draws.rewards.tolist()) == ([0, 1, 0, 2, 2, 3, 4], [1, 1, 3.5, 5, 6])
    assert assignments(log_of(np.array([0, 0, 1]), np.zeros(3), keys=np.zeros(3, int)))[1] is None


@pytest.mark.parametrize("kind", ["latency", "revenue"])
def test_intervals_cover_on_summed_rows(kind):
    rng = np.random.default_rng(0)
    rows = [summed(played(rng, REWARDS[kind](rng, MEANS)), 10) for _ in range(LOGS)]
    logs = [with_probabilities(single_decisions(log, 0), True, False)[0] for log in rows]
    assert logs[0].rewards.sum() == pytest.approx(rows[0].rewards.sum())
    assert covered(logs, "always:a", 100) >= LEAST


def test_split_trials_have_about_the_noise_of_the_real_ones():
    rng = np.random.default_rng(0)
    log = played(rng, REWARDS["latency"](rng, np.full((20_000, 2), 100.0)))
    # Each arm's deviation comes from a median of 99 differences, with a standard error of 13%.
    assert single_decisions(summed(log, 100), 0).rewards.std() == pytest.approx(66, rel=0.3)


def test_one_period_of_sums_is_too_thin():
    rng = np.random.default_rng(0)
    log = single_decisions(summed(played(rng, REWARDS["latency"](rng, MEANS)), 1), 0)
    assert (
        "cannot value" in replay_log(with_probabilities(log, True, False)[0], ["uniform"]).verdict
    )


def test_fractional_successes_keep_their_sum():
    log = replace(log_of(np.array([0, 1]), np.array([12.5, 3.0])), trials=np.array([13.0, 20]))
    split = single_decisions(log, 0)
    assert np.bincount(split.chosen, split.rewards).tolist() == [12.5, 3]
    assert np.bincount(split.chosen).tolist() == [13, 20]


@pytest.fixture(scope="module")
def limited():
    """The best arm, c, is on offer in a third of the rows."""
    rng, sets = np.random.default_rng(0), np.array([[True, True, True], [True, True, False]])
    available = (rng.random(6000) > 1 / 3).astype(np.int32)
    chosen = (rng.random(6000) * (3 - available)).astype(np.int32)
    rewards = rng.random(6000) < np.array([0.1, 0.5, 0.9])[chosen]
    return log_of(chosen, rewards, 1 / (3 - available), available=available, arm_sets=sets)


def test_a_policy_plays_only_the_available_arms(limited):
    found = replay_log(limited, ["uniform", "always:c", "thompson", Follower()], runs=2).policies
    truths = [0.5 / 3 + 0.3 * 2 / 3, 0.9 / 3 + 0.3 * 2 / 3, 0.9 / 3 + 0.5 * 2 / 3]
    # The standard errors are under 0.01.
    assert [policy.value for policy in found[:3]] == pytest.approx(truths, abs=0.03)
    assert [policy.unsupported for policy in found] == [0] * 4


def test_probabilities_that_are_not_logged_allow_for_the_available_arms(limited):
    bare = replace(limited, probabilities=None)
    declared = with_probabilities(bare, True, False)[0]
    assert (declared.probabilities == limited.probabilities).all()
    assert len(declared.notes) == 1
    estimated = with_probabilities(bare, False, True)[0].probabilities
    assert np.median(estimated[limited.chosen == 2]) == pytest.approx(1 / 3, abs=0.04)


def test_a_policy_learns_each_segment():
    means = np.tile([[0.8, 0.2], [0.2, 0.8]], (4000, 1, 1))
    log = segmented(np.random.default_rng(0), means, explore=1)
    apart, blind = (
        replay_log(each, ["thompson"], runs=2).policies[0].value
        for each in (log, replace(log, segments=None))
    )
    assert (apart, blind) == pytest.approx((0.8, 0.5), abs=0.035)  # standard errors of 0.01


def test_a_contextual_policy_is_shown_each_arms_features():
    rng = np.random.default_rng(0)
    sets = [{"a": {"sale": s, "kind": "x"}, "b": {"sale": 1 - s, "kind": "y"}} for s in (1, 0)]
    on_sale, chosen = rng.integers(2, size=(2, 3000)).astype(np.int32)
    rewards, texts = (
        rng.random(3000) < 0.2 + 0.6 * (chosen == on_sale),
        tuple(map(json.dumps, sets)),
    )
    log = log_of(chosen, rewards, np.full(3000, 0.5), arm_features=on_sale, arm_feature_sets=texts)
    assert replay_log(log, ["lin-ucb"], runs=1).policies[0].value == pytest.approx(0.8, abs=0.05)
    with pytest.raises(InputError, match="is not JSON of the form"):
        replay_log(replace(log, arm_feature_sets=("[1]", "{}")), ["lin-ucb"])


def test_a_learner_is_valued_at_full_speed_from_a_greedy_log():
    means = periods(6000, [0.6, 0.4, 0.3])
    truth = naive.live_value(Follower(), means, runs=5)
    logs = collect(means, "greedy", 6, seed=0, batch=20)
    found = [replay_log(log, ["sw-ucb:window=500", Follower()], runs=2).policies for log in logs]
    window = naive.live_value("sw-ucb:window=500", means, runs=5)
    # A log's estimate has a standard error under 0.03, so the mean of six is within 0.035.
    assert np.mean([[p.value for p in each] for each in found], axis=0) == pytest.approx(
        [window, truth], abs=0.035
    )
    assert np.mean([each[0].value - each[0].correction for each in found]) < window - 0.05
    assert sum(each[0].low < window < each[0].high for each in found) >= 5


def test_the_fitted_world_pays_real_rewards_of_the_same_arm_and_stretch():
    rng = np.random.default_rng(0)
    log = played(rng, REWARDS["latency"](rng, step(2000, 1000, [100, 150], [900, 150])))
    model = fit_models(log)[0]
    for row, arm, rows in (10, 0, slice(1000)), (1500, 0, slice(1000, None)), (10, 1, slice(None)):
        real = log.rewards[rows][log.chosen[rows] == arm]
        drawn = [model.draw(row, arm, (i + 0.5) / len(real)) for i in range(len(real))]
        assert (drawn, model.mean(row, arm)) == (pytest.approx(real), pytest.approx(real.mean()))
