"""The GPU's versions of `common/primitives.py`. A team is one warp."""

from typing import Any

import numpy as np

from ..layout import Array
from .toolkit import cuda, libdevice

LANES = 32
TILE = 4096
ALL_LANES = 0xFFFFFFFF
PIECE_BITS = 26
BUTTERFLY = (16, 8, 4, 2, 1)
# Casts that choose a register's width. To a type checker their results are plain numbers.
float32: Any = np.float32
int32: Any = np.int32
int64: Any = np.int64
uint32: Any = np.uint32


def product(a: float, b: float) -> float:
    return libdevice.dmul_rn(a, b)


def bits_of(x: float) -> Any:
    return libdevice.double_as_longlong(x)


def float_of(bits: int) -> Any:
    return libdevice.longlong_as_double(bits)


def rough_log2(x: Any) -> Any:
    return libdevice.fast_log2f(x)


def rough_inverse_root(x: Any) -> Any:
    return libdevice.rsqrtf(x)


def lane() -> Any:
    return np.int64(cuda.threadIdx.x & 31)


def add_to(array: Array, index: int, value: int) -> int:
    return cuda.atomic.add(array, index, value)


def add_to_halves(halves: Array, low_half: int, value: int) -> None:
    """Two 32-bit atomics and a carry: a 64-bit one on shared memory is a retry loop."""
    low = np.uint32(value)
    before = cuda.atomic.add(halves, low_half, low)
    high = np.uint32((value >> 32) + (np.uint32(before + low) < low))
    if high:
        cuda.atomic.add(halves, np.uint32(low_half + 1), high)


def claim(counters: Array, index: int, count: int) -> int:
    return cuda.atomic.add(counters, index, np.int64(count))


def prefetch(_array: Array, _index: Any) -> None:
    """Other warps work while one waits."""


def lowest_bit(bits: int) -> Any:
    return np.int64(cuda.ffs(bits)) - 1


def team_index() -> Any:
    return np.int64(cuda.threadIdx.x >> 5)


def ballot(vote: bool) -> Any:
    return np.int64(np.uint32(cuda.ballot_sync(ALL_LANES, vote)))


def peers_of(value: Any) -> Any:
    """The lanes that hold the same value."""
    return np.int64(np.uint32(cuda.match_any_sync(ALL_LANES, value)))


def lanes_below(mask: Any) -> Any:
    return np.int64(cuda.popc(mask & ((1 << lane()) - 1)))


def team_sync() -> None:
    cuda.syncwarp(ALL_LANES)


def team_sum(value: int) -> Any:
    if cuda.all_sync(ALL_LANES, np.uint64(value) < np.uint64(2**31 // LANES)):
        short = int32(value)
        for distance in BUTTERFLY:
            short = int32(short + cuda.shfl_xor_sync(ALL_LANES, short, distance))
        return int64(short)
    total = np.int64(value)
    for distance in BUTTERFLY:
        total += cuda.shfl_xor_sync(ALL_LANES, total, distance)
    return total


def running_sum(value: int) -> int:
    for distance in (1, 2, 4, 8, 16):
        before = cuda.shfl_up_sync(ALL_LANES, value, distance)
        if lane() >= distance:
            value += before
    return value


def short_running_sum(value: Any) -> Any:
    for distance in (1, 2, 4, 8, 16):
        before = cuda.shfl_up_sync(ALL_LANES, value, distance)
        value = (
            int32(value + before) if uint32(cuda.threadIdx.x & 31) >= uint32(distance) else value
        )
    return value


def team_scan(value: int) -> tuple[int, int]:
    """In pieces of 26 bits, whose sums fit a word. A piece that is zero in all lanes is skipped:
    counts have only the first, and whole weights in fixed point seldom have that."""
    through = 0
    for shift in (0, PIECE_BITS, 2 * PIECE_BITS):
        piece = int32(int64(value) >> shift)
        piece = int32(piece & (1 << PIECE_BITS) - 1) if shift < 2 * PIECE_BITS else piece
        if cuda.any_sync(ALL_LANES, piece != 0):
            through += int64(short_running_sum(piece)) << shift
    return through, cuda.shfl_sync(ALL_LANES, through, LANES - 1)


def team_scan_pair(first: int, second: int) -> tuple[Any, Any, Any, Any]:
    """A bootstrap's weights are so small that two share a word."""
    if cuda.all_sync(ALL_LANES, np.uint64(first | second) < np.uint64(2**15 // LANES)):
        both = uint32(short_running_sum(int32(uint32(first) | uint32(second) << 16)))
        total = uint32(cuda.shfl_sync(ALL_LANES, int32(both), LANES - 1))
        return int64(both & 0xFFFF), int64(total & 0xFFFF), int64(both >> 16), int64(total >> 16)
    through, total = team_scan(first)
    other_through, other_total = team_scan(second)
    return through, total, other_through, other_total


def team_first(vote: bool, score: float) -> tuple[float, int]:
    voter = lowest_bit(ballot(vote))
    return cuda.shfl_sync(ALL_LANES, score, max(voter, 0)), voter


def team_count(vote: bool) -> tuple[Any, Any]:
    votes = np.uint32(cuda.ballot_sync(ALL_LANES, vote))
    return np.uint32(cuda.popc(np.uint32(votes & cuda.lanemask_lt()))), np.uint32(cuda.popc(votes))


def team_best(score: float, place: int) -> tuple[float, int]:
    """Places matter only among the lanes that have the top score, which is seldom more than one."""
    top = score
    for distance in BUTTERFLY:
        top = max(top, cuda.shfl_xor_sync(ALL_LANES, top, distance))
    tied = uint32(cuda.ballot_sync(ALL_LANES, score == top))
    if cuda.popc(tied) == 1:
        return top, cuda.shfl_sync(ALL_LANES, int64(place), cuda.ffs(tied) - 1)
    least = int64(place) if score == top else 2**63 - 1
    for distance in BUTTERFLY:
        least = min(least, cuda.shfl_xor_sync(ALL_LANES, least, distance))
    return top, least


def team_widen(bounds: Array, least: float, greatest: float) -> None:
    for distance in BUTTERFLY:
        least = min(least, cuda.shfl_xor_sync(ALL_LANES, least, distance))
        greatest = max(greatest, cuda.shfl_xor_sync(ALL_LANES, greatest, distance))
    if lane() == 0:  # unlike a sum of floats, these are exact in any order
        cuda.atomic.min(bounds, 0, least)
        cuda.atomic.max(bounds, 1, greatest)


def team_tally(array: Array, index: int, value: int) -> None:
    """One atomic for each distinct index, since a big node's lanes all aim at the same few."""
    pending = ballot(index >= 0)
    while pending:
        leader = lowest_bit(pending)
        is_chosen = index == cuda.shfl_sync(ALL_LANES, index, leader)
        total = team_sum(value if is_chosen else 0)
        if lane() == leader:
            add_to(array, index, total)
        pending &= ~ballot(is_chosen)


def team_claim(cursors: Array, index: int) -> int:
    peers = peers_of(index)
    leader = lowest_bit(peers)
    base = 0
    if lane() == leader and index >= 0:
        base = add_to(cursors, index, cuda.popc(peers))
    return cuda.shfl_sync(ALL_LANES, base, leader) + lanes_below(peers)
