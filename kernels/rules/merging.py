"""CHAID's merging of similar levels (Kass, 1980). One thread takes a job."""

import math
from typing import NamedTuple

from ..layout import (
    CHI2,
    NO_SPLIT,
    NOMINAL,
    SIGNIFICANCE,
    STOP,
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
    impurity_behind,
    log_p_value,
    table_score,
    test_behind,
    weight_between,
    whole_of,
)
from .cuts import Job, job_of
from .grouping import (
    add_entries,
    clear_cell,
    heaviest_entry,
    is_big_enough,
    judge_table,
    table_log_p,
)
from .maths import log
from .ordering import level_keys, sort_by_key
from .primitives import outlined
from .tails import log_bonferroni

MOST_MERGED = 256  # pairs cost the square of this, so more levels are first pooled in order


class Pool(NamedTuple):
    """Groups being merged. A group is named after its first member.

    Cell `base` of `work` is zero and cell base + 1 + g holds group g. The cells from `stage` on
    take the running sums of whichever groups are being tested.
    """

    work: Sums
    base: int
    stage: int
    size: int
    owner: Array  # the group that each one has joined; itself until then
    partner: Array  # the most similar later group, or -1
    likeness: Array  # the log p-value of that pair
    criterion: int
    scale: Scale
    is_nominal: bool
    floating: int  # the group of an ordered feature's missing values, or -1


def stage_group(pool: Pool, place: int, group: int) -> None:
    add_entries(pool.work, place + 1, place, pool.work, pool.base, pool.base + 1 + group, 1)


@outlined
def stage_all(pool: Pool, end: int) -> int:
    """Lay the groups below `end` out as a table, and return its end."""
    place = pool.stage
    for group in range(end):
        if pool.owner[group] == group:
            stage_group(pool, place, group)
            place += 1
    return place


@outlined
def log_p_of_all(pool: Pool, end: int) -> float:
    return table_log_p(pool.criterion, pool.work, pool.stage, stage_all(pool, end), pool.scale)


@outlined
def join(pool: Pool, a: int, b: int) -> None:
    kept, gone = min(a, b), max(a, b)
    place = pool.base + 1 + kept
    add_entries(pool.work, place, place, pool.work, pool.base, pool.base + 1 + gone, 1)
    for group in range(gone, pool.size):
        if pool.owner[group] == gone:
            pool.owner[group] = kept


@outlined
def most_similar(pool: Pool, group: int, first: int, end: int) -> tuple[int, float]:
    """Among the groups first:end, the one hardest to tell from `group`, and the log p-value."""
    best, best_log_p, best_statistic, best_classes = -1, -math.inf, 0.0, -1
    test, stage = test_behind(pool.criterion), pool.stage
    stage_group(pool, stage, group)
    for other in range(first, end):
        if other == group or pool.owner[other] != other:
            continue
        stage_group(pool, stage + 1, other)
        whole = whole_of(test, pool.work, stage, stage + 2, pool.scale)
        statistic = table_score(whole, pool.work, stage, stage + 2)
        if test == CHI2 and whole.n_classes == best_classes and statistic >= best_statistic:
            continue  # at equal degrees of freedom, its p-value cannot be greater
        log_p = log_p_value(whole, statistic, 2)
        if log_p > best_log_p:
            best, best_log_p, best_statistic = other, log_p, statistic
            best_classes = whole.n_classes
    return best, best_log_p


def next_group(pool: Pool, group: int, step: int, end: int) -> int:
    """The neighbour in the direction of `step`; `group` itself at the edge."""
    other = group + step
    while 0 <= other < end and pool.owner[other] != other:
        other += step
    return other if 0 <= other < end else group


def find_partner(pool: Pool, group: int, end: int) -> None:
    reach = end if pool.is_nominal else next_group(pool, group, 1, end) + 1
    pool.partner[group], pool.likeness[group] = most_similar(pool, group, group + 1, reach)


