"""Machine operations that Numba has no name for."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


@intrinsic
def take_flags(_: Any, flags: Any, word: Any) -> Any:
    """Clear bytes 64 * word to 64 * word + 63, and return as bits which of them were set."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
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
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        reads, stays_near, is_data = (cgutils.int32_t(value) for value in (0, 3, 1))
        builder.call(function, [address, reads, stays_near, is_data])

    return types.void(array, types.uint64), build
