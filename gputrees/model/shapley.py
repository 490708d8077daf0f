"""Set up the kernels that find SHAP values, and feed them rows in chunks."""

from functools import cache
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy.stats import binom

from ..device import array_module, beside
from ..kernels.backend import Backend
from ..kernels.cpu.backend import CpuBackend
from ..kernels.layout import STOP, Array
from ..kernels.prediction.shapley import (
    ExplainedRows,
    Game,
    Walks,
    add_groups,
    explain_blocks,
    measure_paths,
)
from .combiners import Sum
from .draft import Draft, layers_of, parents_of
from .fitted import Fitted
from .voting import by_rows

TOLERANCE = 1e-10  # of a tree's range of values
CPU_BLOCK = 256  # rows
WARP = 32
MAX_GROUPS = 64  # of trees, so that a few rows can still fill a device
GROUP_NODES = 16  # at least, for each feature, to repay a group's own sums


class Prepared(NamedTuple):
    game: Game
    base: Array  # (outputs,) the sum of the trees' expected values
    depth: int


def gauss_rule(n_points: int) -> tuple[Array, Array]:
    points, weights = np.polynomial.legendre.leggauss(n_points)
    return (points + 1) / 2, weights / 2


@cache
def points_for(n_features: int) -> int:
    """For a path of so many. Its integrand is a sum of Bernstein polynomials, each at most once."""
    degree = max(n_features - 1, 0)

    def error(n_points: int) -> float:
        points, weights = gauss_rule(n_points)
        integrals = binom.pmf(np.arange(degree + 1)[:, None], degree, points) @ weights
        return abs(integrals - 1 / (degree + 1)).sum()

    return next(
        n_points_tried
        for n_points_tried in count(1)
        if 2 * n_points_tried > degree or error(n_points_tried) < TOLERANCE
    )


def longest_paths(draft: Draft, parents: Array) -> tuple[Array, int]:
    """Each tree's most features on a path, and the greatest depth."""
    depths = np.empty(len(parents), np.int64)
    is_new = np.empty(len(parents), np.bool_)
    CpuBackend().run(measure_paths, len(parents), parents, draft.splits.feature, depths, is_new)
    n_features = is_new.astype(np.int64)
    layers = layers_of(draft)
    for layer in layers[1:]:
        n_features[layer] += n_features[parents[layer]]
    return np.maximum.reduceat(n_features, layers[0]), int(depths.max())


def ending_shares(draft: Draft, parents: Array, weights: Array) -> Array:
    """The share of its tree's weight that ends in each node."""
    has_parent = parents >= 0
    passed_on = np.bincount(parents[has_parent], weights[has_parent], len(parents))
    may_end = (draft.splits.n_branches == 0) | (draft.splits.fallback == STOP)
    return np.maximum(weights - passed_on, 0.0) * may_end / weights[~has_parent][draft.tree]


def prepare(fitted: Fitted, outputs: slice) -> Prepared:
    """For the sum of the members' votes, in those of its columns."""
    forest = fitted.forest
    combiner = fitted.combiner
    base = np.zeros(fitted.width)
    parts = []
    n_done = depth = 0
    for draft in forest.drafts():
        parents = parents_of(draft)
        weights = fitted.objective.weights(draft.values)
        answers = fitted.objective.answers(draft.values)
        answers = answers[np.where(weights > 0, np.arange(len(parents)), parents)]
        shares = ending_shares(draft, parents, weights)
        if isinstance(combiner, Sum):  # a node pays one class, however many there are
            columns = combiner.column_of(n_done + draft.tree)
            base += np.bincount(columns, shares * answers[:, 0], len(base))
        else:
            votes = combiner.vote(answers, n_done + draft.tree[:, None])
            # Not `@`: the threads of BLAS would go on spinning beside the kernel's.
            base += np.einsum("n,nk->k", shares, votes)
            answers = votes[:, outputs]
        n_features, part_depth = longest_paths(draft, parents)
        parts.append((weights, answers, list(map(points_for, n_features.tolist()))))
        depth = max(depth, part_depth)
        n_done += len(n_features)
    weights, values, n_points = map(np.concatenate, zip(*parts, strict=True))
    rules = np.zeros((2, n_points.max() + 1, n_points.max()))
    for size in set(n_points.tolist()):
        rules[:, size, :size] = gauss_rule(size)
    repaying = len(weights) // (GROUP_NODES * len(fitted.schema.features))
    n_groups = max(1, min(MAX_GROUPS, len(forest), repaying))
    game = Game(
        weights=weights,
        values=np.ascontiguousarray(values),
        first_output=np.arange(len(forest)) % fitted.combiner.round_size,
        n_points=n_points,
        points=rules[0],
        point_weights=rules[1],
        group_start=np.arange(n_groups + 1) * len(forest) // n_groups,
    )
    return Prepared(game, base[outputs], depth)


def new_walks(backend: Backend, prepared: Prepared, n_teams: int, block: int) -> Walks:
    xp = backend.xp
    shape = n_teams, prepared.depth + 1
    n_lanes = WARP if backend.is_gpu else 1
    n_points = prepared.game.points.shape[1]
    return Walks(
        steps=xp.empty((*shape, n_lanes, 4), np.int64),
        shares=xp.empty((*shape, n_lanes)),
        branches=xp.empty((*shape, block), np.int64),
        cases=xp.empty((*shape, block), np.int64),
        products=xp.empty((*shape, n_points, block)),
        below=xp.empty((*shape, prepared.game.values.shape[1], n_points, block)),
    )


def shapley_sums(backend: Backend, fitted: Fitted, prepared: Prepared, X: Array) -> Array:
    """(rows, features, outputs), which add up to the sum of votes less `prepared.base`."""
    trees = fitted.forest.on(backend)
    game = backend.upload(prepared.game)
    shape = X.shape[1], len(prepared.base)
    n_groups = len(game.group_start) - 1
    walk_cells = (prepared.depth + 1) * (7 + game.points.shape[1] * (1 + game.values.shape[1]))
    row_bytes = 8 * n_groups * (walk_cells + shape[0] * shape[1])

    def task(alone: Backend, _: slice, chunk: Array) -> Array:
        xp = alone.xp
        fitting = max(1, alone.room() // row_bytes)
        block = WARP if alone.is_gpu else min(CPU_BLOCK, len(chunk), fitting)
        step = block * (max(1, fitting // block) if alone.is_gpu else 1)
        n_blocks = -(-min(step, len(chunk)) // block)
        walks = new_walks(alone, prepared, n_blocks * n_groups, block)
        out = xp.empty((len(chunk), *shape))
        for first in range(0, len(chunk), step):
            alone.check_stop()
            chunk_out = out[first : first + step]
            n_blocks = -(-len(chunk_out) // block)
            padded = xp.zeros((n_blocks * block, shape[0]))
            padded[: len(chunk_out)] = chunk[first : first + step]
            columns = xp.ascontiguousarray(padded.reshape(n_blocks, block, -1).transpose(0, 2, 1))
            parts = xp.zeros((n_blocks, n_groups, *shape, block))
            arguments = trees, ExplainedRows(padded, columns), game, walks, parts
            alone.run(explain_blocks, n_blocks * n_groups, *arguments, work=1 << 30)
            alone.run(add_groups, chunk_out.size, parts, chunk_out)
        return out

    with beside(X):
        out = array_module(X).empty((len(X), *shape))
    thread_rows = min(CPU_BLOCK, max(WARP, -(-len(X) // backend.n_threads)))
    return by_rows(backend, X, out, task, len(X) if backend.is_gpu else thread_rows)
