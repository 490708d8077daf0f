"""Split on levels: two subsets, or a branch for each. One thread takes a job."""

import math

from ..layout import (
    ENTROPY,
    FRACTIONS,
    NO_SPLIT,
    NOMINAL,
    ROWS,
    SPREAD,
    STOP,
    SURROGATES,
    Array,
    Candidates,
    Groups,
    Jobs,
    Recipe,
    Search,
    Sums,
    Tables,
)
from .criteria import (
    Scale,
    between,
    impurity_behind,
    log_p_value,
    table_score,
    test_behind,
    weight_between,
    whole_of,
)
from .cuts import (
    Job,
    Run,
    c45_ratio,
    cut_score,
    fallback_of,
    gain_and_log_p,
    job_of,
    threshold_between,
)
from .maths import x_log_x
from .ordering import level_keys, sort_by_key
from .primitives import outlined

MOST_ENUMERATED = 12  # with more levels than this, only the cuts of one order are tried
MOST_DECLARED = 1024  # with more levels than this, C4.5 gives absent ones no empty branch
MOST_FRACTIONS = 2**24  # C4.5 passes over a split that would make more fractional rows


def clear_cell(work: Sums, place: int) -> None:
    for column in range(work.n_columns):
        work.cells[column * work.stride + place] = 0


def add_entries(
    work: Sums, place: int, base: int, sums: Sums, first: int, end: int, sign: int
) -> None:
    """Set cell `place` to cell `base` plus or minus entries first:end of `sums`."""
    for column in range(work.n_columns):
        change = sign * between(sums, column, first, end)
        work.cells[column * work.stride + place] = work.cells[column * work.stride + base] + change


def is_big_enough(recipe: Recipe, sums: Sums, entry: int, job: Job) -> bool:
    weight = weight_between(recipe.criterion, sums, entry, entry + 1)
    return weight >= job.least_weight and between(sums, ROWS, entry, entry + 1) >= job.least_rows


def heaviest_entry(criterion: int, sums: Sums, first: int, end: int) -> int:
    most, heaviest = 0.0, first
    for entry in range(first, end):
        weight = weight_between(criterion, sums, entry, entry + 1)
        if weight > most:
            most, heaviest = weight, entry
    return heaviest - first


@outlined
def judge_table(criterion: int, sums: Sums, first: int, end: int, scale: Scale) -> float:
    return table_score(whole_of(criterion, sums, first, end, scale), sums, first, end)


@outlined
def table_log_p(criterion: int, sums: Sums, first: int, end: int, scale: Scale) -> float:
    whole = whole_of(test_behind(criterion), sums, first, end, scale)
    return log_p_value(whole, table_score(whole, sums, first, end), end - first)


def enumerates_subsets(recipe: Recipe, n_levels: int) -> bool:
    """With two classes or a mean, rpart trusts the order even where size limits could spoil it."""
    return n_levels <= MOST_ENUMERATED and (recipe.missing != SURROGATES or recipe.n_classes > 2)


def level_moved(step: int) -> int:
    """The level that changes sides at this step of a Gray code."""
    level = 0
    while not step >> level & 1:
        level += 1
    return level


def group_subsets(
    index: int,
    search: Search,
    jobs: Jobs,
    tables: Tables,
    groups: Groups,
    out: Candidates,
    trace: Array,
) -> None:
    """Find each job's best two sets of levels. Each step moves one level to the other side.

    trace  (jobs, steps) float64  out  the score after each step; empty if nobody asks
    """
    recipe, sums, work, base = search.recipe, tables.sums, groups.sums, groups.start[index]
    job = job_of(search, jobs, index, tables.code, tables.first[index], tables.end[index])
    first, end, n_levels = job.run.first, job.run.end, job.run.end - job.run.first
    branch, order = groups.branch[base:], groups.index[base:]
    out.score[index] = NO_SPLIT
    if n_levels < 2:
        return
    enumerates = enumerates_subsets(recipe, n_levels)
    if not enumerates:
        level_keys(recipe.criterion, sums, first, end, groups.axis[index], groups.key[base:])
        sort_by_key(groups.key[base:], n_levels, order)
    whole = whole_of(recipe.criterion, sums, first, end, job.scale)
    pair, cut = Run(base, base + 2, base + 2), 2 * (base + 1)  # the two sides, as two entries
    best, n_steps = NO_SPLIT, (1 << n_levels - 1) - 1 if enumerates else n_levels - 1
    for is_replay in range(2):
        clear_cell(work, base)
        clear_cell(work, base + 1)
        add_entries(work, base + 2, base, sums, first, end, 1)
        for level in range(n_levels):
            branch[level] = 1
        for step in range(1, n_steps + 1):
            level = level_moved(step) if enumerates else order[step - 1]
            sign = 2 * branch[level] - 1
            add_entries(work, base + 1, base + 1, sums, first + level, first + level + 1, sign)
            branch[level] = 1 - branch[level]
            if not is_replay:
                score = cut_score(whole, work, pair, cut, job.least_rows, job.least_weight)
                if len(trace):
                    trace[index, step - 1] = score
                if score > best:
                    best, n_steps = score, step
    if best < 0.0:
        return
    gain, log_p = gain_and_log_p(recipe, work, pair, cut, job.scale, best)
    lead = 2.0 * weight_between(recipe.criterion, work, base, base + 1) - whole.weight
    missing_left = 1 - branch[n_levels - 1]
    out.fallback[index] = fallback_of(recipe.missing, end > job.run.known_end, missing_left, lead)
    out.score[index], out.gain[index], out.log_p[index] = best, gain, log_p
    groups.n_branches[index], groups.default[index] = 2, -1
    groups.score[index], groups.log_p[index] = best, log_p


