"""Grow a batch of trees layer by layer: each stage serves every open node of every tree."""

from itertools import count

from ..kernels.backend import Backend, starts_of
from ..kernels.blank import plain_trees
from ..kernels.layout import (
    Array,
    Search,
    Splits,
    Trees,
)
from ..kernels.splitters.choices import scores_plainly
from ..model.draft import Draft, join_lookups, pack
from .grouping import are_grouped
from .partition import Children, next_layer
from .roots import sum_layer
from .splitting import find_splits
from .surrogates import add_surrogates


def has_grouped_features(search: Search) -> bool:
    return bool(are_grouped(search, search.codes.kind).any())


def has_plain_cuts(search: Search) -> bool:
    """Whether thresholds and node values say all there is to say about the trees."""
    return scores_plainly(search.params) and not has_grouped_features(search)


def grow_breadth_first(backend: Backend, search: Search, values: Array) -> Trees:
    """From the roots in `search`. `values` is as in `plain_trees`."""
    xp = backend.xp
    params = search.params
    codes = search.codes
    has_groups = has_grouped_features(search)
    is_plain = has_plain_cuts(search)
    layers = []
    n_nodes = 0
    for depth in count():
        backend.check_stop()
        own_values, risks = sum_layer(backend, search, depth)
        splits, lookups = find_splits(backend, search, risks, has_groups)
        first_child = starts_of(xp, splits.n_branches)
        n_children = int(first_child[-1])
        n_nodes = n_nodes + len(risks)
        if n_children and (params.max_surrogates or search.batch.unaltered.size):
            lookups = add_surrogates(
                backend, search, splits, lookups, Children(first_child, n_children)
            )
        own_values = own_values.astype(values.dtype, copy=False)
        layers.append(
            Draft(search.layer.tree, first_child[:-1] + n_nodes, own_values, splits, lookups)
        )
        if not n_children:
            break
        search = next_layer(backend, search, splits, lookups, Children(first_child, n_children))
    like = plain_trees(xp, codes.rank_start, codes.kind, search.batch.ranks, 0, values)
    tree, child, all_values, all_splits, all_lookups = zip(*layers, strict=True)
    draft = Draft(
        xp.concatenate(tree),
        xp.concatenate(child),
        xp.concatenate(all_values),
        Splits(*map(xp.concatenate, zip(*all_splits, strict=True))),
        like.lookups if is_plain else join_lookups(xp, list(all_lookups)),
    )
    return pack(xp, draft, xp.argsort(draft.tree, kind="stable"), like, not is_plain)
