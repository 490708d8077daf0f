"""CHAID's merging of similar levels (Kass, 1980). One thread takes a job."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..common.maths import log
from ..common.primitives import outlined
from ..common.tails import log_bonferroni
from ..layout import (
    CHI2,
    F_TEST,
    GAIN,
    NO_SPLIT,
    NOMINAL,
    WEIGHT,
    Array,
    Search,
    Span,
    Sums,
    TreeParams,
)
from ..objectives.interface import objective
from ..objectives.scoring import (
    Scale,
    chi2_of_pair,
    judge_table,
    log_p_value,
    table_log_p,
    table_score,
    undivided,
    weight_between,
)
from ..tree.layout import UNSEEN, Workspace
from .cuts import Found, write_candidate
from .jobs import Job, add_entries, clear_cell, heaviest_entry, is_big_enough
from .likeness import Likeness, compare, exceeds, resolved, unlike_any
from .ordering import level_keys, sort_by_key

TWO_CLASSES = WEIGHT + 2  # columns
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
    partner: Array  # the most similar later group, or -1; `size` places on, the pair's classes
    likeness: Array  # the log p-value of that pair; and likewise its statistic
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


def likeness_of(pool: Pool, group: int, other: int) -> Likeness:
    if objective.n_amounts:
        stage_group(pool, pool.stage, group)
        stage_group(pool, pool.stage + 1, other)
        whole = undivided(F_TEST, pool.work, pool.stage, pool.stage + 2, pool.scale)
        statistic = table_score(whole, pool.work, pool.stage, pool.stage + 2)
        return Likeness(other, log_p_value(whole, statistic, 2), statistic, whole.n_classes)
    places = pool.base + 1 + group, pool.base + 1 + other
    whole, statistic = chi2_of_pair(pool.work, *places, pool.scale.unit)
    return Likeness(other, math.nan, statistic, whole.n_classes)


@outlined
def most_similar(pool: Pool, group: int, first: int, end: int) -> Likeness:
    """Among the groups first:end, the one hardest to tell from `group`."""
    best = unlike_any()
    for other in range(first, end):
        if other == group or pool.owner[other] != other:
            continue
        pair = likeness_of(pool, group, other)
        if objective.test == CHI2 and pair.n_classes == best.n_classes:
            if pair.statistic >= best.statistic:
                continue
        elif pool.work.n_columns > TWO_CLASSES:
            best, pair = resolved(best), resolved(pair)
        if compare(pair, best) > 0.0:
            best = pair
    return resolved(best) if pool.work.n_columns > TWO_CLASSES else best


def note_partner(pool: Pool, group: int, pair: Likeness) -> None:
    pool.partner[group], pool.likeness[group] = pair.group, pair.log_p
    pool.partner[pool.size + group] = pair.n_classes
    pool.likeness[pool.size + group] = pair.statistic


def partner_of(pool: Pool, group: int) -> Likeness:
    partner, n_classes = np.int64(pool.partner[group]), np.int64(pool.partner[pool.size + group])
    return Likeness(partner, pool.likeness[group], pool.likeness[pool.size + group], n_classes)  # type: ignore[arg-type]


def next_group(pool: Pool, group: int, step: int, end: int) -> int:
    """The neighbour in the direction of `step`; `group` itself at the edge."""
    other = group + step
    while 0 <= other < end and pool.owner[other] != other:
        other += step
    return other if 0 <= other < end else group


def find_partner(pool: Pool, group: int, end: int) -> None:
    reach = end if pool.is_nominal else next_group(pool, group, 1, end) + 1
    note_partner(pool, group, most_similar(pool, group, group + 1, reach))


def merge_best_pair(pool: Pool, end: int, min_log_p: float, alpha: float) -> bool:
    kept = -1
    best = unlike_any()
    for group in range(end):
        if pool.owner[group] == group and pool.partner[group] >= 0:
            pair = partner_of(pool, group)
            if compare(pair, best) > 0.0:
                kept, best = group, pair
    if kept < 0 or not exceeds(best, min_log_p, alpha):
        return False
    gone = best.group
    join(pool, kept, gone)
    for group in range(gone):
        if pool.owner[group] != group:
            continue
        if pool.partner[group] == kept or pool.partner[group] == gone:
            find_partner(pool, group, end)
        elif pool.is_nominal and group < kept:
            pair = likeness_of(pool, group, kept)
            lead = compare(pair, partner_of(pool, group))
            if lead > 0.0 or (lead == 0.0 and kept < pool.partner[group]):
                note_partner(
                    pool, group, resolved(pair) if pool.work.n_columns > TWO_CLASSES else pair
                )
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
        if n_groups <= n_wanted or not merge_best_pair(pool, end, min_log_p, params.alpha_merge):
            return best_count
        n_groups -= 1


def settle_floating(pool: Pool) -> None:
    """Missing values join their most similar group, unless they tell more on their own."""
    alone = log_p_of_all(pool, pool.size)
    host = most_similar(pool, pool.floating, 0, pool.floating).group
    join(pool, host, pool.floating)
    if alone < log_p_of_all(pool, pool.size):
        place = pool.base + 1 + host
        floating_place = pool.base + 1 + pool.floating
        add_entries(pool.work, place, place, pool.work, Span(pool.base, floating_place), -1)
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
    nearest = most_similar(pool, small, first, end)
    host = nearest.group
    if holder >= 0 and holder != small and not first <= holder < end:
        lead = compare(most_similar(pool, small, holder, holder + 1), nearest)
        if lead > 0.0 or (lead == 0.0 and holder < host):
            host = holder
    join(pool, small, host)
    return True


def place_entries(job: Job, is_nominal: bool, workspace: Workspace, axes: Array) -> int:
    """Write each entry's first group to `workspace.branch`, and return how many there are."""
    first = job.run.first
    home = workspace.branch[first:]
    order = workspace.order[first:]
    keys = workspace.scores[first:]
    count = (job.run.end if is_nominal else job.run.known_end) - first
    size = min(count, MAX_MERGED)
    is_sorted = is_nominal and count > size
    if is_sorted:
        level_keys(job.sums, first, first + count, axes, keys)
        sort_by_key(keys, count, order)
    for position in range(count):
        home[order[position] if is_sorted else position] = position * size // count
    home[count] = size
    return size + (first + count < job.run.end)


