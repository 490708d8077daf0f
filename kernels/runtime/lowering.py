"""Write short LLVM code for calls, indexing, slicing and loops over ranges.

These are most of what Numba writes for a kernel, and every later stage pays by the instruction.
"""

import operator
from types import SimpleNamespace
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

N_ITEMS, ITEM_SIZE, DATA, SHAPE, STRIDES = range(2, 7)  # the fields of Numba's arrays
WORD = ir.IntType(64)


def is_plain_array(kind: Any) -> bool:
    return isinstance(kind, types.Array) and kind.layout == "C" and kind.aligned


def is_indexed_plainly(array: Any, index: Any) -> bool:
    parts = index if isinstance(index, types.BaseTuple) else [index]
    return is_plain_array(array) and all(isinstance(part, types.Integer) for part in parts)


def whole_arguments(context: Any, kinds: Any) -> Any:
    """Stands in for Numba's `ArgPacker`, which takes each array and tuple apart for a call."""
    return SimpleNamespace(
        argument_types=[context.get_value_type(kind) for kind in kinds],
        as_arguments=lambda _, values: values,
        from_arguments=lambda _, values: values,
        assign_names=lambda *_: None,
    )


def call_unchecked(context: Any, builder: Any, function: Any, kind: Any, values: list[Any]) -> Any:
    """Nothing in a kernel raises. A function's first arguments take its answer and its error."""
    outputs = function.args[: len(function.args) - len(values)]
    slots = [cgutils.alloca_once(builder, output.type.pointee) for output in outputs]
    builder.call(function, [*slots, *values])
    return context.get_returned_value(builder, kind, builder.load(slots[0]))


