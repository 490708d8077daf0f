"""C4.5's pessimistic pruning with subtree raising, as J48 does it. It runs on the host."""

import math
from typing import NamedTuple

from ..layout import SPREAD, Array, Trees
from ..rules.cuts import J48_TOLERANCE
from ..rules.maths import exp, log
from ..rules.primitives import outlined
from ..rules.routing import branch_at, children_of, plain_probe, weight_in

NO_WORSE = 0.1 + J48_TOLERANCE
ENTER, DECIDE = range(2)
OUT_OF_ROOM, HAS_STRAY = -1, -2


class Pessimism(NamedTuple):
    confidence: float
    z: float  # the normal quantile of 1 - confidence
    raises: bool


class Pour(NamedTuple):
    """Rows on their way down one tree.

    Each task owns a range of the rows. Its children's ranges follow that one and are done last
    first, so everything past the running task's range is free.
    """

    X: Array
    labels: Array
    row: Array
    weight: Array
    branch: Array
    tasks: Array  # (tasks, 4) int64: node, first, end, ENTER or DECIDE
    known: Array  # (branches,) float64 scratch
    cursor: Array  # (branches,) int64 scratch
    totals: Array  # (classes,) float64 scratch


def wilson_bound(weight: float, errors: float, z: float) -> float:
    if errors + 0.5 >= weight:
        return max(weight, errors)
    rate, spread = (errors + 0.5) / weight, z * z / weight
    reach = z * math.sqrt(rate * (1.0 - rate) / weight + spread / (4.0 * weight))
    return weight * (rate + 0.5 * spread + reach) / (1.0 + spread)


@outlined
def estimated_errors(totals: Array, pessimism: Pessimism) -> float:
    weight = most = 0.0
    for label in range(len(totals)):
        weight, most = weight + totals[label], max(most, totals[label])
    if weight < J48_TOLERANCE:
        return 0.0
    errors = weight - most
    if errors >= 1.0:
        return wilson_bound(weight, errors, pessimism.z)
    at_none = weight * (1.0 - exp(log(pessimism.confidence) / weight))
    return at_none + errors * (wilson_bound(weight, 1.0, pessimism.z) - at_none)


def count_classes(pour: Pour, first: int, end: int, totals: Array) -> None:
    for label in range(len(totals)):
        totals[label] = 0.0
    for i in range(first, end):
        totals[pour.labels[pour.row[i]]] += pour.weight[i]


def put_task(pour: Pour, top: int, node: int, first: int, end: int, step: int) -> int:
    task = pour.tasks[top]
    task[0], task[1], task[2], task[3] = node, first, end, step
    return top + 1


@outlined
def divide(trees: Trees, tree: int, node: int, first: int, end: int, pour: Pour, top: int) -> int:
    """Add a task for each child, and return the new number of tasks, OUT_OF_ROOM or HAS_STRAY."""
    child, last = children_of(trees, tree, node)
    slot, known, cursor = trees.slot_start[tree] + (child >> 1), pour.known, pour.cursor
    n_branches, n_spread, total = last - child, 0, 0.0
    for branch in range(n_branches):
        known[branch], cursor[branch] = 0.0, 0
    for i in range(first, end):
        pour.branch[i] = branch = branch_at(trees, tree, slot, plain_probe(pour.X, pour.row[i]))
        if branch >= 0:
            known[branch], cursor[branch] = known[branch] + pour.weight[i], cursor[branch] + 1
            total += pour.weight[i]
        elif branch == SPREAD:
            n_spread += 1
        else:
            return HAS_STRAY
    place = end
    for branch in range(n_branches):
        size = cursor[branch] + n_spread * (known[branch] > 0.0)
        top = put_task(pour, top, child + branch, place, place + size, ENTER)
        cursor[branch], place = place, place + size
    if place > len(pour.row):
        return OUT_OF_ROOM
    for i in range(first, end):
        is_spread = pour.branch[i] == SPREAD
        low, high = (0, n_branches) if is_spread else (pour.branch[i], pour.branch[i] + 1)
        for branch in range(low, high):
            if known[branch] > 0.0:
                share = known[branch] / total if is_spread else 1.0
                pour.row[cursor[branch]], pour.weight[cursor[branch]] = (
                    pour.row[i],
                    pour.weight[i] * share,
                )
                cursor[branch] += 1
    return top


def errors_if_raised(
    trees: Trees, tree: int, pour: Pour, floor: int, limit: float, pessimism: Pessimism
) -> float:
    """Run the task at `floor` without changing the tree. Gives up with infinity past `limit`."""
    errors, top = 0.0, floor + 1
    while top > floor:
        top -= 1
        node, first, end = pour.tasks[top, 0], pour.tasks[top, 1], pour.tasks[top, 2]
        if trees.child[trees.node_start[tree] + node]:
            top = divide(trees, tree, node, first, end, pour, top)
        else:
            count_classes(pour, first, end, pour.totals)
            errors += estimated_errors(pour.totals, pessimism)
        if top == OUT_OF_ROOM:
            return OUT_OF_ROOM
        if top == HAS_STRAY or errors > limit:
            return math.inf
    return errors


def prune_tree(
    trees: Trees, tree: int, n_rows: int, pour: Pour, pessimism: Pessimism, errors: Array
) -> bool:
    """Change the tree's children and values in place. Returns False if `pour` is too small.

    A raised subtree is entered again, which gives its nodes their new rows and prunes it anew.
    """
    base, top = trees.node_start[tree], put_task(pour, 0, 0, 0, n_rows, ENTER)
    while top > 0:
        top -= 1
        node, first, end = pour.tasks[top, 0], pour.tasks[top, 1], pour.tasks[top, 2]
        if pour.tasks[top, 3] == ENTER:
            count_classes(pour, first, end, trees.values[base + node])
            errors[node] = estimated_errors(trees.values[base + node], pessimism)
            if trees.child[base + node]:
                top = divide(
                    trees,
                    tree,
                    node,
                    first,
                    end,
                    pour,
                    put_task(pour, top, node, first, end, DECIDE),
                )
            continue
        child, last = children_of(trees, tree, node)
        as_leaf, as_tree, as_raised, largest, most = errors[node], 0.0, math.inf, child, 0.0
        for own in range(child, last):
            as_tree += errors[own]
            if weight_in(trees, base + own) > most - J48_TOLERANCE:
                largest, most = own, weight_in(trees, base + own)
        if pessimism.raises and trees.child[base + largest]:  # a raised leaf is this node as a leaf
            put_task(pour, top, largest, first, end, ENTER)
            as_raised = errors_if_raised(trees, tree, pour, top, as_tree + NO_WORSE, pessimism)
            if as_raised == OUT_OF_ROOM:
                return False
        if as_leaf < min(as_tree, as_raised) + NO_WORSE:
            trees.child[base + node] = 0
        elif as_raised < as_tree + NO_WORSE:
            trees.child[base + node] = trees.child[base + largest]
            top = put_task(pour, top, node, first, end, ENTER)
        else:
            errors[node] = as_tree
    return top == 0
