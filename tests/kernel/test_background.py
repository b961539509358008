import math
import os
import subprocess
import sys
import time

import numba
import numpy as np
import pytest

from driftbandit.kernel import compiled, pack, unpack
from driftbandit.kernel.background import _interpret
from driftbandit.kernel.packing import part
from driftbandit.kernel.state import snapshot
from driftbandit.policies.learner import Problem
from driftbandit.policies.loading import load_policy
from driftbandit.policies.running import _select, _update

pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="about compiling")

PROGRAM = """
import os, sys, time
from driftbandit.kernel import background, backlog, pack
from driftbandit.kernel.cache import on_compile
from driftbandit.policies.learner import Problem
from driftbandit.policies.loading import load_policy
from driftbandit.policies.running import _select

with open("runs", "a") as runs:
    runs.write("x")
exec(sys.argv[1])
compiles, starts, start = [], [], backlog._start
backlog._start = lambda lock: starts.append(start(lock))
with on_compile(lambda: compiles.append(1)):
    learner = pack(load_policy("uniform").build(Problem(5, 100, 1)))
    select = background.compiled(_select, learner)
    arms = [select(learner)]
    began = "plain" if hasattr(select, "__func__") and not compiles else "native"
    if "fork" in sys.argv and os.fork():
        os._exit(os.wait()[1])
    while "stay" in sys.argv and hasattr(background.compiled(_select, learner), "__func__"):
        time.sleep(0.1)
        select(pack(load_policy("uniform").build(Problem(5, 100, 2))))
    arms += [select(learner) for _ in range(9)]
print(began, "compiled" if compiles else "spared", len(starts), *arms, sep=",", flush=True)
"""


@pytest.fixture
def launch(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    environment.pop("DRIFTBANDIT_WAIT_FOR_COMPILER", None)

    def launch(setup="", *options):
        command = [sys.executable, "program.py", setup, *options]
        return subprocess.Popen(
            command, cwd=tmp_path, env=environment, text=True, stdout=subprocess.PIPE
        )

    return launch


def report(process):
    began, compiled_here, starts, *arms = process.communicate(timeout=120)[0].strip().split(",")
    plain = load_policy("uniform").build(Problem(5, 100, 1))
    assert list(map(int, arms)) == [plain.select() for _ in range(10)]
    return began, compiled_here, int(starts)


def test_workers_share_one_compiler_and_go_on_with_their_state(launch, tmp_path):
    workers = [launch("", "stay"), launch("", "stay"), launch("", "stay", "fork")]
    began, compiled_here, starts = zip(*map(report, workers), strict=True)
    assert ("plain" in began, set(compiled_here), sum(starts)) == (True, {"spared"}, 1)
    assert (tmp_path / "runs").read_text() == "xxx"  # the compiler did not run the program


def test_a_short_script_fills_the_cache_for_the_next(launch, tmp_path):
    assert report(launch()) == ("plain", "spared", 1)
    deadline = time.monotonic() + 120
    while any(tmp_path.rglob("*.entry")) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert report(launch()) == ("native", "spared", 0)


@pytest.mark.parametrize(
    "setup",
    [
        "background.wait_for_compiler()",
        "sys.frozen = True",
        "backlog.disk.is_writable = lambda folder: False; backlog.disk.write = lambda *_: None",
    ],
)
def test_it_waits_if_asked_to_or_if_no_other_process_can_help(launch, setup):
    assert report(launch(setup)) == ("native", "compiled", 0)


def test_it_compiles_for_itself_if_the_compiler_keeps_failing(launch):
    assert report(launch("backlog._PROGRAM = 'exit(1)'", "stay")) == ("plain", "compiled", 2)


def test_plain_and_compiled_calls_can_alternate_on_one_state():
    policy = load_policy("glr-klucb")  # which replaces its arrays as they fill
    mixed, plain = pack(policy.build(Problem(2, 9000, 1))), policy.build(Problem(2, 9000, 1))
    select, update = compiled(_select, mixed), compiled(_update, mixed, 0, 0.0)
    for round in range(400):
        is_native = round // 50 % 2
        arm = select(mixed) if is_native else _interpret(_select, (mixed,))
        assert (arm, type(arm)) == (plain.select(), int)
        plain.update(arm, reward := math.sqrt(round / 400))
        update(mixed, arm, reward) if is_native else _interpret(_update, (mixed, arm, reward))
    ours, theirs = snapshot(mixed), snapshot(plain)
    assert [name for name in theirs if ours[name].shape != theirs[name].shape] == []
    assert (unpack(mixed).rounds, unpack(mixed).rng.position) == (400, plain.rng.position)


def test_a_part_is_shared_within_a_plain_call_and_a_failed_call_changes_nothing():
    def draw_twice(learner, rng, out):
        out[:] = learner.rng.uniform(), rng.uniform()
        return 1 / len(out[learner.rng.position :])

    learner, out = pack(load_policy("uniform").build(Problem(2, 9, 1))), np.zeros(2)
    with pytest.raises(ZeroDivisionError):  # only if both draws were from one stream
        _interpret(draw_twice, (learner, part(learner, "rng"), out))
    assert (unpack(learner).rng.position, out.tolist()) == (0, [0.0, 0.0])
