"""The pinball loss. It has no curvature, so trees follow its signs and refit their leaves."""

from ..common.primitives import product
from .interface import Loss, Observation


def gradients(row: Observation) -> tuple[float, float]:
    below = -row.parameter if row.score < row.target else 0.0
    return 1.0 - row.parameter if row.score > row.target else below, 1.0


def value(row: Observation) -> float:
    return product(gradients(row)[0], row.score - row.target)


QUANTILE = Loss(value, gradients, is_bounded=True, refits_leaves=True)
