"""Decisions that a client draws itself: in an outage, or always. All reach the right arm."""

import time
from collections import Counter

import pytest

import driftbandit as db
from driftbandit.client.allocation import Allocation
from driftbandit.service.allocation import published
from tests.live.support import play, wait_for

ARMS = ["red", "blue", "green"]
SHOP = {"sticky_for": 3600, "default_reward": 0}


@pytest.fixture
def two(service):
    """Two clients, as of two processes. The first stays cut off until `reconnect` is called."""
    clients = [db.Client(service.url, timeout=60) for _ in range(2)]
    connection = clients[0]._sender.connection

    def cut_off(*_, **__):
        raise db.StoreError("It is cut off.")

    def reconnect():
        del connection.ask
        clients[0].flush()

    connection.ask = cut_off
    yield *clients, reconnect
    for client in clients:
        client.close(timeout=0.01)


def totals(bandit):
    return {arm: one.total for arm, one in bandit.stats().arms.items() if one.total}


def test_a_keyed_ranking_counts_its_first_arm_and_keeps_it(service, connect, name):
    bandit = connect(service.url).bandit(name, ARMS, **SHOP)
    with service.failing("503"):
        firsts = [bandit.rank(2, fallback=True, key=n)[0] for n in range(300)]
        bandit.reward_many((one.id, 1) for one in firsts[:30])
    stats = bandit.stats()
    assert (stats.decisions, stats.rewards, len(list(bandit.log()[1]))) == (300, 30, 300)
    after = db.Bandit(store=service.store, name=name).choose_many({"key": n} for n in range(300))
    assert [one.arm for one in after] == [one.arm for one in firsts]


@pytest.mark.parametrize("moved", [0.0, 0.1])
def test_returning_users_move_only_as_far_as_the_allocation_and_orders_follow(
    service, connect, name, moved
):
    shares = {"red": (0.5, 0.5), "blue": (0.3, 0.3)}
    stored = db.Bandit(ARMS, store=service.store, name=name, shares=shares, **SHOP)
    before = [one.arm for one in stored.choose_many({"key": n} for n in range(400))]
    stored.configure(shares=shares | {"red": (0.5 - moved, 0.5 - moved)})
    time.sleep(0.05)
    bandit, during, spent = connect(service.url).bandit(name), [], Counter()
    with service.failing("503"):
        for n in range(400):
            during.append(bandit.choose(key=n).arm)
            bandit.reward_key(n, n + 1)
            spent[during[-1]] += n + 1
    # A race moves at most twice the share that moved. The rest is four standard errors.
    assert sum(map(str.__ne__, before, during)) <= 800 * moved + 4 * (800 * moved) ** 0.5
    assert totals(bandit) == spent


def test_a_request_that_is_read_after_its_deadline_takes_no_order(service, name):
    stored = db.Bandit(ARMS, store=service.store, name=name, shares={"red": (1, 1)}, **SHOP)
    stored.choose(key="ada")
    stored.configure(shares={"blue": (1, 1)})
    with db.Client(service.url, timeout=0.3) as client:
        (bandit := client.bandit(name)).stats()
        with stored.transaction():  # which the service must wait for
            assert bandit.choose(key="ada").arm == "blue"
            bandit.reward_key("ada", 5)
            time.sleep(0.1)
        assert totals(bandit) == {"blue": 5}
        assert bandit.stats().decisions == 2


def test_orders_that_arrive_before_their_visits_all_count(two, name):
    a, b, reconnect = two
    there, here = b.bandit(name, ARMS, **SHOP), a.bandit(name, ARMS)
    shown = [here.choose(key=n).arm for n in range(400)]
    assert all(there.reward_key(n, 1) for n in range(400))
    b.flush()
    assert there.stats().waiting == 400
    reconnect()
    assert (totals(there), there.stats().waiting, there.stats().unmatched) == (Counter(shown), 0, 0)


def test_rewards_refunds_and_cancellations_wait_for_their_decisions(two, name):
    a, b, reconnect = two
    there, made = b.bandit(name, ARMS), a.bandit(name, ARMS).choose_many(120)
    for one in made[:50]:
        there.reward(one.id, 30)
    for one in made[:100]:
        there.adjust(one.id, -30, idempotency_key="refund")
    assert there.reward_many((one.id, 30) for one in made[50:100]) == 50
    with pytest.raises(db.UnknownDecision, match=r"rewards\[1\]"):
        there.reward_many([(made[100].id, 1), ("1-1", 1)])
    for one in made[100:]:
        there.cancel(one.id)
    b.flush()
    reconnect()
    stats = there.stats()
    assert (stats.rewards, stats.cancelled, stats.pending, totals(there)) == (100, 20, 0, {})
    assert (stats.waiting, stats.unmatched, b.counts.refused) == (0, 0, 0)


