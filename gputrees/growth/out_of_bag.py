"""Let each row be judged by the members that did not train on it."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, pairwise
from typing import Any

import numpy as np
from sklearn.metrics import r2_score

from ..alerts import warn
from ..data.several import class_starts, labels_by_target, predicted_labels, shares_by_target
from ..data.source import open_source
from ..data.stored import StoredRows
from ..data.table import Data
from ..device import array_module, move_to, to_host
from ..evaluation.scorers import score_answers, weight_option
from ..kernels.backend import Backend
from ..kernels.layout import Array
from ..model.fitted import Fitted, Query
from .bags import Bags, drawn_masks

STARVED_SHARE = 0.1  # of the rate at which the commonest class is left out
BAG_BITS = 1 << 29

Tally = tuple[Array, Array]  # each row's sum of votes, and its number of voters


def starves_a_class(data: Data, weights: Array, n_voters: Array) -> bool:
    """Warn if weights keep most of a class's rows in every bag. All arrays are on the host."""
    if data.classes is None or weights is None or data.targets:
        return False
    is_used = weights > 0
    labels = to_host(data.y)[is_used]
    n_voters = n_voters[is_used]
    n_rows = np.bincount(labels)
    rates, covered = (
        np.bincount(labels, counted) / np.maximum(n_rows, 1) for counted in (n_voters, n_voters > 0)
    )
    is_starved = (n_rows > 0) & (covered < 0.5) & (rates < STARVED_SHARE * rates.max())
    if is_starved.any():
        warn(
            f"Rows of class {data.classes.listed()[is_starved.argmax()]!r} weigh so much that they "
            "are hardly ever out of bag, so out-of-bag figures are NaN. Use "
            'class_weight="balanced_subsample", which draws rows evenly, or score on held-out rows.'
        )
    return bool(is_starved.any())


def add_votes(
    backend: Backend, fitted: Fitted, data: Data, bags: tuple[Bags, ...], chosen: range, to: Tally
) -> None:
    votes, n_voters = to
    for members, is_in_bag in drawn_masks(backend, bags, len(data.y), chosen):
        fitted.add_votes(backend, Query(data.X, data.source), members, votes, is_in_bag)
        n_drawn = is_in_bag.sum(axis=0, dtype=np.int64)
        n_voters += len(members) - move_to(array_module(votes), n_drawn)


def vote_on_batch(
    fitted: Fitted, members: range, backend: Backend, X: Array, bits: Array, votes: Array
) -> Tally:
    is_in_bag = np.unpackbits(bits, axis=0, count=len(members), bitorder="little").view(np.bool_)
    query = Query(X, open_source(X))
    votes = fitted.add_votes(backend, query, members, votes.copy(), backend.upload(is_in_bag))
    return votes, len(members) - is_in_bag.sum(axis=0)


def add_stored_votes(
    backend: Backend, fitted: Fitted, data: Data, bags: tuple[Bags, ...], chosen: range, to: Tally
) -> None:
    """The bags are held as bits, so that one pass over the table serves many members."""
    votes, n_voters = to
    step = max(8, BAG_BITS // len(votes))
    for first in chosen[::step]:
        members = range(first, min(first + step, chosen.stop))
        bits = np.zeros((-(-len(members) // 8), len(votes)), np.uint8)
        masks = (to_host(run) for _, run in drawn_masks(backend, bags, len(votes), members))
        for place, mask in enumerate(chain.from_iterable(masks)):
            bits[place // 8] |= mask.view(np.uint8) << place % 8
        task = partial(vote_on_batch, fitted, members)
        for rows, tally in data.X.map(backend, task, lambda at, b=bits: (b[:, at], votes[at])):
            votes[rows] = tally[0]
            n_voters[rows] += tally[1]


def running_out_of_bag_votes(
    backend: Backend, fitted: Fitted, data: Data, all_bags: tuple[Bags, ...], sizes: Iterable[int]
) -> Iterator[tuple[Array, Array]]:
    """After each of so many members: each row's sum of votes, and its number of voters."""
    votes = fitted.no_votes(data.X)
    n_voters = array_module(votes).zeros(len(data.y), np.int64)
    for first, end in pairwise([0, *sizes]):
        add = add_stored_votes if isinstance(data.X, StoredRows) else add_votes
        add(backend, fitted, data, all_bags, range(first, end), (votes, n_voters))
        yield votes, n_voters


def scoring_weights(data: Data, is_scored: Array) -> Array:
    """Class weights steer a fit, but are no part of what a row stands for."""
    return None if data.given_weights is None else to_host(data.given_weights)[is_scored]


def share_all_right(truth: Array, guesses: Array, sample_weight: Array = None) -> float:
    return float(np.average((truth == guesses).all(axis=1), weights=sample_weight))


def report_several(data: Data, means: Array, is_scored: Array, metric: Any) -> dict[str, Any]:
    """As in scikit-learn, a row counts as right only if all its classes are."""
    truth = to_host(data.y)[is_scored]
    if data.classes is None:
        report = {"oob_prediction_": means}
        guesses = means[is_scored]
    else:
        parts = shares_by_target(data.targets, means)
        shares = np.zeros(
            (len(means), max(target_shares.shape[1] for target_shares in parts), len(parts))
        )
        for place, (classes, target_shares) in enumerate(zip(data.targets, parts, strict=True)):
            assert classes is not None
            shares[:, : len(classes), place] = classes.in_sorted_order(target_shares)
        report = {"oob_decision_function_": shares}
        truth = labels_by_target(data.targets, list((truth - class_starts(data.targets)[:-1]).T))
        guesses = predicted_labels(data.targets, means[is_scored])
    metric = metric if callable(metric) else r2_score if data.classes is None else share_all_right
    options = weight_option(metric, scoring_weights(data, is_scored))
    return report | {
        "oob_score_": float(metric(truth, guesses, **options)) if len(truth) else np.nan
    }


def report_out_of_bag(data: Data, votes: Array, n_voters: Array, metric: Any) -> dict[str, Any]:
    """Rows with no voter get NaN. They, and rows of no weight, do not count toward the score."""
    means = votes / array_module(votes).where(n_voters > 0, n_voters, np.nan)[:, None]
    means = to_host(means)
    is_scored = to_host(n_voters > 0)
    is_starved = starves_a_class(data, to_host(data.weights), to_host(n_voters))
    if not (is_starved or is_scored.all()):
        warn(
            f"{np.count_nonzero(~is_scored):,} rows were drawn by every member, so they have no "
            "out-of-bag prediction. Raise n_estimators for a score that covers all rows."
        )
    if data.weights is not None:
        is_scored &= move_to(np, data.weights > 0)
    if data.targets:
        return report_several(data, means, is_scored, metric)
    score = np.nan
    if not is_starved:
        score = score_answers(
            metric,
            data.classes,
            to_host(data.y)[is_scored],
            means[is_scored],
            scoring_weights(data, is_scored),
        )
    if data.classes is None:
        return {"oob_prediction_": means[:, 0], "oob_score_": score}
    return {"oob_decision_function_": data.classes.in_sorted_order(means), "oob_score_": score}
