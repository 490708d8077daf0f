"""Import and fit on a small table, in a new process: from source, and from `.ci/wheel`'s wheel."""

import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import zipfile
from argparse import Namespace
from pathlib import Path

from gputrees.cli.models import MODELS, class_name, exists

from .measure import print_header, print_row

PROGRAM = """
import time
start = time.perf_counter()
from sklearn.datasets import load_diabetes, load_iris
from {module} import {name}
{name}({arguments}).fit(*{load}(return_X_y=True))
print(time.perf_counter() - start)
"""
PEERS = {
    "forest": "RandomForest",
    "quantile": "RandomForest",
    "extra": "ExtraTrees",
    "bagging": "Bagging",
    "adaboost": "AdaBoost",
    "boosting": "HistGradientBoosting",
}


def timed(module: str, name: str, arguments: str, folder: str, **environment: str) -> float:
    load = "load_iris" if name.endswith("Classifier") else "load_diabetes"
    program = PROGRAM.format(module=module, name=name, arguments=arguments, load=load)
    command = [sys.executable, "-c", program]
    return float(subprocess.check_output(command, cwd=folder, env=os.environ | environment))


def peer_seconds(model: str, classifies: bool) -> float:
    name = PEERS.get(model, "DecisionTree") + ("Classifier" if classifies else "Regressor")
    return timed("sklearn.ensemble" if model in PEERS else "sklearn.tree", name, "", ".")


def from_source(options: Namespace) -> None:
    forest = "gputrees", "RandomForestClassifier", f"device={options.device!r}", "."
    print_header("a forest from source", "import and fit, s")
    with tempfile.TemporaryDirectory() as cache:
        print_row("first ever", timed(*forest, NUMBA_CACHE_DIR=cache))
        runs = [
            (timed(*forest, NUMBA_CACHE_DIR=cache), peer_seconds("forest", True)) for _ in range(3)
        ]
    for name, times in zip(("later", "scikit-learn"), zip(*runs, strict=True), strict=True):
        print_row(name, statistics.median(times))


def from_wheel(wheel: Path, options: Namespace) -> None:
    """The cache's folder cannot be made, so every run is a first."""
    print_header("from the wheel", "import and fit, s", "scikit-learn, s", "ratio")
    with tempfile.TemporaryDirectory() as site, zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)
        compileall.compile_dir(site, quiet=1)  # as pip does
        for model, classifies in ((m, c) for m in MODELS for c in (True, False) if exists(m, c)):
            ours = "gputrees", class_name(model, classifies), f"device={options.device!r}", site
            runs = [
                (
                    timed(*ours, NUMBA_CACHE_DIR=f"{os.devnull}/none"),
                    peer_seconds(model, classifies),
                )
                for _ in range(options.repeats)
            ]
            own, theirs = map(statistics.median, zip(*runs, strict=True))
            print_row(ours[1], own, theirs, own / theirs)


def run(options: Namespace) -> None:
    from_source(options)
    for wheel in Path("dist").glob("*.whl"):
        from_wheel(wheel, options)
