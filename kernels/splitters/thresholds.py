"""Place a threshold between two codes."""

import math

from ..common.maths import count_through, just_below
from ..common.primitives import product
from ..layout import BELOW_MIDPOINT, BIN_END, DATA_VALUE, Codes

DATA_VALUE_REACH = 1e-6  # J48 takes a value this far past the midpoint


def threshold_between(placement: int, codes: Codes, feature: int, low: int, high: int) -> float:
    """Values up to the threshold go with code `low`, and greater ones with code `high`."""
    if high == codes.n_values[feature]:
        return math.inf
    start = codes.bin_start[feature]
    below, above = codes.greatest[start + low], codes.least[start + high]
    middle = product(0.5, below) + product(0.5, above)
    if placement == BIN_END:
        return below
    if placement == DATA_VALUE:
        reach = middle + DATA_VALUE_REACH
        return codes.greatest[
            count_through(codes.greatest, start + low + 1, start + high, reach) - 1
        ]
    if placement == BELOW_MIDPOINT:  # rpart sends the midpoint itself upward
        return max(below, just_below(middle))
    return middle if below <= middle < above else below
