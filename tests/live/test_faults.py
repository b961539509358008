"""When a file or a store fails, the error is clear, and memory and store still agree."""

import pickle
import sqlite3
from contextlib import closing

import numpy as np
import pytest

import driftbandit as db
from driftbandit.live.state import stored
from driftbandit.store import database, snapshots
from tests.live.support import play

ARMS = ["red", "blue"]


def tamper(path, sql):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.executescript(sql)


@pytest.fixture
def path(tmp_path):
    with db.Bandit(ARMS, store=tmp_path / "store.db") as bandit:
        play(bandit, "red".__eq__, 200)
    return tmp_path / "store.db"


def test_a_full_disk_refuses_the_whole_call(path):
    bandit = db.Bandit(store=path)
    before = bandit.stats()
    bandit._journal.database.run("PRAGMA max_page_count = 1")  # lasts as long as the connection
    with pytest.raises(db.StoreError, match="disk is full"):
        bandit.choose_many(1000)
    assert bandit.stats() == db.Bandit(store=path).stats() == before
    assert bandit.reward(bandit.choose().id, 1)


def test_a_locked_store_refuses_writes_but_can_be_read(path, monkeypatch):
    monkeypatch.setattr(database, "PATIENCE", 0.05)
    bandit = db.Bandit(store=path)
    waiting = bandit.choose()
    with closing(sqlite3.connect(path, isolation_level=None)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        with pytest.raises(db.StoreError, match="locked"):
            bandit.reward(waiting.id, 1)
        assert bandit.stats().pending == 1
    assert bandit.reward(waiting.id, 1)


def test_an_interrupted_call_leaves_no_trace(path, monkeypatch):
    bandit, apply = db.Bandit(store=path), stored.apply

    def interrupted(*arguments):
        apply(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(stored, "apply", interrupted)
        with pytest.raises(KeyboardInterrupt):
            bandit.choose()
    assert bandit.stats().decisions == db.Bandit(store=path).stats().decisions == 200


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("UPDATE driftbandit_format SET version = 4", "format 4.*Upgrade"),
        ("DELETE FROM driftbandit_events WHERE sequence = 7", "event 7 is missing"),
        ("UPDATE driftbandit_events SET arm = 'pink' WHERE sequence = 2", "event 2 makes no sense"),
        ("UPDATE driftbandit_states SET state = substr(state, 1, 999)", "damaged"),
        ("DELETE FROM driftbandit_states", "damaged"),
        ("UPDATE driftbandit_states SET reader = 4", "format 4.*Upgrade"),
        ("UPDATE driftbandit_events SET kind = 'novel' WHERE sequence = 9", "'novel'.*upgrade"),
        ("""UPDATE driftbandit_events SET detail = '{"x": 1}' WHERE sequence = 9""", "upgrade"),
        ("DROP TABLE driftbandit_format", "another program's"),
    ],
)
def test_a_damaged_or_newer_store_is_refused(path, sql, message):
    tamper(path, sql)
    with pytest.raises(db.StoreError, match=message):
        db.Bandit(ARMS, store=path)


def test_a_wrong_file_is_refused_and_left_as_it_was(path, tmp_path):
    tamper(tmp_path / "shop.db", "CREATE TABLE orders (id)")
    (tmp_path / "log.csv").write_text("arm,reward\n" * 100)
    (tmp_path / "cut.db").write_bytes(path.read_bytes()[:10_000])
    for name, message in [
        ("shop.db", "another"),
        ("log.csv", "not a database"),
        ("cut.db", "malformed"),
    ]:
        before = (tmp_path / name).read_bytes()
        with pytest.raises(db.StoreError, match=f"{name}.*{message}"):
            db.Bandit(ARMS, store=tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


def test_opening_without_arms_creates_no_file(tmp_path):
    with pytest.raises(db.StoreError, match="unable to open"):
        db.Bandit(store=tmp_path / "typo.db")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("durability", "level"), [(None, 2), ("process", 1), ("power", 2)])
def test_durability_sets_how_sqlite_syncs(path, durability, level):
    bandit = db.Bandit(store=path, durability=durability)
    assert bandit._journal.database.run("PRAGMA synchronous") == [(level,)]


def test_load_refuses_all_but_a_whole_saved_bandit(tmp_path, monkeypatch):
    file, bandit = tmp_path / "saved", db.Bandit(ARMS)
    bandit.save(file)
    whole = file.read_bytes()
    flipped = whole[:-3000] + bytes(byte ^ 1 for byte in whole[-3000:-2900]) + whole[-2900:]
    np.savez(tmp_path / "objects.npz", driftbandit=np.array([{}], object))
    objects = (tmp_path / "objects.npz").read_bytes()
    for data in (
        b"",
        whole[:-50],
        whole[:200] + b"?" + whole[201:],
        flipped,
        pickle.dumps({}),
        objects,
    ):
        file.write_bytes(data)
        with pytest.raises(db.InputError, match="saved is damaged, or is not a saved bandit"):
            db.Bandit.load(file)
    with monkeypatch.context() as patch:
        patch.setattr(snapshots, "FORMAT", 4)
        bandit.save(file)
    with pytest.raises(db.InputError, match=r"format 4.*Upgrade"):
        db.Bandit.load(file)


def test_a_failed_save_keeps_the_earlier_file(tmp_path, monkeypatch):
    file, bandit = tmp_path / "saved", db.Bandit(ARMS)
    bandit.save(file)
    bandit.choose()

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(db.InputError, match="No space left"):
        bandit.save(file)
    assert db.Bandit.load(file).stats().decisions == 0
    assert list(tmp_path.iterdir()) == [file]
