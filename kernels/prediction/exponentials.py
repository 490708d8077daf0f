"""Boosting's exponentials, row by row."""

from ..common.maths import MAX_EXPONENT, exp
from ..layout import Array

NEAR_ZERO = 16.0  # such scores need no shift, and AdaBoost's saved answers had none


def exponentiate(item: int, values: Array) -> None:
    """values (items,) float64, in/out. One thread each."""
    values[item] = exp(min(values[item], MAX_EXPONENT))


def soften(row: int, scores: Array) -> None:
    """The softmax of (rows, classes) scores, in place. One thread per row."""
    top = scores[row, 0]
    for label in range(1, scores.shape[1]):
        top = max(top, scores[row, label])
    top = top if abs(top) > NEAR_ZERO else 0.0
    total = 0.0
    for label in range(scores.shape[1]):
        scores[row, label] = exp(scores[row, label] - top)
        total += scores[row, label]
    for label in range(scores.shape[1]):
        scores[row, label] /= total
