"""Choose each column's bins from its sorted values, in which missing ones come last."""

import math
from typing import NamedTuple

import numpy as np

from ..layout import Array
from .maths import count_below, count_through


class Bins(NamedTuple):
    ends: Array  # (columns, most bins) int64: where each bin ends among the sorted values
    count: Array  # (columns,) int64


def count_known(values: Array) -> int:
    return count_below(values, 0, len(values), math.inf)


def run_end(values: Array, at: int, end: int) -> int:
    """Where the run of values[at] ends. Most runs are short, so look nearby first."""
    reach = 1
    while at + reach < end and values[at + reach] == values[at]:
        reach *= 2
    return count_through(values, at + reach // 2 + 1, min(at + reach, end), values[at])


def run_start(values: Array, first: int, at: int) -> int:
    reach = 1
    while at - reach >= first and values[at - reach] == values[at]:
        reach *= 2
    return count_below(values, max(at - reach + 1, first), at - reach // 2, values[at])


def list_runs(values: Array, first: int, end: int, ends: Array) -> int:
    """Give each value a bin while `ends` has room. Returns how many."""
    count = 0
    while first < end and count < len(ends):
        ends[count] = first = run_end(values, first, end)
        count += 1
    return count


def list_quantiles(values: Array, first: int, end: int, ends: Array) -> int:
    """A value that would fill a bin gets its own, and the rest share the other bins evenly."""
    n_bins, count = len(ends), 0
    heavy = max(2, -((first - end) // n_bins))
    n_heavy, heavy_rows, at = 0, 0, first
    while at < end:  # a heavy value cannot fit between two probes
        after = run_end(values, at, end)
        size = after - run_start(values, first, at)
        if size >= heavy:
            n_heavy, heavy_rows = n_heavy + 1, heavy_rows + size
        at = after + heavy - 1
    while first < end:
        light_bins = max(1, n_bins - 2 * n_heavy)  # a heavy value may cut a bin short, too
        last = min(end, first + max(1, (end - first - heavy_rows) // light_bins)) - 1
        for probe in range(first, last, heavy):
            if probe + heavy <= last and values[probe] == values[probe + heavy // 2]:
                last = probe
                break
        before, after = run_start(values, first, last), run_end(values, last, end)
        if after - before >= heavy and before > first:
            after = before
        elif after - before >= heavy:
            n_heavy, heavy_rows = n_heavy - 1, heavy_rows - (after - before)
        first, n_bins = (after if n_bins > 1 else end), n_bins - 1
        ends[count] = first
        count += 1
    return count


def choose_quantiles(column: int, ordered: Array, bins: Bins) -> None:
    """A bin for each value if there is room. Else the rarest values at both ends keep one each.

    ordered  (columns, rows)  in

    One thread per column.
    """
    values, ends = ordered[column], bins.ends[column]
    known = count_known(values)
    count = list_runs(values, 0, known, ends)
    if count and ends[count - 1] < known:
        n_tail, top = (len(ends) + 1) // 16, known
        for _ in range(n_tail):
            top = run_start(values, 0, top - 1)
        first = ends[n_tail - 1] if n_tail else 0
        count = n_tail + list_quantiles(values, first, top, ends[n_tail : len(ends) - n_tail])
        count += list_runs(values, top, known, ends[count:])
    bins.count[column] = count


def choose_shares(column: int, ordered: Array, running: Array, n_bins: int, bins: Bins) -> None:
    """CHAID's bins: a value's is n_bins times the share of weight at or below it, rounded up.

    running  (columns, rows) int64  in  running sum of the weights, in sorted order

    One thread per column.
    """
    values, ends = ordered[column], bins.ends[column]
    known, count, previous = count_known(values), 0, 0
    for boundary in range(1, n_bins + 1 if known else 0):
        total, end = running[column, known - 1], known
        if boundary < n_bins:
            most = total // n_bins * boundary + total % n_bins * boundary // n_bins
            end = run_start(values, 0, count_below(running[column], 0, known - 1, most + 1))
        if end > previous:
            ends[count] = previous = end
            count += 1
    bins.count[column] = count


def bound_bins(
    item: int, ordered: Array, bins: Bins, start: Array, least: Array, greatest: Array
) -> None:
    """One thread for each place in `bins.ends`.

    start            (columns + 1,) int64  in   where each column's bins go
    least, greatest  (bins,) float64       out  with no negative zero
    """
    column, own = item // bins.ends.shape[1], item % bins.ends.shape[1]
    if own < bins.count[column]:
        first = bins.ends[column, own - 1] if own else 0
        least[start[column] + own] = np.float64(ordered[column, first]) + 0.0
        greatest[start[column] + own] = (
            np.float64(ordered[column, bins.ends[column, own] - 1]) + 0.0
        )
