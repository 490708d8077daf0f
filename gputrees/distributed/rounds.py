"""Share out the rows of gradient boosting. Each worker keeps its own, as a Dask actor."""

import pickle
from concurrent.futures import CancelledError
from contextlib import nullcontext
from typing import Any

from ..device import BOOSTING, choose_backend
from ..growth.gradient.options import Options
from ..growth.gradient.plan import Plan
from ..growth.gradient.shards import Order, Shard, ShardedRun, divided, joined
from ..kernels.backend import Backend
from .calls import Calls
from .cluster import Cluster, Parcel, worker_device

USUAL_WORK = 25  # for each cell, as a worker weighs a GPU against its cores


class WorkerLostError(OSError):
    """With it went its rows' scores, so the rounds must begin again."""


class Shards:
    """One worker's: one on its GPU, or else one for each thread."""

    def __init__(self, parcel: Parcel) -> None:
        options, plan, n_threads, device, n_local_gpus = parcel.value
        work = USUAL_WORK * plan.rows.scores.size * len(plan.finish.coded.lines.place)
        device = worker_device(device, n_local_gpus)
        self.backend = backend = choose_backend(device, n_threads, work, None, BOOSTING)
        self.n_asked = 0
        with backend:
            parts = divided(plan, [1] * backend.n_threads, backend.upload)
            self.shards = [Shard(backend.alone(), options, part) for part in parts]

    def device(self) -> str:
        return self.backend.name

    def obey(self, number: int, message: bytes) -> Any:
        if number != self.n_asked:  # Dask has made this actor anew
            raise WorkerLostError
        self.n_asked += 1
        orders = pickle.loads(message)
        with self.backend if self.backend.is_gpu else nullcontext():
            return joined([*self.backend.map(lambda _, shard: shard.obey(orders), self.shards)])

    def __del__(self) -> None:
        self.backend.__exit__()


class Actors:
    """A `Crew`."""

    def __init__(self, cluster: Cluster, options: Options, plan: Plan) -> None:
        client = cluster.client
        self.cluster = cluster
        self.n_asked = 0
        client.wait_for_workers(1)
        threads = {address: about["nthreads"] for address, about in cluster.workers().items()}
        size = 3 * plan.finish.coded.shared.by_row.nbytes + 5 * plan.rows.scores.nbytes
        cluster.need = f"Its share of {size / 1e6:,.0f} MB of codes and scores"
        futures = {}
        try:
            for address, part in zip(threads, divided(plan, [*threads.values()]), strict=False):
                job = Parcel(
                    (options, part, threads[address], cluster.device, cluster.n_local_gpus)
                )
                parcel = client.scatter(job, [address], hash=False, timeout=5)
                futures[address] = client.submit(
                    Shards, parcel, workers=[address], actor=True, pure=False
                )
                # A worker may hold a future of its own actor, which would so never be freed.
                cluster.engaged.callback(client.cancel, futures[address], force=True)
            for future in futures.values():
                cluster.result(future)
            self.calls = Calls(cluster, futures)
            cluster.devices.update(self.calls("device"))
        except (OSError, CancelledError, KeyError) as error:
            cluster.check_wanted()
            raise WorkerLostError from error

    def ask(self, orders: list[Order]) -> Any:
        self.cluster.check_wanted()
        message = pickle.dumps(orders, pickle.HIGHEST_PROTOCOL)
        self.n_asked += 1
        try:
            return joined(self.calls("obey", self.n_asked - 1, message))
        except (OSError, CancelledError, KeyError, ValueError, RuntimeError) as error:
            self.cluster.check_wanted()
            raise WorkerLostError(repr(error)) from error


def start_run(
    cluster: Cluster, backend: Backend, options: Options, plan: Plan, keeps_trees: bool
) -> ShardedRun:
    if keeps_trees:  # the runs that chose the number of rounds are over
        cluster.engaged.close()
    return ShardedRun(Actors(cluster, options, plan), backend, options, plan, keeps_trees)
