"""The commands, on small and large inputs. All use every core."""

import subprocess
import sys
import time

import duckdb
from distributed import Client
from yardstick import verdict

import driftbandit as db

MEASURE = """
import resource, sys, time, duckdb
from driftbandit.logs.diagnosis import diagnose
began = time.perf_counter(), time.process_time()
{job}
print(time.perf_counter() - began[0], time.process_time() - began[1])
unit = 1 if sys.platform == "darwin" else 1024
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit)
"""
LOAD = "duckdb.execute('CREATE TABLE log AS FROM read_csv(?)', sys.argv[1:])"
DIAGNOSE = "assert diagnose(sys.argv[1]).leader_changes"


def write_log(path, rows):
    """Five arms, of which one turns best halfway. The rows are in no order."""
    duckdb.execute(
        f"""SET enable_progress_bar = false; COPY (
            SELECT TIMESTAMP '2024-01-01' + to_seconds(second) AS timestamp, 'arm ' || arm AS arm,
                (random() < if(arm = 0 AND second > 15e6, 0.3, 0.1 + arm / 50))::INT AS reward,
                0.2 AS probability
            FROM (SELECT (random() * 3e7)::INT AS second, range % 5 AS arm FROM range({rows}))
        ) TO '{path}'"""
    )


def measure(job, path):
    """Seconds, processor seconds and peak bytes, in a process of its own."""
    output = subprocess.check_output([sys.executable, "-c", MEASURE.format(job=job), path])
    return [float(word) for word in output.split()[-3:]]


def diagnose(folder, rows=10**7):
    write_log(large := folder / "large.csv", rows)
    write_log(small := folder / "small.csv", rows // 10)
    load, whole, tenth = measure(LOAD, large), measure(DIAGNOSE, large), measure(DIAGNOSE, small)
    verdict(f"diagnose over DuckDB's load, {rows:,} rows", whole[0] / load[0], at_most=5)
    print(
        f"    {whole[0]:.1f} against {load[0]:.1f} s; {whole[1]:.1f} against {load[1]:.1f} s of CPU"
    )
    verdict("its peak memory in GB", whole[2] / 1e9, at_most=2)
    verdict("ten times the rows", whole[0] / tenth[0], at_most=12)
    print(f"    in CPU time, {whole[1] / tenth[1]:.1f}")


def seconds(*arguments):
    """Of the second run, when all is compiled."""
    for _ in range(2):
        began = time.perf_counter()
        subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - began


def others(folder):
    """Seconds for the whole command, on a usual input and on ten times as much."""
    logs, page = [folder / "usual.csv", folder / "large.csv"], ["--report", folder / "page.html"]
    for path, rows in zip(logs, (10**5, 10**6), strict=True):
        write_log(path, rows)
    commands = {
        "diagnose, with a report": [["diagnose", log, *page] for log in logs],
        "replay": [["replay", log] for log in logs],
        "compare a table": [["compare", "besson-1", "--horizon", n] for n in (5000, 50_000)],
        "compare on traffic": [
            ["compare", "nightly-orders", "--runs", 4, "--horizon", n] for n in (10**5, 10**6)
        ],
    }
    print(f"{'import numba':26}{seconds('-c', 'import numba'):6.1f} s")
    for name, sizes in commands.items():
        usual, large = (seconds("-m", "driftbandit", *command) for command in sizes)
        print(f"{name:26}{usual:6.1f} s{large:6.1f} s", flush=True)


def sweep(folder, workers=2):
    """Wall time over the time that the cells spend playing, on threads and on Dask."""
    plan = {"scenarios": [{"name": "switching", "seed": list(range(12))}], "policies": "d-thompson"}
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with Client(n_workers=workers, **options) as dask:
        places = {"threads": {"jobs": workers}, "Dask": {"executor": dask.get_executor(pure=False)}}
        for name, place in places.items():
            for horizon in (1000, 10**6):  # the first pass lets every worker load its code
                began, kept = time.perf_counter(), folder / f"{name}{horizon}"
                found = db.sweep(plan | {"horizons": horizon, "runs": 8}, kept, **place)
            wall, playing = time.perf_counter() - began, found.measured.values()
            ratio = wall * workers / sum(measured.seconds for measured in playing)
            verdict(f"a sweep over its playing, on {name}", ratio, at_most=1.1)
