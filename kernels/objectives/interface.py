"""What the engine asks of an objective."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..layout import Array, Samples, Search, Span, TreeParams
from ..runtime.binding import Slot


@dataclass(frozen=True, eq=False)
class Objective:
    """A table of sums has a column of rows, one of weights for each label, and one for each amount.

    A branch's *terms* add up to its *purity*. A split's gain is how far its branches' purities
    exceed the undivided node's. All sums are in fixed point.
    """

    # What a row adds to a table.
    n_amounts: int  # integer channels beside the weight
    count_amounts: Callable[[Samples], int]  # that, or more if it depends on the targets
    bound_targets: Callable[[Search, Span, Array], None]  # widens a node's bounds
    fill_amounts: Callable[[Search, Span, Array, Array], None]  # by bounds, and adds to totals
    amount_range: float  # a node's amounts add up to less than this
    origin: Callable[[Array], float]  # of a node's bounds: the target whose amount is 0
    target_per_amount: Callable[[Array, float], float]  # of a node's bounds and weight
    min_target: float

    # A split's gain.
    weight_end: Callable[[int], int]  # of so many columns, where those of weights end
    term_columns: Callable[[int], tuple[int, int]]
    term: Callable[[float], float]  # of one cell
    purity: Callable[[float, float], float]  # of terms and weight; -inf forbids the branch
    pair_gain: Callable[[float, float, float, float, float], float]  # as `squares.pair_gain`
    in_user_units: Callable[[float, float, float], float]  # of gain, weight and target per amount
    test: int  # the statistic that gives a p-value

    # The GPU screens cuts in float32, and scores exactly those within a slack of the best. A
    # screened purity is negative only for a forbidden branch. An infinite slack screens nothing.
    screened_term: Callable[[Any], Any]
    screened_purity: Callable[[Any, Any], Any]
    screening_slack: Callable[[Any, Any, Any], Any]  # of the best purity, weight and count of terms

    # A node's values.
    describe: Callable[
        [TreeParams, Array, Array, Array], tuple[float, float]
    ]  # gives weight and risk
    stored_gain: Callable[[Array, int, Span], float]  # of the values, a node and its children

    # On the host, for (nodes, values) arrays.
    n_columns: Callable[[int], int]  # of a table, for so many classes or else targets
    n_values: Callable[[int], int]
    weights: Callable[[Array], Array]
    answers: Callable[[Array], Array]  # (nodes, classes) shares, or (nodes, 1) means
    predictions: Callable[[Array], Array]  # class numbers, or means
    risks: Callable[[Array], Array]
    losses: Callable[[Array, Array], Array]  # of predictions and the truth


objective: Objective = Slot("objective")  # type: ignore[assignment]
