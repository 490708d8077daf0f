"""Gather a report's parts, and write them as one file."""

import os
from importlib.resources import files
from typing import Any

import numpy as np

from .. import __version__
from ..data.offsets import with_offset
from ..data.table import Data
from ..data.targets import finite_numbers, read_column, read_weights, true_numbers
from ..device import runs_beside_its_data, to_host
from ..estimators.tree import Tree
from ..evaluation.roc import roc_curve
from ..export.members import fitted_of
from ..growth.bags import fingerprint
from ..inspection.gains import by_decile, gains_table
from ..kernels.layout import Array
from ..model.fitted import Fitted, Query
from ..storage.archive import replacing
from . import charts, sections
from .charts import Axis, line_chart, number, padded, percent
from .scores import Weights, class_scores, number_scores

N_SEGMENTS = 12  # that show before the rest is unfolded
MAX_SEGMENTS = 1000


def origin_of(model: Any, query: Query, truth: Array) -> str:
    """Whether the rows are those of the fit."""
    fitted = model._fitted
    last = getattr(model, "_bags", [None])[-1]
    n_rows, mark = fitted.training or (
        (last.sampling.n_rows, last.fingerprint) if last else (0, None)
    )
    if mark is None:
        return "unknown"
    data = Data(query.source, fitted.schema, query.X, fitted.classes, truth, None)
    if len(truth) >= n_rows and fingerprint(data, n_rows) == mark:
        return "training" if len(truth) == n_rows else "partly"
    return "as many" if len(truth) == n_rows else "other"


def class_of_interest(fitted: Fitted, positive: Any) -> tuple[int, Any]:
    """Its number and label. Of two classes it is by default the second."""
    classes = fitted.classes
    assert classes
    if positive is None and len(classes) == 2:
        positive = classes.listed()[classes.places.argmax()]
    return classes.positive_number(positive, "positive"), positive


def quality_charts(
    amounts: Array, scores: Array, weights: Array, name: str, classifies: bool
) -> list[dict[str, Any]]:
    deciles = by_decile(scores, amounts * weights, weights)
    rows, caught, predicted = (
        [decile[key] for decile in deciles] for key in ("rows", "positives", "score")
    )
    seen, label = np.divide(caught, rows), percent if classifies else number
    found = []
    if classifies:
        fpr, tpr, _ = roc_curve(amounts > 0, scores, sample_weight=weights)
        x, y = (
            Axis(f"Share of {whose} flagged", 0, 1, percent) for whose in ("the others", name[:24])
        )
        note = "The nearer the top left, the better. The dashes are guessing."
        found.append(line_chart("ROC curve", note, x, y, (fpr, tpr), True))
    if amounts.min() >= 0:
        points = [np.cumsum([0, *part]) / sum(part) for part in (rows, caught)]
        x, y = (
            Axis(title, 0, 1, percent)
            for title in ("Share of rows, highest score first", "Share captured")
        )
        note = f"The top fifth of the rows holds {np.interp(0.2, *points):.0%} of all {name}."
        found.append(line_chart("Gains", note, x, y, points, True))
    axis = padded("Predicted", [*predicted, *seen], label)
    note = "By tenths of the rows. On the dashes, predictions are right on average."
    found.append(
        line_chart(
            "Calibration", note, axis, axis._replace(title="Observed"), (predicted, seen), True
        )
    )
    return found


def segments_of(model: Any, X: Any, y: Any, weights: Array, positive: Any) -> list[dict[str, Any]]:
    """With the lift left out where the target can be negative."""
    if model._fitted.classes:
        return gains_table(model, X, y, positive, sample_weight=weights)
    truth = to_host(finite_numbers(read_column(y, "y", None), "y"))
    shift = 0.0 if truth.min() >= 0 else 1.0 - truth.min()
    records = gains_table(model, X, truth + shift, sample_weight=weights)
    return [
        own | {"rate": own["rate"] - shift, "lift": None if shift else own["lift"]}
        for own in records
    ]


@runs_beside_its_data
def report(
    model: Any,
    X: Any,
    y: Any,
    path: str | os.PathLike[str],
    *,
    positive: Any = None,
    sample_weight: Any = None,
    offset: Any = None,
) -> None:
    """Write one HTML file, which needs no network, on how the model does on these rows.

    `positive` is the class of interest: by default the second of two. `offset` is as in `predict`.
    """
    import jinja2

    fitted = fitted_of(model, takes_graph=True)
    len(fitted.forest)  # refuses members from other libraries
    query = model._query(with_offset(X, offset))
    n_rows, target = len(query.X), str(getattr(y, "name", None) or "the target")
    given = to_host(read_weights(sample_weight, n_rows))
    all_weights = np.ones(n_rows) if given is None else given
    used = all_weights > 0
    weights = Weights.of(all_weights[used], getattr(model, "weights_are", "auto"))
    votes = to_host(model._votes(query))[used]
    if fitted.classes:
        column, positive = class_of_interest(fitted, positive)
        truth = true_numbers(fitted.classes, y, n_rows)
        name, label, amounts = str(positive), percent, (truth[used] == column) * 1.0
        if np.ptp(amounts) == 0:
            raise ValueError(f"y needs rows both in and out of the class {positive!r}. Pass more.")
        predicted = fitted.classes.winners(votes)
        scores = class_scores(truth[used], predicted, votes, weights, (column, name))
    elif positive is not None:
        raise ValueError(f"positive is for classifiers, not {type(model).__name__}. Leave it out.")
    else:
        truth = to_host(finite_numbers(read_column(y, "y", n_rows), "y"))
        column, name, label, amounts = 0, target, number, truth[used]
        scores = number_scores(amounts, votes[:, 0], weights)
    importances = model.feature_importances_
    outcome = column, "Mean probability" if fitted.classes else "Mean prediction", label
    is_tree = isinstance(model, Tree)
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    page = environment.from_string((files(__package__) / "page.html").read_text("utf-8")).render(
        kind=type(model).__name__,
        target=target,
        name=name,
        classifies=bool(fitted.classes),
        n_rows=n_rows,
        total_weight=None if given is None else float(given.sum()),
        origin=origin_of(model, query, truth),
        base_rate=weights.mean(amounts),
        scores=scores,
        quality=quality_charts(
            amounts, votes[:, column], weights.values, name, bool(fitted.classes)
        ),
        importance=sections.importance_chart(fitted, importances),
        dependences=sections.dependence_charts(model, query, all_weights, importances, outcome),
        tree=sections.tree_of(fitted.as_members(), column, positive, label) if is_tree else None,
        segments=segments_of(model, X, y, given, positive) if is_tree else [],
        limits=(N_SEGMENTS, MAX_SEGMENTS),
        columns=sections.column_records(fitted, query.X, all_weights),
        settings=sections.settings_of(model),
        digest=model.digest(),
        version=__version__,
        label=label,
        number=number,
        plot=charts,
    )
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))
