import os
import random
import uuid

import numba
import pytest

from driftbandit.kernel.background import wait_for_compiler
from tests.live.support import Clock, Postgres, postgres_programs

wait_for_compiler()  # so that a failure can be repeated, here and in subprocesses
os.environ["DRIFTBANDIT_WAIT_FOR_COMPILER"] = "1"


@pytest.fixture(autouse=True)
def seeded(request, monkeypatch):
    """A bandit without a seed gets one from the test's name, so that a failure can be repeated."""
    random.seed(request.node.name)
    monkeypatch.setattr("secrets.randbits", random.getrandbits)  # which a fork seeds afresh


@pytest.fixture(autouse=True)
def own_spool(monkeypatch, tmp_path_factory):
    """No client keeps its calls in the user's folder, or finds those of another test."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.getbasetemp() / uuid.uuid4().hex))


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def uncompiled(monkeypatch):
    """The same code as plain Python, which spares compiling every policy for live use."""
    monkeypatch.setattr(numba.config, "DISABLE_JIT", True)


@pytest.fixture(scope="session")
def postgres():
    if not postgres_programs():
        pytest.skip("PostgreSQL is not installed, so it is not tested")
    yield (server := Postgres())
    server.discard()


@pytest.fixture
def sqlite(tmp_path):
    return f"sqlite:///{tmp_path}/store.db"


@pytest.fixture(params=["sqlite", "postgres"])
def store(request):
    backend = request.getfixturevalue(request.param)
    return backend if request.param == "sqlite" else backend.new_store()
