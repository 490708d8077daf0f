"""Check and read y and the weights."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from sklearn.exceptions import DataConversionWarning

from ..alerts import warn
from ..device import array_module, move_to, to_host
from ..kernels.layout import Array
from .columns import (
    Column,
    Levels,
    Numbers,
    as_levels,
    factorize,
    from_array,
    from_series,
    is_number,
)
from .source import as_array
from .times import NUMBERS

MAX_CLASSES = 10_000
COST_ROUNDING = 1e-12
# Weighted fourth powers, which cross-validation adds up, must neither overflow nor vanish.
LARGEST_NUMBER = 1e50
MIN_SCALE = 1e-50


def as_objects(labels: Array) -> list[Any]:
    """NumPy would give times in nanoseconds as integers."""
    return list(pd.Index(labels)) if labels.dtype.kind in "mM" else labels.tolist()


@dataclass(frozen=True)
class Classes:
    """Kernels number the classes in the order that breaks ties, which need not be sorted."""

    sorted: Array
    places: Array  # the place in `sorted` of each numbered class
    n_declared: int
    costs: Array = None  # (true class, predicted class), by which labels are chosen

    def __len__(self) -> int:
        return len(self.places)

    def labels(self, numbers: Array) -> Array:
        """Text cannot live on a GPU, so only numeric labels stay there."""
        if type(numbers) is np.ndarray:
            return self.sorted[self.places[numbers]]
        xp = array_module(numbers) if self.sorted.dtype.kind in "biuf" else np
        return xp.asarray(self.sorted[self.places])[move_to(xp, numbers)]

    def winners(self, shares: Array) -> Array:
        """The class number that each row of shares predicts: the likeliest, or the cheapest."""
        if self.costs is None:
            return shares.argmax(axis=-1)
        expected: Array = sum(
            shares[..., truth, None] * array_module(shares).asarray(row)
            for truth, row in enumerate(self.costs)
        )
        least = expected.min(axis=-1, keepdims=True)
        return (expected <= least * (1 + COST_ROUNDING)).argmax(axis=-1)

    def listed(self) -> list[Any]:
        """The labels by class number, as Python objects."""
        return as_objects(self.sorted[self.places])

    def numbers_of(self, labels: Array) -> Array:
        """The class number of each of some distinct labels; -1 for a stranger."""
        numbers = {label: number for number, label in enumerate(self.listed())}
        return np.array([numbers.get(label, -1) for label in as_objects(labels)], np.int32)

    @property
    def has_plain_positive(self) -> bool:
        return set(self.listed()) in ({0, 1}, {-1, 1})

    def positive_number(self, label: Any, argument: str) -> int:
        """The label may be left out for 0 and 1, -1 and 1, or booleans."""
        labels = self.listed()
        if label is None and not self.has_plain_positive:
            raise ValueError(
                f"It is not clear which class of {labels[:10]} is positive. Pass it as {argument}."
            )
        if label is not None and label not in labels:
            raise ValueError(f"{argument}={label!r} is not among the classes: {labels[:10]}.")
        return labels.index(1 if label is None else label)

    @cached_property
    def is_sorted(self) -> bool:
        return bool((np.diff(self.places) > 0).all())

    def in_sorted_order(self, columns: Array) -> Array:
        if self.is_sorted:
            return columns
        return columns[..., array_module(columns).asarray(np.argsort(self.places))]


def one_column(values: Any, name: str, n_rows: int | None) -> Any:
    """A series or a one-dimensional array, of `n_rows` if that is given."""
    column = nw.from_native(values, pass_through=True, allow_series=True)
    if not isinstance(column, nw.Series | nw.DataFrame):
        column = as_array(values, name)
    if len(column.shape) == 2 and column.shape[1] == 1 and name == "y":
        warn(
            "A column-vector y was passed when a 1d array was expected. Pass y.ravel().",
            DataConversionWarning,
        )
        column = column[:, 0]
    if len(column.shape) != 1:
        several = " Only decision trees, forests and extra trees take several targets." * (
            name == "y"
        )
        raise ValueError(f"{name} must be one column, but its shape is {column.shape}.{several}")
    if n_rows is not None and len(column) != n_rows:
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: {n_rows} and {len(column)}. "
            f"Give {name} one value for each row."
        )
    return column


def first_true(mask: Array) -> int | None:
    return int(mask.argmax()) if mask.any() else None


def read_column(values: Any, name: str, n_rows: int | None) -> Column:
    given = one_column(values, name, n_rows)
    return from_series(given, name) if isinstance(given, nw.Series) else from_array(given, name)


def read_score(score: Any, name: str) -> Array:
    """Ordered categories score by their places, unless they are ascending numbers anyway."""
    column = read_column(score, name, None)
    if isinstance(column, Levels) and column.is_ordered:
        levels = list(column.levels)
        if not (all(map(is_number, levels)) and levels == sorted(levels)):
            column = replace(column, levels=tuple(range(len(levels))))
    return finite_numbers(column, name, math.inf)


def finite_numbers(column: Column, name: str, largest: float = LARGEST_NUMBER) -> Array:
    if isinstance(column, Levels):
        text = [
            level for level in column.levels if not (is_number(level) or isinstance(level, bool))
        ]
        if text:
            advice = "use a classifier" if name == "y" else "drop those rows"
            raise ValueError(
                f"{name} must be numbers, but has {text[-1]!r}. Convert it, or {advice}."
            )
        table = array_module(column.codes).asarray([*map(float, column.levels), np.nan])
        column = Numbers(table[column.codes])
    numbers = column.values.astype(np.float64) + 0.0  # no negative zero
    row = first_true(~(abs(numbers) <= largest))
    if row is not None:
        raise ValueError(
            f"{name} must have no missing (NaN) or infinite value, and none beyond {largest:g}, "
            f"but {name}[{row}] is {float(numbers[row])}. Drop that row or fill it in."
        )
    return numbers


def read_target(y: Any, n_rows: int) -> Array:
    column = read_column(y, "y", n_rows)
    if isinstance(column, Numbers) and column.measure != NUMBERS:
        raise ValueError(
            f"y holds {column.measure}, but a regressor predicts plain numbers. Convert y to the "
            "unit that you want, as in (y - start) / pandas.Timedelta(days=1)."
        )
    target = finite_numbers(column, "y")
    if 0 < (span := float(target.max() - target.min())) < MIN_SCALE:
        raise ValueError(f"y spans only {span:g}, under the limit of {MIN_SCALE:g}. Rescale it.")
    return target


def refuse_missing_label(row: int | None) -> None:
    if row is not None:
        raise ValueError(
            f"y has a missing label (NaN or None) in row {row}. Drop or label that row."
        )


def distinct_labels(array: Array) -> tuple[Array, Array]:
    """The sorted labels, on the host, and each row's place among them."""
    xp = array_module(array)
    if array.dtype.kind == "O":
        column = factorize(array.tolist(), "y")
        refuse_missing_label(first_true(column.codes < 0))
        if len({isinstance(level, str) for level in column.levels}) > 1:
            raise ValueError("y mixes text with other labels. Convert them all to one type.")
        labels = np.fromiter(column.levels, object, len(column.levels))
        is_plain = all(isinstance(level, int | float | np.number | np.bool_) for level in labels)
        if (
            is_plain and np.array(labels.tolist()).tolist() != labels.tolist()
        ):  # digits would be lost
            is_plain = False
        return np.array(labels.tolist()) if is_plain else labels, column.codes
    if array.dtype.kind in "fmM":
        refuse_missing_label(first_true(xp.isnan(array)))
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported: y must hold class labels.")
    distinct = xp.unique(array)
    return to_host(distinct), xp.searchsorted(distinct, array)


