"""Two replicas and their clients under load, through each fault in turn. The counts must agree.

python benchmarks/soak.py [--rate 200] [--calm 2] [--cycles 1]

It starts its own PostgreSQL, with extra_float_digits=0, behind PgBouncer in transaction mode.
Beside its own callers it runs three processes of soak_client.py, which it keeps killing.
"""

import argparse
import json
import logging
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import psycopg
from soak_client import BANDITS

import driftbandit as db
from driftbandit.store.database import database_at

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests.live.support import Postgres, free_port, frozen, wait_for
from tests.service.server import Server

ARMS, CALLERS, PROCESSES, TIMEOUT = list("abcde"), 8, 3, 0.2


class Soak:
    def __init__(self, stack, rate):
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        os.environ["XDG_STATE_HOME"] = str(self.folder)  # for the spools
        self.stack, self.postgres = stack, Postgres()
        stack.callback(self.postgres.discard)
        self.direct = self.postgres.new_store()
        with psycopg.connect(self.direct, autocommit=True) as connection:
            name = connection.info.dbname
            connection.execute(f"ALTER DATABASE {name} SET extra_float_digits = 0")
        self.store = stack.enter_context(self.postgres.pgbouncer(self.direct, sessions=20))
        self.ports, self.replicas = [free_port(), free_port()], {}
        for place in range(2):
            self.start(place)
        self.clients = [db.Client(one.url, timeout=TIMEOUT) for one in self.replicas.values()]
        self.bandits = [client.bandit("shop", ARMS, default_reward=0) for client in self.clients]
        self.calls, self.pauses, self.stop = [], [], threading.Event()
        for name, options in BANDITS.items():
            self.clients[0].bandit(name, ARMS, **options).stats()
        self.rate, self.processes, self.killed = rate, [], 0
        stack.callback(lambda: [process.kill() for process in self.processes])

    def start_clients(self):
        urls = [replica.url for replica in self.replicas.values()]
        script = Path(__file__).with_name("soak_client.py")
        for number in range(self.killed, self.killed + PROCESSES):
            with (self.folder / f"{number}.done").open("w") as record:
                command = [sys.executable, script, str(self.rate / 10), *urls]
                self.processes.append(subprocess.Popen(command, stdout=record))
            wait_for(Path(record.name).read_text)

    def kill_clients(self):
        for process in self.processes:
            process.send_signal(signal.SIGUSR1)
        assert [process.wait(60) for process in self.processes] == [-signal.SIGKILL] * PROCESSES
        self.processes, self.killed = [], self.killed + PROCESSES

    def start(self, place):
        options = "--port", str(self.ports[place]), "--max-open", "20"
        self.replicas[place] = self.stack.enter_context(Server(self.store, *options))

    def load(self, caller, rate):
        """A quarter of the rewards go through the other replica, and a tenth are sent twice."""
        rng, own = random.Random(caller), caller % 2
        while not self.stop.wait(rng.expovariate(rate / CALLERS)):
            began = time.monotonic()
            decision = self.bandits[own].choose()
            reward = (rng.random() < 0.2 + 0.1 * ARMS.index(decision.arm)) / 3
            for _ in range(1 + (rng.random() < 0.1)):
                assert self.bandits[own ^ (rng.random() < 0.25)].reward(decision.id, reward)
            self.calls.append((decision, reward, time.monotonic() - began))

    def time_pauses(self):
        """How late a bare sleep wakes. No client can keep its deadline while the machine stalls."""
        while not self.stop.is_set():
            began = time.monotonic()
            time.sleep(0.01)
            self.pauses.append(time.monotonic() - began - 0.01)

    def recovered(self, places=(0, 1)):
        """Seconds until these replicas answer a request that needs the bandit's lock."""
        began = time.monotonic()
        for place in places:
            ask = self.replicas[place].client.post
            wait_for(lambda ask=ask: ask("/bandits/shop/probabilities").status_code == 200, 90)
        return time.monotonic() - began

    def clients_are_killed(self):
        self.kill_clients()
        self.start_clients()
        return f"{PROCESSES} processes, with SIGKILL"

    def clients_are_killed_and_started_while_both_replicas_are_frozen(self):
        with frozen(*(replica.process.pid for replica in self.replicas.values())):
            time.sleep(5)
            return self.clients_are_killed()

    def a_replica_is_killed(self):
        self.replicas[0].process.kill()
        self.replicas[0].process.wait()
        self.start(0)
        return "restarted"

    def a_replica_freezes_with_the_lock(self):
        pid = self.replicas[0].process.pid
        holding = """SELECT 1 FROM pg_locks JOIN pg_stat_activity USING (pid)
            WHERE locktype = 'advisory' AND granted AND state_change < now() - interval '0.3s'
            AND objid::bigint = (SELECT id FROM driftbandit_bandits WHERE name = 'shop')"""
        with closing(database_at(self.direct)) as database:
            for _ in range(200):
                with frozen(pid):
                    began = time.monotonic()
                    time.sleep(0.4)
                    if database.read(holding):
                        self.recovered([1])
                        return f"the other went on after {time.monotonic() - began:.1f} s"
                time.sleep(random.uniform(0.3, 0.4))
        raise AssertionError("it never froze with the lock")

    def the_database_freezes_and_a_replica_is_stopped(self):
        staying, leaving = self.replicas.values()
        with self.postgres.frozen():
            began = time.monotonic()
            assert staying.client.get("/ready").status_code == 503
            unready = time.monotonic() - began
            leaving.process.send_signal(signal.SIGTERM)
            leaving.process.wait(30)
            stopped = time.monotonic() - began - unready
        self.recovered([0])
        self.start(1)
        return f"/ready said 503 after {unready:.1f} s; stopped after {stopped:.1f} s"

    def the_database_crashes(self):
        self.postgres.crash()
        time.sleep(2)
        self.postgres.start()
        return f"answered {self.recovered():.1f} s after its restart"

    def a_bandit_of_1000_arms_changes(self):
        wide = self.clients[0].bandit("wide", map(str, range(999)))
        wide.stats()
        began = time.monotonic()
        wide.add_arm("new")
        wide.remove_arm("new")
        return f"{(time.monotonic() - began) / 2:.2f} s a change, with its stats"

    def idle_bandits_push_the_busy_one_out(self):
        for number in range(60):
            client = self.replicas[number % 2].client
            client.put(f"/bandits/idle-{number}", json={"arms": ARMS}).raise_for_status()
        return "60 opened, with room for 20 on a replica"

    def a_clock_is_wrong(self):
        for wrong in (lambda: 1000 * time.time(), lambda: float("inf")):
            try:
                db.Bandit(store=self.store, name="shop", clock=wrong).choose()
                raise AssertionError("an impossible time was taken")
            except db.InputError:
                pass
        with db.Bandit(store=self.store, name="shop", clock=lambda: time.time() + 600) as ahead:
            ahead.cancel(ahead.choose().id)
        self.bandits[0].reset_clock()
        return "impossible times refused; 10 minutes ahead, then reset"

    def a_replica_is_replaced(self):
        self.replicas[1].process.send_signal(signal.SIGTERM)
        assert self.replicas[1].process.wait(30) == 0
        self.start(1)
        return "exit status 0"

    def reconcile(self):
        for client in self.clients:
            client.flush()
            client.close()
        made = {one.id: (one.arm, one.probability, reward) for one, reward, _ in self.calls}
        with db.Bandit(store=self.store, name="shop") as bandit:
            header, rows = bandit.log()
            places = [header.index(column) for column in ("arm", "probability", "reward")]
            logged = [(row[0], tuple(row[place] for place in places)) for row in rows]
        counts = {"made by callers": len(self.calls), "in the log": len(logged)}
        for place, replica in self.replicas.items():
            stats = replica.client.get("/bandits/shop").json()
            counts |= {f"{key} on replica {place}": stats[key] for key in ("decisions", "rewards")}
        print(*(f"{count:9,} {what}" for what, count in counts.items()), sep="\n")
        print(f"{stats['cancelled']:9,} withdrawn, because their answers came too late")
        assert len(set(counts.values())) == 1
        assert dict(logged) == made, "an arm, a probability or a reward differs"
        assert not any(client.counts.dropped or client.counts.refused for client in self.clients)
        print("Every arm, probability and reward in the log is the caller's.")

    def reconcile_processes(self):
        for replica in self.replicas.values():
            with db.Client(replica.url) as heir:  # of what the last processes left in the spool
                heir.flush(300)
                assert not heir.counts.refused
        records = (path.read_text().splitlines() for path in self.folder.glob("*.done"))
        done = [json.loads(line) for record in records for line in record]
        for name in BANDITS:
            own, shown, earned = [row[1:] for row in done if row[0] == name], Counter(), Counter()
            for arm, _, decisions, reward in own:
                shown[arm] += decisions
                earned[arm] += reward
            with db.Bandit(store=self.store, name=name) as bandit:
                stats, (header, rows) = bandit.stats(), bandit.log()
                rows = list(rows)
            logged, known = {row[0]: row[2] for row in rows}, {id for _, id, *_ in own}
            # A visit whose answer was lost cannot be withdrawn once it has taken an order.
            stuck = [row for row in rows if name == "visits" and row[0] not in known]
            assert all(row[header.index("reward_time")] for row in stuck)
            shown.update(row[2] for row in stuck)
            found = {arm: (one.decisions, one.total) for arm, one in stats.arms.items()}
            assert found == {arm: (shown[arm], earned[arm]) for arm in ARMS}, (found, shown, earned)
            assert all(logged[id] == arm for arm, id, *_ in own if id)
            assert (stats.waiting, stats.unmatched, stats.refused) == (0, 0, 0)
            print(f"{shown.total():9,} decisions of {name}, which earned {earned.total():,}")
            if stuck:
                print(f"{len(stuck):9,} of them unanswered, but with an order, so not withdrawn")
        print(f"Each arm's count and total are those of the {self.killed} killed processes.")


