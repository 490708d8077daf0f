"""C4.5 (Quinlan, 1993), as Weka's J48 grows it."""

from typing import Any

from ..data.table import Data
from ..growth.c45_pruning import C45Pruning
from ..growth.config import FitConfig, SampleSize
from ..kernels.layout import DATA_VALUE, FRACTIONS
from ..kernels.splitters.c45 import TOLERANCE
from .base import Classifier
from .docstrings import documented
from .parameters import COMMON, NONE, as_count, one_of
from .tree import Tree


@documented(
    min_samples_leaf="The weight that at least two branches of a split must have.",
    pruning="None only removes the splits that save no training errors.",
)
class C45Classifier(Classifier, Tree):
    """Gain ratio, a branch for each level, fractional rows and pessimistic pruning."""

    _missing = FRACTIONS
    _takes_frequencies = True
    _keeps_unused_levels = True
    _allowed = COMMON | {"pruning": one_of(["pessimistic"]) | NONE}

    confidence: float
    min_samples_leaf: float
    pruning: str | None
    subtree_raising: bool

    def __init__(
        self,
        *,
        confidence: float = 0.25,
        min_samples_leaf: float = 2,
        pruning: str | None = "pessimistic",
        subtree_raising: bool = True,
        max_depth: int | None = None,
        class_weight: Any = None,
        weights_are: str = "auto",
        first_split: Any = None,
        categorical_features: Any = "from_dtype",
        device: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())

    def _config(self, data: Data, n_features: int, size: SampleSize) -> FitConfig:
        least = as_count(self.min_samples_leaf, size.weight, 1)
        params = self._tree_params(data, n_features, "gain_ratio", "c45")._replace(
            placement=DATA_VALUE,
            min_weight_split=2 * least - TOLERANCE,
            min_weight_leaf=least - TOLERANCE,
        )
        confidence = float(self.confidence) if self.pruning else None
        return FitConfig(params, pruning=C45Pruning(confidence, bool(self.subtree_raising)))
