"""Training data: read and checked, then encoded on the device."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ..device import array_module, move_to, to_host
from ..kernels.backend import Backend
from ..kernels.cpu.backend import CpuBackend
from ..kernels.layout import Array, Codes, RankedColumns, WeightedSums
from ..kernels.tree.methods import Methods
from .feature import UnknownLevels
from .schema import Schema, check_size, chosen_columns, learn_schema
from .several import Targets, class_starts, read_several, target_columns
from .source import Source, open_source
from .sparse import SparseRows
from .stored import StoredRows, gaps_in, in_memory, learn_stored, read_matrix
from .stores import Store, take_named
from .targets import (
    Classes,
    number_as,
    read_labels,
    read_target,
    read_weights,
    require_weight,
    weights_by_class,
)
from .weights import WeightUse, are_counts, balancing_factors, exact_sum, to_fixed, with_mean_of_one


def on_backend(backend: Backend, X: Array) -> Array:
    return X if isinstance(X, SparseRows) else move_to(backend.xp, in_memory(X))


@dataclass(frozen=True)
class Data:
    source: Source
    schema: Schema
    X: Array  # (rows, features) floats, see `Feature.read`; or `SparseRows`, or `StoredRows`
    classes: Classes | None  # None for regression
    y: Array  # int32 class numbers, or float64 targets
    weights: Array  # float64; None if they are all 1
    class_weights: Array = None  # (classes,) on the host, if they are kept out of `weights`
    targets: Targets = ()  # if there are several; y then has a column for each
    named: frozenset[int] = frozenset()  # the columns in `categorical_features`
    n_counted: float = 0.0  # the rows that a bootstrap takes the table for
    given_weights: Array = None  # `sample_weight` itself, by which scores are weighted
    marks: list[Any] = field(default_factory=list)  # see `growth/bags.py`

    @property
    def n_used(self) -> int:
        """The rows that have any weight."""
        return len(self.y) if self.weights is None else int((self.weights > 0).sum())

    @property
    def total_weight(self) -> float:
        return len(self.y) if self.weights is None else exact_sum(self.weights)

    def on(self, backend: Backend) -> "Data":
        return replace(self.beside(backend), X=on_backend(backend, self.X))

    def beside(self, backend: Backend) -> "Data":
        """As `on`, but X stays in its store, or on the host if it would crowd a GPU."""
        weights = None if self.weights is None else move_to(backend.xp, self.weights)
        X = self.X
        is_big = backend.is_gpu and isinstance(X, np.ndarray) and X.nbytes > backend.room() // 4
        X = X if is_big or isinstance(X, StoredRows) else on_backend(backend, X)
        return replace(self, X=X, y=move_to(backend.xp, self.y), weights=weights)

    def with_weights_as(self, weights_are: str, use: WeightUse) -> "Data":
        """Under "auto", weights whose unit changes nothing stay as they are."""
        weights = self.weights
        if weights is None:
            return replace(self, n_counted=len(self.y))
        if are_counts(weights, weights_are, use):
            return replace(self, n_counted=self.total_weight)
        if use.has_unit or (weights_are == "relative" and not use.draws):
            weights = with_mean_of_one(weights)
        elif weights_are == "relative":
            weights = weights * (self.n_used / self.total_weight)
        return replace(self, weights=weights, n_counted=self.n_used)

    def with_total_of(self, other: "Data") -> "Data":
        """Class weights share the table's size out anew, but cannot change it."""
        if self.weights is other.weights:
            return self
        mean = other.total_weight / self.n_used
        return replace(self, weights=with_mean_of_one(self.weights) * mean)

    def reweighted(self, factors: Array, name: str) -> "Data":
        if factors is None:
            return self
        if self.weights is not None:
            factors = factors * move_to(array_module(factors), self.weights)
        return replace(self, weights=require_weight(factors.astype(np.float64), name))

    @property
    def n_targets(self) -> int:
        return len(self.targets) or 1

    def _with_several_class_weights(self, class_weight: Any) -> "Data":
        """As in scikit-learn, the targets' factors are multiplied."""
        given = class_weight if isinstance(class_weight, list) else [class_weight] * self.n_targets
        if len(given) != self.n_targets or isinstance(class_weight, Mapping):
            raise ValueError(
                f"class_weight must be a list with a dict for each of y's {self.n_targets} targets."
            )
        data = self
        for place, (classes, start) in enumerate(
            zip(self.targets, class_starts(self.targets), strict=False)
        ):
            alone = replace(self, classes=classes, y=self.y[:, place] - start)
            if (factors := alone.by_class(given[place])) is not None:
                data = data.reweighted(
                    array_module(self.y).asarray(factors)[alone.y], "class_weight"
                )
        return data

    def by_class(self, class_weight: Any) -> Array:
        """Each class's factor under `class_weight`, on the host; None if it has none."""
        if self.classes is None or class_weight is None or class_weight == "balanced_subsample":
            return None
        if isinstance(class_weight, Mapping):
            return weights_by_class(class_weight, self.classes)
        xp = array_module(self.y)
        weights = xp.ones(len(self.y)) if self.weights is None else move_to(xp, self.weights)
        return to_host(balancing_factors(to_fixed(weights)[None], self.y, len(self.classes))[0])

    def with_class_weight(self, class_weight: Any, keeps_counts: bool) -> "Data":
        """A statistical test must see the real counts, so for one the factors are kept apart."""
        if self.targets:
            return self._with_several_class_weights(class_weight)
        if isinstance(class_weight, list):
            raise ValueError("class_weight is a list, which is for several targets. Pass one dict.")
        factors = self.by_class(class_weight)
        if factors is None:
            return self
        if not keeps_counts:
            return self.reweighted(array_module(self.y).asarray(factors)[self.y], "class_weight")
        data = self
        if not factors.all():
            data = self.reweighted(
                array_module(self.y).asarray(factors > 0)[self.y], "class_weight"
            )
        earlier = 1.0 if self.class_weights is None else self.class_weights
        return replace(data, class_weights=earlier * np.where(factors > 0, factors, 1.0))

    def without_empty_rows(self) -> "Data":
        """rpart and SPSS leave out rows with no predictor value, unless that leaves none."""
        xp = array_module(self.X)
        if isinstance(self.X, SparseRows):
            cells = self.X.matrix.tocoo()
            has_value = np.bincount(cells.row, np.isnan(cells.data), len(self.X)) < cells.shape[1]
        elif isinstance(self.X, StoredRows):
            found = self.X.map(CpuBackend(), lambda _, batch: ~np.isnan(batch).all(axis=1))
            has_value = np.concatenate([part for _, part in found])
        else:
            has_value = ~xp.isnan(self.X).all(axis=1)
        is_used = has_value if self.weights is None else has_value & move_to(xp, self.weights > 0)
        return self if has_value.all() or not is_used.any() else self.reweighted(has_value, "X")


