"""Send each layer's samples on to the next layer's nodes."""

import math
from typing import NamedTuple

from ..common.columns import code_in, tree_column, value_at
from ..common.maths import count_below
from ..common.primitives import LANES, add_to, lane, product, team_claim, team_kernel, team_tally
from ..common.randomness import child_key
from ..common.samples import label_of, pack_sample, weight_of
from ..common.tiles import tile_range
from ..layout import (
    NOMINAL,
    SPREAD,
    STOP,
    Array,
    Codes,
    Layer,
    Lookups,
    Samples,
    Search,
    Splits,
)
from ..prediction.routing import look_up


class Routes(NamedTuple):
    """Where a layer's samples go."""

    first_child: Array  # (nodes + 1,) int64
    branches: Array  # (samples,) int32, or STOP or SPREAD; STOP in leaves
    counts: Array  # (children,) int64, the samples that each takes whole


def side_of_code(code: int, low: int, missing_code: int, missing_side: int) -> int:
    return missing_side if code == missing_code else int(code > low)


def follow_lookups(codes: Codes, lookups: Lookups, split: int, row: int) -> int:
    """The branch from the first of a split's lookups that can tell; STOP if none can."""
    for lookup in range(lookups.lookup_start[split], lookups.lookup_start[split + 1]):
        feature = lookups.lookup_feature[lookup]
        value = value_at(codes, feature, row)
        branch = look_up(lookups, lookup, value, codes.kind[feature] == NOMINAL)
        if branch >= 0:
            return branch
    return STOP


@team_kernel
def route_samples(
    tile: int, search: Search, splits: Splits, lookups: Lookups, routes: Routes
) -> None:
    """Fill the routes' branches, and their counts from zero. A team takes a tile."""
    first_child, branches, counts = routes
    codes = search.codes
    node, first, end = tile_range(tile, search.layer.start)
    if splits.n_branches[node] == 0:
        return
    column = tree_column(search, search.layer.tree[node], splits.feature[node])
    is_cut = not math.isnan(splits.threshold[node])
    for base in range(first, end, LANES):
        i = base + lane()
        branch = STOP
        if i < end:
            row = search.samples.row[i]
            if is_cut:
                branch = side_of_code(code_in(column, row), splits.low[node], column.missing, STOP)
            if branch < 0 and len(lookups.lookup_feature):
                branch = follow_lookups(codes, lookups, node, row)
            if branch < 0:
                branch = splits.fallback[node]
            branches[i] = branch
        team_claim(counts, first_child[node] + branch if branch >= 0 else -1)


@team_kernel
def weigh_branches(
    tile: int, search: Search, routes: Routes, known: Array, n_spread: Array
) -> None:
    """Add up what C4.5 needs to spread a sample. A team takes a tile.

    known     (children,) int64  out  the weight that a branch takes whole; zeroed by the caller
    n_spread  (nodes,) int64     out  likewise
    """
    samples = search.samples
    first_child, branches, _ = routes
    node, first, end = tile_range(tile, search.layer.start)
    if first_child[node] == first_child[node + 1]:
        return
    for base in range(first, end, LANES):
        i = min(base + lane(), end - 1)
        branch = branches[i] if i == base + lane() else STOP
        child = first_child[node] + branch if branch >= 0 else -1
        team_tally(known, child, weight_of(samples.packed[i]))
        team_claim(n_spread, node if branch == SPREAD else -1)


def fraction_of(packed: int, share: float) -> int:
    return pack_sample(
        max(1, int(product(float(weight_of(packed)), share) + 0.5)), label_of(packed)
    )


@team_kernel
def move_samples(
    tile: int, search: Search, routes: Routes, shares: Array, cursors: Array, moved: Samples
) -> None:
    """Copy samples to their children. A team takes a tile.

    shares   (children,) float64  in      of a spread sample; empty if none is spread
    cursors  (children,) int64    in/out  each child's next place in `moved`

    Tiles claim places in any order. All sums are integers, so no result depends on that.
    """
    samples = search.samples
    first_child, branches, _ = routes
    node, first, end = tile_range(tile, search.layer.start)
    children = range(first_child[node], first_child[node + 1])
    if len(children) == 0:
        return
    for base in range(first, end, LANES):
        i = min(base + lane(), end - 1)
        branch = branches[i] if i == base + lane() else STOP
        place = team_claim(cursors, first_child[node] + branch if branch >= 0 else -1)
        if branch >= 0:
            moved.row[place] = samples.row[i]
            moved.packed[place] = samples.packed[i]
        elif branch == SPREAD:
            for child in children:
                if shares[child] > 0.0:
                    place = add_to(cursors, child, 1)
                    moved.row[place] = samples.row[i]
                    moved.packed[place] = fraction_of(samples.packed[i], shares[child])


def name_children(
    child: int, layer: Layer, first_child: Array, parents: Array, trees: Array, keys: Array
) -> None:
    """Fill in each child's parent, tree and key. One thread per child."""
    parent = count_below(first_child, 0, len(first_child), child + 1) - 1
    parents[child] = parent
    trees[child] = layer.tree[parent]
    keys[child] = child_key(layer.key[parent], child - first_child[parent])
