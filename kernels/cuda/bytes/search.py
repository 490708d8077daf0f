"""The host's side of the search: an agenda for each layer, and up to three launches."""

from typing import Any

import numpy as np

from ...layout import MAX_SAMPLES, Array, Search, TreeParams
from ...objectives.criteria import objective_of
from ...runtime.cuda_arguments import Flat, Records
from ...runtime.cuda_compiler import BLOCK, SHARED_BYTES, Grid, launch_grid
from ...runtime.parts import parts_for
from ...tree.layout import CANDIDATE, N_BY_SIZE, Frontier, Pools
from ..primitives import LANES
from ..steps import Sizing
from ..toolkit import cupy
from .agenda import open_frontier
from .block_search import MAX_WARPS, STATIC_BYTES, search_blocks
from .histograms import LINE, fill_tables, lines_for
from .layout import (
    MAX_CLASSES,
    N_BLOCKS,
    N_COUNTS,
    N_TABLES,
    N_TEAM_SIZES,
    N_TILES,
    PIECE_ROWS,
    SPAN,
    TASK,
    Agenda,
    Verdicts,
)
from .team_search import search_teams
from .teams import warps_for

MIN_TILE_ROWS = 4096
MAX_TILE_ROWS = 32_768
MAX_FEATURES = 2**21  # whose numbers share a word with a cut
BUSY_TILES = 1024
TABLE_BYTES_PER_ROW = 16  # at most, of the rows in a tile
SPARE_COUNTS = slice(N_BY_SIZE + 3, None)  # of a frontier's, which hold an agenda's


def cell_type(dtype: Any) -> Any:
    """For values of that type. Weights that float32 holds exactly are whole and small."""
    return np.int32 if dtype == np.float32 else np.int64


def histogram_cells(params: TreeParams) -> int:
    return lines_for(params, objective_of(params).n_amounts > 0) * LINE


def histogram_bytes(params: TreeParams, dtype: Any) -> int:
    return histogram_cells(params) * np.dtype(cell_type(dtype)).itemsize


def can_search_bytes(search: Search, dtype: Any) -> bool:
    params = search.params
    fits = histogram_bytes(params, dtype) <= SHARED_BYTES - STATIC_BYTES
    is_usual = len(search.samples.amounts) <= 2 and params.n_classes <= MAX_CLASSES
    is_usual &= len(search.method) < MAX_FEATURES
    return fits and is_usual and len(search.samples.row) <= 2 * MAX_SAMPLES


def thread_grid(n_threads: int) -> Grid:
    return Grid(-(-n_threads // BLOCK), BLOCK)


def team_warps(counts: list[int]) -> int:
    return sum(warps_for(counts[size], size) for size in range(N_TEAM_SIZES))


class ByteSearch:
    def __init__(self, search: Search, dtype: Any, slots: Array) -> None:
        params = search.params
        self.slots = slots
        self.search = search
        self.flat_search = Flat(search)
        self.n_samples = len(search.samples.row) // 2
        self.cell = cell_type(dtype)
        self.parts = parts_for((search,))._replace(cell=self.cell)
        # Features go through a block in groups of equal size.
        each = histogram_bytes(params, dtype)
        max_warps = min(MAX_WARPS, (SHARED_BYTES - STATIC_BYTES) // each)
        self.n_groups = -(-params.n_drawn // max_warps)
        n_warps = -(-params.n_drawn // self.n_groups)
        self.block = n_warps * LANES, n_warps * each
        tile_rows = min(max(self.n_samples // BUSY_TILES, MIN_TILE_ROWS), MAX_TILE_ROWS)
        self.tile_rows = max(tile_rows, params.n_drawn * each // TABLE_BYTES_PER_ROW)
        self.tables = self.no_tables = self.new_tables(0)

    def new_tables(self, n_tables: int) -> Flat:
        params = self.search.params
        return Flat(cupy.zeros((n_tables, params.n_drawn, histogram_cells(params)), self.cell))

    def new_agenda(self, n_tasks: int, counts: Array = None) -> Flat:
        n_big = min(n_tasks, self.n_samples // LANES)
        agenda = Agenda(
            counts=cupy.zeros(N_COUNTS, np.int32) if counts is None else counts,
            tasks=Records(TASK, n_tasks),
            team_tasks=cupy.empty((N_TEAM_SIZES, n_tasks), np.uint32),
            block_tasks=cupy.empty(n_big, np.uint32),
            pieces=Records(SPAN, n_big + self.n_samples // PIECE_ROWS),
            tiles=Records(SPAN, 2 * self.n_samples // self.tile_rows),
            n_moved=cupy.empty(n_tasks, np.int64),
            totals=cupy.empty((2 * n_tasks, self.search.roots.totals.shape[1]), np.int64),
            bounds=cupy.empty((2 * n_tasks if len(self.search.samples.amounts) else 1, 2)),
        )
        return Flat(agenda)

    def launch(self, kernel: Any, grid: Grid, *arguments: Any) -> None:
        launch_grid(kernel, grid, (self.flat_search, *arguments), self.parts)

    def search_agenda(self, agenda: Flat, counts: list[int], verdicts: Verdicts) -> None:
        out = Flat(verdicts)
        earlier_tables = self.tables
        self.tables = self.new_tables(counts[N_TABLES]) if counts[N_TABLES] else self.no_tables
        tiles = Grid(counts[N_TILES] * self.n_groups, *self.block)
        blocks = Grid(counts[N_BLOCKS], *self.block)
        self.launch(fill_tables, tiles, self.tile_rows, agenda, self.tables)
        self.launch(search_blocks, blocks, out, agenda, self.tables, earlier_tables)
        self.launch(search_teams, thread_grid(team_warps(counts) * LANES), out, agenda)

    def open_frontier(self, frontier: Frontier, pools: Pools, sizing: Sizing, width: int) -> None:
        n_nodes = len(frontier.nodes)
        self.candidates = Records(CANDIDATE, n_nodes, width)
        self.agenda = self.new_agenda(n_nodes, frontier.counts[SPARE_COUNTS].view(np.int32))
        arguments = frontier, pools, self.agenda, (sizing, self.tile_rows, self.candidates)
        self.launch(open_frontier, thread_grid(n_nodes), *arguments)

    def search_frontier(self, counts: list[int], pools: Pools) -> None:
        """`counts` is the frontier's."""
        listed = np.array(counts[SPARE_COUNTS], np.int64).view(np.int32).tolist()
        self.search_agenda(
            self.agenda, listed, Verdicts(pools.splits, pools.sizes, 0, self.candidates, self.slots)
        )
