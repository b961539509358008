"""The library, in memory and on both stores."""

import random
import sqlite3
import time
from functools import partial

import psutil
import vowpalwabbit
from uses import USES, arms, both_stores, luck, microseconds
from yardstick import verdict

import driftbandit as db
from tests.live.support import DAY, Clock


def wabbit(rates):
    model, means = vowpalwabbit.Workspace(f"--cb_explore {len(rates)} --quiet"), [*rates.values()]

    def step():
        chances = model.predict("| x")
        (arm,) = random.choices(range(len(means)), chances)
        model.learn(f"{arm + 1}:{-int(luck() < means[arm])}:{chances[arm]} | x")

    return step


def paced(use, rates, seconds):
    """One decision in so many seconds, or on the real clock."""
    if not seconds:
        return partial(use.step, db.Bandit(rates, seed=0, **use.settings), rates)
    bandit = db.Bandit(rates, seed=0, clock=(clock := Clock()), **use.settings)

    def step():
        clock.now += seconds
        use.step(bandit, rates)

    return step


def memory(_):
    """Microseconds for a decision with its outcome, and over Vowpal Wabbit's plain call."""
    print(f"{'':26}{'5 arms':>14}{'one in 5 minutes':>18}{'50 arms':>14}")
    ratios = {}
    for name, use in USES.items():
        row = []
        for rates, seconds in ((arms(5), 0), (arms(5), 300), (arms(50), 0)):
            steps = {"ours": paced(use, rates, seconds), "theirs": wabbit(rates)}
            microseconds({"ours": steps["ours"]}, 15_000, 1)
            row.append([*microseconds(steps, 3000).values()])
        cells = (f"{ours:9.1f} ({ours / theirs:.2f})" for ours, theirs in row)
        print(f"{name:26}", *cells, flush=True)
        ratios[name] = [ours / theirs for ours, theirs in row[:2]]
    print("Vowpal Wabbit: " + ", ".join(f"{theirs:.1f} µs" for _, theirs in row))
    verdict("the plain call's rate, over Vowpal Wabbit's", 1 / ratios["plain"][0], at_least=2)
    verdict("the slowest use, over its plain call", max(map(max, ratios.values())), at_most=2)


def bare_commits(path):
    """Two of one row each, as a decision and its reward are."""
    connection = sqlite3.connect(path, isolation_level=None)
    connection.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE events (arm, value)"
    )
    return lambda: [connection.execute("INSERT INTO events VALUES ('a', 1)") for _ in range(2)]


def stores(folder):
    """Microseconds for a call on its own, and among a hundred in one transaction."""

    def together(bandit, step):
        with bandit.transaction():
            for _ in range(100):
                step()

    rates = arms(5)
    with both_stores(folder) as urls:
        print(f"{'':26}", *(f"{kind:>12}{'together':>9}" for kind in urls))
        for number, (name, use) in enumerate(USES.items()):
            row = []
            for url in urls.values():
                with db.Bandit(rates, seed=0, store=url, name=f"{number}", **use.settings) as one:
                    step = partial(use.step, one, rates)
                    batch = microseconds({"": partial(together, one, step)}, 15, 3)[""] / 100
                    row.append(f"{microseconds({'': step}, 150, 3)['']:12.0f}{batch:9.0f}")
            print(f"{name:26}", *row, flush=True)
    bare = microseconds({"": bare_commits(folder / "bare.db")}, 150, 3)[""]
    print(f"{'two bare commits':26} {bare:12.0f}")


def reading(_):
    """A shop with 2,000 visits a day."""
    clock, rates, use, found = Clock(), arms(5), USES["conversions"], []
    bandit = db.Bandit(rates, seed=0, clock=clock, **use.settings)
    for days in (30, 335):
        for _ in range(2000 * days):
            clock.now += DAY / 2000
            use.step(bandit, rates)
        found.append(microseconds({"stats": bandit.stats, "results": bandit.results}, 10))
    for name, month in found[0].items():
        label = f"{name}() after a year, over {month / 1000:.1f} ms after a month"
        verdict(label, found[1][name] / month, at_most=2)


def megabytes():
    return psutil.Process().memory_info().rss / 1e6


def pending(_):
    bandit = db.Bandit(arms(5), seed=0, default_reward=0)
    first, before = bandit.choose_many(1000)[0], megabytes()
    for _ in range(10**7):
        bandit.choose()
    assert bandit.reward(first.id, 1)
    verdict("MB for ten million pending decisions", megabytes() - before, at_most=250)


def log(folder):
    """Reading the latest hundred rows must not take longer as the log grows."""
    clock, found = Clock(), []
    with db.Bandit(arms(5), store=folder / "log.db", durability="process", clock=clock) as bandit:
        for more in (2000, 98_000):
            for _ in range(more // 100):
                clock.now += 1
                bandit.reward_many((one.id, 1) for one in bandit.choose_many(100))
            found.append(microseconds({"": lambda: list(bandit.log(since=clock.now)[1])}, 5)[""])
    verdict("the latest rows of a log 50 times as long, time", found[1] / found[0], at_most=2)


def keys(folder, count=10**7, batch=5000):
    """Sticky keys on SQLite: each keeps its arm, and memory and the time for one level off."""

    def assign(users):
        return [made.arm for made in bandit.choose_many([{"key": user} for user in users])]

    bandit = db.Bandit(arms(5), "uniform", store=folder / "keys.db", sticky_for=30 * DAY)
    sample, sizes, began = {}, [], time.perf_counter()
    for first in range(0, count, batch):
        sample[first] = assign(range(first, first + batch))[0]
        if (first + batch) % (count // 10) == 0:
            each, began = (time.perf_counter() - began) / count * 1e7, time.perf_counter()
            sizes.append(megabytes())
            print(f"{first + batch:12,} keys {each:6.0f} µs a key {sizes[-1]:6.0f} MB", flush=True)
    assert assign(sample) == list(sample.values())
    verdict("memory, over that after a tenth", sizes[-1] / sizes[0], at_most=1.2)
