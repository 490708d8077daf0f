"""Search a node of at most 32 rows with a lane for each: sort them by code, and sum as they lie."""

from typing import Any, NamedTuple

from ...common.columns import narrow_code, tree_column
from ...layout import NARROW_CODES, NO_SPLIT, WEIGHT, Search, Span
from ...missing.learned import fallback, side_of_code, side_seen
from ...objectives.interface import objective
from ...splitters.interface import splitter
from ...splitters.limits import both_reach, sends_missing_left
from ..primitives import bits_of, float_of, int32, int64, uint32
from ..toolkit import cuda
from .cuts import (
    NO_ORDER,
    beats,
    is_worth_making,
    low_of,
    order_of,
    record_cut,
    sign_of,
)
from .layout import Agenda, ByteCut, Verdicts
from .teams import (
    Team,
    across,
    any_lane,
    from_lane,
    from_rank,
    of_size,
    running_sum,
    sort_across,
    team_ballot,
    this_lane,
    this_team,
)
from .terms import Cell, first_term, has_amounts, later_terms, read_sample

NO_ROW = NARROW_CODES + 1  # sorts after every code


class Row(NamedTuple):
    """A lane's sample, as `read_sample` gives it. A lane with none has no weight."""

    weight: Any
    term: Any
    value: Any
    number: Any  # in the table


class Best(NamedTuple):
    """A lane's best cut so far."""

    gain: Any  # as bits; negative if there is none
    order: Any
    details: Any  # feature << 11 | high << 3 | saw missing values << 2 | lead + 1


def gain_after(team: Team, task: Any, row: Row) -> tuple[float, Any]:
    """The gain, and the weight on the left, of cutting after this lane's row."""
    left_terms = right_terms = 0.0
    left_weight = Cell(0)
    terms = task.terms
    last = uint32(team.size - 1)
    while any_lane(terms != 0):
        added = row.value if row.term == first_term(terms) else Cell(0)
        left = running_sum(added, team.size, team.rank, Cell)
        total = from_rank(team, left, last)
        # Amounts may not be exact as floats, so they are rounded as the CPU rounds them.
        right = float(total) - float(left) if has_amounts() else float(Cell(total - left))
        left_terms += objective.term(float(left))
        right_terms += objective.term(right)
        left_weight = Cell(left_weight + left)
        terms = later_terms(terms)
    if has_amounts():
        left_weight = running_sum(row.weight, team.size, team.rank, Cell)
    on_left, on_right = float(left_weight), float(Cell(task.weight - left_weight))
    return objective.pair_gain(task.purity, left_terms, on_left, right_terms, on_right), left_weight


def draw_code(search: Search, team: Team, job: tuple[Any, Any], code: Any, is_known: bool) -> Any:
    """`code` is this lane's of the team's sorted ones."""
    task, feature = job
    n_known = cuda.popc(team_ballot(team, is_known))
    first, last = from_rank(team, code, 0), from_rank(team, code, max(n_known - 1, 0))
    if n_known == 0:
        return int32(-1)
    known = Span(int64(first), last + 1)
    return int32(splitter.drawn_code(search.codes, task.key, int64(feature), known))


def try_feature(
    search: Search,
    team: Team,
    row: Row,
    trial: tuple[Any, Any],
    task: Any,
    best: Best,
) -> Best:
    """A second pass sorts missing values first, which puts them on the left of every cut."""
    feature, tried = trial
    column = tree_column(search, task.tree, feature)
    n_rows = uint32(team.end - team.first)
    has_row = team.rank < n_rows
    min_rows = uint32(search.params.min_rows_leaf)
    code = narrow_code(column, row.number)
    is_missing = has_row & (code == uint32(column.missing))
    saw_missing = team_ballot(team, is_missing) != 0
    missing_left = uint32(0)
    drawn = int32(0)
    n_passes = uint32(1 + any_lane(is_missing))
    while missing_left < n_passes:
        place = uint32(0) if is_missing & (missing_left == 1) else uint32(code + 1)
        place = place if has_row else uint32(NO_ROW)
        key = sort_across(int32(place << 5 | this_lane()), team.size, team.rank)
        low, high = int32((key >> 5) - 1), int32((from_lane(key, this_lane() + 1 & 31) >> 5) - 1)
        source = key & 31
        weight = from_lane(row.weight, source)
        if has_amounts():
            placed = Row(weight, row.term, from_lane(row.value, source), row.number)
        else:
            placed = Row(weight, uint32(from_lane(int32(row.term), source)), weight, row.number)
        gain, left = gain_after(team, task, placed)
        right = Cell(task.weight - left)
        n_left = uint32(team.rank + 1)
        is_cut = (low >= 0) & (low != high) & (saw_missing | (missing_left == 0))
        is_cut &= (n_left >= min_rows) & (uint32(n_left + min_rows) <= n_rows)
        is_cut &= both_reach(left, right, Cell(task.min_weight))
        if splitter.draws_cut:
            if missing_left == 0:
                drawn = draw_code(
                    search, team, (task, feature), low, has_row & (low < column.missing)
                )
            is_cut &= (low <= drawn) & (drawn < high)
        order = order_of(tried, uint32(low), missing_left)
        if is_cut and beats(bits_of(gain), order, best.gain, best.order):
            details = feature << 11 | high << 3 | int32(saw_missing) << 2 | sign_of(left, right) + 1
            best = Best(bits_of(gain), order, uint32(details))
        missing_left = uint32(missing_left + 1)
    return best


