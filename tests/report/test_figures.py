import matplotlib
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import driftbandit as db
from driftbandit.display import style
from driftbandit.display.labels import labels, width_of
from driftbandit.logs.bins import bin_starts, binned
from driftbandit.report.diagnosis_page import _intervals
from driftbandit.report.means import best_shares, drawn_means
from driftbandit.simulation.result import margin
from tests.logs.simulated import collect, periods


class Restarter:
    """Plays the first arm, and restarts once, in round 700."""

    def start(self, n_arms, horizon, seed):
        self.rounds = self.restarts = 0

    def select(self):
        return 0

    def update(self, arm, reward):
        self.rounds += 1
        self.restarts += self.rounds == 700


@pytest.fixture(scope="module")
def result():
    scenario = db.read_scenario([[0.9, 0.1], [0.2, 0.7]], horizon=1000)
    return db.simulate(scenario, ["uniform", Restarter()], runs=3)


def test_regret_curves_end_at_the_regrets(result):
    figure = db.plot(result, width=3.3)
    assert figure.get_figwidth() == 3.3
    assert [text.get_text() for text in figure.legends[0].texts] == ["Restarter", "uniform"]
    ends = [line.get_ydata()[-1] for line in figure.axes[0].lines]
    assert ends == pytest.approx([250, result["uniform"].regret_mean])


def test_the_means_are_the_scenarios(result):
    heights = np.array([line.get_ydata() for line in db.plot(result, "means").axes[0].lines])
    assert heights[:, [0, -1]] == pytest.approx(np.array([[0.9, 0.2], [0.1, 0.7]]))


def test_strips_show_who_played_what(result):
    best, steady, _ = (axes.images[0].get_array() for axes in db.plot(result, "choices").axes)
    assert (steady == best[0, 0]).all()
    assert (best[0, 0] != best[0, -1]).any()


def test_restarts_are_drawn_against_the_true_changes(result):
    [axes] = db.plot(result, "restarts").axes
    counts, edges, _ = axes.patches[0].get_data()
    assert edges[counts.argmax()] < 700 <= edges[counts.argmax() + 1]
    assert [line.get_xdata()[0] for line in axes.lines] == [500]


def test_plotting_leaves_matplotlibs_settings_alone(result):
    with matplotlib.rc_context({"font.size": 31}):
        db.plot(result)
        assert matplotlib.rcParams["font.size"] == 31


def test_a_mistyped_figure_gets_a_suggestion(result):
    with pytest.raises(db.InputError, match="Did you mean 'regret'"):
        db.plot(result, "regrets")


@pytest.mark.parametrize("runs", [2, 3, 5, 20, 1000])
def test_the_margin_is_students(runs):
    assert margin(runs) == pytest.approx(stats.t.ppf(0.975, runs - 1), rel=0.01)


@pytest.mark.parametrize("scale", [1, 7])
def test_a_diagnosis_bands_cover_the_true_rates(scale):
    [log] = collect(periods(100_000, [0.5, 0.2]), "uniform", 1, seed=0, batch=10_000)
    log.rewards[:] *= scale
    _, low, high = _intervals(binned(log, bin_starts(log, least=200)))
    truth = scale * np.array([0.5, 0.2])
    assert ((low < truth) & (truth < high)).mean() == pytest.approx(0.95, abs=0.02)


def long_table(days):
    peaks = np.full(days, 0.05)
    peaks[[days // 7, days // 2, days - 40]] = 0.9
    weekly = np.where(np.arange(days) % 7 > 4, 0.6, 0.2)
    index = pd.date_range("2019-01-01", periods=days)
    table = pd.DataFrame({"peaks": peaks, "weekly": weekly, "flat": 0.3}, index)
    return db.read_scenario(table, horizon=2 * days)


@pytest.mark.parametrize("days", [365, 1461, 3650, 20_000])
def test_a_long_table_keeps_its_peaks_and_gains_no_slow_beat(days):
    means = drawn_means(long_table(days), np.linspace(0, 2 * days, 201).astype(int)[1:])
    tops = means.heights if means.high is None else means.high
    assert np.count_nonzero(np.diff((tops[:, 0] > 0.899).astype(int)) == 1) == 3
    if means.high is None:
        assert set(means.heights[:, 1].round(9)) == {0.2, 0.6}
    else:
        assert (means.low[:, 1] == 0.2).all()
        assert (means.high[:, 1] == 0.6).all()
        # What is left of the weekly swing of 0.4, away from the ends, is under a pixel or two.
        assert np.ptp(means.heights[20:-20, 1]) < 0.01


def test_the_band_and_the_dates_are_drawn():
    [axes] = db.plot(db.simulate(long_table(2000), ["uniform"], runs=1), "means").axes
    assert axes.get_ylim()[1] > 0.9
    assert axes.get_xticklabels()[0].get_text() == "2019-01-01"


def test_the_best_arm_is_counted_round_by_round():
    shares = best_shares(long_table(700), np.array([700, 1400]))
    assert shares.mean(axis=0) == pytest.approx([3 / 700, 2 / 7, 5 / 7], abs=0.005)


@pytest.mark.parametrize("longest", [12, 20, 36])
def test_long_names_stay_apart(longest):
    names = [
        f"Spring campaign, lookalike {i}, video, all {j} regions" for i in range(20) for j in "ab"
    ]
    shown = labels([*names, "名前" * 30], longest)
    assert len(set(shown)) == 41
    assert max(map(width_of, shown)) <= longest + 1


def test_ticks_tell_close_values_apart_and_times_have_dates():
    axes = style.new_figure(6, 3).subplots()
    axes.set_ylim(0.99991, 0.99999)
    style.compact_ticks(axes, "y")
    style.time_axis(axes, np.array([1.7e9, 1.7e9 + 9000]), True, 6, "UTC")
    ticks = [tick.get_text() for tick in axes.get_yticklabels()]
    assert list(map(float, ticks)) == pytest.approx(axes.get_yticks(), abs=1e-9)
    assert axes.get_xlabel() == "2023-11-14 to 2023-11-15 UTC"
