"""Read and check what gradient boosting takes beside X, y and weights."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..data.offsets import read_offset
from ..data.sparse import SparseRows, dense
from ..data.stored import StoredRows
from ..data.table import Data
from ..data.targets import first_true, read_groups
from ..device import array_module, move_to, to_host
from ..growth.bags import marks_of
from ..growth.gradient.options import Targets
from ..kernels.backend import Backend
from ..kernels.layout import Array
from ..kernels.losses.interface import Loss

MAX_SPARSE_CELLS = 1 << 28
MAX_LOG_OFFSET = 300.0  # beyond which a mean's square overflows


class BoostedRows(NamedTuple):
    """Those that have any weight."""

    data: Data
    offset: Array  # (rows, outputs); or None
    groups: Array  # (rows,) numbers from 0, on the host; or None


def require_range(data: Data, loss: Loss, loss_name: str, suffix: str) -> None:
    """Of the target, for a log link."""
    y, name = data.y, f"y{suffix}"
    is_used = True if data.weights is None else move_to(array_module(y), data.weights > 0)
    row = first_true((y < 0 if loss.takes_zero else y <= 0) & is_used)
    if row is not None:
        least = "0 or more" if loss.takes_zero else "more than 0"
        other = "squared_error" if y[row] else "tweedie"
        raise ValueError(
            f"loss={loss_name!r} needs targets of {least}, but {name}[{row}] is {float(y[row]):g}. "
            f"Drop that row, or use loss={other!r}."
        )
    if not (suffix or ((y > 0) & is_used).any()):
        raise ValueError(f"loss={loss_name!r} needs some target above 0, but all of y is 0.")


def kept_rows(array: Array, is_kept: Array) -> Array:
    if isinstance(array, StoredRows):
        return replace(array, is_kept=to_host(is_kept))
    return None if array is None else array[move_to(array_module(array), is_kept)]


def read_rows(
    data: Data, loss: Loss, loss_name: Any, offset: Any, groups: Any, suffix: str = ""
) -> BoostedRows:
    """`suffix` ends the arguments' names."""
    if isinstance(data.X, SparseRows) and len(data.X) * data.X.shape[1] > MAX_SPARSE_CELLS:
        raise ValueError(
            f"Gradient boosting makes a sparse X dense, up to {MAX_SPARSE_CELLS:,} cells, but "
            f"X has the shape {data.X.shape}. Pass the levels before encoding, or use a forest."
        )
    n_rows = len(data.y)
    if offset is not None:
        offset = read_offset(offset, n_rows, data.classes, f"offset{suffix}")
    if loss.link == "exponential":
        require_range(data, loss, loss_name, suffix)
        if (
            offset is not None
            and (row := first_true(abs(offset[:, 0]) > MAX_LOG_OFFSET)) is not None
        ):
            raise ValueError(
                f"offset{suffix}[{row}] is {float(offset[row, 0]):g}, but under loss={loss_name!r} "
                "an offset is a logarithm. Pass the logarithm of the exposure."
            )
    groups = None if groups is None else read_groups(groups, n_rows)
    marks_of(data)  # before any row is dropped
    data = replace(data, X=dense(data.X))
    if data.weights is not None and not data.weights.all():
        is_used = data.weights > 0
        y, weights, offset = (kept_rows(part, is_used) for part in (data.y, data.weights, offset))
        X = kept_rows(data.X, is_used)
        data = replace(data, X=X, y=y, weights=weights)
        if groups is not None:
            groups = np.unique(groups[to_host(is_used)], return_inverse=True)[1]
    if groups is not None and not groups.any():
        raise ValueError("groups has only one group, so none can be held out. Leave it out.")
    return BoostedRows(data, offset, groups)


def targets_of(backend: Backend, tables: list[BoostedRows]) -> Targets:
    xp = backend.xp

    def joined(parts: list[Array]) -> Array:
        return xp.concatenate([move_to(xp, part) for part in parts]).astype(np.float64, copy=False)

    weights = offset = None
    datas = [table.data for table in tables]
    if any(data.weights is not None for data in datas):
        weights = joined([np.ones(len(d.y)) if d.weights is None else d.weights for d in datas])
    if tables[0].offset is not None:
        offset = xp.ascontiguousarray(joined([table.offset for table in tables]).T)
    return Targets(joined([data.y for data in datas]), weights, offset)
