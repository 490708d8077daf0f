"""Breiman's permutation importance, on each tree's out-of-bag rows."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import Bunch

from ..data.sparse import dense
from ..data.table import Data
from ..device import choose_backend, runs_beside_its_data
from ..estimators.parameters import NONE, SCORER, check, one_of
from ..evaluation.scorers import score_answers, try_scorer
from ..growth.bags import drawn_masks
from ..growth.members import SHUFFLE_STREAM, hashes, member_keys, stream
from ..growth.out_of_bag import starves_a_class
from ..kernels.backend import Backend, starts_of
from ..kernels.layout import Array
from ..kernels.prediction.permutation import (
    Part,
    Shuffle,
    Trials,
    add_shuffled_votes,
    measure_losses,
)
from ..model.forest import Forest
from .bagged import require_bagged, training_data

WEIGHT_STEPS = 2.0**30
MAX_GROUPS = 10
MIN_GROUP = 10  # trees

Rises = Iterator[tuple[Array, Array]]  # (features, some trees or groups), and each row's voters


def list_trials(backend: Backend, seed: int, members: range, is_left_out: Array) -> Trials:
    """Each tree's rows in a random order, each borrowing from the one that the order puts there."""
    xp = backend.xp
    trees, rows = xp.nonzero(is_left_out)
    keys = xp.asarray(stream(member_keys(seed, members), SHUFFLE_STREAM))
    order = xp.argsort(hashes(keys, is_left_out.shape[1]), axis=1)
    donors = order[xp.take_along_axis(is_left_out, order, 1)]
    return Trials(trees + members.start, xp.ascontiguousarray(rows), donors)


class ScoreScale(NamedTuple):
    """Losses add up as integers, in steps of `unit`, each times its row's weight."""

    unit: float
    weights: Array  # (rows,) float64 up to 1, on the device
    is_brier: bool


