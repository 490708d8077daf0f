"""A forest on iris in a new process: the first time ever, and later."""

import os
import statistics
import subprocess
import sys
import tempfile
from argparse import Namespace

from .measure import print_header, print_row

PROGRAM = """
import time
start = time.perf_counter()
from sklearn.datasets import load_iris
from {module} import RandomForestClassifier
imported = time.perf_counter()
RandomForestClassifier({arguments}).fit(*load_iris(return_X_y=True))
print(time.perf_counter() - imported, time.perf_counter() - start)
"""


def timed(module: str, arguments: str, cache: str) -> list[float]:
    command = [sys.executable, "-c", PROGRAM.format(module=module, arguments=arguments)]
    return list(
        map(
            float,
            subprocess.check_output(command, env=os.environ | {"NUMBA_CACHE_DIR": cache}).split(),
        )
    )


def run(options: Namespace) -> None:
    runs: dict[str, list[list[float]]] = {"first ever": [], "later": [], "scikit-learn": []}
    for _ in range(options.repeats):
        with tempfile.TemporaryDirectory() as cache:
            for name in ("first ever", "later"):
                runs[name].append(timed("gputrees", f"device={options.device!r}", cache))
            runs["scikit-learn"].append(timed("sklearn.ensemble", "", cache))
    print_header("run", "fit, s", "import and fit, s")
    for name, times in runs.items():
        print_row(name, *map(statistics.median, zip(*times, strict=True)))
