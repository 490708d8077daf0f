"""Boosting's exponentials, row by row."""

from ..common.maths import exp
from ..layout import Array


def exponentiate(item: int, values: Array) -> None:
    """values (items,) float64, in/out. One thread each."""
    values[item] = exp(values[item])


def soften(row: int, scores: Array) -> None:
    """The softmax of (rows, classes) scores near 0, in place. One thread per row."""
    total = 0.0
    for label in range(scores.shape[1]):
        scores[row, label] = exp(scores[row, label])
        total += scores[row, label]
    for label in range(scores.shape[1]):
        scores[row, label] /= total
