"""Runs a test's function in a process that has a small disk, or a limit on the size of files."""

import inspect
import subprocess
import sys
from pathlib import Path

import pytest

_RUN = """import pathlib, runpy, sys
runpy.run_path(sys.argv[1])[sys.argv[2]](pathlib.Path(sys.argv[3]))"""


def on_small_disk(function, folder, megabytes):
    """The disk is mounted where only that process and its children can see it."""
    mount = f'mount -t tmpfs -o size={megabytes}m small "$0" && exec "$@"'
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, folder]
    if sys.platform != "linux" or subprocess.run([*private, "true"]).returncode:
        pytest.skip("this user cannot mount a file system")
    _run(private, function, folder)


def with_small_files(function, folder, megabytes):
    _run(["bash", "-c", f'ulimit -f {megabytes * 1024} && exec "$@"', "limited"], function, folder)


def fill(folder):
    """Takes all the room that is left, as another program might."""
    with (folder / "filler").open("ab", buffering=0) as file, pytest.raises(OSError, match="space"):
        file.writelines(iter(lambda: bytes(4096), None))
    return folder / "filler"


def _run(prefix, function, folder):
    command = [sys.executable, "-c", _RUN, inspect.getfile(function), function.__name__, folder]
    root = Path(__file__).parents[2]
    subprocess.run([*prefix, *command], check=True, cwd=root, timeout=600)
