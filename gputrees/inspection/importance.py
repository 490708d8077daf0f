"""Breiman's permutation importance, on each tree's out-of-bag rows."""

import math
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from ..data.table import Data
from ..device import choose_backend, runs_beside_its_data
from ..estimators.bootstrap import BootstrapEnsemble
from ..growth.bags import drawn_masks, were_drawn_from
from ..growth.members import SHUFFLE_STREAM, Sampling, hashes, member_keys, stream
from ..growth.out_of_bag import starves_a_class
from ..kernels.backend import Backend, starts_of
from ..kernels.layout import Array
from ..kernels.prediction.permutation import Part, Trials, measure_losses
from ..model.forest import Forest

WEIGHT_STEPS = 2.0**30


def list_trials(backend: Backend, seed: int, members: range, is_left_out: Array) -> Trials:
    """Each tree's rows in a random order, each borrowing from the one that the order puts there."""
    xp = backend.xp
    trees, rows = xp.nonzero(is_left_out)
    keys = xp.asarray(stream(member_keys(seed, members), SHUFFLE_STREAM))
    order = xp.argsort(hashes(keys, is_left_out.shape[1]), axis=1)
    donors = order[xp.take_along_axis(is_left_out, order, 1)]
    return Trials(trees + members.start, xp.ascontiguousarray(rows), donors)


class Scale(NamedTuple):
    """Losses add up as integers, in steps of `unit`, each times its row's weight."""

    unit: float
    weights: Array  # (rows,) float64 up to 1, on the device


def all_losses(
    backend: Backend, forest: Forest, data: Data, trials: Trials, features: range
) -> Array:
    """(features, pairs). Only C4.5 needs room for each trial's class shares."""
    xp = backend.xp
    y = data.y.astype(np.float64)
    n_classes = len(data.classes or ())
    width = n_classes * forest.spreads
    losses = xp.empty((len(features), len(trials.row)))
    step = max(1, backend.room() // (8 * width)) if width else losses.size
    for first in range(0, losses.size, step):
        count = min(step, losses.size - first)
        part = Part(first, features[0], n_classes > 0, y, xp.empty((count, width)))
        arguments = forest.on(backend), data.X, trials, part, losses
        backend.run(measure_losses, count, *arguments, work=16 * count)
    return losses


def mean_losses(
    backend: Backend, forest: Forest, data: Data, trials: Trials, edges: Array, scale: Scale
) -> Array:
    """(features + 1, trees), first with nothing permuted. `edges` divides the trials by tree."""
    xp = backend.xp
    n_pairs = len(trials.row)
    weights = scale.weights[trials.row]
    features = range(-1, data.X.shape[1])
    sums = []
    step = max(1, backend.room() // (40 * n_pairs))
    for first in range(0, len(features), step):
        losses = all_losses(backend, forest, data, trials, features[first : first + step])
        running = starts_of(xp, xp.rint(losses * weights / scale.unit).astype(np.int64).ravel())
        sums.append(xp.diff(running[xp.arange(len(losses))[:, None] * n_pairs + edges], axis=1))
    totals = xp.diff(starts_of(xp, xp.rint(weights * WEIGHT_STEPS).astype(np.int64))[edges])
    return backend.download(xp.concatenate(sums) * scale.unit / (totals / WEIGHT_STEPS))


def row_weights(sampling: Sampling, n_members: int) -> Array:
    """Up to 1, on the host. A heavy row is seldom out of bag, so it then counts all the more."""
    if sampling.chances is None:
        return np.ones(sampling.n_rows)
    weights = np.diff(sampling.chances, prepend=0).astype(np.float64)
    if sampling.replaces:
        draws = sampling.n_draws * weights / weights.sum()
        weights *= np.exp(np.minimum(draws, math.log(n_members)))
    return np.where(weights > 0, np.maximum(weights / weights.max(), 1 / WEIGHT_STEPS), 0.0)


def training_data(model: BootstrapEnsemble, X: Any, y: Any) -> Data:
    fitted = model._fitted
    n_rows = model._bags[-1].sampling.n_rows
    data = model._read(X, y, None, known=(fitted.schema, fitted.classes))
    if len(data.y) != n_rows:
        raise ValueError(
            f"X has {len(data.y)} rows, but the model was fitted on {n_rows}. "
            "Pass its training data."
        )
    if not were_drawn_from(model._bags, data):
        raise ValueError(
            "X and y are not the rows that all members were fitted on, in that order, so it is "
            "unknown which were out of bag. Pass the training data as it was given to fit, or use "
            "sklearn.inspection.permutation_importance on held-out rows."
        )
    return data


@runs_beside_its_data
def oob_permutation_importance(model: Any, X: Any, y: Any) -> Bunch:
    """How much a tree's out-of-bag error rises when one column is shuffled among those rows.

    X and y are the training data. The error is the share misclassified, or the mean square,
    with each row weighted as in the fit.
    Returns `importances_mean` and `importances_std` over the trees, by column, and `importances`.
    """
    if not isinstance(model, BootstrapEnsemble):
        raise ValueError(
            f"model must be a gputrees forest or bagging ensemble, not {type(model).__name__}."
        )
    check_is_fitted(model)
    fitted = model._fitted
    sampling = model._bags[-1].sampling
    forest = fitted.forest
    rises = []
    data = training_data(model, X, y)
    weights = row_weights(sampling, len(forest))
    n_voters = np.zeros(len(data.y), np.int64)
    largest = 1.0
    if not data.classes:
        means = fitted.objective.predictions(forest.trees.values)
        largest = (
            max(float(data.y.max()), means.max()) - min(float(data.y.min()), means.min())
        ) ** 2
    unit = math.ldexp(1.0, math.frexp(max(largest, 1e-280) * len(data.y))[1] - 62)
    with choose_backend(
        model.device, model.n_jobs, data.X.size * len(forest), data.X, may_fall_back=True
    ) as backend:
        data = data.on(backend)
        xp = backend.xp
        scale = Scale(unit, backend.xp.asarray(weights))
        for members, is_in_bag in drawn_masks(backend, model._bags, len(data.y)):
            is_left_out = ~is_in_bag & (scale.weights > 0)
            n_voters += backend.download(is_left_out.sum(axis=0, dtype=np.int64))
            edges = xp.unique(starts_of(xp, is_left_out.sum(axis=1)))
            if len(edges) > 1:
                trials = list_trials(backend, sampling.seed, members, is_left_out)
                losses = mean_losses(backend, forest, data, trials, edges, scale)
                rises.append(losses[1:] - losses[0])
    if not rises:
        raise ValueError("No member of this model left any row out. Fit it with bootstrap=True.")
    importances = np.hstack(rises)
    if sampling.chances is not None and starves_a_class(data, weights, n_voters):
        importances[:] = np.nan
    return Bunch(
        importances_mean=importances.mean(axis=1),
        importances_std=importances.std(axis=1),
        importances=importances,
        feature_names=np.array(fitted.schema.names, object),
    )
