"""Gradient boosting at equal settings, beside whichever peers are installed."""

import importlib
import importlib.util
import statistics
from argparse import Namespace
from functools import partial
from typing import Any

import joblib

from . import workloads
from .measure import in_fresh_process, median_seconds, print_header, print_row, seconds

ROUNDS, DEPTH, STEP, LEAF, L2 = 100, 6, 0.1, 20, 1.0
COMMON = {"max_depth": DEPTH, "learning_rate": STEP}
OURS = {"n_estimators": ROUNDS, "min_samples_leaf": LEAF, "l2_regularization": L2}
OURS |= {"subsample": 1.0, "max_features": None, "early_stopping": False}
# Each library's module, the start of its classes' names, and its words for the settings.
LIBRARIES = {
    "gputrees": ("gputrees", "GradientBoostedTrees", OURS),
    "LightGBM": (
        "lightgbm",
        "LGBM",
        {"n_estimators": ROUNDS, "num_leaves": 2**DEPTH, "reg_lambda": L2, "verbose": -1},
    ),
    "XGBoost": ("xgboost", "XGB", {"n_estimators": ROUNDS, "max_bin": 255}),
    "scikit-learn": (
        "sklearn.ensemble",
        "HistGradientBoosting",
        {"max_leaf_nodes": None, "l2_regularization": L2, "early_stopping": False},
    ),
}


def make_model(library: str, name: str, device: str) -> Any:
    module, start, settings = LIBRARIES[library]
    kind = "Classifier" if workloads.WORKLOADS[name].classes else "Regressor"
    model = getattr(importlib.import_module(module), start + kind)(**COMMON, **settings)
    shared = {"n_jobs": joblib.cpu_count(), "device": device, "random_state": 0}
    return model.set_params(
        **{key: shared[key] for key in shared.keys() & model.get_params().keys()}
    )


def measure(library: str, name: str, options: Namespace) -> tuple[float, float, float]:
    device = options.device if library in ("gputrees", "XGBoost") else "cpu"
    arrays = workloads.make(name, options.scale or (1.0 if options.full else 0.2))
    if device != "cpu":
        arrays = tuple(map(importlib.import_module("cupy").asarray, arrays))
    X, y, X_test, y_test = arrays
    model = make_model(library, name, device)
    method = getattr(model, "predict_proba", model.predict)
    model.fit(X[:3000], y[:3000])
    method(X_test[:3000])
    fits = [seconds(partial(model.fit, X, y), device) for _ in range(options.repeats)]
    predict = median_seconds(partial(method, X_test), options.repeats, device)
    score = model.score(
        X_test, y_test if library == "gputrees" or device == "cpu" else y_test.get()
    )
    return statistics.median(fits), 1000 * predict, float(score)


def run(options: Namespace) -> None:
    libraries = [
        library
        for library, (module, *_) in LIBRARIES.items()
        if importlib.util.find_spec(module.partition(".")[0])
        and (library == "gputrees" or not options.no_peers)
    ]
    print_header("workload", "library", "fit, s", "predict, ms", "score")
    for name in options.workloads or ("tall", "regress"):
        for library in libraries:
            print_row(name, library, *in_fresh_process(measure, library, name, options))
