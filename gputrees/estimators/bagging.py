"""Bagging (Breiman, 1996)."""

from typing import Any

from .base import Classifier, Regressor
from .bootstrap import BootstrapEnsemble
from .decision_tree import DecisionTreeClassifier, DecisionTreeRegressor
from .docstrings import documented
from .parameters import BAGGED_CLASS_WEIGHT, COMMON, count_features, fraction, integer, is_integer
from .tree import Tree

MEANINGS = {
    "estimator": "Any gputrees tree, which grows in batches on the device, or any scikit-learn "
    "estimator. None is a full tree with 255 bins.",
    "max_features": "How many columns each member may use: a count, or a fraction.",
}


class Bagging(BootstrapEnsemble):
    _allowed = COMMON | {
        "max_features": integer(1) | fraction(),
        "class_weight": BAGGED_CLASS_WEIGHT,
    }
    _combiners = ("mean", "vote")
    max_features: float

    def _default_member(self) -> Tree:
        return (DecisionTreeClassifier if self._classifies else DecisionTreeRegressor)(max_bins=255)

    def _n_offered(self, n_features: int) -> int:
        if is_integer(self.max_features) and self.max_features > n_features:
            raise ValueError(
                f"max_features={self.max_features} is more than X's {n_features} columns. Lower it."
            )
        return count_features(self.max_features, n_features)


@documented(**MEANINGS)
class BaggingClassifier(Classifier, Bagging):
    """A committee of classifiers, each fitted on its own sample of the rows."""

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 10,
        *,
        max_samples: float | None = None,
        max_features: float = 1.0,
        bootstrap: bool = True,
        oob_score: Any = False,
        warm_start: bool = False,
        sampler: Any = None,
        voting: str = "soft",
        class_weight: Any = None,
        categorical_features: Any = "from_dtype",
        device: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())


@documented(**MEANINGS)
class BaggingRegressor(Regressor, Bagging):
    """The mean of regressors, each fitted on its own sample of the rows."""

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 10,
        *,
        max_samples: float | None = None,
        max_features: float = 1.0,
        bootstrap: bool = True,
        oob_score: Any = False,
        warm_start: bool = False,
        sampler: Any = None,
        categorical_features: Any = "from_dtype",
        device: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())
