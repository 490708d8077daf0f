"""A layer of plain trees: up to six launches and one wait, on buffers that last the batch."""

from typing import Any

import numpy as np

from ...backend import Backend
from ...layout import Samples, Search
from ...runtime.cuda_arguments import Flat, Records
from ...tree.layout import CANDIDATE
from ...tree.loop import Growth
from ...tree.methods import Methods
from ..primitives import LANES
from .agenda import open_nodes
from .layout import N_PIECES, N_TASKS, PlainLayer, Verdicts
from .partition import move_samples, scale_children
from .search import ByteSearch, team_warps, thread_grid

FIRST_ROOM = 65_536  # tasks or nodes: the first layers then need no new buffers


class PlainGrowth(Growth):
    """Task t of a layer has the children 2t and 2t + 1 of the next, so they need no count."""

    def __init__(self, backend: Backend, search: Search, methods: Methods, dtype: Any) -> None:
        super().__init__(backend, search, methods, dtype)
        backend.sum_roots(search)
        self.bytes = ByteSearch(search, dtype, backend.xp.zeros((0, 0), np.int32))
        # Each of these pairs takes turns from one layer to the next.
        row, packed, amounts = search.samples
        spare = Samples(row[self.n_samples :], packed[self.n_samples :], amounts)
        self.samples = [Flat(search.samples), Flat(spare)]
        self.searches = [self.bytes.flat_search, Flat(search._replace(samples=spare))]
        room = min(FIRST_ROOM, self.n_samples // 8 + 1)
        self.agendas = [self.bytes.new_agenda(room), self.bytes.new_agenda(room)]
        self.reserve(room)
        self.layer = PlainLayer(0, 0, self.n_trees, self.bytes.tile_rows)
        self.no_candidates = Records(CANDIDATE, 0, 0)

    def open_layer(self) -> bool:
        layer = self.layer
        is_last = layer.depth == self.search.params.max_depth
        if layer.n_nodes > len(self.agendas[0].value.tasks) and not is_last:
            self.agendas[0] = self.agendas[1]  # frees the old one first
            self.agendas[0] = self.bytes.new_agenda(2 * layer.n_nodes)
        self.reserve(layer.first_node + layer.n_nodes)
        agenda, parents = self.agendas
        out = self.pools.splits, self.pools.values
        self.bytes.launch(open_nodes, thread_grid(layer.n_nodes), layer, parents, agenda, out)
        if is_last:
            return False
        self.counts = agenda.value.counts.get().tolist()
        return self.counts[N_TASKS] > 0

    def search_layer(self) -> None:
        first_child = self.layer.first_node + self.layer.n_nodes
        verdicts = Verdicts(
            self.pools.splits, self.pools.sizes, first_child, self.no_candidates, self.bytes.slots
        )
        self.bytes.search_agenda(self.agendas[0], self.counts, verdicts)

    def partition_layer(self) -> None:
        depth, first_node, n_nodes, tile_rows = self.layer
        has_amounts = len(self.search.samples.amounts) > 0
        teams = thread_grid((team_warps(self.counts) + self.counts[N_PIECES]) * LANES)
        arguments = self.agendas[0], self.pools.splits, self.samples[1]
        if has_amounts or depth + 1 < self.search.params.max_depth:  # else the search has summed
            self.bytes.launch(move_samples, teams, *arguments)
        if has_amounts:
            self.bytes.launch(scale_children, teams, *arguments)
        self.layer = PlainLayer(
            depth + 1, first_node + n_nodes, 2 * self.counts[N_TASKS], tile_rows
        )
        for pair in (self.samples, self.searches, self.agendas):
            pair.reverse()
        self.bytes.flat_search = self.searches[0]
