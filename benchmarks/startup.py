"""How long a first decision, the service and `compare` take to start, against importing Numba.

python benchmarks/startup.py [--repeats 5]

The target is 4 times, for a decision with an empty cache and for a compare with a full one.
The cache is made read-only, which means nothing to root. So run it as another user.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

DRIFTBANDIT = [sys.executable, "-m", "driftbandit"]
DECIDING = [sys.executable, "-c", "import driftbandit as db; db.Bandit(['a', 'b']).choose()"]
COMPARE = [*DRIFTBANDIT, "compare", "besson-1"]
TWO_POLICIES = ["--policy", "sw-ucb", "--policy", "adswitch"]


def seconds_to_run(command, environment):
    began = time.perf_counter()
    subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def seconds_until_ready(environment, folder):
    command = [*DRIFTBANDIT, "serve", "--port", "0", "--store", str(folder / "store.db")]
    with httpx.Client(trust_env=False, timeout=120) as client:
        began = time.perf_counter()
        with subprocess.Popen(
            command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        ) as server:
            try:
                url = json.loads(server.stderr.readline())["url"]
                while client.get(url + "ready").status_code != 200:
                    time.sleep(0.02)
                return time.perf_counter() - began
            finally:
                server.kill()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    repeats = parser.parse_args().repeats
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        empty, filled = (os.environ | {"NUMBA_CACHE_DIR": str(folder / part)} for part in "ab")
        filling = seconds_to_run([*DRIFTBANDIT, "precompile", "--live-only"], filled)
        print(f"{'precompile --live-only':24}{filling:7.2f} s")
        empty.pop("DRIFTBANDIT_WAIT_FOR_COMPILER", None)
        first = seconds_to_run(DECIDING, empty)
        # The compiler that the decision started is still at work, and the service waits for it.
        print(f"{'ready, empty cache':24}{seconds_until_ready(empty, folder):7.2f} s")
        (folder / "b/driftbandit").chmod(0o555)
        if os.access(folder / "b/driftbandit", os.W_OK):
            print("This user can still write to the cache.")
        other = filled | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "+fxsr"}
        for jobs in "12":
            warm = os.environ | {"NUMBA_CACHE_DIR": str(folder / jobs)}
            seconds = seconds_to_run([*COMPARE, "--jobs", jobs], warm)
            print(f"{f'first compare, {jobs} jobs':24}{seconds:7.2f} s")
        importing = [sys.executable, "-c", "import numba"]
        trials = {
            "import numba": lambda: seconds_to_run(importing, filled),
            "decision, empty cache": lambda: first,
            "decision, precompiled": lambda: seconds_to_run(DECIDING, filled),
            "compare, two policies": lambda: seconds_to_run([*COMPARE, *TWO_POLICIES], warm),
            "compare, the defaults": lambda: seconds_to_run(COMPARE, warm),
            "ready, precompiled": lambda: seconds_until_ready(filled, folder),
            "ready, other processor": lambda: seconds_until_ready(other, folder),
        }
        rounds = [[trial() for trial in trials.values()] for _ in range(repeats)]
        medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
        for label, seconds in zip(trials, medians, strict=True):
            print(f"{label:24}{seconds:7.2f} s{seconds / medians[0]:6.1f}×")


if __name__ == "__main__":
    main()
