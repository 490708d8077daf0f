"""Put a feature's levels in an order in which similar ones are neighbours."""

import numpy as np

from ..common.primitives import LANES, lane, outlined, product, team_sync
from ..common.randomness import mix
from ..layout import WEIGHT, Array, Span, Sums
from ..objectives.interface import objective
from ..objectives.scoring import between, weight_between

POWER_STEPS = 16
MAX_RANKED = 128  # levels for each lane, which comparing all pairs orders sooner than a sort does


def projected(sums: Sums, first: int, end: int, axis: Array) -> float:
    total = 0.0
    low, high = objective.term_columns(sums.n_columns)
    for column in range(low, high):
        total += product(axis[column], float(between(sums, column, first, end)))
    return total


def start_axis(n_columns: int, axis: Array) -> bool:
    """True if that is all: one amount, or two classes, differ in only one direction."""
    low, high = objective.term_columns(n_columns)
    is_plain = high - low <= (1 if objective.n_amounts else 2)
    for column in range(n_columns):
        random = float(mix(np.uint64(column)) >> np.uint64(40)) / 2.0**24
        axis[column] = np.float64(column == low) if is_plain else random
    return is_plain


def pull_strand(sums: Sums, entries: Span, span: int, axes: Array, strand: int) -> None:
    """Add up, in its own row of `axes`, the pull of every so many levels of `span` entries."""
    first, end = entries
    axis, pull = axes[0], axes[1 + strand]
    centre = projected(sums, first, end, axis) / max(weight_between(sums, first, end), 1.0)
    for column in range(WEIGHT, sums.n_columns):
        pull[column] = 0.0
    for entry in range(first + strand * span, end, (len(axes) - 1) * span):
        weight = weight_between(sums, entry, entry + span)
        if weight:
            offset = projected(sums, entry, entry + span, axis) / weight - centre
            for column in range(WEIGHT, sums.n_columns):
                pull[column] += product(offset, float(between(sums, column, entry, entry + span)))


def turn_axis(n_columns: int, axes: Array) -> None:
    """Toward the strands' pulls, which add up in one order on every device."""
    length = 1e-300
    for column in range(WEIGHT, n_columns):
        for row in range(2, len(axes)):
            axes[1, column] += axes[row, column]
        length = max(length, abs(axes[1, column]))
    for column in range(WEIGHT, n_columns):
        axes[0, column] = axes[1, column] / length


@outlined
def choose_axis(sums: Sums, first: int, end: int, axes: Array) -> None:
    """Write to axes[0] the direction in which the levels differ most: the first principal
    component of their class shares (Coppersmith et al., 1999). `axes` has one strand."""
    for _ in range(0 if start_axis(sums.n_columns, axes[0]) else POWER_STEPS):
        pull_strand(sums, Span(first, end), 1, axes, 0)
        turn_axis(sums.n_columns, axes)


def level_key(sums: Sums, entry: int, axis: Array) -> float:
    return projected(sums, entry, entry + 1, axis) / weight_between(sums, entry, entry + 1)


@outlined
def level_keys(sums: Sums, first: int, end: int, axes: Array, keys: Array) -> None:
    """Write each level's mean along the best axis."""
    choose_axis(sums, first, end, axes)
    for entry in range(first, end):
        keys[entry - first] = level_key(sums, entry, axes[0])


def precedes(keys: Array, a: int, b: int) -> bool:
    return (keys[a] < keys[b]) | ((keys[a] == keys[b]) & (a < b))


@outlined
def sort_by_key(keys: Array, count: int, order: Array) -> None:
    """Heapsort 0..count - 1 into `order`: it needs no room, and so runs in any thread."""
    for i in range(count):
        order[i] = i
    unheaped = count >> 1
    size = count
    while size > 1:
        if unheaped:
            unheaped -= 1
        else:
            size -= 1
            order[0], order[size] = order[size], order[0]
        parent = unheaped
        while 2 * parent + 1 < size:
            child = 2 * parent + 1
            if child + 1 < size and precedes(keys, order[child], order[child + 1]):
                child += 1
            if precedes(keys, order[child], order[parent]):
                break
            order[parent], order[child] = order[child], order[parent]
            parent = child


def order_levels(sums: Sums, entries: Span, axes: Array, keys: Array, order: Array) -> None:
    """`level_keys` and `sort_by_key`, for a team."""
    count = entries.end - entries.first
    if lane() == 0:
        choose_axis(sums, entries.first, entries.end, axes)
    team_sync()
    for level in range(lane(), count, LANES):
        keys[level] = level_key(sums, entries.first + level, axes[0])
    team_sync()
    if count <= MAX_RANKED * LANES:
        for level in range(lane(), count, LANES):
            rank = 0
            for other in range(count):
                rank += precedes(keys, other, level)
            order[rank] = level
    elif lane() == 0:
        sort_by_key(keys, count, order)
    team_sync()
