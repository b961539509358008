"""Defaults that could give a wrong result, lose data or leak it."""

import copy
import random
import uuid

import pytest

import driftbandit as db
from driftbandit.live.calls import pruning
from driftbandit.live.state.state import plain_digest
from tests.live.support import DAY, HOUR, play


def test_keys_leave_an_arm_that_breaks_a_guardrail():
    alerts, limits = [], {"objective": {"ok": 1}, "guardrails": {"ok": (0.9, None)}}
    bandit = db.Bandit(["a", "b"], seed=0, sticky_for=DAY, on_change=alerts.append, **limits)
    for made in bandit.choose_many([{"key": user, "available": ["a"]} for user in range(100)]):
        bandit.reward(made.id, {"ok": 1})
    visits = []
    for visit in range(1000):
        visits.append(made := bandit.choose(key=visit % 100))
        bandit.reward(made.id, {"ok": made.arm == "b"})
    assert sum(made.arm == "a" for made in visits) < 30
    assert {made.probability for made in visits if made.arm == "b"} == {1}
    assert ("guardrail", "a") in {(alert.kind, alert.arm) for alert in alerts}


def test_fallbacks_are_as_many_as_there_are_arms():
    bandit = db.Bandit(["a", "b"])
    bandit.pause_arm("a")
    assert bandit.rank(2, fallback=True).arms == ["b"]
    with pytest.raises(db.InputError, match="only 1"):
        bandit.rank(2)


@pytest.mark.parametrize("error", [db.InputError, KeyError])
def test_a_transaction_is_all_or_nothing(error, place):
    bandit = db.Bandit(["a", "b"], seed=0, sticky_for=DAY, **place)
    first = bandit.choose(key="ann")
    before = bandit.stats()

    def fail():
        with bandit.transaction():
            bandit.reward_key("ann", 1, idempotency_key="order")
            bandit.add_arm("c")
            made.append(bandit.choose(key="bob", idempotency_key="once"))
            bandit.reward("no such id", 1) if error is db.InputError else {}[0]

    made = []
    with pytest.raises(error):
        fail()
    assert (db.Bandit(**place) if place else bandit).stats() == bandit.stats() == before
    for unknown in (lambda: bandit.reward(made[0].id, 1), lambda: bandit.reward_key("bob", 1)):
        with pytest.raises(db.UnknownDecision):
            unknown()
    assert bandit.reward_key("ann", 2, idempotency_key="order")
    assert bandit.stats().arms[first.arm].total == 2


def test_pruning_keeps_receipts_and_available_arms_and_passes_unused_fallbacks(
    store, clock, monkeypatch
):
    monkeypatch.setattr(pruning, "TAIL", 10)
    bandit = db.Bandit(["a", "b", "c"], store=store, sticky_for=7 * DAY, clock=clock)
    bandit.reward(bandit.rank(2, fallback=True)[0].id, 1)
    bandit.choose(key="ann")
    bandit.reward_key("ann", 5, idempotency_key="order")
    bandit.pause_arm("c")
    play(bandit, bool, 50)
    clock.now += 2 * DAY
    play(bandit, bool, 20)
    assert bandit.prune(clock.now - HOUR) > 100
    bandit = db.Bandit(store=store, clock=clock)
    assert not bandit.reward_key("ann", 5, idempotency_key="order")
    header, rows = bandit.log()
    assert [row[header.index("available")] for row in rows] == ['["a", "b"]'] * 20


def test_pruning_deletes_decisions_that_were_crowded_out(sqlite, monkeypatch):
    monkeypatch.setattr(pruning, "TAIL", 10)
    bandit = db.Bandit(["a"], store=sqlite, max_pending=5)
    made = bandit.choose_many(100)
    bandit.prune(4e9)
    assert len(list(bandit.log()[1])) < 10
    assert bandit.reward(made[-5].id, 1)


def test_one_key_cannot_decide_and_is_named_by_its_digest(clock):
    rng, bandit = random.Random(0), db.Bandit(["a"], sticky_for=DAY, default_reward=0, clock=clock)
    paid = []
    for visit in range(6000):
        clock.now += 1
        made = bandit.choose(key="undefined" if rng.random() < 0.3 else uuid.UUID(int=visit))
        paid.append(rng.random() < 0.05)
        if paid[-1]:
            bandit.reward(made.id, 1)
    stats = bandit.stats()
    arm, rate = stats.arms["a"], sum(paid) / len(paid)
    assert arm.low < rate < arm.high
    assert arm.estimate == pytest.approx(rate, abs=0.012)  # 3.5 standard errors
    ((digest, visits),) = stats.heavy_keys.items()
    assert (len(digest), visits) == (24, pytest.approx(1800, abs=125))


def test_a_uuid_is_the_key_that_its_text_is():
    bandit, users = db.Bandit(["a", "b"], sticky_for=DAY), [uuid.UUID(int=n) for n in range(20)]
    assert [bandit.choose(key=u).arm for u in users] == [
        bandit.choose(key=str(u)).arm for u in users
    ]


