"""Several targets. Those of classes are numbered one after another, as if all were one's."""

from itertools import pairwise
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from ..device import array_module, to_host
from ..kernels.layout import Array
from .source import as_array
from .targets import MAX_CLASSES, Classes, number_as, read_labels, read_target

Targets = tuple[Classes | None, ...]  # empty for one target


def target_columns(y: Any) -> list[Any]:
    """Empty unless y has several."""
    frame = nw.from_native(y, pass_through=True, allow_series=True)
    if isinstance(frame, nw.Series):
        return []
    if isinstance(frame, nw.DataFrame):
        columns = [frame.get_column(name).to_native() for name in frame.columns]
    else:
        array = as_array(y, "y")
        columns = list(array.T) if array.ndim == 2 else []
    return columns if len(columns) > 1 else []


def class_starts(targets: Targets) -> list[int]:
    return np.cumsum([0, *(len(own) if own else 1 for own in targets)]).tolist()


def read_several(
    columns: list[Any], n_rows: int, classifies: bool, known: Targets
) -> tuple[Targets, Classes | None, Array]:
    """Each target's classes, those of all, and (rows, targets) class numbers or values."""
    if not classifies:
        values = [read_target(own, n_rows) for own in columns]
        return (None,) * len(values), None, array_module(values[0]).stack(values, axis=1)
    read = [read_labels(own, n_rows) for own in columns]
    if known:
        read = [(own, number_as(own, *pair)) for own, pair in zip(known, read, strict=True) if own]
    targets = tuple(classes for classes, _ in read)
    *starts, total = class_starts(targets)
    if total > MAX_CLASSES:
        raise ValueError(f"y has {total:,} classes in all, over the limit of {MAX_CLASSES:,}.")
    numbers = [own + np.int32(start) for (_, own), start in zip(read, starts, strict=True)]
    stacked = Classes(np.arange(total), np.arange(total), total)
    return targets, stacked, array_module(numbers[0]).stack(numbers, axis=1)


def shares_by_target(targets: Targets, shares: Array) -> list[Array]:
    """Of (rows, all classes), in which each target has an equal part. In the order of ties."""
    starts = class_starts(targets)
    return [shares[:, first:end] * len(targets) for first, end in pairwise(starts)]


def labels_by_target(targets: Targets, numbers: list[Array]) -> Array:
    """(rows, targets), from each target's own class numbers."""
    labels = [own.labels(column) for own, column in zip(targets, numbers, strict=True) if own]
    if len({own.dtype.kind for own in labels}) > 1:
        labels = [to_host(own).astype(object) for own in labels]
    return array_module(labels[0]).stack(labels, axis=1)


def predicted_labels(targets: Targets, shares: Array) -> Array:
    return labels_by_target(
        targets, [own.argmax(axis=1) for own in shares_by_target(targets, shares)]
    )
