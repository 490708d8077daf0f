"""`gputrees compare`: cross-validate several models on the same folds."""

import sys
import time
import warnings
from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, StratifiedKFold
from tqdm.auto import tqdm

from ..evaluation.roc import RocCurve, roc_curve
from ..export.plots import plot_roc
from .columns import tell
from .models import exists, make_models
from .output import save_figure
from .training import Training, read_training

DEFAULT_MODELS = ("cart", "c45", "chaid", "bagging", "adaboost")
FALSE_RATES = np.linspace(0, 1, 501)


def held_out_answers(
    model: Any, table: Training, folds: list[Any]
) -> tuple[Any, list[pd.DataFrame], float]:
    """Each row's held-out prediction, each fold's probabilities, and the seconds per fit."""
    model = table.prepared(clone(model)).set_params(verbose=0)
    X, y, weights, *_ = table

    def fit(rows: Any) -> None:
        model.fit(X.iloc[rows], y.iloc[rows], None if weights is None else weights[rows])

    fit(folds[0][0])  # compiling is not the model's time
    predictions = []
    shares = []
    seconds = 0.0
    for training, test in tqdm(
        folds, type(model).__name__, leave=False, disable=not sys.stderr.isatty()
    ):
        start = time.perf_counter()
        with warnings.catch_warnings(action="ignore"):  # the first fit has given them
            fit(training)
            seconds += time.perf_counter() - start
            predictions.append(pd.Series(model.predict(X.iloc[test]), test))
            if hasattr(model, "classes_"):
                shares.append(pd.DataFrame(model.predict_proba(X.iloc[test]), test, model.classes_))
    return pd.concat(predictions).sort_index().to_numpy(), shares, seconds / len(folds)


def mean_curve(y: pd.Series, shares: list[pd.DataFrame], label: Any) -> RocCurve | None:
    """The mean of the curves of the folds that have rows in and out of the class.

    Each fold has a model of its own, so its scores are never ranked against another's.
    """
    truths = ((y.iloc[share.index] == label).to_numpy(bool) for share in shares)
    curves = [
        roc_curve(truth, scores.get(label, np.zeros(len(scores))))
        for truth, scores in zip(truths, shares, strict=True)
        if 0 < truth.sum() < len(truth)
    ]
    if not curves:
        return None
    tpr = np.mean([np.interp(FALSE_RATES, curve.fpr, curve.tpr) for curve in curves], axis=0)
    aucs = np.array([curve.auc for curve in curves])
    # Folds share training rows, for which Nadeau and Bengio (2003) add the ratio of test rows.
    spread = aucs.var(ddof=1) if len(aucs) > 1 else 1.0
    variance = spread * (1 / len(aucs) + 1 / (len(shares) - 1))
    fpr = np.append(0.0, FALSE_RATES)
    tpr = np.append(0.0, tpr)
    summary = float(aucs.mean()), float(variance)
    return RocCurve(fpr, tpr, np.full(len(fpr), np.nan), *summary, freedom=max(len(aucs) - 1, 1))


def positive_class(y: pd.Series, name: str | None) -> Any:
    """The one named, or else the second of two."""
    classes = {str(label): label for label in sorted(y.unique())}
    if name is None and len(classes) > 2:
        raise ValueError(
            f"--plot draws one class. Pass --positive with one of {', '.join(classes)}."
        )
    if name is not None and name not in classes:
        raise ValueError(f"--positive {name!r} is not a class; choose from {', '.join(classes)}.")
    return classes[name or list(classes)[-1]]


def compare(options: Namespace) -> None:
    X, y, weights, classifies, *_ = table = read_training(options)
    defaults = [name for name in DEFAULT_MODELS if exists(name, classifies)]
    names = [name.strip() for name in options.models.split(",")] if options.models else defaults
    models = make_models(names, classifies, options.set, options.device)
    if options.plot and not classifies:
        raise ValueError(
            "--plot draws ROC curves, which need classes. Drop it, or pass --task classify."
        )
    if not 2 <= options.folds <= len(y):
        raise ValueError(f"--folds must be from 2 to the {len(y)} rows, not {options.folds}.")
    can_stratify = classifies and y.value_counts().max() >= options.folds
    with warnings.catch_warnings(action="ignore"):  # that a rare class misses some folds
        splitter = (StratifiedKFold if can_stratify else KFold)(
            options.folds, shuffle=True, random_state=0
        )
        folds = list(splitter.split(X, pd.factorize(y)[0]))
    positive = positive_class(y, options.positive) if options.plot else None
    truth = y.to_numpy()
    rows = {}
    curves = {}
    for name, model in zip(names, models, strict=True):
        predicted, shares, seconds = held_out_answers(model, table, folds)
        if classifies:
            by_class = {label: mean_curve(y, shares, label) for label in y.unique()}
            curves[name] = by_class.get(positive)
            aucs = [curve.auc for curve in by_class.values() if curve]
            accuracy = np.average(predicted == truth, weights=weights)
            rows[name] = {"accuracy": accuracy, "AUC": np.mean(aucs) if aucs else np.nan}
        else:
            rows[name] = {
                "R2": r2_score(truth, predicted, sample_weight=weights),
                "RMSE": np.sqrt(np.average((predicted - truth) ** 2, weights=weights)),
            }
        rows[name]["seconds"] = seconds
    print(
        pd.DataFrame(rows)
        .T.rename_axis("model")
        .reset_index()
        .to_string(index=False, float_format="{:.4f}".format)
    )
    tell(
        f"{options.folds} folds; seconds per fit."
        + " AUC is the mean over folds, and over each class against the rest." * classifies
    )
    if options.plot and None in curves.values():
        raise ValueError(f"No fold has rows both in and out of {positive!r}. Pass fewer --folds.")
    if options.plot:
        save_figure(plot_roc(curves), options.plot)
        tell(f"The curves are for the class {positive!r} (overrule with --positive).")
