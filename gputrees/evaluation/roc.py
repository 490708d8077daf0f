"""ROC curves, and the interval and paired test of DeLong, DeLong and Clarke-Pearson (1988)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from ..data.targets import read_labels, read_score, read_weights
from ..data.weights import to_fixed
from ..device import array_module, move_to, runs_beside_its_data, to_host
from ..kernels.backend import starts_of
from ..kernels.layout import Array

ROUNDING = 1e-12


def interval_around(
    centre: float, variance: float, level: float, least: float, freedom: float = math.inf
) -> tuple[float, float]:
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, as in 0.95, not {level!r}.")
    if math.isnan(variance):
        raise ValueError("DeLong's variance needs at least two rows of each class.")
    reach = float(stdtrit(freedom, 0.5 + level / 2)) * math.sqrt(variance)
    return max(least, centre - reach), min(1.0, centre + reach)


@dataclass(frozen=True, eq=False)
class RocCurve:
    """Unpacks as `fpr, tpr, thresholds`. Scores from a threshold up are called positive."""

    fpr: Array = field(repr=False)
    tpr: Array = field(repr=False)
    thresholds: Array = field(repr=False)
    auc: float
    auc_variance: float
    positive_share: float = 0.5  # of all rows, by weight
    freedom: float = math.inf  # of the variance, if it comes from a few folds

    def __iter__(self) -> Iterator[Array]:
        return iter((self.fpr, self.tpr, self.thresholds))

    def auc_interval(self, level: float = 0.95) -> tuple[float, float]:
        return interval_around(self.auc, self.auc_variance, level, 0.0, self.freedom)

    def best_threshold(self, cost_fp: float = 1, cost_fn: float = 1) -> float:
        """The one of least cost on these rows, given that of a false positive and negative.

        Of equally good ones it is the highest, and infinite if no row is worth calling positive.
        """
        if not (0 <= cost_fp < math.inf and 0 <= cost_fn < math.inf and cost_fp + cost_fn):
            raise ValueError(
                f"cost_fp and cost_fn must be finite, not negative and not both 0, but are "
                f"{cost_fp!r} and {cost_fn!r}."
            )
        costs = cost_fp * (1 - self.positive_share) * to_host(self.fpr)
        costs += cost_fn * self.positive_share * (1 - to_host(self.tpr))
        is_best = costs <= costs.min() * (1 + ROUNDING)
        return float(to_host(self.thresholds)[is_best.argmax()])


@dataclass(frozen=True)
class RocComparison:
    """`difference` is the first AUC minus the second. The test is two-sided."""

    difference: float
    variance: float
    z: float
    p_value: float

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        return interval_around(self.difference, self.variance, level, -1.0)


class RankedScores(NamedTuple):
    """Scores in groups of equal ones, the highest first."""

    thresholds: Array
    positives: Array  # before each group, and then in all
    negatives: Array
    placements: Array  # by row: twice the rows of the other class that it outranks, a tie as half


def read_truth(y: Any, pos_label: Any) -> Array:
    classes, numbers = read_labels(y, None)
    labels = classes.listed()
    if len(labels) < 2:
        raise ValueError(
            f"y has only one class, or none ({labels}). "
            "A ROC curve needs positive and negative rows."
        )
    return numbers == classes.positive_number(pos_label, "pos_label")


def read_scores(score: Any, n_rows: int, name: str) -> Array:
    scores = read_score(score, name)
    if len(scores) != n_rows:
        raise ValueError(
            f"y has {n_rows} rows but {name} has {len(scores)}. Give each row one score."
        )
    return scores


def rank(is_positive: Array, scores: Array, weights: Array = None) -> RankedScores:
    """`weights` are in fixed point, and on the scores' device."""
    xp = array_module(scores)
    order = xp.argsort(scores)[::-1]
    scores = scores[order]
    is_positive = move_to(xp, is_positive)[order]
    begins = xp.ones(len(scores) + 1, np.bool_)
    begins[1:-1] = scores[1:] != scores[:-1]
    edges = xp.flatnonzero(begins)
    group = xp.cumsum(begins[:-1]) - 1
    if weights is None:
        positives = starts_of(xp, is_positive)[edges]
        negatives = edges - positives
    else:
        positives = starts_of(xp, weights[order] * is_positive)[edges]
        negatives = starts_of(xp, weights[order])[edges] - positives
    for_positives = 2 * negatives[-1] - negatives[1:] - negatives[:-1]
    placements = xp.empty(len(scores), np.int64)
    placements[order] = xp.where(
        is_positive, for_positives[group], (positives[1:] + positives[:-1])[group]
    )
    return RankedScores(scores[edges[:-1]], positives, negatives, placements)


