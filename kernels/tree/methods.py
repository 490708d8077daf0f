"""Choose how each feature is searched, once for all trees of a fit."""

from typing import NamedTuple

import numpy as np

from ..backend import Backend
from ..layout import BY_BYTES, BY_TABLE, LEARNED_SIDE, NARROW_CODES, Array, Codes, TreeParams
from ..missing.choices import missing_rule_of
from ..splitters.choices import cuts_by_gain, splitter_of
from .features import groups_levels

MAX_ROWS_A_CODE = 16  # on the CPU, a histogram of fewer codes than that is quicker than a list
MAX_UNDRAWN = 8  # features for each drawn one; beyond that, the CPU sorts a node when it must


class Methods(NamedTuple):
    method: Array  # as in `Search`
    order: Array  # (listed features, rows) int64: code << 32 | row, ascending
    n_by_bytes: int
    max_codes: int  # of any feature, the missing value's included
    max_unlisted_codes: int
    max_grouped_codes: int
    usual_byte_codes: int
    is_detailed: bool  # as in `Trees`


def sorted_rows(backend: Backend, codes: Codes, offsets: Array, n_rows: int) -> Array:
    xp = backend.xp
    order = xp.empty((len(offsets), n_rows), np.int64)

    def sort_list(_: Backend, number: int) -> None:
        keys = order[number]
        keys[:] = codes.wide[offsets[number] : offsets[number] + n_rows]
        keys <<= 32
        keys |= xp.arange(n_rows)
        keys.sort()

    list(backend.map(sort_list, range(len(offsets))))
    return order


def choose_methods(
    backend: Backend, codes: Codes, params: TreeParams, complete: Array, n_rows: int
) -> Methods:
    """`complete` tells, on the host, which of the table's own columns have no gaps."""
    n_values, kind, offset = backend.download((codes.n_values, codes.kind, codes.offset))
    n_codes = n_values + 1
    is_dense = not codes.n_sparse_rows
    is_grouped = groups_levels(params, kind, splitter_of(params).groups_numbers)
    by_bytes = (n_codes <= NARROW_CODES) & ~is_grouped & (is_dense and cuts_by_gain(params))
    if missing_rule_of(params).sets_aside and backend.is_gpu:
        by_bytes &= complete
    is_listed = (n_codes > NARROW_CODES) & is_dense
    if not backend.is_gpu:
        is_listed &= n_codes * MAX_ROWS_A_CODE > n_rows
        is_listed &= params.n_drawn * MAX_UNDRAWN >= len(kind)
    method = np.where(is_listed, np.cumsum(is_listed) - 1, np.where(by_bytes, BY_BYTES, BY_TABLE))
    has_plain_cuts = cuts_by_gain(params) and params.missing == LEARNED_SIDE
    return Methods(
        method=backend.xp.asarray(method.astype(np.int32)),
        order=sorted_rows(backend, codes, offset[is_listed].tolist(), n_rows),
        n_by_bytes=int(by_bytes.sum()),
        max_codes=int(n_codes.max()),
        max_unlisted_codes=int(n_codes[~is_listed].max(initial=0)),
        max_grouped_codes=int(n_codes[is_grouped].max(initial=0)),
        usual_byte_codes=int(n_codes[by_bytes].sum() // max(by_bytes.sum(), 1)),
        is_detailed=bool(is_grouped.any()) or not has_plain_cuts,
    )