def read_labels(y: Any, n_rows: int | None, most: int = MAX_CLASSES) -> tuple[Classes, Array]:
    """The classes, and each row's class number."""
    given = one_column(y, "y", n_rows)
    declared = None
    if isinstance(given, nw.Series):
        if given.dtype in (nw.Enum, nw.Categorical):
            column = from_series(given, "y")
            declared = column.levels if isinstance(column, Levels) and column.is_declared else None
        refuse_missing_label(first_true(given.is_null().to_numpy()))
        is_zoned = given.dtype == nw.Datetime and given.dtype.time_zone  # type: ignore[attr-defined]
        given = np.fromiter(given.to_list(), object, len(given)) if is_zoned else given.to_numpy()
    elif isinstance(y, list | tuple) and all(isinstance(label, str) for label in y):
        given = given.astype(str)
    labels, places = distinct_labels(given)
    if labels.dtype.kind == "f" and declared is None:
        odd = labels[~np.isfinite(labels) | (labels != np.floor(labels))]
        if len(odd):
            raise ValueError(
                f"Unknown label type: y is continuous, with values such as {odd[0]}. "
                "Use a regressor, or turn the labels into text or integers."
            )
    if len(labels) > most:
        raise ValueError(
            f"y has {len(labels):,} classes, over the limit of {most:,}. "
            "Group the classes, or use a regressor if they are quantities."
        )
    order = np.arange(len(labels))
    if declared is not None:
        position = {level: place for place, level in enumerate(declared)}
        order = np.argsort([position[label] for label in as_objects(labels)])
        places = np.argsort(order)[places]
    return Classes(labels, order, len(declared or labels)), places.astype(np.int32)


