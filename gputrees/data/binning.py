"""Give every value of a matrix an integer code."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..device import array_module, move_to, widened
from ..kernels.backend import Backend, starts_of
from ..kernels.layout import (
    NARROW_CODES,
    NO_LIMIT,
    NUMERIC,
    Array,
    Codes,
    RankedColumns,
    TreeParams,
    WeightedSums,
)
from ..kernels.splitters.choices import cuts_by_gain
from ..kernels.stages.binning import Bins, bound_bins, choose_quantiles, choose_shares
from .sparse import SparseRows, distinct_by_column, list_codes
from .stored import StoredRows
from .stores import READ_CELLS, shown
from .sums import sum_columns
from .table import Data
from .weights import to_fixed

Gather = Callable[[Backend, Array], Array]  # as `Backend.gather_columns`, of one table
SORTED_CELLS = 1 << 19  # on the CPU, columns sorted together; about the size of a cache


@dataclass(frozen=True)
class Binning:
    max_bins: int | None = None  # None keeps every value
    by_share: bool = False  # CHAID's plain quantiles
    well_filled: int = 20  # rows; a level with fewer is thin


def distinct_values(backend: Backend, ordered: Array) -> tuple[Array, ...]:
    """`sorted_bins` with no limit."""
    ordered = widened(ordered) if backend.is_gpu else ordered
    is_last = ordered < np.inf
    is_last[:, :-1] &= ordered[:, 1:] != ordered[:, :-1]
    values = ordered[is_last].astype(np.float64) + 0.0
    return backend.download(is_last.sum(axis=1, dtype=np.int64)), values, values


def sorted_bins(
    backend: Backend, columns: Array, weights: Array, binning: Binning
) -> tuple[Array, ...]:
    """Of (columns, rows): the counts of bins, on the host, and their least and greatest values."""
    xp = backend.xp
    (n_columns, n_rows) = columns.shape
    if binning.max_bins is None or (n_rows <= binning.max_bins and not binning.by_share):
        return distinct_values(backend, backend.sort_columns(columns))
    ends = xp.empty((n_columns, min(binning.max_bins, n_rows)), np.int64)
    bins = Bins(ends, xp.empty(n_columns, np.int64))
    if weights is None:
        ordered = backend.sort_columns(columns)
        running = xp.tile(xp.arange(1, n_rows * binning.by_share + 1), (n_columns, 1))
    else:
        order = backend.order_columns(columns)
        ordered = xp.take_along_axis(columns, order, 1)
        running = xp.cumsum(weights[order], axis=1)
    if binning.by_share:
        backend.run(choose_shares, n_columns, ordered, running, binning.max_bins, bins)
    else:
        backend.run(choose_quantiles, n_columns, ordered, running, bins)
    counts = backend.download(bins.count)
    start = starts_of(np, counts)
    least, greatest = xp.empty(int(start[-1])), xp.empty(int(start[-1]))
    backend.run(bound_bins, ends.size, ordered, bins, xp.asarray(start), least, greatest)
    return counts, least, greatest


def numeric_bins(
    backend: Backend, data: Data, features: Array, gather: Gather, binning: Binning
) -> list[tuple[Array, ...]]:
    """`sorted_bins` for groups of the features. Rows of no weight are left out."""
    xp = backend.xp
    X = data.X
    weights = data.weights
    rows = slice(None)
    if weights is not None and not weights.all():
        rows = xp.flatnonzero(weights)
    if weights is not None:
        is_even = binning.max_bins is None or bool(weights[rows].min() == weights.max())
        weights = None if is_even else to_fixed(weights)[rows]
    step = max(1, (backend.room() // 64 if backend.is_gpu else SORTED_CELLS) // len(X))

    def task(alone: Backend, first: int) -> tuple[Array, ...]:
        columns = gather(alone, features[first : first + step])[:, rows]
        return sorted_bins(alone, xp.ascontiguousarray(columns), weights, binning)

    firsts = range(0, len(features), step)
    groups = backend.map(task, firsts)
    return list(
        shown(groups, "Binning", len(firsts), "step") if isinstance(X, StoredRows) else groups
    )


def encode_sparse(backend: Backend, data: Data, binning: Binning) -> Codes:
    """The bins are the dense table's. Only columns of too many values are made dense, by turns."""
    columns = data.X.matrix.tocsc()
    used = columns if data.weights is None else columns[backend.download(data.weights > 0)]
    n_values, values = distinct_by_column(used)
    is_binned = (n_values > (binning.max_bins or NO_LIMIT)) | binning.by_share
    exact = values[np.repeat(~is_binned, n_values)]

    def gather(alone: Backend, features: Array) -> Array:
        block = alone.xp.asarray(columns[:, features].toarray())
        return alone.gather_columns(block, np.arange(len(features)))

    groups = [
        backend.download(group)
        for group in numeric_bins(backend, data, np.flatnonzero(is_binned), gather, binning)
    ]
    counts, *edges = map(
        np.concatenate, zip(*groups, (n_values[:0], exact[:0], exact[:0]), strict=True)
    )
    n_values[is_binned] = counts
    is_exact = np.repeat(~is_binned, n_values)
    bounds = np.empty((2, len(is_exact)))
    bounds[:, is_exact], bounds[:, ~is_exact] = exact, edges
    wide, offset = list_codes(columns, n_values, bounds[1])
    codes = Codes(
        narrow=np.zeros(0, np.uint8),
        wide=wide,
        narrow_stride=0,
        offset=offset,
        n_values=n_values,
        kind=data.schema.kinds,
        bin_start=starts_of(np, n_values),
        least=bounds[0],
        greatest=bounds[1],
        rank_start=np.full(len(offset), -1),
        n_sparse_rows=len(data.X),
    )
    return backend.upload(codes)


