"""Read a scikit-learn splitter, or a list of splits, as row numbers."""

from typing import Any

import numpy as np

from ..device import to_host
from ..kernels.layout import Array
from .table import Data


def row_numbers(rows: Any, n_rows: int, name: str) -> Array:
    given = np.asarray(rows)
    if given.dtype == bool and given.shape == (n_rows,):
        return np.flatnonzero(given)
    is_numbers = given.ndim == 1 and (given.dtype.kind in "iu" or not given.size)
    if not is_numbers or ((given < 0) | (given >= n_rows)).any():
        raise ValueError(f"{name} must give row numbers from 0 to {n_rows - 1}, not {rows!r:.80}.")
    return given.astype(np.int64)


def given_splits(splitter: Any, data: Data, name: str) -> list[tuple[Array, Array]]:
    """The training and test rows of each split. A bare list of rows has None for the second."""
    y = to_host(data.y)
    splits = []
    if hasattr(splitter, "split"):
        splitter = splitter.split(np.zeros((len(y), 1)), y)
    for split in splitter:
        is_pair = len(split) == 2 and np.ndim(split[0]) == 1
        training = row_numbers(split[0] if is_pair else split, len(y), name)
        splits.append((training, row_numbers(split[1], len(y), name) if is_pair else None))
    if not splits:
        raise ValueError(
            f"{name} gave no splits. Pass a splitter or a list, not a spent generator."
        )
    return splits


def read_splits(splitter: Any, data: Data, name: str) -> tuple[tuple[Array, Array], ...]:
    rows = np.arange(len(data.y))
    return tuple(
        (training, np.delete(rows, training) if test is None else test)
        for training, test in given_splits(splitter, data, name)
    )


def training_sets(sampler: Any, data: Data) -> tuple[Array, ...]:
    sets = tuple(training for training, _ in given_splits(sampler, data, "sampler"))
    weights = np.ones(len(data.y)) if data.weights is None else to_host(data.weights)
    for number, rows in enumerate(sets):
        if not weights[rows].any():
            raise ValueError(
                f"Training set {number} of sampler has no row of any weight. Leave it out."
            )
    return sets
