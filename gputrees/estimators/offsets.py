"""Gradient boosting's ways to predict, each of which takes an offset."""

from collections.abc import Iterator
from typing import Any

from ..data.offsets import with_offset
from ..data.stores import take_named
from ..device import runs_beside_its_data
from ..kernels.layout import Array
from .base import Regressor, serves_few_rows
from .ensemble import BoostedClassifier, Ensemble


class OffsetStages(Ensemble):
    @runs_beside_its_data
    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[Array]:
        """The prediction after each round."""
        return super().staged_predict(with_offset(X, offset))

    @runs_beside_its_data
    def staged_score(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None
    ) -> Iterator[float]:
        """The score after each round."""
        return super().staged_score(with_offset(X, offset), y, sample_weight)


class OffsetRegressor(Regressor, OffsetStages):
    @serves_few_rows("_predictions")
    @runs_beside_its_data
    def predict(self, X: Any, *, offset: Any = None) -> Array:
        """Each row's estimate. `offset` is added to its score, before the inverse link."""
        return super().predict(with_offset(X, offset))

    @runs_beside_its_data
    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """The coefficient of determination, R squared."""
        X, y, sample_weight = take_named(X, y=y, sample_weight=sample_weight)
        return super().score(with_offset(X, offset), y, sample_weight)


class OffsetClassifier(BoostedClassifier, OffsetStages):
    """An offset is like `decision_function`'s result, to which it is added."""

    @serves_few_rows("_predictions")
    @runs_beside_its_data
    def predict(self, X: Any, *, offset: Any = None) -> Array:
        """Each row's most probable class."""
        return super().predict(with_offset(X, offset))

    @serves_few_rows("_probabilities")
    @runs_beside_its_data
    def predict_proba(self, X: Any, *, offset: Any = None) -> Array:
        """(rows, classes) probabilities, in the order of `classes_`."""
        return super().predict_proba(with_offset(X, offset))

    @runs_beside_its_data
    def predict_log_proba(self, X: Any, *, offset: Any = None) -> Array:
        return super().predict_log_proba(with_offset(X, offset))

    @serves_few_rows("_decision", "totals")
    @runs_beside_its_data
    def decision_function(self, X: Any, *, offset: Any = None) -> Array:
        """(rows, classes) margins; with two classes, one column that is positive for the second."""
        return super().decision_function(with_offset(X, offset))

    @runs_beside_its_data
    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """The share of rows classified correctly."""
        X, y, sample_weight = take_named(X, y=y, sample_weight=sample_weight)
        return super().score(with_offset(X, offset), y, sample_weight)

    @runs_beside_its_data
    def staged_predict_proba(self, X: Any, *, offset: Any = None) -> Iterator[Array]:
        """The probabilities after each round."""
        return super().staged_predict_proba(with_offset(X, offset))

    @runs_beside_its_data
    def staged_decision_function(self, X: Any, *, offset: Any = None) -> Iterator[Array]:
        return super().staged_decision_function(with_offset(X, offset))
