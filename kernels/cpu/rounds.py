"""Grow a boosting round's trees on the CPU, depth first. A *group* of threads shares one tree.

Each thread keeps to its own rows, which it partitions and adds up in a histogram of its own. The
group then meets, and each thread joins and searches those histograms for its own lines.
"""

from typing import Any, NamedTuple

import numpy as np

from ..boosting.cells import (
    Cell,
    Spot,
    Terms,
    cell_at,
    column_of,
    free_purity,
    gain_over,
    is_drawn,
    line_start,
    minus,
    monotone_purity,
    plus,
    row_cell,
    terms_of,
)
from ..boosting.draws import cut_draw, is_cut_drawn, is_tried
from ..boosting.layout import BLOCK, GROUP, LINE, LayerCuts, Round
from ..boosting.sets import search_page, side_in_set
from ..boosting.splits import (
    best_line,
    can_split,
    describe_root,
    has_open_child,
    smaller_child,
    split_node,
)
from ..common.primitives import bits_of, claim, float_of, outlined, prefetch
from ..layout import NARROW_CODES, Array
from ..missing.learned import side_of_code
from ..splitters.limits import candidate_of
from .intrinsics import add_pair, give_way, read_shared

PATIENCE = 2000  # looks at the others, after which a waiting thread offers its core
# A place in the stack: a split node, its depth and histogram, and its drawn and its idle rows.
NODE, DEPTH, SLOT, DRAWN, IDLE = 0, 1, 2, 3, 5
STACK_WIDTH = 7


class ThreadGroup(NamedTuple):
    """What the threads share."""

    arrivals: Array  # (1,) int64, at all their barriers
    stop: Array  # (1,) bool, set if the fit is given up
    partial: Array  # (threads, cells of a histogram) int64; the first fills a slot instead
    histograms: Array  # (slots, likewise)
    cuts: LayerCuts  # of two siblings


class ThreadState(NamedTuple):
    """One thread's own."""

    rank: int
    lists: Array  # (2, its rows + 1) uint32; a node's rows are in the list of its depth's parity
    stack: Array  # (most nodes waiting, STACK_WIDTH) int64
    cells: Array  # (2 * BLOCK,) int64 scratch
    running: Array  # (3, NARROW_CODES) int64 scratch: gradients, the rest, and their codes
    purities: Array  # (NARROW_CODES,) int64 scratch, as their bits


