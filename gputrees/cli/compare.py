"""`gputrees compare`: `compare_models` on a file."""

import sys
from argparse import Namespace
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from ..evaluation.roc import RocCurve
from ..export.plots import plot_roc
from ..inspection.comparison import Rows, class_curve, compare_models, corrected_variance
from .columns import tell
from .models import exists, make_models
from .output import save_figure
from .training import read_training

DEFAULT_MODELS = ("cart", "c45", "chaid", "bagging", "adaboost")
FALSE_RATES = np.linspace(0, 1, 501)


def mean_curve(by_fold: list[RocCurve | None]) -> RocCurve:
    """Each fold has a model of its own, so its scores are never ranked against another's."""
    curves = [curve for curve in by_fold if curve]
    tpr = np.mean([np.interp(FALSE_RATES, curve.fpr, curve.tpr) for curve in curves], axis=0)
    aucs = np.array([curve.auc for curve in curves])
    summary = float(aucs.mean()), corrected_variance(aucs, 1 / (len(by_fold) - 1))
    fpr, tpr = np.append(0.0, FALSE_RATES), np.append(0.0, tpr)
    return RocCurve(fpr, tpr, np.full(len(fpr), np.nan), *summary, freedom=len(aucs) - 1)


def positive_class(y: pd.Series, options: Namespace) -> Any:
    """The one named, or else the second of two, or else None."""
    classes = {str(label): label for label in sorted(y.unique())}
    name = options.positive
    if name is None and len(classes) != 2 and options.plot:
        raise ValueError(
            f"--plot draws one class. Pass --positive with one of {', '.join(classes)}."
        )
    if name is not None and name not in classes:
        raise ValueError(f"--positive {name!r} is not a class; choose from {', '.join(classes)}.")
    return classes[name or list(classes)[-1]] if name or len(classes) == 2 else None


def compare(options: Namespace) -> None:
    X, y, weights, classifies, *_ = table = read_training(options)
    defaults = [name for name in DEFAULT_MODELS if exists(name, classifies)]
    names = [name.strip() for name in options.models.split(",")] if options.models else defaults
    made = make_models(names, classifies, options.set, options.device)
    models = {
        name: table.prepared(model).set_params(verbose=0)
        for name, model in zip(names, made, strict=True)
    }
    if (options.plot or options.positive) and not classifies:
        raise ValueError("--plot and --positive need classes. Drop them, or pass --task classify.")
    if not 2 <= options.folds <= len(y):
        raise ValueError(f"--folds must be from 2 to the {len(y)} rows, not {options.folds}.")
    positive = positive_class(y, options) if classifies else None
    curves: dict[str, list[Any]] = defaultdict(list)
    hits: dict[str, Any] = defaultdict(lambda: np.zeros(2))
    bar = tqdm(
        total=options.folds * len(models), unit="fit", leave=False, disable=not sys.stderr.isatty()
    )

    def watch(name: str, model: Any, held: Rows) -> None:
        bar.update()
        if positive is not None:
            counts = np.ones(len(held.y)) if held.weights is None else held.weights
            hits[name] += counts @ (model.predict(held.X) == held.y.to_numpy()), counts.sum()
            curves[name].append(options.plot and class_curve(model, held, positive))

    with bar:
        given = {
            "positive": positive,
            "sample_weight": weights,
            "groups": table.extras.get("groups"),
        }
        results = pd.DataFrame(
            compare_models(models, X, y, cv=options.folds, _watch=watch, **given)
        )
    measure = "AUC" if positive is not None else "accuracy" if classifies else "R2"
    if positive is not None:
        results.insert(5, "accuracy", [np.divide(*hits[name]) for name in results["model"]])
    print(
        results.rename(columns={"score": measure}).to_string(
            index=False, float_format="{:.4f}".format
        )
    )
    tell(
        f"The mean {measure} of {options.folds} folds, its 95% interval, a paired test against the "
        "best, and the seconds of a fit."
    )
    if options.plot:
        save_figure(plot_roc({name: mean_curve(curves[name]) for name in models}), options.plot)
        tell(f"The curves are for the class {positive!r} (overrule with --positive).")
