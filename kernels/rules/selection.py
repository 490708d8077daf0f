"""Choose each node's split among its jobs' candidates."""

import math

from ..layout import (
    ABOVE_AVERAGE_GAIN,
    ENTROPY,
    GINI,
    LEARNED_SIDE,
    MERGE,
    NO_SPLIT,
    NOMINAL,
    SIGNIFICANCE,
    SQUARED_ERROR,
    SURROGATES,
    TSCHUPROW,
    Array,
    Candidates,
    Codes,
    Jobs,
    Recipe,
    Search,
    Splits,
)
from .criteria import impurity_behind, in_user_units
from .cuts import J48_TOLERANCE, threshold_between
from .maths import LN2, log
from .nodes import amount_scale, node_weight, target_span
from .primitives import product

EPSILON = 2.220446049250313e-16


def groups_levels(recipe: Recipe, kind: Array) -> Array:
    """Whether features of this kind are split by grouping their codes, not by a cut."""
    return (kind == NOMINAL) & (not recipe.ranks_levels) | (recipe.branching == MERGE)


def scores_plainly(recipe: Recipe) -> bool:
    """Whether a cut is judged by its drop in impurity alone, missing values on the better side."""
    is_simple = recipe.criterion in (GINI, ENTROPY, SQUARED_ERROR) and not recipe.reports_p
    return is_simple and recipe.missing == LEARNED_SIDE


def target_per_amount(bounds: Array, weight: float) -> float:
    return target_span(bounds) / amount_scale(weight)


def gains_enough(recipe: Recipe, gain: float, per_amount: float, tree_weight: float) -> bool:
    impurity = impurity_behind(recipe.criterion)
    gain = in_user_units(impurity, gain, tree_weight / recipe.unit, per_amount)
    return gain >= recipe.min_gain - EPSILON


def has_many_levels(codes: Codes, feature: int, tree_weight: float) -> bool:
    many = product(0.3, tree_weight) - J48_TOLERANCE
    return codes.kind[feature] == NOMINAL and codes.n_values[feature] >= many


def best_c45_job(
    codes: Codes, jobs: Jobs, found: Candidates, own: range, weight: float, tree_weight: float
) -> int:
    """The best gain ratio among the features of at least average gain."""
    all_have_many = True
    for job in own:
        all_have_many &= has_many_levels(codes, jobs.feature[job], tree_weight)
    total, count = 0.0, 0
    for job in own:
        counts = all_have_many or not has_many_levels(codes, jobs.feature[job], tree_weight)
        if found.score[job] >= 0.0 and counts:
            total, count = total + found.gain[job], count + 1
    least_gain = total / max(count, 1) - product(1e-3 * LN2, weight)
    best, winner = 0.0, -1
    for job in own:
        if count and found.score[job] > best + J48_TOLERANCE and found.gain[job] >= least_gain:
            best, winner = found.score[job], job
    return winner


def best_job(recipe: Recipe, found: Candidates, own: range, takes_first: bool) -> int:
    best, winner = NO_SPLIT, -1
    for job in own:
        merit = found.score[job]
        if merit >= 0.0 and recipe.selection == SIGNIFICANCE:
            if recipe.criterion != TSCHUPROW:
                merit = -found.log_p[job]
            elif found.log_p[job] > log(recipe.alpha_split):
                continue
        if merit > best:
            best, winner = merit, job
            if takes_first:
                break
    return winner


def choose_splits(
    index: int,
    search: Search,
    jobs: Jobs,
    found: Candidates,
    slots: int,
    takes_first: bool,
    risks: Array,
    splits: Splits,
    is_barren: Array,
) -> None:
    """One thread per node, whose jobs are `slots` in a row.

    takes_first  true once the drawn features have failed, and any that can split will do
    is_barren    (jobs // slots,) bool  out  true where no job has a candidate
    """
    recipe, codes, level = search.recipe, search.codes, search.level
    node, own = jobs.node[index * slots], range(index * slots, (index + 1) * slots)
    weight, tree_weight = (
        node_weight(recipe, level.totals[node]),
        search.batch.weight[level.tree[node]],
    )
    if recipe.selection == ABOVE_AVERAGE_GAIN:
        job = best_c45_job(codes, jobs, found, own, weight, tree_weight)
    else:
        job = best_job(recipe, found, own, takes_first)
    is_barren[index] = job < 0
    if job < 0 or (recipe.reports_p and found.log_p[job] > log(recipe.alpha_split)):
        return
    per_amount = 1.0 if recipe.n_classes else target_per_amount(level.bounds[node], weight)
    if not gains_enough(recipe, found.gain[job], per_amount, tree_weight):
        return
    score = in_user_units(recipe.criterion, found.score[job], weight, per_amount)
    if recipe.missing == SURROGATES and score * weight * recipe.unit <= 1e-10 * risks[node]:
        return  # rpart wants a gain that is more than rounding
    feature = jobs.feature[job]
    splits.feature[node], splits.n_branches[node] = feature, 2
    splits.score[node], splits.log_p[node] = score, found.log_p[job]
    splits.fallback[node], splits.threshold[node] = found.fallback[job], math.nan
    if not groups_levels(recipe, codes.kind[feature]):
        low, high = found.low[job], found.high[job]
        splits.low[node] = low
        splits.threshold[node] = threshold_between(recipe.placement, codes, feature, low, high)


def report_scores(index: int, search: Search, nodes: Array, scores: Array) -> None:
    """Put scores[i], found in node nodes[i], in the user's units. One thread each."""
    recipe, node = search.recipe, nodes[index]
    weight = node_weight(recipe, search.level.totals[node])
    per_amount = 1.0 if recipe.n_classes else target_per_amount(search.level.bounds[node], weight)
    scores[index] = in_user_units(recipe.criterion, scores[index], weight, per_amount)
