"""rpart's cost-complexity pruning, with the price chosen on rows that a tree has not seen."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..kernels.layout import Array, Trees
from ..kernels.objectives.criteria import objective_of
from ..kernels.objectives.interface import Objective
from ..model.draft import Draft, layers_of, parents_of, repack, unpack
from ..model.fitted import Fitted
from ..model.forest import Forest, join_trees
from ..model.voting import find_leaves
from .config import Context
from .costs import Priors
from .members import FOLD_STREAM, MemberSample, hashes, stream

ROUNDING = 1e-9  # so that a price read from the table prunes its own splits
CP_TABLE = np.dtype(
    [("cp", float), ("nsplit", int), ("rel_error", float), ("xerror", float), ("xstd", float)]
)


class Fold(NamedTuple):
    """Fixed-point weights of all rows."""

    training: Array
    held_out: Array


class PruningPath(NamedTuple):
    """A batch of trees, and the price per split at which each node would stop splitting."""

    trees: Trees
    draft: Draft
    parents: Array
    risks: Array
    complexity: Array  # 0 for a leaf


def risks_of(objective: Objective, values: Array, costs: Array) -> Array:
    """`costs` is as in `Classes`."""
    return (
        objective.risks(values)
        if costs is None
        else (values[:, :, None] * costs).sum(axis=1).min(axis=1)
    )


def complexities(draft: Draft, parents: Array, risks: Array, floors: Array) -> Array:
    """rpart's single upward pass, which is close to, but not, weakest-link pruning."""
    layers = layers_of(draft)
    complexity = np.zeros(len(risks))
    leaf_risks = risks.copy()
    n_splits = np.zeros(len(risks))
    for layer in reversed(layers):
        nodes = layer[draft.splits.n_branches[layer] > 0]
        left = draft.child[nodes]
        left_is_weaker = complexity[left] < complexity[left + 1]
        children = np.stack([left + ~left_is_weaker, left + left_is_weaker])
        below = leaf_risks[children]
        splits = n_splits[children]
        for side in range(3):
            saving = (risks[nodes] - (below[0] + below[1])) / (splits[0] + splits[1] + 1)
            if side < 2:
                collapses = saving > complexity[children[side]]
                below[side, collapses] = risks[children[side, collapses]]
                splits[side, collapses] = 0
        pays = saving > floors[draft.tree[nodes]]
        nodes = nodes[pays]
        complexity[nodes] = saving[pays]
        leaf_risks[nodes] = below.sum(axis=0)[pays]
        n_splits[nodes] = splits.sum(axis=0)[pays] + 1
    for layer in layers[1:]:
        complexity[layer] = np.minimum(complexity[layer], complexity[parents[layer]])
    return complexity


def pruned_at(fitted: Fitted, cp: float) -> Fitted:
    """A lone tree without the splits that save no more than that share of the root's risk."""
    trees = fitted.forest.trees
    draft = unpack(trees)
    risks = risks_of(fitted.objective, draft.values, fitted.classes and fitted.classes.costs)
    parents = parents_of(draft)
    stays_split = complexities(draft, parents, risks, np.zeros(1)) > cp * risks[0] * (1 + ROUNDING)
    rows = (
        None if fitted.node_rows is None else fitted.node_rows[(parents < 0) | stays_split[parents]]
    )
    return replace(fitted, members=Forest(repack(draft, trees, stays_split)), node_rows=rows)


def list_prices(path: PruningPath, tree: int, cp: float) -> Array:
    """One tree's cp table, in units of risk, with nothing validated yet."""
    nodes = np.arange(*path.trees.node_start[tree : tree + 2])
    risk = path.risks[nodes[0]]
    nodes = nodes[path.complexity[nodes] > 0]
    left = path.draft.child[nodes]
    savings = path.risks[nodes] - (path.risks[left] + path.risks[left + 1])
    prices, step = np.unique(-path.complexity[nodes], return_inverse=True)
    table = np.zeros(len(prices) + 1, CP_TABLE)
    table["cp"] = [*-prices, cp * risk]
    table["xerror"] = np.nan
    table["xstd"] = np.nan
    table["nsplit"][1:] = np.cumsum(np.bincount(step))
    table["rel_error"] = risk - np.cumsum([0.0, *np.bincount(step, savings)])
    return table


def held_out_losses(
    context: Context, path: PruningPath, tree: int, fold: Fold, cuts: Array, priors: Priors | None
) -> Array:
    """(2, cuts): the sums of the rows' losses and of their squares, with the tree cut at each."""
    backend = context.backend
    encoded = context.encoded
    rows = np.flatnonzero(fold.held_out)
    own = Forest(path.trees).part(tree, tree + 1)
    picks = backend.xp.asarray(rows)
    base, end = path.trees.node_start[tree : tree + 2]
    nodes = backend.download(find_leaves(backend, own, encoded.X[picks]))[:, 0]
    objective = objective_of(context.params)
    values = path.draft.values[base:end]
    truth = backend.download((encoded.target if len(encoded.target) else encoded.labels)[picks])
    answers = objective.predictions(values)
    if priors:
        answers = (values[:, :, None] * priors.costs).sum(axis=1).argmin(axis=1)
    weights = fold.held_out[rows]
    # A node answers for its rows from the first cut that spares its parent's split.
    opens_at = np.searchsorted(-cuts, -path.complexity[base:end], side="right")
    changes = np.zeros((2, len(cuts) + 1))
    until = np.full(len(rows), len(cuts))
    while len(nodes):
        parents = own.trees.parent[nodes]
        since = np.where(parents >= 0, opens_at[parents], 0)
        if priors:
            losses = priors.factors[truth] * priors.costs[truth, answers[nodes]]
        else:
            losses = objective.losses(answers[nodes], truth)
        for power, change in enumerate(changes, 1):
            amounts = weights * context.params.unit * losses**power * (since < until)
            change += np.bincount(since, amounts, len(change)) - np.bincount(
                until, amounts, len(change)
            )
        goes_on = parents >= 0
        nodes, until, truth, weights = (own[goes_on] for own in (parents, since, truth, weights))
    return np.cumsum(changes, axis=1)[:, :-1]


