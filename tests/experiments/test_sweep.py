import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import numpy as np
import pytest

import driftbandit as db
from driftbandit.cli.app import main
from driftbandit.experiments.sweep.cell import Measured
from driftbandit.experiments.sweep.findings import Findings
from driftbandit.experiments.sweep.plan import plan_cells

ARCHIVE = Path(__file__).parent / "sweep-format-1"
PLAN = {
    "runs": 4,
    "horizons": [500, 1000],
    "scenarios": ["besson-1", {"name": "switching", "arms": [2, 3]}],
    "policies": ["ucb", {"name": "sw-ucb", "window": [10, 100]}],
}


def stamps(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.iterdir()}


def test_cells_hold_what_simulate_gives(tmp_path):
    frame = db.sweep(PLAN, tmp_path).to_frame()
    assert len(frame) == 18
    direct = db.simulate(db.scenario("besson-1", horizon=500), "ucb", runs=4)[0]
    rows = duckdb.sql(
        f"""SELECT regret, parameters, seed, driftbandit_version FROM '{tmp_path}/*.parquet'
        WHERE scenario = 'besson-1' AND horizon = 500 AND policy = 'ucb' ORDER BY run"""
    ).fetchall()
    assert [row[0] for row in rows] == direct.regrets.tolist()
    assert rows[0][1:] == (json.dumps({"exploration": 2.0}), 0, db.__version__)


def test_an_interrupted_sweep_resumes(tmp_path):
    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    long = PLAN | {"runs": 100}
    with pytest.raises(KeyboardInterrupt):
        db.sweep(long, tmp_path / "a[1]", jobs=1, progress=interrupt)
    before = stamps(tmp_path / "a[1]")
    resumed = db.sweep(long, tmp_path / "a[1]")
    assert 0 < resumed.reused == len(before) < 18
    assert before.items() <= stamps(tmp_path / "a[1]").items()
    assert resumed.to_frame().equals(db.sweep(long, tmp_path / "b").to_frame())


def test_only_changed_or_damaged_cells_run_again(tmp_path):
    table, plan, cells = tmp_path / "rates.csv", tmp_path / "plan.toml", tmp_path / "cells"
    table.write_text("day,pulls,a,b\n1,100,0.2,0.6\n")
    plan.write_text('scenarios = ["rates.csv", "besson-1"]\npolicies = ["ucb"]')
    db.sweep(plan, cells)
    plan.write_text('policies = ["uniform", "UCB"]\nscenarios = ["besson-1", "rates.csv"]')
    assert db.sweep(plan, cells).reused == 2
    table.write_text("day,pulls,a,b\n1,100,0.2,0.7\n")
    findings = db.sweep(plan, cells)
    assert findings.reused == 2
    (cells / findings.cells[0].file_name).write_bytes(b"PAR1")
    assert db.sweep(plan, cells).reused == 3


def test_the_best_value_is_measured_again_on_fresh_seeds(tmp_path):
    plan = {"scenarios": "besson-1", "policies": [{"name": "sw-ucb", "window": [10, 800, 20000]}]}
    findings = db.sweep(plan, tmp_path)
    (best,) = findings.best_values().itertuples()
    assert best.policy == findings.ranks()["policy"][0] == "sw-ucb:window=800"
    assert best.fresh_mean != best.regret_mean
    assert best.fresh_mean == pytest.approx(best.regret_mean, rel=0.1)
    assert findings.sensitivity()["value"].tolist() == [10, 800, 20000]


class Faulty(ThreadPoolExecutor):
    def submit(self, function, cell):
        return super().submit(lambda: 1 / 0 if cell.policy == "ucb" else function(cell))


def test_a_failing_cell_is_reported_and_tried_again(tmp_path):
    with Faulty(1) as executor:
        findings = db.sweep(PLAN, tmp_path, executor=executor)
    assert {cell.policy for cell in findings.failures} == {"ucb"}
    assert all("ZeroDivisionError" in message for message in findings.failures.values())
    assert len(findings.to_frame()) == 12
    assert len(db.sweep(PLAN, tmp_path).to_frame()) == 18


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"horizon": 10}, "Did you mean 'horizons'"),
        ({"policies": [{"name": "sw-ucb", "windw": 3}]}, "Did you mean 'window'"),
        ({"policies": [{"window": 3}]}, "must be a name"),
        ({"policies": [{"name": "sw-ucb", "window": []}]}, "at least one"),
        ({"policies": ["ucb", "omd:floor=0.4"]}, "floor must be"),
        ({"scenarios": []}, "at least one"),
        ({"scenarios": [{"name": "switching", "horizon": 50}]}, "its own horizon"),
        ({"horizons": list(range(100, 20_000))}, "179,100 cells"),
        ({"horizons": 10**10, "runs": 100_000}, "rounds; the limit"),
    ],
)
def test_a_bad_plan_is_refused_before_anything_runs(tmp_path, change, message):
    with pytest.raises(db.InputError, match=message):
        db.sweep(PLAN | change, tmp_path / "cells")
    assert not (tmp_path / "cells").exists()


