"""rpart's cost-complexity pruning, with the price chosen on rows that a tree has not seen."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..kernels.layout import Array, Trees
from ..kernels.objectives.criteria import objective_of
from ..model.draft import repack
from ..model.forest import Forest, join_trees
from ..model.voting import find_leaves
from .cart_growth import CartGrower
from .cart_path import in_shares, list_prices, path_above
from .config import Context
from .costs import Priors
from .members import FOLD_STREAM, hashes, stream


class Fold(NamedTuple):
    """Fixed-point weights of all rows."""

    training: Array
    held_out: Array


def held_out_losses(
    context: Context,
    tree: Forest,
    complexity: Array,
    fold: Fold,
    cuts: Array,
    priors: Priors | None,
) -> Array:
    """(2, cuts): the sums of the rows' losses and of their squares, with the tree cut at each."""
    backend = context.backend
    encoded = context.encoded
    rows = np.flatnonzero(fold.held_out)
    picks = backend.xp.asarray(rows)
    nodes = backend.download(find_leaves(backend, tree, encoded.X[picks]))[:, 0]
    objective = objective_of(context.params)
    values = tree.trees.values.astype(np.float64)
    truth = backend.download((encoded.target if len(encoded.target) else encoded.labels)[picks])
    answers = objective.predictions(values)
    if priors:
        answers = (values[:, :, None] * priors.costs).sum(axis=1).argmin(axis=1)
    weights = fold.held_out[rows]
    # A node answers for its rows from the first cut that spares its parent's split.
    opens_at = np.searchsorted(-cuts, -complexity, side="right")
    changes = np.zeros((2, len(cuts) + 1))
    until = np.full(len(rows), len(cuts))
    while len(nodes):
        parents = tree.trees.parent[nodes]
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
        nodes, until, truth, weights = (part[goes_on] for part in (parents, since, truth, weights))
    return np.cumsum(changes, axis=1)[:, :-1]


@dataclass(frozen=True)
class CartPruning:
    cp: float
    method: str | None  # "1se", "min", "holdout", "oob" or None
    n_folds: int
    given_folds: tuple[tuple[Array, Array], ...]  # training and held-out rows, in place of n_folds
    validation_fraction: float
    row_weight: float  # of an average row, so that the weights' scale cannot change the error bars
    priors: Priors | None = None
    only_marks: bool = False  # a lone tree stays whole, and a note tells which splits to keep

    @property
    def trees_per_member(self) -> int:
        return 1 + (len(self.given_folds) or self.n_folds) * (self.method in ("1se", "min"))

    @property
    def needs_left_out(self) -> bool:
        return self.method == "oob"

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
        rows = rows[np.argsort(hashes(stream(key, FOLD_STREAM), len(rows))[0])]
        places = np.arange(len(rows))
        number = np.full(len(weights), -1)
        n_folds = min(self.n_folds, len(rows))
        number[rows] = places % n_folds
        if self.method == "holdout":
            n_held = min(max(1, round(self.validation_fraction * len(rows))), len(rows) - 1)
            number[rows] = places >= n_held
            n_folds = 1
        return [
            Fold(weights * (number != fold), weights * (number == fold)) for fold in range(n_folds)
        ]

    def grown_weights(self, key: Array, weights: Array) -> Array:
        """Those of the rows that the final tree grows on."""
        folds = self.make_folds(key, weights) if self.method == "holdout" else []
        return folds[0].training if folds else weights

    def choose_row(self, table: Array) -> int:
        if np.isnan(table["xerror"][0]):
            return len(table) - 1
        best = table[table["xerror"].argmin()]
        return int(
            (table["xerror"] <= best["xerror"] + best["xstd"] * (self.method == "1se")).argmax()
        )

    def member_folds(self, context: Context, weights: Array) -> list[list[Fold]]:
        if self.method == "oob":
            pairs = zip(weights, context.backend.download(context.sample.left_out), strict=True)
            return [[Fold(*pair)] if pair[1].any() else [] for pair in pairs]
        keys = context.sample.keys
        return [self.make_folds(keys[i : i + 1], drawn) for i, drawn in enumerate(weights)]

    def validate(self, table: Array, losses: Array, held: float, weight: float) -> None:
        """Fill in the errors. `losses` is as from `held_out_losses`; weights are the user's."""
        total, squares = losses
        spread = np.sqrt(np.maximum(squares - total * total / held, 0.0) * self.row_weight)
        table["xerror"], table["xstd"] = np.stack([total, spread]) * (weight / held)

    def grow_pruned(self, context: Context) -> Trees:
        """Each member has a final tree, followed by its folds' unless it is validated itself."""
        params = context.params
        weights = context.backend.download(context.sample.weights)
        all_folds = self.member_folds(context, weights)
        is_alone = self.method in ("holdout", "oob")
        training = [
            [drawn] * (not (is_alone and folds)) + [fold.training for fold in folds]
            for drawn, folds in zip(weights, all_folds, strict=True)
        ]
        counts = [len(member) for member in training]
        starts = np.cumsum([0, *counts])
        finals = starts[:-1]
        shares = np.array([tree.sum() / member[0].sum() for member in training for tree in member])
        # A node whose whole risk is below the price of a split need not be searched.
        params = params._replace(min_risk_share=self.cp * float(shares.min()))
        keeps_most = self.cp == 0 and self.method is None
        grower = CartGrower(context, params, training, not keeps_most, self.priors is not None)
        path = path_above(
            grower.grow(),
            objective_of(params),
            self.costs,
            lambda risks: self.cp * np.repeat(risks[finals], counts) * shares,
        )
        is_validated = np.full(len(shares), any(all_folds))
        is_validated[finals] &= is_alone
        validated = grower.for_held_out_rows(path.trees, is_validated)
        prices = np.full(len(shares), np.inf)
        for (final, end), member, folds in zip(pairwise(starts), training, all_folds, strict=True):
            table = list_prices(path, final, self.cp)
            if folds:
                roots = np.sqrt(table["cp"])
                cuts = np.append(10 * table["cp"][0], roots[1:] * roots[:-1])
                losses = sum(
                    held_out_losses(
                        context,
                        validated[tree],
                        path.complexity[slice(*path.trees.node_start[tree : tree + 2])],
                        fold,
                        cuts * shares[tree],
                        self.priors,
                    )
                    for tree, fold in enumerate(folds, end - len(folds))
                )
                held = sum(fold.held_out.sum().item() for fold in folds)
                self.validate(table, losses, held * params.unit, member[0].sum() * params.unit)
            prices[final] = table["cp"][self.choose_row(table)]
            context.notes.append(in_shares(table))
        stays_split = path.complexity > prices[path.draft.tree]
        if self.only_marks:
            context.notes.append(stays_split[: path.trees.node_start[1]])
        pruned = Forest(
            path.trees if self.only_marks else repack(path.draft, path.trees, stays_split)
        )
        trees = join_trees(pruned.part(final, final + 1).trees for final in finals).trees
        return grower.with_surrogates(trees, finals, is_for_new_rows=True)
