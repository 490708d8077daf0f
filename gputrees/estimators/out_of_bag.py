"""Let each row be judged by the members that did not train on it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.metrics import r2_score

from ..alerts import warn
from ..data.table import Data
from ..device import array_module, move_to, to_host
from ..growth.members import Sampling
from ..kernels.backend import Backend
from ..kernels.layout import Array
from ..model.fitted import Fitted, Query
from .base import Attributes


def bags(backend: Backend, sampling: Sampling, n_members: int) -> Iterator[tuple[range, Array]]:
    """For runs of members: their numbers, and the (members, rows) mask of rows they drew."""
    step = max(1, backend.room() // (32 * sampling.n_rows))
    for first in range(0, n_members, step):
        members = range(first, min(first + step, n_members))
        yield members, sampling.counts(backend, members) > 0


def out_of_bag_votes(
    backend: Backend, fitted: Fitted, data: Data, sampling: Sampling
) -> tuple[Array, Array]:
    """Each row's sum of votes, and its number of voters."""
    votes, n_voters = fitted.no_votes(data.X), backend.xp.zeros(len(data.y), np.int64)
    for members, is_in_bag in bags(backend, sampling, len(fitted.members)):
        fitted.add_votes(backend, Query(data.X, data.source), members, votes, is_in_bag)
        n_voters += len(members) - is_in_bag.sum(axis=0, dtype=np.int64)
    return votes, n_voters


def report_out_of_bag(data: Data, votes: Array, n_voters: Array, metric: Any) -> Attributes:
    """Rows with no voter get NaN. They, and rows of no weight, do not count toward the score."""
    means = votes / array_module(votes).where(n_voters > 0, n_voters, np.nan)[:, None]
    means, is_scored = to_host(means), to_host(n_voters > 0)
    if not is_scored.all():
        warn(
            f"{np.count_nonzero(~is_scored):,} rows were drawn by every member, so they have no "
            "out-of-bag prediction. Raise n_estimators for a score that covers all rows."
        )
    if data.weights is not None:
        is_scored &= move_to(np, data.weights > 0)
    truth, scored = to_host(data.y)[is_scored], means[is_scored]
    if data.classes is None:
        report, guesses = {"oob_prediction_": means[:, 0]}, scored[:, 0]
    else:
        report = {"oob_decision_function_": data.classes.in_sorted_order(means)}
        truth, guesses = data.classes.labels(truth), data.classes.labels(scored.argmax(axis=1))
    if not callable(metric):
        metric = r2_score if data.classes is None else lambda a, b: np.mean(a == b)
    return report | {"oob_score_": float(metric(truth, guesses)) if len(truth) else np.nan}
