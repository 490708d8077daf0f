"""Search a node of over 32 rows with a block: each warp scores all cuts of one feature."""

from typing import Any, NamedTuple

import numpy as np

from ...layout import NARROW_CODES, NO_SPLIT, WEIGHT, Array, Search, Span, TreeParams
from ...missing.learned import side_seen
from ...objectives.interface import objective
from ...runtime.cuda_compiler import LARGEST_BLOCK
from ...splitters.interface import splitter
from ...splitters.limits import both_reach, sends_missing_left
from ..primitives import ALL_LANES, LANES, bits_of, float32, float_of, int32, int64, uint32
from ..toolkit import cuda, libdevice
from .cuts import (
    NO_ORDER,
    beats,
    is_worth_making,
    low_of,
    order_of,
    record_cut,
    sign_of,
)
from .histograms import (
    LANE_CODES,
    accumulate,
    after,
    cell_of,
    counts_rows,
    fetch,
    fill,
    group_feature,
    histogram_size,
    lane_cell,
    n_lines,
    n_warps,
    this_warp,
)
from .layout import NO_TABLE, Agenda, ByteCut, Verdicts
from .teams import across, any_lane, from_lane, this_lane
from .terms import (
    Cell,
    first_term,
    has_amounts,
    later_terms,
    n_weight_columns,
    screening_slack,
)

LAST_CODE = NARROW_CODES - 1
MAX_WARPS = LARGEST_BLOCK // LANES
STATIC_BYTES = 128  # of shared memory, beside the histograms


class Histogram(NamedTuple):
    """One feature's, as running sums."""

    start: Any
    last_known: Any  # the greatest code that is not for a missing value
    missing_weight: Any


def sum_through(start: Any, line: Any, code: Any) -> Any:
    return cuda.shared.array(0, Cell)[cell_of(start, line, code)]


def missing_sum(histogram: Histogram, line: Any, missing_left: Any) -> Any:
    """What missing values add to the left side."""
    if not missing_left:
        return Cell(0)
    known = sum_through(histogram.start, line, histogram.last_known)
    return Cell(sum_through(histogram.start, line, LAST_CODE) - known)


def left_sum(histogram: Histogram, line: Any, order: Any) -> Any:
    through = sum_through(histogram.start, line, low_of(order))
    return Cell(through + missing_sum(histogram, line, sends_missing_left(order)))


def weight_through(task: Any, start: Any, code: Any) -> Any:
    weight = Cell(0)
    lines = uint32(1) if has_amounts() else task.terms
    while lines:
        weight = Cell(weight + sum_through(start, first_term(lines), code))
        lines = later_terms(lines)
    return weight


def has_gaps(start: Any, line: Any, last_known: Any) -> bool:
    """The line of an absent class is all zero, though it was not accumulated."""
    return sum_through(start, line, last_known) != sum_through(start, line, LAST_CODE)


def prepare(params: TreeParams, task: Any, start: Any, missing_code: Any) -> Histogram:
    """Accumulate the lines that the task needs."""
    lines = uint32(task.terms | has_amounts())
    while lines:
        accumulate(start, first_term(lines))
        lines = later_terms(lines)
    if counts_rows(params):
        accumulate(start, uint32(n_lines(params) - 1))
    cuda.syncwarp(ALL_LANES)
    last_known = uint32(max(uint32(missing_code), uint32(1)) - 1)
    missing_weight = Cell(0)
    line = min(this_lane(), uint32(n_weight_columns(params) - 1))
    if any_lane(has_gaps(start, line, last_known)):
        missing_weight = Cell(task.weight - weight_through(task, start, last_known))
    return Histogram(start, last_known, missing_weight)


def first_beyond(task: Any, start: Any, weight: Any) -> Any:
    """The first code with more than that weight up to it: a lane's eight, then one of those."""
    lane = this_lane()
    is_beyond = weight_through(task, start, uint32(lane * LANE_CODES + LANE_CODES - 1)) > weight
    base = uint32(first_term(uint32(cuda.ballot_sync(ALL_LANES, is_beyond))) * LANE_CODES)
    is_beyond = weight_through(task, start, uint32(base + lane % LANE_CODES)) > weight
    return uint32(base + first_term(uint32(cuda.ballot_sync(ALL_LANES, is_beyond))))


def draw_cut(search: Search, task: Any, histogram: Histogram, feature: Any) -> Any:
    """The greatest code that occurs on the left of the drawn cut."""
    start = histogram.start
    known = Cell(task.weight - histogram.missing_weight)
    if known == 0 or search.codes.n_values[feature] == 0:
        return uint32(LAST_CODE)
    codes = Span(
        int64(first_beyond(task, start, Cell(0))), first_beyond(task, start, Cell(known - 1)) + 1
    )
    code = uint32(splitter.drawn_code(search.codes, task.key, int64(feature), codes))
    return first_beyond(task, start, Cell(weight_through(task, start, code) - 1))


