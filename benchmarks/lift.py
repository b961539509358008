"""The lift's interval, watched throughout: how often it ever misses, and what gain it can show.

The last column is the power of a z-test that is read only once, at the end.

Usage: python benchmarks/lift.py [A/A runs, default 1000] [units a run, default 10000]
"""

import sys

import numpy as np
from driftbandit.live.monitors.lift import LiftEstimator

SHARE = 0.05


def revenue(rng, rate):
    return (rng.random(len(rate)) < rate) * rng.lognormal(3, 1.2, len(rate))


def coins(rng, rate):
    return (rng.random(len(rate)) < rate) * 1.0


def tide(n):
    return 1 + 0.9 * np.sin(np.arange(n) * 9 / n)


WORLDS = {  # the values, given who is held out, and the true lift
    "A/A, revenue, 3% buy": (lambda rng, held: revenue(rng, np.full(len(held), 0.03)), 0),
    "A/A, drifting revenue": (lambda rng, held: revenue(rng, 0.05 * tide(len(held))), 0),
    "A/A, Pareto 1.2": (lambda rng, held: rng.pareto(1.2, len(held)), 0),
    "A/A, 99% succeed": (lambda rng, held: coins(rng, np.full(len(held), 0.99)), 0),
    "A/A, drifting normal": (lambda rng, held: rng.normal(5 * tide(len(held))), 0),
    "0.5 against 0.4": (lambda rng, held: coins(rng, np.where(held, 0.4, 0.5)), 0.1),
    "0.99 against 0.95": (lambda rng, held: coins(rng, np.where(held, 0.95, 0.99)), 0.04),
    "0.1 against 0.05": (lambda rng, held: coins(rng, np.where(held, 0.05, 0.1)), 0.05),
    "revenue, 30% against 10%": (
        lambda rng, held: revenue(rng, np.where(held, 0.1, 0.3)),
        0.2 * np.exp(3 + 1.2**2 / 2),
    ),
}


def watch(held, values):
    """The interval after each held-out unit and before it, which is where it turns."""
    lift, ends = LiftEstimator(), []
    looks = held | np.roll(held, -1)
    for out, value, look in zip(held.tolist(), values.tolist(), looks.tolist(), strict=True):
        lift.update(out, SHARE, None, value)
        if look:
            ends.append(lift.interval()[1:])
    return np.array(ends).T


def z_score(ours, held_out):
    error = np.sqrt(ours.var() / len(ours) + held_out.var() / len(held_out))
    return (ours.mean() - held_out.mean()) / error


def main(runs=1000, units=10_000):
    rng = np.random.default_rng(0)
    print(f"{'':28}ever misses the truth   ever shows a gain   z-test")
    for name, (draw, truth) in WORLDS.items():
        results = []
        for _ in range(runs // 5 if truth else runs):
            held = rng.random(units) < SHARE
            values = draw(rng, held)
            low, high = watch(held, values)
            missed = low.max() > truth or high.min() < truth
            results.append((missed, low.max() > 0, z_score(values[~held], values[held]) > 1.96))
        missed, shown, once = np.mean(results, axis=0)
        print(f"{name:28}{missed:21.1%}{shown:20.1%}{once:9.1%}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
