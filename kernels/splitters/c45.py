"""C4.5's cuts, branches and choice of feature (Quinlan, 1993 and 1996), with J48's tolerances."""

import math
from typing import Any

import numpy as np

from ..common.maths import LN2, log, x_log_x
from ..common.primitives import (
    LANES,
    bits_of,
    float_of,
    lane,
    product,
    rough_log2,
    team_best,
    team_first,
    team_sum,
    team_sync,
)
from ..layout import (
    GAIN,
    NO_SPLIT,
    NOMINAL,
    ROWS,
    WEIGHT,
    Array,
    Codes,
    Search,
    Span,
    Sums,
)
from ..objectives.scoring import between, judge_table, undivided, weight_between
from ..tree.device import device
from ..tree.layout import UNSEEN, Workspace
from .cuts import Found, cut_score, write_candidate
from .jobs import Job, is_big_enough
from .limits import Limits, both_reach, candidate_of, place_of

TOLERANCE = 1e-6
MIN_GAP = 1e-5  # between two values that a cut may part
FIRST_COUNTED = 64  # cuts
MAX_DECLARED = 1024  # with more levels than this, absent ones get no empty branch
MAX_FRACTIONS = 2**24  # a split that would make more fractional rows is passed over


def gain_ratio(gain: float, job: Job, known_weight: float, size_terms: float) -> float:
    """The missing weight counts as one more branch."""
    information = x_log_x(job.weight) - size_terms - x_log_x(job.weight - known_weight)
    return gain / information if information > 0.0 else 0.0


def rough_term(count: Any, per_count: Any) -> Any:
    share = np.float32(np.int32(count)) * per_count
    return share * rough_log2(max(share, np.float32(1e-30)))


def slack_of(sums: Sums) -> float:
    """In bits. A rough term p log p is off by under 2**-19 p, 2**-21 p (1 - log p), and 2**-24.
    Over the classes of two sides, those sides and the undivided node, that is less than this."""
    return (sums.n_columns + 24) * 2.0**-20


def bound_gains(job: Job, n_classes: int, limits: Limits, cuts: Span, scores: Array) -> float:
    """As `score_each_cut`, but in float32, and never below the gain. Returns this lane's top."""
    sums = job.sums
    end = np.uint64(job.run.end)
    weight = weight_between(sums, job.run.first, job.run.end)
    shift = max((bits_of(weight) >> 52) - 1052, 0)  # which leaves 30 bits
    whole, least = np.int64(weight), np.int64(math.ceil(limits.weight))
    per_count = np.float32(1.0) / np.float32(whole >> shift)
    slack = np.float32(slack_of(sums))
    for column in range(WEIGHT, WEIGHT + n_classes):
        slack -= rough_term(sums.cells[np.uint64(column * sums.stride) + end] >> shift, per_count)
    top = bits_of(NO_SPLIT)
    for place in range(cuts.first + lane(), cuts.end, LANES):
        bound = slack
        on_left = 0
        for column in range(WEIGHT, WEIGHT + n_classes):
            base = np.uint64(column * sums.stride)
            left, total = sums.cells[base + np.uint64(place)], sums.cells[base + end]
            on_left += left
            left = np.uint64(left) >> np.uint64(shift)
            bound += rough_term(left, per_count) + rough_term(
                (total >> shift) - np.int32(left), per_count
            )
        left = np.uint64(on_left) >> np.uint64(shift)
        bound -= rough_term(left, per_count) + rough_term(
            (whole >> shift) - np.int32(left), per_count
        )
        score = product(np.float64(bound), LN2 * weight)
        scores[np.uint64(place)] = score = (
            score if both_reach(on_left, whole - on_left, least) else NO_SPLIT
        )
        top = max(top, bits_of(score))
    return float_of(top)


def last_record(
    job: Job, limits: Limits, cuts: Span, scores: Array, floor: float
) -> tuple[float, int]:
    """J48 keeps a running record, which a cut must beat by a tolerance. `scores` are no less than
    the gains. Those up to `floor` cannot matter if the first above it is a record for certain;
    if that is not so, the gain returned is 0."""
    tolerance = product(TOLERANCE * LN2, job.weight)
    whole = undivided(GAIN, job.sums, job.run.first, job.run.end, job.scale)
    best, cut = 0.0, 0
    hurdle = max(floor, tolerance)
    base = cuts.first
    while True:  # take the lanes that break it in order
        breaker = -1
        gain = NO_SPLIT
        while base < cuts.end and breaker < 0:  # apart, so that a warp's lone threads meet again
            gain = scores[np.uint64(base + lane())] if base + lane() < cuts.end else NO_SPLIT
            _, breaker = team_first(gain > hurdle, gain)
            base += LANES
        if breaker < 0:
            return best, cut
        if gain > hurdle:
            gain = cut_score(
                whole, job.sums, job.run, candidate_of(base - LANES + lane(), 0), limits
            )
        while True:
            record, breaker = team_first(gain > hurdle, gain)
            if breaker < 0:
                break
            if record <= floor + tolerance:
                return 0.0, 0
            best, cut = record, candidate_of(base - LANES + breaker, 0)
            hurdle = best + tolerance


