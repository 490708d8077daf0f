"""Score a long list of one node's cuts, in loops that vectorise."""

from typing import Any, NamedTuple

import numpy as np

from ..common.primitives import bits_of, lowest_bit, outlined
from ..layout import NO_SPLIT, ROWS, WEIGHT, Array, Span
from ..objectives.interface import objective
from ..splitters.limits import Limits, both_reach
from .intrinsics import count_as_float, equal_of_eight

ROUND = 8  # loops run to a multiple of this, so that they have no slow remainder
AHEAD = 24  # rows
WINDOW = 256  # cuts whose terms stay in the first cache


class NodeSums(NamedTuple):
    tree: int
    key: Any
    first: int
    end: int
    totals: Array
    weight: float
    limits: Limits


class BestCut(NamedTuple):
    gain: float
    place: int  # among the features searched
    low: int
    high: int
    missing_left: int
    lead: float


class Cuts(NamedTuple):
    """A list of cuts."""

    left: Array  # (columns + 1, cuts) int32 or int64, sums on the left; the last row is zeros
    scores: Array  # (cuts,) int64, their gains' bits, which order as the gains do
    terms: Array  # (3, WINDOW) float64, of each cut: its left and right terms, and left weight
    columns: Array  # (columns + 1,) int64, those that this node needs
    best_left: Array  # (columns,) int64, of the best cut so far


def new_cuts(n_columns: int, n_cuts: int, dtype: Any) -> Cuts:
    return Cuts(
        left=np.zeros((n_columns + 1, n_cuts + 2 * ROUND), dtype),
        scores=np.zeros(n_cuts + 2 * ROUND, np.int64),
        terms=np.zeros((3, WINDOW + ROUND)),
        columns=np.zeros(n_columns + 1, np.int64),
        best_left=np.zeros(n_columns, np.int64),
    )


def list_scored(node: NodeSums, columns: Array) -> int:
    """List the columns that have terms to score, and return their count."""
    low, high = objective.term_columns(len(node.totals))
    n_scored = 0
    for column in range(low, high):
        columns[np.uint64(n_scored)] = column
        n_scored += node.totals[np.uint64(column)] > 0 or objective.n_amounts > 0
    return n_scored


class Pair(NamedTuple):
    """Two classes, or one amount: what a pass over the cuts adds to their terms."""

    first: Array
    second: Array
    first_total: float
    second_total: float


def pair_at(node: NodeSums, scored: Array, place: int, left: Array, start: int) -> Pair:
    first = np.uint64(scored[np.uint64(place)])
    has_second = place + 1 < len(scored)
    second = np.uint64(scored[np.uint64(place + 1)] if has_second else len(node.totals))
    second_total = float(node.totals[second]) if has_second else 0.0
    return Pair(left[first][start:], left[second][start:], float(node.totals[first]), second_total)


def add_terms(pair: Pair, terms: Array, count: int, is_first: bool) -> None:
    for i in range(count):
        cell = count_as_float(pair.first[i])
        left, right = objective.term(cell), objective.term(pair.first_total - cell)
        if not is_first:
            left, right, cell = terms[0, i] + left, terms[1, i] + right, terms[2, i] + cell
        if not objective.n_amounts:
            other = count_as_float(pair.second[i])
            left += objective.term(other)
            right += objective.term(pair.second_total - other)
            terms[2, i] = cell + other
        terms[0, i], terms[1, i] = left, right


def score_window(node: NodeSums, scored: Array, cuts: Cuts, start: int, count: int) -> None:
    terms = cuts.terms
    scores = cuts.scores[start:]
    weights = cuts.left[WEIGHT][start:]
    weight = node.weight
    least = node.limits.weight
    n_together = 1 if objective.n_amounts else 2
    add_terms(pair_at(node, scored, 0, cuts.left, start), terms, count, True)
    for place in range(n_together, len(scored), n_together):
        add_terms(pair_at(node, scored, place, cuts.left, start), terms, count, False)
    whole_terms = 0.0
    for column in scored:
        whole_terms += objective.term(float(node.totals[np.uint64(column)]))
    purity = objective.purity(whole_terms, weight)
    for i in range(count):
        on_left = count_as_float(weights[i]) if objective.n_amounts else terms[2, i]
        gain = objective.pair_gain(purity, terms[0, i], on_left, terms[1, i], weight - on_left)
        scores[i] = bits_of(gain if both_reach(on_left, weight - on_left, least) else NO_SPLIT)


@outlined
def score_cuts(node: NodeSums, scored: Array, cuts: Cuts, span: Span) -> None:
    count = span.end - span.first
    padded = (count + ROUND - 1) & -ROUND
    for start in range(0, padded, WINDOW):
        score_window(node, scored, cuts, span.first + start, min(WINDOW, padded - start))
    scores = cuts.scores[span.first :]
    if node.limits.rows > 1.0:
        rows = cuts.left[ROWS][span.first :]
        n_rows, least = node.end - node.first, int(node.limits.rows)
        for i in range(padded):
            fits = both_reach(rows[i], n_rows - rows[i], least)
            scores[i] = scores[i] if fits else bits_of(NO_SPLIT)
    for i in range(ROUND):
        scores[np.uint64(count + i)] = bits_of(NO_SPLIT)


def top_score(scores: Array, count: int) -> int:
    """As its bits."""
    top = bits_of(NO_SPLIT)
    for i in range((count + ROUND - 1) & -ROUND):
        top = max(top, scores[i])
    return top


def first_with(scores: Array, score: int, first: int, end: int) -> int:
    """`end` if there is none."""
    for place in range(first, end, ROUND):
        found = equal_of_eight(scores, place, score)
        if found:
            return min(place + lowest_bit(found), end)
    return end


def weight_left(cuts: Cuts, scored: Array, place: int) -> int:
    if objective.n_amounts:
        return np.int64(cuts.left[WEIGHT, np.uint64(place)])  # type: ignore[return-value]
    weight = 0
    for column in scored:
        weight += cuts.left[np.uint64(column), np.uint64(place)]
    return weight


def keep_left(node: NodeSums, cuts: Cuts, scored: Array, place: int) -> float:
    """Note the sums of a new best cut. Returns by how much its left side is the heavier."""
    for column in scored:
        cuts.best_left[np.uint64(column)] = cuts.left[np.uint64(column), np.uint64(place)]
    left = float(weight_left(cuts, scored, place))
    return left - (node.weight - left)


def lead_for(rows: Array, end: int) -> int:
    """How far ahead of the row at hand to fetch codes, without passing the last of all rows."""
    return AHEAD * (end + AHEAD <= len(rows))
