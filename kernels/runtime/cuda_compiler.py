"""Compile kernels for the GPU, and launch them."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ..common import primitives as common
from ..cuda import blocks, primitives
from ..cuda.primitives import LANES
from ..cuda.steps import GPU
from ..cuda.toolkit import compiler, cuda, cupy, dispatcher, driver, numba_cuda
from ..tree.device import device
from .binding import NO_PARTS, Compiler, Function, Parts, is_ours
from .cache import KernelCache, gpu_name
from .cuda_arguments import Flat, flatten, numba_type
from .cuda_helpers import as_helper
from .parts import parts_for
from .references import by_reference

BLOCK = 128  # threads
LARGEST_BLOCK = blocks.LANES
SHARED_BYTES = 48 * 1024  # what a block may use on every card, without asking
ANY_GPU = "PTX"  # as a target in the cache
OUT_OF_MEMORY = "CUDA_ERROR_OUT_OF_MEMORY"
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


def block_per_item(_n_items: int, arguments: tuple[Any, ...]) -> None:
    kernel(np.int64(cuda.blockIdx.x), *by_reference(arguments))


def whole_grid(arguments: tuple[Any, ...]) -> None:
    kernel(*by_reference(arguments))


def gpu_targets() -> list[Any]:
    own = compiler.cuda_target.target_context.codegen().magic_tuple()
    return [(target, numba_cuda.__version__) for target in (own, ANY_GPU)]


def reduce_kernel(compiled: Any) -> Any:
    return compiled._reduce_states()


def rebuild_kernel(_context: Any, stored: Any) -> Any:
    """A wheel's PTX suits any card from its own on, if the linker is as new as its compiler was.

    Otherwise NVVM makes new PTX from the IR that comes with it.
    """
    made_by = stored.pop("toolkit", None)
    rebuilt = dispatcher._Kernel._rebuild(**stored)
    if made_by:
        (toolkit, capability), _ = gpu_targets()[0]
        ((oldest, ptx),) = rebuilt.library._ptx_cache.items()
        rebuilt.library._ptx_cache = (
            {capability: ptx} if toolkit >= made_by and capability >= oldest else {}
        )
    return rebuilt


def jit(function: Function, **options: Any) -> Any:
    """With one module there is nothing for the linker to optimise, though it would take long."""
    jitted = cuda.jit(lto=False, **options)(function)
    jitted._cache = KernelCache(
        gpu_name(function.__qualname__), gpu_targets, reduce_kernel, rebuild_kernel
    )
    return jitted


def compiler_for(team: dict[str, Any]) -> Compiler:
    """Each of the common primitives must have a GPU's version. Those of `team` come first."""
    marks = common.team_kernel, common.outlined, common.short_looped, common.long_chained
    names = [name for name, value in vars(common).items() if is_ours(value) and value not in marks]
    versions = vars(primitives) | team
    swaps = {getattr(common, name): versions[name] for name in [*names, "LANES", "TILE"]}
    return Compiler(jit, as_helper, swaps | {device: GPU})


COMPILER = compiler_for({})
# A team of one thread works as the CPU's does.
ALONE = {name: value for name, value in vars(common).items() if name.startswith(("team_", "lane"))}
COMPILERS = {
    1: compiler_for(ALONE | {"LANES": 1}),
    LANES: COMPILER,
    LARGEST_BLOCK: compiler_for(vars(blocks)),
}


@cache
def loaded(
    kernel: Function, mapping: tuple[Function, int], parts: Parts, key: Any, _gpu: int
) -> Any:
    """The driver's handle of a kernel for arguments of one type, on the current GPU."""
    loop, team_size = mapping
    max_threads = LARGEST_BLOCK if loop in (whole_grid, block_per_item) else BLOCK
    jitted = COMPILERS[team_size].entry(kernel, loop, parts, launch_bounds=max_threads)
    compiled = jitted.compile(tuple(numba_type(key)))
    return driver.CUfunction(int(compiled.library.get_cufunc().handle))


def no_room_for(kernel: Function) -> MemoryError:
    """Code and threads' own memory cannot come from CuPy's pool, so that must give some back."""
    cupy.get_default_memory_pool().free_all_blocks()
    return MemoryError(f"The GPU has no memory free for the kernel {kernel.__name__}.")


def start(
    kernel: Function,
    mapping: tuple[Function, int],
    parts: Parts,
    grid: Grid,
    arguments: tuple[Any, ...],
) -> None:
    """On the default stream, which CuPy uses too. `mapping` is a loop, and the size of a team."""
    pieces: list[bytes] = []
    key = flatten(arguments, pieces)
    try:
        function = loaded(kernel, mapping, parts, key, cupy.cuda.runtime.getDevice())
    except Exception as error:  # each CUDA library has errors of its own
        if OUT_OF_MEMORY in str(error):
            raise no_room_for(kernel) from error
        raise
    slots = np.frombuffer(b"".join(pieces), np.int64)
    addresses = SLOT_OFFSETS[: len(slots)] + slots.ctypes.data
    shape = grid.n_blocks, 1, 1, grid.n_threads, 1, 1
    (status,) = driver.cuLaunchKernel(
        function, *shape, grid.shared_bytes, 0, addresses.ctypes.data, 0
    )
    if status.name == OUT_OF_MEMORY:
        raise no_room_for(kernel)
    if status:
        raise RuntimeError(f"The GPU did not start the kernel {kernel.__name__}: {status.name}.")


def launch(
    kernel: Function,
    n_items: int,
    arguments: tuple[Any, ...],
    team_bytes: int = 0,
    team_size: int = LANES,
) -> None:
    """A thread for each item, or for a team kernel a team with so much shared memory."""
    if n_items == 0:
        return
    loop: Function = thread_per_item
    grid = Grid(-(-int(n_items) // BLOCK), BLOCK)
    if not getattr(kernel, "is_team", False):
        team_size = LANES
    elif team_size == LANES:
        n_warps = BLOCK // LANES
        loop, grid = warp_per_item, Grid(-(-int(n_items) // n_warps), BLOCK, n_warps * team_bytes)
    elif team_size == LARGEST_BLOCK:
        loop, grid = block_per_item, Grid(int(n_items), LARGEST_BLOCK, team_bytes)
    parts = parts_for(tuple(given.value if type(given) is Flat else given for given in arguments))
    start(kernel, (loop, team_size), parts, grid, (n_items, arguments))


def launch_grid(
    kernel: Function, grid: Grid, arguments: tuple[Any, ...], parts: Parts = NO_PARTS
) -> None:
    """For a kernel that maps its own threads."""
    if grid.n_blocks:
        start(kernel, (whole_grid, LANES), parts, grid, (arguments,))
