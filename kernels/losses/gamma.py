"""Half the gamma deviance. The score is the logarithm of the mean."""

from ..common.maths import safe_exp, safe_log
from ..common.primitives import product
from .interface import Loss, Observation


def gradients(row: Observation) -> tuple[float, float]:
    ratio = product(row.target, safe_exp(-row.score))
    return 1.0 - ratio, ratio


def value(row: Observation) -> float:
    return row.score - safe_log(row.target) - gradients(row)[0]


GAMMA = Loss(value, gradients, link="exponential", takes_zero=False)
