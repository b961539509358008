import copy
import multiprocessing
import random
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import driftbandit as db
from tests.live.support import play, share

ARMS = ["red", "blue", "green"]


def counts(bandit):
    stats = bandit.stats()
    return stats.decisions, stats.rewards, stats.pending, stats.expired, stats.refused


def test_the_default_follows_a_change_and_explains_it():
    bandit, rng = db.Bandit(ARMS, seed=0), random.Random(0)
    play(bandit, lambda arm: rng.random() < (0.8 if arm == "red" else 0.4), 2000)
    assert bandit.stats().changes == []
    made = play(bandit, lambda arm: rng.random() < (0.8 if arm == "blue" else 0.2), 2000)
    stats = bandit.stats()
    blue = stats.arms["blue"]
    assert share(made, "blue") > 0.8
    assert blue.low < 0.8 < blue.high < blue.low + 0.15
    assert blue.share > 0.9
    assert ("lead", "blue") in [(change.kind, change.arm) for change in stats.changes]


def test_estimates_and_changes_are_given_under_any_policy():
    bandit, rng = db.Bandit(["a", "b"], "sw-ucb", 0, floor=0.5), random.Random(0)
    assert bandit.stats().arms["a"].estimate is None
    play(bandit, lambda _: rng.random() < 0.3, 6000)
    assert bandit.stats().changes == []
    play(bandit, lambda arm: rng.random() < (0.6 if arm == "b" else 0.3), 1500)
    stats = bandit.stats()
    (change,) = stats.changes
    assert (change.kind, change.arm) == ("mean", "b")
    assert (change.before, change.after) == pytest.approx((0.3, 0.6), abs=0.05)
    assert stats.arms["a"].low < 0.3 < stats.arms["a"].high < stats.arms["b"].low < 0.6


def test_a_repeat_counts_once_and_a_contradiction_is_refused():
    bandit = db.Bandit(ARMS)
    decision = bandit.choose()
    assert bandit.reward(decision.id, Decimal("0.5"))
    assert not bandit.reward(decision.id, np.float32(0.5))
    with pytest.raises(db.Conflict, match=r"already has 0\.5, not 1\.0"):
        bandit.reward(decision.id, 1)
    for stranger in (db.Bandit(ARMS).choose().id, "nonsense", None, [1]):
        with pytest.raises(db.UnknownDecision):
            bandit.reward(stranger, 1)
    assert counts(bandit) == (1, 1, 0, 0, 0)


def test_decisions_expire_by_time_and_by_number(clock):
    bandit = db.Bandit(ARMS, expire_after=60, max_pending=3, clock=clock)
    made = bandit.choose_many(4)
    assert counts(bandit) == (4, 0, 3, 1, 0)
    clock.now += 59
    assert bandit.reward(made[1].id, 1)
    clock.now += 1
    for late in (made[0], made[2]):
        with pytest.raises(db.ExpiredDecision):
            bandit.reward(late.id, 1)
    assert counts(bandit) == (4, 1, 0, 3, 2)
    assert [arm.estimate is None for arm in bandit.stats().arms.values()].count(True) == 2


def test_memory_holds_what_is_pending_and_refuses_past_its_limit(monkeypatch, clock):
    for name, value in {"PAGE": 64, "RECENT": 200, "MAX_SIZE": 1500}.items():
        monkeypatch.setattr(f"driftbandit.live.ledger.memory.{name}", value)
    bandit = db.Bandit(ARMS, "uniform", default_reward=None, expire_after=60, clock=clock)
    lost, first = [], play(bandit, bool, 1)[0]
    for _ in range(100):
        lost.append(bandit.choose())
        play(bandit, bool, 50)
    assert sum(len(page.times) for page in bandit._journal.ledger.pages.values()) < 100 + 400
    assert copy.copy(bandit).reward_many((decision.id, 1) for decision in lost) == 100
    with pytest.raises(db.ExpiredDecision):
        bandit.reward(first.id, 1)
    with pytest.raises(db.InputError, match="at most 1,500 pending decisions"):
        bandit.choose_many(1000)
    clock.now += 60
    assert (bandit.stats().expired, len(bandit.choose_many(1000))) == (100, 1000)


