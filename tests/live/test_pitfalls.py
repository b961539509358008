"""Faults that have hurt users of bandit software, tried on every policy that they apply to."""

import math
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import driftbandit as db
from driftbandit.kernel.state import snapshot
from driftbandit.policies.policy import Trait
from driftbandit.policies.registry import as_policy, family_of
from tests.live.support import learner_of, play, share

TOLD = {"brownian-oblivious": "brownian-oblivious:volatility=0.01"}
LIVE = [TOLD.get(name, name) for name in family_of() if as_policy(name).has(Trait.LIVE)]
RAW_MEANS = {"uniform", "d-normal-thompson"}  # one learns nothing; the other says that it fails
TWO_ARMED = {"karnin-anava"}
MANY_ARMED = [name for name in LIVE if name not in TWO_ARMED]
FORGETTING = ["tracker", "d-ucb:discount=0.98", "d-klucb:discount=0.98", "d-thompson:discount=0.98"]

every_policy = pytest.mark.parametrize("policy", LIVE)
many_armed = pytest.mark.parametrize("policy", MANY_ARMED)
as_python = pytest.mark.usefixtures("uncompiled")


def start(policy, arms="abc", **settings):
    """A bandit, and a context that suits it."""
    arms = list(arms[:2] if policy in TWO_ARMED else arms)
    context = {"x": 0.5} if as_policy(policy).has(Trait.CONTEXT) else None
    return db.Bandit(arms, policy, 0, **settings), context


def saved_learner(bandit):
    return snapshot(learner_of(bandit))


def same(one, other):
    return one.keys() == other.keys() and all(np.array_equal(one[k], other[k]) for k in one)


def drawn(decisions):
    return [(decision.arm, decision.probability) for decision in decisions]


@as_python
@pytest.mark.parametrize("policy", FORGETTING)
def test_an_arm_that_sat_idle_is_retried_and_takes_over(policy):
    bandit, _ = start(policy, "ab", floor=0)
    play(bandit, {"a": 0.6, "b": 0}.get, 500)
    assert share(play(bandit, {"a": 0.6, "b": 1}.get, 3000)[-300:], "b") > 0.7


def test_the_oldest_rewards_leave_a_window_first():
    bandit, rewards = db.Bandit(["a"], "sw-ucb:window=3"), iter([1, 1, 1, 0, 0, 0])
    play(bandit, lambda _: next(rewards), 6)
    assert (saved_learner(bandit)["memory.totals"], saved_learner(bandit)["memory.pulls"]) == (0, 3)


@as_python
@pytest.mark.parametrize("policy", [n for n in LIVE if as_policy(n).has(Trait.CLOCK)])
def test_forgetting_may_come_before_any_data(policy, clock):
    bandit, context = start(policy, round_seconds=0.01, clock=clock, expire_after=1e6)
    clock.now += 1e5
    decision = bandit.choose(context)
    clock.now += 1e5
    assert bandit.reward(decision.id, 1)
    assert 0 < bandit.choose(context).probability <= 1


@pytest.mark.parametrize("policy", ["tracker", "d-thompson:discount=0.9", "sw-ucb:window=10"])
def test_a_short_memory_survives_a_long_idle_arm(policy):
    bandit, _ = start(policy, "ab")
    play(bandit, lambda arm: arm == "a", 100)
    bandit.pause_arm("b")
    play(bandit, lambda _: 0, 100_000)
    bandit.resume_arm("b")
    assert share(play(bandit, lambda arm: arm == "b", 300), "b") > 0.6
    saved = saved_learner(bandit)
    assert same(saved, saved)  # which fails for a NaN, in a record too


@as_python
@many_armed
def test_fresh_arms_share_the_traffic_fairly(policy):
    bandit, context = start(policy, "abcd")
    counts = Counter(one.arm for one in bandit.choose_many([{"context": context}] * 1000))
    assert all(200 <= counts[arm] <= 300 for arm in "abcd"), counts


@as_python
@many_armed
@pytest.mark.parametrize(
    "rates", [{"a": 0.7, "b": 0.3}, {"a": 0.1, "b": 0.05}], ids=["high", "low"]
)
def test_a_newcomer_is_tried_but_takes_at_most_half(policy, rates):
    (bandit, context), rng = start(policy, "ab"), random.Random(0)
    play(bandit, lambda arm: rng.random() < rates[arm], 400, context)
    bandit.add_arm("new")
    assert 0 < share(bandit.choose_many([{"context": context}] * 200), "new") <= 0.5


@as_python
@every_policy
def test_each_late_reward_meets_its_own_decision(policy, taught):
    bandit, context = start(policy)
    made = [bandit.choose(context) for _ in range(50)][::-1]
    for place, decision in enumerate(made):
        bandit.reward(decision.id, place / 50)
    expected = [("abc".index(d.arm), i / 50, d.probability) for i, d in enumerate(made)]
    assert [outcome[:3] for outcome in taught] == expected


@as_python
@many_armed
def test_the_reward_of_a_removed_arm_credits_no_other(policy):
    bandit, context = start(policy)
    play(bandit, {"a": 0, "b": 1, "c": 1}.get, 60, context)
    orphan, before = bandit.choose(context, available=["b"]), bandit.stats().arms
    bandit.remove_arm("b")
    learned = saved_learner(bandit)
    assert bandit.reward(orphan.id, 1)
    assert same(learned, saved_learner(bandit))
    after = bandit.stats().arms
    for arm in "ac":
        assert after[arm].rewards == before[arm].rewards
        assert after[arm].estimate == pytest.approx(before[arm].estimate, abs=0.1)
    assert share(play(bandit, lambda _: 1, 30, context), "b") == 0


