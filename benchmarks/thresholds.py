"""What the thresholds of restarting policies trade: false restarts against missed changes.

python benchmarks/thresholds.py adswitch|ada [--problems N] [--seed N]

The defaults were chosen with seed 0, so the default seeds check them on unseen problems.
"""

import argparse
from typing import Any

import numpy as np

import driftbandit as db
from driftbandit.scenarios.contextual.model import Features, LinearModel
from driftbandit.scenarios.piecewise import Piecewise

KINDS = ("stationary", "all arms change", "one arm changes", "worst turns best", "worst leaps")
SPECS = (
    "adswitch-practical:c1=0.3,c2=0.25,band=0.25,checking=1",
    "adswitch-practical:checking=1",
    "adswitch-practical",
    "adswitch-practical:checking=0.06",
)
SCALES = {"ada-greedy": 0.12, "ada-bingreedy": 0.11, "ada-iltcb": 2e-7, "ada-iltcb-plus": 8e-6}
MEANS = {"0 to 0.2": (0, 0.2), "0 to 1": (0, 1), "all 0.5": (0.5, 0.5), "0.8 to 1": (0.8, 1)}
STATIONARY = (*MEANS, "linear")
GAPS = (0.8, 0.4, 0.2)


def problem(kind: str, rng: np.random.Generator) -> Piecewise:
    arms, horizon = rng.choice([2, 3, 5, 10]), rng.choice([10_000, 30_000, 100_000])
    means = rng.random((1 if kind == "stationary" else rng.choice([3, 6, 15]), arms))
    for period in range(1, len(means) * (kind == "one arm changes")):
        kept = np.arange(arms) != rng.integers(arms)
        means[period, kept] = means[period - 1, kept]
    for period in range(1, len(means) * (kind == "worst turns best")):
        means[period] = means[0]
        if period % 2:  # the leader stays as it is, so only a check can find this
            means[period, means[0].argmin()] = rng.uniform(means[0].max(), 1)
    if kind == "worst leaps":  # the same, but so far ahead that finding it late costs much
        means[:] = means[0] / 2
        means[1::2, means[0].argmin()] = rng.uniform(0.8, 1)
    return Piecewise(means, rng.integers(1, 4, len(means)), horizon=int(horizon))


def adswitch(options: argparse.Namespace) -> None:
    """The practical constants, against others."""
    rng = np.random.default_rng(options.seed)
    problems = [[problem(kind, rng) for _ in range(options.problems)] for kind in KINDS]
    print("Stationary runs that restart; then regret relative to the first row (geometric mean).")
    print(f"{'':60}{'restart':>8}", *(f"{kind:>16}" for kind in KINDS))
    first = None
    for spec in SPECS:
        played = [
            [db.simulate(one, spec, runs=2, seed=seed, jobs=1)[0] for seed, one in enumerate(kind)]
            for kind in problems
        ]
        logs = np.log([[outcome.regret_mean for outcome in kind] for kind in played]).mean(axis=1)
        first = logs if first is None else first
        restarted = np.mean([outcome.restart_curves[:, -1] > 0 for outcome in played[0]])
        ratios = (f"{ratio:16.2f}" for ratio in np.exp(logs - first))
        print(f"{spec:60}{restarted:8.1%}", *ratios, flush=True)


def stationary(kind: str, rng: np.random.Generator) -> Any:
    arms, width = int(rng.choice([2, 3, 5, 10])), int(rng.choice([1, 2, 4, 8, 16]))
    horizon = int(rng.choice([3000, 10_000, 40_000]))
    if kind in MEANS:
        means, pulls = rng.uniform(*MEANS[kind], (1, arms, width)), np.array([horizon])
        return LinearModel(kind, means, pulls, n_arms=arms, features=Features.ONE_HOT)
    return db.scenario(
        "switching-linear:changes=0",
        arms=arms,
        features=width,
        horizon=horizon,
        noise=float(rng.choice([0.02, 0.5])),
        arm_features=bool(rng.integers(2)),
        seed=int(rng.integers(2**31)),
    )


def changing(gap: float, rng: np.random.Generator) -> Any:
    horizon, seed = int(rng.integers(20_000, 60_000)), int(rng.integers(2**31))
    return db.scenario("switching-contexts:changes=1", gap=gap, horizon=horizon, seed=seed)


def restarted(policy: Any, problems: list[Any], seed: int, since: float) -> float:
    """The share of the problems with a restart after this share of the horizon."""
    count = 0
    for index, problem in enumerate(problems):
        curve = db.simulate(problem, policy, runs=1, seed=seed + index, jobs=1)[0].restart_curves[0]
        count += curve[-1] > (curve[int(since * len(curve)) - 1] if since else 0)
    return count / len(problems)


def ada(options: argparse.Namespace) -> None:
    """The default test, against z fixed at 4 and the paper's test at a calibrated scale."""
    rng, count = np.random.default_rng(options.seed), range(options.problems)
    columns = {kind: ([stationary(kind, rng) for _ in count], 0.0) for kind in STATIONARY}
    columns |= {f"gap {gap}": ([changing(gap, rng) for _ in count], 0.5) for gap in GAPS}
    print("Runs that restart: with no change, by the arms' means; then after one, by the gap.")
    print(f"{'policy':28}", *(f"{name:>9}" for name in columns))
    for name, scale in SCALES.items():
        for policy in (name, f"{name}:z=4", f"{name}:scale={scale}"):
            shares = (restarted(policy, ps, options.seed, since) for ps, since in columns.values())
            print(f"{policy:28}", *(f"{share:9.0%}" for share in shares), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parts = parser.add_subparsers(required=True)
    for part, problems, seed in ((adswitch, 100, 1), (ada, 10, 1000)):
        command = parts.add_parser(part.__name__, help=part.__doc__)
        command.add_argument("--problems", type=int, default=problems, help="of each kind")
        command.add_argument("--seed", type=int, default=seed)
        command.set_defaults(part=part)
    options = parser.parse_args()
    options.part(options)
