"""Outcomes that come late, in batches, or only when they are successes."""

import heapq
import math
import random
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

import driftbandit as db
from tests.live.support import DAY, HOUR, convert, play, share


def nightly(time):
    return DAY - time % DAY


def daily_cycle(time):
    return 1 + 0.3 * math.sin(2 * math.pi * time / DAY)


@pytest.mark.parametrize("policy", ["tracker", "thompson"])
@pytest.mark.parametrize("zeros", [False, True])
def test_a_nightly_batch_teaches_as_much(policy, zeros, clock):
    alerts, looks = [], []
    bandit = db.Bandit(["a", "b"], policy, 0, clock=clock, on_change=alerts.append)
    rate, delay = (
        (lambda arm, _: {"a": 0.04, "b": 0.08}[arm]),
        (lambda rng, arm, time: nightly(time)),
    )
    convert(bandit, clock, rate, delay, 10_000, 45, zeros=zeros)
    made = convert(
        bandit,
        clock,
        rate,
        delay,
        10_000,
        45,
        zeros=zeros,
        look=lambda: looks.append(bandit.stats().arms["b"]),
    )
    assert share(made, "b") > 0.9
    assert [arm.estimate for arm in looks] == pytest.approx([0.08] * len(looks), abs=0.012)
    assert np.mean([arm.low <= 0.08 <= arm.high for arm in looks]) > 0.9
    assert alerts == []


def test_nothing_is_claimed_before_the_first_batch(clock):
    bandit = db.Bandit(["a", "b"], default_reward=0, clock=clock)
    made = convert(bandit, clock, lambda *_: 0.5, lambda *_: DAY, 500, 10)
    assert {decision.probability for decision in made} == {0.5}
    assert [(arm.estimate, arm.low) for arm in bandit.stats().arms.values()] == [(None, None)] * 2
    assert bandit.results().leader is None


