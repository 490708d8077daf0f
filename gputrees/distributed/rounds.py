"""Share out the rows of gradient boosting. Each worker keeps its own, as a Dask actor."""

import pickle
from concurrent.futures import CancelledError
from contextlib import nullcontext
from functools import reduce
from operator import add
from typing import Any

from ..device import BOOSTING, choose_backend
from ..growth.gradient.options import Options
from ..growth.gradient.plan import Plan
from ..growth.gradient.shards import Order, Shard, ShardedRun, divided
from ..kernels.backend import Backend
from .cluster import LOOK_SECONDS, Cluster, Parcel, worker_device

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
            return reduce(add, self.backend.map(lambda _, shard: shard.obey(orders), self.shards))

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
        self.futures = []
        try:
            for address, part in zip(threads, divided(plan, [*threads.values()]), strict=False):
                job = Parcel(
                    (options, part, threads[address], cluster.device, cluster.n_local_gpus)
                )
                parcel = client.scatter(job, [address], hash=False, timeout=5)
                self.futures.append(
                    client.submit(Shards, parcel, workers=[address], actor=True, pure=False)
                )
                cluster.actors.append(self.futures[-1])
            self.actors = list(map(cluster.result, self.futures))
            with client.as_current():  # an actor binds to a client at its first call
                cluster.devices |= {self.answer(actor.device()) for actor in self.actors}
        except (OSError, CancelledError, KeyError) as error:
            cluster.check_wanted()
            raise WorkerLostError from error

    def answer(self, call: Any) -> Any:
        while True:
            try:
                return call.result(LOOK_SECONDS)
            except TimeoutError:
                self.cluster.check_wanted()
                if call.done() or any(future.status != "finished" for future in self.futures):
                    return call.result(LOOK_SECONDS)

    def ask(self, orders: list[Order]) -> Any:
        self.cluster.check_wanted()
        message = pickle.dumps(orders, pickle.HIGHEST_PROTOCOL)
        self.n_asked += 1
        try:
            # The driver's own worker needs no message, and works while the others' are on the way.
            own = self.cluster.worker.state.actors if self.cluster.worker else {}
            request = self.n_asked - 1, message
            calls = {a.key: a.obey(*request) for a in self.actors if a.key not in own}
            done = {a.key: own[a.key].obey(*request) for a in self.actors if a.key not in calls}
            done |= {key: self.answer(call) for key, call in calls.items()}
            return reduce(add, (done[actor.key] for actor in self.actors))
        except (OSError, CancelledError, KeyError, ValueError, RuntimeError) as error:
            self.cluster.check_wanted()
            raise WorkerLostError(repr(error)) from error


def start_run(
    cluster: Cluster, backend: Backend, options: Options, plan: Plan, keeps_trees: bool
) -> ShardedRun:
    if keeps_trees:  # the runs that chose the number of rounds are over
        cluster.dismiss_actors()
    return ShardedRun(Actors(cluster, options, plan), backend, options, plan, keeps_trees)
