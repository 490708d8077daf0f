"""Send each level's samples on to the next level's nodes."""

import math

from ..layout import (
    NOMINAL,
    SPREAD,
    STOP,
    Array,
    Codes,
    Level,
    Rules,
    Samples,
    Search,
    Splits,
)
from .columns import code_in, tree_column, value_at
from .maths import count_below
from .nodes import label_of, load_of, weight_of
from .primitives import LANES, add_to, lane, product, team_claim, team_kernel, team_tally
from .randomness import child_key
from .routing import follow_rule
from .tiles import tile_range


def side_of_code(code: int, low: int, missing_code: int, missing_side: int) -> int:
    return missing_side if code == missing_code else int(code > low)


def follow_rules(codes: Codes, rules: Rules, split: int, row: int) -> int:
    """The branch from the first of a split's rules that can tell; STOP if none can."""
    for rule in range(rules.rule_start[split], rules.rule_start[split + 1]):
        feature = rules.rule_feature[rule]
        value = value_at(codes, feature, row)
        branch = follow_rule(rules, rule, value, codes.kind[feature] == NOMINAL)
        if branch >= 0:
            return branch
    return STOP


@team_kernel
def route_samples(
    tile: int,
    search: Search,
    splits: Splits,
    rules: Rules,
    first_child: Array,
    branches: Array,
    counts: Array,
) -> None:
    """Find each sample's branch. A team takes a tile.

    first_child  (nodes + 1,) int64  in
    branches     (samples,) int32    out  or STOP or SPREAD; untouched in leaves
    counts       (children,) int64   out  zeroed by the caller
    """
    codes = search.codes
    node, first, end = tile_range(tile, search.level.start)
    if splits.n_branches[node] == 0:
        return
    column = tree_column(search, search.level.tree[node], splits.feature[node])
    is_cut = not math.isnan(splits.threshold[node])
    for base in range(first, end, LANES):
        i, branch = base + lane(), STOP
        if i < end:
            row = search.samples.row[i]
            if is_cut:
                branch = side_of_code(code_in(column, row), splits.low[node], column.missing, STOP)
            if branch < 0 and len(rules.rule_feature):
                branch = follow_rules(codes, rules, node, row)
            if branch < 0:
                branch = splits.fallback[node]
            branches[i] = branch
        team_claim(counts, first_child[node] + branch if branch >= 0 else -1)


@team_kernel
def weigh_branches(
    tile: int,
    level: Level,
    samples: Samples,
    first_child: Array,
    branches: Array,
    known: Array,
    n_spread: Array,
) -> None:
    """Add up what C4.5 needs to spread a sample. A team takes a tile.

    known     (children,) int64  out  the weight that a branch takes whole; zeroed by the caller
    n_spread  (nodes,) int64     out  likewise
    """
    node, first, end = tile_range(tile, level.start)
    if first_child[node] == first_child[node + 1]:
        return
    for base in range(first, end, LANES):
        i = min(base + lane(), end - 1)
        branch = branches[i] if i == base + lane() else STOP
        child = first_child[node] + branch if branch >= 0 else -1
        team_tally(known, child, weight_of(samples.load[i]))
        team_claim(n_spread, node if branch == SPREAD else -1)


def fraction_of(load: int, share: float) -> int:
    return load_of(max(1, int(product(float(weight_of(load)), share) + 0.5)), label_of(load))


@team_kernel
def move_samples(
    tile: int,
    level: Level,
    samples: Samples,
    first_child: Array,
    branches: Array,
    shares: Array,
    cursors: Array,
    moved: Samples,
) -> None:
    """Copy samples to their children. A team takes a tile.

    shares   (children,) float64  in      of a spread sample; empty if none is spread
    cursors  (children,) int64    in/out  each child's next place in `moved`

    Tiles claim places in any order. All sums are integers, so no result depends on that.
    """
    node, first, end = tile_range(tile, level.start)
    children = range(first_child[node], first_child[node + 1])
    if len(children) == 0:
        return
    for base in range(first, end, LANES):
        i = min(base + lane(), end - 1)
        branch = branches[i] if i == base + lane() else STOP
        place = team_claim(cursors, first_child[node] + branch if branch >= 0 else -1)
        if branch >= 0:
            moved.row[place], moved.load[place] = samples.row[i], samples.load[i]
        elif branch == SPREAD:
            for child in children:
                if shares[child] > 0.0:
                    place = add_to(cursors, child, 1)
                    moved.row[place] = samples.row[i]
                    moved.load[place] = fraction_of(samples.load[i], shares[child])


def name_children(
    child: int, level: Level, first_child: Array, parents: Array, trees: Array, keys: Array
) -> None:
    """Fill in each child's parent, tree and key. One thread per child."""
    parent = count_below(first_child, 0, len(first_child), child + 1) - 1
    parents[child], trees[child] = parent, level.tree[parent]
    keys[child] = child_key(level.key[parent], child - first_child[parent])
