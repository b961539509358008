"""The default on traffic in real time, beside the platforms' rule tuned in hindsight.

score = (our regret + 2% of an even split's) / (the best rule's regret + 2% of an even split's)

FOLDER holds baselines.csv (world, rule, settings, regret), and two tables of a real shop's
conversion rate (day, users, rate): asos-a.csv and asos-b.csv. They come from the ASOS Digital
Experiments Dataset (Liu, Cardoso, Couturier and McCoy, 2021; CC BY 4.0). The families' rules are
tuned here and kept in .suite_cache/, so that only the first run is long.
"""

import argparse
import csv
import hashlib
import json
import time
from functools import cache
from itertools import product
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import traffic_families
from rivals import CACHE
from yardstick import verdict

import driftbandit as db
from driftbandit.policies.rules import batch_thompson
from driftbandit.scenarios import traffic
from driftbandit.scenarios.builtin import TRAFFIC
from driftbandit.scenarios.schedule import DAY, HOUR, Schedule
from driftbandit.simulation.policy_setup import PolicySetup, instance_seed
from driftbandit.simulation.traffic import CalledBandit
from driftbandit.simulation.visits import visits_of

REAL = {"asos-a": {"delay": HOUR}, "asos-b": {"interval": DAY}}
FAMILIES = {f.__name__: f for f in traffic_families.DEVELOPMENT + traffic_families.HELD_OUT}


@cache
def world(name, folder=None):
    """A built-in scenario, or a real shop's level under arms that differ by a few percent."""
    if name not in REAL:
        return db.scenario(name)
    schedule = Schedule(traffic.arrivals(294_000, 21), **REAL[name])
    days, _, rates = np.loadtxt(Path(folder, f"{name}.csv"), delimiter=",", skiprows=1).T
    day = traffic.period_times(schedule)
    level = rates[np.minimum(days.searchsorted(day + days[0] - 0.5), len(days) - 1)] / rates.mean()
    effects = [0.056, 0.060, 0.053]
    return traffic.on_schedule(name, schedule, level * traffic.cycle(day, 0) * effects)


@cache
def drawn(family, seed):
    return FAMILIES[family](np.random.default_rng([seed, *family.encode()]))


def regret(scenario, policy="tracker", run=0):
    """Of one run."""
    site = PolicySetup(policy, scenario).site(0, run)
    site.play(scenario.horizon)
    return float(site.visits.gaps.sum())


def mean_regret(scenario, policy, runs):
    return float(np.mean([regret(scenario, policy, run) for run in runs]))


def even_regret(scenario, run=0):
    if hasattr(scenario, "instance"):
        scenario = scenario.instance(instance_seed(0, run))
    total, round = scenario.best_total, 0
    while round < scenario.horizon:
        offered, end = scenario.schedule.offered(round, scenario.n_arms)
        means = scenario.mean_rewards(np.unique([round or end, end]))[-1]
        total, round = total - (end - round) * means[offered].mean(), end
    return float(total)


def best_rule(family, seed):
    """The regret of the better of the two rules, each with its settings tuned on other runs."""
    sources = b"".join(Path(m.__file__).read_bytes() for m in (traffic_families, batch_thompson))
    version = hashlib.sha256(sources).hexdigest()[:8]
    path = CACHE / f"traffic-{family}-{seed}-{version}.json"
    if not path.exists():
        scenario, regrets = drawn(family, seed), []
        hours = 24 * scenario.schedule.days
        for pooled in ("false", "true"):
            rules = [
                f"batch-thompson:pooled={pooled},floor={floor},memory={share * hours}"
                for share, floor in product((0.01, 0.05, 0.2, 100), (0.01, 0.1))
            ]
            best = min(rules, key=lambda rule: mean_regret(scenario, rule, range(1000, 1003)))
            regrets.append(mean_regret(scenario, best, range(8)))
        CACHE.mkdir(exist_ok=True)
        path.write_text(json.dumps(min(regrets)))
    return json.loads(path.read_text())


def score(ours, best, even):
    return (ours + 0.02 * even) / (best + 0.02 * even)


def world_score(name, folder, runs=12, policy="tracker"):
    """The score, and the regret as a share of an even split's.

    The baselines met other instances of a world, so both sides count as shares of an even split's.
    """
    with Path(folder, "baselines.csv").open() as file:
        rules = {r["rule"]: float(r["regret"]) for r in csv.DictReader(file) if r["world"] == name}
    scenario = world(name, folder)
    even = np.mean([even_regret(scenario, run) for run in range(runs)])
    share = mean_regret(scenario, policy, range(runs)) / even
    return score(share, min(rules.values()) / rules["uniform"], 1), share


def family_score(family, worlds=6, runs=2, policy="tracker"):
    """The same, as the geometric and the plain mean over so many of the family's worlds."""
    scores, shares = [], []
    for seed in range(worlds):
        ours = mean_regret(scenario := drawn(family, seed), policy, range(runs))
        scores.append(score(ours, best_rule(family, seed), even := even_regret(scenario)))
        shares.append(ours / even)
    return geometric_mean(scores), float(np.mean(shares))


def report(title, names, measure):
    found = []
    for name in names:
        found.append(measure(name))
        print(f"{name:18} {found[-1][0]:5.2f} {found[-1][1]:5.2f} of an even split", flush=True)
    scores, shares = zip(*found, strict=True)
    verdict(f"{title}: score", geometric_mean(scores), at_most=0.9)
    verdict(f"{title}: the worst score", max(scores), at_most=1.7)
    verdict(f"{title}: the worst share of an even split's regret", max(shares), at_most=0.6)


def speed(names):
    """CPU seconds for one run: compiled, and by a `Bandit` on a simulated clock."""
    for name in names:
        scenario = getattr(world(name), "example", world(name))
        setup, _ = PolicySetup("tracker", scenario), regret(scenario)
        began = time.process_time()
        regret(scenario)
        simulated, visits = (
            time.process_time() - began,
            visits_of(scenario.world(0), scenario.schedule, 0),
        )
        began = time.process_time()
        CalledBandit(setup.policy, scenario, visits, 0).play(scenario.horizon)
        live = time.process_time() - began
        print(f"{name:18} {simulated:5.2f} s, live {live:5.1f} s: {live / simulated:3.0f} times")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--runs", type=int, default=12, help="of each fixed world")
    parser.add_argument("--worlds", type=int, default=6, help="of each family; 0 leaves them out")
    parser.add_argument("--policy", default="tracker")
    parser.add_argument("--held-out", action="store_true", help="only the held-out families")
    parser.add_argument("--speed", action="store_true", help="only time it against a live bandit")
    given = parser.parse_args()
    if given.speed:
        raise SystemExit(speed(["nightly", "nightly-orders", "dayparts", "novelty"]))
    if not given.held_out:
        report(
            "Fixed worlds",
            [*TRAFFIC, *REAL],
            lambda name: world_score(name, given.folder, given.runs, given.policy),
        )
    if given.worlds:
        families = traffic_families.HELD_OUT if given.held_out else traffic_families.DEVELOPMENT
        report(
            "Families",
            [f.__name__ for f in families],
            lambda name: family_score(name, given.worlds, policy=given.policy),
        )
