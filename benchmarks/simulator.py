"""What a simulated round costs, in CPU time on one core unless stated.

python benchmarks/simulator.py [PART ...] [--policy SPEC ...] [--long]
"""

import argparse
import subprocess
import sys
import time
import tracemalloc
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from yardstick import drifting, time_c_loop, time_policy, verdict

import driftbandit as db
from driftbandit.policies.registry import family_of
from driftbandit.scenarios.piecewise import Piecewise

PEAK_MEMORY = """
import resource, sys, driftbandit as db
for horizon in (10**5, 10**7):
    db.simulate(db.scenario("switching", horizon=horizon), sys.argv[1:], runs=1)
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""
ADSWITCH_WORLDS = {
    # Nothing is ever evicted, so every reward is kept.
    "equal arms": lambda horizon: Piecewise([[0.5] * 5], horizon=horizon),
    # Evictions are near for a long time.
    "close arms": lambda horizon: Piecewise([[0.5, 0.49, 0.48, 0.46, 0.42]], horizon=horizon),
    "ten changes": drifting,
}
BUDGET = 2e9  # nanoseconds for one measurement of scaling; a longer horizon is skipped


def in_turns(ours, theirs, turns=5):
    """The quickest of each, taken alternately, since the machine's speed varies."""
    return map(min, zip(*[(ours(), theirs()) for _ in range(turns)], strict=True))


def against_c(options):
    """the simple policies and Tracker, against plain C loops"""
    calm, long = drifting(), drifting(3 * 10**6)
    busy = db.scenario("switching", changes=2500, horizon=500_000)
    normal = Piecewise(calm.means, calm.pulls, noise=0.3)
    for policy, about, scenario, loop, limit in [
        *((name, "", long, name, 1.1) for name in ("sw-ucb", "exp3s", "d-thompson")),
        ("tracker", "", calm, "sw-ucb", 8),
        ("tracker", ", a change in 200 rounds", busy, "sw-ucb", 12),
        ("tracker", ", normal rewards", normal, "sw-ucb", 12),
        ("tracker", ", latencies", db.scenario("brownouts", horizon=500_000), "sw-ucb", 12),
    ]:
        ours, plain = in_turns(
            partial(time_policy, policy, scenario, 1), partial(time_c_loop, loop, long, 1)
        )
        verdict(f"{policy} over the C loop for {loop}{about}", ours[0] / plain[0], at_most=limit)
        regrets = f"; regret {ours[1]:,.0f} against {plain[1]:,.0f}" * (policy == loop)
        print(f"    {ours[0]:.1f} against {plain[0]:.1f} ns{regrets}")


def cores(options):
    """two cores against one, in wall time"""

    def seconds(jobs):
        return db.simulate(drifting(), "d-thompson", runs=6, jobs=jobs)[0].seconds

    one, two = in_turns(partial(seconds, 1), partial(seconds, 2), 9)
    verdict("speed on two cores over one", one / two, at_least=1.8)


def memory(options):
    """peak memory as the horizon grows"""
    policies = ["sw-ucb:window=1000", "d-ucb", "d-thompson", "exp3s", "omd", "exp4", "tracker"]
    db.simulate(drifting(100), policies, runs=1)
    output = subprocess.check_output([sys.executable, "-c", PEAK_MEMORY, *policies])
    short, long = map(int, output.split())
    verdict("peak memory at T = 10^7 over T = 10^5", long / short, at_most=1.02)


def own_policy(options):
    """the paper example's own sliding-window UCB, against the built-in one"""
    sys.path.insert(0, str(Path(__file__).parents[1] / "examples" / "paper"))
    from paper import WindowUcb

    pair = WindowUcb(1000, 0.5), db.SlidingWindowUcb(window=1000, exploration=0.5)
    for arms in (2, 5, 10, 20):
        scenario = drifting(3 * 10**6, arms)
        own, built_in = in_turns(*(partial(time_policy, one, scenario, 1) for one in pair))
        verdict(f"an own policy over the built-in, {arms} arms", own[0] / built_in[0], at_most=1.5)


def peak_bytes(world):
    """AdSwitch's bytes a round at the peak, which comes while an array is being enlarged."""
    tracemalloc.start()
    db.simulate(world, "adswitch", runs=1, jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / world.horizon


def adswitch(options):
    """AdSwitch's time and memory"""
    for name, world in ADSWITCH_WORLDS.items():
        long = world(10**7)
        own, rival = (time_policy(policy, long, repeats=2)[0] for policy in ("adswitch", "sw-ucb"))
        early = time_policy("adswitch", world(10**5), repeats=10)[0]
        practical = time_policy("adswitch-practical", world(10**6))[0]
        print(f"{name}: adswitch takes {own:.0f} ns a round, adswitch-practical {practical:.0f}")
        verdict("  at T = 10^7, against sw-ucb", own / rival, at_most=30)
        verdict("  against itself at T = 10^5", own / early, at_most=2)
        verdict("  bytes a round", peak_bytes(long), at_most=40)
    ramps = Piecewise(np.outer(np.linspace(0, 1, 10**6), np.linspace(0.5, 0.9, 5)), noise=0.0)
    print(f"noise-free ramps: {time_policy('adswitch', ramps)[0]:.0f} ns a round")
    if options.long:
        began, peak = time.process_time(), peak_bytes(ADSWITCH_WORLDS["equal arms"](10**8))
        print(f"equal arms, T = 10^8: {time.process_time() - began:.0f} s")
        verdict("  bytes a round", peak, at_most=40)


def scaling(options):
    """each --policy, or all that play a table, as the arms and the horizon grow"""
    names = [name for name, kind in family_of().items() if kind not in ("restless", "contextual")]
    sizes = [(2, 10**5), (5, 10**5), (100, 10**5), (1000, 10**5), (5, 10**7), (5, 10**8)]
    print(f"{'ns a round at (K, T)':22}", *(f"{f'{k}, {t:.0e}':>12}" for k, t in sizes))
    for name in options.policy or names:
        costs = {}
        for arms, horizon in sizes:
            if options.long or costs.get((5, 10**5), 0) * horizon < BUDGET:
                with suppress(db.InputError):
                    costs[arms, horizon] = time_policy(name, drifting(horizon, arms), 1)[0]
        cells = (f"{costs[size]:12,.0f}" if size in costs else f"{'-':>12}" for size in sizes)
        print(f"{name:22}", *cells, flush=True)


if __name__ == "__main__":
    parts = {f.__name__: f for f in (against_c, cores, memory, own_policy, adswitch, scaling)}
    parser = argparse.ArgumentParser(description=__doc__)
    about = "; ".join(f"{name}: {part.__doc__}" for name, part in parts.items())
    parser.add_argument("parts", nargs="*", default=list(parts)[:4], help=about)
    parser.add_argument("--policy", action="append", help="for scaling")
    parser.add_argument("--long", action="store_true", help="also 10^8 rounds (AdSwitch: 3 GB)")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")
    if options.policy and "scaling" not in options.parts:
        parser.error("--policy is for scaling")
    for name in options.parts:
        parts[name](options)