def test_archived_cells_are_reused(tmp_path):
    shutil.copytree(ARCHIVE, tmp_path, dirs_exist_ok=True)
    findings = db.sweep(tmp_path / "plan.toml", tmp_path / "plan.cells")
    assert findings.reused == 1
    assert findings.to_frame()["regret_mean"][0] == pytest.approx(62.9)


def test_a_newer_cell_is_refused_and_kept(tmp_path):
    shutil.copytree(ARCHIVE, tmp_path, dirs_exist_ok=True)
    (cell,) = (tmp_path / "plan.cells").iterdir()
    duckdb.sql("SELECT 2 AS format_version").write_parquet(str(cell))
    with pytest.raises(db.InputError, match="newer"):
        db.sweep(tmp_path / "plan.toml", tmp_path / "plan.cells")


def test_a_dask_cluster_gives_the_same_results_though_a_worker_is_killed(tmp_path, capsys):
    from distributed import Client

    table, plan = tmp_path / "rates.csv", tmp_path / "plan.toml"
    table.write_text("day,pulls,a,b\n1,9000,0.2,0.6\n2,9000,0.7,0.6\n")
    plan.write_text(
        f'runs = 300\nscenarios = "rates.csv"\n'
        f'[[policies]]\nname = "sw-ucb"\nwindow = {[*range(50, 62)]}'
    )
    local = db.sweep(plan, tmp_path / "local")
    where = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with Client(n_workers=2, threads_per_worker=1, **where) as client:
        workers, killed_at = list(client.run(os.getpid).values()), []

        def kill_one(done, total):
            table.unlink(missing_ok=True)  # workers must not need the file
            if done >= 2 and not killed_at:
                os.kill(workers[0], signal.SIGKILL)
                killed_at.append(done)

        executor = client.get_executor(pure=False)
        remote = db.sweep(plan, tmp_path / "remote", executor=executor, progress=kill_one)
        assert killed_at[0] < 12
        assert remote.failures == {}
        for cell, measured in local.measured.items():
            assert np.array_equal(measured.regrets, remote.measured[cell].regrets)

        plan.write_text('scenarios = "besson-1"\n[[policies]]\nname = "sw-ucb"\nwindow = [9, 99]')
        report = tmp_path / "sweep.html"
        with pytest.raises(SystemExit, match="0"):
            main(
                [
                    "sweep",
                    str(plan),
                    "--scheduler",
                    client.scheduler.address,
                    "--report",
                    str(report),
                ]
            )
    assert "sw-ucb:window=99" in capsys.readouterr().out
    assert "fresh seeds" in report.read_text()


def test_no_winner_is_named_among_ties(tmp_path):
    # Windows longer than the horizon are the same policy.
    plan = PLAN | {"runs": 10, "policies": ["uniform", {"name": "sw-ucb", "window": [2000, 3000]}]}
    findings = db.sweep(plan, tmp_path)
    assert findings.leaders() == ["sw-ucb:window=2000", "sw-ucb:window=3000"]
    assert findings.best_values()["ties"].tolist() == [["sw-ucb:window=3000"]] * 6
    db.write_report(findings, tmp_path / "tie.html")
    assert "ranks best" not in (tmp_path / "tie.html").read_text()
    assert db.sweep(plan | {"policies": ["uniform", "ucb"]}, tmp_path).leaders() == ["ucb"]


def test_settings_that_differ_only_by_chance_seldom_have_a_winner(tmp_path):
    findings = db.sweep(PLAN | {"runs": 10, "horizons": 50}, tmp_path)
    rng, winners = np.random.default_rng(0), 0
    for _ in range(100):
        for cell in findings.cells:
            findings.measured[cell].regrets[:] = rng.gamma(2, size=10)
        winners += len(findings.leaders()) == 1
    assert winners <= 11  # 5 in 100 at most, plus three standard deviations


OWN = """
class Fixed:
    def __init__(self, arm=0):
        self.arm = arm
    def start(self, n_arms, horizon, seed): ...
    def select(self):
        return self.arm
    def update(self, arm, reward): ...
"""


