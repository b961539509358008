"""Users and orders: sticky keys, rewards by key, adjustments, and batches taken in part."""

import random

import pytest

import driftbandit as db
from tests.live.support import play, share

ARMS = ["red", "blue", "green"]


def arms_of(bandit, keys):
    return [decision.arm for decision in bandit.choose_many([{"key": key} for key in keys])]


def test_a_key_keeps_its_arm_whatever_the_traffic(place, clock):
    bandit = db.Bandit(ARMS, "uniform", sticky_for=600, max_pending=20, clock=clock, **place)
    first = arms_of(bandit, range(1000))
    arms_of(bandit, range(1000, 2000))
    bandit = db.Bandit(clock=clock, **place) if place else bandit
    bandit.configure(shares={"red": (0.9, None)})
    assert arms_of(bandit, range(1000)) == first
    clock.now += 600
    assert arms_of(bandit, range(1000)) != first


def keys_in_store(bandit):
    return bandit._journal.database.read("SELECT count(*) FROM driftbandit_keys")[0][0]


@pytest.mark.parametrize("start", ["0", "8", "f" * 24])
def test_ended_keys_leave_the_store_wherever_a_sweep_starts(start, store, clock, monkeypatch):
    """Each process lives for one batch, which adds 100 keys and may sweep 300."""
    monkeypatch.setattr("secrets.token_hex", lambda size: start)
    db.Bandit(ARMS, "uniform", store=store, sticky_for=5, expire_after=5, clock=clock).close()
    for first in range(0, 500, 100):
        clock.now += 20
        with db.Bandit(store=store, clock=clock) as bandit:
            arms_of(bandit, range(first, first + 100))
            assert keys_in_store(bandit) == 100


def test_light_traffic_clears_the_ended_keys_of_a_rush(store, clock, monkeypatch):
    bandit = db.Bandit(ARMS, "uniform", store=store, sticky_for=5, expire_after=5, clock=clock)
    for first in range(0, 3000, 1000):
        arms_of(bandit, range(first, first + 1000))
    assert keys_in_store(bandit) >= 1000
    # A batch adds 100 keys and sweeps 300, so one turn round the table takes at most 15.
    for first in range(3000, 6000, 100):
        clock.now += 20
        arms_of(bandit, range(first, first + 100))
    assert keys_in_store(bandit) == 100


def test_a_full_memory_says_so_and_cuts_no_term_short(monkeypatch, clock):
    monkeypatch.setattr("driftbandit.live.ledger.memory.MAX_RECORDS", 10)
    bandit = db.Bandit(ARMS, "uniform", sticky_for=60, clock=clock)
    first = arms_of(bandit, range(10))
    with pytest.raises(db.InputError, match=r"at most 10 keys\. Give it a store"):
        bandit.choose(key="one more")
    assert arms_of(bandit, range(10)) == first
    clock.now += 60
    arms_of(bandit, range(10, 20))
    assert len(bandit._journal.ledger.records["person"]) == 10


def test_each_visit_can_renew_the_term(place, clock):
    bandit = db.Bandit(ARMS, "uniform", sticky_for=60, sticky_renew=True, clock=clock, **place)
    first = arms_of(bandit, range(50))
    bandit.configure(shares={"red": (0.9, None)})
    for _ in range(4):
        clock.now += 50
        assert arms_of(bandit, range(50)) == first
    clock.now += 60
    assert arms_of(bandit, range(50)) != first


def test_orders_and_refunds_count_once(place):
    shop = db.Bandit(["only"], sticky_for=60, default_reward=0, **place)
    with pytest.raises(db.UnknownDecision):
        shop.reward_key("ann", 30)
    earlier, latest = (shop.choose(key="ann") for _ in range(2))
    with pytest.raises(db.Conflict, match="no reward to adjust"):
        shop.adjust(latest.id, 5, idempotency_key="early")
    assert shop.reward_key("ann", 30, idempotency_key="order 1")
    assert not shop.reward(latest.id, 30)
    with pytest.raises(db.Conflict, match="give each an idempotency_key"):
        shop.reward_key("ann", 12)
    for is_new in (True, False):
        assert shop.reward_key("ann", 12, idempotency_key="order 2") == is_new
        assert shop.adjust(latest.id, -30, idempotency_key="refund 1") == is_new
        shop.reward_many((decision.id, 0) for decision in shop.choose_many(100))
        shop = db.Bandit(**place) if place else shop
    assert not shop.reward_key("ann", 30, idempotency_key="order 1")
    with pytest.raises(db.Conflict, match="different amount"):
        shop.adjust(latest.id, -1, idempotency_key="refund 1")
    assert shop.stats().arms["only"].total == 12
    assert shop.cancel(earlier.id)


