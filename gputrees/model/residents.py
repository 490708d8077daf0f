"""Which rows lie in each leaf of a forest: the ground of its quantiles and of its proximities."""

from dataclasses import dataclass, replace

import numpy as np

from ..data.table import on_backend
from ..data.weights import to_fixed
from ..device import array_module, beside
from ..kernels.backend import Backend, starts_of
from ..kernels.layout import Array
from ..kernels.prediction.neighbours import (
    BLOCK,
    FEW_ROWS,
    MAX_LISTED,
    ROUND,
    Ask,
    Lists,
    Neighbours,
    Residents,
    copy_rows,
    find_nearest,
    find_quantiles,
)
from .forest import Forest
from .voting import Router, by_rows, find_leaves

PAIRS_AT_ONCE = 1 << 21  # of a tree and a row


def list_residents(backend: Backend, forest: Forest, X: Array) -> Residents:
    """On the host, with equal weights. `X` is on the backend's device."""
    xp = backend.xp
    step = max(1, PAIRS_AT_ONCE // len(X))
    node_start = forest.trees.node_start
    counts = np.empty(node_start[-1], np.int64)
    rows = np.empty(len(forest) * len(X), np.int32)

    def task(alone: Backend, first: int) -> None:
        end = min(first + step, len(forest))
        keys = xp.asarray(find_leaves(alone, forest, X, range(first, end))).T
        keys = keys + xp.asarray(node_start[first:end] - node_start[first])[:, None]
        tree_counts = counts[node_start[first] : node_start[end]]
        tree_counts[:] = alone.download(xp.bincount(keys.ravel(), minlength=len(tree_counts)))
        keys = alone.sort_columns(xp.ascontiguousarray(keys << 32 | xp.arange(len(X))))
        rows[first * len(X) : end * len(X)] = alone.download(keys.astype(np.int32)).ravel()

    step = min(step, -(-len(forest) // backend.n_threads))
    for _ in backend.map(task, range(0, len(forest), step)):
        pass
    return Residents(node_start, starts_of(np, counts), rows, np.zeros(0, np.int64))


@dataclass(frozen=True)
class LeafTargets:
    """A quantile forest's training rows, numbered by ascending target."""

    targets: Array  # (rows,) float64
    weights: Array  # (rows,) int64 fixed point; None if they are equal
    residents: Residents

    @staticmethod
    def of(targets: Array, weights: Array, residents: Residents) -> "LeafTargets":
        if weights is not None:  # the sum may wrap round, but differences stay exact
            residents = residents._replace(running=starts_of(np, weights[residents.row]))
        return LeafTargets(targets, weights, residents)

    def first(self, n_trees: int) -> "LeafTargets":
        node_start = self.residents.node_start[: n_trees + 1]
        start = self.residents.start[: node_start[-1] + 1].copy()
        running = self.residents.running[: start[-1] + 1].copy()
        rows = self.residents.row[: start[-1]].copy()
        return replace(self, residents=Residents(node_start, start, rows, running))

    def overall(self, levels: Array) -> Array:
        running = np.cumsum(np.ones(len(self.targets)) if self.weights is None else self.weights)
        return np.searchsorted(running, levels * running[-1])

    def quantiles(self, backend: Backend, forest: Forest, X: Array, levels: Array) -> Array:
        """(rows, levels)."""
        residents, targets = backend.upload((self.residents, self.targets))
        weights = np.zeros(0, np.int64) if self.weights is None else self.weights
        ask = backend.upload(Ask(levels, self.overall(levels), len(targets), weights))

        router = Router(backend, forest, len(X), range(len(forest)))

        def task(alone: Backend, _: slice, chunk: Array) -> Array:
            xp = alone.xp
            nodes = xp.concatenate([leaves for _, leaves in router.reach_nodes(alone, chunk)])
            span = 1 if alone.is_gpu else len(chunk)
            blocks = -(-len(chunk) // BLOCK), len(forest), BLOCK, FEW_ROWS
            found = Neighbours(nodes, xp.empty(blocks, np.int32), span)
            alone.run(copy_rows, nodes.size // span, residents, found)
            shape = len(chunk) // span, len(forest)
            room = FEW_ROWS if alone.is_gpu else MAX_LISTED  # a GPU has a list for every row
            listed = xp.empty((2, shape[0], room * shape[1] + 2 * ROUND), np.int32)
            lists = Lists(listed[0], listed[1], xp.empty((*shape, 2), np.int64))
            rows = xp.empty((len(chunk), len(levels)), np.int64)
            alone.run(find_quantiles, shape[0], residents, found, ask, lists, rows)
            return targets[rows]

        with beside(X):
            out = array_module(X).empty((len(X), len(levels)))
        return by_rows(backend, X, out, task, max(1, PAIRS_AT_ONCE // len(forest)))


def learn_leaf_targets(
    backend: Backend, forest: Forest, X: Array, y: Array, weights: Array
) -> LeafTargets:
    """All arrays are on the backend's device. Rows of no weight are left out."""
    order = backend.xp.argsort(y, kind="stable")
    if weights is not None:
        order = order[weights[order] > 0]
        weights = backend.download(to_fixed(weights[order]))
    return LeafTargets.of(
        backend.download(y[order]), weights, list_residents(backend, forest, X[order])
    )


def nearest_keys(backend: Backend, forest: Forest, X: Array, reference: Array, k: int) -> Array:
    """(rows, k), as `find_nearest` gives them."""
    residents = backend.upload(list_residents(backend, forest, on_backend(backend, reference)))

    def task(alone: Backend, _: slice, chunk: Array) -> Array:
        fitting = max(1, min(len(chunk), alone.room() // (4 * len(reference))))
        n_threads = fitting if alone.is_gpu else 1
        counts = alone.xp.zeros((n_threads, len(reference)), np.int32)
        keys = alone.xp.empty((len(chunk), k), np.int64)
        leaves = find_leaves(alone, forest, chunk)
        alone.run(find_nearest, n_threads, residents, leaves, counts, keys)
        return keys

    with beside(X):
        out = array_module(X).empty((len(X), k), np.int64)
    return by_rows(backend, X, out, task, max(1, PAIRS_AT_ONCE // len(forest)))
