"""rpart's cost-complexity pruning, with the price chosen on rows that a tree has not seen."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..kernels.layout import Array, Trees
from ..model.draft import Draft, levels_of, node_risks, parents_of, repack, unpack
from ..model.forest import Forest, join_trees
from ..model.voting import find_leaves
from .members import FOLD_STREAM, Draw, hashes, stream
from .plan import Context

CP_TABLE = np.dtype(
    [("cp", float), ("nsplit", int), ("rel_error", float), ("xerror", float), ("xstd", float)]
)


class Fold(NamedTuple):
    """Fixed-point weights of all rows."""

    training: Array
    held_out: Array


class Ladder(NamedTuple):
    """A batch of trees, and the price per split at which each node would stop splitting."""

    trees: Trees
    draft: Draft
    parents: Array
    risks: Array
    complexity: Array  # 0 for a leaf


def complexities(draft: Draft, parents: Array, risks: Array, floors: Array) -> Array:
    """rpart's single upward pass, which is close to, but not, weakest-link pruning."""
    levels, complexity = levels_of(draft), np.zeros(len(risks))
    leaf_risks, n_splits = risks.copy(), np.zeros(len(risks))
    for level in reversed(levels):
        nodes = level[draft.splits.n_branches[level] > 0]
        left = draft.child[nodes]
        left_is_weaker = complexity[left] < complexity[left + 1]
        children = np.stack([left + ~left_is_weaker, left + left_is_weaker])
        below, splits = leaf_risks[children], n_splits[children]
        for side in range(3):
            saving = (risks[nodes] - (below[0] + below[1])) / (splits[0] + splits[1] + 1)
            if side < 2:
                collapses = saving > complexity[children[side]]
                below[side, collapses], splits[side, collapses] = (
                    risks[children[side, collapses]],
                    0,
                )
        pays = saving > floors[draft.tree[nodes]]
        nodes = nodes[pays]
        complexity[nodes] = saving[pays]
        leaf_risks[nodes], n_splits[nodes] = below.sum(axis=0)[pays], splits.sum(axis=0)[pays] + 1
    for level in levels[1:]:
        complexity[level] = np.minimum(complexity[level], complexity[parents[level]])
    return complexity


def list_prices(ladder: Ladder, tree: int, cp: float) -> Array:
    """One tree's cp table, in units of risk, with nothing validated yet."""
    nodes = np.arange(*ladder.trees.node_start[tree : tree + 2])
    risk, nodes = ladder.risks[nodes[0]], nodes[ladder.complexity[nodes] > 0]
    left = ladder.draft.child[nodes]
    savings = ladder.risks[nodes] - (ladder.risks[left] + ladder.risks[left + 1])
    prices, step = np.unique(-ladder.complexity[nodes], return_inverse=True)
    table = np.zeros(len(prices) + 1, CP_TABLE)
    table["cp"], table["xerror"], table["xstd"] = [*-prices, cp * risk], np.nan, np.nan
    table["nsplit"][1:] = np.cumsum(np.bincount(step))
    table["rel_error"] = risk - np.cumsum([0.0, *np.bincount(step, savings)])
    return table


def held_out_losses(context: Context, ladder: Ladder, tree: int, fold: Fold, cuts: Array) -> Array:
    """(2, cuts): the sums of the rows' losses and of their squares, with the tree cut at each."""
    backend, table, rows = context.backend, context.table, np.flatnonzero(fold.held_out)
    own, picks = Forest(ladder.trees).part(tree, tree + 1), backend.xp.asarray(rows)
    base, end = ladder.trees.node_start[tree : tree + 2]
    nodes = backend.download(find_leaves(backend, own, table.X[picks]))[:, 0]
    classifies, values = context.recipe.n_classes > 0, ladder.draft.values[base:end]
    truth = backend.download((table.labels if classifies else table.target)[picks])
    answers, weights = values.argmax(axis=1) if classifies else values[:, 1], fold.held_out[rows]
    # A node answers for its rows from the first cut that spares its parent's split.
    opens_at = np.searchsorted(-cuts, -ladder.complexity[base:end], side="right")
    changes, until = np.zeros((2, len(cuts) + 1)), np.full(len(rows), len(cuts))
    while len(nodes):
        parents = own.trees.parent[nodes]
        since = np.where(parents >= 0, opens_at[parents], 0)
        losses = answers[nodes] != truth if classifies else (answers[nodes] - truth) ** 2
        for power, change in enumerate(changes, 1):
            amounts = weights * context.recipe.unit * losses**power * (since < until)
            change += np.bincount(since, amounts, len(change)) - np.bincount(
                until, amounts, len(change)
            )
        goes_on = parents >= 0
        nodes, until, truth, weights = (own[goes_on] for own in (parents, since, truth, weights))
    return np.cumsum(changes, axis=1)[:, :-1]


