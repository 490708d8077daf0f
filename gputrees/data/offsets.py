"""Read the offsets on which gradient boosting's scores build."""

from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from ..device import array_module
from ..kernels.layout import Array
from .columns import is_number
from .source import as_array
from .targets import Classes, finite_numbers, read_column


class WithOffset(NamedTuple):
    """Stands in for X, on its way from a public method to where it is read."""

    X: Any
    offset: Any


def with_offset(X: Any, offset: Any) -> Any:
    return X if offset is None else WithOffset(X, offset)


def read_offset(offset: Any, n_rows: int, classes: Classes | None, name: str = "offset") -> Array:
    """(rows, outputs), for the classes as they are numbered."""
    n_outputs = len(classes) if classes and len(classes) > 2 else 1
    columns = [offset]
    if is_number(offset):
        columns = [np.full(n_rows, offset)] * n_outputs
    elif n_outputs > 1:
        frame = nw.from_native(offset, pass_through=True, eager_only=True)
        table = frame.to_numpy() if isinstance(frame, nw.DataFrame) else as_array(offset, name)
        if table.shape != (n_rows, n_outputs):
            raise ValueError(
                f"{name} must have a column for each class, in the order of classes_, and so the "
                f"shape {(n_rows, n_outputs)}, not {table.shape}."
            )
        columns = list(table.T)
    read = [finite_numbers(read_column(column, name, n_rows), name) for column in columns]
    if classes and n_outputs > 1:
        read = [read[place] for place in classes.places]
    stacked = array_module(read[0]).stack(read, axis=1)
    return -stacked if classes and n_outputs == 1 and classes.places[0] else stacked
