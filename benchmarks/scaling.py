"""How time and memory grow with rows and with trees."""

import pickle
import tempfile
from argparse import Namespace
from functools import partial
from pathlib import Path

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
    n_nodes, size = len(forest._fitted.forest.trees.child), len(pickle.dumps(forest))
    with tempfile.TemporaryDirectory() as folder:
        forest.save(path := Path(folder) / "model")
        saved = path.stat().st_size
    working = peak[0] - size / 1e6 * (device == "cpu")
    shape = f"{len(X):,}", f"{n_trees:,}", forest.n_classes_
    return (
        *shape,
        fit,
        round(working),
        round(size / 1e6),
        f"{size / n_nodes:.1f}",
        f"{saved / n_nodes:.1f}",
    )


def run(options: Namespace) -> None:
    print_header(
        "rows", "trees", "classes", "fit, s", "working MB", "model MB", "bytes a node", "in a file"
    )
    for case in CASES:
        print_row(*in_fresh_process(measure, *case, options.device))