def test_a_batch_is_all_or_nothing():
    bandit = db.Bandit(ARMS)
    with pytest.raises(db.InputError, match=r"requests\[1\]: available: .*Did you mean 'blue'"):
        bandit.choose_many([{}, {"available": ["bleu"]}])
    first, second = bandit.choose_many([{"available": ["blue"]}, {}])
    assert first[1:] == ("blue", 1.0)
    with pytest.raises(db.InputError, match=r"rewards\[1\]"):
        bandit.reward_many({first.id: 1, second.id: np.nan})
    with pytest.raises(db.Conflict):
        bandit.reward_many([(first.id, 1), (first.id, 0)])
    assert counts(bandit) == (2, 0, 2, 0, 0)
    assert bandit.reward_many([(first.id, 1), (first.id, 1), (second.id, 0)]) == 2


def test_a_key_keeps_its_arm_for_the_stated_time(clock):
    bandit = db.Bandit(ARMS, seed=0, sticky_for=60, clock=clock)

    def arms():
        return [bandit.choose(key=f"user {n}").arm for n in range(30)]

    first = arms()
    clock.now += 59
    bandit.configure(shares={"blue": (0.6, None)})
    assert arms() == first
    clock.now += 1
    assert (second := arms()) != first
    assert all(now in (then, "blue") for now, then in zip(second, first, strict=True))
    bandit.pause_arm("red")
    assert all(
        now == then != "red" or then == "red" != now
        for now, then in zip(arms(), second, strict=True)
    )


def test_a_retry_gets_the_same_decision():
    bandit = db.Bandit(ARMS)
    assert bandit.choose(idempotency_key="k") == bandit.choose(idempotency_key="k")
    with pytest.raises(db.Conflict, match="different request"):
        bandit.choose(idempotency_key="k", available=["red"])
    assert counts(bandit)[0] == 1


def test_a_paused_arm_keeps_its_learning_and_a_removed_one_does_not():
    bandit = db.Bandit(["a", "b"], "d-thompson", 0)
    play(bandit, "a".__eq__, 200)
    bandit.pause_arm("a")
    assert share(bandit.choose_many(20), "a") == 0
    for change in (bandit.pause_arm, bandit.remove_arm):
        with pytest.raises(db.Conflict, match="only one left"):
            change("b")
    bandit.resume_arm("a")
    assert share(bandit.choose_many(20), "a") == 1
    bandit.remove_arm("a")
    bandit.add_arm("a")
    assert bandit.stats().arms["a"].estimate is None


@pytest.mark.parametrize(("floor", "least"), [(None, 0.01), (0.2, 0.2), (0, 0)])
def test_a_deterministic_policy_has_a_floor_by_default(floor, least):
    bandit = db.Bandit(ARMS, "sw-ucb", 0, floor=floor)
    play(bandit, "red".__eq__, 300)
    assert sorted(arm.probability for arm in bandit.stats().arms.values()) == pytest.approx(
        [least, least, 1 - 2 * least]
    )


@pytest.mark.parametrize("policy", ["tracker", "sw-ucb"])
def test_latency_can_be_minimised(policy):
    scale = {} if policy == "tracker" else {"reward_range": (0, 500)}
    bandit, rng = db.Bandit(ARMS, policy, 0, minimize=True, **scale), random.Random(0)
    made = play(bandit, lambda arm: rng.uniform(50, 150) + 200 * (arm != "green"), 1500)
    assert share(made, "green") > 0.85
    assert bandit.stats().arms["green"].estimate == pytest.approx(100, abs=10)


@pytest.mark.parametrize("policy", ["tracker", "d-thompson:discount=0.999"])
def test_a_quiet_night_makes_a_clocked_bandit_doubt(policy, clock):
    def others_tried(**settings):
        return np.mean([morning(seed, settings) for seed in range(8)])

    def morning(seed, settings):
        bandit = db.Bandit(["a", "b"], policy, seed, clock=clock, **settings)
        rng = random.Random(seed)
        play(bandit, lambda arm: rng.random() < (0.5 if arm == "a" else 0.1), 1000)
        clock.now += 1e6
        return share(play(bandit, lambda arm: rng.random() < (0.5 if arm == "a" else 0.9), 60), "b")

    assert others_tried(round_seconds=1) > others_tried() + 0.3


def test_the_horizon_doubles_and_recent_outcomes_carry_over():
    bandit = db.Bandit(["a", "b"], "d-thompson", 0, horizon=100)
    assert share(play(bandit, "b".__eq__, 1000)[20:], "b") > 0.95
    assert bandit._journal.state.learning.pool.learner.horizon >= 800