def mean_and_variance(placements: Array, is_positive: Array) -> tuple[float, float]:
    """The AUC, or a difference of two, and its variance."""
    is_positive = move_to(array_module(placements), is_positive)
    positive, negative = placements[is_positive], placements[~is_positive]
    mean = int(positive.sum()) / (2 * len(positive) * len(negative))
    if min(len(positive), len(negative)) < 2:
        return mean, math.nan
    pairs = (positive, negative), (negative, positive)
    return mean, sum(
        float(placements.var(ddof=1)) / (2 * len(other)) ** 2 / len(placements)
        for placements, other in pairs
    )


def weighted_mean_and_variance(
    placements: Array, is_positive: Array, weights: Array
) -> tuple[float, float]:
    """Weights say how much rows matter, not how many there are, so their scale changes nothing."""
    placements, is_positive, weights = map(to_host, (placements, is_positive, weights))
    means = []
    variance = 0.0
    for in_class in (is_positive, ~is_positive):
        outranked = placements[in_class] / (2 * weights[~in_class].sum())
        shares = weights[in_class] / weights[in_class].sum()
        means.append(math.fsum(shares * outranked))
        n_rows = len(shares)
        correction = n_rows / (n_rows - 1) if n_rows > 1 else math.nan
        variance += correction * math.fsum((shares * (outranked - means[-1])) ** 2)
    return means[0], variance


@runs_beside_its_data
def roc_curve(y: Any, score: Any, pos_label: Any = None, *, sample_weight: Any = None) -> RocCurve:
    """The curve of a score that is higher for positive rows. Tied scores make one diagonal step.

    `pos_label` may be left out for labels 0 and 1, -1 and 1, or booleans.
    """
    is_positive = read_truth(y, pos_label)
    scores = read_scores(score, len(is_positive), "score")
    xp = array_module(scores)
    weights = read_weights(sample_weight, len(scores))
    if weights is None:
        ranking = rank(is_positive, scores)
        auc, variance = mean_and_variance(ranking.placements, is_positive)
    else:
        used = xp.flatnonzero(move_to(xp, weights))
        weights = to_fixed(move_to(xp, weights)[used])
        is_positive = move_to(xp, is_positive)[used]
        if is_positive.all() or not is_positive.any():
            raise ValueError("sample_weight leaves only one class. Give both some weight.")
        ranking = rank(is_positive, scores[used], weights)
        auc, variance = weighted_mean_and_variance(ranking.placements, is_positive, weights)
    thresholds, positives, negatives, _ = ranking
    return RocCurve(
        negatives / negatives[-1],
        positives / positives[-1],
        xp.concatenate([xp.full(1, math.inf), thresholds]),
        auc,
        variance,
        int(positives[-1]) / int(positives[-1] + negatives[-1]),
    )


@runs_beside_its_data
def compare_roc(y: Any, score_a: Any, score_b: Any, pos_label: Any = None) -> RocComparison:
    """Test whether two scores of the same rows differ in AUC."""
    is_positive = read_truth(y, pos_label)
    a = rank(is_positive, read_scores(score_a, len(is_positive), "score_a")).placements
    b = rank(is_positive, read_scores(score_b, len(is_positive), "score_b")).placements
    difference, variance = mean_and_variance(a - move_to(array_module(a), b), is_positive)
    interval_around(difference, variance, 0.5, -1.0)  # refuses a class of one row
    z = (
        difference / math.sqrt(variance)
        if variance
        else math.copysign(math.inf, difference)
        if difference
        else 0.0
    )
    return RocComparison(difference, variance, z, math.erfc(abs(z) / math.sqrt(2)))
