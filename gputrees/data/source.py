"""A user's X, whatever library it comes from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy.sparse import issparse

from ..device import as_gpu_array, is_on_gpu, to_host
from ..kernels.layout import Array
from .columns import EXACT_INTEGERS, Column, from_array, from_series
from .sparse import is_sparse
from .stores import Store, as_store


@dataclass(frozen=True)
class Source:
    """A data frame, a two-dimensional array, or a `Store`."""

    table: Any
    labels: tuple[Any, ...] | None  # a frame's column names

    @property
    def shape(self) -> tuple[int, int]:
        return self.table.shape

    @property
    def is_sparse(self) -> bool:
        return issparse(self.table)

    @property
    def is_numeric_array(self) -> bool:
        return self.labels is None and self.table.dtype.kind in "iufc"

    @property
    def has_names(self) -> bool:
        return self.labels is not None and all(isinstance(label, str) for label in self.labels)

    def name(self, index: int) -> str:
        return f"x{index}" if self.labels is None else str(self.labels[index])

    def in_memory(self) -> "Source":
        is_stored = isinstance(self.table, Store)
        return open_source(self.table.read(self.table.names)) if is_stored else self

    def native(self, rows: Array = None, columns: Array = None) -> Any:
        """Part of the table, on the host, for an estimator from another library."""
        table = to_host(self.table)
        if self.is_sparse:
            table = table.tocsr()[:, slice(None) if columns is None else np.asarray(columns)]
            table = table if rows is None else table[rows]
            return table.tocsc() if self.table.format == "csc" else table
        if columns is not None and list(columns) != list(range(self.shape[1])):
            table = table[:, list(map(int, columns))]
        if rows is not None:
            table = table[rows]
        return table if self.labels is None else table.to_native()

    def rows(self, rows: slice) -> "Source":
        return Source((self.table.tocsr() if self.is_sparse else self.table)[rows], self.labels)

    def arranged(self, places: Sequence[int]) -> "Source":
        if isinstance(self.table, Store):
            return open_source(self.table.only(self.table.names[place] for place in places))
        return self if places == range(self.shape[1]) else open_source(self.native(None, places))

    def column(self, index: int) -> Column:
        title = f"column {self.name(index)!r}"
        if self.labels is None:
            return from_array(self.table[:, index], title)
        return from_series(self.table.get_column(self.labels[index]), title)


def as_array(values: Any, name: str) -> Array:
    """Device arrays stay where they are, and a list's numbers stay numbers beside its text."""
    if is_on_gpu(values):
        return as_gpu_array(values)
    if issparse(values):
        raise TypeError(f"{name} is a sparse matrix, which only X may be. Pass {name}.toarray().")
    if isinstance(values, np.ma.MaskedArray):
        return np.ma.filled(values.astype(float if values.dtype.kind in "iuf" else object), np.nan)
    if hasattr(values, "__dlpack__") and not hasattr(values, "__array__"):
        return np.from_dlpack(values)
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"The rows of {name} must all have the same length: {error}") from None
    is_list = isinstance(values, list | tuple)
    may_be_rounded = is_list and array.dtype.kind == "f" and (abs(array) >= EXACT_INTEGERS).any()
    return (
        np.array(values, object)
        if (is_list and array.dtype.kind in "US") or may_be_rounded
        else array
    )


def open_source(X: Any) -> Source:
    if store := as_store(X):
        return Source(store, store.names)
    table = X if isinstance(X, np.ndarray) or is_sparse(X) else nw.from_native(X, pass_through=True)
    if isinstance(table, nw.LazyFrame):
        raise TypeError(
            "X is a lazy frame. Collect it first, as with X.collect(), or pass a Dask frame to "
            "gputrees.distributed."
        )
    if isinstance(table, nw.DataFrame):
        return Source(table, tuple(table.columns))
    array = (X if issparse(X) else X.get()) if is_sparse(X) else as_array(X, "X")
    if array.ndim != 2:
        raise ValueError(
            f"X must be a table of rows and columns, but its shape is {array.shape}. Reshape your "
            "data: X.reshape(-1, 1) makes one column, and X.reshape(1, -1) one row."
        )
    return Source(array, None)
