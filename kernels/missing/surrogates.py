"""CART's surrogate splits, as rpart finds them.

The samples are relabelled with the branch that the split gives them, so that a table's "classes"
are left and right. An undecided sample has no weight there, and does not count as a row.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..common.columns import code_in, tree_column
from ..common.maths import count_below
from ..common.primitives import (
    LANES,
    claim,
    lane,
    outlined,
    team_best,
    team_count,
    team_scan,
    team_sum,
    team_sync,
)
from ..common.samples import label_of, pack_sample, weight_of
from ..common.tiles import clamped, is_inside
from ..layout import NO_SPLIT, NOMINAL, ROWS, STOP, WEIGHT, Array, Samples, Search, Span, Sums
from ..objectives.interface import objective
from ..objectives.scoring import between
from ..splitters.limits import candidate_of, place_of, sends_missing_left
from ..splitters.thresholds import threshold_between
from ..tree.device import device
from ..tree.features import feature_at
from ..tree.layout import N_ENTRIES, NO_CUT, POSITION_MASK, UNSEEN, Layer, Pools, Table, Workspace
from ..tree.lookups import add_lookup, branch_of_code, store_grouping, write_entry
from ..tree.tables import Summands, tabulate
from .interface import MissingRule

LEFT, RIGHT = WEIGHT, WEIGHT + 1


def fallback(_missing_left: int, lead_of_left: float) -> int:
    if lead_of_left == 0:
        return STOP
    return 0 if lead_of_left > 0 else 1


def is_needed(search: Search, node: Any, pools: Pools) -> bool:
    """A fold's tree sees only the table's own rows, so many of its splits can route them all."""
    complete = search.batch.complete
    if node.n_undecided or search.params.defers_surrogates or not complete.size:
        return node.n_undecided > 0 or not search.params.defers_surrogates
    split = pools.splits[node.number]
    if split.low == NO_CUT:
        lookup = pools.lookups[pools.details[node.number].first_lookup]
        if lookup.n_entries < search.codes.n_values[split.feature]:
            return True
    return not complete[node.tree, split.feature]


@outlined
def prepare(search: Search, node: Any, layer: Layer, pools: Pools) -> None:
    """Relabel the samples, and weigh the two sides, if the node needs surrogates."""
    samples = search.samples
    routes, relabelled = layer.routes, layer.relabelled
    unaltered = search.batch.unaltered[node.tree]
    is_wanted = is_needed(search, node, pools)
    total = right = response = right_response = 0
    for place in range(node.first + lane(), node.end * is_wanted, LANES):
        i = np.uint64(place)
        is_decided = routes[i] >= 0
        is_right = routes[i] > 0
        weight = unaltered[samples.row[i]] if len(unaltered) else weight_of(samples.packed[i])
        weight *= is_decided
        relabelled[i] = pack_sample(weight, is_right)
        amount = weight * label_of(samples.packed[i])
        if objective.n_amounts:
            amount = samples.amounts[0, i] * is_decided
        total += weight
        right += weight * is_right
        response += amount
        right_response += amount * is_right
    left, right = team_sum(total - right), team_sum(right)
    # rpart's "right" is the side with the greater mean.
    right_is_greater = team_sum(right_response - (response - right_response)) >= 0
    if lane() == 0:
        has_surrogates = search.params.max_surrogates > 0
        node.left_weight, node.right_weight = left * has_surrogates, right * has_surrogates
        node.tie_side = right_is_greater if left == right else right > left
        node.feature = pools.splits[node.number].feature
        if is_wanted and len(unaltered):  # the majority is that of the rows' own weights
            pools.splits[node.number].fallback = fallback(UNSEEN, left - right)


def relabelled_summands(search: Search, node: Any, layer: Layer) -> Summands:
    samples = Samples(search.samples.row, layer.relabelled, search.samples.amounts[:0])
    return Summands(samples, Span(node.first, node.end), RIGHT + 1)


class Sides(NamedTuple):
    """Of the decided samples that have a feature's value."""

    n_rows: int
    left: int
    right: int


