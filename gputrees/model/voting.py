"""Predict with a forest, in chunks of rows and trees that fit the device."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from ..data.sparse import DENSE_CELLS, SparseRows, dense
from ..data.stored import StoredRows
from ..device import array_module, beside, move_to
from ..kernels.backend import Backend
from ..kernels.cpu import blocks, packed
from ..kernels.layout import NO_LIMIT, Array
from ..kernels.prediction.routing import follow_heaviest
from ..kernels.prediction.voting import ABSTAINS, Votes, add_spread_votes, add_votes
from ..kernels.runtime.cpu_compiler import compiled
from .forest import Forest

CPU_ROWS = 16_384  # enough to repay bringing each tree into the cache
MIN_CPU_ROWS = 256
MIN_FOLDED_ROWS = 64
CPU_PAIRS = 1 << 19  # of a tree and a row
GPU_PAIRS = 1 << 28

Task = Callable[[Backend, slice, Array], Array]


class Voters(NamedTuple):
    forest: Forest
    kind: int  # as in `Votes`
    weights: Array  # likewise, on the host
    n_levels: Array  # of each column


def shifted(task: Task, batch: slice, backend: Backend, rows: slice, chunk: Array) -> Array:
    first = batch.start + rows.start
    return task(backend, slice(first, first + len(chunk)), chunk)


def by_rows(
    backend: Backend,
    X: Array,
    out: Array,
    task: Task,
    max_rows: int = NO_LIMIT,
) -> Array:
    """Fill `out` with the task's results on chunks of X, which go to the device one at a time."""
    if isinstance(X, StoredRows):
        for rows, batch in X.batches():
            by_rows(backend, batch, out[rows], partial(shifted, task, rows), max_rows)
        return out
    xp = backend.xp
    width = X.shape[1] + 2 * out[:1].size
    if backend.is_gpu:
        step = max(1, backend.room() // (32 * width))
    else:  # equal chunks, and as many for each thread
        n_chunks = backend.n_threads * -(-len(X) // (CPU_ROWS * backend.n_threads))
        step = max(MIN_CPU_ROWS, -(-len(X) // max(n_chunks, 1)))
    if isinstance(X, SparseRows):
        max_rows = min(max_rows, DENSE_CELLS // X.shape[1])
    step = min(step, max(max_rows, 1))

    def run(alone: Backend, first: int) -> None:
        rows = slice(first, first + step)
        with beside(X):
            chunk = array_module(X).ascontiguousarray(dense(X[rows]))
        result = task(alone, rows, move_to(xp, chunk))
        with beside(out):
            out[rows] = move_to(array_module(out), result)

    for _ in backend.map(run, range(0, len(X), step)):
        pass
    return out


class Router:
    """Takes chunks of X down some of a forest's trees."""

    def __init__(self, backend: Backend, forest: Forest, n_rows: int, members: range) -> None:
        self.trees = forest.on(backend)
        self.members = members
        self.packed_for = partial(forest.packed_for, n_rows, len(members))

    def reach_nodes(
        self, backend: Backend, X: Array, abstains: Array = None
    ) -> Iterator[tuple[int, Array]]:
        """For runs of members: the first, and the (members, rows) nodes that rows come down to."""
        members = self.members
        n_pairs = min(backend.room() // 16, GPU_PAIRS) if backend.is_gpu else CPU_PAIRS
        step = max(1, n_pairs // max(len(X), 1))
        nodes_packed = self.packed_for(backend, X)
        rows = nodes_packed and packed.rows_for(self.trees, X)
        for first in range(0, len(members), step):
            backend.check_stop()
            nodes = backend.xp.zeros((len(members[first : first + step]), len(X)), np.int32)
            if abstains is not None:
                nodes += abstains[first : first + step] * np.int32(ABSTAINS)
            if rows:
                arguments = self.trees, nodes_packed, rows, rows.X.ravel(), members[first], nodes
                compiled(packed.find_leaves)(*arguments)
            else:
                backend.find_nodes(self.trees, X, members[first], nodes)
            yield members[first], nodes


def count_votes(
    backend: Backend, voters: Voters, X: Array, members: range, votes: Array, abstains: Array = None
) -> Array:
    """Add the members' votes to `votes`, in place. `abstains` is (members, rows) bool."""
    router = Router(backend, voters.forest, len(X), members)
    trees, weights = router.trees, backend.xp.asarray(voters.weights)
    may_fold = backend.xp is np and abstains is None and len(X) >= MIN_FOLDED_ROWS
    may_fold &= len(members) >= len(voters.forest) / 2  # all trees' channels are filled in any case

    def task(alone: Backend, rows: slice, chunk: Array) -> Array:
        xp = alone.xp
        chunk_votes = move_to(xp, votes[rows])
        about = voters.kind, voters.weights, votes.shape[1]
        if may_fold and (
            folded := voters.forest.folded_for(about, voters.n_levels, chunk.dtype, len(X))
        ):
            scratch = blocks.new_scratch(folded[0], votes.shape[1])
            chosen, values = (members.start, members.stop), chunk.view()
            values.flags.writeable = False  # as a user's may be, so that one kernel serves both
            compiled(blocks.vote_by_blocks)(values, *folded, chosen, chunk_votes, scratch)
            return chunk_votes
        nodes_packed = router.packed_for(alone, chunk)
        sole_class = nodes_packed.sole_class if nodes_packed else xp.zeros(0, np.int16)
        silent = None if abstains is None else abstains[:, rows]
        for first, nodes in router.reach_nodes(alone, chunk, silent):
            span = 1 if alone.is_gpu else len(chunk)  # a CPU keeps one tree in its cache
            arguments = (
                trees,
                first,
                nodes,
                Votes(voters.kind, weights, chunk_votes, span, sole_class),
            )
            if voters.forest.spreads:
                alone.run(
                    add_spread_votes, len(chunk), *arguments, (chunk, xp.empty_like(chunk_votes))
                )
            else:
                alone.run(add_votes, len(chunk) // span, *arguments)
        return chunk_votes

    return by_rows(backend, X, votes, task)


def find_leaves(backend: Backend, forest: Forest, X: Array, chosen: range | None = None) -> Array:
    """(rows, trees) node numbers. A row that C4.5 spreads follows its largest fractions."""
    router = Router(backend, forest, len(X), chosen or range(len(forest)))
    trees = router.trees

    def task(alone: Backend, _: slice, chunk: Array) -> Array:
        leaves = []
        for first, nodes in router.reach_nodes(alone, chunk):
            if forest.spreads:
                alone.run(follow_heaviest, nodes.size, trees, chunk, first, nodes)
            leaves.append(nodes)
        return alone.xp.concatenate(leaves).T

    with beside(X):
        out = array_module(X).empty((len(X), len(router.members)), np.int64)
    return by_rows(backend, X, out, task)
