"""C4.5's pessimistic pruning with subtree raising, as J48 does it. It runs on the host."""

import math
from typing import NamedTuple

import numpy as np

from ..common.maths import exp, log
from ..common.primitives import outlined
from ..layout import SPREAD, Array, Lookups, Trees
from ..prediction.routing import branch_at, children_of, plain_probe, side_of_value, weight_in
from ..splitters.c45 import TOLERANCE

NO_WORSE = 0.1 + TOLERANCE
ENTER, DECIDE = range(2)
OUT_OF_ROOM = -1
HAS_STRAY = -2


class Pessimism(NamedTuple):
    confidence: float
    z: float  # the normal quantile of 1 - confidence
    raises: bool


class Descent(NamedTuple):
    """Rows on their way down one tree.

    Each task owns a range of the rows. Its children's ranges follow that one and are done last
    first, so everything past the running task's range is free.
    """

    X: Array
    labels: Array
    row: Array
    weight: Array
    value: Array
    branch: Array
    tasks: Array  # (tasks, 4) int64: node, first, end, ENTER or DECIDE
    known: Array  # (branches,) float64 scratch
    cursor: Array  # (branches,) int64 scratch
    totals: Array  # (classes,) float64 scratch


def wilson_bound(weight: float, errors: float, z: float) -> float:
    if errors + 0.5 >= weight:
        return max(weight, errors)
    rate = (errors + 0.5) / weight
    spread = z * z / weight
    reach = z * math.sqrt(rate * (1.0 - rate) / weight + spread / (4.0 * weight))
    return weight * (rate + 0.5 * spread + reach) / (1.0 + spread)


@outlined
def estimated_errors(totals: Array, pessimism: Pessimism) -> float:
    weight = most = 0.0
    for label in range(len(totals)):
        weight = weight + totals[label]
        most = max(most, totals[label])
    if weight < TOLERANCE:
        return 0.0
    errors = weight - most
    if errors >= 1.0:
        return wilson_bound(weight, errors, pessimism.z)
    at_none = weight * (1.0 - exp(log(pessimism.confidence) / weight))
    return at_none + errors * (wilson_bound(weight, 1.0, pessimism.z) - at_none)


def count_classes(work: Descent, first: int, end: int, totals: Array) -> None:
    for label in range(len(totals)):
        totals[label] = 0.0
    for i in range(first, end):
        totals[work.labels[work.row[i]]] += work.weight[i]


def put_task(work: Descent, top: int, node: int, first: int, end: int, step: int) -> int:
    task = work.tasks[top]
    task[0] = node
    task[1] = first
    task[2] = end
    task[3] = step
    return top + 1


def is_coded(lookups: Lookups, lookup: int) -> bool:
    """Whether levels 0, 1, 2 and so on each have an entry, and so take those branches."""
    first, end = lookups.entry_start[lookup], lookups.entry_start[lookup + 1]
    return lookups.entry_key[end - 1] == end - 1 - first


