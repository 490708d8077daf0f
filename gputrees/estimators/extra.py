"""Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006)."""

from typing import Any

from .base import Classifier, Regressor
from .docstrings import documented
from .forest import RandomForest, RandomForestClassifier, RandomForestRegressor


@documented()
class ExtraTreesClassifier(Classifier, RandomForest):
    """Trees on all rows, each split the best of one random cut in each of a few columns."""

    _allowed = RandomForestClassifier._allowed

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        max_leaf_nodes: int | None = None,
        max_features: Any = "sqrt",
        ccp_alpha: float = 0.0,
        max_purity: float = 1.0,
        alpha_split: float | None = None,
        max_bins: int | None = 255,
        splitter: str = "random",
        monotonic_cst: Any = None,
        bootstrap: bool = False,
        max_samples: float | None = None,
        oob_score: Any = False,
        warm_start: bool = False,
        class_weight: Any = None,
        weights_are: str = "auto",
        categorical_features: Any = "from_dtype",
        device: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())


@documented()
class ExtraTreesRegressor(Regressor, RandomForest):
    """The mean of trees on all rows, each split the best of one random cut in each column."""

    _allowed = RandomForestRegressor._allowed

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        max_leaf_nodes: int | None = None,
        max_features: Any = 1.0,
        ccp_alpha: float = 0.0,
        alpha_split: float | None = None,
        max_bins: int | None = 255,
        splitter: str = "random",
        monotonic_cst: Any = None,
        bootstrap: bool = False,
        max_samples: float | None = None,
        oob_score: Any = False,
        warm_start: bool = False,
        weights_are: str = "auto",
        categorical_features: Any = "from_dtype",
        device: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())
