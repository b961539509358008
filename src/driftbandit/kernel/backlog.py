"""The code that is yet to be compiled, as files in the cache, and the process that compiles it.

However many processes ask, one compiles: it holds a lock on the folder. It outlives them, so that a
short script still fills the cache, and it ends once the folder is empty.
"""

import os
import pickle
import platform
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from pathlib import Path

import numba

from driftbandit.kernel import disk
from driftbandit.kernel.cache import Entry

if sys.platform != "win32":
    import fcntl

# It forks and its parent ends at once, so that nobody has to wait for it later.
_PROGRAM = f"import os; os.fork() and os._exit(0); import {__name__} as backlog; backlog.work()"


def is_usable() -> bool:
    """In a frozen or embedded program, `sys.executable` is that program and not Python."""
    is_python = Path(sys.executable or "").name.lower().startswith("python")
    is_frozen = getattr(sys, "frozen", False)
    return is_python and not is_frozen and hasattr(os, "fork") and disk.is_writable(_folder())


def submit(entries: list[Entry]) -> bool:
    """Ask for these to be compiled. True if a compiler had to be started, or could not be."""
    try:
        for entry in entries:
            if not (path := _folder() / f"{entry.dispatcher().__qualname__}.entry").exists():
                modules = [struct.kernel_class.__module__ for struct in entry.structs()]
                disk.write(path, pickle.dumps(modules) + pickle.dumps(entry))
        with _lock() as lock:
            if lock is not None:
                _start(lock)
            return lock is not None
    except OSError:
        return True


def is_worked_on() -> bool:
    if is_usable():
        with suppress(OSError), _lock() as lock:
            return lock is None
    return False


def work() -> None:
    """The compiler's life. Its standard input is the lock."""
    while _requests():
        for path in _requests():
            # Whoever asked will compile it after all, and then sees any error.
            with suppress(Exception), path.open("rb") as request:
                for module in pickle.load(request):
                    import_module(module)
                pickle.load(request).function()
            path.unlink(missing_ok=True)
    fcntl.flock(0, fcntl.LOCK_UN)  # also for any fork that copied it
    os._exit(0)


def _requests() -> list[Path]:
    return sorted(_folder().glob("*.entry"), key=os.path.getmtime)


def _start(lock: int) -> None:
    settings = {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    settings["NUMBA_CACHE_DIR"] = numba.config.CACHE_DIR
    subprocess.run(
        [sys.executable, "-P", "-c", _PROGRAM],
        stdin=lock,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | settings,
        start_new_session=True,
        check=False,
    )


@contextmanager
def _lock() -> Iterator[int | None]:
    """A descriptor that holds the lock for as long as any copy is open, or None if it is taken."""
    with (_folder() / "lock").open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            yield None
        else:
            yield file.fileno()


@cache
def _folder() -> Path:
    """Installations and machines may share a cache, but cannot compile for one another."""
    target = numba.config.CPU_NAME, numba.config.CPU_FEATURES, platform.node()
    return disk.folders()[-1] / f"backlog-{disk.digest(sys.prefix, __file__, target)}"
