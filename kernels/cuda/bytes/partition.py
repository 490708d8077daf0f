"""Send a layer's samples on to the children, and measure the children's targets."""

import math
from typing import Any

import numpy as np

from ...common.columns import narrow_code, tree_column
from ...common.samples import weight_of
from ...layout import AMOUNT, WEIGHT, Array, Samples, Search
from ...missing.learned import side_of_code
from ...objectives.mean import SQUARE, amount_and_square, scaling_of
from ..primitives import LANES, int64, uint32
from ..toolkit import cuda
from .layout import Agenda
from .teams import (
    Team,
    across,
    any_lane,
    count_before,
    from_rank,
    sum_across,
    team_ballot,
    this_team,
)
from .terms import has_amounts


def splitting_team(agenda: Agenda, splits: Array) -> Team:
    """A task that found no split leaves its team no samples."""
    team = this_team(agenda, True)
    if team.first < team.end and splits[agenda.tasks[team.task].node].child:
        return team
    return Team(team.size, team.rank, team.task, team.first, team.first)


def widen(team: Team, bounds: Array, least: float, greatest: float) -> None:
    distance = uint32(1)
    while distance < team.size:
        least = min(least, across(least, distance))
        greatest = max(greatest, across(greatest, distance))
        distance = uint32(distance << 1)
    if team.rank == 0 and least <= greatest:
        cuda.atomic.min(bounds, 0, least)
        cuda.atomic.max(bounds, 1, greatest)


def move_samples(search: Search, agenda: Agenda, splits: Array, moved: Samples) -> None:
    """Copy each task's samples to the same range of `moved`: left ones up from its start, right
    ones down from its end. For regression, also fill `agenda.bounds`.

    A team takes a small task, or a piece of a big one. It notes its rows' sides, claims places for
    them all at once, and then copies them. All sums are integers, so their order cannot matter.
    """
    team = splitting_team(agenda, splits)
    if not any_lane(team.first < team.end):
        return
    task = agenda.tasks[team.task]
    samples = search.samples
    split = splits[task.node]
    column = tree_column(search, task.tree, split.feature if team.first < team.end else uint32(0))
    low = uint32(split.low)
    missing = uint32(column.missing)
    fallback = uint32(split.fallback)
    i = uint32(team.first + team.rank)
    sides = uint32(0)
    step = uint32(0)
    while i < team.end:
        side = side_of_code(narrow_code(column, samples.row[i]), low, missing, fallback)
        sides = uint32(sides | uint32(side) << step)
        i = uint32(i + LANES)
        step = uint32(step + 1)
    n_right = uint32(sum_across(team, np.int32(cuda.popc(sides)), np.int32))
    before = 0
    if team.rank == 0 and team.first < team.end:
        n_left = int64(uint32(team.end - team.first - n_right))
        before = cuda.atomic.add(agenda.n_moved, team.task, n_left + (int64(n_right) << 32))
    before = from_rank(team, before, 0)
    left_place, right_place = uint32(task.first + before), uint32(task.end - 1 - (before >> 32))
    left_least = right_least = math.inf
    left_greatest = right_greatest = -math.inf
    i = uint32(team.first + team.rank)
    while any_lane(i < team.end):
        is_right = sides & 1 != 0
        rights = team_ballot(team, is_right)
        n_before = count_before(rights, team.rank)
        n_now = uint32(cuda.popc(rights))
        if i < team.end:
            row = samples.row[i]
            place = uint32(
                right_place - n_before if is_right else left_place + team.rank - n_before
            )
            moved.row[place] = row
            moved.packed[place] = samples.packed[i]
            if has_amounts():
                value = search.target[row]
                if is_right:
                    right_least = min(right_least, value)
                    right_greatest = max(right_greatest, value)
                else:
                    left_least, left_greatest = min(left_least, value), max(left_greatest, value)
        left_place, right_place = uint32(left_place + LANES - n_now), uint32(right_place - n_now)
        i = uint32(i + LANES)
        sides = uint32(sides >> 1)
    if has_amounts():
        widen(team, agenda.bounds[uint32(2 * team.task)], left_least, left_greatest)
        widen(team, agenda.bounds[uint32(2 * team.task + 1)], right_least, right_greatest)


def middle_of(agenda: Agenda, number: Any) -> Any:
    """Where a task's moved samples pass from its left child to its right."""
    return uint32(agenda.tasks[number].first + agenda.n_moved[number])


def scale_children(search: Search, agenda: Agenda, splits: Array, moved: Samples) -> None:
    """Fill the amounts of `moved` and the children's totals of them, with `move_samples`' teams."""
    team = splitting_team(agenda, splits)
    if not any_lane(team.first < team.end):
        return
    middle = middle_of(agenda, team.task)
    for side in range(2):
        child = uint32(2 * team.task + side)
        first, end = (
            (max(team.first, middle), team.end) if side else (team.first, min(team.end, middle))
        )
        if not any_lane(first < end):
            continue
        totals = agenda.totals[child]
        scaling = scaling_of(agenda.bounds[child], totals[WEIGHT])
        amounts = 0
        squares = 0
        i = uint32(first + team.rank)
        while i < end:
            amount, square = amount_and_square(
                scaling, search.target[moved.row[i]], weight_of(moved.packed[i])
            )
            moved.amounts[0, i] = amount
            amounts = amounts + amount
            squares = squares + square
            i = uint32(i + LANES)
        amounts = sum_across(team, amounts, np.int64)
        squares = sum_across(team, squares, np.int64)
        if team.rank == 0 and first < end:
            cuda.atomic.add(totals, AMOUNT, amounts)
            cuda.atomic.add(totals, SQUARE, squares)
