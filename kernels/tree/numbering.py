"""Put a draft's nodes in their final order: by tree, and breadth first."""

import math

import numpy as np

from ..common.primitives import LANES, lane, team_count, team_kernel, team_scan, team_sync
from ..common.randomness import child_key
from ..layout import Array, Search, Trees
from ..splitters.interface import splitter
from .layout import AS_CODED, N_ENTRIES, N_LOOKUPS, NO_CUT, Pools


@team_kernel
def number_nodes(
    tree: int, search: Search, pools: Pools, queue: Array, keys: Array, out: Trees
) -> None:
    """Fill the children, values, features, thresholds and fallbacks of `out`, whose starts are set.

    queue  (nodes,) uint32  out      the draft's node for each of `out`
    keys   (nodes,) uint64  scratch  empty unless thresholds are drawn

    A team takes a tree, and its lanes the next nodes in the queue.
    """
    base = np.uint32(out.node_start[tree])
    slots = np.uint32(out.slot_start[tree])
    done = np.uint32(0)
    n_nodes = np.uint32(1)
    while done < n_nodes:
        node = np.uint32(done + lane())
        end = min(np.uint32(done + LANES), n_nodes)
        place = np.uint32(base + node)
        drafted = queue[place] if done and node < end else np.uint32(tree)
        split = pools.splits[drafted]
        is_split = node < end and split.child != 0
        n_branches = 2
        if out.is_detailed:
            n_branches = pools.details[drafted].n_branches if is_split else 0
            through, n_new = team_scan(n_branches)
            child = np.uint32(n_nodes + through - n_branches)
        else:
            n_before, n_splits = team_count(is_split)
            child, n_new = np.uint32(n_nodes + 2 * n_before), 2 * n_splits
        if node < end:
            out.child[place] = child if is_split else 0
            for column in range(np.uint32(out.values.shape[1])):
                out.values[place, column] = pools.values[drafted, column]
        if is_split:
            key = np.uint64(0)
            if splitter.draws_cut:
                key = keys[place] if done else search.roots.key[tree]
            for branch in range(n_branches):
                queue[np.uint32(base + child + branch)] = split.child + branch
                if splitter.draws_cut:
                    keys[base + child + branch] = child_key(key, branch)
            slot = np.uint32(slots + (child >> 1))
            out.feature[slot] = split.feature
            out.fallback[slot] = split.fallback
            threshold = math.nan
            if split.low != NO_CUT:
                low, high = np.int64(split.low), np.int64(split.high)
                threshold = splitter.place_threshold(search, key, split.feature, low, high)
            out.threshold[slot] = threshold
        done = end
        n_nodes = np.uint32(n_nodes + n_new)
        team_sync()


def copy_lookup(pools: Pools, drafted: int, out: Trees, place: int, first_entry: int) -> int:
    """Returns the end of its entries."""
    lookup = pools.lookups[drafted]
    lookups = out.lookups
    lookups.lookup_feature[place] = lookup.feature
    lookups.lookup_default[place] = lookup.default
    lookups.lookup_agreement[place] = lookup.agreement
    lookups.entry_start[place + 1] = first_entry + lookup.n_entries
    for step in range(lookup.n_entries):
        key, branch = float(step), step
        if lookup.first_entry != AS_CODED:
            entry = pools.entries[lookup.first_entry + step]
            key, branch = entry.key, entry.branch
        lookups.entry_key[first_entry + step] = key
        lookups.entry_branch[first_entry + step] = branch
    return first_entry + lookup.n_entries


@team_kernel
def copy_details(tree: int, pools: Pools, queue: Array, starts: Array, out: Trees) -> None:
    """After `number_nodes`, fill the rest of `out`, which the caller has zeroed.

    starts  (trees + 1, 3) int64  in  running sums of `pools.sizes`

    A team takes a tree, and its lanes the nodes in order.
    """
    base, end = out.node_start[tree], out.node_start[tree + 1]
    slots = out.slot_start[tree]
    next_lookup, next_entry = starts[tree, N_LOOKUPS], starts[tree, N_ENTRIES]
    if lane() == 0:
        out.parent[base] = -1
    for first in range(base, end, LANES):
        place = min(first + lane(), end - 1)
        child = out.child[place] if place == first + lane() else 0
        detail = pools.details[queue[place] if place > base else tree]
        n_lookups = detail.n_lookups if child else 0
        n_entries = 0
        for step in range(n_lookups):
            n_entries += pools.lookups[detail.first_lookup + step].n_entries
        lookups_through, more_lookups = team_scan(n_lookups)
        entries_through, more_entries = team_scan(n_entries)
        if child:
            slot = slots + (child >> 1)
            out.n_branches[slot] = detail.n_branches
            out.score[slot] = detail.score
            out.log_p[slot] = detail.log_p
            for branch in range(detail.n_branches):
                out.parent[base + child + branch] = place - base
            for later in range(slot, slots + (child + detail.n_branches >> 1)):
                out.lookups.lookup_start[later + 1] = next_lookup + lookups_through
            lookup = next_lookup + lookups_through - n_lookups
            entry = next_entry + entries_through - n_entries
            for step in range(n_lookups):
                entry = copy_lookup(pools, detail.first_lookup + step, out, lookup + step, entry)
        next_lookup += more_lookups
        next_entry += more_entries
