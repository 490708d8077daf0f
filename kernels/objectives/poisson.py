"""Half the Poisson deviance, for counts and rates. A branch of sum S and weight W has the purity
S log(S / W). As in scikit-learn, no branch may hold only zeros, which it would predict."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ..common.maths import log
from ..common.primitives import product, rough_log2
from ..layout import NO_SPLIT, WEIGHT_BITS, Array, Span
from .mean import MEAN, NODE_WEIGHT, SQUARED_ERROR

LIFT = WEIGHT_BITS + 1.0  # so that no screened logarithm is negative
MAX_BITS = 53  # sums below 2**53 are exact as floats, so both devices see the same zeros


def zero(_bounds: Array) -> float:
    return 0.0


def term(cell: float) -> float:
    return cell


def purity(total: float, weight: float) -> float:
    return product(total, log(total / weight)) if total > 0.0 else -math.inf


def pair_gain(
    whole_purity: float, left: float, left_weight: float, right: float, right_weight: float
) -> float:
    both = purity(left, left_weight) + purity(right, right_weight)
    return max(both - whole_purity, 0.0) if both > -math.inf else NO_SPLIT


def in_user_units(gain: float, weight: float, per_amount: float) -> float:
    return gain / weight * per_amount


def screened_term(cell: Any) -> Any:
    return np.float32(cell)


def screened_purity(total: Any, weight: Any) -> Any:
    lifted = rough_log2(total) - rough_log2(np.float32(weight)) + np.float32(LIFT)
    return total * lifted if total > np.float32(0.0) else np.float32(-math.inf)


def screening_slack(best: Any, _weight: Any, _n_terms: Any) -> Any:
    """Each logarithm is off by at most 2**-22 of its MAX_BITS, and the node's lifted one is at
    least LIFT - WEIGHT_BITS. Twice that for two cuts, and twice again, is the slack."""
    return best * np.float32(4 * (MAX_BITS + WEIGHT_BITS + 8) * 2.0**-22)


def stored_gain(values: Array, node: int, children: Span) -> float:
    gain = 0.0
    for child in range(children.first, children.end):
        mean = values[child, MEAN]
        gain += values[child, NODE_WEIGHT] * mean * log(mean / values[node, MEAN])
    return max(gain, 0.0)


POISSON = replace(
    SQUARED_ERROR,
    amount_range=2.0 ** (MAX_BITS - 1),
    origin=zero,
    min_target=0.0,
    term=term,
    purity=purity,
    pair_gain=pair_gain,
    in_user_units=in_user_units,
    screened_term=screened_term,
    screened_purity=screened_purity,
    screening_slack=screening_slack,
    stored_gain=stored_gain,
)
