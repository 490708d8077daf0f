"""Choose each column's bins from its sorted values."""

from ..layout import Array
from .maths import count_below, count_through


def mark_quantiles(
    column: int, ordered: Array, n_known: Array, max_bins: int, is_end: Array
) -> None:
    """Merge the values of a column that has more than `max_bins` of them.

    ordered  (columns, rows)       in      ascending, missing values last
    is_end   (columns, rows) bool  in/out  true at each value's last place; then at each bin's
    n_known  (columns,) int64      in      0 for a column to leave as it is

    One thread per column. The rarest values at both ends keep a bin each, and so does a value
    that would fill one; the rest share the other bins evenly.
    """
    values, ends, first, end = ordered[column], is_end[column], 0, n_known[column]
    n_tail = (max_bins + 1) // 16 if end else 0
    for _ in range(n_tail):
        first = count_through(values, first, end, values[first])
        ends[first - 1] = True
        ends[end - 1] = True
        end = count_below(values, first, end, values[end - 1])
    n_bins = max_bins - 2 * n_tail
    heavy = max(2, -((first - end) // n_bins))
    n_heavy, heavy_rows, at = 0, 0, first
    while at < end:  # a heavy value cannot fit between two probes
        after = count_through(values, at, end, values[at])
        size = after - count_below(values, first, at, values[at])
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
        before = count_below(values, first, last, values[last])
        after = count_through(values, last, end, values[last])
        if after - before >= heavy and before > first:
            after = before
        elif after - before >= heavy:
            n_heavy, heavy_rows = n_heavy - 1, heavy_rows - (after - before)
        first, n_bins = (after if n_bins > 1 else end), n_bins - 1
        ends[first - 1] = True


def mark_shares(
    column: int, ordered: Array, n_known: Array, running: Array, n_bins: int, is_end: Array
) -> None:
    """CHAID's bins: a value's is n_bins times the share of weight at or below it, rounded up.

    running  (columns, rows) int64  in   running sum of the weights, in sorted order
    is_end   (columns, rows) bool   out  zeroed by the caller

    One thread per column.
    """
    values, known = ordered[column], n_known[column]
    if known == 0:
        return
    total = running[column, known - 1]
    for boundary in range(1, n_bins):
        most = total // n_bins * boundary + total % n_bins * boundary // n_bins
        beyond = count_below(running[column], 0, known - 1, most + 1)
        end = count_below(values, 0, beyond, values[beyond])
        if end:
            is_end[column, end - 1] = True
    is_end[column, known - 1] = True
