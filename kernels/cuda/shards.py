"""The GPU's `Backend.layer_filler`, on the kernels of `rounds.py`."""

import numpy as np

from ..boosting.layout import GROUP, LINE, NODE, Round
from ..cpu.shards import OUTPUT, SEARCHED, SMALLER
from ..layout import Array
from ..runtime.cuda_arguments import Flat
from ..runtime.cuda_compiler import LARGEST_BLOCK, Grid, launch_grid
from ..tree.layout import SPLIT
from .rounds import N_NODES, N_TILES, PLANE, TILE, RoundLayer, fill_tables, move_rows, moving_grid
from .toolkit import cupy


class LayerFiller:
    """The nodes count the rows of all processes, so only the lists show how many are here."""

    def __init__(self, state: Round) -> None:
        self.state = state
        self.flat = Flat(state)
        self.n_trees, self.n_rows = state.leaves.shape
        self.counts = np.zeros((self.n_trees, state.settings.max_depth + 2, 3), np.int32)

    def layer(self, depth: int, cursors: Array, tiles: Array, lists: Array) -> RoundLayer:
        n_cells = len(self.state.columns.n_codes) * LINE
        tables = cupy.zeros((self.n_trees, cursors.shape[1] * bool(tiles.size), n_cells), np.int64)
        counts, cursors, tiles = map(cupy.asarray, (self.counts, cursors, tiles))
        return RoundLayer(0, depth, 0, counts, tables, cursors, cursors, tiles, lists)

    def fill(self, layer: RoundLayer) -> Array:
        n_blocks = self.n_trees * layer.tiles.shape[1] * (len(self.state.columns.n_codes) // GROUP)
        launch_grid(fill_tables, Grid(n_blocks, LARGEST_BLOCK, 16 * PLANE), (self.flat, layer))
        return layer.tables

    def __call__(self, searched: Array, depth: int) -> Array:
        n_trees = self.n_trees
        if not len(searched):
            tiles = np.zeros((n_trees, -(-self.n_rows // TILE), 3), np.int32)
            none = np.zeros((n_trees, 1), np.int32), tiles, cupy.empty((n_trees, 0), np.uint32)
            return self.fill(self.layer(0, *none)).get()[:, 0]
        facts, splits = (
            records.memory.get().view(kind).reshape(n_trees, -1)
            for records, kind in ((self.state.nodes.facts, NODE), (self.state.nodes.splits, SPLIT))
        )
        is_split = splits["child"][searched[:, OUTPUT], searched[:, SEARCHED]] > 0
        self.counts[:, depth, N_NODES] = 2 * np.bincount(searched[is_split, OUTPUT], None, n_trees)
        tree, small = searched[searched[:, SMALLER] >= 0][:, [OUTPUT, SMALLER]].T
        pair = small - 1 - self.counts[tree, 1:depth, N_NODES].sum(axis=1) >> 1
        room = np.zeros((n_trees, max(1, self.counts[:, depth, N_NODES].max() // 2)), np.int32)
        room[tree, pair] = np.minimum(facts["rows"][tree, small], self.n_rows)
        starts = room.cumsum(axis=1, dtype=np.int32) - room
        lists = cupy.empty((n_trees, int(room.sum(axis=1).max())), np.uint32)
        below = self.layer(depth, starts, np.zeros((n_trees, 0, 3), np.int32), lists)
        launch_grid(move_rows, moving_grid(n_trees, self.n_rows, room.shape[1]), (self.flat, below))
        ends = below.cursors.get()
        n_tiles = (-(-(ends - starts) // TILE)).sum(axis=1)
        tiles = np.zeros((n_trees, max(1, n_tiles.max()), 3), np.int32)
        for own in range(n_trees):
            spans = [
                (table, first, min(first + TILE, end))
                for table, (start, end) in enumerate(zip(starts[own], ends[own], strict=True))
                for first in range(start, end, TILE)
            ]
            tiles[own, : len(spans)] = np.reshape(spans, (-1, 3))
        self.counts[:, depth, N_TILES] = n_tiles
        return self.fill(self.layer(depth, starts, tiles, lists)).get()[tree, pair]
