"""What `decide="local"` gains and costs: its rate, its regret, and a batch's cost on PostgreSQL."""

import random
import statistics
import time
import uuid

import psutil
from service import cpu_seconds, server
from yardstick import verdict

import driftbandit as db
from driftbandit.client.allocation import Allocation
from driftbandit.client.outbox import LOCAL_LINGER
from driftbandit.service.allocation import published
from tests.live.support import Clock, Postgres

ARMS = list("abcde")


def rate(folder):
    """One caller decides and rewards. The time runs until the store has it all."""

    def measured(decide, rounds):
        with db.Client(f"http://127.0.0.1:{port}", timeout=10, spool=folder) as client:
            bandit = client.bandit(uuid.uuid4().hex, ARMS, decide=decide)
            bandit.stats()
            began = time.perf_counter(), time.process_time(), cpu_seconds(port)
            for _ in range(rounds):
                bandit.reward(bandit.choose().id, random.random() < 0.5)
            client.flush()
            ended = time.perf_counter(), time.process_time(), cpu_seconds(port)
            assert bandit.stats().rewards == rounds
        return [(end - start) / rounds for start, end in zip(began, ended, strict=True)]

    with server("driftbandit", "serve", "--no-auth", "--store", f"{folder}/rate.db") as (port, _):
        runs = [(measured("service", 500), measured("local", 10_000)) for _ in range(3)]
    walls = []
    for decide, own in zip(("service", "local"), zip(*runs, strict=True), strict=True):
        wall, caller, service = map(statistics.median, zip(*own, strict=True))
        walls.append(wall)
        print(
            f"decide={decide:<8}{1 / wall:7,.0f} rewarded decisions a second. CPU for each: "
            f"{caller * 1e6:,.0f} µs in the client, {service * 1e6:,.0f} µs in the service"
        )
    verdict("local over remote", walls[0] / walls[1], at_least=10)


def regret(_, rounds=20_000, changes=4, seeds=8):
    """In simulated time, with the client's own draws, reported and refreshed as it does."""

    def lost(seed, per_second, is_local):
        luck, clock, allocation = random.Random(seed), Clock(), Allocation("")
        bandit, batch, total = db.Bandit(ARMS, seed=seed, clock=clock), [], 0.0
        allocation.learn(published(bandit))
        for round in range(rounds):
            if round % (rounds // (changes + 1)) == 0:
                means = dict(zip(ARMS, luck.sample([0.95, 0.9, 0.85, 0.7, 0.2], 5), strict=True))
            clock.now += 1 / per_second
            if is_local:
                ((arm, probability, _),) = allocation.draw({})
                batch.append((f"local-{round}", arm, probability, clock.now))
                batch[-1] += (luck.random() < means[arm],)
                if len(batch) >= LOCAL_LINGER * per_second:
                    for id, drawn, probability, made, reward in batch:
                        bandit.record_decision(id, drawn, probability, age=clock.now - made)
                        bandit.reward(id, reward)
                    allocation.learn(published(bandit))
                    batch.clear()
            else:
                id, arm, _ = bandit.choose()
                bandit.reward(id, luck.random() < means[arm])
            total += 0.95 - means[arm]
        return total

    print(f"Regret in {rounds:,} decisions, with {changes} changes, over {seeds} seeds:")
    for per_second in (20, 200, 2000):
        found = [[lost(seed, per_second, local) for seed in range(seeds)] for local in (0, 1)]
        remote, local = map(statistics.mean, found)
        error = statistics.stdev(map(float.__sub__, *found)) / seeds**0.5
        print(
            f"{per_second:7,} a second: {remote:5.0f} remote, {local:5.0f} local, "
            f"{local / remote:.2f} ± {error / remote:.2f} times as much"
        )


def batches(_):
    """One client's batches, as it sends them. The lock is held for at most the wall time."""

    def database_cpu():
        pid = int(next(database.folder.rglob("postmaster.pid")).read_text().split()[0])
        return sum(sum(one.cpu_times()[:2]) for one in psutil.Process(pid).children())

    def batch(size):
        ids = [f"local-{uuid.uuid4().hex}" for _ in range(size)]
        made = {"method": "record_decision", "probability": 0.2, "at": time.time()}
        rewarded = {"method": "reward", "reward": 1, "wait": True, "at": time.time()}
        pairs = (
            (made | {"id": id, "arm": random.choice(ARMS)}, rewarded | {"id": id}) for id in ids
        )
        return {"calls": [*(call for pair in pairs for call in pair), {"method": "allocation"}]}

    database = Postgres()
    try:
        with server("driftbandit", "serve", "--no-auth", "--store", database.new_store()) as served:
            port, http = served
            http.put("/bandits/one", json={"arms": ARMS}).raise_for_status()
            print("A batch on PostgreSQL:  rewarded decisions   wall   service CPU   database CPU")
            for size, repeats in ((1, 400), (25, 200), (375, 40)):
                bodies = [batch(size) for _ in range(repeats)]
                began = time.perf_counter(), cpu_seconds(port), database_cpu()
                for body in bodies:
                    http.post("/bandits/one/calls", json=body).raise_for_status()
                ended = time.perf_counter(), cpu_seconds(port), database_cpu()
                each = ((b - a) / repeats * 1000 for a, b in zip(began, ended, strict=True))
                print(f"{size:42}" + "{:6.1f} ms{:8.1f} ms{:12.1f} ms".format(*each))
    finally:
        database.discard()
