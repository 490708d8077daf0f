"""Set a batch of members up as root nodes, and sum up the nodes of any level."""

import math
from functools import cache

import numpy as np

from ..data.table import Table
from ..kernels.backend import Backend, starts_of
from ..kernels.layout import SQUARE, WEIGHT, Array, Batch, Jobs, Level, Recipe, Samples, Search
from ..kernels.rules.nodes import count_nodes, describe_nodes, pack_roots, scale_nodes
from ..kernels.rules.ordering import key_levels
from .grouping import new_groups
from .members import NODE_STREAM, Draw, offered_features, stream


@cache
def coprime_strides(count: int) -> Array:
    return np.flatnonzero(np.gcd(np.arange(1, count + 1), count) == 1) + 1


def n_values(recipe: Recipe) -> int:
    return recipe.n_classes or 3


def new_level(backend: Backend, recipe: Recipe, start: Array, tree: Array, key: Array) -> Level:
    xp, n_nodes = backend.xp, len(tree)
    n_columns = WEIGHT + recipe.n_classes if recipe.n_classes else SQUARE + 1
    bounds = xp.full((1 if recipe.n_classes else n_nodes, 2), math.inf)
    bounds[:, 1] = -math.inf
    return Level(start, tree, key, xp.zeros((n_nodes, n_columns), np.int64), bounds)


def new_samples(backend: Backend, recipe: Recipe, count: int) -> Samples:
    xp, n_amounts = backend.xp, 0 if recipe.n_classes else count
    sizes = (count, np.uint32), (count, np.int64), (n_amounts, np.int64), (n_amounts, np.int64)
    return Samples(*(xp.empty(size, dtype) for size, dtype in sizes))


def sum_level(backend: Backend, search: Search, target: Array, depth: int) -> tuple[Array, Array]:
    """Fill in the level's totals. Return the nodes' values, and the risks of those still open."""
    xp, level, samples = backend.xp, search.level, search.samples
    n_nodes = len(level.tree)
    for kernel in (count_nodes, scale_nodes) if len(target) else (count_nodes,):
        backend.run_tiles(kernel, n_nodes, len(samples.row), level, samples, target)
    values, risks = xp.empty((n_nodes, n_values(search.recipe))), xp.empty(n_nodes)
    backend.run(describe_nodes, n_nodes, search.recipe, search.batch, level, depth, values, risks)
    return values, risks


def rank_levels(backend: Backend, search: Search, target: Array) -> Array:
    """Order each nominal feature's levels once per tree, by their shrunken means."""
    xp, codes, n_trees = backend.xp, search.codes, len(search.level.tree)
    ranked = xp.flatnonzero(codes.rank_start >= 0)
    if not len(ranked):
        return search.batch.ranks
    level = new_level(backend, search.recipe, *search.level[:3])
    search = search._replace(
        codes=codes._replace(rank_start=xp.full(len(codes.kind), -1)), level=level
    )
    sum_level(backend, search, target, 0)
    places = xp.arange(int(codes.n_values[ranked].sum()))
    owner = xp.searchsorted(codes.rank_start[ranked], places, side="right") - 1
    keys, pairs = xp.zeros((n_trees, len(places))), xp.arange(n_trees * len(ranked))
    jobs = Jobs(pairs // len(ranked), ranked[pairs % len(ranked)].astype(np.int32))
    for _, some in backend.table_chunks(search, jobs):
        tables = backend.tabulate(search, some)
        arguments = search, some, tables, new_groups(backend, tables), codes.rank_start, keys
        backend.run(key_levels, len(some.node), *arguments)
    order = xp.argsort(keys + 0.0, axis=1, kind="stable")
    order = xp.take_along_axis(order, xp.argsort(owner[order], axis=1, kind="stable"), 1)
    return (xp.argsort(order, axis=1) - codes.rank_start[ranked][owner]).astype(np.int32)


def plant(backend: Backend, table: Table, recipe: Recipe, draw: Draw) -> Search:
    xp, (n_trees, n_rows) = backend.xp, draw.weights.shape
    keys = xp.asarray(draw.keys)
    start = starts_of(xp, xp.count_nonzero(draw.weights, axis=1))
    samples = new_samples(backend, recipe, int(start[-1]))
    arguments = xp.arange(n_trees + 1) * n_rows, draw.weights, table.labels, start[:-1].copy()
    backend.run_tiles(pack_roots, n_trees, n_trees * n_rows, *arguments, samples)
    batch = Batch(
        offered_features(keys, len(table.codes.kind), draw.n_offered, recipe.shuffles),
        xp.asarray(coprime_strides(draw.n_offered)),
        xp.zeros((n_trees, 0), np.int32),
        xp.zeros(n_trees),
        xp.zeros(n_trees),
    )
    level = new_level(backend, recipe, start, xp.arange(n_trees), stream(keys, NODE_STREAM))
    search = Search(table.codes, recipe, batch, level, samples)
    if recipe.ranks_levels:
        search = search._replace(
            batch=batch._replace(ranks=rank_levels(backend, search, table.target))
        )
    return search
