"""Grow a bagged ensemble on a Dask cluster."""

import warnings
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from sklearn.base import clone

from .data.table import Encoded
from .device import TREES, choose_backend, count_gpus, runs_beside_its_data
from .estimators.bootstrap import BootstrapEnsemble
from .estimators.tree import Tree
from .export.canvas import require
from .growth.config import FitConfig
from .growth.engine import grow
from .growth.members import Members
from .kernels.backend import Backend
from .kernels.layout import Trees
from .kernels.tree.methods import choose_methods
from .model.forest import join_trees

__all__ = ["fit"]

_TASKS_PER_THREAD = 4  # enough to even out the load, and to lose little with a worker
_LEAST_TASKS = 128  # so that workers which join later find some
_Estimator = TypeVar("_Estimator", bound=BootstrapEnsemble)


class _Job(NamedTuple):
    encoded: Encoded
    config: FitConfig
    members: Members
    device: str
    n_local_gpus: int  # of a cluster that we started, whose workers are numbered from 0


class _Parcel:
    """Keeps Dask from looking for tasks inside the job."""

    def __init__(self, job: _Job) -> None:
        self.job = job


def _hold(parcel: _Parcel) -> _Parcel:
    return parcel


def _grow_range(parcel: _Parcel, first: int, end: int) -> tuple[Trees, str]:
    encoded, config, members, device, n_local_gpus = parcel.job
    if n_local_gpus > 1:
        device = f"cuda:{require('distributed', 'dask').get_worker().name % n_local_gpus}"
    work = len(encoded.labels) * config.params.n_drawn * (end - first)
    with choose_backend(device, 1, work, None, TREES) as backend:
        complete = encoded.complete
        encoded = backend.upload(encoded)
        if backend.is_gpu:  # the client chose for a CPU, or sorted more lists than one needs
            n_rows = len(encoded.labels)
            methods = choose_methods(backend, encoded.codes, config.params, complete, n_rows)
            encoded = encoded._replace(methods=methods)
        members = replace(members, numbers=range(first, end))
        return join_trees(grow(backend, encoded, config, members)).trees, backend.name


def _grow_on(client: Any, job: _Job, devices: set[str]) -> Iterator[Trees]:
    with warnings.catch_warnings():
        # As a task's result, unlike scattered data, the table outlives any loss of workers.
        warnings.filterwarnings("ignore", "Sending large graph")
        parcel = client.submit(_hold, _Parcel(job), pure=False)
    numbers = job.members.numbers
    n_threads = sum(client.nthreads().values())
    step = max(1, -(-len(numbers) // max(_TASKS_PER_THREAD * n_threads, _LEAST_TASKS)))
    waiting = deque(
        client.submit(_grow_range, parcel, first, min(first + step, numbers.stop), pure=False)
        for first in numbers[::step]
    )
    while waiting:
        trees, device = waiting.popleft().result()
        devices.add(device.partition(":")[0])
        yield trees


@runs_beside_its_data
def fit(
    estimator: _Estimator, X: Any, y: Any, client: Any = None, *, sample_weight: Any = None
) -> _Estimator:
    """Fit a forest or bagging ensemble of gputrees trees, and return it. It equals `fit`'s.

    `client` is a Dask client, a cluster or a scheduler's address. Without one, a local cluster runs
    for the length of the fit, with a worker for each GPU if there are several. The estimator's
    `device` applies to the workers.
    """
    if not (isinstance(estimator, BootstrapEnsemble) and isinstance(estimator._template(), Tree)):
        raise ValueError(
            "estimator must be a gputrees forest, or bagging of gputrees trees, since only their "
            f"members are independent; not {estimator!r}. Call its own fit."
        )
    estimator._check_parameters()
    n_gpus = count_gpus() if client is None and estimator.device in ("auto", "cuda") else 0
    devices: set[str] = set()
    with ExitStack() as stack:
        dask = require("distributed", "dask")
        if client is None:
            shape = {"n_workers": n_gpus, "threads_per_worker": 1} if n_gpus else {}
            client = stack.enter_context(
                dask.LocalCluster(dashboard_address="127.0.0.1:0", **shape)
            )
        if not hasattr(client, "submit"):
            client = stack.enter_context(dask.Client(client, set_as_default=False))

        def grower(
            backend: Backend, encoded: Encoded, config: FitConfig, members: Members
        ) -> Iterator[Trees]:
            encoded = encoded if config.pruning else encoded._replace(X=encoded.X[:0])
            members = replace(
                members,
                sampling=members.sampling.on_host(),
                row_weights=backend.download(members.row_weights),
            )
            return _grow_on(
                client,
                _Job(backend.download(encoded), config, members, estimator.device, n_gpus),
                devices,
            )

        here = clone(estimator).set_params(device="cpu" if estimator.device == "cpu" else "auto")
        vars(here).update(
            {
                name: value
                for name, value in vars(estimator).items()
                if name not in vars(here) or name == "random_state"
            }
        )
        attributes = here._learn(X, y, sample_weight, grower)
    return estimator._become(
        attributes | {"estimator_": estimator._template(), "device_": max(devices, default="cpu")}
    )
