"""What the exports ask of a model and of its nodes."""

import math
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..kernels.layout import STOP, Array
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


def vote_of(fitted: Fitted, member: int, node: Node) -> Array:
    """What a member adds to the vote when a row ends in this node."""
    if not fitted.is_hard:
        return node.answer
    return (np.arange(fitted.width) == node.answer.argmax()) * fitted.all_says()[member]


def takes_median(fitted: Fitted) -> bool:
    return fitted.classes is None and fitted.says is not None


def softmax_scale(fitted: Fitted) -> float:
    """Boosted probabilities are the softmax of the votes times this."""
    return fitted.width / max(1, fitted.width - 1) ** 2 / math.fsum(fitted.says)


def labels_by_number(fitted: Fitted) -> list[Any]:
    assert fitted.classes is not None
    return fitted.classes.listed()
