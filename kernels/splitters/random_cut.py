"""Draw one cut of a job's entries, as extra trees do (Geurts, Ernst and Wehenkel, 2006)."""

import math
from typing import Any

import numpy as np

from ..common.primitives import product
from ..common.randomness import mix
from ..layout import NO_SPLIT, Array, Codes, Search, Span
from .best_cut import best_among
from .cuts import Found
from .jobs import Job

CUT_DRAW, THRESHOLD_DRAW = 2**32, 2**33  # apart from the keys of a node's children


def drawn_between(key: Any, least: float, greatest: float) -> float:
    share = product(float(mix(key) >> np.uint64(11)), 2.0**-53)
    return product(1.0 - share, least) + product(share, greatest)


def drawn_entry(codes: Codes, key: Any, feature: int, code: Array, known: Span) -> int:
    """The first entry beyond a value drawn from the node's range; with one entry, its end."""
    start = codes.bin_start[feature]
    least = codes.least[start + code[known.first]]
    greatest = codes.greatest[start + code[known.end - 1]]
    value = drawn_between(key + np.uint64(CUT_DRAW + feature), least, greatest)
    low, high = known.first + 1, known.end - 1
    while low < high:
        middle = (low + high) >> 1
        if codes.least[start + code[middle]] > value:
            high = middle
        else:
            low = middle + 1
    return low


def find_cut(search: Search, job: Job, _: Span) -> Found:
    known = Span(job.run.first, job.run.known_end)
    if known.first == known.end:
        return Found(NO_SPLIT, 0.0, math.nan, 0)
    entry = drawn_entry(search.codes, job.key, job.feature, job.code, known)
    return best_among(search, job, Span(entry, min(entry + 1, job.run.end)))


def place_threshold(search: Search, key: Any, feature: int, low: int, high: int) -> float:
    """Anywhere between the two codes' values."""
    codes = search.codes
    if high == codes.n_values[feature]:
        return math.inf
    start = codes.bin_start[feature]
    below, above = codes.greatest[start + low], codes.least[start + high]
    value = drawn_between(key + np.uint64(THRESHOLD_DRAW), below, above)
    return value if below <= value < above else below
