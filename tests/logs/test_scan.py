import numpy as np
import pytest
from scipy import special

from driftbandit.trends import scan
from tests.naive import logs as naive


def series_of(bins):
    columns = [(len(part), sum(part), sum(r * r for r in part)) for part in bins]
    return scan.Series(*np.array(columns, float).T)


@pytest.mark.parametrize("seed", range(4))
def test_statistics_equal_their_literal_twins(seed):
    rng = np.random.default_rng(seed)
    bins = [rng.exponential(1 + (i > 6), rng.integers(0, 12)).tolist() for i in range(13)]
    centred = series_of(bins).centred()
    assert scan.step(centred) == pytest.approx(special.kolmogorov(naive.step_height(bins)))
    starts, stops = scan.intervals(len(bins))
    expected = [naive.interval_score(bins, a, b, 5) for a, b in zip(starts, stops, strict=True)]
    assert scan.interval_scores(centred, starts, stops, 5) == pytest.approx(expected)
    clicks = [[float(reward > 1) for reward in part] for part in bins]
    expected = [naive.likelihood_score(clicks, a, b) for a, b in zip(starts, stops, strict=True)]
    scores = scan.likelihood_scores(series_of(clicks), starts, stops)
    assert scores == pytest.approx(expected, abs=1e-6)


def test_a_short_spell_is_found_with_both_ends():
    bins = [[1, 0] * 20] * 100 + [[0] * 40] * 2 + [[1, 0] * 20] * 100
    assert scan.step(series_of(bins).centred()) > 0.05
    assert scan.change_points(series_of(bins), 0.01) == [100, 102]


def test_a_quick_cycle_is_seen():
    assert scan.p_value(series_of([[1] * 14 + [0] * 6, [1] * 6 + [0] * 14] * 100)) < 1e-6


def test_constant_rewards_and_one_huge_reward_are_no_change():
    assert scan.p_value(series_of([[0.1] * 37] * 50)) == 1
    assert scan.p_value(series_of([[1, 0] * 20] * 50 + [[1e9] + [0] * 39])) > 0.1
