"""The real server: starting, stopping, failing, and facing a fuzzer."""

import itertools
import re
import resource
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import httpx

from driftbandit.live.opening import read_store
from tests.service.server import Server, wait_for

SHOP = "/bandits/shop"


def test_it_starts_unconfigured_and_finishes_its_requests_before_stopping():
    with Server(None) as server, ThreadPoolExecutor() as threads:
        store = Path(server.folder.name) / "driftbandit.db"
        assert server.url.startswith("http://127.0.0.1:")
        server.client.put(SHOP, json={"arms": ["a", "b"]})
        with closing(sqlite3.connect(store, isolation_level=None)) as holder:
            holder.execute("BEGIN IMMEDIATE")
            in_flight = threads.submit(server.client.post, f"{SHOP}/decisions")
            time.sleep(1.5)
            server.process.send_signal(signal.SIGTERM)
            time.sleep(0.5)
            assert not in_flight.done()
        decision = in_flight.result().json()
        assert server.process.wait(60) == 0
        assert [row[0] for row in read_store(store, "shop")[2][1]] == [decision["id"]]
        changes = [(x["method"], x["path"], x["status"]) for x in server.lines() if "path" in x]
        assert changes == [("PUT", SHOP, 201)]


def test_replicas_outlive_a_kill_and_a_database_crash(postgres):
    store, stop, numbers = postgres.new_store(), threading.Event(), itertools.count()
    decided, rewarded, statuses = [], [], set()

    def until_answered(path, **request):
        """Like a real client: retry, on the other replica, with the same key."""
        for turn in itertools.count(next(numbers)):
            try:
                answer = replicas[turn % len(replicas)].client.post(SHOP + path, **request)
            except httpx.TransportError:
                continue
            statuses.add(answer.status_code)
            if answer.status_code != 503:
                return answer.raise_for_status().json()
            time.sleep(0.05)

    def load():
        while not stop.is_set():
            made = until_answered("/decisions", headers={"Idempotency-Key": str(next(numbers))})
            decided.append(made["id"])
            until_answered("/rewards", json={"id": made["id"], "reward": made["arm"] == "a"})
            rewarded.append(made["id"])

    def progress():
        goal = len(rewarded) + 60
        wait_for(lambda: len(rewarded) >= goal, 60)

    with Server(store) as one, Server(store) as other, ThreadPoolExecutor(6) as threads:
        replicas = [one, other]
        one.client.put(SHOP, json={"arms": ["a", "b"]})
        clients = [threads.submit(load) for _ in range(6)]
        try:
            progress()
            other.process.kill()
            progress()
            with Server(store) as third:
                replicas.append(third)
                postgres.crash()
                try:
                    assert one.client.post(f"{SHOP}/decisions").status_code == 503
                    assert one.client.get("/ready").status_code == 503
                    assert one.client.get("/health").status_code == 200
                finally:
                    postgres.start()
                progress()
                stop.set()
                for client in clients:
                    client.result()
                stats = one.client.get(SHOP).json()
                assert stats == third.client.get(SHOP).json()
        finally:
            stop.set()
    assert statuses <= {200, 503}
    assert stats["decisions"] == stats["rewards"] == len(set(decided)) == len(rewarded)
    assert sorted(row[0] for row in read_store(store, "shop")[2][1]) == sorted(decided)


def test_schemathesis_finds_no_server_error(sqlite, tmp_path):
    # Most requests go to a bandit that exists, and it is not deleted under them.
    (tmp_path / "schemathesis.toml").write_text('[parameters]\n"path.name" = "shop"\n')
    with Server(sqlite) as server:
        server.client.put(SHOP, json={"arms": ["a", "b"], "sticky_for": 5})
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{server.url}/openapi.json",
        ]
        command += ["--checks", "not_a_server_error,response_schema_conformance", "--seed", "0"]
        command += ["--max-examples", "15", "--phases", "examples,coverage,fuzzing"]
        command += ["--exclude-name", "DELETE /bandits/{name}", "--request-timeout", "120"]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout[-4000:]
        assert server.client.get(SHOP).json()["decisions"] > 0
        assert [line for line in server.lines() if line["level"] == "error"] == []


def test_it_raises_a_low_limit_on_open_files(sqlite):
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limit[1]))
    try:
        server = Server(sqlite)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limit)
    with server, ExitStack() as callers:
        for _ in range(300):
            callers.enter_context(
                socket.create_connection(("127.0.0.1", httpx.URL(server.url).port))
            )
        assert server.client.put(SHOP, json={"arms": ["a"]}).status_code == 201


def test_the_image_keeps_its_store_in_a_volume_that_its_user_owns():
    image = (Path(__file__).parents[2] / "Dockerfile").read_text()
    folder = re.findall(r"^WORKDIR (.+)", image, re.MULTILINE)[-1]
    # Docker discards what is done to a volume's folder after it is declared.
    assert image.index(f"-o driftbandit {folder}") < image.index(f"\nVOLUME {folder}\n")
