"""Split a feature's levels into two sets."""

from typing import Any

import numpy as np

from ..common.primitives import LANES, lane, lowest_bit, team_scan, team_sync
from ..layout import F_TEST, NO_SPLIT, ROWS, WEIGHT, Array, Search, Span
from ..missing.learned import side_seen
from ..objectives.scoring import between, weight_between
from ..tree.layout import Workspace
from .best_cut import best_among
from .cuts import completed, write_candidate
from .jobs import Job, Run, with_entries
from .limits import candidate_of, displaces, place_of
from .ordering import order_levels

STEPS_AT_ONCE = 256


def gray_code(step: Any) -> Any:
    """Bit l is set if level l is on the left after this step."""
    return step ^ step >> 1


def list_steps(job: Job, order: Array, steps: Span, before: int, first_column: int) -> Run:
    """Make a table after the job's whose running sums are the left side's after each step.

    With no `order`, steps follow a Gray code. The sums of the step before stand at place `before`.
    """
    sums = job.sums
    first = job.run.first
    work = job.table_end + 1
    n_steps = steps.end - steps.first
    for column in range(first_column, sums.n_columns):
        levels = sums.cells[column * sums.stride + first :]
        cells = sums.cells[column * sums.stride + work :]
        total = cells[before - work] if steps.first > 1 else 0
        team_sync()
        for base in range(0, n_steps, LANES):
            step = steps.first + min(base + lane(), n_steps - 1)
            level = np.uint64(order[np.uint64(step - 1)] if len(order) else lowest_bit(step))
            change = levels[level + np.uint64(1)] - levels[level]
            is_leaving = (len(order) == 0) & (step >> np.int64(level) + 1 & 1)
            through, added = team_scan(-change if is_leaving else change)
            if base + lane() < n_steps:
                cells[np.uint64(1 + base + lane())] = total + through
            total += added
        if lane() == 0:
            cells[0] = 0
            cells[n_steps + 1] = levels[job.run.end - first]
    team_sync()
    return Run(work, work + n_steps + 1, work + n_steps + 1)


def sum_sides(job: Job, branch: Array) -> Run:
    """Make a table of two entries after the job's. A lane takes a column."""
    sums = job.sums
    work = job.table_end + 1
    for column in range(lane(), sums.n_columns, LANES):
        left = 0
        for entry in range(job.run.first, job.run.end):
            left += between(sums, column, entry, entry + 1) * (1 - branch[entry])
        cells = sums.cells[column * sums.stride + work :]
        cells[0], cells[1] = 0, left
        cells[2] = between(sums, column, job.run.first, job.run.end)
    team_sync()
    return Run(work, work + 2, work + 2)


def group_subsets(search: Search, job: Job, workspace: Workspace, axes: Array, out: Any) -> None:
    """Try all subsets of a few levels, or else the cuts of one order. A step moves one level."""
    params = search.params
    first, end = job.run.first, job.run.end
    n_levels = end - first
    if n_levels < 2:
        return
    enumerates = n_levels <= params.max_enumerated
    order = workspace.order[first : first if enumerates else end]
    if not enumerates:
        order_levels(job.sums, Span(first, end), axes, workspace.scores[first:], order)
    n_steps = (1 << n_levels - 1) - 1 if enumerates else n_levels - 1
    at_once = max(STEPS_AT_ONCE, n_levels)
    first_column = ROWS if job.limits.rows > 1.0 or params.statistic == F_TEST else WEIGHT
    best = NO_SPLIT
    best_step = before = 0
    for start in range(1, n_steps + 1, at_once):
        run = list_steps(
            job, order, Span(start, min(start + at_once, n_steps + 1)), before, first_column
        )
        before = run.end - 1
        listed = with_entries(job, run, job.known)
        score, cut = best_among(params.statistic, listed, Span(run.first + 1, run.end), workspace)
        if displaces(score, best):
            best = score
            best_step = start + place_of(cut) - run.first - 1
    if best < 0.0:
        return
    branch = workspace.branch
    for level in range(lane(), n_levels, LANES):
        if enumerates:
            branch[first + level] = 1 - (gray_code(best_step) >> level & 1)
        else:
            branch[first + order[level]] = level >= best_step
    team_sync()
    pair = sum_sides(job, branch)
    found = completed(
        params, with_entries(job, pair, job.known), candidate_of(pair.first + 1, 0), best
    )
    left = weight_between(job.sums, pair.first, pair.first + 1)
    lead = left - weight_between(job.sums, pair.first + 1, pair.end)
    if lane() == 0:
        write_candidate(
            out, found, 2, side_seen(end > job.run.known_end, 1 - branch[end - 1]), lead
        )
