"""Try every cut of a job's entries."""

from typing import Any

from ..common.primitives import outlined, team_best
from ..layout import NO_SPLIT, Codes, Search, Span
from ..tree.device import device
from ..tree.layout import Workspace
from .cuts import Found, completed
from .jobs import Job
from .limits import candidate_of
from .thresholds import threshold_between


def place_threshold(search: Search, _key: Any, feature: int, low: int, high: int) -> float:
    return threshold_between(search.params.placement, search.codes, feature, low, high)


def no_drawn_code(_codes: Codes, _key: Any, _feature: int, _known: Span) -> int:
    return 0


@outlined
def best_among(statistic: int, job: Job, cuts: Span, workspace: Workspace) -> tuple[float, int]:
    """The best score and cut, of those before the entries of `cuts`."""
    best = NO_SPLIT
    best_cut = 0
    for missing_left in range(1 + job.run.end - job.run.known_end):
        score, place = device.list_scores(
            statistic, job, job.limits, (cuts, missing_left), workspace
        )
        cut = candidate_of(place, missing_left)
        if score > best or (score == best and cut < best_cut):
            best = score
            best_cut = cut
    return team_best(best, best_cut)


def find_cut(search: Search, job: Job, cuts: Span, workspace: Workspace) -> Found:
    score, cut = best_among(search.params.statistic, job, cuts, workspace)
    return completed(search.params, job, cut, score)