def best_across(team: Team, best: Best) -> Best:
    distance = uint32(1)
    while distance < team.size:
        other = Best(
            across(best.gain, distance),
            uint32(across(int32(best.order), distance)),
            uint32(across(int32(best.details), distance)),
        )
        if beats(other.gain, other.order, best.gain, best.order):
            best = other
        distance = uint32(distance << 1)
    return best


def best_cut(search: Search, team: Team, task: Any, row: Row) -> Best:
    """Once the drawn features have failed, a team goes on to the first that can split."""
    features = search.batch.features
    n_features = uint32(features.shape[1])
    n_drawn = uint32(search.params.n_drawn)
    best = Best(bits_of(NO_SPLIT), uint32(NO_ORDER), uint32(0))
    tried = uint32(0)
    place = task.walk_start
    goes_on = team.first < team.end
    while any_lane(goes_on):
        feature = uint32(features[task.tree, place])
        better = try_feature(search, team, row, (feature, tried), task, best)
        best = better if goes_on else best
        tried = uint32(tried + 1)
        place = uint32(place + task.walk_stride)
        place = uint32(place - n_features) if place >= n_features else place
        if tried >= n_drawn:
            goes_on &= (team_ballot(team, best.gain >= 0) == 0) & (tried < n_features)
    return best_across(team, best)


def search_teams(search: Search, out: Verdicts, agenda: Agenda) -> None:
    """Split the tasks of `agenda.team_tasks`, and add up their children's weights.

    A team takes a task and a lane a row, so a warp searches up to eight nodes in step.
    """
    team = this_team(agenda, False)
    if not any_lane(team.first < team.end):
        return
    task = agenda.tasks[team.task]
    i = uint32(team.first + team.rank)
    has_row = i < team.end
    sample = search.samples.row[i if has_row else team.first]
    weight, term, value = read_sample(search.samples, i if has_row else team.first)
    row = Row(weight, term, value, sample) if has_row else Row(Cell(0), term, Cell(0), sample)
    # A constant size gives each case code of its own, with its shuffles unrolled.
    if team.size == 4:
        best = best_cut(search, of_size(team, 4), task, row)
    elif team.size == 8:
        best = best_cut(search, of_size(team, 8), task, row)
    elif team.size == 16:
        best = best_cut(search, of_size(team, 16), task, row)
    else:
        best = best_cut(search, of_size(team, 32), task, row)
    if not (has_row and best.gain >= 0 and is_worth_making(search, task, float_of(best.gain))):
        return
    feature = uint32(best.details >> 11)
    missing_left = int32(side_seen(best.details & 4 != 0, sends_missing_left(best.order)))
    lead = int32((best.details & 3) - 1)
    if team.rank == 0:
        cut = ByteCut(best.gain, best.order, feature, best.details >> 3 & 255, missing_left, lead)
        record_cut(search, out, team.task, task, cut)
    if not search.is_plain:
        return
    column = tree_column(search, task.tree, feature)
    side = side_of_code(
        narrow_code(column, row.number),
        low_of(best.order),
        column.missing,
        fallback(missing_left, lead),
    )
    child = uint32(2 * team.task + side)
    total_column = uint32(WEIGHT + (0 if has_amounts() else term))
    cuda.atomic.add(agenda.totals, (child, total_column), weight)