@outlined
def judge_pool(params: TreeParams, pool: Pool, n_levels: int) -> tuple[float, float, int]:
    """The score, adjusted log p-value and number of the groups."""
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


def group_by_merging(search: Search, job: Job, workspace: Workspace, axes: Array, out: Any) -> None:
    """Merge a job's levels, and then the groups that are too small.

    CHAID lets features compete before that second step, as SPSS does, and other trees after it.
    """
    params = search.params
    run = job.run
    base = job.table_end + 1
    home = workspace.branch[run.first :]
    n_levels = run.end - run.first
    is_nominal = search.codes.kind[job.feature] == NOMINAL
    size = place_entries(job, is_nominal, workspace, axes)
    floating = size - 1 if run.end > run.known_end and not is_nominal else -1
    owner = workspace.order[run.first :]
    partner = owner[size:]
    pool = Pool(
        work=job.sums,
        base=base,
        stage=base + size + 1,
        size=size,
        owner=owner,
        partner=partner,
        likeness=workspace.scores[run.first :],
        scale=job.scale,
        is_nominal=is_nominal,
        floating=floating,
    )
    n_wanted = 2
    for _pass in range(1 + params.exhaustive):  # the second pass stops at the first's best stage
        fill_pool(pool, job.sums, run.first, run.end, home)
        n_wanted = merge_known(params, pool, n_wanted)
    if floating >= 0:
        settle_floating(pool)
    score, log_p, n_groups = judge_pool(params, pool, n_levels)
    contest = score, log_p
    has_absorbed = False
    while absorb_smallest(pool, job):
        has_absorbed = True
    if has_absorbed:
        score, log_p, n_groups = judge_pool(params, pool, n_levels)
    end = stage_all(pool, size)
    gain = judge_table(GAIN, pool.work, pool.stage, end, job.scale)
    write_candidate(out, Found(score, gain, log_p, 0), n_groups if n_groups > 1 else 0, UNSEEN, 0.0)
    if params.by_significance:
        out.score, out.log_p = contest
    number = 0
    for group in range(size):
        partner[group] = number if owner[group] == group else partner[owner[group]]
        number += owner[group] == group
    for level in range(n_levels):
        home[level] = partner[home[level]]
    out.default = home[n_levels - 1]
    if run.end == run.known_end:
        out.default = heaviest_entry(pool.work, pool.stage, end)
