"""Score and record one cut of a job's entries, whichever splitter proposes it."""

import math
from typing import NamedTuple

from ..common.maths import x_log_x
from ..common.primitives import lane, outlined
from ..layout import (
    GAIN,
    GAIN_RATIO,
    NO_SPLIT,
    ROWS,
    WEIGHT,
    Candidates,
    Search,
    Span,
    Sums,
    TreeParams,
)
from ..objectives import squares
from ..objectives.interface import objective
from ..objectives.scoring import (
    Scale,
    Undivided,
    between,
    cell_term,
    is_a_test,
    log_p_value,
    score_of,
    undivided,
    weight_between,
)
from .interface import splitter
from .jobs import Job, Run
from .limits import Limits, both_reach, fallback_of, place_of, sends_missing_left


class Found(NamedTuple):
    """A job's best cut. It is a candidate whose place is the first entry on the right."""

    score: float
    gain: float
    log_p: float
    cut: int


def sides(sums: Sums, column: int, run: Run, cut: int) -> tuple[float, float]:
    left = between(sums, column, run.first, place_of(cut))
    if sends_missing_left(cut):
        left += between(sums, column, run.known_end, run.end)
    return float(left), float(between(sums, column, run.first, run.end)) - float(left)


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


def completed(
    params: TreeParams, sums: Sums, run: Run, cut: int, scale: Scale, score: float
) -> Found:
    """With what the stopping rules ask of it."""
    gain = score
    log_p = math.nan
    if params.statistic != GAIN:
        gain = judge_cut(GAIN, sums, run, cut, scale)[1]
    if params.reports_p:
        whole, statistic = judge_cut(objective.test, sums, run, cut, scale)
        log_p = log_p_value(whole, statistic, 2)
    return Found(score, gain, log_p, cut)


def search_cuts(search: Search, job: Job, share: Span, out: Candidates, index: int) -> None:
    """Write the splitter's choice among the cuts before the entries of `share` to `out[index]`."""
    found = splitter.find_cut(search, job, share)
    if lane() or found.score < 0.0:
        return
    run = job.run
    place = place_of(found.cut)
    lead = weight_between(job.sums, run.first, place) - weight_between(job.sums, place, run.end)
    out.score[index] = found.score
    out.gain[index] = found.gain
    out.log_p[index] = found.log_p
    out.low[index], out.high[index] = job.code[place - 1], job.code[place]
    out.fallback[index] = fallback_of(
        search.params.missing, run.end > run.known_end, sends_missing_left(found.cut), lead
    )
