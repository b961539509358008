"""Compares policies on a scenario."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numba
import numpy as np

from driftbandit.errors import InputError, whole_number
from driftbandit.kernel import is_kernel
from driftbandit.kernel.cache import on_compile
from driftbandit.kernel.packing import obstacle
from driftbandit.kernel.references import is_library
from driftbandit.limits import MAX_RUNS, MAX_SEED
from driftbandit.policies.policy import Policy
from driftbandit.policies.registry import as_policy
from driftbandit.scenarios import builtin
from driftbandit.scenarios.instances import Instances
from driftbandit.scenarios.piecewise import stretched
from driftbandit.scenarios.reporting import split_lateness
from driftbandit.scenarios.scenario import Scenario
from driftbandit.simulation.parallel_compile import compiling_in_parallel
from driftbandit.simulation.policy_setup import PolicySetup, instance_seed
from driftbandit.simulation.result import Result
from driftbandit.simulation.runs import Runs
from driftbandit.simulation.tracing import MAX_TRACED_ROUNDS
from driftbandit.simulation.tuning import best_setup, grid, tuning_notes

CHECKPOINTS = 200
MAX_JOBS = 1024
MAX_POLICIES = 1000

Progress = Callable[[str, float | None], None]


def simulate(
    scenario: Any,
    policies: Mapping[str, Any] | Iterable[Any] | str | Policy = "tracker",
    *,
    runs: int = 20,
    seed: int = 0,
    jobs: int | None = None,
    delay: int | str = 0,
    batch: int | str = 1,
    minimize: bool = False,
    maximize: bool = False,
    tune: bool = False,
    trace: bool = False,
    progress: Progress | None = None,
) -> Result:
    """Play each policy `runs` times, on the same reward draws.

    Args:
        scenario: A scenario, a built-in name or a table; or a function that makes a scenario from
            a seed, so that each run has an instance of its own.
        policies: One policy, a list, or a dict from labels to policies. Each is a built-in one, a
            spec such as "sw-ucb:window=500", or any object whose `start(n_arms, horizon, seed)`
            gives a learner with `select()` and `update(arm, reward)`.
        runs: How often each policy plays the scenario.
        seed: Fixes every draw.
        jobs: The number of threads. Results do not depend on it.
        delay: Rewards arrive so many rounds late. A time such as "6h" plays a dated table in
            real time, with half of the outcomes coming within that time.
        batch: Rewards are handed over every so many rounds or, in real time, "nightly".
        minimize: The scenario's values are costs. Regret is then the extra cost.
        maximize: More is better, although a table's values look like costs or times.
        tune: Tune each built-in rival of Tracker that has no settings, over a small grid and on
            other seeds. `result[name].tuned` holds the settings that were chosen.
        trace: Keep each round's arm and reward, as `result[name].trace`.
        progress: Called with a policy's name and the share of its runs that is done, or with None
            while it compiles.

    >>> result = simulate("garivier-moulines", ["ucb", "uniform"], runs=5)
    >>> result.ranking[0].name
    'ucb'
    """
    runs, seed = whole_number("runs", runs, 1, MAX_RUNS), whole_number("seed", seed, 0, MAX_SEED)
    jobs = thread_count(jobs)
    delay, batch, timed = split_lateness(delay, batch)
    scenario = builtin.scenario(scenario, minimize=minimize, maximize=maximize or None, **timed)
    labels, given = _labelled(policies)
    if trace and (rounds := len(given) * runs * scenario.horizon) > MAX_TRACED_ROUNDS:
        raise InputError(
            f"trace=True would keep {rounds:,} rounds, and the limit is {MAX_TRACED_ROUNDS:,}. "
            "Use fewer runs or policies."
        )
    setups = [PolicySetup(policy, scenario, delay, batch) for policy in given]
    names = labels or _numbered([setup.name for setup in setups])
    for setup, label in zip(setups, labels, strict=False):
        setup.name = label
    instance_seeds, best_totals = _instances(scenario, runs, seed)

    ends = np.cumsum(stretched(np.ones(min(CHECKPOINTS, scenario.horizon)), scenario.horizon))
    ready, report = [], progress or (lambda name, share: None)
    with compiling_in_parallel(jobs) as compile_elsewhere:
        for place, (setup, name) in enumerate(zip(setups, names, strict=True)):
            with (
                on_compile(partial(report, name, None)),
                on_compile(partial(compile_elsewhere, setups[place + 1 :])),
            ):
                ready.append(Runs(setup, runs, seed, ends, trace))
    outcomes = []
    for policy, one, name in zip(given, ready, names, strict=True):
        tuned = None
        if tune and (settings := grid(policy := as_policy(policy), scenario)):
            report(name, 0.0)
            tuned, setup = best_setup(policy, settings, scenario, delay, batch, seed, jobs)
            one = Runs(setup, runs, seed, ends, trace)
        outcomes.append(replace(one.play(jobs, partial(report, name)), name=name, tuned=tuned))
    notes = _notes(scenario, setups, runs) + tuning_notes(outcomes) * tune
    conditions = runs, seed, delay, batch
    return Result(scenario, tuple(outcomes), ends, *conditions, notes, instance_seeds, best_totals)


def thread_count(jobs: int | None) -> int:
    """As many as were asked for, or one for each core that this process may use."""
    cores = numba.config.NUMBA_DEFAULT_NUM_THREADS
    return cores if jobs is None else whole_number("jobs", jobs, 1, MAX_JOBS)


def _labelled(policies: Any) -> tuple[list[str], list[Any]]:
    """The labels, if any were given, and the policies."""
    labels: list[str] = []
    if isinstance(policies, Mapping):
        labels, policies = list(policies), policies.values()
        for label in labels:
            if not isinstance(label, str) or not label.strip():
                raise InputError(f"A policy's label must be text, not {label!r}.")
    single = isinstance(policies, str) or not isinstance(policies, Iterable)
    given = [policies] if single else list(policies)
    if not 1 <= len(given) <= MAX_POLICIES:
        raise InputError(f"Give from 1 to {MAX_POLICIES:,} policies, not {len(given):,}.")
    return labels, given


def _numbered(names: list[str]) -> list[str]:
    """A name that comes again gets #2, #3 and so on."""
    seen, numbered = Counter[str](), []
    for name in names:
        seen[name] += 1
        numbered.append(f"{name} #{seen[name]}" if seen[name] > 1 else name)
    return numbered


