"""All that the search knows of the criterion, which is a constant when a kernel is compiled.

The exact formulas are those of `rules/criteria.py`. Workstation cards run float64 at 1/64 of the
speed of float32, so histograms are first *screened*: in float32, within a proven slack.
"""

from typing import Any

import numpy as np

from ...layout import AMOUNT, GINI, WEIGHT, Array, Recipe, Samples
from ...rules.criteria import branch_purity, cell_term, is_regression, uses_entropy
from ...rules.nodes import label_of, weight_of
from ..primitives import float32, uint32
from ..toolkit import cuda, libdevice

# Replaced for each variant of a kernel. A cell is int32 if a tree's weight fits one, else int64.
CRITERION = GINI
Cell: Any = np.int32

ENTROPY_LIFT = 6.0  # bits, more than any entropy, so that no screened purity is negative


def has_amounts() -> bool:
    return is_regression(CRITERION)


def n_weight_columns(recipe: Recipe) -> Any:
    """A node's weight is the sum of this many columns from WEIGHT."""
    return uint32(1 if has_amounts() else recipe.n_classes)


def terms_and_purity(recipe: Recipe, totals: Array, weight: float) -> tuple[Any, float]:
    """A node's `terms` and `purity`."""
    terms, total = 0, 0.0
    low, high = (AMOUNT, AMOUNT + 1) if has_amounts() else (WEIGHT, WEIGHT + recipe.n_classes)
    for column in range(low, high):
        if totals[column] or has_amounts():
            terms |= 1 << column - WEIGHT
            total += cell_term(CRITERION, float(totals[column]), 0.0)
    return uint32(terms), branch_purity(CRITERION, total, weight)


def first_term(terms: Any) -> Any:
    """Counted from WEIGHT."""
    return uint32(cuda.popc(uint32((terms - 1) & ~terms)))


def later_terms(terms: Any) -> Any:
    return uint32(terms & terms - 1)


def read_sample(samples: Samples, i: Any) -> tuple[Any, Any, Any]:
    """Its weight, its term (counted from WEIGHT), and what it adds to that term's column."""
    weight = Cell(weight_of(samples.load[i]))
    if has_amounts():
        return weight, uint32(AMOUNT - WEIGHT), Cell(samples.amount[i])
    return weight, uint32(label_of(samples.load[i])), weight


def screened_term(cell: Any) -> Any:
    value = float32(cell)
    if uses_entropy(CRITERION):
        return value * libdevice.fast_log2f(max(value, float32(1.0)))
    return value * value


def screened_branch(terms: Any, weight: Any) -> Any:
    if uses_entropy(CRITERION):
        return terms - screened_term(weight) + float32(ENTROPY_LIFT) * float32(weight)
    root = libdevice.rsqrtf(float32(weight))
    return terms * root * root


def screening_slack(purity: Any, task: Any) -> Any:
    """A cut whose screened purity is further below another's has less gain in float64 too.

    With u = 2**-24, a term is off by at most 3u (a square) or 7u (x log x, of W log W at most),
    their sum by one more u for each, and the two roots and the rest by 16u. Each of two cuts may
    be off so, in opposite ways, and the slack is twice that again.
    """
    size = purity
    if uses_entropy(CRITERION):
        size = screened_term(task.weight) + float32(ENTROPY_LIFT + 2) * float32(task.weight)
    return size * float32(cuda.popc(task.terms) + 24) * float32(2.0**-22)