def barrier(group: ThreadGroup) -> None:
    """Wait for the other threads."""
    size = len(group.partial)
    if size > 1:
        goal = (claim(group.arrivals, 0, 1) // size + 1) * size
        n_looks = 0
        while read_shared(group.arrivals) < goal and not group.stop[0]:
            n_looks += 1
            if n_looks > PATIENCE:
                give_way()


def list_rows(
    state: Round, output: int, group: ThreadGroup, thread: ThreadState
) -> tuple[int, int]:
    """Drawn rows from the front, and idle ones from the back. Returns where each kind ends."""
    gradients = state.gradients[output]
    rows = thread.lists[0]
    n_rows = len(gradients) >> 1
    front = 0
    back = len(rows) - 1
    for first in range(thread.rank * BLOCK, n_rows, len(group.partial) * BLOCK):
        for row in range(first, min(first + BLOCK, n_rows)):
            rows[np.uint64(front)] = rows[np.uint64(back)] = row
            is_kept = is_drawn(gradients, row)
            front += is_kept
            back -= 1 - is_kept
    return front, back + 1


def add_rows(codes: Array, width: Any, rows: Array, cells: Array, lines: Array, count: int) -> None:
    """To `count` lines. `codes` starts at their first column."""
    for place in range(len(rows)):
        cell = cell_at(cells, place)
        start = np.uint64(rows[place]) * width
        for column in range(count):
            code = np.uint64(codes[start + np.uint64(column)])
            add_pair(lines, np.uint64(column * LINE) + code + code, cell.gradient, cell.packed)


@outlined
def fill(state: Round, output: int, rows: Array, cells: Array, histogram: Array) -> None:
    """A block of rows stays in the second cache while a GROUP of lines stays in the first."""
    columns = state.columns
    codes = columns.by_row.reshape(-1)
    width = np.uint64(columns.by_row.shape[1])
    gradients = state.gradients[output]
    shift = state.scales.shifts[output] & 63
    row_bits = state.settings.row_bits & 63
    for place in range(len(columns.n_codes)):
        line = histogram[place * LINE :]
        for cell in range(2 * columns.n_codes[place]):
            line[np.uint64(cell)] = 0
    for first in range(0, len(rows), BLOCK):
        block_rows = rows[first : first + BLOCK]
        for place in range(len(block_rows)):
            prefetch(codes, np.uint64(block_rows[place]) * width)
            cells[np.uint64(2 * place)], cells[np.uint64(2 * place + 1)] = row_cell(
                gradients, block_rows[place], shift, row_bits
            )
        for place in range(0, len(columns.n_codes), GROUP):
            group = codes[column_of(state, output, place) :]
            if columns.n_codes[place + GROUP // 2]:
                add_rows(group, width, block_rows, cells, histogram[place * LINE :], GROUP)
            else:
                add_rows(group, width, block_rows, cells, histogram[place * LINE :], GROUP // 2)


def score_cuts(state: Round, terms: Terms, direction: int, ends: Any, thread: ThreadState) -> None:
    """`ends` has the count of the cuts, what goes left beside their known rows, and the whole."""
    count, start, whole = ends
    gradients, rest, purities = thread.running[0], thread.running[1], thread.purities
    if state.settings.is_monotone:
        for cut in range(count):
            left = plus(start, Cell(gradients[cut], rest[cut]))
            purities[cut] = bits_of(monotone_purity(terms, left, minus(whole, left), direction))
    else:
        for cut in range(count):
            left = plus(start, Cell(gradients[np.uint64(cut)], rest[np.uint64(cut)]))
            purities[np.uint64(cut)] = bits_of(free_purity(terms, left, minus(whole, left)))


@outlined
def search_line(state: Round, spot: Spot, line: int, cells: Array, thread: ThreadState) -> Any:
    """The gain of the best cut, and its candidate. Purities are compared as their bits."""
    if state.lines.is_page[line]:
        return search_page(state, spot, line, cells)
    terms = terms_of(state, spot)
    missing = state.lines.missing[line]
    gradients, rest, codes = thread.running[0], thread.running[1], thread.running[2]
    known = Cell(0, 0)
    count = 0
    draw = cut_draw(state, spot, line)
    for code in range(missing):
        cell = cell_at(cells, code)
        known = plus(known, cell)
        place = np.uint64(count)
        gradients[place], rest[place], codes[place] = known.gradient, known.packed, code
        count += (cell.packed != 0) & is_cut_drawn(draw, code)
    gaps = cell_at(cells, missing)
    whole = plus(known, gaps)
    best = candidate = 0
    for missing_left in range(1 + (gaps.packed != 0)):
        start = gaps if missing_left else Cell(0, 0)
        score_cuts(state, terms, state.lines.direction[line], (count, start, whole), thread)
        top = 0
        for cut in range(count):
            top = max(top, thread.purities[np.uint64(cut)])
        if top and top >= best:
            first = count
            for cut in range(count):
                first = min(first, cut if thread.purities[np.uint64(cut)] == top else count)
            this_cut = candidate_of(codes[first], missing_left)
            candidate = this_cut if top > best else min(this_cut, candidate)
            best = top
    return gain_over(state, terms, whole, float_of(best)), candidate


def join_line(state: Round, group: ThreadGroup, line: int, slot: int, has_parent: bool) -> None:
    """Add the other threads' cells to a slot, and take it from the parent's in the slot before."""
    size = 2 * state.lines.missing[line] + 2
    cells = group.histograms[slot, line_start(state, line) :]
    for rank in range(1, len(group.partial)):
        part = group.partial[rank, line_start(state, line) :]
        for cell in range(size):
            cells[np.uint64(cell)] += part[np.uint64(cell)]
    whole = group.histograms[max(slot - 1, 0), line_start(state, line) :]
    for cell in range(size if has_parent else 0):
        whole[np.uint64(cell)] -= cells[np.uint64(cell)]


@outlined
def split_pair(
    state: Round, group: ThreadGroup, thread: ThreadState, spot: Spot, slot: int, n_nodes: int
) -> int:
    """Split the node whose rows were just added up, and its sibling. Returns the tree's nodes."""
    output, node = spot
    pair = spot, Spot(output, (node - 1 ^ 1) + 1)
    n_searched = 2 if node else 1
    n_lines = len(state.lines.place)
    size = len(group.partial)
    barrier(group)
    for line in range(n_lines * thread.rank // size, n_lines * (thread.rank + 1) // size):
        join_line(state, group, line, slot, node > 0)
        for sibling in range(n_searched):
            found = 0.0, 0
            if (node == 0 or can_split(state, pair[sibling])) and is_tried(
                state, pair[sibling], line
            ):
                cells = group.histograms[slot - sibling, line_start(state, line) :]
                found = search_line(state, pair[sibling], line, cells, thread)
            group.cuts.gain[sibling, line], group.cuts.candidate[sibling, line] = found
    barrier(group)
    if node == 0 and thread.rank == 0:
        describe_root(state, output, group.histograms[slot])
    for sibling in range(n_searched):
        line = best_line(group.cuts.gain[sibling])
        if line >= 0 and thread.rank == sibling % size:
            found_in = group.cuts, sibling, line
            split_node(state, pair[sibling], group.histograms[slot - sibling], found_in, n_nodes)
        n_nodes += 2 * (line >= 0)
    barrier(group)
    return n_nodes


def side_of_row(rule: Any, row: Any) -> Any:
    """`side_at`, with all that is the same for a node's rows looked up already."""
    codes, is_page, bits, cut, missing, fallback = rule
    if is_page:
        return side_in_set(bits, codes[row])
    return side_of_code(codes[row], cut, missing, fallback)


@outlined
def route(state: Round, spot: Spot, rows: Array, out: Array) -> int:
    """Left rows go to the front of `out` and right ones to its back. Returns the left's count.

    If `out` is empty, the children are leaves, and the rows are only marked with theirs.
    """
    output, node = spot
    split = state.nodes.splits[output, node]
    lines, line, child = state.lines, split.feature, np.int64(split.child)
    codes = state.columns.by_column[column_of(state, output, lines.place[line])]
    bits, fallback = state.nodes.sets[output, node], np.int64(split.fallback)
    rule = codes, lines.is_page[line], bits, split.low, lines.missing[line], fallback
    leaves = state.leaves[output]
    front = 0
    back = len(rows) - 1
    if len(out) == 0:
        for place in range(len(rows)):
            row = rows[np.uint64(place)]
            leaves[row] = child + side_of_row(rule, row)
        return 0
    for place in range(len(rows)):
        row = rows[np.uint64(place)]
        side = side_of_row(rule, row)
        out[np.uint64(front)] = out[np.uint64(back)] = row
        front += 1 - side
        back -= side
    return front


def mark_leaf(state: Round, output: int, thread: ThreadState, task: Array) -> None:
    leaves = state.leaves[output]
    node = task[NODE]
    for kind in (DRAWN, IDLE):
        for row in thread.lists[task[DEPTH] & 1, task[kind] : task[kind + 1]]:
            leaves[row] = node


def part_rows(state: Round, output: int, thread: ThreadState, top: int, are_leaves: bool) -> None:
    """Put the children of the stack's top in its place, the smaller last, unless `are_leaves`."""
    task, small = thread.stack[top], thread.stack[top + 1]
    spot = Spot(output, task[NODE])
    child: Any = np.int64(state.nodes.splits[output, spot.node].child)
    side = smaller_child(state, output, child) - child
    for kind in (DRAWN, IDLE):
        out = thread.lists[task[DEPTH] + 1 & 1, task[kind] : task[kind + 1]]
        rows = thread.lists[task[DEPTH] & 1, task[kind] : task[kind + 1]]
        middle = task[kind] + route(state, spot, rows, out[: 0 if are_leaves else len(out)])
        small[kind + side] = task[kind + side]
        small[kind + 1 - side] = task[kind + side] = middle
    task[NODE], small[NODE] = child + 1 - side, child + side
    task[DEPTH] = small[DEPTH] = task[DEPTH] + 1
    small[SLOT] = task[SLOT] + 1


def goes_on(state: Round, output: int, child: int, depth: int) -> bool:
    """Whether a node at that depth, with that first child, has children to search."""
    return (
        child > 0 and depth + 1 < state.settings.max_depth and has_open_child(state, output, child)
    )


@outlined
def grow_trees(first: int, end: int, state: Round, group: ThreadGroup, thread: ThreadState) -> None:
    """Those of outputs first:end. Each thread of the group must call it."""
    barrier(group)  # Ctrl-C may have kept a thread away
    for output in range(first, first if group.stop[0] else end):
        root = thread.stack[0]
        root[NODE] = root[DEPTH] = root[SLOT] = root[DRAWN] = 0
        root[DRAWN + 1], root[IDLE] = list_rows(state, output, group, thread)
        root[IDLE + 1] = thread.lists.shape[1]
        n_nodes = 1
        top = 0
        is_new = True
        while top >= 0:
            task = thread.stack[top]
            spot = Spot(output, task[NODE])
            if is_new:
                rows = thread.lists[task[DEPTH] & 1, task[DRAWN] : task[DRAWN + 1]]
                sums = group.partial[thread.rank] if thread.rank else group.histograms[task[SLOT]]
                fill(state, output, rows, thread.cells, sums)
                n_nodes = split_pair(state, group, thread, spot, task[SLOT], n_nodes)
            child: Any = np.int64(state.nodes.splits[output, spot.node].child)
            is_new = goes_on(state, output, child, task[DEPTH])
            if child:
                part_rows(state, output, thread, top, not is_new)
            else:
                mark_leaf(state, output, thread, task)
            top += 1 if is_new else -1


def n_slots(state: Round) -> int:
    """A slot is added only for a smaller child, which has at most half the rows."""
    return min(state.settings.max_depth, state.settings.row_bits) + 1


def new_group(state: Round, size: int, stop: Array) -> tuple[ThreadGroup, list[ThreadState]]:
    n_cells = len(state.columns.n_codes) * LINE
    shape = 2, len(state.lines.place)
    group = ThreadGroup(
        arrivals=np.zeros(1, np.int64),
        stop=stop,
        partial=np.zeros((size, n_cells), np.int64),
        histograms=np.zeros((n_slots(state), n_cells), np.int64),
        cuts=LayerCuts(np.zeros(shape), np.zeros(shape, np.int64)),
    )
    n_rows = -(-state.scales.totals.shape[2] // size) * BLOCK
    threads = [
        ThreadState(
            rank=rank,
            lists=np.empty((2, n_rows + 1), np.uint32),
            stack=np.empty((n_slots(state) + 1, STACK_WIDTH), np.int64),
            cells=np.empty(2 * BLOCK, np.int64),
            running=np.empty((3, NARROW_CODES), np.int64),
            purities=np.empty(NARROW_CODES, np.int64),
        )
        for rank in range(size)
    ]
    return group, threads
