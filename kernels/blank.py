"""Array bundles with room in them and nothing else."""

from typing import Any

import numpy as np

from .layout import MAX_TERMS, Array, Lookups, Search, Trees, WeightedSums

BY_SLOT = ("feature", "threshold", "fallback", "n_branches", "score", "log_p")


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


def blank_trees(
    xp: Any, search: Search, values: Array, n_nodes: int, n_slots: int, lookups: Any
) -> Trees:
    """Room for a batch's trees. Detailed ones have a pair of `lookups`: their count and entries."""
    codes = search.codes
    trees = plain_trees(xp, codes.rank_start, codes.kind, search.batch.ranks, n_nodes, values)
    if lookups is None:
        names = "feature", "threshold", "fallback"
        return trees._replace(**{name: getattr(trees, name)[:n_slots] for name in names})
    n_lookups, n_entries = lookups
    sizes = n_slots + 1, n_lookups, n_lookups, n_lookups, n_lookups + 1, n_entries, n_entries
    return trees._replace(
        parent=xp.empty(n_nodes, np.int32),
        lookups=Lookups(*map(xp.zeros, sizes, (like.dtype for like in trees.lookups))),
        is_detailed=True,
        **{name: xp.zeros(n_slots, getattr(trees, name).dtype) for name in BY_SLOT},
    )
