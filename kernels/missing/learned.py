"""Missing values take the side that scored better, or the heavier one if the node saw none."""

from typing import Any

import numpy as np

from ..layout import Search
from ..tree.layout import UNSEEN, Layer, Pools
from .interface import MissingRule


def side_of_code(code: int, low: int, missing_code: int, missing_side: int) -> int:
    return missing_side if code == missing_code else int(code > low)


def side_seen(saw_missing: bool, missing_left: int) -> int:
    return missing_left if saw_missing else UNSEEN


def fallback(missing_left: int, lead_of_left: float) -> int:
    """Where a row goes that lacks the value."""
    if missing_left != UNSEEN:
        return 1 - missing_left
    return 0 if lead_of_left > 0 else 1


def prepare_nothing(_search: Search, _node: Any, _layer: Layer, _pools: Pools) -> None:
    pass


def add_nothing(_search: Search, _node: Any, _layer: Layer, _given: Any, _room: Any) -> None:
    pass


def take_fallback(_search: Search, pools: Pools, node: Any, _row: int) -> Any:
    return np.int64(pools.splits[node.number].fallback)


LEARNED = MissingRule(
    fallback=fallback,
    prepare=prepare_nothing,
    search=add_nothing,
    complete=add_nothing,
    route=take_fallback,
)