def test_a_digest_depends_on_a_secret_that_no_export_holds(tmp_path):
    digests = {plain_digest("17")}
    for name in ("one", "other"):
        bandit = db.Bandit(["a"], seed=0, store=tmp_path / name, sticky_for=DAY)
        bandit.choose(key=17)
        header, rows = bandit.log()
        digests.add((row := next(iter(rows)))[header.index("key")])
        assert bandit._journal.state.secret not in str(row)
    assert len(digests) == 3


@pytest.mark.parametrize("arrival", [(1, 3, 2), (3, 2, 1), (2, 1, 3)])
def test_an_order_goes_to_the_arm_seen_last_in_whatever_order_visits_are_told(arrival, clock):
    bandit = db.Bandit(["a", "b"], sticky_for=HOUR, default_reward=0, clock=clock)
    for visit in arrival:
        bandit.record_decision(
            f"local-{visit}", "ab"[visit == 2], 0.5, key=0, age=400 - 100 * visit
        )
    for amount, age in ((1, 250), (10, 150), (100, 50)):
        bandit.reward_key(0, amount, idempotency_key=amount, time=clock.now - age)
    assert [arm.total for arm in bandit.stats().arms.values()] == [101, 10]


def test_a_cancelled_visit_draws_no_order(clock):
    bandit = db.Bandit(["a", "b"], sticky_for=HOUR, default_reward=0, clock=clock)
    for visit in (1, 3, 2):
        bandit.record_decision(
            f"local-{visit}", "ab"[visit == 2], 0.5, key=0, age=400 - 100 * visit
        )
    bandit.cancel("local-3")
    bandit.reward_key(0, 5)
    assert bandit.stats().arms["b"].total == 5


def test_an_outcome_waits_for_its_decision_and_counts_as_unmatched_after_a_week(place, clock):
    bandit = db.Bandit(["a"], clock=clock, **place)
    bandit.adjust("local-1", -2, idempotency_key="refund", wait=True)
    assert [bandit.reward(id, 5, wait=True) for id in ("local-1", "local-1", "local-2")] == [
        1,
        0,
        1,
    ]
    assert bandit.stats().waiting == 3
    bandit.record_decision("local-1", "a", 1)
    clock.now += 8 * DAY
    stats = bandit.stats()
    assert (stats.arms["a"].total, stats.waiting, stats.unmatched) == (3, 0, 1)


@pytest.mark.parametrize("fallback", [False, True])
def test_a_key_that_leaves_a_broken_arm_still_gets_a_whole_ranking(fallback, place):
    limits = {"objective": {"cost": -1}, "guardrails": {"ok": (0.9, None)}}
    bandit = db.Bandit(["a", "b"], sticky_for=DAY, **limits, **place)
    bandit.choose(key="ann", available=["a"])
    play(bandit, lambda _: {"ok": 0, "cost": 1}, 50, available=["a"])
    ranking = bandit.rank(2, key="ann", fallback=fallback)
    assert [made[1:] for made in ranking] == [("b", 1), ("a", 1)]
    assert (db.Bandit(**place) if place else bandit).stats() == bandit.stats()


def test_a_copy_agrees_on_traffic_without_a_segment_once_there_is_one(clock):
    bandit = db.Bandit(
        ["a", "b"], "uniform", 0, objective={"ok": 1}, metrics=["ok", "ms"], clock=clock
    )
    bandit.choose(segment="eu")
    both = bandit, copy.copy(bandit)
    for one in both:
        play(one, lambda arm: {"ok": 1, "ms": 10 + 10 * (arm == "b")}, 200)
    assert both[0].results() == both[1].results()
    assert bandit.results().arms["b"].metrics["ms"].value == pytest.approx(10)


def test_a_linked_person_is_one_key_in_the_log(sqlite):
    bandit = db.Bandit(["a"], store=sqlite, sticky_for=DAY)
    bandit.choose(key="visitor")
    bandit.link_keys("visitor", "member")
    bandit.choose(key="member")
    header, rows = bandit.log()
    assert len({row[header.index("key")] for row in rows}) == 1


def test_orders_without_names_are_told_apart_by_their_times_jobs_and_terms(clock):
    bandit, start = db.Bandit(["a"], sticky_for=HOUR, default_reward=0, clock=clock), clock.now
    for wait in (0, 60, 600):
        clock.now += wait
        bandit.choose(key="ann")
    assert [bandit.reward_key("ann", 30, time=start + at) for at in (10, 100, 100)] == [1, 1, 0]
    for _ in range(12):
        clock.now += HOUR
        bandit.choose(key="ann")
        job = [{"key": "ann", "reward": 5}, {"key": "nobody", "reward": 5}]
        assert (bandit.reward_keys(job), bandit.reward_keys(job)) == (1, 0)
    assert bandit.reward_keys([{"key": "ann", "reward": 1, "time": start + HOUR}]) == 1
    assert (bandit.stats().arms["a"].total, bandit.stats().unmatched) == (121, 1)
