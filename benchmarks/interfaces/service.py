"""The service over HTTP and OFREP, beside an empty FastAPI route on the same kind of server."""

import asyncio
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import psutil
import uvloop
from uses import USES, arms, both_stores, microseconds
from yardstick import verdict

import driftbandit as db

CONNECTIONS = 32
TOKENS = {"DRIFTBANDIT_ADMIN_TOKEN": "a" * 16, "DRIFTBANDIT_CLIENT_TOKEN": "c" * 16}
FLAG = '{"context": {"targetingKey": "user 17"}}'


@contextmanager
def server(*command, **environment):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    arguments = [sys.executable, "-m", *command, "--port", str(port)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    folder = Path(__file__).parent
    process = subprocess.Popen(arguments, cwd=folder, env=os.environ | environment, **quiet)
    try:
        with httpx.Client(
            base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=99
        ) as client:
            while process.poll() is None:
                try:
                    if client.get("/ready").status_code != 503:
                        break
                except httpx.TransportError:
                    pass
                time.sleep(0.2)
            yield port, client
    finally:
        process.terminate()
        process.wait()


def cpu_seconds(port):
    """Of the server that was started on this port."""
    (process,) = (one for one in psutil.Process().children() if str(port) in one.cmdline())
    return sum(process.cpu_times()[:2])


async def load(port, path, body, requests):
    """Requests a second, the median and 99th percentile of their latency in ms, and CPU in µs."""
    request = (
        f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {len(body)}\r\n"
        f"Authorization: Bearer {TOKENS['DRIFTBANDIT_CLIENT_TOKEN']}\r\n\r\n{body}"
    ).encode()
    waits, end = [], b"}}" if body else b"}"

    async def connection():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for _ in range(requests // CONNECTIONS):
            began = time.perf_counter()
            writer.write(request)
            answer = await reader.readuntil(end)
            waits.append(time.perf_counter() - began)
            assert answer.startswith(b"HTTP/1.1 200"), answer
        writer.close()

    used, began = cpu_seconds(port), time.perf_counter()
    await asyncio.gather(*(connection() for _ in range(CONNECTIONS)))
    rate, cpu = len(waits) / (time.perf_counter() - began), cpu_seconds(port) - used
    return rate, *np.percentile(waits, [50, 99]) * 1000, cpu / len(waits) * 1e6


def megabytes(client):
    lines = client.get("/metrics").text.splitlines()
    return next(float(x.split()[1]) for x in lines if x.startswith("process_resident")) / 2**20


def routes(folder):
    """Durable decisions from 32 connections. CPU is the service's own, for a request."""
    with both_stores(folder) as urls:
        for (kind, url), target in zip(urls.items(), (0.7, 0.6), strict=True):
            with (
                server("uvicorn", "empty:app", "--no-access-log", "--no-proxy-headers") as bare,
                server("driftbandit", "serve", "--store", url, **TOKENS) as (port, client),
            ):
                client.headers["Authorization"] = f"Bearer {TOKENS['DRIFTBANDIT_ADMIN_TOKEN']}"
                client.put("/bandits/one", json={"arms": list("abcde")}).raise_for_status()
                asked = {
                    "empty route": (bare[0], "/empty", ""),
                    "decisions": (port, "/bandits/one/decisions", ""),
                    "OFREP": (port, "/ofrep/v1/evaluate/flags/one", FLAG),
                }
                runs = [[uvloop.run(load(*one, 16_000)) for one in asked.values()] for _ in "123"]
            medians = np.median(runs, axis=0)
            for name, (rate, p50, p99, cpu) in zip(asked, medians, strict=True):
                print(
                    f"{kind:<11}{name:<12} {rate:7,.0f} a second ({rate / medians[0, 0]:.2f})   "
                    f"p50 {p50:.1f} ms   p99 {p99:.1f} ms   CPU {cpu:.0f} µs"
                )
            ratio = medians[1, 0] / medians[0, 0]
            verdict(f"decisions on {kind}, over the empty route's rate", ratio, at_least=target)


def features(folder):
    """Microseconds for one caller's decision and outcome, through the client."""
    rates, store = arms(5), str(folder / "store.db")
    with (
        server("driftbandit", "serve", "--no-auth", "--store", store) as (port, _),
        db.Client(f"http://127.0.0.1:{port}", timeout=60, spool=folder / "spool") as client,
    ):
        print(f"{'':26}{'service':>9}{'local':>9}")
        for number, (name, use) in enumerate(USES.items()):
            handles = {
                decide: client.bandit(f"{decide}{number}", rates, decide=decide, **use.settings)
                for decide in ("service", "local")
            }
            steps = {way: partial(use.step, handle, rates) for way, handle in handles.items()}
            found = microseconds(steps, 150, 3)
            print(f"{name:26}{found['service']:9,.0f}{found['local']:9,.0f}", flush=True)


def bandits(folder, count=10_000):
    """A service that holds many idle bandits."""
    store = str(folder / "store.db")
    with server("driftbandit", "serve", "--no-auth", "--store", store) as (_, client):

        def decide(number):
            began = time.perf_counter()
            client.post(f"/bandits/shop-{number}/decisions").raise_for_status()
            return time.perf_counter() - began

        for number in range(count):
            client.put(f"/bandits/shop-{number}", json={"arms": list("abcde")}).raise_for_status()
            decide(number)
            if (number + 1) % (count // 5) == 0:
                print(f"{megabytes(client):.0f} MB with {number + 1:,} bandits", flush=True)
        for state in ("closed", "open"):
            median = np.median([decide(number) for number in range(100)])
            print(f"{1000 * median:.1f} ms for a decision of a bandit that is {state}")
