"""The purity of Gini and of squared error: a branch's squared sums over its weight."""

from typing import Any

import numpy as np

from ..common.primitives import product, rough_inverse_root


def term(cell: float) -> float:
    return product(cell, cell)


def purity(terms: float, weight: float) -> float:
    return terms / weight


def pair_gain(
    whole_purity: float,
    left_terms: float,
    left_weight: float,
    right_terms: float,
    right_weight: float,
) -> float:
    """With one division, cuts that tie as fractions tie as floats too."""
    both = product(left_terms, right_weight) + product(right_terms, left_weight)
    return max(both / (left_weight * right_weight) - whole_purity, 0.0)


def screened_term(cell: Any) -> Any:
    value = np.float32(cell)
    return value * value


def screened_purity(terms: Any, weight: Any) -> Any:
    root = rough_inverse_root(np.float32(weight))
    return terms * root * root


def screening_slack(best: Any, _weight: Any, n_terms: Any) -> Any:
    """A cut whose screened purity is further below another's has less gain in float64 too.

    With u = 2**-24, a term is off by at most 3u, their sum by one more u for each, and the two
    roots and the rest by 16u. Each of two cuts may be off so, in opposite ways, and the slack is
    twice that again.
    """
    return best * np.float32(n_terms + 24) * np.float32(2.0**-22)


FIELDS: dict[str, Any] = {
    "term": term,
    "purity": purity,
    "pair_gain": pair_gain,
    "screened_term": screened_term,
    "screened_purity": screened_purity,
    "screening_slack": screening_slack,
}
