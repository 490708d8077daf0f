"""Grow a fitted lone tree at the nodes that a user chooses, by the engine that grew it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..data.sparse import dense
from ..data.table import Data
from ..kernels.backend import Backend
from ..kernels.common.randomness import child_key
from ..kernels.cpu.backend import CpuBackend
from ..kernels.layout import SPREAD, SURROGATES, Array, TreeParams, Trees
from ..kernels.objectives.mean import MEAN, NODE_WEIGHT
from ..kernels.prediction.routing import find_branches
from ..model.draft import Draft, repack, unpack
from ..model.editing import collapsed, grafted, scored, way_to
from ..model.fitted import Fitted
from ..model.forest import split_gains
from ..model.landmarks import Landmarks, with_landmarks
from .c45_pruning import C45Pruning
from .cart_path import ROUNDING, path_above, risks_of
from .cart_pruning import CartPruning
from .config import Context, FitConfig
from .engine import host_grower
from .fitting import count_node_rows, encode_data, landmarks_of, lone_member
from .impurity_pruning import ImpurityPruning
from .members import NODE_STREAM, FeatureSubset, MemberSample, stream

TOLERANCE = 1e-6  # between a node's stored values and those of the rows that are given


class Residents(NamedTuple):
    """The rows in a node, with their fixed-point weights there."""

    rows: Array
    weights: Array


def without_gates(params: TreeParams) -> TreeParams:
    """For one split, which is made whether or not it is worth it. The branches' limits stay."""
    return params._replace(
        max_depth=1,
        min_rows_split=2,
        min_weight_split=0.0,
        min_gain=0.0,
        min_gain_share=0.0,
        max_purity=1.0,
        alpha_split=1.0,
        shuffles=False,
    )


