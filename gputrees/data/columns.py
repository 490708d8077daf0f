"""One column of a user's table, as numbers or as levels."""

import math
import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow.compute as pc

from ..device import array_module, is_on_gpu, to_host, widened
from ..kernels.layout import Array
from .times import DATES, DURATIONS, NUMBERS, ZONED_DATES, measure_of, ticks_of, ticks_of_objects

Level = str | int | float | bool
MAX_LEVELS = 2**24  # a level's number must be exact in float32
EXACT_INTEGERS = 2**53  # float64 holds every integer up to this


@dataclass(frozen=True)
class Numbers:
    values: Array  # floats, NaN where missing; dates, times and durations in microseconds
    measure: str = NUMBERS
    as_given: Callable[[], "Levels"] | None = None  # the integers or objects behind them


@dataclass(frozen=True)
class Levels:
    codes: Array  # places in `levels`, -1 where missing
    levels: tuple[Any, ...]
    is_declared: bool = False
    is_ordered: bool = False
    is_categorical: bool = False  # by its dtype


Column = Numbers | Levels


def is_missing(value: Any) -> bool:
    is_itself = value == value  # NaN and NaT say no, and pandas' NA says NA
    return value is None or not (isinstance(is_itself, bool | np.bool_) and is_itself)


def is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real | Decimal) and not isinstance(
        value, bool | np.timedelta64
    )


def plain_level(value: Any) -> Level:
    """A level that a model file can hold. Intervals, dates and the like go by their text."""
    if isinstance(value, np.number | np.bool_ | np.str_) and not isinstance(value, np.timedelta64):
        return value.item()
    return value if isinstance(value, str | int | float) else str(value)


def sort_levels(levels: list[Any]) -> list[Any]:
    try:
        return sorted(levels)
    except TypeError:  # text among numbers
        return sorted(levels, key=lambda level: (type(level).__name__, str(level)))


def check_levels(count: int, name: str) -> None:
    if count > MAX_LEVELS:
        raise ValueError(
            f"There are {count:,} levels in {name}, over the limit of {MAX_LEVELS:,}. "
            "Drop it, or group its levels."
        )


def distinct_numbers(values: Array, is_known: Array, name: str) -> Levels:
    """Whole numbers become integers, with every digit that `values` has."""
    xp = array_module(values)
    ordered = xp.sort(values[is_known])
    is_new = xp.ones(len(ordered), np.bool_)
    is_new[1:] = ordered[1:] != ordered[:-1]
    distinct = ordered[is_new]
    check_levels(len(distinct), name)
    codes = xp.where(is_known, xp.searchsorted(distinct, values), -1)
    return Levels(
        codes,
        tuple(value if value % 1 != 0 else int(value) for value in to_host(distinct).tolist()),
    )


def factorize(
    values: Sequence[Any],
    name: str,
    declared: Sequence[Any] | None = None,
    is_ordered: bool = False,
) -> Levels:
    try:
        places = dict.fromkeys(values, -1)
    except TypeError as error:
        raise TypeError(
            f"Each cell in {name} of this argument must be a string, a number, a date or missing "
            f"({error}). Flatten that column or drop it."
        ) from None
    check_levels(len(places), name)
    present = [value for value in places if type(value) is str or not is_missing(value)]
    levels = sort_levels(present) if declared is None else list(declared)
    places.update((level, place) for place, level in enumerate(levels))
    codes = np.fromiter(map(places.__getitem__, values), np.int64, len(values))
    return Levels(codes, tuple(levels), declared is not None, is_ordered, declared is not None)


def spread_levels(column: Levels, per_level: Array) -> Array:
    """Each row's entry of `per_level`, or NaN."""
    return array_module(column.codes).asarray(np.append(per_level, np.nan))[column.codes]


def from_objects(values: Sequence[Any], name: str) -> Column:
    column = factorize(values, name)
    levels = column.levels
    if all(map(is_number, levels)):
        per_level = np.array(levels, np.float64)
        is_exact = not (abs(per_level) >= EXACT_INTEGERS).any()
        return Numbers(
            spread_levels(column, per_level), as_given=None if is_exact else lambda: column
        )
    measures = {measure_of(level) for level in levels}
    if measures == {DATES, ZONED_DATES}:
        raise ValueError(f"Only some dates in {name} have a time zone. Give all one, or none.")
    if len(measures) == 1 and (measure := measures.pop()) != NUMBERS:
        ticks = spread_levels(column, ticks_of_objects(levels, measure))
        return Numbers(ticks, measure, lambda: column)
    return column


