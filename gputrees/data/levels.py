"""Tell columns of a few well-filled levels from those whose levels a tree could learn by heart."""

import numpy as np

from ..device import array_module, move_to
from ..kernels.backend import Backend, starts_of
from ..kernels.layout import MAX_RANKS, NOMINAL, Array, RankedColumns
from .table import Data

FEW_LEVELS = 8  # too few to learn rows by, however small the table
MAX_THIN_SHARE = 0.02  # of a column's rows may lie in thin levels before it is cross-fitted


def level_numbers(data: Data, index: int) -> Array:
    """-1 where missing."""
    xp = array_module(data.X)
    column = data.X[:, index]
    return xp.where(xp.isnan(column), -1, column).astype(np.int32)


def needs_cross_fitting(data: Data, index: int, well_filled: int) -> bool:
    """Whether many of the column's rows lie in levels of fewer than `well_filled` rows."""
    xp = array_module(data.X)
    feature = data.schema.features[index]
    if feature.kind != NOMINAL or len(feature.levels) <= FEW_LEVELS:
        return False
    numbers = level_numbers(data, index)
    if data.weights is not None:
        numbers = numbers[move_to(xp, data.weights > 0)]
    counts = xp.bincount(numbers + 1)[1:]
    return int((counts * (counts < well_filled)).sum()) > MAX_THIN_SHARE * int(counts.sum())


def ranked_columns(
    backend: Backend, data: Data, ranks_levels: bool, well_filled: int
) -> RankedColumns:
    """The nominal columns that each tree orders for itself. Two levels need no order."""
    xp = backend.xp
    features = data.schema.features
    indices = [
        index
        for index, feature in enumerate(features if ranks_levels else ())
        if feature.kind == NOMINAL and len(feature.levels) > 2
    ]
    n_levels = np.array([len(features[index].levels) for index in indices], np.int64)
    is_cross_fitted = np.array(
        [needs_cross_fitting(data, index, well_filled) for index in indices], np.bool_
    )
    n_codes = np.where(is_cross_fitted, MAX_RANKS, np.minimum(n_levels, MAX_RANKS))
    level = xp.empty((len(indices), len(data.X)), np.int32)
    for place, index in enumerate(indices):
        level[place] = move_to(xp, level_numbers(data, index))
    return RankedColumns(
        feature=xp.asarray(np.array(indices, np.int64)),
        level=level,
        level_start=xp.asarray(starts_of(np, n_levels)),
        n_levels=int(n_levels.sum()),
        n_codes=xp.asarray(n_codes),
        is_cross_fitted=xp.asarray(is_cross_fitted),
    )
