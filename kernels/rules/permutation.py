"""How much worse a tree does on a row that borrows one value from another row."""

from typing import NamedTuple

from ..layout import Array, Trees
from .routing import Probe, descend
from .voting import find_shares, winner_of


class Trials(NamedTuple):
    """Pairs of a tree and one of its out-of-bag rows, each with a donor among those rows."""

    tree: Array  # (pairs,) int64
    row: Array
    donor: Array


def measure_losses(
    item: int,
    trees: Trees,
    X: Array,
    y: Array,
    trials: Trials,
    first_feature: int,
    scratch: Array,
    losses: Array,
) -> None:
    """One thread per feature and pair. Feature -1 borrows nothing.

    y        (rows,) float64                       in   class numbers or targets
    scratch  (features * pairs, classes) float64        no columns for regression
    losses   (features, pairs) float64             out  an error, or a squared one
    """
    feature, pair = item // losses.shape[1], item % losses.shape[1]
    tree, row = trials.tree[pair], trials.row[pair]
    probe = Probe(X, row, first_feature + feature, trials.donor[pair])
    node = descend(trees, tree, 0, probe)[0]
    if scratch.shape[1]:
        find_shares(trees, tree, node, probe, scratch[item])
        losses[feature, pair] = winner_of(scratch[item]) != y[row]
    else:
        miss = trees.values[trees.node_start[tree] + node, 1] - y[row]
        losses[feature, pair] = miss * miss
