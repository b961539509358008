"""Each earlier release makes stores and files here, which this one must open whole."""

import ast
import io
import os
import random
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

import driftbandit as db
from driftbandit.live.state.state import plain_digest
from driftbandit.protocol import events
from driftbandit.protocol.codec import FORMAT
from tests.live.support import play, share

RELEASES = {1: "23d6b41", 2: "f920041"}  # by the format that each wrote
ARMS = ["red", "blue", "green"]
RATES = {"red": 0.3, "blue": 0.7, "green": 0.5}
SERVANT = f"""
import random, sys
import driftbandit as db

now = [1_800_000_000.0]
clock = lambda: now[0]

def play(bandit, rounds, silent=False, **request):
    for _ in range(rounds // 20):
        now[0] += 1
        made = bandit.choose_many([request] * 20)
        paid = [(d.id, random.random() < {RATES}.get(d.arm, 0)) for d in made]
        bandit.reward_many(pair for pair in paid if pair[1] or not silent)

def counts(bandit):
    stats = bandit.stats()
    return stats.decisions, stats.rewards, stats.pending, stats.expired, list(stats.arms)

random.seed(0)
for line in sys.stdin:
    try:
        answer = eval(line)
    except (db.StoreError, db.InputError) as error:
        answer = f"{{type(error).__name__}}: {{error}}"
    print(repr(answer), flush=True)
"""
pytestmark = pytest.mark.xdist_group("releases")


