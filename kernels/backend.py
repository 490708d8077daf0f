"""What the host asks of a device."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np

from .boosting.layout import Round
from .layout import Array, Codes, Search, Trees
from .stages.roots import scale_roots, weigh_roots

if TYPE_CHECKING:
    from .tree.methods import Methods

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

    def order_columns(self, columns: Array) -> Array:
        """The order that sorts each of (columns, rows). Equal values come in any order."""
        return self.xp.argsort(columns, axis=1)

    @abstractmethod
    def encode(self, X: Array, codes: Codes) -> None:
        """Fill in the codes of raw values."""

    @abstractmethod
    def find_nodes(self, trees: Trees, X: Array, first_tree: int, nodes: Array) -> None:
        """Take rows down trees. nodes (some trees, rows) int32 starts at 0, or at ABSTAINS."""

    @abstractmethod
    def grow(self, search: Search, methods: "Methods", dtype: Any) -> Trees:
        """Whole trees from the roots in `search`, with values of that type."""

    @abstractmethod
    def round_grower(self, state: Round) -> Callable[[], None]:
        """Gives a function that grows the trees of `state` from their open roots."""

    @abstractmethod
    def layer_filler(self, state: Round) -> Callable[[Array, int], Array]:
        """For a shard of rows: a function of a layer's nodes, and their children's depth.

        That moves the rows to the children, and returns the histograms of the smaller ones, on the
        host, until its next call. With no nodes it returns the roots'. See `cpu/shards.py`.
        """

    def overwrite(self, array: Array, values: Array) -> None:
        """With values from the host."""
        array[...] = values

    def run_evenly(self, kernel: Kernel, n_items: int, *arguments: Any, work: int) -> None:
        """`run`, for items that take equal time."""
        self.run(kernel, n_items, *arguments, work=work)

    def map(
        self, task: Callable[["Backend", Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        """Do independent tasks, side by side if that helps, and give the results in order."""
        return (task(self, item) for item in items)

    def alone(self) -> "Backend":
        """The same device, for work that keeps to the thread that calls it."""
        return self

    def check_stop(self) -> None:  # noqa: B027
        """End a task whose result is no longer wanted."""

    def run_teams(self, kernel: Kernel, n_items: int, *arguments: Any, work: int) -> None:
        """`run`, for a team kernel that a GPU may give a whole block if its items are heavy."""
        self.run(kernel, n_items, *arguments, work=work)

    def records(self, dtype: np.dtype, *shape: int) -> Array:
        return np.empty(shape, dtype)

    def upload_records(self, records: Array) -> Array:
        return records

    def download_records(self, records: Array) -> Array:
        return records

    def enlarged(self, array: Array, length: int) -> Array:
        bigger = self.xp.empty((length, *array.shape[1:]), array.dtype)
        if len(array):
            bigger[: len(array)] = array
        return bigger

    def sum_roots(self, search: Search) -> None:
        """Fill in their totals and bounds, and the samples' amounts."""
        roots = search.roots
        roots.totals.fill(0)
        roots.bounds[:] = self.xp.asarray(np.resize([np.inf, -np.inf], roots.bounds.shape[1]))
        size = len(roots.key), len(search.samples.row) // 2
        self.run_tiles(weigh_roots, *size, search)
        if len(search.samples.amounts):
            self.run_tiles(scale_roots, *size, search)
