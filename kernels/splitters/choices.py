"""Every splitter by name."""

from dataclasses import replace

from ..layout import GAIN, LEARNED_SIDE, TreeParams
from . import best_cut, c45, competition, merging, multiway, random_cut, subsets
from .interface import Splitter

BINARY = Splitter(
    find_cut=best_cut.best_among,
    group_levels=subsets.group_subsets,
    best_job=competition.best_job,
    place_threshold=best_cut.place_threshold,
    drawn_entry=best_cut.no_drawn_entry,
    cuts_at_best_gain=True,
)
SPLITTERS = {
    "binary": BINARY,
    "random": replace(
        BINARY,
        find_cut=random_cut.find_cut,
        place_threshold=random_cut.place_threshold,
        drawn_entry=random_cut.drawn_entry,
        draws_cut=True,
        shares_cuts=False,
    ),
    "multiway": replace(BINARY, group_levels=multiway.group_singly),
    "merge": replace(BINARY, group_levels=merging.group_by_merging, groups_numbers=True),
    "c45": replace(
        BINARY,
        find_cut=c45.find_cut,
        group_levels=c45.group_levels,
        best_job=c45.best_job,
        cuts_at_best_gain=False,
        max_declared=c45.MAX_DECLARED,
        shares_cuts=False,
    ),
}
NAMES = list(SPLITTERS)


def with_splitter(params: TreeParams, name: str) -> TreeParams:
    return params._replace(splitter=NAMES.index(name))


def splitter_of(params: TreeParams) -> Splitter:
    return SPLITTERS[NAMES[params.splitter]]


def scores_plainly(params: TreeParams) -> bool:
    """Whether a cut is judged by its gain alone, with missing values on the better side."""
    is_simple = params.statistic == GAIN and not (params.reports_p or params.is_monotone)
    return is_simple and params.missing == LEARNED_SIDE and splitter_of(params).cuts_at_best_gain
