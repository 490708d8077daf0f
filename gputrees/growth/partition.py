"""Make the next level from a level's splits."""

import numpy as np

from ..kernels.backend import Backend, starts_of
from ..kernels.layout import FRACTIONS, Array, Rules, Search, Splits
from ..kernels.rules.partition import move_samples, name_children, route_samples, weigh_branches
from .roots import new_level, new_samples


def route(
    backend: Backend,
    search: Search,
    splits: Splits,
    rules: Rules,
    first_child: Array,
    n_children: int,
) -> tuple[Array, Array]:
    """Each sample's branch, and each child's count of samples."""
    xp, n_samples = backend.xp, len(search.samples.row)
    branches, counts = xp.full(n_samples, -1, np.int32), xp.zeros(n_children, np.int64)
    arguments = search, splits, rules, first_child, branches, counts
    backend.run_tiles(route_samples, len(splits.feature), n_samples, *arguments)
    return branches, counts


def next_level(
    backend: Backend,
    search: Search,
    splits: Splits,
    rules: Rules,
    first_child: Array,
    n_children: int,
) -> Search:
    xp, recipe, level, samples = backend.xp, search.recipe, search.level, search.samples
    size = len(level.tree), len(samples.row)
    branches, counts = route(backend, search, splits, rules, first_child, n_children)
    parents, tree, key = (xp.empty(n_children, kind) for kind in (np.int64, np.int64, np.uint64))
    backend.run(name_children, n_children, level, first_child, parents, tree, key)
    shares = xp.zeros(0)
    if recipe.missing == FRACTIONS:
        known, n_spread = xp.zeros(n_children, np.int64), xp.zeros(size[0], np.int64)
        backend.run_tiles(
            weigh_branches, *size, level, samples, first_child, branches, known, n_spread
        )
        shares = known / xp.diff(starts_of(xp, known)[first_child])[parents]
        counts += n_spread[parents] * (known > 0)
    start = starts_of(xp, counts)
    moved = new_samples(backend, recipe, int(start[-1]))
    arguments = level, samples, first_child, branches, shares, start[:-1].copy(), moved
    backend.run_tiles(move_samples, *size, *arguments)
    return search._replace(level=new_level(backend, recipe, start, tree, key), samples=moved)
