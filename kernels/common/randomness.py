"""Randomness as a hash of (seed, member, path), so that the order of work cannot matter."""

from typing import Any

import numpy as np

from ..layout import Array
from .maths import count_below
from .primitives import LANES, add_to, lane, team_kernel
from .tiles import tile_range

INCREMENT, FIRST_FACTOR, SECOND_FACTOR = 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB


def mix(x: Any) -> Any:
    """The SplitMix64 finaliser, for one uint64 or an array of them."""
    x = x + np.uint64(INCREMENT)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(FIRST_FACTOR)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(SECOND_FACTOR)
    return x ^ (x >> np.uint64(31))


def unmix(x: int) -> int:
    """The inverse of `mix`, on the host."""
    for shift, factor in ((31, SECOND_FACTOR), (27, FIRST_FACTOR), (30, 1)):
        x = (x ^ x >> shift ^ x >> 2 * shift) * pow(factor, -1, 2**64) % 2**64
    return (x - INCREMENT) % 2**64


def child_key(key: Any, branch: int) -> Any:
    return mix(key + np.uint64(branch))


def below(hashed: Any, limit: int) -> Any:
    """Scale a hash to 0..limit - 1, for a limit under 2**32."""
    half = np.uint64(32)
    size = np.uint64(limit)
    low = (hashed & np.uint64(0xFFFFFFFF)) * size
    return np.int64(((hashed >> half) * size + (low >> half)) >> half)


@team_kernel
def draw_rows(tile: int, start: Array, keys: Array, running: Array, counts: Array) -> None:
    """Draw rows with replacement.

    start    (trees + 1,) int64   in   tree t makes draws start[t]:start[t + 1]
    running  (rows,) int64        in   running sum of the rows' chances; empty if they are equal
    counts   (trees, rows) int64  out  zeroed by the caller

    A team takes a tile of one tree's draws.
    """
    tree, first, end = tile_range(tile, start)
    key = keys[tree]
    drawn = counts[tree]
    for draw in range(first - start[tree] + lane(), end - start[tree], LANES):
        hashed = mix(key + np.uint64(draw))
        if len(running):
            target = np.int64(hashed >> np.uint64(1)) % running[len(running) - 1]
            add_to(drawn, count_below(running, 0, len(running), target + 1), 1)
        else:
            add_to(drawn, below(hashed, len(drawn)), 1)
