"""Grow a batch of trees level by level: each stage serves every open node of every tree."""

from itertools import count

from ..kernels.backend import Backend, starts_of
from ..kernels.blank import plain_trees
from ..kernels.layout import (
    Array,
    Codes,
    Recipe,
    Search,
    Splits,
    Trees,
)
from ..kernels.rules.selection import groups_levels, scores_plainly
from ..model.draft import Draft, join_rules, pack
from .partition import next_level
from .roots import sum_level
from .splitting import find_splits
from .surrogates import add_surrogates


def has_grouped_features(recipe: Recipe, codes: Codes) -> bool:
    return bool(groups_levels(recipe, codes.kind).any())


def has_plain_cuts(recipe: Recipe, codes: Codes) -> bool:
    """Whether thresholds and node values say all there is to say about the trees."""
    return scores_plainly(recipe) and not has_grouped_features(recipe, codes)


def grow_levels(backend: Backend, search: Search, target: Array, values: Array) -> Trees:
    """From the roots in `search`. `values` is as in `plain_trees`."""
    xp, recipe, codes = backend.xp, search.recipe, search.codes
    has_groups, is_plain = has_grouped_features(recipe, codes), has_plain_cuts(recipe, codes)
    levels, n_nodes = [], 0
    for depth in count():
        backend.check_stop()
        own_values, risks = sum_level(backend, search, target, depth)
        splits, rules = find_splits(backend, search, risks, has_groups)
        first_child = starts_of(xp, splits.n_branches)
        n_children, n_nodes = int(first_child[-1]), n_nodes + len(risks)
        if n_children and recipe.max_surrogates:
            rules = add_surrogates(backend, search, splits, rules, first_child, n_children)
        own_values = own_values.astype(values.dtype, copy=False)
        levels.append(
            Draft(search.level.tree, first_child[:-1] + n_nodes, own_values, splits, rules)
        )
        if not n_children:
            break
        search = next_level(backend, search, splits, rules, first_child, n_children)
    like = plain_trees(xp, codes.rank_start, codes.kind, search.batch.ranks, 0, values)
    tree, child, all_values, all_splits, all_rules = zip(*levels, strict=True)
    draft = Draft(
        xp.concatenate(tree),
        xp.concatenate(child),
        xp.concatenate(all_values),
        Splits(*map(xp.concatenate, zip(*all_splits, strict=True))),
        like.rules if is_plain else join_rules(xp, list(all_rules)),
    )
    return pack(xp, draft, xp.argsort(draft.tree, kind="stable"), like, not is_plain)
