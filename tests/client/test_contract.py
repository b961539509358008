"""One contract for a stored `Bandit`, and for the bandits of both clients."""

import inspect
import math
import subprocess
import sys
import time
from dataclasses import asdict
from datetime import UTC, datetime, timedelta

import duckdb
import numpy as np
import pandas as pd
import pytest

import driftbandit as db
from driftbandit.client.asynchronous import AsyncRemoteBandit
from driftbandit.client.bandit import RemoteBandit
from tests.live.support import wait_for

ARMS = ["red", "blue", "green"]


def refused(client, error, message, call, *arguments, **options):
    """A client may raise when it is flushed what a bandit raises at once."""
    with pytest.raises(error, match=message) as caught:  # noqa: PT012
        call(*arguments, **options)
        client.flush()
    assert caught.type is error


@pytest.mark.parametrize("remote", [RemoteBandit, AsyncRemoteBandit])
def test_it_has_the_methods_of_bandit(remote):
    public = {name for name in dir(db.Bandit) if not name.startswith("_")}
    assert public - set(dir(remote)) == {"load"}
    for name in public - {"load"}:
        if inspect.isfunction(method := getattr(db.Bandit, name)):
            named = inspect.signature(method).parameters.values()
            keywords = {one.name: None for one in named if one.kind != one.VAR_KEYWORD}
            inspect.signature(getattr(remote, name)).bind(**keywords)