@as_python
@every_policy
def test_a_reward_that_is_no_usable_number_changes_nothing(policy):
    bandit, context = start(policy)
    decision, before = bandit.choose(context), saved_learner(bandit)
    for bad in (math.nan, math.inf, -math.inf, 1e308, 10**400, np.float32("nan"), "1", None):
        with pytest.raises(db.InputError, match="reward must be a number"):
            bandit.reward(decision.id, bad)
    assert same(before, saved_learner(bandit))
    assert bandit.reward(decision.id, 1)


@as_python
@pytest.mark.parametrize(
    "policy", [n for n in LIVE if not as_policy(n).has(Trait.BOUNDED) and n not in RAW_MEANS]
)
def test_ordinary_data_is_learned_after_a_huge_value(policy):
    (bandit, context), rng = start(policy, "ab"), random.Random(0)
    play(bandit, lambda _: rng.random(), 50, context)
    bandit.reward(bandit.choose(context, available=["a"]).id, 1e10)
    bandit.reward(bandit.choose(context and {"x": 1e10}, available=["a"]).id, 0.5)
    made = play(bandit, lambda arm: rng.random() * 0.2 + 0.8 * (arm == "b"), 800, context)
    assert share(made[-200:], "b") > 0.7


@as_python
@every_policy
def test_reloading_changes_nothing_however_often(policy, tmp_path):
    bandit, context = start(policy)
    for arm in "ab" * 20:
        bandit.reward(bandit.choose(context, available=[arm]).id, arm == "a")
    copy = bandit
    for _ in range(3):
        copy.save(tmp_path / "saved")
        copy = db.Bandit.load(tmp_path / "saved")
    assert copy.stats() == bandit.stats()
    assert drawn(play(copy, "a".__eq__, 40, context)) == drawn(
        play(bandit, "a".__eq__, 40, context)
    )


@pytest.mark.parametrize(
    ("policy", "own"),
    [
        ("tracker", {"round_seconds": 0.5, "default_reward": 7}),
        ("d-thompson", {"horizon": 300, "round_seconds": 2}),
        ("linear-tracker", {"default_reward": 3, "features": {"x": "number", "on": "text"}}),
    ],
)
def test_a_loaded_bandit_goes_on_as_an_unbroken_one(policy, own, clock, tmp_path):
    shared = {"reward_range": (2, 9), "minimize": True, "floor": 0.03, "expire_after": 40}
    shared |= {"max_pending": 25, "sticky_for": 9}
    bandit = db.Bandit(list("abc"), policy, 5, clock=clock, **shared, **own)

    def traffic(bandit, first, rounds):
        made, rng = [], random.Random(first)
        for round in range(first, first + rounds):
            clock.now = 1_800_000_000 + 0.4 * round
            context = {"x": rng.random(), "on": rng.choice("pqr")} if "features" in own else None
            made.append(bandit.choose(context, key=rng.randrange(40)))
            if len(made) > 5 and rng.random() < 0.7:
                bandit.reward(made[-5].id, rng.uniform(2, 9))
        return drawn(made)

    traffic(bandit, 0, 250)
    bandit.pause_arm("c")
    bandit.save(tmp_path / "saved")
    loaded = db.Bandit.load(tmp_path / "saved", clock=clock)
    assert loaded.settings == bandit.settings
    assert traffic(loaded, 250, 1000) == traffic(bandit, 250, 1000)
    assert loaded.stats() == bandit.stats()


@as_python
@many_armed
def test_one_seed_gives_one_run_even_as_arms_join(policy):
    def run():
        bandit, context = start(policy)
        before = play(bandit, "a".__eq__, 100, context)
        bandit.add_arm("new")
        return drawn(before + play(bandit, "new".__eq__, 50, context))

    assert run() == run()


@pytest.mark.parametrize("policy", ["tracker", "d-thompson", "sw-ucb"])
def test_the_logged_probability_is_the_real_chance(policy):
    bandit, _ = start(policy)
    rng, surprise, variance = random.Random(0), 0.0, 0.0
    for _ in range(3000):
        chances = bandit.probabilities()
        decision = bandit.choose()
        assert decision.probability == chances[decision.arm]
        assert min(chances.values()) > 0
        assert sum(chances.values()) == pytest.approx(1)
        surprise += (decision.arm == "a") - chances["a"]
        variance += chances["a"] * (1 - chances["a"])
        bandit.reward(decision.id, rng.random() < 0.5)
    assert abs(surprise) < 3.5 * math.sqrt(variance)


def test_thompson_gives_twins_half_each_and_a_clear_leader_nearly_all():
    twins = db.Bandit(["a", "b"], "d-thompson:discount=1", warm_start=[("a", 1), ("b", 1)] * 50)
    apart = db.Bandit(["a", "b"], "d-thompson:discount=1", warm_start=[("a", 1), ("b", 0)] * 50)
    assert twins.choose().probability == pytest.approx(0.5, abs=0.01)
    assert 0.999 < apart.choose().probability < 1


@pytest.mark.parametrize("stored", [False, True])
def test_eight_threads_lose_nothing(stored, sqlite):
    bandit = db.Bandit(list("abc"), "sw-ucb", store=sqlite if stored else None)
    with ThreadPoolExecutor(8) as threads:
        runs = list(threads.map(lambda _: play(bandit, lambda _: 1, 500), range(8)))
    stats = bandit.stats()
    assert len({decision.id for run in runs for decision in run}) == 4000
    assert (stats.decisions, stats.rewards, stats.pending) == (4000, 4000, 0)
    assert saved_learner(bandit)["memory.totals"].sum() == 4000
