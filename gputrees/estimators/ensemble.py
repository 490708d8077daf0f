"""What all ensembles share: a template for the members, and a view of the fitted ones."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

from scipy.sparse import csr_matrix
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ..data.table import Data
from ..device import frees_gpu_memory, runs_beside_its_data, to_host
from ..growth.config import FitConfig, SampleSize
from ..growth.keeper import Keeper
from ..growth.members import FeatureSubset, Members, Sampling, plan_members
from ..kernels.layout import Array
from ..model.arrays import paths_to
from ..model.committee import Committee
from .base import Attributes, Classifier, Model, serves_few_rows
from .tree import Tree


class LazyList(Sequence[Any]):
    """Items are made when they are asked for, so that 100,000 trees cost no Python objects."""

    def __init__(self, length: int, make: Callable[[int], Any]) -> None:
        self._numbers = range(length)
        self._make = make

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, index: Any) -> Any:
        chosen = self._numbers[index]
        return list(map(self._make, chosen)) if isinstance(chosen, range) else self._make(chosen)

    def copy(self) -> list[Any]:
        return list(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)

    def __repr__(self) -> str:
        return f"<{len(self)} items, each made when it is asked for>"


class Ensemble(Model):
    n_estimators: int
    estimator: Any
    estimator_: Any
    device_: str

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(given := self._given_member(), "__sklearn_tags__"):
            tags.input_tags.allow_nan = get_tags(given).input_tags.allow_nan
            tags.input_tags.sparse = get_tags(given).input_tags.sparse
        return tags

    @frees_gpu_memory
    @runs_beside_its_data
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, checkpoint: Any = None) -> Self:
        """Learn from a table X of any kind of columns. A refused fit leaves the model as it was.

        The file `checkpoint` keeps what has grown, and the same call resumes from it.
        """
        self._check_parameters()
        return self._become(self._learn(X, y, sample_weight, checkpoint))

    def _learn(self, X: Any, y: Any, sample_weight: Any, checkpoint: Any = None) -> Attributes:
        raise NotImplementedError

    def _keeper(self, path: Any, seed: int, tables: list[Data], others: Any = None) -> Keeper:
        if path is None:
            return Keeper(seed)
        from ..storage.checkpoints import Checkpoint  # which needs every estimator class

        if not isinstance(member := self._given_member(), Tree | None):
            raise ValueError(
                f"A checkpoint holds only gputrees trees, not {type(member).__name__}. Use one as "
                "the estimator, or leave checkpoint out."
            )
        return Checkpoint(path, self, seed, tables, others)

    def _default_member(self) -> Tree:
        raise NotImplementedError

    def _given_member(self) -> Any:
        return getattr(self, "estimator", None)

    def _n_offered(self, n_features: int) -> int:
        return n_features

    def _template(self) -> Any:
        """An unfitted member, checked."""
        given = self._given_member()
        member = self._default_member() if given is None else clone(given)
        if isinstance(member, Model):
            member.set_params(device=self.device, n_jobs=self.n_jobs)._check_parameters()
        if getattr(member, "first_split", None) is not None:
            raise ValueError("first_split is for a lone tree. Leave it out of the estimator.")
        is_other_kind = is_regressor if self._classifies else is_classifier
        if hasattr(member, "__sklearn_tags__") and is_other_kind(member):
            kind = "classifier" if self._classifies else "regressor"
            raise ValueError(
                f"estimator of {type(self).__name__} must be a {kind}, not {member!r}."
            )
        return member

    def _read_as(self, member: Any, X: Any, y: Any, sample_weight: Any, **options: Any) -> Data:
        if isinstance(member, Tree):
            return member._read_for(self, X, y, sample_weight, **options)
        options.pop("takes_stores", None)  # another library's members need the table itself
        return self._read(X, y, sample_weight, **options)

    def _balances(self, member: Any) -> bool:
        """Whether each member gives its classes equal weight."""
        class_weight = getattr(member, "class_weight", None) if isinstance(member, Tree) else None
        return (
            class_weight == "balanced"
            or getattr(self, "class_weight", None) == "balanced_subsample"
        )

    def _with_class_weight_of(self, member: Any, data: Data) -> Data:
        class_weight = getattr(member, "class_weight", None) if isinstance(member, Tree) else None
        if class_weight in (None, "balanced"):
            return data
        weighted = data.with_class_weight(class_weight, member._tests_counts)
        return weighted.with_total_of(data) if member._takes_frequencies else weighted

    def _member_config(self, member: Tree, data: Data, size: SampleSize) -> FitConfig:
        if member._tests_counts:
            data = self._with_class_weight_of(member, data)
        n_offered = self._n_offered(data.X.shape[1])
        config = member._checked_config(data, n_offered, size, self._balances(member))
        if config.costs is not None and (getattr(self, "voting", "hard") == "hard"):
            raise ValueError(
                f"costs choose a label from probabilities, which {type(self).__name__} does not "
                'average here. Use BaggingClassifier with voting="soft", or class_weight.'
            )
        return config

    def _members(
        self, member: Any, config: FitConfig, data: Data, sampling: Sampling, numbers: range
    ) -> Members:
        """Draws with replacement have spent the weights; other samples keep them."""
        is_ours = isinstance(member, Tree)
        if sampling.replaces:
            data = replace(data, weights=None)
        data = self._with_class_weight_of(member, data)
        balances = self._balances(member) and not (is_ours and member._tests_counts)
        weighing = config.weighing(len(data.classes or ()) * balances)
        return plan_members(
            numbers, sampling, data.weights, self._subset(config, data.X.shape[1]), weighing
        )

    def _subset(self, config: FitConfig, n_columns: int) -> FeatureSubset:
        replaces = bool(getattr(self, "bootstrap_features", False))
        return config.subset(n_columns, self._n_offered(n_columns), replaces)

    def __len__(self) -> int:
        return len(self.estimators_)

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.estimators_)

    def __bool__(self) -> bool:
        return True  # fitted or not

    def decision_path(self, X: Any) -> tuple[csr_matrix, Array]:
        """All members' `decision_path` side by side, and the column where each one's begins."""
        leaves = to_host(self.apply(X))
        trees = self._fitted.forest.trees
        return paths_to(trees, leaves), trees.node_start.copy()

    @property
    def estimators_(self) -> Sequence[Any]:
        """The fitted members. A gputrees tree takes the same columns as the ensemble."""
        check_is_fitted(self)
        fitted = self._fitted
        template = self.estimator_
        device = self.device_
        if isinstance(fitted.members, Committee):
            return fitted.members.members
        return LazyList(
            len(fitted.members), lambda number: clone(template)._as_member(fitted, number, device)
        )

    @runs_beside_its_data
    def apply(self, X: Any) -> Array:
        """(rows, members): the node of each tree that a row ends in."""
        return self._leaves(X)

    @runs_beside_its_data
    def staged_predict(self, X: Any) -> Iterator[Array]:
        """The prediction after each member, or round."""
        return map(self._predictions, self._stages(X))

    @available_if(is_classifier)
    @runs_beside_its_data
    def staged_predict_proba(self, X: Any) -> Iterator[Array]:
        """The probabilities after each member, or round."""
        return map(self._probabilities, self._stages(X))

    @runs_beside_its_data
    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """The score after each member, or round."""
        return (self._score_of(y, predicted, sample_weight) for predicted in self.staged_predict(X))


class BoostedClassifier(Classifier):
    def _decision(self, totals: Array, n_members: int | None = None) -> Array:
        combiner = self._fitted.combiner
        combiner = combiner if n_members is None else combiner.first(n_members)
        margins = self._classes.in_sorted_order(combiner.margins(totals))
        return margins[:, 1] - margins[:, 0] if margins.shape[1] == 2 else margins

    def _decisions(self, X: Any, is_staged: bool) -> Iterator[Array]:
        query = self._query(X, takes_stores=not is_staged)
        fitted = self._fitted

        step = fitted.combiner.round_size if is_staged else len(fitted.members)
        stages = fitted.gather(self._predicting_backend(query.X), query, step)
        return (self._decision(totals, end) for end, totals in stages)

    @serves_few_rows("_decision", "totals")
    @runs_beside_its_data
    def decision_function(self, X: Any) -> Array:
        """(rows, classes) margins; with two classes, one column that is positive for the second."""
        return next(self._decisions(X, False))

    @runs_beside_its_data
    def staged_decision_function(self, X: Any) -> Iterator[Array]:
        return self._decisions(X, True)
