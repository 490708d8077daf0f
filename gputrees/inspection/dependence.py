"""Partial dependence (Friedman, 2001), on levels and gaps too."""

from typing import Any

import numpy as np
from sklearn.utils import Bunch

from ..data.doubts import suggest
from ..data.feature import Feature
from ..data.offsets import with_offset
from ..data.schema import Schema
from ..data.sparse import dense
from ..data.targets import read_weights
from ..device import runs_beside_its_data, to_host
from ..estimators.parameters import check, integer, is_integer
from ..export.members import fitted_of
from ..kernels.layout import NUMERIC, Array

LOWEST, HIGHEST = 0.05, 0.95  # the quantiles between which a numeric grid lies


def column_index(schema: Schema, column: Any) -> int:
    if isinstance(column, str) and column in schema.names:
        return schema.names.index(column)
    if is_integer(column) and 0 <= column < len(schema.names):
        return int(column)
    raise ValueError(
        f"column must be a name of the model's, or a position from 0 to {len(schema.names) - 1}, "
        f"not {column!r}.{suggest(str(column), schema.names)}"
    )


def grid_of(feature: Feature, values: Array, most: int) -> Array:
    """As the trees read them, with NaN last."""
    known = values[~np.isnan(values)].astype(np.float64)
    if feature.kind != NUMERIC:
        counts = np.bincount(known.astype(np.int64), minlength=len(feature.levels))
        grid = np.sort(np.argsort(-counts, kind="stable")[:most])
    elif len(grid := np.unique(known)) > most:
        grid = np.unique(np.quantile(known, np.linspace(LOWEST, HIGHEST, most), method="nearest"))
    return np.append(grid, np.nan)


@runs_beside_its_data
def partial_dependence(
    model: Any,
    X: Any,
    column: Any,
    *,
    grid_resolution: int = 50,
    sample_weight: Any = None,
    offset: Any = None,
) -> Bunch:
    """The mean prediction over X, with one column set to each point of a grid.

    `grid` has the column's levels or values, and last a missing one. Of more than
    `grid_resolution`, it has the commonest levels, or quantiles from 5 to 95%. `average` is
    (points,), or for a classifier (points, classes) probabilities. `offset` is as in `predict`.
    """
    fitted = fitted_of(model, takes_graph=True)
    len(fitted.forest)  # refuses members from other libraries
    check("grid_resolution", grid_resolution, integer(2), "partial_dependence")
    index = column_index(fitted.schema, column)
    feature = fitted.schema.features[index]
    query = model._query(with_offset(X, offset))
    if not len(query.X):
        raise ValueError("X has no rows to average over. Pass some.")
    weights = to_host(read_weights(sample_weight, len(query.X)))
    query = query._replace(X=dense(query.X).copy())
    grid = grid_of(feature, to_host(query.X[:, index]), grid_resolution)
    averages = []
    for point in grid.tolist():
        query.X[:, index] = point
        averages.append(np.average(to_host(model._votes(query)), axis=0, weights=weights))
    average = np.array(averages)
    return Bunch(
        grid=feature.as_given(grid),
        average=fitted.classes.in_sorted_order(average) if fitted.classes else average[:, 0],
        column=feature.name,
        classes=fitted.classes and fitted.classes.sorted,
    )
