"""How much worse a tree does on a row that borrows one value from another row."""

from typing import NamedTuple

from ..common.primitives import product
from ..layout import Array, Trees
from ..objectives.mean import MEAN
from .routing import Probe, descend
from .voting import find_shares, winner_of


class Trials(NamedTuple):
    """Pairs of a tree and one of its out-of-bag rows, each with a donor among those rows."""

    tree: Array  # (pairs,) int64
    row: Array
    donor: Array


class Part(NamedTuple):
    """The losses that one launch measures."""

    first_item: int
    first_feature: int  # feature -1 borrows nothing
    classifies: bool
    is_brier: bool
    truth: Array  # (rows,) float64, class numbers or targets
    shares: Array  # (items, classes) float64 scratch; no columns if a leaf's winner will do


class Shuffle(NamedTuple):
    """Some trees' out-of-bag rows, with one feature shuffled among them."""

    first_tree: int
    feature: int  # -1 borrows nothing
    classifies: bool
    donors: Array  # (trees, rows) int32; -1 for a row in the bag
    shares: Array  # (rows, classes or 1) float64 scratch


def brier_loss(shares: Array, truth: float) -> float:
    loss = 0.0
    for label in range(len(shares)):
        miss = shares[label] - (label == truth)
        loss += product(miss, miss)
    return loss


def add_shuffled_votes(row: int, trees: Trees, X: Array, shuffle: Shuffle, votes: Array) -> None:
    """votes (rows, classes or 1) float64, zeroed by the caller. One thread per row."""
    shares = shuffle.shares[row]
    for member in range(len(shuffle.donors)):
        if shuffle.donors[member, row] < 0:
            continue
        tree = shuffle.first_tree + member
        probe = Probe(X, row, shuffle.feature, shuffle.donors[member, row] + 0)  # in 64 bits
        node = descend(trees, tree, 0, probe)[0]
        if shuffle.classifies:
            find_shares(trees, tree, node, probe, shares)
        else:
            shares[0] = trees.values[trees.node_start[tree] + node, MEAN]
        for label in range(len(shares)):
            votes[row, label] += shares[label]


def measure_losses(
    item: int, trees: Trees, X: Array, trials: Trials, part: Part, losses: Array
) -> None:
    """One thread per feature and pair.

    losses  (features, pairs) float64  out  an error, or a squared one
    """
    place = part.first_item + item
    feature = place // losses.shape[1]
    pair = place % losses.shape[1]
    tree = trials.tree[pair]
    row = trials.row[pair]
    probe = Probe(X, row, part.first_feature + feature, trials.donor[pair])
    node = descend(trees, tree, 0, probe)[0]
    values = trees.values[trees.node_start[tree] + node]
    if part.shares.shape[1]:
        find_shares(trees, tree, node, probe, part.shares[item])
        if part.is_brier:
            losses[feature, pair] = brier_loss(part.shares[item], part.truth[row])
        else:
            losses[feature, pair] = winner_of(part.shares[item]) != part.truth[row]
    elif part.classifies:
        losses[feature, pair] = winner_of(values) != part.truth[row]
    else:
        losses[feature, pair] = (values[MEAN] - part.truth[row]) * (values[MEAN] - part.truth[row])