def test_an_adjusted_reward_stays_in_its_range():
    bandit = db.Bandit(["a"], reward_range=(0, 50))
    bandit.reward(id := bandit.choose().id, 30)
    assert bandit.adjust(id, 15, idempotency_key="second")
    with pytest.raises(db.InputError, match="from 0 to 50, not 60"):
        bandit.adjust(id, 15, idempotency_key="third")


@pytest.mark.parametrize(("default", "mean"), [(0, 3), (None, 0.1)])
def test_a_users_visits_are_one_trial(default, mean, clock):
    """Each user visits 30 times, and one in ten pays 30 at the last visit."""
    shop = db.Bandit(["only"], sticky_for=600, default_reward=default, clock=clock)
    for user in range(200):
        clock.now += 10
        for visit in range(30):
            decision, paid = shop.choose(key=user), 30 * (visit == 29 and user % 10 == 0)
            if paid or default is None:
                shop.reward(decision.id, paid)
    clock.now += 3600
    assert shop.stats().decisions == 6000
    only = shop.results().arms["only"]
    assert (only.trials, only.mean) == (200, pytest.approx(mean))


@pytest.mark.parametrize("settings", [{}, {"policy": "d-thompson", "reward_range": (0, 30)}])
def test_an_offer_whose_sales_are_refunded_loses(settings):
    shop, rng, made, sold = (
        db.Bandit(["flashy", "sound"], seed=0, **settings),
        random.Random(0),
        [],
        {},
    )
    for round in range(4000):
        made.append(decision := shop.choose())
        paid = rng.random() < {"flashy": 0.4, "sound": 0.25}[decision.arm]
        shop.reward(decision.id, 30 * paid)
        if paid and decision.arm == "flashy" and rng.random() < 0.8:
            sold[round + 50] = decision.id
        if round in sold:
            shop.adjust(sold[round], -30, idempotency_key="refund")
    assert share(made[2000:], "sound") > 0.8


def test_a_batch_of_refunds_is_no_outage():
    """A quarter of the sales are refunded, which leaves means of 4.5 and 2.4."""
    shop, rng, sold = db.Bandit(["a", "b"], seed=0), random.Random(0), []

    def pays(arm):
        return 30 * (rng.random() < {"a": 0.2, "b": 0.08}[arm])

    for _ in range(5000):
        decision = shop.choose()
        shop.reward(decision.id, paid := pays(decision.arm))
        sold += [decision.id] * (paid > 0 and decision.arm == "a")
    for id in sold[::4]:
        shop.adjust(id, -30, idempotency_key="refund")
    assert shop.stats().arms["a"].estimate == pytest.approx(4.5, abs=0.5)  # three standard errors
    assert share(play(shop, pays, 3000), "a") > 0.9
    assert [change for change in shop.stats().changes if change.kind == "mean"] == []


@pytest.mark.parametrize("expire_after", [100, 600])
@pytest.mark.parametrize("by", [None, "segment", "context"])
def test_an_order_on_a_later_visit_teaches_as_much(by, expire_after, clock):
    """Users come back after 300 s to buy. With `by`, the best offer depends on their device."""
    settings = {"default_reward": 0, "sticky_for": 10**5, "expire_after": expire_after}
    policy = "linear-tracker" if by == "context" else "tracker"
    shop = db.Bandit(["phone", "desk"], policy, 0, clock=clock, **settings)
    rng, visits = random.Random(0), []
    for user in range(4000):
        clock.now += 1
        device = rng.choice(["phone", "desk"]) if by else "phone"
        request = {by: {"device": device} if by == "context" else device} if by else {}
        visits.append((request, shop.choose(key=user, **request).arm == device))
        if user >= 300:
            request, was_right = visits[user - 300]
            shop.choose(key=user - 300, **request)
            if rng.random() < (0.3 if was_right else 0.1):
                shop.reward_key(user - 300, 1)
    assert sum(was_right for _, was_right in visits[-1000:]) > 850


def test_a_refund_by_key_goes_to_its_latest_order(place, clock):
    settings = {"sticky_for": 10**6, "default_reward": 0, "reward_range": (0, 100)}
    shop = db.Bandit(["only"], clock=clock, **settings, **place)
    ordered = shop.choose(key="ann")
    with pytest.raises(db.Conflict, match="no order to refund"):
        shop.reward_key("ann", -10, idempotency_key="refund 0")
    shop.reward_key("ann", 30, idempotency_key="order 1")
    shop.choose(key="ann")
    for refund in ("refund 1", "refund 2"):  # while the later visit is open, and once it is not
        assert shop.reward_key("ann", -10, idempotency_key=refund)
        assert not shop.reward_key("ann", -10, idempotency_key=refund)
        clock.now += 10**4
    assert shop.stats().arms["only"].total == 10
    with pytest.raises(db.InputError, match="adjusted reward must be"):
        shop.adjust(ordered.id, -11, idempotency_key="refund 3")


