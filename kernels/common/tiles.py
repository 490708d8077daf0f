"""Cut runs of samples into tiles, so that a big node spreads over many teams."""

from typing import Any

import numpy as np

from ..layout import Array
from .maths import count_below
from .primitives import LANES, TILE


def tile_range(tile: int, start: Array) -> tuple[int, int, int]:
    """The owner and range of a tile, where owner i holds start[i]:start[i + 1].

    Runs are cut at every multiple of TILE. The first tiles begin the owners' runs and the others
    begin at those multiples, so there are owners + total // TILE, some empty. With TILE = 4 and
    start = [0, 3, 10], they are 0:3 and 3:4, then 4:8 and 8:10.
    """
    n_owners = len(start) - 1
    if tile < n_owners:
        owner = tile
        first = start[tile]
    else:
        first = (tile - n_owners + 1) * TILE
        owner = count_below(start, 1, n_owners, first) - 1
    return owner, first, min(start[owner + 1], (first // TILE + 1) * TILE)


def is_inside(i: Any, end: Any) -> bool:
    """For a lane's step of a loop that the whole team takes. A lone thread never passes the end."""
    return LANES == 1 or i < end


def clamped(i: int, end: int) -> Any:
    """An index that such a lane may read."""
    return np.uint64(i if LANES == 1 else min(i, end - 1))
