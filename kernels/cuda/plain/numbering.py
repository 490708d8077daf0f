"""Put a draft's nodes in their final order: by tree, and breadth first."""

from typing import Any

import numpy as np

from ...layout import Array, Search, Trees
from ...runtime.cuda_compiler import LARGEST_BLOCK
from ...splitters.thresholds import threshold_between
from ..primitives import ALL_LANES, LANES, int64, uint32
from ..toolkit import cuda
from .histograms import n_warps, own_warp
from .layout import Draft
from .teams import count_before, own_lane

MAX_WARPS = LARGEST_BLOCK // LANES


def count_in_block(vote: bool) -> tuple[Any, Any]:
    """The votes of the threads before this one, and of all. A barrier must follow."""
    counts = cuda.shared.array(MAX_WARPS, np.uint32)
    votes = uint32(cuda.ballot_sync(ALL_LANES, vote))
    if own_lane() == 0:
        counts[own_warp()] = cuda.popc(votes)
    cuda.syncthreads()
    before = count_before(votes, own_lane())
    total = uint32(0)
    for warp in range(n_warps()):
        before = uint32(before + counts[warp]) if warp < own_warp() else before
        total = uint32(total + counts[warp])
    return before, total


def number_nodes(search: Search, draft: Draft, queue: Array, out: Trees) -> None:
    """Fill `out`, whose starts are set.

    queue  (nodes,) uint32  scratch: the draft's node for each of `out`

    A block takes a tree, and its threads the next nodes in the queue.
    """
    tree = uint32(cuda.blockIdx.x)
    done = uint32(0)
    n_nodes = uint32(1)
    base = uint32(out.node_start[tree])
    slots = uint32(out.slot_start[tree])
    while done < n_nodes:
        node = uint32(done + cuda.threadIdx.x)
        end = min(uint32(done + cuda.blockDim.x), n_nodes)
        place = uint32(base + node)
        drafted = queue[place] if done and node < end else tree
        split = draft.splits[drafted]
        is_split = node < end and split.child != 0
        n_before, n_splits = count_in_block(is_split)
        child = uint32(n_nodes + 2 * n_before)
        if node < end:
            out.child[place] = child if is_split else 0
            for column in range(uint32(out.values.shape[1])):
                out.values[place, column] = draft.values[drafted, column]
        if is_split:
            queue[uint32(base + child)] = split.child
            queue[uint32(base + child + 1)] = split.child + 1
            slot = uint32(slots + (child >> 1))
            placement = search.params.placement
            out.feature[slot] = split.feature
            out.fallback[slot] = split.fallback
            out.threshold[slot] = threshold_between(
                placement, search.codes, split.feature, int64(split.low), int64(split.high)
            )
        done = end
        n_nodes = uint32(n_nodes + 2 * n_splits)
        cuda.syncthreads()
