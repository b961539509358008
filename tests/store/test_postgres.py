"""Connections to a real PostgreSQL: sharing them, poolers, odd settings and frozen processes."""

import multiprocessing
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import driftbandit as db
from driftbandit.store import database, pool
from driftbandit.store import postgres as backend
from driftbandit.store.database import database_at
from tests.live.support import pgbouncer_program, play, wait_for

pytestmark = pytest.mark.usefixtures("uncompiled")
ARMS = ["red", "blue"]


@pytest.fixture
def url(postgres):
    return postgres.new_store()


@pytest.fixture
def pooled(postgres, url):
    if not pgbouncer_program():
        pytest.skip("PgBouncer is not installed, so it is not tested")
    with postgres.pgbouncer(url) as through:
        yield through


def ask(url, sql):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(sql)
        return cursor.fetchall() if cursor.description else None


def set_default(url, setting):
    ask(url, f"ALTER DATABASE {url.rpartition('/')[2]} SET {setting}")


def sessions(url):
    ours = "datname = current_database() AND application_name = 'driftbandit'"
    return {pid for (pid,) in ask(url, f"SELECT pid FROM pg_stat_activity WHERE {ours}")}


def test_bandits_share_a_few_connections_and_the_last_to_close_ends_them(url):
    bandits = [db.Bandit(ARMS, "uniform", store=url, name=str(n)) for n in range(30)]
    assert len(sessions(url)) == 1
    with ThreadPoolExecutor(30) as threads:
        list(threads.map(lambda bandit: play(bandit, "red".__eq__, 5), bandits))
    assert len(sessions(url)) <= pool.POOL_SIZE
    assert {bandit.stats().rewards for bandit in bandits} == {5}
    for bandit in bandits:
        bandit.close()
    wait_for(lambda: not sessions(url), 30)


def test_a_rollback_keeps_the_connection_and_a_dead_one_is_replaced(url):
    store = database_at(url, may_create=True)
    with pytest.raises(db.StoreError, match="division by zero"), store.writing():
        store.run("SELECT 1 / 0")
    for write in (store.commit, lambda: store.run_many("SELECT ?", [[1]])):
        with pytest.raises(db.StoreError, match="ended the transaction"):
            write()
    (session,) = sessions(url)
    assert store.read("SELECT pg_backend_pid()") == [(session,)]
    ask(url, f"SELECT pg_terminate_backend({session}, 30000)")
    assert store.read("SELECT pg_backend_pid()") != [(session,)]


def test_a_full_pool_refuses_in_time(url, monkeypatch):
    monkeypatch.setattr(pool, "POOL_SIZE", 1)
    one, other = database_at(url, may_create=True), database_at(url)
    other.patience = 0.1
    with one.writing(), pytest.raises(db.StoreError, match="connections stayed busy"):
        other.bandits()
    other.patience = 10
    assert other.bandits() == {}


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_workers_use_connections_of_their_own(url):
    bandit = db.Bandit(ARMS, "uniform", store=url)
    fork = multiprocessing.get_context("fork")
    workers = [fork.Process(target=play, args=(bandit, "red".__eq__, 20)) for _ in range(2)]
    for worker in workers:
        worker.start()
    play(bandit, "red".__eq__, 20)
    for worker in workers:
        worker.join()
    assert ([worker.exitcode for worker in workers], bandit.stats().rewards) == ([0, 0], 60)


def test_a_pooler_in_transaction_mode_will_do(pooled, url):
    set_default(url, "extra_float_digits = 0")
    bandits = [db.Bandit(ARMS, "uniform", store=pooled, name=str(n % 3)) for n in range(6)]

    def work(bandit):
        play(bandit, lambda _: 1 / 3, 15)
        bandit.reward_many((decision.id, 1) for decision in bandit.choose_many(15))

    with ThreadPoolExecutor(6) as threads:
        list(threads.map(work, bandits))
    assert {bandit.stats().rewards for bandit in bandits} == {60}
    for _ in range(6):  # the pooler's other users find its sessions as they were
        assert ask(pooled, "SHOW lock_timeout") == [("0",)]


def test_floats_come_back_exact_whatever_the_server_would_print(url, monkeypatch):
    set_default(url, "extra_float_digits = 0")
    bandit, statements, run = db.Bandit(ARMS, "uniform", store=url), [], backend.Postgres.run
    made = play(bandit, lambda _: 1 / 3, 2)
    monkeypatch.setattr(
        backend.Postgres, "run", lambda *call: statements.append(call[1]) or run(*call)
    )
    assert not bandit.reward(made[0].id, 1 / 3)
    play(bandit, lambda _: 1 / 3, 5)
    assert statements
    assert not [sql for sql in statements if "SELECT state FROM driftbandit_snapshots" in sql]


@pytest.mark.parametrize(("usual", "used"), [("off", "on"), ("remote_apply", "remote_apply")])
def test_commits_are_synchronous_and_a_stricter_setting_stands(url, usual, used):
    set_default(url, f"synchronous_commit = {usual}")
    with closing(database_at(url, may_create=True)) as store, store.writing():
        assert store.run("SELECT current_setting('synchronous_commit')") == [(used,)]


