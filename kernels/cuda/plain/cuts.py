"""What the two searches share: the order of features and ties, and a task's verdict."""

from typing import Any

from ...layout import Search
from ...splitters.limits import candidate_of, place_of
from ...stages.selection import gains_enough
from ..primitives import uint32
from ..toolkit import cuda
from .layout import Cut, Draft, Layer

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


def beats(gain: Any, order: Any, other_gain: Any, other_order: Any) -> bool:
    """Gains are given as their bits, which order as they do."""
    return (gain > other_gain) | ((gain == other_gain) & (order < other_order))


def is_worth_making(search: Search, task: Any, gain: float) -> bool:
    params = search.params
    if params.min_gain == 0.0:
        return True
    return gains_enough(params, gain, task.per_amount, search.batch.weight[task.tree])


def record_split(draft: Draft, layer: Layer, number: Any, task: Any, cut: Cut) -> None:
    """One lane does this for task `number`."""
    split = draft.splits[task.node]
    split.child = layer.first_node + layer.n_nodes + 2 * number
    split.feature = cut.feature
    split.low = low_of(cut.order)
    split.high = cut.high
    split.fallback = cut.fallback
    cuda.atomic.add(draft.n_splits, task.tree, 1)