def _instances(
    scenario: Scenario, runs: int, seed: int
) -> tuple[tuple[int, ...] | None, np.ndarray | None]:
    """Each run's instance seed and best total. A faulty instance is found before anything runs."""
    seeds = None
    if isinstance(scenario, Instances):
        seeds = tuple(instance_seed(seed, run) for run in range(runs))
        totals = [scenario.instance(one).best_total for one in seeds]
    else:
        totals = [scenario.best_total] * runs
    return seeds, None if None in totals else np.array(totals)


def _notes(given: Scenario, setups: list[PolicySetup], runs: int) -> tuple[str, ...]:
    scenario = setups[0].scenario
    notes, (low, high) = list(scenario.notes), scenario.reward_range
    if scenario.schedule:
        notes.append(scenario.schedule.describe())
    if (low, high) != (0, 1) and (names := [e.name for e in setups if e.rescaled]):
        mapped = f"Rewards from {low:.4g} to {high:.4g}"
        if scenario.minimize:
            mapped = f"Costs from {0 - low:,.6g} down to {0 - high:,.6g}"
        varies = " Each instance has its own range." * (given is not scenario)
        notes.append(f"{mapped} are mapped onto [0, 1] for {', '.join(names)}.{varies}")
    for setup in setups:
        notes += setup.policy.caveats(scenario)
    is_own = not is_library(type(scenario))
    if is_own and is_kernel(world := scenario.world(0)) and (reason := obstacle(world)):
        notes.append(f"The world ran uncompiled, because {reason}.")
    if given is not scenario and any(setup.told for setup in setups):
        notes.append("Policies are told each run's own values; the parameters shown are seed 0's.")
    if given.instance_seed is not None and runs > 1:
        notes.append(
            f"All runs share one generated instance (seed={given.instance_seed}), so errors leave "
            "out how instances differ. --per-run (per_run=True) draws one for each run."
        )
    return tuple(dict.fromkeys(notes))
