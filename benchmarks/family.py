"""Extra trees, oblique forests, sparse tables and a limit on leaves, each beside a peer."""

import importlib
import importlib.util
from argparse import Namespace
from functools import partial
from typing import Any

import joblib
import numpy as np
from scipy import sparse

from . import workloads
from .measure import in_fresh_process, median_seconds, peak_megabytes, print_header, print_row

N_TREES = 20
TALL = {"max_depth": workloads.WORKLOADS["tall"].max_depth}
# A case's table, the forest's name, and its settings.
CASES = {
    "extra trees": ("tall", "ExtraTreesClassifier", TALL),
    "oblique forest": ("tall", "RandomForestClassifier", TALL | {"splitter": "oblique"}),
    "31 leaves": ("tall", "RandomForestClassifier", {"max_leaf_nodes": 31}),
    "sparse": ("sparse", "RandomForestClassifier", {}),
}
N_PROJECTIONS = 45  # the cuts of sums or columns that our oblique node tries on `tall`


def sparse_table() -> tuple[Any, ...]:
    """20,000 rows to fit on, of 50,000 columns with 0.1% filled."""
    rng = np.random.default_rng(0)
    X = sparse.random_array((25_000, 50_000), density=0.001, dtype=np.float32, rng=rng).tocsr()
    y = X @ (rng.normal(size=50_000) * (np.arange(50_000) < 2000)) > 0
    return X[:20_000], y[:20_000], X[20_000:], y[20_000:]


class ObliquePeer:
    def fit(self, X: Any, y: Any) -> "ObliquePeer":
        learner = importlib.import_module("ydf").RandomForestLearner(
            label="y",
            num_trees=N_TREES,
            max_depth=TALL["max_depth"] + 1,  # it counts the root
            min_examples=1,
            split_axis="SPARSE_OBLIQUE",
            sparse_oblique_normalization="STANDARD_DEVIATION",
            sparse_oblique_max_num_projections=N_PROJECTIONS,
            compute_oob_performances=False,
            num_threads=joblib.cpu_count(),
        )
        self.model = learner.train({"x": X, "y": y}, verbose=0)
        return self

    def score(self, X: Any, y: Any) -> float:
        return np.mean((self.model.predict({"x": X}) > 0.5) == y)


def measure(module: str, case: str, options: Namespace) -> tuple[float, float, int]:
    table, name, settings = CASES[case]
    scale = options.scale or (1.0 if options.full else 0.2)
    X, y, X_test, y_test = sparse_table() if table == "sparse" else workloads.make(table, scale)
    device = options.device if module == "gputrees" else "cpu"
    settings = settings | ({"device": device} if module == "gputrees" else {})
    model: Any = ObliquePeer()
    if module != "ydf":
        kind = getattr(importlib.import_module(module), name)
        model = kind(N_TREES, n_jobs=-1, random_state=0, **settings)
    model.fit(X[:3000], y[:3000])
    with peak_megabytes(device) as peak:
        fit = median_seconds(partial(model.fit, X, y), options.repeats, device)
    return fit, float(model.score(X_test, y_test)), round(peak[0])


def run(options: Namespace) -> None:
    print_header("case", "library", "fit, s", "score", "peak MB")
    for case in CASES:
        peer = "ydf" if case == "oblique forest" else "sklearn.ensemble"
        for module in ("gputrees", peer)[: 1 if options.no_peers else 2]:
            library = module.partition(".")[0]
            if importlib.util.find_spec(library):
                print_row(case, library, *in_fresh_process(measure, module, case, options))
