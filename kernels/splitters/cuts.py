"""Score and record one cut of a job's entries, whichever splitter proposes it."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..common.maths import x_log_x
from ..common.primitives import LANES, lane, outlined, product
from ..layout import (
    AMOUNT,
    GAIN,
    GAIN_RATIO,
    NO_SPLIT,
    ROWS,
    WEIGHT,
    Search,
    Span,
    Sums,
    TreeParams,
)
from ..missing.learned import side_seen
from ..objectives import squares
from ..objectives.interface import objective
from ..objectives.scoring import (
    Scale,
    Undivided,
    cell_term,
    is_a_test,
    log_p_value,
    score_of,
    undivided,
    weight_between,
)
from ..tree.layout import Workspace
from .interface import splitter
from .jobs import Job, Run
from .limits import Limits, both_reach, candidate_of, displaces, place_of, sends_missing_left


class Found(NamedTuple):
    """A job's best cut. It is a candidate whose place is the first entry on the right."""

    score: float
    gain: float
    log_p: float
    cut: int


def sides(sums: Sums, column: int, run: Run, cut: int) -> tuple[float, float]:
    """A table's running sums start at zero."""
    base = np.uint64(column * sums.stride)
    total = sums.cells[base + np.uint64(run.end)]
    left = sums.cells[base + np.uint64(place_of(cut))]
    if sends_missing_left(cut):
        left += total - sums.cells[base + np.uint64(run.known_end)]
    return float(left), float(total) - float(left)


def cut_score(whole: Undivided, sums: Sums, run: Run, cut: int, limits: Limits) -> float:
    if limits.rows > 1.0:
        left, right = sides(sums, ROWS, run, cut)
        if not both_reach(left, right, limits.rows):
            return NO_SPLIT
    left_terms = right_terms = left_weight = 0.0
    low, high = objective.term_columns(sums.n_columns)
    for column in range(low, high):
        left, right = sides(sums, column, run, cut)
        left_terms += cell_term(whole.statistic, left, left + right)
        right_terms += cell_term(whole.statistic, right, left + right)
        left_weight += left
    if objective.n_amounts:  # then the terms' columns are not those of the weights
        left_weight = sides(sums, WEIGHT, run, cut)[0]
    right_weight = whole.weight - left_weight
    if not both_reach(left_weight, right_weight, limits.weight):
        return NO_SPLIT
    if is_a_test(whole.statistic):
        gain = squares.pair_gain(whole.purity, left_terms, left_weight, right_terms, right_weight)
    else:
        gain = objective.pair_gain(whole.purity, left_terms, left_weight, right_terms, right_weight)
    size_terms = 0.0
    if whole.statistic == GAIN_RATIO:
        size_terms = x_log_x(left_weight) + x_log_x(right_weight)
    return score_of(whole, gain, size_terms, 2)


@outlined
def judge_cut(
    statistic: int, sums: Sums, run: Run, cut: int, scale: Scale
) -> tuple[Undivided, float]:
    whole = undivided(statistic, sums, run.first, run.end, scale)
    return whole, cut_score(whole, sums, run, cut, Limits(1.0, 1.0))


def keeps_direction(job: Job, cut: int) -> bool:
    """Whether the mean, or the share of class number 1, goes the way that the feature's must."""
    left, right = sides(job.sums, AMOUNT, job.run, cut)
    left_weight, right_weight = sides(job.sums, WEIGHT, job.run, cut)
    return job.direction * (product(right, left_weight) - product(left, right_weight)) >= 0.0


def score_each_cut(
    statistic: int, job: Job, limits: Limits, which: tuple[Span, int], workspace: Workspace
) -> tuple[float, int]:
    """Fill `workspace.scores` for the cuts before some entries, with missing values on one side.

    A lane scores its places in a loop over that span, and returns its first best.
    """
    cuts, missing_left = which
    whole = undivided(statistic, job.sums, job.run.first, job.run.end, job.scale)
    best, best_place = NO_SPLIT, 0
    place = cuts.first + lane()
    while place < cuts.end:
        cut = candidate_of(place, missing_left)
        score = workspace.scores[np.uint64(place)] = cut_score(
            whole, job.sums, job.run, cut, limits
        )
        if displaces(score, best) and (job.direction == 0 or keeps_direction(job, cut)):
            best, best_place = score, place
        place += LANES
    return best, best_place


def completed(params: TreeParams, job: Job, cut: int, score: float) -> Found:
    """With what the stopping rules ask of it."""
    gain = score
    log_p = math.nan
    if score >= 0.0 and params.statistic != GAIN:
        _, gain = judge_cut(GAIN, job.sums, job.run, cut, job.scale)
    if score >= 0.0 and params.reports_p:
        whole, statistic = judge_cut(objective.test, job.sums, job.run, cut, job.scale)
        log_p = log_p_value(whole, statistic, 2)
    return Found(score, gain, log_p, cut)


def write_candidate(
    out: Any, found: Found, n_branches: int, missing_left: int, lead: float
) -> None:
    out.score = out.final_score = found.score
    out.log_p = out.final_log_p = found.log_p
    out.gain = found.gain
    out.n_branches = n_branches
    out.missing_left = missing_left
    out.lead = int(lead > 0) - int(lead < 0)
    out.default = -1


@outlined
def search_cuts(search: Search, job: Job, cuts: Span, workspace: Workspace, out: Any) -> None:
    """Put the splitter's choice of the cuts before those entries in `out`, if it is better."""
    run = job.run
    if run.end - run.first < 2:
        return
    found = splitter.find_cut(search, job, cuts, workspace)
    if lane() or not displaces(found.score, out.score):
        return
    place = place_of(found.cut)
    lead = weight_between(job.sums, run.first, place) - weight_between(job.sums, place, run.end)
    missing_left = side_seen(run.end > run.known_end, sends_missing_left(found.cut))
    write_candidate(out, found, 2, missing_left, lead)
    out.low, out.high = job.code[place - 1], job.code[place]
