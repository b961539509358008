"""Which arm to ship, how sure that is, and what was earned."""

import math
import random

import numpy as np
import pytest

import driftbandit as db
from tests.live.support import DAY, HOUR, convert, play, share


def cycle(time):
    return (1 + 0.3 * math.sin(2 * math.pi * time / DAY)) * (1.5 if time // DAY % 7 < 2 else 1)


def days(bandit, clock, rate, count, delay=lambda rng, *_: rng.expovariate(1 / HOUR), each=2000):
    """Each day's results."""
    found = []
    for _ in range(count):
        convert(bandit, clock, rate, delay, each, DAY / each)
        found.append(bandit.results())
    return found


def counts(clock, rates, count, trials=20_000, step=DAY, seed=0):
    """`rates(period)` gives each arm's."""
    rng, bandit = np.random.default_rng(seed), db.Bandit(list(rates(0)), clock=clock)
    bandit.record_counts(
        {"time": start + period * step, "arm": arm, "trials": trials, "reward": won}
        for start in [(clock.now - count * step) // DAY * DAY]
        for period in range(count)
        for arm, rate in rates(period).items()
        for won in [int(rng.binomial(trials, rate))]
    )
    return bandit.results()


def test_a_test_ends_with_its_winner_and_then_serves_it(clock):
    rates = {"a": 0.05, "b": 0.06, "c": 0.085}
    shop = db.Bandit(list(rates), seed=0, baseline="a", goal="decide", clock=clock)
    looks = days(shop, clock, lambda arm, time: rates[arm] * cycle(time), 14)
    assert [look.winner for look in looks[:6]] == [None] * 6
    assert "could overturn" in looks[5].text
    assert looks[5].days_needed == pytest.approx(1, abs=0.01)
    last, level = looks[-1], 8 / 7
    assert (last.winner, last.status, last.baseline) == ("c", "winner", "a")
    assert last.text.startswith("Ship c")
    assert all(look.arms["c"].low < 0.035 * level < look.arms["c"].high for look in looks[6:])
    assert (last.arms["a"].difference, last.arms["c"].chance_best) == (
        0,
        pytest.approx(1, abs=0.01),
    )
    assert share(convert(shop, clock, lambda arm, _: rates[arm], lambda *_: 0, 500, 40), "c") > 0.9


@pytest.mark.parametrize("floor", [0, 0.05])
def test_the_gain_is_what_an_even_split_would_have_missed(floor, clock):
    rates = {"a": 0.05, "b": 0.1}
    shop = db.Bandit(list(rates), seed=0, floor=floor, clock=clock)
    days(shop, clock, lambda arm, _: rates[arm], 10)
    arms, gain = shop.stats().arms, shop.results().gain
    assert gain.low < 0.025 * (arms["b"].decisions - arms["a"].decisions) < gain.high
    assert (gain.low if floor else gain.value) > 0


def test_a_saving_is_a_gain_and_the_quickest_wins():
    rng, means = random.Random(0), {"slow": 150, "quick": 100}
    router = db.Bandit(list(means), seed=0, minimize=True, goal="decide")
    play(router, lambda arm: rng.gauss(means[arm], 30), 2000)
    results = router.results()
    assert (results.winner, results.gain.low > 0) == ("quick", True)
    assert results.arms["quick"].low < -50 < results.arms["quick"].high < 0


@pytest.mark.parametrize("seed", range(3))
def test_identical_arms_have_no_winner_and_no_gain(seed, clock):
    shop = db.Bandit(["a", "b", "c"], seed=seed, clock=clock)
    convert(shop, clock, lambda *_: 0, lambda *_: 0, 0, seed=seed)
    for look in days(shop, clock, lambda _, time: 0.05 * cycle(time), 12):
        assert (look.winner, look.mismatched) == (None, [])
        assert all(arm.low <= 0 <= arm.high for arm in look.arms.values())
        assert look.gain.low < 0 < look.gain.high
    assert look.text.startswith("No winner yet")


@pytest.mark.parametrize("seed", range(2))
def test_a_baseline_that_converts_slowly_does_not_lose_for_it(seed, clock):
    shop = db.Bandit(
        ["old", "new"], seed=seed, default_reward=0, holdout=0.3, baseline="old", clock=clock
    )
    looks, rates, waits = [], {"old": 0.1, "new": 0.08}, {"old": 2 * DAY, "new": 600}
    convert(
        *(shop, clock, lambda arm, _: rates[arm]),
        *(lambda rng, arm, _: rng.expovariate(1 / waits[arm]), 20_000, 43),
        look=lambda: looks.append((shop.stats().lift, shop.results())),
        seed=seed,
    )
    assert all(lift.low < 0 and results.winner != "new" for lift, results in looks)


def test_the_time_still_needed_is_about_right(clock):
    def rates(_):
        return {"a": 0.05, "b": 0.053}

    early = [counts(clock, rates, 3, seed=seed) for seed in range(9)]
    more = np.median([look.days_needed for look in early if look.days_needed])
    assert 2 < more < 12  # a gap of 0.003 reaches 3.3 standard errors after six days
    assert counts(clock, rates, 20).winner == "b"


def test_a_lead_that_has_changed_is_told_and_has_no_winner(clock):
    found = counts(clock, lambda day: {"a": 0.05, "b": 0.06 if day < 9 else 0.04}, 14)
    assert (found.status, found.leader, found.winner) == ("changed", "a", None)
    assert "b led until about 2027-01-10" in found.text
    assert found.text.endswith("Keep the bandit on.")


def test_a_lead_that_has_faded_has_no_winner(clock):
    found = counts(clock, lambda day: {"a": 0.05, "b": 0.07 if day < 7 else 0.05}, 14)
    assert (found.winner, found.text.endswith("Keep the bandit on.")) == (None, True)


@pytest.mark.parametrize(
    ("step", "count", "is_on", "words"),
    [
        (2 * HOUR, 120, lambda period: period % 12 >= 9, "from 18:00 to 00:00 UTC each day"),
        (DAY, 28, lambda day: day % 7 in (1, 2), "from Saturday to Sunday"),
    ],
)
def test_a_lead_that_recurs_is_told(step, count, is_on, words, clock):
    found = counts(
        clock, lambda at: {"a": 0.05, "b": 0.06 if is_on(at) else 0.04}, count, step=step
    )
    assert (found.status, found.winner) == ("recurs", None)
    assert f"b is better {words}" in found.text


def test_results_are_given_for_each_metric_and_segment():
    rng = random.Random(0)
    bandit = db.Bandit(["a", "b"], "uniform", 0, objective={"sale": 1}, reward_range=(0, 1))
    for segment in ["eu", "eu", "us"] * 1500:
        made = bandit.choose(segment=segment)
        rate = 0.5 if (made.arm == "b") == (segment == "eu") else 0.3
        bandit.reward(
            made.id, {"sale": rng.random() < rate, "ms": rng.gauss(9 * (made.arm == "b"), 5)}
        )
    overall = bandit.results()
    assert (overall.status, overall.winner) == ("segments", None)
    assert "a is better in us" in overall.text
    assert overall.arms["b"].metrics["ms"].low < 9 < overall.arms["b"].metrics["ms"].high < 11
    assert [bandit.results(segment).winner for segment in ("eu", "us")] == ["b", "a"]


def test_a_paused_arm_cannot_win():
    rng, bandit = random.Random(0), db.Bandit(["a", "b", "c"], "uniform", 0)
    play(bandit, lambda arm: rng.random() < {"a": 0.2, "b": 0.5, "c": 0.8}[arm], 1500)
    bandit.pause_arm("c")
    assert (bandit.results().winner, bandit.results().arms["c"].chance_best) == ("b", 0)


def test_an_integration_that_loses_one_arms_decisions_is_caught():
    rng, bandit = random.Random(0), db.Bandit(["a", "b"], "uniform", 0)
    for number in range(6000):
        if (arm := rng.choice("ab")) == "a" or rng.random() < 0.8:
            bandit.record_decision(f"local-{number}", arm, 0.5)
            bandit.reward(f"local-{number}", rng.random() < 0.1 + 0.1 * (arm == "a"))
    results = bandit.results()
    assert (results.status, results.mismatched, results.winner) == ("mismatch", ["a"], None)


def test_a_forced_arm_is_shown_and_counts_for_nothing(place, clock):
    shop = db.Bandit(["a", "b"], sticky_for=DAY, default_reward=0, clock=clock, **place)
    own, before = shop.choose(key="tester"), shop.stats()
    other = "b" if own.arm == "a" else "a"
    clock.now += 10
    assert shop.choose(key="tester", force=other).arm == other
    assert shop.reward_key("tester", 99, idempotency_key="trial order")
    assert shop.stats() == before
    assert shop.choose(key="tester").arm == own.arm
    with pytest.raises(db.InputError, match="force: there is no arm 'c'"):
        shop.choose(force="c")


def test_a_visitor_keeps_their_arm_and_orders_after_logging_in(place, clock):
    shop = db.Bandit(["a", "b"], sticky_for=DAY, default_reward=0, clock=clock, **place)
    seen = [shop.choose(key=f"visitor {n}").arm for n in range(30)]
    shop.reward_key("visitor 0", 5, idempotency_key="first")
    clock.now += 60
    assert all(shop.link_keys(f"visitor {n}", f"member {n}") for n in range(30))
    assert not shop.link_keys("visitor 0", "member 0")
    shop = db.Bandit(clock=clock, **place) if place else shop
    assert [shop.choose(key=f"member {n}").arm for n in range(30)] == seen
    assert not shop.reward_key("member 0", 5, idempotency_key="first")
    assert shop.reward_key("visitor 0", 2, idempotency_key="second")
    assert shop.stats().arms[seen[0]].total == 7


def test_neither_a_removed_arm_nor_returning_keys_are_a_mismatch(clock):
    rng, bandit = (
        random.Random(0),
        db.Bandit(list("abc"), seed=0, goal="decide", sticky_for=HOUR, clock=clock),
    )
    bandit.choose_many(2000)
    bandit.remove_arm("c")
    assert bandit.results().mismatched == []
    for _ in range(6000):
        clock.now += 120
        bandit.choose(key=rng.randrange(30))
    assert bandit.results().mismatched == []


@pytest.mark.parametrize("seed", range(4))
def test_a_winner_that_collapses_is_no_longer_named(seed, clock):
    rng, rates = random.Random(seed), {"a": 0.05, "b": 0.12, "c": 0.06}
    bandit = db.Bandit(list(rates), seed=seed, goal="decide", clock=clock)
    play(bandit, lambda arm: rng.random() < rates[arm], 10_000)
    assert bandit.results().winner == "b"
    rates["b"] = 0.02
    play(bandit, lambda arm: rng.random() < rates[arm], 2000)
    assert bandit.results().winner != "b"


@pytest.mark.parametrize("typo", [1e6, -1e6])
def test_a_corrected_typo_leaves_no_trace(typo):
    rng, bandit = random.Random(0), db.Bandit(["a", "b"], "uniform", 0, reward_range=(-1e6, 1e6))
    play(bandit, lambda arm: rng.random() < 0.05 + 0.05 * (arm == "b"), 6000)
    before, made = bandit.results().arms["b"], bandit.choose()
    bandit.reward(made.id, typo)
    bandit.adjust(made.id, 1 - typo, idempotency_key="fix")
    assert bandit.results().arms["b"].low == pytest.approx(before.low, abs=0.002)


def test_revised_counts_leave_no_trace(clock):
    bandit = db.Bandit(["a", "b"], clock=clock)
    rows = [
        {"time": clock.now - day * DAY, "arm": arm, "trials": 2000, "reward": won}
        for day in range(1, 8)
        for arm, won in (("a", 100), ("b", 160))
    ]
    bandit.record_counts([rows[0] | {"reward": 4e9}, *rows[1:]])
    bandit.record_counts(rows)
    assert bandit.results().winner == "b"


def test_equal_rewards_show_no_best_arm_and_no_certainty():
    play(bandit := db.Bandit(["a", "b"], "uniform", 0), lambda _: 1, 50)
    assert [arm.chance_best for arm in bandit.results().arms.values()] == [0.5, 0.5]
    play(bandit := db.Bandit(["a"]), lambda _: 30, 1)
    assert bandit.stats().arms["a"].low < 20


def test_segments_that_differ_get_their_own_arms_while_deciding_or_from_counts(clock):
    rng, bandit = random.Random(0), db.Bandit(["a", "b"], seed=0, goal="decide")
    for segment in "ab" * 5000:
        made = bandit.choose(segment=segment)
        bandit.reward(made.id, rng.random() < (0.15 if made.arm == segment else 0.05))
    (counted := db.Bandit(["a", "b"], clock=clock)).record_counts(
        {"time": clock.now - day * DAY, "arm": arm, "segment": segment, "trials": 2000}
        | {"reward": 120 if arm == segment else 80}
        for day in range(1, 8)
        for arm in "ab"
        for segment in "ab"
    )
    for segment in "ab":
        assert bandit.stats(segment).arms[segment].share > 0.8
        assert counted.probabilities(segment=segment)[segment] > 0.8
