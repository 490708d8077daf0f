"""What both compilers do to a function that only other functions call."""

from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Any

from numba.core import cgutils, types

Build = Callable[[Any, Any, Any, list[Any]], Any]


def fold_constants(code: Any, ir: Any) -> None:
    """Turn a part's flags into constants, so that a branch on one is not compiled both ways."""
    for block in code.blocks.values():
        holders = {}
        for step in block.find_insts(ir.Assign):
            value = step.value
            if isinstance(value, ir.Global) and isinstance(value.value, ModuleType):
                holders[step.target.name] = value.value
            elif getattr(value, "op", None) == "getattr" and value.value.name in holders:
                constant = getattr(holders[value.value.name], value.attr)
                if type(constant) in (bool, int):
                    step.value = ir.Const(constant, step.loc)
                    code._definitions[step.target.name] = [step.value]


def caller_of(compile_for: Callable[[tuple[Any, ...]], Any], build_call: Build) -> Any:
    """For an intrinsic that compiles a function once for each set of types, and calls it."""
    compiled = cache(compile_for)

    def call(_: Any, *arguments: Any) -> Any:
        kinds = tuple(map(types.unliteral, arguments))
        result = compiled(kinds)

        def build(context: Any, builder: Any, _signature: Any, packed: Any) -> Any:
            values = cgutils.unpack_tuple(builder, packed[0], len(kinds))
            return build_call(context, builder, result, values)

        return result.signature.return_type(types.StarArgTuple.from_types(kinds)), build

    return call
