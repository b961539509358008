"""Literal twins of the drift statistics and of replay, from single rewards."""

import math
from itertools import permutations
from statistics import fmean, pvariance

import numpy as np

from driftbandit.policies.registry import as_policy


def step_height(bins):
    """The largest cumulative deviation from the mean at the end of a bin, over its spread."""
    rewards = [reward for part in bins for reward in part]
    mean, highest = fmean(rewards), 0.0
    for stop in range(1, len(bins) + 1):
        highest = max(highest, abs(sum(r - mean for part in bins[:stop] for r in part)))
    return highest / math.sqrt(pvariance(rewards) * len(rewards))


def interval_score(bins, start, stop, least):
    inside = [reward for part in bins[start:stop] for reward in part]
    outside = [reward for part in bins[:start] + bins[stop:] for reward in part]
    if min(len(inside), len(outside)) < least:
        return 0.0
    overall = pvariance(inside + outside)
    variance = sum(max(pvariance(side), overall) / len(side) for side in (inside, outside))
    return abs(fmean(inside) - fmean(outside)) / math.sqrt(variance)


def likelihood_score(bins, start, stop):
    def likelihood(rewards):
        mean = fmean(rewards) if rewards else 0
        return sum(math.log(mean if reward else 1 - mean) for reward in rewards)

    inside = [reward for part in bins[start:stop] for reward in part]
    outside = [reward for part in bins[:start] + bins[stop:] for reward in part]
    gain = likelihood(inside) + likelihood(outside) - likelihood(inside + outside)
    return math.sqrt(2 * max(gain, 0))


def fixed_policy_values(rows, shares, memory):
    """Three estimates for a policy with constant `shares`, from (arm, reward, probability) rows."""
    weighted, weights, robust = [], [], []
    for index, (arm, reward, probability) in enumerate(rows):
        forecasts = []
        for other in range(len(shares)):
            forecast = fmean(r for a, r, _ in rows if a == other)
            for pull, paid in enumerate([r for a, r, _ in rows[:index] if a == other], 1):
                forecast += (paid - forecast) / min(pull, memory)
            forecasts.append(forecast)
        weight = shares[arm] / probability
        weights.append(weight)
        weighted.append(weight * reward)
        direct = sum(share * forecast for share, forecast in zip(shares, forecasts, strict=True))
        robust.append(direct + weight * (reward - forecasts[arm]))
    return {
        "inverse_propensity": fmean(weighted),
        "self_normalised": sum(weighted) / sum(weights),
        "doubly_robust": fmean(robust),
    }


def covariate_effects(chosen, rewards, terms, segments, periods):
    """For each row, from one regression an arm with a column for each segment and period."""
    effects = np.zeros(len(chosen))
    members = np.eye(segments.max() + 1)[segments]
    for arm in set(chosen):
        rows = chosen == arm
        # The slopes hold within each (period, segment); the segments' levels within each period.
        cells = np.eye((periods.max() + 1) * members.shape[1])[
            periods * members.shape[1] + segments
        ]
        slopes = np.linalg.lstsq(np.c_[terms, cells][rows], rewards[rows])[0][: terms.shape[1]]
        design = np.c_[members, np.eye(periods.max() + 1)[periods]]
        found = np.linalg.lstsq(design[rows], (rewards - terms @ slopes)[rows])[0]
        levels = members @ found[: members.shape[1]]
        effects[rows] = (terms @ slopes + levels - levels.mean())[rows]
    return effects


def key_weights(chosen, rewards, keys):
    """One over each row's design effect, from the product of every pair of a key's errors."""
    groups = {}
    for row, (arm, key) in enumerate(zip(chosen, keys, strict=True)):
        same = [reward for other, reward in zip(chosen, rewards, strict=True) if other == arm]
        error = (rewards[row] - fmean(same)) / math.sqrt(pvariance(same))
        groups.setdefault((arm, key) if key >= 0 else row, {})[row] = error
    pairs = [[a * b for a, b in permutations(g.values(), 2)] for g in groups.values() if len(g) > 1]
    sizes = [len(group) for group in groups.values() if len(group) > 1]
    by_pair = fmean(product for products in pairs for product in products)
    correlation = min(max(by_pair, fmean(map(fmean, pairs), sizes), 0), 1)
    size = {row: len(group) for group in groups.values() for row in group}
    return [1 / (1 + (size[row] - 1) * correlation) for row in range(len(chosen))]


def live_value(policy, means, runs):
    """A policy's true mean reward when it plays every round of means[round, arm]."""
    rng, earned = np.random.default_rng(0), []
    for seed in range(runs):
        learner = as_policy(policy).start(means.shape[1], len(means), seed)
        for chances in means.tolist():
            arm = learner.select()
            learner.update(arm, float(rng.random() < chances[arm]))
            earned.append(chances[arm])
    return fmean(earned)


def difference_within_periods(rows, arm, other):
    """Mantel and Haenszel's, from (period, arm, reward) rows."""
    total = weights = 0.0
    for period in {row[0] for row in rows}:
        one, two = ([r for p, a, r in rows if (p, a) == (period, name)] for name in (arm, other))
        if one and two:
            weight = len(one) * len(two) / (len(one) + len(two))
            total += weight * (sum(one) / len(one) - sum(two) / len(two))
            weights += weight
    return total / weights
