"""Scenarios in real time."""

from dataclasses import replace

import numpy as np
import pytest

from driftbandit.policies.registry import as_policy
from driftbandit.scenarios.builtin import scenario
from driftbandit.simulation.traffic import CalledBandit, CompiledBandit
from driftbandit.simulation.visits import visits_of


def arms_shown(kind, policy, world):
    site = kind(as_policy(policy), world, visits_of(world.world(1), world.schedule, 2), 3)
    site.play(world.horizon)
    return site.visits.arms


@pytest.mark.parametrize(
    ("policy", "name", "reporting"),
    [
        ("tracker", "cycles", {}),
        ("tracker", "nightly", {}),
        ("tracker", "nightly-orders", {}),
        ("tracker", "headlines:seed=1", {}),
        ("tracker", "broken-checkout", {"delay": 0, "silent": False}),
        ("tracker", "cycles:minimize=true", {"silent": False}),
        ("sw-ucb", "novelty", {}),
        ("sw-ucb", "nightly:minimize=true", {}),
    ],
)
def test_it_shows_the_very_arms_that_a_live_bandit_shows(policy, name, reporting):
    world = scenario(name, horizon=6000)
    world.schedule = replace(world.schedule, **reporting)
    simulated, live = (arms_shown(kind, policy, world) for kind in (CompiledBandit, CalledBandit))
    assert len(np.unique(live)) > 1
    assert np.flatnonzero(simulated != live)[:1].tolist() == []