def better_cut(
    whole: Sides, place: int, n_rows: int, lead: int, best: tuple[int, int]
) -> tuple[int, int]:
    """`best` is an agreement, and a cut with the side of its low values. Below this cut lie so many
    rows, in which the left outweighs the right by `lead`."""
    agreement = max(whole.right + lead, whole.left - lead)
    most, _ = best
    if agreement > most and min(n_rows, whole.n_rows - n_rows) >= 2:
        return agreement, candidate_of(place, agreement > whole.right + lead)
    return best


def agree_by_cut(sums: Sums, known: Span) -> tuple[int, int]:
    """This lane's best."""
    rows = sums.cells[ROWS * sums.stride :]
    lefts, rights = sums.cells[LEFT * sums.stride :], sums.cells[RIGHT * sums.stride :]
    whole = Sides(rows[known.end], lefts[known.end], rights[known.end])
    best = 0, 0
    for place in range(known.first + 1 + lane(), known.end, LANES):
        entry = np.uint64(place)
        best = better_cut(whole, place, rows[entry], lefts[entry] - rights[entry], best)
    return best


def agree_in_list(node: Any, keys: Array, relabelled: Array, missing_code: int) -> tuple[int, int]:
    """Likewise with no table, which would take three times as long. A place is one in `keys`."""
    n_known = len(keys)
    if keys[n_known - 1] >> 32 == missing_code:
        n_known = count_below(keys, 0, n_known, missing_code << 32)
    n_rows = left = right = 0
    for place in range(n_known + lane(), len(keys), LANES):
        packed = relabelled[keys[place] & POSITION_MASK]
        n_rows += weight_of(packed) != 0
        left += weight_of(packed) * (1 - label_of(packed))
        right += weight_of(packed) * label_of(packed)
    n_rows = len(keys) - node.n_undecided - team_sum(n_rows)
    whole = Sides(n_rows, node.left_weight - team_sum(left), node.right_weight - team_sum(right))
    best = 0, 0
    n_rows = lead = 0
    for base in range(0, n_known - 1, LANES):
        counts = is_inside(base + lane(), n_known - 1)
        i = clamped(base + lane(), n_known - 1)
        packed = relabelled[np.uint64(keys[i] & POSITION_MASK)] * counts
        weight = weight_of(packed)
        through, added = team_scan(weight - (2 * weight & -(packed & 1)))
        n_before, n_added = team_count(weight != 0)
        if counts and keys[i] ^ keys[i + np.uint64(1)] > POSITION_MASK:
            n_below = n_rows + n_before + (weight != 0)
            best = better_cut(whole, base + lane() + 1, n_below, lead + through, best)
        lead += added
        n_rows += n_added
    return best


def agree_by_level(sums: Sums, known: Span, tie_side: int, branch: Array) -> int:
    agreement = 0
    for entry in range(known.first + lane(), known.end, LANES):
        left, right = between(sums, LEFT, entry, entry + 1), between(sums, RIGHT, entry, entry + 1)
        side = tie_side if left == right else int(right > left)
        branch[entry] = side if left + right else -1
        agreement += max(left, right)
    agreement = team_sum(agreement)
    weight = between(sums, LEFT, known.first, known.end)
    weight += between(sums, RIGHT, known.first, known.end)
    # rpart discards a surrogate with under two disagreements, here rows of average weight.
    disagreements = float(weight - agreement) * between(sums, ROWS, known.first, known.end)
    return agreement if disagreements >= 2.0 * weight else 0


