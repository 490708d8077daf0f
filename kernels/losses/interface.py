"""The slot that a loss fills."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..layout import Array
from ..runtime.binding import Slot


class Observation(NamedTuple):
    """One row, as one output sees it."""

    score: float
    target: float  # a number, or a class number
    parameter: float  # the quantile, or Tweedie's power
    output: int
    log_total: float  # of the row's exponentiated scores, where the loss asks for it


def no_totals(_scores: Array, _first: int, _totals: Array, _scratch: Array) -> None:
    pass


@dataclass(frozen=True)
class Loss:
    value: Callable[[Observation], float]  # 0 or more; a row's outputs add up
    gradients: Callable[[Observation], tuple[float, float]]  # and hessians, by the score
    link: str = "identity"  # as in a `Combiner`
    write_totals: Callable[[Array, int, Array, Array], None] = no_totals
    is_bounded: bool = False  # no gradient or hessian exceeds 1
    refits_leaves: bool = False  # to a quantile of their residuals
    takes_zero: bool = True  # as a target; an exponential link takes nothing below it


loss: Any = Slot("loss")
