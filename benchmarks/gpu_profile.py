"""Where a fit's time goes on the GPU, by kernel. Each launch is waited for, so totals run high."""

from argparse import Namespace
from collections import Counter
from functools import partial
from typing import Any
from unittest.mock import patch

from gputrees.kernels.cuda import compiler
from gputrees.kernels.cuda.toolkit import cupy

from . import workloads
from .forests import DEFAULT_WORKLOADS, make_forest, size_of
from .measure import print_header, print_row, seconds


def profile(name: str, options: Namespace) -> None:
    scale, n_trees = size_of(name, options)
    X, y, X_test, _ = map(cupy.asarray, workloads.make(name, scale))
    model = make_forest("gputrees", name, n_trees, "cuda", 0)
    model.fit(X, y).predict(X_test)
    times = Counter()
    launches = Counter()
    start = compiler.start

    def timed(kernel: Any, *arguments: Any) -> None:
        times[kernel.__name__] += seconds(partial(start, kernel, *arguments), "cuda")
        launches[kernel.__name__] += 1

    with patch.object(compiler, "start", timed):
        whole = seconds(lambda: model.fit(X, y).predict(X_test), "cuda")
    times["CuPy, copies and the host"] = whole - times.total()
    print_header(f"{name}: fit and predict", "launches", "ms", "share")
    for kernel, own in times.most_common():
        print_row(kernel, launches[kernel] or "", 1000 * own, f"{own / whole:.0%}")


def run(options: Namespace) -> None:
    for name in options.workloads or DEFAULT_WORKLOADS:
        profile(name, options)
