"""What a client does when the service fails, and that the counts add up afterwards."""

import asyncio
import multiprocessing
import pickle
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

import driftbandit as db
from driftbandit.client.connection import Connection
from driftbandit.service.tokens import Tokens
from tests.live.support import free_port, frozen, play, wait_for
from tests.service.server import Server, ServerThread

ARMS = ["red", "blue", "green"]


def logged(bandit, *columns):
    header, rows = bandit.log()
    return {row[0]: tuple(row[header.index(column)] for column in columns) for row in rows}


@pytest.mark.parametrize("fault", ["503", "lost", "late", "page"])
def test_decisions_go_on_and_reach_the_service_later(service, connect, name, fault):
    db.Bandit(ARMS, store=service.store, name=name, default_reward=0)
    client = connect(service.url, timeout=0.5 if fault == "late" else 60)
    bandit = client.bandit(name, ARMS)
    with service.failing(fault):
        made = play(bandit, "red".__eq__, 30)
        batch = bandit.choose_many(5)
        assert bandit.reward_many((one.id, one.arm == "red") for one in batch) == 5
        with pytest.raises(db.StoreError, match="not acknowledged"):
            client.flush(timeout=0.05)
        assert client.counts.buffered >= 70
    client.flush()
    assert all(one.local for one in made + batch)
    assert logged(bandit, "arm", "probability", "reward") == {
        one.id: (one.arm, one.probability, one.arm == "red") for one in made + batch
    }
    stats = bandit.stats()  # what the service decided for nobody was withdrawn
    assert (stats.decisions, stats.rewards, stats.pending) == (35, 35, 0)
    assert vars(client.counts) == {"local": 35, "buffered": 0, "dropped": 0, "refused": 0}
    wait_for(lambda: not bandit.choose().local, 30)


def test_local_draws_follow_the_last_known_probabilities_and_say_so(service, connect, name):
    client = connect(service.url)
    bandit = client.bandit(name, [*ARMS, "paused"], shares={"red": (0.7, 0.7), "blue": (0.2, 0.2)})
    bandit.pause_arm("paused")
    with service.failing("503"):
        made, others = bandit.choose_many(1000), bandit.choose_many([{"exclude": ["red"]}] * 200)
        for bad in ({"available": []}, {"exclude": ARMS}):
            with pytest.raises(db.InputError):
                bandit.choose(**bad)
    for decisions, chances in [
        (made, {"red": 0.7, "blue": 0.2, "green": 0.1}),
        (others, {"blue": 0.2, "green": 0.8}),
    ]:
        assert {one.arm: one.probability for one in decisions} == pytest.approx(chances)
        for arm, count in Counter(one.arm for one in decisions).items():
            # Five standard errors, which are at most 0.5 / sqrt(n).
            assert abs(count / len(decisions) - chances[arm]) < 2.5 / len(decisions) ** 0.5


def test_what_was_learned_last_is_what_is_drawn_from(service, connect, name):
    client = connect(service.url)
    bandit = client.bandit(name, ARMS)
    made = bandit.choose_many(300)
    time.sleep(0.1)
    bandit.reward_many((one.id, one.arm == "green") for one in made)
    known = bandit.probabilities()
    with service.failing("503"):
        decision = bandit.choose()
    assert decision.probability == pytest.approx(known[decision.arm], abs=0.02)
    assert known["green"] > 0.9


@pytest.mark.parametrize("fault", ["503", "lost"])
def test_keys_keep_their_arm_through_an_outage_and_after(service, connect, name, fault):
    client = connect(service.url)
    bandit = client.bandit(name, ARMS, sticky_for=600)
    before = [bandit.choose(key=n).arm for n in range(20)]
    with service.failing(fault):
        first = bandit.choose(key=39).arm
        during = [bandit.choose(key=n).arm for n in range(40)]
        assert bandit.reward_key(30, 1)
    client.flush()
    after = connect(service.url).bandit(name).choose_many({"key": n} for n in range(40))
    assert (during[:20], during[39], [one.arm for one in after]) == (before, first, during)
    assert bandit.stats().rewards == 1


def test_a_local_ranking_and_a_repeated_key(service, connect, name):
    client = connect(service.url)
    bandit = client.bandit(name, ARMS, shares=dict.fromkeys(ARMS, (1 / 3, None)))
    with service.failing("503"):
        ranking = bandit.rank(3, fallback=True, idempotency_key="page")
        with pytest.raises(db.Conflict):
            bandit.choose(idempotency_key="page")
        bandit.reward(ranking[0].id, 1)
    assert [one.probability for one in ranking] == pytest.approx([1 / 3, 1 / 2, 1])
    assert sorted(ranking.arms) == sorted(ARMS)
    assert (bandit.stats().decisions, bandit.stats().pending) == (1, 0)
    assert bandit.rank(3, fallback=True, idempotency_key="page") == ranking


