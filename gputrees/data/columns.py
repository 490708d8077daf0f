"""One column of a user's table, as numbers or as levels."""

import datetime
import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from ..device import array_module, to_host
from ..kernels.layout import Array

Level = str | int | float | bool


@dataclass(frozen=True)
class Numbers:
    values: Array  # floats, NaN where missing; dates and durations in microseconds
    is_date: bool = False


@dataclass(frozen=True)
class Levels:
    codes: Array  # places in `levels`, -1 where missing
    levels: tuple[Any, ...]
    is_declared: bool = False
    is_ordered: bool = False


Column = Numbers | Levels


def is_missing(value: Any) -> bool:
    is_itself = value == value  # NaN and NaT say no, and pandas' NA says NA
    return value is None or not (isinstance(is_itself, bool | np.bool_) and is_itself)


def is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real | Decimal) and not isinstance(value, bool)


def plain_level(value: Any) -> Level:
    """A level that a model file can hold. Intervals, dates and the like go by their text."""
    value = value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
    return value if isinstance(value, str | int | float) else str(value)


def sort_levels(levels: list[Any]) -> list[Any]:
    try:
        return sorted(levels)
    except TypeError:  # text among numbers
        return sorted(levels, key=lambda level: (type(level).__name__, str(level)))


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
    present = [value for value in places if not is_missing(value)]
    levels = sort_levels(present) if declared is None else list(declared)
    places.update((level, place) for place, level in enumerate(levels))
    codes = np.fromiter(map(places.__getitem__, values), np.int64, len(values))
    return Levels(codes, tuple(levels), declared is not None, is_ordered)


def from_times(times: Array) -> Numbers:
    is_date = times.dtype.kind == "M"
    ticks = times.astype("datetime64[us]" if is_date else "timedelta64[us]").astype(np.int64)
    return Numbers(np.where(np.isnat(times), np.nan, ticks), is_date)


def as_utc(moment: Any) -> Any:
    if getattr(moment, "tzinfo", None):
        return moment.astimezone(datetime.UTC).replace(tzinfo=None)
    return moment


def spread_levels(column: Levels, per_level: Array) -> Array:
    """Each row's entry of `per_level`, or NaN."""
    return array_module(column.codes).asarray(np.append(per_level, np.nan))[column.codes]


def from_objects(values: Sequence[Any], name: str) -> Column:
    column = factorize(values, name)
    levels = column.levels
    if all(map(is_number, levels)):
        return Numbers(spread_levels(column, np.array(levels, np.float64)))
    if all(isinstance(level, datetime.date | np.datetime64) for level in levels):
        moments = from_times(np.array([as_utc(level) for level in levels], "datetime64[us]"))
        return Numbers(spread_levels(column, moments.values), is_date=True)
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
        return from_times(array)
    if array.dtype.kind in "iufc":
        return Numbers(as_floats(array, name))
    return from_objects(array.tolist(), name)


def from_series(series: nw.Series[Any], name: str) -> Column:
    dtype = series.dtype
    if dtype.is_numeric():
        exact = series if dtype == nw.Float32 else series.cast(nw.Float64)
        return Numbers(as_floats(exact.to_numpy(), name))
    if dtype == nw.Datetime and dtype.time_zone:  # type: ignore[attr-defined]
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if dtype in (nw.Datetime, nw.Date, nw.Duration):
        return from_array(series.to_numpy(), name)
    if isinstance(dtype, nw.Enum):
        return factorize(series.to_list(), name, dtype.categories, is_ordered=True)
    if dtype == nw.Categorical and series.implementation.is_pandas_like():
        declared = series.cat.get_categories().to_list()
        return factorize(series.to_list(), name, declared, nw.is_ordered_categorical(series))
    return from_objects(series.to_list(), name)


def as_levels(column: Column) -> Levels:
    """Take each distinct number as a level."""
    if isinstance(column, Levels):
        return column
    xp, values = array_module(column.values), column.values
    is_known = ~xp.isnan(values)
    distinct = xp.unique(values[is_known])
    codes = xp.where(is_known, xp.searchsorted(distinct, values), -1)
    listed = to_host(distinct).tolist()
    return Levels(codes, tuple(int(value) if value.is_integer() else value for value in listed))
