"""SHAP values beside `shap`, and quantiles beside `quantile-forest`, on `regress`."""

from argparse import Namespace
from functools import partial

import numpy as np
import quantile_forest
import shap
from sklearn.ensemble import RandomForestRegressor

import gputrees as gt

from . import workloads
from .measure import median_seconds, print_header, print_row, seconds

SHAP_SIZES = {6: (100, 2048), None: (2, 256)}  # trees and rows, by depth
QUANTILES = [0.05, 0.5, 0.95]


def run_shap(options: Namespace) -> None:
    """`shap` uses one thread, so the first ratio is on one."""
    X, y, X_test, _ = workloads.make("regress", 0.02)
    print_header(
        "depth", "leaves", "theirs", "shap, s", "one thread, s", "ratio", "all, s", "ratio"
    )
    for depth, (n_trees, n_rows) in SHAP_SIZES.items():
        settings = {"max_depth": depth, "max_features": 9, "random_state": 0, "n_jobs": -1}
        ours = gt.RandomForestRegressor(n_trees, device=options.device, **settings).fit(X, y)
        theirs = RandomForestRegressor(n_trees, **settings).fit(X, y)
        other = seconds(partial(shap.TreeExplainer(theirs).shap_values, X_test[:n_rows]))
        cells = [
            sum(tree.get_n_leaves() for tree in forest.estimators_) for forest in (ours, theirs)
        ]
        cells.append(other)
        for n_jobs in (1, None):
            explain = partial(gt.shap_values, ours.set_params(n_jobs=n_jobs), X_test[:n_rows])
            explain()
            our_time = median_seconds(explain, options.repeats, options.device)
            cells += [our_time, f"{other / our_time:.1f}"]
        print_row(depth or "any", *cells)


def run_quantiles(options: Namespace) -> None:
    X, y, X_test, y_test = workloads.make("regress", 0.02)
    settings = {"max_features": 9, "random_state": 0, "n_jobs": -1}
    models = {
        "gputrees": gt.QuantileForestRegressor(device=options.device, **settings),
        "gputrees, leaves of 1": gt.QuantileForestRegressor(
            min_samples_leaf=1, device=options.device, **settings
        ),
        "quantile-forest": quantile_forest.RandomForestQuantileRegressor(**settings),
    }
    print_header("library", "fit, s", "predict 20,000 rows, s", "90% interval covers")
    for name, model in models.items():
        model.fit(X[:3000], y[:3000]).predict(X_test[:3000], QUANTILES)
        fit = median_seconds(partial(model.fit, X, y), options.repeats, options.device)
        predict = partial(model.predict, X_test[:20_000], QUANTILES)
        low, _, high = predict().T
        covered = np.mean((low <= y_test[:20_000]) & (y_test[:20_000] <= high))
        print_row(name, fit, median_seconds(predict, options.repeats, options.device), covered)


def run(options: Namespace) -> None:
    run_shap(options)
    run_quantiles(options)
