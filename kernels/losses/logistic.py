"""The log loss of two classes. The score is the log odds of the second."""

from ..common.maths import exp, log, safe_exp
from ..common.primitives import product
from .interface import Loss, Observation


def share_gradients(share: float, is_true: float) -> tuple[float, float]:
    return share - is_true, product(share, 1.0 - share)


def value(row: Observation) -> float:
    against = -row.score if row.target else row.score
    return max(against, 0.0) + log(1.0 + exp(-abs(against)))


def gradients(row: Observation) -> tuple[float, float]:
    return share_gradients(1.0 / (1.0 + safe_exp(-row.score)), row.target)


LOGISTIC = Loss(value, gradients, link="softmax", is_bounded=True)
