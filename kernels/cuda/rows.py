"""Kernels that read raw rows. See `bytes/__init__.py` for why they cast to `uint32`."""

import math
from typing import Any

import numpy as np

from ..common.columns import plain_column, store_code
from ..layout import Array, Codes, Trees
from ..prediction.routing import cut_side, descend, plain_probe
from ..runtime.cuda_compiler import BLOCK, Grid
from .primitives import int64, uint32
from .toolkit import cuda

SPAN = 32  # features that one thread takes: a sector of codes


def row_grid(n_rows: int, n_features: int) -> Grid:
    return Grid(-(-n_rows // BLOCK) * -(-n_features // SPAN), BLOCK)


def row_and_features(n_features: int) -> tuple[Any, Any, Any]:
    """In a `row_grid`, a thread takes a span of one row, and its warp the same span of others."""
    block = uint32(cuda.blockIdx.x)
    n_spans = uint32((n_features + SPAN - 1) // SPAN)
    rows = uint32(block // n_spans)
    first = uint32((block - rows * n_spans) * SPAN)
    return uint32(rows * BLOCK + cuda.threadIdx.x), first, uint32(min(first + SPAN, n_features))


def gather_columns(X: Array, features: Array, columns: Array) -> None:
    """columns (features, rows), out, on a `row_grid`.

    A missing value becomes infinity, since a radix sort puts a NaN with the sign bit first.
    """
    row, column, end = row_and_features(len(features))
    while column < end and row < len(X):
        value = X[row, uint32(features[column])]
        columns[column, row] = X.dtype.type(math.inf) if math.isnan(value) else value
        column = uint32(column + 1)


def widen(item: int, values: Array, wide: Array) -> None:
    """wide (values,) float64, out. One thread each."""
    wide[item] = values[item]


def encode_rows(X: Array, codes: Codes) -> None:
    """X (rows, features), in, on a `row_grid`: so a warp searches one feature's bins in step."""
    row, feature, end = row_and_features(X.shape[1])
    while feature < end and row < len(X):
        if codes.rank_start[feature] < 0:
            value = np.float64(X[row, feature])
            first = np.uint64(codes.bin_start[feature])
            n_below = uint32(0)
            left = uint32(codes.n_values[feature])
            while left > uint32(1):
                half = uint32(left >> 1)
                middle = uint32(n_below + half)
                if codes.greatest[first + uint32(middle - 1)] < value:
                    n_below = middle
                left = uint32(left - half)
            store_code(plain_column(codes, feature), row, value, int64(n_below))
        feature = uint32(feature + 1)


def member_and_row(item: int, nodes: Array) -> tuple[Any, Any]:
    member = uint32(uint32(item) // uint32(nodes.shape[1]))
    return member, uint32(item - member * nodes.shape[1])


def find_nodes(item: int, trees: Trees, X: Array, first_tree: int, nodes: Array) -> None:
    """nodes (some trees, rows) int32, in/out, with under 2**32 items.

    One thread per tree and row, so a lone row uses all trees at once. A warp's rows share a tree,
    whose top it therefore reads once.
    """
    member, row = member_and_row(item, nodes)
    if nodes[member, row] == 0:
        nodes[member, row] = descend(trees, first_tree + member, 0, plain_probe(X, row))[0]


def find_leaves(item: int, trees: Trees, X: Array, first_tree: int, nodes: Array) -> None:
    """`find_nodes` for trees of plain cuts."""
    member, row = member_and_row(item, nodes)
    if nodes[member, row]:
        return
    tree = uint32(first_tree + member)
    node = uint32(0)
    values = X[row]
    base = np.uint64(trees.node_start[tree])
    slots = np.uint64(trees.slot_start[tree])
    child = uint32(trees.child[base])
    while child:
        slot = slots + uint32(child >> 1)
        value = values[uint32(trees.feature[slot])]
        side = trees.fallback[slot] if math.isnan(value) else cut_side(trees, tree, slot, value)
        node = uint32(child + side)
        child = uint32(trees.child[base + node])
    nodes[member, row] = node


def double(item: int, numbers: Array) -> None:
    """The least that shows a GPU to work. One thread per number."""
    numbers[item] *= 2
