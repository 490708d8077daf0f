"""Divide a warp into teams of 4, 8, 16 or 32 lanes, each with a task of its own."""

from typing import Any, NamedTuple

from ..primitives import ALL_LANES, LANES, int32, uint32
from ..toolkit import cuda
from .layout import MIN_TEAM_BITS, N_PIECES, N_TEAM_SIZES, PIECE_ROWS, Agenda


class Team(NamedTuple):
    """All teams of a warp have one size. A team with no work has an empty range."""

    size: Any
    rank: Any  # of this lane in it
    task: Any
    first: Any  # its samples
    end: Any


def this_lane() -> Any:
    return uint32(cuda.threadIdx.x & 31)


def warp_number() -> Any:
    return uint32(cuda.blockIdx.x * (cuda.blockDim.x >> 5) + (cuda.threadIdx.x >> 5))


def warps_for(n_teams: int, size_class: int) -> int:
    return ((n_teams << MIN_TEAM_BITS + size_class) + LANES - 1) >> 5


def this_team(agenda: Agenda, takes_pieces: bool) -> Team:
    """The first warps take the smallest tasks, and the last a piece each of the big ones."""
    warp = warp_number()
    lane = this_lane()
    nothing = uint32(0)
    for size_class in range(N_TEAM_SIZES):
        count = uint32(agenda.counts[size_class])
        bits = MIN_TEAM_BITS + size_class
        n_warps = uint32(warps_for(count, size_class))
        size = uint32(1 << bits)
        if warp < n_warps:
            place = uint32((warp << 5 - bits) + (lane >> bits))
            number = agenda.team_tasks[size_class, min(place, uint32(count - 1))]
            task = agenda.tasks[number]
            end = task.end if place < count else task.first
            return Team(size, uint32(lane & size - 1), number, task.first, end)
        warp = uint32(warp - n_warps)
    if not takes_pieces or warp >= uint32(agenda.counts[N_PIECES]):
        return Team(uint32(LANES), lane, nothing, nothing, nothing)
    piece = agenda.pieces[warp]
    end = min(uint32(piece.first + PIECE_ROWS), agenda.tasks[piece.task].end)
    return Team(uint32(LANES), lane, piece.task, piece.first, end)


def of_size(team: Team, size: int) -> Team:
    """The same team, with a size that the compiler knows."""
    return Team(
        uint32(size), uint32(this_lane() & uint32(size - 1)), team.task, team.first, team.end
    )


def any_lane(holds: bool) -> bool:
    """In the whole warp."""
    return cuda.any_sync(ALL_LANES, holds)


def from_lane(value: Any, lane: Any) -> Any:
    return cuda.shfl_sync(ALL_LANES, value, int32(lane))


def from_rank(team: Team, value: Any, rank: Any) -> Any:
    return from_lane(value, this_lane() - team.rank + rank)


def across(value: Any, distance: Any) -> Any:
    return cuda.shfl_xor_sync(ALL_LANES, value, int32(distance))


def team_ballot(team: Team, vote: bool) -> Any:
    """Bit r is the vote of the lane of rank r."""
    votes = uint32(cuda.ballot_sync(ALL_LANES, vote)) >> uint32(this_lane() - team.rank)
    return uint32(votes & uint32(ALL_LANES) >> uint32(LANES - team.size))


def count_before(votes: Any, rank: Any) -> Any:
    return uint32(cuda.popc(uint32(votes & (1 << rank) - 1)))


def sum_across(team: Team, value: Any, kind: Any) -> Any:
    distance = uint32(1)
    while distance < team.size:
        value = kind(value + across(value, distance))
        distance = uint32(distance << 1)
    return value


def running_sum(value: Any, size: Any, rank: Any, kind: Any) -> Any:
    """Of the team's lanes up to and including this one."""
    distance = uint32(1)
    while distance < size:
        before = cuda.shfl_up_sync(ALL_LANES, value, int32(distance))
        value = kind(value + before) if rank >= distance else value
        distance = uint32(distance << 1)
    return value


def exchange(key: Any, partner: int, is_upper: bool) -> Any:
    other = across(key, partner)
    return max(key, other) if is_upper else min(key, other)


def merge_across(key: Any, run: int, rank: Any) -> Any:
    """Sort each `run` lanes, whose halves are sorted. The halves meet mirrored."""
    key = exchange(key, run - 1, uint32(rank & run >> 1) != 0)
    distance = run >> 2
    while distance:
        key = exchange(key, distance, uint32(rank & distance) != 0)
        distance >>= 1
    return key


def sort_across(key: Any, size: Any, rank: Any) -> Any:
    """A bitonic sort of one int32 a lane: rank r ends with the team's r-th least."""
    key = merge_across(merge_across(key, 2, rank), 4, rank)
    key = merge_across(key, 8, rank) if size >= 8 else key
    key = merge_across(key, 16, rank) if size >= 16 else key
    return merge_across(key, 32, rank) if size >= 32 else key
