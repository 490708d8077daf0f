"""The nodes of gradient boosting's trees: a weight, a step, and the gain of the node's split.

`kernels/boosting/` grows them. A split node's step is the mean of its leaves'.
"""

from dataclasses import replace

from ..layout import Array, Span
from .mean import SQUARED_ERROR

SPLIT_GAIN = 2  # the drop in loss that a full Newton step promises


def stored_gain(values: Array, node: int, _children: Span) -> float:
    return values[node, SPLIT_GAIN]


NEWTON = replace(SQUARED_ERROR, stored_gain=stored_gain)
