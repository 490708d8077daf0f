"""Score the cuts of one job's table, and place a threshold between two codes."""

import math
from typing import NamedTuple

from ..layout import (
    BELOW_MIDPOINT,
    BIN_END,
    DATA_VALUE,
    ENTROPY,
    FRACTIONS,
    GAIN_RATIO,
    LEARNED_SIDE,
    NO_SPLIT,
    ROWS,
    SPREAD,
    STOP,
    SURROGATES,
    WEIGHT,
    Array,
    Candidates,
    Codes,
    Jobs,
    Recipe,
    Search,
    Sums,
    Tables,
)
from .criteria import (
    Scale,
    Whole,
    between,
    cell_term,
    impurity_behind,
    is_regression,
    log_p_value,
    pair_gain,
    score_of,
    term_columns,
    test_behind,
    weight_between,
    whole_of,
)
from .maths import LN2, count_through, just_below, log, x_log_x
from .nodes import amount_scale, least_leaf_weight, node_weight
from .primitives import LANES, lane, outlined, product, team_best, team_sum

J48_TOLERANCE = 1e-6
J48_LEAST_GAP = 1e-5


class Run(NamedTuple):
    """The entries that a split divides. A missing value's entry, if it counts, is the last."""

    first: int
    known_end: int
    end: int


class Job(NamedTuple):
    """One node and feature, as the scoring rules see it."""

    run: Run
    scale: Scale
    weight: float  # of the whole node
    least_rows: float  # in a branch
    least_weight: float
    bin_start: int


def job_of(search: Search, jobs: Jobs, job: int, code: Array, first: int, end: int) -> Job:
    recipe, node, feature = search.recipe, jobs.node[job], jobs.feature[job]
    known_end = end - (code[end - 1] == search.codes.n_values[feature])
    sets_aside = recipe.missing == SURROGATES or recipe.missing == FRACTIONS
    weight = node_weight(recipe, search.level.totals[node])
    return Job(
        Run(first, known_end, known_end if sets_aside else end),
        Scale(recipe.unit, amount_scale(weight)),
        weight,
        float(recipe.min_rows_leaf),
        least_leaf_weight(recipe, search.batch.weight[search.level.tree[node]]),
        search.codes.bin_start[feature],
    )


def sides(sums: Sums, column: int, run: Run, cut: int) -> tuple[float, float]:
    """Cut 2e + m puts the entries before e on the left, and missing values too if m is 1."""
    left = between(sums, column, run.first, cut >> 1)
    if cut & 1:
        left += between(sums, column, run.known_end, run.end)
    return float(left), float(between(sums, column, run.first, run.end)) - float(left)


def both_reach(left: float, right: float, least: float) -> bool:
    return (left >= least) & (right >= least)


def cut_score(
    whole: Whole, sums: Sums, run: Run, cut: int, least_rows: float, least_weight: float
) -> float:
    criterion = whole.criterion
    if least_rows > 1.0:
        left, right = sides(sums, ROWS, run, cut)
        if not both_reach(left, right, least_rows):
            return NO_SPLIT
    left_terms = right_terms = left_weight = 0.0
    low, high = term_columns(criterion, sums.n_columns)
    for column in range(low, high):
        left, right = sides(sums, column, run, cut)
        left_terms += cell_term(criterion, left, left + right)
        right_terms += cell_term(criterion, right, left + right)
        left_weight += left
    if is_regression(criterion):
        left_weight = sides(sums, WEIGHT, run, cut)[0]
    right_weight = whole.weight - left_weight
    if not both_reach(left_weight, right_weight, least_weight):
        return NO_SPLIT
    gain = pair_gain(criterion, whole.purity, left_terms, left_weight, right_terms, right_weight)
    size_terms = x_log_x(left_weight) + x_log_x(right_weight) if criterion == GAIN_RATIO else 0.0
    return score_of(whole, gain, size_terms, 2)


@outlined
def judge_cut(criterion: int, sums: Sums, run: Run, cut: int, scale: Scale) -> tuple[Whole, float]:
    whole = whole_of(criterion, sums, run.first, run.end, scale)
    return whole, cut_score(whole, sums, run, cut, 1.0, 1.0)


def gain_and_log_p(
    recipe: Recipe, sums: Sums, run: Run, cut: int, scale: Scale, score: float
) -> tuple[float, float]:
    """What the stopping rules ask of a job's best cut."""
    gain, log_p = score, math.nan
    if impurity_behind(recipe.criterion) != recipe.criterion:
        gain = judge_cut(impurity_behind(recipe.criterion), sums, run, cut, scale)[1]
    if recipe.reports_p:
        whole, statistic = judge_cut(test_behind(recipe.criterion), sums, run, cut, scale)
        log_p = log_p_value(whole, statistic, 2)
    return gain, log_p


def fallback_of(missing: int, saw_missing: bool, missing_left: int, lead_of_left: float) -> int:
    if missing == FRACTIONS:
        return SPREAD
    if missing == LEARNED_SIDE and saw_missing:
        return 1 - missing_left
    if missing == SURROGATES and lead_of_left == 0:
        return STOP
    return 0 if lead_of_left > 0 else 1


def best_cut(whole: Whole, sums: Sums, job: Job, first: int, end: int) -> tuple[float, int]:
    """Among the cuts before entries first:end. The team's lanes take them in turn."""
    best, where = NO_SPLIT, 0
    for entry in range(first + lane(), end, LANES):
        for cut in range(2 * entry, 2 * entry + 1 + job.run.end - job.run.known_end):
            score = cut_score(whole, sums, job.run, cut, job.least_rows, job.least_weight)
            if score > best:
                best, where = score, cut
    return team_best(best, where)


