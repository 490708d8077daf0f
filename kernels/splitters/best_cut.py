"""Try every cut of a job's entries."""

import math
from typing import Any

from ..common.maths import count_through
from ..common.primitives import LANES, lane, product, team_best
from ..layout import AMOUNT, NO_SPLIT, WEIGHT, Array, Codes, Histograms, Search, Span
from ..objectives.scoring import undivided
from .cuts import Found, completed, cut_score, sides
from .jobs import Job, job_in
from .limits import Limits, candidate_of, displaces
from .thresholds import threshold_between


def keeps_direction(job: Job, cut: int) -> bool:
    """Whether the mean, or the share of class number 1, goes the way that the feature's must."""
    left, right = sides(job.sums, AMOUNT, job.run, cut)
    left_weight, right_weight = sides(job.sums, WEIGHT, job.run, cut)
    return job.direction * (product(right, left_weight) - product(left, right_weight)) >= 0.0


def place_threshold(search: Search, _key: Any, feature: int, low: int, high: int) -> float:
    return threshold_between(search.params.placement, search.codes, feature, low, high)


def no_drawn_entry(_codes: Codes, _key: Any, _feature: int, _code: Array, _known: Span) -> int:
    return 0


def best_among(search: Search, job: Job, share: Span) -> Found:
    """The team's lanes take the cuts in turn. Only lane 0's result is complete."""
    run = job.run
    whole = undivided(search.params.statistic, job.sums, run.first, run.end, job.scale)
    best = NO_SPLIT
    best_cut = 0
    for entry in range(max(share.first, run.first + 1) + lane(), share.end, LANES):
        for missing_left in range(1 + run.end - run.known_end):
            cut = candidate_of(entry, missing_left)
            score = cut_score(whole, job.sums, run, cut, job.limits)
            if displaces(score, best) and (job.direction == 0 or keeps_direction(job, cut)):
                best = score
                best_cut = cut
    best, best_cut = team_best(best, best_cut)
    if lane() or best < 0.0:
        return Found(best, 0.0, math.nan, best_cut)
    return completed(search.params, job.sums, run, best_cut, job.scale, best)


def list_cut_scores(
    entry: int, search: Search, histograms: Histograms, scores: Array, thresholds: Array
) -> None:
    """Score every cut. One thread per entry.

    scores      (entries, 2) float64  out  the cut before the entry, missing values right and left;
                                           filled with NO_SPLIT by the caller
    thresholds  (entries,) float64    out
    """
    index = count_through(histograms.first, 0, len(histograms.first), entry) - 1
    job = job_in(search, histograms, index)
    run = job.run
    if not run.first < entry < run.end:
        return
    whole = undivided(search.params.statistic, job.sums, run.first, run.end, job.scale)
    for missing_left in range(1 + run.end - run.known_end):
        cut = candidate_of(entry, missing_left)
        scores[entry, missing_left] = cut_score(whole, job.sums, run, cut, Limits(1.0, 1.0))
    low, high = job.code[entry - 1], job.code[entry]
    placement = search.params.placement
    thresholds[entry] = threshold_between(placement, search.codes, job.feature, low, high)