@outlined
def divide(tree: Trees, node: int, first: int, end: int, work: Descent, top: int) -> int:
    """Add a task for each child, and return the new number of tasks, OUT_OF_ROOM or HAS_STRAY."""
    child, last = children_of(tree, 0, node)
    slot = child >> 1
    known = work.known
    cursor = work.cursor
    n_branches = last - child
    n_spread = 0
    total = 0.0
    for branch in range(n_branches):
        known[branch] = 0.0
        cursor[branch] = 0
    feature = tree.feature[slot]
    threshold = tree.threshold[slot]
    rows, weights, values, branches = work.row, work.weight, work.value, work.branch
    X = work.X
    is_cut = not math.isnan(threshold)
    has_all = not is_cut and is_coded(tree.lookups, tree.lookups.lookup_start[slot])
    for i in range(np.uint64(first), np.uint64(end)):  # apart, so that the waits for rows overlap
        values[i] = X[np.uint64(rows[i]), np.uint32(feature)]
    n_right = 0
    for i in range(np.uint64(first), np.uint64(end * is_cut)):
        n_spread += math.isnan(values[i])
        n_right += side_of_value(values[i], threshold)
    if is_cut and n_spread == 0 and 2 * end - first <= len(rows):
        left, right = end, 2 * end - first - n_right
        top = put_task(work, top, child, left, right, ENTER)
        top = put_task(work, top, child + 1, right, right + n_right, ENTER)
        for i in range(np.uint64(first), np.uint64(end)):
            side = side_of_value(values[i], threshold)
            moved = np.uint64(left + (right - left & -side))
            rows[moved], weights[moved] = rows[i], weights[i]
            left, right = left + 1 - side, right + side
        return top
    n_spread = 0
    for i in range(np.uint64(first), np.uint64(end)):
        if math.isnan(values[i]):
            branches[i] = SPREAD
            n_spread += 1
            continue
        branch = side_of_value(values[i], threshold) if is_cut else int(values[i])
        if not (is_cut or (has_all and branch < n_branches)):
            branch = branch_at(tree, 0, slot, plain_probe(X, rows[i]))
            if branch < 0:
                return HAS_STRAY
        branches[i] = branch
        known[np.uint64(branch)] += weights[i]
        cursor[np.uint64(branch)] += 1
        total += weights[i]
    place = end
    for branch in range(n_branches):
        size = cursor[branch] + n_spread * (known[branch] > 0.0)
        top = put_task(work, top, child + branch, place, place + size, ENTER)
        cursor[branch] = place
        place = place + size
    if place > len(work.row):
        return OUT_OF_ROOM
    for i in range(np.uint64(first), np.uint64(end)):
        if branches[i] != SPREAD:
            moved = np.uint64(cursor[np.uint32(branches[i])])
            cursor[np.uint32(branches[i])] = moved + np.uint64(1)
            rows[moved], weights[moved] = rows[i], weights[i]
            continue
        for branch in range(n_branches):
            if known[branch] > 0.0:
                moved = np.uint64(cursor[branch])
                rows[moved], weights[moved] = rows[i], weights[i] * (known[branch] / total)
                cursor[branch] += 1
    return top


def errors_if_raised(
    tree: Trees, work: Descent, floor: int, limit: float, pessimism: Pessimism
) -> float:
    """Run the task at `floor` without changing the tree. Gives up with infinity past `limit`."""
    errors = 0.0
    top = floor + 1
    while top > floor:
        top -= 1
        node = work.tasks[top, 0]
        first = work.tasks[top, 1]
        end = work.tasks[top, 2]
        if tree.child[node]:
            top = divide(tree, node, first, end, work, top)
        else:
            count_classes(work, first, end, work.totals)
            errors += estimated_errors(work.totals, pessimism)
        if top == OUT_OF_ROOM:
            return OUT_OF_ROOM
        if top == HAS_STRAY or errors > limit:
            return math.inf
    return errors


def prune_tree(
    tree: Trees, n_rows: int, work: Descent, pessimism: Pessimism, errors: Array
) -> bool:
    """Change the tree's children and values in place. Returns False if `work` is too small.

    A raised subtree is entered again, which gives its nodes their new rows and prunes it anew.
    """
    top = put_task(work, 0, 0, 0, n_rows, ENTER)
    while top > 0:
        top -= 1
        node = work.tasks[top, 0]
        first = work.tasks[top, 1]
        end = work.tasks[top, 2]
        if work.tasks[top, 3] == ENTER:
            count_classes(work, first, end, tree.values[node])
            errors[node] = estimated_errors(tree.values[node], pessimism)
            if tree.child[node]:
                top = divide(
                    tree,
                    node,
                    first,
                    end,
                    work,
                    put_task(work, top, node, first, end, DECIDE),
                )
            continue
        child, last = children_of(tree, 0, node)
        as_leaf = errors[node]
        as_tree = 0.0
        as_raised = math.inf
        largest = child
        most = 0.0
        for sibling in range(child, last):
            as_tree += errors[sibling]
            if weight_in(tree, sibling) > most - TOLERANCE:
                largest = sibling
                most = weight_in(tree, sibling)
        if pessimism.raises and tree.child[largest]:  # a raised leaf is this node as a leaf
            put_task(work, top, largest, first, end, ENTER)
            as_raised = errors_if_raised(tree, work, top, as_tree + NO_WORSE, pessimism)
            if as_raised == OUT_OF_ROOM:
                return False
        if as_leaf < min(as_tree, as_raised) + NO_WORSE:
            tree.child[node] = 0
        elif as_raised < as_tree + NO_WORSE:
            tree.child[node] = tree.child[largest]
            top = put_task(work, top, node, first, end, ENTER)
        else:
            errors[node] = as_tree
    return top == 0