def test_a_new_policy_starts_from_recent_outcomes():
    bandit = db.Bandit(["a", "b"], "sw-ucb", 0)
    play(bandit, "b".__eq__, 200)
    waiting = bandit.choose()
    bandit.configure(policy="d-thompson")
    assert bandit.reward(waiting.id, 1)
    assert bandit.settings["policy"] == "d-thompson"
    assert bandit.stats().arms["b"].probability > 0.99


@pytest.mark.parametrize("features", [None, {"hour": "number", "device": ["phone", "desk"]}])
def test_named_features_are_learned(features):
    bandit, rng, right = (
        db.Bandit(["a", "b"], "linear-tracker", 0, features=features),
        random.Random(0),
        [],
    )
    for _ in range(1500):
        context = {"hour": rng.uniform(0, 24), "device": rng.choice(["phone", "desk"])}
        decision = bandit.choose(dict(sorted(context.items(), key=lambda _: rng.random())))
        right.append((decision.arm == "a") == (context["device"] == "phone"))
        bandit.reward(decision.id, rng.random() < 0.2 + 0.6 * right[-1])
    assert np.mean(right[-500:]) > 0.9


@pytest.mark.parametrize(
    ("context", "message"),
    [
        ({"hour": np.nan, "device": "tv"}, "context.hour must be a number"),
        ({"hour": "14", "device": "tv"}, "context.hour must be a number"),
        ({"hour": 1}, "context.device is missing"),
        ({"huor": 1, "device": "tv"}, "Did you mean 'hour'"),
        ([1, 2], "mapping"),
        (None, "context is missing"),
    ],
)
def test_a_bad_context_is_refused_by_name(context, message):
    bandit = db.Bandit(["a", "b"], "linear-tracker")
    with pytest.raises(db.InputError):
        bandit.choose({"wrong": np.nan})  # a refused first context defines nothing
    bandit.choose({"hour": 3, "device": "phone"})
    with pytest.raises(db.InputError, match=message):
        bandit.choose(context)
    assert counts(bandit)[0] == 1


def test_texts_beyond_the_columns_share_the_last():
    bandit = db.Bandit(["a", "b"], "linear-tracker")
    bandit.choose_many([{"context": {"town": f"town {n}"}} for n in range(40)])
    row = bandit._journal.state.learning.setup.encoder.context.row
    assert [row({"town": f"town {n}"}).index(1, 1) for n in (0, 14, 15, 39)] == [1, 15, 16, 16]


def test_past_rows_in_any_form_give_one_warm_start(tmp_path):
    pairs = [("red", 0), ("blue", 1), ("green", 0), ("blue", 0)] * 30
    frame = pd.DataFrame(pairs, columns=["Arm", "Reward"])
    (tmp_path / "past.csv").write_text(
        "Last week\n\n" + frame.to_csv(sep=";", index=False) + "red;\n"
    )
    forms = pairs, [{"arm": a, "reward": r} for a, r in pairs], frame, tmp_path / "past.csv"
    found = [db.Bandit(ARMS, seed=0, warm_start=rows, clock=lambda: 0).stats() for rows in forms]
    assert all(stats == found[0] for stats in found)
    assert found[0].arms["blue"].probability > 0.8
    assert found[0].decisions == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"arms": []}, "arms cannot be empty"),
        ({"arms": "red"}, "arms must be a list"),
        ({"arms": ["a", "a"]}, "'a' twice"),
        ({"arms": ["a", 2]}, "must be text"),
        ({"arms": ["a\0"]}, "control characters"),
        ({"arms": map(str, range(10**9))}, "at most 1,000"),
        ({"policy": "traker"}, "Did you mean 'tracker'"),
        ({"policy": object()}, "policy: "),
        ({"policy": "gittins"}, "cannot run live"),
        ({"policy": "sw-ucb:changes=true"}, "needs a scenario"),
        ({"policy": "sw-ucb:window=10000000"}, "the limit is 32 MB"),
        ({"policy": "sw-ucb", "round_seconds": 1}, "cannot forget by the clock"),
        ({"policy": "sw-ucb", "default_reward": -1}, "set reward_range"),
        ({"horizon": 1000}, "no use for one"),
        ({"expires_after": 1}, "Did you mean 'expire_after'"),
        ({"expire_after": 0}, "expire_after"),
        ({"floor": 0.5}, "3 arms cannot each"),
        ({"reward_range": (1, 1)}, "reward_range"),
        ({"minimize": "no"}, "true or false"),
        ({"features": {"x": "real"}}, "features.x"),
        ({"name": "banner"}, "needs a store"),
        ({"store": "mysql://db/x"}, "store must be"),
        ({"warm_start": [("red", 1), ("pink", 1)]}, r"warm_start\[1\]: arm: there is no arm"),
    ],
)
def test_what_cannot_work_is_refused_at_creation(arguments, message):
    with pytest.raises(db.InputError, match=message):
        db.Bandit(**{"arms": ARMS} | arguments)


