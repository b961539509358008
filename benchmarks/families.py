"""Generated tables for judging Tracker: families to develop on, and others held out until the end.

A family draws a shape in [0, 1], a row a period. A size gives it arms, rounds and a band of rates.
"""

import numpy as np

from driftbandit.scenarios.piecewise import Piecewise

PERIODS = 400
TIME = (np.arange(PERIODS)[:, None] + 0.5) / PERIODS


def between(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def redrawn(rng, changes):
    """A new uniform value wherever `changes` is true, kept until the next."""
    since = np.maximum.accumulate(np.where(changes, np.arange(PERIODS)[:, None], 0))
    return np.take_along_axis(rng.random(changes.shape), since, 0)


def moments(rng, count):
    chosen = rng.choice(np.arange(10, PERIODS - 10), int(count), replace=False)
    return np.isin(np.arange(PERIODS), chosen)[:, None]


def scattered(rng, arms, count):
    return rng.random((PERIODS, arms)) < count / PERIODS


def stationary(rng, arms):
    return np.tile(rng.random(arms), (PERIODS, 1))


def all_jump(rng, arms):
    return redrawn(rng, moments(rng, between(rng, 2, 80)) & np.ones(arms, bool))


def some_jump(rng, arms):
    return redrawn(rng, moments(rng, between(rng, 3, 30)) & (rng.random((PERIODS, arms)) < 0.6))


def one_jumps(rng, arms):
    return redrawn(rng, scattered(rng, arms, between(rng, 1, 30)))


def walks(rng, arms):
    steps = rng.normal(0, between(rng, 0.2, 2) / PERIODS**0.5, (PERIODS, arms))
    return np.abs((rng.random(arms) + steps.cumsum(axis=0) + 1) % 2 - 1)


def waves(rng, arms):
    turns = TIME * between(rng, 1, 8) * rng.uniform(0.7, 1.3, arms) + rng.random(arms)
    return 0.5 + rng.uniform(0.2, 0.5, arms) * np.sin(2 * np.pi * turns)


def seasons(rng, arms):
    share, turns = rng.uniform(0.5, 0.85), TIME * between(rng, 3, 25) + rng.random()
    own = redrawn(rng, scattered(rng, arms, rng.random()))
    return share * (0.5 + 0.5 * np.sin(2 * np.pi * turns)) + (1 - share) * own


def outages(rng, arms):
    shape = 0.75 + 0.25 * stationary(rng, arms)
    for start in rng.integers(PERIODS, size=int(arms * between(rng, 1, 4))):
        shape[start : start + int(between(rng, 5, 60)), rng.integers(arms)] *= rng.uniform(0, 0.7)
    return shape


def slow_decay(rng, arms):
    return rng.uniform(0.4, 1, arms) * np.exp(-TIME * rng.uniform(0, 3, arms))


def calm_then_turmoil(rng, arms):
    changes = scattered(rng, rng.choice([1, arms]), between(rng, 10, 60))
    return redrawn(rng, changes & (rng.uniform(0.4, 0.8) < TIME) & np.ones(arms, bool))


def sleeper(rng, arms):
    """The poorest arm becomes best, and nothing else moves."""
    shape, start = 0.7 * stationary(rng, arms), int(PERIODS * rng.uniform(0.2, 0.7))
    shape[start:, shape[0].argmin()] = min(1, shape.max() + rng.uniform(0.1, 0.4))
    return shape


def fashions(rng, arms):
    distance = (TIME - rng.uniform(-0.1, 1.1, arms)) / rng.uniform(0.05, 0.3, arms)
    return rng.uniform(0.3, 1, arms) * np.exp(-0.5 * distance**2)


def flicker(rng, arms):
    works = redrawn(rng, scattered(rng, arms, between(rng, 5, 80))) < 0.7
    shape = rng.random(arms) * np.where(works, 1, rng.random(arms) ** 2)
    return np.clip(shape + rng.normal(0, 0.03, shape.shape), 0, 1)


def ramps(rng, arms):
    return rng.random(arms) * (1 - TIME) + rng.random(arms) * TIME


def swaps(rng, arms):
    """Two arms at a time trade means."""
    shape = stationary(rng, arms)
    for start in np.flatnonzero(moments(rng, between(rng, 3, 30))):
        pair = rng.choice(arms, 2, replace=False)
        shape[start:, pair] = shape[start:, pair[::-1]]
    return shape


def leader_falls(rng, arms):
    shape = stationary(rng, arms)
    for start in np.flatnonzero(moments(rng, between(rng, 2, 12))):
        shape[start:, shape[start].argmax()] *= rng.uniform(0.3, 0.9)
    return shape


def tethered(rng, arms):
    """Each arm wanders about a level of its own."""
    keep, away = 1 - between(rng, 0.005, 0.1), np.zeros((PERIODS, arms))
    for period in range(1, PERIODS):
        away[period] = keep * away[period - 1] + rng.normal(0, (1 - keep**2) ** 0.5, arms)
    return 1 / (1 + np.exp(-rng.normal(0, 0.8, arms) - away))


def bursts(rng, arms):
    """An arm is in demand all at once, and then fades."""
    shape = 0.4 * stationary(rng, arms)
    for start in np.flatnonzero(moments(rng, between(rng, 3, 20))):
        fading = np.exp(-np.arange(PERIODS - start) / between(rng, 10, 80))
        shape[start:, rng.integers(arms)] += rng.uniform(0.2, 0.6) * fading
    return np.minimum(shape, 1)


def staircases(rng, arms):
    """Each arm climbs or descends in a few uneven steps."""
    steps = scattered(rng, arms, between(rng, 2, 10)) * rng.random((PERIODS, arms))
    done = steps.cumsum(axis=0) / np.maximum(steps.sum(axis=0), 1e-9)
    return rng.random(arms) * (1 - done) + rng.random(arms) * done


def regimes(rng, arms):
    """The world returns again and again to three sets of means."""
    return rng.random((3, arms))[
        (3 * redrawn(rng, moments(rng, between(rng, 4, 40))))[:, 0].astype(int)
    ]


def late_bloomers(rng, arms):
    grown = 1 / (1 + np.exp((rng.uniform(0, 1.3, arms) - TIME) / between(rng, 0.02, 0.1)))
    return 0.5 * rng.random(arms) + 0.5 * rng.random(arms) * grown


def fatigue(rng, arms):
    """An arm wears out, and is renewed now and then."""
    age = (TIME * between(rng, 2, 10) * rng.uniform(0.5, 1.5, arms) + rng.random(arms)) % 1
    return rng.uniform(0.5, 1, arms) * np.exp(-age * rng.uniform(0.3, 1.5, arms))


def promotions(rng, arms):
    """One arm at a time is lifted for a while."""
    shape = 0.65 * stationary(rng, arms)
    for start in np.flatnonzero(moments(rng, between(rng, 2, 8))):
        shape[start : start + int(between(rng, 20, 120)), rng.integers(arms)] += 0.35
    return np.minimum(shape, 1)


def shocks(rng, arms):
    """Many small moves and a few large ones, partly common to all arms."""
    steps = rng.standard_t(1.5, (PERIODS, arms + 1)) * between(rng, 0.003, 0.03)
    logits = rng.normal(0, 1, arms) + (steps[:, 1:] + steps[:, :1]).cumsum(axis=0)
    return 0.5 + 0.5 * np.tanh(logits / 2)


ASKED_FOR = [slow_decay, calm_then_turmoil, sleeper]  # in every set, with other draws
SETS = {
    "development": [
        *(stationary, all_jump, some_jump, one_jumps, walks, waves, seasons, outages, fashions),
        *(flicker, *ASKED_FOR),
    ],
    "validation": [ramps, swaps, leader_falls, tethered, bursts, *ASKED_FOR],
    "held-out": [staircases, regimes, late_bloomers, fatigue, promotions, shocks, *ASKED_FOR],
}

# Arms, rounds, and the lowest and highest rate.
SIZES = [
    (2, 2_000, 0.02, 0.98),
    (3, 10_000, 0.25, 0.65),
    (5, 20_000, 0.02, 0.98),
    (8, 30_000, 0.7, 0.99),
    (4, 100_000, 0.005, 0.08),
    (20, 40_000, 0.02, 0.98),
]
EXTREMES = [
    (100, 100_000, 0.02, 0.98),
    (5, 1_000_000, 0.001, 0.01),
    (50, 50_000, 0.1, 0.6),
    (3, 10_000_000, 0.1, 0.9),
]


def tables(which, extremes=False):
    """Each family at each size; or at one of the extreme sizes, in turn."""
    for number, family in enumerate(SETS[which]):
        for arms, rounds, low, high in [EXTREMES[number % len(EXTREMES)]] if extremes else SIZES:
            seed = list(SETS).index(which), number, arms, rounds
            shape = family(np.random.default_rng(seed), arms)
            name = f"{family.__name__.replace('_', '-')}/{arms}x{rounds}"
            yield Piecewise(low + (high - low) * shape, horizon=rounds, name=name)
