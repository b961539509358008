"""One contract for SQLite and PostgreSQL."""

import multiprocessing
import random
import subprocess
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest

import driftbandit as db
from driftbandit.kernel.state import snapshot
from driftbandit.live.calls import pruning
from driftbandit.live.learning import learner as live_learner
from driftbandit.live.log import DecisionLog
from driftbandit.live.state import stored as journal
from driftbandit.store.database import database_at
from tests.live.support import learner_of, play

ARMS = ["red", "blue"]


def query(store, sql, values=()):
    with closing(database_at(store)) as database:
        return database.run(sql, values)


def test_reopening_gives_the_same_bandit(store):
    with db.Bandit(ARMS, store=store, name="banner", floor=0.1) as bandit:
        play(bandit, "red".__eq__, 50)
        bandit.add_arm("green")
        waiting, before = bandit.choose(), bandit.stats()
    with db.Bandit(store=store, name="banner") as again:
        assert again.stats() == before
        assert again.settings["floor"] == 0.1
        assert again.reward(waiting.id, 1)
        assert not again.reward(waiting.id, 1)
        with pytest.raises(db.Conflict):
            again.reward(waiting.id, 0)
    assert db.Bandit(ARMS, store=store, name="other").stats().decisions == 0
    with pytest.raises(db.NoSuchBandit, match="Did you mean 'banner'"):
        db.Bandit(store=store, name="baner")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"arms": ["red", "pink"]}, r"arms \['red', 'blue'\], not \['red', 'pink'\]"),
        ({"policy": "tracker"}, "policy='sw-ucb:window=9', not 'tracker'"),
        ({"expire_after": 5}, "expire_after=2592000.0, not 5.0"),
    ],
)
def test_reopening_as_something_else_names_the_difference(sqlite, arguments, message):
    db.Bandit(ARMS, "sw-ucb:window=9", store=sqlite)
    db.Bandit(ARMS[::-1], db.SlidingWindowUcb(window=9), store=sqlite)
    with pytest.raises(db.Conflict, match=message):
        db.Bandit(store=sqlite, **arguments)


def test_two_handles_share_everything_and_draw_apart(store):
    one, other = (db.Bandit(ARMS, "d-thompson", 0, store, sticky_for=60) for _ in range(2))
    assert [d.arm for d in one.choose_many(60)] != [d.arm for d in other.choose_many(60)]
    assert other.reward(one.choose().id, 1)
    assert one.choose(idempotency_key="k") == other.choose(idempotency_key="k")
    assert all(one.choose(key=n).arm == other.choose(key=n).arm for n in range(10))
    one.remove_arm("red")
    assert other.choose()[1:] == ("blue", 1.0)
    other.configure(policy="sw-ucb")
    assert one.stats() == other.stats()
    assert one.settings["policy"] == "sw-ucb"


def test_a_decision_has_one_outcome(store, clock):
    one, other = (db.Bandit(ARMS, store=store, clock=clock, expire_after=10) for _ in range(2))
    late, paid = one.choose_many(2)
    other.reward(paid.id, 1)
    clock.now += 10
    assert other.stats().expired == 1
    with pytest.raises(db.ExpiredDecision):
        one.reward(late.id, 1)
    assert (other.stats().expired, other.stats().refused) == (1, 1)
    with pytest.raises(db.StoreError, match=r"(?i)unique"):
        query(
            store,
            """INSERT INTO driftbandit_events (bandit, sequence, time, kind, decision)
            SELECT id, 99, 0, 'rewarded', ? FROM driftbandit_bandits""",
            [paid.id],
        )


def test_reopening_reads_only_the_events_since_a_snapshot(store, monkeypatch):
    bandit = db.Bandit(ARMS, store=store)
    for _ in range(30):
        bandit.reward_many((d.id, d.arm == "red") for d in bandit.choose_many(200))
    applied, apply = [], journal.apply
    monkeypatch.setattr(journal, "apply", lambda *call: applied.append(apply(*call)))
    assert db.Bandit(store=store).stats() == bandit.stats()
    assert 0 < len(applied) < journal.SNAPSHOT_EVERY


