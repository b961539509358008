"""Keeps machine code on disk, a file for each driver, signature and kind of processor.

Numba's own cache imports the whole compiler before it loads anything, ignores a folder that it
cannot write to, and takes no code made for another processor.
"""

import hashlib
import os
import pickle
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.misc.appdirs import AppDirs

from driftbandit.kernel.hooks import has_hooks

PORTABLE = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}  # code for any processor


def folders() -> list[Path]:
    """Where code is looked for. New code goes to the last, the first that can be written to."""
    given = numba.config.CACHE_DIR
    first = Path(given, "driftbandit") if given else Path(__file__).parent / "__pycache__"
    if is_writable(first):
        return [first]
    return [first, Path(AppDirs("numba", appauthor=False).user_cache_dir, "driftbandit")]


def is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


def keep_on_disk(dispatcher: Any) -> None:
    """The function's name must change whenever its source or its signature does."""
    if has_hooks(dispatcher, "_cache") and has_hooks(CompileResult, "_reduce _rebuild"):
        dispatcher._cache = _Cache(dispatcher.py_func.__qualname__)
    else:
        dispatcher.enable_caching()


def is_missing(dispatcher: Any) -> bool:
    """Whether its code is neither loaded nor on disk, and could be put there by another process."""
    kept = getattr(dispatcher, "_cache", None)
    if dispatcher.overloads or not isinstance(kept, _Cache):
        return False
    return not any(map(os.path.exists, kept.paths(dispatcher.targetctx.codegen())))


def write(path: Path, data: bytes) -> None:
    """Others see all of the file or none of it."""
    partial = path.with_suffix(f".{os.urandom(8).hex()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def digest(*parts: object) -> str:
    """Of these, and of the versions of Numba and Python."""
    key = parts, numba.__version__, sys.implementation.cache_tag, getattr(sys, "abiflags", "")
    return hashlib.sha256(repr(key).encode()).hexdigest()[:12]


class _Cache(NullCache):
    def __init__(self, name: str) -> None:
        self.name, self.folders = name, folders()

    def paths(self, codegen: Any) -> list[Path]:
        """Where its code may be, the fastest first."""
        native = codegen.magic_tuple()
        targets = native, (native[0], *PORTABLE.values())
        return [self._path(folder, target) for target in targets for folder in self.folders]

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        for path in self.paths(context.codegen()):
            # A file that is missing or cut short is compiled again.
            with suppress(OSError, EOFError, pickle.UnpicklingError):
                return CompileResult._rebuild(context, *pickle.loads(path.read_bytes()))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if not result.library.has_dynamic_globals:  # addresses, which hold only in this process
            path = self._path(self.folders[-1], result.codegen.magic_tuple())
            with suppress(OSError):  # a read-only or full disk costs only the next start's time
                write(path, dumps(result._reduce()))

    def _path(self, folder: Path, target: tuple[str, ...]) -> Path:
        return folder / f"{self.name}-{digest(target)}.nbc"
