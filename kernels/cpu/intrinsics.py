"""Machine operations that Numba has no name for."""

import os
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


@intrinsic
def take_flags(_: Any, flags: Any, word: Any) -> Any:
    """Clear bytes 64 * word to 64 * word + 63, and return as bits which of them were set."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = data_of(context, builder, signature, arguments)
        vector = ir.VectorType(ir.IntType(8), 64)
        place = builder.gep(builder.bitcast(data, vector.as_pointer()), [arguments[1]])
        zero = ir.Constant(vector, None)
        are_set = builder.icmp_unsigned("!=", builder.load(place, align=1), zero)
        builder.store(zero, place, align=1)
        return builder.bitcast(are_set, ir.IntType(64))

    return types.int64(flags, types.int64), build


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.Constant(ir.IntType(1), 1))

    return types.int64(types.int64), build


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = data_of(context, builder, signature, arguments)
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        reads, stays_near, is_data = (cgutils.int32_t(value) for value in (0, 3, 1))
        builder.call(function, [address, reads, stays_near, is_data])

    return types.void(array, types.uint64), build


def data_of(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The address of the first argument's items."""
    return context.make_array(signature.args[0])(context, builder, arguments[0]).data


@intrinsic
def add_pair(_: Any, array: Any, index: Any, first: Any, second: Any) -> Any:
    """Add to two neighbouring int64 in one instruction."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.IntType(64), 2)
        address = builder.gep(data_of(context, builder, signature, arguments), [arguments[1]])
        address = builder.bitcast(address, vector.as_pointer())
        pair = ir.Constant(vector, None)
        for place, value in enumerate(arguments[2:]):
            pair = builder.insert_element(pair, value, cgutils.int32_t(place))
        builder.store(builder.add(builder.load(address, align=8), pair), address, align=8)

    return types.void(array, types.uint64, types.int64, types.int64), build


@intrinsic
def arrive(_: Any, counter: Any) -> Any:
    """Add 1 to a counter that threads share, and return what was there."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = data_of(context, builder, signature, arguments)
        return builder.atomic_rmw("add", address, ir.IntType(64)(1), "acq_rel")

    return types.int64(counter), build


@intrinsic
def read_shared(_: Any, counter: Any) -> Any:
    """The counter, and with it all that the threads wrote before they arrived."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(data_of(context, builder, signature, arguments), "acquire", 8)

    return types.int64(counter), build


@intrinsic
def give_way(_: Any) -> Any:
    """Let another thread have this core."""

    def build(_context: Any, builder: Any, _signature: Any, _arguments: Any) -> None:
        name = "SwitchToThread" if os.name == "nt" else "sched_yield"
        kind = ir.FunctionType(cgutils.int32_t, [])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [])

    return types.void(), build
