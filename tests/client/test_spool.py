"""Whatever ends a process, the next client on the machine delivers its calls."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import driftbandit as db
from driftbandit.client import sender
from driftbandit.client.spool import folder_of
from tests.live.support import play
from tests.store.disks import fill, on_small_disk

ARMS = ["red", "blue", "green"]
ARCHIVE = Path(__file__).with_name("spool-1")


def run(url, name, script, **options):
    start = f"""import multiprocessing, os, signal, driftbandit as db
client = db.Client({url!r}, timeout=60, **{options!r})
bandit = client.bandit({name!r}, {ARMS!r})
def play(n):
    for _ in range(n):
        bandit.reward(bandit.choose().id, 1)
"""
    return subprocess.run([sys.executable, "-c", start + script], timeout=120).returncode


def delivered(service, name, **options):
    """By a client that never opens the bandit."""
    with db.Client(service.url, timeout=60, **options) as client:
        client.flush()
    stats = db.Bandit(store=service.store, name=name).stats()
    return stats.decisions, stats.rewards


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_a_process_that_is_ended_in_an_outage_loses_nothing(service, name, ending, caplog):
    with service.failing("503"):  # so the bandit has not even been created
        assert run(service.url, name, f"play(1500); os.kill(os.getpid(), {ending:d})") == -ending
    assert delivered(service, name) == (1500, 1500)
    assert "left in the spool" in caplog.text
    assert [path.suffix for path in folder_of(None, service.url).iterdir()] == [".json"]


def test_a_pool_that_terminates_its_workers_loses_nothing(service, name):
    script = """def give(id):
    bandit.reward(id, 1)
ids = [one.id for one in bandit.choose_many(1000)]
with multiprocessing.get_context("fork").Pool(3) as pool:
    pool.map(give, ids)
"""
    assert run(service.url, name, script) == 0
    assert delivered(service, name) == (1000, 1000)


def test_a_child_that_exits_leaves_its_parents_spool_whole(service, name):
    script = """play(5)
if not os.fork():
    play(3)
    client.close(0.01)
    raise SystemExit
