"""Every splitter by name."""

from dataclasses import replace

from ..layout import GAIN, TreeParams
from . import best_cut, c45, competition, merging, multiway, random_cut, subsets
from .interface import Splitter

BINARY = Splitter(
    find_cut=best_cut.find_cut,
    group_levels=subsets.group_subsets,
    choose=competition.choose,
    place_threshold=best_cut.place_threshold,
    drawn_code=best_cut.no_drawn_code,
    cuts_at_best_gain=True,
)
MULTIWAY = replace(BINARY, group_levels=multiway.group_singly, groups_alone=True, is_binary=False)
SPLITTERS = {
    "binary": BINARY,
    "random": replace(
        BINARY,
        find_cut=random_cut.find_cut,
        place_threshold=random_cut.place_threshold,
        drawn_code=random_cut.drawn_code,
        draws_cut=True,
    ),
    "multiway": MULTIWAY,
    "merge": replace(
        MULTIWAY,
        group_levels=merging.group_by_merging,
        groups_numbers=True,
        cuts_at_best_gain=False,
    ),
    "c45": replace(
        MULTIWAY,
        find_cut=c45.find_cut,
        group_levels=c45.group_levels,
        choose=c45.choose,
        cuts_at_best_gain=False,
        max_declared=c45.MAX_DECLARED,
    ),
}
NAMES = list(SPLITTERS)


def with_splitter(params: TreeParams, name: str) -> TreeParams:
    return params._replace(splitter=NAMES.index(name))


def splitter_of(params: TreeParams) -> Splitter:
    return SPLITTERS[NAMES[params.splitter]]


def cuts_by_gain(params: TreeParams) -> bool:
    """Whether a cut is judged by its gain alone."""
    is_simple = params.statistic == GAIN and not (params.reports_p or params.is_monotone)
    return is_simple and splitter_of(params).cuts_at_best_gain
