"""Exact path-dependent SHAP values by quadrature (Wettenstein, Mitchell and Yu, 2026).

For a leaf, let c_j be the product of the shares of weight on its path's edges that test feature j,
and s_j be 1 if the row takes all those edges, else 0. With f_j(t) = t s_j + (1 - t) c_j, feature i
gets the integral over 0 < t < 1 of the leaf's value * (s_i - c_i) / f_i(t) * prod_j f_j(t).

Every row visits every edge, and an edge has three cases whose factors do not depend on the row. So
a block of rows shares one walk. A row that C4.5 spreads has s_j = c_j, like one that has left the
feature's path before. Rows that stop at a split take one more edge, to a leaf of that node's value.
"""

import math
from typing import NamedTuple

import numpy as np

from ..common.primitives import LANES, lane, product, team_kernel
from ..layout import SPREAD, STOP, Array, Trees
from .routing import branch_at, plain_probe, side_of_value

LEFT_BEFORE, LEAVES, STAYS = range(3)  # what a row does at an edge, on the path of its feature
NODE, BRANCH, FEATURE, EARLIER = range(4)  # EARLIER is the last depth above with the same feature


class Game(NamedTuple):
    """What the trees pay."""

    weights: Array  # (nodes,) float64
    values: Array  # (nodes, a tree's outputs) float64
    first_output: Array  # (trees,) int64
    n_points: Array  # (trees,) int64
    points: Array  # (most points + 1, most points) float64: row n has the rule of n points
    point_weights: Array  # likewise
    group_start: Array  # (groups + 1,) int64, runs of trees


class Walks(NamedTuple):
    """Scratch for each team. Depth d describes the edge that is being followed from that depth."""

    steps: Array  # (teams, depths, lanes, 4) int64, from NODE; each lane keeps its own
    shares: Array  # (teams, depths, lanes) float64: c of the edge's feature, with the edge
    branches: Array  # (teams, depths, block) int64, that the rows take
    cases: Array  # (teams, depths, block) int64
    products: Array  # (teams, depths, points, block) float64: prod_j f_j(t) down to the node
    below: Array  # (teams, depths, a tree's outputs, points, block): that at its leaves, by value


class ExplainedRows(NamedTuple):
    X: Array  # (blocks * block, features)
    columns: Array  # (blocks, features, block) float64, the same values


class Place(NamedTuple):
    team: int
    tree: int
    block: int
    depth: int


class Edge(NamedTuple):
    share: float  # of the node's weight
    before: float  # c of its feature, without the edge


def by_case(case: int, stays: float, leaves: float, left_before: float) -> float:
    return stays if case == STAYS else leaves if case == LEAVES else left_before


def factors(t: float, edge: Edge) -> tuple[float, float]:
    """By which the edge multiplies f(t), for a row that stays and for one that leaves."""
    per_old = 1.0 / (t + product(1.0 - t, edge.before))
    off_path = product(1.0 - t, edge.before * edge.share)
    return product(t + off_path, per_old), product(off_path, per_old)


def credits(t: float, weight: float, edge: Edge) -> tuple[float, float]:
    """By which the edge changes (s - c) / f(t), likewise, times the point's weight."""
    after = product(edge.before, edge.share)
    old = (1.0 - edge.before) / (t + product(1.0 - t, edge.before))
    stays = (1.0 - after) / (t + product(1.0 - t, after))
    return product(weight, stays - old), product(weight, -1.0 / (1.0 - t) - old)


def slot_of(trees: Trees, tree: int, node: int) -> int:
    return trees.slot_start[tree] + (trees.child[trees.node_start[tree] + node] >> 1)


