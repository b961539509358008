"""What users store is private to them, and a password is never repeated."""

import os
import stat
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest

import driftbandit as db
from driftbandit.files import replacing


@pytest.fixture(autouse=True)
def usual_umask(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = os.umask(0o022)
    yield
    os.umask(before)


def modes(folder):
    return {path.name: stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()}


def write(path, text="new", **options):
    with replacing(path, **options) as draft:
        draft.write_text(text)


def test_stores_saved_bandits_and_logs_are_created_private(tmp_path):
    db.Bandit(["a"]).save("saved.npz")
    with db.Bandit(["a"], store="store.db") as bandit:
        for _ in range(3):
            bandit.choose_many(3000)
        for name in ("log.csv", "log.tsv.gz", "log.parquet"):
            bandit.export(name)
        found = modes(tmp_path)
    assert {"store.db-wal", "store.db-shm", "store.db-reserve"} < found.keys()
    assert found == dict.fromkeys(found, 0o600)


def test_a_store_that_was_shared_on_purpose_stays_so(tmp_path):
    db.Bandit(["a"], store="store.db").close()
    os.chmod("store.db", 0o660)
    with db.Bandit(["a"], store="store.db") as bandit:
        bandit.choose()
        found = modes(tmp_path)
    assert {found[f"store.db{end}"] for end in ("", "-wal", "-shm")} == {0o660}


@pytest.mark.parametrize(("mode", "private"), [(0o600, False), (0o640, True), (0o444, True)])
def test_replacing_keeps_the_mode_and_writes_through_a_link(tmp_path, mode, private):
    (real := tmp_path / "elsewhere").mkdir()
    (link := tmp_path / "link").symlink_to("elsewhere/file")
    write(link, "old")
    assert modes(real) == {"file": 0o644}
    link.chmod(mode)
    write(link, private=private)
    assert (link.is_symlink(), (real / "file").read_text()) == (True, "new")
    assert modes(real) == {"file": mode}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root may give a file away")
def test_replacing_keeps_the_owner(tmp_path):
    write(path := tmp_path / "file")
    os.chown(path, 1234, 5678)
    write(path)
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as threads:
        writing = threads.submit(write, pipe)
        assert (pipe.read_text(), writing.result(), pipe.is_fifo()) == ("new", None, True)


@pytest.mark.parametrize(
    "store",
    [
        "host=127.0.0.1 password=hunter2",
        "dbname=shop user=me password = 'hunter2'",
        "Server=127.0.0.1;Pwd=hunter2",
        "sqlite:///host=127.0.0.1 password=hunter2",
        " postgresql://me:hunter2@127.0.0.1/shop",
        '"postgresql://me:hunter2@127.0.0.1/shop"',
        "STORE=postgresql://me:hunter2@127.0.0.1/shop",
        "my-role:hunter2@127.0.0.1",
        b"postgresql://me:hunter2@127.0.0.1/shop",
        "postgresql://me:p@hunter2@127.0.0.1/shop",
        "postgresql://me:p@ss/hunter2@127.0.0.1/shop",
        "postgresql://me:hunter2/x@127.0.0.1/shop",
        "postgresql://me:%hunter2@127.0.0.1/shop",
    ],
)
def test_a_store_that_would_show_its_password_is_refused_without_it(store, tmp_path, monkeypatch):
    monkeypatch.setattr("psycopg.Connection.connect", lambda **_: pytest.fail("it connected"))
    with pytest.raises(db.InputError, match=r"^store") as refusal:
        db.Bandit(["a"], store=store)
    assert "hunter2" not in "".join(traceback.format_exception(refusal.value))
    assert modes(tmp_path) == {}


@pytest.mark.parametrize("name", ["floor=0.1.db", "me@home.db", "my shop.db", "./user=5.db"])
def test_an_odd_name_is_still_a_file(name):
    db.Bandit(["a"], store=name).close()
    assert os.path.exists(name)