@pytest.mark.parametrize("seed", range(3))
def test_conversions_that_take_days_are_not_taken_for_few(seed, clock):
    alerts, looks = [], []
    bandit = db.Bandit(
        ["quick", "slow"], seed=seed, default_reward=0, clock=clock, on_change=alerts.append
    )
    convert(
        bandit,
        clock,
        lambda arm, _: {"quick": 0.1, "slow": 0.15}[arm],
        lambda rng, arm, _: rng.uniform(0, 600) if arm == "quick" else rng.uniform(DAY, 2 * DAY),
        8000,
        108,
        look=lambda: looks.append(bandit.stats().arms["slow"]),
    )
    later = looks[len(looks) * 4 // 10 :]
    assert np.mean([arm.low <= 0.15 <= arm.high for arm in later]) >= 0.9
    assert later[-1].estimate == pytest.approx(0.15, abs=0.03)
    assert alerts == []


@pytest.mark.parametrize("is_fixed", [False, True])
def test_the_better_arm_wins_though_it_converts_slowly(is_fixed, clock):
    bandit = db.Bandit(["quick", "slow"], seed=0, default_reward=0, clock=clock)
    made = convert(
        bandit,
        clock,
        lambda arm, _: {"quick": 0.05, "slow": 0.1}[arm],
        lambda rng, arm, _: (
            {"quick": 600, "slow": 4 * HOUR}[arm] * (is_fixed or rng.expovariate(1))
        ),
        30_000,
        10,
    )
    assert share(made[15_000:], "slow") > 0.8


@pytest.mark.parametrize("policy", ["tracker", "d-thompson", "sw-ucb"])
def test_learning_does_not_wait_for_expiry(policy, clock):
    bandit = db.Bandit(["a", "b"], policy, 0, default_reward=0, clock=clock)
    made = convert(
        bandit,
        clock,
        lambda arm, _: {"a": 0.1, "b": 0.3}[arm],
        lambda rng, *_: rng.expovariate(1 / 60),
        3000,
    )
    assert bandit.stats().expired == 0
    assert share(made[1000:], "b") > 0.85
    assert bandit.stats().arms["b"].estimate == pytest.approx(0.3, abs=0.04)


@pytest.mark.parametrize("step", [0, 1e-4, 5])
def test_silence_counts_as_nothing_when_only_successes_are_reported(step, clock):
    bandit, rates = db.Bandit(["a", "b"], seed=0, floor=0.2, clock=clock), {"a": 0.01, "b": 0.1}
    made = convert(bandit, clock, lambda arm, _: rates[arm], lambda *_: 0, 10_000, step)
    stats = bandit.stats()
    assert stats.default_reward == 0
    assert stats.arms["a"].estimate == pytest.approx(0.01, abs=0.007)  # three standard errors
    assert stats.arms["b"].estimate == pytest.approx(0.1, abs=0.012)
    assert share(made[5000:], "b") > 0.75


@pytest.mark.parametrize(
    ("settings", "ratings"),
    [
        ({"default_reward": None}, (4, 5)),
        ({"minimize": True}, (4, 5)),
        ({}, (0, 9)),
        ({}, (-1, 10)),
    ],
)
def test_silence_teaches_nothing_of_ratings_costs_or_rewards_that_can_be_zero(settings, ratings):
    bandit = db.Bandit(["a"], **settings)
    for number, decision in enumerate(bandit.choose_many(1000)[::10]):
        bandit.reward(decision.id, ratings[number % 2])
    stats = bandit.stats()
    assert (stats.default_reward, stats.arms["a"].estimate) == (None, pytest.approx(4.5))


def test_a_batch_that_answers_every_decision_is_not_silence():
    bandit = db.Bandit(["a"])
    bandit.reward_many((d.id, 3 + n % 2) for n, d in enumerate(bandit.choose_many(1000)))
    assert (bandit.stats().default_reward, bandit.stats().arms["a"].estimate) == (None, 3.5)


def test_a_swing_of_all_arms_is_followed_and_raises_no_alert(clock):
    alerts, covered, rates = [], [], {"a": 0.1, "b": 0.08, "c": 0.07}
    bandit = db.Bandit(list(rates), seed=0, clock=clock, on_change=alerts.append)

    def rate(arm, time):
        return rates[arm] * daily_cycle(time) * (2.5 if time // DAY % 6 == 4 else 1)

    def look():
        arms = bandit.stats().arms.items()
        covered.extend(arm.low <= rate(name, clock.now) <= arm.high for name, arm in arms)

    convert(bandit, clock, rate, lambda rng, *_: rng.expovariate(1 / 600), 80_000, 8, look=look)
    assert alerts == []
    assert np.mean(covered) >= 0.9


def test_a_leader_that_stops_converting_loses_its_traffic_within_minutes(clock):
    alerts, rates = [], {"a": 0.06, "b": 0.04}
    bandit = db.Bandit(list(rates), seed=0, clock=clock, on_change=alerts.append)

    def run(minutes):
        return convert(
            bandit,
            clock,
            lambda arm, _: rates[arm],
            lambda rng, *_: rng.expovariate(1 / 30),
            300 * minutes,
            0.2,
        )

    assert share(run(120)[-3000:], "a") > 0.9
    rates["a"] = 0.0
    assert share(run(15)[5 * 300 :], "a") < 0.05
    assert [(alert.arm, alert.after < 0.01) for alert in alerts] == [("a", True)]
    assert not bandit.stats().arms["a"].overdue
    rates["a"] = 0.06
    assert share(run(60)[-3000:], "a") > 0.8


def test_the_allocation_holds_steady_over_a_period(clock):
    bandit = db.Bandit(["a", "b"], seed=0, clock=clock)
    made = convert(
        bandit, clock, lambda *_: 0.05, lambda rng, *_: rng.expovariate(1 / HOUR), 20_000, 5
    )
    chances = [d.probability if d.arm == "a" else 1 - d.probability for d in made[10_000:]]
    assert np.count_nonzero(np.abs(np.diff(chances)) > 1e-9) < len(chances) / 100


@pytest.mark.parametrize("seed", range(4))
def test_a_fallback_is_no_trial_of_its_arm(seed):
    """15% of payments fail on any gateway, so a fallback sees mostly those."""
    rng, bandit, first = random.Random(seed), db.Bandit(["good", "poor"], seed=seed), []
    for _ in range(5000):
        is_hopeless, tries = rng.random() < 0.15, bandit.rank(2, fallback=True)
        for decision in tries:
            paid = not is_hopeless and rng.random() < {"good": 0.98, "poor": 0.85}[decision.arm]
            bandit.reward(decision.id, paid)
            if paid:
                break
        first.append(tries[0])
    assert share(first[3000:], "good") > 0.8
    assert bandit.stats().arms["good"].estimate == pytest.approx(0.833, abs=0.03)


def test_a_reward_counts_for_thirty_days_however_many_are_pending(place, clock):
    bandit = db.Bandit(["a", "b"], "uniform", clock=clock, **place)
    first, second = bandit.choose_many(2)
    for _ in range(6 if place else 120):
        bandit.choose_many(1000)
    clock.now += 30 * DAY - 1
    bandit = db.Bandit(clock=clock, **place) if place else bandit
    assert bandit.reward(first.id, 1)
    clock.now += 1
    with pytest.raises(db.ExpiredDecision):
        bandit.reward(second.id, 1)
    assert bandit.reward(second.id, 1, time=clock.now - DAY)  # it happened in time
    stats = bandit.stats()
    assert (stats.rewards, stats.pending, stats.expired) == (2, 0, stats.decisions - 2)


def test_pending_decisions_are_not_in_a_snapshot(sqlite):
    bandit, sizes = db.Bandit(["a", "b"], store=sqlite), []
    for _ in range(2):
        bandit.choose_many(30_000)
        sizes += bandit._journal.database.read("SELECT length(state) FROM driftbandit_states")[0]
    assert max(sizes) < 400_000


def test_a_keys_reward_counts_throughout_its_term(clock):
    shop = db.Bandit(["a"], sticky_for=7 * DAY, expire_after=HOUR, default_reward=0, clock=clock)
    visit, _ = shop.choose(key="ann"), shop.choose(key="bob")
    clock.now += 6 * DAY
    assert shop.reward(visit.id, 5)
    assert shop.reward_key("bob", 7)
    assert shop.stats().arms["a"].estimate == 6


def test_an_order_goes_to_the_arm_that_was_shown_before_it(place, clock):
    shop = db.Bandit(["old", "new"], sticky_for=7 * DAY, default_reward=0, clock=clock, **place)
    start = clock.now
    shop.choose_many([{"key": user, "available": ["old"]} for user in range(4)])
    clock.now = start + 7.1 * DAY
    shop.choose_many([{"key": user, "available": ["new"]} for user in range(4)])
    clock.now = start + 7.5 * DAY
    when = datetime.fromtimestamp(start + 6.9 * DAY, UTC)
    for user, time in enumerate([when, when.timestamp(), when.isoformat()]):
        assert shop.reward_key(user, 10, time=time)
    assert shop.reward_key(3, 1, time=start + 7.2 * DAY)
    assert [arm.total for arm in shop.stats().arms.values()] == [30, 1]
    with pytest.raises(db.UnknownDecision, match="before that time"):
        shop.reward_key(3, 1, time=start - DAY)
    with pytest.raises(db.InputError, match="ahead of the bandit's clock"):
        shop.reward_key(3, 1, time=clock.now + 5 * HOUR)


@pytest.mark.parametrize("form", ["mappings", "frame", "file"])
@pytest.mark.parametrize("named", [False, True])
def test_a_nights_orders_count_once(form, named, place, clock, tmp_path):
    shop = db.Bandit(["only"], sticky_for=7 * DAY, default_reward=0, clock=clock, **place)
    shop.choose_many([{"key": user} for user in range(5)])
    clock.now += DAY
    time = datetime.fromtimestamp(clock.now - HOUR, UTC)
    sales = [(0, 30), (1, 12), (1, 12), (99, 50)]
    rows = [{"key": key, "time": time, "reward": reward} for key, reward in sales]
    rows = (
        [row | {"idempotency_key": f"order {n}"} for n, row in enumerate(rows)] if named else rows
    )

    def given(rows):
        if form == "file":
            pd.DataFrame(rows).to_csv(tmp_path / "orders.csv", sep=";", index=False)
        return {"mappings": rows, "frame": pd.DataFrame(rows), "file": tmp_path / "orders.csv"}[
            form
        ]

    with pytest.raises(db.InputError, match=r"(orders\[4\]|row [56]|line 6).*ahead"):
        shop.reward_keys(given([*rows, rows[0] | {"time": time.replace(year=2040)}]))
    assert shop.stats().rewards == 0
    assert (shop.reward_keys(given(rows)), shop.stats().unmatched) == (3, 1)
    assert shop.reward_keys(given(rows)) == 0
    assert shop.stats().arms["only"].total == 54


def test_a_bad_order_takes_back_those_before_it(place, clock):
    shop = db.Bandit(["only"], sticky_for=DAY, reward_range=(0, 99), clock=clock, **place)
    shop.choose_many([{"key": user} for user in range(2)])
    before = shop.stats()
    with pytest.raises(db.InputError, match=r"orders\[1\]: reward must be a number from 0 to 99"):
        shop.reward_keys([{"key": 0, "reward": 5}, {"key": 1, "reward": 500}])
    assert shop.stats() == before
    assert shop.reward_keys([{"key": 0, "reward": 5}]) == 1


def days(clock, count, rates, trials=5000):
    rng = np.random.default_rng(0)
    return [
        {
            "time": clock.now - (count - day) * DAY,
            "arm": arm,
            "trials": trials,
            "reward": int(rng.binomial(trials, rate * level)),
        }
        for day, level in enumerate(rng.uniform(0.5, 1.5, count))
        for arm, rate in rates.items()
    ]


@pytest.mark.parametrize("policy", ["tracker", "thompson"])
def test_counts_by_day_are_learned_once_and_can_be_revised(policy, place, clock):
    bandit, rows = (
        db.Bandit(["a", "b"], policy, clock=clock, **place),
        days(clock, 10, {"a": 0.04, "b": 0.05}),
    )
    assert (bandit.record_counts(pd.DataFrame(rows)), bandit.record_counts(rows)) == (20, 0)
    assert (bandit.stats().decisions, bandit.results().winner) == (100_000, "b")
    assert bandit.probabilities()["b"] > 0.9
    revised = days(clock, 10, {"a": 0.05, "b": 0.04})
    assert bandit.record_counts(revised) == 20
    (fresh := db.Bandit(["a", "b"], policy, clock=clock)).record_counts(revised)
    bandit = db.Bandit(clock=clock, **place) if place else bandit
    assert bandit.stats().arms["a"].total == fresh.stats().arms["a"].total
    assert bandit.results().arms["b"].low == pytest.approx(fresh.results().arms["b"].low)
    assert bandit.probabilities()["a"] > 0.9


def test_counts_can_join_a_bandit_that_has_run(clock):
    play(bandit := db.Bandit(["a", "b"], clock=clock), bool, 1000)
    assert bandit.record_counts(days(clock, 3, {"a": 0.04, "b": 0.05})) == 6
    assert bandit.stats().decisions == 31_000


def test_revenue_without_its_squares_takes_its_noise_from_the_days(clock):
    rng, widths = np.random.default_rng(0), []
    sales = (rng.random((20, 2, 2000)) < 0.05) * rng.lognormal(3, 1, (20, 2, 2000))
    for with_squares in (True, False):
        rows = [
            {
                "time": clock.now - (day + 1) * DAY,
                "arm": "ab"[arm],
                "trials": 2000,
                "reward": sales[day, arm].sum(),
            }
            | ({"squares": (sales[day, arm] ** 2).sum()} if with_squares else {})
            for day, arm in np.ndindex(20, 2)
        ]
        (bandit := db.Bandit(["a", "b"], clock=clock)).record_counts(rows)
        found = bandit.results().arms["b"]
        assert found.low < 0 < found.high
        widths.append(found.high - found.low)
    assert 0.7 < widths[1] / widths[0] < 2  # a variance with 19 degrees of freedom, erring high


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"arm": "c"}, "no arm 'c'"),
        ({"trials": -1}, "trials must be"),
        ({"trials": 0}, "there are no trials"),
        ({"squares": 0.01}, "squares is too small"),
        ({"time": 4e9}, "future"),
        ({"time": None}, "time is missing"),
        ({"arm": "a"}, r"counts\[0\] has the same time and arm"),
    ],
)
def test_a_bad_row_of_counts_is_named_and_changes_nothing(row, message, clock):
    bandit, good = (
        db.Bandit(["a", "b"], clock=clock),
        {"time": clock.now, "arm": "a", "trials": 10, "reward": 2},
    )
    with pytest.raises(db.InputError, match=rf"counts\[1\]: .*{message}"):
        bandit.record_counts([good, good | {"arm": "b"} | row])
    assert (bandit.stats().decisions, bandit.record_counts([good])) == (0, 1)


