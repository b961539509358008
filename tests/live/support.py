"""A clock to set by hand, throwaway PostgreSQL and PgBouncer servers, and simple traffic."""

import heapq
import os
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg

from driftbandit.kernel import unpack

HOUR, DAY = 3600, 86_400


class Clock:
    def __init__(self):
        self.now = 1_800_000_000.0

    def __call__(self):
        return self.now


def play(bandit, pays, rounds, context=None, **request):
    """Reward each decision at once with `pays(arm)`, and give the decisions."""
    made = []
    for _ in range(rounds):
        made.append(bandit.choose(context, **request))
        bandit.reward(made[-1].id, pays(made[-1].arm))
    return made


def convert(bandit, clock, rate, delay, visits, step=1, zeros=False, look=None, seed=0):
    """A visit every `step` seconds, which converts with chance `rate(arm, time)`.

    The outcome is reported `delay(rng, arm, time)` later, in a later call if need be, and a zero
    only with `zeros`. `look` is called 40 times.
    """
    rng, coming = vars(clock).setdefault("traffic", (random.Random(seed), []))
    made = []
    for visit in range(1, visits + 1):
        time = clock.now + step
        while coming and coming[0][0] <= time:
            clock.now, id, paid = heapq.heappop(coming)
            bandit.reward(id, paid)
        clock.now = time
        made.append(decision := bandit.choose())
        if (paid := rng.random() < rate(decision.arm, time)) or zeros:
            heapq.heappush(coming, (time + delay(rng, decision.arm, time), decision.id, paid))
        if look and visit % (visits // 40) == 0:
            look()
    return made


def learner_of(bandit):
    """The policy's own state, as a plain object."""
    return unpack(bandit._journal.state.learning.pool.learner.packed).learner


def share(decisions, arm):
    return sum(decision.arm == arm for decision in decisions) / len(decisions)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return result


@contextmanager
def frozen(*processes):
    """Stops the processes with these ids, which the caller started, until the block ends."""
    try:
        _signal(processes, signal.SIGSTOP)
        yield
    finally:
        _signal(processes, signal.SIGCONT)


def _signal(processes, number):
    for process in processes:
        with suppress(ProcessLookupError):
            os.kill(process, number)


def pgbouncer_program():
    return shutil.which("pgbouncer", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")


def postgres_programs():
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=0
    )
    return found and Path(found).resolve().parent


class Postgres:
    """Its folder is in /tmp, since the server's user may not reach the tests' own."""

    def __init__(self):
        self.folder, self.port = (
            Path(tempfile.mkdtemp(prefix="driftbandit-pg-", dir="/tmp")),
            free_port(),
        )
        self.user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run("initdb", "--username=test", "--auth=trust", "--no-sync", "--encoding=UTF8")
        self.start()

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k ''"
        self._run("pg_ctl", "start", "-w", "-o", options, "-l", self.folder / "log")

    def crash(self):
        self._run("pg_ctl", "stop", "-w", "-m", "immediate")

    def new_store(self):
        url, name = f"postgresql://test@127.0.0.1:{self.port}", f"test_{uuid.uuid4().hex}"
        with psycopg.connect(f"{url}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{url}/{name}"

    @contextmanager
    def frozen(self):
        """The server and all its backends keep their sockets open, and answer nothing."""
        server = int((self.folder / "data/postmaster.pid").read_text().split()[0])
        with psycopg.connect(f"postgresql://test@127.0.0.1:{self.port}/postgres") as connection:
            connection.execute("SELECT 1")
            with frozen(server):  # first, so that it starts no more backends
                others = "SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()"
                with frozen(*(pid for (pid,) in connection.execute(others))):
                    yield

    @contextmanager
    def pgbouncer(self, store, sessions=3):
        """The store's URL through a pooler in transaction mode, which rotates its sessions."""
        port, settings = free_port(), self.folder / "pgbouncer.ini"
        (self.folder / "users").write_text('"test" ""\n')
        settings.write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port}\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = trust\nauth_file = {self.folder / 'users'}\n"
            f"pool_mode = transaction\ndefault_pool_size = {sessions}\nserver_round_robin = 1\n"
            "server_login_retry = 1\n"
        )

        def listening():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        command = [pgbouncer_program(), "--quiet", settings]
        with subprocess.Popen(command, user=self.user, cwd="/") as process:
            try:
                wait_for(listening, 30)
                yield store.replace(f":{self.port}/", f":{port}/")
            finally:
                process.kill()

    def discard(self):
        self.crash()
        shutil.rmtree(self.folder)

    def _run(self, program, *arguments):
        command = [postgres_programs() / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, check=True, user=self.user, cwd="/", stdout=subprocess.DEVNULL)
