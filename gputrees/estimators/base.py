"""What all estimators share: the course of a fit, and of a prediction."""

import os
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from ..data.source import open_source
from ..data.table import Data, read_data
from ..data.targets import Classes, finite_numbers, read_column, read_weights, true_numbers
from ..device import (
    array_module,
    choose_backend,
    is_on_gpu,
    runs_beside_its_data,
    to_host,
)
from ..kernels.backend import Backend
from ..kernels.layout import Array
from ..model.committee import Committee, class_numbers
from ..model.fitted import Fitted, Query
from ..model.voting import find_leaves
from .parameters import COMMON, Allowed, check, is_integer

Attributes = dict[str, Any]


VOTES_AT_ONCE = 1 << 22


class Model(BaseEstimator):
    _allowed: ClassVar[dict[str, Allowed]] = COMMON
    _classifies: ClassVar[bool]
    _combiners: ClassVar[tuple[str, ...]] = ("mean",)  # that its fitted model may have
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

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Our own estimators go by their public names, so that their modules may move."""
        import gputrees

        name = type(self).__name__
        if getattr(gputrees, name, None) is type(self):
            return gputrees._blank, (name,), self.__getstate__()
        return super().__reduce_ex__(protocol)

    def __getstate__(self) -> dict[str, Any]:
        from ..storage.pickles import pack

        return pack(super().__getstate__())

    def __setstate__(self, state: dict[str, Any]) -> None:
        from ..storage.pickles import unpack

        super().__setstate__(unpack(state))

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

    def _read(
        self, X: Any, y: Any, sample_weight: Any, keeps_counts: bool = False, **options: Any
    ) -> Data:
        options.setdefault("categorical_features", self.categorical_features)
        owner = type(self).__name__
        data = read_data(X, y, sample_weight, classifies=self._classifies, owner=owner, **options)
        return data.with_class_weight(getattr(self, "class_weight", None), keeps_counts)

    def _learn(self, X: Any, y: Any, sample_weight: Any) -> Attributes:
        """Fit without changing `self`. The result has `_fitted` and `device_`."""
        raise NotImplementedError

    def _become(self, attributes: Attributes) -> Self:
        parameters = self.get_params(deep=False)
        fitted = attributes["_fitted"]
        for name in [name for name in vars(self) if name.endswith("_") and name not in parameters]:
            delattr(self, name)
        self.__dict__.update(attributes, n_features_in_=len(fitted.schema.features))
        self.n_outputs_ = 1
        if fitted.schema.has_names:
            self.feature_names_in_ = np.array(fitted.schema.names, object)
        if fitted.classes:
            self.classes_ = fitted.classes.sorted
            self.n_classes_ = len(fitted.classes)
        return self

    @runs_beside_its_data
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from a table X of any kind of columns. A refused fit leaves the model as it was."""
        self._check_parameters()
        return self._become(self._learn(X, y, sample_weight))

    def _query(self, X: Any) -> Query:
        check_is_fitted(self)
        source = open_source(X)
        schema = self._fitted.schema
        owner = type(self).__name__
        if isinstance(self._fitted.members, Committee):
            source = source.arranged(schema.places_in(source, owner))
        return Query(schema.read(source, owner, self._fitted.doubt_unknown), source)

    def _predicting_backend(self, matrix: Array) -> Backend:
        """A model that was fitted on a GPU must predict where there is none, too."""
        work = 4 * len(matrix) * len(self._fitted.members)
        return choose_backend(self.device, self.n_jobs, work, matrix, may_fall_back=True)

    def _votes(self, query: Query) -> Array:
        """(rows, classes or 1): the members' combined answer, the classes in the order of ties."""
        backend = self._predicting_backend(query.X)
        return next(self._fitted.stages(backend, query, len(self._fitted.members)))

    def _stages(self, X: Any) -> Iterator[Array]:
        """`_votes` after each member."""
        query = self._query(X)
        return self._fitted.stages(self._predicting_backend(query.X), query, 1)

    def _leaves(self, X: Any) -> Array:
        matrix = self._query(X).X
        with self._predicting_backend(matrix) as backend:
            return find_leaves(backend, self._fitted.forest, matrix)

    def _score_of(self, y: Any, predicted: Array, sample_weight: Any) -> float:
        classes = self._fitted.classes
        predicted = to_host(predicted)
        weights = read_weights(sample_weight, len(predicted))
        if classes is None:
            truth = finite_numbers(read_column(y, "y", len(predicted)), "y")
            return float(r2_score(to_host(truth), predicted, sample_weight=to_host(weights)))
        is_right = true_numbers(classes, y, len(predicted)) == class_numbers(classes, predicted)
        return float(np.average(is_right, weights=to_host(weights)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file for `gputrees.load`. A failed save leaves an old file whole."""
        from ..storage.files import save  # which needs every estimator class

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
        votes = self._votes(self._query(X))
        return self._classes.in_sorted_order(votes)

    @runs_beside_its_data
    def predict_log_proba(self, X: Any) -> Array:
        probabilities = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return array_module(probabilities).log(probabilities)

    @runs_beside_its_data
    def predict(self, X: Any) -> Array:
        """Each row's most probable class."""
        query = self._query(X)
        step = max(1, VOTES_AT_ONCE * (16 if is_on_gpu(query.X) else 1) // len(self._classes))
        winners = [self._votes(part).argmax(axis=1) for part in query.parts(step)]
        if len(winners) > 1:
            winners = [array_module(query.X).concatenate(winners)]
        return self._classes.labels(winners[0])

    @runs_beside_its_data
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows classified correctly."""
        return self._score_of(y, self.predict(X), sample_weight)


class Regressor(RegressorMixin, Model):
    _classifies = False

    @runs_beside_its_data
    def predict(self, X: Any) -> Array:
        """Each row's estimate."""
        return self._votes(self._query(X))[:, 0]

    @runs_beside_its_data
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The coefficient of determination, R squared."""
        return self._score_of(y, self.predict(X), sample_weight)
