"""Fills the compile cache by using each policy briefly, through the public interface.

Numba reads its target processor when it is imported, so the work is done in new processes.
"""

import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path
from typing import Any

import numba

from driftbandit.errors import InputError
from driftbandit.experiments.example_scenario import example_scenario
from driftbandit.kernel.background import wait_for_compiler
from driftbandit.kernel.disk import PORTABLE, folders, is_writable
from driftbandit.live.bandit import Bandit
from driftbandit.policies.loading import load_policy
from driftbandit.policies.policy import Policy, Trait
from driftbandit.scenarios.builtin import scenario
from driftbandit.simulation.simulate import simulate

_ARMS = ["a", "b"]


def precompile(live: Sequence[str], simulated: Sequence[str], strict: bool = True) -> Path:
    """Compile for `Bandit` and for `simulate`, side by side, and give the cache's folder.

    Live code is made portable. Simulations are compiled for this processor, where its vector
    instructions make them up to twice as fast. With `strict`, a policy of no use is an error.
    """
    if numba.config.DISABLE_JIT:
        raise InputError("Nothing is compiled while NUMBA_DISABLE_JIT is set.")
    folder = folders()[0 if numba.config.CACHE_DIR else -1]
    if not is_writable(folder):
        raise InputError(f"{folder} cannot be written. Set NUMBA_CACHE_DIR to a folder that can.")
    can_run = {spec: load_policy(spec).has(Trait.LIVE) for spec in (*live, *simulated)}
    for spec in live:
        if strict and not can_run[spec] and spec not in simulated:
            raise InputError(f"{spec} does not run live.")
    jobs = {"live": [spec for spec in live if can_run[spec]], "compare": simulated}
    with ExitStack() as running:
        processes = []
        for use, specs in jobs.items():
            command = [sys.executable, "-P", "-m", __name__, use, *specs]
            environment = os.environ | (PORTABLE if use == "live" else {})
            processes.append(running.enter_context(subprocess.Popen(command, env=environment)))
            running.callback(processes[-1].kill)
        for process in processes:
            if process.wait():
                raise InputError("Not everything was compiled, for the reason given above.")
    return folder


def _use_live(policy: Policy) -> None:
    """Much code runs only for late, repeated or changed outcomes, and in segments that differ."""
    wait_for_compiler()
    contextual = policy.has(Trait.CONTEXT)
    context = {"size": 1.0} if contextual else None
    settings: dict[str, Any] = {"features": {"size": "number"}} if contextual else {}
    uses: list[Any] = [{}, {"default_reward": 0, "sticky_for": 100}]
    for use in uses + [{"round_seconds": 1.0}] * policy.has(Trait.CLOCK):
        with Bandit(_ARMS, policy, 0, clock=count(1.7e9).__next__, **settings, **use) as bandit:
            for turn in range(600):
                segment = "xy"[turn % 2]
                key = turn % 300 if "sticky_for" in use else None
                decision = bandit.choose(context, segment=segment, key=key)
                bandit.reward(decision.id, float((decision.arm == "a") == (segment == "x")))
                if turn == 100:
                    bandit.adjust(decision.id, -0.5, idempotency_key="refund")
            bandit.cancel(bandit.choose(context).id)
            bandit.stats(), bandit.results(), bandit.timeline()
            bandit.add_arm("c")
            bandit.configure(minimize=True)  # which teaches a new learner the table


def _use_simulated(policy: Policy) -> None:
    simulate(scenario(example_scenario(policy, 300), horizon=300), [policy], runs=1, jobs=1)


if __name__ == "__main__":
    use, *specs = sys.argv[1:]
    with suppress(KeyboardInterrupt):
        for spec in specs:
            try:
                (_use_live if use == "live" else _use_simulated)(load_policy(spec))
            except InputError as error:
                sys.exit(f"{spec}: {error}")
            print(f"{spec} is ready for {'live use' if use == 'live' else use}.", flush=True)