@pytest.fixture(scope="module", params=RELEASES, ids=RELEASES.get)
def old(request, tmp_path_factory):
    """Evaluates an expression in a process of an earlier release, which runs uncompiled."""
    folder = tmp_path_factory.mktemp("release")
    command = ["git", "archive", RELEASES[request.param], "src"]
    archive = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode and not os.environ.get("CI"):
        pytest.skip("the project's history is not here")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    environment = os.environ | {"PYTHONPATH": str(folder / "src"), "NUMBA_DISABLE_JIT": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", SERVANT], env=environment, **pipes) as process:

        def ask(expression):
            print(expression, file=process.stdin, flush=True)
            return ast.literal_eval(process.stdout.readline())

        assert ask("db.__file__").startswith(str(folder))
        ask.format = request.param
        yield ask


@pytest.fixture(params=["file", "sqlite", "postgres"])
def kept(request, old, clock, tmp_path):
    """Makes the old release's bandit `b`, and gives a function that opens it with this one."""
    if request.param == "file":
        place, path = {}, str(tmp_path / "old.npz")
    else:
        backend = request.getfixturevalue(request.param)
        place = {"store": backend if request.param == "sqlite" else backend.new_store()}

    def reopen():
        clock.now = old("now[0]")
        if place:
            return db.Bandit(clock=clock, **place)
        old(f"b.save({path!r})")
        return db.Bandit.load(path, clock=clock)

    def make(**settings):
        # Uncompiled, the default policy is slow, so only one of the places has it.
        given = {"policy": "tracker" if request.param == "sqlite" else "ucb"} | settings | place
        assert old(f"bool(b := db.Bandit({ARMS}, seed=0, clock=clock, **{given}))") is True
        return reopen

    make.place = place
    return make


def counts(bandit):
    stats = bandit.stats()
    return stats.decisions, stats.rewards, stats.pending, stats.expired, list(stats.arms)


def coins(seed=0):
    rng = random.Random(seed)
    return lambda arm: rng.random() < RATES.get(arm, 0)


@pytest.mark.parametrize("silent", [False, True])
def test_the_best_arm_the_keys_and_the_pending_decisions_are_kept(old, kept, silent, clock):
    reopen = kept(sticky_for=9000, expire_after=60, **{"default_reward": 0} if silent else {})
    visits = "[b.choose(key=f'{0} {{n}}').arm for n in range(8)]"
    early = old(visits.format("early"))
    old(f"play(b, 2600, {silent})")  # past a snapshot, so that keys have gone to their table
    late, waiting = old(visits.format("late")), old("tuple(b.choose(idempotency_key='once'))")
    old(f"play(b, 400, {silent})")
    before, new = old("counts(b)"), reopen()
    assert counts(new) == before
    assert new.stats().arms["blue"].estimate == pytest.approx(0.7, abs=0.04)  # 4 standard errors
    assert new.results().leader == "blue"
    assert [
        new.choose(key=f"{when} {n}").arm for when in ("early", "late") for n in range(8)
    ] == early + late
    assert new.choose(idempotency_key="once") == waiting
    assert (new.reward(waiting[0], 1), new.reward(waiting[0], 1)) == (True, False)
    assert new.reward_key("late 3", 1)
    assert share(play(new, coins(), 300), "blue") > 0.9
    clock.now += 60
    assert new.stats().pending == 0
    assert (new.settings["max_pending"], new.settings["expire_after"]) == (None, 60)
    assert new.settings["default_reward"] == (0 if silent else None)


def test_how_long_conversions_take_is_kept(old, kept, clock):
    """Half of the visits convert, each within 200 s. Many of the latest have yet to."""
    reopen = kept(default_reward=0, policy="uniform")
    old("bool(ids := [[]] * 20)")
    step = "ids.append([d.id for d in b.choose_many(40)]), now.__setitem__(0, now[0] + 10)"
    due = "((id, 1) for age in range(20) for id in ids[-1 - age][age : age + 1])"
    old(f"all(({step}, b.reward_many({due})) for _ in range(100))")
    new, ids = reopen(), old("ids[-20:]")
    for steps in range(1, 6):
        means = [arm.estimate for arm in new.stats().arms.values()]
        assert means == pytest.approx([0.5] * 3, abs=0.05)  # 3.5 standard errors
        clock.now += 10
        new.reward_many((ids[-1 - age][age + steps], 1) for age in range(20 - steps))


def test_a_bandit_that_heard_only_of_successes_now_counts_its_silence(old, kept):
    reopen = kept(policy="uniform")
    old("play(b, 1500, True)")
    stats = reopen().stats()
    assert stats.default_reward == 0
    for arm, rate in RATES.items():
        assert stats.arms[arm].estimate == pytest.approx(rate, abs=0.08)  # 3.5 standard errors


def test_orders_segments_guardrails_and_clients_decisions_are_kept(old, kept):
    if old.format < 2:
        pytest.skip("the first release had none of these")
    limits = {"objective": {"sale": 1}, "guardrails": {"ok": (0.9, None)}}
    limits |= {"policy": "sw-ucb", "floor": 0.05, "reward_range": (0, 9)}
    reopen = kept(sticky_for=9000, holdout=0.1, baseline="red", **limits)
    outcome = "{'sale': 1, 'ok': d.arm != 'green' or s == 'us'}"
    for when in ("early", "late"):
        old(f"b.choose(key='{when}').id, b.record_decision('local-{when}', 'red', 0.5)")
        old(f"b.reward_key('{when}', {{'sale': 5, 'ok': 1}}, idempotency_key='order')")
        rounds = 1100 if when == "early" else 20
        step = f"b.reward((d := b.choose(segment=s)).id, {outcome})"
        old(f"all({step} for s in ['eu', 'us'] * {rounds})")
    ranking = old("[tuple(d) for d in b.rank(2, fallback=True, idempotency_key='both')]")
    before, new = old("counts(b)"), reopen()
    assert (counts(new), new.segments) == (before, ["eu", "us"])
    assert new.stats().arms["green"].broken_in == {"ok": ["eu"]}
    assert new.stats("eu").arms["blue"].metrics["ok"] == 1
    assert list(new.rank(2, fallback=True, idempotency_key="both")) == ranking
    assert new.reward(ranking[1][0], {"sale": 1, "ok": 1})
    for when in ("early", "late"):
        assert not new.reward_key(when, {"sale": 5, "ok": 1}, idempotency_key="order")
        assert new.reward_key(when, {"sale": 2, "ok": 1}, idempotency_key="another")
        assert not new.record_decision(f"local-{when}", "red", 0.5)
        assert new.reward(f"local-{when}", {"sale": 1, "ok": 1})
    if kept.place:
        header, rows = new.log()
        keyed = [row for row in rows if row[header.index("key")]]
        assert [row[header.index("reward")] for row in keyed] == [7, 7]
        assert plain_digest("early") not in str(keyed)


def test_an_earlier_release_asks_to_be_upgraded(old, store, tmp_path):
    old(f"bool(b := db.Bandit({ARMS}, store={store!r}))")
    old("play(b, 20)")
    before = counts(db.Bandit(store=store))
    assert "upgrade" in old("b.choose()").lower()  # on its open connection
    db.Bandit(ARMS).save(path := str(tmp_path / "new.npz"))
    for call in ("b.choose()", f"db.Bandit(store={store!r})", f"db.Bandit.load({path!r})"):
        assert f"has format 3, and this version reads up to {old.format}. Upgrade" in old(call)
    assert counts(db.Bandit(store=store)) == before


def test_reading_an_old_store_leaves_it_to_its_release(old, store):
    old(f"bool(b := db.Bandit({ARMS}, store={store!r}, floor=0.2, clock=clock))")
    old("play(b, 400)")
    db.diagnose(store)
    assert old(f"counts(db.Bandit(store={store!r}))")[0] == 400


def test_a_later_release_stops_this_one_in_its_next_transaction(store):
    ours, later = db.Bandit(ARMS, store=store), db.Bandit(store=store)
    with later.transaction():
        later._journal.write(events.UpgradeRequired(later._journal.now, FORMAT + 1))
    for call in (ours.choose, ours.stats, lambda: db.Bandit(store=store)):
        with pytest.raises(db.StoreError, match="format 4, and this version reads up to 3"):
            call()


@pytest.mark.parametrize("reading", ["1.8e12", "float('inf')"])
def test_a_wrong_time_that_the_first_release_stored_can_be_undone(
    old, sqlite, reading, tmp_path, clock, caplog
):
    if old.format > 1:
        pytest.skip("later releases refuse such a time")
    old(f"(wrong := [{clock.now}])")
    old(f"bool(b := db.Bandit({ARMS}, store={sqlite!r}, clock=lambda: wrong[0]))")
    old(f"play(b, 20), wrong.__setitem__(0, {reading}), b.choose().id")
    bandit = db.Bandit(store=sqlite, clock=clock)
    bandit.choose()
    assert "reset_clock" in caplog.text
    bandit.export(tmp_path / "log.csv")
    assert len((tmp_path / "log.csv").read_text().splitlines()) == 23
    bandit.reset_clock()
    assert bandit.stats().pending == 2
    clock.now += 3600
    assert db.Bandit(store=sqlite, clock=clock).stats().expired == 2
