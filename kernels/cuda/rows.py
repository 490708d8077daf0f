"""Kernels that read raw rows."""

import numpy as np

from ..layout import Array, Codes, Trees
from ..rules.columns import plain_column, store_code
from ..rules.maths import count_below
from ..rules.routing import descend, plain_probe


def encode_cells(cell: int, X: Array, codes: Codes) -> None:
    """X (rows, features), in. One thread per cell, a row's cells side by side."""
    row, feature = cell // X.shape[1], cell % X.shape[1]
    if codes.rank_start[feature] >= 0:
        return
    value, first = np.float64(X[row, feature]), codes.bin_start[feature]
    n_below = count_below(codes.greatest, first, codes.bin_start[feature + 1], value) - first
    store_code(plain_column(codes, feature), row, value, n_below)


def find_nodes(item: int, trees: Trees, X: Array, first_tree: int, nodes: Array) -> None:
    """nodes (some trees, rows) int32, in/out.

    One thread per tree and row, so a lone row uses all trees at once. A warp's rows share a tree,
    whose top it therefore reads once.
    """
    member, row = item // nodes.shape[1], item % nodes.shape[1]
    if nodes[member, row] == 0:
        nodes[member, row] = descend(trees, first_tree + member, 0, plain_probe(X, row))[0]


def double(item: int, numbers: Array) -> None:
    """The least that shows a GPU to work. One thread per number."""
    numbers[item] *= 2
