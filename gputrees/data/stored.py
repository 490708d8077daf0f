"""The matrix of floats of a table that stays in its store."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..kernels.backend import Backend, starts_of
from ..kernels.cpu.backend import CpuBackend
from ..kernels.layout import Array
from .columns import Column
from .schema import OnUnknown, Schema, learn_feature, refuse_infinity
from .source import Source, open_source
from .stores import READ_CELLS, Own, Store, shown


def each_column(store: Store, places: Sequence[int], title: str = "") -> Iterator[Column]:
    step = max(1, READ_CELLS // max(store.n_rows, 1))

    def read() -> Iterator[Column]:
        for first in range(0, len(places), step):
            group = open_source(store.read([store.names[i] for i in places[first : first + step]]))
            yield from map(group.column, range(group.shape[1]))

    return shown(read(), title, len(places), "column") if title else read()


def on_matrix(
    reading: tuple[Schema, Any, Callable[..., Any]],
    backend: Backend,
    frame: Any,
    first: int,
    is_kept: Array,
    *own: Any,
) -> Any:
    schema, dtype, task = reading
    source = open_source(frame)
    matrix = schema.join(list(map(source.column, range(source.shape[1]))))
    schema.find_gaps(matrix, first)
    matrix = matrix if is_kept is None else matrix[is_kept]
    return task(backend, np.ascontiguousarray(matrix, dtype or matrix.dtype), *own)


@dataclass(frozen=True)
class StoredRows:
    """Stands in for the matrix. The store has the schema's columns, in its order."""

    store: Store
    schema: Schema
    dtype: Any = None  # of every batch; None lets each have its own
    is_kept: Array = None  # (the store's rows,) bool; None for all

    @cached_property
    def kept_before(self) -> Array:
        return starts_of(np, self.is_kept)

    def __len__(self) -> int:
        return self.store.n_rows if self.is_kept is None else int(self.kept_before[-1])

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.schema.features)

    @property
    def size(self) -> int:
        return len(self) * len(self.schema.features)

    def columns(self, indices: Sequence[int]) -> Array:
        """(those columns, rows)"""
        pairs = zip(indices, each_column(self.store, indices), strict=True)
        read = [self.schema.features[index].read(column)[0] for index, column in pairs]
        stacked = np.stack(read, dtype=self.dtype, casting="unsafe")
        return stacked if self.is_kept is None else stacked[:, self.is_kept]

    def map(
        self, backend: Backend, task: Callable[..., Any], own: Own = lambda _: ()
    ) -> Iterator[tuple[slice, Any]]:
        """`task(backend, matrix, *own(rows))` for each batch. It may be sent to where that lies."""

        def kept(rows: slice) -> slice:
            if self.is_kept is None:
                return rows
            return slice(int(self.kept_before[rows.start]), int(self.kept_before[rows.stop]))

        def arguments(rows: slice) -> tuple[Any, ...]:
            return None if self.is_kept is None else self.is_kept[rows], *own(kept(rows))

        reading = partial(on_matrix, (self.schema, self.dtype, task))
        for rows, result in self.store.map(backend, reading, arguments):
            yield kept(rows), result

    def batches(self) -> Iterator[tuple[slice, Array]]:
        return self.map(CpuBackend(), lambda _, matrix: matrix)

    def toarray(self) -> Array:
        whole = np.empty(self.shape, self.dtype or np.float64)
        for rows, matrix in self.batches():
            whole[rows] = matrix
        return whole

    def __getitem__(self, index: Any) -> Array:
        """One column, or ascending rows of a slice of the columns."""
        rows, columns = index if isinstance(index, tuple) else (index, slice(None))
        if not isinstance(columns, slice):
            return self.columns([columns])[0, rows]
        is_taken = np.zeros(len(self), np.bool_)
        is_taken[rows] = True
        indices = range(self.shape[1])[columns]
        if self.store.is_columnar:
            step = max(1, READ_CELLS // len(self))
            groups = (indices[first : first + step] for first in range(0, len(indices), step))
            return np.concatenate([self.columns(group)[:, is_taken] for group in groups]).T
        store = self.store.only(self.store.names[index] for index in indices)
        schema = Schema(tuple(self.schema.features[index] for index in indices))
        picked = replace(self, store=store, schema=schema).map(
            CpuBackend(), lambda _, matrix, own: matrix[own], lambda part: (is_taken[part],)
        )
        return np.concatenate([cells for _, cells in picked])


def has_gaps(values: Array, name: str) -> bool:
    is_finite = np.isfinite(values)
    if not is_finite.all() and (is_infinite := np.isinf(values)).any():
        refuse_infinity(name, int(is_infinite.argmax()))
    return not is_finite.all()


def learn_stored(
    source: Source, chosen: frozenset[int], is_used: Array, keeps_unused: bool
) -> tuple[Schema, StoredRows]:
    """As `learn_schema`."""
    features, gaps, dtypes = [], set(), set()
    for index, given in enumerate(each_column(source.table, range(source.shape[1]), "Reading")):
        name = source.name(index)
        feature, column = learn_feature(name, given, index in chosen, is_used, keeps_unused)
        values = feature.read(column)[0]
        features.append(feature)
        dtypes.add(values.dtype)
        if has_gaps(values, name):
            gaps.add(index)
    schema = Schema(tuple(features), True, source.has_names, frozenset(gaps))
    return schema, StoredRows(source.table, schema, np.result_type(*dtypes))


def read_matrix(schema: Schema, source: Source, owner: str, on_unknown: OnUnknown | None) -> Array:
    """As `Schema.read`, for a store too."""
    if not isinstance(store := source.table, Store):
        return schema.read(source, owner, on_unknown)
    store = store.only(store.names[place] for place in schema.places_in(source, owner))
    with_levels = [index for index, feature in enumerate(schema.features) if feature.levels]
    for index, column in zip(with_levels, each_column(store, with_levels), strict=True):
        if (unknown := schema.features[index].read(column)[1]) and on_unknown:
            on_unknown(index, unknown)
    return StoredRows(store, schema)


def gaps_in(schema: Schema, matrix: Array) -> frozenset[int]:
    if not isinstance(matrix, StoredRows):
        return schema.find_gaps(matrix)
    found = matrix.map(CpuBackend(), lambda _, batch: schema.find_gaps(batch))
    return frozenset().union(*(gaps for _, gaps in found))


def in_memory(matrix: Array) -> Array:
    return matrix.toarray() if isinstance(matrix, StoredRows) else matrix
