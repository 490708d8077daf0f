"""Check a model that came from a file. Kernels trust every index in it."""

import numpy as np

from ..data.several import class_starts
from ..data.targets import Classes
from ..kernels.blank import plain_trees
from ..kernels.layout import (
    BIN_END,
    MAX_TERMS,
    NOMINAL,
    SPREAD,
    STOP,
    Array,
    Trees,
)
from ..kernels.objectives.criteria import CLASS_CRITERIA, NUMBER_CRITERIA
from .draft import Draft, parents_of, unpack
from .fitted import Fitted
from .forest import BY_ENTRY, BY_LOOKUP, BY_NODE, BY_SLOT, named_arrays

CHECKED_NODES = 1 << 16  # at a time, since a check takes ten times their room
DETAILS = ("parent", "n_branches", "score", "log_p")


def require(holds: Array, what: str) -> None:
    if not np.all(holds):
        raise ValueError(f"its {what} are inconsistent")


def within(values: Array, first: Array, end: Array) -> Array:
    return (values >= first) & (values < end)


def is_a_time(bounds: Array) -> Array:
    return ~np.isfinite(bounds) | (abs(bounds) < 2.0**63)


def check_starts(start: Array, n_owners: int, least: int = 0) -> int:
    require(len(start) == n_owners + 1 and start[0] == 0 and (start >= 0).all(), "offsets")
    require(np.diff(start) >= least, "offsets")
    return int(start[-1])


