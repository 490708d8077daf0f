"""Draw one cut of a job's entries, as extra trees do (Geurts, Ernst and Wehenkel, 2006)."""

import math
from typing import Any

import numpy as np

from ..common.maths import count_below
from ..common.primitives import product
from ..common.randomness import mix
from ..layout import Codes, Search, Span
from ..tree.layout import Workspace
from . import best_cut
from .cuts import Found
from .jobs import Job

CUT_DRAW, THRESHOLD_DRAW = 2**32, 2**33  # apart from the keys of a node's children


def drawn_between(key: Any, least: float, greatest: float) -> float:
    share = product(float(mix(key) >> np.uint64(11)), 2.0**-53)
    return product(1.0 - share, least) + product(share, greatest)


def drawn_code(codes: Codes, key: Any, feature: int, known: Span) -> int:
    """The last code up to a value drawn from the node's range, but not the greatest of several."""
    start = codes.bin_start[feature]
    least, greatest = codes.least[start + known.first], codes.greatest[start + known.end - 1]
    value = drawn_between(key + np.uint64(CUT_DRAW + feature), least, greatest)
    code = known.first
    size = known.end - 1 - known.first
    while size > 1:
        half = size >> 1
        code += half * (codes.least[np.uint64(start + code + half)] <= value)
        size -= half
    return code


def find_cut(search: Search, job: Job, cuts: Span, workspace: Workspace) -> Found:
    code = drawn_code(search.codes, job.key, job.feature, job.known)
    entry = count_below(job.code, job.run.first, job.run.end, code + 1)
    drawn = Span(max(entry, cuts.first), min(entry + 1, cuts.end))
    return best_cut.find_cut(search, job, drawn, workspace)


def place_threshold(search: Search, key: Any, feature: int, low: int, high: int) -> float:
    """Anywhere between the two codes' values."""
    codes = search.codes
    if high == codes.n_values[feature]:
        return math.inf
    start = codes.bin_start[feature]
    below, above = codes.greatest[start + low], codes.least[start + high]
    value = drawn_between(key + np.uint64(THRESHOLD_DRAW), below, above)
    return value if below <= value < above else below
