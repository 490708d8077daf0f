"""A thread takes any small enough node to its leaves. Threads share the layers of bigger ones."""

import threading
from functools import partial
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
from numba import config

from ..layout import NO_LIMIT, Array, Samples, Search, Span, Sums, samples_a_row
from ..runtime import cpu_compiler
from ..splitters.choices import splitter_of
from ..splitters.subsets import STEPS_AT_ONCE
from ..tree.layout import NODE, Layer, Workspace
from ..tree.loop import Step, StepGrowth
from ..tree.methods import Methods
from .depth_first import (
    DONE,
    SHORT_OF_POOLS,
    SHORT_OF_SAMPLES,
    SHORT_OF_STACK,
    SUBTREES,
    Source,
    take_steps,
)
from .scoring import ROUND, new_cuts
from .search import WINDOW, Scratch
from .segments import new_byte_scratch
from .tabulate import new_counters

if TYPE_CHECKING:
    from .backend import CpuBackend

SUBTREES_A_THREAD = 4
MIN_SHARED_CELLS = 100_000  # a smaller node is not worth spreading over threads
MIN_INTERRUPTED = 1000  # rows; a smaller tree is grown before Ctrl-C would seem slow
FEW_COLUMNS = 32
MAX_COUNTED_CELLS = 1 << 19  # in a histogram of more columns than that
USUAL_DEPTH = 64


def new_workspace(
    n_columns: int, n_places: int, counted: tuple[Any, ...], of_bytes: tuple[Any, ...], n_drawn: int
) -> Workspace:
    cuts = new_cuts(n_columns, n_places, np.int64)
    scratch = Scratch(
        counters=new_counters(counted[0], n_columns, *counted[1:]),
        cuts=cuts,
        totals=np.zeros((3, n_columns), np.int64),
        of_bytes=new_byte_scratch(of_bytes[0], n_columns, *of_bytes[1:]),
        drawn=np.empty((2, n_drawn), np.int32),
    )
    return Workspace(
        Sums(cuts.left.ravel(), cuts.left.shape[1], n_columns),
        np.zeros(n_places, np.int32),
        cuts.scores.view(np.float64),
        np.empty(n_places, np.int32),
        np.empty(n_places, np.int32),
        np.empty((1, 2, n_columns)),
        scratch,
    )


def power_of_two_from(count: int) -> int:
    """So that a thread's room seldom changes from one batch to the next."""
    return 1 << max(count - 1, 0).bit_length()


