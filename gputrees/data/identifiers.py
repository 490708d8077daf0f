"""Keep names and identifiers from trees that would learn their rows by heart."""

from dataclasses import replace

import numpy as np

from ..device import to_host
from ..kernels.layout import NOMINAL, Array
from .levels import level_numbers
from .stored import StoredRows
from .table import Data
from .weights import are_whole

MIN_LEVELS = 30
MAX_COPIES = 4  # rows for each level, of a plain identifier
WELL_FILLED = 20  # likewise, of a column that needs no test
MIN_F = 3.0  # under it, over a third of what the levels seem to tell is chance


def sums_of_squares(levels: Array, y: Array, weights: Array, classifies: bool) -> tuple[float, ...]:
    """Within the levels, and in all. Those of classes are Gini's."""

    def within(groups: Array) -> float:
        sizes = np.maximum(np.bincount(groups, weights), 1e-300)
        if not classifies:
            return float(weights @ (y - (np.bincount(groups, weights * y) / sizes)[groups]) ** 2)
        cells, cell = np.unique(groups << 32 | y, return_inverse=True)
        counts = np.bincount(cell, weights)
        return float(counts @ (1 - counts / sizes[cells >> 32]))

    return within(levels), within(np.zeros_like(levels))


def is_identifier(data: Data, index: int) -> bool:
    """Its levels have a few rows each, or are thin and tell little more than chance would."""
    feature = data.schema.features[index]
    if feature.kind != NOMINAL or len(feature.levels) < MIN_LEVELS or index in data.named:
        return False
    levels = to_host(level_numbers(data, index)).astype(np.int64)
    weights = np.ones(len(levels)) if data.weights is None else to_host(data.weights)
    rows = (levels >= 0) & (weights > 0)
    levels, weights = levels[rows], weights[rows]
    if not are_whole(weights):
        weights = np.ones(len(levels))
    n_levels, total = np.count_nonzero(np.bincount(levels)), weights.sum()
    if n_levels < MIN_LEVELS or len(levels) >= WELL_FILLED * n_levels:
        return False
    if total <= MAX_COPIES * n_levels or len(levels) == n_levels:
        return True
    targets = to_host(data.y)[rows].reshape(len(levels), -1).T
    sums = [sums_of_squares(levels, y, weights, data.classes is not None) for y in targets]
    if len(levels) <= MAX_COPIES * n_levels and all(part <= 1e-9 * whole for part, whole in sums):
        return True  # weighted copies, which agree only with themselves
    return all(
        (whole - part) * (total - n_levels) < MIN_F * part * (n_levels - 1) for part, whole in sums
    )


def without_identifiers(data: Data) -> Data:
    """Such a column keeps its place but knows no level, so all its values count as missing."""
    found = [index for index in range(data.X.shape[1]) if is_identifier(data, index)]
    if not found:
        return data
    features = list(data.schema.features)
    for index in found:
        features[index] = replace(features[index], levels=())
    gaps = frozenset(found) | (data.schema.gaps or frozenset())
    schema = replace(data.schema, features=tuple(features), gaps=gaps)
    if isinstance(data.X, StoredRows):
        return replace(data, schema=schema, X=replace(data.X, schema=schema))
    data.X[:, found] = np.nan  # a table with levels is always our own copy
    return replace(data, schema=schema)