def test_a_retried_order_or_refund_counts_once(service, connect, name):
    client = connect(service.url)
    bandit = client.bandit(name, ARMS, sticky_for=600)
    decision, asked = bandit.choose(key="ada"), len(service.paths)
    with service.failing("lost"):
        bandit.reward_key("ada", 30)
        bandit.adjust(decision.id, -10, idempotency_key="refund")
        wait_for(lambda: len(service.paths) > asked + 3)
    client.flush()
    assert logged(bandit, "reward") == {decision.id: (20,)}


def test_it_starts_while_the_service_is_down(service, connect, name):
    client = connect(service.url)
    with service.failing("503"):
        bandit = client.bandit(name, ARMS)
        made = play(bandit, "red".__eq__, 5)
        with pytest.raises(db.StoreError, match="arms are unknown"):
            connect(service.url).bandit(name).choose()
        with pytest.raises(db.StoreError):
            bandit.stats()
    assert {one.probability for one in made} == {1 / 3}
    client.close()
    assert db.Bandit(store=service.store, name=name).stats().rewards == 5


def test_arms_that_are_given_later_in_an_outage_are_drawn(service, connect, name):
    client = connect(service.url)
    with service.failing("503"):
        client.bandit(name)
        assert client.bandit(name, ARMS).choose().probability == 1 / 3


def test_a_deleted_bandit_is_created_again_only_when_asked_for(service, connect, name):
    client = connect(service.url)
    bandit = client.bandit(name, ARMS)
    service.pool.delete(name)
    with pytest.raises(db.NoSuchBandit):
        bandit.choose()
    assert not client.bandit(name, ARMS).choose().local


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_delivers_its_own_rewards_as_it_ends(service, name):
    with db.Client(service.url, timeout=60) as client:
        bandit = client.bandit(name, ARMS)
        ours, theirs = bandit.choose_many(2)
        bandit.reward(ours.id, 1)
        fork = multiprocessing.get_context("fork")
        (worker := fork.Process(target=bandit.reward, args=(theirs.id, 1))).start()
        worker.join()
        assert bandit.stats().rewards == 2
        with pytest.raises(db.InputError, match="pickled"):
            pickle.dumps(bandit)


def test_each_cause_of_an_outage_is_named_once(sqlite, connect, caplog):
    with ServerThread(sqlite, Tokens("a" * 16, "c" * 16)) as server:
        client = connect(server.url, token="x" * 16)
        with server.failing("503"):
            bandit = client.bandit("shop", ARMS)
            with pytest.raises(db.StoreError, match="503"):
                client.flush(timeout=0.05)
        wait_for(lambda: "401" in caplog.text)
        assert bandit.choose().local
        with pytest.raises(db.StoreError, match="token is wrong"):
            bandit.stats()
    assert (caplog.text.count("answered 503"), caplog.text.count("answered 401")) == (1, 1)


def test_a_full_buffer_is_counted_and_logged(service, connect, name, caplog):
    client = connect(service.url, max_buffer=11)
    bandit = client.bandit(name, ARMS)
    with service.failing("503"):
        made = bandit.choose_many(1) + [bandit.choose() for _ in range(14)]
    client.flush()
    kept = [bandit.reward(one.id, 1) for one in made]
    client.flush()
    assert 5 <= sum(kept) == bandit.stats().rewards == bandit.stats().decisions <= 10
    assert client.counts.dropped >= 2 * (15 - sum(kept))
    assert caplog.text.count("The buffer of 11 is full") == 1


def test_closing_without_a_service_or_a_spool_says_what_was_lost(connect, caplog):
    client = connect(f"http://127.0.0.1:{free_port()}", spool=False)
    play(client.bandit("shop", ARMS), "red".__eq__, 3)
    client.close(timeout=0.1)
    assert (client.counts.dropped, "lost 6 rewards and local" in caplog.text) == (6, True)


def test_an_older_service_is_an_outage_and_loses_nothing(service, connect, name, monkeypatch):
    client = connect(service.url)
    bandit = client.bandit(name, ARMS)

    def older(*_):
        raise db.InputError("There is no field 'skew'. Choose from: calls.")

    with monkeypatch.context() as patch:
        patch.setattr(Connection, "ask", older)
        assert play(bandit, "red".__eq__, 1)[0].local
        with pytest.raises(db.StoreError, match="older than this client"):
            client.flush(timeout=0.3)
    assert bandit.stats().rewards == 1


