"""Tables beyond memory: a Parquet dataset, a long CSV file, and boosting on Dask workers."""

import importlib
import importlib.util
import resource
import subprocess
import sys
import tempfile
from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset
import pyarrow.parquet

import gputrees as gt

from . import workloads
from .boosting import COMMON, OURS
from .measure import (
    in_fresh_process,
    median_seconds,
    peak_megabytes,
    print_header,
    print_row,
    seconds,
)

N_FILES, FILE_ROWS, N_COLUMNS = 10, 100_000, 200
CSV_ROWS = 500_000
SMALL_FOREST = {"n_estimators": 20, "max_depth": 12, "random_state": 0}
FROM_PYTHON = {
    "fit": "gt.RandomForestClassifier(20, max_depth=12).fit(X, table['y']).save('model.gtrees')",
    "predict": "csv.write_csv(pa.table({'p': gt.load('model.gtrees').predict(X)}), 'out.csv')",
}
FROM_SHELL = {
    "fit": "fit rows.csv --target y --set n_estimators=20 --set max_depth=12",
    "predict": "predict model.gtrees rows.csv -o out.csv",
}


def table_of(seed: int, n_rows: int, n_columns: int, decimals: int = 16) -> pa.Table:
    X = np.random.default_rng(seed).normal(size=(n_columns, n_rows)).round(decimals)
    return pa.table({f"x{n}": own for n, own in enumerate(X)} | {"y": X[0] + X[1] * X[2] > 0})


def fit_dataset(folder: Path, is_whole: bool) -> tuple[float, int, str]:
    forest = gt.RandomForestClassifier(**SMALL_FOREST, device="cpu")
    forest.fit(pyarrow.dataset.dataset(table_of(0, 3000, 4)), "y")
    dataset = pyarrow.dataset.dataset(folder)

    def fit_whole() -> None:
        table = dataset.to_table()
        forest.fit(table.drop_columns("y"), table["y"])

    with peak_megabytes() as peak:
        took = seconds(fit_whole if is_whole else lambda: forest.fit(dataset, "y"))
    return took, round(peak[0]), forest.digest()[:8]


def run_command(arguments: list[str], folder: Path) -> tuple[float, int]:
    """The second run's seconds, and the peak of the whole process."""
    command = [sys.executable, *arguments]
    for _ in range(2):
        took = seconds(lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True))
    return took, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1000


def files(folder: Path) -> None:
    for number in range(N_FILES):
        table = table_of(number, FILE_ROWS, N_COLUMNS)
        pyarrow.parquet.write_table(table, folder / f"{number}.parquet")
    print_header("1,600 MB of Parquet", "fit, s", "growth, MB", "digest")
    for name in ("as a dataset", "read whole"):
        print_row(name, *in_fresh_process(fit_dataset, folder, name == "read whole"))
    pyarrow.csv.write_csv(table_of(0, CSV_ROWS, 20, 4), folder / "rows.csv")
    reading = "import gputrees as gt, pyarrow as pa, pyarrow.csv as csv"
    reading += "; table = csv.read_csv('rows.csv'); X = table.drop_columns('y')"
    print_header("CSV", "command line, s", "MB", "from Python, s", "MB")
    for task, words in FROM_SHELL.items():
        ways = ["-m", "gputrees", *words.split()], ["-c", f"{reading}; {FROM_PYTHON[task]}"]
        print_row(
            task, *(cell for way in ways for cell in in_fresh_process(run_command, way, folder))
        )


def boost(library: str, client: Any, frame: Any, n_rounds: int) -> None:
    settings = COMMON | {"n_estimators": n_rounds}
    if library == "gputrees":
        model = gt.GradientBoostedTreesClassifier(**OURS | settings, device="cpu", random_state=0)
        gt.distributed.fit(model, frame, "y", client)
    else:
        model = importlib.import_module("xgboost.dask").DaskXGBClassifier(**settings, max_bin=255)
        model.fit(frame.drop(columns="y"), frame["y"])


def cluster(options: Namespace) -> None:
    import dask.dataframe
    from distributed import Client, wait

    X, y, *_ = workloads.make("tall", options.scale or 1.0)
    table = pd.DataFrame(X).add_prefix("x").assign(y=y)
    has_peer = importlib.util.find_spec("xgboost") and not options.no_peers
    libraries = ["gputrees", "XGBoost"][: 2 if has_peer else 1]
    n_rounds = options.trees or 300
    print_header("one-thread workers", *(f"{library}, s" for library in libraries))
    for n_workers in (1, 2):
        with Client(
            n_workers=n_workers, threads_per_worker=1, dashboard_address="127.0.0.1:0"
        ) as client:
            frame = dask.dataframe.from_pandas(table, npartitions=4).persist()
            wait(frame)
            client.rebalance()
            times = []
            for library in libraries:
                boost(library, client, frame, 2)
                fit = partial(boost, library, client, frame, n_rounds)
                times.append(median_seconds(fit, options.repeats, "cpu"))
            print_row(n_workers, *times)


def run(options: Namespace) -> None:
    if not options.scale:
        with tempfile.TemporaryDirectory() as folder:
            files(Path(folder))
    cluster(options)
