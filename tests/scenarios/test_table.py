import numpy as np
import pandas as pd
import pytest

from driftbandit.errors import InputError
from driftbandit.scenarios.piecewise import Piecewise
from driftbandit.scenarios.table import read_scenario, write_scenario

MEANS = [[0.5, 0.25], [0.1, 0.75]]


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "rates.csv").write_text(text.replace("|", "\n"))
        return read_scenario(tmp_path / "rates.csv", **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "week,a,b|1,0.5,0.25|2,0.1,0.75",
        "a;b|0,5;0,25|0,1;0,75",
        ",a,b|0,0.5,0.25|1,0.1,0.75",
        "season,a,b,remark|wet,50%,25%,ok|dry,10%,75%,",
        "a,b,date|0.1,0.75,2024-02-01|0.5,0.25,2024-01-31",
        "period,arm,rate|10,a,0.1|9,b,0.25|9,a,0.5|10,b,0.75",
        "stage,colour,share (%)|x,a,50|x,b,25|y,a,10|y,b,75",
        "Day,Variant,Visitors,Conversions|1,a,1e4,5e3|1,b,4e4,1e4|2,a,1e4,1e3|2,b,4e4,3e4",
        "arm,rate|a,0.5|a,0.1|b,0.25|b,0.75",
    ],
)
def test_every_form_gives_the_same_scenario(read, text):
    scenario = read(text)
    assert (scenario.name, scenario.arms, scenario.means.tolist()) == ("rates", ("a", "b"), MEANS)
    assert scenario.pulls.tolist() == [50_000, 50_000]


def test_pulls_and_horizon(read):
    wide = "period,pulls,a,b|1,10,0.5,0.25|2,30,0.1,0.75"
    assert read(wide).pulls.tolist() == [10, 30]
    assert read(wide, horizon=400).pulls.tolist() == [100, 300]


def test_frames_and_arrays():
    frame = pd.DataFrame(MEANS, index=pd.period_range("2024-01", periods=2, freq="M"))
    records = [{"a": a, "b": b} for a, b in MEANS]
    for source in frame, pd.DataFrame(MEANS), np.array(MEANS), MEANS, records:
        assert read_scenario(source).means.tolist() == MEANS


@pytest.mark.parametrize(("fill", "value"), [("previous", 0.25), ("linear", 0.5), ("0", 0)])
def test_fill(read, fill, value):
    scenario = read("period,a,b|1,0.25,1|2,,1|3,0.75,1", fill=fill)
    assert scenario.means[:, 0].tolist() == [0.25, value, 0.75]
    assert "Filled 1 empty cell" in scenario.notes[0]


def test_means_outside_the_unit_interval(read):
    text = "period,a,b|1,0.5,12|2,3,4"
    with pytest.raises(InputError, match=r"row 2, column 'b': '12'.*reward range.*noise"):
        read(text)
    assert read(text, noise=2.0).noise == 2
    assert read(text, reward_range=(0, 20)).reward_range == (0, 20)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("period,a,b|1,0.5,NaN", r"row 2, column 'b': 'NaN' has no value.*--fill"),
        ("period,a,b|1,x,1|2,y,1|3,0.5,1", "row 2, column 'a': 'x' is not a number"),
        ("period,pulls,a|1,0,0.5", "row 2, column 'pulls'"),
        ("period,pulls,a|1,1e30,0.5", "sum of the pulls"),
        ("period,a,,b|1,0.5,0.5,0.5", "column 3 has values but no name"),
        ("0.5,0.25|0.1,0.75", "no header"),
        ("Jan,0.5,0.25|Feb,0.1,0.75", "no header"),
        ("period,arm,rate|1,a,0.5|1,b,0.5|2,a,0.5", "arm 'b' in period 2 has no value"),
        ("period,arm,rate|1,a,0.5|1,a,0.6", "row 3, column 'arm': 'a' appears twice"),
        ("period,arm,trials,successes|1,a,5,6", "row 2, column 'successes'"),
    ],
)
def test_a_fault_names_its_place(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize("arms", [["=a", "arm"], ["pulls", "b"], ["day", "1"]])
def test_a_written_scenario_reads_back(tmp_path, arms):
    write_scenario(Piecewise(MEANS, [3, 4], arms=arms, labels=["x", "y"]), tmp_path / "s.csv")
    again = read_scenario(tmp_path / "s.csv")
    assert (list(again.arms), again.labels) == (arms, ("x", "y"))
    assert (again.means.tolist(), again.pulls.tolist()) == (MEANS, [3, 4])


def counts(rates, visitors, seed):
    periods, arms = np.indices(np.shape(rates)).reshape(2, -1)
    conversions = np.random.default_rng(seed).binomial(visitors, rates).ravel()
    return {"day": periods, "arm": arms, "visitors": visitors, "conversions": conversions}


def test_sampling_noise_is_neither_drift_nor_a_gap():
    made = [read_scenario(counts(np.full((30, 3), 0.1), 60, seed)) for seed in range(12)]
    assert {scenario.horizon for scenario in made} == {5400}
    assert sum(np.ptp(scenario.means) > 0 for scenario in made) <= 1  # two have a chance of 2%


def test_equal_arms_stay_equal_when_they_move_together():
    rates = np.tile(np.where(np.arange(28) % 7 < 5, 0.1, 0.2)[:, None], 3)
    means = read_scenario(counts(rates, 2000, 0)).means
    assert not np.ptp(means, axis=1).any()
    assert means == pytest.approx(rates, abs=4 * (0.16 / 12_000) ** 0.5)


def test_the_movement_that_the_counts_support_is_kept():
    rates = np.repeat([[0.1, 0.06], [0.03, 0.06]], 15, axis=0)
    scenario = read_scenario(counts(rates, 1000, 0))
    assert scenario.change_rounds().tolist() == [30_000]
    assert scenario.means == pytest.approx(rates, abs=4 * (0.09 / 15_000) ** 0.5)