def c45_ratio(gain: float, job: Job, known_weight: float, size_terms: float) -> float:
    """Gain ratio, with the missing weight as one more branch."""
    information = x_log_x(job.weight) - size_terms - x_log_x(job.weight - known_weight)
    return gain / information if information > 0.0 else 0.0


def best_c45_cut(
    recipe: Recipe, codes: Codes, sums: Sums, code: Array, job: Job
) -> tuple[float, float, int]:
    """Gain ratio, gain and cut, with the penalty of Quinlan (1996) and J48's tolerances."""
    run = job.run
    whole = whole_of(ENTROPY, sums, run.first, run.end, job.scale)
    tenth = min(0.1 * whole.weight / recipe.declared_classes, 25.0 / recipe.unit)
    least = max(job.least_weight, tenth - J48_TOLERANCE / recipe.unit)
    tolerance = product(J48_TOLERANCE * LN2, job.weight)
    best, where, n_cuts = 0.0, 0, 0
    for base in range(run.first + 1, run.end, LANES):
        entry, gain = base + lane(), NO_SPLIT
        if entry < run.end:
            below = codes.greatest[job.bin_start + code[entry - 1]]
            if below + J48_LEAST_GAP < codes.least[job.bin_start + code[entry]]:
                gain = cut_score(whole, sums, run, 2 * entry, 1.0, least)
        n_cuts += gain >= 0.0
        while True:  # J48 keeps a running record, so take the lanes that break it in order
            breaks, place = team_best(1.0 if gain > best + tolerance else 0.0, entry)
            if breaks == 0.0:
                break
            best, where = team_best(gain if entry == place else NO_SPLIT, 2 * place)
    best -= log(max(1.0, float(team_sum(n_cuts)))) / recipe.unit
    if best <= tolerance:
        return NO_SPLIT, 0.0, 0
    left = weight_between(ENTROPY, sums, run.first, where >> 1)
    size_terms = x_log_x(left) + x_log_x(whole.weight - left)
    return c45_ratio(best, job, whole.weight, size_terms), best, where


def record_cut(
    recipe: Recipe, sums: Sums, code: Array, run: Run, cut: int, out: Candidates, place: int
) -> None:
    left = weight_between(recipe.criterion, sums, run.first, cut >> 1)
    right = weight_between(recipe.criterion, sums, cut >> 1, run.end)
    out.low[place], out.high[place] = code[(cut >> 1) - 1], code[cut >> 1]
    saw_missing = run.end > run.known_end
    out.fallback[place] = fallback_of(recipe.missing, saw_missing, cut & 1, left - right)


def search_cuts(
    search: Search, sums: Sums, code: Array, job: Job, share: Run, out: Candidates, place: int
) -> None:
    """Write the best of the cuts before entries share.first:share.end to `out[place]`.

    C4.5's running record cannot be shared out, so it always takes the whole run.
    """
    recipe, run, gain, log_p = search.recipe, job.run, 0.0, math.nan
    if recipe.missing == FRACTIONS:
        score, gain, cut = best_c45_cut(recipe, search.codes, sums, code, job)
    else:
        whole = whole_of(recipe.criterion, sums, run.first, run.end, job.scale)
        score, cut = best_cut(whole, sums, job, max(share.first, run.first + 1), share.end)
    if lane() == 0 and score >= 0.0:
        if recipe.missing != FRACTIONS:
            gain, log_p = gain_and_log_p(recipe, sums, run, cut, job.scale, score)
        out.score[place], out.gain[place], out.log_p[place] = score, gain, log_p
        record_cut(recipe, sums, code, run, cut, out, place)


def list_cut_scores(
    entry: int, search: Search, jobs: Jobs, tables: Tables, scores: Array, thresholds: Array
) -> None:
    """Score every cut. One thread per entry.

    scores      (entries, 2) float64  out  the cut before the entry, missing values right and left;
                                           filled with NO_SPLIT by the caller
    thresholds  (entries,) float64    out
    """
    index = count_through(tables.first, 0, len(tables.first), entry) - 1
    job = job_of(search, jobs, index, tables.code, tables.first[index], tables.end[index])
    run, recipe = job.run, search.recipe
    if run.first < entry < run.end:
        whole = whole_of(recipe.criterion, tables.sums, run.first, run.end, job.scale)
        for side in range(1 + run.end - run.known_end):
            scores[entry, side] = cut_score(whole, tables.sums, run, 2 * entry + side, 1.0, 1.0)
        feature, low, high = jobs.feature[index], tables.code[entry - 1], tables.code[entry]
        thresholds[entry] = threshold_between(recipe.placement, search.codes, feature, low, high)


def threshold_between(placement: int, codes: Codes, feature: int, low: int, high: int) -> float:
    """Values up to the threshold go with code `low`, and greater ones with code `high`."""
    if high == codes.n_values[feature]:
        return math.inf
    start = codes.bin_start[feature]
    below, above = codes.greatest[start + low], codes.least[start + high]
    middle = product(0.5, below) + product(0.5, above)
    if placement == BIN_END:
        return below
    if placement == DATA_VALUE:
        reach = count_through(codes.greatest, start + low + 1, start + high, middle + J48_TOLERANCE)
        return codes.greatest[reach - 1]
    if placement == BELOW_MIDPOINT:  # rpart sends the midpoint itself upward
        return max(below, just_below(middle))
    return middle if below <= middle < above else below
