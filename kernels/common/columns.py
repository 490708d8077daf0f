"""Read and write one feature's codes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..layout import NARROW_CODES, NO_LIMIT, Array, Codes, Search, Span
from ..runtime.binding import Slot
from .maths import count_below


@dataclass(frozen=True, eq=False)
class Store:
    """How a table's codes are kept."""

    is_sparse: bool
    is_plain: bool  # as in `Search`
    code_in: Callable[..., Any]


store: Store = Slot("store")  # type: ignore[assignment]


class Column(NamedTuple):
    """One feature's codes as one tree sees them."""

    narrow: Array
    wide: Array
    offset: Array  # uint64, of row 0 in either
    stride: Array  # uint32, of `narrow`
    missing: int  # the code of a missing value


def column_in(narrow: Array, start: int, stride: int, codes: Codes, feature: int) -> Column:
    offset = np.uint64(start + codes.offset[feature])
    return Column(narrow, codes.wide, offset, np.uint32(stride), codes.n_values[feature])


def plain_column(codes: Codes, feature: int) -> Column:
    return column_in(codes.narrow, 0, codes.narrow_stride, codes, feature)


def tree_column(search: Search, tree: int, feature: int) -> Column:
    """Levels read as their ranks, if the tree has ordered them."""
    codes = search.codes
    batch = search.batch
    if batch.ranked_size and codes.rank_start[feature] >= 0:
        return column_in(batch.ranked_codes, tree * batch.ranked_size, 1, codes, feature)
    return plain_column(codes, feature)


def narrow_place(column: Column, row: int) -> Array:
    return column.offset + np.uint64(np.uint32(row)) * np.uint64(column.stride)


def narrow_code(column: Column, row: int) -> Array:
    return np.uint32(column.narrow[narrow_place(column, row)])


def listed_rows(column: Column) -> tuple[int, int]:
    """Where a sparse column's rows lie in `wide`."""
    first: Any = np.int64(column.offset) + 2
    return first, first + column.wide[column.offset]


def sparse_code(column: Column, row: int) -> Array:
    first, end = listed_rows(column)
    place = count_below(column.wide, first, end, row)
    is_listed = place < end and column.wide[place] == row
    return np.int64(column.wide[place + end - first if is_listed else first - 1])


def unlisted_around(column: Column, row: int) -> Span:
    """The run of rows that a sparse column does not list, up to this one or beyond."""
    first, end = listed_rows(column)
    place = count_below(column.wide, first, end, row)
    before: Any = np.int64(column.wide[place - 1] if place > first else -1)
    return Span(before + 1, np.int64(column.wide[place] if place < end else NO_LIMIT))  # type: ignore[arg-type]


def code_in(column: Column, row: int) -> Array:
    return store.code_in(column, row)


def dense_code(column: Column, row: int) -> Array:
    if column.missing < NARROW_CODES:
        return np.int64(narrow_code(column, row))
    return np.int64(column.wide[column.offset + np.uint64(row)])


def store_code(column: Column, row: int, value: float, n_below: int) -> None:
    """`n_below` bins end below the value. A row of no weight may lie beyond the last bin."""
    code = column.missing if math.isnan(value) else max(0, min(n_below, column.missing - 1))
    if column.missing < NARROW_CODES:
        column.narrow[narrow_place(column, row)] = code
    else:
        column.wide[column.offset + np.uint64(row)] = code