def as_floats(array: Array, name: str) -> Array:
    """float32 stays as it is, and nothing wider is rounded to it."""
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} is {array.dtype}. Pass its parts.")
    return array if array.dtype in (np.float32, np.float64) else array.astype(np.float64)


def from_array(array: Array, name: str) -> Column:
    if array.dtype.kind == "b":
        return Levels(array.astype(np.int64), (False, True))
    if array.dtype.kind in "mM":
        return Numbers(ticks_of(array), DATES if array.dtype.kind == "M" else DURATIONS)
    if array.dtype.kind in "iu":
        return Numbers(
            as_floats(array, name), as_given=lambda: distinct_numbers(array, array == array, name)
        )
    if array.dtype.kind in "fc":
        floats = as_floats(array, name)
        return Numbers(widened(floats) if is_on_gpu(floats) else floats)
    return from_objects(array.tolist(), name)


def from_categories(series: nw.Series[Any], name: str) -> Levels:
    """pandas' own, or an Arrow dictionary in a pandas frame."""
    native = series.to_native()
    if not hasattr(native.dtype, "categories"):
        native = native.array.__arrow_array__().to_pandas()
    check_levels(len(native.cat.categories), name)
    codes = np.asarray(native.cat.codes, np.int64)
    return Levels(
        codes, tuple(native.cat.categories.to_list()), True, bool(native.cat.ordered), True
    )


def is_held_in_arrow(series: nw.Series[Any]) -> bool:
    if series.implementation.is_pandas():
        return getattr(series.to_native().dtype, "storage", None) == "pyarrow"
    return series.implementation.is_pyarrow() or series.implementation.is_polars()


def from_arrow_text(series: nw.Series[Any], name: str) -> Column:
    """Only the distinct cells become Python objects."""
    cells: Any = series.to_native() if series.implementation.is_pyarrow() else series.to_arrow()
    cells = cells.cast("large_string")  # Arrow cannot look views up
    distinct = cells.unique()
    column = from_objects(distinct.to_pylist(), name)
    places = pc.index_in(cells, distinct).to_numpy()
    if isinstance(column, Numbers):  # it has only gaps
        return Numbers(column.values[places])
    return replace(column, codes=column.codes[places])


def from_series(series: nw.Series[Any], name: str) -> Column:
    dtype = series.dtype
    if dtype.is_numeric() and dtype not in (nw.Decimal, nw.Int128, nw.UInt128):
        exact = series if dtype == nw.Float32 else series.cast(nw.Float64)

        def integers() -> Levels:
            is_known = ~series.is_null().to_numpy()
            return distinct_numbers(series.fill_null(0).to_numpy(), is_known, name)

        as_given = integers if dtype.is_integer() else None
        return Numbers(as_floats(exact.to_numpy(), name), as_given=as_given)
    if dtype == nw.Datetime and dtype.time_zone:  # type: ignore[attr-defined]
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return Numbers(ticks_of(series.to_numpy()), ZONED_DATES)
    if dtype in (nw.Datetime, nw.Date, nw.Duration):
        return from_array(series.to_numpy(), name)
    if series.implementation.is_pandas() and dtype in (nw.Categorical, nw.Enum):
        return from_categories(series, name)
    if isinstance(dtype, nw.Enum):
        return factorize(series.to_list(), name, dtype.categories, is_ordered=True)
    if dtype == nw.Categorical and series.implementation.is_pandas_like():
        declared = series.cat.get_categories().to_list()
        return factorize(series.to_list(), name, declared, nw.is_ordered_categorical(series))
    if dtype == nw.String and is_held_in_arrow(series):
        return from_arrow_text(series, name)
    column = from_objects(series.to_list(), name)
    if dtype == nw.Categorical and isinstance(column, Levels):
        return replace(column, is_categorical=True)
    return column


def as_numbers(column: Levels, name: str) -> Column:
    """Categories of numbers or times as those; anything else stays as it is."""
    per_level = from_objects(column.levels, name)
    if isinstance(per_level, Levels):
        return column
    return Numbers(spread_levels(column, per_level.values), per_level.measure)


def as_levels(column: Column, name: str) -> Levels:
    """Take each distinct number, or each time's microseconds, as a level."""
    if isinstance(column, Levels):
        return column
    if column.as_given and column.measure == NUMBERS:
        given = column.as_given()
        return replace(given, levels=tuple(map(number_level, given.levels)))
    return distinct_numbers(column.values, ~array_module(column.values).isnan(column.values), name)


def number_level(number: Any) -> int | float:
    return int(number) if abs(number) < math.inf and number == int(number) else float(number)


def measure_in(column: Column) -> str:
    if isinstance(column, Numbers):
        return column.measure
    return measure_of(column.levels[0]) if column.levels else NUMBERS
