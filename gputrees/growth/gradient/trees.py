"""Turn the nodes that rounds have stored into a forest, and join two of those."""

from typing import NamedTuple

import numpy as np

from ...kernels.backend import starts_of
from ...kernels.blank import plain_trees
from ...kernels.layout import Array, Lookups, Splits, Trees
from ...kernels.objectives.mean import MEAN, NODE_WEIGHT
from ...kernels.objectives.newton import SPLIT_GAIN
from ...kernels.tree.layout import UNSEEN
from ...model.draft import Draft, layers_of, pack, unpack
from ...model.forest import Forest, concatenate
from .columns import Coded


class Grown(NamedTuple):
    """Some rounds' trees, on the host."""

    sizes: Array  # (trees,) int64
    nodes: Array  # STORED, end to end
    sets: Array  # (splits of pages, SET_BYTES) uint8


class Finish(NamedTuple):
    """What a run's trees need beside their nodes."""

    coded: Coded
    ranks: Array  # as in `Trees`
    first_scores: Array  # (outputs,), which the first round's leaves include
    unit: float  # of the weights
    is_weighted: bool
    has_idle_rows: bool


def set_lookups(coded: Coded, nodes: Array, sets: Array) -> Lookups:
    """By node. A set lists the levels that do not go with the gaps."""
    is_set = (nodes["child"] > 0) & coded.lines.is_page[nodes["line"] * (nodes["child"] > 0)]
    lines, fallback = nodes["line"][is_set], nodes["fallback"][is_set]
    sides = np.unpackbits(sets[: len(lines)], axis=1, bitorder="little")
    lookup, code = np.nonzero(sides != fallback[:, None])
    levels = np.zeros((len(coded.lines.feature) * bool(len(lines)), sides.shape[1]))
    for line, page in coded.pages.items() if len(lines) else ():
        levels[line, : len(page)] = page
    return Lookups(
        lookup_start=starts_of(np, is_set),
        lookup_feature=coded.lines.feature[lines].astype(np.int32),
        lookup_default=np.full(len(lines), -1, np.int32),
        lookup_agreement=np.ones(len(lines)),
        entry_start=starts_of(np, np.bincount(lookup, minlength=len(lines))),
        entry_key=levels[lines[lookup], code],
        entry_branch=(1 - fallback[lookup]).astype(np.int32),
    )


def fill_inner_values(draft: Draft) -> None:
    weights, steps = draft.values[:, NODE_WEIGHT], draft.values[:, MEAN]
    for layer in reversed(layers_of(draft)):
        nodes = layer[draft.splits.n_branches[layer] > 0]
        left = draft.child[nodes]
        weights[nodes] = weights[left] + weights[left + 1]
        change = (steps[left + 1] - steps[left]) * (weights[left + 1] / weights[nodes])
        steps[nodes] = steps[left] + change


def send_gaps_by_weight(draft: Draft, nodes: Array, finish: Finish) -> None:
    """Where no row of the fit can have gone the other way, an unseen gap takes the heavier side."""
    splits = draft.splits
    is_free = finish.coded.is_complete[splits.feature] | (not finish.has_idle_rows)
    at = np.flatnonzero(~np.isnan(splits.threshold) & (nodes["missing_left"] == UNSEEN) & is_free)
    weights = draft.values[:, NODE_WEIGHT]
    splits.fallback[at] = weights[draft.child[at]] <= weights[draft.child[at] + 1]


def packed(draft: Draft, like: Trees, is_detailed: bool) -> Trees:
    scores = draft.values[:, SPLIT_GAIN] / draft.values[:, NODE_WEIGHT]
    draft = draft._replace(splits=draft.splits._replace(score=scores))
    by_tree = like._replace(ranks=np.zeros((draft.tree[-1] + 1, 0), np.int32))
    trees = pack(draft, np.arange(len(draft.tree)), by_tree, is_detailed)
    return trees._replace(ranks=like.ranks)


def forest_of(parts: list[Grown], n_trees: int, finish: Finish, like: tuple[Array, ...]) -> Forest:
    """The first so many trees. `like` has the features' `rank_start`, `kind` and `bin_start`."""
    sizes, nodes, sets = map(np.concatenate, zip(*parts, strict=True))
    rank_start, kind, bin_start = like
    coded = finish.coded
    node_start = starts_of(np, sizes[:n_trees])
    nodes = nodes[: node_start[-1]]
    tree = np.repeat(np.arange(n_trees), sizes[:n_trees])
    is_split = nodes["child"] > 0
    line = nodes["line"] * is_split
    feature = coded.lines.feature[line].astype(np.int32)
    is_cut = is_split & ~coded.lines.is_page[line]
    threshold, unknown = np.full((2, len(nodes)), np.nan)
    threshold[is_cut] = coded.edges[bin_start[feature[is_cut]] + nodes["cut"][is_cut]]
    values = np.empty((len(nodes), 3))
    # A round may draw no row of a tiny table.
    values[:, NODE_WEIGHT] = np.maximum(nodes["weight"], 1) * finish.unit
    values[:, MEAN], values[:, SPLIT_GAIN] = nodes["step"], nodes["gain"]
    n_first = node_start[len(finish.first_scores)]
    values[:n_first, MEAN] += finish.first_scores[tree[:n_first]]
    n_branches, fallback = 2 * is_split.astype(np.int32), nodes["fallback"].copy()
    splits = Splits(feature, n_branches, threshold, fallback, unknown, unknown)
    lookups = set_lookups(coded, nodes, sets)
    draft = Draft(tree, nodes["child"] + node_start[tree], values, splits, lookups)
    fill_inner_values(draft)
    if finish.is_weighted:
        send_gaps_by_weight(draft, nodes, finish)
    blank = plain_trees(np, rank_start, kind, finish.ranks, 0, values[:0])
    return Forest(packed(draft, blank, len(lookups.lookup_feature) > 0))


def join_rounds(kept: Forest, new: Forest) -> Forest:
    """If the two order their levels differently, every tree gets an order of its own."""
    first, second = kept.trees, new.trees
    if first.is_detailed != second.is_detailed:
        first, second = (packed(unpack(trees), trees, True) for trees in (first, second))
    if np.array_equal(first.ranks, second.ranks):
        return concatenate([first, second._replace(ranks=second.ranks[:0])])
    return concatenate(
        trees._replace(ranks=trees.ranks[np.arange(len(trees.node_start) - 1) % len(trees.ranks)])
        for trees in (first, second)
    )
