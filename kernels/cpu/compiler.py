"""Compile rules for the CPU."""

from typing import Any

from numba import njit

from ..binding import Compiler, Function
from ..references import by_reference
from .helpers import as_helper

# Nothing compiled here allocates, so reference counting is off: it is slow to run and to compile.
OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}

rule: Any = None  # bound anew for each kernel


def each_item(first: int, end: int, arguments: tuple[Any, ...]) -> None:
    passed = by_reference(arguments)
    for item in range(first, end):
        rule(item, *passed)


def once(arguments: tuple[Any, ...]) -> Any:
    return rule(*by_reference(arguments))


def jit(function: Function, **options: Any) -> Any:
    return njit(**OPTIONS, **options)(function)


COMPILER = Compiler(jit, as_helper, {})


def compiled(function: Function) -> Function:
    entry = COMPILER.entry(function, once)
    return lambda *arguments: entry(arguments)


def looped(kernel: Function) -> Any:
    return COMPILER.entry(kernel, each_item)
