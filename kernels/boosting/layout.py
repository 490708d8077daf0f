"""The array bundles of gradient boosting. They stay on the device from round to round.

An *output* is a score that gets a tree in each round: one for each of three or more classes, or
else just one. A row's `gradients` are a pair: its loss's gradient and hessian. A histogram has a
*line* of cells for each column, and a cell is two int64: gradient, and hessian << row_bits | rows.
"""

from typing import NamedTuple

from ..layout import NARROW_CODES, Array, Codes

SQUARED, QUANTILE, POISSON, LOGISTIC, SOFTMAX = range(5)  # losses
GROUP = 8  # columns, whose lines fit a CPU's first cache or a GPU block's shared memory
LINE = 2 * (NARROW_CODES + 4)  # int64; the spare cells keep lines in different sets of a cache
BLOCK = 2048  # rows that a team or a thread takes at a time
SUM_BITS = 61  # a sum of all rows' gradients stays below this power of two


class Settings(NamedTuple):
    loss: int
    quantile: float
    learning_rate: float
    l2: float
    max_step: float  # that a leaf adds to a score
    subsample: float
    max_depth: int  # no more than the rows allow, and at least 1
    min_rows: int  # in a leaf
    n_drawn: int  # features tried at a node
    is_monotone: bool
    seed: int
    row_bits: int
    max_gradient: float  # a power of two, at which a row's is cut off
    max_hessian: float  # likewise
    gradient_scale: float  # the fixed-point steps in either of those, at a weight of 1


class TrainingRows(NamedTuple):
    target: Array  # (rows,) float64, numbers or class numbers
    weights: Array  # (rows,) float64, whose mean over the table is 1
    scores: Array  # (outputs, rows) float64
    leaves: Array  # (outputs, rows) int32, each row's node in the latest tree


class Columns(NamedTuple):
    """A table's byte codes. The columns that all outputs share come first, then each one's own.

    A tree sees the shared ones and its own, at *places* 0, 1, ... Both runs are whole GROUPs.
    """

    by_row: Array  # (rows, columns) uint8
    by_column: Array  # (columns, rows) uint8
    n_shared: int
    place: Array  # (features,) int64
    n_codes: Array  # (places,) int64, with that for missing; 0 for padding
    directions: Array  # (features,) int8, as in `Batch`
    strides: Array  # int64, the numbers coprime to the count of features


class Nodes(NamedTuple):
    """A round's trees, as (outputs, most nodes) arrays. Siblings are adjacent, the first odd."""

    key: Array  # uint64, a hash of the path
    rows: Array  # int64, of those drawn
    step: Array  # float64, what it adds to a score as a leaf
    lower: Array  # float64, the bounds on that
    upper: Array
    child: Array  # int32; 0 for a leaf
    feature: Array  # int32
    cut: Array  # int32, the greatest code on the left
    fallback: Array  # int8
    threshold: Array  # float64
    gain: Array  # float64


class Round(NamedTuple):
    settings: Settings
    codes: Codes  # only for their bins
    columns: Columns
    nodes: Nodes
    gradients: Array  # (outputs, 2 * rows) int64, in pairs; zeros for a row that is not drawn
    hessians: Array  # (outputs, blocks) int64, added up by block
    shifts: Array  # (outputs,) int64, the bits that hessians lose to fit a cell
    leaves: Array  # as in `TrainingRows`


class LayerCuts(NamedTuple):
    """The best cut of each of some nodes' features."""

    gain: Array  # (nodes, features) float64; 0 if there is none
    candidate: Array  # likewise int64, of the last code on the left; see `splitters/limits.py`
