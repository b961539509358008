import csv
import re
from pathlib import Path

import pytest

DAYS = "date,pulls,old,new\n" + "".join(f"2025-03-0{day},300,0.1,0.3\n" for day in range(1, 8))
PLAN = "compare old=5% new=0.3 --visitors 500 --runs 2"


@pytest.fixture(autouse=True)
def _table(tmp_path):
    (tmp_path / "days.csv").write_text(DAYS)


def test_traffic_has_the_platforms_rule_tuned_beside_tracker(run):
    found = run("compare cycles --horizon 2000 --runs 2 --json").json
    tuned = {row["name"]: row["tuned"] is not None for row in found["policies"]}
    assert (tuned["tracker"], tuned["batch-thompson"], found["days"]) == (False, True, 14)


def test_a_delay_is_in_rounds_or_in_time(run):
    def played(options):
        found = run(f"compare days.csv --policy batch-thompson --runs 3 --json {options}").json
        return found["days"], found["delay"], found["policies"][0]["regret_mean"]

    assert played("--delay 50")[:2] == (None, 50)
    quick, nightly = played("--delay 1m"), played("--batch nightly")
    assert quick[:2] == nightly[:2] == (7, 0)
    assert nightly[2] > 0.2 * 300 / 2 > quick[2]  # the first day goes half to the worse arm


def test_a_sweep_varies_the_delay(run):
    plan = 'runs = 2\npolicies = "batch-thompson"\nbatch = "nightly"\n'
    Path("grid.toml").write_text(plan + 'scenarios = [{name = "days.csv", delay = ["1h", "2d"]}]')
    finished = run("sweep grid.toml")
    assert finished.status == 0
    assert len(list(Path("grid.cells").iterdir())) >= 2


def test_a_planned_test_is_printed_and_saved(run):
    assert "expect a winner after about 8 days" in run(f"{PLAN} --delay 1h --csv days.tsv").out
    with open("days.tsv") as file:
        assert [row["days_median"] for row in csv.DictReader(file, delimiter="\t")] == ["8", "8"]
    assert run(f"{PLAN} --json").json["means"] == {"old": 0.05, "new": 0.3}
    assert run("compare days.csv --visitors 900 --runs 1 --json").json["designs"][0]["right"] == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compare 4% 5%", "give --visitors"),
        ("compare 4 5 --visitors 10", "at most 1, or 100%"),
        ("compare 4% --visitors 10", "two arms or more"),
        ("compare a=4% a=5% --visitors 10", "appears twice"),
        ("compare 4% 5% --visitors 0", "visitors must be"),
        ("compare headlines --visitors 10", "no fixed table"),
        (f"{PLAN} --delay 50", "such as 45s"),
        (f"{PLAN} --batch 50", "must be nightly"),
        (f"{PLAN} --policy ucb", "takes no --policy"),
        (f"{PLAN} --no-tune", "takes no --tune"),
        (f"{PLAN} --report a.html", "takes no --report"),
        (f"{PLAN} --noise 1", "takes no noise"),
        ("compare days.csv --delay 50 --batch nightly", "is in real time"),
        ("compare days.csv --delay 1.5", "delay must be a whole number"),
    ],
)
def test_no_option_is_ignored(run, line, message):
    assert message in run(line).refusal


def test_reports_speak_of_days_and_visits(run):
    line = "compare sale-week --horizon 2400 --policy batch-thompson --runs 2 --report a.html"
    for text in (run(line).out, Path("a.html").read_text()):
        assert "2,400 visits in 24 days" in text
        assert not re.search(r"\b(rounds?\b(?![;\"])|restarts)", text)