@pytest.mark.parametrize("skew", [-7200, 7200])
def test_a_wrong_clock_in_the_client_does_not_move_its_calls(service, name, monkeypatch, skew):
    class Wrong:
        monotonic, time = time.monotonic, lambda: time.time() + skew

    for module in ("allocation", "deciding", "outbox", "sender"):
        monkeypatch.setattr(f"driftbandit.client.{module}.time", Wrong)
    with db.Client(service.url, timeout=60) as client:
        bandit, began = client.bandit(name, ARMS, **SHOP), time.time()
        arm = bandit.choose(key="ada").arm
        with service.failing("503"):
            bandit.reward_key("ada", 5)
            bandit.choose()
        assert totals(bandit) == {arm: 5}
        assert [abs(row[1].timestamp() - began) < 60 for row in bandit.log()[1]] == [True] * 2


@pytest.mark.parametrize("baseline", [None, "blue"])
def test_a_client_draws_for_a_key_just_as_the_bandit_does(sqlite, baseline):
    shares = {"red": (0.5, 0.5), "blue": (0.35, 0.35)}
    bandit = db.Bandit(ARMS, store=sqlite, shares=shares, holdout=0.2, baseline=baseline, **SHOP)
    (allocation := Allocation("default")).learn(published(bandit))
    for key, made in enumerate(bandit.choose_many({"key": n} for n in range(300))):
        (drawn,) = allocation.draw({"key": str(key)})
        assert (drawn.arm, drawn.probability) == (made.arm, pytest.approx(made.probability))


def test_a_fallback_is_the_next_best_arm_and_not_the_most_probed():
    bandit = db.Bandit(ARMS, shares={"red": (0.9, 0.9), "green": (0.1, None)}, seed=1)
    bandit.record_counts(
        {"time": time.time() - 60, "arm": arm, "trials": 5000, "reward": reward}
        for arm, reward in zip(ARMS, (4900, 4500, 100), strict=True)
    )
    (allocation := Allocation("")).learn(published(bandit))
    rankings = [[one.arm for one in allocation.draw({"n": 2})] for _ in range(300)]
    assert Counter(second for first, second in rankings if first == "red").most_common()[0][0] == (
        "blue"
    )


def test_deciding_locally_waits_for_nothing_and_learns(service, connect, name):
    client = connect(service.url)
    bandit = client.bandit(name, ARMS, decide="local", sticky_for=60)
    with service.failing("late"):  # a remote call would wait for a minute
        made = play(bandit, "blue".__eq__, 300)
        assert bandit.reward_many([(bandit.choose(segment="eu").id, 0)]) == 1
    client.flush()
    assert all(one.local for one in made)
    assert sum(one.arm == "blue" for one in bandit.choose_many(200)) > 160
    assert not any(bandit.choose(**asked).local for asked in ({"key": 1}, {"idempotency_key": "a"}))
    with pytest.raises(db.InputError, match="no arm 'pink'"):
        bandit.choose(exclude=["pink"])
    assert (bandit.stats().decisions, bandit.stats().rewards) == (503, 301)
    with pytest.raises(db.InputError, match="Did you mean 'local'"):
        client.bandit(name, decide="locally")


def test_an_idle_client_that_decides_locally_hears_of_a_pause(service, name):
    with db.Client(service.url, timeout=60) as client:
        bandit = client.bandit(name, ARMS, decide="local")
        db.Bandit(store=service.store, name=name).pause_arm("red")
        wait_for(lambda: "red" in bandit._outbox.allocation.known["paused"])
        assert {one.arm for one in bandit.choose_many(100)} == {"blue", "green"}


def test_a_bandit_that_needs_a_context_is_asked(service, connect, name):
    bandit = connect(service.url).bandit(name, ARMS, "linear-tracker", decide="local")
    assert not bandit.choose({"size": 1}).local
    with pytest.raises(db.InputError, match="context is missing"):
        bandit.choose()


def test_forced_arms_links_and_the_holdout_in_an_outage(service, connect, name):
    bandit = connect(service.url).bandit(name, ARMS, holdout=0.5, baseline="red", **SHOP)
    with service.failing("503"):
        assert bandit.choose(key="tester", force="green")[1:] == ("green", 1.0)
        seen = [bandit.choose(key=f"visitor {n}").arm for n in range(60)]
        for n in range(60):
            bandit.link_keys(f"visitor {n}", n)
            bandit.reward_key(n, 1)
        assert [bandit.choose(key=n).arm for n in range(60)] == seen
    assert (totals(bandit), bandit.stats().decisions) == (Counter(seen), 120)
    header, rows = bandit.log()
    assert {row[2] for row in rows if row[header.index("holdout")]} == {"red"}
