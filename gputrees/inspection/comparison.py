"""Compare any estimators by cross-validation on the same folds."""

import inspect
import math
import time
import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit
from sklearn import model_selection
from sklearn.base import clone, is_classifier
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from ..data.targets import Classes, read_groups, read_labels, read_target, read_weights
from ..device import to_host
from ..estimators.parameters import SPLITTER, check, integer, is_integer
from ..evaluation.roc import roc_curve
from ..evaluation.scorers import SCORER_TYPE, require_higher_is_better, weight_option
from ..kernels.layout import Array

LEVEL = 0.95
Record = dict[str, Any]


class Rows(NamedTuple):
    X: Any
    y: Any
    weights: Array  # or None

    def take(self, rows: Array) -> "Rows":
        X, y = (_safe_indexing(part, rows) for part in self[:2])
        return Rows(X, y, None if self.weights is None else self.weights[rows])


Watcher = Callable[[str, Any, Rows], None]  # hears of each fitted model, and its held-out rows


def weight_argument(model: Any, name: str) -> str:
    if isinstance(model, Pipeline):
        step, last = model.steps[-1]
        return f"{step}__{weight_argument(last, name)}"
    if not has_fit_parameter(model, "sample_weight"):
        raise ValueError(f"The model {name!r} takes no sample_weight. Leave one of the two out.")
    return "sample_weight"


def folds_of(cv: Any, strata: Array, groups: Array, seed: Any) -> list[tuple[Array, Array]]:
    """`strata` is all zeros for regression."""
    if not is_integer(cv):
        return list(model_selection.check_cv(cv).split(strata, strata, groups))
    count, what = (len(strata), "rows") if groups is None else (groups.max() + 1, "groups")
    if cv > count:
        raise ValueError(f"cv={cv} is more folds than the {count} {what}. Lower it.")
    stratifies = strata.any() and np.bincount(strata).max() >= cv
    kind = "Stratified" * bool(stratifies) + "Group" * (groups is not None) + "KFold"
    with warnings.catch_warnings(action="ignore"):  # that a rare class misses some folds
        splitter = getattr(model_selection, kind)(cv, shuffle=True, random_state=seed)
        return list(splitter.split(strata, strata, groups))


def class_curve(model: Any, rows: Rows, label: Any) -> Any:
    """None unless the rows have some in the class, and some out of it."""
    is_positive = np.asarray(rows.y) == label
    used = is_positive if rows.weights is None else is_positive[rows.weights > 0]
    if used.all() or not used.any():
        return None
    is_own = np.asarray(model.classes_) == label
    if hasattr(model, "predict_proba"):
        scores = to_host(model.predict_proba(rows.X)) @ is_own
    else:
        scores = model.decision_function(rows.X) * (1 if is_own[-1] else -1)
        scores = scores if scores.ndim == 1 else model.decision_function(rows.X) @ is_own
    return roc_curve(is_positive, scores, sample_weight=rows.weights)


def is_scorer(scoring: Any) -> bool:
    """Of (estimator, X, y), as scikit-learn's are, and not of (truth, prediction)."""
    if isinstance(scoring, str | SCORER_TYPE):
        return True
    parameters = inspect.signature(scoring).parameters.values()
    return (
        sum(own.default is own.empty and own.kind < own.VAR_POSITIONAL for own in parameters) == 3
    )


def score_of(model: Any, rows: Rows, scoring: Any, positive: Any) -> float:
    if scoring is None:
        return curve.auc if (curve := class_curve(model, rows, positive)) else math.nan
    if rows.weights is not None and not rows.weights.any():
        return math.nan
    if is_scorer(scoring):
        weights = {} if rows.weights is None else {"sample_weight": rows.weights}
        return float(get_scorer(scoring)(model, rows.X, rows.y, **weights))
    return float(scoring(rows.y, model.predict(rows.X), **weight_option(scoring, rows.weights)))


def corrected_variance(scores: Array, ratio: float) -> float:
    """Of their mean. Folds share training rows, for which Nadeau and Bengio (2003) add `ratio`,
    that of the test rows to the training rows."""
    return float(scores.var(ddof=1)) * (1 / len(scores) + ratio)


