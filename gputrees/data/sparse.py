"""Sparse tables. They stay on the host, and only chunks of them are ever dense."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ..kernels.backend import starts_of
from ..kernels.layout import Array
from .columns import as_floats

DENSE_CELLS = 1 << 21  # in a chunk


def is_sparse(table: Any) -> bool:
    """SciPy's or CuPy's."""
    return sparse.issparse(table) or type(table).__module__.startswith("cupyx.scipy.sparse")


@dataclass(frozen=True)
class SparseRows:
    """Stands in for the matrix of floats."""

    matrix: sparse.csr_array

    @staticmethod
    def of(table: Any) -> "SparseRows":
        matrix = sparse.csr_array(table, copy=True)
        matrix.sum_duplicates()
        matrix.data = as_floats(matrix.data, "X")
        matrix.eliminate_zeros()
        return SparseRows(matrix)

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    @property
    def size(self) -> int:
        """A measure of work."""
        return max(self.matrix.nnz, *self.shape)

    @property
    def dtype(self) -> Any:
        return self.matrix.dtype

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> "SparseRows":
        return SparseRows(self.matrix[index.get() if hasattr(index, "get") else index])


def dense(matrix: Array) -> Array:
    return matrix.matrix.toarray() if isinstance(matrix, SparseRows) else matrix


def distinct_by_column(columns: sparse.csc_array) -> tuple[Array, Array]:
    """Each column's count of distinct known values, and those, ascending."""
    n_rows, n_columns = columns.shape
    counts = np.diff(columns.indptr)
    has_zero = np.flatnonzero(counts < n_rows)
    owners = np.concatenate([np.repeat(np.arange(n_columns), counts), has_zero])
    values = np.concatenate([columns.data, np.zeros(len(has_zero))])
    order = np.argsort(values)  # and then by owner; `lexsort` takes five times as long
    order = order[np.sort(owners[order] * len(order) + np.arange(len(order))) % len(order)]
    owners, values = owners[order], values[order]
    is_new = ~np.isnan(values)
    is_new[1:] &= (values[1:] != values[:-1]) | (owners[1:] != owners[:-1])
    return np.bincount(owners[is_new], minlength=n_columns), values[is_new]


def list_codes(columns: sparse.csc_array, n_values: Array, greatest: Array) -> tuple[Array, Array]:
    """`Codes.wide` and `Codes.offset`, given the bins."""
    counts = np.diff(columns.indptr)
    features = np.arange(len(counts))
    bin_start = starts_of(np, n_values)

    def keys(owners: Array, values: Array) -> Array:
        """Complex numbers sort by their first part, and then their second."""
        return owners + 1j * values

    ends = keys(np.repeat(features, n_values), greatest)

    def codes_of(owners: Array, values: Array) -> Array:
        n_below = np.searchsorted(ends, keys(owners, np.nan_to_num(values))) - bin_start[owners]
        known = np.maximum(np.minimum(n_below, n_values[owners] - 1), 0)
        return np.where(np.isnan(values), n_values[owners], known)

    offset = starts_of(np, 2 + 2 * counts.astype(np.int64))
    wide = np.empty(offset[-1], np.int32)
    wide[offset[:-1]] = counts
    wide[offset[:-1] + 1] = codes_of(features, np.zeros(len(counts)))
    owners = np.repeat(features, counts)
    places = np.arange(len(owners)) + (offset[:-1] + 2 - columns.indptr[:-1])[owners]
    wide[places] = columns.indices
    wide[places + counts[owners]] = codes_of(owners, columns.data.astype(np.float64))
    return wide, offset[:-1]