class Steering:
    """`data` has the rows that the tree was fitted on."""

    def __init__(self, backend: Backend, data: Data, config: FitConfig, fitted: Fitted, seed: int):
        trees = fitted.forest.trees
        if config.obliques:
            config = replace(config, obliques=config.obliques._replace(kept=trees.sums))
        self.backend, self.config, self.fitted, self.seed = backend, config, fitted, seed
        self.data = replace(data, X=dense(data.X)).on(CpuBackend())
        self.draft = unpack(trees)
        self.members = lone_member(self.data.on(backend), config, seed)
        self.encoded = encode_data(backend, self.data.on(backend), config, seed)
        self.sample = self.members.draw(backend, range(1), self.encoded.labels)
        self.grow = host_grower(backend, self.encoded, config, self.members)
        self.weights = backend.download(self.sample.weights)[0]
        if isinstance(config.pruning, CartPruning):
            self.weights = config.pruning.grown_weights(self.sample.keys, self.weights)

    def walk(self) -> Iterator[tuple[int, Residents]]:
        """Every node, with its rows. C4.5 shares out those that lack a value, as in a fit."""
        trees, draft = self.fitted.forest.trees, self.draft
        used = np.flatnonzero(self.weights)
        waiting = [(0, Residents(used, self.weights[used]))]
        while waiting:
            node, (rows, weights) = waiting.pop()
            yield node, Residents(rows, weights)
            if not draft.splits.n_branches[node]:
                continue
            branches = np.empty(len(rows), np.int64)
            slot = int(trees.child[node]) >> 1
            CpuBackend().run(find_branches, len(rows), trees, slot, self.data.X, rows, branches)
            known = int(weights[branches >= 0].sum())
            for branch in range(draft.splits.n_branches[node]):
                is_whole = branches == branch
                is_part = (branches == SPREAD) & is_whole.any()
                share = int(weights[is_whole].sum()) / max(known, 1)
                parts = np.maximum((weights * share + 0.5).astype(np.int64), 1)
                taken = np.where(is_part, parts, weights)[is_whole | is_part]
                child = int(draft.child[node]) + branch
                waiting.append((child, Residents(rows[is_whole | is_part], taken)))

    @cached_property
    def residents(self) -> dict[int, Residents]:
        """By node. Their sums must be those that the tree has."""
        found, y, stored = dict(self.walk()), self.data.y, self.draft.values
        sums = np.zeros((len(stored), self.fitted.width + (not self.fitted.classes)))
        for node, (rows, fixed) in found.items():
            weights = fixed * self.members.unit
            if self.fitted.classes:
                sums[node] = np.bincount(y[rows], weights, sums.shape[1])
            else:
                sums[node] = weights.sum(), weights @ (y[rows] - stored[node, MEAN])
        if self.fitted.classes and self.config.class_weights:
            sums *= stored[0] / np.maximum(sums[0], 1e-300)
        expected = stored if self.fitted.classes else stored[:, [NODE_WEIGHT, NODE_WEIGHT]] * [1, 0]
        scale = expected.sum(axis=1, keepdims=True) + TOLERANCE * expected[0].sum()
        if not self.fitted.classes:
            scale = scale * [1, np.ptp(y) + TOLERANCE * abs(y).max()]
        is_other = (abs(sums - expected) > TOLERANCE * scale).any(axis=1)
        if is_other.any():
            raise ValueError(
                "X, y and sample_weight are not the rows that the tree was fitted on: they give "
                f"node {is_other.argmax()} other counts or another mean. Pass all three as they "
                "were given to fit, and keep the model's settings."
            )
        return found

    def sample_of(self, node: int, residents: Residents) -> MemberSample:
        weights = np.zeros((1, len(self.weights)), np.int64)
        weights[0, residents.rows] = residents.weights
        keys = stream(self.sample.keys, NODE_STREAM)
        for branch in way_to(self.draft, node):
            keys = child_key(keys, branch)
        return self.sample._replace(weights=self.backend.upload(weights), root_keys=keys)

    @cached_property
    def node_weights(self) -> Array:
        return self.fitted.objective.weights(self.draft.values)

    def params_at(self, node: int) -> TreeParams:
        """Limits that are shares of the whole tree's weight stay so."""
        params, root = self.config.params, float(self.node_weights[0])
        return params._replace(
            unit=self.members.unit,
            max_depth=params.max_depth - len(way_to(self.draft, node)),
            min_weight_leaf=max(params.min_weight_leaf, params.min_share_leaf * root),
            min_share_leaf=0.0,
            min_gain=params.min_gain * root / float(self.node_weights[node]),
        )

    def stump(self, params: TreeParams, sample: MemberSample, column: int) -> Trees:
        """One split by that column, if it has any. Surrogates need the other columns too."""
        if params.missing == SURROGATES and params.max_surrogates:
            guide = np.array([1, 0, 0]), np.array([column, -1, -1], np.int32)
            return self.grow(params, sample._replace(guide=self.backend.upload(guide)))
        subset = FeatureSubset(sample.subset.n_columns, 1, first_column=column)
        return self.grow(params._replace(n_drawn=1), sample._replace(subset=subset))

    def best_split(self, node: int, column: int, has_surrogates: bool = True) -> Trees:
        residents = self.residents[node]
        if not len(residents.rows):
            raise ValueError(f"Node {node} has no training rows. Choose another.")
        params = without_gates(self.params_at(node))
        params = params if has_surrogates else params._replace(max_surrogates=0)
        return self.stump(params, self.sample_of(node, residents), column)

    def own_choice(self, node: int) -> int:
        """The column that wins the algorithm's own contest; -1 for none."""
        sample = self.sample_of(node, self.residents[node])
        sample = sample._replace(subset=FeatureSubset(self.data.X.shape[1], self.data.X.shape[1]))
        params = without_gates(self.params_at(node))
        trees = self.grow(params._replace(max_surrogates=0, n_drawn=sample.subset.size), sample)
        return int(trees.feature[0]) if trees.child[0] else -1

    def subtree(self, leaf: int, price: float) -> Trees:
        """Grown and pruned as the rest was. `price` is CART's, as a share of the root's risk."""
        params, pruning = self.params_at(leaf), self.config.pruning
        sample = self.sample_of(leaf, self.residents[leaf])
        if isinstance(pruning, C45Pruning):
            context = Context(self.backend, self.encoded, params, sample, self.grow, [])
            return pruning.grow_pruned(context)
        if not isinstance(pruning, CartPruning):
            return self.grow(params, sample)
        objective = self.fitted.objective
        root, own = risks_of(objective, self.draft.values[[0, leaf]], pruning.costs).tolist()
        grown = self.grow(params._replace(min_risk_share=pruning.cp * root / (own or 1.0)), sample)
        path = path_above(grown, objective, pruning.costs, lambda _: np.array([pruning.cp * root]))
        return repack(path.draft, path.trees, path.complexity > price * root * (1 + ROUNDING))

    def grown_below(self, node: int, price: float) -> Fitted:
        is_below = np.zeros(len(self.draft.child), np.bool_)
        is_below[node] = True
        for parent in np.flatnonzero(self.draft.splits.n_branches).tolist():
            first = self.draft.child[parent]
            is_below[first : first + self.draft.splits.n_branches[parent]] |= is_below[parent]
        leaves = np.flatnonzero(is_below & (self.draft.splits.n_branches == 0)).tolist()
        subtrees = {
            leaf: scored(self.fitted, self.subtree(leaf, price))
            for leaf in leaves
            if len(self.residents[leaf].rows) > 1
        }
        fitted, is_old = grafted(self.fitted, subtrees)
        if isinstance(pruning := self.config.pruning, ImpurityPruning):
            trees = fitted.forest.trees
            draft = unpack(trees)
            gains = np.where(is_old, np.inf, split_gains(draft, fitted.params))
            fitted = collapsed(
                fitted, is_old | pruning.kept_splits(trees, draft, gains, fitted.params)
            )
        return self.completed(fitted)

    def with_split(self, node: int, split: Draft, column: int, exact: list[float]) -> Fitted:
        """`exact` has values between which nothing is to be rounded."""
        return self.completed(grafted(self.fitted, {node: split})[0], column, exact)

    def landmarks_of(self, fitted: Fitted) -> Landmarks:
        return landmarks_of(self.backend, fitted.forest, self.data, self.encoded)

    def completed(
        self, fitted: Fitted, column: int = 0, exact: list[float] | None = None
    ) -> Fitted:
        rows = count_node_rows(
            CpuBackend(), fitted.forest, self.data, self.config, self.weights > 0
        )
        new = self.landmarks_of(fitted)
        marks = with_landmarks(fitted.landmarks or new, new, column, exact or [])
        return replace(fitted, node_rows=rows, landmarks=marks)
