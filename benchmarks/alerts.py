"""Alerts through a live bandit: false ones, and how soon and how often real ones come.

Usage: python benchmarks/alerts.py [steady] [swings] [late] [outages] [shop]
"""

import sys

import numpy as np

import driftbandit as db

TIMEOUT, HOUR, DAY = 3e4, 3600.0, 86_400.0
MONDAY = 1_799_020_800.0
ARMS = ("a", "b", "c")


def coin(rate):
    return lambda rng, n: (rng.random(n) < rate) * 1.0


def latency(median, timeouts=0.0):
    return lambda rng, n: np.where(
        rng.random(n) < timeouts, TIMEOUT, median * rng.lognormal(0, 0.3, n)
    )


def revenue(rate):
    return lambda rng, n: coin(rate)(rng, n) * rng.lognormal(3, 1.2, n)


STEADY = {
    "coin 0.5": coin(0.5),
    "coin 0.95": coin(0.95),
    "coin 0.999": coin(0.999),
    "normal": lambda rng, n: rng.normal(size=n),
    "Pareto 1.2": lambda rng, n: rng.pareto(1.2, n),
    "revenue, 3% buy": revenue(0.03),
    "latency, 2% timeouts": latency(120, 0.02),
}
SWINGS = {  # the level at each part of the run, and the rewards at a level
    "daily, coins": (lambda t: 1 + 0.3 * np.sin(20 * t), lambda level: coin(0.5 * level)),
    "daily, rare": (lambda t: 1 + 0.3 * np.sin(20 * t), lambda level: coin(0.05 * level)),
    "daily, latency": (lambda t: 1 + 0.3 * np.sin(20 * t), lambda level: latency(120 * level)),
    "sales, rare": (lambda t: 1 + 1.5 * (6 * t % 1 > 0.7), lambda level: coin(0.05 * level)),
    "steps, coins": (lambda t: 1 - 0.3 * (6 * t % 1 > 0.7), lambda level: coin(0.9 * level)),
    "steps, latency": (lambda t: 1 + (6 * t % 1 > 0.7), lambda level: latency(120 * level)),
}
OUTAGES = {  # usual rewards, those in the outage, how many it has, and the other arm's
    "0.95 to 0": (coin(0.95), coin(0), 12, coin(0.7)),
    "0.95 to 0, long": (coin(0.95), coin(0), 1000, coin(0.7)),
    "0.9 to 0.1": (coin(0.9), coin(0.1), 25, coin(0.7)),
    "0.98 to 0.7": (coin(0.98), coin(0.7), 300, coin(0.9)),
    "0.999 to 0.95": (coin(0.999), coin(0.95), 1000, coin(0.99)),
    "0.5 to 0.4": (coin(0.5), coin(0.4), 3000, coin(0.45)),
    "120 ms to 900 ms": (latency(120), latency(900), 10, latency(200)),
    "timeouts 1% to 30%": (latency(120, 0.01), latency(120, 0.3), 300, latency(200, 0.02)),
    "timeouts 1% to 10%": (latency(120, 0.01), latency(120, 0.1), 1000, latency(200, 0.02)),
    "buyers 5% to 1%": (revenue(0.05), revenue(0.01), 3000, revenue(0.04)),
}


