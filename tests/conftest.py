"""The `device` fixture runs a test on the CPU, and on a real GPU or else the emulator."""

import gc
import importlib.util
import shutil
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from gputrees.cli.main import main
from gputrees.kernels.runtime import cpu_compiler as compiler

EMULATOR = Path(__file__).parent / "emulator"


@cache
def gpu_kind():
    """ "real", "emulated", or the reason for neither."""
    if importlib.util.find_spec("numba_cuda") is None:
        return "numba-cuda is not installed"
    if importlib.util.find_spec("cupy") is not None:
        import cupy

        if not cupy.__version__.endswith("emulated") and cupy.is_available():
            return "real"
        for name in [name for name in sys.modules if name.partition(".")[0] == "cupy"]:
            del sys.modules[name]
    if shutil.which("cc") is None:
        return "the GPU emulator needs a C compiler"
    sys.path.insert(0, str(EMULATOR))
    importlib.import_module("gputrees.kernels.cuda.toolkit")
    return "emulated"


def pytest_configure():
    gc.set_threshold(100_000)  # compiling makes millions of objects
    gpu_kind()  # before the product looks for CuPy, and remembers not finding it


def pytest_collection_finish():
    gc.freeze()  # the modules stay, so no later collection need walk them


def pytest_sessionfinish():
    gc.freeze()  # or collecting them on the way out takes seconds


def pytest_report_header():
    return f"GPU: {gpu_kind()}"


def pytest_ignore_collect(collection_path):
    return True if collection_path == EMULATOR and gpu_kind() != "emulated" else None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Under pytest-xdist one worker takes all GPU tests, so each kernel is compiled once."""
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if "gpu" in item.fixturenames or parameters.get("device") == "cuda":
            item.add_marker(pytest.mark.gpu)
            item.add_marker(pytest.mark.xdist_group("gpu"))


@pytest.fixture(autouse=True)
def seeded():
    """So that a model with no `random_state` is the same in every run."""
    np.random.seed(0)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in an empty folder. Returns the exit code, output and errors."""
    monkeypatch.chdir(tmp_path)
    return lambda words: (main(words.split()), *capsys.readouterr())


@pytest.fixture
def gpu(monkeypatch):
    """The CuPy module."""
    if gpu_kind() not in ("real", "emulated"):
        pytest.skip(gpu_kind())
    if gpu_kind() == "emulated":  # each size of team compiles anew; test_node_step.py has them all
        monkeypatch.setattr("gputrees.kernels.cuda.growth.MIN_SMALL_JOBS", 10**9)
    return importlib.import_module("cupy")


@pytest.fixture
def launches(gpu):
    """Launches by kernel name, counted from the start of the test."""
    if gpu_kind() != "emulated":
        pytest.skip("only the emulator counts launches")
    counter = importlib.import_module("cuda_on_cpu").launches
    counter.clear()
    return counter


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    return request.param


@pytest.fixture
def forbid_cpu(monkeypatch):
    """Call it to make every CPU kernel raise, but for those named."""

    def forbid(*allowed):
        entry = compiler.COMPILER.entry

        def guarded(function, *rest):
            assert function.__name__ in allowed, f"{function.__name__} ran on the CPU"
            return entry(function, *rest)

        monkeypatch.setattr(compiler.COMPILER, "entry", guarded)

    return forbid
