"""The team operations of `primitives.py` for a team that is a whole block, which big nodes get."""

import math
from typing import Any

import numpy as np

from ..layout import Array
from . import primitives as warp
from .toolkit import cuda

LANES = 256
N_WARPS = LANES // warp.LANES


def lane() -> Any:
    return np.int64(cuda.threadIdx.x)


def team_index() -> int:
    return 0


def team_sync() -> None:
    cuda.syncthreads()


def scan_warps(total: int) -> tuple[int, int]:
    """Given its own warp's sum: that of the warps before, and of all."""
    totals = cuda.shared.array(N_WARPS, np.int64)
    cuda.syncthreads()
    if warp.lane() == 0:
        totals[warp.team_index()] = total
    cuda.syncthreads()
    before = whole = 0
    for other in range(N_WARPS):
        before += totals[other] * (other < warp.team_index())
        whole += totals[other]
    return before, whole


def team_scan(value: int) -> tuple[int, int]:
    through, total = warp.team_scan(value)
    before, whole = scan_warps(total)
    return before + through, whole


def team_scan_pair(first: int, second: int) -> tuple[Any, Any, Any, Any]:
    through, total, other_through, other_total = warp.team_scan_pair(first, second)
    before, total = scan_warps(total)
    other_before, other_total = scan_warps(other_total)
    return before + through, total, other_before + other_through, other_total


def team_sum(value: int) -> int:
    _, whole = scan_warps(warp.team_sum(value))
    return whole


def team_count(vote: bool) -> tuple[Any, Any]:
    n_before, total = warp.team_count(vote)
    before, whole = scan_warps(total)
    return np.uint32(before + n_before), np.uint32(whole)


def team_best(score: float, place: int) -> tuple[float, int]:
    scores = cuda.shared.array(N_WARPS, np.float64)
    places = cuda.shared.array(N_WARPS, np.int64)
    score, place = warp.team_best(score, place)
    cuda.syncthreads()
    if warp.lane() == 0:
        scores[warp.team_index()], places[warp.team_index()] = score, place
    cuda.syncthreads()
    return warp.team_best(scores[warp.lane() % N_WARPS], places[warp.lane() % N_WARPS])


def team_first(vote: bool, score: float) -> tuple[float, int]:
    n_before, _ = team_count(vote)
    top, voter = team_best(score if vote and n_before == 0 else -math.inf, lane())
    return top, voter if top > -math.inf else -1


def team_claim(cursors: Array, index: int) -> int:
    """The warps take turns, so places follow the order of the lanes."""
    place = -1
    for turn in range(N_WARPS):
        if turn == warp.team_index():
            place = warp.team_claim(cursors, index)
        cuda.syncthreads()
    return place
