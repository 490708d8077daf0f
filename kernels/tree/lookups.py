"""Keep a grouping of codes as a lookup in the draft, and follow it."""

import math
from typing import Any

import numpy as np

from ..common.primitives import LANES, claim, lane, outlined, team_count, team_sum, team_sync
from ..layout import NOMINAL, Array, Codes, Search
from ..splitters.interface import splitter
from ..splitters.thresholds import threshold_between
from .layout import AS_CODED, N_ENTRIES, N_LOOKUPS, Pools, Workspace


def team_claim_places(pools: Pools, pool: int, count: int) -> int:
    return team_sum(claim(pools.counts, pool, count) if lane() == 0 else 0)


def write_entry(entry: Any, key: float, code: int, branch: int) -> None:
    entry.key = key
    entry.code = code
    entry.branch = branch


def add_lookup(
    pools: Pools, node: Any, candidate: Any, entries: tuple[int, int], share: float
) -> None:
    """One lane does this. `entries` is the first and their count."""
    detail = pools.details[node.number]
    lookup = pools.lookups[detail.first_lookup + detail.n_lookups]
    detail.n_lookups += 1
    lookup.feature = candidate.feature
    lookup.default = candidate.default
    lookup.agreement = share
    lookup.first_entry, lookup.n_entries = entries
    claim(pools.sizes[node.tree], N_LOOKUPS, 1)
    claim(pools.sizes[node.tree], N_ENTRIES, lookup.n_entries)


@outlined
def store_grouping(
    search: Search, pools: Pools, candidate: Any, workspace: Workspace, first: int
) -> tuple[int, int]:
    """Of the table at `first`: an entry for each level, or for each run of ordered codes."""
    codes = search.codes
    feature = candidate.feature
    missing_code = codes.n_values[feature]
    if missing_code <= splitter.max_declared:
        return AS_CODED, missing_code
    code = workspace.code
    branch = workspace.branch
    end = first + candidate.n_entries
    end -= code[end - 1] == missing_code
    start = team_claim_places(pools, N_ENTRIES, end - first)
    count = 0
    for base in range(first, end, LANES):
        entry = min(base + lane(), end - 1)
        is_kept = entry == base + lane() and branch[entry] >= 0
        key = math.inf
        if codes.kind[feature] == NOMINAL:
            key = float(code[entry])
        elif entry + 1 < end:
            is_kept &= branch[entry + 1] != branch[entry]
            placement = search.params.placement
            key = threshold_between(placement, codes, feature, code[entry], code[entry + 1])
        n_before, n_kept = team_count(is_kept)
        if is_kept:
            write_entry(pools.entries[start + count + n_before], key, code[entry], branch[entry])
        count += n_kept
    team_sync()
    return start, count


def branch_of_code(codes: Codes, entries: Array, lookup: Any, code: int) -> int:
    """Negative if the lookup cannot tell. The search has no branch for a CPU to mispredict."""
    if code == codes.n_values[lookup.feature]:
        return np.int64(lookup.default)  # type: ignore[return-value]
    if lookup.first_entry == AS_CODED:
        return code
    place = lookup.first_entry
    size = np.int64(lookup.n_entries)
    while size > 1:
        half = size >> 1
        place += half * (entries[np.uint64(place + half - 1)].code < code)
        size -= half
    entry = entries[np.uint64(place)]
    is_known = entry.code == code or codes.kind[lookup.feature] != NOMINAL
    return np.int64(entry.branch if is_known else lookup.default)  # type: ignore[return-value]
