"""Choose each node's split among its jobs' candidates, if it is worth making."""

import math
from typing import NamedTuple

from ..common.maths import log
from ..layout import NOMINAL, Array, Candidates, Jobs, Search, Splits, TreeParams
from ..objectives.interface import objective
from ..objectives.scoring import in_user_units, node_weight
from ..splitters.competition import Contest
from ..splitters.interface import splitter
from .nodes import bounds_row

EPSILON = 2.220446049250313e-16


class Round(NamedTuple):
    """One search of some features for each of some nodes."""

    n_slots: int  # a node's jobs, which lie in a row
    takes_first: bool  # see `Contest`
    risks: Array  # (layer's nodes,) float64
    is_barren: Array  # (these nodes,) bool, out: true where no job has a candidate


def groups_levels(params: TreeParams, kind: Array, groups_numbers: bool) -> Array:
    """Whether features of this kind are split by grouping their codes, not by a cut."""
    return (kind == NOMINAL) & (not params.ranks_levels) | groups_numbers


def gains_enough(params: TreeParams, gain: float, per_amount: float, tree_weight: float) -> bool:
    share = objective.in_user_units(gain, tree_weight / params.unit, per_amount)
    return gain >= 0.0 and share >= params.min_gain - EPSILON


def choose_splits(
    index: int, search: Search, jobs: Jobs, found: Candidates, own: Round, splits: Splits
) -> None:
    """One thread per node."""
    params = search.params
    first = index * own.n_slots
    node = jobs.node[first]
    weight = node_weight(search.layer.totals[node])
    tree_weight = search.batch.weight[search.layer.tree[node]]
    contest = Contest(first, first + own.n_slots, own.takes_first, weight, tree_weight)
    job = splitter.best_job(search, jobs.feature, found, contest)
    own.is_barren[index] = job < 0
    if job < 0 or (params.reports_p and found.log_p[job] > log(params.alpha_split)):
        return
    per_amount = objective.target_per_amount(search.layer.bounds[bounds_row(node)], weight)
    if not gains_enough(params, found.gain[job], per_amount, tree_weight):
        return
    score = in_user_units(params.statistic, found.score[job], weight, per_amount)
    min_score = params.min_gain_share * own.risks[node]
    if params.min_gain_share and score * weight * params.unit <= min_score:
        return
    feature = jobs.feature[job]
    splits.feature[node] = feature
    splits.n_branches[node] = 2
    splits.score[node] = score
    splits.log_p[node] = found.log_p[job]
    splits.fallback[node] = found.fallback[job]
    splits.threshold[node] = math.nan
    if not groups_levels(params, search.codes.kind[feature], splitter.groups_numbers):
        low, high = found.low[job], found.high[job]
        splits.low[node] = low
        splits.threshold[node] = splitter.place_threshold(
            search, search.layer.key[node], feature, low, high
        )


def report_scores(index: int, search: Search, nodes: Array, scores: Array) -> None:
    """Put scores[i], found in node nodes[i], in the user's units. One thread each."""
    node = nodes[index]
    weight = node_weight(search.layer.totals[node])
    per_amount = objective.target_per_amount(search.layer.bounds[bounds_row(node)], weight)
    scores[index] = in_user_units(search.params.statistic, scores[index], weight, per_amount)