def test_the_client_token_opens_and_decides_but_changes_nothing(sqlite, connect):
    with ServerThread(sqlite, Tokens("a" * 16, "c" * 16)) as server:
        admin, client, stranger = (connect(server.url, token=c * 16) for c in "acx")
        with pytest.raises(db.NoSuchBandit, match="admin token"):
            client.bandit("shop", ARMS)
        created = admin.bandit("shop", ARMS)
        with pytest.raises(db.Conflict):
            client.bandit("shop", ARMS, floor=0.1, on_conflict="update")
        bandit = client.bandit("shop", ARMS)
        assert not play(bandit, "red".__eq__, 1)[0].local
        bandit.pause_arm("red", seconds=60)
        assert created.stats().arms["red"].paused
        for refused in (
            lambda: bandit.pause_arm("blue"),
            lambda: bandit.pause_arm("blue", seconds=3601),
            lambda: bandit.record_counts([]),
            bandit.stats,
            lambda: stranger.bandit("shop", ARMS),
        ):
            with pytest.raises(db.InputError, match="token"):
                refused()
        assert (created.stats().rewards, created.settings["floor"]) == (1, None)


def test_concurrent_calls_share_requests_and_a_cancelled_one_is_withdrawn(service, name):
    async def main():
        async with db.AsyncClient(service.url, timeout=60) as client:
            bandit, asked = await client.bandit(name, ARMS), len(service.paths)
            made = await asyncio.gather(*(bandit.choose() for _ in range(300)))
            for one in made:
                await bandit.reward(one.id, 1)
            await client.flush()
            assert (len({one.id for one in made}), len(service.paths) - asked < 100) == (300, True)
            with service.failing("late"), pytest.raises(TimeoutError):
                await asyncio.wait_for(bandit.choose(), 0.5)
            return await bandit.stats()

    stats = asyncio.run(main())
    assert (stats.rewards, stats.pending) == (300, 0)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_service_that_is_killed_or_frozen_under_load_loses_and_doubles_nothing(sqlite):
    port, stop, slowest, made = str(free_port()), threading.Event(), [0.0], []

    def load():
        while not stop.wait(0.005):
            began = time.monotonic()
            made.append(decision := bandit.choose())
            assert bandit.reward(decision.id, decision.arm == "red")
            slowest.append(time.monotonic() - began)

    def until(local):
        start = len(made)
        wait_for(lambda: sum(one.local == local for one in made[start:]) > 50)

    def forked():
        play(bandit, "red".__eq__, 10)
        client.flush()  # the service may stay frozen for longer than an exit waits

    with (
        db.Client(f"http://127.0.0.1:{port}", timeout=0.5) as client,
        ThreadPoolExecutor() as threads,
    ):
        try:
            with Server(sqlite, "--port", port) as server:
                bandit = client.bandit("shop", ARMS)
                loads = [threads.submit(load) for _ in range(4)]
                until(local=False)
            until(local=True)
            with Server(sqlite, "--port", port) as server:
                until(local=False)
                with frozen(server.process.pid):
                    until(local=True)
                    (child := multiprocessing.get_context("fork").Process(target=forked)).start()
                until(local=False)
                stop.set()
                for one in loads:
                    one.result()
                child.join()
                client.flush()
                stats, rows = bandit.stats(), logged(bandit, "arm", "probability", "reward")
        finally:
            stop.set()
    assert (child.exitcode, stats.decisions, stats.rewards) == (0, len(made) + 10, len(made) + 10)
    assert all(rows[one.id] == (one.arm, one.probability, one.arm == "red") for one in made)
    assert max(slowest) < 2.5  # the deadline, and two seconds for a busy machine


@pytest.mark.parametrize(
    ("arguments", "field"),
    [
        (["127.0.0.1:8000"], "url"),
        (["http://127.0.0.1:8000", "secret\n"], "token"),
        (["http://127.0.0.1:8000", None, 0], "timeout"),
    ],
)
def test_bad_arguments_are_named(arguments, field):
    with pytest.raises(db.InputError, match=field):
        db.Client(*arguments)


def test_a_service_too_slow_for_a_large_batch_is_sent_smaller_ones(
    service, connect, name, monkeypatch
):
    client, ask = connect(service.url), Connection.ask
    bandit = client.bandit(name, ARMS)
    made = bandit.choose_many(200)

    def overloaded(connection, method, path, seconds, body=None, **query):
        answer = ask(connection, method, path, seconds, body, **query)
        if len(answer.get("results", ())) > 40:
            raise db.StoreError("The answer came too late.")
        return answer

    monkeypatch.setattr(Connection, "ask", overloaded)
    for one in made:
        bandit.reward(one.id, 1)
    client.flush()
    assert bandit.stats().rewards == 200
