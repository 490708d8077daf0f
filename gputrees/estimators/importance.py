"""Breiman's permutation importance, on each tree's out-of-bag rows."""

import math
from typing import Any

import numpy as np
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from ..data.table import Data
from ..device import choose_backend, runs_beside_its_data
from ..growth.members import SHUFFLE_STREAM, hashes, member_keys, stream
from ..kernels.backend import Backend, starts_of
from ..kernels.layout import Array, Trees
from ..kernels.rules.permutation import Trials, measure_losses
from .bagged import Bagged
from .out_of_bag import bags


def list_trials(backend: Backend, seed: int, members: range, is_left_out: Array) -> Trials:
    """Each tree's rows in a random order, each borrowing from the one that the order puts there."""
    xp = backend.xp
    trees, rows = xp.nonzero(is_left_out)
    keys = xp.asarray(stream(member_keys(seed, members), SHUFFLE_STREAM))
    order = xp.argsort(hashes(keys, is_left_out.shape[1]), axis=1)
    donors = order[xp.take_along_axis(is_left_out, order, 1)]
    return Trials(trees + members.start, xp.ascontiguousarray(rows), donors)


def mean_losses(
    backend: Backend, trees: Trees, data: Data, trials: Trials, edges: Array, unit: float
) -> Array:
    """(features + 1, trees), first with nothing permuted. Losses add up in steps of `unit`."""
    xp, n_pairs, n_classes = backend.xp, len(trials.row), len(data.classes or ())
    features, y, sums = range(-1, data.X.shape[1]), data.y.astype(np.float64), []
    step = max(1, backend.room() // (8 * n_pairs * (n_classes + 4)))
    for first in range(0, len(features), step):
        losses = xp.empty((len(features[first : first + step]), n_pairs))
        arguments = (
            trees,
            data.X,
            y,
            trials,
            features[first],
            xp.empty((losses.size, n_classes)),
            losses,
        )
        backend.run(measure_losses, losses.size, *arguments, work=16 * losses.size)
        running = starts_of(xp, xp.rint(losses / unit).astype(np.int64).ravel())
        sums.append(xp.diff(running[xp.arange(len(losses))[:, None] * n_pairs + edges], axis=1))
    return backend.download(xp.concatenate(sums) * unit / xp.diff(edges))


@runs_beside_its_data
def oob_permutation_importance(model: Any, X: Any, y: Any) -> Bunch:
    """How much a tree's out-of-bag error rises when one column is shuffled among those rows.

    X and y are the training data. The error is the share misclassified, or the mean square.
    Returns `importances_mean` and `importances_std` over the trees, by column, and `importances`.
    """
    if not isinstance(model, Bagged):
        raise ValueError(
            f"model must be a gputrees forest or bagging ensemble, not {type(model).__name__}."
        )
    check_is_fitted(model)
    fitted, sampling = model._fitted, model._sampling
    forest, rises = fitted.forest, []
    data = model._read(X, y, None, known=(fitted.schema, fitted.classes))
    if len(data.y) != sampling.n_rows:
        raise ValueError(
            f"X has {len(data.y)} rows, but the model was fitted on {sampling.n_rows}. "
            "Pass its training data."
        )
    largest = 1.0
    if not data.classes:
        means = forest.trees.values[:, 1]
        largest = (
            max(float(data.y.max()), means.max()) - min(float(data.y.min()), means.min())
        ) ** 2
    unit = math.ldexp(1.0, math.frexp(max(largest, 1e-280) * len(data.y))[1] - 62)
    with choose_backend(
        model.device, model.n_jobs, data.X.size * len(forest), data.X, may_fall_back=True
    ) as backend:
        data = data.on(backend)
        for members, is_in_bag in bags(backend, sampling, len(forest)):
            edges = backend.xp.unique(starts_of(backend.xp, (~is_in_bag).sum(axis=1)))
            if len(edges) > 1:
                trials = list_trials(backend, sampling.seed, members, ~is_in_bag)
                losses = mean_losses(backend, forest.on(backend), data, trials, edges, unit)
                rises.append(losses[1:] - losses[0])
    if not rises:
        raise ValueError("No member of this model left any row out. Fit it with bootstrap=True.")
    importances = np.hstack(rises)
    return Bunch(
        importances_mean=importances.mean(axis=1),
        importances_std=importances.std(axis=1),
        importances=importances,
        feature_names=np.array(fitted.schema.names, object),
    )
