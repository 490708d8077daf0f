"""Let a node's features compete by score, or by significance."""

from typing import Any

from ..common.maths import log
from ..layout import NO_SPLIT, TSCHUPROW, Array, Search


def choose(search: Search, _node: Any, candidates: Array) -> int:
    """The place of the best candidate, the first tried among equals; -1 if none can split."""
    params = search.params
    best = NO_SPLIT
    winner = best_slot = -1
    for place in range(len(candidates)):
        candidate = candidates[place]
        merit = candidate.score
        if merit >= 0.0 and params.by_significance:
            if params.statistic != TSCHUPROW:
                merit = -candidate.log_p
            elif candidate.log_p > log(params.alpha_split):
                continue
        if merit > best or (merit == best and candidate.slot < best_slot):
            best = merit
            winner = place
            best_slot = candidate.slot
    return winner