def record_of(scores: Array, best: Array, ratio: float, least_variance: float) -> Record:
    mean, freedom = float(scores.mean()), len(scores) - 1
    error = math.sqrt(max(corrected_variance(scores, ratio), least_variance))
    reach = float(stdtrit(freedom, 0.5 + LEVEL / 2)) * error
    lead, spread = (
        float((best - scores).mean()),
        math.sqrt(corrected_variance(best - scores, ratio)),
    )
    p_value = 2 * float(stdtr(freedom, -abs(lead) / spread)) if spread else float(lead == 0)
    return {"score": mean, "low": mean - reach, "high": mean + reach, "p_value": p_value}


def compare_models(
    models: Mapping[str, Any],
    X: Any,
    y: Any,
    *,
    cv: Any = 10,
    groups: Any = None,
    scoring: Any = None,
    positive: Any = None,
    sample_weight: Any = None,
    random_state: Any = 0,
    _watch: Watcher | None = None,
) -> list[Record]:
    """A record for each named estimator, best first: `model`, `score`, `low`, `high`, `p_value` and
    `seconds`.

    `score` is the mean over the folds: of the AUC for two classes or a `positive` one, else of
    accuracy or R squared, unless `scoring` is given. `low` and `high` bound its 95% interval, and
    `p_value` is that of a paired test against the best. `seconds` is a fit's usual time. `cv` is a
    number of shuffled folds, which keep `groups` together, or any splitter or list of splits.
    """
    if not (isinstance(models, Mapping) and models):
        raise ValueError(f"models must be a dict from names to estimators, not {models!r:.80}.")
    check("cv", cv, integer(2) | SPLITTER, "compare_models")
    kinds = set(map(is_classifier, models.values()))
    if len(kinds) > 1 or (positive is not None and kinds != {True}):
        raise ValueError("models must be all classifiers, or all regressors and have no positive.")
    if positive is not None and scoring is not None:
        raise ValueError(
            "positive chooses the AUC's class. With scoring, use make_scorer's pos_label."
        )
    n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
    strata = np.zeros(n_rows, np.int32)
    classes: Classes | None
    if kinds == {True}:
        classes, strata = read_labels(y, n_rows)
        if positive is not None or len(classes) == 2:
            last = classes.listed()[classes.places.argmax()]
            classes.positive_number(positive := last if positive is None else positive, "positive")
    else:
        classes, truth = None, read_target(y, n_rows)
    if callable(scoring) and not is_scorer(scoring):
        require_higher_is_better(scoring, classes, to_host(strata if classes else truth))
    if scoring is None and positive is None:
        scoring = "accuracy" if kinds == {True} else "r2"
    rows = Rows(X, y, to_host(read_weights(sample_weight, n_rows)))
    groups = None if groups is None else read_groups(groups, n_rows)
    folds = folds_of(cv, to_host(strata), groups, random_state)
    arguments = {
        name: rows.weights is not None and weight_argument(models[name], name) for name in models
    }
    scores, seconds = np.empty((2, len(models), len(folds)))
    for number, (training, test) in enumerate(folds):
        learning, held = rows.take(training), rows.take(test)
        for place, (name, model) in enumerate(models.items()):
            with warnings.catch_warnings(action="ignore" if number else None):  # none twice
                start = time.perf_counter()
                weights = {str(arguments[name]): learning.weights} if arguments[name] else {}
                fitted = clone(model).fit(learning.X, learning.y, **weights)
                seconds[place, number] = time.perf_counter() - start
                scores[place, number] = score_of(fitted, held, scoring, positive)
                if _watch:
                    _watch(name, fitted, held)
    scores = scores[:, np.isfinite(scores).all(axis=0)]
    if scores.shape[1] < 2:
        raise ValueError(
            "Fewer than two folds can be scored, as when a class is very rare or a fold has one "
            "row. Use fewer folds, or another scoring."
        )
    ratio = sum(len(test) for _, test in folds) / sum(len(training) for training, _ in folds)
    order = np.argsort(-scores.mean(axis=1), kind="stable").tolist()
    records = []
    for place in order:
        # Stratified folds hide that the classes' shares are themselves a sample.
        least = scores[place].mean() * (1 - scores[place].mean()) / n_rows * (scoring == "accuracy")
        record = {"model": list(models)[place]} | record_of(
            scores[place], scores[order[0]], ratio, least
        )
        if scoring in (None, "accuracy", "roc_auc"):
            record |= {"low": max(record["low"], 0.0), "high": min(record["high"], 1.0)}
        records.append(
            record | {"seconds": float(np.quantile(seconds[place], 0.5, method="lower"))}
        )
    return records
