"""All that a tree estimator's parameters say about how to grow it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from ..data.binning import Binning
from ..data.table import Encoded
from ..kernels.backend import Backend
from ..kernels.layout import Recipe, Trees
from .class_weights import ClassWeights
from .members import Draw


class Context(NamedTuple):
    """What a pruning method may draw on."""

    backend: Backend
    encoded: Encoded
    recipe: Recipe
    draw: Draw
    grow: Callable[[Recipe, Draw], Trees]  # unpruned, on the host
    notes: list[Any]  # it may append a report on each member


class SampleSize(NamedTuple):
    """The size of the sample that one tree grows on."""

    n_rows: int  # with repeats
    weight: float


class Pruning(Protocol):
    @property
    def trees_per_member(self) -> int: ...

    def grow_pruned(self, context: Context) -> Trees: ...


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    binning: Binning = field(default_factory=Binning)
    pruning: Pruning | None = None
    class_weights: ClassWeights | None = None  # those that the rows' weights do not include
