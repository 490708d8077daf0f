"""Bagging (Breiman, 1996)."""

from typing import Any

from .bagged import Bagged
from .base import Classifier, Regressor
from .decision_tree import DecisionTreeClassifier, DecisionTreeRegressor
from .parameters import BAGGED_CLASS_WEIGHT, COMMON, count_features, fraction, integer, is_integer
from .tree import Tree


class Bagging(Bagged):
    _allowed = COMMON | {
        "max_features": integer(1) | fraction(),
        "class_weight": BAGGED_CLASS_WEIGHT,
    }
    max_features: float

    def _default_member(self) -> Tree:
        return (DecisionTreeClassifier if self._classifies else DecisionTreeRegressor)(max_bins=255)

    def _n_offered(self, n_features: int) -> int:
        if is_integer(self.max_features) and self.max_features > n_features:
            raise ValueError(
                f"max_features={self.max_features} is more than X's {n_features} columns. Lower it."
            )
        return count_features(self.max_features, n_features)


class BaggingClassifier(Classifier, Bagging):
    """A committee of classifiers, each fitted on its own sample of the rows.

    estimator     any gputrees tree, which grows in batches on the device, or any scikit-learn
                  classifier; None is a full tree with 255 bins
    max_features  how many columns each member may use
    sampler       a splitter or list of splits: one member per training set, in place of draws
    voting        "soft" averages the members' probabilities; "hard" gives each one vote
    """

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


class BaggingRegressor(Regressor, Bagging):
    """The mean of regressors, each fitted on its own sample, as in `BaggingClassifier`."""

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
