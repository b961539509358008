"""A log's results compare like with like, and are those of the bandit that made it."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import driftbandit as db
from driftbandit.report.diagnosis import arms_table
from tests.naive.logs import difference_within_periods

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
DAY = 86_400.0


def days(*rows):
    """(day, arm, visitors, conversions), in March."""
    frame = pd.DataFrame(rows, columns=["date", "variant", "visitors", "conversions"])
    return frame.assign(date=[f"2026-03-{day:02}" for day in frame["date"]])


@pytest.mark.parametrize("seed", range(3))
def test_single_rows_and_their_counts_give_the_literal_difference(seed):
    rng = np.random.default_rng(seed)
    periods = np.repeat(np.arange(6), 300)
    arms = np.concatenate(
        [rng.choice(list("abc"), 300, p=rng.dirichlet([9] * 3)) for _ in "123456"]
    )
    rewards = (rng.random(1800) < rng.random(6)[periods]) * 1
    rows = pd.DataFrame({"day": periods, "arm": arms, "reward": rewards})
    counts = rows.groupby(["day", "arm"], as_index=False)["reward"].agg(["size", "sum"])
    counts.columns = ["day", "arm", "trials", "successes"]
    expected = difference_within_periods(list(rows.itertuples(index=False)), "c", "a")
    single, counted = (db.diagnose(log).results.arms["c"] for log in (rows, counts))
    assert single.difference == pytest.approx(expected)
    assert (counted.low, counted.high) == pytest.approx((single.low, single.high))


def test_a_ramp_is_compared_on_the_same_days():
    early = [
        (day, *arm) for day in range(1, 8) for arm in (("old", 99_000, 1980), ("new", 1000, 24))
    ]
    late = [
        (day, *arm) for day in range(8, 15) for arm in (("old", 50_000, 500), ("new", 50_000, 600))
    ]
    found = db.diagnose(days(*early, *late), baseline="old")
    old, new = (found.results.arms[name] for name in ("old", "new"))
    assert (found.best_arm, found.results.winner) == ("new", "new")
    assert new.mean / old.mean == pytest.approx(1.2)
    assert [row[2] for row in arms_table(found, 9).rows] == ["0.0180", "0.0150"]
    with pytest.raises(db.InputError, match="no arm 'odl'"):
        db.diagnose(days(*late), baseline="odl")


def test_a_few_lucky_trials_on_good_days_make_no_best_arm():
    rows = [(day, "proven", 400, 15) for day in (1, 2)] + [
        (day, "weak", 3000, 78) for day in (1, 2)
    ]
    for day, clicks in (5, 2), (6, 2), (7, 1):
        rows += [(day, "proven", 900, 71), (day, "weak", 1000, 26), (day, "tiny", 25, clicks)]
    found = db.diagnose(days(*rows))
    assert (found.best_arm, found.results.winner) == ("proven", None)


@pytest.mark.parametrize("counted", [False, True])
def test_arms_that_never_ran_together_are_not_compared(counted):
    log = days(*((day, "ab"[day > 5], 1000, 50 + 50 * (day > 5)) for day in range(1, 12)))
    if not counted:
        log = {"time": 1.8e9 + np.arange(1010), "arm": ["a"] * 500 + ["b"] * 510}
        log["reward"] = np.arange(1010) % np.repeat([20, 10], [500, 510]) == 0
    found = db.diagnose(log)
    assert (found.best_arm, found.results.status) == (None, "apart")
    assert "Sticking" not in found.verdict
    assert arms_table(found, 9).rows[1][2:4] == ["0.1000", "did not run together"]
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["results"]["winner"] is None


def test_rows_without_times_that_are_sorted_by_arm_are_compared():
    rewards = np.r_[np.arange(3000) % 20 == 0, np.arange(1000) % 10 == 0]
    results = db.diagnose({"arm": ["a"] * 3000 + ["b"] * 1000, "reward": rewards}).results
    assert (results.winner, results.arms["b"].difference) == ("b", pytest.approx(0.05))


def test_the_baseline_is_the_control_or_an_arm_that_ran_beside_the_rest():
    rows = [(1, "a", 100, 5), *((2, arm, 100, 5) for arm in "bc")]
    assert db.diagnose(days(*rows)).results.baseline == "b"
    assert db.diagnose(days(*rows, (2, "Control", 100, 5))).results.baseline == "Control"


def test_results_hold_costs_as_they_were_logged():
    costs = np.random.default_rng(0).normal(np.tile([120, 100], 500), 10)
    results = db.diagnose({"arm": list("ab") * 500, "reward": costs}, minimize=True).results
    assert (results.winner, results.arms["b"].mean) == ("b", pytest.approx(100, abs=2))


def test_a_log_without_dates_is_told_of_in_its_own_terms():
    rng, rounds = np.random.default_rng(0), np.arange(6000)
    rates = np.where(rounds % 2, 0.5, np.where(rounds < 3000, 0.8, 0.2))
    log = pd.DataFrame({"round": rounds, "arm": rounds % 2, "reward": rng.random(6000) < rates})
    text = db.diagnose(log).results.text
    assert int(text.split("until about round ")[1].split(",")[0]) == pytest.approx(3000, abs=150)
    assert db.diagnose(log[:60]).results.text.endswith("more decisions.")


def test_a_change_of_lead_is_dated_in_the_files_own_zone():
    rows = [(d, a, 5000, 500 if (a == "a") == (d < 8) else 250) for d in range(1, 15) for a in "ab"]
    log = days(*rows).assign(date=lambda frame: frame["date"] + "T00:00+09:00")
    assert "2026-03-08 00:00 UTC+09:00" in db.diagnose(log).results.text


def test_probabilities_undo_a_choice_by_a_context_that_the_log_lacks():
    rng = np.random.default_rng(0)
    is_keen = rng.random(20_000) < 0.5
    is_b = rng.random(20_000) < (of_b := np.where(is_keen, 0.8, 0.2))
    log = {"arm": np.where(is_b, "b", "a"), "propensity": np.where(is_b, of_b, 1 - of_b)}
    log["reward"] = rng.random(20_000) < 0.2 + 0.4 * is_keen - 0.08 * is_b
    found = db.diagnose(log).results
    assert found.winner == "a"
    assert found.arms["b"].low < -0.08 < found.arms["b"].high


@pytest.mark.parametrize("sticky", [False, True])
def test_a_user_who_returns_is_no_new_witness(sticky):
    winners = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        users = rng.integers(60, size=3000)
        arms = users % 2 if sticky else (users + (rng.random(3000) < 0.05)) % 2
        log = {"user_id": users, "arm": arms, "reward": rng.normal(rng.normal(size=60)[users], 0.1)}
        winners += db.diagnose(log).results.winner is not None
    assert winners <= 1


def shop(folder, days, delay, **settings):
    """Three checkouts under swings. `delay` gives the time at which an order is reported."""
    rng, now, orders = np.random.default_rng(0), [20_000 * DAY], []
    rates, levels = {"a": 0.1, "b": 0.1, "c": 0.25}, np.exp(rng.normal(0, 0.4, days))
    bandit = db.Bandit(
        list("bac"), seed=0, store=folder / "shop.db", clock=lambda: now[0], **settings
    )
    with bandit, bandit.transaction():
        for visit in range(400 * days):
            now[0] = (20_000 + visit / 400) * DAY
            while orders and orders[0][0] <= now[0]:
                bandit.reward(orders.pop(0)[1], 1)
            decision = bandit.choose(
                key=int(rng.integers(9000)) if "sticky_for" in settings else None
            )
            if rng.random() < rates[decision.arm] * levels[visit // 400]:
                orders = sorted([*orders, (delay(now[0], decision.arm, rng), decision.id)])
    with db.Bandit(store=folder / "shop.db", clock=lambda: now[0]) as bandit:
        bandit.export(folder / "shop.csv")
        return bandit.results(), bandit.stats()


def assert_alike(found, results):
    """The periods differ, which moves a difference by far less than its interval's reach."""
    assert (found.winner, found.baseline) == (results.winner, results.baseline)
    for name, arm in results.arms.items():
        reach = (arm.high - arm.low) / 2
        assert found.arms[name].difference == pytest.approx(arm.difference, abs=reach / 4)
        assert found.arms[name].low == pytest.approx(arm.low, abs=reach / 3)


