import pytest

import driftbandit as db
from driftbandit.policies.registry import as_policy
from driftbandit.scenarios import builtin
from driftbandit.simulation import tuning
from driftbandit.simulation.policy_setup import PolicySetup


def test_a_tuned_rule_loses_less_and_is_what_its_settings_give():
    scenario = db.scenario("timeouts", horizon=5000)
    result = db.simulate(scenario, ["ewma", "ewma:step=0.5", "uniform"], runs=5, tune=True)
    tuned = result["ewma"]
    assert [outcome.tuned is not None for outcome in result.policies] == [True, False, False]
    again = ["ewma", as_policy("ewma").varied(**tuned.tuned)]
    plain, same = db.simulate(scenario, again, runs=5).policies
    assert tuned.regrets.tolist() == same.regrets.tolist()
    assert tuned.regret_mean < plain.regret_mean
    assert tuned.title == "ewma (tuned)"
    assert "on other seeds: ewma (step=" in result.notes[-1]


def test_tuning_never_sees_the_seeds_of_the_comparison(monkeypatch):
    seeds, runs = set(), tuning.Runs
    monkeypatch.setattr(tuning, "Runs", lambda *given: seeds.add(given[2]) or runs(*given))
    db.simulate(db.scenario("timeouts", horizon=300), "ewma", runs=2, seed=7, tune=True)
    assert len(seeds) == 2
    assert 7 not in seeds


@pytest.mark.parametrize("horizon", [2, 50, 10**6])
def test_every_setting_of_every_grid_is_valid(horizon, uncompiled):
    plain = db.scenario([[0.1, 0.2]], horizon=horizon)
    contextual = builtin.scenario("switching-linear", horizon=max(horizon, 50))
    for name in tuning.grids(short := db.scenario("switching:changes=0", horizon=horizon)):
        for settings in tuning.grid(policy := as_policy(name), short):
            PolicySetup(policy.varied(**settings), contextual if "lin-" in name else plain)
