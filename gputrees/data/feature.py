"""What a model knows of one column, and how it reads that column again."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..device import array_module
from ..kernels.layout import NUMERIC, Array
from .columns import (
    EXACT_INTEGERS,
    Column,
    Level,
    Levels,
    Numbers,
    as_levels,
    as_numbers,
    measure_in,
    plain_level,
    spread_levels,
)
from .spelling import AS_TYPED, Spelling
from .texts import parsed_as
from .times import ACCEPTED, ALL_DATES, ALL_TIMES, NO_DATES, NUMBERS, ZONED_DATES


class UnknownLevels(NamedTuple):
    """The rows whose level a model does not know."""

    is_unknown: Array  # (rows,) bool
    column: Levels


def has_values(column: Column) -> bool:
    if isinstance(column, Numbers):
        return not array_module(column.values).isnan(column.values).all()
    return bool((column.codes >= 0).any())


def is_long(level: Level) -> bool:
    """Whether float64 may round it."""
    return isinstance(level, int) and abs(level) > EXACT_INTEGERS


@dataclass(frozen=True)
class Feature:
    name: str
    kind: int = NUMERIC
    levels: tuple[Level, ...] = ()
    measure: str = NUMBERS  # for levels too, if they are times
    spelling: Spelling = field(default=AS_TYPED, compare=False)

    @property
    def is_date(self) -> bool:
        return self.kind == NUMERIC and self.measure in ALL_DATES

    @property
    def is_time(self) -> bool:
        """Whether its thresholds are microseconds."""
        return self.kind == NUMERIC and self.measure in ALL_TIMES

    @cached_property
    def marked_numbers(self) -> list[float]:
        """Those that stand for a missing value."""
        return [] if self.kind != NUMERIC or self.is_time else self.spelling.marked_numbers

    @cached_property
    def has_text(self) -> bool:
        return any(isinstance(level, str) for level in self.levels)

    @cached_property
    def has_long_levels(self) -> bool:
        return any(map(is_long, self.levels))

    @cached_property
    def _level_places(self) -> dict[Level, int]:
        return {level: place for place, level in enumerate(self.levels)}

    def read(self, column: Column) -> tuple[Array, UnknownLevels | None]:
        """The column as floats: a level as its number, and NaN if it is missing or unknown."""
        if self.kind == NUMERIC:
            values = self._read_numbers(column)
            for mark in self.marked_numbers:
                values = array_module(values).where(
                    values == values.dtype.type(mark), np.nan, values
                )
            return values, None
        if not self.levels:
            cells = column.codes if isinstance(column, Levels) else column.values
            return array_module(cells).full(len(cells), np.nan), None
        column = self._as_levels(column)
        given = [plain_level(level) for level in column.levels]
        kinds = {isinstance(level, str) for level in given}
        is_other_type = kinds.isdisjoint(isinstance(level, str) for level in self.levels)
        if is_other_type and has_values(column):
            raise ValueError(
                f"Column {self.name!r} had levels like {self.levels[0]!r} in training, but now has "
                f"values like {given[0]!r}. Convert it to the type it had."
            )
        places = np.array([self._level_places.get(level, np.nan) for level in given])
        values = spread_levels(column, places)
        if not np.isnan(places).any():
            return values, None
        is_unknown = array_module(values).isnan(values) & (column.codes >= 0)
        return values, UnknownLevels(is_unknown, column)

    def as_given(self, values: Array) -> Array:
        """What `read` made these floats of: numbers, times, or levels with None for missing."""
        if self.kind != NUMERIC:
            levels = np.array([*self.levels, None], object)
            return levels[np.nan_to_num(values, nan=-1).astype(np.int64)]
        if not self.is_time:
            return values
        return values.astype("datetime64[us]" if self.is_date else "timedelta64[us]")

    def _require_measure(self, column: Column) -> None:
        measure = measure_in(column)
        if measure in ACCEPTED[self.measure] or not has_values(column):
            return
        change = f"Column {self.name!r} held {self.measure} in training, but now holds {measure}."
        if measure in ALL_DATES and self.measure in ALL_DATES:
            zone = "their zone" if self.measure == ZONED_DATES else "None"
            raise ValueError(f"{change} Convert it, as with pandas' dt.tz_localize({zone}).")
        raise ValueError(f"{change} Convert it to the type it had.")

    def _as_levels(self, column: Column) -> Levels:
        """The first release rounded integers to floats, and knew times only by their text."""
        name = f"column {self.name!r}"
        is_of_first_release = self.measure == NO_DATES
        if isinstance(column, Levels):
            return column
        if self.has_text and column.as_given:
            return column.as_given()
        if is_of_first_release:
            return as_levels(Numbers(column.values), name)
        self._require_measure(column)
        if (
            self.has_long_levels
            and not column.as_given
            and (abs(column.values) >= EXACT_INTEGERS).any()
        ):
            raise ValueError(
                f"Column {self.name!r} had integers of 16 digits or more as levels, but now holds "
                "floats, which round them. Read it as integers, such as pandas' Int64."
            )
        return as_levels(column, name)

    def _read_numbers(self, column: Column) -> Array:
        if isinstance(column, Levels):
            column = as_numbers(column, f"column {self.name!r}")
        if isinstance(column, Levels):
            if any(isinstance(plain_level(level), str) for level in column.levels):
                column = parsed_as(column, self.measure, self.name)
            else:
                column = Numbers(spread_levels(column, np.array(column.levels, np.float64)))
        self._require_measure(column)
        return column.values
