"""Compile kernels for the CPU, or leave them as Python under NUMBA_DISABLE_JIT=1."""

from typing import Any

from numba import config, njit

from ..common.primitives import LANES, TILE, claim, lowest_bit, prefetch
from ..cpu import intrinsics
from ..cpu.search import CPU
from ..tree.device import device
from . import interpreted
from .binding import Compiler, Function
from .cache import KernelCache
from .cpu_arguments import typed_as
from .cpu_helpers import LeanCompiler, as_helper, processors, rebuild_kernel, reduce_kernel
from .parts import parts_for

# Nothing compiled here allocates, so reference counting is off: it is slow to run and to compile.
OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}
ONE_THREAD = {LANES: 1, TILE: 2**62, device: CPU}  # a team, which takes a whole node
INTRINSICS = {
    prefetch: intrinsics.prefetch,
    claim: intrinsics.claim,
    lowest_bit: intrinsics.lowest_bit,
}

kernel: Any = None  # bound anew for each entry


def each_item(first: int, end: int, arguments: tuple[Any, ...]) -> None:
    for item in range(first, end):
        kernel(item, *arguments)


def once(arguments: tuple[Any, ...]) -> Any:
    return kernel(*arguments)


def jit(function: Function, **options: Any) -> Any:
    dispatcher = njit(pipeline_class=LeanCompiler, **OPTIONS, **options)(function)
    dispatcher._cache = KernelCache(
        function.__qualname__, processors, reduce_kernel, rebuild_kernel
    )
    return dispatcher


if config.DISABLE_JIT:
    COMPILER = Compiler(jit, interpreted.as_helper, ONE_THREAD | interpreted.INTRINSICS)
else:
    COMPILER = Compiler(jit, as_helper, ONE_THREAD | INTRINSICS)


def entry_point(function: Function, loop: Function, arguments: tuple[Any, ...]) -> Function:
    return typed_as(COMPILER.entry(function, loop, parts_for(arguments)), arguments)


def compiled(function: Function) -> Function:
    return lambda *arguments: entry_point(function, once, arguments)(arguments)


def typed_once(function: Function) -> Function:
    """`compiled`, for a caller whose arguments always have the types of its first call's.

    Looking at the types takes longer than predicting a row.
    """
    entry = None

    def run(*arguments: Any) -> Any:
        nonlocal entry
        entry = entry or entry_point(function, once, arguments)
        return entry(arguments)

    return run


def looped(function: Function) -> Function:
    """Gives a function of (first item, end, arguments)."""

    def run(first: int, end: int, arguments: tuple[Any, ...]) -> None:
        entry_point(function, each_item, arguments)(first, end, arguments)

    return run
