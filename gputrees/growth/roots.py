"""Set a batch of members up as root nodes, and sum up the nodes of any level."""

import math
from functools import cache

import numpy as np

from ..data.table import Table
from ..kernels.backend import Backend, starts_of
from ..kernels.layout import SQUARE, WEIGHT, Array, Batch, Level, Recipe, Samples, Search
from ..kernels.rules.nodes import count_roots, describe_nodes, pack_roots
from .members import FOLD_STREAM, NODE_STREAM, Draw, offered_features, stream
from .ranking import rank_levels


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
    xp, level, n_nodes = backend.xp, search.level, len(search.level.tree)
    backend.sum_nodes(search, target)
    values, risks = xp.empty((n_nodes, n_values(search.recipe))), xp.empty(n_nodes)
    backend.run(describe_nodes, n_nodes, search.recipe, search.batch, level, depth, values, risks)
    return values, risks


def plant(backend: Backend, table: Table, recipe: Recipe, draw: Draw) -> Search:
    xp, (n_trees, n_rows) = backend.xp, draw.weights.shape
    edges, counts = xp.asarray(np.arange(n_trees + 1) * n_rows), xp.zeros(n_trees, np.int64)
    backend.run_tiles(count_roots, n_trees, n_trees * n_rows, edges, draw.weights, counts)
    start = starts_of(np, backend.download(counts))
    samples = new_samples(backend, recipe, int(start[-1]))
    arguments = edges, draw.weights, table.labels, xp.array(start[:-1]), samples
    backend.run_tiles(pack_roots, n_trees, n_trees * n_rows, *arguments)
    batch = Batch(
        offered_features(xp, draw.keys, len(table.codes.kind), draw.n_offered, recipe.shuffles),
        xp.asarray(coprime_strides(draw.n_offered)),
        xp.zeros((n_trees, 0), np.int32),
        xp.zeros(0, np.uint8),
        0,
        xp.zeros(n_trees),
        xp.zeros(n_trees),
    )
    roots = start, np.arange(n_trees), stream(draw.keys, NODE_STREAM)
    level = new_level(backend, recipe, *backend.upload(roots))
    search = Search(table.codes, recipe, batch, level, samples)
    if not table.ranked.n_levels:
        return search
    summed = search._replace(level=new_level(backend, recipe, *level[:3]))
    backend.sum_nodes(summed, table.target)
    fold_keys = xp.asarray(stream(draw.keys, FOLD_STREAM))
    return search._replace(batch=rank_levels(backend, summed, table, fold_keys))