def play(rewards, policy="tracker", times=None, reported=None, silent=False, **settings):
    """`rewards` is [decision, arm]. Gives the alerts, each with its decision, and the arms."""
    now, alerts, chosen, ids = 0.0, [], [], []
    arms = {f"arm {number}": number for number in range(rewards.shape[1])}
    settings |= {"clock": lambda: MONDAY + now, "on_change": lambda a: alerts.append((len(ids), a))}
    bandit = db.Bandit(list(arms), policy, seed=0, **settings)
    times = np.arange(len(rewards)) / 10 if times is None else times
    moments = np.column_stack([times, times if reported is None else reported]).ravel()
    order, values = moments.argsort(kind="stable"), rewards.tolist()
    for now, event in zip(moments[order].tolist(), order.tolist(), strict=True):
        if now > times[-1]:
            break
        if event % 2 == 0:
            made = bandit.choose()
            ids.append(made.id)
            chosen.append(arms[made.arm])
        elif (value := values[event // 2][chosen[event // 2]]) or not silent:
            bandit.reward(ids[event // 2], value)
    return alerts, np.array(chosen)


def raised(alerts):
    return [(place, alert) for place, alert in alerts if not alert.recovered]


def steady(rng, n=50_000, runs=5):
    print(f"{'steady rewards':24}false alerts in {n * runs:,}: uniform  tracker")
    for name, draw in STEADY.items():
        counts = [
            sum(len(raised(play(draw(rng, (n, 3)), policy)[0])) for _ in range(runs))
            for policy in ("uniform", "tracker")
        ]
        print(f"{name:24}{counts[0]:32}{counts[1]:9}")


def swings(rng, n=30_000, runs=3):
    print(f"{'a swing of all arms':24}false alerts a run: uniform  tracker")
    for name, (level, draw) in SWINGS.items():
        means = level(np.arange(n) / n)[:, None] * [1, 0.9, 0.8]
        options = {"times": np.arange(n) * 10.0, "minimize": "latency" in name}
        counts = [
            sum(len(raised(play(draw(means)(rng, (n, 3)), p, **options)[0])) for _ in range(runs))
            for p in ("uniform", "tracker")
        ]
        print(f"{name:24}{counts[0] / runs:27.1f}{counts[1] / runs:9.1f}")


def draw_shop(rng, days, visits, delay, nightly):
    """Each visit's time, level and report. The level has a day, a week, good days and sales."""
    times = np.sort(rng.uniform(0, days * DAY, days * visits))
    day = (times // DAY).astype(int)
    level = 1 + rng.uniform(0.1, 0.4) * np.sin(2 * np.pi * (times / DAY - rng.random()))
    level *= (1 + rng.uniform(-0.25, 0.25) * (day % 7 >= 5)) * rng.lognormal(0, 0.15, days)[day]
    level *= np.where(np.convolve(rng.random(days) < 0.05, [1, 1])[day], 2.5, 1)
    reported = times + delay * rng.lognormal(0, 1, len(times))
    return times, level[:, None], (reported // DAY + 1) * DAY + 2 * HOUR if nightly else reported


def late(rng, runs=40, days=30):
    counts = []
    for run in range(runs):
        delay = np.exp(rng.uniform(np.log(120), np.log(8 * HOUR)))
        times, level, reported = draw_shop(rng, days, 3000, delay, nightly=run % 2)
        rates = level * rng.uniform(0.03, 0.1) * np.r_[1, rng.uniform(0.65, 0.96, 2)]
        rewards = (coin if run % 3 else revenue)(rates)(rng, rates.shape)
        counts.append(len(raised(play(rewards, "tracker", times, reported, True)[0])))
    print(
        f"False alerts in {runs} shops of {days} days, with swings and late orders: {sum(counts)}"
    )


def outages(rng, runs=20, usual_length=4000):
    print(f"{'outage':24}alerted   median rewards to alert   one alert and one recovery")
    for name, (usual, failing, length, other) in OUTAGES.items():
        delays, clean = [], 0
        for _ in range(runs):
            own = np.r_[usual(rng, usual_length), failing(rng, 2 * length), usual(rng, 8000)]
            alerts, chosen = play(np.c_[own, other(rng, len(own))], "uniform")
            found = [place for place, alert in raised(alerts) if place > usual_length]
            delays += [(chosen[usual_length:place] == 0).sum() for place in found[:1]]
            clean += [(a.arm, a.recovered) for _, a in alerts] == [
                ("arm 0", False),
                ("arm 0", True),
            ]
        delay = np.median(delays or np.nan)
        print(f"{name:24}{len(delays) / runs:7.0%}{delay:26.0f}{clean / runs:29.0%}")


def shop(rng, runs=10, days=14):
    """The leader of three converts 6% of 5,000 visits a day, until it keeps only a part of that."""
    print(f"{'in a shop':32}alerted   median hours to alert   other alerts")
    for kept, nightly in ((0.0, False), (0.0, True), (0.5, False), (0.5, True)):
        delays, others = [], 0
        for _ in range(runs):
            times, level, reported = draw_shop(rng, days, 5000, 600, nightly)
            rates = level * [0.06, 0.05, 0.045]
            rates[times > (began := rng.uniform(8, 9) * DAY), 0] *= kept
            alerts, _ = play(coin(rates)(rng, rates.shape), "tracker", times, reported, True)
            late = [(times[place - 1] - began, alert.arm) for place, alert in alerts]
            found = [delay / HOUR for delay, arm in late if arm == "arm 0" and delay > 0][:1]
            delays, others = delays + found, others + len(alerts) - len(found)
        name = f"keeps {kept:.0%}, orders {'nightly' if nightly else 'in minutes'}"
        print(f"{name:32}{len(delays) / runs:7.0%}{np.median(delays or np.nan):24.1f}{others:15}")


if __name__ == "__main__":
    for part in (steady, swings, late, outages, shop):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part(np.random.default_rng(1))
            print()
