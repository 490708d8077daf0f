"""From checked data to codes, and from grown trees to a fitted model."""

from dataclasses import replace
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from ..data.binning import encode
from ..data.levels import ranked_columns
from ..data.sparse import dense
from ..data.sums import draw_sums
from ..data.table import Data, Encoded
from ..device import to_host
from ..kernels.backend import Backend
from ..kernels.blank import no_sums
from ..kernels.layout import Array
from ..kernels.objectives.criteria import criterion_of, objective_of
from ..kernels.tree.methods import choose_methods
from ..model.draft import layers_of, parents_of, unpack
from ..model.editing import collapsed
from ..model.fitted import Fitted
from ..model.forest import Forest, join_trees
from ..model.landmarks import Landmarks, find_landmarks
from ..model.voting import find_leaves
from .bags import marks_of
from .cart_pruning import CartPruning
from .config import FitConfig
from .engine import grow
from .members import Members, Sampling, member_keys, plan_members


def encode_data(backend: Backend, data: Data, config: FitConfig, seed: int) -> Encoded:
    """`data` must be on the backend's device, or beside it."""
    xp = backend.xp
    data = data.on(backend) if config.reads_values else data
    sums = no_sums(xp)
    if obliques := config.obliques:
        sums = backend.upload(
            obliques.kept or draw_sums(data, obliques.pool, obliques.is_thorough, seed)
        )
    ranked = ranked_columns(backend, data, config.params.ranks_levels, config.binning.well_filled)
    codes = encode(backend, data, ranked, sums, config.binning, config.params)
    y = xp.ascontiguousarray(data.y)
    labels, target = (y, xp.zeros(0)) if data.classes else (xp.zeros(len(y), np.int32), y.ravel())
    directions = xp.zeros(0, np.int8)
    if config.directions is not None:
        directions = xp.asarray(np.pad(config.directions, (0, len(sums.term_weight))))
    complete = data.schema.complete_columns()
    methods = choose_methods(backend, codes, config.params, complete, len(y))
    return Encoded(
        codes, ranked, data.X, labels, target, sums, directions, xp.asarray(complete), methods
    )


def fitted_trees(data: Data, config: FitConfig, forest: Forest) -> Fitted:
    classes = data.classes and replace(data.classes, costs=config.costs)
    criterion = criterion_of(config.params)
    return Fitted(
        data.schema,
        classes,
        forest,
        criterion,
        config.params.placement,
        targets=data.targets,
        training=marks_of(data),
    )


def count_node_rows(
    backend: Backend, forest: Forest, data: Data, config: FitConfig, is_used: Array
) -> Array:
    """Of a lone tree. A weighted row that C4.5 spreads counts where its largest fractions go."""
    if data.weights is None and config.class_weights is None and not data.targets:
        return objective_of(config.params).weights(forest.trees.values).astype(np.float64)
    leaves = backend.download(find_leaves(backend, forest, data.X))[is_used, 0]
    draft = unpack(forest.trees)
    parents = parents_of(draft)
    counts = np.bincount(leaves, minlength=len(parents)).astype(np.float64)
    for layer in reversed(layers_of(draft)[1:]):
        np.add.at(counts, parents[layer], counts[layer])
    return counts


def lone_member(data: Data, config: FitConfig, seed: int) -> Members:
    n_rows, n_features = data.X.shape
    subset = config.subset(n_features)
    return plan_members(range(1), Sampling(seed, n_rows), data.weights, subset, config.weighing())


def landmarks_of(backend: Backend, forest: Forest, data: Data, encoded: Encoded) -> Landmarks:
    codes = encoded.codes
    start, least, greatest = backend.download((codes.bin_start, codes.least, codes.greatest))

    def values_of(index: int) -> Array:
        low, high = (ends[start[index] : start[index + 1]] for ends in (least, greatest))
        is_spread = low < high
        return (
            np.insert(high, np.flatnonzero(is_spread), low[is_spread]) if is_spread.any() else high
        )

    def column_of(index: int) -> Array:
        span = slice(start[index], start[index + 1])
        is_exact = np.array_equal(least[span], greatest[span])
        return least[:0] if is_exact else to_host(dense(data.X[:, index : index + 1]))

    return find_landmarks(forest.trees, values_of, column_of)


def fit_tree(
    backend: Backend, data: Data, config: FitConfig, seed: int, is_shown: bool
) -> tuple[Fitted, list[Any]]:
    """One tree on all rows, and what its pruning reports."""
    n_rows = len(data.y)
    if isinstance(config.pruning, CartPruning):
        config = replace(config, pruning=replace(config.pruning, only_marks=True))
    notes: list[Any] = []
    encoded = encode_data(backend, data, config, seed)
    trees = grow(backend, encoded, config, lone_member(data, config, seed), notes)
    forest = join_trees(tqdm(trees, total=1, unit="tree", disable=not is_shown))
    weights = np.ones(n_rows) if data.weights is None else backend.download(data.weights)
    if isinstance(config.pruning, CartPruning):
        weights = config.pruning.grown_weights(member_keys(seed, range(1)), weights)
    node_rows = count_node_rows(backend, forest, data, config, weights > 0)
    landmarks = landmarks_of(backend, forest, data, encoded)
    fitted = replace(fitted_trees(data, config, forest), node_rows=node_rows, landmarks=landmarks)
    if isinstance(config.pruning, CartPruning):
        pruned = collapsed(fitted, notes.pop())
        is_smaller = len(pruned.node_rows) < len(node_rows)
        fitted = replace(pruned, unpruned=(forest, node_rows) if is_smaller else None)
    return fitted, notes