def enter(trees: Trees, rows: ExplainedRows, walks: Walks, place: Place, node: int) -> None:
    """Note a split, and the branch that each row takes there."""
    team, tree, block, depth = place
    slot = slot_of(trees, tree, node)
    feature = trees.feature[slot]
    earlier = depth - 1
    while earlier >= 0 and walks.steps[team, earlier, lane(), FEATURE] != feature:
        earlier -= 1
    step = walks.steps[team, depth, lane()]
    step[NODE] = node
    step[BRANCH] = 0
    step[FEATURE] = feature
    step[EARLIER] = earlier
    branches = walks.branches[team, depth]
    if trees.is_detailed or trees.rank_start[feature] >= 0:
        for row in range(lane(), len(branches), LANES):
            probe = plain_probe(rows.X, block * len(branches) + row)
            branches[row] = branch_at(trees, tree, slot, probe)
        return
    values = rows.columns[block, feature]
    threshold = trees.threshold[slot]
    fallback = trees.fallback[slot]
    for row in range(lane(), len(branches), LANES):
        value = values[row]
        branches[row] = fallback if math.isnan(value) else side_of_value(value, threshold)


def mark_cases(walks: Walks, place: Place, earlier: int, branch: int) -> None:
    branches = walks.branches[place.team, place.depth]
    cases = walks.cases[place.team, place.depth]
    for row in range(lane(), len(cases), LANES):
        taken = branches[row]
        cases[row] = STAYS if taken == branch else LEFT_BEFORE if taken == SPREAD else LEAVES
    if earlier >= 0:
        above = walks.cases[place.team, earlier]
        for row in range(lane(), len(cases), LANES):
            cases[row] = cases[row] if above[row] == STAYS else LEFT_BEFORE


def go_down(game: Game, walks: Walks, place: Place, edge: Edge) -> None:
    team, tree, _, depth = place
    n_points = game.n_points[tree]
    cases = walks.cases[team, depth]
    points = game.points[n_points]
    olds, news = walks.products[team, depth], walks.products[team, depth + 1]
    for point in range(n_points):
        stays, leaves = factors(points[point], edge)
        old, new = olds[point], news[point]
        for row in range(lane(), len(cases), LANES):
            new[row] = product(old[row], by_case(cases[row], stays, leaves, edge.share))


def add_leaf(game: Game, walks: Walks, place: Place, edge: Edge, leaf: int, out: Array) -> None:
    """Go down an edge and back up, with no product stored. `out` is (outputs, block)."""
    team, tree, _, depth = place
    n_points = game.n_points[tree]
    is_first = walks.steps[team, depth, lane(), BRANCH] == 1
    cases = walks.cases[team, depth]
    points, weights = game.points[n_points], game.point_weights[n_points]
    olds, totals = walks.products[team, depth], walks.below[team, depth]
    values, first_output = game.values[leaf], game.first_output[tree]
    for point in range(n_points):
        stays, leaves = factors(points[point], edge)
        stays_credit, leaves_credit = credits(points[point], weights[point], edge)
        old = olds[point]
        for output in range(len(values)):
            value = values[output]
            if value == 0.0 and not is_first:
                continue
            total, credited = totals[output, point], out[first_output + output]
            for row in range(lane(), len(cases), LANES):
                factor = by_case(cases[row], stays * value, leaves * value, edge.share * value)
                weighted = product(old[row], factor)
                credited[row] += product(
                    weighted, by_case(cases[row], stays_credit, leaves_credit, 0.0)
                )
                total[row] = weighted + (0.0 if is_first else total[row])


def go_up(game: Game, walks: Walks, place: Place, edge: Edge, out: Array) -> None:
    team, tree, _, depth = place
    n_points = game.n_points[tree]
    is_first = walks.steps[team, depth, lane(), BRANCH] == 1
    cases = walks.cases[team, depth]
    points, weights = game.points[n_points], game.point_weights[n_points]
    subtrees, totals = walks.below[team, depth + 1], walks.below[team, depth]
    first_output = game.first_output[tree]
    for point in range(n_points):
        stays, leaves = credits(points[point], weights[point], edge)
        for output in range(len(totals)):
            subtree, total = subtrees[output, point], totals[output, point]
            credited = out[first_output + output]
            for row in range(lane(), len(cases), LANES):
                below_root = subtree[row]
                credited[row] += product(below_root, by_case(cases[row], stays, leaves, 0.0))
                total[row] = below_root + (0.0 if is_first else total[row])