def test_a_key_that_must_change_arm_stays_in_its_group(sqlite):
    settings = {"sticky_for": 60, "holdout": 0.3, "baseline": "red", "default_reward": 0}
    bandit = db.Bandit(ARMS, "uniform", 0, sqlite, clock=float, **settings)
    arms_of(bandit, range(200))
    units = bandit._journal.state.learning.lift.stream.view().evidence.trials
    bandit.pause_arm("red")
    assert "red" not in arms_of(bandit, range(200))
    header, rows = bandit.log()
    assert len({(row[header.index("key")], row[header.index("holdout")]) for row in rows}) == 200
    assert bandit._journal.state.learning.lift.stream.view().evidence.trials == units == 200


def test_a_returning_keys_later_positions_have_their_true_probabilities():
    """Each arm's inverse probabilities average 1 where it could be drawn."""
    bandit = db.Bandit(ARMS, "uniform", 0, sticky_for=600, holdout=0.5, baseline="red")
    for key in range(2000):
        bandit.choose(key=key, exclude=["red"])
    seconds = [bandit.rank(2, key=key)[1] for key in range(2000)]
    weight = sum(1 / second.probability for second in seconds if second.arm == "red")
    assert weight == pytest.approx(2000, abs=95)  # three standard errors


@pytest.mark.parametrize("keyed", [False, True])
def test_a_cancelled_decision_leaves_the_lift(keyed):
    settings = {"holdout": 0.3, "baseline": "red", "default_reward": 0, "sticky_for": 600}
    bandit = db.Bandit(ARMS, "uniform", 0, **settings)
    for user in range(300):
        decision = bandit.choose(key=user if keyed else None)
        if decision.arm == "red" and user % 2:
            bandit.cancel(decision.id)
        else:
            bandit.reward(decision.id, 1)
    assert bandit.stats().lift.value == pytest.approx(0)


def test_a_warm_start_counts_a_keys_visits_as_one_trial(sqlite, clock, tmp_path):
    settings = {"sticky_for": 600, "default_reward": 0}
    with db.Bandit(["only"], store=sqlite, clock=clock, **settings) as shop:
        arms_of(shop, list(range(20)) * 10)
        for user in range(10):
            shop.reward_key(user, 30)
        clock.now += 600
        shop.export(tmp_path / "log.csv")
    only = db.Bandit(["only"], warm_start=tmp_path / "log.csv", **settings).results().arms["only"]
    assert (only.trials, only.mean) == (20, 15)


def test_a_holdout_keeps_a_share_of_the_keys():
    bandit = db.Bandit(
        ARMS, "uniform", 0, sticky_for=60, holdout=0.2, baseline="red", shares={"red": (0, 0.2)}
    )
    first = arms_of(bandit, range(2000))
    assert first.count("red") == pytest.approx(400, abs=54)  # three standard errors
    assert arms_of(bandit, range(2000)) == first


def test_a_cancelled_first_visit_ends_the_term(place):
    bandit = db.Bandit(ARMS, "uniform", sticky_for=60, **place)
    for arm in ARMS:
        bandit.configure(shares={arm: (1, None)})
        decision = bandit.choose(key="ann")
        assert decision.arm == arm
        bandit.cancel(decision.id)


def test_a_partial_batch_gives_a_result_for_each_item(place, clock):
    bandit = db.Bandit(ARMS, clock=clock, expire_after=10, **place)
    late = bandit.choose()
    clock.now += 10
    good = bandit.choose()
    pairs = [(late.id, 1), (good.id, 1), (good.id, 1), (good.id, 0), ("\0", 1), (good.id, "x"), 5]
    results = bandit.reward_many(pairs, partial=True)
    kinds = [result if isinstance(result, bool) else type(result) for result in results]
    refusals = [db.Conflict, db.UnknownDecision, db.InputError, db.InputError]
    assert kinds == [db.ExpiredDecision, True, False, *refusals]


def test_a_clients_own_decision_is_recorded_once(place):
    bandit = db.Bandit(ARMS, sticky_for=60, **place)
    bandit.remove_arm("green")
    assert bandit.record_decision("local-1", "blue", 0.25, age=30, key="ann")
    assert bandit.record_decision("local-2", "green", 0.25)
    with pytest.raises(db.InputError, match="no arm 'pink'"):
        bandit.record_decision("local-3", "pink", 0.25)
    assert bandit.reward("local-1", 1)
    assert bandit.adjust("local-1", 1, idempotency_key="more")
    assert not bandit.record_decision("local-1", "blue", 0.25, age=31, key="ann")
    assert bandit.choose(key="ann")[1:] == ("blue", 0.25)
    assert bandit.stats().decisions == 3