@pytest.mark.parametrize("policy", ["tracker", "thompson"])
def test_a_warm_start_takes_counts(policy, tmp_path, sqlite):
    (path := tmp_path / "past.csv").write_text("Arm,Trials,Reward\nA,1000,40\nB,100,10\n")
    bandit = db.Bandit(["A", "B"], policy, 0, sqlite, warm_start=path)
    assert bandit.probabilities()["B"] > 0.5
    assert [arm.estimate for arm in bandit.stats().arms.values()] == pytest.approx([0.04, 0.1])
    assert share(play(bandit, lambda arm: arm == "A", 1500)[-300:], "A") > 0.9


def test_a_conversion_stays_with_its_context(clock):
    bandit = db.Bandit(["a", "b"], "linear-tracker", 0, default_reward=0, clock=clock)
    rng, coming, right = random.Random(1), [], []
    for _ in range(3000):
        clock.now += 1
        while coming and coming[0][0] <= clock.now:
            bandit.reward(heapq.heappop(coming)[1], 1)
        decision = bandit.choose({"side": (side := rng.choice("ab"))})
        right.append(decision.arm == side)
        if rng.random() < (0.5 if right[-1] else 0.1):
            heapq.heappush(
                coming,
                (clock.now + rng.expovariate(1 / {"a": 10, "b": 40}[decision.arm]), decision.id),
            )
    assert np.mean(right[1500:]) > 0.85


