import asyncio
import inspect
import uuid
from types import SimpleNamespace

import pytest

import driftbandit as db
from tests.service.server import ServerThread


@pytest.fixture(scope="package")
def service(tmp_path_factory):
    with ServerThread(tmp_path_factory.mktemp("service") / "store.db") as server:
        yield server


@pytest.fixture
def name():
    return uuid.uuid4().hex


class Awaited:
    """An asynchronous client or bandit that can be used like the plain one."""

    def __init__(self, target, runner):
        self._target, self._runner = target, runner

    def __getattr__(self, name):
        found = getattr(self._target, name)
        if callable(found):
            return lambda *args, **kwargs: self._result(found(*args, **kwargs))
        return self._result(found) if inspect.isawaitable(found) else found

    def _result(self, coroutine):
        result = self._runner.run(coroutine)
        return Awaited(result, self._runner) if hasattr(result, "choose") else result


@pytest.fixture(params=["Client", "AsyncClient"])
def connect(request):
    """Makes clients of either kind. By default they wait long, since the machine may be busy."""
    clients = []

    def connect(url, timeout=60, **options):
        client = getattr(db, request.param)(url, timeout=timeout, **options)
        clients.append(client if request.param == "Client" else Awaited(client, runner))
        return clients[-1]

    with asyncio.Runner() as runner:
        yield connect
        for client in clients:
            client.close(timeout=0.01)


@pytest.fixture(params=["library", "service"])
def client(request, service, connect):
    if request.param == "service":
        return connect(service.url)
    return SimpleNamespace(
        bandit=lambda name, arms=None, policy=None, **options: db.Bandit(
            arms, policy, store=service.store, name=name, **options
        ),
        flush=lambda: None,
    )
