"""Sum up a node's samples, write its values, and decide whether it may split."""

import math
from typing import Any

import numpy as np

from ..common.primitives import LANES, lane, outlined, team_sync
from ..layout import Array, Search, Span, TreeParams
from ..objectives.interface import objective
from ..objectives.scoring import node_weight
from ..splitters.limits import min_weight_of
from ..stages.roots import sum_weights
from .layout import Frontier, Pools


@outlined
def sum_node(search: Search, frontier: Frontier, place: int) -> None:
    """Fill in its totals and bounds, and its samples' amounts."""
    span = Span(frontier.nodes[place].first, frontier.nodes[place].end)
    totals = frontier.totals[place]
    bounds = frontier.bounds[place]
    for column in range(lane(), len(totals), LANES):
        totals[column] = 0
    for side in range(lane(), len(bounds), LANES):
        bounds[side] = -math.inf if side & 1 else math.inf
    team_sync()
    sum_weights(search.samples, span.first, span.end, totals)
    objective.bound_targets(search, span, bounds)
    team_sync()
    objective.fill_amounts(search, span, bounds, totals)


def may_split(params: TreeParams, rows: int, weight: float, risk: float, tree_risk: float) -> bool:
    if rows < params.min_rows_split or weight < params.min_weight_split:
        return False
    if params.max_purity < 1.0 and (weight - risk) / weight >= params.max_purity:
        return False
    return risk > params.min_risk_share * tree_risk


def describe_node(
    search: Search, tree: int, depth: int, n_rows: int, sums: tuple[Array, Array], values: Array
) -> float:
    """Write the values of its totals and bounds. Returns its risk, or 0 if it may not split."""
    params = search.params
    batch = search.batch
    totals, bounds = sums
    weight, risk = objective.describe(params, totals, bounds, values)
    if depth == 0:
        batch.weight[tree] = weight
        batch.risk[tree] = risk
    is_open = depth < params.max_depth and may_split(params, n_rows, weight, risk, batch.risk[tree])
    return risk if is_open else 0.0


def open_node(search: Search, frontier: Frontier, place: int, pools: Pools) -> bool:
    """One thread writes a summed node to the draft, as a leaf. Tells whether it may split."""
    at = np.uint64(place)
    node: Any = frontier.nodes[at]
    totals, bounds = frontier.totals[at], frontier.bounds[at]
    values = pools.values[np.uint64(node.number)]
    risk = describe_node(
        search, node.tree, node.depth, node.end - node.first, (totals, bounds), values
    )
    guide = search.batch.guide_child
    node.risk = risk if len(guide) == 0 or guide[node.guide] else 0.0
    node.n_branches = 0
    node.place = place
    pools.splits[np.uint64(node.number)].child = 0
    if node.risk == 0.0:
        return False
    node.weight = node_weight(totals)
    node.min_weight = min_weight_of(search.params, search.batch.weight[node.tree])
    node.per_amount = objective.target_per_amount(bounds, node.weight)
    return True
