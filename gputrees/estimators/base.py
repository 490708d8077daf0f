"""What all estimators share: the course of a fit, and of a prediction."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from ..data.source import open_source
from ..data.table import Data, read_data
from ..data.targets import Classes
from ..device import array_module, as_gpu_array, choose_backend, is_on_gpu, to_host
from ..kernels.backend import Backend
from ..kernels.layout import Array
from ..kernels.rules.routing import MEAN, SHARES
from ..model.fitted import Fitted
from ..model.voting import Ballot, count_votes, find_leaves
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
        vars(self).update({name: value for name, value in arguments.items() if name != "self"})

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
        return read_data(X, y, sample_weight, classifies=self._classifies, owner=owner, **options)

    def _learn(self, X: Any, y: Any, sample_weight: Any) -> Attributes:
        """Fit without changing `self`. The result has `_fitted` and `device_`."""
        raise NotImplementedError

    def _become(self, attributes: Attributes) -> Self:
        parameters, fitted = self.get_params(deep=False), attributes["_fitted"]
        for name in [name for name in vars(self) if name.endswith("_") and name not in parameters]:
            delattr(self, name)
        vars(self).update(attributes, n_features_in_=len(fitted.schema.features))
        if fitted.schema.has_names:
            self.feature_names_in_ = np.array(fitted.schema.names, object)
        if fitted.classes:
            self.classes_, self.n_classes_ = fitted.classes.sorted, len(fitted.classes)
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from a table X of any kind of columns. A refused fit leaves the model as it was."""
        self._check_parameters()
        return self._become(self._learn(X, y, sample_weight))

    def _matrix(self, X: Any) -> Array:
        check_is_fitted(self)
        return self._fitted.schema.read(open_source(X), type(self).__name__)

    def _predicting_backend(self, matrix: Array) -> Backend:
        """A model that was fitted on a GPU must predict where there is none, too."""
        work = 4 * len(matrix) * len(self._fitted.forest)
        return choose_backend(self.device, self.n_jobs, work, matrix, may_fall_back=True)

    def _ballot(self, backend: Backend, fitted: Fitted) -> Ballot:
        voting = SHARES if self._classifies else MEAN
        return Ballot(fitted.forest.on(backend), voting, backend.xp.zeros(0))

    def _votes(self, X: Any) -> Array:
        """(rows, classes or 1): the members' mean vote, the classes in the order of ties."""
        matrix = self._matrix(X)
        with self._predicting_backend(matrix) as backend:
            ballot, members = self._ballot(backend, self._fitted), range(len(self._fitted.forest))
            votes = array_module(matrix).zeros((len(matrix), ballot.width))
            return count_votes(backend, ballot, matrix, members, votes) / len(members)

    def _leaves(self, X: Any) -> Array:
        matrix = self._matrix(X)
        with self._predicting_backend(matrix) as backend:
            return find_leaves(backend, self._fitted.forest.on(backend), matrix)

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of the drop in impurity."""
        check_is_fitted(self)
        return self._fitted.forest.importances(self._fitted.criterion)


class Classifier(ClassifierMixin, Model):
    _classifies = True
    class_weight: Any

    @property
    def _classes(self) -> Classes:
        assert self._fitted.classes is not None
        return self._fitted.classes

    def predict_proba(self, X: Any) -> Array:
        """(rows, classes) probabilities, in the order of `classes_`."""
        votes = self._votes(X)
        return self._classes.in_sorted_order(votes)

    def predict_log_proba(self, X: Any) -> Array:
        probabilities = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return array_module(probabilities).log(probabilities)

    def predict(self, X: Any) -> Array:
        """Each row's most probable class."""
        winners = self._votes(X).argmax(axis=1)
        return self._classes.labels(winners)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows classified correctly."""
        return accuracy_score(
            on_host(y), to_host(self.predict(X)), sample_weight=on_host(sample_weight)
        )


class Regressor(RegressorMixin, Model):
    _classifies = False

    def predict(self, X: Any) -> Array:
        """Each row's estimate."""
        return self._votes(X)[:, 0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The coefficient of determination, R squared."""
        return r2_score(on_host(y), to_host(self.predict(X)), sample_weight=on_host(sample_weight))
