"""How much worse a tree does on a row that borrows one value from another row."""

from typing import Any, NamedTuple

import numpy as np

from ..common.maths import count_below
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


class Tests(NamedTuple):
    """Pairs of a tree and a feature that it reads. Each takes all that tree's trials."""

    start: Array  # (tests + 1,) int64, of its losses
    first_trial: Array  # (tests,) int64
    feature: Array  # (tests,) int64; -1 borrows nothing


class Judge(NamedTuple):
    classifies: bool
    picks_winner: bool  # a tree gives its whole vote to one class
    truth: Array  # (rows,) float64, class numbers or targets
    steps: Array  # (rows,) float64: to a loss of 1, by the row's weight
    shares: Array  # (losses, classes or 1) float64 scratch


class Shuffle(NamedTuple):
    """Some trees' out-of-bag rows, with one feature shuffled among them."""

    first_tree: int
    feature: int  # -1 borrows nothing
    classifies: bool
    picks_winner: bool
    donors: Array  # (trees, rows) int32; -1 for a row in the bag
    shares: Array  # (rows, classes or 1) float64 scratch


def brier_loss(shares: Array, truth: float) -> float:
    loss = 0.0
    for label in range(len(shares)):
        miss = shares[label] - (label == truth)
        loss += product(miss, miss)
    return loss


def find_vote(trees: Trees, tree: int, probe: Probe, rule: Any, vote: Array) -> None:
    """As the model counts it. `rule` is a `Judge` or a `Shuffle`."""
    node = descend(trees, tree, 0, probe)[0]
    if not rule.classifies:
        vote[0] = trees.values[trees.node_start[tree] + node, MEAN]
        return
    find_shares(trees, tree, node, probe, vote)
    winner = winner_of(vote)
    for label in range(len(vote) * rule.picks_winner):
        vote[label] = label == winner


def add_shuffled_votes(row: int, trees: Trees, X: Array, shuffle: Shuffle, votes: Array) -> None:
    """votes (rows, classes or 1) float64, zeroed by the caller. One thread per row."""
    vote = shuffle.shares[row]
    for member in range(len(shuffle.donors)):
        if shuffle.donors[member, row] < 0:
            continue
        probe = Probe(X, row, shuffle.feature, shuffle.donors[member, row] + 0)  # in 64 bits
        find_vote(trees, shuffle.first_tree + member, probe, shuffle, vote)
        for label in range(len(vote)):
            votes[row, label] += vote[label]


def measure_losses(
    item: int, trees: Trees, X: Array, listed: tuple[Trials, Tests], judge: Judge, out: Array
) -> None:
    """out (losses,) int64: squared errors, in steps. One thread per test and trial."""
    trials, tests = listed
    test = count_below(tests.start, 0, len(tests.start), item + 1) - 1
    trial = tests.first_trial[test] + item - tests.start[test]
    row = trials.row[trial]
    vote, truth = judge.shares[item], judge.truth[row]
    probe = Probe(X, row, tests.feature[test], trials.donor[trial])
    find_vote(trees, trials.tree[trial], probe, judge, vote)
    miss = vote[0] - truth
    loss = brier_loss(vote, truth) if judge.classifies else miss * miss
    out[item] = np.int64(product(loss, judge.steps[row]) + 0.5)
