"""CART (Breiman, Friedman, Olshen and Stone, 1984), as R's rpart grows it."""

from typing import Any

from ..data.splits import read_splits
from ..data.table import Data
from ..growth.cart_pruning import CartPruning
from ..growth.plan import Extent, Plan
from ..kernels.layout import BELOW_MIDPOINT, GINI, SQUARED_ERROR, SURROGATES
from .base import Attributes, Classifier, Regressor
from .parameters import COMMON, NONE, as_count, is_integer, one_of
from .tree import Tree


class CART(Tree):
    _missing = SURROGATES
    _allowed = COMMON | {"pruning": one_of(["1se", "min", "holdout"]) | NONE}

    cp: float
    min_samples_split: float
    min_samples_leaf: float
    max_surrogates: int
    pruning: str | None
    cv: Any
    validation_fraction: float

    def _plan(self, data: Data, n_features: int, extent: Extent) -> Plan:
        recipe = self._recipe(data, n_features)._replace(
            criterion=GINI if self._classifies else SQUARED_ERROR,
            placement=BELOW_MIDPOINT,
            min_rows_split=as_count(self.min_samples_split, data.n_used, 2),
            min_rows_leaf=as_count(self.min_samples_leaf, data.n_used, 1),
            max_surrogates=int(self.max_surrogates),
        )
        is_given = not is_integer(self.cv) and self.pruning in ("1se", "min")
        folds = read_splits(self.cv, data, "cv") if is_given else ()
        n_folds = min(int(self.cv), data.n_used) if is_integer(self.cv) else 1
        pruning = CartPruning(
            float(self.cp),
            self.pruning,
            n_folds,
            folds,
            float(self.validation_fraction),
            extent.weight / extent.n_rows,
        )
        return Plan(recipe, pruning=pruning)

    def _report(self, notes: list[Any]) -> Attributes:
        return {"cp_table_": notes[-1]}


class CARTClassifier(Classifier, CART):
    """Binary splits on Gini, surrogates for missing values, and cost-complexity pruning.

    cp       a split must save this share of the root's errors
    pruning  "min" cuts the tree where the cross-validated error is least, and "1se" takes the
             smallest tree within one standard error of that. "holdout" grows on part of the rows
             and takes the least error on the other `validation_fraction`. None applies only `cp`.
    cv       the number of shuffled folds, or a splitter

    `cp_table_` is rpart's table, a structured array: cp, nsplit, rel_error, xerror and xstd.
    """

    def __init__(
        self,
        *,
        cp: float = 0.01,
        min_samples_split: float = 20,
        min_samples_leaf: float = 7,
        max_depth: int | None = 30,
        max_surrogates: int = 5,
        pruning: str | None = "1se",
        cv: Any = 10,
        validation_fraction: float = 0.33,
        class_weight: Any = None,
        categorical_features: Any = "from_dtype",
        device: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())


class CARTRegressor(Regressor, CART):
    """`CARTClassifier` for a numeric target, with sums of squares in place of Gini and errors."""

    def __init__(
        self,
        *,
        cp: float = 0.01,
        min_samples_split: float = 20,
        min_samples_leaf: float = 7,
        max_depth: int | None = 30,
        max_surrogates: int = 5,
        pruning: str | None = "1se",
        cv: Any = 10,
        validation_fraction: float = 0.33,
        categorical_features: Any = "from_dtype",
        device: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())
