"""Where a fit's time goes on the GPU, by kernel. Each launch is waited for, so totals run high."""

from argparse import Namespace
from collections import Counter
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np

from gputrees.kernels.cuda.toolkit import cupy
from gputrees.kernels.runtime import cuda_compiler

from . import boosting, workloads
from .forests import DEFAULT_WORKLOADS, make_forest, size_of
from .measure import print_header, print_row, seconds

FEW_ROWS = 2000
ROUNDS = 32


def profile(name: str, options: Namespace) -> None:
    scale, n_trees = size_of(name, options)
    X, y, X_test, _ = map(cupy.asarray, workloads.make(name, scale))
    model = make_forest("gputrees", name, n_trees, "cuda", 0)
    model.fit(X, y).predict(X_test)
    times = Counter()
    launches = Counter()
    start = cuda_compiler.start

    def timed(kernel: Any, *arguments: Any) -> None:
        times[kernel.__name__] += seconds(partial(start, kernel, *arguments), "cuda")
        launches[kernel.__name__] += 1

    with patch.object(cuda_compiler, "start", timed):
        whole = seconds(lambda: model.fit(X, y).predict(X_test), "cuda")
    times["CuPy, copies and the host"] = whole - times.total()
    print_header(f"{name}: fit and predict", "launches", "ms", "share")
    for kernel, spent in times.most_common():
        print_row(kernel, launches[kernel] or "", 1000 * spent, f"{spent / whole:.0%}")


def count_boosting(n_rounds: int) -> np.ndarray:
    """Launches, waits and seconds, on so few rows that the time is the host's."""
    X, y, *_ = (cupy.asarray(array[:FEW_ROWS]) for array in workloads.make("tall", 0.01))
    model = boosting.make_model("gputrees", "tall", "cuda").set_params(n_estimators=n_rounds)
    fit = partial(model.fit, X, y)
    with (
        patch.object(cuda_compiler, "start", side_effect=cuda_compiler.start) as launch,
        patch.object(cupy, "asnumpy", side_effect=cupy.asnumpy) as wait,
    ):
        fit()
    return np.array([launch.call_count, wait.call_count, seconds(fit, "cuda")])


def profile_round() -> None:
    launches, waits, host = (count_boosting(2 * ROUNDS) - count_boosting(ROUNDS)) / ROUNDS
    print_header("a boosting round of depth 6", "launches", "waits", "host, ms")
    print_row("", launches, waits, 1000 * host)


def run(options: Namespace) -> None:
    for name in options.workloads or DEFAULT_WORKLOADS:
        profile(name, options)
    profile_round()
