"""Compile kernels for the GPU, and launch them."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ..common import primitives as common
from ..cuda import primitives
from ..cuda.primitives import LANES
from ..cuda.toolkit import cuda, cupy, driver
from .binding import NO_PARTS, Compiler, Function, Parts, is_ours
from .cuda_arguments import flatten, numba_type
from .parts import parts_for
from .references import by_reference

BLOCK = 128  # threads
LARGEST_BLOCK = 256
SHARED_BYTES = 48 * 1024  # what a block may use on every card, without asking
SLOT_OFFSETS = np.arange(0, 4096, 8)  # a kernel's arguments take at most 4 KiB


class Grid(NamedTuple):
    n_blocks: int
    n_threads: int
    shared_bytes: int = 0


kernel: Any = None  # bound anew for each entry


def thread_number() -> Any:
    return np.int64(cuda.blockIdx.x) * cuda.blockDim.x + cuda.threadIdx.x


def thread_per_item(n_items: int, arguments: tuple[Any, ...]) -> None:
    item = thread_number()
    if item < n_items:
        kernel(item, *by_reference(arguments))


def warp_per_item(n_items: int, arguments: tuple[Any, ...]) -> None:
    item = thread_number() // LANES
    if item < n_items:
        kernel(item, *by_reference(arguments))


def whole_grid(arguments: tuple[Any, ...]) -> None:
    kernel(*by_reference(arguments))


def jit(function: Function, **options: Any) -> Any:
    return cuda.jit(**options)(function)


def as_helper(function: Function, inlines: bool) -> Any:
    return jit(function, device=True, forceinline=inlines)


def gpu_primitives() -> dict[Any, Any]:
    """Each of the common primitives must have a version here."""
    marks = common.team_kernel, common.outlined
    names = [name for name, own in vars(common).items() if is_ours(own) and own not in marks]
    return {getattr(common, name): getattr(primitives, name) for name in [*names, "LANES", "TILE"]}


COMPILER = Compiler(jit, as_helper, gpu_primitives())


@cache
def loaded(kernel: Function, loop: Function, parts: Parts, key: Any, _gpu: int) -> Any:
    """The driver's handle of a kernel for arguments of one type, on the current GPU."""
    max_threads = LARGEST_BLOCK if loop is whole_grid else BLOCK
    dispatcher = COMPILER.entry(kernel, loop, parts, launch_bounds=max_threads)
    compiled = dispatcher.compile(tuple(numba_type(key)))
    return driver.CUfunction(int(compiled.library.get_cufunc().handle))


def start(
    kernel: Function, loop: Function, parts: Parts, grid: Grid, arguments: tuple[Any, ...]
) -> None:
    """On the default stream, which CuPy uses too."""
    pieces: list[bytes] = []
    key = flatten(arguments, pieces)
    function = loaded(kernel, loop, parts, key, cupy.cuda.runtime.getDevice())
    slots = np.frombuffer(b"".join(pieces), np.int64)
    addresses = SLOT_OFFSETS[: len(slots)] + slots.ctypes.data
    shape = grid.n_blocks, 1, 1, grid.n_threads, 1, 1
    (status,) = driver.cuLaunchKernel(
        function, *shape, grid.shared_bytes, 0, addresses.ctypes.data, 0
    )
    if status:
        raise RuntimeError(f"The GPU did not start the kernel {kernel.__name__}: {status.name}.")


def launch(kernel: Function, n_items: int, arguments: tuple[Any, ...], warp_bytes: int = 0) -> None:
    """A thread for each item, or a warp with `warp_bytes` of shared memory for a team kernel."""
    if n_items == 0:
        return
    is_team = getattr(kernel, "is_team", False)
    n_warps = min(BLOCK // LANES, SHARED_BYTES // max(warp_bytes, 1))
    n_blocks = -(-int(n_items) // (n_warps if is_team else BLOCK))
    grid = Grid(n_blocks, n_warps * LANES, n_warps * warp_bytes)
    loop = warp_per_item if is_team else thread_per_item
    start(kernel, loop, parts_for(arguments), grid, (n_items, arguments))


def launch_grid(
    kernel: Function, grid: Grid, arguments: tuple[Any, ...], parts: Parts = NO_PARTS
) -> None:
    """For a kernel that maps its own threads."""
    if grid.n_blocks:
        start(kernel, whole_grid, parts, grid, (arguments,))
