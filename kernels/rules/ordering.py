"""Put a feature's levels in an order in which similar ones are neighbours."""

import numpy as np

from ..layout import AMOUNT, WEIGHT, Array, Groups, Jobs, Search, Sums, Tables
from .criteria import between, is_regression, term_columns, weight_between
from .cuts import job_of
from .primitives import outlined, product
from .randomness import mix

POWER_STEPS = 16
PRIOR_ROWS = 10.0  # how far a forest shrinks a level's mean toward the overall mean


def projected(criterion: int, sums: Sums, first: int, end: int, axis: Array) -> float:
    total = 0.0
    low, high = term_columns(criterion, sums.n_columns)
    for column in range(low, high):
        total += product(axis[column], float(between(sums, column, first, end)))
    return total


def principal_axis(criterion: int, sums: Sums, first: int, end: int, axes: Array) -> None:
    """The first principal component of the levels' class shares (Coppersmith et al., 1999)."""
    axis, pull = axes[0], axes[1]
    total = weight_between(criterion, sums, first, end)
    for column in range(WEIGHT, sums.n_columns):
        axis[column] = float(mix(np.uint64(column)) >> np.uint64(40)) / 2.0**24
    for _ in range(POWER_STEPS):
        centre = projected(criterion, sums, first, end, axis) / total
        for column in range(WEIGHT, sums.n_columns):
            pull[column] = 0.0
        for entry in range(first, end):
            weight = weight_between(criterion, sums, entry, entry + 1)
            offset = projected(criterion, sums, entry, entry + 1, axis) / weight - centre
            for column in range(WEIGHT, sums.n_columns):
                pull[column] += product(offset, float(between(sums, column, entry, entry + 1)))
        length = 1e-300
        for column in range(WEIGHT, sums.n_columns):
            length = max(length, abs(pull[column]))
        for column in range(WEIGHT, sums.n_columns):
            axis[column] = pull[column] / length


@outlined
def level_keys(
    criterion: int, sums: Sums, first: int, end: int, prior: float, axes: Array, keys: Array
) -> float:
    """Write each level's mean along the best axis, and return the overall mean."""
    if is_regression(criterion) or sums.n_columns <= WEIGHT + 2:
        for column in range(sums.n_columns):
            axes[0, column] = column == (AMOUNT if is_regression(criterion) else WEIGHT)
    else:
        principal_axis(criterion, sums, first, end, axes)
    axis = axes[0]
    centre = projected(criterion, sums, first, end, axis)
    centre /= weight_between(criterion, sums, first, end)
    for entry in range(first, end):
        total = projected(criterion, sums, entry, entry + 1, axis) + product(prior, centre)
        keys[entry - first] = total / (weight_between(criterion, sums, entry, entry + 1) + prior)
    return centre


def precedes(keys: Array, a: int, b: int) -> bool:
    return keys[a] < keys[b] or (keys[a] == keys[b] and a < b)


@outlined
def sort_by_key(keys: Array, count: int, order: Array) -> None:
    """Heapsort 0..count - 1 into `order`: it needs no room, and so runs in any thread."""
    for i in range(count):
        order[i] = i
    unheaped, size = count >> 1, count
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


def key_levels(
    index: int,
    search: Search,
    jobs: Jobs,
    tables: Tables,
    groups: Groups,
    rank_start: Array,
    keys: Array,
) -> None:
    """Give every level the key by which its tree ranks it. One thread per root and feature.

    keys  (trees, ranked levels) float64  out  zeroed by the caller: the key of an absent level
    """
    recipe, own = search.recipe, groups.key[groups.start[index] :]
    run = job_of(search, jobs, index, tables.code, tables.first[index], tables.end[index]).run
    tree, rows = jobs.node[index], search.level.totals[jobs.node[index], 0]
    if run.known_end > run.first:
        # A draw counts as a row, and so does a row of average weight.
        step = 1.0 if recipe.unit == 1.0 else search.batch.weight[tree] / recipe.unit / rows
        prior, axes = product(PRIOR_ROWS, step), groups.axis[index]
        centre = level_keys(
            recipe.criterion, tables.sums, run.first, run.known_end, prior, axes, own
        )
        for entry in range(run.first, run.known_end):
            place = rank_start[jobs.feature[index]] + tables.code[entry]
            keys[tree, place] = own[entry - run.first] - centre
