"""The kernels that take the steps of `tree/steps.py` for a whole layer."""

from typing import Any, NamedTuple

import numpy as np

from ..common.primitives import (
    LANES,
    claim,
    lane,
    team_kernel,
    team_sync,
)
from ..layout import Array, Search
from ..missing.interface import missing
from ..splitters.cuts import score_each_cut
from ..splitters.interface import splitter
from ..splitters.subsets import STEPS_AT_ONCE
from ..tree import steps
from ..tree.device import Device
from ..tree.features import feature_at, is_grouped, is_tried
from ..tree.layout import MAX_ROWS, N_BY_SIZE, N_PLACES, Frontier, Layer, Pools, Table, Workspace
from ..tree.search import clear_candidate, first_slot, group_entries, search_each_slot, search_table
from ..tree.split import choose_winner
from .tabulate import open_samples, tabulate_codes
from .toolkit import cuda

GPU = Device(
    open_samples=open_samples,
    tabulate_codes=tabulate_codes,
    list_scores=score_each_cut,
    search_slots=search_each_slot,
    next_slot=first_slot,
    screens=True,
)
TINY, SMALL, BIG = range(3)  # classes of tasks: lone threads take the first two, each apart


class Sizing(NamedTuple):
    max_codes: int
    max_grouped_codes: int
    n_spare: int  # places in every table
    max_small_rows: int
    by_size: Array  # (3, nodes) int32, out: the tasks of each class


class Tasks(NamedTuple):
    """Those that one launch takes: so many of one class and then of the next, or else all."""

    by_size: Array  # as in `Sizing`; no classes for all
    n_first: int
    n_tasks: int


class JobRange(NamedTuple):
    """The jobs of each task that one launch takes. Each has a table for every task."""

    first: int
    n_jobs: int
    n_tasks: int
    n_places: int  # of one job's tables
    slots: Array  # (trees, jobs) int32; empty if job j is slot j


def open_place(search: Search, frontier: Frontier, place: int, pools: Pools, sizing: Sizing) -> int:
    """`open_task`, which also lists the task by size and claims its room in a workspace."""
    task = steps.open_task(search, frontier, place, pools)
    if task >= 0:
        node = frontier.nodes[place]
        n_rows = node.end - node.first
        n_levels = min(n_rows, sizing.max_grouped_codes)
        n_subsets = min(1 << min(n_levels, search.params.max_enumerated, 16) >> 1, STEPS_AT_ONCE)
        n_places = max(min(n_rows, sizing.max_codes), 3 * n_levels + n_subsets * splitter.is_binary)
        node.table = claim(frontier.counts, N_PLACES, n_places + sizing.n_spare)
        size = int(4 * n_rows > sizing.max_small_rows) + int(n_rows > sizing.max_small_rows)
        sizing.by_size[size, claim(frontier.counts, N_BY_SIZE + size, 1)] = task
        cuda.atomic.max(frontier.counts, MAX_ROWS, n_rows)
    return task


def open_places(
    place: int, search: Search, frontier: Frontier, pools: Pools, sizing: Sizing
) -> None:
    """One thread per node."""
    open_place(search, frontier, place, pools, sizing)


def task_at(tasks: Tasks, place: Any) -> Any:
    if len(tasks.by_size) == 0:
        return place
    is_later = place >= tasks.n_first
    return np.int64(tasks.by_size[np.uint32(is_later), np.uint32(place - tasks.n_first * is_later)])


def pair_at(tasks: Tasks, item: int, each: int) -> tuple[Any, Any]:
    """A task, and one of its `each` items. Neighbouring threads take the same feature, so that they
    keep in step; neighbouring warps take the same task, so that they share its samples."""
    divisor = tasks.n_tasks if LANES == 1 else each
    quotient = np.int64(np.uint32(item) // np.uint32(divisor))
    place, step = quotient, item - quotient * divisor
    return (task_at(tasks, step), place) if LANES == 1 else (task_at(tasks, place), step)


def table_of(jobs: JobRange, node: Any, task: int, step: int) -> Table:
    return Table(step * jobs.n_places + node.table, step * jobs.n_tasks + task)


@team_kernel
def search_jobs(
    item: int, search: Search, tasks: Tasks, layer: Layer, workspace: Workspace, jobs: JobRange
) -> None:
    """Fill `layer.candidates`. A team takes a job."""
    task, step = pair_at(tasks, item, jobs.n_jobs)
    node = steps.node_of(layer, task)
    job = jobs.first + step
    candidate = layer.candidates[task, job]
    slot = jobs.slots[np.uint32(node.tree), job] if len(jobs.slots) else job
    feature = feature_at(search, node, slot)
    if lane() == 0:
        clear_candidate(candidate, slot, feature)
    team_sync()
    if is_tried(search, node, feature):
        table = table_of(jobs, node, task, step)
        if search_table(search, node, layer.lists, workspace, table, candidate):  # noqa: SIM102
            if not splitter.groups_alone:
                group_entries(search, node, workspace, table, candidate)


def group_jobs(
    item: int, search: Search, layer: Layer, workspace: Workspace, jobs: JobRange
) -> None:
    """Then, for a splitter that groups alone, one thread per job; neighbours share a feature."""
    step, task = item // jobs.n_tasks, item % jobs.n_tasks
    node = steps.node_of(layer, task)
    candidate = layer.candidates[task, jobs.first + step]
    if candidate.n_entries and is_grouped(search, candidate.feature):
        group_entries(search, node, workspace, table_of(jobs, node, task, step), candidate)


@team_kernel
def search_again(
    task: int, search: Search, layer: Layer, workspace: Workspace, table_step: int
) -> None:
    """Only if some features were not drawn, or some tables not kept. A team takes a task."""
    node = steps.node_of(layer, task)
    out = Table(node.table, task), layer.candidates[task], table_step > 0
    choose_winner(search, node, layer, workspace, out)


@team_kernel
def split_tasks(
    item: int,
    search: Search,
    tasks: Tasks,
    layer: Layer,
    pools: Pools,
    workspace: Workspace,
    table_step: int,
) -> None:
    """A team takes a task. Its tables lie `table_step` apart; 0 if they are not kept."""
    task = task_at(tasks, item)
    node = steps.node_of(layer, task)
    winner = splitter.choose(search, node, layer.candidates[task])
    steps.split_task(
        search, task, layer, pools, workspace, (winner, node.table + winner * table_step)
    )


@team_kernel
def search_surrogates(
    item: int, search: Search, layer: Layer, workspace: Workspace, jobs: JobRange
) -> None:
    """Fill `layer.candidates` for the tasks that want surrogates. A team takes a job."""
    task, step = item // jobs.n_jobs, item % jobs.n_jobs
    node = steps.node_of(layer, task)
    if node.n_branches and node.left_weight:
        job = jobs.first + step, layer.candidates[task, jobs.first + step]
        missing.search(search, node, layer, job, (workspace, table_of(jobs, node, task, step)))


@team_kernel
def divide_tasks(
    item: int, search: Search, tasks: Tasks, layer: Layer, pools: Pools, workspace: Workspace
) -> None:
    """A team takes a task."""
    task = task_at(tasks, item)
    node = steps.node_of(layer, task)
    if node.n_branches:
        steps.divide_task(search, task, layer, pools, workspace, Table(node.table, task))


@team_kernel
def part_lists(item: int, _: Search, tasks: Tasks, layer: Layer) -> None:
    """A team takes a task and a list."""
    task, number = pair_at(tasks, item, len(layer.lists))
    steps.part_task_list(task, number, layer)
