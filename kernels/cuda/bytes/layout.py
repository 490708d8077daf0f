"""What the kernels of this package pass to one another."""

from typing import NamedTuple

import numpy as np

from ...layout import Array

# A node of at most 4, 8, 16 or 32 rows is searched by a team of as many lanes, and a bigger one by
# a block. Beyond a tile of rows, many blocks fill its histograms first.
MIN_TEAM_BITS = 2
N_TEAM_SIZES = 4
PIECE_ROWS = 512  # what one warp moves: each lane keeps its rows' sides as the bits of a word
MAX_CLASSES = 32  # a bit, and a lane, for each

# An agenda's counts begin with those of its teams, by size.
N_PIECES, N_BLOCKS, N_TILES, N_TABLES, N_TASKS, N_COUNTS = range(N_TEAM_SIZES, N_TEAM_SIZES + 6)
NO_TABLE = -1

# A node that may split.
TASK = np.dtype(
    [
        ("key", np.uint64),
        ("weight", np.int64),
        ("min_weight", np.int64),  # in a child
        ("purity", np.float64),
        ("per_amount", np.float64),
        ("node", np.uint32),  # in the draft
        ("tree", np.uint32),
        ("first", np.uint32),  # it owns samples first:end
        ("end", np.uint32),
        ("walk_start", np.uint32),  # see `feature_walk`
        ("walk_stride", np.uint32),
        ("terms", np.uint32),  # bit b is set if column WEIGHT + b adds to its purity
        ("table", np.int32),  # where its histograms are, if many blocks fill them
        ("parent_table", np.int32),  # if they are its parent's less its sibling's
        ("sibling_table", np.int32),
    ],
    align=True,
)
# A run of one task's samples.
SPAN = np.dtype([("task", np.uint32), ("first", np.uint32)], align=True)


class Agenda(NamedTuple):
    """One layer's tasks, sorted by size, and their results. Task t has children 2t and 2t + 1."""

    counts: Array  # (N_COUNTS,) int32
    tasks: Array  # TASK
    team_tasks: Array  # (N_TEAM_SIZES, tasks) uint32
    block_tasks: Array  # uint32
    pieces: Array  # SPAN, of all tasks that are too big for a team
    tiles: Array  # SPAN, of those whose histograms many blocks fill
    n_moved: Array  # (tasks,) int64: the samples sent left so far, and 2**32 for each sent right
    totals: Array  # (children, columns) int64
    bounds: Array  # (children, 2) float64; one row if there are no amounts


class PlainLayer(NamedTuple):
    depth: int
    first_node: int  # in the draft
    n_nodes: int  # with the unused places of tasks that found no split
    tile_rows: int


class Verdicts(NamedTuple):
    """Where a task's best cut goes: to the draft if `Search.is_plain`, else to a candidate."""

    splits: Array  # as in `Pools`
    sizes: Array
    first_child: int
    candidates: Array  # as in `Layer`
    slots: Array  # (trees, features searched here) int32: their places among all a tree's features


class ByteCut(NamedTuple):
    """Among cuts of equal gain the least `order` wins: see `order_of`."""

    gain: int  # as the bits of a float64, which order as it does
    order: int
    feature: int
    high: int
    missing_left: int  # as in CANDIDATE
    lead: int
