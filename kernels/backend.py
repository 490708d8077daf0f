"""What the engine asks of a device."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Any, Self, TypeVar

import numpy as np

from .boosting.layout import Round
from .layout import NO_SPLIT, Array, Candidates, Codes, Histograms, Jobs, Search, Trees
from .stages.nodes import count_nodes, scale_nodes

Item = TypeVar("Item")
Result = TypeVar("Result")
Kernel = Callable[..., None]


def map_arrays(convert: Callable[[Array], Array], value: Any) -> Any:
    """Convert an array, or every array in a bundle."""
    if isinstance(value, tuple):
        parts = [map_arrays(convert, part) for part in value]
        return value._make(parts) if hasattr(value, "_make") else tuple(parts)
    return convert(value) if hasattr(value, "ndim") and not np.isscalar(value) else value


def starts_of(xp: Any, counts: Array) -> Array:
    """0 and the running sums of `counts`."""
    starts = xp.zeros(len(counts) + 1, np.int64)
    xp.cumsum(counts, dtype=np.int64, out=starts[1:])
    return starts


class Backend(ABC):
    """Use it as a context manager: that selects the GPU, or keeps the CPU's threads."""

    name: str
    xp: Any  # NumPy or CuPy
    is_gpu: bool  # a GPU wants all the work that fits at once, and a CPU what fits its cache
    n_threads = 1
    index = 0  # which GPU

    @abstractmethod
    def __enter__(self) -> Self: ...

    @abstractmethod
    def __exit__(self, *exception: object) -> None: ...

    @abstractmethod
    def upload(self, value: Any) -> Any: ...

    @abstractmethod
    def download(self, value: Any) -> Any: ...

    @abstractmethod
    def room(self) -> int:
        """How many bytes one step of work should take at most."""

    @abstractmethod
    def run(self, kernel: Kernel, n_items: int, *arguments: Any, work: int = 0) -> None:
        """Call `kernel(item, *arguments)` for each item. `work` counts heavy items' steps."""

    @abstractmethod
    def run_tiles(self, kernel: Kernel, n_owners: int, total: int, *arguments: Any) -> None:
        """Call a team kernel for each tile of `total` samples. See common/tiles.py."""

    @abstractmethod
    def gather_columns(self, X: Array, features: Array) -> Array:
        """(features, rows) of X, in which missing values sort last. `features` is on the host."""

    def sort_columns(self, columns: Array) -> Array:
        """Sort each of (columns, rows) in place, and return them."""
        columns.sort(axis=1)
        return columns

    @abstractmethod
    def encode(self, X: Array, codes: Codes) -> None:
        """Fill in the codes of raw values."""

    @abstractmethod
    def tabulate(self, search: Search, jobs: Jobs) -> Histograms: ...

    @abstractmethod
    def find_cuts(self, search: Search, jobs: Jobs) -> Candidates: ...

    @abstractmethod
    def find_nodes(self, trees: Trees, X: Array, first_tree: int, nodes: Array) -> None:
        """Take rows down trees. nodes (some trees, rows) int32 starts at 0, or at ABSTAINS."""

    @abstractmethod
    def can_grow_plain(self, search: Search, values: Array) -> bool:
        """Whether `grow_plain` suits these roots, given that their params has only plain cuts."""

    @abstractmethod
    def grow_plain(self, search: Search, values: Array) -> Trees:
        """Whole trees of plain cuts from the roots in `search`. `values` is as in `plain_trees`."""

    @abstractmethod
    def round_grower(self, state: Round) -> Callable[[], None]:
        """Gives a function that grows the trees of `state` from their open roots."""

    def run_evenly(self, kernel: Kernel, n_items: int, *arguments: Any, work: int) -> None:
        """`run`, for items that take equal time."""
        self.run(kernel, n_items, *arguments, work=work)

    def map(
        self, task: Callable[["Backend", Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        """Do independent tasks, side by side if that helps, and give the results in order."""
        return (task(self, item) for item in items)

    def check_stop(self) -> None:  # noqa: B027
        """End a task whose result is no longer wanted."""

    def sum_nodes(self, search: Search) -> None:
        """Fill in the layer's totals and bounds, and the samples' amounts."""
        size = len(search.layer.tree), len(search.samples.row)
        self.run_tiles(count_nodes, *size, search)
        if len(search.samples.amounts):
            self.run_tiles(scale_nodes, *size, search)

    def no_candidates(self, count: int) -> Candidates:
        xp = self.xp
        others = (np.float64, np.float64, np.int32, np.int32, np.int8)
        return Candidates(xp.full(count, NO_SPLIT), *(xp.zeros(count, kind) for kind in others))

    def job_sizes(self, search: Search, jobs: Jobs) -> tuple[Array, Array]:
        """Each job's rows and codes."""
        start = search.layer.start
        return start[jobs.node + 1] - start[jobs.node], search.codes.n_values[jobs.feature] + 1

    def histogram_chunks(self, search: Search, jobs: Jobs) -> Iterator[tuple[slice, Jobs]]:
        """Divide jobs so that the tables of each part fit in memory."""
        xp = self.xp
        n_jobs = len(jobs.node)
        rows, n_codes = self.job_sizes(search, jobs)
        entry_bytes = 32 * search.layer.totals.shape[1] + 48
        sort_bytes = 24 * rows * (n_codes > rows)
        used = xp.cumsum((xp.minimum(n_codes, 2 * rows) + 4) * entry_bytes + sort_bytes)
        room = self.room()
        edges = [0, n_jobs]
        total = int(used[-1]) if n_jobs else 0
        if total > room:
            edges += self.download(xp.searchsorted(used, xp.arange(room, total, room))).tolist()
        for first, end in pairwise(sorted(set(edges))):
            yield slice(first, end), Jobs(jobs.node[first:end], jobs.feature[first:end])
