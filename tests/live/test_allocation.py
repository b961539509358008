"""Shares, exclusions, rankings and the holdout. Every logged probability is the true one."""

import math
import random
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import driftbandit as db
from tests.live.support import play, share

ARMS = ["a", "b", "c"]
RATES = {"a": 0.9, "b": 0.6, "c": 0.2}


def coins(rates=RATES, seed=0):
    rng = random.Random(seed)
    return lambda arm: rng.random() < rates[arm]


@pytest.mark.parametrize("policy", ["tracker", "sw-ucb"])
def test_what_a_full_arm_cannot_take_goes_to_the_next_best(policy):
    bandit = db.Bandit(ARMS, policy, 0, shares={"a": (None, 0.5), "c": (0.1, None)})
    made = play(bandit, coins(), 4000)[1000:]
    assert max(d.probability for d in made if d.arm == "a") <= 0.5 + 1e-12
    assert min(d.probability for d in made if d.arm == "c") >= 0.1 - 1e-12
    # Three standard errors of a share of 3,000 are 0.027, and the policies also explore.
    assert [share(made, arm) for arm in ARMS] == pytest.approx([0.5, 0.4, 0.1], abs=0.04)


def test_the_greatest_shares_give_way_when_too_few_arms_are_available():
    bandit = db.Bandit(ARMS, shares={"a": (0.2, 0.3), "b": (0, 0.1), "c": (0.5, None)})
    assert bandit.probabilities(exclude=["c"]) == pytest.approx({"a": 0.75, "b": 0.25})
    assert bandit.choose(available=["b"]).probability == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"shares": {"a": (0.6, 1), "b": (0.6, 1)}}, "add up to 1.2"),
        ({"shares": dict.fromkeys(ARMS, (0, 0.3))}, "add up to 0.9"),
        ({"shares": {"a": (0.5, 0.1)}}, "in that order"),
        ({"shares": {"d": (0, 1)}}, "no arm 'd'"),
        ({"shares": {"a": (0, 0.05)}, "floor": 0.1}, "floor gives it 0.1"),
        ({"shares": {"a": (0, 0.05)}, "holdout": 0.1, "baseline": "a"}, "holdout gives it 0.1"),
        ({"holdout": 1}, "holdout must be"),
        ({"holdout": 0.1, "baseline": "d"}, "no arm 'd'"),
    ],
)
def test_impossible_limits_are_refused_and_change_nothing(arguments, message):
    before = (bandit := db.Bandit(ARMS)).settings
    with pytest.raises(db.InputError, match=message):
        bandit.configure(**arguments)
    assert bandit.settings == before


def test_a_baseline_needs_no_holdout():
    assert db.Bandit(["a", "b"], baseline="b").results().baseline == "b"
    bandit = db.Bandit(["a", "b"], baseline="a", holdout=0.1)
    bandit.configure(holdout=0)
    assert bandit.stats().lift is None


def test_no_change_of_arms_makes_the_present_requests_fail():
    described = db.Bandit(["a"], arm_features={"a": {"price": 1}})
    with pytest.raises(db.InputError, match="'b' has none"):
        described.add_arm("b")
    serving = db.Bandit(["a"], "linear-tracker")
    serving.choose({"hour": 1})
    with pytest.raises(db.InputError, match="'a' has none"):
        serving.add_arm("b", {"price": 1})
    assert described.choose().arm == serving.choose({"hour": 1}).arm == "a"


def test_an_arm_is_removed_with_its_shares_unless_the_rest_cannot_serve():
    bandit = db.Bandit(ARMS, shares={"a": (0, 0.4), "b": (0, 0.4)}, holdout=0.1, baseline="b")
    for arm, message in (("c", "less than 1"), ("b", "is the baseline")):
        with pytest.raises(db.InputError, match=message):
            bandit.remove_arm(arm)
    bandit.remove_arm("a")
    assert bandit.settings["shares"] == {"b": (0, 0.4)}


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.tuples(st.floats(0, 0.3), st.floats(0.34, 1)), min_size=3, max_size=3),
    st.sampled_from([{}, {"holdout": 0.05}, {"holdout": 0.05, "baseline": "c"}]),
    st.integers(0, 40),
)
def test_possible_limits_always_hold(limits, holdout, rounds):
    shares = dict(zip(ARMS, limits, strict=True))
    bandit = db.Bandit(ARMS, seed=0, shares=shares, **holdout)
    play(bandit, coins(), rounds)
    chances = bandit.probabilities()
    assert sum(chances.values()) == pytest.approx(1)
    assert all(low - 1e-9 <= chances[arm] <= high + 1e-9 for arm, (low, high) in shares.items())


