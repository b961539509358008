"""Segments learn apart where they differ, and together where they do not. Also arms' features."""

import random

import numpy as np
import pytest

import driftbandit as db
from driftbandit.live.learning.pooling import SPREADS, Differences
from tests.live.support import share

ARMS = ["a", "b", "c"]


def traffic(bandit, rate, segments, rounds, seed=0):
    """The decisions by segment."""
    rng, made = random.Random(seed), {segment: [] for segment in segments}
    for _ in range(rounds):
        segment = rng.choice(segments)
        made[segment].append(decision := bandit.choose(segment=segment))
        bandit.reward(decision.id, rng.random() < rate(segment, decision.arm))
    return made


@pytest.mark.parametrize("policy", ["tracker", "d-thompson", "sw-ucb"])
def test_each_segment_finds_its_own_best_arm(policy):
    bandit = db.Bandit(ARMS, policy, 0)
    made = traffic(bandit, lambda segment, arm: 0.7 if segment == arm else 0.3, ARMS, 4500)
    assert sorted(bandit.segments) == ARMS
    for segment in ARMS:
        stats = bandit.stats(segment=segment)
        assert share(made[segment][500:], segment) > 0.8
        assert stats.decisions == stats.rewards == len(made[segment])
        # It rests on at least 100 rewards, so its standard error is at most 0.046.
        assert stats.arms[segment].estimate == pytest.approx(0.7, abs=0.14)
    with pytest.raises(db.InputError, match="seen no 'eu'"):
        bandit.stats(segment="eu")


def test_segments_that_take_turns_keep_what_they_learned():
    bandit = db.Bandit(ARMS, seed=0)
    for name in ARMS[:2]:
        traffic(bandit, lambda segment, arm: 0.8 if segment == arm else 0.2, [name], 1500)
    assert all(bandit.probabilities(segment=name)[name] > 0.8 for name in ARMS[:2])


@pytest.mark.parametrize("spread", [0, 0.2])
def test_a_new_segment_starts_from_what_all_know(spread):
    bandit, names = db.Bandit(ARMS, seed=0), list("0123456789")

    def rate(segment, arm):
        return {"a": 0.05, "b": 0.75, "c": 0.1}[arm] + spread * (int(segment) % 2)

    traffic(bandit, rate, names, 3000)
    made = traffic(bandit, rate, [str(n) for n in range(10, 60)], 200)
    assert share([decision for own in made.values() for decision in own], "b") > 0.9


def test_an_outage_in_one_segment_warns_the_others():
    bandit, rates = db.Bandit(ARMS, seed=0), {"eu": [0.97, 0.8, 0.1], "us": [0.97, 0.1, 0.8]}
    for segment, arm in [(segment, arm) for segment in rates for arm in "bc"] * 40:
        decision = bandit.choose(segment=segment, available=[arm])
        bandit.reward(decision.id, rates[segment][ARMS.index(arm)] > 0.5)
    traffic(bandit, lambda segment, arm: rates[segment][ARMS.index(arm)], list(rates), 2000)
    assert bandit._journal.state.learning.segments.differences.separate.all()
    assert bandit.probabilities(segment="us")["a"] > 0.9
    for _ in range(8):
        bandit.reward(bandit.choose(segment="eu", available=["a"]).id, 0)
    assert bandit.probabilities(segment="us")["a"] < 0.5


def test_late_conversions_stay_in_their_segments(clock):
    bandit, rng = db.Bandit(["only"], "ucb", default_reward=0, clock=clock), random.Random(0)
    rates, waiting = {"eu": 0.6, "us": 0.05}, []
    for _ in range(3000):
        clock.now += 1
        decision = bandit.choose(segment=(segment := rng.choice(list(rates))))
        waiting.append(decision.id if rng.random() < rates[segment] else None)
        if len(waiting) > 20 and (id := waiting.pop(0)):
            bandit.reward(id, 1)
    for segment, rate in rates.items():  # of its latest 100 rewards, so the error is at most 0.05
        assert bandit.stats(segment=segment).arms["only"].estimate == pytest.approx(rate, abs=0.15)


