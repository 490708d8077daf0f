"""What ten times the rows, columns, classes or levels cost outside the fit."""

import io
import tempfile
import tracemalloc
import warnings
from argparse import Namespace
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import gputrees as gt
from gputrees.cli.main import main

from .measure import print_header, print_row, seconds

BASE = {"rows": 20_000, "columns": 10, "classes": 4, "levels": 200}


def make_table(rows: int, columns: int, classes: int, levels: int) -> tuple[pd.DataFrame, Any]:
    """One column is text, and the class depends on it and on one of the numbers."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(rows, columns - 1)).round(3)).add_prefix("x")
    codes = rng.integers(0, levels, rows)
    X["place"] = [f"place {code}" for code in codes]
    signal = X["x0"] + rng.normal(size=levels)[codes] + rng.normal(size=rows)
    return X, pd.qcut(signal, classes, labels=False)


def command(line: str) -> None:
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as notes:
        if main(line.split()):
            raise RuntimeError(notes.getvalue())


def tasks_on(size: dict[str, int], folder: Path, device: str) -> dict[str, Callable[[], Any]]:
    X, y = make_table(**size)
    forest = gt.RandomForestClassifier(10, max_depth=8, device=device, random_state=0).fit(X, y)
    c45 = gt.C45Classifier(min_samples_leaf=20, device=device).fit(X, y)
    table = folder / "table.csv"
    model = folder / "model.gtrees"
    X.assign(y=y).to_csv(table, index=False)
    forest.save(model)
    fit = f"fit {table} --target y --task classify --set n_estimators=10 --set max_depth=8"
    return {
        "predict": lambda: forest.predict(X),
        "feature_importances_": lambda: forest.feature_importances_,
        "oob_permutation_importance": lambda: gt.oob_permutation_importance(forest, X, y),
        "export_text": lambda: gt.export_text(forest),
        "export_rules": lambda: gt.export_rules(forest),
        "export_sql": lambda: gt.export_sql(forest, dialect="duckdb"),
        "export_sql, C4.5": lambda: gt.export_sql(c45, dialect="duckdb"),
        "to_onnx": lambda: gt.to_onnx(forest),
        "to_treelite": lambda: gt.to_treelite(forest),
        "gputrees fit": lambda: command(f"{fit} -o {folder / 'other.gtrees'}"),
        "gputrees predict": lambda: command(f"predict {model} {table} -o {folder / 'out.csv'}"),
    }


def cost_of(task: Callable[[], Any], repeats: int) -> Any:
    """The least seconds, and the peak of the bytes that Python and NumPy allocate."""
    least = min(seconds(task) for _ in range(repeats))
    tracemalloc.start()
    task()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([least, peak])


def costs_at(size: dict[str, int], options: Namespace) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        tasks = tasks_on(size, Path(folder), options.device)
        return {name: cost_of(task, options.repeats) for name, task in tasks.items()}


def run(options: Namespace) -> None:
    base = costs_at(BASE, options)
    grown = [costs_at(BASE | {name: 10 * count}, options) for name, count in BASE.items()]
    print_header("task", "ms", "MB", *(f"tenfold {name}: time / memory" for name in BASE))
    for name, cost in base.items():
        ratios = ("{:.1f} / {:.1f}".format(*(other[name] / cost)) for other in grown)
        print_row(name, f"{1e3 * cost[0]:.0f}", f"{cost[1] / 1e6:.1f}", *ratios)