@pytest.mark.parametrize(
    "limits", [{}, {"holdout": 0.3, "baseline": "c", "shares": {"a": (0, 0.4)}}]
)
def test_a_rankings_probabilities_are_those_given_the_earlier_positions(limits):
    bandit, draws = db.Bandit(ARMS, "uniform", 0, **limits), 6000
    seen, stated = Counter(), {}
    for _ in range(draws):
        ranking = bandit.rank(3, fallback=True)
        seen[order := tuple(ranking.arms)] += 1
        chance = math.prod(decision.probability for decision in ranking)
        assert stated.setdefault(order, chance) == pytest.approx(chance)
    assert sum(stated.values()) == pytest.approx(1)
    for order, chance in stated.items():
        assert abs(seen[order] - draws * chance) < 4 * math.sqrt(draws * chance * (1 - chance))


def test_a_fallback_counts_only_once_it_is_rewarded(clock):
    bandit = db.Bandit(ARMS, default_reward=0, expire_after=3600, clock=clock)
    first, second, third = bandit.rank(3, fallback=True)
    assert bandit.stats().decisions == 1
    assert bandit.reward(second.id, 1)
    clock.now += 3600
    stats = bandit.stats()
    assert (stats.decisions, stats.rewards, stats.expired) == (2, 1, 1)
    assert [stats.arms[one.arm].estimate for one in (first, second)] == [0, None]
    with pytest.raises(db.ExpiredDecision):
        bandit.reward(third.id, 1)


def test_a_ranking_is_checked_whole_and_may_be_retried():
    bandit = db.Bandit(ARMS)
    for arguments, message in [
        ({"n": 3, "exclude": ["a"]}, "only 2 arms"),
        ({"n": 1, "exclude": ARMS}, "no arm is left"),
        ({"n": 1, "exclude": ["z"]}, "exclude: there is no arm 'z'"),
        ({"n": 0}, "n must be"),
        ({"n": 1, "segmnt": "eu"}, "Did you mean 'segment'"),
    ]:
        with pytest.raises(db.InputError, match=message):
            bandit.rank(**arguments)
    assert bandit.rank(2, idempotency_key="k") == bandit.rank(2, idempotency_key="k")
    with pytest.raises(db.Conflict):
        bandit.rank(3, idempotency_key="k")
    assert bandit.stats().decisions == 2


@pytest.mark.parametrize("wait", [0, 5])
def test_a_cancelled_decision_is_no_failure(wait, clock):
    bandit = db.Bandit(["a"], "ucb", default_reward=0, clock=clock)
    for _ in range(200):
        kept, withdrawn = bandit.choose_many(2)
        bandit.reward(kept.id, 1)
        clock.now += wait
        assert bandit.cancel(withdrawn.id)
    clock.now += 3600
    stats = bandit.stats()
    assert (stats.decisions, stats.rewards, stats.expired, stats.cancelled) == (200, 200, 0, 200)
    assert stats.arms["a"].estimate > 0.97
    assert not bandit.cancel(withdrawn.id)
    for call in (lambda: bandit.reward(withdrawn.id, 1), lambda: bandit.cancel(kept.id)):
        with pytest.raises(db.Conflict):
            call()


@pytest.mark.parametrize(("baseline", "held"), [("c", 0.2), (None, 1.7 / 3)])
@pytest.mark.parametrize("minimize", [False, True])
def test_the_lift_is_the_gain_over_the_holdout(baseline, held, minimize):
    bandit, won = (
        db.Bandit(ARMS, seed=0, holdout=0.1, baseline=baseline, minimize=minimize),
        coins(),
    )
    assert bandit.stats().lift.high == math.inf
    play(bandit, lambda arm: won(arm) != minimize, 6000)
    lift = bandit.stats().lift
    assert 0 < lift.low < 0.9 - held < lift.high
    assert db.Bandit(ARMS).stats().lift is None
