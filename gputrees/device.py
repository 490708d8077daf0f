"""Decide where work runs. Nothing above this module knows which device it got."""

import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import cache, wraps
from importlib import import_module
from typing import Any, NamedTuple, TypeVar, cast

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController

from .alerts import warn
from .kernels.backend import Backend
from .kernels.cpu.backend import CpuBackend
from .kernels.layout import Array
from .kernels.runtime.cache import has_gpu_kernel

Function = TypeVar("Function", bound=Callable[..., Any])

DEVICE_NAME = re.compile(r"auto|cpu|cuda(:\d+)?")
# Work is roughly rows times features tried times trees. By its counts a GPU's time is all start-up:
# about a second, or a tenth once it is in use, and whatever it has to compile.
LEAST_GPU_WORK = 20_000_000  # what a CPU thread does in that second
STARTED_GPU_SECONDS = 0.1
STARTED_GPUS: set[int] = set()
THREADED_WORK = 10_000
WORKING_BYTES = 100  # for each row, while a column is sorted or one tree grows
INSTALL_HINT = (
    "Install gputrees with the extra for your driver's CUDA version, "
    'as in pip install ".[cuda12]" or ".[cuda13]"'
)
DLPACK_CUDA = (2, 13)  # device memory and managed memory


class GpuJob(NamedTuple):
    kernel: str  # which shows whether the job's kernels are compiled
    compile_seconds: float
    is_a_fit: bool = False  # all else falls back on the CPU where the named GPU is absent


FOREST = GpuJob("search_blocks", 25.0, True)
TREES = GpuJob("search_jobs", 25.0, True)
BOOSTING = GpuJob("search_nodes", 15.0, True)
VOTING = GpuJob("add_votes", 3.0)
EXPLAINING = GpuJob("explain_blocks", 5.0)


def is_on_gpu(value: Any) -> bool:
    if hasattr(value, "__cuda_array_interface__"):
        return True
    return hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] in DLPACK_CUDA


def array_module(array: Any) -> Any:
    if not is_on_gpu(array):
        return np
    from .kernels.cuda.toolkit import cupy

    return cupy


def gpu_of(value: Any) -> int:
    """The number of the GPU that holds a device array."""
    if hasattr(value, "__dlpack_device__"):
        return int(value.__dlpack_device__()[1])
    runtime = array_module(value).cuda.runtime
    address = value.__cuda_array_interface__["data"][0]
    return runtime.pointerGetAttributes(address).device if address else runtime.getDevice()


def beside(*values: Any) -> AbstractContextManager[Any]:
    """Make current the GPU of the first device array among the values, if there is one."""
    for value in values:
        if is_on_gpu(value):
            return array_module(value).cuda.Device(gpu_of(value))
    return nullcontext()


def runs_beside_its_data(function: Function) -> Function:
    """For public functions. CuPy works on the current GPU, wherever its operands are."""

    def in_steps(steps: Iterator[Any], given: tuple[Any, ...]) -> Iterator[Any]:
        while True:
            with beside(*given):
                step = next(steps, steps)
            if step is steps:
                return
            yield step

    @wraps(function)
    def wrapped(*arguments: Any, **options: Any) -> Any:
        given = *arguments, *options.values()
        with beside(*given):
            result = function(*arguments, **options)
        return in_steps(result, given) if isinstance(result, Iterator) else result

    return cast(Function, wrapped)


def as_gpu_array(value: Any) -> Array:
    """A CuPy view of another library's device array, or a copy if it is on another GPU."""
    cupy = array_module(value)
    has_interface = hasattr(value, "__cuda_array_interface__")
    return cupy.asarray(value if has_interface else cupy.from_dlpack(value))


def to_host(array: Array) -> Array:
    return array.get() if is_on_gpu(array) else array


def move_to(xp: Any, array: Array) -> Array:
    return to_host(array) if xp is np else xp.asarray(array)


def widened(values: Array) -> Array:
    """As float64. CuPy's own casts and comparisons take a float32 under 1e-38 for 0."""
    if values.dtype == np.float64 or not is_on_gpu(values):
        return values.astype(np.float64, copy=False)
    from .kernels.cuda.backend import CudaBackend

    with CudaBackend("cuda", gpu_of(values)) as backend:
        return backend.widened(values)


def frees_gpu_memory(fit: Function) -> Function:
    """CuPy's pools would keep a fit's working memory from every other library and process."""

    @wraps(fit)
    def wrapped(*arguments: Any, **options: Any) -> Any:
        model = fit(*arguments, **options)
        if model.device_ != "cpu":
            from .kernels.cuda.toolkit import cupy

            with cupy.cuda.Device(int(model.device_.partition(":")[2] or 0)):
                cupy.get_default_memory_pool().free_all_blocks()
            cupy.get_default_pinned_memory_pool().free_all_blocks()
        return model

    return cast(Function, wrapped)


