"""Read the rows that share a query row's leaves: their quantiles, or the nearest of them."""

from typing import Any, NamedTuple

import numpy as np

from ..common.maths import count_below
from ..common.primitives import prefetch, product
from ..layout import Array, Span

ALL_VOTES = 2**31 - 1  # in fixed point
ROUND = 64  # lists are padded to a multiple of this, so that their loops have no slow remainder
BLOCK = 16  # query rows whose leaves lie together
AHEAD = 16  # query rows
NO_ROW, BIG = -1, -2
FEW_ROWS = 4  # a leaf with no more is copied to a flat list, which is quicker to search
MAX_LISTED = 96  # likewise, as far as there is room


class Residents(NamedTuple):
    """The rows in each node of a forest."""

    node_start: Array  # (trees + 1,) int64
    start: Array  # (nodes + 1,) int64
    row: Array  # int32, ascending within a node
    running: Array  # int64: 0 and the running sum of their weights; empty if those are equal


class Neighbours(NamedTuple):
    """The leaves of some query rows."""

    nodes: Array  # (trees, rows) int32
    # (rows / BLOCK, trees, BLOCK, FEW_ROWS) int32: a small leaf's and then NO_ROW; or BIG, and
    # where the leaf's rows begin and end among its tree's
    rows: Array
    span: int  # the rows that one thread copies for


class Lists(NamedTuple):
    """Scratch for each thread."""

    rows: Array  # (threads, FEW_ROWS * trees + 2 * ROUND or more) int32, of the leaves that fit
    shares: Array  # likewise
    big_leaves: Array  # (threads, trees, 2) int64, their spans of `Residents.row`


class Ask(NamedTuple):
    levels: Array  # (quantiles,) float64
    overall: Array  # (quantiles,) int64, the answers for a row whose leaves are all empty
    n_rows: int
    weights: Array  # (rows,) int64; empty if they are equal


def weight_within(residents: Residents, first: int, end: int) -> float:
    if len(residents.running):
        return float(residents.running[end] - residents.running[first])
    return float(end - first)


def share_of(residents: Residents, leaf: Span, end: int, vote: int) -> int:
    """Of the leaf's vote, for its rows before `end`."""
    whole = weight_within(residents, leaf.first, leaf.end)
    return int(product(weight_within(residents, leaf.first, end), float(vote)) / whole)


