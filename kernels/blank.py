"""Array bundles with room in them and nothing else."""

from typing import Any

import numpy as np

from .layout import MAX_TERMS, Array, Lookups, Trees, WeightedSums


def no_lookups(xp: Any, n_starts: int = 1) -> Lookups:
    return Lookups(
        xp.zeros(n_starts, np.int64),
        xp.zeros(0, np.int32),
        xp.zeros(0, np.int32),
        xp.zeros(0),
        xp.zeros(1, np.int64),
        xp.zeros(0),
        xp.zeros(0, np.int32),
    )


def no_sums(xp: Any) -> WeightedSums:
    return WeightedSums(xp.zeros((0, MAX_TERMS), np.int32), xp.zeros((0, MAX_TERMS)))


def plain_trees(
    xp: Any, rank_start: Array, kind: Array, ranks: Array, n_nodes: int, values: Array
) -> Trees:
    """Room for trees of plain cuts. `values` is an empty array of the right width and type."""
    return Trees(
        node_start=xp.zeros(len(ranks) + 1, np.int64),
        slot_start=xp.zeros(len(ranks) + 1, np.int64),
        child=xp.empty(n_nodes, np.int32),
        values=xp.empty((n_nodes, values.shape[1]), values.dtype),
        parent=xp.zeros(0, np.int32),
        feature=xp.empty(n_nodes // 2, np.int32),
        threshold=xp.empty(n_nodes // 2),
        fallback=xp.empty(n_nodes // 2, np.int8),
        n_branches=xp.zeros(0, np.int32),
        score=xp.zeros(0),
        log_p=xp.zeros(0),
        lookups=no_lookups(xp),
        ranks=ranks,
        rank_start=rank_start,
        kind=kind,
        sums=no_sums(xp),
        is_detailed=False,
    )
