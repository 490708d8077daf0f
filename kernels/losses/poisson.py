"""Half the Poisson deviance. The score is the logarithm of the mean."""

from ..common.maths import safe_exp, safe_log
from ..common.primitives import product
from .interface import Loss, Observation


def value(row: Observation) -> float:
    return product(row.target, safe_log(row.target) - row.score) + (
        safe_exp(row.score) - row.target
    )


def gradients(row: Observation) -> tuple[float, float]:
    mean = safe_exp(row.score)
    return mean - row.target, mean


POISSON = Loss(value, gradients, link="exponential")
