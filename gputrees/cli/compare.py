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

from ..evaluation.roc import roc_curve
from ..export.plots import plot_roc
from .columns import read_training, tell
from .models import exists, make_models
from .output import save_figure

DEFAULT_MODELS = ("cart", "c45", "chaid", "bagging", "adaboost")


def held_out_answers(
    model: Any, X: pd.DataFrame, y: pd.Series, folds: list[Any]
) -> tuple[Any, pd.DataFrame, float]:
    """Each row's held-out prediction and probabilities, and the seconds per fit."""
    model = clone(model).set_params(verbose=0)
    model.fit(X.iloc[folds[0][0]], y.iloc[folds[0][0]])  # compiling is not the model's time
    predictions, shares, seconds = [], [pd.DataFrame()], 0.0
    for training, test in tqdm(
        folds, type(model).__name__, leave=False, disable=not sys.stderr.isatty()
    ):
        start = time.perf_counter()
        model.fit(X.iloc[training], y.iloc[training])
        seconds += time.perf_counter() - start
        predictions.append(pd.Series(model.predict(X.iloc[test]), test))
        if hasattr(model, "classes_"):
            shares.append(pd.DataFrame(model.predict_proba(X.iloc[test]), test, model.classes_))
    return (
        pd.concat(predictions).sort_index().to_numpy(),
        pd.concat(shares).sort_index().fillna(0.0),
        seconds / len(folds),
    )


def positive_class(y: pd.Series, name: str | None) -> Any:
    """The one named, or else the rarest."""
    counts = y.value_counts()
    classes = {str(label): label for label in counts[counts > 0].index}
    if name is not None and name not in classes:
        raise ValueError(f"--positive {name!r} is not a class; choose from {', '.join(classes)}.")
    return classes[name or list(classes)[-1]]


def compare(options: Namespace) -> None:
    X, y, classifies = read_training(options)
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
    positive, truth = positive_class(y, options.positive) if classifies else None, y.to_numpy()
    rows, curves = {}, {}
    for name, model in zip(names, models, strict=True):
        predicted, shares, seconds = held_out_answers(model, X, y, folds)
        if classifies:
            curves[name] = roc_curve(truth == positive, shares.get(positive, np.zeros(len(y))))
            aucs = [roc_curve(truth == label, shares[label]).auc for label in shares.columns]
            rows[name] = {"accuracy": np.mean(predicted == truth), "AUC": np.mean(aucs)}
        else:
            rows[name] = {
                "R2": r2_score(truth, predicted),
                "RMSE": np.sqrt(np.mean((predicted - truth) ** 2)),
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
        + " AUC is the mean of each class against the rest." * classifies
    )
    if options.plot:
        save_figure(plot_roc(curves), options.plot)
        tell(f"The curves are for the class {positive!r} (overrule with --positive).")
