"""C4.5 (Quinlan, 1993), as Weka's J48 grows it."""

from typing import Any

from ..data.table import Data
from ..growth.c45_pruning import C45Pruning
from ..growth.plan import Extent, Plan
from ..kernels.layout import ABOVE_AVERAGE_GAIN, DATA_VALUE, FRACTIONS, GAIN_RATIO, MULTIWAY
from ..kernels.rules.cuts import J48_TOLERANCE
from .base import Classifier
from .parameters import COMMON, NONE, as_count, one_of
from .tree import Tree


class C45Classifier(Classifier, Tree):
    """Gain ratio, a branch for each level, fractional rows and pessimistic pruning.

    confidence        the smaller, the harder the tree is pruned
    min_samples_leaf  the weight that at least two branches of a split must have
    pruning           "pessimistic" or None
    subtree_raising   whether a node's largest branch may take the node's place
    """

    _missing = FRACTIONS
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
        class_weight: Any = None,
        categorical_features: Any = "from_dtype",
        device: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())

    def _plan(self, data: Data, n_features: int, extent: Extent) -> Plan:
        least = as_count(self.min_samples_leaf, extent.weight, 1)
        recipe = self._recipe(data, n_features)._replace(
            criterion=GAIN_RATIO,
            branching=MULTIWAY,
            placement=DATA_VALUE,
            selection=ABOVE_AVERAGE_GAIN,
            min_weight_split=2 * least - J48_TOLERANCE,
            min_weight_leaf=least - J48_TOLERANCE,
        )
        confidence = float(self.confidence) if self.pruning else None
        return Plan(recipe, pruning=C45Pruning(confidence, bool(self.subtree_raising)))
