"""What all estimators share: the course of a fit, and of a prediction."""

import os
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from ..data.source import open_source
from ..data.table import Data, read_data
from ..data.targets import Classes
from ..device import (
    array_module,
    as_gpu_array,
    choose_backend,
    is_on_gpu,
    runs_beside_its_data,
    to_host,
)
from ..kernels.backend import Backend
from ..kernels.layout import Array
from ..model.committee import Committee
from ..model.fitted import Fitted, Query
from ..model.voting import find_leaves
from .parameters import COMMON, Allowed, check, is_integer

Attributes = dict[str, Any]


def on_host(values: Any) -> Any:
    return to_host(as_gpu_array(values)) if is_on_gpu(values) else values


class Model(BaseEstimator):
    _allowed: ClassVar[dict[str, Allowed]] = COMMON
    _classifies: ClassVar[bool]
    _fitted: Fitted

    categorical_features: Any
    device: str
    n_jobs: int | None
    random_state: Any
    verbose: int

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments unchanged, as scikit-learn requires."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _check_parameters(self) -> None:
        for name, value in self.get_params(deep=False).items():
            if name in self._allowed:
                check(name, value, self._allowed[name], type(self).__name__)

    def _seed(self) -> int:
        if is_integer(self.random_state):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**63, dtype=np.int64))

    def _read(self, X: Any, y: Any, sample_weight: Any, **options: Any) -> Data:
        options.setdefault("categorical_features", self.categorical_features)
        owner = type(self).__name__
        data = read_data(X, y, sample_weight, classifies=self._classifies, owner=owner, **options)
        class_weight = getattr(self, "class_weight", None)
        if class_weight == "balanced_subsample":
            return data
        return data.reweighted(data.class_factors(class_weight), "class_weight")

    def _learn(self, X: Any, y: Any, sample_weight: Any) -> Attributes:
        """Fit without changing `self`. The result has `_fitted` and `device_`."""
        raise NotImplementedError

    def _become(self, attributes: Attributes) -> Self:
        parameters, fitted = self.get_params(deep=False), attributes["_fitted"]
        for name in [name for name in vars(self) if name.endswith("_") and name not in parameters]:
            delattr(self, name)
        self.__dict__.update(attributes, n_features_in_=len(fitted.schema.features))
        if fitted.schema.has_names:
            self.feature_names_in_ = np.array(fitted.schema.names, object)
        if fitted.classes:
            self.classes_, self.n_classes_ = fitted.classes.sorted, len(fitted.classes)
        return self

    @runs_beside_its_data
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from a table X of any kind of columns. A refused fit leaves the model as it was."""
        self._check_parameters()
        return self._become(self._learn(X, y, sample_weight))

    def _query(self, X: Any) -> Query:
        check_is_fitted(self)
        source, schema, owner = open_source(X), self._fitted.schema, type(self).__name__
        if isinstance(self._fitted.members, Committee):
            source = source.arranged(schema.places_in(source, owner))
        return Query(schema.read(source, owner), source)

    def _predicting_backend(self, matrix: Array) -> Backend:
        """A model that was fitted on a GPU must predict where there is none, too."""
        work = 4 * len(matrix) * len(self._fitted.members)
        return choose_backend(self.device, self.n_jobs, work, matrix, may_fall_back=True)

    def _votes(self, X: Any) -> Array:
        """(rows, classes or 1): the members' mean vote, the classes in the order of ties."""
        query, fitted = self._query(X), self._fitted
        votes = fitted.no_votes(query.X)
        with self._predicting_backend(query.X) as backend:
            fitted.add_votes(backend, query, range(len(fitted.members)), votes)
        votes /= len(fitted.members)
        return votes

    def _leaves(self, X: Any) -> Array:
        matrix = self._query(X).X
        with self._predicting_backend(matrix) as backend:
            return find_leaves(backend, self._fitted.forest, matrix)

    def _score_of(self, y: Any, predicted: Array, sample_weight: Any) -> float:
        metric = accuracy_score if self._classifies else r2_score
        return float(metric(on_host(y), to_host(predicted), sample_weight=on_host(sample_weight)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file for `gputrees.load`. A failed save leaves an old file whole."""
        from .saving import save  # which needs every estimator class

        save(self, path)

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of the drop in impurity."""
        check_is_fitted(self)
        return self._fitted.importances()


class Classifier(ClassifierMixin, Model):
    _classifies = True
    class_weight: Any

    @property
    def _classes(self) -> Classes:
        assert self._fitted.classes is not None
        return self._fitted.classes

    @runs_beside_its_data
    def predict_proba(self, X: Any) -> Array:
        """(rows, classes) probabilities, in the order of `classes_`."""
        votes = self._votes(X)
        return self._classes.in_sorted_order(votes)

    @runs_beside_its_data
    def predict_log_proba(self, X: Any) -> Array:
        probabilities = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return array_module(probabilities).log(probabilities)

    @runs_beside_its_data
    def predict(self, X: Any) -> Array:
        """Each row's most probable class."""
        winners = self._votes(X).argmax(axis=1)
        return self._classes.labels(winners)

    @runs_beside_its_data
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows classified correctly."""
        return self._score_of(y, self.predict(X), sample_weight)


class Regressor(RegressorMixin, Model):
    _classifies = False

    @runs_beside_its_data
    def predict(self, X: Any) -> Array:
        """Each row's estimate."""
        return self._votes(X)[:, 0]

    @runs_beside_its_data
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The coefficient of determination, R squared."""
        return self._score_of(y, self.predict(X), sample_weight)
