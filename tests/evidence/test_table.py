"""The table and its readers, against their literal twins."""

import math
import random

import numba
import numpy as np
import pytest

import driftbandit as db
from driftbandit.evidence import effects, level
from driftbandit.evidence import periods as column
from driftbandit.evidence.comparisons import cells_of, differences
from driftbandit.evidence.delays import blank_delays
from driftbandit.evidence.evidence import blank_evidence
from driftbandit.evidence.playback import ARM, VALUES, untaught
from tests.live.support import DAY, HOUR, Clock, convert
from tests.naive import evidence as naive


def tabulate(trials, room=10**6):
    """A table of (time, number, arm, reward or None), whose outcomes come in a random order."""
    evidence = blank_evidence(3, room=room)
    periods = evidence.periods
    for time, number, arm, _ in trials:
        evidence.show(period := periods.place(time, number), arm, 1.0)
        evidence.add_trial(period, arm, 1 / 3, 1.0)
        periods.make_room(evidence.silence)
    for time, number, arm, reward in random.Random(0).sample(trials, len(trials)):
        if reward is not None:
            period, first = periods.find(time, number), np.array([reward + number % 2])
            evidence.add_outcomes(period, arm, 1.0, first)
            evidence.revise(period, arm, 1.0, first, np.array([reward]))
    return evidence


def random_trials(seed, count, answered=0.8):
    rng, time, trials = random.Random(seed), 1e9, []
    for number in range(count):
        time += rng.choice([0, 0, 1, 30, 5000])
        arm = rng.choices(range(3), [1, 2, 1 + number / 200])[0]
        reward = 1e6 + rng.gauss(arm, 2) if rng.random() < answered else None
        trials.append((time, number, arm, reward))
    return trials


def bounds(periods):
    starts = [(span.start, span.first) for span in periods.spans[: periods.count]]
    return list(zip(starts, [*starts[1:], (math.inf, 0)], strict=True))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("room", [1, 10**6])
def test_a_cell_holds_the_sums_of_its_trials_however_periods_merge(seed, room):
    periods = tabulate(trials := random_trials(seed, 900), room).periods
    assert 3 < periods.count <= periods.capacity
    wanted = [column.TRIALS, column.OUTCOMES, column.TOTAL, column.SCATTER]
    for period, spans in enumerate(bounds(periods)):
        for arm in range(3):
            expected = naive.cell(trials, *spans, arm)
            assert periods.cells[period, arm, wanted] == pytest.approx(expected, abs=1e-4)


def test_merging_keeps_an_arm_from_the_credit_for_a_better_time():
    """The level triples as the traffic moves to arm 1, which is no better."""
    evidence, rng = blank_evidence(2, room=1), random.Random(0)
    for number in range(4000):
        is_late = number % 400 >= 200
        arm, period = (
            int(rng.random() < (0.9 if is_late else 0.1)),
            evidence.periods.place(0, number),
        )
        evidence.periods.size = 20
        evidence.show(period, arm, 1.0)
        evidence.add_trial(period, arm, 0.5, 1.0)
        evidence.add_outcomes(period, arm, 1.0, np.array([3.0 if is_late else 1.0]))
        evidence.periods.make_room(evidence.silence)
    sums = evidence.periods.cells[: evidence.periods.count].sum(axis=0)
    assert np.diff(sums[:, column.TOTAL] / sums[:, column.TRIALS]) > 1.5
    found = differences(cells_of([evidence], blank_delays(2), 0, 0.0), 0)
    assert found.value[1] == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_a_difference_is_mantel_and_haenszels(seed):
    evidence = tabulate(trials := random_trials(seed, 900, answered=1))
    periods = [
        [[r for *at, a, r in trials if a == arm and first <= tuple(at) < end] for arm in range(3)]
        for first, end in bounds(evidence.periods)
    ]
    found = differences(cells_of([evidence], blank_delays(3), 0, 2e9), 1)
    expected = [naive.difference(periods, arm, 1) for arm in range(3)]
    assert found.value == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_a_learner_is_taught_each_arms_mean_and_variance_once(seed):
    evidence = tabulate(trials := random_trials(seed, 900, answered=1))
    arguments = evidence, blank_delays(3), 2e9, 10**6, np.zeros(3)
    rows = untaught(*arguments)
    for arm in range(3):
        taught = rows[rows[:, ARM] == arm, VALUES]
        rewards = np.array([reward for *_, own, reward in trials if own == arm])
        assert (len(taught), taught.mean()) == (len(rewards), pytest.approx(rewards.mean(), 1e-12))
        assert taught.std() == pytest.approx(rewards.std(), rel=0.02)  # two values fit nearly
    assert len(untaught(*arguments)) == 0


