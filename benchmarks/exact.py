"""Exact thresholds, boosting, one-row prediction and ROC, beside scikit-learn, on `tall`."""

from argparse import Namespace
from functools import partial

import numpy as np
from sklearn import ensemble, metrics, tree
from sklearn.base import clone

import gputrees as gt

from . import workloads
from .measure import median_seconds, print_header, print_row

FOREST = {"n_estimators": 20, "max_depth": 16, "n_jobs": -1}
PAIRS = {
    "one exact tree": (gt.DecisionTreeClassifier(), tree.DecisionTreeClassifier()),
    "AdaBoost, 200 stumps": (
        gt.AdaBoostClassifier(n_estimators=200),
        ensemble.AdaBoostClassifier(n_estimators=200),
    ),
    "exact forest": (
        gt.RandomForestClassifier(max_bins=None, **FOREST),
        ensemble.RandomForestClassifier(**FOREST),
    ),
}


def run(options: Namespace) -> None:
    X, y, X_test, y_test = workloads.make("tall", 1.0 if options.full else 0.2)
    print_header("task", "gputrees, s", "scikit-learn, s", "ratio", "score", "scikit-learn's")
    for name, (ours, theirs) in PAIRS.items():
        clone(ours.set_params(device=options.device, random_state=0)).fit(X[:20_000], y[:20_000])
        our_time = median_seconds(partial(ours.fit, X, y), options.repeats, options.device)
        other = median_seconds(partial(theirs.set_params(random_state=0).fit, X, y), 1)
        print_row(
            name,
            our_time,
            other,
            f"{other / our_time:.1f}",
            ours.score(X_test, y_test),
            theirs.score(X_test, y_test),
        )
    our_time, other = (
        median_seconds(partial(model.predict_proba, X_test[:1]), 200) for model in (ours, theirs)
    )
    print_row("that forest, one row", our_time, other, f"{other / our_time:.1f}", "", "")
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 2, 10**7)
    scores = truth + rng.normal(size=10**7)
    our_time, other = (
        median_seconds(partial(library.roc_curve, truth, scores), 3) for library in (gt, metrics)
    )
    print_row("ROC of ten million", our_time, other, f"{other / our_time:.1f}", "", "")
