"""Take many rows down a tree together, so that one row's wait for memory is another's turn."""

import numpy as np

from ..layout import Array, Trees
from ..rules.routing import branch_at, plain_probe

BLOCK = 256


def find_nodes(trees: Trees, X: Array, first_tree: int, nodes: Array, moving: Array) -> None:
    """`moving` (BLOCK,) uint32 is scratch: the rows that have not reached their node yet."""
    for member in range(nodes.shape[0]):
        tree, own = first_tree + member, nodes[member]
        child, slots = trees.child[trees.node_start[tree] :], trees.slot_start[tree]
        for first in range(0, len(own) if child[0] else 0, BLOCK):
            count = 0
            for row in range(first, min(first + BLOCK, len(own))):
                moving[np.uint64(count)] = row
                count += own[row] == 0
            while count:
                n_left = 0
                for i in range(count):
                    row = moving[i]
                    first_child = child[np.uint32(own[row])]
                    slot = np.uint64(slots + (first_child >> 1))
                    branch = branch_at(trees, tree, slot, plain_probe(X, row))  # type: ignore[arg-type]
                    if branch >= 0:
                        own[row], moving[np.uint64(n_left)] = first_child + branch, row
                        n_left += child[np.uint32(first_child + branch)] != 0
                count = n_left
