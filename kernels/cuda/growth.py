"""The host's side of any tree on the GPU: a launch for each step, and two waits a layer."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..layout import BY_BYTES, Array, Search, Sums
from ..runtime.cuda_arguments import Flat
from ..runtime.cuda_compiler import launch
from ..splitters.choices import splitter_of
from ..tree import steps
from ..tree.layout import MAX_ROWS, N_BY_SIZE, N_PLACES, Frontier, Workspace
from ..tree.loop import Step, StepGrowth
from ..tree.methods import Methods
from .bytes.search import ByteSearch, can_search_bytes
from .steps import (
    BIG,
    JobRange,
    Sizing,
    Tasks,
    divide_tasks,
    group_jobs,
    open_places,
    part_lists,
    search_again,
    search_jobs,
    search_surrogates,
    split_tasks,
)
from .tabulate import TEAM_BYTES
from .toolkit import cupy

if TYPE_CHECKING:
    from .backend import CudaBackend

MAX_SMALL_ROWS = 96  # of a node that a lone thread takes
MIN_SMALL_JOBS = 256  # fewer do not repay a launch of their own
PLACE_BYTES = 20  # of a workspace, beside its sums


def slots_where(is_chosen: Array) -> Array:
    """Each tree's chosen slots. One that has fewer than another repeats its first."""
    counts = is_chosen.sum(axis=1, keepdims=True)
    slots = np.argsort(~is_chosen, axis=1, kind="stable")[:, : counts.max()]
    # A slot that is searched twice ties with itself, which changes nothing.
    return np.where(np.arange(slots.shape[1]) < counts, slots, slots[:, :1]).astype(np.int32)


