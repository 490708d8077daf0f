"""Dates, times of day and durations of every library, as microseconds."""

import datetime
from typing import Any

import numpy as np
import pandas as pd

from ..kernels.layout import Array

# What a column's values measure. These words stand in model files and in messages.
NUMBERS = "numbers"
DATES = "dates"
ZONED_DATES = "dates with a time zone"
DURATIONS = "durations"
TIMES = "times of day"
# All that the first release remembered of a column.
NO_DATES = "numbers or durations"
SOME_DATES = "dates with or without a time zone"
ACCEPTED = {
    **{measure: (measure,) for measure in (NUMBERS, DATES, ZONED_DATES, DURATIONS, TIMES)},
    NO_DATES: (NUMBERS, DURATIONS),
    SOME_DATES: (DATES, ZONED_DATES),
}
ALL_DATES = (DATES, ZONED_DATES, SOME_DATES)
ALL_TIMES = (*ALL_DATES, DURATIONS, TIMES)


def measure_of(value: Any) -> str:
    if type(value) is str:  # a column may have millions
        return NUMBERS
    if isinstance(value, datetime.date | np.datetime64 | pd.Period):
        return ZONED_DATES if getattr(value, "tzinfo", None) else DATES
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return DURATIONS
    return TIMES if isinstance(value, datetime.time) else NUMBERS


def ticks_of(times: Array) -> Array:
    """Of a datetime64 or timedelta64 array; NaN where missing."""
    unit = "datetime64[us]" if times.dtype.kind == "M" else "timedelta64[us]"
    return np.where(np.isnat(times), np.nan, times.astype(unit).astype(np.int64))


def plain_time(value: Any) -> Any:
    """A date in UTC, a period as its start, and a time of day as the time since midnight."""
    if isinstance(value, pd.Period):
        return value.start_time
    if isinstance(value, datetime.time):
        day = datetime.datetime(2000, 1, 1)
        return plain_time(datetime.datetime.combine(day, value)) - day
    if getattr(value, "tzinfo", None):
        return value.astimezone(datetime.UTC).replace(tzinfo=None)
    return value


def ticks_of_objects(values: tuple[Any, ...], measure: str) -> Array:
    unit = "datetime64[us]" if measure in ALL_DATES else "timedelta64[us]"
    return ticks_of(np.array([plain_time(value) for value in values], unit))


def time_text(tick: int, measure: str) -> str:
    if measure in ALL_DATES:
        text = str(np.datetime_as_string(np.datetime64(tick, "us"), unit="auto"))
        return text + " UTC" * (measure == ZONED_DATES)
    text = str(datetime.timedelta(microseconds=abs(tick)))
    return "-" * (tick < 0) + (text.zfill(15 if "." in text else 8) if measure == TIMES else text)
