from dataclasses import replace

import numpy as np
import pytest

from driftbandit.logs.bins import binned
from driftbandit.logs.diagnosis import diagnose_log
from driftbandit.trends.movement import LEVEL, drift_p_value
from tests.logs.simulated import LOGGERS, collect, periods, tracked


def alarms(logs):
    return np.mean([drift_p_value(binned(log)) < LEVEL for log in logs])


def one(means, logger="uniform"):
    return diagnose_log(collect(means, logger, 1, seed=0, batch=100)[0])


@pytest.mark.parametrize("logger", LOGGERS)
def test_at_most_one_stationary_log_in_twenty_drifts(logger):
    means = periods(1000, [0.5, 0.5, 0.4])
    assert alarms(collect(means, logger, 500, seed=0, batch=20)) <= 0.05


def test_rare_clicks_and_skewed_revenue_raise_no_more_alarms():
    logs = collect(periods(2000, [0.03, 0.02]), "thompson", 200, seed=0, batch=50)
    assert alarms(logs) <= 0.05
    sizes = np.random.default_rng(0).lognormal(3, 1.5, (len(logs), 2000))
    assert (
        alarms(replace(g, rewards=g.rewards * s) for g, s in zip(logs, sizes, strict=True)) <= 0.05
    )


def test_a_change_of_a_tenth_is_found_nine_times_in_ten():
    means = periods(6000, [0.45, 0.5, 0.5], [0.55, 0.5, 0.5])
    assert alarms(collect(means, "uniform", 200, seed=0, batch=1000)) >= 0.9


def test_a_takeover_is_dated_and_priced():
    found = one(periods(12_000, [0.7, 0.5, 0.2], [0.7, 0.5, 0.2], [0.3, 0.5, 0.2]))
    assert (found.drifts, found.between_arms, found.policy) == (True, True, "tracker")
    [change], [takeover] = found.changes, found.leader_changes
    assert (change.arm, takeover.before, takeover.after) == ("a", "a", "b")
    assert change.decision == takeover.decision == pytest.approx(8000, abs=150)
    assert (found.best_arm, found.sticking_cost) == ("a", pytest.approx(0.2 / 3, abs=0.015))
    assert found.scenario.means == pytest.approx(
        np.array([[0.7, 0.5, 0.2], [0.3, 0.5, 0.2]]), abs=0.03
    )
    assert found.scenario.horizon == 12_000


@pytest.mark.parametrize("logger", ["uniform", "greedy"])
@pytest.mark.parametrize("scaled", [False, True])
def test_a_season_is_shared_movement(logger, scaled):
    wave, rates = np.sin(np.arange(30_000) / 2000)[:, None], np.array([0.4, 0.3, 0.22])
    found = one(rates * (1 + 0.8 * wave) if scaled else rates + 0.2 * wave, logger)
    assert (found.drifts, found.between_arms) == (True, False)
    assert (found.leader_changes, found.sticking_cost) == ([], 0)


def test_a_takeover_is_found_under_a_season():
    wave = 0.2 * np.sin(np.arange(30_000) / 1500)[:, None]
    found = one(periods(30_000, [0.55, 0.45], [0.45, 0.55]) + wave)
    [takeover] = found.leader_changes
    assert takeover.decision == pytest.approx(15_000, abs=1000)


def test_a_fall_is_found_though_the_policy_soon_left_the_arm():
    means = periods(2000, [0.9, 0.8, 0.7], [0.4, 0.8, 0.7])
    found = [diagnose_log(log).leader_changes for log in tracked(means, 20, seed=0)]
    assert sum([(t.before, t.after) for t in each] == [("0", "1")] for each in found) >= 15


def test_noise_is_not_passed_off_as_change():
    found = one(periods(20_000, [0.5, 0.5, 0.5]))
    assert (found.drifts, found.too_thin, found.changes) == (False, False, [])
    assert (found.scenario.changes, found.policy) == (0, "thompson")


@pytest.mark.parametrize("means", [periods(60, [0.5, 0.4]), periods(4000, [0.004, 0.003])])
def test_a_thin_log_says_so(means):
    assert "too thin to tell" in one(means).verdict


@pytest.mark.parametrize("means", [periods(1, [1]), periods(500, [0, 0]), periods(5000, [1, 0])])
def test_logs_without_noise(means):
    assert not one(means).drifts
