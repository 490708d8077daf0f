"""Decision trees whose criterion, branching and stopping rules can be mixed freely."""

from typing import Any

from ..data.binning import Binning
from ..data.table import Data
from ..growth.impurity_pruning import ImpurityPruning
from ..growth.plan import Plan, SampleSize
from ..kernels.layout import CHI2, F_TEST, LEARNED_SIDE, TSCHUPROW
from ..kernels.objectives.criteria import CLASS_CRITERIA, CRITERIA, NUMBER_CRITERIA
from .base import Classifier, Regressor
from .docstrings import documented
from .parameters import (
    COMMON,
    as_count,
    count_features,
    one_of,
)
from .tree import Tree


class DecisionTree(Tree):
    _missing = LEARNED_SIDE

    criterion: str
    branching: str
    min_samples_split: float
    min_samples_leaf: float
    min_weight_fraction_leaf: float
    min_impurity_decrease: float
    max_leaf_nodes: int | None
    max_features: Any
    ccp_alpha: float
    alpha_merge: float
    alpha_split: float | None
    max_bins: int | None

    @property
    def _tests_counts(self) -> bool:
        is_a_test = CRITERIA[self.criterion].statistic in (CHI2, TSCHUPROW, F_TEST)
        return is_a_test or self.branching == "merge" or self.alpha_split is not None

    @property
    def max_features_(self) -> int:
        """How many columns a node draws."""
        return count_features(self.max_features, self.n_features_in_)

    def _plan(self, data: Data, n_features: int, size: SampleSize) -> Plan:
        recipe = self._recipe(data, n_features, self.criterion, self.branching)
        n_drawn = count_features(self.max_features, n_features)
        min_rows_leaf = as_count(self.min_samples_leaf, data.n_used, 1)
        recipe = recipe._replace(
            n_drawn=n_drawn,
            shuffles=n_drawn < n_features,
            max_depth=min(recipe.max_depth, int(self.max_leaf_nodes or 2**40) - 1),
            min_rows_split=max(as_count(self.min_samples_split, data.n_used, 2), 2 * min_rows_leaf),
            min_rows_leaf=min_rows_leaf,
            min_share_leaf=float(self.min_weight_fraction_leaf),
            min_gain=float(self.min_impurity_decrease),
            max_purity=float(getattr(self, "max_purity", 1.0)),
            alpha_merge=float(self.alpha_merge),
            alpha_split=float(self.alpha_split or 1.0),
            reports_p=self._tests_counts,
            bonferroni=self.branching == "merge",
        )
        prunes = self.max_leaf_nodes or self.ccp_alpha
        pruning = ImpurityPruning(self.max_leaf_nodes, self.ccp_alpha) if prunes else None
        return Plan(recipe, Binning(self.max_bins and int(self.max_bins)), pruning)


@documented()
class DecisionTreeClassifier(Classifier, DecisionTree):
    """A classification tree whose criterion, branching and stopping can be mixed freely."""

    _allowed = COMMON | {"criterion": one_of(CLASS_CRITERIA)}

    def __init__(
        self,
        *,
        criterion: str = "gini",
        branching: str = "binary",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        max_leaf_nodes: int | None = None,
        max_features: Any = None,
        ccp_alpha: float = 0.0,
        max_purity: float = 1.0,
        alpha_merge: float = 0.05,
        alpha_split: float | None = None,
        max_bins: int | None = None,
        class_weight: Any = None,
        categorical_features: Any = "from_dtype",
        device: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())


@documented()
class DecisionTreeRegressor(Regressor, DecisionTree):
    """A regression tree whose criterion, branching and stopping can be mixed freely."""

    _allowed = COMMON | {"criterion": one_of(NUMBER_CRITERIA)}

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        branching: str = "binary",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        max_leaf_nodes: int | None = None,
        max_features: Any = None,
        ccp_alpha: float = 0.0,
        alpha_merge: float = 0.05,
        alpha_split: float | None = None,
        max_bins: int | None = None,
        categorical_features: Any = "from_dtype",
        device: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())
