"""The table of evidence and what is read from it, worked out from every trial each time."""

import math

import numpy as np


def cell(trials, span, following, arm):
    """Trials, outcomes, total and scatter. A trial is (time, number, arm, reward or None)."""
    own = [r for time, number, a, r in trials if a == arm and span <= (time, number) < following]
    rewards = [reward for reward in own if reward is not None]
    mean = sum(rewards) / max(len(rewards), 1)
    return len(own), len(rewards), sum(rewards), sum((reward - mean) ** 2 for reward in rewards)


def arrived(delays, ages, age):
    """The share of outcomes that come within an age, if every trial had waited for the longest.

    `delays` are those of the outcomes that have come, and `ages` are those of all the trials.
    """
    weights = [1 / sum(own >= delay for own in ages) for delay in delays]
    return sum(w for w, delay in zip(weights, delays, strict=True) if delay <= age) / sum(weights)


def difference(periods, arm, other):
    """Mantel and Haenszel's. A period is a list of each arm's rewards."""
    total = weights = 0.0
    for period in periods:
        ours, theirs = period[arm], period[other]
        if len(ours) and len(theirs):
            weight = len(ours) * len(theirs) / (len(ours) + len(theirs))
            total, weights = total + weight * (np.mean(ours) - np.mean(theirs)), weights + weight
    return total / weights


def log_ratio(exposures, counts, variance):
    """The posterior mean and variance of log(effect 1 / effect 0), where the level is unknown."""
    grid = np.linspace(-3, 3, 6001)
    logs = -(grid**2) / (2 * variance)
    for (n, m), (x, y) in zip(exposures, counts, strict=True):
        logs += y * grid - (x + y) * np.log(n + m * np.exp(grid))
    return moments(grid, logs)


def log_level(mean, variance, exposure, count):
    """The posterior mean and variance of a log rate, and the log evidence but for a constant."""
    grid = mean + math.sqrt(variance) * np.linspace(-12, 12, 24_001)
    logs = count * grid - exposure * np.exp(grid) - (grid - mean) ** 2 / (2 * variance)
    mass = np.exp(logs - logs.max()).sum() * (grid[1] - grid[0]) / math.sqrt(2 * math.pi * variance)
    return *moments(grid, logs), logs.max() + math.log(mass)


def moments(grid, logs):
    weights = np.exp(logs - logs.max())
    mean = np.average(grid, weights=weights)
    return mean, np.average((grid - mean) ** 2, weights=weights)


def seasons(start, end):
    """The mean of each cycle, minute by minute."""
    times = np.linspace(start, end, 20_001)
    angle, weekday = 2 * np.pi * times / 86_400, (times // 86_400 + 3) % 7
    cycles = np.sin(angle), np.cos(angle), np.sin(2 * angle), np.cos(2 * angle)
    return np.mean([*cycles, (weekday >= 5) - 2 / 7], axis=1)
