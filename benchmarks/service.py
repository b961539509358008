"""Durable decisions from 32 connections, beside an empty FastAPI route on the same kind of server.

Beside the rates it gives the server's CPU time for a request, which other jobs disturb less.

python benchmarks/service.py [--store URL] [--decisions 1000000]
"""

import argparse
import asyncio
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
import psutil
import uvloop
from fastapi import FastAPI

CONNECTIONS = 32
TOKENS = {"DRIFTBANDIT_ADMIN_TOKEN": "a" * 16, "DRIFTBANDIT_CLIENT_TOKEN": "c" * 16}
empty = FastAPI()


@empty.post("/empty")
async def nothing():
    return {}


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


def main(store, decisions):
    bandit = f"/bandits/benchmark-{uuid.uuid4().hex[:8]}"
    with (
        server("uvicorn", "service:empty", "--no-access-log", "--no-proxy-headers") as (bare, _),
        server("driftbandit", "serve", "--store", store, **TOKENS) as (port, client),
    ):
        client.headers["Authorization"] = f"Bearer {TOKENS['DRIFTBANDIT_ADMIN_TOKEN']}"
        client.put(bandit, json={"arms": list("abcde")}).raise_for_status()
        flag = bandit.replace("/bandits", "/ofrep/v1/evaluate/flags")
        routes = {
            "empty route": (bare, "/empty", ""),
            "decisions": (port, f"{bandit}/decisions", ""),
            "OFREP": (port, flag, '{"context": {"targetingKey": "user 17"}}'),
        }
        runs = [[uvloop.run(load(*route, 16_000)) for route in routes.values()] for _ in range(3)]
        medians = np.median(runs, axis=0)
        for name, (rate, p50, p99, cpu) in zip(routes, medians, strict=True):
            print(
                f"{name:<12} {rate:7,.0f} a second ({rate / medians[0, 0]:.2f})   "
                f"p50 {p50:.1f} ms   p99 {p99:.1f} ms   "
                f"CPU {cpu:.0f} µs ({medians[0, 3] / cpu:.2f})"
            )
        print("The target for decisions is 0.7 on SQLite, and 0.6 on PostgreSQL.")
        batch = json.dumps({"requests": [{}] * 1000})
        began = time.perf_counter()
        for fifth in range(1, 6):
            for _ in range(decisions // 5000):
                headers = {"Content-Type": "application/json"}
                client.post(
                    f"{bandit}/decisions/batch", content=batch, headers=headers
                ).raise_for_status()
            print(
                f"{megabytes(client):.0f} MB after {fifth * decisions // 5:,} more, never rewarded"
            )
        print(f"{decisions / (time.perf_counter() - began):,.0f} a second in batches of 1,000")
        client.delete(bandit)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        parser = argparse.ArgumentParser(description=__doc__)
        parser.add_argument("--store", default=f"sqlite:///{folder}/store.db")
        parser.add_argument("--decisions", type=int, default=1_000_000)
        main(**vars(parser.parse_args()))
