"""Search a node of over 32 rows with a block: each warp scores all cuts of one feature."""

from typing import Any, NamedTuple

import numpy as np

from ...layout import LEARNED_SIDE, NARROW_CODES, NO_SPLIT, WEIGHT, Array, Search, TreeParams
from ...objectives.interface import objective
from ...runtime.cuda_compiler import LARGEST_BLOCK
from ...splitters.limits import both_reach, fallback_of, sends_missing_left
from ..primitives import ALL_LANES, LANES, bits_of, float32, float_of, int32, uint32
from ..toolkit import cuda, libdevice
from .cuts import NO_ORDER, beats, is_worth_making, low_of, order_of, record_split
from .histograms import (
    OWN_CODES,
    accumulate,
    after,
    cell_of,
    counts_rows,
    fetch,
    fill,
    group_feature,
    histogram_size,
    n_lines,
    n_warps,
    own_cell,
    own_warp,
)
from .layout import NO_TABLE, Agenda, Cut, Draft, Layer
from .teams import across, any_lane, from_lane, own_lane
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


def prepare(params: TreeParams, task: Any, start: Any, missing: Any) -> Histogram:
    """Accumulate the lines that the task needs."""
    lines = uint32(task.terms | has_amounts())
    while lines:
        accumulate(start, first_term(lines))
        lines = later_terms(lines)
    if counts_rows(params):
        accumulate(start, uint32(n_lines(params) - 1))
    cuda.syncwarp(ALL_LANES)
    last_known = uint32(max(uint32(missing), uint32(1)) - 1)
    missing_weight = Cell(0)
    line = min(own_lane(), uint32(n_weight_columns(params) - 1))
    if any_lane(has_gaps(start, line, last_known)):
        missing_weight = Cell(task.weight - weight_through(task, start, last_known))
    return Histogram(start, last_known, missing_weight)


def screen(
    params: TreeParams, task: Any, histogram: Histogram, missing_left: Any
) -> tuple[Any, Any]:
    """The best screened purity of the cuts after this lane's codes, and as bits those near it.

    A cut after an absent code repeats the one before, and loses the tie to it.
    """
    cells = cuda.shared.array(0, Cell)
    terms = task.terms
    left_terms = cuda.local.array(OWN_CODES, np.float32)
    right_terms = cuda.local.array(OWN_CODES, np.float32)
    weights = cuda.local.array(OWN_CODES, Cell)
    for code in range(OWN_CODES):
        left_terms[code] = right_terms[code] = 0.0
        weights[code] = cells[after(own_cell(histogram.start, 0), code)] if has_amounts() else 0
        weights[code] += histogram.missing_weight if missing_left else Cell(0)
    while terms:
        line = first_term(terms)
        terms = later_terms(terms)
        first = own_cell(histogram.start, line)
        missing = missing_sum(histogram, line, missing_left)
        known_right = Cell(sum_through(histogram.start, line, LAST_CODE) - missing)
        for code in range(OWN_CODES):
            through = cells[after(first, code)]
            left_terms[code] += objective.screened_term(Cell(through + missing))
            right_terms[code] += objective.screened_term(Cell(known_right - through))
            if not has_amounts():
                weights[code] += through
    purities = left_terms
    best = float32(NO_SPLIT)
    whole = Cell(task.weight)
    least = Cell(task.min_weight)
    for code in range(OWN_CODES):
        left, right = weights[code], Cell(whole - weights[code])
        purity = objective.screened_purity(left_terms[code], left) + objective.screened_purity(
            right_terms[code], right
        )
        is_new = code == 0 or left != weights[max(code - 1, 0)]
        purities[code] = purity if is_new & both_reach(left, right, least) else float32(NO_SPLIT)
    if counts_rows(params):
        line = uint32(n_lines(params) - 1)
        fewest = Cell(params.min_rows_leaf)
        missing = missing_sum(histogram, line, missing_left)
        n_rows = Cell(task.end - task.first)
        for code in range(OWN_CODES):
            left = Cell(cells[after(own_cell(histogram.start, line), code)] + missing)
            if min(left, Cell(n_rows - left)) < fewest:
                purities[code] = NO_SPLIT
    for code in range(OWN_CODES):
        best = max(best, purities[code])
    floor = max(best - screening_slack(best, task), float32(0.0))
    near = uint32(0)
    for code in range(OWN_CODES):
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
        own_order = order_of(tried, own_lane() * OWN_CODES + (bit & 7), bit >> 3)
        own_gain = exact_gain(task, histogram, own_order)
        if beats(own_gain, own_order, gain, order):
            gain = own_gain
            order = own_order
    for distance in (16, 8, 4, 2, 1):
        other_gain = across(gain, distance)
        other_order = uint32(across(int32(order), distance))
        if beats(other_gain, other_order, gain, order):
            gain = other_gain
            order = other_order
    return gain, order


def complete(task: Any, histogram: Histogram, feature: Any, gain: Any, order: Any) -> Cut:
    """Find the next code that occurs, 32 at a time, and where missing values go."""
    left = weight_through(task, histogram.start, low_of(order))
    base = low_of(order)
    later = uint32(0)
    while not later:
        code = min(uint32(base + 1 + own_lane()), uint32(LAST_CODE))
        is_later = weight_through(task, histogram.start, code) > left
        later = uint32(cuda.ballot_sync(ALL_LANES, is_later))
        base = uint32(base + LANES)
    high = uint32(base - LANES + 1 + first_term(later))
    saw_missing = histogram.missing_weight != 0
    is_heavier = left > Cell(task.weight - left)
    fallback = fallback_of(LEARNED_SIDE, saw_missing, sends_missing_left(order), is_heavier)
    return Cut(gain, order, feature, high, uint32(fallback))


def warp_max(value: Any) -> Any:
    for distance in (16, 8, 4, 2, 1):
        value = max(value, across(value, distance))
    return value


def search_blocks(
    search: Search, layer: Layer, agenda: Agenda, draft: Draft, tables: Array, earlier_tables: Array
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
    warp = own_warp()
    lane = own_lane()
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
    best = Cut(bits_of(NO_SPLIT), uint32(NO_ORDER), uint32(0), uint32(0), uint32(0))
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
            purity, near = screen(params, task, histogram, False)
            if histogram.missing_weight:
                own_purity, own_near = screen(params, task, histogram, True)
                purity = max(purity, own_purity)
                near = uint32(near | own_near << OWN_CODES)
        top = warp_max(purity)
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
        record_split(draft, layer, number, task, best)
    if lane < n_weight_columns(params):
        agenda.totals[uint32(2 * number), uint32(WEIGHT + lane)] = left
        agenda.totals[uint32(2 * number + 1), uint32(WEIGHT + lane)] = total - left