def number_as(known: Classes, classes: Classes, labels: Array) -> Array:
    """Renumber `labels` from `classes` to a fitted model's."""
    numbers = known.numbers_of(classes.sorted[classes.places])
    if (numbers < 0).any():
        raise ValueError(
            f"y has the class {classes.listed()[numbers.argmin()]!r}, which the model was not "
            "fitted on. Fit afresh."
        )
    return array_module(labels).asarray(numbers)[labels]


def true_numbers(known: Classes, y: Any, n_rows: int) -> Array:
    """Each row's class number in a fitted model, on the host; -1 for a class that it lacks."""
    classes, labels = read_labels(y, n_rows, most=n_rows)
    numbers = known.numbers_of(classes.sorted[classes.places])
    given = classes.listed()
    known_labels = known.listed()
    if isinstance(given[0], str) != isinstance(known_labels[0], str):
        raise ValueError(
            f"y has labels like {given[0]!r}, but the model's are like {known_labels[0]!r}. "
            "Convert y."
        )
    return numbers[to_host(labels)]


def read_weights(sample_weight: Any, n_rows: int) -> Array:
    """None stands for equal weights."""
    if sample_weight is None:
        return None
    if is_number(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = finite_numbers(read_column(sample_weight, "sample_weight", n_rows), "sample_weight")
    row = first_true(weights < 0)
    if row is not None:
        raise ValueError(
            f"sample_weight must be non-negative, but sample_weight[{row}] is "
            f"{float(weights[row])}. To leave a row out of the fit, give it weight 0."
        )
    return require_weight(weights, "sample_weight")


def read_groups(groups: Any, n_rows: int) -> Array:
    """Each row's group, numbered from 0 as they first appear, on the host."""
    column = read_column(groups, "groups", n_rows)
    column = column if isinstance(column, Levels) else as_levels(column, "groups")
    codes = to_host(column.codes)
    if (row := first_true(codes < 0)) is not None:
        raise ValueError(f"groups[{row}] is missing. Give that row a group, or drop it.")
    return pd.factorize(codes)[0]


def require_weight(weights: Array, name: str) -> Array:
    if float(weights.max()) < MIN_SCALE:
        raise ValueError(
            f"With this {name}, every row's weight is zero, or under {MIN_SCALE:g}. Give some "
            "row a greater one."
        )
    return weights


def weights_by_class(class_weight: Mapping[Any, float], classes: Classes) -> Array:
    """As in scikit-learn, a class that is not named weighs 1."""
    labels = classes.listed()
    strangers = [label for label in class_weight if label not in labels]
    if strangers and any(label not in class_weight for label in labels):
        raise ValueError(
            f"class_weight names {strangers[0]!r}, which is not a class of y. "
            f"The classes are {classes.sorted[:20].tolist()}."
        )
    return np.array([class_weight.get(label, 1.0) for label in labels], np.float64)
