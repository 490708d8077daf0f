"""What all estimators share: the course of a fit, and of a prediction."""

import inspect
import os
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.metrics import r2_score
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from ..data.offsets import WithOffset, read_offset
from ..data.several import predicted_labels, shares_by_target, target_columns
from ..data.source import open_source
from ..data.stored import in_memory, read_matrix
from ..data.stores import take_named
from ..data.table import Data, read_data
from ..data.targets import Classes, finite_numbers, read_column, read_weights, true_numbers
from ..data.weights import WeightUse
from ..device import (
    VOTING,
    array_module,
    choose_backend,
    frees_gpu_memory,
    is_on_gpu,
    runs_beside_its_data,
    to_host,
)
from ..kernels.backend import Backend
from ..kernels.layout import Array
from ..model.committee import Committee, class_numbers
from ..model.fitted import Fitted, Query
from ..model.voting import find_leaves
from .parameters import COMMON, Allowed, check, integer, is_integer

Attributes = dict[str, Any]
Method = TypeVar("Method", bound=Callable[..., Any])


ON_HOST = ("auto", "cpu")  # where a few rows are concerned
VOTES_AT_ONCE = 1 << 22
NO_UNIT = WeightUse()


def serves_few_rows(finish: str, source: str = "votes") -> Callable[[Method], Method]:
    """Try the `Server` first. The model's method `finish` makes the answer of its `source`."""

    def decorate(method: Method) -> Method:
        @wraps(method)
        def quickly(self: Any, X: Any, **options: Any) -> Any:
            server = self._fitted.server if not options and "_fitted" in self.__dict__ else None
            found = getattr(server, source)(X) if server and self.device in ON_HOST else None
            return method(self, X, **options) if found is None else getattr(self, finish)(found)

        return cast(Method, quickly)

    return decorate


class Model(BaseEstimator):
    _allowed: ClassVar[dict[str, Allowed]] = COMMON
    _classifies: ClassVar[bool]
    _combiners: ClassVar[tuple[str, ...]] = ("mean",)  # that its fitted model may have
    _takes_several: ClassVar[bool] = False  # targets
    _fitted: Fitted

    categorical_features: Any
    device: str
    n_jobs: int | None
    random_state: Any
    verbose: int

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.target_tags.multi_output = self._takes_several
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

        parameters = inspect.signature(type(self)).parameters.values()
        newer = {
            parameter.name: parameter.default
            for parameter in parameters
            if parameter.default is not parameter.empty
        }
        super().__setstate__(newer | unpack(state))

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
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        keeps_counts: bool = False,
        use: WeightUse = NO_UNIT,
        **options: Any,
    ) -> Data:
        weights_are = options.pop("weights_are", getattr(self, "weights_are", "auto"))
        options.setdefault("categorical_features", self.categorical_features)
        options["takes_several"] = self._takes_several
        owner = type(self).__name__
        data = read_data(X, y, sample_weight, classifies=self._classifies, owner=owner, **options)
        data = data.with_weights_as(weights_are, use)
        weighted = data.with_class_weight(getattr(self, "class_weight", None), keeps_counts)
        return weighted.with_total_of(data) if use.has_unit and not keeps_counts else weighted

    def _learn(self, X: Any, y: Any, sample_weight: Any) -> Attributes:
        """Fit without changing `self`. The result has `_fitted` and `device_`."""
        raise NotImplementedError

    def _become(self, attributes: Attributes) -> Self:
        parameters = self.get_params(deep=False)
        fitted = attributes["_fitted"]
        for name in [name for name in vars(self) if name.endswith("_") and name not in parameters]:
            delattr(self, name)
        self.__dict__.update(attributes, n_features_in_=len(fitted.schema.features))
        self.n_outputs_ = len(fitted.targets) or 1
        if fitted.schema.has_names:
            self.feature_names_in_ = np.array(fitted.schema.names, object)
        if fitted.classes:
            self.classes_: Any = fitted.classes.sorted
            self.n_classes_: Any = len(fitted.classes)
        if fitted.classes and fitted.targets:
            self.classes_ = [target_classes.sorted for target_classes in fitted.targets]
            self.n_classes_ = list(map(len, fitted.targets))
        return self

    @frees_gpu_memory
    @runs_beside_its_data
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from a table X of any kind of columns. A refused fit leaves the model as it was."""
        self._check_parameters()
        return self._become(self._learn(X, y, sample_weight))

    def _query(self, X: Any, takes_stores: bool = False) -> Query:
        """With `takes_stores`, a dataset is not read whole."""
        check_is_fitted(self)
        if isinstance(X, WithOffset):
            if not self._fitted.combiner.adds_steps:
                raise ValueError(f"offset is for gradient boosting, not {type(self).__name__}.")
            X, offset = take_named(X.X, offset=X.offset)
            query = self._query(X, takes_stores)
            return query._replace(offset=read_offset(offset, len(query.X), self._fitted.classes))
        source = open_source(X)
        schema = self._fitted.schema
        owner = type(self).__name__
        if isinstance(self._fitted.members, Committee):
            source = source.arranged(schema.places_in(source, owner)).in_memory()
        matrix = read_matrix(schema, source, owner, self._fitted.doubt_unknown)
        return Query(matrix if takes_stores else in_memory(matrix), source)

    def _predicting_backend(self, matrix: Array) -> Backend:
        """A model that was fitted on a GPU must predict where there is none, too."""
        work = 4 * len(matrix) * len(self._fitted.members)
        return choose_backend(self.device, self.n_jobs, work, matrix, VOTING)

    def _votes(self, query: Query) -> Array:
        """(rows, classes or 1): the members' combined answer, the classes in the order of ties."""
        backend = self._predicting_backend(query.X)
        return next(self._fitted.stages(backend, query, len(self._fitted.members)))

    def _stages(self, X: Any) -> Iterator[Array]:
        """`_votes` after each member."""
        query = self._query(X)
        step = self._fitted.combiner.round_size
        return self._fitted.stages(self._predicting_backend(query.X), query, step)

    def _leaves(self, X: Any) -> Array:
        matrix = self._query(X, True).X
        with self._predicting_backend(matrix) as backend:
            return find_leaves(backend, self._fitted.forest, matrix)

    def _score_of(self, y: Any, predicted: Array, sample_weight: Any) -> float:
        classes = self._fitted.classes
        predicted = to_host(predicted)
        weights = read_weights(sample_weight, len(predicted))
        targets = self._fitted.targets or (classes,)
        columns = target_columns(y) if self._fitted.targets else [y]
        if len(columns) != len(targets):
            raise ValueError(
                f"y must have the {len(targets)} targets that the model was fitted on."
            )
        guesses = predicted.reshape(len(predicted), -1)
        if classes is None:
            truth = [
                to_host(finite_numbers(read_column(y_column, "y", len(guesses)), "y"))
                for y_column in columns
            ]
            return float(r2_score(np.transpose(truth), guesses, sample_weight=to_host(weights)))
        are_right = [
            true_numbers(target_classes, column, len(guess))
            == class_numbers(target_classes, guess.astype(target_classes.sorted.dtype))
            for target_classes, column, guess in zip(targets, columns, guesses.T, strict=True)
            if target_classes
        ]
        return float(np.average(np.all(are_right, axis=0), weights=to_host(weights)))

    def _predictions(self, votes: Array) -> Array:
        """Labels or estimates, from `_votes`."""
        classes = self._fitted.classes
        if self._fitted.targets:
            return predicted_labels(self._fitted.targets, votes) if classes else votes
        return classes.labels(classes.winners(votes)) if classes else votes[:, 0]

    def _probabilities(self, votes: Array) -> Any:
        """From `_votes`; a list for several targets."""
        fitted = self._fitted
        if fitted.classes and not fitted.targets:
            return fitted.classes.in_sorted_order(votes)
        pairs = zip(fitted.targets, shares_by_target(fitted.targets, votes), strict=True)
        return [classes.in_sorted_order(shares) for classes, shares in pairs if classes]

    def for_target(self, target: int) -> Self:
        """Of a model of several targets, a new one that predicts the one at that position.

        It has the same trees, and can be printed, explained and exported.
        """
        check_is_fitted(self)
        check("target", target, integer(0, self.n_outputs_ - 1), "for_target")
        kept = {
            name: vars(self)[name]
            for name in ("_bags", "estimator_", "device_")
            if name in vars(self)
        }
        fitted = self._fitted.for_target(target) if self._fitted.targets else self._fitted
        return clone(self)._become(kept | {"_fitted": fitted})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file for `gputrees.load`. A failed save leaves an old file whole."""
        from ..storage.files import save  # which needs every estimator class

        save(self, path)

    def digest(self) -> str:
        """A hash of all that decides the predictions: equal on any device, and after saving."""
        from ..storage.digests import model_digest

        check_is_fitted(self)
        return model_digest(self._fitted)

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of the drop in impurity."""
        check_is_fitted(self)
        return self._fitted.importances()