def screen(
    params: TreeParams, task: Any, histogram: Histogram, missing_left: Any, drawn: Any
) -> tuple[Any, Any]:
    """The best screened purity of the cuts after this lane's codes, and as bits those near it.

    A cut after an absent code repeats the one before, and loses the tie to it.
    """
    cells = cuda.shared.array(0, Cell)
    terms = task.terms
    left_terms = cuda.local.array(LANE_CODES, np.float32)
    right_terms = cuda.local.array(LANE_CODES, np.float32)
    weights = cuda.local.array(LANE_CODES, Cell)
    for code in range(LANE_CODES):
        left_terms[code] = right_terms[code] = 0.0
        weights[code] = cells[after(lane_cell(histogram.start, 0), code)] if has_amounts() else 0
        weights[code] += histogram.missing_weight if missing_left else Cell(0)
    while terms:
        line = first_term(terms)
        terms = later_terms(terms)
        first = lane_cell(histogram.start, line)
        of_missing = missing_sum(histogram, line, missing_left)
        known_right = Cell(sum_through(histogram.start, line, LAST_CODE) - of_missing)
        for code in range(LANE_CODES):
            through = cells[after(first, code)]
            left_terms[code] += objective.screened_term(Cell(through + of_missing))
            right_terms[code] += objective.screened_term(Cell(known_right - through))
            if not has_amounts():
                weights[code] += through
    purities = left_terms
    best = float32(NO_SPLIT)
    whole = Cell(task.weight)
    least = Cell(task.min_weight)
    for code in range(LANE_CODES):
        left, right = weights[code], Cell(whole - weights[code])
        purity = objective.screened_purity(left_terms[code], left) + objective.screened_purity(
            right_terms[code], right
        )
        is_new = code == 0 or left != weights[max(code - 1, 0)]
        if splitter.draws_cut:
            is_new = uint32(this_lane() * LANE_CODES + code) == drawn
        purities[code] = purity if is_new & both_reach(left, right, least) else float32(NO_SPLIT)
    if counts_rows(params):
        line = uint32(n_lines(params) - 1)
        fewest = Cell(params.min_rows_leaf)
        of_missing = missing_sum(histogram, line, missing_left)
        n_rows = Cell(task.end - task.first)
        for code in range(LANE_CODES):
            left = Cell(cells[after(lane_cell(histogram.start, line), code)] + of_missing)
            if min(left, Cell(n_rows - left)) < fewest:
                purities[code] = NO_SPLIT
    for code in range(LANE_CODES):
        best = max(best, purities[code])
    floor = max(best - screening_slack(best, task), float32(0.0))
    near = uint32(0)
    for code in range(LANE_CODES):
        near = uint32(near | 1 << code) if purities[code] >= floor else near
    return best, near


def exact_gain(task: Any, histogram: Histogram, order: Any) -> Any:
    """As bits; negative for missing values alone on the left, which mirrors another cut."""
    left_terms = right_terms = 0.0
    terms = task.terms
    while terms:
        line = first_term(terms)
        terms = later_terms(terms)
        left = float(left_sum(histogram, line, order))
        total = float(sum_through(histogram.start, line, LAST_CODE))
        left_terms += objective.term(left)
        right_terms += objective.term(total - left)
    known = weight_through(task, histogram.start, low_of(order))
    left = Cell(known + histogram.missing_weight) if sends_missing_left(order) else known
    on_left, on_right = float(left), float(Cell(task.weight - left))
    gain = objective.pair_gain(task.purity, left_terms, on_left, right_terms, on_right)
    return bits_of(gain if known else NO_SPLIT)


def best_exactly(task: Any, histogram: Histogram, tried: Any, near: Any) -> tuple[Any, Any]:
    """The gain and order of the warp's best cut among each lane's `near`, 8 bits for each side."""
    gain = bits_of(NO_SPLIT)
    order = uint32(NO_ORDER)
    while near:
        bit = first_term(near)
        near = later_terms(near)
        near_order = order_of(tried, this_lane() * LANE_CODES + (bit & 7), bit >> 3)
        near_gain = exact_gain(task, histogram, near_order)
        if beats(near_gain, near_order, gain, order):
            gain = near_gain
            order = near_order
    for distance in (16, 8, 4, 2, 1):
        other_gain = across(gain, distance)
        other_order = uint32(across(int32(order), distance))
        if beats(other_gain, other_order, gain, order):
            gain = other_gain
            order = other_order
    return gain, order


def complete(task: Any, histogram: Histogram, feature: Any, gain: Any, order: Any) -> ByteCut:
    """Find the next code that occurs, 32 at a time, and where missing values go."""
    left = weight_through(task, histogram.start, low_of(order))
    base = low_of(order)
    later = uint32(0)
    while not later:
        code = min(uint32(base + 1 + this_lane()), uint32(LAST_CODE))
        is_later = weight_through(task, histogram.start, code) > left
        later = uint32(cuda.ballot_sync(ALL_LANES, is_later))
        base = uint32(base + LANES)
    high = uint32(base - LANES + 1 + first_term(later))
    missing_left = int32(side_seen(histogram.missing_weight != 0, sends_missing_left(order)))
    return ByteCut(
        gain, order, feature, high, missing_left, sign_of(left, Cell(task.weight - left))
    )


