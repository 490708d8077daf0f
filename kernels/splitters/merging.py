"""CHAID's merging of similar levels (Kass, 1980). One thread takes a job."""

import math
from typing import NamedTuple

from ..common.maths import log
from ..common.primitives import outlined
from ..common.tails import log_bonferroni
from ..layout import (
    CHI2,
    GAIN,
    NO_SPLIT,
    NOMINAL,
    STOP,
    Array,
    Candidates,
    Groups,
    Histograms,
    Search,
    Span,
    Sums,
    TreeParams,
)
from ..objectives.interface import objective
from ..objectives.scoring import (
    Scale,
    judge_table,
    log_p_value,
    table_log_p,
    table_score,
    undivided,
    weight_between,
)
from .jobs import Job, add_entries, clear_cell, heaviest_entry, is_big_enough, job_in
from .ordering import level_keys, sort_by_key

MAX_MERGED = 256  # pairs cost the square of this, so more levels are first pooled in order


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
    scale: Scale
    is_nominal: bool
    floating: int  # the group of an ordered feature's missing values, or -1


def stage_group(pool: Pool, place: int, group: int) -> None:
    add_entries(pool.work, place + 1, place, pool.work, Span(pool.base, pool.base + 1 + group), 1)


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
    return table_log_p(pool.work, pool.stage, stage_all(pool, end), pool.scale)


@outlined
def join(pool: Pool, a: int, b: int) -> None:
    kept, gone = min(a, b), max(a, b)
    place = pool.base + 1 + kept
    add_entries(pool.work, place, place, pool.work, Span(pool.base, pool.base + 1 + gone), 1)
    for group in range(gone, pool.size):
        if pool.owner[group] == gone:
            pool.owner[group] = kept


@outlined
def most_similar(pool: Pool, group: int, first: int, end: int) -> tuple[int, float]:
    """Among the groups first:end, the one hardest to tell from `group`, and the log p-value."""
    best = -1
    best_log_p = -math.inf
    best_statistic = 0.0
    best_classes = -1
    test = objective.test
    stage = pool.stage
    stage_group(pool, stage, group)
    for other in range(first, end):
        if other == group or pool.owner[other] != other:
            continue
        stage_group(pool, stage + 1, other)
        whole = undivided(test, pool.work, stage, stage + 2, pool.scale)
        statistic = table_score(whole, pool.work, stage, stage + 2)
        if test == CHI2 and whole.n_classes == best_classes and statistic >= best_statistic:
            continue  # at equal degrees of freedom, its p-value cannot be greater
        log_p = log_p_value(whole, statistic, 2)
        if log_p > best_log_p:
            best = other
            best_log_p = log_p
            best_statistic = statistic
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


def merge_best_pair(pool: Pool, end: int, min_log_p: float) -> bool:
    kept = -1
    for group in range(end):
        if pool.owner[group] == group and pool.likeness[group] > min_log_p:
            kept = group
            min_log_p = pool.likeness[group]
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
            log_p = most_similar(pool, group, kept, kept + 1)[1]
            known = pool.likeness[group]
            if log_p > known or (log_p == known and kept < pool.partner[group]):
                pool.partner[group] = kept
                pool.likeness[group] = log_p
    return True


def fill_pool(pool: Pool, sums: Sums, first: int, end: int, home: Array) -> None:
    """Start again, with each entry in the group that `home` names."""
    for place in range(pool.base, pool.stage + 1):
        clear_cell(pool.work, place)
    for group in range(pool.size):
        pool.owner[group] = group
    for entry in range(first, end):
        place = pool.base + 1 + home[entry - first]
        add_entries(pool.work, place, place, sums, Span(entry, entry + 1), 1)


def merge_known(params: TreeParams, pool: Pool, n_wanted: int) -> int:
    """Merge all but a floating group. Return how many groups gave the least p-value on the way."""
    end = pool.size - (pool.floating >= 0)
    min_log_p = -math.inf if params.exhaustive else log(max(params.alpha_merge, 1e-300))
    for group in range(end):
        find_partner(pool, group, end)
    n_groups = end
    best_count = end
    best_log_p = math.inf
    while True:
        if params.exhaustive:
            log_p = log_p_of_all(pool, end)
            if log_p < best_log_p:
                best_count = n_groups
                best_log_p = log_p
        if n_groups <= n_wanted or not merge_best_pair(pool, end, min_log_p):
            return best_count
        n_groups -= 1


