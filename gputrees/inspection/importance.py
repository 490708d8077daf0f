"""Breiman's permutation importance, on each tree's out-of-bag rows."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from ..data.sparse import dense
from ..data.table import Data
from ..device import VOTING, choose_backend, runs_beside_its_data
from ..estimators.parameters import NONE, SCORER, check, one_of
from ..evaluation.scorers import score_answers, try_scorer
from ..growth.bags import drawn_masks
from ..growth.members import SHUFFLE_STREAM, hashes, member_keys, stream
from ..growth.out_of_bag import starves_a_class
from ..kernels.backend import Backend, starts_of
from ..kernels.layout import Array
from ..kernels.prediction.permutation import (
    Judge,
    Shuffle,
    Tests,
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
    order = backend.order_columns(hashes(keys, is_left_out.shape[1]))
    donors = order[xp.take_along_axis(is_left_out, order, 1)]
    return Trials(trees + members.start, xp.ascontiguousarray(rows), donors)


def summed_losses(
    backend: Backend, forest: Forest, X: Array, trials: Trials, tests: Tests, judge: Judge
) -> Array:
    """Of each test, whose arrays are on the host."""
    xp = backend.xp
    width = judge.shares.shape[1]
    step = max(1, backend.room() // (32 * (3 + width) * int(np.diff(tests.start).max())))
    sums = []
    for first in range(0, len(tests.feature), step):
        start = tests.start[first : first + step + 1] - tests.start[first]
        some = backend.upload(Tests(start, tests.first_trial[first:], tests.feature[first:]))
        losses = xp.empty(int(start[-1]), np.int64)
        judge = judge._replace(shares=xp.empty((len(losses), width)))
        arguments = forest.on(backend), X, (trials, some), judge, losses
        backend.run(measure_losses, len(losses), *arguments, work=16 * len(losses))
        sums.append(backend.download(xp.diff(starts_of(xp, losses)[some.start])))
    return np.concatenate(sums)


def loss_rises(backend: Backend, model: Any, data: Data, weights: Array) -> Rises:
    """By tree. Losses add up as integers, and only for the columns that a tree reads."""
    xp = backend.xp
    fitted = model._fitted
    forest = fitted.forest
    largest = 2.0
    if not data.classes:
        means = fitted.objective.predictions(forest.trees.values)
        largest = (
            max(float(data.y.max()), means.max()) - min(float(data.y.min()), means.min())
        ) ** 2
    unit = math.ldexp(1.0, math.frexp(max(largest, 1e-280) * len(data.y))[1] - 62)
    rule = data.classes is not None, fitted.combiner.picks_winner
    truth, steps = data.y.astype(np.float64), xp.asarray(weights / unit)
    judge = Judge(*rule, truth, steps, xp.empty((0, fitted.width)))
    whole_weights = xp.asarray(np.rint(weights * WEIGHT_STEPS).astype(np.int64))
    for members, is_in_bag in drawn_masks(backend, model._bags, len(data.y), range(len(forest))):
        is_left_out = ~is_in_bag & (whole_weights > 0)
        counts = backend.download(is_left_out.sum(axis=1, dtype=np.int64))
        if not counts.any():
            continue
        trials = list_trials(backend, model._bags[-1].sampling.seed, members, is_left_out)
        is_read = forest.part(members.start, members.stop).features_by_tree()
        tree, column = np.nonzero(np.insert(is_read, 0, True, axis=1) & (counts > 0)[:, None])
        tests = Tests(starts_of(np, counts[tree]), starts_of(np, counts)[tree], column - 1)
        losses = summed_losses(backend, forest, data.X, trials, tests, judge)
        totals = backend.download((is_left_out * whole_weights).sum(axis=1)) / WEIGHT_STEPS
        unshuffled = np.zeros(len(counts), np.int64)
        unshuffled[tree[column == 0]] = losses[column == 0]
        rises = np.zeros((1 + is_read.shape[1], len(counts)))
        rises[column, tree] = (losses - unshuffled[tree]) * unit / totals[tree]
        yield rises[1:, counts > 0], backend.download(is_left_out.sum(axis=0, dtype=np.int64))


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
        is_read = fitted.forest.part(members.start, members.stop).features_by_tree().any(axis=0)
        for feature in (-1, *np.flatnonzero(is_read).tolist()):
            votes, shares = xp.zeros((2, n_rows, fitted.width))
            rule = data.classes is not None, fitted.combiner.picks_winner
            trial = Shuffle(members.start, feature, *rule, donors, shares)
            arguments = fitted.forest.on(backend), data.X, trial, votes
            backend.run(add_shuffled_votes, n_rows, *arguments, work=4 * donors.size)
            means = backend.download(votes)[rows] / n_voters[rows, None]
            scored_weights = weights[rows] if weights.min() < 1.0 else None
            scores.append(score_answers(scoring, data.classes, truth[rows], means, scored_weights))
        drops = np.zeros((n_features, 1))
        drops[is_read, 0] = scores[0] - np.array(scores[1:])
        yield drops, n_voters


@runs_beside_its_data
def oob_permutation_importance(model: Any, X: Any, y: Any, *, scoring: str | None = None) -> Bunch:
    """How much a tree's out-of-bag error rises when one column is shuffled among those rows.

    X and y are the training data, each row weighted as in the fit. The error is the
    mean square: for a classifier "brier", that of the tree's probabilities, or of its hard vote.
    With a scikit-learn scorer's name, such as "roc_auc", the result is that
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
    with choose_backend(model.device, model.n_jobs, work, data.X, VOTING) as backend:
        if by_loss:
            parts = list(loss_rises(backend, model, data.on(backend), weights))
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
        scoring=scoring or ("brier" if fitted.classes else None),
    )