def edge_at(trees: Trees, game: Game, walks: Walks, place: Place, branch: int) -> tuple[Edge, int]:
    """The edge of a branch, or of STOP, and the place of the node whose value it leads to."""
    step = walks.steps[place.team, place.depth, lane()]
    base = trees.node_start[place.tree]
    node = base + step[NODE]
    child = base + trees.child[node]
    before = walks.shares[place.team, step[EARLIER], lane()] if step[EARLIER] >= 0 else 1.0
    if branch != STOP:
        return Edge(game.weights[child + branch] / game.weights[node], before), child + branch
    slot = slot_of(trees, place.tree, step[NODE])
    rest = game.weights[node] if trees.fallback[slot] == STOP else 0.0
    for sibling in range(trees.n_branches[slot]):
        rest -= game.weights[child + sibling]
    return Edge(max(rest, 0.0) / game.weights[node], before), node


def add_tree(
    trees: Trees, rows: ExplainedRows, game: Game, walks: Walks, top: Place, out: Array
) -> None:
    """`out` is (features, outputs, block)."""
    team, tree, block, depth = top
    base = trees.node_start[tree]
    entered = 0 if trees.child[base] else -1
    depth = entered
    while depth >= 0:
        place = Place(team, tree, block, depth)
        if entered >= 0:
            enter(trees, rows, walks, place, entered)
            entered = -1
        step = walks.steps[team, depth, lane()]
        slot = slot_of(trees, tree, step[NODE])
        n_branches = trees.n_branches[slot] if trees.is_detailed else 2
        if step[BRANCH] == n_branches + (trees.fallback[slot] < 0):
            depth -= 1
            if depth >= 0:
                place = Place(team, tree, block, depth)
                step = walks.steps[team, depth, lane()]
                edge = edge_at(trees, game, walks, place, step[BRANCH] - 1)[0]
                go_up(game, walks, place, edge, out[step[FEATURE]])
            continue
        branch = step[BRANCH] if step[BRANCH] < n_branches else STOP
        step[BRANCH] += 1
        edge, target = edge_at(trees, game, walks, place, branch)
        mark_cases(walks, place, step[EARLIER], branch)
        if branch == STOP or trees.child[target] == 0:
            add_leaf(game, walks, place, edge, target, out[step[FEATURE]])
        else:
            walks.shares[team, depth, lane()] = edge.before * edge.share
            go_down(game, walks, place, edge)
            entered = target - base
            depth += 1


@team_kernel
def explain_blocks(
    team: int, trees: Trees, rows: ExplainedRows, game: Game, walks: Walks, out: Array
) -> None:
    """out (blocks, groups, features, outputs, block) float64, zeroed by the caller.

    A team takes a block of rows and a group of trees. Its lanes take the rows, and never diverge.
    """
    n_groups = len(game.group_start) - 1
    block = team // n_groups
    group = team % n_groups
    for point in range(walks.products.shape[2]):
        for row in range(lane(), walks.products.shape[3], LANES):
            walks.products[team, 0, point, row] = 1.0
    for tree in range(game.group_start[group], game.group_start[group + 1]):
        add_tree(trees, rows, game, walks, Place(team, tree, block, 0), out[block, group])


def add_groups(item: int, parts: Array, out: Array) -> None:
    """Add the (blocks, groups, features, outputs, block) parts in order. One thread per value.

    out  (rows, features, outputs) float64  out
    """
    rest, output = divmod(item, out.shape[2])
    row, feature = divmod(rest, out.shape[1])
    block, place = divmod(row, parts.shape[4])
    total = 0.0
    for group in range(parts.shape[1]):
        total += parts[block, group, feature, output, place]
    out[row, feature, output] = total


def measure_paths(node: int, parents: Array, features: Array, depths: Array, is_new: Array) -> None:
    """Each node's depth, and whether no node above it has its feature. One thread per node."""
    above = parents[node]
    depth = np.int64(0)
    is_new[node] = features[node] >= 0
    while above >= 0:
        is_new[node] &= features[above] != features[node]
        above = parents[above]
        depth += 1
    depths[node] = depth
