"""What the exports ask of a model and of its nodes."""

from typing import Any

from sklearn.utils.validation import check_is_fitted

from ..kernels.layout import STOP
from ..model.fitted import Fitted
from ..model.reading import Node


def fitted_of(model: Any) -> Fitted:
    check_is_fitted(model)
    if not isinstance(getattr(model, "_fitted", None), Fitted):
        raise TypeError(f"model must be a gputrees estimator, not {type(model).__name__}.")
    return model._fitted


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
