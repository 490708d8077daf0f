"""What both compilers do to a function that only other functions call."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from types import ModuleType
from typing import Any, NamedTuple

from numba.core import cgutils, types

Build = Callable[[Any, Any, Any, list[Any]], Any]


class Helper(NamedTuple):
    """The part of Numba's result that a call needs."""

    fndesc: Any
    signature: Any
    library: Any


def helper_of(result: Any) -> Helper:
    result.fndesc.typemap = result.fndesc.calltypes = None  # big, and needed only for lowering
    return Helper(result.fndesc, result.signature, result.library)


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


@cache
def resolver_of(context: Any) -> Any:
    resolve = context.resolve_function_type
    resolved = cache(lambda function, kinds: resolve(function, kinds, {}))
    return lambda function, kinds, named: (
        resolve(function, kinds, named) if named else resolved(function, tuple(kinds))
    )


@contextmanager
def remembering_calls(context: Any) -> Iterator[None]:
    """Numba would try each template of `a + b` anew, wherever and whenever it types one."""
    resolver = resolver_of(context)
    is_outermost = context.resolve_function_type is not resolver
    context.resolve_function_type = resolver
    try:
        yield
    finally:
        if is_outermost:
            del context.resolve_function_type


def caller_of(compile_for: Callable[[tuple[Any, ...]], Any], build_call: Build) -> Any:
    """For an intrinsic that compiles a function once for each set of types, and calls it."""
    compiled = cache(compile_for)

    def call(typing: Any, *arguments: Any) -> Any:
        kinds = tuple(map(types.unliteral, arguments))
        with remembering_calls(typing):
            result = compiled(kinds)

        def build(context: Any, builder: Any, _signature: Any, packed: Any) -> Any:
            values = cgutils.unpack_tuple(builder, packed[0], len(kinds))
            return build_call(context, builder, result, values)

        return result.signature.return_type(types.StarArgTuple.from_types(kinds)), build

    return call
