"""Run kernels on NumPy arrays, spread over a pool of threads."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from itertools import pairwise
from typing import Any, Self

import numpy as np

from ..backend import Backend, Item, Result, Rule, starts_of
from ..blank import plain_trees
from ..layout import Array, Candidates, Codes, Jobs, Search, Sums, Tables, Trees
from ..rules.selection import scores_plainly
from . import compiler, depth_first, encode, node_search, predict, tabulate

LEAST_SHARED = 40_000  # steps of work; less than this is done before a second thread could start
PIECES_PER_THREAD = 16
LEAST_INTERRUPTED = 1000  # rows; a smaller tree is grown before Ctrl-C would seem slow
LEAST_SHARED_CELLS = 200_000  # a lone tree smaller than this is not worth spreading over threads


def new_tables(first: Array, size: int, n_columns: int) -> Tables:
    sums = Sums(np.empty(n_columns * size, np.int64), size, n_columns)
    return Tables(sums, np.empty(size, np.int32), first, np.empty_like(first))


class CpuBackend(Backend):
    name, xp, wants_bulk = "cpu", np, False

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
            self._pool, self._stop[0] = None, False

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
        alone, waiting = CpuBackend(1, self), deque[Future[Result]]()
        for item in items:
            waiting.append(self._pool.submit(task, alone, item))
            if len(waiting) > 4 * self.n_threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()

    def _share(self, task: Callable[[int, int], None], n_items: int, work: int) -> None:
        n_pieces = min(n_items, PIECES_PER_THREAD * self.n_threads, 1 + work // LEAST_SHARED)
        if n_pieces < 2 or self.n_threads < 2:
            task(0, n_items)
        else:
            edges = [n_items * piece // n_pieces for piece in range(n_pieces + 1)]
            deque(self.map(lambda _, piece: task(*piece), pairwise(edges)), maxlen=0)

    def _keep(self, make: Callable[..., Any], *shape: Any) -> Any:
        """This thread's scratch, made once."""
        kept = vars(self._kept)
        if kept.get(make.__name__, (None,))[0] != shape:
            kept[make.__name__] = shape, make(*shape)
        return kept[make.__name__][1]

    def run(self, rule: Rule, n_items: int, *arguments: Any, work: int = 0) -> None:
        kernel = compiler.looped(rule)
        self._share(lambda first, end: kernel(first, end, arguments), n_items, work or n_items)

    def run_tiles(self, rule: Rule, n_owners: int, total: int, *arguments: Any) -> None:
        self.run(rule, n_owners, *arguments, work=total)

    def gather_columns(self, X: Array, features: Array) -> Array:
        return X.T[features]

    def encode(self, X: Array, codes: Codes) -> None:
        kernel = compiler.compiled(encode.encode_rows)

        def task(first: int, end: int) -> None:
            kernel(first, end, X, codes, np.empty(encode.BLOCK), np.empty(encode.BLOCK, np.uint32))

        self._share(task, len(X), X.size)

    def _scratch(
        self, search: Search, dtype: Any = np.int64, may_stream: bool = False
    ) -> tabulate.Scratch:
        n_codes, n_columns = int(search.codes.n_values.max()) + 1, search.level.totals.shape[1]
        n_streamed = 0
        if may_stream and tabulate.is_too_big(n_codes, n_columns):
            n_streamed = 1 << int(np.diff(search.level.start).max()).bit_length()
        return self._keep(tabulate.new_scratch, n_codes, n_columns, dtype, n_streamed)

    def tabulate(self, search: Search, jobs: Jobs) -> Tables:
        rows, n_codes = self.job_sizes(search, jobs)
        start = starts_of(np, np.minimum(rows, n_codes) + 1)
        tables = new_tables(start[:-1], int(start[-1]), search.level.totals.shape[1])
        kernel = compiler.compiled(tabulate.tabulate_jobs)

        def task(first: int, end: int) -> None:
            kernel(first, end, search, jobs, self._scratch(search), tables)

        self._share(task, len(rows), int(rows.sum()))
        return tables

    def find_cuts(self, search: Search, jobs: Jobs) -> Candidates:
        found, n_columns = self.no_candidates(len(jobs.node)), search.level.totals.shape[1]

        def one_table(size: int, n_columns: int) -> Tables:
            return new_tables(np.zeros(1, np.int64), size, n_columns)

        def task(first: int, end: int) -> None:
            scratch = self._scratch(search, may_stream=scores_plainly(search.recipe))
            arguments, n_codes = (first, end, search, jobs, scratch), len(scratch.cell_of)
            if scores_plainly(search.recipe):
                listing, spare = (
                    self._keep(node_search.new_listing, n_codes, n_columns, np.int64),
                    np.empty(n_columns, np.int64),
                )
                compiler.compiled(node_search.find_plain_cuts)(*arguments, listing, spare, found)
            else:
                table = self._keep(one_table, n_codes + 1, n_columns)
                compiler.compiled(tabulate.find_cuts)(*arguments, table, found)

        self._share(task, len(jobs.node), 4 * int(self.job_sizes(search, jobs)[0].sum()))
        return found

    def find_nodes(self, trees: Trees, X: Array, first_tree: int, nodes: Array) -> None:
        scratch = np.empty((2, predict.BLOCK), np.uint32)
        compiler.compiled(predict.find_nodes)(trees, X, first_tree, nodes, scratch)

    def can_grow_plain(self, search: Search, values: Array) -> bool:
        """A whole tree per thread is fastest, unless that would leave threads idle."""
        n_cells = len(search.samples.row) * search.recipe.n_drawn
        return self.n_threads == 1 or n_cells < LEAST_SHARED_CELLS

    def grow_plain(self, search: Search, target: Array, values: Array) -> Trees:
        rows, n_columns = np.diff(search.level.start), search.level.totals.shape[1]
        n_rows, max_depth = int(rows.max()), search.recipe.max_depth
        most_nodes = np.minimum(2 * rows, 2 << min(max_depth, 40))
        depth = min(n_rows, max_depth) + 3
        stack = depth_first.Stack(
            np.empty((depth, 4), np.int64),
            np.empty(depth, np.uint64),
            np.empty((depth, n_columns), np.int64),
            np.zeros(2),
            np.empty(n_rows, np.uint32),
            np.empty(n_rows, np.int64),
            np.empty(most_nodes.max(), np.int32),
        )
        dtype = np.int32 if values.dtype == np.float32 else np.int64
        scratch = self._scratch(search, dtype, may_stream=True)
        listing = self._keep(node_search.new_listing, len(scratch.cell_of), n_columns, dtype)
        draft, out = (
            plain_trees(
                np,
                search.codes.rank_start,
                search.codes.kind,
                search.batch.ranks,
                int(size),
                values,
            )
            for size in (most_nodes.max(), most_nodes.sum())
        )
        kernel = compiler.compiled(depth_first.grow_trees)
        arguments = search, target, scratch, listing, stack, draft, out, self._stop
        if threading.current_thread() is threading.main_thread() and n_rows >= LEAST_INTERRUPTED:
            next(self.map_in_threads(lambda _, own: kernel(*own), [arguments]))
        else:
            kernel(*arguments)
        self.check_stop()
        nodes, slots = slice(out.node_start[-1]), slice(out.slot_start[-1])
        return out._replace(
            child=out.child[nodes],
            values=out.values[nodes],
            feature=out.feature[slots],
            threshold=out.threshold[slots],
            fallback=out.fallback[slots],
        )