def test_every_answer_names_the_same_checkout(tmp_path):
    def nightly(time, *_):
        return (time // DAY + 1) * DAY

    results, stats = shop(tmp_path, 14, nightly, sticky_for=7 * DAY, goal="decide")
    assert results.winner == max(stats.arms, key=lambda arm: stats.arms[arm].estimate) == "c"
    store, export = (db.diagnose(tmp_path / name) for name in ("shop.db", "shop.csv"))
    assert (store.results, store.best_arm, export.best_arm) == (results, "c", "c")
    assert_alike(export.results, results)
    assert store.decisions == export.decisions == pytest.approx(13 * 400, abs=20)
    replay = db.replay(tmp_path / "shop.csv", [f"always:{arm}" for arm in "abc"])
    assert replay.ranking[0].name == "always:c"


def test_outcomes_that_may_still_come_are_no_failures(tmp_path):
    def slow(time, arm, rng):
        return time + rng.exponential(9 * DAY if arm == "c" else 60)

    results, _ = shop(tmp_path, 4, slow, default_reward=0, floor=0.3)
    assert db.diagnose(tmp_path / "shop.csv").results.winner is results.winner is None
    assert not db.replay(tmp_path / "shop.csv", ["always:a", "always:c"]).ranking


def test_an_export_says_how_to_read_it(tmp_path):
    rng, path, costs = np.random.default_rng(0), tmp_path / "log.csv", {"x": 50, "y": 80, "z": 20}
    with db.Bandit(list(costs), "uniform", 0, tmp_path / "s.db", minimize=True) as bandit:
        with bandit.transaction():
            for _ in range(300):
                first, second = bandit.rank(2, fallback=True)
                bandit.reward(first.id, rng.normal(costs[first.arm], 5))
                bandit.reward(second.id, 9000 if second.arm == "x" else 0)
            bandit.reward(bandit.choose(force="y").id, 0)
        bandit.pause_arm("z")
        bandit.export(path)
    frame = pd.read_csv(path)
    frame[frame.columns[::-1]].rename(columns=str.title).to_csv(tmp_path / "edited.csv")
    spaced = frame.rename(columns=lambda name: name.replace("_", " "))
    for source in path, spaced, tmp_path / "edited.csv", [path, tmp_path / "edited.csv"]:
        found = db.diagnose(source)
        assert (found.decisions, found.results.winner) == (300, "x")
        assert found.results.arms["y"].mean == pytest.approx(80, abs=3)
    with pytest.raises(db.InputError, match="minimize=True"):
        db.Bandit(list(costs), warm_start=path)
    warm = db.Bandit(list(costs), warm_start=path, minimize=True).stats().arms
    assert {name: arm.estimate for name, arm in warm.items()} == pytest.approx(costs, abs=3)


def test_an_export_of_the_first_release_shows_its_silence_by_what_has_expired():
    frame = pd.read_csv(Path(__file__).parent / "exports" / "conversions-0.1.csv")
    found, means = db.diagnose(frame), frame["reward"].fillna(0).groupby(frame["arm"]).mean()
    assert (found.decisions, found.bins.rates) == (120, pytest.approx(means.to_numpy()))
    young = frame[70:].assign(reward=lambda rows: rows["reward"].where(rows["arm"] == "a"))
    with pytest.raises(db.InputError, match="--missing-reward 0"):
        db.diagnose(young)
    assert db.diagnose(young, missing_reward=0).decisions == 50


def test_a_file_that_only_begins_like_an_export_has_no_pending_decisions():
    rows = {"id": [1, 2, 3], "time": [1, 2, 3], "arm": list("aba"), "probability": 0.5}
    rows["reward"] = [None, 1, 0]
    with pytest.raises(db.InputError, match="--missing-reward"):
        db.diagnose(rows)
    assert db.diagnose(rows, missing_reward=0).decisions == 3
    with pytest.raises(db.InputError, match="--cumulative does not apply"):
        db.diagnose(rows | {"reward_time": 4}, cumulative=True)


@pytest.mark.parametrize(
    "source", ["host=db password=hunter2", "jdbc:postgresql://me:hunter2@db/shop", "me:hunter2@db"]
)
def test_a_connection_string_is_not_repeated(source):
    for read in db.diagnose, db.replay, db.read_scenario:
        with pytest.raises(db.InputError, match="looks like an address") as refusal:
            read(source)
        assert "hunter2" not in str(refusal.value)
