"""The one engine: `grow(table, plan, members)` gives the trees of any recipe, in batches."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ..data.table import Table
from ..kernels.backend import Backend
from ..kernels.cpu.backend import CpuBackend
from ..kernels.layout import Recipe, Trees
from .levels import grow_levels, has_plain_cuts
from .members import Draw, Members
from .plan import Context, Plan
from .roots import n_values, plant

CPU_BATCH_ROWS = 150_000  # a thread takes enough small trees at once to hide Python's overhead
LEAST_SHARED_CELLS = 200_000  # a lone tree smaller than this is not worth spreading over threads


def grow_unpruned(backend: Backend, table: Table, recipe: Recipe, draw: Draw, dtype: Any) -> Trees:
    """The CPU's fastest way is a whole tree per thread, unless that would leave threads idle."""
    search, values = plant(backend, table, recipe, draw), np.zeros((0, n_values(recipe)), dtype)
    is_shared = backend.n_threads > 1 and draw.weights.size * recipe.n_drawn >= LEAST_SHARED_CELLS
    if isinstance(backend, CpuBackend) and not is_shared and has_plain_cuts(recipe, table.codes):
        return backend.grow_depth_first(search, table.target, values)
    return backend.download(grow_levels(backend, search, table.target, values))


def grow_batch(
    backend: Backend, table: Table, plan: Plan, members: Members, numbers: range, notes: list[Any]
) -> Trees:
    recipe, draw = (
        plan.recipe._replace(unit=members.unit),
        members.draw(backend, numbers, table.labels),
    )
    fits_float32 = recipe.n_classes and members.unit == 1.0 and members.total <= 2**24
    grow_draw = partial(
        grow_unpruned, backend, table, dtype=np.float32 if fits_float32 else np.float64
    )
    if plan.pruning is None:
        return grow_draw(recipe, draw)
    return plan.pruning.grow_pruned(Context(backend, table, recipe, draw, grow_draw, notes))


def bytes_per_member(plan: Plan, members: Members) -> int:
    """A generous estimate of the working memory."""
    recipe, n_rows = plan.recipe, members.sampling.n_rows
    n_nodes = min(
        min(n_rows, members.sampling.most_rows) // recipe.min_rows_leaf,
        2 << min(recipe.max_depth, 40),
    )
    n_trees = plan.pruning.trees_per_member if plan.pruning else 1
    row_bytes = 48 if recipe.n_classes else 80
    return n_trees * (
        n_rows * row_bytes + n_nodes * (128 + 24 * n_values(recipe)) + 32 * members.n_offered
    )


def batch_size(backend: Backend, plan: Plan, members: Members) -> int:
    n_members, fitting = len(members.numbers), backend.room() // bytes_per_member(plan, members)
    if backend.wants_bulk:
        return max(1, fitting)
    fair_share = -(-n_members // (4 * backend.n_threads))
    return max(1, min(fitting, fair_share, CPU_BATCH_ROWS // members.sampling.n_rows))


def grow(
    backend: Backend, table: Table, plan: Plan, members: Members, notes: list[Any] | None = None
) -> Iterator[Trees]:
    """The members' trees in order, a batch at a time. Running out of memory halves the batch."""
    size = first_size = batch_size(backend, plan, members)

    def task(own: Backend, numbers: range) -> list[Trees]:
        nonlocal size
        done: list[Trees] = []
        while numbers:
            batch = numbers[:size]
            try:
                done.append(
                    grow_batch(own, table, plan, members, batch, [] if notes is None else notes)
                )
                numbers = numbers[len(batch) :]
            except MemoryError:
                if len(batch) == 1:
                    raise MemoryError(
                        f"One tree needs about {bytes_per_member(plan, members) / 2**20:,.1f} MiB "
                        f"of working memory, which {own.name} does not have free. Free some, use "
                        "fewer rows or max_bins, or fit on another device."
                    ) from None
                size = len(batch) // 2
        return done

    batches = (
        members.numbers[first : first + first_size]
        for first in range(0, len(members.numbers), first_size)
    )
    for parts in backend.map(task, batches):
        yield from parts
