"""Every algorithm on the raw flights frame, with its text and gaps."""

import statistics
from argparse import Namespace
from functools import partial

from sklearn.base import clone

import gputrees as gt

from . import flights
from .measure import print_header, print_row, seconds

TREES = {
    "CART, ten folds": gt.CARTClassifier(),
    "C4.5": gt.C45Classifier(),
    "CHAID": gt.CHAIDClassifier(),
}


def run(options: Namespace) -> None:
    X, y, X_test, y_test = flights.load()
    models = {"forest, leaves of 5": gt.RandomForestClassifier(min_samples_leaf=5), **TREES}
    models["CART, ten folds, cp=0.001"] = gt.CARTClassifier(cp=0.001)  # 0.01 leaves only the root
    bagged = {
        f"100 bagged: {name}": gt.BaggingClassifier(tree, 100) for name, tree in TREES.items()
    }
    print_header("model", "fit, s", "AUC")
    for name, model in (models | bagged).items():
        clone(model).set_params(device=options.device).fit(X[:300], y[:300])
        results = []
        for seed in range(1 if name in bagged else options.repeats):
            model.set_params(device=options.device, random_state=seed)
            fit = seconds(partial(model.fit, X, y), options.device)
            results.append((fit, gt.roc_curve(y_test, model.predict_proba(X_test)[:, 1]).auc))
        fits, aucs = zip(*results, strict=True)
        print_row(name, statistics.median(fits), statistics.mean(aucs))
