"""A Dask frame as a `Store`. Its rows stay with the workers."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..data.stores import BatchTask, Own, Store, shown
from ..kernels.backend import Backend, starts_of
from ..kernels.cpu.backend import CpuBackend
from .cluster import Cluster, Parcel, dask

MARKED_ROWS = 4096
Marked = tuple[pd.DataFrame, str]  # a partition, and a hash of evenly spaced rows in their order


def marked(frame: pd.DataFrame) -> Marked:
    sampled = frame.iloc[:: 1 + len(frame) // MARKED_ROWS]
    hashes = pd.util.hash_pandas_object(sampled, index=False, categorize=False).to_numpy()
    return frame, hashlib.sha256(hashes.tobytes()).hexdigest() + f"{len(frame):x}"


def measure(partition: Marked) -> tuple[int, str]:
    return len(partition[0]), partition[1]


def columns_of(partition: Marked, mark: str, names: Parcel) -> pd.DataFrame:
    if partition[1] != mark:
        raise ValueError(
            "A partition of the frame was lost, and came out differently when Dask made it again. "
            "Write the frame to Parquet files that stay as they are, and fit on those."
        )
    return pd.DataFrame({name: partition[0][name] for name in names.value}, copy=False)


def work_on(partition: Marked, mark: str, names: Parcel, task: Parcel, own: Parcel) -> Parcel:
    return Parcel(task.value(CpuBackend(), columns_of(partition, mark, names), *own.value))


class Partitions(Store):
    """The client makes it, and must hold `futures`. The task that drives a fit reads it."""

    cluster: Cluster

    def __init__(self, cluster: Cluster, frame: Any, futures: list[Any]) -> None:
        import dask as graphs

        client = cluster.client
        self.names = tuple(frame.columns)
        futures += client.compute([graphs.delayed(marked)(part) for part in frame.to_delayed()])
        found = cluster.results(client.submit(measure, future, pure=False) for future in futures)
        measures = list(shown(found, "Loading", len(futures), "partition"))
        pairs = zip(futures, measures, strict=True)
        self.parts = [(future.key, mark) for future, (count, mark) in pairs if count]
        self.starts = starts_of(np, np.array([n for n, _ in measures if n], np.int64)).tolist()
        self.n_rows = self.starts[-1]
        self.blank = frame._meta

    def attach(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.futures = [(dask().Future(key, cluster.client), mark) for key, mark in self.parts]

    def read(self, names: Sequence[Any]) -> Any:
        from dask.dataframe.dispatch import concat

        submit = self.cluster.client.submit
        futures = (submit(columns_of, *part, Parcel(names), pure=False) for part in self.futures)
        frames = list(self.cluster.results(futures)) or [self.blank[list(names)]]
        return concat(frames, uniform=True, ignore_index=True)

    def map(self, _: Backend, task: BatchTask, own: Own) -> Iterator[tuple[slice, Any]]:
        submit = self.cluster.client.submit
        shared = Parcel(self.names), self.cluster.share(task)
        spans = list(map(slice, self.starts, self.starts[1:]))
        futures = (
            submit(work_on, *part, *shared, Parcel((rows.start, *own(rows))), pure=False)
            for part, rows in zip(self.futures, spans, strict=True)
        )
        return zip(spans, (parcel.value for parcel in self.cluster.results(futures)), strict=True)
