"""The host's one loop: open a layer, search it, partition it; and at the end, number the nodes."""

from abc import ABC, abstractmethod
from enum import IntEnum
from typing import Any

import numpy as np

from ..backend import Backend, starts_of
from ..blank import blank_trees
from ..layout import Array, Samples, Search, Trees
from ..missing.choices import missing_rule_of
from ..objectives.criteria import objective_of, width_of
from ..splitters.choices import splitter_of
from .layout import (
    CANDIDATE,
    DETAIL,
    ENTRY,
    LOOKUP,
    N_ENTRIES,
    N_LOOKUPS,
    N_MOVED,
    N_NODES,
    N_TASKS,
    NODE,
    SPLIT,
    Frontier,
    Layer,
    Pools,
)
from .methods import Methods
from .numbering import copy_details, number_nodes

N_COUNTS = 11  # of a frontier, with room for a device's own


class Step(IntEnum):
    """See `steps.py`."""

    OPEN, NOTE_POSITIONS, FILL_LISTS, SEARCH, SPLIT, SURROGATES, DIVIDE, PART_LISTS = range(8)


class Growth(ABC):
    """One batch of trees on their way. `dtype` is that of their values."""

    def __init__(self, backend: Backend, search: Search, methods: Methods, dtype: Any) -> None:
        self.backend = backend
        self.search = search
        self.methods = methods
        self.n_trees = len(search.roots.key)
        self.n_samples = len(search.samples.row) // 2
        params = search.params
        dtype = dtype if search.is_plain else np.float64  # so that fewer variants compile
        self.pools = Pools(
            splits=backend.records(SPLIT, 0),
            values=backend.xp.empty((0, objective_of(params).n_values(width_of(params))), dtype),
            details=backend.records(DETAIL, 0),
            lookups=backend.records(LOOKUP, 0),
            entries=backend.records(ENTRY, 0),
            counts=backend.xp.asarray(np.array([self.n_trees, 0, 0, 0])),
            sizes=backend.xp.zeros((self.n_trees, 3), np.int64),
        )

    @abstractmethod
    def open_layer(self) -> bool:
        """Write a layer's nodes, and wait to learn whether any may split."""

    @abstractmethod
    def search_layer(self) -> None: ...

    @abstractmethod
    def partition_layer(self) -> None: ...

    def grow(self) -> None:
        while self.open_layer():
            self.backend.check_stop()
            self.search_layer()
            self.partition_layer()

    def reserve(self, n_nodes: int, n_lookups: int = 0, n_entries: int = 0) -> None:
        """Pools at least double, so few layers allocate."""
        n_details = 0 if self.search.is_plain else n_nodes
        needs = n_nodes, n_nodes, n_details, n_lookups, n_entries
        for name, pool, need in zip(Pools._fields, self.pools, needs, strict=False):
            if need > len(pool):
                bigger = self.backend.enlarged(pool, max(need, 2 * len(pool)))
                self.pools = self.pools._replace(**{name: bigger})


