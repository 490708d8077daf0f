"""Run kernels on CuPy arrays."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, Self

import numpy as np

from ..backend import Backend, Kernel, map_arrays, starts_of
from ..boosting.layout import Round
from ..layout import (
    NARROW_CODES,
    ROWS,
    Array,
    Candidates,
    Codes,
    Histograms,
    Jobs,
    Search,
    Sums,
    Trees,
)
from ..runtime.cuda_compiler import SHARED_BYTES, launch, launch_grid
from ..splitters.choices import splitter_of
from . import histogram, rounds, rows, tabulate
from .plain import growth
from .primitives import LANES, TILE
from .toolkit import cupy

BUSY_WARPS = 16_384  # enough to fill any card
LONG_COLUMN = 100_000  # rows, which repay the launches of a sort of their own


def shared_width(n_columns: int, widths: tuple[int, ...]) -> list[int]:
    """Those of the table widths that fit a block's shared memory."""
    return [width for width in widths if histogram.shared_bytes(width, n_columns) <= SHARED_BYTES]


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

    def encode(self, X: Array, codes: Codes) -> None:
        launch_grid(rows.encode_rows, rows.row_grid(*X.shape), (X, codes))

    def find_nodes(self, trees: Trees, X: Array, first_tree: int, nodes: Array) -> None:
        is_general = trees.is_detailed or len(trees.sums.term_weight)
        kernel = rows.find_nodes if is_general else rows.find_leaves
        launch(kernel, nodes.size, (trees, X, first_tree, nodes))

    def can_grow_plain(self, search: Search, values: Array) -> bool:
        return growth.can_grow(search, values)

    def grow_plain(self, search: Search, values: Array) -> Trees:
        self.sum_nodes(search)
        return growth.grow_plain(search, values)

    def round_grower(self, state: Round) -> Callable[[], None]:
        return rounds.RoundGrower(state, self.room())

    def tabulate(self, search: Search, jobs: Jobs) -> Histograms:
        n_jobs = len(jobs.node)
        n_columns = search.layer.totals.shape[1]
        n_rows, n_codes = self.job_sizes(search, jobs)
        by_code = n_codes <= 2 * n_rows
        counts = n_rows, cupy.where(by_code, n_codes, n_rows), cupy.where(by_code, 0, n_rows)
        starts = [starts_of(cupy, count) for count in counts]
        n_samples, n_places, n_keys = cupy.stack([start[-1] for start in starts]).get().tolist()
        places = tabulate.Places(jobs, *starts, cupy.empty(n_keys, np.int64))  # type: ignore[call-arg]
        n_tiles = n_jobs + n_samples // TILE
        if n_keys:
            launch(tabulate.list_keys, n_tiles, (search, places))
            places.keys.sort()
        cells = cupy.zeros((n_columns, n_places), np.int64)
        code = cupy.empty(n_places, np.int32)
        width = max(shared_width(n_columns, (LANES, NARROW_CODES)), default=0)
        arguments = search, places, width, cells, code
        warp_bytes = histogram.shared_bytes(width, n_columns) if width else 0
        launch(tabulate.fill_histograms, n_tiles, arguments, warp_bytes)
        used = cupy.flatnonzero(cells[ROWS])
        running = cupy.zeros((n_columns, len(used) + 1), np.int64)
        running[:, 1:] = cells[:, used]
        # One scan serves all jobs and columns: it may wrap round, but differences stay exact.
        sums = Sums(cupy.cumsum(running.ravel()), len(used) + 1, n_columns)
        edges = cupy.searchsorted(used, places.place_start)
        return Histograms(jobs, sums, code[used], edges[:-1], edges[1:])

    def find_cuts(self, search: Search, jobs: Jobs) -> Candidates:
        n_jobs = len(jobs.node)
        n_columns = search.layer.totals.shape[1]
        found = self.no_candidates(n_jobs)
        is_done = cupy.zeros(n_jobs, np.bool_)
        for width in shared_width(n_columns, (LANES, NARROW_CODES)):  # small histograms, more warps
            warp_bytes = histogram.shared_bytes(width, n_columns)
            launch(
                histogram.search_small_nodes,
                n_jobs,
                (search, jobs, width, is_done, found),
                warp_bytes,
            )
        rest = cupy.flatnonzero(~is_done)
        if len(rest):
            for chunk, some in self.histogram_chunks(
                search, Jobs(jobs.node[rest], jobs.feature[rest])
            ):
                for field, part in zip(found, self._find_in_histograms(search, some), strict=True):
                    field[rest[chunk]] = part
        return found

    def _find_in_histograms(self, search: Search, jobs: Jobs) -> Candidates:
        n_jobs = len(jobs.node)
        histograms = self.tabulate(search, jobs)
        n_shares = max(1, min(BUSY_WARPS // n_jobs, len(histograms.code) // n_jobs // NARROW_CODES))
        if not splitter_of(search.params).shares_cuts:
            n_shares = 1
        found = self.no_candidates(n_jobs * n_shares)
        launch(tabulate.search_histograms, n_jobs * n_shares, (search, histograms, n_shares, found))
        best = found.score.reshape(n_jobs, n_shares).argmax(axis=1) + cupy.arange(n_jobs) * n_shares
        return Candidates(*(field[best] for field in found))