def test_no_argument_is_silently_ignored(tmp_path):
    with db.Bandit(ARMS) as bandit:
        for call, message in [
            (lambda: bandit.choose({"hour": 1}), "does not read it"),
            (lambda: bandit.choose(key="ann"), "set sticky_for"),
            (lambda: bandit.export(tmp_path / "log.csv"), "needs a store"),
        ]:
            with pytest.raises(db.InputError, match=message):
                call()
    with pytest.raises(db.InputError, match="closed"):
        bandit.choose()


def test_river_can_drive_a_policy():
    from river.bandit import evaluate_offline

    from driftbandit.live.river import RiverPolicy

    policy, pulls = RiverPolicy(seed=0), []
    for round in range(1000):
        pulls.append(policy.pull([0, 1] if round < 400 else [0, 1, "late"]))
        policy.update(pulls[-1], float(pulls[-1] == (1 if round < 400 else "late")))
    assert pulls[300:400].count(1) > 90
    assert pulls[-100:].count("late") > 90
    log = [([0, 1], None, n % 2, n % 2) for n in range(4000)]
    assert evaluate_offline(policy.clone(), log)[0].get() > 1000


def test_river_may_reward_a_pull_that_has_expired():
    from driftbandit.live.river import RiverPolicy

    policy = RiverPolicy(seed=0)
    for arm in ["old", *["new"] * 1000]:
        policy.pull([arm])
    policy.update("old", 1.0)
    assert policy._bandit.stats().arms["0"].total == 1


def test_a_retry_outlasts_the_arms_that_it_asked_for(uncompiled):
    bandit = db.Bandit(ARMS, "ucb")
    first = bandit.choose(available=["red"], idempotency_key="visit")
    for change in (bandit.pause_arm, bandit.remove_arm):
        change("red")
        assert bandit.choose(available=["red"], idempotency_key="visit") == first


def test_a_key_may_be_a_numpy_integer(uncompiled):
    bandit = db.Bandit(ARMS, "uniform", sticky_for=60)
    assert len({bandit.choose(key=key).arm for key in [17, np.int64(17)] * 20}) == 1


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_copy_in_memory_gives_ids_of_its_own(uncompiled):
    bandit, forking = db.Bandit(ARMS, "uniform", seed=0), multiprocessing.get_context("fork")
    ids = forking.SimpleQueue()
    (child := forking.Process(target=lambda: ids.put(bandit.choose().id))).start()
    child.join()
    assert child.exitcode == 0
    bandit.choose()
    with pytest.raises(db.UnknownDecision):
        bandit.reward(ids.get(), 1)


@pytest.mark.parametrize(
    ("row", "message"),
    [("1,rde,1", "row 4.*Did you mean 'red'"), ("1,red,7", "row 4.*from 0 to 1")],
)
def test_a_bad_row_of_a_warm_file_is_named_by_its_line(row, message, tmp_path):
    (path := tmp_path / "past.csv").write_text(f"time,arm,reward\n3,red,1\n2,red,\n{row}\n")
    with pytest.raises(db.InputError, match=message):
        db.Bandit(ARMS, "ucb", warm_start=path)


def test_a_warm_file_is_learned_oldest_first_with_its_probabilities(tmp_path, uncompiled, taught):
    rows = "Date,Arm,Reward,Propensity\n2026-01-02,red,0,0.2\n2026-01-01,red,1,0.9\n"
    (path := tmp_path / "past.csv").write_text(rows)
    db.Bandit(ARMS, "ucb", warm_start=path)
    assert [outcome[1:3] for outcome in taught] == [(1, 0.9), (0, 0.2)]