class CpuGrowth(StepGrowth):
    backend: "CpuBackend"

    def __init__(self, backend: "CpuBackend", search: Search, methods: Methods, dtype: Any) -> None:
        super().__init__(backend, search, methods, dtype)
        self.n_threads = 1 if config.DISABLE_JIT else backend.n_threads
        self.max_rows = int(np.diff(search.roots.start).max())
        self.subtrees: list[Array] = []
        self.workspace_shape = self.shape_workspace()
        # A stump parts no list, so if its samples are all the rows, their order is its lists.
        is_stump = self.n_trees == 1 and search.params.max_depth == search.params.n_targets == 1
        self.borrows_order = is_stump and self.n_samples == methods.order.shape[1]

    def shape_workspace(self) -> tuple[Any, ...]:
        """With many classes, wide features are sorted and searched in windows, if they can be."""
        search, methods = self.search, self.methods
        n_columns = search.roots.totals.shape[1]
        n_drawn_rows = power_of_two_from(self.max_rows) * splitter_of(search.params).draws_cut
        if search.is_plain:
            of_bytes = (
                methods.usual_byte_codes,
                np.dtype(self.pools.values.dtype.str.replace("f", "i")),
                n_drawn_rows,
            )
            return n_columns, 0, (0, 0, 0, False), of_bytes, search.params.n_drawn
        n_counted, n_entries = methods.max_unlisted_codes, methods.max_codes
        if n_columns > FEW_COLUMNS:
            n_counted = min(n_counted, max(MAX_COUNTED_CELLS // n_columns, 256))
            if splitter_of(search.params).cuts_at_best_gain and not self.rule.has_surrogates:
                n_entries = min(n_entries, max(n_counted, WINDOW))
        n_places = max(n_entries, 3 * methods.max_grouped_codes + STEPS_AT_ONCE) + ROUND
        of_sparse = search.codes.n_sparse_rows, bool(samples_a_row(search.params) > 1)
        counted = n_counted, power_of_two_from(self.max_rows), *of_sparse
        of_bytes = methods.usual_byte_codes, np.dtype(np.int64), n_drawn_rows
        return n_columns, n_places, counted, of_bytes, search.params.n_drawn

    def source(self, nodes: Array, positions: Array, max_claimed: Array) -> Source:
        samples = self.search.samples
        lists = self.layer.lists if hasattr(self, "layer") else self.methods.order
        order = self.methods.order[:0] if self.borrows_order else self.methods.order
        arrays = nodes, samples.row, samples.packed, lists, order, positions
        return Source(*arrays, max_claimed, self.n_shares(), self.backend.stop)

    def new_lists(self, size: int) -> Array:
        return self.methods.order if self.borrows_order else super().new_lists(size)

    def n_shares(self) -> int:
        return min(
            self.search.params.n_drawn,
            -(-SUBTREES_A_THREAD * self.n_threads // max(self.n_tasks, 1)),
        )

    def take_steps(self, step: int, items: Span, search: Search, layer: Layer, *rest: Any) -> int:
        pools, source = rest
        workspace = self.backend.kept(new_workspace, *self.workspace_shape)
        kernel = cpu_compiler.compiled(take_steps)
        return kernel(step, items, search, layer, pools, workspace, source)

    def run(self, step: Step, n_items: int) -> None:
        if self.borrows_order and step in (Step.NOTE_POSITIONS, Step.FILL_LISTS):
            return
        source = self.source(self.layer.parents.nodes, self.positions, self.pools.counts[:3])
        if step in (Step.SEARCH, Step.SURROGATES):
            n_items *= source.n_shares
        arguments = self.search, self.layer, self.pools, source
        self.backend.share(
            lambda first, end: self.take_steps(int(step), Span(first, end), *arguments),
            n_items,
            0 if step == Step.OPEN else NO_LIMIT,
        )

    def is_small(self, nodes: Array) -> Array:
        rows = nodes["end"] - nodes["first"]
        is_a_share = rows * (SUBTREES_A_THREAD * self.n_threads) <= self.n_samples
        return is_a_share | (rows * self.search.params.n_drawn < MIN_SHARED_CELLS)

    def open_layer(self) -> bool:
        if not super().open_layer():
            return False
        frontier = self.layer.parents
        places = frontier.tasks[: self.n_tasks]
        is_small = self.is_small(frontier.nodes[places])
        self.subtrees.append(frontier.nodes[places[is_small]])
        self.n_tasks = int(np.count_nonzero(~is_small))
        frontier.tasks[: self.n_tasks] = places[~is_small]
        return self.n_tasks > 0

    def grow(self) -> None:
        roots = self.root_nodes()
        if 2 * self.n_trees > self.n_threads or self.is_small(roots).all():
            self.subtrees.append(roots)
        else:
            self.start(self.search.params.n_drawn)
            super().grow()
        self.release_samples()

    def release_samples(self) -> None:
        """Grow the subtrees that wait. Those that run out of room start again with more."""
        nodes = np.concatenate([np.zeros(0, NODE), *self.subtrees]).view(NODE)
        self.subtrees = []
        runs = [nodes] if len(nodes) else []
        if runs and self.n_threads > 1:
            runs = list(nodes[np.argsort(nodes["first"] - nodes["end"]), None])
        slack = np.ones(SHORT_OF_SAMPLES + 1, np.int64)  # by outcome
        while runs:
            max_claimed = self.reserve_subtrees(np.concatenate(runs), slack[SHORT_OF_POOLS])
            task = partial(self.grow_subtrees, slack, max_claimed)
            is_slow = self.max_rows >= MIN_INTERRUPTED
            if is_slow and threading.current_thread() is threading.main_thread():
                results = list(self.backend.map_in_threads(task, runs))
            else:
                results = list(self.backend.map(task, runs))
            self.backend.check_stop()
            outcomes, sizes = map(np.array, zip(*results, strict=True))
            self.pools.sizes[:] += sizes[outcomes == DONE].sum(axis=0)
            runs = list(compress(runs, outcomes != DONE))
            slack[outcomes] *= 4
        self.claimed = self.pools.counts.tolist()

    def max_branches(self) -> int:
        is_binary = splitter_of(self.search.params).is_binary
        return 2 if is_binary else max(2, self.methods.max_grouped_codes)

    def reserve_subtrees(self, nodes: Array, slack: int) -> Array:
        """Returns `Source.max_claimed`. Binary splits of whole rows bound the nodes exactly."""
        params = self.search.params
        rows = nodes["end"] - nodes["first"]
        n_nodes = 2 * rows // params.min_rows_leaf
        n_nodes *= 1 if splitter_of(params).is_binary else 2
        n_nodes = int(
            np.minimum(n_nodes, 2.0 * self.max_branches() ** min(params.max_depth, 30)).sum()
        )
        n_lookups = (1 + params.max_surrogates) * self.methods.is_detailed
        usual = np.array([n_nodes, n_nodes // 2 * n_lookups, 2 * n_nodes * n_lookups])
        max_claimed = self.pools.counts[:3] + usual * slack
        one_node = [self.max_branches(), n_lookups, self.max_entries(1, int(rows.max()))]
        self.reserve(*(max_claimed + self.n_threads * np.array(one_node)).tolist())
        return max_claimed

    def new_arena(self, half: int, n_stacked: int, *_shape: Any) -> tuple[Samples, Layer, Array]:
        """A thread's samples, its stack, and its scratch for rows' positions."""
        n_amounts = len(self.search.samples.amounts)
        size = 2 * half
        samples = Samples(
            np.empty(size, np.uint32),
            np.empty(size, np.int64),
            np.empty((n_amounts, size), np.int64),
        )
        layer = self.new_layer(self.new_frontier(n_stacked), half, self.search.params.n_drawn)
        return samples, layer, np.empty((1, self.methods.order.shape[1]), np.int32)

    def grow_subtrees(
        self, slack: Array, max_claimed: Array, _: Any, nodes: Array
    ) -> tuple[int, Array]:
        """Returns the outcome, and what they add to `Pools.sizes`."""
        search = self.search
        params = search.params
        n_rows = int((nodes["end"] - nodes["first"]).max())
        # Plain trees move the batch's own samples, so they cannot start again.
        depth = min(n_rows if search.is_plain else USUAL_DEPTH, params.max_depth)
        n_stacked = power_of_two_from(2 * depth + 4 * self.max_branches()) * int(
            slack[SHORT_OF_STACK]
        )
        half = power_of_two_from(n_rows * (1 + self.rule.spreads * int(slack[SHORT_OF_SAMPLES])))
        half *= not search.is_plain
        shape = (
            self.workspace_shape,
            self.methods.order.shape,
            params.missing,
            params.splitter,
            self.borrows_order,
        )
        samples, layer, positions = self.backend.kept(self.new_arena, half, n_stacked, shape)
        if search.is_plain:
            layer = layer._replace(half=self.n_samples)
        else:
            search = search._replace(samples=samples)
        pools = self.pools._replace(sizes=np.zeros_like(self.pools.sizes))
        source = self.source(nodes, positions, max_claimed)
        outcome = self.take_steps(SUBTREES, Span(0, len(nodes)), search, layer, pools, source)
        return outcome, pools.sizes