@outlined
def search_surrogate(
    search: Search, node: Any, layer: Layer, job: tuple[int, Any], room: tuple[Workspace, Table]
) -> None:
    """Score a slot's candidate by the share of weight that its feature sends the split's way."""
    slot, candidate = job
    workspace, table = room
    feature = feature_at(search, node, slot)
    method = search.method[feature]
    missing_code = search.codes.n_values[feature]
    is_nominal = search.codes.kind[feature] == NOMINAL
    agreement = cut = count = low = high = 0
    is_other = feature != node.feature
    if is_other and method >= 0 and not is_nominal:
        keys = layer.lists[method][node.first : node.end]
        agreement, cut = agree_in_list(node, keys, layer.relabelled[node.first :], missing_code)
        low, high = keys[max(place_of(cut) - 1, 0)] >> 32, keys[place_of(cut)] >> 32
    elif is_other:
        summands = relabelled_summands(search, node, layer)
        count = tabulate(
            search, node.tree, feature, summands, layer.lists, (workspace, table.first)
        )
        code = workspace.code
        end = table.first + count
        known = Span(table.first, end - (code[end - 1] == missing_code))
        if count > 1 and is_nominal:
            agreement = agree_by_level(workspace.sums, known, node.tie_side, workspace.branch)
        elif count > 1:
            agreement, cut = agree_by_cut(workspace.sums, known)
            low, high = code[max(place_of(cut) - 1, 0)], code[place_of(cut)]
    top, best_cut = team_best(float(agreement), cut)
    if cut and cut == best_cut:
        candidate.low, candidate.high, candidate.lead = low, high, sends_missing_left(cut)
    if lane() == 0:
        left, right = node.left_weight, node.right_weight
        candidate.score = top / (left + right) if top > max(left, right) else NO_SPLIT
        candidate.feature = feature
        candidate.n_entries = count
        candidate.default = -1
    team_sync()


def store_cut(search: Search, pools: Pools, candidate: Any) -> tuple[int, int]:
    """One lane does this. The candidate's `lead` is the side of its low values."""
    low, high = candidate.low, candidate.high
    key = threshold_between(search.params.placement, search.codes, candidate.feature, low, high)
    first = claim(pools.counts, N_ENTRIES, 2)
    write_entry(pools.entries[first], key, low, candidate.lead)
    write_entry(pools.entries[first + 1], math.inf, high, 1 - candidate.lead)
    return first, 2


@outlined
def complete(search: Search, node: Any, layer: Layer, pools: Pools, found: tuple[Any, ...]) -> None:
    """Add the best surrogates to the lookups. `found` has candidates, workspace and table."""
    candidates, workspace, table = found
    if node.left_weight == 0:
        return
    device.open_samples(relabelled_summands(search, node, layer), workspace)
    for _ in range(search.params.max_surrogates):
        share, best = NO_SPLIT, 0
        for slot in range(lane(), search.batch.features.shape[1], LANES):
            if candidates[slot].score > share:
                share, best = candidates[slot].score, slot
        share, best = team_best(share, best)
        if share < 0.0:
            return
        candidate = candidates[best]
        entries = 0, 0
        if search.codes.kind[candidate.feature] == NOMINAL:
            search_surrogate(search, node, layer, (best, candidate), (workspace, table))
            entries = store_grouping(search, pools, candidate, workspace, table.first)
        elif lane() == 0:
            entries = store_cut(search, pools, candidate)
        team_sync()
        if lane() == 0:
            add_lookup(pools, node, candidate, entries, share)
            candidate.score = NO_SPLIT
        team_sync()


@outlined
def route(search: Search, pools: Pools, node: Any, row: int) -> Any:
    """By the first lookup that can tell."""
    detail = pools.details[node.number]
    for place in range(detail.first_lookup, detail.first_lookup + detail.n_lookups):
        lookup = pools.lookups[place]
        code = code_in(tree_column(search, node.tree, lookup.feature), row)
        branch = branch_of_code(search.codes, pools.entries, lookup, code)
        if branch >= 0:
            return branch
    return np.int64(pools.splits[node.number].fallback)


BY_SURROGATES = MissingRule(
    fallback=fallback,
    prepare=prepare,
    search=search_surrogate,
    complete=complete,
    route=route,
    sets_aside=True,
    has_surrogates=True,
)
