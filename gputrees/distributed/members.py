"""Share out the members of a forest or of bagging."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ..data.table import Encoded
from ..device import FOREST, TREES, choose_backend
from ..growth.config import FitConfig
from ..growth.engine import grow
from ..growth.members import Members
from ..kernels.backend import Backend, map_arrays
from ..kernels.layout import Trees
from ..kernels.tree.methods import choose_methods
from ..model.forest import join_trees
from .cluster import Cluster, Parcel, worker_device

TASKS_PER_THREAD = 4  # enough to even out the load, and to lose little with a worker
LEAST_TASKS = 128  # so that workers which join later find some
TASKS_PER_GPU = 2  # which wants many trees at once


class Job(NamedTuple):
    encoded: Encoded
    config: FitConfig
    members: Members
    device: str
    n_local_gpus: int
    work: float  # of one worker's thread, in the whole fit


def backend_for(job: Job) -> Backend:
    kind = FOREST if job.config.params.ranks_levels else TREES
    return choose_backend(worker_device(job.device, job.n_local_gpus), 1, job.work, None, kind)


def takes_gpu(parcel: Parcel) -> bool:
    return backend_for(parcel.value).is_gpu


def grow_range(parcel: Parcel, first: int, end: int) -> tuple[Trees, str]:
    encoded, config, members, *_ = parcel.value
    with backend_for(parcel.value) as backend:
        if backend.is_gpu and backend.index not in parcel.kept:
            uploaded = backend.upload(encoded)
            # They were chosen for a CPU, which sorts more lists than a GPU needs.
            methods = choose_methods(
                backend, uploaded.codes, config.params, encoded.complete, len(encoded.labels)
            )
            parcel.kept[backend.index] = uploaded._replace(methods=methods)
        encoded = parcel.kept[backend.index] if backend.is_gpu else encoded
        members = replace(members, numbers=range(first, end))
        return join_trees(grow(backend, encoded, config, members)).trees, backend.name


def grow_members(
    cluster: Cluster, backend: Backend, encoded: Encoded, config: FitConfig, members: Members
) -> Iterator[Trees]:
    """A `Grower`, once it has the cluster."""
    client, numbers = cluster.client, members.numbers
    encoded = backend.download(encoded if config.reads_values else encoded._replace(X=None))
    sizes: list[int] = []
    map_arrays(lambda array: sizes.append(array.nbytes), encoded)
    cluster.need = f"The encoded table, of {sum(sizes) / 1e6:,.0f} MB,"
    weights = backend.download(members.row_weights)
    members = replace(members, sampling=members.sampling.on_host(), row_weights=weights)
    threads = client.nthreads().values()
    n_cells = len(encoded.labels) * len(encoded.codes.kind)
    work = n_cells * len(numbers) / 4 / max(sum(threads), 1)
    job = Job(encoded, config, members, cluster.device, cluster.n_local_gpus, work)
    parcel = cluster.share(job)
    n_tasks = max(TASKS_PER_THREAD * sum(threads), LEAST_TASKS)
    if job.device != "cpu" and all(cluster.results([client.submit(takes_gpu, parcel, pure=False)])):
        n_tasks = TASKS_PER_GPU * max(len(threads), 1)
    step = max(1, -(-len(numbers) // n_tasks))
    for trees, device in cluster.results(
        client.submit(grow_range, parcel, first, min(first + step, numbers.stop), pure=False)
        for first in numbers[::step]
    ):
        cluster.devices.add(device.partition(":")[0])
        yield trees
