"""Choose a node's split among its candidates, and write it to the draft if it is worth making."""

from typing import Any

import numpy as np

from ..common.columns import store
from ..common.maths import log
from ..common.primitives import claim, lane, team_sync
from ..layout import STOP, Array, Search, Span, TreeParams
from ..missing.interface import missing
from ..objectives.interface import objective
from ..objectives.scoring import in_user_units
from ..splitters.interface import splitter
from .device import device
from .features import is_grouped
from .layout import N_LOOKUPS, N_NODES, NO_CUT, Layer, Pools, Table, Workspace
from .tables import summands_of

EPSILON = 2.220446049250313e-16


def gains_enough(params: TreeParams, gain: float, per_amount: float, tree_weight: float) -> bool:
    share = objective.in_user_units(gain, tree_weight / params.unit, per_amount)
    return gain >= 0.0 and share >= params.min_gain - EPSILON


def reported(params: TreeParams, node: Any, score: float) -> float:
    return in_user_units(params.statistic, score, node.weight, node.per_amount)


def is_worth_making(search: Search, node: Any, candidate: Any) -> bool:
    params = search.params
    if params.reports_p and candidate.log_p > log(params.alpha_split):
        return False
    if params.min_gain_share:
        saving = reported(params, node, candidate.score) * node.weight * params.unit
        if saving <= params.min_gain_share * node.risk:
            return False
    return gains_enough(params, candidate.gain, node.per_amount, search.batch.weight[node.tree])


def choose_winner(
    search: Search, node: Any, layer: Layer, workspace: Workspace, out: tuple[Table, Array, bool]
) -> int:
    """Its place among the candidates, or -1. `out` has a table, those, and whether theirs are kept.

    Once the drawn features have failed, the first other that can split becomes candidate 0.
    Afterwards a winner's grouping is in its own table, if that is kept, or else in the one given.
    """
    table, candidates, are_kept = out
    winner = splitter.choose(search, node, candidates)
    slots = Span(search.params.n_drawn, search.batch.features.shape[1])
    if winner >= 0:
        if store.is_plain or are_kept or not is_grouped(search, candidates[winner].feature):
            return winner
        slots = Span(np.int64(candidates[winner].slot), candidates[winner].slot + 1)  # type: ignore[arg-type]
    device.open_samples(summands_of(search, node), workspace)
    again = candidates[max(winner, 0) :][:1]
    slot = device.next_slot(search, node, slots, workspace)
    while slot < slots.end:
        device.search_slots(search, node, Span(slot, slot + 1), layer, workspace, (table, again))
        if winner >= 0 or splitter.choose(search, node, again) == 0:
            return max(winner, 0)
        slot = device.next_slot(search, node, Span(slot + 1, slots.end), workspace)
    return -1


def write_split(split: Any, child: int, feature: int, low: int, high: int, fallback: int) -> None:
    split.child = child
    split.feature = feature
    split.low = low
    split.high = high
    split.fallback = fallback


def record_split(search: Search, node: Any, pools: Pools, best: Any, is_cut: bool) -> None:
    """Claim its children, and room for its lookups."""
    params = search.params
    if lane() == 0:
        child = claim(pools.counts, N_NODES, best.n_branches)
        claim(pools.sizes[node.tree], N_NODES, best.n_branches)
        low = best.low if is_cut else NO_CUT
        fallback = STOP if best.default >= 0 else missing.fallback(best.missing_left, best.lead)
        write_split(pools.splits[node.number], child, best.feature, low, best.high, fallback)
        node.n_branches = best.n_branches
        if not store.is_plain:
            detail = pools.details[node.number]
            detail.score = reported(params, node, best.final_score)
            detail.log_p = best.final_log_p
            detail.n_branches = best.n_branches
            detail.n_lookups = 0
            n_lookups = params.max_surrogates + (not is_cut)
            detail.first_lookup = claim(pools.counts, N_LOOKUPS, n_lookups)
    team_sync()
