"""How time and memory grow with rows and with trees."""

import pickle
import tempfile
from argparse import Namespace
from functools import partial
from pathlib import Path

import numpy as np

import gputrees as gt

from . import workloads
from .measure import in_fresh_process, peak_megabytes, print_header, print_row, seconds

# Workload, share of its rows, trees and depth. Each pair differs tenfold in one thing.
CASES = [
    ("tall", 1.0, 8, 16),
    ("tall", 10.0, 8, 16),
    ("many", 0.05, 10_000, None),
    ("many", 0.05, 100_000, None),
]


def measure(name: str, scale: float, n_trees: int, depth: int | None, device: str) -> tuple:
    X, y, _, _ = workloads.make(name, scale)
    forest = gt.RandomForestClassifier(2, max_depth=depth, device=device, random_state=0)
    forest.fit(X[:3000], y[:3000]).set_params(n_estimators=n_trees)
    with peak_megabytes(device) as peak:
        fit = seconds(partial(forest.fit, X, y), device)
    n_nodes = len(forest._fitted.forest.trees.child)
    size = len(pickle.dumps(forest))
    with tempfile.TemporaryDirectory() as folder:
        forest.save(path := Path(folder) / "model")
        saved = path.stat().st_size
    return len(X), forest.n_classes_, fit, peak[0], size / 1e6, size / n_nodes, saved / n_nodes


def run(options: Namespace) -> None:
    print_header(
        "trees", "rows", "classes", "fit, s", "peak MB", "model MB", "bytes a node", "in a file"
    )
    # Every round takes all cases, so that a busy spell does not fall on one side of a pair.
    rounds = [
        [in_fresh_process(measure, *case, options.device) for case in CASES]
        for _ in range(options.repeats)
    ]
    for case, (n_rows, *figures) in zip(CASES, np.median(rounds, axis=0), strict=True):
        print_row(f"{case[2]:,}", f"{n_rows:,.0f}", *figures)
