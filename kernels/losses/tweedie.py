"""Half the Tweedie deviance (Jorgensen, 1987), for a power between 1 and 2 and a log link."""

from ..common.maths import safe_exp, safe_log
from ..common.primitives import product
from .interface import Loss, Observation


def terms(row: Observation) -> tuple[float, float]:
    """mean**(2 - power), and target * mean**(1 - power)."""
    power = row.parameter
    expected = safe_exp(product(2.0 - power, row.score))
    return expected, product(row.target, safe_exp(product(1.0 - power, row.score)))


def gradients(row: Observation) -> tuple[float, float]:
    expected, observed = terms(row)
    power = row.parameter
    return expected - observed, product(2.0 - power, expected) + product(power - 1.0, observed)


def value(row: Observation) -> float:
    expected, observed = terms(row)
    above, below = row.parameter - 1.0, 2.0 - row.parameter
    at_target = safe_exp(product(below, safe_log(row.target))) if row.target else 0.0
    return expected / below + observed / above - at_target / (above * below)


TWEEDIE = Loss(value, gradients, link="exponential")