def copy_rows(item: int, residents: Residents, found: Neighbours) -> None:
    """Fill `found.rows`. A thread takes a span of rows in one tree, which stays in its cache."""
    tree, first_query = divmod(item * found.span, found.nodes.shape[1])
    start = residents.start[residents.node_start[tree] :]
    nodes = found.nodes[tree]
    base, last, last_query = start[0], len(residents.row) - 1, len(nodes) - 1
    for query in range(first_query, first_query + found.span):
        prefetch(start, np.uint64(nodes[np.uint64(min(query + 2 * AHEAD, last_query))]))
        soon = np.uint64(nodes[np.uint64(min(query + AHEAD, last_query))])
        prefetch(residents.row, np.uint64(start[soon]))
        leaf = np.uint64(nodes[np.uint64(query)])
        first, end = start[leaf], start[leaf + np.uint64(1)]
        query_rows = found.rows[np.uint64(query) // np.uint64(BLOCK), tree, query & BLOCK - 1]
        for place in range(FEW_ROWS):
            row = residents.row[np.uint64(min(first + place, last))]
            query_rows[place] = row | (end - first - place - 1) >> 63  # a test would be a branch
        if end - first > FEW_ROWS:
            query_rows[0], query_rows[1], query_rows[2] = BIG, first - base, end - base


def list_leaf(leaf: Array, size: int, weights: Array, vote: int, rows: Array, shares: Array) -> int:
    """Append a leaf's rows and shares, and return how many they are. A constant size unrolls it."""
    count = weight = 0
    for place in range(size):  # with no branch; the next leaf overwrites the rest
        rows[place] = leaf[place]
        count += leaf[place] >= 0
    if not len(weights):
        for place in range(size):
            shares[place] = np.uint32(vote) // np.uint32(max(count, 1))
        return count
    for place in range(count):
        weight += weights[leaf[place]]
    for place in range(count):
        shares[place] = int(product(float(weights[leaf[place]]), float(vote)) / weight)
    return count


def list_big_leaf(residents: Residents, leaf: Span, vote: int, rows: Array, shares: Array) -> None:
    """Its shares add up to those of `share_of`, so listing it changes no answer."""
    size = leaf.end - leaf.first
    each, spare = divmod(np.uint32(vote), np.uint32(size))
    before = 0
    for place in range(size):
        rows[np.uint64(place)] = residents.row[np.uint64(leaf.first + place)]
        if len(residents.running):
            through = share_of(residents, leaf, leaf.first + place + 1, vote)
            shares[np.uint64(place)] = through - before
            before = through
        else:  # with no division
            carry = before + spare >= size
            shares[np.uint64(place)] = each + carry
            before += spare - size * carry


def share_through(residents: Residents, listed: Lists, vote: int, last: int) -> int:
    """Of the rows up to `last`. `listed` has one query row's lists."""
    total: Any = np.int32(0)
    for i in range(len(listed.rows)):
        total = np.int32(total + listed.shares[i] * (listed.rows[i] <= np.int32(last)))
    for big in range(len(listed.big_leaves)):
        leaf = Span(listed.big_leaves[big, 0], listed.big_leaves[big, 1])
        end = count_below(residents.row, leaf.first, leaf.end, last + 1)
        total = np.int32(total + share_of(residents, leaf, end, vote))
    return total


def first_row_past(residents: Residents, listed: Lists, vote: int, goal: int, n_rows: int) -> int:
    row = 0
    while n_rows > 1:  # with no branch to mispredict
        half = n_rows >> 1
        row += half & (share_through(residents, listed, vote, row + half - 1) - goal) >> 63
        n_rows -= half
    return row


def find_quantiles(
    thread: int, residents: Residents, found: Neighbours, ask: Ask, lists: Lists, out: Array
) -> None:
    """Each leaf shares one vote among its rows, which are numbered by ascending target.

    out  (rows, quantiles) int64  out  the first row by which that share of the votes has passed

    A thread takes every so many query rows, as `lists` has room for.
    """
    rows = lists.rows[thread]
    shares = lists.shares[thread]
    big_leaves = lists.big_leaves[thread]
    vote = ALL_VOTES // len(found.nodes)
    for query in range(thread, len(out), len(lists.rows)):
        count = n_big = n_votes = 0
        leaves = found.rows[np.uint64(query // BLOCK), :, np.uint64(query % BLOCK)]
        for tree in range(len(found.nodes)):
            is_big = leaves[tree, 0] == BIG
            first = residents.start[residents.node_start[tree]] + leaves[tree, 1]
            prefetch(residents.row, np.uint64(first * is_big))
        for tree in range(len(found.nodes)):
            leaf = found.rows[np.uint64(query // BLOCK), tree, np.uint64(query % BLOCK)]
            n_votes += leaf[0] != NO_ROW
            if leaf[0] != BIG:
                count += list_leaf(leaf, FEW_ROWS, ask.weights, vote, rows[count:], shares[count:])
                continue
            base = residents.start[residents.node_start[tree]]
            leaf_rows = residents.row[base + leaf[1] : base + leaf[2]]
            if count + len(leaf_rows) <= FEW_ROWS * (tree + 1) + ROUND:  # smaller leaves left room
                count += list_leaf(
                    leaf_rows, len(leaf_rows), ask.weights, vote, rows[count:], shares[count:]
                )
            else:
                big_leaves[n_big, 0], big_leaves[n_big, 1] = base + leaf[1], base + leaf[2]
                n_big += 1
        n_listed, n_left = count, 0
        for big in range(n_big):
            span = Span(big_leaves[big, 0], big_leaves[big, 1])
            size = span.end - span.first
            if size <= MAX_LISTED and n_listed + size + ROUND <= len(rows):
                list_big_leaf(residents, span, vote, rows[n_listed:], shares[n_listed:])
                n_listed += size
            else:
                big_leaves[n_left, 0], big_leaves[n_left, 1] = span
                n_left += 1
        padded = (n_listed + ROUND - 1) & -ROUND
        for place in range(n_listed, padded):
            shares[place] = 0
        listed = Lists(rows[:padded], shares[:padded], big_leaves[:n_left])
        for index in range(len(ask.levels)):
            goal = int(product(ask.levels[index], float(n_votes * vote)))
            goal = max(1, goal - count - n_big)  # each share was rounded down
            row = first_row_past(residents, listed, vote, goal, ask.n_rows)
            out[query, index] = row if n_votes else ask.overall[index]


def insert(best: Array, key: int) -> None:
    """Keep the greatest keys, descending."""
    place = len(best) - 1
    if key <= best[place]:
        return
    while place and best[place - 1] < key:
        best[place] = best[place - 1]
        place -= 1
    best[place] = key


def find_nearest(
    thread: int, residents: Residents, leaves: Array, counts: Array, out: Array
) -> None:
    """Count the leaves that each query row shares with each resident.

    counts  (threads, residents) int32  scratch, all zero before and after
    out     (rows, k) int64             out  count << 32 | ~row, descending

    A thread takes every so many rows, as `counts` has room for.
    """
    thread_counts = counts[thread]
    for query in range(thread, len(leaves), len(counts)):
        best = out[query]
        for place in range(len(best)):
            best[place] = -1
        for is_taking in range(2):
            for tree in range(leaves.shape[1]):
                leaf = residents.node_start[tree] + leaves[query, tree]
                for place in range(residents.start[leaf], residents.start[leaf + 1]):
                    row = residents.row[place]
                    if not is_taking:
                        thread_counts[row] += 1
                    elif thread_counts[row]:
                        insert(best, np.int64(thread_counts[row]) << 32 | 0xFFFFFFFF - row)
                        thread_counts[row] = 0
            for stranger in range(0 if is_taking else len(best)):  # in case too few share a leaf
                if thread_counts[stranger] == 0:
                    insert(best, 0xFFFFFFFF - stranger)
