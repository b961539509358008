"""The service on a free loopback port: as a real process, or in a thread."""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

import httpx
import uvicorn
from fastapi.responses import HTMLResponse

from driftbandit.service.app import build_app
from driftbandit.service.pool import BanditPool
from driftbandit.service.server import listen
from tests.live.support import wait_for

__all__ = ["Server", "ServerThread", "wait_for"]


class Server:
    """It asks for no token, unless `auth` is true or the environment gives it some."""

    def __init__(self, store, *options, auth=False, **environment):
        if not (auth or "DRIFTBANDIT_ADMIN_TOKEN" in environment):
            options = ("--no-auth", *options)
        self.folder = tempfile.TemporaryDirectory()
        self.log = Path(self.folder.name) / "log"
        command = [sys.executable, "-m", "driftbandit", "serve", "--port", "0", *options]
        self.printed = self.log.with_name("printed")
        with self.log.open("w") as log, self.printed.open("w") as printed:
            self.process = subprocess.Popen(
                command + (["--store", store] if store else []),
                stdout=printed,
                stderr=log,
                cwd=self.folder.name,
                env=os.environ | environment,
            )

    def __enter__(self):
        try:
            self.url = wait_for(self.lines)[0]["url"].rstrip("/")
            self.client = httpx.Client(base_url=self.url, trust_env=False, timeout=120)
            wait_for(self._is_ready)
        except BaseException:
            self.process.kill()
            print(self.log.read_text())
            raise
        return self

    def __exit__(self, *_):
        self.client.close()
        self.process.kill()
        self.process.wait()
        self.folder.cleanup()

    def _is_ready(self):
        assert "Traceback" not in self.log.read_text()
        return self.client.get("/ready").status_code == 200

    def lines(self):
        return [json.loads(line) for line in self.log.read_text().split("\n")[:-1]]


class ServerThread:
    """The service inside this process, behind a switch that makes it fail in chosen ways.

    `fault` may be "503" (nothing is done), "lost" (all is done, and the answer is an error page),
    "late" (all is done, and the answer waits for the fault to end) or "page" (200, but not JSON).
    """

    def __init__(self, store, tokens=None, origins=()):
        self.store, self.fault, self.paths = str(store), None, []
        self.pool = BanditPool(self.store)
        self.app = build_app(self.pool, tokens, origins=origins)
        self.listener = listen("127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        self.server = uvicorn.Server(uvicorn.Config(self, log_config=None, interface="asgi3"))
        self.thread = threading.Thread(target=self.server.run, args=[[self.listener]], daemon=True)

    def __enter__(self):
        self.thread.start()
        wait_for(lambda: self.pool.compiled)
        return self

    def __exit__(self, *_):
        self.fault, self.server.should_exit = None, True
        self.thread.join()

    @contextmanager
    def failing(self, fault):
        self.fault = fault
        try:
            yield
        finally:
            self.fault = None

    async def __call__(self, scope, receive, send):
        async def held(message):
            while self.fault == "late":
                await asyncio.sleep(0.01)
            if fault == "late":
                await send(message)

        self.paths.append(scope.get("path"))
        fault = self.fault if scope["type"] == "http" else None
        if fault in (None, "lost", "late"):
            await self.app(scope, receive, held if fault else send)
        if status := {"503": 503, "lost": 502, "page": 200}.get(fault):
            await HTMLResponse("<h1>Sorry</h1>", status)(scope, receive, send)
