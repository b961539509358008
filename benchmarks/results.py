"""Whether `results()` and `stats()` tell the truth when read every day, and how soon a test ends.

usage: python benchmarks/results.py [alike] [users] [decide] [changing] [estimates] [--runs N]
"""

import argparse
import heapq
import random
from collections import Counter

import numpy as np
from yardstick import verdict

import driftbandit as db
from driftbandit.live.stats import View
from driftbandit.policies.registry import as_policy
from driftbandit.scenarios import traffic
from driftbandit.scenarios.builtin import TRAFFIC
from driftbandit.scenarios.distributions import zero_inflated
from driftbandit.scenarios.rewards import Shaped
from driftbandit.scenarios.schedule import DAY, HOUR, MONDAY, Schedule
from driftbandit.simulation.policy_setup import PolicySetup
from driftbandit.simulation.traffic import CompiledBandit
from driftbandit.simulation.visits import visits_of

DAYS, VISITS = 21, 84_000


def shop(effects, times=None, sigma=None, **reporting):
    """A daily and weekly cycle, and a sale that triples all rates for two days."""
    schedule = Schedule(traffic.arrivals(VISITS, DAYS) if times is None else times, **reporting)
    day = traffic.period_times(schedule)
    rates = 0.04 * traffic.cycle(day) * np.where(day // 2 == 2, 3, 1) * effects
    made = traffic.on_schedule("shop", schedule, rates)
    if sigma:
        baskets = [zero_inflated(1 - chances, sigma=sigma) for chances in rates.T]
        made = Shaped(50 * rates, made.pulls, baskets)
        made.schedule = schedule
    return made


def daily(scenario, run, policy="tracker", **settings):
    """The site at the end of each day."""
    visits = visits_of(scenario.world(run), scenario.schedule, run + 10**6)
    site = CompiledBandit(as_policy(policy), scenario, visits, run, **settings)
    for day in range(1, scenario.schedule.days + 1):
        site.play(int(scenario.schedule.times.searchsorted(day * DAY)))
        yield site


def faults(looks):
    """Of identical arms: whether any look named a winner, missed 0, or missed a gain of 0."""
    found = [
        (
            results.winner is not None,
            not all(arm.low <= 0 <= arm.high for arm in results.arms.values()),
            not results.gain.low <= 0 <= results.gain.high,
            results.status not in ("waiting", "winner"),
        )
        for results in looks
    ]
    return np.any(found, axis=0)


def report_alike(worlds, runs):
    print(f"{'identical arms':34} a winner   an interval missed   the gain missed   other claims")
    rows = []
    for name, looks in worlds.items():
        rows.append(np.mean([faults(looks(run)) for run in range(runs)], axis=0))
        print(
            f"{name:34}{rows[-1][0]:9.1%}{rows[-1][1]:21.1%}{rows[-1][2]:18.1%}{rows[-1][3]:15.1%}"
        )
    winners, misses, _, _ = np.mean(rows, axis=0)
    verdict("per cent of runs that ever named a winner", 100 * winners, at_most=5)
    verdict("per cent of runs in which an interval ever missed", 100 * misses, at_most=5)


def alike(runs):
    same, ramp = np.ones(3), DAYS * DAY * np.linspace(0, 1, VISITS, endpoint=False) ** (1 / 3)
    worlds = {
        "orders within the hour": (shop(same, delay=600), {}),
        "nightly orders": (shop(same, delay=HOUR, interval=DAY), {}),
        "nightly orders, to decide": (shop(same, delay=HOUR, interval=DAY), {"goal": "decide"}),
        "two arms, all reported nightly": (shop(same[:2], interval=DAY, silent=False), {}),
        "skewed revenue, a day late": (shop(same, sigma=1.5, delay=DAY), {}),
        "a traffic ramp": (shop(same, ramp, delay=2 * HOUR), {}),
        "outcomes at once": (shop(same, silent=False), {}),
    }
    report_alike(
        {
            name: lambda run, one=one: (site.results() for site in daily(one[0], run, **one[1]))
            for name, one in worlds.items()
        },
        runs,
    )


def live(run, users, delays, **settings):
    """A `Bandit`'s daily results. Some users buy ten times as often as others, on any arm."""
    rng, now, coming = random.Random(run), [MONDAY], []
    bandit = db.Bandit(list(delays), seed=run, clock=lambda: now[0], default_reward=0, **settings)
    for visit in range(1, (VISITS // 3 + 1)):
        now[0], user = MONDAY + visit * 3 * DAYS * DAY / VISITS, rng.randrange(users or 1)
        while coming and coming[0][0] < now[0]:
            bandit.reward(heapq.heappop(coming)[1], 1)
        made = bandit.choose(key=user if users else None)
        if rng.random() < (0.3 if users and user % 8 == 0 else 0.03 if users else 0.08):
            heapq.heappush(coming, (now[0] + rng.expovariate(1 / delays[made.arm]), made.id))
        if visit % (VISITS // 3 // DAYS) == 0:
            yield bandit.results()


def users(runs):
    quick = dict.fromkeys("ab", 600)
    worlds = {
        "a baseline that takes two days": lambda run: live(run, 0, quick | {"a": 2 * DAY}),
        "returning users, kept for a week": lambda run: live(run, 4000, quick, sticky_for=7 * DAY),
        "returning users, kept for a day": lambda run: live(run, 1500, quick, sticky_for=DAY),
    }
    report_alike(worlds, runs // 2)


def decide(runs):
    """Six arms, until a winner is named."""
    worlds = {
        "evenly spread": np.linspace(1, 1.5, 6) / 1.5 * [1, 1, 1, 1, 0.97, 1],
        "one is a sixth better": [1, 1, 1, 1, 1, 1.17],
        "two stand out": [0.8, 0.85, 0.8, 0.9, 1.05, 1.18],
    }
    ratios = []
    for name, effects in worlds.items():
        scenario, found = shop(effects, traffic.arrivals(600_000, 100), delay=HOUR), []
        for design in ({"goal": "decide"}, {"policy": "uniform"}):
            ends = []
            for run in range(runs // 5):
                for site in daily(scenario, run, **design):
                    if winner := site.results().winner:
                        break
                ends.append((site.count, site.visits.gaps.sum(), winner not in (None, "5")))
            found.append(np.mean(ends, axis=0))
        ratios.append(found[0][:2] / found[1][:2])
        print(
            f"{name:24}{found[0][0]:8,.0f} visitors, {ratios[-1][0]:.2f} of an even split's; "
            f"{ratios[-1][1]:.2f} of its regret; {found[0][2]:.0%} wrong"
        )
    verdict("visitors, over an even split's", np.mean(ratios, axis=0)[0], at_most=0.7)


def changing(runs):
    """What is said at the end, where no arm is always best."""
    for name in ("nightly", "dayparts", "novelty", "broken-checkout"):
        ends = ([*daily(db.scenario(name), run)][-1].results() for run in range(runs // 10))
        print(f"{name:18}", dict(Counter((end.status, end.leader) for end in ends)))


def estimates(runs):
    """How often each arm's interval in `stats()` holds its mean at that moment, at any hour."""
    shares = []
    for name in TRAFFIC:
        held, widths = [], []
        for run in range(max(runs // 50, 1)):
            site = PolicySetup("tracker", db.scenario(name)).site(0, run)
            world, horizon = site.scenario, site.scenario.horizon
            for stop in np.sort(np.random.default_rng(run).integers(horizon // 50, horizon, 30)):
                site.play(int(stop))
                truth = world.mean_rewards(np.array([stop - 1, stop]))[-1]
                stats = View(site.state, None, site.state.learning.setup.now).stats()
                for arm, found in stats.arms.items():
                    if found.estimate is not None:
                        held.append(found.low <= truth[int(arm)] <= found.high)
                        widths.append((found.high - found.low) / truth.max())
        shares.append(np.mean(held))
        print(f"{name:18}{shares[-1]:5.0%} held; the median width is {np.median(widths):.2f} means")
    verdict(
        "per cent of the intervals that held, in the worst world", 100 * min(shares), at_least=90
    )


if __name__ == "__main__":
    PARTS = {part.__name__: part for part in (alike, users, decide, changing, estimates)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--runs", type=int, default=100)
    given = parser.parse_args()
    for part in given.parts:
        PARTS[part](given.runs)
