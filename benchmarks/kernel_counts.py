"""What can be counted with no GPU: launches and waits in the emulator, and `ptxas` figures."""

import importlib
import os
import re
import subprocess
import sys
import tempfile
from argparse import Namespace
from collections import Counter
from pathlib import Path
from typing import Any

from cuda.pathfinder import find_nvidia_binary_utility

import gputrees as gt

from . import workloads
from .measure import print_header, print_row

# Calls after which the host knows something that the device computed.
WAITING_METHODS = ("get", "__int__", "__float__", "__bool__")
WAITING_FUNCTIONS = ("flatnonzero", "unique", "nonzero")
PTXAS = find_nvidia_binary_utility("ptxas")  # from nvidia-cuda-nvcc, to be as new as the PTX
FIGURES = (r"Used (\d+) registers", r"(\d+) bytes spill stores", r"(\d+) bytes stack frame")


def count_waits(cupy: Any) -> Counter:
    waits: Counter = Counter()

    def counted(name: str, function: Any) -> Any:
        return lambda *given, **options: waits.update([name]) or function(*given, **options)

    for owner, names in ((cupy.ndarray, WAITING_METHODS), (cupy, WAITING_FUNCTIONS)):
        for name in names:
            setattr(owner, name, counted(name, getattr(owner, name)))
    return waits


def assemble(kernel: Any, architecture: int) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "kernel.ptx"
        source.write_text(kernel.inspect_asm(divmod(architecture, 10)))
        command = [PTXAS, "-v", f"-arch=sm_{architecture}", source, "-o", source.with_suffix("")]
        report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return [str(max(map(int, re.findall(pattern, report)))) for pattern in FIGURES]


def run(_: Namespace) -> None:
    os.environ["EMULATED_GPU_UNCHECKED"] = "1"
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "emulator"))
    from gputrees.kernels.cuda import compiler, histogram, toolkit

    launches, waits = importlib.import_module("cuda_on_cpu").launches, count_waits(toolkit.cupy)
    X, y, X_test, _ = workloads.make("tall", 0.016)
    gt.RandomForestClassifier(1, max_depth=1, device="cuda").fit(X, y).predict(X_test[:9])
    print_header("trees", "depth", "launches", "host waits")
    for n_trees, depth in ((2, 4), (20, 4), (2, 8)):
        launches.clear()
        waits.clear()
        gt.RandomForestClassifier(n_trees, max_depth=depth, device="cuda", random_state=0).fit(X, y)
        print_row(n_trees, depth, launches.total(), waits.total())
    print_header("kernel", "sm_86: registers, spilled, stack", "sm_90")
    for rule, dispatcher in compiler.COMPILER._entries.items():
        kernel = next(iter(dispatcher.overloads.values()))
        print_row(rule.__name__, *(", ".join(assemble(kernel, own)) for own in (86, 90)))
    print_header("classes", "shared bytes a warp: up to 32 rows", "256 codes")
    for n_classes in (2, 7, 10):
        print_row(n_classes, *(histogram.shared_bytes(width, n_classes + 1) for width in (32, 256)))
