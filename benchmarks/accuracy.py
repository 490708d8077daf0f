"""Each model's defaults on ten real tables, beside whichever peers are installed."""

import importlib
import importlib.util
import statistics
from argparse import Namespace
from functools import partial
from typing import Any

from . import tables
from .measure import print_header, print_row, seconds

# The module, the start of the classes' names, their settings, and whether they take categories.
MODELS = {
    "scikit-learn's forest": ("sklearn.ensemble", "RandomForest", {"n_jobs": -1}, False),
    "forest": ("gputrees", "RandomForest", {}, True),
    "extra trees": ("gputrees", "ExtraTrees", {}, True),
    "oblique forest": ("gputrees", "RandomForest", {"splitter": "oblique"}, True),
    "gradient boosting": ("gputrees", "GradientBoostedTrees", {}, True),
    "scikit-learn's boosting": ("sklearn.ensemble", "HistGradientBoosting", {}, True),
    "XGBoost": ("xgboost", "XGB", {"enable_categorical": True}, True),
    "LightGBM": ("lightgbm", "LGBM", {"verbose": -1}, True),
    "CatBoost": ("catboost", "CatBoost", {"verbose": 0, "allow_writing_files": False}, False),
}


def measure(name: str, table: tuple[Any, ...], options: Namespace) -> tuple[float, float]:
    """The mean loss over the seeds, and the seconds of the last fit."""
    module, start, settings, takes_levels = MODELS[name]
    X, y, X_test, y_test = table
    if not takes_levels:
        X, X_test = tables.coded(X), tables.coded(X_test)
    kind = "Regressor" if y.dtype.kind == "f" else "Classifier"
    settings = settings | ({"device": options.device} if module == "gputrees" else {})
    losses = []
    for seed in range(options.repeats):
        model = getattr(importlib.import_module(module), start + kind)(
            **settings, random_state=seed
        )
        took = seconds(partial(model.fit, X, y))
        losses.append(tables.loss(model, X_test, y_test))
    return statistics.mean(losses), took


def run(options: Namespace) -> None:
    loaded = [tables.load(name) for name in tables.TABLES]
    print_header("model", "loss", "all fits, s", *tables.TABLES)
    base = []
    for name, (module, *_) in MODELS.items():
        is_wanted = not base or module == "gputrees" or not options.no_peers
        if is_wanted and importlib.util.find_spec(module.partition(".")[0]):
            losses, times = zip(*(measure(name, table, options) for table in loaded), strict=True)
            base = base or losses
            ratios = [loss / other for loss, other in zip(losses, base, strict=True)]
            cells = (f"{ratio:.2f}" for ratio in ratios)
            print_row(name, f"{statistics.geometric_mean(ratios):.3f}", f"{sum(times):.1f}", *cells)
