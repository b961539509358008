"""Change alerts: false ones on stationary rewards, and how soon and how often real ones come.

Usage: python benchmarks/alerts.py [millions of stationary rewards of each kind, default 10]
"""

import heapq
import sys
import time

import numpy as np
from driftbandit.live.monitors.changes import ChangeMonitor

import driftbandit as db

RUNS, ARMS, TIMEOUT = 200, 10, 3e4


def coin(rate):
    return lambda rng, n: (rng.random(n) < rate) * 1.0


def latency(median, timeouts=0.0):
    return lambda rng, n: np.where(
        rng.random(n) < timeouts, TIMEOUT, median * rng.lognormal(0, 0.3, n)
    )


def revenue(rate):
    return lambda rng, n: coin(rate)(rng, n) * rng.lognormal(3, 1.2, n)


STATIONARY = {
    "coin 0.5": coin(0.5),
    "coin 0.9": coin(0.9),
    "coin 0.95": coin(0.95),
    "coin 0.99": coin(0.99),
    "coin 0.999": coin(0.999),
    "normal": lambda rng, n: rng.normal(size=n),
    "Pareto 1.2": lambda rng, n: rng.pareto(1.2, n),
    "revenue, 3% buy": revenue(0.03),
    "latency, 2% timeouts": latency(120, 0.02),
}
OUTAGES = {  # usual rewards, those in the outage, and its length
    "0.95 to 0": (coin(0.95), coin(0), 12),
    "0.95 to 0, long": (coin(0.95), coin(0), 3000),
    "0.9 to 0.1": (coin(0.9), coin(0.1), 25),
    "0.9 to 0.1, long": (coin(0.9), coin(0.1), 3000),
    "0.98 to 0.7": (coin(0.98), coin(0.7), 300),
    "0.999 to 0.95": (coin(0.999), coin(0.95), 1000),
    "0.5 to 0.4": (coin(0.5), coin(0.4), 3000),
    "120 ms to 900 ms": (latency(120), latency(900), 10),
    "timeouts 1% to 30%": (latency(120, 0.01), latency(120, 0.3), 300),
    "timeouts 1% to 10%": (latency(120, 0.01), latency(120, 0.1), 1000),
    "buyers 5% to 1%": (revenue(0.05), revenue(0.01), 3000),
}


def observe(monitor, rewards, n_arms=1):
    places = np.arange(len(rewards))
    return monitor.observe(places % n_arms, rewards, places)


def live(rng, draw, decisions):
    """A Tracker's alerts at 30 calls a second, and the share of looks that found an arm overdue.

    Answers take about 0.3 s, but failures and timeouts come only after 30 s.
    """
    alerts, in_flight, now, overdue = [], [], 0.0, []
    bandit = db.Bandit(list("abc"), seed=0, clock=lambda: now, on_change=alerts.append)
    rewards = draw(rng, decisions)
    delays = np.where(np.isin(rewards, (0, TIMEOUT)), 30.0, rng.lognormal(-1.2, 0.5, decisions))
    times = rng.exponential(1 / 30, decisions).cumsum()
    for call, (start, delay, reward) in enumerate(np.c_[times, delays, rewards].tolist()):
        while in_flight and in_flight[0][0] <= start:
            now, id, value = heapq.heappop(in_flight)
            bandit.reward(id, value)
        now = start
        heapq.heappush(in_flight, (now + delay, bandit.choose().id, reward))
        if call % 2000 == 0:
            overdue.append(any(arm.overdue for arm in bandit.stats().arms.values()))
    return len(alerts), np.mean(overdue)


def main(millions=10):
    rng = np.random.default_rng(0)
    observe(ChangeMonitor(1), np.zeros(1))
    print(f"{'stationary rewards':24}false alerts a million   ns a reward")
    for name, draw in STATIONARY.items():
        alerts = seconds = 0
        for _ in range(millions):
            rewards, began = draw(rng, 10**6), time.process_time()
            alerts += len(observe(ChangeMonitor(ARMS), rewards, ARMS))
            seconds += time.process_time() - began
        print(f"{name:24}{alerts / millions:22.2f}{1000 * seconds / millions:14.0f}")
    print(f"\n{'through a live bandit':24}false alerts a million   time overdue")
    for name in ("coin 0.99", "latency, 2% timeouts"):
        alerts, overdue = live(rng, STATIONARY[name], 10**6)
        print(f"{name:24}{alerts:22}{overdue:15.1%}")
    print(f"\n{'outage':24}alerted   median rewards to alert   one alert and one recovery")
    for name, (usual, failing, length) in OUTAGES.items():
        delays, clean = [], 0
        for _ in range(RUNS):
            monitor, alerts = ChangeMonitor(1), []
            observe(monitor, usual(rng, 5000))
            rewards, step = failing(rng, length), max(length // 300, 1)
            for start in range(0, length, step):
                new = observe(monitor, rewards[start : start + step])
                delays += [start + step] if new and not alerts else []
                alerts += new
            alerts += observe(monitor, usual(rng, 5000))
            clean += [alert.recovered for alert in alerts] == [False, True]
        print(f"{name:24}{len(delays) / RUNS:7.0%}{np.median(delays):26.0f}{clean / RUNS:29.0%}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