def finish(backend: Backend, search: Search, pools: Pools, is_detailed: bool, dtype: Any) -> Trees:
    xp = backend.xp
    sizes = backend.download(pools.sizes) + np.array([1, 0, 0])
    n_trees = len(sizes)
    starts = np.concatenate([np.zeros((1, 3), np.int64), np.cumsum(sizes, axis=0)])
    slot_start = starts_of(np, sizes[:, N_NODES] // 2)
    n_nodes, n_lookups, n_entries = starts[-1].tolist()
    lookup_sizes = (n_lookups, n_entries) if is_detailed else None
    out = blank_trees(xp, search, pools.values, n_nodes, int(slot_start[-1]), lookup_sizes)
    node_start = np.ascontiguousarray(starts[:, N_NODES])
    out = out._replace(node_start=xp.asarray(node_start), slot_start=xp.asarray(slot_start))
    queue = xp.empty(n_nodes, np.uint32)
    keys = xp.empty(n_nodes * splitter_of(search.params).draws_cut, np.uint64)
    backend.run_teams(number_nodes, n_trees, search, pools, queue, keys, out, work=n_nodes)
    if is_detailed:
        backend.run_teams(
            copy_details, n_trees, pools, queue, xp.asarray(starts), out, work=n_nodes
        )
    return out._replace(values=out.values.astype(dtype, copy=False))


class StepGrowth(Growth):
    """Takes each of `steps.py`'s steps for a whole layer at once."""

    def __init__(self, backend: Backend, search: Search, methods: Methods, dtype: Any) -> None:
        super().__init__(backend, search, methods, dtype)
        self.rule = missing_rule_of(search.params)
        self.n_lists = len(methods.order)
        self.late_entries = 0  # at most, that surrogates have claimed since the last wait
        self.n_tasks = 0
        self.counts = [0] * N_COUNTS  # of the open layer
        self.claimed = [self.n_trees, 0, 0, 0]  # the pools' counts at the last wait
        self.occupied = 0, self.n_samples  # by the open layer's samples
        self.reserve(self.n_trees)

    @abstractmethod
    def run(self, step: Step, n_items: int) -> None:
        """Take a step for so many nodes, tasks, or pairs of one and a list."""

    def root_nodes(self) -> Array:
        """On the host."""
        start, key = self.backend.download((self.search.roots.start, self.search.roots.key))
        nodes = np.zeros(self.n_trees, NODE)
        nodes["tree"] = nodes["number"] = nodes["guide"] = np.arange(self.n_trees)
        nodes["key"], nodes["first"], nodes["end"] = key, start[:-1], start[1:]
        return nodes

    def new_frontier(self, n_nodes: int) -> Frontier:
        xp = self.backend.xp
        roots = self.search.roots
        n_cursors = 0 if splitter_of(self.search.params).is_binary else self.n_lists
        return Frontier(
            nodes=self.backend.records(NODE, n_nodes),
            totals=xp.empty((n_nodes, roots.totals.shape[1]), np.int64),
            bounds=xp.empty((n_nodes, roots.bounds.shape[1])),
            tasks=xp.empty(n_nodes, np.int64),
            counts=xp.zeros(N_COUNTS, np.int64),
            tallies=xp.empty((max(2, n_cursors), n_nodes), np.int64),
        )

    def new_lists(self, size: int) -> Array:
        return self.backend.xp.empty((self.n_lists, size), np.int64)

    def new_layer(self, frontier: Frontier, half: int, width: int) -> Layer:
        """For two halves of so many samples."""
        xp = self.backend.xp
        return Layer(
            parents=frontier,
            children=frontier,
            first_child=0,
            candidates=self.backend.records(CANDIDATE, 1, width),
            routes=xp.empty(0 if self.search.is_plain else 2 * half, np.int64),
            relabelled=xp.empty(2 * half * self.rule.has_surrogates, np.int64),
            lists=self.new_lists(2 * half),
            half=half,
            moved_offset=0,
        )

    def start(self, width: int) -> None:
        """Make the roots the first layer. A task has `width` candidates."""
        roots = self.search.roots
        self.backend.sum_roots(self.search)
        nodes = self.backend.upload_records(self.root_nodes())
        frontier = self.new_frontier(self.n_trees)
        frontier = frontier._replace(nodes=nodes, totals=roots.totals, bounds=roots.bounds)
        self.layer = self.new_layer(frontier, self.n_samples, width)
        self.width = width
        n_rows = self.methods.order.shape[1]
        self.positions = self.backend.xp.empty(
            (self.n_trees, n_rows * bool(self.n_lists)), np.int32
        )
        if self.n_lists:
            self.run(Step.NOTE_POSITIONS, self.n_trees)
            self.run(Step.FILL_LISTS, self.n_trees * self.n_lists)

    def open_layer(self) -> bool:
        children = self.layer.children
        if not len(children.nodes):
            return False
        self.run(Step.OPEN, len(children.nodes))
        counts = self.backend.download(children.counts).tolist()
        if counts[N_TASKS] and self.n_tasks * self.n_lists:
            self.run(Step.PART_LISTS, self.n_tasks * self.n_lists)
        self.counts, self.n_tasks = counts, counts[N_TASKS]
        self.layer = self.layer._replace(parents=children, first_child=self.claimed[N_NODES])
        return self.n_tasks > 0

    def max_entries(self, n_tasks: int, n_samples: int) -> int:
        """That so many tasks can add to the pool."""
        each = min(n_samples, n_tasks * self.methods.max_grouped_codes) + 2 * n_tasks
        return each * (1 + self.search.params.max_surrogates) * self.methods.is_detailed

    def make_candidates(self, width: int) -> None:
        candidates = self.backend.records(CANDIDATE, self.n_tasks, width)
        self.layer = self.layer._replace(candidates=candidates)

    def search_layer(self) -> None:
        n_lookups = (
            self.n_tasks * (1 + self.search.params.max_surrogates) * self.methods.is_detailed
        )
        n_entries = self.max_entries(self.n_tasks, self.occupied[1] - self.occupied[0])
        n_lookups += self.claimed[N_LOOKUPS]
        self.reserve(0, n_lookups, self.claimed[N_ENTRIES] + self.late_entries + n_entries)
        self.make_candidates(self.width)
        self.run(Step.SEARCH, self.n_tasks)
        self.run(Step.SPLIT, self.n_tasks)
        self.late_entries = n_entries * self.rule.has_surrogates

    def partition_layer(self) -> None:
        before, self.claimed = self.claimed, self.backend.download(self.pools.counts).tolist()
        n_children = self.claimed[N_NODES] - before[N_NODES]
        self.reserve(self.claimed[N_NODES])
        self.layer = self.layer._replace(children=self.new_frontier(n_children))
        if not n_children:
            return
        if self.rule.spreads:
            first = self.find_room(self.claimed[N_MOVED] - before[N_MOVED])
            self.layer = self.layer._replace(moved_offset=first - before[N_MOVED])
        if self.search.params.max_surrogates:
            self.make_candidates(self.search.batch.features.shape[1])
            self.run(Step.SURROGATES, self.n_tasks)
        self.run(Step.DIVIDE, self.n_tasks)

    def release_samples(self) -> None:
        """Be done with all samples but the open layer's."""

    def find_room(self, n_moved: int) -> int:
        """Samples that multiply go after the open layer's, or else before them."""
        first, end = self.occupied
        samples = self.search.samples
        if end + n_moved > len(samples.row):
            self.release_samples()
            if n_moved <= first:
                end = 0
            else:
                size = 2 * (end + n_moved)
                row, packed, routes = (
                    self.backend.enlarged(array, size)
                    for array in (samples.row, samples.packed, self.layer.routes)
                )
                lists = self.new_lists(size)
                lists[:, :end] = self.layer.lists[:, :end]
                self.search = self.search._replace(samples=Samples(row, packed, samples.amounts))
                self.layer = self.layer._replace(routes=routes, lists=lists)
        self.occupied = end, end + n_moved
        return end
