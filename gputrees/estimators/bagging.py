"""Bagging (Breiman, 1996)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ..growth.bags import sampling_of
from ..growth.config import NO_CONFIG
from ..growth.members import member_keys
from ..kernels.layout import Array
from ..model.combiners import MEAN, Vote
from ..model.committee import Committee
from .base import Classifier, Regressor
from .bootstrap import BootstrapEnsemble
from .decision_tree import DecisionTreeClassifier, DecisionTreeRegressor
from .docstrings import documented
from .ensemble import LazyList
from .parameters import (
    BAGGED_CLASS_WEIGHT,
    COMMON,
    check,
    count_features,
    fraction,
    integer,
    is_integer,
)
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

    @property
    def estimators_features_(self) -> Sequence[Array]:
        """The columns that each member may use. A gputrees tree still takes all as input."""
        check_is_fitted(self)
        if isinstance(self._fitted.members, Committee):
            return self._fitted.members.features
        subset = self._subset(NO_CONFIG, self.n_features_in_)
        all_bags = self._bags

        def columns_of(number: int) -> Array:
            key = member_keys(sampling_of(all_bags, number).seed, range(number, number + 1))
            return np.sort(subset.features(np, key, False)[0])

        return LazyList(len(self), columns_of)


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
        bootstrap_features: bool = False,
        oob_score: Any = False,
        warm_start: bool = False,
        sampler: Any = None,
        voting: str = "soft",
        class_weight: Any = None,
        weights_are: str = "auto",
        categorical_features: Any = "from_dtype",
        device: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())

    def __setattr__(self, name: str, value: Any) -> None:
        """A fitted model votes by the new rule at once. Its out-of-bag figures were by the old."""
        if name == "voting" and "_fitted" in vars(self):
            check(name, value, COMMON[name], type(self).__name__)
            if value == "hard" and self._classes.costs is not None:
                raise ValueError('costs choose a label from probabilities, so need voting="soft".')
            combiner = Vote() if value == "hard" else MEAN
            if combiner.name != self._fitted.combiner.name:
                self._fitted = replace(self._fitted, combiner=combiner)
                self.__dict__.pop("oob_score_", None)
                self.__dict__.pop("oob_decision_function_", None)
        super().__setattr__(name, value)

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))
    def decision_function(self, X: Any) -> Array:
        """The mean of the members' own, if they have one."""
        source = self._query(X).source
        committee = self._fitted.members
        assert isinstance(committee, Committee)
        if any(len(member.classes_) < len(self._classes) for member in committee.members):
            raise ValueError("Some member saw only some classes. Use predict_proba.")
        pairs = zip(committee.members, committee.features, strict=True)
        return sum(
            member.decision_function(source.native(columns=columns)) for member, columns in pairs
        ) / len(self)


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
        bootstrap_features: bool = False,
        oob_score: Any = False,
        warm_start: bool = False,
        sampler: Any = None,
        weights_are: str = "auto",
        categorical_features: Any = "from_dtype",
        device: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())
