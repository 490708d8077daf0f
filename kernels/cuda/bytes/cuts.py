"""What the two searches share: the order of features and ties, and a task's verdict."""

import math
from typing import Any

from ...layout import Search
from ...missing.learned import fallback
from ...splitters.cuts import Found, write_candidate
from ...splitters.limits import candidate_of, place_of
from ...tree.layout import N_NODES
from ...tree.split import gains_enough, write_split
from ..primitives import float_of, int32, uint32
from ..toolkit import cuda
from .layout import ByteCut, Verdicts

NO_ORDER = 2**31 - 1


def walk_place(search: Search, task: Any, tried: Any) -> Any:
    """Where in its tree's features a task is after `tried` steps."""
    steps = uint32(tried) * task.walk_stride
    return uint32((task.walk_start + steps) % uint32(search.batch.features.shape[1]))


def order_of(tried: Any, low: Any, missing_left: Any) -> Any:
    """A cut's number in the order of ties, which `splitters/limits.py` states."""
    return uint32(tried << 9 | candidate_of(low, missing_left))


def low_of(order: Any) -> Any:
    return uint32(place_of(order) & 255)


def sign_of(left: Any, right: Any) -> Any:
    return int32(int32(left > right) - int32(left < right))


def beats(gain: Any, order: Any, other_gain: Any, other_order: Any) -> bool:
    """Gains are given as their bits, which order as they do."""
    return (gain > other_gain) | ((gain == other_gain) & (order < other_order))


def is_worth_making(search: Search, task: Any, gain: float) -> bool:
    params = search.params
    if params.min_gain == 0.0 or not search.is_plain:
        return True
    return gains_enough(params, gain, task.per_amount, search.batch.weight[task.tree])


def record_cut(search: Search, out: Verdicts, number: Any, task: Any, cut: ByteCut) -> None:
    """One lane does this for task `number`."""
    low = low_of(cut.order)
    if search.is_plain:
        child = out.first_child + 2 * number
        side = fallback(cut.missing_left, cut.lead)
        write_split(out.splits[task.node], child, cut.feature, low, cut.high, side)
        cuda.atomic.add(out.sizes, (task.tree, N_NODES), 2)
    else:
        candidate = out.candidates[number, out.candidates.shape[1] - 1]
        gain = float_of(cut.gain)
        write_candidate(candidate, Found(gain, gain, math.nan, 0), 2, cut.missing_left, cut.lead)
        candidate.slot, candidate.feature = out.slots[task.tree, cut.order >> 9], cut.feature
        candidate.low, candidate.high = low, cut.high
