"""Which of a node's columns are scored, as the bits of a word, and the type of a cell."""

from typing import Any

from ...common.samples import label_of, weight_of
from ...layout import AMOUNT, WEIGHT, Array, Samples, TreeParams
from ...objectives.interface import objective
from ...runtime.binding import Slot
from ..primitives import uint32
from ..toolkit import cuda

Cell: Any = Slot("cell")  # int32 if a tree's weight fits one, else int64


def has_amounts() -> bool:
    return objective.n_amounts > 0


def n_weight_columns(params: TreeParams) -> Any:
    """A node's weight is the sum of this many columns from WEIGHT."""
    return uint32(objective.weight_end(WEIGHT + params.n_classes) - WEIGHT)


def terms_and_purity(totals: Array, weight: float) -> tuple[Any, float]:
    """A task's `terms` and `purity`."""
    terms = 0
    total = 0.0
    low, high = objective.term_columns(len(totals))
    for column in range(low, high):
        if totals[column] or has_amounts():
            terms |= 1 << column - WEIGHT
            total += objective.term(float(totals[column]))
    return uint32(terms), objective.purity(total, weight)


def first_term(terms: Any) -> Any:
    """Counted from WEIGHT."""
    return uint32(cuda.popc(uint32((terms - 1) & ~terms)))


def later_terms(terms: Any) -> Any:
    return uint32(terms & terms - 1)


def read_sample(samples: Samples, i: Any) -> tuple[Any, Any, Any]:
    """Its weight, its term (counted from WEIGHT), and what it adds to that term's column."""
    weight = Cell(weight_of(samples.packed[i]))
    if has_amounts():
        return weight, uint32(AMOUNT - WEIGHT), Cell(samples.amounts[0, i])
    return weight, uint32(label_of(samples.packed[i])), weight


def screening_slack(best: Any, task: Any) -> Any:
    return objective.screening_slack(best, task.weight, cuda.popc(task.terms))
