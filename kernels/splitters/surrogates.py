"""CART's surrogate splits, as rpart finds them.

The samples are relabelled with the branch that the split gives them, so that a table's "classes"
are left, right and undecided. An undecided sample weighs one step, which makes it a count.
"""

from ..common.primitives import LANES, lane, team_kernel, team_tally
from ..common.samples import label_of, pack_sample, weight_of
from ..common.tiles import tile_range
from ..layout import (
    NO_SPLIT,
    NOMINAL,
    ROWS,
    WEIGHT,
    Array,
    Candidates,
    Groups,
    Histograms,
    Search,
    Sums,
)
from ..objectives.interface import objective
from ..objectives.scoring import between
from .jobs import Run, job_in

LEFT, RIGHT, UNDECIDED = range(WEIGHT, WEIGHT + 3)


@team_kernel
def label_by_branch(
    tile: int, search: Search, branches: Array, all_packed: Array, responses: Array
) -> None:
    """A team takes a tile.

    branches   (samples,) int32  in   negative where the split cannot tell
    all_packed (samples,) int64  out
    responses  (nodes, 2) int64  out  each side's sum of targets or class numbers; zeroed before
    """
    samples = search.samples
    node, first, end = tile_range(tile, search.layer.start)
    for base in range(first, end, LANES):
        i = base + lane()
        side = -1
        response = 0
        if i < end:
            side = max(branches[i], -1)
            weight = weight_of(samples.packed[i])
            if search.batch.unaltered.shape[1]:
                weight = search.batch.unaltered[search.layer.tree[node], samples.row[i]]
            all_packed[i] = (
                pack_sample(weight, side) if side >= 0 else pack_sample(1, UNDECIDED - WEIGHT)
            )
            response = (
                samples.amounts[0, i]
                if objective.n_amounts
                else weight * label_of(samples.packed[i])
            )
        team_tally(responses[node], side, response)


def decided_rows(sums: Sums, first: int, end: int) -> int:
    return between(sums, ROWS, first, end) - between(sums, UNDECIDED, first, end)


def agree_by_cut(sums: Sums, run: Run, branch: Array) -> int:
    best = 0
    where = run.first
    low_side = 0
    for entry in range(run.first + 1, run.end):
        if min(decided_rows(sums, run.first, entry), decided_rows(sums, entry, run.end)) >= 2:
            for side in range(2):
                below = between(sums, LEFT + side, run.first, entry)
                agreement = below + between(sums, RIGHT - side, entry, run.end)
                if agreement > best:
                    best = agreement
                    where = entry
                    low_side = side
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
    histograms: Histograms,
    groups: Groups,
    out: Candidates,
    responses: Array,
) -> None:
    """Score each job by the share of weight that it can send the split's way. One thread each."""
    sums = histograms.sums
    first = histograms.first[index]
    end = histograms.end[index]
    run = job_in(search, histograms, index).run
    left, right = between(sums, LEFT, first, end), between(sums, RIGHT, first, end)
    branch = groups.branch[groups.start[index] :]
    node = histograms.jobs.node[index]
    if search.codes.kind[histograms.jobs.feature[index]] == NOMINAL:
        tie_side = int(right > left)
        if left == right:  # rpart's "right" is the side with the greater mean
            tie_side = int(responses[node, 1] >= responses[node, 0])
        agreement = agree_by_level(sums, run, tie_side, branch)
    else:
        agreement = agree_by_cut(sums, run, branch)
    score = agreement / (left + right) if agreement > max(left, right) else NO_SPLIT
    out.score[index] = groups.score[index] = score
    groups.n_branches[index] = 2
    groups.default[index] = -1
