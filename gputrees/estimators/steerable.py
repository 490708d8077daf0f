"""The methods by which a user steers a lone tree. Each edit gives a new model."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from ..data.table import Data
from ..device import TREES, choose_backend, runs_beside_its_data
from ..growth.config import FitConfig
from ..growth.given_splits import split_at
from ..growth.steering import Steering
from ..kernels.splitters.choices import splitter_of
from ..model.editing import collapsed, scored
from ..model.fitted import Fitted
from ..model.forest import Forest
from ..model.reading import read_tree
from ..model.wording import branch_text
from .base import Attributes, Model
from .options import column_index
from .parameters import check, integer, is_collection, is_integer


def split_on(steering: Steering, node: int, column: int) -> Fitted:
    stump = steering.best_split(node, column)
    if not stump.child[0]:
        raise ValueError(
            f"Column {steering.fitted.schema.names[column]!r} cannot split node {node}: it tells "
            "nothing there, or leaves a branch under min_samples_leaf. Choose another column, or "
            "give the split yourself with split(at=)."
        )
    return steering.with_split(node, scored(steering.fitted, stump), column, [])


def candidate_of(steering: Steering, node: int, column: int) -> dict[str, Any]:
    stump = steering.best_split(node, column, has_surrogates=False)
    fitted = replace(steering.fitted, members=Forest(stump), node_rows=None)
    fitted = replace(fitted, landmarks=steering.landmarks_of(fitted))
    root, *children = nodes = read_tree(fitted)
    return {
        "feature": fitted.schema.names[column],
        "split": " | ".join(branch_text(fitted, nodes, child) for child in children) or None,
        "score": root.score,
        "p_value": root.p_value,
        "log_p": float(stump.log_p[0]) if children and stump.is_detailed else math.nan,
    }


class Steerable(Model):
    """`node` is a row of `nodes_`. X, y and `sample_weight` are those that `fit` was given."""

    first_split: Any
    device_: str

    def _prepared(
        self, X: Any, y: Any, sample_weight: Any, **options: Any
    ) -> tuple[Data, FitConfig]:
        raise NotImplementedError

    def _price(self) -> float:
        """Of a split, as a share of the root's risk, at which CART has pruned."""
        return 0.0

    def _edited(self, fitted: Fitted) -> Attributes:
        seed = vars(self).get("_kept_seed")
        return {"_fitted": fitted, "_kept_seed": seed, "device_": self.device_}

    def _check_node(self, node: int, method: str) -> None:
        check_is_fitted(self)
        check("node", node, integer(0, len(self._fitted.forest.trees.child) - 1), method)

    @contextmanager
    def _steering(self, X: Any, y: Any, sample_weight: Any) -> Iterator[Steering]:
        self._check_parameters()
        fitted = self._fitted.of_one_target("Steering a tree")
        if fitted.criterion == "newton" or fitted.forest.trees.ranks.shape[1]:
            raise ValueError("A member of this ensemble cannot be steered. Fit a lone tree.")
        if getattr(self, "monotonic_cst", None) is not None:
            raise ValueError("A steered tree cannot keep to monotonic_cst. Leave that out.")
        data, config = self._prepared(
            X, y, sample_weight, known=(fitted.schema, fitted.classes, ())
        )
        seed = vars(self).get("_kept_seed") or (
            self._seed() if is_integer(self.random_state) else 0
        )
        with choose_backend(self.device, self.n_jobs, 4 * data.X.size, data.X, TREES) as backend:
            yield Steering(backend, data, config, fitted, seed)

    @runs_beside_its_data
    def candidates(
        self, node: int, X: Any, y: Any, *, sample_weight: Any = None
    ) -> list[dict[str, Any]]:
        """A record for each column: `feature`, its best `split` of the node, `score` and `p_value`.

        The first is the algorithm's own choice. A column that cannot split has None, and NaN.
        """
        self._check_node(node, "candidates")
        with self._steering(X, y, sample_weight) as steering:
            columns = range(self.n_features_in_)
            records = [candidate_of(steering, node, column) for column in columns]
            chosen, params = steering.own_choice(node), steering.config.params
        by_p = params.by_significance and self._fitted.criterion != "tschuprow"
        log_p = np.array([record.pop("log_p") for record in records])
        merits = np.nan_to_num(-log_p if by_p else [record["score"] for record in records], nan=-1)
        return [records[i] for i in sorted(columns, key=lambda i: (i != chosen, -merits[i]))]

    def collapse(self, node: int) -> Self:
        """A new model, in which that node is a leaf."""
        self._check_node(node, "collapse")
        stays_split = np.arange(len(self._fitted.forest.trees.child)) != node
        return clone(self)._become(self._edited(collapsed(self._fitted, stays_split)))

    @runs_beside_its_data
    def split(
        self, node: int, X: Any, y: Any, column: Any, at: Any = None, *, sample_weight: Any = None
    ) -> Self:
        """A new model, in which that node is split on the column, into leaves.

        The algorithm chooses where, whether or not it finds the split worth making. Or `at` is a
        list of thresholds, or a list of lists of levels: one list stands against all other levels,
        and None in a list places the missing values.
        """
        self._check_node(node, "split")
        index = column_index(self._fitted.schema, column)
        if at is not None and not (is_collection(at) and len(at := list(at))):
            raise ValueError(f"at must be a list of thresholds, or of lists of levels, not {at!r}.")
        with self._steering(X, y, sample_weight) as steering:
            if at is None:
                fitted = split_on(steering, node, index)
            else:
                is_binary = splitter_of(steering.config.params).is_binary
                fitted = split_at(steering, node, index, at, is_binary)
        return clone(self)._become(self._edited(fitted))

    @runs_beside_its_data
    def grow(self, node: int, X: Any, y: Any, *, sample_weight: Any = None) -> Self:
        """A new model, in which the leaves under that node have grown on by its own settings."""
        self._check_node(node, "grow")
        with self._steering(X, y, sample_weight) as steering:
            fitted = steering.grown_below(node, self._price())
        return clone(self)._become(self._edited(fitted))

    def _with_first_split(self, attributes: Attributes, X: Any, y: Any, weights: Any) -> Attributes:
        """`attributes` are those of a fit that chose its own."""
        fitted = attributes["_fitted"]
        column = column_index(fitted.schema, self.first_split, "first_split")
        trees = fitted.forest.trees
        if trees.child[0] and trees.feature[0] == column:
            return attributes
        free = clone(self)._become(attributes)
        tree = free.split(0, X, y, column, sample_weight=weights).grow(
            0, X, y, sample_weight=weights
        )
        return free._edited(tree._fitted)
