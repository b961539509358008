import json

import numpy as np
import pandas as pd
import pytest

from driftbandit.errors import InputError
from driftbandit.logs.replay import replay, replay_log
from tests.logs.simulated import collect, periods
from tests.naive.logs import fixed_policy_values

DRIFTING = periods(2000, [0.7, 0.4, 0.2], [0.2, 0.4, 0.6])


def as_frame(log):
    arms = np.array(log.arms)[log.chosen]
    columns = {"round": log.times.values, "arm": arms, "reward": log.rewards}
    return pd.DataFrame(columns | {"propensity": log.probabilities})


@pytest.fixture(scope="module")
def frame():
    return as_frame(collect(DRIFTING, "uniform", 1, seed=0)[0])


class Follower:
    """Keeps an arm until it fails, and records what it is shown."""

    def __init__(self, shown=lambda *step: None):
        self.shown = shown

    def start(self, n_arms, horizon, seed):
        self.n_arms, self.arm = n_arms, 0

    def select(self):
        return self.arm

    def update(self, arm, reward):
        self.shown(self.arm, arm, reward)
        self.arm = (arm + (reward == 0)) % self.n_arms


def test_estimates_equal_their_literal_twins():
    [log] = collect(DRIFTING[::8], "greedy", 1, seed=0)
    rows = list(zip(log.chosen, log.rewards, log.probabilities, strict=True))
    found = replay_log(log, ["uniform", "always:b"]).policies
    for policy, shares in zip(found, ([1 / 3] * 3, [0, 1, 0]), strict=True):
        for name, value in fixed_policy_values(rows, shares, memory=50).items():
            assert policy.estimates[name].value == pytest.approx(value)


@pytest.mark.parametrize("logger", ["uniform", "greedy", "forgetful"])
def test_fixed_policies_are_valued_without_bias_and_covered(logger):
    logs = collect(DRIFTING, logger, 150, seed=1, batch=20, floor=0.1)
    results = [replay_log(log, ["uniform", "always:c"], seed=i) for i, log in enumerate(logs)]
    for index, truth in enumerate([DRIFTING.mean(), DRIFTING[:, 2].mean()]):
        for name in results[0].policies[0].estimates:
            found = [result.policies[index].estimates[name] for result in results]
            values = np.array([estimate.value for estimate in found])
            assert abs(values.mean() - truth) < 3.5 * values.std() / len(values) ** 0.5, name
            assert np.mean([e.low <= truth <= e.high for e in found]) >= 0.9, name
            assert np.mean([e.high - e.low for e in found]) < 6 * values.std(), name


def test_uniform_play_is_worth_a_half_when_half_the_arms_always_pay():
    [log] = collect(periods(3000, [1, 0] * 5), "uniform", 1, seed=0)
    assert replay_log(log, ["uniform"]).policies[0].value == pytest.approx(0.5, abs=0.005)


def test_a_forgetting_policy_wins_under_drift_and_the_pace_is_told(frame):
    result = replay(frame, ["sw-ucb:window=100", "uniform"])
    forgetting, uniform = result.policies
    assert forgetting.low > uniform.high
    assert forgetting.gain.low > 0
    assert forgetting.learned_from == pytest.approx(2000 / 3, rel=0.05)
    assert f"{2000 / forgetting.learned_from:.1f} times as fast" in result.notes[0]
    assert json.loads(json.dumps(result.to_dict()))["policies"][0]["value"] == forgetting.value


def test_the_frame_has_a_row_for_each_estimate(frame):
    result = replay(frame, ["uniform", "sw-ucb"])
    values = result.to_frame().set_index(["policy", "estimator"])["value"]
    assert values.to_dict() == {
        (policy.name, estimator): estimate.value
        for policy in result.policies
        for estimator, estimate in policy.estimates.items()
    }


def test_a_learner_sees_exactly_the_rows_that_match_it(frame):
    shown, expected, arm = [], [], 0
    replay(frame, [Follower(lambda *step: shown.append(step))], runs=1)
    for name, reward in zip(frame["arm"], frame["reward"], strict=True):
        if name == "abc"[arm]:
            expected.append((arm, arm, reward))
            arm = (arm + (reward == 0)) % 3
    assert shown[: len(expected)] == expected  # the runs in the fitted worlds follow


def test_missing_probabilities_are_never_assumed():
    [log] = collect(DRIFTING.repeat(3, axis=0), "greedy", 1, seed=0, floor=0.3)
    bare = as_frame(log).drop(columns="propensity")
    with pytest.raises(InputError, match=r"--uniform.*--estimate-probabilities"):
        replay(bare, ["uniform"])
    declared = replay(bare, ["uniform"], uniform=True)
    assert declared.probabilities == "uniform"
    assert ("not uniform" in declared.notes[0], declared.ranking) == (True, [])
    estimated = replay(bare, ["uniform"], estimate_probabilities=True)
    assert estimated.probabilities == "estimated"
    assert estimated.policies[0].low < DRIFTING.mean() < estimated.policies[0].high


