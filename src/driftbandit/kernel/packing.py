"""Moves a tree of kernel objects into native memory and back, and compiles drivers for it."""

import copy
from collections.abc import Callable, Iterable
from dataclasses import fields
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types
from numba.experimental import structref
from numba.extending import intrinsic

from driftbandit.kernel.cache import Entry
from driftbandit.kernel.classes import Unset, is_kernel
from driftbandit.kernel.references import is_library
from driftbandit.kernel.structs import KernelType, Packed, payload, struct_type

_KINDS: dict[Any, Any] = {bool: types.boolean, int: types.int64, float: types.float64}
_NUMBERS = int, float, np.number, np.bool_
_ANNOTATED = {"bool": bool, "int": int, "float": float, bool: bool, int: int, float: float}


class _Unmoved(Packed):
    """Moving a state takes compiled code, so it waits until compiled code asks for the state."""

    values: tuple[Any, ...]

    def __getattr__(self, name: str) -> Any:
        if name != "_meminfo":
            raise AttributeError(name)
        self._meminfo = _moved(self._type, self.values)._meminfo
        del self.values
        self.__class__ = Packed
        return self._meminfo


def compiled(
    driver: Callable[..., Any], *examples: Any, nogil: bool = False, lean: bool = True
) -> Callable[..., Any]:
    """The fast form of `driver`, for arguments of exactly the examples' types.

    The result checks no types: an array of another dtype or layout is misread. With `nogil`,
    other threads run during a call. A driver that creates or returns arrays is not `lean`.
    If the JIT is off, or an example is an unpacked or foreign object, the driver stays as it is.
    """
    entry = entry_for(driver, examples, nogil, lean)
    return driver if entry is None else native(entry)


def entry_for(driver: Any, examples: tuple[Any, ...], nogil: bool, lean: bool) -> Entry | None:
    if numba.config.DISABLE_JIT or any(map(is_kernel, examples)):
        return None
    try:
        return Entry(driver, tuple(map(numba.typeof, examples)), nogil, lean)
    except ValueError:
        return None


@cache
def native(entry: Entry) -> Callable[..., Any]:
    """Its compiled form. No call of it will have to compile anything."""
    for struct in entry.structs():
        constructor(struct).function()
    return entry.function()


@cache
def constructor(struct: KernelType) -> Entry:
    values = types.Tuple(tuple(struct.field_dict.values()))
    return Entry(_construct, (types.TypeRef(struct), values), lean=False)


@cache
def reader(struct: KernelType) -> Entry:
    return Entry(_read, (struct,), lean=False)


def pack(state: Any) -> Any:
    """The native form of a kernel object, which takes over its arrays.

    With the JIT off, or with plain Python anywhere in the tree, the object is returned as it is.
    """
    return _pack(state) if not numba.config.DISABLE_JIT and is_compilable(state) else state


def unpack(packed: Any) -> Any:
    """A plain object with the state's present numbers. Its arrays are the live ones, not copies."""
    if not isinstance(packed, Packed):
        return packed
    values = {name: unpack(value) for name, value in _fields(packed).items()}
    return assemble(packed._type.kernel_class, values)


def part(packed: Any, name: str) -> Any:
    """One field of a state. A kernel stays packed, and is the live one."""
    return _fields(packed)[name] if isinstance(packed, Packed) else getattr(packed, name)


