"""The one engine: `grow(table, plan, members)` gives the trees of any recipe, in batches."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ..data.table import Table
from ..kernels.backend import Backend
from ..kernels.cpu.backend import CpuBackend
from ..kernels.layout import Array, Recipe, Search, Trees
from .levels import grow_levels, has_plain_cuts
from .members import Draw, Members
from .plan import Context, Plan
from .ranking import as_in_training, ranking_bytes
from .roots import n_values, plant

CPU_BATCH_ROWS = 150_000  # a thread takes enough small trees at once to hide Python's overhead
LEAST_SHARED_CELLS = 200_000  # a lone tree smaller than this is not worth spreading over threads


def grow_roots(backend: Backend, table: Table, search: Search, dtype: Any) -> Trees:
    """The CPU's fastest way is a whole tree per thread, unless that would leave threads idle."""
    recipe, values = search.recipe, np.zeros((0, n_values(search.recipe)), dtype)
    n_cells = len(search.level.tree) * len(table.labels) * recipe.n_drawn
    is_shared = backend.n_threads > 1 and n_cells >= LEAST_SHARED_CELLS
    if isinstance(backend, CpuBackend) and not is_shared and has_plain_cuts(recipe, table.codes):
        return backend.grow_depth_first(search, table.target, values)
    return backend.download(grow_levels(backend, search, table.target, values))


def grow_unpruned(backend: Backend, table: Table, recipe: Recipe, draw: Draw, dtype: Any) -> Trees:
    return grow_roots(backend, table, plant(backend, table, recipe, draw), dtype)


def values_type(recipe: Recipe, members: Members) -> Any:
    fits_float32 = recipe.n_classes and members.unit == 1.0 and members.total <= 2**24
    return np.float32 if fits_float32 else np.float64


def grow_batch(
    backend: Backend, table: Table, plan: Plan, members: Members, numbers: range, notes: list[Any]
) -> Trees:
    recipe = plan.recipe._replace(unit=members.unit)
    draw = members.draw(backend, numbers, table.labels)
    grow_draw = partial(grow_unpruned, backend, table, dtype=values_type(recipe, members))
    if plan.pruning is None:
        return grow_draw(recipe, draw)
    return plan.pruning.grow_pruned(Context(backend, table, recipe, draw, grow_draw, notes))


def grow_cross_fitted(
    backend: Backend, table: Table, recipe: Recipe, members: Members
) -> tuple[Trees, Trees, Array]:
    """One unpruned tree, and `as_in_training` of it."""
    draw = members.draw(backend, members.numbers, table.labels)
    search = plant(backend, table, recipe._replace(unit=members.unit), draw)
    tree = grow_roots(backend, table, search, values_type(recipe, members))
    return tree, *as_in_training(backend, table, search.batch, tree)


def bytes_per_member(table: Table, plan: Plan, members: Members) -> int:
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
    ) + ranking_bytes(table, 1 + n_values(recipe))


def batch_size(backend: Backend, table: Table, plan: Plan, members: Members) -> int:
    n_members = len(members.numbers)
    fitting = backend.room() // bytes_per_member(table, plan, members)
    if backend.wants_bulk:
        return max(1, fitting)
    fair_share = -(-n_members // (4 * backend.n_threads))
    return max(1, min(fitting, fair_share, CPU_BATCH_ROWS // members.sampling.n_rows))


def grow(
    backend: Backend, table: Table, plan: Plan, members: Members, notes: list[Any] | None = None
) -> Iterator[Trees]:
    """The members' trees in order, a batch at a time. Running out of memory halves the batch."""
    size = first_size = batch_size(backend, table, plan, members)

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
                    needed = bytes_per_member(table, plan, members)
                    raise MemoryError(
                        f"One tree needs about {needed / 2**20:,.1f} MiB "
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
