"""Tracker's score: its regret over that of the best of eight rivals, tuned in hindsight.

The rivals' regrets are kept in .suite_cache/, so that only the first run is long.
"""

import argparse
import csv
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import families
import field
import field_families
from rivals import CACHE, regret, remembered_rival
from yardstick import verdict

import driftbandit as db
from driftbandit.policies.tracker import models
from driftbandit.policies.tracker.policy import Tracker
from driftbandit.scenarios.builtin import TABLE_FOLDER
from driftbandit.scenarios.piecewise import Piecewise

RECENT = ["dal", "adr", "raw-ucb", "tsallis-inf", "meta", "predictive-sampling"]


def runs_on(scenario, options):
    """Long tables get fewer runs."""
    share = 1 if scenario.horizon <= 100_000 else 0.3 if scenario.horizon <= 1_000_000 else 0.1
    return max(round(share * options.runs), 1)


def rival_of(scenario, options):
    if not options.baselines:
        return remembered_rival(CACHE, scenario, runs_on(scenario, options), options.delay)
    with options.baselines.open() as file:
        rows = [row for row in csv.DictReader(file) if row["scenario"] == scenario.name]
    best = min(rows, key=lambda row: float(row["regret"]))
    return best["policy"], float(best["regret"])


def table(scenarios, options):
    """Print a row a scenario, and return the scores by name."""
    print(f"{'scenario':32} {options.policy:>16} {'rival':>9} {'score':>6}")
    scores = {}
    for scenario in scenarios:
        rival, bar = rival_of(scenario, options)
        runs = runs_on(scenario, options)
        ours = db.simulate(scenario, options.policy, runs=runs, delay=options.delay, jobs=1)[0]
        scores[scenario.name] = ours.regret_mean / bar
        print(
            f"{scenario.name:32} {ours.regret_mean:9,.0f} ± {ours.regret_se or 0:<4.0f} "
            f"{bar:9,.0f} {scores[scenario.name]:6.2f}  {rival}",
            flush=True,
        )
    return scores


def by_family(scores):
    grouped = defaultdict(list)
    for name, score in scores.items():
        grouped[name.partition("/")[0]].append(score)
    return {family: geometric_mean(each) for family, each in grouped.items()}


def tables(options):
    """every table in the folder"""
    scores = table(map(db.scenario, sorted(options.folder.glob("*.csv"))), options).values()
    if options.delay:
        print(f"score, geometric mean: {geometric_mean(scores):.2f}; worst: {max(scores):.2f}")
        return
    verdict("score, geometric mean", geometric_mean(scores), at_most=0.76)
    verdict("worst score", max(scores), at_most=1.25)


def recent(options):
    """the scores of the baselines published since AdSwitch, on every table in the folder"""
    print(f"{'scenario':20}" + "".join(f"{name:>10.9}" for name in RECENT))
    rows = []
    for scenario in map(db.scenario, sorted(options.folder.glob("*.csv"))):
        runs, bar = runs_on(scenario, options), rival_of(scenario, options)[1]
        rows.append([regret(scenario, policy, runs, 0, options.delay) / bar for policy in RECENT])
        print(f"{scenario.name:20}" + "".join(f"{s:10.2f}" for s in rows[-1]), flush=True)
    means = map(geometric_mean, zip(*rows, strict=True))
    print(f"{'geometric mean':20}" + "".join(f"{s:10.2f}" for s in means))


def generated(options):
    """a set of generated families"""
    scores = table(families.tables(options.families, options.extremes), options)
    for family, score in by_family(scores).items():
        print(f"{family:32} {score:.2f}")
    verdict("score, geometric mean", geometric_mean(scores.values()), at_most=0.8)


def amounts(options):
    """normal rewards, on a scale that only the rivals are told"""
    shapes = [s for s in families.tables("development") if s.n_arms == 5]
    for spread in (0.5, 0.1):
        noisy = [
            Piecewise(300 + 80 * s.means, s.pulls, noise=80 * spread, name=s.name) for s in shapes
        ]
        score = geometric_mean(table(noisy, options).values())
        print(f"score with noise of {spread} times the means' range: {score:.2f}\n")


@dataclass(frozen=True, kw_only=True)
class Without(Tracker):
    kind: str

    def learner(self, problem):
        learner = super().learner(problem)
        kept = [kind != self.kind for kind, (_, each) in models.KINDS.items() for _ in each]
        for weights in (learner.estimator.models[0].prior, learner.estimator.models[0].weight):
            weights *= kept / (weights @ kept)
        return learner


def ablation(options):
    """the rise in regret on the development families without each kind of model"""
    policies = [Tracker(), *(Without(kind=kind) for kind in models.KINDS)]
    found = {
        s.name: [regret(s, policy, options.runs) for policy in policies]
        for s in families.tables("development")
    }
    for family in field_families.SETS[
        "development"
    ]:  # as many runs as a family has at its six sizes
        seeds = range(options.runs * len(families.SIZES))
        found[family.__name__] = field.regrets(family, policies, seeds)
    for number, kind in enumerate(models.KINDS, 1):
        rise = by_family({name: row[number] / row[0] for name, row in found.items()})
        worst = ", ".join(f"{f} {rise[f] - 1:+.0%}" for f in sorted(rise, key=rise.get)[:-4:-1])
        print(f"{kind:18} {geometric_mean(rise.values()) - 1:+6.1%}   {worst}", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (tables, recent, generated, amounts, ablation)}
    parser = argparse.ArgumentParser(description=__doc__)
    about = "; ".join(f"{name}: {part.__doc__}" for name, part in parts.items())
    parser.add_argument("part", nargs="?", choices=parts, default="tables", help=about)
    parser.add_argument("folder", nargs="?", type=Path, default=TABLE_FOLDER)
    parser.add_argument("--policy", default="tracker")
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--delay", type=int, default=0, help="for the policy and the rivals alike")
    parser.add_argument("--baselines", type=Path, help="a CSV of scenario, policy and regret")
    parser.add_argument("--families", choices=families.SETS, default="development")
    parser.add_argument("--extremes", action="store_true", help="up to 100 arms and 10^7 rounds")
    options = parser.parse_args()
    if options.baselines and (options.delay or options.part not in ("tables", "recent")):
        parser.error("--baselines is for a folder of tables, without delay")
    if not any(options.folder.glob("*.csv")):
        parser.error(f"{options.folder} holds no .csv table")
    parts[options.part](options)
