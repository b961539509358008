import numpy as np
import pytest

import driftbandit as db
from driftbandit.experiments import planning
from driftbandit.experiments.planning import Design, days_needed


def test_it_agrees_with_a_live_bandit_that_is_read_daily():
    def live_days(seed):
        now, rng = [1.7e9], np.random.default_rng(seed)
        test = db.Bandit(["0", "1"], "uniform", seed=seed, clock=lambda: now[0])
        for day in range(1, 91):
            for _ in range(60):
                now[0] += 1440
                decision = test.choose()
                test.reward(decision.id, float(rng.random() < (0.3, 0.55)[int(decision.arm)]))
            if test.results().winner:
                return day

    live = np.array([live_days(seed) for seed in range(20)])
    even = days_needed([0.3, 0.55], 60, runs=20).designs[1]
    error = np.sqrt((live.var(ddof=1) + even.days.var(ddof=1)) / 20)
    assert even.days.mean() == pytest.approx(live.mean(), abs=3 * error)
    assert even.is_right.all()


def test_a_clear_winner_waits_a_week_only_if_orders_may_yet_come():
    rates = {"old": 0.05, "new": 0.3}
    prompt, late = (days_needed(rates, 500, delay=delay, runs=2) for delay in (None, "1h"))
    assert [design.days_for(0.9) for design in prompt.designs] == [1, 1]
    assert [design.days_for(0.5) for design in late.designs] == [8, 8]
    assert "about 8 days" in repr(late)


def test_playing_in_stages_changes_nothing(monkeypatch):
    def days():
        return [d.days.tolist() for d in days_needed([0.3, 0.45], 30, delay="2h", runs=2).designs]

    staged = days()
    monkeypatch.setattr(planning, "DAYS", (90,))
    assert staged == days()
    assert np.max(staged) > 10


def test_equal_arms_have_no_winner():
    forecast = days_needed([0.1, 0.1], 10, runs=2)
    assert [design.to_dict()["undecided"] for design in forecast.designs] == [1, 1]
    assert "no winner within 90 days" in repr(forecast)


def test_a_table_of_costs_keeps_its_averages():
    table = db.scenario([[100, 300], [200, 200]], rewards="lognormal", minimize=True)
    forecast = days_needed(table, 300, runs=2)
    assert forecast.means == pytest.approx({"arm1": 150, "arm2": 250})
    assert all(design.is_right.all() for design in forecast.designs)


def test_runs_without_a_winner_count_as_the_longest():
    days = np.array([3, 5, 4, np.inf])
    row = Design("", days, np.array([True, True, False, False]), np.zeros(4)).to_dict()
    assert list(row.values())[1:6] == [4, None, 0.5, 0.25, 0.25]
