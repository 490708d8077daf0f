"""Choose each column's bins from its sorted values, in which missing ones come last."""

import math
from typing import NamedTuple

import numpy as np

from ..common.maths import count_below, count_through
from ..common.primitives import product
from ..layout import Array

WIDENING = 51.0  # over the number of bins: at 255, a tail's bins widen by a fifth of their rank


class Bins(NamedTuple):
    ends: Array  # (columns, most bins) int64: where each bin ends among the sorted values
    count: Array  # (columns,) int64


class Sorted(NamedTuple):
    """One column. A weight acts as repeats, whatever the scale of all weights."""

    values: Array
    running: Array  # int64 running sum of the weights; empty if they are equal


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


def weight_before(column: Sorted, place: int) -> float:
    return float(column.running[place - 1] if len(column.running) and place else place)


def weight_within(column: Sorted, first: int, end: int) -> float:
    return weight_before(column, end) - weight_before(column, first)


def place_reaching(column: Sorted, weight: float, first: int, end: int) -> int:
    """The first place in first:end by whose end that much weight has passed, or else the last."""
    if len(column.running):
        return count_below(column.running, first, end - 1, weight)
    return max(first, min(end, int(math.ceil(weight))) - 1)  # noqa: RUF046, a float on a GPU


def list_runs(values: Array, first: int, end: int, ends: Array) -> int:
    """Give each value a bin while `ends` has room. Returns how many."""
    count = 0
    while first < end and count < len(ends):
        ends[count] = first = run_end(values, first, end)
        count += 1
    return count


def next_heavy(column: Sorted, first: int, end: int, heavy: float) -> tuple[int, int]:
    """The first run in first:end of that weight or more, which cannot fit between two probes."""
    while first < end:
        probe = place_reaching(column, weight_before(column, first) + heavy, first, end)
        start = run_start(column.values, first, probe)
        first = run_end(column.values, probe, end)
        if weight_within(column, start, first) >= heavy:
            return start, first
    return end, end


def count_heavy(column: Sorted, first: int, end: int, heavy: float) -> tuple[int, float]:
    """The heavy runs, and the weight of all others."""
    count = 0
    light = weight_within(column, first, end)
    while first < end:
        start, first = next_heavy(column, first, end, heavy)
        count = count + (start < first)
        light = light - weight_within(column, start, first)
    return count, light


def list_quantiles(column: Sorted, first: int, end: int, ends: Array) -> int:
    """A value that would fill a bin gets its own, and the rest share the other bins evenly.

    A heavy value may cut the bin before it short, so it is allowed two.
    """
    n_bins = len(ends)
    count = 0
    heavy = weight_within(column, first, end) / n_bins
    n_heavy, light = count_heavy(column, first, end, heavy)
    if n_heavy and light:  # the others' bins are smaller, so a lighter value fills one too
        other = light / (n_bins - 2 * n_heavy) if 2 * n_heavy < n_bins else 2.0 * heavy
        n_others, other_light = count_heavy(column, first, end, other)
        if other > heavy or 2 * n_others < n_bins:
            heavy = other
            n_heavy = n_others
            light = other_light
    heavy_start, heavy_end = next_heavy(column, first, end, heavy) if n_heavy else (end, end)
    while first < end:
        if first == heavy_start:
            after = heavy_end
            n_heavy = n_heavy - 1
            heavy_start, heavy_end = next_heavy(column, after, end, heavy)
        else:
            goal = weight_before(column, first) + light / max(1, n_bins - count - 2 * n_heavy)
            last = place_reaching(column, goal, first, heavy_start)
            after = run_end(column.values, last, heavy_start)
            light -= weight_within(column, first, after)
        ends[count] = first = after if count + 1 < n_bins else end
        count += 1
    return count


def list_with_tails(column: Sorted, known: int, ends: Array) -> int:
    """The least and greatest values stand alone. From there bins widen to meet the quantiles."""
    values = column.values
    n_bins = len(ends)
    total = weight_before(column, known)
    n_alone = (n_bins + 1) // 16
    growth = WIDENING / n_bins
    max_tail = n_alone + n_bins // 5 * (n_alone > 0)
    first = 0
    end = known
    n_low = 0
    n_high = 0  # the high tail's ends go to the back of `ends`
    for step in range(max_tail):
        quantile = weight_within(column, first, end) / (n_bins - n_low - n_high)
        width = product(growth, weight_before(column, first)) if step >= n_alone else 0.0
        if width < quantile and first < end:
            last = place_reaching(column, weight_before(column, first) + width, first, end)
            start, after = run_start(values, first, last), run_end(values, last, end)
            is_frequent = start > first and weight_within(column, start, after) >= quantile
            ends[n_low] = first = start if is_frequent else after
            n_low += 1
        width = product(growth, total - weight_before(column, end)) if step >= n_alone else 0.0
        if width < quantile and first < end:
            n_high += 1
            ends[n_bins - n_high] = end
            last = place_reaching(column, weight_before(column, end) - width, first, end)
            start, after = run_start(values, first, last), run_end(values, last, end)
            is_frequent = after < end and weight_within(column, start, after) >= quantile
            end = after if is_frequent else start
    count = n_low + list_quantiles(column, first, end, ends[n_low : n_bins - n_high])
    for high in range(n_high):
        ends[count + high] = ends[n_bins - n_high + high]
    return count + n_high


def choose_quantiles(index: int, ordered: Array, running: Array, bins: Bins) -> None:
    """A bin for each value if there is room, and else weighted quantiles.

    ordered  (columns, rows)             in
    running  (columns, rows or 0) int64  in  as in `Sorted`

    One thread per column.
    """
    values = ordered[index]
    ends = bins.ends[index]
    known = count_known(values)
    count = list_runs(values, 0, known, ends)
    if count and ends[count - 1] < known:
        count = list_with_tails(Sorted(values, running[index]), known, ends)
    bins.count[index] = count


def choose_shares(column: int, ordered: Array, running: Array, n_bins: int, bins: Bins) -> None:
    """CHAID's bins: a value's is n_bins times the share of weight at or below it, rounded up.

    running  (columns, rows) int64  in  running sum of the weights, in sorted order

    One thread per column. A least value so common that it would leave one bin stands apart.
    """
    values = ordered[column]
    ends = bins.ends[column]
    known = count_known(values)
    count = 0
    previous = 0
    for boundary in range(1, n_bins + 1 if known else 0):
        total = running[column, known - 1]
        end = known
        if boundary < n_bins:
            most = total // n_bins * boundary + total % n_bins * boundary // n_bins
            end = run_start(values, 0, count_below(running[column], 0, known - 1, most + 1))
        if end > previous:
            ends[count] = previous = end
            count += 1
    if count == 1 and values[0] < values[known - 1]:
        ends[0] = run_end(values, 0, known)
        ends[1] = known
        count = 2
    bins.count[column] = count


def bound_bins(
    item: int, ordered: Array, bins: Bins, start: Array, least: Array, greatest: Array
) -> None:
    """One thread for each place in `bins.ends`.

    start            (columns + 1,) int64  in   where each column's bins go
    least, greatest  (bins,) float64       out  with no negative zero
    """
    column = item // bins.ends.shape[1]
    bin_number = item % bins.ends.shape[1]
    if bin_number < bins.count[column]:
        first, end = (
            bins.ends[column, bin_number - 1] if bin_number else 0,
            bins.ends[column, bin_number],
        )
        least[start[column] + bin_number] = np.float64(ordered[column, first]) + 0.0
        greatest[start[column] + bin_number] = np.float64(ordered[column, end - 1]) + 0.0