def warp_top(purity: Any) -> Any:
    """A screened purity is negative or orders as its bits do, which are quicker to shuffle."""
    bits = libdevice.float_as_int(purity)
    for distance in (16, 8, 4, 2, 1):
        bits = max(bits, across(bits, distance))
    return libdevice.int_as_float(bits)


def search_blocks(
    search: Search,
    out: Verdicts,
    agenda: Agenda,
    tables: Array,
    earlier_tables: Array,
) -> None:
    """Split the tasks of `agenda.block_tasks`, and write their children's weights.

    tables, earlier_tables  this layer's and the last one's, as in `fill_tables`

    A block takes a task, and its features a group at a time, one for each warp. Lanes screen 8 cuts
    each, and only those near the block's best are scored exactly. Once the drawn features have
    failed, the first of the others that can split wins. A warp keeps its best cut in registers,
    with a class's weights in each lane.
    """
    number = agenda.block_tasks[uint32(cuda.blockIdx.x)]
    task = agenda.tasks[number]
    params = search.params
    warp = this_warp()
    lane = this_lane()
    leader = cuda.shared.array(1, np.int32)  # the best screened purity as bits, or a warp's claim
    gains = cuda.shared.array(MAX_WARPS, np.int64)
    orders = cuda.shared.array(MAX_WARPS, np.uint32)
    if cuda.threadIdx.x == 0:
        leader[0] = -1
    n_drawn = uint32(params.n_drawn)
    n_offered = uint32(search.batch.features.shape[1])
    start = uint32(warp * histogram_size(params))
    tried = uint32(0)
    has_cut = False
    best = ByteCut(bits_of(NO_SPLIT), uint32(NO_ORDER), uint32(0), uint32(0), int32(0), int32(0))
    left = total = Cell(0)
    while tried < (n_drawn if has_cut else n_offered):
        is_drawn = tried < n_drawn
        n_features = min(n_warps(), uint32((n_drawn if is_drawn else n_offered) - tried))
        features, places = group_feature(search, task, tried)
        feature = uint32(from_lane(features, warp))
        place = uint32(from_lane(places, warp))
        if is_drawn and task.table != NO_TABLE:
            cuda.syncthreads()
            if warp < n_features:
                fetch(task, place, start, tables, earlier_tables)
        else:
            fill(search, task, features, n_features, task.first, task.end)
        histogram = Histogram(start, uint32(0), Cell(0))
        purity = float32(NO_SPLIT)
        near = uint32(0)
        if warp < n_features:
            histogram = prepare(params, task, start, search.codes.n_values[feature])
            drawn = draw_cut(search, task, histogram, feature) if splitter.draws_cut else uint32(0)
            purity, near = screen(params, task, histogram, False, drawn)
            if histogram.missing_weight:
                gaps_purity, gaps_near = screen(params, task, histogram, True, drawn)
                purity = max(purity, gaps_purity)
                near = uint32(near | gaps_near << LANE_CODES)
        top = warp_top(purity)
        claim = libdevice.float_as_int(top) if is_drawn else int32(MAX_WARPS - warp)
        if lane == 0 and top >= float32(0.0):
            cuda.atomic.max(leader, 0, claim)
        cuda.syncthreads()
        has_cut = leader[0] >= 0
        if is_drawn:
            top = libdevice.int_as_float(leader[0])
        is_near = has_cut & (purity >= top - screening_slack(top, task)) & (near != 0)
        if any_lane(is_near) and (is_drawn or leader[0] == claim):
            near = near if is_near else uint32(0)
            gain, order = best_exactly(task, histogram, tried + warp, near)
            if gain > best.gain:
                best = complete(task, histogram, feature, gain, order)
                if lane < n_weight_columns(params):
                    left = left_sum(histogram, lane, order)
                    total = sum_through(start, lane, LAST_CODE)
        cuda.syncwarp(ALL_LANES)
        tried = uint32(tried + n_features)
    if lane == 0:
        gains[warp] = best.gain
        orders[warp] = best.order
    cuda.syncthreads()
    if best.gain < 0:
        return
    rival = min(lane, uint32(n_warps() - 1))
    is_beaten = any_lane(beats(gains[rival], orders[rival], best.gain, best.order))
    if is_beaten or not is_worth_making(search, task, float_of(best.gain)):
        return
    if lane == 0:
        record_cut(search, out, number, task, best)
    if lane < n_weight_columns(params):
        agenda.totals[uint32(2 * number), uint32(WEIGHT + lane)] = left
        agenda.totals[uint32(2 * number + 1), uint32(WEIGHT + lane)] = total - left
