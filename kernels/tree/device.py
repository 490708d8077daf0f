"""The inner loops that each device has for itself."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..runtime.binding import Slot


@dataclass(frozen=True, eq=False)
class Device:
    open_samples: Callable[..., None]  # before a node's samples are tabulated
    tabulate_codes: Callable[..., int]  # as `tables.tabulate_sorted`, for a feature with no list
    list_scores: Callable[..., Any]  # as `cuts.score_each_cut`
    search_slots: Callable[..., Any]  # as `search.search_each_slot`
    next_slot: Callable[..., int]  # of some slots, the first that is not plainly in vain
    screens: bool  # logarithms in float64 cost so much that bounds in float32 come first


device: Device = Slot("device")  # type: ignore[assignment]
