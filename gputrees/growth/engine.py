"""The one engine: `grow(encoded, config, members)` gives trees of any kind, in batches."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ..data.table import Encoded
from ..device import is_on_gpu
from ..kernels.backend import Backend
from ..kernels.layout import MAX_SAMPLES, Array, TreeParams, Trees
from ..kernels.objectives.criteria import objective_of
from ..kernels.stages.ranking import find_training_leaves
from .class_weights import Grow
from .config import Context, FitConfig
from .members import Members, MemberSample
from .monotone import clip_values
from .ranking import ranking_bytes
from .roots import init_roots, n_values

DISTINCT = 0.64  # the share of the rows in a bootstrap sample
NODE_BYTES = 160  # for the records of a tree that is more than plain cuts of bytes
CPU_BATCH_ROWS = 150_000  # a thread takes enough small trees at once to hide Python's overhead


def grow_unpruned(
    backend: Backend, encoded: Encoded, params: TreeParams, sample: MemberSample, dtype: Any
) -> Trees:
    return backend.grow(init_roots(backend, encoded, params, sample), encoded.methods, dtype)


def values_type(params: TreeParams, members: Members) -> Any:
    are_counts = not objective_of(params).n_amounts
    fits_float32 = are_counts and members.unit == 1.0 and members.total <= 2**24
    return np.float32 if fits_float32 else np.float64


def host_grower(backend: Backend, encoded: Encoded, config: FitConfig, members: Members) -> Grow:
    dtype = values_type(config.params, members) if config.class_weights is None else np.float64

    def grow_to_host(params: TreeParams, sample: MemberSample) -> Trees:
        return backend.download(grow_unpruned(backend, encoded, params, sample, dtype))

    if config.class_weights is None:
        return grow_to_host
    return partial(config.class_weights.grow, grow_to_host, encoded.labels, members.total)


def grow_shaped(
    backend: Backend,
    encoded: Encoded,
    config: FitConfig,
    members: Members,
    numbers: range,
    notes: list[Any],
) -> Trees:
    params = config.params._replace(unit=members.unit)
    keeps_left_out = bool(config.pruning and config.pruning.needs_left_out)
    sample = members.draw(backend, numbers, encoded.labels, keeps_left_out)
    dtype = values_type(params, members)
    if config.pruning is None and config.class_weights is None and config.directions is None:
        return grow_unpruned(backend, encoded, params, sample, dtype)
    grow_draw = host_grower(backend, encoded, config, members)
    if config.pruning is None:
        return grow_draw(params, sample)
    return config.pruning.grow_pruned(Context(backend, encoded, params, sample, grow_draw, notes))


def grow_batch(
    backend: Backend,
    encoded: Encoded,
    config: FitConfig,
    members: Members,
    numbers: range,
    notes: list[Any],
) -> Trees:
    trees = grow_shaped(backend, encoded, config, members, numbers, notes)
    if config.directions is not None:
        trees = clip_values(
            trees, backend.download(encoded.directions), config.params.n_classes > 0
        )
    if config.obliques is None:
        return trees
    return trees._replace(
        sums=encoded.sums if is_on_gpu(trees.child) else backend.download(encoded.sums)
    )


def grow_cross_fitted(
    backend: Backend, encoded: Encoded, params: TreeParams, members: Members
) -> tuple[Trees, Array]:
    """One unpruned tree, and each row's leaf by the ranks of the row's fold."""
    sample = members.draw(backend, members.numbers, encoded.labels)
    search = init_roots(backend, encoded, params._replace(unit=members.unit), sample)
    tree = backend.grow(search, encoded.methods, values_type(params, members))
    leaves = backend.xp.empty(len(encoded.X), np.int64)
    backend.run(find_training_leaves, len(leaves), search, tree, encoded.X, leaves)
    return tree, leaves


def bytes_per_member(encoded: Encoded, config: FitConfig, members: Members) -> int:
    """The working memory of a usual tree. A backend's `room` leaves a margin for bigger ones."""
    params = config.params
    sampling = members.sampling
    n_taken = int(min(sampling.n_rows, sampling.max_rows) * (DISTINCT if sampling.replaces else 1))
    n_amounts = objective_of(params).n_amounts
    # Regression parts every row from the others, while classes come out pure much sooner.
    n_nodes = (2 * n_taken if n_amounts else n_taken // 2) // params.min_rows_leaf
    n_nodes = min(n_nodes, 2 << min(params.max_depth, 40))
    sample_bytes = (24 + 16 * n_amounts) * params.n_targets
    if encoded.methods.n_by_bytes < len(encoded.methods.method) or encoded.methods.is_detailed:
        sample_bytes += (32 + 16 * len(encoded.methods.order)) * params.n_targets
        sample_bytes += n_nodes * (NODE_BYTES + 16 * params.n_drawn) // max(n_taken, 1)
    tree_bytes = 8 * sampling.n_rows + n_taken * sample_bytes + 32 * members.subset.size
    tree_bytes += n_nodes * (96 + 24 * n_values(params)) + ranking_bytes(
        encoded, 1 + n_values(params)
    )
    return tree_bytes * (config.pruning.trees_per_member if config.pruning else 1)


def batch_size(backend: Backend, encoded: Encoded, config: FitConfig, members: Members) -> int:
    n_members = len(members.numbers)
    fitting = backend.room() // bytes_per_member(encoded, config, members)
    if backend.is_gpu:
        return max(
            1, min(fitting, MAX_SAMPLES // (members.sampling.n_rows * config.params.n_targets))
        )
    fair_share = -(-n_members // (4 * backend.n_threads))
    return max(1, min(fitting, fair_share, CPU_BATCH_ROWS // members.sampling.n_rows))


def grow(
    backend: Backend,
    encoded: Encoded,
    config: FitConfig,
    members: Members,
    notes: list[Any] | None = None,
) -> Iterator[Trees]:
    """The members' trees in order, a batch at a time. Running out of memory halves the batch.

    A batch of all members may stay on the device: pass the batches to `join_trees`.
    """
    size = first_size = batch_size(backend, encoded, config, members)

    def task(alone: Backend, numbers: range) -> list[Trees]:
        nonlocal size
        done: list[Trees] = []
        while numbers:
            batch = numbers[:size]
            try:
                trees = grow_batch(
                    alone, encoded, config, members, batch, [] if notes is None else notes
                )
                done.append(trees if batch == members.numbers else alone.download(trees))
                del trees
                numbers = numbers[len(batch) :]
            except MemoryError:
                if len(batch) == 1:
                    needed = bytes_per_member(encoded, config, members)
                    raise MemoryError(
                        f"One tree needs about {needed / 2**20:,.1f} MiB "
                        f"of working memory, which {alone.name} does not have free. Free some, use "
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