@dataclass(frozen=True)
class CartPruning:
    cp: float
    method: str | None  # "1se", "min", "holdout" or None
    n_folds: int
    given_folds: tuple[tuple[Array, Array], ...]  # training and held-out rows, in place of n_folds
    validation_fraction: float
    row_weight: float  # of an average row, so that the weights' scale cannot change the error bars
    priors: Priors | None = None

    @property
    def trees_per_member(self) -> int:
        return 1 + (len(self.given_folds) or self.n_folds) * (self.method in ("1se", "min"))

    @property
    def costs(self) -> Array:
        return self.priors and self.priors.costs

    def make_folds(self, key: Array, weights: Array) -> list[Fold]:
        """All copies of a drawn row share a fold, or they would vouch for each other."""
        rows = np.flatnonzero(weights)
        if self.method is None or len(rows) < 2:
            return []
        if self.given_folds and self.method != "holdout":
            masks = [
                [np.bincount(part, minlength=len(weights)) > 0 for part in pair]
                for pair in self.given_folds
            ]
            folds = [Fold(weights * training, weights * held_out) for training, held_out in masks]
            return [fold for fold in folds if fold.training.any() and fold.held_out.any()]
        places = np.argsort(np.argsort(hashes(stream(key, FOLD_STREAM), len(rows))[0]))
        number = np.full(len(weights), -1)
        n_folds = min(self.n_folds, len(rows))
        number[rows] = places % n_folds
        if self.method == "holdout":
            n_held = min(max(1, round(self.validation_fraction * len(rows))), len(rows) - 1)
            number[rows] = places >= n_held
            n_folds = 1
        return [
            Fold(weights * (number != own), weights * (number == own)) for own in range(n_folds)
        ]

    def grown_weights(self, key: Array, weights: Array) -> Array:
        """Those of the rows that the final tree grows on."""
        folds = self.make_folds(key, weights) if self.method == "holdout" else []
        return folds[0].training if folds else weights

    def grow_path(self, context: Context, weights: list[list[Array]]) -> tuple[PruningPath, Array]:
        """Grow all members' trees at once. Also returns each one's share of the rows' weight."""
        counts = [len(own) for own in weights]
        shares = np.array([own.sum() / member[0].sum() for member in weights for own in member])
        stacked = context.backend.xp.asarray(
            np.stack([own for member in weights for own in member])
        )
        finals = np.cumsum([0, *counts[:-1]])
        complete = np.tile(context.backend.download(context.encoded.complete), (len(shares), 1))
        complete[finals] = False
        keys = np.repeat(context.sample.keys, counts)
        sample = MemberSample(
            keys, stacked, context.sample.subset, complete=context.backend.upload(complete)
        )
        # A node whose whole risk is below the price of a split need not be searched.
        trees = context.grow(
            context.params._replace(min_risk_share=self.cp * float(shares.min())), sample
        )
        draft = unpack(trees)
        parents = parents_of(draft)
        risks = risks_of(objective_of(context.params), draft.values, self.costs)
        first_roots = trees.node_start[finals]
        floors = self.cp * np.repeat(risks[first_roots], counts) * shares
        return PruningPath(
            trees, draft, parents, risks, complexities(draft, parents, risks, floors)
        ), shares

    def choose_row(self, table: Array) -> int:
        if np.isnan(table["xerror"][0]):
            return len(table) - 1
        best = table[table["xerror"].argmin()]
        return int(
            (table["xerror"] <= best["xerror"] + best["xstd"] * (self.method == "1se")).argmax()
        )

    def grow_pruned(self, context: Context) -> Trees:
        keys = context.sample.keys
        weights = context.backend.download(context.sample.weights)
        all_folds = [self.make_folds(keys[i : i + 1], own) for i, own in enumerate(weights)]
        holds_out = self.method == "holdout"
        training = [
            [own] * (not (holds_out and folds)) + [fold.training for fold in folds]
            for own, folds in zip(weights, all_folds, strict=True)
        ]
        path, shares = self.grow_path(context, training)
        prices = np.full(len(shares), np.inf)
        finals = []
        end = 0
        for own, folds in zip(training, all_folds, strict=True):
            final = end
            end = end + len(own)
            table = list_prices(path, final, self.cp)
            if folds:
                roots = np.sqrt(table["cp"])
                cuts = np.append(10 * table["cp"][0], roots[1:] * roots[:-1])
                losses, squares = sum(  # type: ignore[misc]
                    held_out_losses(context, path, tree, fold, cuts * shares[tree], self.priors)
                    for tree, fold in enumerate(folds, end - len(folds))
                )
                held = sum(int(fold.held_out.sum()) for fold in folds)
                spread = np.sqrt(
                    np.maximum(squares - losses * losses / (held * context.params.unit), 0.0)
                    * self.row_weight
                )
                table["xerror"], table["xstd"] = np.stack([losses, spread]) * (own[0].sum() / held)
            prices[final] = table["cp"][self.choose_row(table)]
            risk = table["rel_error"][0]
            for name in ("cp", "rel_error", "xerror", "xstd"):
                table[name] /= risk or 1.0
            finals.append(final)
            context.notes.append(table)
        pruned = Forest(repack(path.draft, path.trees, path.complexity > prices[path.draft.tree]))
        return join_trees(pruned.part(final, final + 1).trees for final in finals).trees
