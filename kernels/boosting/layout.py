"""The array bundles of gradient boosting. They stay on the device from round to round.

An *output* is a score that gets a tree in each round: one for each of three or more classes, or
else just one. A histogram has a *line* of cells for each column of codes, and a cell is two int64:
gradient, and hessian << row_bits | rows. A row that a round does not draw, or that is held out, is
*idle*: it goes down the trees, but adds to no cell.
"""

from typing import NamedTuple

import numpy as np

from ..layout import NARROW_CODES, Array, Codes
from ..tree.layout import record_type

GROUP = 8  # columns, whose lines fit a CPU's first cache or a GPU block's shared memory
LINE = 2 * (NARROW_CODES + 4)  # int64; the spare cells keep lines in different sets of a cache
BLOCK = 2048  # rows that a team or a thread takes at a time
SUM_BITS = 61  # a sum of all rows' gradients stays below this power of two
SET_BYTES = NARROW_CODES // 8
HESSIANS, SQUARES, SQUARES_REST = range(3)  # a round's totals; the last two of its gradients
MAX_GRADIENT, MAX_HESSIAN = range(2)

NODE = record_type(
    key=np.uint64,  # a hash of the path
    rows=np.int64,  # of those drawn
    lower=np.float64,  # the bounds on its step
    upper=np.float64,
    gain=np.float64,
    parent=np.int32,
    missing_left=np.int32,  # as in a CANDIDATE
)
# A node of a finished tree, numbered breadth first.
STORED = record_type(
    weight=np.int64,  # of a leaf
    step=np.float64,
    gain=np.float64,
    child=np.int32,
    line=np.int32,
    cut=np.int16,
    fallback=np.int8,
    missing_left=np.int8,
)


class Settings(NamedTuple):
    loss: int  # see `losses/choices.py`
    parameter: float  # as in an `Observation`
    learning_rate: float
    l2: float
    max_step: float  # that a leaf adds to a score
    subsample: float
    max_depth: int  # no more than the rows allow, and at least 1
    min_rows: int  # in a leaf
    n_drawn: int  # features tried at a node
    draws_cuts: bool  # whether half of the trees try only a few cuts of a line
    max_interacting: int  # features on a path, 1 or 2; or else 0
    is_monotone: bool
    is_weighted: bool
    seed: int
    first_row: int  # the number, in the whole table, of the first of these rows
    row_bits: int
    gradient_scale: float  # the fixed-point steps in the greatest gradient, at a weight of 1


class TrainingRows(NamedTuple):
    target: Array  # (rows,) float64, numbers or class numbers
    weights: Array  # (rows,) float64, whose mean is 1 over the rows that have any
    scores: Array  # (outputs, rows) float64


class Lines(NamedTuple):
    """The columns that a node searches, as (lines,) arrays. A constant feature has none.

    Levels have a line that is cut in one order for all rounds. If they are many, the well-filled
    ones also have *pages*, lines that each node divides into sets by its own gradients.
    """

    feature: Array  # int64
    draw: Array  # int64, the feature's number among those that have a line
    place: Array  # int64, as in `Columns`
    missing: Array  # int64, the code of a gap; on a page, of every other level too
    direction: Array  # int8, as in `Batch`
    is_page: Array  # bool
    groups: Array  # (lines, words) uint64, a bit for each set of features that may interact


class Columns(NamedTuple):
    """A table's byte codes. The columns that all outputs share come first, then each one's own.

    A tree sees the shared ones and its own, at *places* 0, 1, ... Both runs are whole GROUPs.
    """

    by_row: Array  # (rows, columns) uint8
    by_column: Array  # (columns, rows) uint8
    n_shared: int
    n_codes: Array  # (places,) int64, with that for missing; 0 for padding


class Nodes(NamedTuple):
    """A round's trees, as (outputs, most nodes) arrays. Siblings are adjacent, the first odd."""

    facts: Array  # NODE
    splits: Array  # SPLIT; `feature` is a line, and `low` the greatest code on the left
    steps: Array  # float64, what each adds to a score as a leaf
    sets: Array  # uint8, SET_BYTES more deep if there are pages: each code's side, as a bit


class Scales(NamedTuple):
    bounds: Array  # (2,) float64 powers of two, at which a row's gradient and hessian are cut off
    totals: Array  # (outputs, 3, blocks) int64, from HESSIANS
    shifts: Array  # (outputs,) int64, the bits that hessians lose to fit a cell
    noise: Array  # (outputs,) float64, what a split of random rows would gain


class Round(NamedTuple):
    settings: Settings
    codes: Codes  # only for their bins
    lines: Lines
    columns: Columns
    nodes: Nodes
    scales: Scales
    shuffles: Array  # (outputs, features that have a line) int32, this round's
    strides: Array  # int64, the numbers coprime to the count of those
    gradients: Array  # (outputs, 2 * rows) int64, each with its hessian; zeros for an idle row
    leaves: Array  # (outputs, rows) int32, each row's node in the latest tree


class LayerCuts(NamedTuple):
    """The best split of some nodes by each line."""

    gain: Array  # (nodes, lines) float64; 0 if there is none
    candidate: Array  # likewise int64; see `splitters/limits.py`, and for a page `sets.py`
