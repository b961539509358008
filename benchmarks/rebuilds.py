"""Regret in the 5,000 rounds after a learner is rebuilt from its table, beside an unbroken one.

The target is at most 1.5 times as much, plus 5. Usage: rebuilds.py [RUNS]
"""

import copy
import random
import sys

import numpy as np

import driftbandit as db

POLICIES = ["tracker", "thompson", "kl-ucb", "sw-ucb", "d-thompson", "exp3s", "glr-klucb"]
WORLDS = {  # the means before and after round 10,000
    "far apart": [[0.7, 0.5, 0.4, 0.3, 0.2]] * 2,
    "close": [[0.5, 0.47, 0.45]] * 2,
    "changed": [[0.9, 0.6, 0.5], [0.2, 0.6, 0.5]],
    "twenty arms": [[0.6] + [0.3] * 19] * 2,
}


def play(bandit, means, rounds, seed):
    rng, lost = random.Random(seed), 0.0
    for _ in range(rounds):
        decision = bandit.choose()
        bandit.reward(decision.id, rng.random() < means[int(decision.arm)])
        lost += max(means) - means[int(decision.arm)]
    return lost


def regrets(policy, before, after, seed):
    bandit = db.Bandit(map(str, range(len(before))), policy, seed, clock=float)
    play(bandit, before, 10_000, seed)
    play(bandit, after, 10_000, seed + 1000)
    rebuilt = copy.copy(bandit)
    rebuilt.configure(policy="uniform")
    rebuilt.configure(policy=policy)
    return [play(one, after, 5000, seed + 2000) for one in (bandit, rebuilt)]


def main(runs=5):
    for policy in POLICIES:
        for name, world in WORLDS.items():
            found = [regrets(policy, *world, seed) for seed in range(int(runs))]
            unbroken, rebuilt = np.mean(found, axis=0)
            verdict = "met" if rebuilt <= 1.5 * unbroken + 5 else "MISSED"
            print(
                f"{policy:<12}{name:<13}{unbroken:7.1f} unbroken {rebuilt:7.1f} rebuilt  {verdict}"
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