def test_a_period_without_support_is_named(frame):
    gappy = frame[(frame["arm"] != "b") | (frame["round"] < 1000)]
    result = replay(gappy, ["always:b"])
    assert "'b' has no support from 10" in result.notes[0]
    assert "always:b is not ranked: about 40% of what it plays" in result.notes[1]
    assert result.policies[0].unsupported == pytest.approx(0.4, abs=0.05)


def test_intervals_allow_for_arms_that_the_log_gave_no_chance():
    for log in collect(DRIFTING, "thompson", 10, seed=0, batch=20):
        [policy] = replay_log(log, ["uniform"]).policies
        assert all(e.low < DRIFTING.mean() < e.high for e in policy.estimates.values())


def test_rows_of_one_time_may_come_in_any_order_or_aggregated(frame):
    daily = frame.assign(round=frame["round"] // 100).drop(columns="propensity")
    totals = daily.groupby(["round", "arm"])["reward"].agg(trials="size", successes="sum")
    results = [
        replay(log, [Follower()], uniform=True, runs=1).policies
        for log in (daily, daily.sort_values("reward"), totals)
    ]
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize(
    ("policies", "options", "message"),
    [
        (["always:z"], {}, "no arm 'z'"),
        (["unifrom"], {}, "Did you mean 'uniform'"),
        (["uniform"], {"uniform": True, "probability": "propensity"}, "only one of"),
        (["uniform"], {"context": ["round"]}, "none of these policies reads a context"),
        (["uniform"], {"context": ["reward"]}, "not known before"),
    ],
)
def test_refusals(frame, policies, options, message):
    with pytest.raises(InputError, match=message):
        replay(frame, policies, **options)


def test_a_contextual_policy_learns_from_a_categorical_column():
    rng = np.random.default_rng(0)
    device, arm = rng.choice(["phone", "desk"], 3000), rng.choice(["a", "b"], 3000)
    reward = rng.random(3000) < np.where((device == "phone") == (arm == "a"), 0.8, 0.2)
    log = {"round": np.arange(3000), "device": device, "arm": arm, "reward": reward}
    result = replay(log, ["lin-ucb", "always:a"], context="device", uniform=True, runs=2)
    assert [policy.value for policy in result.policies] == pytest.approx([0.78, 0.5], abs=0.04)
    with pytest.raises(InputError, match="--context"):
        replay(log, ["lin-ucb"], uniform=True)


def latencies_with_a_late_arm():
    rng, rounds = np.random.default_rng(0), np.arange(4000)
    offered = np.where(rounds < 2000, 2, 3)
    arms = rng.integers(offered)
    latency = rng.normal(np.array([120, 150, 250])[arms], 15)
    names = np.array(["fast", "mid", "slow"])[arms]
    return {"round": rounds, "arm": names, "latency": latency, "probability": 1 / offered}


def test_an_arm_that_came_late_gives_no_value_outside_what_the_arms_earned():
    policies = ["sw-ucb:window=500", "uniform", "always:slow", "always:fast"]
    result = replay(latencies_with_a_late_arm(), policies, reward="latency", minimize=True, runs=2)
    costs = [-estimate.value for p in result.policies for estimate in p.estimates.values()]
    assert 117 < min(costs) <= max(costs) < 253  # each arm's mean has an error under 0.6
    _, uniform, slow, _ = result.policies
    assert (-uniform.value, -slow.value) == pytest.approx((135 / 2 + 520 / 6, 250), abs=3)
    assert [policy.rank for policy in result.policies] == [2, 3, None, 1]


def test_no_winner_is_named_while_a_policy_that_cannot_be_valued_may_be_better(frame):
    gappy = frame[(frame["arm"] != "c") | (frame["round"] < 1000)]
    gappy = gappy.assign(propensity=np.where(gappy["round"] < 1000, 1 / 3, 1 / 2))
    result = replay(gappy, ["always:a", "always:c"])
    assert ([p.name for p in result.ranking], result.winner) == (["always:a"], None)
    assert result.sentences[0] == "The log names no winner."


def test_a_winner_must_be_clear(frame):
    early = frame[frame["round"] < 1000]
    assert replay(early, ["always:b", "always:a"]).to_dict()["winner"] == "always:a"
    assert replay(frame, ["always:b", "always:c"]).winner is None


def test_a_greedy_log_never_makes_a_worse_arm_the_winner():
    for log in collect(periods(5000, [0.3, 0.5, 0.6]), "thompson", 20, seed=0, batch=20):
        assert replay_log(log, ["always:a", "always:b", "always:c"]).winner in (None, "always:c")
