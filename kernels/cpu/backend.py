"""Run kernels on NumPy arrays, spread over a pool of threads."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numba import config

from ..backend import Backend, Item, Kernel, Result, starts_of
from ..blank import plain_trees
from ..boosting.layout import Round
from ..layout import Array, Candidates, Codes, Histograms, Jobs, Search, Span, Sums, Trees
from ..runtime import cpu_compiler
from ..runtime.parts import NARROW, store_of
from ..splitters.choices import scores_plainly
from . import depth_first, encode, plain_jobs, predict, rounds, tabulate
from .listing import Listing, new_listing
from .narrow_search import ByteScratch, new_byte_scratch

MIN_SHARED = 40_000  # steps of work; less than this is done before a second thread could start
PIECES_PER_THREAD = 16
MIN_GROUP_CELLS = 150_000  # for each thread that shares a boosted tree
MIN_INTERRUPTED = 1000  # rows; a smaller tree is grown before Ctrl-C would seem slow
MIN_SHARED_CELLS = 200_000  # a lone tree smaller than this is not worth spreading over threads


def new_sums(size: int, n_columns: int) -> tuple[Sums, Array]:
    """Room for so many entries, and their codes."""
    return Sums(np.empty(n_columns * size, np.int64), size, n_columns), np.empty(size, np.int32)


def table_shape(search: Search) -> tuple[int, int]:
    """The most codes and the columns of a histogram."""
    return int(search.codes.n_values.max()) + 1, search.layer.totals.shape[1]


def listing_for(n_codes: int, n_columns: int, dtype: Any, *sizes: int) -> Listing:
    return new_listing(tabulate.new_scratch(n_codes, n_columns, dtype, *sizes), n_columns)


class CpuBackend(Backend):
    name = "cpu"
    xp = np
    is_gpu = False

    def __init__(self, n_threads: int = 1, parent: "CpuBackend | None" = None) -> None:
        self.n_threads = n_threads
        self._stop: Array = parent._stop if parent else np.zeros(1, np.bool_)
        self._kept: threading.local = parent._kept if parent else threading.local()
        self._pool: ThreadPoolExecutor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._pool:
            self._stop[0] = True
            self._pool.shutdown(cancel_futures=True)
            self._pool = None
            self._stop[0] = False

    def upload(self, value: Any) -> Any:
        return value

    download = upload

    def room(self) -> int:
        return 64 << 20

    def check_stop(self) -> None:
        if self._stop[0]:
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
        self._pool = self._pool or ThreadPoolExecutor(self.n_threads)
        alone = CpuBackend(1, self)
        waiting = deque[Future[Result]]()
        for item in items:
            waiting.append(self._pool.submit(task, alone, item))
            if len(waiting) > 4 * self.n_threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()

    def _share(self, task: Callable[[int, int], None], n_items: int, work: int) -> None:
        n_pieces = min(n_items, PIECES_PER_THREAD * self.n_threads, 1 + work // MIN_SHARED)
        if n_pieces < 2 or self.n_threads < 2:
            task(0, n_items)
        else:
            edges = [n_items * piece // n_pieces for piece in range(n_pieces + 1)]
            deque(self.map(lambda _, piece: task(*piece), pairwise(edges)), maxlen=0)

    def _together(self, tasks: list[Callable[[], None]]) -> None:
        """Short tasks, each on a thread of its own. The caller takes the first."""
        if len(tasks) > 1:
            self._pool = self._pool or ThreadPoolExecutor(self.n_threads)
        others = [self._pool.submit(task) for task in tasks[1:] if self._pool]
        tasks[0]()
        for own in others:
            own.result()

    def run_evenly(self, kernel: Kernel, n_items: int, *arguments: Any, work: int) -> None:
        loop = cpu_compiler.looped(kernel)
        n_pieces = min(n_items, self.n_threads, 1 + work // MIN_SHARED)
        edges = [n_items * piece // n_pieces for piece in range(n_pieces + 1)]
        self._together([partial(loop, *span, arguments) for span in pairwise(edges)])

    def round_grower(self, state: Round) -> Callable[[], None]:
        """Threads take whole trees if there are enough, or else share each."""
        n_trees, n_rows = state.leaves.shape
        n_cells = n_rows * len(state.columns.place)
        size = max(1, min(self.n_threads, n_cells // MIN_GROUP_CELLS))
        size = 1 if n_trees >= 4 * self.n_threads or config.DISABLE_JIT else size
        n_groups = max(1, min(self.n_threads // size, n_trees, n_trees * n_cells // MIN_SHARED))
        kernel = cpu_compiler.compiled(rounds.grow_trees)
        tasks: list[Callable[[], None]] = []
        for span in pairwise(n_trees * own // n_groups for own in range(n_groups + 1)):
            group, threads = rounds.new_group(state, size, self._stop)
            tasks += [partial(kernel, *span, state, group, thread) for thread in threads]
        return partial(self._together, tasks)

    def _keep(self, make: Callable[..., Any], *shape: Any) -> Any:
        """This thread's scratch, made once."""
        kept = vars(self._kept)
        if kept.get(make.__name__, (None,))[0] != shape:
            kept[make.__name__] = shape, make(*shape)
        return kept[make.__name__][1]

    def run(self, kernel: Kernel, n_items: int, *arguments: Any, work: int = 0) -> None:
        loop = cpu_compiler.looped(kernel)
        self._share(lambda first, end: loop(first, end, arguments), n_items, work or n_items)

    def run_tiles(self, kernel: Kernel, n_owners: int, total: int, *arguments: Any) -> None:
        self.run(kernel, n_owners, *arguments, work=total)

    def gather_columns(self, X: Array, features: Array) -> Array:
        return X.T[features]

    def encode(self, X: Array, codes: Codes) -> None:
        kernel = cpu_compiler.compiled(encode.encode_rows)
        edges = encode.narrow_edges(codes, X.dtype)

        def task(first: int, end: int) -> None:
            kernel(first, end, X, codes, edges, np.empty(encode.BLOCK, np.uint32))

        self._share(task, len(X), X.size)

    def _scratch(self, search: Search) -> tabulate.Scratch:
        return self._keep(
            tabulate.new_scratch, *table_shape(search), np.int64, 0, search.codes.n_sparse_rows
        )

    def _room(self, search: Search, dtype: Any) -> ByteScratch | Listing:
        if store_of(search.codes) is NARROW:
            usual_codes = int(search.codes.n_values.mean()) + 1
            return self._keep(new_byte_scratch, usual_codes, search.layer.totals.shape[1], dtype)
        n_streamed = 0
        if tabulate.is_too_big(*table_shape(search)):
            n_streamed = 1 << int(np.diff(search.layer.start).max()).bit_length()
        return self._keep(
            listing_for, *table_shape(search), dtype, n_streamed, search.codes.n_sparse_rows
        )

    def tabulate(self, search: Search, jobs: Jobs) -> Histograms:
        rows, n_codes = self.job_sizes(search, jobs)
        start = starts_of(np, np.minimum(rows, n_codes) + 1)
        sums, code = new_sums(int(start[-1]), search.layer.totals.shape[1])
        histograms = Histograms(jobs, sums, code, start[:-1], np.empty_like(start[:-1]))
        kernel = cpu_compiler.compiled(tabulate.tabulate_jobs)

        def task(first: int, end: int) -> None:
            kernel(Span(first, end), search, self._scratch(search), histograms)

        self._share(task, len(rows), int(rows.sum()))
        return histograms

    def find_cuts(self, search: Search, jobs: Jobs) -> Candidates:
        found = self.no_candidates(len(jobs.node))

        def plain_task(first: int, end: int) -> None:
            kernel = cpu_compiler.compiled(plain_jobs.find_plain_cuts)
            kernel(Span(first, end), search, jobs, self._room(search, np.int64), found)

        def task(first: int, end: int) -> None:
            n_codes, n_columns = table_shape(search)
            sums, code = self._keep(new_sums, n_codes + 1, n_columns)
            room = Histograms(jobs, sums, code, jobs.node[:0], jobs.node[:0])
            kernel = cpu_compiler.compiled(tabulate.find_cuts)
            kernel(Span(first, end), search, self._scratch(search), room, found)

        work = 4 * int(self.job_sizes(search, jobs)[0].sum())
        self._share(plain_task if scores_plainly(search.params) else task, len(jobs.node), work)
        return found

    def find_nodes(self, trees: Trees, X: Array, first_tree: int, nodes: Array) -> None:
        scratch = np.empty((2, predict.BLOCK), np.uint32)
        cpu_compiler.compiled(predict.find_nodes)(trees, X, first_tree, nodes, scratch)

    def can_grow_plain(self, search: Search, values: Array) -> bool:
        """A whole tree per thread is fastest, unless that would leave threads idle."""
        n_cells = len(search.samples.row) * search.params.n_drawn
        return self.n_threads == 1 or search.codes.n_sparse_rows > 0 or n_cells < MIN_SHARED_CELLS

    def grow_plain(self, search: Search, values: Array) -> Trees:
        rows = np.diff(search.layer.start)
        n_columns = search.layer.totals.shape[1]
        n_rows = int(rows.max())
        max_depth = search.params.max_depth
        max_nodes = np.minimum(2 * rows, 2 << min(max_depth, 40))
        depth = min(n_rows, max_depth) + 3
        stack = depth_first.Stack(
            nodes=np.empty((depth, 4), np.int64),
            keys=np.empty(depth, np.uint64),
            totals=np.empty((depth, n_columns), np.int64),
            bounds=np.zeros(search.layer.bounds.shape[1]),
            spare_row=np.empty(n_rows, np.uint32),
            spare_packed=np.empty(n_rows, np.int64),
            queue=np.empty(max_nodes.max(), np.int32),
            stop=self._stop,
        )
        room = self._room(search, np.int32 if values.dtype == np.float32 else np.int64)
        about = search.codes.rank_start, search.codes.kind, search.batch.ranks
        draft = plain_trees(np, *about, int(max_nodes.max()), values)
        out = plain_trees(np, *about, int(max_nodes.sum()), values)
        kernel = cpu_compiler.compiled(depth_first.grow_trees)
        arguments = search, room, stack, draft, out
        if threading.current_thread() is threading.main_thread() and n_rows >= MIN_INTERRUPTED:
            next(self.map_in_threads(lambda _, own: kernel(*own), [arguments]))
        else:
            kernel(*arguments)
        self.check_stop()
        nodes = slice(out.node_start[-1])
        slots = slice(out.slot_start[-1])
        return out._replace(
            child=out.child[nodes],
            values=out.values[nodes],
            feature=out.feature[slots],
            threshold=out.threshold[slots],
            fallback=out.fallback[slots],
        )
