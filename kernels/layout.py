"""The constants and array bundles that pass between the host and the kernels."""

from typing import Any, NamedTuple, TypeAlias

Array: TypeAlias = Any  # NumPy or CuPy, by backend

# Kinds of feature.
NUMERIC, ORDINAL, NOMINAL = range(3)
# What splits compete by: the objective's gain, or a statistic of their table.
GAIN, GAIN_RATIO, CHI2, TSCHUPROW, F_TEST = range(5)

# What a tree does with missing values.
LEARNED_SIDE, SURROGATES, FRACTIONS, FLOATING = range(4)
# Where a threshold lies between two neighbouring values.
MIDPOINT, BELOW_MIDPOINT, DATA_VALUE, BIN_END = range(4)
# How a feature with no sorted list is searched: with other byte columns, or by a table of its own.
BY_BYTES, BY_TABLE = -2, -1
# A row that no branch takes stops at the node, or is spread over all branches.
STOP = -1
SPREAD = -2

NO_SPLIT = -1.0  # real scores are never negative
NO_LIMIT = 2**31 - 1
MAX_SAMPLES = 2**30  # in a GPU's batch, so that 32 bits number them and their nodes
NARROW_CODES = 256  # a feature with at most this many codes, missing included, takes a byte a row
MAX_TERMS = 4  # in an oblique split
MAX_RANKS = NARROW_CODES - 1  # the codes that a tree gives to one feature's levels

# Columns of a table of sums. Label c is column WEIGHT + c. Amounts follow the one label's column.
ROWS, WEIGHT, AMOUNT = range(3)

# A tree's weights add up to less than 2**WEIGHT_BITS, so every sum of them is exact in int64 and in
# float64.
WEIGHT_BITS = 47


class Span(NamedTuple):
    first: int
    end: int


class Codes(NamedTuple):
    """A table as integer codes. Feature f has codes 0..n_values[f], the last for missing."""

    narrow: Array  # uint8; row r of feature f is at offset[f] + r * narrow_stride
    wide: Array  # int32; row r of feature f is at offset[f] + r
    narrow_stride: int
    offset: Array  # (features,) int64
    n_values: Array  # (features,) int64
    kind: Array  # (features,) int8
    bin_start: Array  # (features + 1,) int64, into `least` and `greatest`
    least: Array  # (bins,) float64; a level's number stands for its value
    greatest: Array  # (bins,) float64
    # (features,) int64, into a tree's level ranks; -1 if it has none. A ranked feature's codes
    # differ by tree: row r is at offset[f] + r in a tree's part of `Batch.ranked_codes`.
    rank_start: Array
    # If not 0, the rows of a sparse table. From offset[f], `wide` then has the count of the
    # feature's listed rows, the code of all others, the listed rows ascending, and their codes.
    n_sparse_rows: int


class WeightedSums(NamedTuple):
    """What oblique splits cut. Sum s counts as the feature that comes s after the table's own."""

    term_feature: Array  # (sums, MAX_TERMS) int32; -1 after the last term
    term_weight: Array  # likewise, float64


class RankedColumns(NamedTuple):
    """The nominal features whose levels each tree puts in an order of its own."""

    feature: Array  # (ranked,) int64
    level: Array  # (ranked, rows) int32; -1 where missing
    level_start: Array  # (ranked + 1,) int64, into a tree's level ranks
    n_levels: int  # of all these features
    n_codes: Array  # (ranked,) int64
    is_cross_fitted: Array  # (ranked,) bool


class TreeParams(NamedTuple):
    """What to grow. Limits on weight are in the user's units."""

    criterion: int = 0  # see `objectives/criteria.py`
    statistic: int = GAIN
    splitter: int = 0  # see `splitters/choices.py`
    missing: int = LEARNED_SIDE
    placement: int = MIDPOINT
    by_significance: bool = False  # features compete by their adjusted p-values
    max_enumerated: int = 12  # levels, of which all subsets are tried
    n_classes: int = 0  # 0 for regression
    n_targets: int = 1
    is_monotone: bool = False
    declared_classes: int = 0
    n_drawn: int = 0  # features tried at a node
    shuffles: bool = False  # each node tries the features in an order of its own
    ranks_levels: bool = False  # a tree orders each feature's levels once, then cuts that order
    max_depth: int = NO_LIMIT
    min_rows_split: int = 2
    min_rows_leaf: int = 1
    min_weight_split: float = 0.0
    min_weight_leaf: float = 0.0
    min_share_leaf: float = 0.0  # of the tree's weight
    min_gain: float = 0.0  # per unit of the tree's weight
    min_gain_share: float = 0.0  # of the node's risk, which a split's gain must exceed
    min_risk_share: float = 0.0  # of the root's risk
    max_purity: float = 1.0
    alpha_merge: float = 0.05
    alpha_split: float = 1.0
    reports_p: bool = False
    bonferroni: bool = False
    exhaustive: bool = False
    max_surrogates: int = 0
    defers_surrogates: bool = False  # a node finds them only if one of its own rows needs one
    unit: float = 1.0  # the weight of one fixed-point step


