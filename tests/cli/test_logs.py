import csv
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import driftbandit as db
from tests.logs.simulated import collect, periods
from tests.logs.worlds import played, step

FORMULA = "=SUM(A1)"
OWN = """
class Second:
    def start(self, n_arms, horizon, seed):
        print("starting")

    def select(self):
        return 1

    def update(self, arm, reward):
        pass


class Mute:
    def start(self, n_arms, horizon, seed):
        pass
"""


@pytest.fixture(autouse=True)
def frame(tmp_path):
    [log] = collect(periods(4000, [0.8, 0.5], [0.2, 0.5]), "uniform", 1, seed=0, batch=1000)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(log.times.values // 400, "D")
    arms = np.array([FORMULA, "[b]lue"])[log.chosen]
    frame = pd.DataFrame({"day": days, "variant": arms, "click": log.rewards, "propensity": 0.5})
    frame.to_csv(tmp_path / "log.csv", index=False)
    (tmp_path / "own_replayed.py").write_text(OWN)
    yield frame
    sys.modules.pop("own_replayed", None)


def test_diagnose_prints_json(run):
    record = run("diagnose log.csv --json").json
    assert record["drifts"] is True
    assert [(c["time"], c["arm"]) for c in record["changes"]] == [("2024-01-06", FORMULA)]


def test_a_steady_log_has_no_drift_and_no_changes(run, frame):
    frame[:2000].to_csv("log.csv")
    record = run("diagnose log.csv --json").json
    assert (record["drifts"], record["changes"]) == (False, [])


def test_diagnose_shows_its_columns_and_verdict(run):
    out = run("diagnose log.csv").out
    assert "time = day, arm = variant, reward = click" in out
    assert "the lead changed hands once" in out
    assert ["2024-01-06", "[b]lue", FORMULA] in [line.split() for line in out.splitlines()]


@pytest.mark.parametrize("scale", [1, 50])
def test_the_written_table_runs_in_compare_and_keeps_names_as_text(run, frame, scale):
    frame.assign(click=frame["click"] * scale).to_csv("log.csv")
    out = run("diagnose log.csv --scenario smooth.csv").out
    with open("smooth.csv", encoding="utf-8-sig") as file:
        assert f"'{FORMULA}" in next(csv.reader(file))
    record = run(out.partition("Next: driftbandit")[2], "--policy", "uniform", "--json").json
    assert (record["arms"], record["horizon"]) == ([FORMULA, "[b]lue"], 4000)
    assert record["policies"][0]["regret_mean"] == pytest.approx(scale * 4000 * 0.15, rel=0.1)


def test_replay_prints_json_in_the_order_given(run, frame):
    names = ["uniform", "always:[b]lue"]
    record = run(f"replay log.csv --policy {names[0]} --policy {names[1]} --json").json
    assert (record["arms"], record["horizon"]) == ([FORMULA, "[b]lue"], 4000)
    for row, direct in zip(record["policies"], db.replay(frame, names).policies, strict=True):
        assert (row["name"], row["value"]) == (direct.name, direct.value)
        assert row["low"] < 0.5 < row["high"]


@pytest.mark.parametrize(
    ("option", "origin"),
    [("", "logged"), ("--uniform", "uniform"), ("--estimate-probabilities", "estimated")],
)
def test_replay_says_where_the_probabilities_came_from(run, option, origin):
    out = run(f"replay log.csv --policy uniform {option}").out
    assert f"{origin} probabilities" in out
    assert "the log itself" in out


def test_a_users_class_is_replayed_and_may_print(run):
    line = "replay log.csv --policy own_replayed.py:Second --policy always:[b]lue --runs 1 --json"
    own, fixed = run(line).json["policies"]
    assert (own["name"], own["value"]) == ("Second", fixed["value"])


@pytest.mark.parametrize("line", ["diagnose log.csv", "replay log.csv --policy uniform"])
def test_a_report_is_written(run, line):
    verdict = run(f"{line} --report out.html --json").json["verdict"]
    assert verdict.partition(". ")[0] in Path("out.html").read_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("diagnose missing.csv", "missing.csv cannot be read"),
        ("diagnose flights", "'departure', 'carrier', 'on_time', 'arr_delay'. Give --arm"),
        ("diagnose log.csv --arm colour", "--arm: log.csv has no column 'colour'"),
        ("diagnose log.csv --reward variant --arm click", "row 2, column 'variant'"),
        ("diagnose log.csv --scenario log.csv", "--scenario: log.csv is already in use"),
        ("diagnose log.csv --scenario out.txt", "--scenario: out.txt must end in"),
        ("diagnose log.csv --bandit shop", "not a store"),
        ("replay log.csv --policy always:red", "no arm 'red'"),
        ("replay log.csv --policy tompson", "Did you mean 'thompson'"),
        ("replay log.csv --policy own_replayed.py:Mute", "what start returns has no"),
        ("replay log.csv --policy lin-ucb", "--context"),
        ("replay log.csv --uniform --estimate-probabilities", "only one of"),
        ("replay log.csv --report out.csv", "--report: out.csv must end in .html"),
        ("replay flights --time departure --arm carrier --reward on_time", "--uniform"),
    ],
)
def test_bad_input_gets_one_message(run, line, message):
    assert message in run(line).refusal


