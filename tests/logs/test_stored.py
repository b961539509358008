import sqlite3
import subprocess
import sys
from contextlib import closing
from itertools import count

import numpy as np
import pytest

import driftbandit as db
from driftbandit.errors import StoreError
from driftbandit.logs.reading import read_log

ARMS = ["=red", "007"]


def trade(store, name, rounds, **settings):
    """The first arm pays in the first half, and the second after. The last decision is pending."""
    made, clock = [], count(1.7e9, 0.01).__next__
    with db.Bandit(ARMS, "uniform", 0, store, name, clock=clock, **settings) as bandit:
        for round in range(rounds):
            decision = bandit.choose()
            made.append((decision.arm, float((decision.arm == ARMS[0]) == (round < rounds / 2))))
            bandit.reward(decision.id, made[-1][1])
        bandit.choose()
    return made


def test_a_store_is_read_by_url_or_path_and_left_as_it_was(tmp_path):
    made, before = trade(tmp_path / "shop.db", "banner", 400), (tmp_path / "shop.db").read_bytes()
    for source in tmp_path / "shop.db", f"sqlite:///{tmp_path}/shop.db":
        log = read_log(source, {}, with_probabilities=True)
        assert list(zip(np.array(log.arms)[log.chosen], log.rewards, strict=True)) == made
        assert (log.name, set(log.probabilities)) == ("banner", {0.5})
        assert log.notes[-1].startswith("Left out row 402, for having no reward")
        assert db.replay(source, ["uniform"]).probabilities == "logged"
    assert (tmp_path / "shop.db").read_bytes() == before


def test_one_of_several_bandits_is_named_and_its_costs_are_turned(tmp_path):
    store = tmp_path / "shop.db"
    trade(store, "clicks", 400)
    trade(store, "errors", 400, minimize=True)
    with pytest.raises(db.InputError, match=r"clicks, errors.*--bandit"):
        db.diagnose(store)
    for name, leader in ("clicks", ARMS[1]), ("errors", ARMS[0]):
        assert [step.after for step in db.diagnose(store, bandit=name).leader_changes] == [leader]


def test_what_holds_no_log_is_refused_and_nothing_is_created(tmp_path):
    db.Bandit(ARMS, "uniform", store=tmp_path / "new.db").close()
    with pytest.raises(db.InputError, match="no decisions"):
        db.diagnose(tmp_path / "new.db")
    with closing(sqlite3.connect(tmp_path / "other.db")) as other:
        other.execute("CREATE TABLE orders (id)")
    for source in tmp_path / "other.db", f"sqlite:///{tmp_path}/missing.db":
        with pytest.raises((db.InputError, StoreError), match=r"(other|missing)\.db"):
            db.diagnose(source)
    assert not (tmp_path / "missing.db").exists()


def test_clicks_that_arrive_before_the_silences_expire_are_no_drift(tmp_path):
    rng, now, store = np.random.default_rng(0), [1.7e9], tmp_path / "shop.db"
    settings = {"clock": lambda: now[0], "default_reward": 0, "expire_after": 500}
    with db.Bandit(ARMS, "uniform", 0, store, **settings) as bandit:
        for round in range(2000):
            now[0] += 1
            decision = bandit.choose()
            if round and rng.random() < 0.2:
                bandit.reward(decision.id, 1)
    found = db.diagnose(store)
    assert (found.drifts, found.decisions) == (False, 2000)  # clicks come at once, so all are in
    with pytest.raises(db.InputError, match="only the successes"):
        db.diagnose(store, missing_reward="skip")


def test_reading_a_store_by_its_path_costs_an_open_bandit_nothing(tmp_path):
    trade(path := tmp_path / "shop.db", "banner", 100)
    count = "print(store.execute('SELECT count(*) FROM driftbandit_events').fetchone()[0])"
    script = f"import sqlite3; store = sqlite3.connect({str(path)!r}); {count}; store.close()"
    with db.Bandit(store=path, name="banner") as bandit:
        bandit.choose()
        read_log(path, {})
        # A process that takes itself for the last user deletes the write-ahead log as it leaves.
        before = int(subprocess.check_output([sys.executable, "-c", script]))
        bandit.choose()
        assert int(subprocess.check_output([sys.executable, "-c", script])) == before + 1
