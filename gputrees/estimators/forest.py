"""Random forests (Breiman, 2001)."""

from typing import Any

from .base import Classifier, Regressor
from .bootstrap import BootstrapEnsemble
from .decision_tree import DecisionTreeClassifier, DecisionTreeRegressor
from .docstrings import documented
from .parameters import BAGGED_CLASS_WEIGHT, WEIGHT_TABLES
from .tree import Tree


class RandomForest(BootstrapEnsemble):
    _takes_several = True

    @property
    def estimator_params(self) -> tuple[str, ...]:
        """The parameters that its trees take from it."""
        tree = DecisionTreeClassifier() if self._classifies else DecisionTreeRegressor()
        shared = tree.get_params().keys() & self.get_params().keys()
        return tuple(sorted(shared - {"class_weight", "verbose"}))

    @property
    def estimator(self) -> Tree:
        """An unfitted tree like its members."""
        return self._default_member()

    def _given_member(self) -> None:
        return None

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if not self.bootstrap and self.max_samples is not None:
            raise ValueError("max_samples needs bootstrap=True. Set that, or max_samples=None.")

    def _default_member(self) -> Tree:
        tree = DecisionTreeClassifier() if self._classifies else DecisionTreeRegressor()
        return tree.set_params(**{name: getattr(self, name) for name in self.estimator_params})


@documented()
class RandomForestClassifier(Classifier, RandomForest):
    """Trees on bootstrap samples, each split chosen among a few features drawn at random."""

    _allowed = DecisionTreeClassifier._allowed | {
        "class_weight": BAGGED_CLASS_WEIGHT | WEIGHT_TABLES
    }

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
        splitter: str = "best",
        monotonic_cst: Any = None,
        bootstrap: bool = True,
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
class RandomForestRegressor(Regressor, RandomForest):
    """The mean of trees on bootstrap samples, each split chosen among columns drawn at random."""

    _allowed = DecisionTreeRegressor._allowed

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
        splitter: str = "best",
        monotonic_cst: Any = None,
        bootstrap: bool = True,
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
