"""Run kernels on NumPy arrays, spread over a pool of threads."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future
from functools import partial
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numba import config

from ..backend import Backend, Item, Kernel, Result
from ..boosting.layout import Round
from ..layout import NARROW_CODES, Array, Codes, Search, Trees
from ..runtime import cpu_compiler
from ..tree.loop import finish
from ..tree.methods import Methods
from . import encode, predict, rounds, shards
from .growth import CpuGrowth
from .threads import Threads

TRANSPOSED_CELLS = 1 << 15  # at a time, so that their rows stay in the cache
MIN_SHARED = 40_000  # steps of work; less than this is done before a second thread could start
PIECES_PER_THREAD = 16
MIN_GROUP_CELLS = 150_000  # for each thread that shares a boosted tree


class CpuBackend(Backend):
    name = "cpu"
    xp = np
    is_gpu = False

    def __init__(self, n_threads: int = 1, parent: "CpuBackend | None" = None) -> None:
        self.n_threads = n_threads
        self.stop: Array = parent.stop if parent else np.zeros(1, np.bool_)
        self._kept: threading.local = parent._kept if parent else threading.local()
        self._pool: Threads | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._pool:
            self.stop[0] = True
            self._pool.close()
            self._pool = None
            self.stop[0] = False

    @property
    def pool(self) -> Threads:
        self._pool = self._pool or Threads()
        return self._pool

    def upload(self, value: Any) -> Any:
        return value

    download = upload

    def room(self) -> int:
        return 64 << 20

    def alone(self) -> Backend:
        return CpuBackend(1, self)

    def check_stop(self) -> None:
        if self.stop[0]:
            raise CancelledError

    def map(
        self, task: Callable[[Backend, Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        items = list(items)
        if len(items) < 2 or self.n_threads < 2:
            return (task(self, item) for item in items)
        return self.map_in_threads(task, items)

    def map_in_threads(
        self, task: Callable[[Any, Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        """The caller only waits, so Ctrl-C reaches it at once. Few results are held at a time."""
        alone = self.alone()

        def unless_stopped(item: Item) -> Result:
            self.check_stop()
            return task(alone, item)

        waiting = deque[Future[Result]]()
        for item in items:
            self.pool.start(min(len(waiting) + 1, self.n_threads))
            waiting.append(self.pool.submit(partial(unless_stopped, item)))
            if len(waiting) > 4 * self.n_threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()

    def share(self, task: Callable[[int, int], Any], n_items: int, work: int) -> None:
        n_pieces = min(n_items, PIECES_PER_THREAD * self.n_threads, 1 + work // MIN_SHARED)
        if n_pieces < 2 or self.n_threads < 2:
            task(0, n_items)
        else:
            edges = [n_items * piece // n_pieces for piece in range(n_pieces + 1)]
            deque(self.map(lambda _, piece: task(*piece), pairwise(edges)), maxlen=0)

    def _together(self, tasks: list[Callable[[], None]]) -> None:
        """Short tasks, each on a thread of its own. The caller takes the first."""
        if len(tasks) > 1:
            self.pool.start(len(tasks) - 1)
        others = [self.pool.submit(task) for task in tasks[1:]]
        tasks[0]()
        for future in others:
            future.result()

    def run_evenly(self, kernel: Kernel, n_items: int, *arguments: Any, work: int) -> None:
        loop = cpu_compiler.looped(kernel)
        n_pieces = min(n_items, self.n_threads, 1 + work // MIN_SHARED)
        edges = [n_items * piece // n_pieces for piece in range(n_pieces + 1)]
        self._together([partial(loop, *span, arguments) for span in pairwise(edges)])

    def round_grower(self, state: Round) -> Callable[[], None]:
        """Threads take whole trees if there are enough, or else share each."""
        n_trees, n_rows = state.leaves.shape
        n_cells = n_rows * len(state.lines.place)
        size = max(1, min(self.n_threads, n_cells // MIN_GROUP_CELLS))
        size = 1 if n_trees >= 4 * self.n_threads or config.DISABLE_JIT else size
        # A group's threads wait for each other, so each must exist.
        n_threads = 1 + self.pool.start(self.n_threads - 1) if size > 1 else self.n_threads
        size = min(size, n_threads)
        n_groups = max(1, min(n_threads // size, n_trees, n_trees * n_cells // MIN_SHARED))
        kernel = cpu_compiler.compiled(rounds.grow_trees)
        tasks: list[Callable[[], None]] = []
        for span in pairwise(n_trees * number // n_groups for number in range(n_groups + 1)):
            group, threads = rounds.new_group(state, size, self.stop)
            tasks += [partial(kernel, *span, state, group, thread) for thread in threads]
        return partial(self._together, tasks)

    def layer_filler(self, state: Round) -> Callable[[Array, int], Array]:
        return shards.LayerFiller(state, self.stop)

    def kept(self, make: Callable[..., Any], *shape: Any) -> Any:
        """This thread's scratch, made once."""
        kept = vars(self._kept)
        if kept.get(make.__name__, (None,))[0] != shape:
            kept.pop(make.__name__, None)
            kept[make.__name__] = shape, make(*shape)
        return kept[make.__name__][1]

    def run(self, kernel: Kernel, n_items: int, *arguments: Any, work: int = 0) -> None:
        loop = cpu_compiler.looped(kernel)
        self.share(lambda first, end: loop(first, end, arguments), n_items, work or n_items)

    def run_tiles(self, kernel: Kernel, n_owners: int, total: int, *arguments: Any) -> None:
        self.run(kernel, n_owners, *arguments, work=total)

    def gather_columns(self, X: Array, features: Array) -> Array:
        columns = np.empty((len(features), len(X)), X.dtype)
        step = max(256, TRANSPOSED_CELLS // len(features))
        for first in range(0, len(X), step):
            columns[:, first : first + step] = X[first : first + step].T[features]
        return columns

    def encode(self, X: Array, codes: Codes) -> None:
        narrow = cpu_compiler.compiled(encode.encode_narrow)
        wide = cpu_compiler.compiled(encode.encode_wide)
        edges = encode.narrow_edges(codes, X.dtype)
        self.share(lambda first, end: narrow(first, end, X, codes, edges), len(X), X.size)
        features = np.flatnonzero((codes.n_values >= NARROW_CODES) & (codes.rank_start < 0))

        def task(first: int, end: int) -> None:
            wide(features[first:end], X, codes, encode.new_wide_scratch(codes.n_values.max()))

        if len(features):
            self.share(task, len(features), len(features) * len(X))

    def find_nodes(self, trees: Trees, X: Array, first_tree: int, nodes: Array) -> None:
        scratch = np.empty((2, predict.BLOCK), np.uint32)
        cpu_compiler.compiled(predict.find_nodes)(trees, X, first_tree, nodes, scratch)

    def grow(self, search: Search, methods: Methods, dtype: Any) -> Trees:
        growth = CpuGrowth(self, search, methods, dtype)
        growth.grow()
        pools = growth.pools
        del growth
        return finish(self, search, pools, methods.is_detailed, dtype)
