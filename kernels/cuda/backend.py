"""Run kernels on CuPy arrays."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, Self

import numpy as np

from ..backend import Backend, Kernel, map_arrays
from ..boosting.layout import Round
from ..layout import Array, Codes, Search, Trees
from ..runtime.cuda_arguments import Records
from ..runtime.cuda_compiler import LARGEST_BLOCK, launch, launch_grid
from ..tree.loop import finish
from ..tree.methods import Methods
from . import rounds, rows, shards
from .bytes.growth import PlainGrowth
from .bytes.search import can_search_bytes
from .growth import CudaGrowth
from .primitives import LANES, TILE
from .toolkit import cupy

BUSY_WARPS = 4096  # enough to keep any card busy
LONG_FOR_A_WARP = 8192  # steps of work
LONG_COLUMN = 100_000  # rows, which repay the launches of a sort of their own


class CudaBackend(Backend):
    xp = cupy
    is_gpu = True

    def __init__(self, name: str, index: int) -> None:
        self.name = name
        self.index = index
        self._contexts = ExitStack()

    def __enter__(self) -> Self:
        self._contexts.enter_context(cupy.cuda.Device(self.index))
        # The caller's arrays may still be on their way, in a stream of the caller's. This also
        # makes the GPU's context current, which is where Numba looks for it.
        cupy.cuda.get_current_stream().synchronize()
        self._contexts.enter_context(cupy.cuda.Stream.null)
        return self

    def __exit__(self, *exception: object) -> None:
        with self._contexts:
            cupy.cuda.Stream.null.synchronize()

    def try_out(self) -> None:
        """Raise if CuPy or Numba cannot compile and run a kernel here."""
        numbers = cupy.arange(2) + 1
        launch(rows.double, 2, (numbers,))
        if numbers.get().tolist() != [2, 4]:
            raise RuntimeError("a trial kernel gave a wrong result")

    def widened(self, values: Array) -> Array:
        wide = cupy.empty(values.shape)
        launch(rows.widen, values.size, (values.ravel(), wide.ravel()))
        return wide

    def upload(self, value: Any) -> Any:
        return map_arrays(cupy.asarray, value)

    def download(self, value: Any) -> Any:
        return map_arrays(cupy.asnumpy, value)

    def room(self) -> int:
        pool = cupy.get_default_memory_pool()
        free = cupy.cuda.runtime.memGetInfo()[0] + pool.free_bytes()
        if pool.get_limit():
            free = min(free, pool.get_limit() - pool.used_bytes())
        return max(free // 3, 1 << 16)

    def run(self, kernel: Kernel, n_items: int, *arguments: Any, work: int = 0) -> None:
        launch(kernel, n_items, arguments)

    def run_evenly(self, kernel: Kernel, n_items: int, *arguments: Any, work: int) -> None:
        """A team kernel's items are long and few here, so each gets a block."""
        launch(kernel, n_items, arguments, team_size=LARGEST_BLOCK)

    def run_tiles(self, kernel: Kernel, n_owners: int, total: int, *arguments: Any) -> None:
        launch(kernel, n_owners + total // TILE, arguments)

    def gather_columns(self, X: Array, features: Array) -> Array:
        columns = cupy.empty((len(features), len(X)), X.dtype)
        grid = rows.row_grid(len(X), len(features))
        launch_grid(rows.gather_columns, grid, (X, cupy.asarray(features), columns))
        return columns

    def sort_columns(self, columns: Array) -> Array:
        """CuPy sorts a vector by radix, but a matrix by merging, with a key for each item."""
        if columns.shape[1] < LONG_COLUMN:
            return super().sort_columns(columns)
        for column in columns:
            column.sort()
        return columns

    def order_columns(self, columns: Array) -> Array:
        if columns.shape[1] < LONG_COLUMN:
            return super().order_columns(columns)
        return cupy.stack([column.argsort() for column in columns])

    def encode(self, X: Array, codes: Codes) -> None:
        launch_grid(rows.encode_rows, rows.row_grid(*X.shape), (X, codes))

    def find_nodes(self, trees: Trees, X: Array, first_tree: int, nodes: Array) -> None:
        is_general = trees.is_detailed or len(trees.sums.term_weight)
        kernel = rows.find_nodes if is_general else rows.find_leaves
        launch(kernel, nodes.size, (trees, X, first_tree, nodes))

    def team_size(self, n_items: int, max_work: int) -> int:
        """A block, if warps would be too few and each too long at its item."""
        return LARGEST_BLOCK if n_items < BUSY_WARPS and max_work > LONG_FOR_A_WARP else LANES

    def run_teams(self, kernel: Kernel, n_items: int, *arguments: Any, work: int) -> None:
        launch(kernel, n_items, arguments, team_size=self.team_size(n_items, work // n_items))

    def records(self, dtype: np.dtype, *shape: int) -> Array:
        return Records(dtype, *shape)

    def upload_records(self, records: Array) -> Array:
        uploaded = Records(records.dtype, len(records))
        uploaded.memory.set(records.view(np.uint8))
        return uploaded

    def download_records(self, records: Array) -> Array:
        return records.memory.get().view(records.dtype)

    def enlarged(self, array: Array, length: int) -> Array:
        if not isinstance(array, Records):
            return super().enlarged(array, length)
        bigger = Records(array.dtype, length)
        if len(array):
            bigger.memory[: len(array.memory)] = array.memory
        return bigger

    def grow(self, search: Search, methods: Methods, dtype: Any) -> Trees:
        kind = PlainGrowth if search.is_plain and can_search_bytes(search, dtype) else CudaGrowth
        growth = kind(self, search, methods, dtype)
        growth.grow()
        pools = growth.pools
        del growth
        return finish(self, search, pools, methods.is_detailed, dtype)

    def overwrite(self, array: Array, values: Array) -> None:
        if isinstance(array, Records):
            array.memory.set(values.reshape(-1).view(np.uint8))
        elif array.size:
            array.set(values)

    def layer_filler(self, state: Round) -> Callable[[Array, int], Array]:
        return shards.LayerFiller(state)

    def round_grower(self, state: Round) -> Callable[[], None]:
        return rounds.RoundGrower(state, self.room())
