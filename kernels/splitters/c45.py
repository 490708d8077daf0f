"""C4.5's cuts, branches and choice of feature (Quinlan, 1993 and 1996), with J48's tolerances."""

import math

from ..common.maths import LN2, log, x_log_x
from ..common.primitives import LANES, lane, product, team_best, team_sum
from ..layout import (
    GAIN,
    NO_SPLIT,
    NOMINAL,
    ROWS,
    SPREAD,
    Array,
    Candidates,
    Codes,
    Groups,
    Histograms,
    Search,
    Span,
)
from ..objectives.scoring import between, judge_table, undivided, weight_between
from .competition import Contest
from .cuts import Found, cut_score
from .jobs import Job, is_big_enough, job_in
from .limits import Limits, candidate_of, place_of

TOLERANCE = 1e-6
MIN_GAP = 1e-5  # between two values that a cut may part
MAX_DECLARED = 1024  # with more levels than this, absent ones get no empty branch
MAX_FRACTIONS = 2**24  # a split that would make more fractional rows is passed over


def gain_ratio(gain: float, job: Job, known_weight: float, size_terms: float) -> float:
    """The missing weight counts as one more branch."""
    information = x_log_x(job.weight) - size_terms - x_log_x(job.weight - known_weight)
    return gain / information if information > 0.0 else 0.0


def find_cut(search: Search, job: Job, _: Span) -> Found:
    """The cut of most gain, less a penalty for the number tried. It takes the whole run."""
    params = search.params
    codes = search.codes
    run = job.run
    whole = undivided(GAIN, job.sums, run.first, run.end, job.scale)
    tenth = min(0.1 * whole.weight / params.declared_classes, 25.0 / params.unit)
    limits = Limits(1.0, max(job.limits.weight, tenth - TOLERANCE / params.unit))
    tolerance = product(TOLERANCE * LN2, job.weight)
    bin_start = codes.bin_start[job.feature]
    best = 0.0
    cut = n_cuts = 0
    for base in range(run.first + 1, run.end, LANES):
        entry = base + lane()
        gain = NO_SPLIT
        if entry < run.end:
            below = codes.greatest[bin_start + job.code[entry - 1]]
            if below + MIN_GAP < codes.least[bin_start + job.code[entry]]:
                gain = cut_score(whole, job.sums, run, candidate_of(entry, 0), limits)
        n_cuts += gain >= 0.0
        while True:  # J48 keeps a running record, so take the lanes that break it in order
            breaks, place = team_best(1.0 if gain > best + tolerance else 0.0, entry)
            if breaks == 0.0:
                break
            best, cut = team_best(gain if entry == place else NO_SPLIT, candidate_of(place, 0))
    best -= log(max(1.0, float(team_sum(n_cuts)))) / params.unit
    if best <= tolerance:
        return Found(NO_SPLIT, 0.0, math.nan, cut)
    left = weight_between(job.sums, run.first, place_of(cut))
    size_terms = x_log_x(left) + x_log_x(whole.weight - left)
    return Found(gain_ratio(best, job, whole.weight, size_terms), best, math.nan, cut)


def group_levels(
    index: int, search: Search, histograms: Histograms, groups: Groups, out: Candidates, _: Array
) -> None:
    """Give each level a branch, of which two must be big enough. One thread per job."""
    job = job_in(search, histograms, index)
    first, end = job.run.first, job.run.end
    branch = groups.branch[groups.start[index] :]
    n_declared = search.codes.n_values[job.feature]
    keeps_absent = n_declared <= MAX_DECLARED
    n_big = 0
    size_terms = 0.0
    for entry in range(first, end):
        n_big += is_big_enough(job.sums, entry, job.limits)
        size_terms += x_log_x(weight_between(job.sums, entry, entry + 1))
        branch[entry - first] = job.code[entry] if keeps_absent else entry - first
    n_fractions = between(job.sums, ROWS, end, histograms.end[index]) * (end - first)
    if n_big < 2 or n_fractions > MAX_FRACTIONS:
        return
    gain = judge_table(GAIN, job.sums, first, end, job.scale)
    score = gain_ratio(gain, job, weight_between(job.sums, first, end), size_terms)
    out.score[index] = groups.score[index] = score
    out.log_p[index] = groups.log_p[index] = math.nan
    out.gain[index] = gain
    out.fallback[index] = SPREAD
    groups.n_branches[index] = n_declared if keeps_absent else end - first
    groups.default[index] = -1


def has_many_levels(codes: Codes, feature: int, tree_weight: float) -> bool:
    many = product(0.3, tree_weight) - TOLERANCE
    return codes.kind[feature] == NOMINAL and codes.n_values[feature] >= many


def best_job(search: Search, features: Array, found: Candidates, contest: Contest) -> int:
    """The best gain ratio among the features of at least average gain."""
    jobs = range(contest.first, contest.end)
    all_have_many = True
    for job in jobs:
        all_have_many &= has_many_levels(search.codes, features[job], contest.tree_weight)
    total = 0.0
    count = 0
    for job in jobs:
        has_many = has_many_levels(search.codes, features[job], contest.tree_weight)
        if found.score[job] >= 0.0 and (all_have_many or not has_many):
            total += found.gain[job]
            count += 1
    min_gain = total / max(count, 1) - product(1e-3 * LN2, contest.weight)
    best = 0.0
    winner = -1
    for job in jobs:
        if count and found.score[job] > best + TOLERANCE and found.gain[job] >= min_gain:
            best = found.score[job]
            winner = job
    return winner