class Classifier(ClassifierMixin, Model):
    _classifies = True
    class_weight: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = self._takes_several
        return tags

    @property
    def _classes(self) -> Classes:
        assert self._fitted.classes is not None
        return self._fitted.classes

    @serves_few_rows("_probabilities")
    @runs_beside_its_data
    def predict_proba(self, X: Any) -> Array:
        """(rows, classes) probabilities, in the order of `classes_`; a list for several targets."""
        return self._probabilities(self._votes(self._query(X, True)))

    @runs_beside_its_data
    def predict_log_proba(self, X: Any) -> Array:
        probabilities = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            if isinstance(probabilities, list):
                return [array_module(shares).log(shares) for shares in probabilities]
            return array_module(probabilities).log(probabilities)

    @serves_few_rows("_predictions")
    @runs_beside_its_data
    def predict(self, X: Any) -> Array:
        """Each row's most probable class, or under `costs` its cheapest."""
        query = self._query(X, True)
        step = max(1, VOTES_AT_ONCE * (16 if is_on_gpu(query.X) else 1) // len(self._classes))
        parts = [self._predictions(self._votes(part)) for part in query.parts(step)]
        return array_module(parts[0]).concatenate(parts) if len(parts) > 1 else parts[0]

    @runs_beside_its_data
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows classified correctly."""
        X, y, sample_weight = take_named(X, y=y, sample_weight=sample_weight)
        return self._score_of(y, self.predict(X), sample_weight)


class Regressor(RegressorMixin, Model):
    _classifies = False

    @serves_few_rows("_predictions")
    @runs_beside_its_data
    def predict(self, X: Any) -> Array:
        """Each row's estimate."""
        return self._predictions(self._votes(self._query(X, True)))

    @runs_beside_its_data
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The coefficient of determination, R squared."""
        X, y, sample_weight = take_named(X, y=y, sample_weight=sample_weight)
        return self._score_of(y, self.predict(X), sample_weight)