def merge_best_pair(pool: Pool, end: int, least_log_p: float) -> bool:
    kept = -1
    for group in range(end):
        if pool.owner[group] == group and pool.likeness[group] > least_log_p:
            kept, least_log_p = group, pool.likeness[group]
    if kept < 0:
        return False
    gone = pool.partner[kept]
    join(pool, kept, gone)
    for group in range(gone):
        if pool.owner[group] != group:
            continue
        if pool.partner[group] == kept or pool.partner[group] == gone:
            find_partner(pool, group, end)
        elif pool.is_nominal and group < kept:
            log_p, known = most_similar(pool, group, kept, kept + 1)[1], pool.likeness[group]
            if log_p > known or (log_p == known and kept < pool.partner[group]):
                pool.partner[group], pool.likeness[group] = kept, log_p
    return True


def fill_pool(pool: Pool, sums: Sums, first: int, end: int, home: Array) -> None:
    """Start again, with each entry in the group that `home` names."""
    for place in range(pool.base, pool.stage + 1):
        clear_cell(pool.work, place)
    for group in range(pool.size):
        pool.owner[group] = group
    for entry in range(first, end):
        place = pool.base + 1 + home[entry - first]
        add_entries(pool.work, place, place, sums, entry, entry + 1, 1)


def merge_known(recipe: Recipe, pool: Pool, n_wanted: int) -> int:
    """Merge all but a floating group. Return how many groups gave the least p-value on the way."""
    end = pool.size - (pool.floating >= 0)
    least_log_p = -math.inf if recipe.exhaustive else log(max(recipe.alpha_merge, 1e-300))
    for group in range(end):
        find_partner(pool, group, end)
    n_groups, best_count, best_log_p = end, end, math.inf
    while True:
        if recipe.exhaustive:
            log_p = log_p_of_all(pool, end)
            if log_p < best_log_p:
                best_count, best_log_p = n_groups, log_p
        if n_groups <= n_wanted or not merge_best_pair(pool, end, least_log_p):
            return best_count
        n_groups -= 1


def settle_floating(pool: Pool) -> None:
    """Missing values join their most similar group, unless they tell more on their own."""
    alone = log_p_of_all(pool, pool.size)
    host = most_similar(pool, pool.floating, 0, pool.floating)[0]
    join(pool, host, pool.floating)
    if alone < log_p_of_all(pool, pool.size):
        place, own = pool.base + 1 + host, pool.base + 1 + pool.floating
        add_entries(pool.work, place, place, pool.work, pool.base, own, -1)
        pool.owner[pool.floating] = pool.floating


def absorb_smallest(recipe: Recipe, pool: Pool, job: Job) -> bool:
    """Merge the smallest group that is under the size limits, if there is one."""
    small, least, n_groups = -1, math.inf, 0
    for group in range(pool.size):
        if pool.owner[group] == group:
            n_groups += 1
            stage_group(pool, pool.stage, group)
            weight = weight_between(pool.criterion, pool.work, pool.stage, pool.stage + 1)
            if weight < least and not is_big_enough(recipe, pool.work, pool.stage, job):
                small, least = group, weight
    if small < 0 or n_groups < 2:
        return False
    first, end = 0, pool.size
    holder = pool.owner[pool.floating] if pool.floating >= 0 else -1
    if not pool.is_nominal and small != holder:
        first, end = next_group(pool, small, -1, end), next_group(pool, small, 1, end) + 1
    host, log_p = most_similar(pool, small, first, end)
    if holder >= 0 and holder != small and not first <= holder < end:
        holder_log_p = most_similar(pool, small, holder, holder + 1)[1]
        if holder_log_p > log_p or (holder_log_p == log_p and holder < host):
            host = holder
    join(pool, small, host)
    return True


