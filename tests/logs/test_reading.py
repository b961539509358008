import numpy as np
import pandas as pd
import pytest

from driftbandit.errors import InputError
from driftbandit.logs.diagnosis import diagnose
from driftbandit.logs.reading import read_log
from tests.logs.simulated import collect, periods


@pytest.fixture(scope="module")
def frame():
    [log] = collect(periods(4000, [0.7, 0.4], [0.3, 0.4]), "uniform", 1, seed=0, batch=1000)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(log.times.values // 100, "D")
    return pd.DataFrame(
        {"day": days, "variant": np.array(log.arms)[log.chosen], "click": log.rewards}
    )


def findings(source, **options):
    found = diagnose(source, **options).to_dict()
    return {key: found[key] for key in found.keys() - {"name", "columns", "notes"}}


def test_order_spelling_and_aggregation_change_nothing(frame, tmp_path):
    expected = findings(frame)
    assert [change["time"] for change in expected["changes"]] == ["2024-01-21"]
    typed = frame.sample(frac=1, random_state=0).replace({"click": {0: "no", 1: "Yes"}})
    typed.to_csv(tmp_path / "log.csv.gz", sep=";", date_format="%d.%m.%Y")
    assert findings(tmp_path / "log.csv.gz") == expected
    totals = frame.groupby(["day", "variant"])["click"].agg(impressions="size", clicks="sum")
    assert findings(totals) == expected


def test_columns_are_shown_or_asked_for(frame):
    assert diagnose(frame).columns == {"time": "day", "arm": "variant", "reward": "click"}
    odd = frame.rename(columns={"variant": "colour"})
    with pytest.raises(InputError, match=r"'day', 'colour', 'click'. Give --arm COLUMN"):
        diagnose(odd)
    assert diagnose(odd, arm="Colour").arms == ("a", "b")
    with pytest.raises(InputError, match="--arm: the data frame has no column 'x'"):
        diagnose(odd, arm="x")


def test_a_missing_reward_needs_a_choice():
    log = {"time": [1, 2, 3], "arm": ["a", "b", "a"], "reward": [1, None, 1]}
    with pytest.raises(InputError, match=r"row 2, column 'reward'.*--missing-reward"):
        diagnose(log)
    assert read_log(log, {"missing_reward": "0"}).rewards.tolist() == [1, 0, 1]
    skipped = read_log(log, {"missing_reward": "skip"})
    assert skipped.arms == ("a",)
    assert "row 2, for having no reward" in skipped.notes[0]


@pytest.mark.parametrize("slip", ["Red", "red.", "ｒｅｄ"])
def test_a_rare_spelling_of_an_arm_is_a_slip_and_a_common_one_is_asked_about(slip):
    rare = diagnose({"arm": [slip, *["red", "blue"] * 5], "reward": [1] * 11})
    assert (rare.arms, rare.decisions) == (("blue", "red"), 11)
    common = {"arm": ["red", slip] * 5, "reward": [1] * 10}
    with pytest.raises(InputError, match=f"row 2, column 'arm': '{slip}' looks like 'red'"):
        diagnose(common)
    assert len(diagnose(common, where={"arm": ["red", slip]}).arms) == 2


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"propensity": [0.5, 0]}, "row 2, column 'propensity'"),
        ({"trials": [1, 0]}, "row 2, column 'reward'.*between 0 and the trials"),
        ({"arm": ["a", None]}, "row 2, column 'arm'"),
        ({"time": ["2024-01-01", "soon"]}, "row 2, column 'time'"),
        ({"reward": [1, 1e308]}, "row 2, column 'reward'"),
    ],
)
def test_a_fault_names_its_place(more, message):
    log = {"time": [1, 2], "arm": ["a", "b"], "reward": [1, 1]} | more
    with pytest.raises(InputError, match=message):
        read_log(log, {}, with_probabilities=True)


@pytest.mark.parametrize(
    ("columns", "rewards"),
    [
        ({"reward": [0, 0.25]}, [1, 0.75]),
        ({"reward": [0, 30]}, [0, -30]),
        ({"successes": [0, 30], "trials": 100}, [100, 70]),
    ],
)
def test_costs_are_turned_into_rewards(columns, rewards):
    log = read_log({"time": [1, 2], "arm": ["a", "b"]} | columns, {"minimize": True})
    assert log.rewards.tolist() == rewards
    assert (log.cost_origin * columns.get("trials", 1) - log.rewards).max() in (0.25, 30)
