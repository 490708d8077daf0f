"""One bagged member of each algorithm, on one thread or on a GPU."""

from argparse import Namespace
from functools import partial
from typing import Any

import numpy as np

import gputrees as gt

from . import flights, workloads
from .measure import median_seconds, print_header, print_row

MEMBERS = {
    "tree, 255 bins": gt.DecisionTreeClassifier(max_bins=255),
    "exact tree": gt.DecisionTreeClassifier(),
    "CART, ten folds": gt.CARTClassifier(),
    "CART, unpruned": gt.CARTClassifier(cp=0, pruning=None),
    "C4.5": gt.C45Classifier(),
    "CHAID": gt.CHAIDClassifier(),
}


def tables() -> dict[str, tuple[Any, Any]]:
    X, y, *_ = workloads.make("regress", 0.04)
    return {"numbers": (X, y > np.median(y)), "flights": flights.load()[:2]}


def member_seconds(member: Any, X: Any, y: Any, options: Namespace) -> float:
    """The difference between two ensembles, so that encoding does not count."""
    n_more = options.trees or (4 if options.device == "cpu" else 100)
    settings = {"n_jobs": 1, "device": options.device, "random_state": 0}
    few, more = (gt.BaggingClassifier(member, n, **settings) for n in (1, 1 + n_more))
    few.fit(X, y)
    short, long = (
        median_seconds(partial(model.fit, X, y), options.repeats, options.device)
        for model in (few, more)
    )
    return (long - short) / n_more


def run(options: Namespace) -> None:
    data = tables()
    print_header("member", *(f"{name}, ms" for name in data))
    for name, member in MEMBERS.items():
        print_row(name, *(1000 * member_seconds(member, X, y, options) for X, y in data.values()))
