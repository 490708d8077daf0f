"""Let a node's features compete by score, or by significance."""

from typing import NamedTuple

from ..common.maths import log
from ..layout import NO_SPLIT, TSCHUPROW, Array, Candidates, Search
from .limits import displaces


class Contest(NamedTuple):
    """One node's jobs."""

    first: int
    end: int
    takes_first: bool  # once the drawn features have failed, any that can split will do
    weight: float  # in fixed point
    tree_weight: float


def best_job(search: Search, _features: Array, found: Candidates, contest: Contest) -> int:
    """-1 if none can split."""
    params = search.params
    best = NO_SPLIT
    winner = -1
    for job in range(contest.first, contest.end):
        merit = found.score[job]
        if merit >= 0.0 and params.by_significance:
            if params.statistic != TSCHUPROW:
                merit = -found.log_p[job]
            elif found.log_p[job] > log(params.alpha_split):
                continue
        if displaces(merit, best):
            best = merit
            winner = job
            if contest.takes_first:
                break
    return winner