def test_the_evidence_is_the_normal_models_bayes_factor():
    rng, differences = np.random.default_rng(0), Differences(1)
    samples = [rng.normal(mean, 1, 30) for mean in (0.0, 0.1, 0.2, -0.1)]
    for segment, sample in enumerate(samples):
        differences.add_segment()
        differences.recent[segment, :, 0] = len(sample), sample.mean(), sample.var()
    differences.review()
    everything = np.concatenate(samples)
    for sample, found in zip(samples, differences.evidence, strict=False):
        variance = max(everything.var(), np.mean((sample - everything.mean()) ** 2))
        rest = (everything.sum() - sample.sum()) / 90
        gap, null = sample.mean() - rest, variance * (1 / 30 + 1 / 90)
        wider = null + variance * SPREADS**2
        assert found == pytest.approx((np.log(null / wider) + gap**2 * (1 / null - 1 / wider)) / 2)


def test_segments_are_limited_and_a_batch_past_the_limit_changes_nothing():
    bandit = db.Bandit(["a"], "uniform")
    with pytest.raises(db.InputError, match=r"requests\[1000\]: segment: .* at most 1,000"):
        bandit.choose_many([{"segment": str(n)} for n in range(1001)])
    assert bandit.segments == []


def sell(bandit, rate, rounds, **request):
    rng = random.Random(0)
    for _ in range(rounds):
        decision = bandit.choose(**request)
        bandit.reward(decision.id, rng.random() < rate(decision.arm))


@pytest.mark.parametrize("policy", [None, "lin-ucb"])
def test_a_new_arm_with_known_features_is_ranked_well_at_once(policy):
    quality = {f"offer {n}": n / 10 for n in range(1, 7)}
    features = {arm: {"quality": value} for arm, value in quality.items()}
    bandit = db.Bandit(quality, policy, 0, arm_features=features, floor=0.05)
    sell(bandit, quality.get, 1500)
    bandit.configure(floor=0)
    bandit.remove_arm("offer 6")
    bandit.add_arm("poor", arm_features={"quality": 0.05})
    bandit.add_arm("fine", arm_features={"fine": {"quality": 0.9}})
    arms = bandit.stats().arms
    assert (arms["fine"].probability, arms["poor"].probability) == pytest.approx((1, 0), abs=0.05)
    assert bandit.choose(arm_features={"poor": {"quality": 2}}).arm == "poor"


def test_arms_features_may_come_with_each_request_and_meet_the_context():
    bandit, rng, right = db.Bandit(["a", "b"], "linear-tracker", 0), random.Random(0), []
    for _ in range(1200):
        taste, sweetness = rng.choice([-1, 1]), dict(zip("ab", rng.sample([-1, 1], 2), strict=True))
        decision = bandit.choose(
            {"taste": taste}, arm_features={a: [s] for a, s in sweetness.items()}
        )
        right.append(sweetness[decision.arm] == taste)
        bandit.reward(decision.id, rng.random() < 0.2 + 0.6 * right[-1])
    assert np.mean(right[-400:]) > 0.9


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda b: b.choose(arm_features={"z": {"price": 1}}), "no arm 'z'"),
        (lambda b: b.choose(arm_features={"b": {"prise": 1}}), "Did you mean 'price'"),
        (lambda b: b.choose(), "arm_features.b is missing"),
        (lambda b: b.add_arm("c", {"price": "low"}), "price must be a number"),
        (lambda b: b.configure(policy="tracker"), "does not read them"),
        (lambda _: db.Bandit(ARMS).choose(arm_features={a: [1] for a in ARMS}), "does not read"),
    ],
)
def test_bad_features_of_an_arm_are_refused(call, message):
    bandit = db.Bandit(["a", "b"], arm_features={"a": {"price": 1}})
    before = bandit.settings
    with pytest.raises(db.InputError, match=message):
        call(bandit)
    assert (bandit.settings, bandit.stats().decisions) == (before, 0)
