"""Add up a node's samples by one feature's codes, as a table of running sums."""

from typing import Any, NamedTuple

import numpy as np

from ..common.columns import tree_column
from ..common.primitives import (
    LANES,
    lane,
    outlined,
    prefetch,
    team_count,
    team_scan_pair,
    team_sync,
)
from ..common.samples import label_of, weight_of
from ..common.tiles import is_inside
from ..layout import AMOUNT, GAIN, ROWS, WEIGHT, Array, Samples, Search, Span
from ..objectives.interface import objective
from ..splitters.interface import splitter
from .device import device
from .layout import Workspace

AHEAD = 24  # samples
CACHED = 1 << 16  # samples of a node, which need no fetching ahead


class Summands(NamedTuple):
    """What a table adds up. Samples with no amounts count by label, whatever the objective."""

    samples: Samples
    span: Span  # the node's
    n_columns: int


def summands_of(search: Search, node: Any) -> Summands:
    """Only tests read the squares, which are the last column."""
    params = search.params
    n_columns = search.roots.totals.shape[1]
    if objective.n_amounts:
        n_columns -= params.statistic == GAIN and not (params.reports_p or splitter.groups_numbers)
    return Summands(search.samples, Span(node.first, node.end), n_columns)


def n_amounts_in(summands: Summands) -> int:
    if objective.n_amounts:
        return summands.n_columns - AMOUNT if len(summands.samples.amounts) else 0
    return 0


def summand(summands: Summands, i: Any, packed: int, label: Any) -> int:
    """For the column that many after WEIGHT."""
    if n_amounts_in(summands) and label:
        return summands.samples.amounts[np.uint32(label - 1), i] if packed else 0
    return weight_of(packed) if np.uint32(label_of(packed)) == label else 0


@outlined
def tabulate_sorted(summands: Summands, keys: Array, workspace: Workspace, first: int) -> int:
    """Write a table from place `first`, and return its count of entries.

    A pass takes two columns. The last sample of each code writes the sums so far; a lone thread
    writes them after every sample, which spares it a branch.
    """
    sums = workspace.sums
    code = workspace.code[np.uint64(first) :]
    all_packed = summands.samples.packed
    origin = np.uint64(summands.span.first)
    size = np.uint32(len(keys))
    rows = sums.cells[np.uint64(ROWS * sums.stride + first) :]
    count = np.uint32(0)
    for column in range(WEIGHT, summands.n_columns, 2):
        other = min(column + 1, summands.n_columns - 1)
        cells = sums.cells[np.uint64(column * sums.stride + first) :]
        other_cells = sums.cells[np.uint64(other * sums.stride + first) :]
        label, other_label = np.uint32(column - WEIGHT), np.uint32(other - WEIGHT)
        if lane() == 0:
            rows[0] = cells[0] = other_cells[0] = 0
        count = n_rows = base = np.uint32(0)
        total = other_total = 0
        previous = keys[0] if LANES == 1 and size else 0
        while base < size:
            position = np.uint32(base + lane())
            last = np.uint32(size - 1)
            key = keys[position if LANES == 1 else min(position, last)]
            # A lone thread counts where codes begin, and a team where they end.
            neighbour = previous if LANES == 1 else keys[min(np.uint32(position + 1), last)]
            is_edge = np.uint32(neighbour >> 32) != np.uint32(key >> 32)
            previous = key
            i = origin + np.uint32(key)
            if summands.span.end - summands.span.first > CACHED:
                later = keys[min(np.uint32(position + AHEAD), last)]
                prefetch(all_packed, origin + np.uint32(later))
            packed = all_packed[i] if is_inside(position, size) else 0
            through, added, other_through, other_added = team_scan_pair(
                summand(summands, i, packed, label), summand(summands, i, packed, other_label)
            )
            has_weight = weight_of(packed) != 0
            rows_before, rows_added = team_count(has_weight)
            n_before, n_ended = team_count(is_edge)
            if LANES == 1 or is_edge or position == last:
                entry = np.uint64(np.uint32(count + (n_ended if LANES == 1 else n_before)))
                after = entry + np.uint64(1)
                code[entry] = key >> 32
                rows[after] = np.uint32(n_rows + rows_before + has_weight)
                cells[after] = total + through
                other_cells[after] = other_total + other_through
            count, n_rows = np.uint32(count + n_ended), np.uint32(n_rows + rows_added)
            total += added
            other_total += other_added
            base = np.uint32(base + LANES)
    team_sync()
    return np.int64(count) + (size > 0)  # type: ignore[return-value]


def tabulate(
    search: Search, tree: int, feature: int, summands: Summands, lists: Array, at: tuple[Any, int]
) -> int:
    """`at` is a workspace and a place in it. The sums of a lone entry may be left out."""
    workspace, first = at
    method = search.method[feature]
    if method >= 0:
        keys = lists[method][summands.span.first : summands.span.end]
        return tabulate_sorted(summands, keys, workspace, first)
    return device.tabulate_codes(summands, tree_column(search, tree, feature), workspace, first)