def all_losses(
    backend: Backend, forest: Forest, data: Data, trials: Trials, features: range, is_brier: bool
) -> Array:
    """(features, pairs). Only C4.5 and the Brier score need room for each trial's class shares."""
    xp = backend.xp
    y = data.y.astype(np.float64)
    n_classes = len(data.classes or ())
    width = n_classes * (forest.spreads or is_brier)
    losses = xp.empty((len(features), len(trials.row)))
    step = max(1, backend.room() // (8 * width)) if width else losses.size
    for first in range(0, losses.size, step):
        count = min(step, losses.size - first)
        part = Part(first, features[0], n_classes > 0, is_brier, y, xp.empty((count, width)))
        arguments = forest.on(backend), data.X, trials, part, losses
        backend.run(measure_losses, count, *arguments, work=16 * count)
    return losses


def mean_losses(
    backend: Backend, forest: Forest, data: Data, trials: Trials, edges: Array, scale: ScoreScale
) -> Array:
    """(features + 1, trees), first with nothing permuted. `edges` divides the trials by tree."""
    xp = backend.xp
    n_pairs = len(trials.row)
    weights = scale.weights[trials.row]
    features = range(-1, data.X.shape[1])
    sums = []
    step = max(1, backend.room() // (40 * n_pairs))
    for first in range(0, len(features), step):
        losses = all_losses(
            backend, forest, data, trials, features[first : first + step], scale.is_brier
        )
        running = starts_of(xp, xp.rint(losses * weights / scale.unit).astype(np.int64).ravel())
        sums.append(xp.diff(running[xp.arange(len(losses))[:, None] * n_pairs + edges], axis=1))
    totals = xp.diff(starts_of(xp, xp.rint(weights * WEIGHT_STEPS).astype(np.int64))[edges])
    return backend.download(xp.concatenate(sums) * scale.unit / (totals / WEIGHT_STEPS))


def loss_rises(backend: Backend, model: Any, data: Data, weights: Array, is_brier: bool) -> Rises:
    """By tree. `weights` is as from `row_weights`."""
    xp = backend.xp
    forest = model._fitted.forest
    largest = 2.0 if is_brier else 1.0
    if not data.classes:
        means = model._fitted.objective.predictions(forest.trees.values)
        largest = (
            max(float(data.y.max()), means.max()) - min(float(data.y.min()), means.min())
        ) ** 2
    unit = math.ldexp(1.0, math.frexp(max(largest, 1e-280) * len(data.y))[1] - 62)
    scale = ScoreScale(unit, xp.asarray(weights), is_brier)
    for members, is_in_bag in drawn_masks(backend, model._bags, len(data.y), range(len(forest))):
        is_left_out = ~is_in_bag & (scale.weights > 0)
        edges = xp.unique(starts_of(xp, is_left_out.sum(axis=1)))
        if len(edges) > 1:
            trials = list_trials(backend, model._bags[-1].sampling.seed, members, is_left_out)
            losses = mean_losses(backend, forest, data, trials, edges, scale)
            yield losses[1:] - losses[0], backend.download(is_left_out.sum(axis=0, dtype=np.int64))


def score_drops(backend: Backend, model: Any, data: Data, weights: Array, scoring: str) -> Rises:
    """By group of trees, each of which votes as a small forest would."""
    xp = backend.xp
    fitted = model._fitted
    n_rows, n_features = data.X.shape
    n_groups = max(1, min(MAX_GROUPS, len(fitted.forest) // MIN_GROUP))
    truth = backend.download(data.y)
    for group in np.array_split(np.arange(len(fitted.forest)), n_groups):
        members = range(group[0], group[-1] + 1)
        donors = xp.full((len(members), n_rows), -1, np.int32)
        for some, is_in_bag in drawn_masks(backend, model._bags, n_rows, members):
            is_left_out = ~is_in_bag & xp.asarray(weights > 0)
            trials = list_trials(backend, model._bags[-1].sampling.seed, some, is_left_out)
            donors[trials.tree - members.start, trials.row] = trials.donor
        n_voters = backend.download((donors >= 0).sum(axis=0, dtype=np.int64))
        rows = np.flatnonzero(n_voters)
        if not len(rows):
            continue
        scores = []
        for feature in range(-1, n_features):
            votes, shares = xp.zeros((2, n_rows, fitted.width))
            trial = Shuffle(members.start, feature, data.classes is not None, donors, shares)
            arguments = fitted.forest.on(backend), data.X, trial, votes
            backend.run(add_shuffled_votes, n_rows, *arguments, work=4 * donors.size)
            means = backend.download(votes)[rows] / n_voters[rows, None]
            scored_weights = weights[rows] if weights.min() < 1.0 else None
            scores.append(score_answers(scoring, data.classes, truth[rows], means, scored_weights))
        yield scores[0] - np.array(scores[1:])[:, None], n_voters


@runs_beside_its_data
def oob_permutation_importance(model: Any, X: Any, y: Any, *, scoring: str | None = None) -> Bunch:
    """How much a tree's out-of-bag error rises when one column is shuffled among those rows.

    X and y are the training data, each row weighted as in the fit. The error is the share
    misclassified, or the mean square. For a rare class pass `scoring="brier"`, the squared error
    of the probabilities. With a scikit-learn scorer's name, such as "roc_auc", the result is that
    score's drop, in each of up to ten groups of trees.

    Returns `importances` by column and tree or group, `importances_mean` and `importances_std`.
    """
    model = require_bagged(model)
    check("scoring", scoring, one_of(["brier"]) | SCORER | NONE, "oob_permutation_importance")
    fitted = model._fitted
    n_trees = len(fitted.forest)
    if scoring == "brier" and fitted.classes is None:
        raise ValueError('scoring="brier" needs a classifier. Leave it out for the mean square.')
    by_loss = scoring in (None, "brier")
    try_scorer(None if by_loss else scoring, fitted.classes)
    data = training_data(model, X, y)
    data = replace(data, X=dense(data.X))
    sampling = model._bags[-1].sampling
    weights = sampling.out_of_bag_weights(n_trees)
    work = data.X.size * n_trees
    with choose_backend(model.device, model.n_jobs, work, data.X, may_fall_back=True) as backend:
        if by_loss:
            parts = list(loss_rises(backend, model, data.on(backend), weights, scoring == "brier"))
        else:
            parts = list(score_drops(backend, model, data.on(backend), weights, str(scoring)))
    if not parts:
        raise ValueError("No member of this model left any row out. Fit it with bootstrap=True.")
    rises, n_voters = zip(*parts, strict=True)
    importances = np.hstack(rises)
    if sampling.chances is not None and starves_a_class(data, weights, sum(n_voters)):
        importances[:] = np.nan
    return Bunch(
        importances_mean=importances.mean(axis=1),
        importances_std=importances.std(axis=1),
        importances=importances,
        feature_names=np.array(fitted.schema.names, object),
        scoring=scoring,
    )
