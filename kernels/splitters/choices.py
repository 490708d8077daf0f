"""Every splitter by name."""

from dataclasses import replace

from ..layout import GAIN, LEARNED_SIDE, Recipe
from . import best_cut, c45, competition, merging, multiway, subsets
from .interface import Splitter

BINARY = Splitter(
    best_cut.find_cut, subsets.group_subsets, competition.best_job, cuts_at_best_gain=True
)
SPLITTERS = {
    "binary": BINARY,
    "multiway": replace(BINARY, group_levels=multiway.group_singly),
    "merge": replace(BINARY, group_levels=merging.group_by_merging, groups_numbers=True),
    "c45": Splitter(
        c45.find_cut,
        c45.group_levels,
        c45.best_job,
        most_declared=c45.MOST_DECLARED,
        shares_cuts=False,
    ),
}
NAMES = list(SPLITTERS)


def with_splitter(recipe: Recipe, name: str) -> Recipe:
    return recipe._replace(splitter=NAMES.index(name))


def splitter_of(recipe: Recipe) -> Splitter:
    return SPLITTERS[NAMES[recipe.splitter]]


def scores_plainly(recipe: Recipe) -> bool:
    """Whether a cut is judged by its gain alone, with missing values on the better side."""
    is_simple = recipe.statistic == GAIN and not recipe.reports_p
    return is_simple and recipe.missing == LEARNED_SIDE and splitter_of(recipe).cuts_at_best_gain
