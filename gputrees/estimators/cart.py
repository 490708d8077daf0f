"""CART (Breiman, Friedman, Olshen and Stone, 1984), as R's rpart grows it."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from ..data.splits import read_splits
from ..data.table import Data
from ..growth.cart_path import ROUNDING, pruned_at, table_of
from ..growth.cart_pruning import CartPruning
from ..growth.config import FitConfig, SampleSize
from ..growth.costs import Priors
from ..kernels.layout import BELOW_MIDPOINT, SURROGATES, Array
from ..model.fitted import Fitted
from .base import Attributes, Classifier, Regressor
from .docstrings import documented
from .options import read_costs, read_priors
from .parameters import COMMON, NONE, as_count, check, is_integer, one_of
from .tree import Tree

MEANINGS = {
    "pruning": '"min" cuts the tree where the cross-validated error is least, and "1se" takes the '
    'smallest tree within one standard error of that. "holdout" grows on part of the rows and '
    'takes the least error on the others. "oob", for a bagged member, takes the least error on '
    "the rows that it did not draw. None applies only `cp`."
}


class CART(Tree):
    _missing = SURROGATES
    _drops_empty_rows = True
    _allowed = COMMON | {
        "pruning": one_of(["1se", "min", "holdout", "oob"]) | NONE,
        "criterion": one_of(["gini", "entropy"]),
    }

    cp: float
    min_samples_split: float
    min_samples_leaf: float
    max_surrogates: int
    pruning: str | None
    cv: Any
    validation_fraction: float
    device_: str

    def _config(self, data: Data, n_features: int, size: SampleSize) -> FitConfig:
        criterion = getattr(self, "criterion", "squared_error")
        params = self._tree_params(data, n_features, criterion, "binary")._replace(
            min_gain_share=1e-10,  # rpart wants a gain that is more than rounding
            placement=BELOW_MIDPOINT,
            min_rows_split=as_count(self.min_samples_split, data.n_used, 2),
            min_rows_leaf=as_count(self.min_samples_leaf, data.n_used, 1),
            max_surrogates=int(self.max_surrogates),
        )
        if params.n_classes <= 2:  # rpart trusts the order even where size limits could spoil it
            params = params._replace(max_enumerated=0)
        is_given = not is_integer(self.cv) and self.pruning in ("1se", "min")
        folds = read_splits(self.cv, data, "cv") if is_given else ()
        n_folds = min(int(self.cv), data.n_used) if is_integer(self.cv) else 1
        costs = read_costs(getattr(self, "costs", None), data)
        priors = self._priors(data, costs)
        pruning = CartPruning(
            float(self.cp),
            self.pruning,
            n_folds,
            folds,
            float(self.validation_fraction),
            size.weight / size.n_rows,
            priors,
        )
        return FitConfig(params, pruning=pruning, class_weights=priors, costs=costs)

    @property
    def _prunes_out_of_bag(self) -> bool:
        return self.pruning == "oob"

    def _priors(self, data: Data, costs: Array) -> Priors | None:
        given = getattr(self, "priors", None)
        n_classes = len(data.classes or ())
        factors = np.ones(n_classes)
        if given is not None:
            factors = read_priors(given, data) * n_classes * data.by_class("balanced")
        if (given is None and costs is None) or n_classes < 2:
            return None
        return Priors(factors, 1 - np.eye(n_classes) if costs is None else costs)

    def prune(self, cp: float) -> Self:
        """A new model, without the splits that save no more than `cp` of the root's risk."""
        check_is_fitted(self)
        check("cp", cp, COMMON["cp"], "prune")
        fitted = pruned_at(self._fitted.before_pruning(), cp)
        attributes = Tree._edited(self, fitted) | {"_kept_price": float(max(cp, self.cp))}
        if hasattr(self, "cp_table_"):
            n_rows = 1 + np.count_nonzero(self.cp_table_["cp"] > cp * (1 + ROUNDING))
            table = attributes["cp_table_"] = self.cp_table_[:n_rows].copy()
            if 2 * table["nsplit"][-1] >= len(self._fitted.before_pruning().forest.trees.child):
                raise ValueError(
                    f"cp={cp} keeps {table['nsplit'][-1]} splits, but this model, from an earlier "
                    f"release, has only {self.get_n_leaves() - 1}. Fit it again."
                )
        return clone(self).set_params(cp=max(cp, self.cp))._become(attributes)

    def _price(self) -> float:
        if (kept := vars(self).get("_kept_price")) is not None or not hasattr(self, "cp_table_"):
            return float(self.cp if kept is None else kept)
        table = self.cp_table_
        return float(table["cp"][table["nsplit"] < self.get_n_leaves()][-1])

    def _edited(self, fitted: Fitted) -> Attributes:
        table = table_of(fitted, float(self.cp))
        return super()._edited(fitted) | {"_kept_price": self._price(), "cp_table_": table}

    def _report(self, notes: list[Any]) -> Attributes:
        return {"cp_table_": notes[-1], "_kept_price": None}


@documented(**MEANINGS)
class CARTClassifier(Classifier, CART):
    """Binary splits on Gini, surrogates for missing values, and cost-complexity pruning.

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
        criterion: str = "gini",
        priors: Any = None,
        costs: Any = None,
        class_weight: Any = None,
        first_split: Any = None,
        categorical_features: Any = "from_dtype",
        device: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())


@documented(**MEANINGS)
class CARTRegressor(Regressor, CART):
    """Binary splits on sums of squares, surrogates for missing values, and rpart's pruning.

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
        first_split: Any = None,
        categorical_features: Any = "from_dtype",
        device: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())
