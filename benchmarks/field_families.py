"""Generated worlds with production's rewards: some to develop Tracker on, others held out.

A family takes a generator and returns the means and the rewards, both rounds by arms. More is
better, so latencies are negative.
"""

import families
import numpy as np


def stretched(shape, rounds):
    return shape[np.arange(rounds) * len(shape) // rounds]


def skewed(rng, means, sigma):
    return means * np.exp(sigma * rng.standard_normal(means.shape) - sigma**2 / 2)


def with_rare(rng, means, rewards, chance, rare):
    """Replace each reward by `rare` with some chance."""
    hit = rng.random(means.shape) < chance
    return means + chance * (rare - means), np.where(hit, rare, rewards)


def incidents(rng, rounds, arms, apart, lasting):
    """Each incident's severity, from 0 to 1, or 0 between them. Lengths are very uneven."""
    severity = np.zeros((rounds, arms))
    for start in rng.integers(rounds, size=rng.poisson(arms * rounds / apart)):
        length = 1 + int(lasting * rng.lognormal(-0.5, 1.0))
        severity[start : start + length, rng.integers(arms)] = rng.uniform(0.05, 1)
    return severity


def daily(rng, rounds, days):
    return np.sin(2 * np.pi * (days * np.arange(rounds)[:, None] / rounds + rng.random()))


def wandering_latency(rng):
    means = -100 * np.exp(1.2 * stretched(families.walks(rng, 5), 20_000))
    return means, skewed(rng, means, 0.5)


def hanging_providers(rng):
    usual = -np.tile(rng.uniform(200, 600, 4), (30_000, 1))
    chance = 0.002 + incidents(rng, 30_000, 4, 8000, 800) ** 2 * 0.99
    return with_rare(rng, usual, skewed(rng, usual, 0.3), chance, -8000.0)


def daily_revenue(rng):
    rate = 0.03 + 0.05 * stretched(families.one_jumps(rng, 3), 60_000)
    rate, basket = rate * (1 + 0.4 * daily(rng, 60_000, 6)), rng.uniform(30, 60, 3)
    return rate * basket, (rng.random(rate.shape) < rate) * skewed(rng, basket + 0 * rate, 0.8)


def pareto_sales(rng):
    means = 10 + 10 * stretched(families.all_jump(rng, 4)[:100], 30_000)
    return means, means * 1.2 * rng.pareto(2.2, means.shape)


def precise_throughput(rng):
    means = 500 + 400 * stretched(families.some_jump(rng, 6), 10_000)
    return means, rng.normal(means, 15)


def spiky_pings(rng):
    usual = -np.tile(rng.uniform(20, 250, 6), (1500, 1))
    chance = 0.05 + 0.35 * stretched(families.one_jumps(rng, 6)[:60], 1500)
    spikes = (rng.random(usual.shape) < chance) * rng.exponential(300, usual.shape)
    return usual - 300 * chance, np.round(usual - spikes, -1)


def fees_and_outages(rng):
    severity = incidents(rng, 40_000, 3, 10_000, 700)
    success = rng.uniform(0.95, 0.999, 3) * np.maximum(1 - 1.5 * severity, 0)
    fee = rng.uniform(0.005, 0.05, 3)
    return success - fee, (rng.random(success.shape) < success) - skewed(
        rng, fee + 0 * success, 0.3
    )


def steady_tails(rng):
    usual = -np.tile(rng.uniform(50, 120, 4), (30_000, 1))
    chance = rng.choice([0, 0.002, 0.01, 0.04], 4)
    return with_rare(rng, usual, skewed(rng, usual, 0.4), chance, -2000.0)


def restless_load(rng):
    """The mean moves as much in a round as the noise does."""
    load = np.zeros((3000, 5))
    for round in range(1, 3000):
        load[round] = 0.98 * load[round - 1] + rng.normal(0, 0.1, 5)
    means = -rng.uniform(80, 160, 5) * np.exp(load)
    return means, skewed(rng, means, 0.1)


def short_outages(rng):
    means = rng.uniform(0.93, 1, 4) * (incidents(rng, 20_000, 4, 900, 150) < 0.2)
    return means, 1.0 * (rng.random(means.shape) < means)


def steady_fees(rng):
    success = np.tile(1 - 10 ** rng.uniform(-3.3, -1.2, 4), (40_000, 1))
    fee = rng.uniform(0.002, 0.04, 4) + 0 * success
    return success - fee, (rng.random(success.shape) < success) - skewed(rng, fee, 0.2)


def quick_but_unreliable(rng):
    usual = -np.tile(np.sort(rng.uniform(30, 150, 3)), (40_000, 1))
    chance = rng.uniform(0.01, 0.08) * np.array([1, rng.choice([0, 0.02]), 0])
    return with_rare(rng, usual, skewed(rng, usual, 0.35), chance, -rng.uniform(2000, 9000))


def spells_of_timeouts(rng):
    usual = -np.tile(rng.uniform(100, 300, 3), (40_000, 1))
    chance = rng.uniform(0, 0.003, 3) + 0.12 * incidents(rng, 40_000, 3, 35_000, 8000)
    return with_rare(rng, usual, skewed(rng, usual, 0.5), chance, -5000.0)


def jackpots(rng):
    usual = np.tile(rng.uniform(3, 5, 4), (40_000, 1))
    chance = rng.choice([0, 0, 0.003, 0.015], 4)
    return with_rare(rng, usual, skewed(rng, usual, rng.uniform(0.2, 0.7)), chance, 150.0)


def up_or_down(rng):
    apart = families.between(rng, 150, 1500)
    means = 1.0 * (incidents(rng, 10_000, 4, apart, apart * rng.uniform(0.2, 0.7)) == 0)
    return means, means


def stars(rng):
    chance = 0.6 + 0.25 * stretched(families.one_jumps(rng, 5)[:120], 30_000)
    return 5 * chance, 1.0 * rng.binomial(5, chance)


def cold_starts(rng):
    usual = -np.tile(rng.uniform(30, 60, 5), (40_000, 1))
    chance = 0.06 * stretched(families.swaps(rng, 5), 40_000) ** 2
    delays = (rng.random(usual.shape) < chance) * rng.gamma(4, 400, usual.shape)
    return usual - 1600 * chance, skewed(rng, usual, 0.2) - delays


def rush_hours(rng):
    peaks = np.hstack([np.maximum(daily(rng, 30_000, 5), 0) for _ in range(4)])
    means = -rng.uniform(60, 100, 4) / (1 - rng.uniform(0.3, 0.85, 4) * peaks)
    return means, means * rng.gamma(2, 0.5, means.shape)


def whales(rng):
    rate = np.tile(rng.uniform(0.05, 0.12, 4), (80_000, 1))
    small = (rng.random(rate.shape) < rate) * rng.choice([1.0, 5.0, 9.0], rate.shape)
    return with_rare(rng, 5 * rate, small, rng.uniform(0, 0.006, 4), 200.0)


def refunds(rng):
    means = 8 + 6 * stretched(families.leader_falls(rng, 3), 40_000)
    return with_rare(rng, means, skewed(rng, means, 0.7), rng.uniform(0.005, 0.03, 3), -150.0)


def watch_time(rng):
    rate = 0.1 + 0.5 * stretched(families.bursts(rng, 10), 30_000)
    minutes = np.broadcast_to(rng.uniform(3, 6, 10), rate.shape)
    return rate * minutes, (rng.random(rate.shape) < rate) * rng.exponential(minutes)


def item_counts(rng):
    means = 0.5 + 1.5 * stretched(families.ramps(rng, 6), 15_000)
    return means, 1.0 * rng.poisson(means * rng.gamma(1, 1, means.shape))


def regional_failures(rng):
    """Providers share two regions, which fail as a whole."""
    down = incidents(rng, 50_000, 2, 9000, 500)[:, [0, 0, 1, 1, 1]] > 0
    means = rng.uniform(0.9, 0.995, 5) * ~down * (1 - incidents(rng, 50_000, 5, 20_000, 1500) / 2)
    return means, 1.0 * (rng.random(means.shape) < means)


def rerouted_pings(rng):
    means = -20 - 150 * stretched(families.one_jumps(rng, 8), 2000)
    return means - 15, means - 15 * 0.8 * rng.pareto(1.8, means.shape)


def faulty_meter(rng):
    """Three sentinel values, which are no part of any mean."""
    means = 20 + 10 * stretched(families.tethered(rng, 4), 50_000)
    rewards = means + 4 * rng.standard_t(4, means.shape)
    rewards[rng.integers(50_000, size=3)] = 65_535.0
    return means, rewards


def slow_rollouts(rng):
    usual = -300 - 400 * stretched(families.sleeper(rng, 3), 25_000)
    return with_rare(rng, usual, skewed(rng, usual, 0.8), rng.uniform(0, 0.004, 3), -30_000.0)


def spells(rng, rounds, arms, length):
    """Each round's spell, counted for each arm from 0 or 1. `length(shape)` draws their lengths."""
    ends = np.ceil(length((arms, rounds // 2, 2))).reshape(arms, -1).cumsum(axis=1)
    later = rounds // 4 + np.arange(rounds)  # so that an arm may begin in any state
    return np.column_stack([own.searchsorted(later, side="right") for own in ends])


def sticky_pings(rng):
    """A short trace. A round-trip time holds for a few rounds, and is often far above its floor."""
    rounds, arms, hold = (
        int(families.between(rng, 400, 2000)),
        rng.integers(4, 11),
        rng.uniform(1, 8),
    )
    spell = spells(rng, rounds, arms, lambda shape: rng.exponential(hold, shape))
    slow = rng.random((2 * rounds, arms)) < rng.uniform(0.05, 0.6, arms)
    times = rng.uniform(20, 200, arms) + slow * rng.lognormal(5.5, 0.9, slow.shape)
    return (-np.take_along_axis(times, spell, 0),) * 2


def uneven_spells(rng):
    """Arms are wholly up or wholly down, and differ in how long they stay so."""
    rounds, arms = int(families.between(rng, 2000, 20_000)), rng.integers(3, 9)
    usual = families.between(rng, 10, 200) * rng.lognormal(0, 0.7, (arms, 1, 2)) * [1.5, 1]
    sigma = rng.uniform(0.8, 2)
    up = spells(rng, rounds, arms, lambda shape: usual * rng.lognormal(0, sigma, shape)) % 2 == 0
    return 1.0 * up, 1.0 * up


def queues(rng):
    """A short trace of waiting times, behind work that comes in lumps."""
    work = (rng.random((1200, 6)) < rng.uniform(0.01, 0.06, 6)) * rng.exponential(300, (1200, 6))
    net = (work - 25).cumsum(axis=0)
    times = rng.uniform(30, 120, 6) + net - np.minimum.accumulate(np.minimum(net, 0))
    return (-skewed(rng, times, 0.1),) * 2


def congested_links(rng):
    """A short trace, in which each link is clear or congested."""
    usual = rng.uniform([20, 3], [90, 20], (7, 1, 2))
    busy = spells(rng, 800, 7, lambda shape: usual * rng.weibull(0.7, shape)) % 2
    return (-rng.uniform(40, 160, 7) - busy * rng.gamma(2, 250, busy.shape),) * 2


def spot_machines(rng):
    usual = rng.uniform([15, 5], [120, 60], (6, 1, 2))
    up = spells(rng, 12_000, 6, lambda shape: usual * (0.1 + rng.pareto(1.3, shape))) % 2 == 0
    return 1.0 * up, 1.0 * up


def lossy_channels(rng):
    usual = rng.uniform([100, 30], [900, 300], (4, 1, 2))
    bad = spells(rng, 25_000, 4, lambda shape: usual * rng.weibull(0.5, shape)) % 2
    means = np.where(bad, rng.uniform(0, 0.15, 4), rng.uniform(0.9, 1, 4))
    return means, 1.0 * (rng.random(means.shape) < means)


def retries(rng):
    chance = 0.02 + 0.3 * stretched(families.regimes(rng, 4), 30_000)
    each = rng.uniform(80, 120, 4)
    return -each / (1 - chance), -each * skewed(rng, 1.0 * rng.geometric(1 - chance), 0.2)


def subscriptions(rng):
    rate = 0.02 + 0.04 * stretched(families.fatigue(rng, 3), 90_000)
    plans = rng.choice([10.0, 25.0, 100.0], rate.shape, p=[0.6, 0.3, 0.1])
    return 23.5 * rate, (rng.random(rate.shape) < rate) * plans


def steady_bids(rng):
    means = np.tile(rng.uniform(1, 2, 6), (30_000, 1))
    return means, means * rng.gamma(0.7, 1 / 0.7, means.shape)


def graded_answers(rng):
    means = 0.55 + 0.35 * stretched(families.staircases(rng, 5), 8000)
    return means, rng.beta(3 * means, 3 * (1 - means))


def cache_misses(rng):
    usual = -np.tile(rng.uniform(5, 12, 4), (40_000, 1))
    chance = 0.3 - 0.28 * stretched(families.promotions(rng, 4), 40_000)
    return with_rare(rng, usual, skewed(rng, usual, 0.3), chance, -rng.uniform(150, 250, 4))


def download_speeds(rng):
    means = 20 + 60 * stretched(families.shocks(rng, 8), 5000)
    return means, skewed(rng, means, 0.35)


SETS = {
    "development": [
        *(wandering_latency, hanging_providers, daily_revenue, pareto_sales, spiky_pings),
        *(precise_throughput, fees_and_outages, steady_tails, restless_load, short_outages),
        *(steady_fees, quick_but_unreliable, spells_of_timeouts, jackpots, up_or_down, stars),
        *(sticky_pings, uneven_spells),
    ],
    "validation": [
        *(cold_starts, rush_hours, whales, refunds, watch_time, item_counts, regional_failures),
        *(rerouted_pings, faulty_meter, slow_rollouts),
    ],
    "held-out": [
        *(queues, congested_links, spot_machines, lossy_channels, retries, subscriptions),
        *(steady_bids, graded_answers, cache_misses, download_speeds),
    ],
}
