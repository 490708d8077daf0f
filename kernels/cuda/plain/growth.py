"""The host's side: up to six launches and one wait a layer, on buffers that last the batch."""

from itertools import count
from typing import Any

import numpy as np

from ...backend import starts_of
from ...blank import plain_trees
from ...layout import MAX_SAMPLES, Array, Search, TreeParams, Trees
from ...objectives.criteria import objective_of
from ...runtime.cuda_arguments import Flat, Records
from ...runtime.cuda_compiler import BLOCK, LARGEST_BLOCK, SHARED_BYTES, Grid, launch_grid
from ...runtime.parts import parts_for
from ...splitters.choices import splitter_of
from ..primitives import LANES
from ..toolkit import cupy
from .agenda import open_nodes
from .block_search import MAX_WARPS, STATIC_BYTES, search_blocks
from .histograms import LINE, fill_tables, lines_for
from .layout import (
    MAX_CLASSES,
    N_BLOCKS,
    N_COUNTS,
    N_PIECES,
    N_TABLES,
    N_TASKS,
    N_TEAM_SIZES,
    N_TILES,
    PIECE_ROWS,
    SPAN,
    SPLIT,
    TASK,
    Agenda,
    Draft,
    Layer,
)
from .numbering import number_nodes
from .partition import move_samples, scale_children
from .team_search import search_teams
from .teams import warps_for

MIN_TILE_ROWS = 4096
MAX_TILE_ROWS = 32_768
BUSY_TILES = 1024
TABLE_BYTES_PER_ROW = 16  # at most, of the rows in a tile
FIRST_ROOM = 65_536  # tasks or nodes: the first layers then need no new buffers


def cell_type(values: Array) -> Any:
    """Weights that float32 holds exactly are whole and small."""
    return np.int32 if values.dtype == np.float32 else np.int64


def histogram_cells(params: TreeParams) -> int:
    return lines_for(params, objective_of(params).n_amounts > 0) * LINE


def histogram_bytes(params: TreeParams, values: Array) -> int:
    return histogram_cells(params) * np.dtype(cell_type(values)).itemsize


def can_grow(search: Search, values: Array) -> bool:
    """Given that the params has only plain cuts."""
    params = search.params
    fits = histogram_bytes(params, values) <= SHARED_BYTES - STATIC_BYTES
    is_narrow = len(search.codes.wide) == 0 and len(search.samples.row) <= MAX_SAMPLES
    is_usual = not splitter_of(params).draws_cut and len(search.samples.amounts) <= 2
    return fits and is_narrow and is_usual and params.n_classes <= MAX_CLASSES