def settle_floating(pool: Pool) -> None:
    """Missing values join their most similar group, unless they tell more on their own."""
    alone = log_p_of_all(pool, pool.size)
    host = most_similar(pool, pool.floating, 0, pool.floating)[0]
    join(pool, host, pool.floating)
    if alone < log_p_of_all(pool, pool.size):
        place = pool.base + 1 + host
        own = pool.base + 1 + pool.floating
        add_entries(pool.work, place, place, pool.work, Span(pool.base, own), -1)
        pool.owner[pool.floating] = pool.floating


def absorb_smallest(pool: Pool, job: Job) -> bool:
    """Merge the smallest group that is under the size limits, if there is one."""
    small = -1
    least = math.inf
    n_groups = 0
    for group in range(pool.size):
        if pool.owner[group] == group:
            n_groups += 1
            stage_group(pool, pool.stage, group)
            weight = weight_between(pool.work, pool.stage, pool.stage + 1)
            if weight < least and not is_big_enough(pool.work, pool.stage, job.limits):
                small = group
                least = weight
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


def place_entries(job: Job, is_nominal: bool, groups: Groups, index: int) -> int:
    """Write each entry's first group to `groups.branch`, and return how many groups there are."""
    base = groups.start[index]
    first = job.run.first
    home = groups.branch[base:]
    order = groups.index[base:]
    keys = groups.key[base:]
    count = (job.run.end if is_nominal else job.run.known_end) - first
    size = min(count, MAX_MERGED)
    is_sorted = is_nominal and count > size
    if is_sorted:
        level_keys(job.sums, first, first + count, groups.axis[index], keys)
        sort_by_key(keys, count, order)
    for position in range(count):
        home[order[position] if is_sorted else position] = position * size // count
    home[count] = size
    return size + (first + count < job.run.end)


def judge_pool(params: TreeParams, pool: Pool, n_levels: int) -> tuple[float, float, int]:
    """The score, adjusted log p-value and number of the groups, which it leaves staged."""
    end = stage_all(pool, pool.size)
    n_groups = end - pool.stage
    if n_groups < 2:
        return NO_SPLIT, 0.0, n_groups
    log_p = table_log_p(pool.work, pool.stage, end, pool.scale)
    if params.bonferroni:
        log_p += log_bonferroni(
            n_levels,
            n_groups,
            pool.is_nominal,
            pool.floating >= 0,
            params.exhaustive,
            pool.likeness,
        )
    score = judge_table(params.statistic, pool.work, pool.stage, end, pool.scale)
    return score, min(log_p, 0.0), n_groups


def group_by_merging(
    index: int,
    search: Search,
    histograms: Histograms,
    groups: Groups,
    out: Candidates,
    _: Array,
) -> None:
    """Merge each job's levels, and then the groups that are too small.

    CHAID lets features compete before that second step, as SPSS does, and other trees after it.
    """
    params = search.params
    base = groups.start[index]
    job = job_in(search, histograms, index)
    run = job.run
    home = groups.branch[base:]
    n_levels = job.run.end - job.run.first
    out.score[index] = NO_SPLIT
    groups.n_branches[index] = 0
    if n_levels < 2:
        return
    is_nominal = search.codes.kind[job.feature] == NOMINAL
    size = place_entries(job, is_nominal, groups, index)
    floating = size - 1 if run.end > run.known_end and not is_nominal else -1
    owner = groups.index[base:]
    partner = groups.index[base + size :]
    pool = Pool(
        work=groups.sums,
        base=base,
        stage=base + size + 1,
        size=size,
        owner=owner,
        partner=partner,
        likeness=groups.key[base:],
        scale=job.scale,
        is_nominal=is_nominal,
        floating=floating,
    )
    n_wanted = 2
    for _pass in range(1 + params.exhaustive):  # the second pass stops at the first's best stage
        fill_pool(pool, histograms.sums, run.first, run.end, home)
        n_wanted = merge_known(params, pool, n_wanted)
    if floating >= 0:
        settle_floating(pool)
    for is_final in range(2):
        while is_final and absorb_smallest(pool, job):
            pass
        score, log_p, n_groups = judge_pool(params, pool, n_levels)
        if not is_final or not params.by_significance:
            out.score[index] = score
            out.log_p[index] = log_p
    end = pool.stage + n_groups
    out.gain[index] = judge_table(GAIN, pool.work, pool.stage, end, job.scale)
    out.fallback[index] = STOP
    groups.score[index] = score
    groups.log_p[index] = log_p
    groups.n_branches[index] = n_groups if n_groups > 1 else 0
    number = 0
    for group in range(size):
        partner[group] = number if owner[group] == group else partner[owner[group]]
        number += owner[group] == group
    for level in range(n_levels):
        home[level] = partner[home[level]]
    groups.default[index] = home[n_levels - 1]
    if run.end == run.known_end:
        groups.default[index] = heaviest_entry(pool.work, pool.stage, end)
