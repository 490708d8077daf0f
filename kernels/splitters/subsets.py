"""Split a feature's levels into two sets."""

from ..layout import NO_SPLIT, Array, Candidates, Groups, Histograms, Search, Span
from ..objectives.scoring import undivided, weight_between
from .cuts import completed, cut_score
from .jobs import Run, add_entries, clear_cell, job_in
from .limits import candidate_of, displaces, fallback_of
from .ordering import level_keys, sort_by_key


def level_moved(step: int) -> int:
    """The level that changes sides at this step of a Gray code."""
    level = 0
    while not step >> level & 1:
        level += 1
    return level


def group_subsets(
    index: int,
    search: Search,
    histograms: Histograms,
    groups: Groups,
    out: Candidates,
    trace: Array,
) -> None:
    """Find each job's best two sets. Each step moves one level to the other side.

    trace  (jobs, steps) float64  out  the score after each step; empty if nobody asks

    One thread per job. It tries all subsets of a few levels, and else the cuts of one order.
    """
    params = search.params
    job = job_in(search, histograms, index)
    first, end = job.run.first, job.run.end
    n_levels = end - first
    if n_levels < 2:
        return
    work = groups.sums
    base = groups.start[index]
    branch = groups.branch[base:]
    order = groups.index[base:]
    enumerates = n_levels <= params.max_enumerated
    if not enumerates:
        level_keys(job.sums, first, end, groups.axis[index], groups.key[base:])
        sort_by_key(groups.key[base:], n_levels, order)
    whole = undivided(params.statistic, job.sums, first, end, job.scale)
    pair = Run(base, base + 2, base + 2)  # the two sides, as two entries
    cut = candidate_of(base + 1, 0)
    best = NO_SPLIT
    n_steps = (1 << n_levels - 1) - 1 if enumerates else n_levels - 1
    for is_replay in range(2):
        clear_cell(work, base)
        clear_cell(work, base + 1)
        add_entries(work, base + 2, base, job.sums, Span(first, end), 1)
        for level in range(n_levels):
            branch[level] = 1
        for step in range(1, n_steps + 1):
            level = level_moved(step) if enumerates else order[step - 1]
            entry = Span(first + level, first + level + 1)
            add_entries(work, base + 1, base + 1, job.sums, entry, 2 * branch[level] - 1)
            branch[level] = 1 - branch[level]
            if not is_replay:
                score = cut_score(whole, work, pair, cut, job.limits)
                if len(trace):
                    trace[index, step - 1] = score
                if displaces(score, best):
                    best = score
                    n_steps = step
    if best < 0.0:
        return
    found = completed(params, work, pair, cut, job.scale, best)
    lead = 2.0 * weight_between(work, base, base + 1) - whole.weight
    missing_left = 1 - branch[n_levels - 1]
    out.fallback[index] = fallback_of(params.missing, end > job.run.known_end, missing_left, lead)
    out.score[index] = groups.score[index] = best
    out.log_p[index] = groups.log_p[index] = found.log_p
    out.gain[index] = found.gain
    groups.n_branches[index] = 2
    groups.default[index] = -1
