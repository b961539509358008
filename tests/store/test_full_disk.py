"""A store that has no room says so, loses nothing, and can be pruned."""

import shutil
import time
from contextlib import closing
from pathlib import Path

import pytest

import driftbandit as db
from driftbandit.store.database import database_at
from tests.store.disks import fill, on_small_disk, with_small_files


def play_until_full(bandit, most=10_000):
    """How many decisions were acknowledged with their rewards."""
    for batch in range(most):
        try:
            with bandit.transaction():
                bandit.reward_many((made.id, 1) for made in bandit.choose_many(100))
        except db.StoreError:
            return 100 * batch
    return None


def is_writable(path):
    with closing(database_at(path)) as store:
        try:
            store.check_writable()
        except db.StoreError:
            return False
        assert "driftbandit_probe" not in store.tables()
    return True


def fills_itself_twice(folder):
    bandit, total = db.Bandit(["a", "b"], store=(path := folder / "store.db")), 0
    for _ in range(2):
        assert is_writable(path)
        total += (made := play_until_full(bandit))
        assert made > 3000
        assert not is_writable(path)
        assert bandit.prune(before=0) == 0  # which must not use up the reserve
        total += play_until_full(bandit)
        assert bandit.prune(before=time.time()) > made
    assert db.Bandit(store=path).stats().rewards == total


def is_filled_by_another(folder):
    with db.Bandit(["a", "b"], store=(path := folder / "store.db")) as bandit:
        assert play_until_full(bandit, 50) is None
    before, filler = path.stat().st_size, fill(folder)
    bandit = db.Bandit(store=path)
    fill(folder)
    assert (play_until_full(bandit), is_writable(path)) == (0, False)
    assert bandit.prune(before=time.time()) > 7000
    assert path.stat().st_size < before / 2
    assert (play_until_full(bandit, 5), is_writable(path)) == (None, True)
    fill(folder)
    made = play_until_full(bandit)
    assert not is_writable(path)
    filler.unlink()
    assert (is_writable(path), play_until_full(bandit, 1)) == (True, None)
    assert db.Bandit(store=path).stats().rewards == 5600 + made


def was_created_by_an_earlier_release(folder):
    shutil.copy(Path(__file__).parents[1] / "live/formats/store-2.db", folder / "store.db")
    fills_itself_twice(folder)


@pytest.mark.parametrize(
    "story", [fills_itself_twice, is_filled_by_another, was_created_by_an_earlier_release]
)
def test_pruning_is_a_way_out_of_a_full_disk(story, tmp_path):
    on_small_disk(story, tmp_path, 5)


def test_pruning_is_a_way_out_of_a_limit_on_the_size_of_files(tmp_path):
    with_small_files(fills_itself_twice, tmp_path, 2)


def test_freeing_space_leaves_an_open_transaction_alone(tmp_path):
    with closing(database_at(tmp_path / "store.db", may_create=True)) as store:
        with store.writing(), store.freeing_space():
            store.run("CREATE TABLE kept (data)")
        assert "kept" in store.tables()
