"""Tunes a built-in rival on other seeds, so that a comparison does not flatter the default."""

from itertools import product
from typing import Any

import numpy as np

from driftbandit.kernel.random import derive_seed
from driftbandit.limits import MAX_WINDOW
from driftbandit.policies.policy import Policy
from driftbandit.scenarios.scenario import Scenario
from driftbandit.simulation.policy_setup import PolicySetup
from driftbandit.simulation.result import Outcome
from driftbandit.simulation.runs import Runs

# Every setting plays a few runs, and the best few play more.
FIRST_RUNS, FINALISTS, FINAL_RUNS = 2, 3, 4
_STREAM = 2**34  # names the tuning's seeds, beyond any run's number


def grids(scenario: Scenario) -> dict[str, dict[str, list[Any]]]:
    """For each rival, the values to try of each parameter."""
    horizon = scenario.horizon
    length = 24 * scenario.schedule.days if scenario.schedule else horizon
    memories = sorted({min(max(horizon // n, 10), MAX_WINDOW) for n in (300, 100, 30, 10, 3)})
    discounts, scales = [1 - 1 / memory for memory in memories], [0.03, 0.2, 1.0]
    return {
        "adswitch-practical": {"c1": [0.15, 0.6], "checking": [0.05, 0.25]},
        "glr-klucb": {"exploration": [0.1, 1.0], "delta": [0.001, 0.3]},
        "sw-ucb": {"window": memories, "exploration": [0.005, 0.05, 0.5]},
        "d-thompson": {"discount": discounts},
        "exp3s": {
            "exploration": [0.01, 0.05, 0.2],
            "sharing": [1 / horizon, 30 / max(horizon, 60)],
        },
        "lin-ucb": {"scale": scales},
        "sw-lin-ucb": {"window": [min(m, 10_000) for m in memories[1:4]], "scale": scales},
        "d-lin-ucb": {"discount": discounts[1:4] or discounts, "scale": scales},
        "ewma": {"step": [0.001, 0.005, 0.02, 0.1, 0.3], "exploration": [0.003, 0.015, 0.06]},
        "d-normal-thompson": {"memory": [*memories, horizon], "scale": [0.3, 1.0]},
        "breaker": {"failures": [1, 3], "cooldown": [30, 300, 3000], "step": [0.0, 0.002, 0.02]},
        "failover": {"failures": [1, 2, 5, 10], "threshold": [0.5, 0.9]},
        "batch-thompson": {
            "memory": [length / 100, length / 20, length / 5, None],
            "floor": [0.01, 0.1],
            "pooled": [False, True],
        },
    }


def grid(policy: Policy, scenario: Scenario) -> list[dict[str, Any]]:
    """The settings to try, the defaults first. Empty if the user chose any, or none matters."""
    if policy.is_own or policy.settings() or not (axes := grids(scenario).get(policy.name)):
        return []
    return [{}, *(dict(zip(axes, values, strict=True)) for values in product(*axes.values()))]


def best_setup(
    policy: Policy,
    settings: list[dict[str, Any]],
    scenario: Scenario,
    delay: int,
    batch: int,
    seed: int,
    jobs: int,
) -> tuple[dict[str, Any], PolicySetup]:
    """The settings that lose least on seeds that the comparison does not use, and their setup."""
    setups = [PolicySetup(policy.varied(**each), scenario, delay, batch) for each in settings]

    def regret(index: int, runs: int, stage: int) -> float:
        ends = np.array([scenario.horizon])
        played = Runs(setups[index], runs, derive_seed(seed, _STREAM + stage), ends)
        return float(played.play(jobs, lambda share: None).regrets.sum())

    first = np.array([regret(index, FIRST_RUNS, 0) for index in range(len(settings))])
    finalists = first.argsort(kind="stable")[:FINALISTS]
    best = min(finalists, key=lambda index: first[index] + regret(index, FINAL_RUNS, 1))
    return settings[best], setups[best]


def settings_text(settings: dict[str, Any]) -> str:
    pairs = settings.items()
    return ", ".join(f"{k}={v:.6g}" if isinstance(v, float) else f"{k}={v}" for k, v in pairs)


def tuning_notes(outcomes: list[Outcome]) -> tuple[str, ...]:
    chosen = [
        f"{o.name} ({settings_text(o.tuned) or 'its defaults'})"
        for o in outcomes
        if o.tuned is not None
    ]
    if not chosen:
        return ("No policy was tuned: each has settings, or has no grid to try.",)
    return (f"Tuned for this scenario over a small grid, on other seeds: {'; '.join(chosen)}.",)
