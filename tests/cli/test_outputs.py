import os
from pathlib import Path

import pytest

from driftbandit.cli.outputs import check_outputs
from driftbandit.errors import InputError


@pytest.fixture(autouse=True)
def log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("log.csv").write_text("kept")
    Path("soft.csv").symlink_to("log.csv")
    os.link("log.csv", "hard.csv")
    Path("here").symlink_to(".")


@pytest.mark.parametrize("output", ["log.csv", "soft.csv", "hard.csv", "here/log.csv"])
@pytest.mark.parametrize("source", ["log.csv", Path("soft.csv"), "l*.csv", "sqlite:///log.csv"])
def test_an_input_is_never_an_output(output, source):
    with pytest.raises(InputError, match="already in use"):
        check_outputs(("--csv", Path(output), ()), inputs=[None, "tracker", source])


def test_a_policys_file_is_an_input():
    Path("mine.py").touch()
    with pytest.raises(InputError, match="already in use"):
        check_outputs(("--save", Path("mine.py"), ()), inputs=["mine.py:Mine:rate=2"])


def test_two_outputs_need_two_files():
    with pytest.raises(InputError, match="--a and --b both name"):
        check_outputs(("--a", Path("new.csv"), ()), ("--b", Path("here/new.csv"), ()))
    check_outputs(("--a", Path("new.csv"), ()), ("--b", None, ()), inputs=["log.csv"])


def test_a_sweeps_report_never_replaces_another_kind_of_file(run, tmp_path):
    (tmp_path / "grid.toml").write_text('scenarios = "rapid"\npolicies = "uniform"\n')
    (tmp_path / "notes.csv").write_text("mine")
    assert "must end in .html" in run("sweep grid.toml --report notes.csv").refusal
    assert (tmp_path / "notes.csv").read_text() == "mine"