class ShortLowering:
    """Comes before either device's `Lower`, which does all the rest."""

    builder: Any
    context: Any
    cgutils: Any  # the device's own
    fndesc: Any
    loadvar: Any
    _cast_var: Any
    typeof: Any

    def fields(self, value: Any, *places: Any) -> list[Any]:
        return [self.builder.extract_value(value, place) for place in places]

    def replaced(self, value: Any, fields: dict[Any, Any]) -> Any:
        for place, field in fields.items():
            value = self.builder.insert_value(value, field, place)
        return value

    def wrapped(self, index: Any, size: Any) -> Any:
        is_negative = self.builder.icmp_signed("<", index, WORD(0))
        return self.builder.select(is_negative, self.builder.add(index, size), index)

    def address(self, array: Any, index: Any) -> Any:
        """Of an item, or of the first item of a row."""
        kind, value = self.typeof(array.name), self.loadvar(array.name)
        given, kinds = [self.loadvar(index.name)], [self.typeof(index.name)]
        if isinstance(kinds[0], types.BaseTuple):
            given, kinds = self.fields(given[0], *range(len(kinds[0]))), kinds[0]
        data, shape = self.fields(value, DATA, SHAPE)
        places = [WORD(0)] * kind.ndim
        for axis, (place, place_kind) in enumerate(zip(given, kinds, strict=True)):
            place = self.context.cast(self.builder, place, place_kind, types.intp)
            size = self.builder.extract_value(shape, axis)
            places[axis] = self.wrapped(place, size) if place_kind.signed else place
            if self.context.enable_boundscheck:
                self.cgutils.do_boundscheck(self.context, self.builder, places[axis], size, axis)
        view = SimpleNamespace(data=data, shape=shape, strides=shape)  # C order needs no strides
        pointer = self.cgutils.get_item_pointer
        return pointer(self.context, self.builder, kind, view, places, boundscheck=False)

    def row(self, array: Any, index: Any, kind: Any) -> Any:
        size, step = self.fields(self.loadvar(array.name), (SHAPE, 1), ITEM_SIZE)
        fields = {N_ITEMS: size, ITEM_SIZE: step, (SHAPE, 0): size, (STRIDES, 0): step}
        empty = self.context.get_constant_null(kind)
        return self.replaced(empty, fields | {DATA: self.address(array, index)})

    def between(self, value: Any, least: Any, most: Any) -> Any:
        value = self.builder.select(self.builder.icmp_signed("<", value, least), least, value)
        return self.builder.select(self.builder.icmp_signed(">", value, most), most, value)

    def sliced(self, vector: Any, bounds: Any) -> Any:
        size, data = self.fields(vector, (SHAPE, 0), DATA)
        first, end = (self.wrapped(bound, size) for bound in self.fields(bounds, 0, 1))
        first = self.between(first, WORD(0), size)
        size = self.builder.sub(self.between(end, first, size), first)
        data = self.builder.gep(data, [first])
        return self.replaced(vector, {N_ITEMS: size, (SHAPE, 0): size, DATA: data})

    def lower_getitem(self, kind: Any, expr: Any, array: Any, index: Any, signature: Any) -> Any:
        of_array, of_index = self.typeof(array.name), self.typeof(index.name)
        found = signature.return_type
        is_plain = is_indexed_plainly(of_array, of_index)
        if is_plain and not isinstance(found, types.Array):
            value = self.context.unpack_value(self.builder, found, self.address(array, index))
        elif is_plain and (of_array.ndim, found.ndim) == (2, 1):
            value = self.row(array, index, found)
        elif of_index == types.slice2_type and is_plain_array(of_array) and of_array.ndim == 1:
            value = self.sliced(self.loadvar(array.name), self.loadvar(index.name))
        else:
            return super().lower_getitem(kind, expr, array, index, signature)  # type: ignore[misc]
        return self.context.cast(self.builder, value, found, kind)

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> Any:
        of_array, of_index = self.typeof(array.name), self.typeof(index.name)
        n_indices = len(of_index) if isinstance(of_index, types.BaseTuple) else 1
        if not is_indexed_plainly(of_array, of_index) or n_indices < of_array.ndim:
            return super().lower_setitem(array, index, value, signature)  # type: ignore[misc]
        item = self._cast_var(value, of_array.dtype)
        return self.context.pack_value(
            self.builder, of_array.dtype, item, self.address(array, index)
        )

    def lower_binop(self, kind: Any, expr: Any, operation: Any) -> Any:
        """Numba would work out the operands' types again, and look for a form for constants."""
        signature = self.fndesc.calltypes[expr]
        if operation is operator.pow or not all(a in types.number_domain for a in signature.args):
            return super().lower_binop(kind, expr, operation)  # type: ignore[misc]
        operands = list(map(self._cast_var, (expr.lhs, expr.rhs), signature.args))
        value = self.context.get_function(operation, signature)(self.builder, operands)
        return self.context.cast(self.builder, value, signature.return_type, kind)

    def next_in_range(self, kind: Any, iterator: Any) -> Any:
        builder = self.builder
        counter, end, step = self.fields(iterator, 0, 1, 2)
        value = builder.load(counter)
        builder.store(builder.add(value, step, flags=["nsw"]), counter)
        ascends = builder.icmp_signed(">", step, step.type(0))
        is_inside = builder.select(
            ascends, builder.icmp_signed("<", value, end), builder.icmp_signed(">", value, end)
        )
        return self.replaced(self.context.get_constant_null(kind), {0: value, 1: is_inside})

    def lower_expr(self, kind: Any, expr: Any) -> Any:
        if expr.op in ("getiter", "iternext", "pair_first", "pair_second"):
            given, value = self.typeof(expr.value.name), self.loadvar(expr.value.name)
            if isinstance(given, types.RangeType):
                first, end, step = self.fields(value, 0, 1, 2)
                counter = self.cgutils.alloca_once_value(self.builder, first)
                empty = self.context.get_constant_null(kind)
                return self.replaced(empty, {0: counter, 1: end, 2: step})
            if isinstance(given, types.RangeIteratorType) and expr.op == "iternext":
                return self.next_in_range(kind, value)
            if isinstance(given, types.Pair):
                place = int(expr.op == "pair_second")
                part = (given.first_type, given.second_type)[place]
                return self.context.cast(self.builder, *self.fields(value, place), part, kind)
        return super().lower_expr(kind, expr)  # type: ignore[misc]