def test_pruning_keeps_the_bandit_a_tail_and_pending_decisions(store, clock, monkeypatch):
    monkeypatch.setattr(pruning, "CHUNK", 700)
    bandit, behind = (db.Bandit(ARMS, store=store, clock=clock) for _ in range(2))
    first, waiting = play(bandit, lambda _: 1, 5)[0], bandit.choose()
    for _ in range(10):
        bandit.reward_many((d.id, 1) for d in bandit.choose_many(250))
    assert bandit.prune(clock.now) == 0
    assert bandit.prune(clock.now + 1) > 2500
    assert behind.reward(waiting.id, 1)
    before = bandit.stats()
    assert bandit.prune(clock.now + 1) == 2
    assert query(store, "SELECT count(*) FROM driftbandit_events") == [(pruning.TAIL + 1,)]
    assert behind.stats() == db.Bandit(store=store, clock=clock).stats() == before
    with pytest.raises(db.ExpiredDecision):
        behind.reward(first.id, 1)
    assert bandit.stats().refused == 1


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_exported_log_is_whole_and_can_start_another_bandit(
    store, clock, tmp_path, suffix, taught
):
    arms, path = ["=1+1", "it's; %s ?"], tmp_path / f"log.{suffix}"
    bandit = db.Bandit(arms, store=store, clock=clock, default_reward=0, expire_after=10)
    made = [bandit.choose({"hour": n, "time": "night"}) for n in range(3)]
    bandit.reward(made[0].id, 0.5)
    clock.now += 10
    made.append(bandit.choose())
    bandit.export(path)
    log = pd.read_csv(path) if suffix == "csv" else duckdb.read_parquet(str(path)).df()
    features = ["hour", "context.time"]
    silence = ["reward_time", "pending", "default_reward", "expire_after", "as_of"]
    assert list(log) == ["id", "time", "arm", "probability", "reward", *features, *silence]
    assert log.id.tolist() == [decision.id for decision in made]
    assert log.probability.tolist() == pytest.approx([decision.probability for decision in made])
    assert log.reward.fillna(-1).tolist() == [0.5, 0, 0, -1]
    assert suffix != "csv" or not any(arm.startswith("=") for arm in log.arm)
    taught.clear()
    db.Bandit(arms, "sw-ucb", warm_start=path, default_reward=None)
    assert [outcome[1] for outcome in taught] == [0.5, 0, 0]


def test_the_log_tools_read_the_store(store):
    rng = random.Random(0)
    with db.Bandit(ARMS, seed=0, store=store, floor=0.5) as bandit:
        for best in ARMS:
            made = bandit.choose_many(600)
            bandit.reward_many((d.id, rng.random() < (0.8 if d.arm == best else 0.2)) for d in made)
    assert db.diagnose(store).drifts


def test_a_warm_start_counts_once_however_many_workers_give_it(store):
    past = [("red", 1), ("blue", 0)] * 10
    one, other = (db.Bandit(ARMS, store=store, warm_start=past) for _ in range(2))
    assert one.stats() == other.stats()
    assert sum(arm.trials for arm in other.results().arms.values()) == 20


def test_a_deleted_bandit_is_not_confused_with_its_namesake(store):
    old = db.Bandit(ARMS, store=store)
    with closing(database_at(store)) as database:
        database.delete(database.bandits()["default"])
    new = db.Bandit(ARMS, store=store)
    with pytest.raises(db.NoSuchBandit):
        old.choose()
    assert new.stats().decisions == 0


def test_a_learner_whose_state_has_changed_is_rebuilt(sqlite, monkeypatch):
    bandit = db.Bandit(ARMS, "d-thompson", store=sqlite)
    play(bandit, lambda arm: random.random() < (0.9 if arm == "blue" else 0.1), 2100)
    monkeypatch.setattr(db.DiscountedThompson, "state_version", 2)
    again = db.Bandit(store=sqlite)
    assert again._journal.state.learning.pool.learner.started > 0
    assert again.stats().rewards == 2100
    assert again.stats().arms["blue"].probability > 0.95


@pytest.mark.skipif(sys.platform == "win32", reason="it forks")
def test_no_acknowledged_event_is_lost_or_doubled_by_200_kills(sqlite, tmp_path):
    script, receipts = Path(__file__).with_name("killing.py"), tmp_path / "receipts"
    subprocess.run([sys.executable, script, sqlite, receipts, "200"], check=True, timeout=600)
    notes = [tuple(line.split()) for line in receipts.read_text().splitlines()]
    acknowledged = [note for note in notes if not note[0].startswith("key")]
    events = query(sqlite, "SELECT kind, decision, sequence FROM driftbandit_events ORDER BY 3")
    stored = [(kind, id) for kind, id, _ in events if id]
    kinds = Counter(kind for kind, _ in stored)
    assert len(acknowledged) > 400
    assert len(set(acknowledged)) == len(acknowledged)
    assert len(set(stored)) == len(stored)
    assert set(acknowledged) <= set(stored)
    rankings = kinds["decided"] / 2  # whose second positions have no receipt
    assert len(stored) - rankings - len(acknowledged) <= 200 + 4  # each kill cut off at most one
    assert [sequence for *_, sequence in events] == list(range(1, len(events) + 1))
    assignments = set(notes) - set(acknowledged)
    assert len(assignments) == len(dict(assignments))  # no key ever had two arms
    stats = db.Bandit(store=sqlite).stats()
    assert (stats.decisions, stats.rewards) == (rankings, kinds["rewarded"])
    assert query(sqlite, "PRAGMA integrity_check") == [("ok",)]


