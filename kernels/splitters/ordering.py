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


def principal_axis(sums: Sums, first: int, end: int, span: int, axes: Array) -> None:
    """The first principal component of the levels' class shares (Coppersmith et al., 1999)."""
    axis = axes[0]
    pull = axes[1]
    total = max(weight_between(sums, first, end), 1.0)
    for column in range(WEIGHT, sums.n_columns):
        axis[column] = float(mix(np.uint64(column)) >> np.uint64(40)) / 2.0**24
    for _ in range(POWER_STEPS):
        centre = projected(sums, first, end, axis) / total
        for column in range(WEIGHT, sums.n_columns):
            pull[column] = 0.0
        for entry in range(first, end, span):
            weight = weight_between(sums, entry, entry + span)
            if weight:
                offset = projected(sums, entry, entry + span, axis) / weight - centre
                for column in range(WEIGHT, sums.n_columns):
                    cell = float(between(sums, column, entry, entry + span))
                    pull[column] += product(offset, cell)
        length = 1e-300
        for column in range(WEIGHT, sums.n_columns):
            length = max(length, abs(pull[column]))
        for column in range(WEIGHT, sums.n_columns):
            axis[column] = pull[column] / length


@outlined
def choose_axis(sums: Sums, first: int, end: int, span: int, axes: Array) -> None:
    """Write to axes[0] the direction in which levels differ most. A level is `span` entries."""
    low, high = objective.term_columns(sums.n_columns)
    if high - low <= (1 if objective.n_amounts else 2):
        for column in range(sums.n_columns):
            axes[0, column] = column == low
    else:
        principal_axis(sums, first, end, span, axes)


def level_key(sums: Sums, entry: int, axis: Array) -> float:
    return projected(sums, entry, entry + 1, axis) / weight_between(sums, entry, entry + 1)


@outlined
def level_keys(sums: Sums, first: int, end: int, axes: Array, keys: Array) -> None:
    """Write each level's mean along the best axis."""
    choose_axis(sums, first, end, 1, axes)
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
        choose_axis(sums, entries.first, entries.end, 1, axes)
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
