"""Decisions and rewards from 32 callers at once: the clients, beside one HTTPX request a call."""

import asyncio
import statistics
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
from service import server
from yardstick import verdict

import driftbandit as db

CALLERS, ARMS = 32, list("abcde")
SPOOL = tempfile.TemporaryDirectory()
TLS = httpx.create_ssl_context()  # unused, but slow to make for each connection


def in_threads(one_round, seconds):
    def caller(number):
        rounds = 0
        while time.monotonic() < end:
            one_round(number)
            rounds += 1
        return rounds

    end = time.monotonic() + seconds
    with ThreadPoolExecutor(CALLERS) as threads:
        return sum(threads.map(caller, range(CALLERS)))


def one_request_a_call(url, name, seconds):
    """A connection for each thread. One shared pool, or HTTPX's AsyncClient, is slower."""

    def one_round(caller):
        made = (http := connections[caller]).post("decisions").json()
        http.post("rewards", json={"id": made["id"], "reward": 1}).raise_for_status()

    options = {"base_url": f"{url}/bandits/{name}", "trust_env": False, "verify": TLS}
    with ExitStack() as stack:
        connections = [stack.enter_context(httpx.Client(**options)) for _ in range(CALLERS)]
        return in_threads(one_round, seconds)


def client_threads(url, name, seconds):
    with db.Client(url, timeout=10, spool=SPOOL.name) as client:
        bandit = client.bandit(name)
        rounds = in_threads(lambda _: bandit.reward(bandit.choose().id, 1), seconds)
    assert client.counts.local == 0
    return rounds


def client_tasks(url, name, seconds):
    async def caller(bandit, end):
        rounds = 0
        while time.monotonic() < end:
            await bandit.reward((await bandit.choose()).id, 1)
            rounds += 1
        return rounds

    async def main():
        async with db.AsyncClient(url, timeout=10, spool=SPOOL.name) as client:
            bandit, end = await client.bandit(name), time.monotonic() + seconds
            rounds = sum(await asyncio.gather(*(caller(bandit, end) for _ in range(CALLERS))))
        assert client.counts.local == 0
        return rounds

    return asyncio.run(main())


def callers(folder, seconds=3):
    store = str(folder / "store.db")
    with server("driftbandit", "serve", "--no-auth", "--store", store) as (port, admin):

        def rate(way):
            path = f"/bandits/{(name := uuid.uuid4().hex)}"
            admin.put(path, json={"arms": ARMS}).raise_for_status()
            began = time.perf_counter()
            rounds = way(f"http://127.0.0.1:{port}", name, seconds)
            spent = time.perf_counter() - began
            assert admin.get(path).json()["rewards"] == rounds
            admin.delete(path)
            return rounds / spent

        ways = {
            "one request a call": one_request_a_call,
            "Client": client_threads,
            "AsyncClient": client_tasks,
        }
        runs = [[rate(way) for way in ways.values()] for _ in range(3)]
        medians = [statistics.median(rates) for rates in zip(*runs, strict=True)]
        for label, median in zip(ways, medians, strict=True):
            print(
                f"{label:<19}{median:7,.0f} rewarded decisions a second{median / medians[0]:6.1f}×"
            )
        verdict("Client, over one request a call", medians[1] / medians[0], at_least=3)