def test_a_handle_that_is_far_behind_skips_to_the_snapshot(store, monkeypatch):
    idle, busy = (db.Bandit(ARMS, "uniform", store=store) for _ in range(2))
    applied, apply = [], journal.apply
    for batches, most in ((5, 5000), (60, 4096)):  # more than a page, then many snapshots
        for _ in range(batches):
            busy.reward_many((decision.id, 1) for decision in busy.choose_many(500))
        with monkeypatch.context() as patch:
            patch.setattr(journal, "apply", lambda *both: applied.append(apply(*both)))
            assert idle.stats() == busy.stats()
        assert 0 < len(applied) <= most
        applied.clear()


def test_features_may_change_while_the_policy_reads_none(sqlite, uncompiled):
    bandit = db.Bandit(ARMS, "lin-ucb", store=sqlite, default_reward=0)
    play(bandit, lambda arm: 1, 40, {"town": "Oslo"})
    waiting = bandit.choose({"town": "Bern"})
    bandit.configure(policy="ucb")
    bandit.configure(features={"hour": "number"})
    bandit.configure(policy="lin-ucb")
    assert bandit.reward(waiting.id, 1)
    play(bandit, lambda arm: 1, 40, {"hour": 1})
    assert bandit.stats() == db.Bandit(store=sqlite).stats()


@pytest.mark.parametrize("features", [None, {"time": "number", "context": "text"}])
def test_features_named_like_the_logs_columns_survive_export(
    features, sqlite, tmp_path, uncompiled, taught
):
    context = {"time": 0.5, "context": "home"}
    with db.Bandit(ARMS, "lin-ucb", store=sqlite) as bandit:
        play(bandit, lambda arm: 1, 3, context)
        bandit.export(tmp_path / "log.csv")
    taught.clear()
    db.Bandit(ARMS, "lin-ucb", warm_start=tmp_path / "log.csv", features=features)
    assert [outcome[3] for outcome in taught] == [context] * 3


def test_postgres_made_without_a_locale_will_do(postgres, uncompiled):
    with psycopg.connect(url := postgres.new_store(), autocommit=True) as connection:
        connection.execute("CREATE DATABASE plain ENCODING SQL_ASCII LOCALE 'C' TEMPLATE template0")
    store = url.rpartition("/")[0] + "/plain"
    db.Bandit(["grün"], "ucb", store=store).choose()
    assert db.Bandit(store=store).stats().arms["grün"].pending == 1


def test_a_clock_may_give_numpy_numbers(sqlite, uncompiled):
    clock = iter(np.arange(100)).__next__
    play(db.Bandit(ARMS, "ucb", store=sqlite, clock=clock), lambda arm: 1, 3)
    assert db.Bandit(store=sqlite, clock=clock).stats().rewards == 3


@pytest.mark.parametrize("policy", ["ucb", "lin-ucb"])
def test_an_empty_context_fixes_no_features(policy, sqlite, uncompiled):
    bandit = db.Bandit(ARMS, policy, store=sqlite)
    play(bandit, lambda arm: 1, 3, {})
    play(bandit, lambda arm: 1, 3, {"hour": 1})
    assert db.Bandit(store=sqlite).settings["features"] == {"hour": "number"}


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_connection_of_an_export_does_not_cross_a_fork(sqlite, uncompiled):
    """SQLite would think that the child held the parent's locks, and its writes could be lost."""
    bandit = db.Bandit(ARMS, "ucb", store=sqlite)
    bandit.choose_many(3)
    log = DecisionLog(bandit._journal.records, bandit._journal.state, 0.0)
    reader, (_, rows) = log.records.database, log.read()
    next(rows)
    assert reader._connection
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(bool(reader._connection))
    )
    child.start()
    child.join()
    assert (child.exitcode, len(list(rows))) == (0, 2)


@pytest.mark.parametrize("change", ["shape", "field"])
def test_a_learner_laid_out_otherwise_is_rebuilt(change, tmp_path, monkeypatch, uncompiled):
    def former(learner, prefix=""):
        arrays = snapshot(learner, prefix)
        shares = arrays.pop(f"{prefix}shares")
        return arrays | {f"{prefix}shares": shares[:1]} if change == "shape" else arrays

    with monkeypatch.context() as patch:
        patch.setattr(live_learner, "snapshot", former)
        play(old := db.Bandit(ARMS, "ucb", seed=0), "red".__eq__, 100)
        old.save(tmp_path / "old.npz")
    new = db.Bandit.load(tmp_path / "old.npz")
    assert len(learner_of(new).shares) == len(ARMS)
    assert new.stats().arms == old.stats().arms
