"""Kernel arguments in Numba's private layout, the only module that knows it.

Numba's dispatcher types and exports every array again at each launch, which takes milliseconds.
Here an argument is a row of 8-byte slots, and a bundle that lasts is flattened only once.
`tests/test_gpu_host.py` fails if Numba's layout changes.
"""

import math
import struct
from functools import cache
from typing import Any

import numpy as np
from numba import from_dtype, types

from ..cuda.toolkit import cupy
from ..layout import Array

SCALARS = {bool: types.boolean, int: types.int64, float: types.float64}


class Records:
    """A vector or matrix of C structs. CuPy has no such dtype, so it holds only their bytes."""

    def __init__(self, dtype: np.dtype, *shape: int) -> None:
        self.dtype = dtype
        self.shape = shape
        self.memory = cupy.empty(math.prod(shape) * dtype.itemsize, np.uint8)

    def __len__(self) -> int:
        return self.shape[0]


class Flat:
    """A value ready for any number of launches. It keeps its arrays alive."""

    def __init__(self, value: Any) -> None:
        self.value = value
        parts = list[bytes]()
        self.kind = numba_type(flatten(value, parts))
        self.slots = b"".join(parts)


def array_slots(memory: Array, itemsize: int, size: int, layout: tuple[int, ...]) -> bytes:
    """Two unused pointers, size, item size and address, then the shape and the strides."""
    return struct.pack(f"16x{3 + len(layout)}q", size, itemsize, memory.data.ptr, *layout)


def flatten(value: Any, parts: list[bytes]) -> Any:
    """Append the value's slots to `parts`. Returns its key for `numba_type`."""
    kind = type(value)
    if kind is Flat:
        parts.append(value.slots)
        return value.kind._code  # a number, since Numba's types are slow to hash
    if kind is int or kind is bool or kind is float:
        parts.append(struct.pack("d" if kind is float else "q", value))
        return kind
    if isinstance(value, cupy.ndarray):
        parts.append(array_slots(value, value.itemsize, value.size, value.shape + value.strides))
        return value.dtype, value.ndim, value.flags.c_contiguous
    if isinstance(value, tuple):
        return kind, tuple([flatten(part, parts) for part in value])
    if kind is Records:
        shape, itemsize = value.shape, value.dtype.itemsize
        strides = (shape[-1] * itemsize, itemsize)[-len(shape) :]
        parts.append(array_slots(value.memory, itemsize, math.prod(shape), shape + strides))
        return value.dtype, len(shape), True
    if isinstance(value, np.generic):
        return flatten(value.item(), parts)
    raise TypeError(f"A kernel takes device arrays, numbers and tuples, not {kind.__name__}.")


KNOWN_TYPES: dict[int, Any] = {}


@cache
def numba_type(key: Any) -> Any:
    if isinstance(key, int):
        return KNOWN_TYPES[key]
    if isinstance(key, type):
        kind = SCALARS[key]
    elif isinstance(key[0], type):
        bundle = None if key[0] is tuple else key[0]
        kind = types.BaseTuple.from_types([numba_type(part) for part in key[1]], bundle)
    else:
        dtype, ndim, is_contiguous = key
        kind = types.Array(from_dtype(dtype), ndim, "C" if is_contiguous else "A")
    return KNOWN_TYPES.setdefault(kind._code, kind)