def code_rows(codes: Codes, sums: WeightedSums, backend: Backend, X: Array) -> tuple[Array, Array]:
    """`narrow` and `wide` for these rows alone. `codes` is laid out for one row."""
    xp = backend.xp
    X = move_to(xp, X)
    is_by_row = (codes.n_values < NARROW_CODES) & (codes.narrow_stride > 1)
    codes = codes._replace(
        narrow=xp.zeros(len(codes.narrow) * len(X), np.uint8),
        wide=xp.zeros(len(codes.wide) * len(X), np.int32),
        offset=xp.where(is_by_row & (codes.rank_start < 0), codes.offset, codes.offset * len(X)),
    )
    if len(sums.term_weight):
        X = xp.concatenate([widened(X), sum_columns(backend, X, sums).T], axis=1)
    backend.encode(X, codes)
    return codes.narrow, codes.wide


def fill_by_columns(backend: Backend, X: StoredRows, codes: Codes) -> None:
    step = max(1, READ_CELLS // len(X))

    def task(alone: Backend, first: int) -> None:
        span = slice(first, first + step)
        own = {
            name: getattr(codes, name)[span]
            for name in ("offset", "n_values", "kind", "rank_start")
        }
        own["bin_start"] = codes.bin_start[first : first + step + 1]
        alone.encode(alone.upload(X.columns(range(X.shape[1])[span])).T, codes._replace(**own))

    firsts = range(0, X.shape[1], step)
    for _ in shown(backend.map(task, firsts), "Encoding", len(firsts), "step"):
        pass


def fill_codes(backend: Backend, X: Array, sums: WeightedSums, codes: Codes) -> None:
    """A batch of rows at a time, if X is elsewhere or there are sums to work out."""
    is_stored = isinstance(X, StoredRows)
    if not (len(sums.term_weight) or is_stored or array_module(X) is not backend.xp):
        return backend.encode(X, codes)
    if is_stored and X.store.is_columnar and not len(sums.term_weight):
        return fill_by_columns(backend, X, codes)
    n_rows, is_by_row = len(X), codes.narrow_stride > 1
    one_row = codes._replace(
        narrow=codes.narrow[: len(codes.narrow) // n_rows].copy(),
        wide=codes.wide[: len(codes.wide) // n_rows].copy(),
        offset=backend.xp.where(
            (codes.n_values < NARROW_CODES) & (codes.rank_start < 0) & is_by_row,
            codes.offset,
            codes.offset // n_rows,
        ),
    )
    task = partial(code_rows, one_row, sums)
    step = max(1, backend.room() // (64 * len(codes.kind)))
    spans = (slice(first, min(first + step, n_rows)) for first in range(0, n_rows, step))
    batches = X.map(backend, task) if is_stored else ((at, task(backend, X[at])) for at in spans)
    for rows, (narrow, wide) in batches:
        if is_by_row:
            codes.narrow[rows.start * codes.narrow_stride :][: len(narrow)] = narrow
        for whole, part in [(codes.wide, wide), (codes.narrow, narrow)][: 2 - is_by_row]:
            if len(part):
                whole.reshape(-1, n_rows)[:, rows] = part.reshape(-1, rows.stop - rows.start)


def gather_columns(X: Array, backend: Backend, features: Array) -> Array:
    if not isinstance(X, StoredRows) and array_module(X) is backend.xp:
        return backend.gather_columns(X, features)
    columns = X.columns(features.tolist()) if isinstance(X, StoredRows) else X.T[features]
    if not backend.is_gpu:
        return columns
    return backend.gather_columns(backend.upload(columns).T, np.arange(len(features)))


def gather_sums(X: Array, sums: WeightedSums, backend: Backend, numbers: Array) -> Array:
    """Of a table that is elsewhere, only the columns that these sums need are fetched."""
    chosen = WeightedSums(*(terms[numbers[0] : numbers[-1] + 1] for terms in sums))
    if isinstance(X, StoredRows) or array_module(X) is not backend.xp:
        terms = backend.download(chosen.term_feature)
        used = np.unique(terms[terms >= 0])
        X = (X.columns(used.tolist()) if isinstance(X, StoredRows) else X.T[used]).T
        places = np.where(terms >= 0, np.searchsorted(used, terms), -1).astype(np.int32)
        chosen = chosen._replace(term_feature=backend.upload(places))
    return backend.gather_columns(sum_columns(backend, X, chosen).T, np.arange(len(numbers)))


def encode(
    backend: Backend,
    data: Data,
    ranked: RankedColumns,
    sums: WeightedSums,
    binning: Binning,
    params: TreeParams,
) -> Codes:
    if isinstance(data.X, SparseRows):
        return encode_sparse(backend, data, binning)
    xp = backend.xp
    schema = data.schema
    X = data.X
    n_sums = len(sums.term_weight)
    n_rows = len(data.X)
    kind = np.array([feature.kind for feature in schema.features] + [NUMERIC] * n_sums, np.int8)
    n_values = np.array(
        [len(feature.levels) for feature in schema.features] + [0] * n_sums, np.int64
    )
    rank_start = np.full(len(kind), -1)
    if ranked.n_levels:
        features, level_start, n_codes = backend.download(
            (ranked.feature, ranked.level_start, ranked.n_codes)
        )
        n_values[features] = n_codes
        rank_start[features] = level_start[:-1]
    numeric = np.flatnonzero(kind == NUMERIC)

    own = numeric[: len(numeric) - n_sums]
    groups = numeric_bins(backend, data, own, partial(gather_columns, X), binning)
    groups += numeric_bins(backend, data, np.arange(n_sums), partial(gather_sums, X, sums), binning)
    parts = []
    if groups:
        counts, *edges = zip(*groups, strict=True)
        n_values[numeric] = np.concatenate(counts)
        parts = [
            parts_of[0] if len(parts_of) == 1 else xp.concatenate(parts_of) for parts_of in edges
        ]
    bin_start = xp.asarray(starts_of(np, n_values))
    bounds = parts
    if len(numeric) < len(kind):
        places = xp.arange(int(n_values.sum()))
        owner = xp.searchsorted(bin_start, places, side="right") - 1
        bounds = [(places - bin_start[owner]).astype(np.float64) for _ in range(2)]
        for bound, part in zip(bounds, parts, strict=False):
            bound[xp.asarray(kind == NUMERIC)[owner]] = part
    is_ranked = rank_start >= 0
    is_wide = n_values >= NARROW_CODES
    is_narrow = ~is_ranked & ~is_wide
    n_narrow = int(is_narrow.sum())
    # A row's codes lie together, padded so as not to straddle sectors of 32 bytes, unless the CPU
    # is going to tabulate them a feature at a time.
    by_row = backend.is_gpu or cuts_by_gain(params)
    padded = -(-n_narrow // 32) * 32 if n_narrow > 16 else 1 << (n_narrow - 1).bit_length()
    stride, step = (padded, 1) if by_row else (1, n_rows)
    offset = np.zeros(len(kind), np.int64)
    for is_stored, column_step in ((is_narrow, step), (is_wide, n_rows), (is_ranked, n_rows)):
        offset[is_stored] = np.arange(is_stored.sum()) * column_step
    codes = Codes(
        narrow=xp.zeros(n_rows * (stride if by_row else n_narrow), np.uint8),
        wide=xp.zeros(n_rows * int(is_wide.sum()), np.int32),
        narrow_stride=stride,
        offset=xp.asarray(offset),
        n_values=xp.asarray(n_values),
        kind=xp.asarray(kind),
        bin_start=bin_start,
        least=bounds[0],
        greatest=bounds[1],
        rank_start=xp.asarray(rank_start),
        n_sparse_rows=0,
    )
    fill_codes(backend, X, sums, codes)
    return codes