class Encoded(NamedTuple):
    """What trees grow on. Its arrays are on one device."""

    codes: Codes
    ranked: RankedColumns
    X: Array  # raw values, which held-out rows are routed on
    labels: Array  # (rows,) int32, or (rows, targets); zeros for regression
    target: Array  # as in `Search`
    sums: WeightedSums
    directions: Array  # as in `Batch`
    complete: Array  # (columns,) bool, those with no gaps
    methods: Methods


def read_data(
    X: Any,
    y: Any,
    sample_weight: Any,
    *,
    classifies: bool,
    owner: str,
    categorical_features: Any = None,
    keeps_unused: bool = False,
    takes_several: bool = False,
    known: tuple[Schema, Classes | None, Targets] | None = None,
    refuses_new_levels: bool = False,
    takes_stores: bool = False,
) -> Data:
    """With `known`, columns and classes are read as a fitted model reads them."""
    if y is None:
        raise ValueError(f"{owner} requires y to be passed, but the target y is None.")
    X, y, sample_weight = take_named(X, y=y, sample_weight=sample_weight)
    source = open_source(X) if takes_stores else open_source(X).in_memory()
    check_size(source)
    n_rows = source.shape[0]
    columns = target_columns(y) if takes_several else []
    if known and len(columns) != len(known[2]):
        raise ValueError(
            f"y must have the {len(known[2]) or 1} target(s) that the model was fitted on."
        )
    targets: Targets = ()
    if columns:
        targets, classes, y = read_several(columns, n_rows, classifies, known[2] if known else ())
    else:
        classes, y = read_labels(y, n_rows) if classifies else (None, read_target(y, n_rows))
    weights = read_weights(sample_weight, n_rows)
    if known is None:
        is_used = None if weights is None else weights > 0
        named = chosen_columns(source, categorical_features)
        learn = learn_stored if isinstance(source.table, Store) else learn_schema
        schema, matrix = learn(source, named, is_used, keeps_unused)
        return Data(
            source,
            schema,
            matrix,
            classes,
            y,
            weights,
            targets=targets,
            named=named,
            given_weights=weights,
        )
    if classes and known[1] and not targets:
        y = number_as(known[1], classes, y)
    source = source.arranged(known[0].places_in(source, owner))

    def refuse(index: int, unknown: UnknownLevels) -> None:
        is_new = to_host(unknown.is_unknown) & (weights is None or to_host(weights > 0))
        if is_new.any():
            level = unknown.column.levels[int(unknown.column.codes[int(is_new.argmax())])]
            raise ValueError(
                f"Column {known[0].names[index]!r} has the new level {level!r}, which a warm start "
                "cannot learn. Fit afresh with warm_start=False, or make that level missing."
            )

    matrix = read_matrix(known[0], source, owner, refuse if refuses_new_levels else None)
    schema = known[0]
    if refuses_new_levels and schema.gaps is not None:  # a warm start
        schema = replace(schema, gaps=schema.gaps | gaps_in(schema, matrix))
    return Data(
        source, schema, matrix, known[1], y, weights, targets=targets, given_weights=weights
    )
