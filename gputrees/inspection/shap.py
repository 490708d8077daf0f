"""Share each prediction out among the columns (Lundberg et al., 2020)."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..data.sparse import dense
from ..device import EXPLAINING, array_module, choose_backend, runs_beside_its_data, to_host
from ..export.canvas import require
from ..export.members import fitted_of
from ..kernels.layout import Array
from ..model.fitted import Fitted
from ..model.shapley import prepare, shapley_sums


@dataclass(frozen=True, eq=False)
class ShapValues:
    """A row's `values`, added over the columns, and its `base_values` give its prediction."""

    values: Array  # (rows, columns), or (rows, columns, classes)
    base_values: Array  # (rows,), or (rows, classes)
    feature_names: list[str]
    output_names: list[str] | None  # of the classes
    _fitted: Fitted = field(repr=False)
    _matrix: Array = field(repr=False)

    def to_shap(self) -> Any:
        """A `shap.Explanation`, for that library's plots. Levels and dates are shown as text."""
        shap = require("shap", "explain")
        matrix = to_host(self._matrix)
        features = self._fitted.schema.features
        shown = [feature.as_given(matrix[:, index]) for index, feature in enumerate(features)]
        return shap.Explanation(
            to_host(self.values),
            to_host(self.base_values),
            data=matrix,
            display_data=np.array([column.astype(object) for column in shown]).T,
            feature_names=self.feature_names,
            output_names=self.output_names,
        )


def require_additive(model: Any, fitted: Fitted, X: Array) -> None:
    if fitted.combiner.takes_median:
        raise ValueError(
            f"SHAP values need a sum of trees, but {type(model).__name__} takes a weighted median. "
            "Explain a forest instead, or use partial_dependence."
        )
    if len(fitted.forest.trees.sums.term_weight):
        raise ValueError(
            f"SHAP values need splits on one column, but this {type(model).__name__} has oblique "
            "ones. Use partial_dependence or oob_permutation_importance."
        )
    if fitted.combiner.picks_winner and fitted.forest.spreads:
        has_gaps = to_host(array_module(X).isnan(X).any(axis=0))
        for index in sorted(fitted.forest.used_features & set(np.flatnonzero(has_gaps))):
            raise ValueError(
                f"Column {fitted.schema.names[index]!r} has missing values, on which each C4.5 "
                f"member of this {type(model).__name__} votes for the winner of several leaves. "
                'That is no sum: explain complete rows, or bagging with voting="soft".'
            )


@runs_beside_its_data
def shap_values(model: Any, X: Any) -> ShapValues:
    """Exact path-dependent SHAP values, by original column.

    They add up to `predict_proba` or `predict`; for a boosted classifier, to `decision_function`;
    under a log link of gradient boosting, to the prediction's logarithm. An offset is left out.
    A surrogate's work is credited to the column that it stands in for.
    """
    fitted = fitted_of(model)
    n_nodes = len(fitted.forest.trees.child)
    matrix = dense(model._query(X).X)  # as the result is
    require_additive(model, fitted, matrix)
    classes = fitted.classes
    is_pair = fitted.width == 2  # then one class's values are the other's, negated
    prepared = prepare(fitted, slice(is_pair * 1, None))
    work = len(matrix) * n_nodes
    with choose_backend(model.device, model.n_jobs, work, matrix, EXPLAINING) as backend:
        values = shapley_sums(backend, fitted, prepared, matrix)
    xp = array_module(values)
    scale, offset = fitted.combiner.additive_terms(len(fitted.forest), fitted.width)
    values *= scale
    base = prepared.base * scale + offset
    names = list(map(str, classes.sorted)) if classes else None
    if classes is None:
        values, base = values[:, :, 0], base[0]
    elif is_pair and fitted.combiner.link != "identity":
        sign = (1.0 if classes.places[1] else -1.0) * (1 if fitted.combiner.adds_steps else 2)
        values, base, names = sign * values[:, :, 0], sign * base[0], None
    else:
        if is_pair:
            values = xp.concatenate([-values, values], axis=2)
            base = np.append(1.0 - base, base)
        values, base = classes.in_sorted_order(values), classes.in_sorted_order(base)
    base_values = xp.asarray(np.full((len(matrix), *np.shape(base)), base))
    return ShapValues(values, base_values, list(fitted.schema.names), names, fitted, matrix)