@pytest.mark.parametrize("seed", range(3))
def test_the_delays_are_a_life_table(seed):
    """The slowest outcomes have had time to come only for the oldest trials."""
    rng, evidence, delays, now = random.Random(seed), blank_evidence(1), blank_delays(1), 1e5
    made, came = np.linspace(1, now, 4000).tolist(), []
    for number, time in enumerate(made):
        evidence.show(period := evidence.periods.place(time, number), 0, 1.0)
        evidence.add_trial(period, 0, 1.0, 1.0)
        evidence.periods.make_room(evidence.silence)
        if time + (delay := rng.uniform(0, 4e4)) < now and rng.random() < 0.5:
            came.append((time + delay, time))
    for heard, time in sorted(came):
        delays.observe(0, time, heard, 1.0)
    delays.review(evidence.periods, now, math.inf, math.inf)
    assert delays.rates[0] == pytest.approx(0.5, abs=0.03)  # 3.5 standard errors
    waits, ages = [heard - time for heard, time in came], [now - time for time in made[::10]]
    for age in (2e3, 1e4, 2e4, 3e4):  # a bin spans two fifths of its delay, and is read linearly
        assert delays.share(0, now - age, now) == pytest.approx(
            naive.arrived(waits, ages, age), abs=0.02
        )


@pytest.mark.parametrize("seed", range(5))
def test_the_filter_finds_the_ratio_that_the_splits_show(seed):
    rng, work, common = np.random.default_rng(seed), np.zeros((3, 2)), 1.0
    exposures = rng.uniform(100, 3000, (12, 2))
    counts = rng.poisson(exposures * rng.uniform(0.03, 0.09, (12, 1)) * [1, 1.2]) * 1.0
    mean, variance = np.full(2, math.log(0.05)), np.full(2, 0.3**2)
    for exposure, count in zip(exposures, counts, strict=True):
        common = effects._observe(mean, variance, common + 4.0, 0.0, exposure, count, work)[1]
    ratio, doubt = naive.log_ratio(exposures, counts, 2 * 0.3**2)
    assert mean[1] - mean[0] == pytest.approx(ratio, abs=0.25 * doubt**0.5)  # Laplace's method
    assert variance.sum() == pytest.approx(doubt, rel=0.1)


@pytest.mark.parametrize(("exposure", "count"), [(1000, 50), (1000, 80), (200, 4), (10**5, 4000)])
def test_the_level_follows_bayes_rule(exposure, count):
    state, cover = np.zeros(7), np.zeros((7, 7))
    state[level.SLOW], cover[level.SLOW, level.SLOW] = math.log(0.05), 0.04
    evidence, _ = level._observe(state, cover, np.ones(7), np.zeros(7), exposure, count)
    mean, variance, logs = naive.log_level(math.log(0.05), 0.04, exposure, count)
    assert state[level.SLOW] == pytest.approx(mean, abs=0.15 * variance**0.5)  # Laplace's method
    assert cover[level.SLOW, level.SLOW] == pytest.approx(variance, rel=0.05)
    assert evidence == pytest.approx(logs, abs=0.02)


@pytest.mark.parametrize("hours", [0.1, 5, 30, 400])
def test_a_period_has_the_mean_of_each_cycle(hours):
    start, found = 1.8e9 + 20 * HOUR, np.zeros(level.SEASONS)
    level.seasons(start, start + hours * HOUR, found)
    assert found == pytest.approx(naive.seasons(start, start + hours * HOUR), abs=2e-3)


def test_the_plan_is_the_same_compiled_and_not(monkeypatch):
    def chances():
        bandit = db.Bandit(["a", "b"], seed=0, default_reward=0, clock=(clock := Clock()))
        made = convert(
            bandit, clock, lambda arm, _: 0.1 + 0.1 * (arm == "b"), lambda *_: 900, 400, 99
        )
        return [decision.probability for decision in made]

    compiled = chances()
    monkeypatch.setattr(numba.config, "DISABLE_JIT", True)
    assert chances() == pytest.approx(compiled)
    assert max(compiled) > 0.6


@pytest.mark.parametrize("round_seconds", [None, 10])
def test_the_plan_forgets_in_idle_time_only_if_asked(round_seconds, clock):
    bandit = db.Bandit(
        ["a", "b"], seed=0, default_reward=0, round_seconds=round_seconds, clock=clock
    )
    convert(bandit, clock, lambda arm, _: 0.1 + 0.1 * (arm == "b"), lambda *_: 5, 5000, 10)
    before = bandit.probabilities()["a"]
    clock.now += 20 * DAY
    assert (bandit.probabilities()["a"] > 1.5 * before) == bool(round_seconds)
