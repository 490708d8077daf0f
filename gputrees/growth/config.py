"""All that a tree estimator's parameters say about how to grow it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from ..data.binning import Binning
from ..data.table import Encoded
from ..kernels.backend import Backend
from ..kernels.layout import FRACTIONS, Array, TreeParams, Trees, WeightedSums, samples_a_row
from .class_weights import ClassWeights
from .costs import Priors
from .members import FeatureSubset, MemberSample, Weighing


class Context(NamedTuple):
    """What a pruning method may draw on."""

    backend: Backend
    encoded: Encoded
    params: TreeParams
    sample: MemberSample
    grow: Callable[[TreeParams, MemberSample], Trees]  # unpruned, on the host
    notes: list[Any]  # it may append a report on each member


class SampleSize(NamedTuple):
    """The size of the sample that one tree grows on."""

    n_rows: int  # with repeats
    weight: float


class Obliques(NamedTuple):
    """The weighted sums that oblique splits may cut."""

    pool: int
    n_offered: int  # to each tree
    n_repeats: int  # as in `FeatureSubset`
    is_thorough: bool  # the pool has every pair of columns, at many slopes
    kept: WeightedSums | None = None  # the pool itself, at a warm start


class Pruning(Protocol):
    @property
    def trees_per_member(self) -> int: ...

    @property
    def needs_left_out(self) -> bool:
        """See `MemberSample`."""

    def grow_pruned(self, context: Context) -> Trees: ...


@dataclass(frozen=True)
class FitConfig:
    params: TreeParams
    binning: Binning = field(default_factory=Binning)
    pruning: Pruning | None = None
    class_weights: ClassWeights | Priors | None = None  # that the rows' weights do not include
    costs: Array = None  # as in `Classes`
    directions: Array = None  # as in `Batch`, on the host
    obliques: Obliques | None = None

    @property
    def reads_values(self) -> bool:
        """Whether pruning sends raw rows down the trees, as that of CART and C4.5 does."""
        return self.pruning is not None and self.binning.max_bins is None

    def subset(self, n_columns: int, n_taken: int = 0, replaces: bool = False) -> FeatureSubset:
        sizes = self.obliques[:3] if self.obliques else (0, 0, 1)
        return FeatureSubset(n_columns, n_taken or n_columns, replaces, *sizes)

    def weighing(self, balanced_classes: int = 0) -> Weighing:
        return Weighing(
            self.params.missing == FRACTIONS, balanced_classes, samples_a_row(self.params)
        )


NO_CONFIG = FitConfig(TreeParams())  # for a member from another library