def place_entries(
    recipe: Recipe, sums: Sums, job: Job, is_nominal: bool, groups: Groups, index: int
) -> int:
    """Write each entry's first group to `groups.branch`, and return how many groups there are."""
    base, first = groups.start[index], job.run.first
    home, order, keys = groups.branch[base:], groups.index[base:], groups.key[base:]
    count = (job.run.end if is_nominal else job.run.known_end) - first
    size = min(count, MOST_MERGED)
    is_sorted = is_nominal and count > size
    if is_sorted:
        level_keys(recipe.criterion, sums, first, first + count, groups.axis[index], keys)
        sort_by_key(keys, count, order)
    for position in range(count):
        home[order[position] if is_sorted else position] = position * size // count
    home[count] = size
    return size + (first + count < job.run.end)


def judge_pool(recipe: Recipe, pool: Pool, n_levels: int) -> tuple[float, float, int]:
    """The score, adjusted log p-value and number of the groups, which it leaves staged."""
    end = stage_all(pool, pool.size)
    n_groups = end - pool.stage
    if n_groups < 2:
        return NO_SPLIT, 0.0, n_groups
    log_p = table_log_p(pool.criterion, pool.work, pool.stage, end, pool.scale)
    if recipe.bonferroni:
        log_p += log_bonferroni(
            n_levels,
            n_groups,
            pool.is_nominal,
            pool.floating >= 0,
            recipe.exhaustive,
            pool.likeness,
        )
    score = judge_table(pool.criterion, pool.work, pool.stage, end, pool.scale)
    return score, min(log_p, 0.0), n_groups


def group_by_merging(
    index: int,
    search: Search,
    jobs: Jobs,
    tables: Tables,
    groups: Groups,
    out: Candidates,
    _: Array,
) -> None:
    """Merge each job's levels, and then the groups that are too small.

    CHAID lets features compete before that second step, as SPSS does, and other trees after it.
    """
    recipe, base = search.recipe, groups.start[index]
    job = job_of(search, jobs, index, tables.code, tables.first[index], tables.end[index])
    run, home, n_levels = job.run, groups.branch[base:], job.run.end - job.run.first
    out.score[index], groups.n_branches[index] = NO_SPLIT, 0
    if n_levels < 2:
        return
    is_nominal = search.codes.kind[jobs.feature[index]] == NOMINAL
    size = place_entries(recipe, tables.sums, job, is_nominal, groups, index)
    floating = size - 1 if run.end > run.known_end and not is_nominal else -1
    owner, partner = groups.index[base:], groups.index[base + size :]
    pool = Pool(
        groups.sums, base, base + size + 1, size, owner, partner, groups.key[base:],
        recipe.criterion, job.scale, is_nominal, floating,
    )  # fmt: skip
    n_wanted = 2
    for _pass in range(1 + recipe.exhaustive):  # the second pass stops at the first's best stage
        fill_pool(pool, tables.sums, run.first, run.end, home)
        n_wanted = merge_known(recipe, pool, n_wanted)
    if floating >= 0:
        settle_floating(pool)
    for is_final in range(2):
        while is_final and absorb_smallest(recipe, pool, job):
            pass
        score, log_p, n_groups = judge_pool(recipe, pool, n_levels)
        if not is_final or recipe.selection != SIGNIFICANCE:
            out.score[index], out.log_p[index] = score, log_p
    end = pool.stage + n_groups
    impurity = impurity_behind(recipe.criterion)
    out.gain[index] = judge_table(impurity, pool.work, pool.stage, end, job.scale)
    out.fallback[index] = STOP
    groups.score[index], groups.log_p[index] = score, log_p
    groups.n_branches[index] = n_groups if n_groups > 1 else 0
    number = 0
    for group in range(size):
        partner[group] = number if owner[group] == group else partner[owner[group]]
        number += owner[group] == group
    for level in range(n_levels):
        home[level] = partner[home[level]]
    groups.default[index] = home[n_levels - 1]
    if run.end == run.known_end:
        groups.default[index] = heaviest_entry(recipe.criterion, pool.work, pool.stage, end)