def thread_grid(n_threads: int) -> Grid:
    return Grid(-(-n_threads // BLOCK), BLOCK)


class Growth:
    """One batch of trees on their way. The roots in `search` are summed up."""

    def __init__(self, search: Search, values: Array) -> None:
        params = search.params
        samples = search.samples
        n_samples = len(search.samples.row)
        self.search = search
        self.values = values
        self.n_trees = len(search.layer.tree)
        self.cell = cell_type(values)
        self.parts = parts_for((search,))._replace(cell=self.cell)
        self.has_amounts = len(samples.amounts) > 0

        # Features go through a block in groups of equal size.
        each = histogram_bytes(params, values)
        max_warps = min(MAX_WARPS, (SHARED_BYTES - STATIC_BYTES) // each)
        self.n_groups = -(-params.n_drawn // max_warps)
        n_warps = -(-params.n_drawn // self.n_groups)
        self.block = n_warps * LANES, n_warps * each
        tile_rows = min(max(n_samples // BUSY_TILES, MIN_TILE_ROWS), MAX_TILE_ROWS)
        self.tile_rows = max(tile_rows, params.n_drawn * each // TABLE_BYTES_PER_ROW)
        # Each of these pairs takes turns from one layer to the next.
        spare = samples._replace(
            row=cupy.empty_like(samples.row), packed=cupy.empty_like(samples.packed)
        )
        self.samples: list[Any] = [Flat(samples), Flat(spare)]
        self.searches = [Flat(search), Flat(search._replace(samples=spare))]
        room = min(FIRST_ROOM, n_samples // 8 + 1)
        self.agendas = [self.new_agenda(room), self.new_agenda(room)]
        self.no_tables = self.new_tables(0)
        self.tables = self.no_tables
        self.draft = self.new_draft(room, cupy.zeros(self.n_trees, np.int32))

    def new_tables(self, n_tables: int) -> Flat:
        params = self.search.params
        return Flat(cupy.zeros((n_tables, params.n_drawn, histogram_cells(params)), self.cell))

    def new_agenda(self, n_tasks: int) -> Flat:
        n_samples = len(self.search.samples.row)
        n_columns = self.search.layer.totals.shape[1]
        n_big = min(n_tasks, n_samples // LANES)
        agenda = Agenda(
            counts=cupy.zeros(N_COUNTS, np.int32),
            tasks=Records(TASK, n_tasks),
            team_tasks=cupy.empty((N_TEAM_SIZES, n_tasks), np.uint32),
            block_tasks=cupy.empty(n_big, np.uint32),
            pieces=Records(SPAN, n_big + n_samples // PIECE_ROWS),
            tiles=Records(SPAN, 2 * n_samples // self.tile_rows),
            n_moved=cupy.empty(n_tasks, np.int64),
            totals=cupy.empty((2 * n_tasks, n_columns), np.int64),
            bounds=cupy.empty((2 * n_tasks if self.has_amounts else 1, 2)),
        )
        return Flat(agenda)

    def new_draft(self, n_nodes: int, n_splits: Array) -> Flat:
        values = cupy.empty((n_nodes, self.values.shape[1]), self.values.dtype)
        return Flat(Draft(Records(SPLIT, n_nodes), values, n_splits))

    def make_room(self, layer: Layer) -> None:
        """Buffers at least double, so few layers allocate."""
        is_last = layer.depth == self.search.params.max_depth
        if layer.n_nodes > len(self.agendas[0].value.tasks) and not is_last:
            self.agendas[0] = self.agendas[1]  # frees the old one first
            self.agendas[0] = self.new_agenda(2 * layer.n_nodes)
        old = self.draft.value
        n_nodes = layer.first_node + layer.n_nodes
        if n_nodes > len(old.splits):
            self.draft = self.new_draft(n_nodes if is_last else 2 * n_nodes, old.n_splits)
            new = self.draft.value
            new.splits.memory[: len(old.splits.memory)] = old.splits.memory
            new.values[: len(old.values)] = old.values

    def launch(self, kernel: Any, grid: Grid, *arguments: Any) -> None:
        launch_grid(kernel, grid, arguments, self.parts)

    def split_tasks(self, layer: Layer, counts: list[int]) -> None:
        search = self.searches[0]
        agenda = self.agendas[0]
        draft = self.draft
        own_layer = Flat(layer)
        earlier_tables = self.tables
        self.tables = self.new_tables(counts[N_TABLES]) if counts[N_TABLES] else self.no_tables
        tiles = Grid(counts[N_TILES] * self.n_groups, *self.block)
        blocks = Grid(counts[N_BLOCKS], *self.block)
        self.launch(fill_tables, tiles, search, own_layer, agenda, self.tables)
        self.launch(
            search_blocks, blocks, search, own_layer, agenda, draft, self.tables, earlier_tables
        )
        n_warps = sum(warps_for(counts[size], size) for size in range(N_TEAM_SIZES))
        self.launch(search_teams, thread_grid(n_warps * LANES), search, own_layer, agenda, draft)
        params = self.search.params
        moved = self.samples[1]
        if not self.has_amounts and layer.depth + 1 == params.max_depth:
            return  # the leaves' weights are known already
        teams = thread_grid((n_warps + counts[N_PIECES]) * LANES)
        self.launch(move_samples, teams, search, agenda, draft, moved)
        if self.has_amounts:
            self.launch(scale_children, teams, search, agenda, draft, moved)

    def grow(self) -> None:
        first_node = 0
        n_nodes = self.n_trees
        for depth in count():
            layer = Layer(depth, first_node, n_nodes, self.tile_rows)
            self.make_room(layer)
            agenda, parents = self.agendas
            self.launch(
                open_nodes,
                thread_grid(n_nodes),
                self.searches[0],
                layer,
                parents,
                agenda,
                self.draft,
            )
            if depth == self.search.params.max_depth:
                return
            counts = agenda.value.counts.get().tolist()
            if not counts[N_TASKS]:
                return
            self.split_tasks(layer, counts)
            first_node = first_node + n_nodes
            n_nodes = 2 * counts[N_TASKS]
            for pair in (self.samples, self.searches, self.agendas):
                pair.reverse()

    def finish(self) -> Trees:
        search = self.search
        codes = self.search.codes
        self.samples = self.searches = self.agendas = []
        slot_start = starts_of(np, self.draft.value.n_splits.get())
        node_start = 2 * slot_start + np.arange(len(slot_start))
        n_nodes = int(node_start[-1])
        slots = slice(int(slot_start[-1]))
        out = plain_trees(
            cupy, codes.rank_start, codes.kind, search.batch.ranks, n_nodes, self.values
        )
        out = out._replace(
            node_start=cupy.asarray(node_start),
            slot_start=cupy.asarray(slot_start),
            feature=out.feature[slots],
            threshold=out.threshold[slots],
            fallback=out.fallback[slots],
        )
        n_warps = min(max(n_nodes // self.n_trees // 1024, 1), LARGEST_BLOCK // LANES)
        arguments = search, self.draft, cupy.empty(n_nodes, np.uint32), out
        launch_grid(number_nodes, Grid(self.n_trees, n_warps * LANES), arguments)
        return out


def grow_plain(search: Search, values: Array) -> Trees:
    """Whole trees from the summed-up roots in `search`. `values` is as in `plain_trees`."""
    growth = Growth(search, values)
    growth.grow()
    return growth.finish()