@dataclass(frozen=True)
class CartPruning:
    cp: float
    rule: str | None  # "1se", "min", "holdout" or None
    n_folds: int
    given_folds: tuple[tuple[Array, Array], ...]  # training and held-out rows, in place of n_folds
    validation_fraction: float
    row_weight: float  # of an average row, so that the weights' scale cannot change the error bars

    @property
    def trees_per_member(self) -> int:
        return 1 + (len(self.given_folds) or self.n_folds) * (self.rule in ("1se", "min"))

    def make_folds(self, key: Array, weights: Array) -> list[Fold]:
        """All copies of a drawn row share a fold, or they would vouch for each other."""
        rows = np.flatnonzero(weights)
        if self.rule is None or len(rows) < 2:
            return []
        if self.given_folds and self.rule != "holdout":
            masks = [
                [np.bincount(part, minlength=len(weights)) > 0 for part in pair]
                for pair in self.given_folds
            ]
            folds = [Fold(weights * training, weights * held_out) for training, held_out in masks]
            return [fold for fold in folds if fold.training.any() and fold.held_out.any()]
        places = np.argsort(np.argsort(hashes(stream(key, FOLD_STREAM), len(rows))[0]))
        number, n_folds = np.full(len(weights), -1), min(self.n_folds, len(rows))
        number[rows] = places % n_folds
        if self.rule == "holdout":
            n_held = min(max(1, round(self.validation_fraction * len(rows))), len(rows) - 1)
            number[rows], n_folds = places >= n_held, 1
        return [
            Fold(weights * (number != own), weights * (number == own)) for own in range(n_folds)
        ]

    def grow_ladder(self, context: Context, weights: list[list[Array]]) -> tuple[Ladder, Array]:
        """Grow all members' trees at once. Also returns each one's share of the rows' weight."""
        counts = [len(own) for own in weights]
        shares = np.array([own.sum() / member[0].sum() for member in weights for own in member])
        stacked = context.backend.xp.asarray(
            np.stack([own for member in weights for own in member])
        )
        draw = Draw(np.repeat(context.draw.keys, counts), stacked, context.draw.n_offered)
        # A node whose whole risk is below the price of a split need not be searched.
        trees = context.grow(
            context.recipe._replace(min_risk_share=self.cp * float(shares.min())), draw
        )
        draft = unpack(trees)
        parents, risks = parents_of(draft), node_risks(draft, context.recipe.n_classes > 0)
        first_roots = trees.node_start[np.cumsum([0, *counts[:-1]])]
        floors = self.cp * np.repeat(risks[first_roots], counts) * shares
        return Ladder(
            trees, draft, parents, risks, complexities(draft, parents, risks, floors)
        ), shares

    def choose_row(self, table: Array) -> int:
        if np.isnan(table["xerror"][0]):
            return len(table) - 1
        best = table[table["xerror"].argmin()]
        return int(
            (table["xerror"] <= best["xerror"] + best["xstd"] * (self.rule == "1se")).argmax()
        )

    def grow_pruned(self, context: Context) -> Trees:
        keys, weights = context.draw.keys, context.backend.download(context.draw.weights)
        all_folds = [self.make_folds(keys[i : i + 1], own) for i, own in enumerate(weights)]
        holds_out = self.rule == "holdout"
        training = [
            [own] * (not (holds_out and folds)) + [fold.training for fold in folds]
            for own, folds in zip(weights, all_folds, strict=True)
        ]
        ladder, shares = self.grow_ladder(context, training)
        prices, finals, end = np.full(len(shares), np.inf), [], 0
        for own, folds in zip(training, all_folds, strict=True):
            final, end = end, end + len(own)
            table = list_prices(ladder, final, self.cp)
            if folds:
                roots = np.sqrt(table["cp"])
                cuts = np.append(10 * table["cp"][0], roots[1:] * roots[:-1])
                losses, squares = sum(  # type: ignore[misc]
                    held_out_losses(context, ladder, tree, fold, cuts * shares[tree])
                    for tree, fold in enumerate(folds, end - len(folds))
                )
                held = sum(int(fold.held_out.sum()) for fold in folds)
                spread = np.sqrt(
                    np.maximum(squares - losses * losses / (held * context.recipe.unit), 0.0)
                    * self.row_weight
                )
                table["xerror"], table["xstd"] = np.stack([losses, spread]) * (own[0].sum() / held)
            prices[final] = table["cp"][self.choose_row(table)]
            risk = table["rel_error"][0]
            for name in ("cp", "rel_error", "xerror", "xstd"):
                table[name] /= risk or 1.0
            finals.append(final)
            context.notes.append(table)
        pruned = Forest(
            repack(ladder.draft, ladder.trees, ladder.complexity > prices[ladder.draft.tree])
        )
        return join_trees(pruned.part(final, final + 1).trees for final in finals).trees
