"""Partial dependence (Friedman, 2001), on levels and gaps too."""

from typing import Any

import numpy as np
from sklearn.utils import Bunch

from ..data.feature import Feature
from ..data.offsets import with_offset
from ..data.sparse import dense
from ..data.targets import read_weights
from ..device import runs_beside_its_data, to_host
from ..estimators.options import column_index
from ..estimators.parameters import check, integer
from ..export.members import fitted_of
from ..kernels.layout import NUMERIC, Array
from ..model.fitted import Query

LOWEST, HIGHEST = 0.05, 0.95  # the quantiles between which a numeric grid lies


def grid_of(feature: Feature, values: Array, most: int) -> Array:
    """As the trees read them, with NaN last."""
    known = values[~np.isnan(values)].astype(np.float64)
    if feature.kind != NUMERIC:
        counts = np.bincount(known.astype(np.int64), minlength=len(feature.levels))
        grid = np.sort(np.argsort(-counts, kind="stable")[:most])
    elif len(grid := np.unique(known)) > most:
        grid = np.unique(np.quantile(known, np.linspace(LOWEST, HIGHEST, most), method="nearest"))
    return np.append(grid, np.nan)


def dependence_on(model: Any, query: Query, index: int, grid: Array, weights: Array) -> Array:
    """(points, classes or 1), as `_votes` has them."""
    query = query._replace(X=dense(query.X).copy())
    averages = []
    for point in grid.tolist():
        query.X[:, index] = point
        averages.append(np.average(to_host(model._votes(query)), axis=0, weights=weights))
    return np.array(averages)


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
    grid = grid_of(feature, to_host(dense(query.X[:, index : index + 1]))[:, 0], grid_resolution)
    average = dependence_on(model, query, index, grid, weights)
    return Bunch(
        grid=feature.as_given(grid),
        average=fitted.classes.in_sorted_order(average) if fitted.classes else average[:, 0],
        column=feature.name,
        classes=fitted.classes and fitted.classes.sorted,
    )
