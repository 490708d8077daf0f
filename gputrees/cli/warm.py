"""`gputrees warm`: compile the kernels of some models, so that no later first fit waits."""

import multiprocessing
import time
import warnings
from argparse import Namespace
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np
import pandas as pd

from ..device import count_threads
from .models import MODELS, exists, make_models, new_model

N_ROWS = 3000  # enough for bins, and for the kernels of bulk prediction


def exercise(name: str, classifies: bool, settings: list[str], device: str) -> float:
    """Fit and predict on the usual kinds of table. Returns the seconds that it took."""
    start = time.perf_counter()
    (model,) = make_models([name], classifies, settings, device)
    model.set_params(verbose=0, **dict.fromkeys({"n_estimators"} & model.get_params().keys(), 4))
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(N_ROWS, 4))
    signal = numbers[:, 0] + rng.normal(size=N_ROWS)
    targets = [np.digitize(signal, [-1, 1]), signal > 0] if classifies else [np.exp(signal)]
    plain = pd.DataFrame(numbers).add_prefix("x")
    texts = {f"level{count}": rng.integers(count, size=N_ROWS).astype(str) for count in (5, 40)}
    frame = plain.assign(**texts).mask(rng.random((N_ROWS, 6)) < 0.05)
    tables = frame, plain, plain.astype(np.float32), numbers, numbers.astype(np.float32)
    with warnings.catch_warnings(action="ignore"):
        for X, y in product(tables, targets):
            model.fit(X[:100], y[:100]).predict(X[:1])
            model.predict(X[:100])
            model.fit(X, y).predict(X)
            if name == "quantile":
                model.predict(X, [0.5])
        model.fit(frame, y, rng.random(N_ROWS))
    return time.perf_counter() - start


def warm(options: Namespace) -> None:
    jobs = []
    for name in map(str.strip, options.models.split(",")):
        tasks = [task for task in (True, False) if name in MODELS and exists(name, task)]
        for classifies in tasks or [True]:
            make_models([name], classifies, options.set, options.device)  # to refuse it at once
            jobs.append((name, classifies))
    n_processes = min(len(jobs), count_threads(None))
    with ProcessPoolExecutor(n_processes, multiprocessing.get_context("spawn")) as pool:
        runs = [pool.submit(exercise, *job, options.set, options.device) for job in jobs]
        for job, run in zip(jobs, runs, strict=True):
            print(f"{type(new_model(*job)).__name__}: ready after {run.result():.0f} s", flush=True)