os.wait()
play(5)
os.kill(os.getpid(), signal.SIGKILL)
"""
    with service.failing("503"):
        run(service.url, name, script)
    assert delivered(service, name) == (13, 13)


def test_the_calls_of_a_client_that_lives_are_left_to_it(service, connect, name):
    with service.failing("503"):
        play((first := connect(service.url)).bandit(name, ARMS), bool, 5)
        assert (connect(service.url).counts.buffered, first.counts.buffered) == (0, 10)
        first.close(timeout=0.01)
        assert (connect(service.url).counts.buffered, first.counts.dropped) == (10, 0)
        assert connect(service.url + "/other").counts.buffered == 0


def test_a_client_that_starts_in_an_outage_knows_what_another_heard(service, connect, name):
    idle = (own := db.Client(service.url, timeout=60)).bandit(
        name, ARMS, shares={"red": (0.8, 0.8)}, sticky_for=60
    )
    connect(service.url).bandit(name).pause_arm("green")
    idle._outbox.recalled_at -= 1
    with service.failing("503"):
        for bandit in (idle, *(connect(service.url).bandit(name, arms) for arms in (ARMS, None))):
            made = bandit.choose_many({"key": n} for n in range(200))
            assert {one.arm: one.probability for one in made} == pytest.approx(
                {"red": 0.8, "blue": 0.2}
            )
        assert connect(service.url).bandit(name, ["blue"]).choose().arm == "blue"
    own.close()


def test_more_calls_than_memory_holds_wait_on_disk_and_keep_their_order(service, name, monkeypatch):
    monkeypatch.setattr(sender, "IN_MEMORY", 20)
    with db.Client(service.url, timeout=60) as client:
        bandit = client.bandit(name, ARMS)
        with service.failing("503"):
            for _ in range(400):
                bandit.reward(bandit.choose().id, 1, wait=False)
            assert len(bandit._outbox.buffered) == 20
        client.flush()
        assert (bandit.stats().rewards, client.counts.buffered) == (400, 0)


def test_it_is_private_and_holds_no_token(service, name, tmp_path):
    url = service.url.replace("//", "//user:pa55word@")
    with db.Client(url, "t0ken" * 4, 60, spool=tmp_path / "spool") as client:
        bandit = client.bandit(name, ARMS)
        with service.failing("503"):
            play(bandit, bool, 3)
            client.close(timeout=0.01)
    (folder,) = (tmp_path / "spool").iterdir()
    assert {path.stat().st_mode & 0o077 for path in (folder, *folder.iterdir())} == {0}
    held = b"".join(path.read_bytes() for path in folder.iterdir())
    assert (b"local-" in held, b"t0ken" in held, b"pa55word" in held) == (True, False, False)
    folder.chmod(0o777)
    assert delivered(service, name, spool=tmp_path / "spool") == (0, 0)
    folder.chmod(0o700)
    assert delivered(service, name, spool=tmp_path / "spool") == (3, 3)


def test_a_folder_that_cannot_be_made_is_logged_once(service, name, tmp_path, caplog):
    (tmp_path / "file").touch()
    with db.Client(service.url, timeout=60, spool=tmp_path / "file") as client:
        play(bandit := client.bandit(name, ARMS), bool, 20)
        assert (bandit.stats().rewards, caplog.text.count("cannot be used")) == (20, 1)
    with pytest.raises(db.InputError, match="spool must be"):
        db.Client(service.url, spool=True)


def full_disk_story(folder):
    client = db.Client(os.environ["SERVICE"], timeout=60, spool=folder)
    bandit = client.bandit(os.environ["BANDIT"], ARMS, decide="local")
    play(bandit, bool, 10)
    fill(folder)
    play(bandit, bool, 2000)
    client.flush()
    assert client._sender.spool._logged


def test_a_full_disk_does_not_take_the_caller_down(service, name, tmp_path, monkeypatch):
    monkeypatch.setenv("SERVICE", service.url)
    monkeypatch.setenv("BANDIT", name)
    on_small_disk(full_disk_story, tmp_path, 1)
    assert delivered(service, name) == (2010, 2010)


def test_the_archived_format_is_read_and_a_newer_or_damaged_file_is_left(service, caplog):
    """See `archive` for what it holds."""
    shutil.copytree(ARCHIVE, folder := folder_of(None, service.url))
    folder.chmod(0o700)
    (folder / "torn.calls").write_bytes(b"not a database" * 100)
    with closing(sqlite3.connect(folder / "newer.calls")) as newer:
        newer.execute("PRAGMA user_version = 2")
    with db.Client(service.url, timeout=60) as client:
        with service.failing("503"):
            assert client.bandit("archived").choose(exclude=["red"]).arm == "blue"
            assert client.counts.buffered >= 6
        client.flush()
    stats = db.Bandit(store=service.store, name="archived").stats()
    assert (stats.rewards, sum(arm.total for arm in stats.arms.values())) == (2, 21)
    assert ("has format 2" in caplog.text, "is damaged" in caplog.text) == (True, True)
    assert {"newer.calls", "torn.damaged"} < {path.name for path in folder.iterdir()}


def archive(service, folder):
    """Run this when the format changes. It leaves an allocation, and calls for a new bandit."""
    settings = {"sticky_for": 1e9, "expire_after": 1e9}
    with db.Client(service.url, spool=folder) as client:
        client.bandit("archived", ARMS, **settings).pause_arm("green")
    with service.failing("503"):
        bandit = (client := db.Client(service.url, spool=folder)).bandit(
            "archived", ARMS, **settings
        )
        bandit.reward(bandit.choose().id, 1)
        visit = bandit.choose(key="ada")
        bandit.reward_key("ada", 30)
        bandit.adjust(visit.id, -10, idempotency_key="refund")
        client.close(timeout=0.01)