def samples_a_row(params: TreeParams) -> int:
    """With several targets of classes, a row has a sample for each."""
    return params.n_targets if params.n_classes else 1


class Batch(NamedTuple):
    """The trees that grow together."""

    features: Array  # (trees, offered) int32
    strides: Array  # int64, the numbers coprime to `offered`
    ranks: Array  # (trees, ranked levels) int32, the code of each level in a new row
    ranked_codes: Array  # (trees * ranked_size,) uint8
    ranked_size: int  # ranked features * rows
    weight: Array  # (trees,) float64
    risk: Array  # (trees,) float64
    directions: Array  # (features,) int8, in which the prediction must go; empty unless monotone
    unaltered: Array  # (trees, rows) int64 weights, for surrogates under priors; else no columns
    complete: Array  # (trees, features) bool, where a tree will never meet a gap; or no columns
    # Trees to grow again, with their roots first: each node's first child, or 0, and its feature.
    guide_child: Array  # int64; empty if there are none
    guide_feature: Array  # int32


class Samples(NamedTuple):
    """The rows of growing nodes, grouped by node. They move between two halves of these arrays."""

    row: Array  # uint32
    packed: Array  # int64; see `common/samples.py`
    amounts: Array  # (the objective's amounts, samples) int64


class Roots(NamedTuple):
    start: Array  # (trees + 1,) int64; tree t owns samples start[t]:start[t + 1]
    key: Array  # (trees,) uint64
    totals: Array  # (trees, columns) int64
    bounds: Array  # (trees, 2 * targets) float64: each target's least and greatest


class Search(NamedTuple):
    """All that a batch of trees grows from."""

    codes: Codes
    params: TreeParams
    batch: Batch
    roots: Roots
    samples: Samples
    target: Array  # (rows * targets,) float64; empty for classes
    method: Array  # (features,) int32: BY_BYTES, BY_TABLE, or the number of its sorted list
    is_plain: bool  # every feature is searched BY_BYTES, and thresholds say all about a split


class Sums(NamedTuple):
    """A table of running sums: entries a to b of a column add up to cell b minus cell a."""

    cells: Array  # int64; entry e of column c starts at c * stride + e
    stride: int
    n_columns: int


class Splits(NamedTuple):
    """How each node divides its rows."""

    feature: Array  # int32
    n_branches: Array  # int32, 0 for a leaf
    threshold: Array  # float64; NaN if the split is its first lookup instead
    fallback: Array  # int8, for a row that nothing else routes: a branch, STOP or SPREAD
    score: Array  # float64
    log_p: Array  # float64


class Lookups(NamedTuple):
    """Splits that one threshold cannot express, and surrogates, in the order they are tried.

    A level takes the branch of the entry whose key equals it. An ordered value takes that of the
    first entry whose key is not below it.
    """

    lookup_start: Array  # (splits + 1,) int64
    lookup_feature: Array  # (lookups,) int32
    lookup_default: Array  # (lookups,) int32, the branch of a value with no entry; -1 for none
    lookup_agreement: Array  # (lookups,) float64, the share of weight that goes the split's way
    entry_start: Array  # (lookups + 1,) int64
    entry_key: Array  # (entries,) float64
    entry_branch: Array  # (entries,) int32


class Trees(NamedTuple):
    """Fitted trees. Nodes are numbered breadth first within their tree, so siblings are adjacent.

    Half of all nodes are leaves, so splits are stored apart. A split has at least two branches,
    which makes `child // 2` a slot of its own within the tree. The arrays marked "detail", and
    the lookups, are empty unless `is_detailed`.
    """

    node_start: Array  # (trees + 1,) int64
    slot_start: Array  # (trees + 1,) int64
    child: Array  # (nodes,) int32, the first child; 0 for a leaf
    values: Array  # (nodes, classes) weights, or (nodes, 3): weight, mean, sum of squares
    parent: Array  # (nodes,) int32, detail
    feature: Array  # (slots,) int32
    threshold: Array  # (slots,) float64; values up to it take the first branch
    fallback: Array  # (slots,) int8
    n_branches: Array  # (slots,) int32, detail
    score: Array  # (slots,) float64, detail
    log_p: Array  # (slots,) float64, detail
    lookups: Lookups
    ranks: Array  # (orders, ranked levels) int32; tree t has order t % orders
    rank_start: Array  # (features,) int64
    kind: Array  # (features,) int8
    sums: WeightedSums
    is_detailed: bool
