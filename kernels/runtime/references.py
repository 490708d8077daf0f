"""Pass bundles of arrays between compiled functions by address.

Numba passes a named tuple as all its scalars, some two hundred for a `Search`, and the time to
compile grows with the square of that. Functions cannot tell the difference, and once they are
inlined neither can the optimiser.
"""

import hashlib
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.cpu import CPUContext
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_getattr_generic, models, register_model

MIN_FIELDS = 4  # smaller bundles are cheap, and functions build some of their own


class Reference(types.Type):
    def __init__(self, bundle: Any) -> None:
        self.bundle = bundle
        digest = hashlib.sha256(str(bundle).encode()).hexdigest()[:8]
        super().__init__(f"{bundle.instance_class.__name__}_{digest}")


def passed_as(kind: Any) -> Any:
    is_big = isinstance(kind, types.BaseNamedTuple) and len(kind) >= MIN_FIELDS
    return Reference(kind) if is_big else kind


register_model(Reference)(models.OpaqueModel)


@infer_getattr
class Fields(AttributeTemplate):
    key = Reference

    def generic_resolve(self, kind: Reference, name: str) -> Any:
        fields = kind.bundle.fields
        return passed_as(kind.bundle[fields.index(name)]) if name in fields else None


def record_type(context: Any, bundle: Any) -> Any:
    return ir.LiteralStructType([context.get_value_type(passed_as(kind)) for kind in bundle])


@lower_getattr_generic(Reference)
def read_field(context: Any, builder: Any, kind: Reference, value: Any, name: str) -> Any:
    record = builder.bitcast(value, record_type(context, kind.bundle).as_pointer())
    field = builder.load(cgutils.gep_inbounds(builder, record, 0, kind.bundle.fields.index(name)))
    if isinstance(context, CPUContext):  # its records are finished before a kernel starts
        field.set_metadata("invariant.load", builder.module.add_metadata([]))
    return field


def pass_fields(context: Any, builder: Any, bundle: Any, value: Any) -> list[Any]:
    """Each bundle gets a record of its own: LLVM does not take a very big one apart again."""
    fields = cgutils.unpack_tuple(builder, value, len(bundle))
    for index, kind in enumerate(bundle):
        if isinstance(passed_as(kind), Reference):
            record = cgutils.alloca_once(builder, record_type(context, kind))
            for place, field in enumerate(pass_fields(context, builder, kind, fields[index])):
                builder.store(field, cgutils.gep_inbounds(builder, record, 0, place))
            fields[index] = builder.bitcast(record, cgutils.voidptr_t)
    return fields


@intrinsic
def by_reference(_: Any, arguments: Any) -> Any:
    """The same tuple of arguments, with each big bundle replaced by its address."""
    passed = types.Tuple.from_types([passed_as(kind) for kind in arguments])

    def build(context: Any, builder: Any, _signature: Any, given: Any) -> Any:
        return context.make_tuple(
            builder, passed, pass_fields(context, builder, arguments, given[0])
        )

    return passed(arguments), build