def test_own_policies_by_file_and_as_objects(tmp_path):
    (tmp_path / "swept_policy.py").write_text(OWN)
    (tmp_path / "rates.csv").write_text("day,pulls,a,b\n1,100,0.2,0.6\n")
    plan = tmp_path / "plan.toml"
    plan.write_text(
        'scenarios = "rates.csv"\npolicies = [{name = "swept_policy.py:Fixed", arm = [0, 1]}]'
    )
    findings = db.sweep(plan, tmp_path / "cells")
    assert findings.sensitivity()["regret_mean"].tolist() == pytest.approx([40, 0])
    assert findings.leaders() == ["Fixed:arm=1"]
    assert db.sweep(plan, tmp_path / "cells").reused == 3

    from swept_policy import Fixed

    objects = {
        "scenarios": str(tmp_path / "rates.csv"),
        "policies": [Fixed(0), {"name": Fixed(), "arm": 1}],
    }
    frame = db.sweep(objects, tmp_path / "other").to_frame()
    assert frame["regret_mean"].tolist() == pytest.approx([40, 0])


@pytest.mark.parametrize("name", ["plan.toml", "rates.csv", "mine.py", "plan.cells"])
def test_the_report_never_replaces_an_input(tmp_path, capsys, name):
    plan = tmp_path / "plan.toml"
    plan.write_text('scenarios = "rates.csv"\npolicies = "mine:Mine"')
    (tmp_path / "rates.csv").touch()
    (tmp_path / "mine.py").touch()
    with pytest.raises(SystemExit, match="2"):
        main(["sweep", str(plan), "--report", str(tmp_path / name)])
    assert "already in use" in capsys.readouterr().err


def test_cells_from_other_defaults_are_pointed_out(tmp_path):
    findings = db.sweep({"scenarios": "besson-1", "policies": "ucb", "horizons": 50}, tmp_path)
    assert findings.notes == []
    findings.measured[findings.cells[0]].parameters["exploration"] = 0.5
    assert "other defaults" in findings.notes[0]


def test_a_dead_scheduler_is_named_as_the_cause(tmp_path):
    from distributed import Client

    address = tmp_path / "scheduler.json"
    command = [sys.executable, "-m", "distributed.cli.dask_scheduler", "--scheduler-file", address]
    command += ["--host", "127.0.0.1", "--port", "0", "--dashboard-address", "127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as scheduler:
        try:
            with Client(scheduler_file=str(address), timeout=60) as client:
                client._timeout = 1  # for its attempts to reconnect
                executor = client.get_executor(pure=False)
                findings = db.sweep(
                    PLAN, tmp_path, executor=executor, progress=lambda *_: scheduler.kill()
                )
        finally:
            scheduler.kill()
    assert len(findings.failures) == 18
    assert all("the scheduler died" in message for message in findings.failures.values())


def findings_of(regrets):
    """From {scenario: {policy: mean regret}}, with little noise."""
    plan = {"scenarios": list(regrets), "policies": list(next(iter(regrets.values()))), "runs": 20}
    findings, rng = Findings(plan_cells(plan, Path())), np.random.default_rng(0)
    for cell in findings.cells:
        runs = regrets[cell.setting.label][cell.policy] * rng.normal(1, 0.01, 20)
        findings.measured[cell] = Measured(runs, np.zeros(20), cell.parameters, 1.0, db.__version__)
    return findings


def test_one_criterion_ranks_and_tests():
    # By mean rank the window 10 would lead, though it lost far more over the three.
    findings = findings_of(
        {
            "besson-1": {"sw-ucb:window=10": 100, "sw-ucb:window=20": 105},
            "besson-2": {"sw-ucb:window=10": 100, "sw-ucb:window=20": 105},
            "rapid": {"sw-ucb:window=10": 300, "sw-ucb:window=20": 100},
        }
    )
    assert findings.leaders() == findings.ranks()["policy"].tolist()[:1] == ["sw-ucb:window=20"]
    assert findings.preferences() == {"sw-ucb:window=10": ["besson-1", "besson-2"]}


def test_a_policys_best_values_say_who_beat_them(tmp_path):
    findings = findings_of(
        {"rapid": {"tracker": 10, "sw-ucb:window=10": 90, "sw-ucb:window=20": 50}}
    )
    findings.rechecks = {cell: cell for cell in findings.winners()}
    db.write_report(findings, tmp_path / "page.html")
    assert 'data-label="beaten by">tracker, at ' in (tmp_path / "page.html").read_text()
