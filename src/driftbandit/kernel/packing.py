"""Moves a tree of kernel objects into native memory and back."""

import copy
from collections.abc import Callable
from dataclasses import fields
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types
from numba.experimental import structref
from numba.extending import intrinsic

from driftbandit.kernel.cache import entry_point
from driftbandit.kernel.classes import Unset, is_kernel
from driftbandit.kernel.references import is_library
from driftbandit.kernel.structs import KernelType, Packed, payload, struct_type

_KINDS: dict[Any, Any] = {bool: types.boolean, int: types.int64, float: types.float64}
_NUMBERS = int, float, np.number, np.bool_
_ANNOTATED = {"bool": bool, "int": int, "float": float, bool: bool, int: int, float: float}


def pack(state: Any) -> Any:
    """The native form of a kernel object, which takes over its arrays.

    With the JIT off, or with plain Python anywhere in the tree, the object is returned as it is.
    """
    return _pack(state) if not numba.config.DISABLE_JIT and is_compilable(state) else state


def unpack(packed: Any) -> Any:
    """A plain object with the state's present numbers. Its arrays are the live ones, not copies."""
    if not isinstance(packed, Packed):
        return packed
    struct = packed._numba_type_
    values = entry_point(_read, (struct,), lean=False)(packed)
    return assemble(struct.kernel_class, zip(struct.field_dict, map(unpack, values), strict=True))


def part(packed: Any, name: str) -> Any:
    """One field of a state. A kernel stays packed, and is the live one."""
    if not isinstance(packed, Packed):
        return getattr(packed, name)
    struct = packed._numba_type_
    return entry_point(_read, (struct,), lean=False)(packed)[list(struct.field_dict).index(name)]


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
    struct = struct_type(state._kernel_key, tuple(zip(found, kinds, strict=True)))
    return _constructor(struct)(struct, values)


def _kind(value: Any) -> Any:
    """`numba.typeof`, which is slow enough to dominate a short run, with its answers kept."""
    if isinstance(value, Packed):
        return value._numba_type_
    is_array = isinstance(value, np.ndarray)
    key = (value.dtype, value.ndim, value.flags.num) if is_array else type(value)
    if key not in _KINDS:
        _KINDS[key] = numba.typeof(value)
    return _KINDS[key]


@cache
def _constructor(struct: KernelType) -> Callable[..., Packed]:
    values = types.Tuple(tuple(struct.field_dict.values()))
    return entry_point(_construct, (types.TypeRef(struct), values), lean=False)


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
