"""Take many rows down a tree together, so that one row's wait for memory is another's turn."""

import math

import numpy as np

from ..layout import Array, Trees
from ..rules.routing import branch_at, plain_probe, probed, side_of_value

BLOCK = 256


def find_nodes(trees: Trees, X: Array, first_tree: int, nodes: Array, moving: Array) -> None:
    """`moving` (BLOCK,) uint32 is scratch: the rows that have not reached their node yet."""
    are_bare_cuts = len(trees.parent) == 0 and trees.ranks.shape[1] == 0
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
                    slot: Array = np.uint64(slots + (first_child >> 1))
                    probe = plain_probe(X, row)
                    value = probed(probe, trees.feature[slot])
                    if are_bare_cuts and not math.isnan(value):
                        branch = side_of_value(value, trees.threshold[slot])
                    else:
                        branch = branch_at(trees, tree, slot, probe)
                    if branch >= 0:
                        own[row], moving[np.uint64(n_left)] = first_child + branch, row
                        n_left += child[np.uint32(first_child + branch)] != 0
                count = n_left
