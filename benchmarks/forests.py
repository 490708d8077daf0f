"""The forest workloads, beside scikit-learn and whichever peers are installed."""

import importlib
import importlib.util
import statistics
from argparse import Namespace
from typing import Any

import joblib

from . import workloads
from .measure import in_fresh_process, peak_megabytes, print_header, print_row, seconds

# The module of each library's forests, and whether it needs a GPU.
LIBRARIES = {
    "scikit-learn": ("sklearn.ensemble", False),
    "scikit-learn-intelex": ("sklearnex.ensemble", False),
    "cuML": ("cuml.ensemble", True),
    "XGBoost": ("xgboost", True),
    "gputrees": ("gputrees", False),
    "gputrees, GPU": ("gputrees", True),
}
DEFAULT_WORKLOADS = ["tall", "deep", "bagging", "many", "wide", "regress"]


def size_of(name: str, options: Namespace) -> tuple[float, int]:
    """The share of the rows, and the trees. The small sizes suit a two-core CPU."""
    scale, n_trees = (1.0, 200) if name == "many" else (0.2, 20)
    if options.full:
        scale = 1.0
        n_trees = workloads.WORKLOADS[name].trees
    return options.scale or scale, options.trees or n_trees


def make_forest(library: str, name: str, n_trees: int, device: str, seed: int) -> Any:
    spec = workloads.WORKLOADS[name]
    module = importlib.import_module(LIBRARIES[library][0])
    kind = "Classifier" if spec.classes else "Regressor"
    options = {"n_estimators": n_trees, "max_depth": spec.max_depth, "random_state": seed}
    if library == "XGBoost":
        share = spec.features**-0.5 if spec.max_features == "sqrt" else spec.max_features
        options |= {"max_depth": spec.max_depth or 0, "colsample_bynode": share, "subsample": 0.632}
        return getattr(module, f"XGBRF{kind}")(device=device, **options)
    options["max_features"] = spec.max_features
    if library == "cuML":
        options["max_depth"] = spec.max_depth or 64
    else:
        options["n_jobs"] = joblib.cpu_count()
    if library.startswith("gputrees"):
        options["device"] = device
    return getattr(module, f"RandomForest{kind}")(**options)


def measure(library: str, name: str, options: Namespace) -> tuple[float, ...]:
    """Median seconds to fit and to predict, mean score, and peak megabytes, over the seeds."""
    scale, n_trees = size_of(name, options)
    device = options.device if LIBRARIES[library][1] else "cpu"
    arrays = workloads.make(name, scale)
    if device != "cpu":
        arrays = tuple(map(importlib.import_module("cupy").asarray, arrays))
    X, y, X_test, y_test = arrays
    method = "predict_proba" if workloads.WORKLOADS[name].classes else "predict"
    warm = make_forest(library, name, 4, device, 0).fit(X[:3000], y[:3000])
    getattr(warm, method)(X_test[:3000])
    if device != "cpu":  # big nodes have a kernel of their own
        make_forest(library, name, 1, device, 0).fit(X, y)
    results = []
    for seed in range(options.repeats):
        model = make_forest(library, name, n_trees, device, seed)
        with peak_megabytes(device) as peak:
            fit = seconds(lambda model=model: model.fit(X, y), device)
        predict = seconds(lambda model=model: getattr(model, method)(X_test), device)
        results.append((fit, predict, float(model.score(X_test, y_test)), peak[0]))
    fits, predicts, scores, peaks = zip(*results, strict=True)
    return statistics.median(fits), statistics.median(predicts), statistics.mean(scores), max(peaks)


def draw(speedups: dict[str, dict[str, float]], path: str) -> None:
    import pandas as pd

    ax = pd.DataFrame(speedups).T.plot.bar(rot=0, width=0.8, figsize=(7, 3.2))
    for bars in ax.containers:
        ax.bar_label(bars, fmt="%.1f", fontsize=8)
    ax.set(ylabel="Fit speed, scikit-learn = 1")
    ax.margins(y=0.25)
    ax.legend(ncols=len(ax.containers), frameon=False, loc="upper center")
    ax.figure.savefig(path, dpi=110, bbox_inches="tight")


def run(options: Namespace) -> None:
    libraries = [
        library
        for library, (module, needs_gpu) in LIBRARIES.items()
        if importlib.util.find_spec(module.partition(".")[0])
        and not (needs_gpu and options.device == "cpu")
        and (module == "gputrees" or not options.no_peers)
    ]
    print_header(
        "workload", "library", "fit, s", "ratio", "predict, s", "ratio", "score", "peak MB"
    )
    speedups = {}
    for name in options.workloads or DEFAULT_WORKLOADS:
        results = {
            library: in_fresh_process(measure, library, name, options) for library in libraries
        }
        base_fit, base_predict = results[libraries[0]][:2]
        speedups[name] = {library: base_fit / result[0] for library, result in results.items()}
        for library, (fit, predict, score, peak) in results.items():
            ratios = f"{base_fit / fit:.1f}", f"{base_predict / predict:.1f}"
            print_row(name, library, fit, ratios[0], predict, ratios[1], score, round(peak))
    if options.chart:
        draw(speedups, options.chart)
