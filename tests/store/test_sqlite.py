"""How the SQLite store syncs, and keeps its write-ahead log."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from driftbandit.store import sqlite as backend
from driftbandit.store.database import database_at


@pytest.fixture
def path(tmp_path):
    with closing(database_at(tmp_path / "store.db", may_create=True)) as store, store.writing():
        store.run("CREATE TABLE filler (data)")
    return tmp_path / "store.db"


def test_a_copy_made_by_vacuum_gets_its_log_back_when_first_written(path, tmp_path):
    with closing(database_at(path)) as store:
        store.run("VACUUM INTO ?", [str(tmp_path / "copy.db")])
    with closing(database_at(tmp_path / "copy.db")) as copy:
        assert copy.run("PRAGMA journal_mode") == [("delete",)]
        with copy.writing():
            assert copy.run("PRAGMA journal_mode") == [("wal",)]


@pytest.mark.parametrize(("durability", "full"), [("process", 0), ("power", 1), (None, 1)])
def test_surviving_a_power_loss_asks_the_drive_to_flush(path, durability, full):
    with closing(database_at(path, durability)) as store:
        assert store.run("PRAGMA fullfsync") == [(full,)]


def test_the_log_stays_small_and_nobody_can_commit_during_a_checkpoint(path, monkeypatch):
    monkeypatch.setattr(backend, "WAL_BYTES", 100_000)
    monkeypatch.setattr(backend, "_LOOK_EVERY", 64)
    refused, connect = [], backend.Sqlite._connect

    def try_to_write(sql):
        if "wal_checkpoint" in sql:
            with closing(sqlite3.connect(path, timeout=0)) as other:
                try:
                    other.execute("BEGIN IMMEDIATE")
                    refused.append(False)
                except sqlite3.OperationalError:
                    refused.append(True)

    def traced(store):
        (connection := connect(store)).set_trace_callback(try_to_write)
        return connection

    monkeypatch.setattr(backend.Sqlite, "_connect", traced)
    with closing(database_at(path)) as one, closing(database_at(path)) as other:
        for store in [one, other] * 500:
            with store.writing():
                store.run_many("INSERT INTO filler VALUES (?)", [[bytes(2000)]])
            assert path.with_name("store.db-wal").stat().st_size < 500_000  # of 4 MB written
        assert one.run("PRAGMA wal_autocheckpoint") == [(0,)]
        assert one.run("SELECT count(*) FROM filler") == [(1000,)]
    assert set(refused) == {True}


def test_the_writers_of_one_process_never_meet_at_sqlites_own_lock(path):
    def write(store):
        store.patience = 600
        store.run("PRAGMA busy_timeout = 0")
        for _ in range(20):
            with store.writing():
                store.run("INSERT INTO filler VALUES (1)")
            with pytest.raises(ZeroDivisionError), store.writing():
                raise ZeroDivisionError

    stores = [database_at(path) for _ in range(6)]
    for store in stores:
        store.tables()
    with ThreadPoolExecutor(6) as threads:
        list(threads.map(write, stores))
    assert stores[0].run("SELECT count(*) FROM filler") == [(120,)]
