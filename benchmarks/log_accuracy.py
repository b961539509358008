"""How often `diagnose` and `replay` are right, on simulated logs whose truth is known.

usage: python benchmarks/log_accuracy.py [PART | FOLDER]...

The parts are alarms, changes, results, awkward, fixed and learning. Each takes a minute or two,
and without arguments all run. FOLDER holds open-bandit-bts.csv and open-bandit-random.csv, from the
Open Bandit Dataset.
"""

import sys
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
from yardstick import verdict

import driftbandit as db
from driftbandit.logs.bins import binned
from driftbandit.logs.decisions import single_decisions, with_probabilities
from driftbandit.logs.diagnosis import diagnose_log
from driftbandit.logs.replay import replay, replay_log
from driftbandit.trends.movement import LEVEL, drift_p_value

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests.logs.simulated import LOGGERS, collect, periods, tracked
from tests.logs.worlds import REWARDS, played, returning, segmented, step, summed, targeted

LEARNERS = ["tracker", "d-thompson", "sw-ucb", "thompson", "exp3s"]
PHASES = [0.6, 0.4, 0.3], [0.3, 0.6, 0.4], [0.4, 0.3, 0.6]


def alarm_rate(logs):
    return 100 * np.mean([drift_p_value(binned(log)) < LEVEL for log in logs])


def alarms():
    worlds = [0.5, 0.5], [0.5, 0.45, 0.4, 0.3, 0.5], [0.03, 0.02, 0.025]
    rates = [alarm_rate(tracked(periods(4000, means), 1000, 10)) for means in worlds]
    verdict("false alarms, tracker logs, % in the worst world", max(rates), at_most=5)
    fall = periods(4000, *([first, 0.8, 0.75, 0.75, 0.7] for first in (0.9, 0.5)))
    seen = np.mean([bool(diagnose_log(log).leader_changes) for log in tracked(fall, 100, 11)])
    print(f"tracker's favourite falls from 0.9 to 0.5: the takeover is found in {seen:.0%} of logs")
    for logger in LOGGERS:
        rates = [alarm_rate(collect(periods(4000, m), logger, 400, 10, batch=20)) for m in worlds]
        verdict(f"false alarms, {logger} logs, % in the worst world", max(rates), at_most=5)
    for arms in 2, 3, 5, 10:
        means = periods(2000 * arms, *([first] + [0.5] * (arms - 1) for first in (0.45, 0.55)))
        found = alarm_rate(collect(means, "uniform", 500, 11, batch=1000))
        verdict(f"a change of 0.1 in one of {arms} arms, % found", found, at_least=90)


def results():
    """The best arm leads by 0.05 on a level that swings, or else the arms are alike."""
    level = 0.3 + 0.2 * np.sin(np.arange(12_000) / 700)[:, None]
    for logger in LOGGERS:
        alike, apart = (
            [diagnose_log(log).results for log in collect(level + gaps, logger, 60, 15, batch=50)]
            for gaps in (np.zeros(3), np.array([0, 0, 0.05]))
        )
        named = 100 * np.mean([found.winner is not None for found in alike])
        verdict(f"{logger} logs of alike arms, % with a winner", named, at_most=5)
        covered = 100 * np.mean([f.arms["c"].low < 0.05 < f.arms["c"].high for f in apart])
        verdict(f"{logger} logs, % of intervals that hold the difference", covered, at_least=95)
        print(f"    the best arm leads in {np.mean([f.leader == 'c' for f in apart]):.0%}")


