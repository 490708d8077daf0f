"""Time calls, watch their memory, and print tables."""

import multiprocessing
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from typing import Any


def synchronise(device: str) -> None:
    if device != "cpu":
        import cupy

        cupy.cuda.runtime.deviceSynchronize()


def seconds(call: Callable[[], Any], device: str = "cpu") -> float:
    synchronise(device)
    start = time.perf_counter()
    call()
    synchronise(device)
    return time.perf_counter() - start


def median_seconds(call: Callable[[], Any], repeats: int, device: str = "cpu") -> float:
    return statistics.median(seconds(call, device) for _ in range(repeats))


def used_bytes(device: str) -> int:
    if device == "cpu":
        return import_module("psutil").Process().memory_info().rss if find_spec("psutil") else 0
    import cupy

    free, total = cupy.cuda.runtime.memGetInfo()
    return total - free


@contextmanager
def peak_megabytes(device: str = "cpu") -> Iterator[list[float]]:
    """The list's one item becomes the greatest growth in use, sampled every 20 ms."""
    peak = [0.0]
    before = used_bytes(device)
    done = threading.Event()

    def watch() -> None:
        is_last = False
        while not is_last:
            is_last = done.wait(0.02)
            peak[0] = max(peak[0], (used_bytes(device) - before) / 1e6)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()


def in_fresh_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """So that no library inherits another's heap or threads."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print_row(*["---"] * len(titles))


def print_row(*cells: Any) -> None:
    shown = (f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("| " + " | ".join(shown) + " |", flush=True)
