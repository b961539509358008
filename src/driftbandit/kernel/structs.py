"""Teaches Numba the layout and the methods of a kernel class."""

import hashlib
import inspect
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, errors, imputils
from numba.core.typing.templates import AttributeTemplate
from numba.experimental import structref
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    overload_attribute,
    overload_method,
    register_model,
    unbox,
)

from driftbandit.kernel.classes import CLASSES, callee_options
from driftbandit.kernel.hooks import DATA_SLOT, check_layout

Fields = tuple[tuple[str, Any], ...]
_DEFINING = threading.Lock()

check_layout()


class Packed(structref.StructRefProxy):
    """A kernel's state in native memory. Only compiled code can look inside."""


class _Boxed(types.StructRef):
    """Takes Numba's boxing, so that `KernelType` can replace its unboxing."""


structref.define_boxing(_Boxed, Packed)


class KernelType(_Boxed):
    """Numba's type for one kernel class with given types of fields."""

    class_key: str

    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        self.name = f"{self.class_key}_{hashlib.sha256(repr(fields).encode()).hexdigest()[:12]}"

    def __reduce__(self) -> tuple[Any, ...]:
        return struct_type, (self.class_key, self._fields)

    @property
    def kernel_class(self) -> type:
        return CLASSES[self.class_key]


@cache
def struct_type(key: str, fields: Fields) -> KernelType:
    with _DEFINING:  # `cache` alone lets two threads each make a class, and so two types
        return _type_class(key)(fields)


@cache
def _type_class(key: str) -> type[KernelType]:
    struct = type(key, (KernelType,), {"class_key": key})
    register_model(struct)(models.StructRefModel)
    for name, member in inspect.getmembers(CLASSES[key]):
        if isinstance(member, property):
            _define(overload_attribute, struct, name, member.fget)
        elif inspect.isfunction(member) and not name.startswith("__"):
            _define(overload_method, struct, name, member)
    return struct


def _define(declare: Any, struct: type, name: str, method: Any) -> None:
    def typer(*args: Any, **kwargs: Any) -> Callable[..., Any]:
        return method

    typer.__signature__ = inspect.signature(method)  # type: ignore[attr-defined]
    options = callee_options(method) | {"fastmath": False}
    options |= getattr(method, "jit_options", {"_nrt": True})
    declare(struct, name, strict=False, jit_options=options)(typer)


def payload(context: Any, builder: Any, struct: KernelType, value: Any) -> Any:
    """The fields of a struct. Numba's own accessor cannot be used without reference counts."""
    slots = builder.bitcast(builder.extract_value(value, 0), cgutils.voidptr_t.as_pointer())
    address = builder.load(cgutils.gep_inbounds(builder, slots, DATA_SLOT))
    layout = struct.get_data_type()
    pointer = builder.bitcast(address, context.get_value_type(layout).as_pointer())
    return cgutils.create_struct_proxy(layout)(context, builder, ref=pointer)


@unbox(KernelType)
def _unbox(struct: KernelType, packed: Any, c: Any) -> NativeValue:
    """Unboxing takes a reference, which a lean driver would never release, so it is released here.

    The caller's own reference keeps the state alive.
    """
    holder = c.pyapi.object_getattr(packed, _lasting_text(c, "_meminfo"))
    value = cgutils.create_struct_proxy(struct)(c.context, c.builder)
    with cgutils.if_likely(c.builder, cgutils.is_not_null(c.builder, holder)):
        value.meminfo = meminfo = c.unbox(types.MemInfoPointer(types.voidptr), holder).value
        c.pyapi.decref(holder)
        if not c.context.enable_nrt:
            kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t])
            release = cgutils.get_or_insert_function(c.builder.module, kind, "NRT_MemInfo_release")
            c.builder.call(release, [meminfo])
    return NativeValue(value._getvalue(), is_error=cgutils.is_null(c.builder, holder))


def _lasting_text(c: Any, text: str) -> Any:
    """A Python string that is made at the first call only. Making it took half of a short call."""
    module = c.builder.module
    slot = cgutils.add_global_variable(module, c.pyapi.pyobj, module.get_unique_name(text))
    slot.linkage, slot.initializer = "internal", c.pyapi.pyobj(None)
    with cgutils.if_unlikely(c.builder, cgutils.is_null(c.builder, c.builder.load(slot))):
        letters = c.context.insert_const_string(module, text)
        c.builder.store(c.pyapi.string_from_string(letters), slot)
    return c.builder.load(slot)


@infer_getattr
class _FieldTypes(AttributeTemplate):
    key = KernelType

    def generic_resolve(self, struct: KernelType, name: str) -> Any:
        return struct.field_dict.get(name)


@lower_getattr_generic(KernelType)
def _read_field(context: Any, builder: Any, struct: KernelType, value: Any, name: str) -> Any:
    field = getattr(payload(context, builder, struct, value), name)
    return imputils.impl_ret_borrowed(context, builder, struct.field_dict[name], field)


@lower_setattr_generic(KernelType)
def _write_field(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    struct, given = signature.args
    kind, fields = struct.field_dict[name], payload(context, builder, struct, args[0])
    value = context.cast(builder, args[1], given, kind)
    if context.data_model_manager[kind].contains_nrt_meminfo():
        if not context.enable_nrt:
            raise errors.NumbaError(f"only a method marked @allocates may replace {name!r}")
        context.nrt.incref(builder, kind, value)
        context.nrt.decref(builder, kind, getattr(fields, name))
    setattr(fields, name, value)