def test_every_decision_is_taught_once_in_the_end(clock, taught):
    bandit = db.Bandit(["a", "b"], "sw-ucb", 0, default_reward=0, expire_after=500, clock=clock)
    convert(bandit, clock, lambda *_: 0.4, lambda *_: 0, 5000)
    clock.now += 1000
    stats, traffic = bandit.stats(), bandit.timeline().decisions
    assert sum(map(sum, traffic.values())) == len(taught) == 5000
    assert sum(outcome[1] for outcome in taught) == pytest.approx(stats.rewards, abs=3)


def test_a_warm_start_reads_silence_as_its_export_says(clock, sqlite, tmp_path):
    with db.Bandit(["a"], store=sqlite, clock=clock) as bandit:
        bandit.reward_many((decision.id, 1) for decision in bandit.choose_many(100)[::4])
        bandit.export(tmp_path / "log.csv")
    assert db.Bandit(["a"], warm_start=tmp_path / "log.csv").stats().arms["a"].estimate == 0.25


@pytest.mark.parametrize("amount", [lambda _: 1, lambda rng: rng.uniform(20, 60)])
def test_silence_counts_in_a_shop_whose_users_return(amount, clock):
    rng, shop = random.Random(0), db.Bandit(["a", "b"], seed=0, sticky_for=7 * DAY, clock=clock)
    for visit in range(7 * 1440):
        clock.now += 60
        arm = shop.choose(key=(user := rng.randrange(5000))).arm
        if rng.random() < {"a": 0.01, "b": 0.1}[arm]:
            shop.reward_key(user, amount(rng), idempotency_key=visit)
        assert visit < 1440 or visit % 500 or shop.stats().default_reward == 0
    assert shop.stats().arms["b"].share > 0.85


def test_a_free_or_returned_order_does_not_change_what_silence_means(clock):
    rng, shop = random.Random(0), db.Bandit(["a"], objective={"buy": 1, "back": -1}, clock=clock)
    for visit in range(5000):
        clock.now += 10
        made = shop.choose()
        if visit == 3000 or rng.random() < 0.1:
            shop.reward(made.id, {"buy": visit != 3000, "back": rng.random() < 0.4})
    assert shop.stats().arms["a"].estimate == pytest.approx(0.06, abs=0.012)  # 3.5 standard errors


@pytest.mark.parametrize("step", [0, HOUR])
def test_a_batch_that_is_rewarded_at_the_same_instant_is_no_outage(step, clock):
    rng, made = random.Random(0), []
    bandit = db.Bandit(["a", "b"], seed=0, default_reward=0, clock=clock)
    for _ in range(40):
        clock.now += step
        made += (batch := bandit.choose_many(500))
        bandit.reward_many((d.id, 1) for d in batch if rng.random() < {"a": 0.01, "b": 0.1}[d.arm])
    assert share(made[1000:], "a") < 0.03
