"""Compiles a driver for the types of its arguments, once, and keeps the result on disk."""

import gc
import hashlib
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from types import FunctionType
from typing import Any, NamedTuple

import numba
from numba.core import event

from driftbandit.errors import InputError
from driftbandit.kernel import sources
from driftbandit.kernel.disk import keep_on_disk
from driftbandit.kernel.structs import KernelType

_DISPATCHERS: dict["Entry", Any] = {}  # an entry point lives as long as its dispatcher
_LOCK = threading.RLock()


class Entry(NamedTuple):
    """A driver, with all else that its machine code depends on."""

    driver: Any
    signature: tuple[Any, ...]
    nogil: bool = False
    lean: bool = True

    def function(self) -> Callable[..., Any]:
        """Loads or compiles it, the first time."""
        if not (dispatcher := self.dispatcher()).overloads:
            try:
                with _without_collection():
                    dispatcher.compile(self.signature)
            except InputError as mistake:  # it names the user's line; Numba's frames bury that
                raise mistake.with_traceback(None) from None
        return dispatcher.get_overload(self.signature)

    def dispatcher(self) -> Any:
        if self not in _DISPATCHERS:
            with _LOCK:
                if self not in _DISPATCHERS:
                    _DISPATCHERS[self] = self._new_dispatcher()
        return _DISPATCHERS[self]

    def structs(self) -> list[KernelType]:
        """The kernels among its arguments, and within those."""
        return list(dict.fromkeys(_structs(self.signature)))

    def _new_dispatcher(self) -> Any:
        driver, structs = self.driver, self.structs()
        source = sources.fingerprint(driver, {struct.kernel_class for struct in structs})
        # Cache files are named after the function, so each version and signature gets its own.
        digest = hashlib.sha256(repr((source, *self[1:])).encode()).hexdigest()[:16]
        copy = FunctionType(driver.__code__, driver.__globals__, closure=driver.__closure__)
        copy.__qualname__ = f"{driver.__name__}_{digest}"
        options = {"nogil": self.nogil, "_nrt": not self.lean, "no_cfunc_wrapper": True}
        dispatcher = numba.njit(error_model="numpy", **options)(copy)
        # Local and redefined classes cannot be told apart by name in another process.
        if source is not None and not any("<" in struct.class_key for struct in structs):
            keep_on_disk(dispatcher)
        return dispatcher


def on_compile(notify: Callable[[], None]) -> AbstractContextManager[Any]:
    """Within the block, call `notify` whenever code must be compiled rather than loaded."""

    class Listener(event.Listener):
        def on_start(self, _: Any) -> None:
            notify()

        def on_end(self, _: Any) -> None:
            pass

    return event.install_listener("numba:compile", Listener())


@contextmanager
def _without_collection() -> Iterator[None]:
    """The compiler makes many objects that last, and a tenth of its time went on scanning them."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _structs(kinds: Iterable[Any]) -> Iterator[KernelType]:
    for kind in kinds:
        kind = getattr(kind, "instance_type", kind)
        if isinstance(kind, KernelType):
            yield kind
            yield from _structs(kind.field_dict.values())