def check_shapes(fitted: Fitted, trees: Trees) -> None:
    arrays = named_arrays(trees)
    is_detailed = trees.is_detailed
    blank = plain_trees(
        np,
        np.zeros(0, np.int64),
        np.zeros(0, np.int8),
        np.zeros((0, 0), np.int32),
        0,
        np.zeros((0, 0)),
    )
    for name, like in named_arrays(blank).items():
        if name == "is_detailed":
            continue
        is_narrow = name == "values" and fitted.classes and arrays[name].dtype == np.float32
        require(
            arrays[name].ndim == like.ndim and (arrays[name].dtype == like.dtype or is_narrow),
            "array types",
        )
    n_trees = len(fitted.forest)
    require(0 < len(trees.ranks) <= n_trees and not n_trees % fitted.combiner.round_size, "offsets")
    n_features = len(fitted.schema.features) + len(trees.sums.term_feature)
    n_nodes = check_starts(trees.node_start, n_trees, 1)
    n_slots = check_starts(trees.slot_start, n_trees)
    require(
        n_trees > 0 and (np.diff(trees.slot_start) == np.diff(trees.node_start) // 2).all(),
        "offsets",
    )
    n_lookups = check_starts(trees.lookups.lookup_start, n_slots * is_detailed)
    n_entries = check_starts(trees.lookups.entry_start, n_lookups)
    groups = {
        BY_NODE: n_nodes,
        BY_SLOT: n_slots,
        BY_LOOKUP: n_lookups,
        BY_ENTRY: n_entries,
        ("kind", "rank_start"): n_features,
    }
    for names, count in groups.items():
        require(
            [len(arrays[name]) == count * (is_detailed or name not in DETAILS) for name in names],
            "array sizes",
        )
    require(trees.values.shape[1] == fitted.objective.n_values(fitted.width), "array sizes")


def check_sums(fitted: Fitted, trees: Trees) -> None:
    features, weights = trees.sums
    require(features.shape == weights.shape and features.shape[1] == MAX_TERMS, "sums")
    require(within(features, -1, len(fitted.schema.features)) & np.isfinite(weights), "sums")
    require(features[:, 0] >= 0, "sums")


def check_graph(links: Array, trees: Trees) -> None:
    """Its splits come first, and every edge leads to a later node."""
    sizes = np.diff(trees.node_start)
    require(links.dtype == np.int64 and links.shape == (len(sizes), 2), "links")
    require(np.isin(sizes, (1, 3)).all() and (np.diff(sizes) <= 0).all(), "links")
    is_onward = within(links, np.arange(len(sizes))[:, None] + 1, len(sizes))
    require(np.where(sizes[:, None] == 3, is_onward, links == -1), "links")


def check_classes(classes: Classes) -> None:
    count = len(classes.sorted)
    require(classes.sorted.ndim == 1 and count > 0 and classes.places.dtype.kind == "i", "classes")
    require(np.array_equal(np.sort(classes.places), np.arange(count)), "classes")
    if classes.costs is not None:
        require(classes.costs.shape == (count, count) and np.isfinite(classes.costs).all(), "costs")


def check_links(trees: Trees) -> Draft:
    """Breadth-first numbering leaves each node only one possible first child."""
    sizes = np.diff(trees.node_start)
    tree = np.repeat(np.arange(len(sizes)), sizes)
    number_in_tree = np.arange(len(tree)) - trees.node_start[tree]
    is_split = trees.child != 0
    require(~is_split | within(trees.child, number_in_tree + 1, sizes[tree] - 1), "links")
    counts = np.zeros(len(tree), np.int64)
    slots = trees.slot_start[tree[is_split]] + (trees.child[is_split] >> 1)
    counts[is_split] = trees.n_branches[slots] if trees.is_detailed else 2
    before = np.cumsum(counts) - counts
    require(
        ~is_split | ((counts >= 2) & (trees.child == 1 + before - before[trees.node_start[tree]])),
        "links",
    )
    require(np.add.reduceat(counts, trees.node_start[:-1]) == sizes - 1, "links")
    draft = unpack(trees)
    if trees.is_detailed:
        require(
            trees.parent
            == np.where(number_in_tree > 0, parents_of(draft) - trees.node_start[tree], -1),
            "links",
        )
    return draft


def check_columns(fitted: Fitted, trees: Trees) -> None:
    features = fitted.split_schema.features
    require(trees.kind == [feature.kind for feature in features], "columns")
    room = trees.ranks.shape[1] - np.array([len(feature.levels) for feature in features])
    has_ranks = (trees.kind == NOMINAL) & within(trees.rank_start, 0, room + 1)
    require((trees.rank_start == -1) | has_ranks, "level ranks")


def check_splits(fitted: Fitted, trees: Trees, draft: Draft) -> None:
    splits = draft.splits
    lookups = draft.lookups
    is_split = draft.splits.n_branches > 0
    n_levels = np.array([len(feature.levels) for feature in fitted.split_schema.features])
    require(~(splits.log_p > 0), "p-values")
    is_date = np.array([feature.is_time for feature in fitted.split_schema.features])
    require(within(splits.feature[is_split], 0, len(n_levels)), "splits")
    least = SPREAD if fitted.classes and trees.is_detailed else STOP if trees.is_detailed else 0
    require(within(splits.fallback, least, 2), "splits")
    require(
        ~(is_split & np.isnan(splits.threshold)) | (np.diff(lookups.lookup_start) > 0), "splits"
    )
    require((splits.n_branches <= 2) | np.isnan(splits.threshold), "splits")
    require(~(is_split & is_date[splits.feature]) | is_a_time(splits.threshold), "dates")
    n_branches = np.repeat(splits.n_branches, np.diff(lookups.lookup_start))
    require(
        within(lookups.lookup_feature, 0, len(n_levels))
        & within(lookups.lookup_default, -1, n_branches),
        "lookups",
    )
    lookup = np.repeat(np.arange(len(n_branches)), np.diff(lookups.entry_start))
    feature = lookups.lookup_feature[lookup]
    require(
        within(lookups.entry_branch, 0, n_branches[lookup]) & ~np.isnan(lookups.entry_key),
        "lookups",
    )
    require(
        (trees.kind[feature] != NOMINAL) | within(lookups.entry_key, 0, n_levels[feature]),
        "lookups",
    )
    require(~is_date[feature] | is_a_time(lookups.entry_key), "dates")


def check_values(fitted: Fitted, trees: Trees, draft: Draft) -> None:
    weights = draft.values if fitted.classes else fitted.objective.weights(draft.values)[:, None]
    require(np.isfinite(draft.values).all() and (weights >= 0).all(), "node values")
    may_be_empty = (
        (trees.child == 0) & (trees.parent >= 0)
        if fitted.classes and fitted.forest.spreads
        else False
    )
    require(weights.any(axis=1) | may_be_empty, "node values")
    member_weights = fitted.combiner.weights
    if member_weights is not None:
        require(
            member_weights.dtype == np.float64 and member_weights.shape == (len(fitted.forest),),
            "member weights",
        )
        require(np.isfinite(member_weights) & (member_weights > 0), "member weights")


def check_rows(fitted: Fitted, trees: Trees) -> None:
    if (counts := fitted.node_rows) is not None:
        is_whole = counts.dtype == np.float64 and counts.shape == trees.child.shape
        require(
            is_whole and len(fitted.forest) == 1 and within(counts, 0, np.inf).all(), "row counts"
        )
    require(list(map(type, fitted.training or (0, ""))) == [int, str], "row counts")
    if marks := fitted.landmarks:
        n_columns = len(fitted.schema.features)
        require(marks.start.dtype == np.int64 and marks.is_whole.shape == (n_columns,), "landmarks")
        require(marks.values.shape == (check_starts(marks.start, n_columns),), "landmarks")
        require(marks.values.dtype == np.float64 and np.isfinite(marks.values).all(), "landmarks")
    if fitted.leaf_targets is None:
        return
    targets = fitted.leaf_targets.targets
    weights = fitted.leaf_targets.weights
    _, start, rows, _ = fitted.leaf_targets.residents
    require(targets.dtype == np.float64 and targets.ndim == 1 and len(targets) > 0, "leaf targets")
    require(np.isfinite(targets).all() and (np.diff(targets) >= 0).all(), "leaf targets")
    require(
        rows.dtype == np.int32 and rows.shape == (check_starts(start, len(trees.child)),),
        "leaf targets",
    )
    require(within(rows, 0, len(targets)), "leaf targets")
    if weights is not None:
        is_whole = weights.dtype == np.int64 and weights.shape == targets.shape
        require(is_whole and (weights > 0).all(), "leaf targets")


def check_fitted(fitted: Fitted) -> None:
    """Raises ValueError, with a reason that can follow "because"."""
    trees = fitted.forest.trees
    classes = fitted.classes
    adds_steps = fitted.combiner.adds_steps
    require(not (adds_steps and (fitted.targets or (trees.fallback < 0).any())), "settings")
    require(fitted.has_offset in (False, adds_steps), "settings")
    require([isinstance(name, str) for name in fitted.roles.values()], "settings")
    for target_classes in filter(None, (classes, *fitted.targets)):
        check_classes(target_classes)
    require(not fitted.targets or class_starts(fitted.targets)[-1] == fitted.width, "targets")
    require(
        fitted.criterion
        in (["newton"] if adds_steps else CLASS_CRITERIA if classes else NUMBER_CRITERIA),
        "settings",
    )
    require(
        fitted.placement in range(BIN_END + 1)
        and (classes is not None or not fitted.combiner.picks_winner),
        "settings",
    )
    fitted = fitted.as_members()
    check_shapes(fitted, trees)
    check_sums(fitted, trees)
    check_columns(fitted, trees)
    if fitted.links is not None:
        check_graph(fitted.links, trees)
    for part in fitted.forest.parts(CHECKED_NODES):
        draft = check_links(part.trees)
        check_splits(fitted, part.trees, draft)
        check_values(fitted, part.trees, draft)
    check_rows(fitted, trees)
