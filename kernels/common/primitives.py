"""The few operations that differ by device, as the CPU does them. See `cuda/primitives.py`.

Every lane of a team must reach a `team_` operation together.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ..layout import Array
from ..runtime.binding import Slot

Function = TypeVar("Function", bound=Callable[..., Any])

LANES: Any = Slot("LANES")  # in a team
TILE: Any = Slot("TILE")  # the most samples that one team takes
ROOT_HALF_BITS = 0x3F3504F3  # as a float32


def team_kernel(function: Function) -> Function:
    vars(function)["is_team"] = True
    return function


def outlined(function: Function) -> Function:
    """Mark a long function with many callers, so that it is called rather than copied into each."""
    vars(function)["is_outlined"] = True
    return function


def short_looped(function: Function) -> Function:
    """`outlined`, for loops over a few items, where the CPU's unrolling would only add branches.

    Not for one that takes `log` or `exp`, whose series must be unrolled.
    """
    vars(function)["cpu_loops"] = "short"
    return outlined(function)


def long_chained(function: Function) -> Function:
    """`outlined`, for loops over series such as `exp`'s. These want the CPU's widest vectors."""
    vars(function)["cpu_loops"] = "long-chained"
    return outlined(function)


def product(a: float, b: float) -> float:
    """a * b, rounded before any addition: a GPU would otherwise fuse the two."""
    return a * b


def bits_of(x: float) -> Any:
    return np.float64(x).view(np.int64)


def float_of(bits: int) -> Any:
    return np.int64(bits).view(np.float64)


def rough_log2(x: Any) -> Any:
    """Of a float32, within 2**-19 and some last bits, in which devices differ. For screening."""
    bits = np.float32(x).view(np.int32)
    exponent = np.int32(np.int32(bits - ROOT_HALF_BITS) >> 23)
    mantissa = np.int32(bits - (exponent << 23)).view(np.float32)
    ratio = (mantissa - np.float32(1.0)) / (mantissa + np.float32(1.0))
    square = ratio * ratio
    series = np.float32(2.88539) + square * (np.float32(0.961797) + square * np.float32(0.577078))
    return np.float32(exponent) + ratio * series


def rough_inverse_root(x: Any) -> Any:
    """Likewise."""
    return np.float32(1.0) / np.sqrt(x)


def lane() -> int:
    return 0


def add_to(array: Array, index: Any, value: int) -> int:
    """Add where other lanes or tiles may be adding too, and return what was there."""
    before = array[index]
    array[index] = before + value
    return before


def claim(counters: Array, index: int, count: int) -> int:
    """`add_to`, where other threads of the CPU may be adding too."""
    return add_to(counters, index, count)


def prefetch(_array: Array, _index: Any) -> None:
    """Ask for an item that will soon be read."""


def lowest_bit(bits: int) -> int:
    return (int(bits) & -int(bits)).bit_length() - 1


def team_index() -> int:
    """Among the teams that share a block's memory."""
    return 0


def team_sync() -> None:
    """Let each lane see what the others have written."""


def team_sum(value: int) -> int:
    return value


def team_scan(value: int) -> tuple[int, int]:
    """The sum of the lanes up to and including this one, and of all."""
    return value, value


def team_scan_pair(first: int, second: int) -> tuple[Any, Any, Any, Any]:
    """`team_scan` of two values."""
    return first, first, second, second


def team_count(vote: Any) -> tuple[Any, Any]:
    """The votes of the lanes before this one, and of all, as uint32."""
    return np.uint32(0), np.uint32(vote)


def team_first(vote: bool, score: float) -> tuple[float, int]:
    """The score of the first lane that votes, and that lane; -1 if none does."""
    return score, int(vote) - 1


def team_best(score: float, place: int) -> tuple[float, int]:
    """The team's highest score and its place, the lowest place on a tie."""
    return score, place


def team_widen(bounds: Array, least: float, greatest: float) -> None:
    bounds[0], bounds[1] = min(bounds[0], least), max(bounds[1], greatest)


def team_tally(array: Array, index: int, value: int) -> None:
    """Add each lane's value at its index. A negative index adds nothing."""
    if index >= 0:
        array[np.uint64(index)] += value


def team_claim(cursors: Array, index: Any) -> int:
    """Take the next place from a cursor, lane by lane. A negative index takes nothing."""
    return add_to(cursors, np.uint64(index), 1) if index >= 0 else -1