def find_cut(search: Search, job: Job, cuts: Span, workspace: Workspace) -> Found:
    """The cut of most gain, less a penalty for the number tried. It takes the whole run."""
    params = search.params
    codes = search.codes
    run = job.run
    known_weight = weight_between(job.sums, run.first, run.end)
    tenth = min(0.1 * known_weight / params.declared_classes, 25.0 / params.unit)
    limits = Limits(1.0, max(job.limits.weight, tenth - TOLERANCE / params.unit))
    tolerance = product(TOLERANCE * LN2, job.weight)
    bin_start = codes.bin_start[job.feature]
    scores = workspace.scores
    n_classes = job.sums.n_columns - WEIGHT
    if device.screens:
        top = bound_gains(job, n_classes, limits, cuts, scores)
    elif n_classes == 2:  # a constant lets the CPU's loop vectorise
        top = bound_gains(job, 2, limits, cuts, scores)
    else:
        top, _ = device.list_scores(GAIN, job, limits, (cuts, 0), workspace)
    team_sync()
    least, greatest = codes.least[bin_start:], codes.greatest[bin_start:]
    top, _ = team_best(top, 0)
    penalty = 0.0
    n_cuts = 0
    first = cuts.first
    while first < cuts.end and top - penalty > tolerance:  # most features fail after a few cuts
        end = min(2 * first - cuts.first + FIRST_COUNTED, cuts.end)
        for place in range(first + lane(), end, LANES):
            entry = np.uint64(place)
            below = greatest[np.uint32(job.code[entry - np.uint64(1)])]
            is_cut = (below + MIN_GAP < least[np.uint32(job.code[entry])]) & (scores[entry] >= 0.0)
            scores[entry] = scores[entry] if is_cut else NO_SPLIT
            n_cuts += is_cut
        penalty = log(max(1.0, float(team_sum(n_cuts)))) / params.unit
        first = end
    team_sync()
    if top - penalty <= tolerance:
        return Found(NO_SPLIT, 0.0, math.nan, 0)
    floor = max(top - product(3.0 * slack_of(job.sums) * LN2, job.weight), 0.0)
    while True:
        best, cut = last_record(job, limits, cuts, scores, floor)
        if best or not floor:
            break
        floor = 0.0
    best -= penalty
    if best <= tolerance:
        return Found(NO_SPLIT, 0.0, math.nan, cut)
    left = weight_between(job.sums, run.first, place_of(cut))
    size_terms = x_log_x(left) + x_log_x(known_weight - left)
    return Found(gain_ratio(best, job, known_weight, size_terms), best, math.nan, cut)


def group_levels(search: Search, job: Job, workspace: Workspace, _: Array, out: Any) -> None:
    """Give each level a branch, of which two must be big enough."""
    first, end = job.run.first, job.run.end
    n_declared = search.codes.n_values[job.feature]
    keeps_absent = n_declared <= MAX_DECLARED
    n_big = 0
    size_terms = 0.0
    for entry in range(first, end):
        n_big += is_big_enough(job.sums, entry, job.limits)
        size_terms += x_log_x(weight_between(job.sums, entry, entry + 1))
        workspace.branch[entry] = job.code[entry] if keeps_absent else entry - first
    n_fractions = between(job.sums, ROWS, end, job.table_end) * (end - first)
    if n_big < 2 or n_fractions > MAX_FRACTIONS:
        return
    gain = judge_table(GAIN, job.sums, first, end, job.scale)
    score = gain_ratio(gain, job, weight_between(job.sums, first, end), size_terms)
    n_branches = n_declared if keeps_absent else end - first
    write_candidate(out, Found(score, gain, math.nan, 0), n_branches, UNSEEN, 0.0)


def has_many_levels(codes: Codes, feature: int, tree_weight: float) -> bool:
    many = product(0.3, tree_weight) - TOLERANCE
    return codes.kind[feature] == NOMINAL and codes.n_values[feature] >= many


def choose(search: Search, node: Any, candidates: Array) -> int:
    """The best gain ratio among the features of at least average gain."""
    tree_weight = search.batch.weight[node.tree]
    all_have_many = True
    for place in range(len(candidates)):
        all_have_many &= has_many_levels(search.codes, candidates[place].feature, tree_weight)
    total = 0.0
    count = 0
    for place in range(len(candidates)):
        candidate = candidates[place]
        has_many = has_many_levels(search.codes, candidate.feature, tree_weight)
        if candidate.score >= 0.0 and (all_have_many or not has_many):
            total += candidate.gain
            count += 1
    min_gain = total / max(count, 1) - product(1e-3 * LN2, node.weight)
    best = 0.0
    winner = -1
    for place in range(len(candidates)):
        candidate = candidates[place]
        if count and candidate.score > best + TOLERANCE and candidate.gain >= min_gain:
            best = candidate.score
            winner = place
    return winner