class CudaGrowth(StepGrowth):
    backend: "CudaBackend"

    def __init__(
        self, backend: "CudaBackend", search: Search, methods: Methods, dtype: Any
    ) -> None:
        super().__init__(backend, search._replace(is_plain=False), methods, dtype)
        self.flat_search = Flat(self.search)
        self.bytes: ByteSearch | None = None
        self.slots = cupy.zeros((0, 0), np.int32)
        self.n_jobs = search.params.n_drawn
        is_guided = len(search.batch.guide_child) > 0
        if methods.n_by_bytes and not (search.params.shuffles or is_guided):
            self.share_with_bytes(dtype)
        self.workspace: Any = None
        self.room = backend.room()

    def share_with_bytes(self, dtype: Any) -> None:
        """Leave the byte columns to `ByteSearch`, if it takes them and every tree has some."""
        search = self.search
        method, features = self.backend.download((search.method, search.batch.features))
        by_bytes = method[features] == BY_BYTES
        if not (by_bytes.any(axis=1).all() and can_search_bytes(search, dtype)):
            return
        slots = slots_where(by_bytes)
        batch = search.batch._replace(features=cupy.asarray(np.take_along_axis(features, slots, 1)))
        params = search.params._replace(n_drawn=slots.shape[1])
        self.bytes = ByteSearch(
            search._replace(params=params, batch=batch), dtype, cupy.asarray(slots)
        )
        self.slots = cupy.asarray(slots_where(~by_bytes))
        self.n_jobs = self.slots.shape[1]

    def grow(self) -> None:
        self.counts[MAX_ROWS] = self.n_samples // self.n_trees
        self.start(self.n_jobs + bool(self.bytes))
        super().grow()

    def launch(
        self, kernel: Any, n_items: int, *arguments: Any, team_bytes: int = 0, team_size: int = 0
    ) -> None:
        if self.flat_search.value is not self.search:  # its samples have been given more room
            self.flat_search = Flat(self.search)
        team_size = team_size or self.backend.team_size(n_items, self.counts[MAX_ROWS])
        launch(kernel, n_items, (self.flat_search, *arguments), team_bytes, team_size)

    def launch_by_size(self, kernel: Any, each: int, *arguments: Any, team_bytes: int = 0) -> None:
        """With `each` items for a task. With a byte search too, only jobs get two launches."""
        n_tiny, n_small, n_big = self.counts[N_BY_SIZE : N_BY_SIZE + 3]
        n_small += n_tiny
        others = Tasks(self.by_size[:0], 0, self.n_tasks)
        if n_small * self.width >= MIN_SMALL_JOBS and (kernel is search_jobs or not self.bytes):
            small = Tasks(self.by_size, n_tiny, n_small)
            self.launch(kernel, n_small * each, small, *arguments, team_size=1)
            others = Tasks(self.by_size[BIG:], n_big, n_big)
        self.launch(kernel, others.n_tasks * each, others, *arguments, team_bytes=team_bytes)

    def open_nodes(self, frontier: Frontier) -> None:
        methods = self.methods
        n_spare = 8 + methods.max_unlisted_codes // 32  # for the bits of `mark_codes`
        self.opened_by_size = cupy.empty((3, len(frontier.nodes)), np.int32)
        sizes = methods.max_codes, methods.max_grouped_codes, n_spare, MAX_SMALL_ROWS
        sizing = Sizing(*sizes, self.opened_by_size)
        if self.bytes:
            self.bytes.open_frontier(frontier, self.pools, sizing, self.width)
        else:
            self.launch(open_places, len(frontier.nodes), frontier, self.pools, sizing)

    def job_ranges(self, n_jobs: int) -> list[JobRange]:
        """Make a workspace for as many of each task's jobs at once as fit."""
        n_places, n_columns = self.counts[N_PLACES], self.search.roots.totals.shape[1]
        step = max(1, min(n_jobs, self.room // (n_places * (8 * n_columns + PLACE_BYTES))))
        size = step * n_places
        self.workspace = None
        self.workspace = Workspace(
            sums=Sums(cupy.empty(size * n_columns, np.int64), size, n_columns),
            code=cupy.empty(size, np.int32),
            scores=cupy.empty(size),
            order=cupy.empty(size, np.int32),
            branch=cupy.empty(size, np.int32),
            axes=cupy.empty((step * self.n_tasks, 2, n_columns)),
            scratch=0,
        )
        return [
            JobRange(first, min(step, n_jobs - first), self.n_tasks, n_places, self.slots)
            for first in range(0, n_jobs, step)
        ]

    def run_jobs(self, kernel: Any, jobs: JobRange) -> None:
        arguments = self.layer, self.workspace, jobs
        self.launch(kernel, jobs.n_tasks * jobs.n_jobs, *arguments, team_bytes=TEAM_BYTES)

    def search_tasks(self) -> None:
        self.by_size = self.opened_by_size  # the last layer's served until its lists were parted
        if self.bytes:
            self.layer = self.layer._replace(candidates=self.bytes.candidates)
            self.bytes.search_frontier(self.counts, self.pools)
        ranges = self.job_ranges(self.n_jobs)
        self.table_step = self.counts[N_PLACES] * (len(ranges) == 1)
        for jobs in ranges:
            arguments = self.layer, self.workspace, jobs
            self.launch_by_size(search_jobs, jobs.n_jobs, *arguments, team_bytes=TEAM_BYTES)
            if splitter_of(self.search.params).groups_alone and self.methods.max_grouped_codes:
                self.run_jobs(group_jobs, jobs)
        has_rest = self.search.params.n_drawn < self.search.batch.features.shape[1]
        if has_rest or (len(ranges) > 1 and self.methods.max_grouped_codes):
            again = self.layer, self.workspace, self.table_step
            self.launch(search_again, self.n_tasks, *again, team_bytes=TEAM_BYTES)

    def run(self, step: Step, n_items: int) -> None:
        layer, pools = self.layer, self.pools
        if step == Step.OPEN:
            self.open_nodes(layer.children)
        elif step == Step.NOTE_POSITIONS:
            self.launch(steps.note_root, n_items, layer, self.positions)
        elif step == Step.FILL_LISTS:
            self.launch(steps.fill_root_list, n_items, layer, self.methods.order, self.positions)
        elif step == Step.SEARCH:
            self.search_tasks()
        elif step == Step.SPLIT:
            arguments = layer, pools, self.workspace, self.table_step
            self.launch_by_size(split_tasks, 1, *arguments)
        elif step == Step.SURROGATES:
            for jobs in self.job_ranges(layer.candidates.shape[1]):
                self.run_jobs(search_surrogates, jobs)
        elif step == Step.DIVIDE:
            self.launch_by_size(
                divide_tasks, 1, layer, pools, self.workspace, team_bytes=TEAM_BYTES
            )
        else:
            self.launch_by_size(part_lists, self.n_lists, layer)
