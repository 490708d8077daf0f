"""Compile rules for the GPU, and launch them."""

import warnings
from typing import Any

import numpy as np

from ..binding import Compiler, Function
from ..references import by_reference
from . import primitives
from .primitives import LANES
from .toolkit import cuda

BLOCK = 128  # threads
SHARED_BYTES = 48 * 1024  # what a block may use on every card, without asking

rule: Any = None  # bound anew for each kernel


def thread_number() -> Any:
    return np.int64(cuda.blockIdx.x) * cuda.blockDim.x + cuda.threadIdx.x


def thread_per_item(n_items: int, arguments: tuple[Any, ...]) -> None:
    item = thread_number()
    if item < n_items:
        rule(item, *by_reference(arguments))


def warp_per_item(n_items: int, arguments: tuple[Any, ...]) -> None:
    item = thread_number() // LANES
    if item < n_items:
        rule(item, *by_reference(arguments))


def jit(function: Function, **options: Any) -> Any:
    return cuda.jit(**options)(function)


def as_helper(function: Function, inlines: bool) -> Any:
    return jit(function, device=True, forceinline=inlines)


REPLACED = (
    "LANES TILE product bits_of float_of lane add_to "
    "team_sync team_sum team_best team_widen team_tally team_claim"
).split()
COMPILER = Compiler(jit, as_helper, {name: getattr(primitives, name) for name in REPLACED})


def launch(kernel: Function, n_items: int, arguments: tuple[Any, ...], warp_bytes: int = 0) -> None:
    """Each warp gets `warp_bytes` of shared memory. CuPy and Numba share the default stream."""
    if n_items == 0:
        return
    is_team = getattr(kernel, "is_team", False)
    loop = warp_per_item if is_team else thread_per_item
    compiled = COMPILER.entry(kernel, loop, launch_bounds=BLOCK)
    n_warps = min(BLOCK // LANES, SHARED_BYTES // max(warp_bytes, 1))
    n_blocks = -(-n_items // (n_warps if is_team else BLOCK))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*Grid size")  # small levels are expected
        configured = compiled[n_blocks, n_warps * LANES, 0, n_warps * warp_bytes]
    configured(n_items, arguments)
