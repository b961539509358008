"""What a page says and draws is what the data shows."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import driftbandit as db
from driftbandit.display.labels import labels
from driftbandit.report import diagnosis, diagnosis_page, summary

ADS = [
    f"Spring sale 2025 | {country} | Lookalike {share}% | video {video}"
    for country in ("France", "Germany", "Spain", "Italy", "Poland")
    for share in (1, 2, 5, 10)
    for video in "AB"
]


def test_a_small_step_gets_the_digits_that_show_it():
    days = np.arange(40) // 2
    failures = np.where((days >= 10) & (np.arange(40) % 2 == 0), 700, 400)
    rows = {"day": days, "arm": list("ab") * 20, "trials": 10**6, "successes": 10**6 - failures}
    [row] = diagnosis.changes_table(db.diagnose(rows), 10).rows
    assert row[2:] == ["0.9996", "0.9993"]


def with_a_gap():
    days = pd.date_range("2025-01-01", "2025-09-30")
    days = days[(days.month < 3) | (days.month > 6)].repeat(2)
    conversions = np.random.default_rng(0).binomial(2000, np.tile([0.05, 0.06], len(days) // 2))
    rows = {"date": days, "arm": ["a", "b"] * (len(days) // 2), "visitors": 2000}
    return rows | {"conversions": conversions}


def test_nothing_is_drawn_across_months_without_rows():
    found, may = db.diagnose(with_a_gap()), pd.Timestamp("2025-05-01").timestamp()
    panels = diagnosis_page._each_arm(found, 7).axes + diagnosis_page._shared(found, 7).axes
    drawn = [patch.get_data() for axes in panels for patch in axes.patches]
    assert len(drawn) == 8
    for values, edges, _ in drawn:
        assert np.isnan(values).tolist() == [a < may < b for a, b in itertools.pairwise(edges)]
    assert np.isnan(diagnosis_page._apart(found, 7).axes[0].lines[0].get_ydata()).sum() == 1


@pytest.mark.parametrize("longest", [17, 19, 40])
def test_long_names_keep_the_parts_that_differ(longest):
    shown = labels(ADS, longest)
    assert (len(set(shown)), shown[1]) == (40, "France 1% B")


def test_names_that_cannot_be_shortened_get_a_key():
    names = [f"{'x' * 30}{number}{'y' * 30}" for number in range(20)]
    found = db.diagnose({"arm": names * 3, "reward": [1] * 60})
    assert diagnosis_page._key(found).rows[7] == [f"8. {names[7]}"]
    assert diagnosis_page._each_arm(found, 3.7).axes[7].get_title().startswith("8. ")


def timeouts(rounds):
    rng = np.random.default_rng(0)
    latencies = rng.normal([100, 160, 220], 10, (rounds, 3))
    latencies[rng.random((rounds, 3)) < 0.001] = 30_000
    return db.from_trace(latencies, minimize=True)


@pytest.mark.parametrize("rounds", [380, 3000, 50_000])
def test_rare_timeouts_do_not_flatten_a_trace(rounds):
    low, high = (
        db.plot(db.simulate(timeouts(rounds), "uniform", runs=1), "means").axes[0].get_ylim()
    )
    assert 0 < low < 100 < 220 < high < 1000


def daily_cycle(seed):
    rng, seconds = np.random.default_rng(seed), np.arange(30_000) * 40
    arms, level = rng.integers(3, size=30_000), 0.3 + 0.15 * np.sin(seconds / 86_400 * 2 * np.pi)
    rewards = rng.random(30_000) < level + 0.03 * arms
    return {"time": 1_750_000_000 + seconds, "arm": arms, "reward": rewards}


def test_a_stray_change_does_not_hide_that_arms_move_together():
    found = db.diagnose(daily_cycle(0))
    found.changes.append(replace(found.changes[0], arm="1", arms={}))
    assert "all arms move together" in found.verdict


def test_the_best_arm_is_named_though_it_never_leads():
    means = np.c_[np.tile(np.eye(13), 3) * 0.9, np.full(13, 0.5)]
    result = db.simulate(db.scenario(means, horizon=1300), "uniform", runs=1)
    for kind in "means", "choices":
        assert "arm40" in [text.get_text() for text in db.plot(result, kind).legends[0].texts]


def test_equal_arms_make_no_policy_a_winner():
    result = db.simulate(db.scenario([[0.1, 0.1]], horizon=100), ["ucb", "uniform"], runs=3)
    assert "too close to call" in summary.verdict(result)[0]