@pytest.mark.parametrize("stalled", ["between statements", "halfway through one"])
def test_a_silent_holder_loses_the_lock_and_commits_nothing(url, monkeypatch, stalled):
    monkeypatch.setattr(backend, "STALL_SECONDS", 0.5)
    bandit, holder = db.Bandit(ARMS, "uniform", store=url), database_at(url)
    bystander, id = database_at(url), holder.id_of("default")
    holder.begin(id)
    bystander.begin(id ^ 1)
    holder.run("DELETE FROM driftbandit_events")
    if stalled == "halfway through one":  # no timeout of the server's covers this
        wire = holder._connection.pgconn
        wire.enter_pipeline_mode()
        wire.send_query_params(b"SELECT 1", None)
        wire.send_flush_request()
        wire.flush()
    bandit.choose()
    with pytest.raises(db.StoreError):
        holder.commit()
    bystander.commit()
    assert db.Bandit(store=url).stats().decisions == 1


def test_a_frozen_server_is_given_up_on_and_used_again_afterwards(postgres, url, monkeypatch):
    monkeypatch.setattr(database, "PATIENCE", 2)
    bandit = db.Bandit(ARMS, "uniform", store=f"{url}?connect_timeout=2")
    with postgres.frozen():
        began = time.monotonic()
        with pytest.raises(db.StoreError, match=r"no answer in 2 seconds|timeout"):
            bandit.choose()
        assert time.monotonic() - began < 30
    assert bandit.reward(bandit.choose().id, 1)
    assert bandit.stats().decisions == 1


def test_a_store_that_cannot_be_written_says_so(url):
    with closing(database_at(url, may_create=True)) as store:
        store.check_writable()
    with closing(database_at(f"{url}?options=-cdefault_transaction_read_only%3Don")) as store:
        assert store.bandits() == {}
        with pytest.raises(db.StoreError, match="read-only"):
            store.check_writable()
        assert store.bandits() == {}


def test_an_escaped_at_sign_and_one_in_the_query_are_taken():
    store = database_at("postgresql://me:p%40ss@127.0.0.1/shop?application_name=a@b")
    assert (store.options["password"], store.options["application_name"]) == ("p@ss", "a@b")


_TEXTS = st.text(st.characters(codec="utf-8", exclude_characters="\0")) | st.just("null")
_CELLS = st.integers(-(2**63), 2**63 - 1), st.floats() | st.integers(0, 9), _TEXTS, st.binary()
_ROWS = st.lists(st.tuples(st.integers(0, 20), *(cell | st.none() for cell in _CELLS)), max_size=6)
_UPSERT = """INSERT INTO {} VALUES (?, ?, ?, ?, ?) ON CONFLICT (id)
    DO UPDATE SET whole = excluded.whole, words = {}.words || excluded.words"""


@pytest.mark.parametrize(
    "sql",
    [
        _UPSERT,
        "INSERT INTO {} (serial, whole, number, words, data) VALUES (?, ?, ?, ?, ?)",
        "INSERT INTO {} VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
    ],
    ids=["upsert", "named columns", "another form"],
)
def test_many_rows_are_stored_as_if_one_by_one(url, sql):
    store = database_at(url, may_create=True)
    columns = "id INTEGER UNIQUE, whole BIGINT, number FLOAT8, words TEXT, data BYTEA, serial INT"
    for table in ("many", "each"):
        store.run(f"CREATE TABLE {table} ({columns})")

    @given(_ROWS)
    @example([(1, 3.0, -0.0, "\\\"'%s?{}", b""), (2, None, float("-inf"), "", None)])
    @settings(derandomize=True, deadline=None, max_examples=60, database=None)
    def compare(rows):
        store.begin()
        try:
            store.run_many(sql.replace("{}", "many"), rows)
            for row in rows:
                store.run(sql.replace("{}", "each"), row)
            many, each = (store.run(f"SELECT * FROM {table}") for table in ("many", "each"))
            assert sorted(map(repr, many)) == sorted(map(repr, each))
        finally:
            store.rollback()

    compare()


def test_a_batch_is_one_statement(url):
    bandit = db.Bandit(ARMS, "uniform", store=url)
    bandit.choose_many(50)
    latest = "SELECT cmin::text FROM driftbandit_events ORDER BY sequence DESC LIMIT 50"
    assert len(set(ask(url, latest))) == 1  # the number of a statement in its transaction


def test_looking_up_keys_and_decisions_reads_only_those_rows(postgres):
    """Even before the planner has any statistics of the bandit."""
    store = postgres.new_store()
    with db.Bandit(["a", "b"], store=store, sticky_for=600) as bandit:
        made = bandit.choose_many({"key": n} for n in range(3000))
    read = """SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables
        WHERE relname IN ('driftbandit_keys', 'driftbandit_events')"""
    with db.Bandit(store=store) as bandit, bandit.transaction():
        ((before,),) = (database := bandit._journal.database).run(read)
        with bandit.transaction(ids=[one.id for one in made[:100]], keys=range(100)):
            assert 100 <= database.run(read)[0][0] - before <= 400
