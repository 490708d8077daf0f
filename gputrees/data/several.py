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
    return np.cumsum(
        [0, *(len(target_classes) if target_classes else 1 for target_classes in targets)]
    ).tolist()


def read_several(
    columns: list[Any], n_rows: int, classifies: bool, known: Targets
) -> tuple[Targets, Classes | None, Array]:
    """Each target's classes, those of all, and (rows, targets) class numbers or values."""
    if not classifies:
        values = [read_target(column, n_rows) for column in columns]
        return (None,) * len(values), None, array_module(values[0]).stack(values, axis=1)
    read = [read_labels(column, n_rows) for column in columns]
    if known:
        read = [
            (classes, number_as(classes, *pair))
            for classes, pair in zip(known, read, strict=True)
            if classes
        ]
    targets = tuple(classes for classes, _ in read)
    *starts, total = class_starts(targets)
    if total > MAX_CLASSES:
        raise ValueError(f"y has {total:,} classes in all, over the limit of {MAX_CLASSES:,}.")
    numbers = [numbers + np.int32(start) for (_, numbers), start in zip(read, starts, strict=True)]
    stacked = Classes(np.arange(total), np.arange(total), total)
    return targets, stacked, array_module(numbers[0]).stack(numbers, axis=1)


def shares_by_target(targets: Targets, shares: Array) -> list[Array]:
    """Of (rows, all classes), in which each target has an equal part. In the order of ties."""
    starts = class_starts(targets)
    return [shares[:, first:end] * len(targets) for first, end in pairwise(starts)]


def labels_by_target(targets: Targets, numbers: list[Array]) -> Array:
    """(rows, targets), from each target's own class numbers."""
    labels = [
        classes.labels(column) for classes, column in zip(targets, numbers, strict=True) if classes
    ]
    if len({column.dtype.kind for column in labels}) > 1:
        labels = [to_host(column).astype(object) for column in labels]
    return array_module(labels[0]).stack(labels, axis=1)


def predicted_labels(targets: Targets, shares: Array) -> Array:
    return labels_by_target(
        targets,
        [target_shares.argmax(axis=1) for target_shares in shares_by_target(targets, shares)],
    )
