"""What single trees share. Each kind adds its parameters and its plan."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from ..data.binning import encode
from ..data.doubts import doubt_frequencies
from ..data.levels import ranked_columns, warn_of_identifiers
from ..data.table import Data, Table, make_table
from ..device import choose_backend, runs_beside_its_data, to_host
from ..growth.class_weights import ClassWeights
from ..growth.engine import grow
from ..growth.members import Sampling, plan_members
from ..growth.plan import Extent, Plan
from ..kernels.backend import Backend
from ..kernels.layout import FLOATING, FRACTIONS, NO_LIMIT, SURROGATES, Array, Recipe
from ..model.draft import levels_of, parents_of, unpack
from ..model.fitted import Fitted
from ..model.forest import Forest, join_trees
from ..model.node_table import node_table
from .base import Attributes, Model


def encode_table(backend: Backend, data: Data, plan: Plan) -> Table:
    """`data` must be on the backend's device."""
    ranked = ranked_columns(backend, data, plan.recipe.ranks_levels, plan.binning.well_filled)
    codes = encode(backend, data, ranked, plan.binning, plan.recipe)
    return make_table(backend, data, codes, ranked)


def fitted_trees(data: Data, plan: Plan, forest: Forest) -> Fitted:
    return Fitted(data.schema, data.classes, forest, plan.recipe.criterion, plan.recipe.placement)


class Tree(Model):
    _missing: ClassVar[int]

    def _plan(self, data: Data, n_features: int, extent: Extent) -> Plan:
        """How to grow on `data`, given that many of its features."""
        raise NotImplementedError

    @property
    def _tests_counts(self) -> bool:
        """Whether it makes statistical tests, to which class weights are not observations."""
        return False

    def _checked_plan(
        self, data: Data, n_features: int, extent: Extent, balances: bool = False
    ) -> Plan:
        """`balances` gives the classes of each tree equal weight."""
        if self._tests_counts or self._missing == FRACTIONS:
            doubt_frequencies(extent.weight, extent.n_rows, type(self).__name__)
        plan = self._plan(data, n_features, extent)
        if self._tests_counts and (balances or data.class_weights is not None):
            return replace(plan, class_weights=ClassWeights(data.class_weights, balances))
        return plan

    def _recipe(self, data: Data, n_features: int) -> Recipe:
        return Recipe(
            missing=self._missing,
            n_classes=len(data.classes or ()),
            declared_classes=data.classes.n_declared if data.classes else 0,
            n_drawn=n_features,
            max_depth=int(getattr(self, "max_depth", None) or NO_LIMIT),
        )

    def _read_for(self, owner: Model, X: Any, y: Any, sample_weight: Any, **options: Any) -> Data:
        """The owner's training data, as this kind of tree takes it."""
        if owner.categorical_features is None or isinstance(owner.categorical_features, str):
            options["categorical_features"] = self.categorical_features
        options.setdefault("keeps_counts", self._tests_counts)
        data = owner._read(X, y, sample_weight, keeps_unused=self._missing == FRACTIONS, **options)
        return data.without_empty_rows() if self._missing in (SURROGATES, FLOATING) else data

    def _report(self, notes: list[Any]) -> Attributes:
        return {}

    def _learn(self, X: Any, y: Any, sample_weight: Any) -> Attributes:
        data, notes = self._read_for(self, X, y, sample_weight), list[Any]()
        n_rows, n_features = data.X.shape
        plan = self._checked_plan(data, n_features, Extent(data.n_used, data.total_weight))
        warn_of_identifiers(data.schema, data.n_used)
        with choose_backend(self.device, self.n_jobs, 4 * data.X.size, data.X) as backend:
            data = data.on(backend)
            sampling, splits_rows = Sampling(self._seed(), n_rows), self._missing == FRACTIONS
            members = plan_members(range(1), sampling, data.weights, n_features, splits_rows)
            trees = grow(backend, encode_table(backend, data, plan), plan, members, notes)
            forest = join_trees(tqdm(trees, total=1, unit="tree", disable=not self.verbose))
        fitted = fitted_trees(data, plan, forest)
        return {"_fitted": fitted, "device_": backend.name} | self._report(notes)

    def _as_member(self, fitted: Fitted, number: int, device: str) -> "Tree":
        own = replace(
            fitted, members=fitted.forest.part(number, number + 1), is_hard=False, says=None
        )
        return self._become({"_fitted": own, "device_": device})

    def get_n_leaves(self) -> int:
        check_is_fitted(self)
        return int(np.count_nonzero(self._fitted.forest.trees.child == 0))

    def get_depth(self) -> int:
        check_is_fitted(self)
        return len(levels_of(unpack(self._fitted.forest.trees))) - 1

    @runs_beside_its_data
    def apply(self, X: Any) -> Array:
        """The node that each row ends in. A row that C4.5 spreads follows its largest fractions."""
        return self._leaves(X)[:, 0]

    def decision_path(self, X: Any) -> csr_matrix:
        """A sparse (rows, nodes) matrix with a 1 for each node on the way to `apply`'s."""
        nodes = to_host(self.apply(X))
        parents, shape = parents_of(unpack(self._fitted.forest.trees)), len(nodes)
        steps = [np.stack([np.arange(shape), nodes])]
        while steps[-1].size:
            rows, nodes = steps[-1][:, steps[-1][1] > 0]
            steps.append(np.stack([rows, parents[nodes]]))
        rows, nodes = np.concatenate(steps, axis=1)
        return csr_matrix((np.ones(len(rows), np.int64), (rows, nodes)), (shape, len(parents)))

    @property
    def nodes_(self) -> Array:
        """A read-only structured array with a record for each node; `pandas.DataFrame` takes it."""
        check_is_fitted(self)
        return node_table(self._fitted)
