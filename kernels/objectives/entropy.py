"""Entropy, whose drop is the information gain."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..common.maths import LN2, x_log_x
from ..common.primitives import rough_log2
from .classes import GINI

LIFT = 6.0  # bits, more than the entropy of any node that is screened


def purity(terms: float, weight: float) -> float:
    return terms - x_log_x(weight)


def pair_gain(
    whole_purity: float,
    left_terms: float,
    left_weight: float,
    right_terms: float,
    right_weight: float,
) -> float:
    both = purity(left_terms, left_weight) + purity(right_terms, right_weight)
    return max(both - whole_purity, 0.0)


def in_bits(gain: float, weight: float, _per_amount: float) -> float:
    return gain / weight / LN2


def screened_term(cell: Any) -> Any:
    value = np.float32(cell)
    return value * rough_log2(max(value, np.float32(1.0)))


def screened_purity(terms: Any, weight: Any) -> Any:
    return terms - screened_term(weight) + np.float32(LIFT) * np.float32(weight)


def screening_slack(_best: Any, weight: Any, n_terms: Any) -> Any:
    """As `squares.screening_slack`, but a term is off by at most 7u of W log W."""
    size = screened_term(weight) + np.float32(LIFT + 2) * np.float32(weight)
    return size * np.float32(n_terms + 24) * np.float32(2.0**-22)


ENTROPY = replace(
    GINI,
    term=x_log_x,
    purity=purity,
    pair_gain=pair_gain,
    in_user_units=in_bits,
    screened_term=screened_term,
    screened_purity=screened_purity,
    screening_slack=screening_slack,
)