def test_using_a_client_loads_neither_numpy_nor_numba(service, name):
    script = f"""if True:
        import sys, driftbandit as db
        db.AsyncClient, db.Decision
        client = db.Client({service.url!r}, timeout=60)
        bandit = client.bandit({name!r}, ["a"])
        bandit.stats()
        bandit.reward(bandit.choose().id, 1)
        sys.exit(", ".join({{"numpy", "numba"}} & set(sys.modules)) or 0)"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert db.Bandit(store=service.store, name=name).stats().rewards == 1  # delivered at exit


def test_it_decides_and_learns(client, name):
    bandit = client.bandit(name, ARMS)
    for _ in range(10):
        made = bandit.choose_many(20)
        assert bandit.reward_many((one.id, one.arm == "blue") for one in made) == 20
    decision = bandit.choose(exclude=["red"], available=("red", "green"))
    assert (type(decision), decision[1:], decision.local) == (db.Decision, ("green", 1.0), False)
    assert bandit.reward(decision.id, np.float32(0)) is True
    assert bandit.probabilities()["blue"] > 0.8
    stats = bandit.stats()
    assert (stats.decisions, stats.rewards, stats.arms["blue"].estimate > 0.8) == (201, 201, True)
    assert set(bandit.timeline().decisions) == set(ARMS)
    assert bandit.choose_many(0) == []


def test_reopening_checks_the_description(client, name):
    refused(client, db.NoSuchBandit, name, client.bandit, name)
    client.bandit(name, ARMS, db.Tracker(), reward_range=(0, 5))
    refused(client, db.Conflict, "on_conflict", client.bandit, name, ARMS, floor=0.1)
    assert client.bandit(name, ARMS, floor=0.1, on_conflict="stored").settings["floor"] is None
    settings = client.bandit(name, ARMS, floor=0.1, on_conflict="update").settings
    assert (settings["floor"], settings["reward_range"]) == (0.1, (0, 5))
    refused(client, db.InputError, "Did you mean 'floor'", client.bandit, name, ARMS, flor=0.1)


def test_bad_calls_raise_the_same_errors_and_change_nothing(client, name):
    bandit = client.bandit(name, ARMS, reward_range=(0, 1), max_pending=2)
    expired, rewarded, waiting = (bandit.choose() for _ in range(3))
    bandit.reward(rewarded.id, 1)
    for error, message, call, *arguments in [
        (db.InputError, "no arm 'pink'", lambda: bandit.choose(available=["pink"])),
        (db.InputError, "sticky_for", lambda: bandit.choose(key=7)),
        (db.InputError, r"requests\[1\]", bandit.choose_many, [{}, {"segmnt": "eu"}]),
        (db.InputError, "reward", bandit.reward, waiting.id, math.nan),
        (db.InputError, "reward", bandit.reward, waiting.id, 2),
        (db.UnknownDecision, "no decision", bandit.reward, "1-1", 1),
        (db.UnknownDecision, "no decision None", bandit.reward, None, 1),
        (db.UnknownDecision, r"rewards\[0\]", bandit.reward_many, [(waiting, 1)]),
        (db.InputError, "policy", lambda: bandit.configure(policy=5)),
        (db.Conflict, "already has", bandit.reward, rewarded.id, 0),
        (db.ExpiredDecision, "expired", bandit.reward, expired.id, 1),
        (db.UnknownDecision, r"rewards\[1\]", bandit.reward_many, [(waiting.id, 1), ("1-1", 1)]),
        (db.Conflict, "already an arm", bandit.add_arm, "red"),
        (db.InputError, "floor", lambda: bandit.configure(floor=0.9)),
        (db.InputError, "in memory", bandit.save, "file"),
    ]:
        refused(client, error, message, call, *arguments)
    assert (bandit.stats().decisions, bandit.stats().rewards) == (3, 1)
    results = bandit.reward_many(
        [(waiting.id, "1"), (waiting.id, 1), (rewarded.id, 1), ("1-1", 1)], partial=True
    )
    assert [type(one) for one in results] == [db.InputError, bool, bool, db.UnknownDecision]
    assert results[1:3] == [True, False]
    bandit.close()
    refused(client, db.InputError, "closed", bandit.choose)


def test_routing_with_metrics_segments_and_fallbacks(client, name):
    objective = {"success": 1, "seconds": -0.1}
    bandit = client.bandit(name, ARMS, objective=objective, shares={"red": (0.5, None)})
    ranking = bandit.rank(3, fallback=True, segment="eu")
    assert sorted(ranking.arms) == sorted(ARMS)
    assert bandit.cancel(ranking[0].id)
    bandit.reward(ranking[1].id, {"success": 1, "seconds": timedelta(seconds=2)})
    stats = bandit.stats(segment="eu")
    assert (stats.rewards, stats.pending, list(bandit.segments)) == (1, 0, ["eu"])
    assert bandit.stats().arms[ranking[1].arm].total == pytest.approx(0.8)
    assert bandit.probabilities(segment="eu")["red"] >= 0.5 - 1e-9
    refused(client, db.InputError, "sucess", bandit.reward, ranking[2].id, {"sucess": 1})


def test_guardrails_and_new_weights_keep_what_was_learned(client, name):
    guardrails = {"success": (0.9, None)}
    bandit = client.bandit(name, ARMS, objective={"cost": -1}, guardrails=guardrails)
    made = bandit.choose_many(300)
    bandit.reward_many((one.id, {"success": one.arm != "red", "cost": 1}) for one in made)
    bandit.configure(objective={"cost": -2})
    stats = bandit.stats()
    assert (stats.guardrails_met, stats.arms["red"].broken_guardrails) == (True, ["success"])
    assert stats.arms["blue"].estimate == pytest.approx(-2, abs=0.1)
    assert bandit.settings["guardrails"] == guardrails
    refused(client, db.InputError, "cots", lambda: bandit.configure(objective={"cots": 1}))


def test_arms_have_standing_features_or_those_of_one_request(client, name):
    sizes = {arm: {"size": size} for size, arm in enumerate(ARMS)}
    bandit = client.bandit(name, ARMS, "linear-tracker", arm_features=sizes)
    made = bandit.choose_many(200)
    bandit.reward_many((one.id, sizes[one.arm]["size"] / 4) for one in made)
    bandit.add_arm("pink", {"size": -4})
    assert bandit.probabilities()["pink"] < 0.2
    assert bandit.probabilities(arm_features={"red": {"size": 4}})["red"] > 0.6
    misspelt = {"red": {"sise": 1}}
    refused(client, db.InputError, "size", lambda: bandit.choose(arm_features=misspelt))


def test_a_shop_with_keys_orders_and_a_holdout(client, name):
    bandit = client.bandit(name, ARMS, sticky_for=600, holdout=0.1, baseline="red")
    assert len({bandit.choose(key=key).arm for key in (17, "17", np.int64(17))}) == 1
    latest = bandit.choose(key=17, idempotency_key="visit")
    assert bandit.choose(key=17, idempotency_key="visit") == latest
    assert bandit.reward_key(17, 30)
    for _ in range(2):
        bandit.adjust(latest.id, -10, idempotency_key="refund")
    header, rows = bandit.log()
    assert [row[header.index("reward")] for row in rows if row[0] == latest.id] == [20]
    assert (bandit.stats().lift.low, bandit.stats().lift.high) == (-math.inf, math.inf)


def test_late_orders_go_to_the_arm_of_their_time(client, name, tmp_path):
    bandit = client.bandit(name, ARMS, sticky_for=600, default_reward=0)
    bandit.record_decision("local-1", "red", 0.5, key="007", age=2000)
    bandit.record_decision("local-2", "blue", 0.5, key="007", age=100)
    early, late = (datetime.now(UTC) - timedelta(seconds=s) for s in (1900, 50))
    assert bandit.reward_key("007", 1, idempotency_key=1, time=early)
    frame = pd.DataFrame({"user_id": ["007", "8"], "revenue": [10, 5], "time": [early, late]})
    frame.to_csv(path := tmp_path / "orders.csv", index=False)
    assert [bandit.reward_keys(one) for one in (frame, path)] == [1, 0]
    assert bandit.reward_keys([{"key": "007", "reward": 100, "time": late}]) == 1
    assert [one.total for one in bandit.stats().arms.values()] == [11, 100, 0]
    for bad, message in [
        ([{"key": 1, "reward": 1}, {"key": 2}], r"orders\[1\]: reward is missing"),
        (frame.assign(revenue=["10", "ten"]), "revenue"),
        (tmp_path / "missing.csv", "missing.csv"),
    ]:
        refused(client, db.InputError, message, bandit.reward_keys, bad)
    made, tomorrow = bandit.choose_many(2), time.time() + 86_400
    refused(client, db.InputError, "ahead", bandit.reward, made[0].id, 1, time=tomorrow)
    refused(client, db.InputError, "ahead", bandit.reward_many, [(made[0].id, 1, tomorrow)])
    assert bandit.reward_many([(made[0].id, 1, datetime.now()), (made[1].id, 1)]) == 2


def test_counts_give_results_with_open_ends(client, service, name):
    bandit = client.bandit(name, ["low", "high"])
    empty = bandit.results()
    assert (empty.winner, empty.arms["high"].low, empty.arms["high"].high) == (
        (None, -math.inf, math.inf)
    )
    days = pd.DataFrame(
        {"time": pd.Timestamp("2024-03-01") + timedelta(day), "arm": arm, "segment": "eu"}
        | {"trials": 5000, "reward": reward}
        for day in range(14)
        for arm, reward in (("low", 200), ("high", 400))
    )
    assert [bandit.record_counts(days), bandit.record_counts(days)] == [28, 0]
    results, stored = bandit.results("eu"), db.Bandit(store=service.store, name=name).results("eu")
    assert (type(results), results.leader) == (type(stored), "high")
    assert asdict(results.gain) == pytest.approx(asdict(stored.gain))
    assert results.arms["high"].difference == pytest.approx(0.04, abs=0.002)
    assert sum(bandit.timeline("eu").decisions["low"]) == 70_000
    refused(client, db.InputError, "no 'us'", bandit.results, "us")


def test_links_forced_arms_and_timed_pauses(client, name):
    bandit = client.bandit(name, ARMS, sticky_for=600, goal="decide")
    assert (bandit.settings["goal"], bandit.settings["default_reward"]) == ("decide", "auto")
    seen = [bandit.choose(key=f"visitor {n}").arm for n in range(10)]
    assert all(bandit.link_keys(f"visitor {n}", n) for n in range(10))
    assert [bandit.choose(key=n).arm for n in range(10)] == seen
    assert bandit.choose(key="tester", force="green").arm == "green"
    assert bandit.stats().decisions == 20
    bandit.pause_arm("red", seconds=timedelta(hours=2))
    bandit.pause_arm("blue", seconds=1)
    refused(client, db.Conflict, "only one", bandit.pause_arm, "green", seconds=1)
    wait_for(lambda: set(bandit.probabilities()) == {"blue", "green"})


def test_names_may_hold_anything(client, name):
    odd = ["..", "a/b/", "50%2F", "ü ?#"]
    bandit = client.bandit(f"{name}/arms/%41?", odd[:2])
    for arm in odd[2:]:
        bandit.add_arm(arm)
    for arm in odd[:3]:
        bandit.pause_arm(arm)
    assert bandit.choose().arm == odd[3]
    bandit.resume_arm(odd[1])
    bandit.remove_arm("..")
    assert {arm: one.paused for arm, one in bandit.stats().arms.items()} == dict(
        zip(odd[1:], [False, True, False], strict=True)
    )


def test_the_log_is_the_same(client, service, name, tmp_path):
    bandit = client.bandit(name, ARMS)
    bandit.choose({"town": "a\u2028b"})
    between = time.time()
    bandit.reward(bandit.choose({"town": "2027-01-01T00:00:00Z"}).id, 1 / 3)
    bandit.record_decision("local-1", "red", 0.25, age=0.0)
    bandit.reset_clock()
    header, rows = bandit.log()
    stored = db.Bandit(store=service.store, name=name).log()
    assert (header, list(rows)) == (stored[0], list(stored[1]))
    bandit.export(tmp_path / "log.csv", since=between)
    bandit.export(tmp_path / "log.parquet", until=datetime.fromtimestamp(between))
    assert len(pd.read_csv(tmp_path / "log.csv")) == 2
    assert len(duckdb.read_parquet(str(tmp_path / "log.parquet"))) == 1
    refused(client, db.InputError, "end its name", bandit.export, tmp_path / "log.doc")
    assert bandit.prune(between) == 0
