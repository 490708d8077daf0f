"""Reach a Dask cluster, and wait on it without ever hanging."""

import time
import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack
from typing import Any

from ..device import count_gpus, overruled
from ..export.canvas import require

CONNECT_SECONDS = 10
LOOK_SECONDS = 1.0  # between two looks at the workers, while a result is awaited
PAUSED_SECONDS = 10.0  # for which all may be out of memory


class Parcel:
    """Keeps Dask from looking for tasks inside a value. A worker may keep what it made of that."""

    def __init__(self, value: Any) -> None:
        self.value = value
        self.kept: dict[Any, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Parcel, (self.value,)


def dask() -> Any:
    return require("distributed", "dask")


def connect(stack: ExitStack, client: Any, device: str) -> tuple[Any, int]:
    """A client, and the GPUs of a cluster that was started for it, a worker for each."""
    n_gpus = count_gpus() if client is None and overruled(device) in ("auto", "cuda") else 0
    if client is None:
        shape = {"n_workers": n_gpus, "threads_per_worker": 1} if n_gpus else {}
        local = dask().LocalCluster(host="127.0.0.1", dashboard_address="127.0.0.1:0", **shape)
        client = stack.enter_context(local)
    if hasattr(client, "submit"):
        return client, n_gpus
    try:
        made = dask().Client(client, set_as_default=False, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise OSError(
            f"No Dask scheduler answers at {client} ({error}). Check the address, which is like "
            "tcp://10.0.0.5:8786, and that `dask scheduler` runs there."
        ) from None
    return stack.enter_context(made), n_gpus


def worker_device(device: str, n_local_gpus: int) -> str:
    return f"cuda:{dask().get_worker().name % n_local_gpus}" if n_local_gpus > 1 else device


def hold(parcel: Parcel) -> Parcel:
    return parcel


class Cluster:
    """`task` is the key of the task that drives the fit, if a worker does."""

    def __init__(self, client: Any, device: str, n_local_gpus: int, task: Any = None) -> None:
        self.client = client
        self.device = device
        self.n_local_gpus = n_local_gpus
        self.task = task
        self.worker = dask().get_worker() if task else None
        self.devices: set[str] = set()  # that have done some of the work
        self.engaged = ExitStack()  # releases the actors
        self.need = "Its share of the table"  # what a worker must hold, for an error
        self.ran_at = time.monotonic()

    def workers(self) -> dict[str, Any]:
        return self.client.sync(self.client.scheduler.identity, n_workers=-1)["workers"]

    def out_of_memory(self, what: str) -> MemoryError:
        sizes = ", ".join(
            f"{own['metrics']['memory'] / 1e6:,.0f} of {(own['memory_limit'] or 0) / 1e6:,.0f} MB"
            for own in list(self.workers().values())[:4]
        )
        return MemoryError(
            f"{what}; the workers use {sizes or 'none'}. {self.need} must fit a worker, with room "
            "to work. Give each a greater memory_limit, or use fewer rows or columns."
        )

    def check_wanted(self) -> None:
        state = self.worker and self.worker.state.tasks.get(self.task)
        if self.worker and (state is None or state.state == "cancelled"):
            raise CancelledError

    def check_memory(self) -> None:
        """Dask pauses a worker that nears its limit, and would then wait for ever."""
        if {about["status"] for about in self.workers().values()} != {"paused"}:
            self.ran_at = time.monotonic()
        elif time.monotonic() - self.ran_at > PAUSED_SECONDS:
            raise self.out_of_memory("Every worker has paused at its memory limit")

    def result(self, future: Any) -> Any:
        self.ran_at = time.monotonic()
        while True:
            self.check_wanted()
            try:
                return future.result(LOOK_SECONDS)
            except TimeoutError:
                if future.done():  # the task's own error, or a result that has just come
                    return future.result()
                self.check_memory()
            except dask().KilledWorker as error:
                what = "A task has ended every worker that ran it, most likely for want of memory"
                raise self.out_of_memory(what) from error

    def results(self, futures: Iterable[Any]) -> Iterator[Any]:
        """In order. Those that are not taken are cancelled, also by Ctrl-C."""
        waiting = deque[Any]()
        try:
            waiting.extend(futures)
            while waiting:
                result = self.result(waiting[0])
                waiting.popleft()
                yield result
        finally:
            if waiting:
                self.client.cancel(list(waiting))
            waiting.clear()  # a traceback may keep this frame

    def share(self, value: Any) -> Any:
        """A future of a parcel that outlives any worker but the one that drives the fit."""
        if self.worker:
            return self.client.scatter(Parcel(value), workers=[self.worker.address], hash=False)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.client.submit(hold, Parcel(value), pure=False)
