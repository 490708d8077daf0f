"""The GPU's versions of `common/primitives.py`. A team is one warp."""

from typing import Any

import numpy as np

from ..layout import Array
from .toolkit import cuda, libdevice

LANES = 32
TILE = 4096
ALL_LANES = 0xFFFFFFFF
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


def ballot(vote: bool) -> Any:
    return np.int64(np.uint32(cuda.ballot_sync(ALL_LANES, vote)))


def peers_of(value: Any) -> Any:
    """The lanes that hold the same value."""
    return np.int64(np.uint32(cuda.match_any_sync(ALL_LANES, value)))


def lanes_below(mask: Any) -> Any:
    return np.int64(cuda.popc(mask & ((1 << lane()) - 1)))


def first_lane(mask: Any) -> Any:
    return np.int64(cuda.ffs(mask)) - 1


def team_sync() -> None:
    cuda.syncwarp(ALL_LANES)


def team_sum(value: int) -> Any:
    total = np.int64(value)
    for distance in BUTTERFLY:
        total += cuda.shfl_xor_sync(ALL_LANES, total, distance)
    return total


def team_count(vote: bool) -> tuple[Any, Any]:
    votes = np.uint32(cuda.ballot_sync(ALL_LANES, vote))
    return np.uint32(cuda.popc(np.uint32(votes & cuda.lanemask_lt()))), np.uint32(cuda.popc(votes))


def team_best(score: float, place: int) -> tuple[float, int]:
    for distance in BUTTERFLY:
        other = cuda.shfl_xor_sync(ALL_LANES, score, distance)
        other_place = cuda.shfl_xor_sync(ALL_LANES, place, distance)
        if other > score or (other == score and other_place < place):
            score = other
            place = other_place
    return score, place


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
        leader = first_lane(pending)
        is_chosen = index == cuda.shfl_sync(ALL_LANES, index, leader)
        total = team_sum(value if is_chosen else 0)
        if lane() == leader:
            add_to(array, index, total)
        pending &= ~ballot(is_chosen)


def team_claim(cursors: Array, index: int) -> int:
    peers = peers_of(index)
    leader = first_lane(peers)
    base = 0
    if lane() == leader and index >= 0:
        base = add_to(cursors, index, cuda.popc(peers))
    return cuda.shfl_sync(ALL_LANES, base, leader) + lanes_below(peers)
