"""Generated worlds of traffic in real time, with late outcomes and a level that all arms share.

Each family takes a NumPy generator, and draws a scenario: its size, level, delays and arms. The
default's constants were fitted on `DEVELOPMENT`. `HELD_OUT` is only for scoring them.
"""

from dataclasses import replace

import numpy as np

from driftbandit.scenarios.distributions import zero_inflated
from driftbandit.scenarios.rewards import with_rewards
from driftbandit.scenarios.schedule import DAY, HOUR, Schedule
from driftbandit.scenarios.traffic import on_schedule, period_times


def log_uniform(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def arrivals(rng, visits=None, days=None):
    days = days or log_uniform(rng, 7, 120)
    times = np.sort(rng.uniform(0, days * DAY, int(1.7 * (visits or log_uniform(rng, 1e5, 3e5)))))
    busy = 1 + rng.uniform(0.3, 0.7) * np.sin(2 * np.pi * (times / DAY - rng.random()))
    return times[rng.random(len(times)) < busy / 1.7]


def usual_level(rng, times):
    """A day and a week, and in some worlds a season, good and bad days, or sales."""
    day = (times // DAY).astype(int)
    level = 1 + rng.uniform(0.1, 0.4) * np.sin(2 * np.pi * (times / DAY - rng.random()))
    level *= 1 + rng.uniform(-0.25, 0.25) * (day % 7 >= 5)
    days = day[-1] + 1
    match rng.integers(5):
        case 0:
            level *= rng.lognormal(0, rng.uniform(0.05, 0.3), days)[day]
        case 1:
            level *= np.exp(np.cumsum(rng.normal(0, 0.4 / days**0.5, days)))[day]
        case 2:
            level *= np.where(np.convolve(rng.random(days) < 0.06, [1, 1, 1])[day], 2.5, 1)
    return level


def effects(rng, arms=None):
    """The best arm has 1, and the others are 4 to 35% worse."""
    arms = arms or rng.choice([2, 3, 3, 4, 4, 5, 8])
    return np.append(1.0, 1 - log_uniform(rng, 0.04, 0.35, arms - 1))


def finished(rng, times, relative, level=None, delay=None):
    """Draws the rate, the kind of reward and the way of reporting. NaN is an arm that is absent."""
    level = usual_level(rng, times) if level is None else level
    rates = np.minimum(log_uniform(rng, 0.025, 0.1) * level[:, None] * relative, 0.95)
    rates = rates[:, rng.permutation(rates.shape[1])]
    exists, is_revenue = ~np.isnan(rates), rng.random() < 0.15
    schedule = Schedule(
        times, delay or log_uniform(rng, 120, 8 * HOUR), sigma=rng.uniform(0.7, 1.3)
    )
    if not delay and rng.random() >= 0.7:
        job = {"interval": DAY, "lag": rng.uniform(0, 6) * HOUR}
        schedule = replace(
            schedule, **job, **{} if rng.random() < 0.6 else {"delay": 0, "silent": False}
        )
    if not exists.all():
        lifetimes = np.column_stack(
            [exists.argmax(axis=0), exists.argmax(axis=0) + exists.sum(axis=0)]
        )
        schedule = replace(schedule, lifetimes=lifetimes)
    rates = np.nan_to_num(rates[times.searchsorted(period_times(schedule)[:, 0] * DAY - 1e-6)])
    made = on_schedule("family", schedule, rates)
    if not is_revenue:
        return made
    made.means *= 40
    return with_rewards(made, [zero_inflated(np.minimum(1 - p, 0.999999), 0.8) for p in rates.T])


def steady(rng):
    times = arrivals(rng)
    return finished(rng, times, effects(rng)[None])


def _changed(rng, times, change):
    before = effects(rng)
    after = before.copy()
    change(after, rng.integers(1, len(before)))
    late = times[:, None] > rng.uniform(0.3, 0.7) * times[-1]
    return finished(rng, times, np.where(late, after, before))


def swap(rng):
    def change(effect, other):
        effect[[0, other]] = effect[other] * 0.9, rng.uniform(0.98, 1.1)

    return _changed(rng, arrivals(rng), change)


def riser(rng):
    def change(effect, other):
        effect[other] = rng.uniform(1.08, 1.3)

    return _changed(rng, arrivals(rng), change)


def faller(rng):
    def change(effect, _):
        effect[0] = effect[1:].max() * rng.uniform(0.7, 0.92)

    return _changed(rng, arrivals(rng), change)


def wearing_off(rng):
    times, lasting = arrivals(rng), effects(rng)
    fresh = np.exp(-times / (rng.uniform(0.08, 0.3) * times[-1]))[:, None]
    return finished(rng, times, lasting + (np.arange(len(lasting)) == 1) * 0.45 * fresh)


def wandering(rng):
    times, start = arrivals(rng), effects(rng)
    walks = np.cumsum(rng.normal(0, log_uniform(rng, 0.1, 0.4) / 10, (101, len(start))), axis=0)
    return finished(rng, times, start * np.exp(walks[(100 * times / times[-1]).astype(int)]))


def by_hour(rng):
    times, usual = arrivals(rng, days=rng.uniform(14, 50)), effects(rng) ** 0.3
    phases = times[:, None] / DAY + rng.random(len(usual))
    return finished(rng, times, usual * (1 + rng.uniform(0.1, 0.3) * np.sin(2 * np.pi * phases)))


def breaking(rng):
    times = arrivals(rng, days=rng.uniform(6, 20))
    relative = np.tile(effects(rng), (len(times), 1))
    for start in rng.uniform(0.2, 0.95, rng.integers(1, 4)) * times[-1]:
        down = (times > start) & (times < start + log_uniform(rng, 2, 20) * HOUR)
        relative[down, 0] *= rng.choice([0, 0, 0.3])
    return finished(rng, times, relative, delay=log_uniform(rng, 60, 1200))


def stories(rng):
    times, every = arrivals(rng, days=rng.uniform(4, 10)), rng.uniform(3, 10) * HOUR
    lasts = rng.integers(4, 8)
    age = times[:, None] - every * np.arange(1 - lasts, times[-1] // every + 1)
    appeal = rng.lognormal(0, rng.uniform(0.2, 0.5), age.shape[1])
    fading = np.exp(-np.abs(age) / (every * rng.uniform(3, 15, age.shape[1])))
    relative = np.where((age >= 0) & (age < lasts * every), appeal * fading, np.nan)
    return finished(rng, times, relative, delay=log_uniform(rng, 5, 120))


DEVELOPMENT = [steady, swap, riser, faller, wearing_off, wandering, by_hour, breaking, stories]


def weekends(rng):
    """Another arm is best at weekends."""
    times, usual = arrivals(rng, days=rng.uniform(40, 90)), effects(rng, 3)
    lift = np.where(times // DAY % 7 >= 5, 1.25 / usual[1], 1)
    return finished(rng, times, usual * np.column_stack([lift**0, lift, lift**0]))


def many_arms(rng):
    return finished(rng, arrivals(rng, 4e5), rng.lognormal(0, 0.2, (1, 20)))


def slow_growth(rng):
    """An arm gains steadily as users get used to it, while the traffic grows tenfold."""
    times, start = arrivals(rng), effects(rng)
    times = times[rng.random(len(times)) < 0.1 + 0.9 * times / times[-1]]
    growth = (np.arange(len(start)) == 1) * (1.2 - start[1]) * times[:, None] / times[-1]
    return finished(rng, times, start + growth)


def rounds_of_fashion(rng):
    """All the effects are drawn again, several times."""
    times = arrivals(rng, 3e5)
    era = np.searchsorted(np.sort(rng.random(4)), times / times[-1])
    return finished(rng, times, rng.lognormal(0, 0.15, (5, 4))[era])


def campaigns(rng):
    """Bursts of poor visitors come for hours at a time."""
    times = arrivals(rng)
    poor = rng.random(int(times[-1] // (6 * HOUR)) + 1) < 0.15
    level = usual_level(rng, times) * np.where(poor[(times // (6 * HOUR)).astype(int)], 0.35, 1)
    return finished(rng, times, effects(rng)[None], level)


def weekly_report(rng):
    """Orders take days, and are reported each Monday."""
    times = arrivals(rng, days=84)
    traffic = finished(rng, times, effects(rng)[None], delay=DAY)
    traffic.schedule = replace(traffic.schedule, interval=7 * DAY, lag=0.0)
    return traffic


def late_entry(rng):
    """Two more arms join partway, of which one is the best."""
    times = arrivals(rng)
    relative = np.tile(np.append(effects(rng, 3), [1.12, 0.85]), (len(times), 1))
    relative[times < 0.4 * times[-1], 3:] = np.nan
    return finished(rng, times, relative)


HELD_OUT = [
    weekends,
    many_arms,
    slow_growth,
    rounds_of_fashion,
    campaigns,
    weekly_report,
    late_entry,
]
