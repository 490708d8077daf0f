"""Hand a CPU kernel its arguments as records in memory.

Numba's own way checks each array again and passes all its scalars one by one, which takes as long
to compile as the kernel does.
"""

from typing import Any

import numpy as np
from numba import _dispatcher, config, typeof, types
from numba.core import cgutils
from numba.extending import NativeValue, unbox

from .binding import Function
from .references import Reference, passed_as, record_type

ENTRY_POINTS: dict[tuple[Any, bytes], Function] = {}


def store(python: Any, kind: Any, source: Any, place: Any) -> None:
    """The object is known to be of that type."""
    builder, api = python.builder, python.pyapi
    if isinstance(kind, types.Array):
        api.numba_array_adaptor(source, builder.bitcast(place, api.voidptr))
    elif kind == types.int64:
        builder.store(api.long_as_longlong(source), place)
    else:
        builder.store(python.unbox(kind, source).value, place)


@unbox(Reference)
def new_record(kind: Reference, source: Any, python: Any) -> NativeValue:
    builder, api = python.builder, python.pyapi
    record = cgutils.alloca_once(builder, record_type(python.context, kind.bundle))
    for index, part in enumerate(kind.bundle):
        place = cgutils.gep_inbounds(builder, record, 0, index)
        store(python, passed_as(part), api.tuple_getitem(source, index), place)
    return NativeValue(builder.bitcast(record, cgutils.voidptr_t), api.c_api_error())


def typed_as(dispatcher: Any, arguments: tuple[Any, ...]) -> Function:
    """A function of any integers and then one tuple, which must have just these types."""
    if config.DISABLE_JIT:
        return np.errstate(all="ignore")(dispatcher)
    key = dispatcher, _dispatcher.compute_fingerprint(arguments)
    if key not in ENTRY_POINTS:
        integers = [types.int64] * (dispatcher.py_func.__code__.co_argcount - 1)
        passed = types.Tuple.from_types([passed_as(typeof(argument)) for argument in arguments])
        ENTRY_POINTS[key] = dispatcher.compile((*integers, passed))
    return ENTRY_POINTS[key]