@cache
def library_problem() -> str | None:
    try:
        import_module(".kernels.cuda.backend", __package__)
    except ImportError as error:
        return f"the GPU libraries do not load ({error}). {INSTALL_HINT}"
    return None


def gpu_problem(index: int) -> str | None:
    """Why that GPU cannot be used, or None if it can. One that failed is tried again."""
    if index in STARTED_GPUS:
        return None
    try:
        if problem := library_problem():
            return problem
        from .kernels.cuda.backend import CudaBackend

        with CudaBackend("cuda", index) as backend:
            backend.try_out()
    except Exception as error:  # each CUDA library has errors of its own
        return f"GPU {index} does not work ({error}). Check the number and driver with nvidia-smi"
    STARTED_GPUS.add(index)
    return None


def count_gpus() -> int:
    if gpu_problem(0):
        return 0
    from .kernels.cuda.toolkit import cupy

    return cupy.cuda.runtime.getDeviceCount()


@cache
def warn_if_gpu_is_wasted(problem: str) -> None:
    if shutil.which("nvidia-smi"):
        warn(
            f'This machine has an NVIDIA driver, but {problem}, or pass device="cpu". '
            "Running on the CPU."
        )


@cache
def machine_limits() -> tuple[int, ThreadpoolController]:
    return joblib.cpu_count(), ThreadpoolController().select(user_api="openmp")


def count_threads(n_jobs: int | None) -> int:
    n_cores, openmp = machine_limits()
    n_jobs = n_jobs or joblib.parallel.get_active_backend()[1]
    if n_jobs:
        return int(n_jobs if n_jobs > 0 else max(1, n_cores + 1 + n_jobs))
    limits = [library.num_threads for library in openmp.lib_controllers]
    if (asked := os.environ.get("OMP_NUM_THREADS", "")).isdigit():
        limits.append(int(asked))
    return max(1, min([n_cores, *limits]))


def repays_gpu(work: float, n_jobs: int | None, job: GpuJob) -> bool:
    seconds = STARTED_GPU_SECONDS if 0 in STARTED_GPUS else 1.0
    if work < seconds * LEAST_GPU_WORK:  # before the threads are counted, which takes longer
        return False
    cpu_seconds = work / (LEAST_GPU_WORK * count_threads(n_jobs))
    return cpu_seconds >= seconds and (
        cpu_seconds >= seconds + job.compile_seconds or has_gpu_kernel(job.kernel)
    )


class Settled(str):
    """A device that no user chose, and that the environment therefore leaves alone."""


def overruled(device: str) -> str:
    forced = device if isinstance(device, Settled) else os.environ.get("GPUTREES_DEVICE") or device
    if not DEVICE_NAME.fullmatch(forced):
        raise ValueError(f"GPUTREES_DEVICE must be auto, cpu, cuda or like cuda:1, not {forced!r}.")
    return forced


def lack_of_room(backend: Backend, X: Array) -> str | None:
    """Why a GPU cannot hold the table's codes, and work on them."""
    if X is None:
        return None
    with backend:
        free = 3 * backend.room()
    needed = X.size + WORKING_BYTES * len(X)
    if needed <= free:
        return None
    return (
        f"The codes of {len(X):,} rows and {X.shape[1]:,} columns need {needed / 2**20:,.1f} MiB "
        f"with room to work, but {backend.name} has {free / 2**20:,.1f} MiB free"
    )


def choose_backend(device: str, n_jobs: int | None, work: float, X: Array, job: GpuJob) -> Backend:
    """`work` is as in LEAST_GPU_WORK. Data that is on a GPU already stays there under "auto"."""
    if not (isinstance(device, str) and DEVICE_NAME.fullmatch(device)):
        raise ValueError(f'device must be "auto", "cpu", "cuda" or like "cuda:1", not {device!r}.')
    device = overruled(device)
    has_gpu_data = is_on_gpu(X)
    if device.startswith("cuda") or (
        device == "auto" and (has_gpu_data or repays_gpu(work, n_jobs, job))
    ):
        number = device.partition(":")[2]
        index = int(number) if number else X.device.id if has_gpu_data else 0
        problem = gpu_problem(index)
        if problem is None:
            from .kernels.cuda.backend import CudaBackend

            backend = CudaBackend(f"cuda:{index}" if number or index else "cuda", index)
            shortage = job.is_a_fit and not has_gpu_data and lack_of_room(backend, X)
            if not shortage:
                return backend
            if device != "auto":
                raise MemoryError(
                    f'{shortage}. Free some, or pass device="cpu" for the same model.'
                )
            return CpuBackend(count_threads(n_jobs))
        if device != "auto" and job.is_a_fit:
            raise RuntimeError(
                f'device="{device}" needs a working NVIDIA GPU, but {problem}, or pass '
                'device="cpu" for the same model.'
            )
        warn_if_gpu_is_wasted(problem)
    return CpuBackend(count_threads(n_jobs) if work >= THREADED_WORK else 1)
