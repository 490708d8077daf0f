"""Read the parameters that name columns or classes, once the data is known."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.stats import rankdata

from ..alerts import warn
from ..data.doubts import suggest
from ..data.schema import Schema
from ..data.sparse import dense
from ..data.table import Data
from ..data.targets import as_objects
from ..device import to_host
from ..growth.gradient.options import Interactions
from ..kernels.layout import NOMINAL, Array
from .parameters import is_collection, is_integer

SAMPLED_ROWS = 20_000
MIN_TREND = 0.05  # a rank correlation
MIN_DEVIATIONS = 4.0  # of that, in its standard errors


def column_index(schema: Schema, column: Any, argument: str = "column") -> int:
    if isinstance(column, str) and column in schema.names:
        return schema.names.index(column)
    if is_integer(column) and 0 <= column < len(schema.names):
        return int(column)
    raise ValueError(
        f"{argument} must be a name of the model's, or a position from 0 to "
        f"{len(schema.names) - 1}, not {column!r}.{suggest(str(column), schema.names)}"
    )


def doubt_directions(directions: Array, data: Data) -> None:
    """Warn of a limit that runs against the data's plain trend, as one for the other class does."""
    rows = slice(None, None, -(-len(data.y) // SAMPLED_ROWS))
    y = to_host(data.y[rows])
    what = "the prediction"
    if data.classes:
        y = data.classes.places[y]
        what = f"the probability of {as_objects(data.classes.sorted)[1]!r}, the second class,"
    is_used = np.full(len(y), True) if data.weights is None else to_host(data.weights[rows] > 0)
    for index in np.flatnonzero(directions):
        x = to_host(dense(data.X[rows, index : index + 1]))[:, 0]
        is_known = is_used & ~np.isnan(x)
        a, b = (rankdata(values[is_known]) - (is_known.sum() + 1) / 2 for values in (x, y))
        against = -directions[index] * (a @ b) / max(math.sqrt((a @ a) * (b @ b)), 1.0)
        if against > max(MIN_TREND, MIN_DEVIATIONS / math.sqrt(max(len(a), 1))):
            may, does = ("rise", "falls") if directions[index] > 0 else ("fall", "rises")
            warn(
                f"monotonic_cst lets {what} only {may} with column {data.schema.names[index]!r}, "
                f"but in the data it plainly {does}. If you meant the opposite, change the sign."
            )


def read_directions(monotonic_cst: Any, data: Data, shows_trend: bool = True) -> Array:
    """(features,) int8, for the target or for class number 1; None if none is asked for."""
    if monotonic_cst is None:
        return None
    names = data.schema.names
    if isinstance(monotonic_cst, Mapping):
        given = [0] * len(names)
        for key, direction in monotonic_cst.items():
            if key not in names and not (is_integer(key) and 0 <= key < len(names)):
                raise ValueError(
                    f"monotonic_cst names {key!r}, which is no column.{suggest(str(key), names)}"
                )
            given[names.index(key) if key in names else key] = direction
    else:
        given = list(monotonic_cst)
    if len(given) != len(names) or not all(
        np.ndim(direction) == 0 and direction in (-1, 0, 1) for direction in given
    ):
        raise ValueError(
            f"monotonic_cst must have -1, 0 or 1 for each of the {len(names)} columns, or be a "
            f"dict from some columns' names to those, not {monotonic_cst!r:.80}."
        )
    directions = np.array(given, np.int8)
    if not directions.any():
        return None
    if data.targets or (data.classes and len(data.classes) > 2):
        raise ValueError("monotonic_cst needs one target, of numbers or of two classes.")
    for index in np.flatnonzero(directions * (data.schema.kinds == NOMINAL)):
        raise ValueError(
            f"monotonic_cst names column {names[index]!r}, whose levels have no order. Make it an "
            "ordered category, or give it 0."
        )
    if data.classes and len(data.classes) == 1:
        return None
    if shows_trend:  # beside an offset, y itself does not
        doubt_directions(directions, data)
    return -directions if data.classes and data.classes.places[0] else directions


def by_class(value: Any, name: str, data: Data, n_axes: int) -> Array:
    """Numbers given in the order of `classes_`, in that of the class numbers."""
    assert data.classes is not None
    shape = (len(data.classes),) * n_axes
    try:
        numbers = np.array(value, np.float64)
    except (TypeError, ValueError):
        numbers = np.zeros(0)
    if numbers.shape != shape or not (np.isfinite(numbers) & (numbers >= 0)).all():
        raise ValueError(
            f"{name} must be non-negative numbers of shape {shape}, in the order of the classes "
            f"{data.classes.sorted[:10].tolist()}, not {value!r:.80}."
        )
    return numbers[np.ix_(*[data.classes.places] * n_axes)]


def read_costs(costs: Any, data: Data) -> Array:
    """(true class, predicted class); None if they are not given."""
    if costs is None:
        return None
    table = by_class(costs, "costs", data, 2)
    if table.diagonal().any() or not (len(table) == 1 or table.any(axis=1).all()):
        raise ValueError(
            "costs must have zeros on its diagonal, and some cost in each true class's row, not "
            f"{costs!r:.80}."
        )
    return table


def read_priors(priors: Any, data: Data) -> Array:
    shares = by_class(priors, "priors", data, 1)
    if abs(shares.sum() - 1) > 1e-6 or not shares.all():
        raise ValueError(f"priors must be above 0 and add up to 1, not {priors!r:.80}.")
    return shares


def read_interactions(interaction_cst: Any, data: Data) -> Interactions:
    """As in scikit-learn, the columns that no set names make one more set."""
    if interaction_cst is None or isinstance(interaction_cst, str):
        return Interactions({"no_interactions": 1, "pairwise": 2}.get(interaction_cst or "", 0))
    names = data.schema.names
    places = {name: index for index, name in enumerate(names)}
    groups = []
    for group in interaction_cst:
        if not is_collection(group):
            raise ValueError(
                f"interaction_cst must be a list of sets of columns, but has {group!r}. Write "
                f"[[{group!r}], ...]."
            )
        for key in group:
            if not (0 <= key < len(names) if is_integer(key) else key in names):
                raise ValueError(
                    f"interaction_cst names {key!r}, which is no column.{suggest(str(key), names)}"
                )
        groups.append(frozenset(int(places.get(key, key)) for key in group))
    return Interactions(0, (*groups, frozenset(range(len(names))).difference(*groups)))