def changes():
    """Right means exactly the true changes, with each mean within a tenth of the step."""
    rng, normal, latency = np.random.default_rng(14), REWARDS["normal"], REWARDS["latency"]
    one, fall = ([120, 150], [200, 150], ["a"]), ([200, 150, 140], [120, 150, 140], ["a"])

    def plain(means):
        return played(rng, normal(rng, means))

    def daily(means):
        return replace(
            log := plain(means), times=replace(log.times, values=log.times.values // 400)
        )

    cases = {
        "one arm of two": (plain, *one),
        "one arm of two, with 30 dates for times": (daily, *one),
        "one arm of two, summed over 30 days": (lambda m: summed(plain(m), 30), *one),
        "one arm of two, lognormal": (lambda m: played(rng, latency(rng, m / 4) + 0.75 * m), *one),
        "one arm of two, chosen by context": (lambda m: targeted(rng, m), *one),
        "one arm of two, with returning users": (lambda m: returning(rng, m), *one),
        "the favourite of an ε-greedy log": (lambda m: played(rng, normal(rng, m), 0.1), *fall),
        "two arms of three": (plain, [120, 150, 130], [200, 230, 130], ["a", "b"]),
        "both arms, as one shared change": (plain, [120, 150], [200, 230], [None]),
    }
    for name, (make, before, after, arms) in cases.items():
        means = np.array([before, after])
        truth = [means.mean(axis=1) if arm is None else means[:, "abc".index(arm)] for arm in arms]
        right = []
        for at in rng.integers(1200, 10_800, 200):
            found = diagnose_log(make(step(12_000, at, before, after))).changes
            found.sort(key=lambda change: str(change.arm))
            named = [change.arm for change in found] == arms
            right.append(named and np.allclose([(c.before, c.after) for c in found], truth, atol=8))
        verdict(f"{name}, % right", 100 * np.mean(right), at_least=95)


def awkward():
    """False alarms, and the coverage of the worst arm's value, on steady logs of 4,000 rows."""
    rng, means = np.random.default_rng(15), np.tile([100.0, 110, 120], (4000, 1))
    rates = np.tile([[0.8, 0.6], [0.7, 0.4], [0.3, 0.5]], (4000, 1, 1))
    cases = {
        "a context": (lambda: targeted(rng, means[:, :2]), 100),
        "segments": (lambda: segmented(rng, rates), 0.6),
        "returning users": (lambda: returning(rng, means), 100),
    }
    for kind, draw in REWARDS.items():
        cases[kind] = (lambda draw=draw: played(rng, draw(rng, means), 0.2), 100)
        cases[f"{kind}, summed"] = (
            lambda draw=draw: summed(played(rng, draw(rng, means)), 30),
            100,
        )
    for name, (make, truth) in cases.items():
        logs = [make() for _ in range(300)]
        drifts = 100 * np.mean([diagnose_log(log).drifts for log in logs])
        ready = (with_probabilities(single_decisions(g, 0), g.summed, False)[0] for g in logs)
        found = [replay_log(log, ["always:a"]).policies[0] for log in ready]
        verdict(f"{name}, % false alarms", drifts, at_most=5)
        verdict(
            "    % covered", 100 * np.mean([p.low <= truth <= p.high for p in found]), at_least=92
        )


def fixed():
    means = periods(6000, *PHASES[:2])
    for logger, floor in ("uniform", 0), ("greedy", 0), ("forgetful", 0.1), ("forgetful", 0):
        logs = collect(means, logger, 300, 12, batch=20, floor=floor)
        found = [replay_log(log, ["uniform"], seed=i).policies[0] for i, log in enumerate(logs)]
        print(f"uniform play valued from {logger} logs, with a floor of {floor}")
        for name in found[0].estimates:
            estimates = [policy.estimates[name] for policy in found]
            covered = 100 * np.mean([e.low <= means.mean() <= e.high for e in estimates])
            bias = np.mean([e.value for e in estimates]) - means.mean()
            verdict(f"    {name}, bias {bias:+.4f}, % covered", covered, at_least=90)


def learning():
    for changes in 0, 2, 11:
        means = periods(12_000, *(PHASES * 4)[: changes + 1])
        scenario = db.read_scenario(means[:: 12_000 // (changes + 1)], horizon=12_000)
        result = db.simulate(scenario, LEARNERS, runs=40, jobs=1)
        truth = np.array([0.6 - result[i].regret_mean / 12_000 for i in range(len(LEARNERS))])
        pairs = [(i, j) for i, j in combinations(range(len(truth)), 2)]
        pairs = [(i, j) for i, j in pairs if abs(truth[i] - truth[j]) > 0.01]
        print(
            f"{changes} changes; true values:",
            dict(zip(LEARNERS, truth.round(3).tolist(), strict=True)),
        )
        for logger in "uniform", "greedy":
            logs = collect(means, logger, 20, 13, batch=20)
            found = [replay_log(g, LEARNERS, runs=4, seed=i).policies for i, g in enumerate(logs)]
            values, low, high, added = (
                np.array([[getattr(policy, name) for policy in each] for each in found])
                for name in ("value", "low", "high", "correction")
            )
            right = [(values[:, i] > values[:, j]) == (truth[i] > truth[j]) for i, j in pairs]
            slowed, bias = (
                " ".join(f"{b:+.3f}" for b in table.mean(axis=0) - truth)
                for table in (values - added, values)
            )
            print(f"    {logger} logs: bias {bias}; uncorrected {slowed}")
            print(
                f"    {np.mean(right):.0%} of pairs in order; mean width {np.mean(high - low):.3f}"
            )
            verdict("    % covered", 100 * np.mean((low <= truth) & (truth <= high)), at_least=90)


def open_bandit(folder):
    [estimate] = replay(Path(folder, "open-bandit-bts.csv"), ["uniform"]).policies
    own = replay(Path(folder, "open-bandit-random.csv"), ["uniform"]).logged
    for name, found in ("from the Thompson log", estimate), ("the uniform log's own", own):
        print(f"uniform play, {name}: {found.value:.4f} ({found.low:.4f} to {found.high:.4f})")
    print("the intervals overlap:", estimate.low <= own.high and own.low <= estimate.high)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (alarms, changes, results, awkward, fixed, learning)}
    for part in sys.argv[1:] or parts:
        parts[part]() if part in parts else open_bandit(part)
