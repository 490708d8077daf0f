"""Half the squared error."""

from ..common.primitives import product
from .interface import Loss, Observation


def value(row: Observation) -> float:
    return product(0.5 * (row.score - row.target), row.score - row.target)


def gradients(row: Observation) -> tuple[float, float]:
    return row.score - row.target, 1.0


SQUARED = Loss(value, gradients)
