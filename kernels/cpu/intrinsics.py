"""Machine operations that Numba has no name for."""

import os
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LINE_BYTES = 64  # of the cache
VECTOR = 64  # bytes
BLENDED = 4 * VECTOR
CONSTANT = 1  # in a place for `blend`: one vector there stands for all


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
def claim(_: Any, counters: Any, index: Any, count: Any) -> Any:

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.gep(data_of(context, builder, signature, arguments), [arguments[1]])
        return builder.atomic_rmw("add", address, arguments[2], "acq_rel")

    return types.int64(counters, types.int64, types.int64), build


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


def vector_at(builder: Any, data: Any, index: Any, item: Any, size: int) -> Any:
    return builder.bitcast(builder.gep(data, [index]), ir.VectorType(item, size).as_pointer())


def repeated(builder: Any, value: Any, size: int) -> Any:
    vector = ir.Constant(ir.VectorType(value.type, size), None)
    vector = builder.insert_element(vector, value, cgutils.int32_t(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(cgutils.int32_t, size)(None))


@intrinsic
def blend(_: Any, memory: Any, codes: Any, test: Any, left: Any, right: Any, out: Any) -> Any:
    """Take BLENDED bytes from `right` where `codes & mask > cut`, and else from `left`.

    `test` is mask << 8 | cut, and the others are places in `memory`, multiples of VECTOR.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = data_of(context, builder, signature, arguments)
        byte, word = ir.IntType(8), ir.IntType(64)
        _, *places = (
            builder.zext(value, word) if number else None for number, value in enumerate(arguments)
        )
        test = places.pop(1)
        mask, cut = (
            repeated(builder, builder.trunc(bits, byte), VECTOR)
            for bits in (builder.lshr(test, word(8)), test)
        )
        strides = [word(VECTOR)] * 4
        for side in (1, 2):
            strides[side] = builder.mul(
                builder.and_(builder.not_(places[side]), word(CONSTANT)), word(VECTOR)
            )
            places[side] = builder.and_(places[side], word(~CONSTANT))
        for _ in range(BLENDED // VECTOR):
            *inputs, target = (vector_at(builder, data, place, byte, VECTOR) for place in places)
            own, low, high = (builder.load(address, align=1) for address in inputs)
            goes_right = builder.icmp_unsigned(">", builder.and_(own, mask), cut)
            builder.store(builder.select(goes_right, high, low), target, align=1)
            places = list(map(builder.add, places, strides))

    return types.void(memory, *[types.uint32] * 5), build


@intrinsic
def equal_of_eight(_: Any, array: Any, index: Any, value: Any) -> Any:
    """As bits, which of eight int64 equal the value."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = data_of(context, builder, signature, arguments)
        vector = builder.load(vector_at(builder, data, arguments[1], ir.IntType(64), 8), align=8)
        are_equal = builder.icmp_signed("==", vector, repeated(builder, arguments[2], 8))
        return builder.zext(builder.bitcast(are_equal, ir.IntType(8)), ir.IntType(64))

    return types.int64(array, types.int64, types.int64), build


@intrinsic
def under_of_sixteen(_: Any, array: Any, index: Any, value: Any) -> Any:
    """How many of sixteen floats are less than the value."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = data_of(context, builder, signature, arguments)
        vector = builder.load(
            vector_at(builder, data, arguments[1], arguments[2].type, 16), align=4
        )
        are_under = builder.fcmp_ordered("<", vector, repeated(builder, arguments[2], 16))
        return builder.ctpop(
            builder.zext(builder.bitcast(are_under, ir.IntType(16)), ir.IntType(64))
        )

    return types.int64(array, types.int64, array.dtype), build


@intrinsic
def rank_thirty_two(_: Any, codes: Any, index: Any, ranks: Any) -> Any:
    """For 32 bytes from `index`, how many of all the codes are no greater, less one.

    Both arrays must have room beyond their ends.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        given, out = (
            context.make_array(signature.args[argument])(context, builder, arguments[argument])
            for argument in (0, 2)
        )
        byte = ir.IntType(8)
        vector = builder.load(vector_at(builder, given.data, arguments[1], byte, 32), align=1)
        counts = cgutils.alloca_once_value(builder, vector.type([-1] * 32))
        with cgutils.for_range(builder, given.nitems) as loop:
            other = repeated(builder, builder.load(builder.gep(given.data, [loop.index])), 32)
            more = builder.zext(builder.icmp_unsigned(">=", vector, other), vector.type)
            builder.store(builder.add(builder.load(counts), more), counts)
        address = vector_at(builder, out.data, arguments[1], byte, 32)
        builder.store(builder.load(counts), address, align=1)

    return types.void(codes, types.int64, ranks), build


@intrinsic
def count_as_float(_: Any, count: Any) -> Any:
    """Of an integer that is not negative. AVX2 can convert vectors of int32, and of uint64."""

    def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        convert = builder.uitofp if count.bitwidth == 64 else builder.sitofp
        return convert(arguments[0], ir.DoubleType())

    return types.float64(count), build


@intrinsic
def add_up_eight(_: Any, array: Any, index: Any, start: Any) -> Any:
    """Turn eight integers into their running sums from `start`, and return the last."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = data_of(context, builder, signature, arguments)
        address = vector_at(builder, data, arguments[1], arguments[2].type, 8)

        def lanes(of: Any, places: list[int]) -> Any:
            chosen = ir.Constant(ir.VectorType(cgutils.int32_t, 8), places)
            return builder.shuffle_vector(of, of.type(None), chosen)

        sums = builder.load(address, align=4)
        for places in ([8, 0, 1, 2, 8, 4, 5, 6], [8, 8, 0, 1, 8, 8, 4, 5], [8] * 4 + [3] * 4):
            sums = builder.add(sums, lanes(sums, places))
        builder.store(builder.add(sums, repeated(builder, arguments[2], 8)), address, align=4)
        return builder.add(arguments[2], builder.extract_element(sums, cgutils.int32_t(7)))

    return array.dtype(array, types.int64, array.dtype), build


@intrinsic
def copy_items(_: Any, source: Any, target: Any, count: Any) -> Any:
    """The first so many, between arrays of one type that do not overlap."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        out = context.make_array(target)(context, builder, arguments[1])
        data = data_of(context, builder, signature, arguments)
        cgutils.raw_memcpy(builder, out.data, data, arguments[2], source.dtype.bitwidth // 8)

    return types.void(source, target, types.uint64), build