FAULTS = [
    Soak.clients_are_killed,
    Soak.clients_are_killed_and_started_while_both_replicas_are_frozen,
    Soak.a_replica_is_killed,
    Soak.a_replica_freezes_with_the_lock,
    Soak.the_database_freezes_and_a_replica_is_stopped,
    Soak.the_database_crashes,
    Soak.a_bandit_of_1000_arms_changes,
    Soak.idle_bandits_push_the_busy_one_out,
    Soak.a_clock_is_wrong,
    Soak.a_replica_is_replaced,
]


def main(rate, calm, cycles):
    logging.getLogger("driftbandit.client").setLevel(logging.ERROR)
    with ExitStack() as stack, ThreadPoolExecutor(CALLERS + 1) as threads:
        soak = Soak(stack, rate)
        soak.bandits[0].stats()  # it has been created
        db.Bandit(store=soak.store, name="shop").close()  # later, loading Numba would stall callers
        soak.start_clients()
        threads.submit(soak.time_pauses)
        loads = [threads.submit(soak.load, caller, rate) for caller in range(CALLERS)]
        try:
            for fault in FAULTS * cycles:
                soak.pauses.clear()
                start, outcome = len(soak.calls), fault(soak)
                soak.recovered()
                for client in soak.clients:
                    client.flush(300)
                time.sleep(calm)
                calls = soak.calls[start:]
                print(
                    f"{fault.__name__.replace('_', ' ')}: {outcome}\n    {len(calls):,} decisions, "
                    f"{sum(call[0].local for call in calls):,} local, "
                    f"{sum(call[2] > TIMEOUT for call in calls):,} past {TIMEOUT} s; the slowest "
                    f"took {max(call[2] for call in calls):.3f} s, and a bare sleep woke up to "
                    f"{max(soak.pauses):.3f} s late"
                )
        finally:
            soak.stop.set()
        for load in loads:
            load.result()  # no call raised
        soak.kill_clients()
        soak.reconcile()
        soak.reconcile_processes()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rate", type=float, default=200, help="decisions a second")
    parser.add_argument("--calm", type=float, default=2, help="seconds between faults")
    parser.add_argument("--cycles", type=int, default=1)
    main(**vars(parser.parse_args()))
