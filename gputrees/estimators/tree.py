"""What single trees share. Each kind adds its parameters and its `FitConfig`."""

import math
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.utils.validation import check_is_fitted

from ..data.identifiers import without_identifiers
from ..data.table import Data
from ..data.weights import WeightUse
from ..device import TREES, choose_backend, runs_beside_its_data, to_host
from ..growth.class_weights import ClassWeights
from ..growth.config import FitConfig, SampleSize
from ..growth.fitting import fit_tree
from ..kernels.layout import NO_LIMIT, Array, TreeParams
from ..kernels.objectives.criteria import CRITERIA, criterion_of, with_criterion
from ..kernels.splitters.choices import splitter_of, with_splitter
from ..model.arrays import TreeArrays, paths_to, tree_arrays
from ..model.combiners import MEAN
from ..model.draft import layers_of, unpack
from ..model.fitted import Fitted
from ..model.node_table import node_table
from .base import Attributes, Model
from .steerable import Steerable


def require_target(data: Data, criterion: str, name: str = "criterion") -> None:
    least = CRITERIA[criterion].objective.min_target
    if least > -math.inf and not (float(data.y.min()) >= least and float(data.y.max()) > least):
        raise ValueError(
            f"{name}={criterion!r} needs y of {least:g} or more, and some above that, but y "
            f"runs from {float(data.y.min()):g} to {float(data.y.max()):g}. Shift y, or use "
            '"squared_error".'
        )


class Tree(Steerable):
    _missing: ClassVar[int]
    _takes_frequencies: ClassVar[bool] = False  # its size limits count weight
    _keeps_unused_levels: ClassVar[bool] = False
    _drops_empty_rows: ClassVar[bool] = False

    def _config(self, data: Data, n_features: int, size: SampleSize) -> FitConfig:
        """How to grow on `data`, given that many of its features."""
        raise NotImplementedError

    @property
    def _tests_counts(self) -> bool:
        """Whether it makes statistical tests, to which class weights are not observations."""
        return False

    @property
    def _counts_weights(self) -> bool:
        """Whether the weights' unit matters to it."""
        return self._tests_counts or self._takes_frequencies

    @property
    def _prunes_out_of_bag(self) -> bool:
        return False

    def _require_no_bag(self, owner: str) -> None:
        if self._prunes_out_of_bag:
            raise ValueError(
                f'pruning="oob" needs the rows that a bootstrap leaves out, and {owner} leaves '
                'none. Use bagging with bootstrap=True and no sampler, or pruning="1se".'
            )

    def _checked_config(
        self, data: Data, n_features: int, size: SampleSize, balances: bool = False
    ) -> FitConfig:
        """`balances` gives the classes of each tree equal weight."""
        config = self._config(data, n_features, size)
        require_target(data, criterion_of(config.params))
        if self._tests_counts and (balances or data.class_weights is not None):
            return replace(config, class_weights=ClassWeights(data.class_weights, balances))
        return config

    def _tree_params(
        self, data: Data, n_features: int, criterion: str, splitter: str
    ) -> TreeParams:
        params = TreeParams(
            missing=self._missing,
            n_classes=len(data.classes or ()),
            declared_classes=data.classes.n_declared if data.classes else 0,
            n_targets=data.n_targets,
            n_drawn=n_features,
            max_depth=int(getattr(self, "max_depth", None) or NO_LIMIT),
        )
        return with_splitter(with_criterion(params, criterion), splitter)

    def _read_for(self, owner: Model, X: Any, y: Any, sample_weight: Any, **options: Any) -> Data:
        """The owner's training data, as this kind of tree takes it."""
        if owner.categorical_features is None or isinstance(owner.categorical_features, str):
            options["categorical_features"] = self.categorical_features
        if getattr(owner, "weights_are", None) == "auto":
            options["weights_are"] = getattr(self, "weights_are", "auto")
        options.setdefault("keeps_counts", self._tests_counts)
        draws = bool(getattr(owner, "bootstrap", False))
        options.setdefault("use", WeightUse(type(self).__name__, self._counts_weights, draws))
        data = owner._read(X, y, sample_weight, keeps_unused=self._keeps_unused_levels, **options)
        is_users = owner is self or owner._given_member() is not None
        if is_users and not options.get("known"):  # our default members cross-fit such columns
            data = without_identifiers(data)
        return data.without_empty_rows() if self._drops_empty_rows else data

    def _report(self, notes: list[Any]) -> Attributes:
        return {}

    def _prepared(
        self, X: Any, y: Any, sample_weight: Any, **options: Any
    ) -> tuple[Data, FitConfig]:
        self._require_no_bag("a lone tree")
        data = self._read_for(self, X, y, sample_weight, **options)
        size = SampleSize(data.n_used, data.total_weight)
        return data, self._checked_config(data, data.X.shape[1], size)

    def _learn(self, X: Any, y: Any, sample_weight: Any) -> Attributes:
        data, config = self._prepared(X, y, sample_weight, takes_stores=True)
        seed = self._seed()
        with choose_backend(self.device, self.n_jobs, 4 * data.X.size, data.X, TREES) as backend:
            fitted, notes = fit_tree(
                backend, data.beside(backend), config, seed, bool(self.verbose)
            )
        draws = config.params.shuffles or splitter_of(config.params).draws_cut
        draws |= getattr(self, "pruning", None) == "holdout"
        attributes: Attributes = {"_fitted": fitted, "_kept_seed": seed if draws else None}
        attributes |= {"device_": backend.name} | self._report(notes)
        if self.first_split is None:
            return attributes
        return self._with_first_split(attributes, X, y, sample_weight)

    def _as_member(self, fitted: Fitted, number: int, device: str) -> "Tree":
        member_fitted = replace(
            fitted.as_members(),
            members=fitted.forest.part(number, number + 1),
            combiner=MEAN,
            leaf_targets=None,
        )
        return self._become({"_fitted": member_fitted, "device_": device})

    def get_n_leaves(self) -> int:
        check_is_fitted(self)
        return int(np.count_nonzero(self._fitted.forest.trees.child == 0))

    def get_depth(self) -> int:
        check_is_fitted(self)
        return len(layers_of(unpack(self._fitted.forest.trees))) - 1

    @runs_beside_its_data
    def apply(self, X: Any) -> Array:
        """The node that each row ends in. A row that C4.5 spreads follows its largest fractions."""
        return self._leaves(X)[:, 0]

    @runs_beside_its_data
    def decision_path(self, X: Any) -> csr_matrix:
        """A sparse (rows, nodes) matrix with a 1 for each node on the way to `apply`'s."""
        leaves = to_host(self._leaves(X))
        return paths_to(self._fitted.forest.trees, leaves)

    @property
    def tree_(self) -> TreeArrays:
        """scikit-learn's arrays, for a tree of plain cuts of numbers. `nodes_` has any tree."""
        check_is_fitted(self)
        return tree_arrays(self._fitted, self.apply)

    @property
    def nodes_(self) -> Array:
        """A read-only structured array with a record for each node; `pandas.DataFrame` takes it."""
        check_is_fitted(self)
        return node_table(self._fitted.of_one_target("nodes_"))
