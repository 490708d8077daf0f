"""What a model knows of its columns, and how it turns a table into one matrix of floats."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..device import array_module, is_on_gpu, move_to, to_host
from ..kernels.layout import NOMINAL, NUMERIC, ORDINAL, Array
from .columns import Column, Numbers, as_floats, as_levels, measure_in, plain_level
from .doubts import suggest
from .feature import Feature, UnknownLevels
from .source import Source
from .sparse import SparseRows
from .spelling import Spelling
from .texts import typed

MAX_ROWS = 2**31 - 1
MAX_COLUMNS = 1_000_000
CHECKED_CELLS = 1 << 22

__all__ = ["Feature", "Schema"]  # pickles of version 1 look for both here

OnUnknown = Callable[[int, UnknownLevels], None]  # hears of a column's unknown levels


def refuse_infinity(name: str, row: int) -> None:
    raise ValueError(
        f"Column {name!r} has an infinite value in row {row}. "
        "Replace infinity with a finite number, or with NaN to treat it as missing."
    )


@dataclass(frozen=True)
class Schema:
    features: tuple[Feature, ...]
    is_from_frame: bool = False
    has_names: bool = False
    gaps: frozenset[int] | None = None  # the columns that had missing values; None if unknown

    @cached_property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @cached_property
    def is_numeric(self) -> bool:
        return all(feature.kind == NUMERIC for feature in self.features)

    @cached_property
    def kinds(self) -> Array:
        return np.array([feature.kind for feature in self.features], np.int8)

    @cached_property
    def _takes_any_numbers(self) -> bool:
        return self.is_numeric and not any(feature.is_time for feature in self.features)

    @cached_property
    def _has_marks(self) -> bool:
        return any(feature.marked_numbers for feature in self.features)

    def complete_columns(self) -> Array:
        complete = np.full(len(self.features), self.gaps is not None)
        complete[list(self.gaps or ())] = False
        return complete

    def had_gaps(self, index: int) -> bool:
        return self.gaps is None or index in self.gaps

    def places_in(self, source: Source, owner: str) -> Sequence[int]:
        """Where each of the model's columns is: by name in a frame, otherwise by position."""
        n_columns = source.shape[1]
        if self.is_from_frame and source.labels is not None:
            places = {source.name(index): index for index in range(n_columns)}
            lost = [name for name in self.names if name not in places]
            if not lost:
                return [places[name] for name in self.names]
            if self.has_names and source.has_names:
                raise ValueError(
                    f"X lacks columns that the model was fitted on: {lost[:10]}. Add them, with "
                    f"missing values if need be.{suggest(lost[0], set(places) - set(self.names))}"
                )
        if n_columns != len(self.features):
            raise ValueError(
                f"X has {n_columns} features, but {owner} is expecting {len(self.features)} "
                "features as input. Pass the columns that it was fitted on, in the same order."
            )
        return range(n_columns)

    def read(self, source: Source, owner: str, on_unknown: OnUnknown | None = None) -> Array:
        places = self.places_in(source, owner)
        if source.is_sparse:
            if not self._takes_any_numbers:
                raise ValueError("X is sparse, but the model has levels or times. Pass a dense X.")
            matrix: Array = SparseRows.of(source.table)
        elif source.is_numeric_array and self._takes_any_numbers and not self._has_marks:
            matrix = as_floats(source.table, "X")
        else:
            matrix = self.join([source.column(place) for place in places], on_unknown)
        self.find_gaps(matrix)
        return matrix

    def join(self, columns: list[Column], on_unknown: OnUnknown | None = None) -> Array:
        read = []
        for index, (feature, column) in enumerate(zip(self.features, columns, strict=True)):
            values, unknown = feature.read(column)
            read.append(values)
            if unknown and on_unknown:
                on_unknown(index, unknown)
        return array_module(read[0]).stack(read).T

    def find_gaps(self, matrix: Array, first_row: int = 0) -> frozenset[int]:
        """The columns with missing values. An infinite value is refused."""
        if isinstance(matrix, SparseRows):
            cells = matrix.matrix.tocoo()
            for place in np.flatnonzero(np.isinf(cells.data)):
                refuse_infinity(self.names[cells.col[place]], cells.row[place])
            return frozenset(cells.col[np.isnan(cells.data)].tolist())
        xp = array_module(matrix)
        step = max(1, CHECKED_CELLS * (64 if is_on_gpu(matrix) else 1) // matrix.shape[1])
        gaps: set[int] = set()
        for first in range(0, len(matrix), step):
            part = matrix[first : first + step]
            is_finite = xp.isfinite(part)
            if is_finite.all():
                continue
            if (is_infinite := xp.isinf(part)).any():
                row, column = to_host(xp.argwhere(is_infinite))[0]
                refuse_infinity(self.names[column], first_row + first + row)
            gaps.update(np.flatnonzero(~to_host(is_finite.all(axis=0))).tolist())
        return frozenset(gaps)


def check_size(source: Source) -> None:
    n_rows, n_columns = shape = source.shape
    for count, what, most in ((n_rows, "sample", MAX_ROWS), (n_columns, "feature", MAX_COLUMNS)):
        if count == 0:
            raise ValueError(
                f"X has 0 {what}(s) (shape={shape}) while a minimum of 1 is required. "
                "Pass a table with rows and columns."
            )
        if count > most:
            raise ValueError(f"X has {count:,} {what}s, over the limit of {most:,}. Use fewer.")


def chosen_columns(source: Source, chosen: Any) -> frozenset[int]:
    """The columns that `categorical_features` names, by name, position or mask."""
    if chosen is None or isinstance(chosen, str):
        return frozenset()
    n_columns = source.shape[1]
    items = [plain_level(item) for item in chosen]
    if len(items) == n_columns and all(isinstance(item, bool) for item in items):
        return frozenset(index for index, item in enumerate(items) if item)
    places: dict[Any, int] = {source.name(index): index for index in range(n_columns)}
    for item in items:
        if type(item) is int and -n_columns <= item < n_columns:
            places[item] = item % n_columns
        elif not isinstance(item, str) or item not in places:
            raise ValueError(
                f"categorical_features has {item!r}, which is neither a column name of X nor a "
                f"position from 0 to {n_columns - 1}.{suggest(str(item), map(str, places))}"
            )
    return frozenset(places[item] for item in items)


def describe_column(name: str, column: Column, is_used: Array, keeps_unused: bool) -> Feature:
    if isinstance(column, Numbers):
        return Feature(name)
    levels = column.levels
    if not (column.is_ordered or (column.is_declared and keeps_unused)):
        xp = array_module(column.codes)
        used = column.codes if is_used is None else column.codes[move_to(xp, is_used)]
        levels = tuple(levels[code] for code in to_host(xp.unique(used)).tolist() if code >= 0)
    plain = tuple(dict.fromkeys(map(plain_level, levels)))
    return Feature(name, ORDINAL if column.is_ordered else NOMINAL, plain)


def learn_feature(
    name: str, given: Column, is_chosen: bool, is_used: Array, keeps_unused: bool
) -> tuple[Feature, Column]:
    """And the column, with numbers or dates in place of their text."""
    column = given if is_chosen else typed(given, name)
    described = as_levels(column, f"column {name!r}") if is_chosen else column
    feature = describe_column(name, described, is_used, keeps_unused)
    spelling = Spelling(is_text=column is not given)
    return replace(feature, measure=measure_in(column), spelling=spelling), column


def learn_schema(
    source: Source, chosen: frozenset[int], is_used: Array = None, keeps_unused: bool = False
) -> tuple[Schema, Array]:
    """The schema of a training table, and its matrix. Only rows that are used declare levels."""
    indices = range(source.shape[1])
    if source.is_sparse and chosen:
        raise ValueError("categorical_features needs a dense X. Pass the levels before encoding.")
    if source.is_sparse or (source.is_numeric_array and not chosen):
        schema = Schema(tuple(Feature(source.name(index)) for index in indices))
        matrix = SparseRows.of(source.table) if source.is_sparse else as_floats(source.table, "X")
        return replace(schema, gaps=schema.find_gaps(matrix)), matrix
    learned = (
        learn_feature(source.name(i), source.column(i), i in chosen, is_used, keeps_unused)
        for i in indices
    )
    features, columns = zip(*learned, strict=True)
    schema = Schema(features, source.labels is not None, source.has_names)
    matrix = schema.join(list(columns))
    return replace(schema, gaps=schema.find_gaps(matrix)), matrix
