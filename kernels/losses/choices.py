"""The losses, which kernels know by their places here."""

from .gamma import GAMMA
from .given import GIVEN
from .logistic import LOGISTIC
from .poisson import POISSON
from .quantile import QUANTILE
from .softmax import SOFTMAX
from .squared import SQUARED
from .tweedie import TWEEDIE

REGRESSION_LOSSES = {
    "squared_error": SQUARED,
    "absolute_error": QUANTILE,
    "quantile": QUANTILE,
    "poisson": POISSON,
    "gamma": GAMMA,
    "tweedie": TWEEDIE,
}
LOSSES = (*REGRESSION_LOSSES.values(), LOGISTIC, SOFTMAX, GIVEN)
