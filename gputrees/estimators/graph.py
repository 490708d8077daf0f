"""Decision graphs (Oliver, 1993), grown a layer at a time."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..data.identifiers import without_identifiers
from ..device import TREES, array_module, choose_backend, runs_beside_its_data
from ..growth.config import SampleSize
from ..growth.fitting import fitted_trees
from ..growth.graph import grow_graph
from ..kernels.layout import Array
from ..model.fitted import Query
from ..model.graph import end_shares, find_ends, graph_importances, read_graph
from ..model.wording import prediction_of, shown_bound, with_every_gap
from .base import Attributes, Classifier
from .decision_tree import DecisionTreeClassifier
from .docstrings import documented
from .parameters import COMMON, integer

FIELDS = [
    ("parents", object),
    ("depth", int),
    ("weight", float),
    ("counts", object),  # class weights in the order of `classes_`
    ("value", object),
    ("is_leaf", bool),
    ("feature", object),
    ("threshold", float),  # NaN unless the split is a cut of a number
    ("conditions", object),  # of its branches
    ("children", object),  # that they lead to
]


@documented(max_width="After each layer of splits, nodes are merged until so many are left.")
class DecisionGraphClassifier(Classifier):
    """A tree whose branches may join again, so that it need not learn a subtree twice."""

    _allowed = COMMON | {"max_width": integer(2, 256), "max_depth": integer(1)}
    max_width: int
    max_depth: int
    min_samples_leaf: float

    def __init__(
        self,
        *,
        max_width: int = 8,
        max_depth: int = 30,
        min_samples_leaf: float = 5,
        class_weight: Any = None,
        categorical_features: Any = "from_dtype",
        device: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())

    def _learn(self, X: Any, y: Any, sample_weight: Any) -> Attributes:
        data = without_identifiers(self._read(X, y, sample_weight))
        tree = DecisionTreeClassifier(
            criterion="entropy", max_depth=self.max_depth, min_samples_leaf=self.min_samples_leaf
        )
        config = tree._checked_config(
            data, data.X.shape[1], SampleSize(data.n_used, data.total_weight)
        )
        with choose_backend(self.device, self.n_jobs, 4 * data.X.size, data.X, TREES) as backend:
            forest, links = grow_graph(backend, data.on(backend), config, int(self.max_width))
        fitted = replace(fitted_trees(data, config, forest), links=links)
        return {"_fitted": fitted, "device_": backend.name}

    def _ends(self, query: Query) -> Array:
        with self._predicting_backend(query.X) as backend:
            return find_ends(backend, self._fitted, query.X)

    def _votes(self, query: Query) -> Array:
        ends = self._ends(query)
        return array_module(ends).asarray(end_shares(self._fitted))[ends]

    @runs_beside_its_data
    def apply(self, X: Any) -> Array:
        """The node that each row ends in."""
        return self._ends(self._query(X))

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of the splits' gains in information."""
        check_is_fitted(self)
        return graph_importances(self._fitted)

    @property
    def n_splits_(self) -> int:
        check_is_fitted(self)
        return int(np.count_nonzero(self._fitted.links[:, 0] >= 0))

    @property
    def nodes_(self) -> Array:
        """A read-only structured array with a record for each node; `pandas.DataFrame` takes it."""
        check_is_fitted(self)
        fitted = with_every_gap(self._fitted)
        records = [
            (
                parents,
                node.depth,
                node.weight,
                tuple(self._classes.in_sorted_order(node.values).tolist()),
                prediction_of(fitted, node),
                not conditions,
                fitted.schema.names[node.feature] if conditions else None,
                shown_bound(fitted, node.threshold),
                conditions,
                tuple(node.children),
            )
            for node, parents, conditions in read_graph(fitted)
        ]
        table = np.array(records, FIELDS)
        table.flags.writeable = False
        return table