class Plain:
    """A driver's arguments, unpacked for a call in plain Python. `store` keeps what it changed."""

    def __init__(self, arguments: Iterable[Any]) -> None:
        self.arrays: list[np.ndarray] = []
        self._states: dict[int, tuple[Packed, dict[str, Any], Any]] = {}
        self.arguments = list(map(self._unpack, arguments))

    def store(self) -> None:
        for packed, before, state in self._states.values():
            now = contents(state)
            values = tuple(old if isinstance(old, Packed) else now[n] for n, old in before.items())
            if isinstance(packed, _Unmoved):
                packed.values = values
            else:  # it trades places with a new state, which then releases what the old one held
                new = _moved(packed._type, values)
                ours, theirs = memoryview(packed._meminfo), memoryview(new._meminfo)
                ours[:], theirs[:] = bytes(theirs), bytes(ours)

    def _unpack(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            if value.dtype.names and value.dtype.type is np.void:  # as compiled code makes them
                value = value.view((np.record, value.dtype))
            self.arrays.append(value)
        if not isinstance(value, Packed):
            return value
        identity = id(value) if isinstance(value, _Unmoved) else value._meminfo.data
        if identity not in self._states:  # one argument may be part of another
            held = _fields(value)
            values = {name: self._unpack(field) for name, field in held.items()}
            self._states[identity] = value, held, assemble(value._type.kernel_class, values)
        return self._states[identity][2]


def _fields(packed: Packed) -> dict[str, Any]:
    is_moved = not isinstance(packed, _Unmoved)
    values = reader(packed._type).function()(packed) if is_moved else packed.values
    return dict(zip(packed._type.field_dict, values, strict=True))


def _moved(struct: KernelType, values: tuple[Any, ...]) -> Packed:
    return constructor(struct).function()(struct, values)


def _deep_copy(packed: Packed, memo: dict[int, Any]) -> Packed:
    return _pack(copy.deepcopy(unpack(packed), memo))


Packed.__deepcopy__ = _deep_copy


def assemble(cls: Any, values: Any) -> Any:
    """An instance with exactly these fields, without running its initialiser again."""
    state = object.__new__(cls)
    vars(state).update(values)
    return state


def contents(state: Any) -> dict[str, Any]:
    """A kernel object's fields. Numbers take the type that they are annotated with."""
    found = {
        name: convert(value) if convert and value is not None else value
        for name, convert in _layout(state.__class__)
        if (value := getattr(state, name)) is not Unset.UNSET
    }
    return found if is_library(type(state)) else _unannotated(state) | found


def is_compilable(state: Any) -> bool:
    return is_kernel(state) and not obstacle(state)


def obstacle(state: Any) -> str | None:
    """Why a kernel object must run as plain Python, if it must."""
    for name, value in contents(state).items():
        if _is_data(value):
            continue
        if not is_kernel(value):
            return f"{type(state).__name__}.{name} is a {type(value).__name__}"
        if reason := obstacle(value):
            return reason
    return None


@cache
def _layout(cls: Any) -> list[tuple[str, Any]]:
    return [(field.name, _ANNOTATED.get(field.type)) for field in fields(cls)]


def _unannotated(state: Any) -> dict[str, Any]:
    """The other attributes of a user's kernel that compiled code can hold, in a fixed order."""
    held: dict[str, Any] = {}
    for owner in (*reversed(type(state).__mro__), state):
        held |= vars(owner)
    names = sorted(held.keys() - state.__dataclass_fields__.keys())
    return {n: held[n] for n in names if is_kernel(held[n]) or _is_data(held[n])}


def _is_data(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return not value.dtype.hasobject
    return isinstance(value, _NUMBERS)


def _pack(state: Any) -> Packed:
    found = contents(state)
    values = tuple(value if _is_data(value) else _pack(value) for value in found.values())
    kinds = tuple(map(_kind, values))
    packed = object.__new__(_Unmoved)
    packed._type = struct_type(state._kernel_key, tuple(zip(found, kinds, strict=True)))
    packed.values = values
    return packed


def _kind(value: Any) -> Any:
    """`numba.typeof`, which is slow enough to dominate a short run, with its answers kept."""
    if isinstance(value, Packed):
        return value._numba_type_
    is_array = isinstance(value, np.ndarray)
    key = (value.dtype, value.ndim, value.flags.num) if is_array else type(value)
    if key not in _KINDS:
        _KINDS[key] = numba.typeof(value)
    return _KINDS[key]


def _construct(struct: Any, values: Any) -> Any:
    packed = structref.new(struct)
    _store_fields(packed, values)
    return packed


def _read(packed: Any) -> Any:
    return _load_fields(packed)


@intrinsic
def _store_fields(_: Any, struct: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        slots = payload(context, builder, struct, args[0])
        context.nrt.incref(builder, values, args[1])
        for index, name in enumerate(struct.field_dict):
            setattr(slots, name, builder.extract_value(args[1], index))
        return context.get_dummy_value()

    return types.none(struct, values), generate


@intrinsic
def _load_fields(_: Any, struct: Any) -> Any:
    kinds = types.Tuple(tuple(struct.field_dict.values()))

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        slots = payload(context, builder, struct, args[0])
        values = context.make_tuple(builder, kinds, [getattr(slots, n) for n in struct.field_dict])
        context.nrt.incref(builder, kinds, values)
        return values

    return kinds(struct), generate