def group_singly(
    index: int,
    search: Search,
    jobs: Jobs,
    tables: Tables,
    groups: Groups,
    out: Candidates,
    _: Array,
) -> None:
    """Give each level a branch. Under C4.5 only two of them need to be big enough."""
    recipe, sums, branch = search.recipe, tables.sums, groups.branch[groups.start[index] :]
    job = job_of(search, jobs, index, tables.code, tables.first[index], tables.end[index])
    first, end, n_levels = job.run.first, job.run.end, job.run.end - job.run.first
    is_c45, n_declared = recipe.missing == FRACTIONS, search.codes.n_values[jobs.feature[index]]
    keeps_absent = is_c45 and n_declared <= MOST_DECLARED
    n_big, size_terms = 0, 0.0
    for entry in range(first, end):
        n_big += is_big_enough(recipe, sums, entry, job)
        size_terms += x_log_x(weight_between(recipe.criterion, sums, entry, entry + 1))
        branch[entry - first] = tables.code[entry] if keeps_absent else entry - first
    n_fractions = between(sums, ROWS, end, tables.end[index]) * n_levels
    out.score[index] = NO_SPLIT
    if n_big < (2 if is_c45 else max(2, n_levels)) or n_fractions > MOST_FRACTIONS:
        return
    gain = judge_table(impurity_behind(recipe.criterion), sums, first, end, job.scale)
    log_p, default = math.nan, -1
    if is_c45:
        score = c45_ratio(gain, job, weight_between(ENTROPY, sums, first, end), size_terms)
    else:
        score = judge_table(recipe.criterion, sums, first, end, job.scale)
        default = n_levels - 1
        if end == job.run.known_end:
            default = heaviest_entry(recipe.criterion, sums, first, end)
        if recipe.reports_p:
            log_p = table_log_p(recipe.criterion, sums, first, end, job.scale)
    out.score[index], out.gain[index], out.log_p[index] = score, gain, log_p
    out.fallback[index] = SPREAD if is_c45 else STOP
    groups.n_branches[index] = n_declared if keeps_absent else n_levels
    groups.default[index], groups.score[index], groups.log_p[index] = default, score, log_p


def write_entries(
    index: int,
    search: Search,
    jobs: Jobs,
    tables: Tables,
    groups: Groups,
    start: Array,
    keys: Array,
    branches: Array,
) -> None:
    """Write each job's grouping as the entries of a rule.

    start     (jobs + 1,) int64  in   room for each job's entries
    branches  int32              out  filled with -1 by the caller, which marks room left unused
    """
    codes, feature, place = search.codes, jobs.feature[index], start[index]
    branch = groups.branch[groups.start[index] :]
    if search.recipe.missing == FRACTIONS and codes.n_values[feature] <= MOST_DECLARED:
        for level in range(codes.n_values[feature]):
            keys[place + level], branches[place + level] = level, level
        return
    run = job_of(search, jobs, index, tables.code, tables.first[index], tables.end[index]).run
    for entry in range(run.first, run.known_end):
        own, key = branch[entry - run.first], math.inf
        if codes.kind[feature] == NOMINAL:
            key = float(tables.code[entry])
        elif entry + 1 < run.known_end:
            if branch[entry + 1 - run.first] == own:
                continue
            low, high = tables.code[entry], tables.code[entry + 1]
            key = threshold_between(search.recipe.placement, codes, feature, low, high)
        keys[place], branches[place] = key, own
        place += 1
