"""Runs the service: its socket, its log, and stopping in bounded time."""

import logging
import os
import shlex
import signal
import socket
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from types import FrameType
from urllib.parse import quote

import uvicorn

from driftbandit.errors import InputError
from driftbandit.network import is_loopback
from driftbandit.service.alerts import Alerts
from driftbandit.service.app import build_app
from driftbandit.service.guard import origin_of
from driftbandit.service.json_log import JsonLines
from driftbandit.service.pool import MAX_OPEN, REQUEST_SECONDS, BanditPool, log
from driftbandit.service.tokens import Tokens, tokens_of

# A proxy must be the one to close an idle connection, or it may send a request down a closed one.
# They commonly keep it for 60 to 600 seconds.
KEEP_ALIVE_SECONDS = 620
STOP_SECONDS = 15.0


def serve(
    store: str,
    address: str,
    port: int,
    tokens: Tokens | None,
    durability: str | None,
    verbose: bool,
    max_open: int = MAX_OPEN,
    webhook: str | None = None,
    no_auth: bool = False,
    sites: Iterable[str] = (),
) -> None:
    """Without `tokens`, it uses the store's own."""
    if no_auth and not is_loopback(address):
        raise InputError(f"--no-auth is for loopback only, and --host {address} is open to others.")
    if no_auth and tokens:
        raise InputError(
            "--no-auth would ignore DRIFTBANDIT_ADMIN_TOKEN and DRIFTBANDIT_CLIENT_TOKEN. Unset "
            "them, or leave it out."
        )
    origins = list(map(origin_of, sites))
    alerts = Alerts()
    if webhook is not None:
        from driftbandit.service.webhook import Webhook  # HTTPX is slow to import

        alerts.webhook = Webhook(webhook)
    listener = listen(address, port)
    pool = BanditPool(store, durability, max_open, alerts)
    tokens = None if no_auth else tokens or tokens_of(store)
    app = build_app(pool, tokens, alerts, origins)
    _allow_more_files()
    (handler := logging.StreamHandler()).setFormatter(JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    log.setLevel(logging.DEBUG if verbose else logging.INFO)
    # A thread that compiles a policy must not keep the others waiting for the interpreter.
    sys.setswitchinterval(0.0005)
    server = _Server(
        uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            ws="none",
            proxy_headers=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=int(REQUEST_SECONDS) + 1,
        )
    )
    signal.signal(signal.SIGTERM, server.handle_exit)  # Uvicorn does so only once it runs
    place = f"[{address}]" if ":" in address else address
    port = listener.getsockname()[1]
    here = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}.get(place, place)
    print(_welcome(f"http://{here}:{port}", tokens), flush=True)  # the log must hold no token
    log.info("listening", extra={"url": f"http://{place}:{port}/"})
    server.run([listener])
    if not pool.compiled:  # Python can crash if it shuts down under a thread that is compiling
        os._exit(0 if server.started else 1)


def listen(address: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        bound = socket.create_server((address, port), family=family, backlog=2048)
    except OSError as error:
        raise InputError(f"Cannot listen on {address}, port {port}: {error}.") from None
    # asyncio sets TCP_NODELAY only on sockets that say they are TCP. Without it, each answer
    # waits 40 ms for the acknowledgement of its headers.
    return socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP, bound.detach())


def _welcome(url: str, tokens: Tokens | None) -> str:
    if tokens is None:
        return f"Serving {url}/ to every program on this machine. Put no proxy in front of it."
    if tokens.kept_in is None:
        return f"Serving {url}/ with DRIFTBANDIT_ADMIN_TOKEN and DRIFTBANDIT_CLIENT_TOKEN."
    admin = tokens.admin.split()[0]
    return f"""
The dashboard:

    {url}/#token={quote(admin, safe="")}

For db.Client and curl, copy this to another terminal:

    export DRIFTBANDIT_TOKEN={shlex.quote(admin)}
    curl {url}/bandits -H {shlex.quote(f"Authorization: Bearer {admin}")}

That is the admin token. Give applications the client token, which cannot read or change a bandit.
Both are kept in {tokens.kept_in}
"""


def _allow_more_files() -> None:
    """Each open bandit and each caller needs some, and the usual limit is 256 or 1,024."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        for wanted in (10_240, hard):  # macOS refuses more than the first
            if 0 <= soft < wanted:
                with suppress(ValueError, OSError):
                    resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


class _Server(uvicorn.Server):
    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Uvicorn's own would raise the signal again at the end, and so never exit with 0."""
        if self.should_exit:
            if sig == signal.SIGINT:  # a second Ctrl-C
                os._exit(1)
            return
        self.should_exit = True
        (timer := threading.Timer(STOP_SECONDS, _give_up)).daemon = True
        timer.start()


def _give_up() -> None:
    """No answered request is lost: each was committed first."""
    log.error("stopped without finishing", extra={"seconds": STOP_SECONDS})
    os._exit(1)
