"""The records of growing trees."""

from typing import Any, NamedTuple

import numpy as np

from ..layout import Array, Sums


def record_type(**fields: Any) -> np.dtype:
    return np.dtype((np.record, np.dtype(list(fields.items()), align=True)))


NO_CUT = -1  # as a split's `low`: its first lookup routes the rows
AS_CODED = -1  # as a lookup's first entry: each level's code is its branch
UNSEEN = -1  # as `missing_left`: the node has no missing value, or sets them aside
N_NODES, N_LOOKUPS, N_ENTRIES, N_MOVED = range(4)  # of a draft; the first three also of a tree
N_TASKS, N_PLACES, MAX_ROWS, N_BY_SIZE = range(4)  # of a layer; the last starts three counts
POSITION_MASK = 2**32 - 1  # a sorted list holds code << 32 | the sample's position in its node

# A node on its way.
NODE = record_type(
    key=np.uint64,  # a hash of the path from the root
    tree=np.int64,
    number=np.int64,  # in the draft
    guide=np.int64,  # its twin in `Batch.guide_child`
    depth=np.int64,
    first=np.int64,  # it owns samples first:end
    end=np.int64,
    # Once it is opened.
    place=np.int64,  # in its frontier
    risk=np.float64,  # 0 if it stays a leaf
    weight=np.float64,  # in fixed point
    min_weight=np.float64,  # of a branch, likewise
    per_amount=np.float64,
    table=np.int64,  # where its part of the workspace starts
    # Once it is split.
    n_branches=np.int64,
    child_place=np.int64,  # of its first child, among `Layer.children`
    moved_first=np.int64,  # its children's samples start here,
    n_moved=np.int64,  # and are at most so many
    n_undecided=np.int64,  # samples that the split itself cannot route
    left_weight=np.int64,  # of the others, if it wants surrogates; else both are 0
    right_weight=np.int64,
    tie_side=np.int32,
    feature=np.int32,  # of the split, which is no surrogate for itself
)
# The best split of one node by one feature.
CANDIDATE = record_type(
    score=np.float64,  # comparable within a node; NO_SPLIT if there is none
    gain=np.float64,  # the drop in impurity, on the node's fixed-point scale
    log_p=np.float64,
    final_score=np.float64,  # as the tree reports them: CHAID merges small groups after the contest
    final_log_p=np.float64,
    slot=np.int32,  # in the order in which the node tries its features
    feature=np.int32,
    low=np.int32,  # the codes on either side of a cut
    high=np.int32,
    n_entries=np.int32,  # of its table
    n_branches=np.int32,
    default=np.int32,  # as in `Lookups`
    missing_left=np.int16,  # 1 or 0, or UNSEEN
    lead=np.int16,  # the sign of the left side's weight less the right's
)
SPLIT = record_type(
    child=np.uint32,  # the first, in the draft; 0 for a leaf
    feature=np.uint32,
    low=np.int32,
    high=np.int32,
    fallback=np.int32,
)
# What only trees beyond plain cuts need of a split.
DETAIL = record_type(
    score=np.float64,
    log_p=np.float64,
    first_lookup=np.int64,
    n_lookups=np.int32,
    n_branches=np.int32,
)
LOOKUP = record_type(
    agreement=np.float64,
    first_entry=np.int64,
    n_entries=np.int32,
    feature=np.int32,
    default=np.int32,
)
# `code` is a level's own, or the greatest that an ordered feature's entry takes.
ENTRY = record_type(key=np.float64, code=np.int32, branch=np.int32)


class Pools(NamedTuple):
    """The draft of a batch, in the order in which places were claimed. Roots come first."""

    splits: Array  # (nodes,) SPLIT
    values: Array  # (nodes, values)
    details: Array  # (nodes,) DETAIL; empty if `Search.is_plain`
    lookups: Array  # LOOKUP
    entries: Array  # ENTRY
    counts: Array  # (4,) int64, from N_NODES: the places claimed
    sizes: Array  # (trees, 3) int64, from N_NODES: what each tree has, its root aside


class Frontier(NamedTuple):
    """A layer's nodes, or one thread's stack."""

    nodes: Array  # NODE
    totals: Array  # (nodes, columns) int64
    bounds: Array  # (nodes, 2 * targets) float64, as in `Roots`
    tasks: Array  # int64, the places of the nodes that may split
    counts: Array  # int64, from N_TASKS
    tallies: Array  # (2 or more, nodes) int64 scratch: counts and cursors


class Layer(NamedTuple):
    """What the steps of a node pass to one another."""

    parents: Frontier
    children: Frontier
    first_child: int  # the draft's number for the first of `children`
    candidates: Array  # (tasks, candidates) CANDIDATE
    routes: Array  # (samples,) int64: a branch, STOP or SPREAD; once moved, position << 32 too
    relabelled: Array  # (samples,) int64, for surrogates
    lists: Array  # (listed features, samples) int64; see POSITION_MASK
    half: int  # samples move this far, up or down,
    moved_offset: int  # unless they multiply: then this is added to `moved_first`


class Workspace(NamedTuple):
    """Room for tables. A table has an *entry* for each code that occurs in a node, ascending."""

    sums: Sums
    code: Array  # (places,) int32
    scores: Array  # (places,) float64
    order: Array  # (places,) int32
    branch: Array  # (places,) int32: a grouping's, for each entry; negative for none
    axes: Array  # (tables, 2, columns) float64
    scratch: Any  # the device's own


class Table(NamedTuple):
    """A job's part of a workspace."""

    first: int
    number: int  # in `axes`
