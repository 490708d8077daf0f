"""The training values on either side of a lone tree's thresholds, by which those print short."""

import math
from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from ..kernels.backend import starts_of
from ..kernels.layout import NUMERIC, Array, Trees

TIME_STEPS = (86_400 * 10**6, 3_600 * 10**6, 60 * 10**6, 10**6, 1000, 1)  # microseconds
MAX_DIGITS = 17


class Landmarks(NamedTuple):
    start: Array  # (columns + 1,) int64
    values: Array  # float64, ascending for each column
    is_whole: Array  # (columns,) bool, if all its training values are

    def of(self, index: int) -> Array:
        return self.values[slice(*self.start[index : index + 2])]

    def around(self, index: int, threshold: float) -> tuple[float, float] | None:
        """The greatest value up to the threshold, and the least beyond it."""
        values = self.of(index) if index < len(self.is_whole) else self.values[:0]
        place = int(np.searchsorted(values, threshold, side="right"))
        return (float(values[place - 1]), float(values[place])) if 0 < place < len(values) else None


def has_fraction(values: Array) -> bool:
    return bool((np.floor(values) < values).any())


def find_landmarks(
    trees: Trees, values_of: Callable[[int], Array], column_of: Callable[[int], Array]
) -> Landmarks:
    """`values_of` gives a column's ascending values, or the ends of its bins."""
    lookups = trees.lookups
    owners = np.repeat(lookups.lookup_feature, np.diff(lookups.entry_start))
    features = np.concatenate([trees.feature, owners])
    order = np.argsort(features)
    cuts = np.concatenate([trees.threshold, lookups.entry_key])[order]
    n_columns = len(trees.kind) - len(trees.sums.term_weight)
    start = np.searchsorted(features[order], np.arange(n_columns + 1))
    parts, is_whole = [np.zeros(0)] * n_columns, np.zeros(n_columns, np.bool_)
    for index in np.flatnonzero(
        (trees.kind[:n_columns] == NUMERIC) & (np.diff(start) > 0)
    ).tolist():
        values = values_of(index)
        places = np.searchsorted(
            values, np.sort(cuts[start[index] : start[index + 1]]), side="right"
        )
        is_near = np.zeros(len(values) + 2, np.bool_)
        is_near[places] = is_near[places + 1] = True
        parts[index] = values[is_near[1:-1]]
        is_whole[index] = not (has_fraction(values) or has_fraction(column_of(index)))
    counts = np.array(list(map(len, parts)), np.int64)
    return Landmarks(starts_of(np, counts), np.concatenate(parts), is_whole)


def with_landmarks(old: Landmarks, new: Landmarks, index: int, more: Iterable[float]) -> Landmarks:
    """Those of both, and more in one column."""
    parts = [np.union1d(old.of(place), new.of(place)) for place in range(len(new.is_whole))]
    parts[index] = np.union1d(parts[index], list(more))
    counts = np.array(list(map(len, parts)), np.int64)
    return Landmarks(starts_of(np, counts), np.concatenate(parts), new.is_whole)


def shortest(threshold: float, span: tuple[float, float], is_strict: bool, is_time: bool) -> float:
    """The roundest number that parts `span` as the threshold does; of several, the nearest.

    The lower value is under it if `is_strict`, and else up to it.
    """
    below, above = span
    top = math.ceil(math.log10(max(abs(below), abs(above)))) + 1
    powers = (Fraction(10) ** power for power in range(min(top, 308), top - MAX_DIGITS, -1))
    for step in map(Fraction, TIME_STEPS) if is_time else powers:
        count = Fraction(threshold) // step
        for nearest in sorted(
            (count, count + 1), key=lambda n: abs(n * step - Fraction(threshold))
        ):
            number = float(nearest * step) if abs(nearest * step) < 1e308 else threshold
            if below < number <= above if is_strict else below <= number < above:
                return number
    return threshold
