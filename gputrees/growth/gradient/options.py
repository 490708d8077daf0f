"""What a fit of gradient boosting is asked for, and the rows that it is given."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...kernels.layout import Array
from ...kernels.losses.interface import Loss
from ...model.combiners import Sum


class Interactions(NamedTuple):
    """Which features may be on one path."""

    most: int = 0  # of them, 1 or 2; or else 0
    groups: tuple[frozenset[int], ...] = ()


@dataclass(frozen=True)
class Options:
    """How each round's trees grow."""

    loss: Loss
    parameter: float  # of the loss
    loss_factor: float  # on the kernels' loss, to report it
    function: Callable[[Array, Array], Any] | None  # a user's own loss
    combiner: Sum
    learning_rate: float
    l2: float
    subsample: float
    max_depth: int
    min_rows: int
    count_drawn: Callable[[int], int]  # of the features that are not constant
    draws_cuts: bool
    interactions: Interactions
    seed: int


class Stopping(NamedTuple):
    max_rounds: int
    patience: int
    fraction: float  # of the rows to hold out; 0 for none
    scoring: Any  # None for the loss
    refits: bool
    is_shown: bool


class Targets(NamedTuple):
    """On the device, for the training rows and after them those of `X_val`."""

    y: Array  # float64
    weights: Array  # float64; None if they are equal
    offset: Array  # (outputs, rows); or None
