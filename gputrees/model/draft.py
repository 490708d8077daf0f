"""Trees with a record for every node, which is how they are grown, pruned and read."""

from typing import NamedTuple

import numpy as np

from ..kernels.backend import starts_of
from ..kernels.blank import no_lookups
from ..kernels.layout import Array, Lookups, Splits, Trees


class Draft(NamedTuple):
    """Nodes are numbered across all trees, siblings adjacent, a parent before its children."""

    tree: Array  # (nodes,) int64
    child: Array  # (nodes,) int64, the first child of a split
    values: Array
    splits: Splits
    lookups: Lookups  # `lookup_start` is by node


def spans(first: Array, counts: Array) -> Array:
    """The ranges first[i]:first[i] + counts[i], end to end."""
    start = starts_of(np, counts)
    return np.arange(start[-1]) + np.repeat(first - start[:-1], counts)


def move_lookups(lookups: Lookups, sources: Array, targets: Array, n_owners: int) -> Lookups:
    """Hand the lookups of each of `sources` to the matching one of the ascending `targets`."""
    counts = np.zeros(n_owners, np.int64)
    counts[targets] = source_counts = np.diff(lookups.lookup_start)[sources]
    picks = spans(lookups.lookup_start[sources], source_counts)
    n_entries = np.diff(lookups.entry_start)[picks]
    entries = spans(lookups.entry_start[picks], n_entries)
    return Lookups(
        starts_of(np, counts),
        lookups.lookup_feature[picks],
        lookups.lookup_default[picks],
        lookups.lookup_agreement[picks],
        starts_of(np, n_entries),
        lookups.entry_key[entries],
        lookups.entry_branch[entries],
    )


def join_lookups(parts: list[Lookups]) -> Lookups:
    """The owners of the parts follow one another."""
    fields = (
        starts_of(np, np.concatenate([np.diff(array) for array in arrays]))
        if name.endswith("_start")
        else np.concatenate(arrays)
        for name, arrays in zip(Lookups._fields, zip(*parts, strict=True), strict=True)
    )
    return Lookups(*fields)


def pack(draft: Draft, order: Array, like: Trees, is_detailed: bool) -> Trees:
    """Keep the nodes in `order`, which is by tree and breadth first. `like` gives the rest."""
    position = np.zeros(len(draft.child), np.int64)
    position[order] = np.arange(len(order))
    tree = draft.tree[order]
    node_start = np.searchsorted(tree, np.arange(len(like.ranks) + 1))
    slot_start = starts_of(np, np.diff(node_start) // 2)
    at = np.flatnonzero(draft.splits.n_branches[order])
    source = order[at]
    n_slots = int(slot_start[-1])
    first_child = position[draft.child[source]]
    child = np.zeros(len(order), np.int32)
    child[at] = first_child - node_start[tree[at]]
    slot = slot_start[tree[at]] + (child[at] >> 1)

    def by_slot(name: str) -> Array:
        field = getattr(draft.splits, name)
        packed = np.zeros(n_slots, field.dtype)
        packed[slot] = field[source]
        return packed

    fields = {name: by_slot(name) for name in ("feature", "threshold", "fallback")}
    if is_detailed:
        fields |= {name: by_slot(name) for name in ("n_branches", "score", "log_p")}
        parent = np.full(len(order), -1, np.int32)
        owners = np.repeat(at, draft.splits.n_branches[source])
        parent[np.arange(len(order)) > node_start[tree]] = owners - node_start[tree[owners]]
        fields |= {
            "parent": parent,
            "lookups": move_lookups(draft.lookups, source, slot, n_slots),
        }
    values = draft.values[order].astype(like.values.dtype, copy=False)
    return like._replace(
        node_start=node_start,
        slot_start=slot_start,
        child=child,
        values=values,
        is_detailed=is_detailed,
        **fields,
    )


def unpack(trees: Trees) -> Draft:
    """On the host."""
    n_nodes = len(trees.child)
    tree = np.repeat(np.arange(len(trees.node_start) - 1), np.diff(trees.node_start))
    at = np.flatnonzero(trees.child)
    slot = trees.slot_start[tree[at]] + (trees.child[at] >> 1)
    is_detailed = trees.is_detailed

    def by_node(field: Array, in_leaves: float, if_absent: float = np.nan) -> Array:
        spread = np.full(n_nodes, in_leaves, field.dtype)
        spread[at] = field[slot] if len(field) else if_absent
        return spread

    splits = Splits(
        feature=by_node(trees.feature, -1, 0),
        n_branches=by_node(trees.n_branches, 0, 2),
        threshold=by_node(trees.threshold, np.nan),
        fallback=by_node(trees.fallback, 0, 0),
        score=by_node(trees.score, np.nan),
        log_p=by_node(trees.log_p, np.nan),
    )
    lookups = (
        move_lookups(trees.lookups, slot, at, n_nodes)
        if is_detailed
        else no_lookups(np, n_nodes + 1)
    )
    return Draft(
        tree, trees.child + trees.node_start[tree], trees.values.astype(np.float64), splits, lookups
    )


def layers_of(draft: Draft) -> list[Array]:
    """The nodes that the roots still reach, depth by depth."""
    layers = [np.flatnonzero(np.diff(draft.tree, prepend=-1))]
    while len(below := spans(draft.child[layers[-1]], draft.splits.n_branches[layers[-1]])):
        layers.append(below)
    return layers


def parents_of(draft: Draft) -> Array:
    """-1 for a root."""
    n_branches = draft.splits.n_branches
    parents = np.full(len(draft.child), -1)
    parents[spans(draft.child, n_branches)] = np.repeat(np.arange(len(parents)), n_branches)
    return parents


def repack(draft: Draft, like: Trees, stays_split: Array) -> Trees:
    """Make a leaf of every node that does not stay split, and drop what hung below."""
    draft = draft._replace(
        splits=draft.splits._replace(n_branches=draft.splits.n_branches * stays_split)
    )
    reached = np.concatenate(layers_of(draft))
    order = reached[np.argsort(draft.tree[reached], kind="stable")]
    return pack(draft, order, like, like.is_detailed)
