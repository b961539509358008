"""Runs a driver as plain Python until another process has compiled it.

Both forms work on the same packed state, so each driver changes over by itself, between two calls.
They may differ in rounding, and when the change comes is a matter of chance.
"""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from driftbandit.kernel import backlog
from driftbandit.kernel.cache import Entry
from driftbandit.kernel.disk import is_missing
from driftbandit.kernel.packing import Plain, constructor, entry_for, native, reader
from driftbandit.kernel.references import is_library

POLL_SECONDS = 0.05
MAX_STARTS = 2  # of a compiler that then ends without the code; after that, it is compiled here
MAX_ROWS = 2000  # a longer array is quicker to wait for than to go through in plain Python

_waits = bool(os.environ.get("DRIFTBANDIT_WAIT_FOR_COMPILER"))


def wait_for_compiler() -> None:
    """From now on this process runs only compiled code, so that its results can be repeated."""
    global _waits
    _waits = True


def compiled(driver: Callable[..., Any], *examples: Any, lean: bool = True) -> Callable[..., Any]:
    """As `driftbandit.kernel.compiled`, but it does not wait for the library's own code."""
    if (entry := entry_for(driver, examples, False, lean)) is None:
        return driver
    stand_in = _stand_in(entry)
    return stand_in.function or stand_in.call


class _StandIn:
    def __init__(self, entry: Entry) -> None:
        structs = entry.structs()
        self.entry, self.starts, self.next_poll = entry, 0, 0.0
        self.missing = [*map(constructor, structs), *map(reader, structs), entry]
        self.function: Callable[..., Any] | None = None
        # Another process could find a user's code only by running the user's program.
        if all(map(is_library, [entry.driver, *(struct.kernel_class for struct in structs)])):
            self._poll()
        else:
            self._wait()

    def call(self, *arguments: Any) -> Any:
        if self.function:
            return self.function(*arguments)
        if _waits or time.monotonic() >= self.next_poll:
            self._poll()
        if not self.function and not any(map(_is_long, arguments)):
            # Compiled code has no error for log(0) or 1 / 0, so it is given any call that fails.
            with suppress(Exception):
                return _interpret(self.entry.driver, arguments)
        return self._wait()(*arguments)

    def _poll(self) -> None:
        self.next_poll = time.monotonic() + POLL_SECONDS
        if not _waits:
            self.missing = [entry for entry in self.missing if is_missing(entry.dispatcher())]
        if _waits or not self.missing or not backlog.is_usable():
            self._wait()
        elif self.starts < MAX_STARTS:
            self.starts += backlog.submit(self.missing)
        elif not backlog.is_worked_on():
            self._wait()

    def _wait(self) -> Callable[..., Any]:
        for entry in self.missing:
            entry.function()
        self.function = native(self.entry)
        return self.function


_stand_in = cache(_StandIn)


def _is_long(argument: Any) -> bool:
    return isinstance(argument, np.ndarray) and len(argument) > MAX_ROWS


def _interpret(driver: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """A call that fails or is interrupted changes nothing."""
    plain = Plain(arguments)
    before = [(array, array.copy()) for array in plain.arrays if array.flags.writeable]
    try:
        with np.errstate(all="ignore"):
            result = driver(*plain.arguments)
    except BaseException:
        for array, copy in before:
            array[...] = copy
        raise
    plain.store()
    return _boxed(result)


def _boxed(result: Any) -> Any:
    """Compiled code returns Python's numbers, never NumPy's."""
    if type(result) is tuple:
        return tuple(map(_boxed, result))
    return result.item() if isinstance(result, np.number | np.bool_) else result
