"""What the exports ask of a model and of its nodes."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..estimators.parameters import is_collection
from ..kernels.layout import STOP
from ..model.combiners import Sum
from ..model.fitted import Fitted
from ..model.reading import Node
from ..model.wording import one_line, with_every_gap


def fitted_of(model: Any, takes_graph: bool = False) -> Fitted:
    check_is_fitted(model)
    if not isinstance(getattr(model, "_fitted", None), Fitted):
        raise TypeError(f"model must be a gputrees estimator, not {type(model).__name__}.")
    if model._fitted.links is not None and not takes_graph:
        raise ValueError(
            "This needs trees, but the model is a DecisionGraphClassifier. Use export_text, "
            "export_graphviz, plot_tree or save."
        )
    return model._fitted.of_one_target("This function")


def without_offset(model: Any, target: str) -> Fitted:
    fitted = fitted_of(model)
    if fitted.has_offset:
        raise ValueError(
            f"{target} cannot take the offset that this {type(model).__name__} was fitted with. "
            "Use export_sql(offset=), or save."
        )
    return fitted


def as_shown(model: Any, feature_names: Any, class_names: Any, show_missing: bool) -> Fitted:
    """The fitted model under other names, if any are given. `class_names=True` keeps its own."""
    fitted = fitted_of(model, takes_graph=True)
    fitted = with_every_gap(fitted) if show_missing else fitted
    if feature_names is not None:
        names = read_names(feature_names, len(fitted.schema.features), "feature_names")
        pairs = zip(fitted.schema.features, names, strict=True)
        features = tuple(replace(feature, name=name) for feature, name in pairs)
        fitted = replace(fitted, schema=replace(fitted.schema, features=features))
    if fitted.classes and class_names is not None and not isinstance(class_names, bool):
        labels = np.array(read_names(class_names, len(fitted.classes), "class_names"), object)
        fitted = replace(fitted, classes=replace(fitted.classes, sorted=labels))
    return fitted


def read_names(names: Any, count: int, argument: str) -> list[str]:
    if not is_collection(names) or len(listed := list(map(str, names))) != count:
        raise ValueError(f"{argument} must be a list of {count} names, not {names!r:.80}.")
    return listed


def member_title(fitted: Fitted, member: int) -> str:
    combiner = fitted.combiner
    if isinstance(combiner, Sum) and fitted.classes:
        label = one_line(labels_by_number(fitted)[combiner.column_of(member)])
        return f"member {member}, adds to the score of {label}"
    weight = "" if combiner.weights is None else f", weight {combiner.weights[member]:.4g}"
    return f"member {member}{weight}"


def chosen_members(fitted: Fitted, member: int | None) -> range:
    numbers = range(len(fitted.forest))
    if member is not None and member not in numbers:
        raise ValueError(f"member must be from 0 to {numbers[-1]}, not {member!r}.")
    return numbers if member is None else numbers[member : member + 1]


def branch_order(node: Node) -> list[int]:
    """The branches, with the way of a row that no test routes last. That may be STOP."""
    last = max(node.fallback, STOP)
    return [branch for branch in range(len(node.children)) if branch != last] + [last]


def labels_by_number(fitted: Fitted) -> list[Any]:
    assert fitted.classes is not None
    return fitted.classes.listed()
