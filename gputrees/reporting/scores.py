"""A report's scores. Each interval comes from how much each row moves the score."""

import math
from typing import NamedTuple

import numpy as np

from ..data.weights import are_whole, look_like_a_populations
from ..kernels.layout import Array
from .charts import number

REACH = 1.959963984540054  # standard errors, of a 95% interval


class Score(NamedTuple):
    name: str
    value: float
    low: float
    high: float
    meaning: str
    form: str = "{:.3f}"


class Weights(NamedTuple):
    values: Array
    are_counts: bool  # a row then stands for so many that were seen

    @staticmethod
    def of(values: Array, weights_are: str) -> "Weights":
        are_counts = (
            weights_are == "auto" and are_whole(values) and not look_like_a_populations(values)
        )
        return Weights(values, are_counts or weights_are == "counts")

    def mean(self, amounts: Array) -> float:
        return float(np.average(amounts, weights=self.values))

    def reach(self, influences: Array) -> float:
        copies = self.values if self.are_counts else self.values**2
        return REACH * math.sqrt(copies @ influences**2) / float(self.values.sum())

    def interval(self, amounts: Array) -> tuple[float, float, float]:
        """Of the mean of amounts that are never negative."""
        mean = self.mean(amounts)
        reach = self.reach(amounts - mean)
        return mean, max(mean - reach, 0.0), mean + reach

    def share(self, are_hits: Array) -> tuple[float, float, float]:
        """Wilson's interval, which does not vanish where all rows agree."""
        share, total = self.mean(are_hits), float(self.values.sum())
        spread = REACH**2 / (total if self.are_counts else total**2 / (self.values**2).sum())
        reach = math.sqrt(spread * max(share * (1 - share), 0.0) + spread**2 / 4)
        middle = share + spread / 2
        return share, (middle - reach) / (1 + spread), (middle + reach) / (1 + spread)


def auc_of(is_positive: Array, scores: Array, weights: Weights) -> tuple[float, float, float]:
    group = np.unique(scores, return_inverse=True)[1]
    positives, negatives = (
        np.bincount(group, weights.values * own) for own in (is_positive, ~is_positive)
    )
    beats = (np.cumsum(negatives) - negatives / 2)[group] / negatives.sum()
    loses_to = 1 - (np.cumsum(positives) - positives / 2)[group] / positives.sum()
    auc, share = (
        float(weights.values @ (beats * is_positive) / positives.sum()),
        weights.mean(is_positive),
    )
    reach = weights.reach(
        np.where(is_positive, (beats - auc) / share, (loses_to - auc) / (1 - share))
    )
    return auc, max(auc - reach, 0.0), min(auc + reach, 1.0)


def class_scores(
    truth: Array, predicted: Array, shares: Array, weights: Weights, positive: tuple[int, str]
) -> list[Score]:
    """`truth` and `predicted` have class numbers; a class that the model lacks is -1."""
    column, name = positive
    commonest = np.bincount(truth + 1, weights.values).max() / weights.values.sum()
    squares = ((shares - (truth[:, None] == np.arange(shares.shape[1]))) ** 2).sum(axis=1)
    ranking = f"The chance that a row of {name} scores above another row. Guessing gives 0.5."
    hits = f"Rows classified right. Always naming the commonest class gives {commonest:.1%}."
    brier = "The mean squared error of the probabilities. Less is better."
    return [
        Score("AUC", *auc_of(truth == column, shares[:, column], weights), ranking),
        Score("Accuracy", *weights.share(truth == predicted), hits, "{:.1%}"),
        Score(
            "Brier score", *weights.interval(squares / (2 if shares.shape[1] == 2 else 1)), brier
        ),
    ]


def number_scores(truth: Array, predicted: Array, weights: Weights) -> list[Score]:
    squares, spreads = (truth - predicted) ** 2, (truth - weights.mean(truth)) ** 2
    variance = weights.mean(spreads)
    if not variance:
        raise ValueError("y is the same in all rows, so there is nothing to score. Pass more rows.")
    left = weights.mean(squares) / variance
    reach = weights.reach((squares - left * spreads) / variance)
    error, low, high = map(math.sqrt, weights.interval(squares))
    explained = "The share of the target's variance that the model explains. Its mean would give 0."
    root = (
        f"Big misses count most. The target's standard deviation is {number(math.sqrt(variance))}."
    )
    return [
        Score("R\u00b2", 1 - left, 1 - left - reach, min(1 - left + reach, 1.0), explained),
        Score("Mean absolute error", *weights.interval(np.sqrt(squares)), "The usual miss.", ""),
        Score("Root mean squared error", error, low, high, root, ""),
    ]
