"""Prediction on one thread, of many rows and of one, beside XGBoost and scikit-learn."""

import importlib
import statistics
import time
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

import gputrees as gt

from . import workloads
from .measure import median_seconds, print_header, print_row

N_CALLS = 300
ONE_THREAD = {"n_jobs": 1, "random_state": 0}


def with_text(X: Any) -> pd.DataFrame:
    """Three columns become levels, and one gets gaps."""
    frame = pd.DataFrame(X).add_prefix("x")
    for name, count in (("x0", 4), ("x3", 12), ("x4", 60)):
        levels = np.digitize(frame[name], np.linspace(-2, 2, count - 1))
        frame[name] = pd.Categorical.from_codes(levels, [f"level {n}" for n in range(count)])
    return frame.assign(x7=frame["x7"].mask(frame["x8"] > 1))


def one_row_seconds(predict: Callable[[Any], Any], X: Any) -> float:
    """Each call gets a row that it has not seen."""
    rows, times = [X[row : row + 1].copy() for row in range(N_CALLS)], []
    for row in rows:
        start = time.perf_counter()
        predict(row)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def compare(name: str, ours: Any, theirs: Any, new: Any, options: Namespace) -> None:
    bulk, one = [], []
    for predict in (ours, theirs):
        predict(new), predict(new[:1])
        bulk.append(1e3 * median_seconds(partial(predict, new), options.repeats))
        one.append(1e6 * one_row_seconds(predict, new))
    print_row(name, *bulk, bulk[1] / bulk[0], *one, one[1] / one[0])


def run(options: Namespace) -> None:
    xgboost = importlib.import_module("xgboost")
    X, y, new, _ = workloads.make("tall", options.scale or 0.1)
    print_header("model", "all rows, ms", "peer", "ratio", "one row, \u00b5s", "peer", "ratio")
    boosting = {"n_estimators": 300, "max_depth": 6, "learning_rate": 0.1} | ONE_THREAD
    for kind, form in (("array", np.asarray), ("frame with text", with_text)):
        ours = gt.GradientBoostedTreesClassifier(**boosting, early_stopping=False, device="cpu")
        peer = xgboost.XGBClassifier(**boosting, enable_categorical=True).fit(form(X), y)
        calls = ours.fit(form(X), y).predict_proba, peer.get_booster().inplace_predict
        compare(f"boosting, {kind}", *calls, form(new), options)
    for depth in (8, 16, None):
        forest = {"n_estimators": 100, "max_depth": depth} | ONE_THREAD
        models = gt.RandomForestClassifier(**forest, device="cpu"), RandomForestClassifier(**forest)
        calls = (
            model.set_params(n_jobs=-1).fit(X, y).set_params(n_jobs=1).predict_proba
            for model in models
        )
        compare(f"forest, depth {depth or 'unlimited'}", *calls, new, options)
