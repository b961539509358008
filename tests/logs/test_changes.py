"""`diagnose` names the arm that changed, with its true means."""

from dataclasses import replace

import numpy as np
import pytest

from driftbandit.logs.diagnosis import diagnose_log
from tests.logs.worlds import REWARDS, log_of, played, step, summed

ROUNDS = 12_000
normal = REWARDS["normal"]


def right(found, expected, tolerance):
    changes = sorted((str(c.arm), c.before, c.after) for c in found.changes)
    return [c[0] for c in changes] == [e[0] for e in expected] and np.allclose(
        [c[1:] for c in changes], [e[1:] for e in expected], atol=tolerance
    )


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([120, 150], [200, 150], [("a", 120, 200)]),
        ([120, 150], [160, 190], [("None", 135, 175)]),
        ([120, 150], [150, 120], [("a", 120, 150), ("b", 150, 120)]),
        ([120, 150, 130], [160, 190, 130], [("a", 120, 160), ("b", 150, 190)]),
    ],
    ids=["one", "all", "swap", "two of three"],
)
def test_the_right_arms_and_sizes_are_named_wherever_the_change_falls(before, after, expected):
    rng = np.random.default_rng(0)
    logs = [
        played(rng, normal(rng, step(ROUNDS, at, before, after)))
        for at in [7211, *rng.integers(1500, 10_500, 19)]
    ]
    # A mean of 500 rewards or more has a standard error under 0.9, so 4 is over four of them.
    # At a true rate of 97%, fewer than 17 of 20 has a chance of 0.3%.
    assert sum(right(diagnose_log(log), expected, 4) for log in logs) >= 17


@pytest.mark.parametrize("shape", ["daily", "summed"])
@pytest.mark.parametrize("at", [7211, 7500, 7790])
def test_a_change_in_the_middle_of_a_day_is_one_change(shape, at):
    rng = np.random.default_rng(at)
    log = played(rng, normal(rng, step(ROUNDS, at, [120, 150], [200, 150])))
    daily = replace(log, times=replace(log.times, values=log.times.values // 600))
    found = diagnose_log(daily if shape == "daily" else summed(log, 20))
    assert right(found, [("a", 120, 200)], 2)  # standard errors are under 0.5
    assert found.changes[0].decision in (7200, 7800)


def test_a_shared_change_gives_each_arms_means():
    rng = np.random.default_rng(0)
    [change] = diagnose_log(
        played(rng, normal(rng, step(ROUNDS, 7211, [120, 150], [160, 190])))
    ).changes
    assert change.arm is None
    assert np.array(list(change.arms.values())) == pytest.approx(
        np.array([[120, 160], [150, 190]]), abs=2
    )


def test_a_change_is_not_called_shared_when_the_other_arm_is_hardly_played():
    rng = np.random.default_rng(0)
    for _ in range(10):
        chosen = (rng.random(ROUNDS) < 0.001).astype(np.int32)
        table = normal(rng, step(ROUNDS, 7211, [120, 100], [115, 100]))
        changes = diagnose_log(log_of(chosen, table[np.arange(ROUNDS), chosen])).changes
        assert [change.arm for change in changes] == ["a"]


@pytest.mark.parametrize("kind", list(REWARDS)[1:])
def test_skewed_rewards_seldom_raise_an_alarm(kind):
    rng, means = np.random.default_rng(0), np.tile([100.0, 110, 120], (2000, 1))
    logs = [played(rng, REWARDS[kind](rng, means), explore=0.2) for _ in range(60)]
    # At the promised 5%, more than 8 of 60 has a chance of 0.3%.
    assert sum(diagnose_log(log).drifts for log in logs) <= 8
    assert sum(diagnose_log(summed(log, 20)).drifts for log in logs) <= 8


def test_revenue_is_too_thin_if_its_mean_could_have_halved():
    rng = np.random.default_rng(0)
    assert diagnose_log(played(rng, REWARDS["revenue"](rng, np.full((6000, 2), 100.0)))).too_thin


def test_a_faulty_meter_hides_no_change_and_a_timeout_counts():
    rng = np.random.default_rng(0)
    log = played(rng, normal(rng, step(3000, 1500, [120, 150], [200, 150])))
    assert diagnose_log(log).notes == ()
    log.rewards[[100, 2000]] = 1e8, -1e9
    found = diagnose_log(log)
    assert right(found, [("a", 120, 200)], 4)
    assert "2 rewards lie over 100,000 times as far" in found.notes[0]
    log.rewards[[100, 2000]] = 150, 60_000
    found = diagnose_log(log)
    assert found.bins.sums.sum() == pytest.approx(log.rewards.sum())
