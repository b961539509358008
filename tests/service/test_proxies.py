"""The client and the webhook, with a proxy in the environment. Each is a mock on loopback."""

import multiprocessing
import os
import socketserver
import threading
from contextlib import contextmanager

import httpx
import pytest

import driftbandit as db
from driftbandit.client.connection import Connection
from driftbandit.network import is_loopback
from driftbandit.service.webhook import Webhook
from tests.service.server import wait_for

ANSWER = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\n{}"
ELSEWHERE = "http://hooks.invalid/secret"  # only a mock proxy is ever asked for it


@pytest.fixture(autouse=True)
def no_other_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@contextmanager
def listening(socks=False):
    """Answers each request itself, and lists their first lines."""
    seen = []

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            if socks:
                self.rfile.read(3)
                self.wfile.write(b"\5\0")
                self.rfile.read(self.rfile.read(5)[-1] + 2)
                self.wfile.write(b"\5\0\0\1" + bytes(6))
            seen.append(self.request.recv(2**16).split(b"\r")[0].decode("latin-1"))
            self.wfile.write(ANSWER)
            self.rfile.read()

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.server_address[1], seen
        finally:
            server.shutdown()


def post(url):
    hook = Webhook(url, retry_seconds=())
    hook.send({"id": "1"})
    wait_for(hook.outcomes.total, 30)
    hook.close()
    return next(hook.outcomes.elements())


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "127.1", "LocalHost"])
@pytest.mark.parametrize("scheme", ["http", "socks5", "socks4"])
def test_nothing_for_this_machine_goes_to_a_proxy(host, scheme, monkeypatch):
    with listening() as (proxy, proxied), listening() as (port, direct):
        monkeypatch.setenv("HTTP_PROXY", f"{scheme}://127.0.0.1:{proxy}")
        assert post(f"http://{host}:{port}/secret") == "delivered"
        assert Connection(f"http://{host}:{port}", "token").ask("GET", "/bandits", 30) == {}
    assert (proxied, len(direct)) == ([], 2)


def test_which_hosts_are_loopback():
    assert all(map(is_loopback, ["127.8.9.1", "::1", "::ffff:127.0.0.1", "app.localhost."]))
    others = ["", "0.0.0.0", "::", "128.0.0.1", "127.0.0.1.example", "127.0.0.1 x", "notlocalhost"]
    assert not any(map(is_loopback, others))


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_another_machine_is_reached_through_the_proxy(scheme, monkeypatch):
    with listening(socks=scheme == "socks5") as (proxy, proxied):
        monkeypatch.setenv("ALL_PROXY", f"{scheme}://127.0.0.1:{proxy}")
        assert post(ELSEWHERE) == "delivered"
        assert Connection(ELSEWHERE, None).ask("GET", "/bandits", 30) == {}
    assert ["/secret" in line for line in proxied] == [True, True]


def test_a_proxy_that_talks_nonsense_counts_as_a_failure(monkeypatch):
    with listening() as (proxy, _):
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{proxy}")
        assert post(ELSEWHERE) == "failed"
        with pytest.raises(db.StoreError, match="did not answer"):
            Connection(ELSEWHERE, None).ask("GET", "/bandits", 30)


def test_a_proxy_that_cannot_be_used_is_refused_at_once_unless_it_is_bypassed(monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "socks4://me:hunter2@127.0.0.1:1")
    for make in (Webhook, db.Client):
        with pytest.raises(db.InputError, match="NO_PROXY") as refusal:
            make(ELSEWHERE)
        assert "hunter2" not in str(refusal.value)
    monkeypatch.setenv("NO_PROXY", "example.com,.invalid")
    db.Client(ELSEWHERE).close()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_looks_up_no_proxy_and_connects_only_if_it_calls(monkeypatch):
    def in_child():
        assert used == []
        assert client._sender.connection.ask("GET", "/bandits", 30) == {}
        assert used == ["Client"]

    with listening() as (proxy, proxied):
        monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{proxy}")
        client, used, real = db.Client(ELSEWHERE), [], httpx.Client
        client._sender.connection.ask("GET", "/bandits", 30)
        monkeypatch.setattr(httpx, "Client", lambda **k: used.append("Client") or real(**k))
        for lookup in ("urllib.request.getproxies", "httpx._utils.getproxies"):
            monkeypatch.setattr(lookup, lambda: used.append("getproxies") or {})
        (child := multiprocessing.get_context("fork").Process(target=in_child)).start()
        child.join()
        client.close()
    assert (child.exitcode, len(proxied)) == (0, 2)
