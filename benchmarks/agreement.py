"""Versions, then default forests on the CPU and the GPU: they must be the same."""

import platform
import sys
from argparse import Namespace
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

import gputrees as gt
from gputrees.model.forest import named_arrays

from .measure import print_header, print_row, seconds

MODULES = ("numpy", "numba", "numba_cuda", "cupy", "sklearn", "pandas")


def print_versions() -> None:
    print("Python", platform.python_version())
    for name in MODULES:
        print(name, import_module(name).__version__)
    runtime = import_module("cupy").cuda.runtime
    print("CUDA driver", runtime.driverGetVersion(), "runtime", runtime.runtimeGetVersion())
    for index in range(runtime.getDeviceCount()):
        print(f"GPU {index}:", runtime.getDeviceProperties(index)["name"].decode())


def agrees(name: str, table: pd.DataFrame, options: Namespace) -> bool:
    """The last column is the target; one of floats is regressed."""
    table = table.iloc[:: round(1 / (options.scale or 1))]
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    kind = gt.RandomForestRegressor if y.dtype.kind == "f" else gt.RandomForestClassifier
    models = [
        kind(options.trees or 100, device=device, random_state=0) for device in ("cpu", "cuda")
    ]
    times = [seconds(lambda model=model: model.fit(X, y), model.device) for model in models]
    cpu, gpu = (
        [*named_arrays(model._fitted.forest.trees).values(), model._votes(model._query(X))]
        for model in models
    )
    is_same = all(np.array_equal(a, b, equal_nan=True) for a, b in zip(cpu, gpu, strict=True))
    print_row(name, len(X), *times, "same" if is_same else "DIFFERENT")
    return is_same


def run(options: Namespace) -> None:
    print_versions()
    tables = {"the demo's": load_digits(as_frame=True).frame}
    tables |= {Path(path).stem: pd.read_parquet(path) for path in options.tables}
    print_header("table", "rows", "CPU with compiling, s", "GPU with compiling, s", "models")
    results = [agrees(name, table, options) for name, table in tables.items()]
    sys.exit(not all(results))
