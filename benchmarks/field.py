"""Tracker on production's rewards, beside practitioners' rules that are tuned in hindsight.

score = (our regret + 2% of uniform's) / (the best rule's regret + 2% of uniform's)

The rules' regrets are kept in .suite_cache/, so that only the first run is long.
"""

import argparse
import csv
import json
from itertools import product
from pathlib import Path
from statistics import geometric_mean

import field_families
import numpy as np
from rivals import CACHE
from yardstick import verdict

import driftbandit as db
from driftbandit.kernel import compiled, pack, unpack
from driftbandit.policies.learner import Problem
from driftbandit.policies.registry import as_policy
from driftbandit.policies.tracker.beliefs import beliefs_of
from driftbandit.scenarios.trace import from_trace

WORLDS = "timeouts timeouts-come-and-go brownouts success-less-cost revenue big-spenders ratings"
WORLDS += " glitches flapping gateways"
STEPS, SHARES = (0.5, 0.2, 0.05, 0.01, 0.002, 0.0005), (0.002, 0.01, 0.03, 0.1)
RULES = [f"ewma:step={s},exploration={e}" for s, e in product(STEPS, SHARES)] + [
    f"d-normal-thompson:memory={m},scale={s}"
    for m, s in product((30, 300, 3e3, 3e4, 1e9), (0.3, 1))
]
COIN_RULES = [f"failover:failures={n}" for n in (1, 2, 3, 5)] + [
    f"breaker:failures={n},cooldown={c}" for n, c in product((1, 2, 3, 5), (10, 50, 250, 1000))
]
TUNING_SEEDS = range(1000, 1006)


def built_in(name):
    """A function from a generator to the scenario's means and rewards, both rounds by arms."""

    def draw(rng):
        seed, redrawn = int(rng.integers(2**31)), name in ("flapping", "gateways")
        scenario = db.scenario(name, **({"seed": seed} if redrawn else {}))
        means = scenario.means.repeat(scenario.pulls, axis=0)
        arguments = pack(scenario.world(seed)), np.empty(means.shape)
        compiled(_fill, *arguments)(*arguments)
        return means, arguments[1]

    return draw


def _fill(world, rewards):
    for round in range(len(rewards)):
        world.advance(round)
        for arm in range(rewards.shape[1]):
            rewards[round, arm] = world.pull(arm)


def measured(path):
    """A table of latencies, with its arms in a random order. Each round's quickest is the best."""
    times = from_trace(path, minimize=True).means
    return lambda rng: (rng.permutation(times, axis=1),) * 2


def worlds(options):
    if options.families:
        chosen = field_families.SETS[options.families]
        return {family.__name__.replace("_", "-"): family for family in chosen}
    tables = sorted(options.folder.glob("*.csv")) if options.folder else []
    traces = {path.stem: measured(path) for path in tables if path.stem != "baselines"}
    return {name: built_in(name) for name in WORLDS.split()} | traces


def _play(learner, rewards, features, arms):
    for round in range(len(rewards)):
        for column in range(learner.context.shape[1]):
            learner.context[0, column] = features[round, column]
        arms[round] = learner.select()
        learner.update(arms[round], rewards[round, arms[round]])


def play(learner, rewards, seed=0):
    """The arms played. A policy that reads a context is given two irrelevant features."""
    features = np.random.default_rng([seed, 1]).normal(size=(len(rewards), 2))
    arguments = learner, np.ascontiguousarray(rewards), features, np.empty(len(rewards), np.int64)
    compiled(_play, *arguments)(*arguments)
    return arguments[-1]


def start(policy, rewards, seed):
    rounds, n_arms = rewards.shape
    features = 2 * str(policy).startswith("lin")
    return pack(as_policy(policy).build(Problem(n_arms, rounds, seed, features)))


def regrets(world, policies, seeds):
    """Each policy's mean regret, and then that of uniform play."""
    rows = []
    for seed in seeds:
        means, rewards = world(np.random.default_rng(seed))
        gaps = means.max(axis=1, keepdims=True) - means
        played = (play(start(policy, rewards, seed), rewards, seed) for policy in policies)
        rows.append([gaps[np.arange(len(gaps)), arms].sum() for arms in played])
        rows[-1].append(gaps.mean(axis=1).sum())
    return np.mean(rows, axis=0).tolist()


def baselines(name, world, options):
    """The regret of each rule at the settings that were best on other seeds, and uniform's."""
    if options.folder and not options.families and (options.folder / "baselines.csv").exists():
        with (options.folder / "baselines.csv").open() as file:
            rows = [row for row in csv.DictReader(file) if row["world"] == name]
        if rows:
            return {row["rule"]: float(row["regret"]) for row in rows}
    path = CACHE / f"field-{name}-{options.runs}.json"
    if not path.exists():
        coins = np.isin(world(np.random.default_rng(0))[1], (0, 1)).all()
        rules, best = RULES + COIN_RULES * int(coins), {}
        for _, rule in sorted(zip(regrets(world, rules, TUNING_SEEDS), rules, strict=False)):
            best.setdefault(rule.partition(":")[0], rule)
        found = regrets(world, best.values(), range(options.runs))
        CACHE.mkdir(exist_ok=True)
        path.write_text(json.dumps(dict(zip([*best, "uniform"], found, strict=True))))
    return json.loads(path.read_text())


def scores(options):
    """the score in each world, and the regret as a share of uniform's"""
    found, shares = [], []
    for name, world in worlds(options).items():
        rules = baselines(name, world, options)
        ours, uniform = regrets(world, [options.policy], range(options.runs))
        best, slack = min(rules, key=rules.get), 0.02 * rules["uniform"]
        found.append((ours + slack) / (rules[best] + slack))
        shares.append(ours / uniform)
        print(f"{name:22} {found[-1]:5.2f} of {best:18} {shares[-1]:5.2f} of uniform", flush=True)
    verdict("score, geometric mean", geometric_mean(found), at_most=0.85)
    verdict("worst score", max(found), at_most=1.5)
    verdict("worst share of uniform's regret", max(shares), at_most=0.7)


def coverage(options):
    """how often Tracker's 95% interval holds the mean of an arm that has had 200 rewards"""
    for name, world in worlds(options).items():
        covered = []
        for seed in range(options.runs):
            means, rewards = world(np.random.default_rng(seed))
            if means is rewards:  # a trace has no true mean, but for that of its whole column
                means = np.broadcast_to(means.mean(axis=0), means.shape)
            learner, counts = start("tracker", rewards, seed), np.zeros(rewards.shape[1])
            for part in np.array_split(np.arange(len(rewards)), 23):
                counts += np.bincount(play(learner, rewards[part]), minlength=len(counts))
                beliefs, truth = beliefs_of(unpack(learner)), means[part[-1]]
                covered += list(((beliefs.low <= truth) & (truth <= beliefs.high))[counts >= 200])
        verdict(name, np.mean(covered), at_least=0.9)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (scores, coverage)}
    parser = argparse.ArgumentParser(description=__doc__)
    about = "; ".join(f"{name}: {part.__doc__}" for name, part in parts.items())
    parser.add_argument(
        "part", nargs="?", choices=parts, default="scores", help=about.replace("%", "%%")
    )
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        help="holds tables of latencies, and perhaps a baselines.csv of world, rule and regret",
    )
    parser.add_argument("--policy", default="tracker")
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--families", choices=field_families.SETS, help="play these instead")
    options = parser.parse_args()
    if options.folder and (options.families or not options.folder.is_dir()):
        parser.error("the folder must exist, and does not go with --families")
    parts[options.part](options)
