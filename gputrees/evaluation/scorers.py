"""Apply scikit-learn's scorers to answers that are already there."""

import inspect
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer

from ..data.targets import Classes
from ..kernels.layout import Array

SCORER_TYPE: Any = type(get_scorer("r2"))  # what `make_scorer` gives


class GivenEstimates(RegressorMixin, BaseEstimator):
    def predict(self, answers: Array) -> Array:
        return answers[:, 0]


class GivenShares(ClassifierMixin, BaseEstimator):
    """Its labels are the places in `classes_`, so that the second class is the positive one."""

    def __init__(self, classes: Classes) -> None:
        self.classes = classes
        self.classes_ = np.arange(len(classes))

    def predict(self, answers: Array) -> Array:
        return self.classes.places[self.classes.winners(answers)]

    def predict_proba(self, answers: Array) -> Array:
        return self.classes.in_sorted_order(answers)


def weight_option(function: Any, weights: Array) -> dict[str, Array]:
    """For a user's function of (truth, prediction)."""
    if weights is None or not len(weights) or weights.min() == weights.max():
        return {}
    parameters = inspect.signature(function).parameters.values()
    if not any(own.name == "sample_weight" or own.kind == own.VAR_KEYWORD for own in parameters):
        raise ValueError(
            "The rows have weights, but the scoring function takes no sample_weight. Give it that "
            "argument, or name a scorer."
        )
    return {"sample_weight": weights}


def score_answers(
    scoring: Any, classes: Classes | None, y: Array, answers: Array, weights: Array = None
) -> float:
    """Higher is better. `y` has class numbers or targets, and `answers` is (rows, classes or 1).

    `scoring` is a scorer's name, a function of (truth, predictions), or else asks for the default.
    """
    if not len(y):
        return np.nan
    if callable(scoring) and not isinstance(scoring, SCORER_TYPE):
        options = weight_option(scoring, weights)
        if classes is None:
            return float(scoring(y, answers[:, 0], **options))
        return float(
            scoring(classes.labels(y), classes.labels(classes.winners(answers)), **options)
        )
    if not isinstance(scoring, str | SCORER_TYPE):
        scoring = "accuracy" if classes else "r2"
    given = GivenShares(classes) if classes else GivenEstimates()
    options = {} if weights is None else {"sample_weight": weights}
    try:
        return float(
            get_scorer(scoring)(given, answers, classes.places[y] if classes else y, **options)
        )
    except (AttributeError, ValueError) as error:
        kind = f"{len(classes)} classes" if classes else "regression"
        raise ValueError(f"The scorer {scoring!r} does not suit {kind} here: {error}") from error


def try_scorer(scoring: Any, classes: Classes | None, weights: Array = None) -> None:
    """Refuse a scorer of the wrong kind before any work is done."""
    if callable(scoring) and not isinstance(scoring, SCORER_TYPE):
        weight_option(scoring, weights if weights is None else weights[weights > 0])
    if isinstance(scoring, str):
        y: Array = np.arange(2 * len(classes)) // 2 if classes else np.arange(1.0, 4.0)
        score_answers(scoring, classes, y, np.eye(len(classes))[y] if classes else y[:, None])


def require_higher_is_better(scoring: Any, classes: Classes | None, y: Array) -> None:
    """An error in place of a score would make early stopping keep the worst round."""
    if classes:
        good = np.eye(len(classes))[y]
        poor = np.roll(good, 1, axis=1)
    else:
        poor = np.full((len(y), 1), y.mean())
        good = 0.99 * y[:, None] + 0.01 * poor
    if score_answers(scoring, classes, y, good) < score_answers(scoring, classes, y, poor):
        raise ValueError(
            "scoring must be higher for better predictions, but this one is lower, as an error "
            "is. Return its negative."
        )
