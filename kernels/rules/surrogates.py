"""CART's surrogate splits, as rpart finds them.

The samples are relabelled with the branch that the split gives them, so that a table's "classes"
are left, right and undecided. An undecided sample weighs one step, which makes it a count.
"""

from ..layout import (
    NO_SPLIT,
    NOMINAL,
    ROWS,
    WEIGHT,
    Array,
    Candidates,
    Groups,
    Jobs,
    Level,
    Samples,
    Search,
    Sums,
    Tables,
)
from .criteria import between
from .cuts import Run, job_of
from .nodes import label_of, load_of, weight_of
from .primitives import LANES, lane, team_kernel, team_tally
from .tiles import tile_range

LEFT, RIGHT, UNDECIDED = range(WEIGHT, WEIGHT + 3)


@team_kernel
def label_by_branch(
    tile: int, level: Level, samples: Samples, branches: Array, loads: Array, responses: Array
) -> None:
    """A team takes a tile.

    branches   (samples,) int32  in   negative where the split cannot tell
    loads      (samples,) int64  out
    responses  (nodes, 2) int64  out  each side's sum of targets or class numbers; zeroed before
    """
    node, first, end = tile_range(tile, level.start)
    for base in range(first, end, LANES):
        i, side, response = base + lane(), -1, 0
        if i < end:
            side, weight = max(branches[i], -1), weight_of(samples.load[i])
            loads[i] = load_of(weight, side) if side >= 0 else load_of(1, UNDECIDED - WEIGHT)
            has_amounts = len(samples.amount) > 0
            response = samples.amount[i] if has_amounts else weight * label_of(samples.load[i])
        team_tally(responses[node], side, response)


def decided_rows(sums: Sums, first: int, end: int) -> int:
    return between(sums, ROWS, first, end) - between(sums, UNDECIDED, first, end)


def agree_by_cut(sums: Sums, run: Run, branch: Array) -> int:
    best, where, low_side = 0, run.first, 0
    for entry in range(run.first + 1, run.end):
        if min(decided_rows(sums, run.first, entry), decided_rows(sums, entry, run.end)) >= 2:
            for side in range(2):
                below = between(sums, LEFT + side, run.first, entry)
                agreement = below + between(sums, RIGHT - side, entry, run.end)
                if agreement > best:
                    best, where, low_side = agreement, entry, side
    for entry in range(run.first, run.end):
        branch[entry - run.first] = low_side if entry < where else 1 - low_side
    return best


def agree_by_level(sums: Sums, run: Run, tie_side: int, branch: Array) -> int:
    agreement = 0
    for entry in range(run.first, run.end):
        left, right = between(sums, LEFT, entry, entry + 1), between(sums, RIGHT, entry, entry + 1)
        side = tie_side if left == right else int(right > left)
        branch[entry - run.first] = side if left + right else -1
        agreement += max(left, right)
    known = between(sums, LEFT, run.first, run.end) + between(sums, RIGHT, run.first, run.end)
    # rpart discards a surrogate with under two disagreements, here rows of average weight.
    disagreements = float(known - agreement) * decided_rows(sums, run.first, run.end)
    return agreement if disagreements >= 2.0 * known else 0


def group_surrogates(
    index: int,
    search: Search,
    jobs: Jobs,
    tables: Tables,
    groups: Groups,
    out: Candidates,
    responses: Array,
) -> None:
    """Score each job by the share of weight that it can send the split's way. One thread each."""
    sums, first, end = tables.sums, tables.first[index], tables.end[index]
    run = job_of(search, jobs, index, tables.code, first, end).run
    left, right = between(sums, LEFT, first, end), between(sums, RIGHT, first, end)
    branch, node = groups.branch[groups.start[index] :], jobs.node[index]
    if search.codes.kind[jobs.feature[index]] == NOMINAL:
        tie_side = int(right > left)
        if left == right:  # rpart's "right" is the side with the greater mean
            tie_side = int(responses[node, 1] >= responses[node, 0])
        agreement = agree_by_level(sums, run, tie_side, branch)
    else:
        agreement = agree_by_cut(sums, run, branch)
    score = agreement / (left + right) if agreement > max(left, right) else NO_SPLIT
    out.score[index] = groups.score[index] = score
    groups.n_branches[index], groups.default[index] = 2, -1