def test_an_ambiguous_date_is_refused_until_its_order_is_given(run, frame):
    frame.to_csv("log.csv", date_format="%d/%m/%Y")
    assert "--day-first or --month-first" in run("diagnose log.csv").refusal
    for option, time in ("--day-first", "2024-01-06"), ("--month-first", "2024-06-01"):
        assert run(f"diagnose log.csv --json {option}").json["changes"][0]["time"] == time


@pytest.mark.parametrize("scale", [0.001, 1], ids=["under 1", "over 1"])
def test_costs_are_shown_as_costs_and_json_keeps_rewards(run, scale):
    rng = np.random.default_rng(0)
    log = played(rng, rng.normal(step(3000, 1811, [120, 150], [200, 150]), 1))
    rows = {"arm": np.array(log.arms)[log.chosen], "cost": scale * log.rewards}
    pd.DataFrame(rows).to_csv("log.csv", index=False)
    before, steady, after = (f"{scale * mean:#.3g}".rstrip(".") for mean in (120, 150, 200))
    options = "log.csv --reward cost --minimize"

    out = run(f"diagnose {options} --report out.html").out
    assert ["a", before, after] in [line.split()[1:] for line in out.splitlines()]
    page = Path("out.html").read_text()
    assert all(text in page for text in ("The costs drift", "mean cost", before, after))
    record = run(f"diagnose {options} --json").json
    [change] = record["changes"]
    assert record["cost_origin"] - change["after"] == pytest.approx(scale * 200, rel=0.002)
    assert "Lower is better" in record["notes"][-1]

    line = f"replay {options} --uniform --policy always:a --policy always:b"
    out = run(line).out
    assert "was really spent" in out
    [row] = [line.split() for line in out.splitlines() if line.startswith("always:b  ")]
    low, value, high = (float(row[index].strip("()")) for index in (2, 1, 4))
    assert low < float(steady) < high
    record = run(f"{line} --json").json
    assert record["cost_origin"] - record["policies"][1]["value"] == pytest.approx(value, rel=0.01)


def test_zoned_times_and_close_rates_are_told_apart(run):
    rows = np.arange(40_000)
    times = pd.Timestamp("2024-01-01", tz="Asia/Tokyo") + pd.to_timedelta(rows, "min")
    failed = rows // 2 % 10_000 * np.where(rows % 2, 13, 9) % 10_000 < np.where(rows % 2, 13, 9)
    pd.DataFrame({"time": times, "arm": rows % 2, "reward": ~failed}).to_csv("log.csv", index=False)
    out = run("diagnose log.csv").out
    assert all(text in out for text in ("0.9991", "0.9987", "2024-01-01 00:00 to", "UTC+09:00"))


@pytest.mark.parametrize(
    "command",
    ["diagnose", "replay --uniform --policy uniform", "compare --noise 1 --policy uniform"],
)
def test_each_command_takes_the_options_that_its_questions_name(run, command):
    rows = (f"{day},{row}" for day in (1, 2) for row in ("a,x,4", "a,y,900", "b,x,8", "b,y,500"))
    Path("long.csv").write_text("\n".join(["day,arm,metric,latency", *rows]))
    line = f"{command} long.csv --reward latency"
    assert "--where metric=x" in run(line).refusal
    assert "--maximize" in run(f"{line} --where metric=x").refusal
    assert run(f"{line} --where metric=x --maximize --json").json["arms"] == ["a", "b"]
