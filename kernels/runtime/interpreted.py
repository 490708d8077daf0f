"""What lets kernels run as plain Python, for a debugger to step through."""

from typing import Any

import numpy as np

from ..cpu import intrinsics
from ..layout import Array
from .binding import Function

WIDENED = {np.dtype(letter).type for letter in "?bBhHiIlq"}


def as_compiled(value: Any) -> Any:
    """NumPy keeps a small integer's width, and makes a float of mixed signs; Numba does neither."""
    return int(value) if type(value) in WIDENED else value


def as_helper(function: Function, _inlines: bool) -> Function:
    return lambda *arguments: as_compiled(function(*map(as_compiled, arguments)))


def take_flags(flags: Array, word: int) -> int:
    chunk = flags[64 * word : 64 * word + 64]
    bits = int.from_bytes(np.packbits(chunk, bitorder="little").tobytes(), "little")
    chunk[:] = 0
    return bits


def add_pair(array: Array, index: int, first: int, second: int) -> None:
    array[int(index) : int(index) + 2] += first, second


def add_up_eight(array: Array, index: int, start: int) -> int:
    array[index : index + 8] = start + np.cumsum(array[index : index + 8])
    return int(array[index + 7])


def equal_of_eight(array: Array, index: int, value: int) -> int:
    return int(np.packbits(array[index : index + 8] == value, bitorder="little")[0])


def under_of_sixteen(array: Array, index: int, value: float) -> int:
    return int(np.count_nonzero(array[index : index + 16] < value))


def rank_thirty_two(codes: Array, index: int, ranks: Array) -> None:
    chunk = codes[index : index + 32]
    ranks[index : index + len(chunk)] = (chunk[:, None] >= codes).sum(axis=1) - 1


def blend(memory: Array, codes: int, test: int, left: int, right: int, out: int) -> None:
    def block(place: int) -> Array:
        is_constant = place & intrinsics.CONSTANT
        return memory[place - is_constant :][: 1 if is_constant else intrinsics.BLENDED]

    goes_right = block(int(codes)) & int(test) >> 8 > int(test) & 255
    block(int(out))[:] = np.where(goes_right, block(int(right)), block(int(left)))


INTRINSICS: dict[Any, Any] = {
    intrinsics.take_flags: take_flags,
    intrinsics.equal_of_eight: equal_of_eight,
    intrinsics.under_of_sixteen: under_of_sixteen,
    intrinsics.rank_thirty_two: rank_thirty_two,
    intrinsics.count_as_float: np.float64,
    intrinsics.add_up_eight: add_up_eight,
    intrinsics.copy_items: lambda source, target, count: np.copyto(target[:count], source[:count]),
    intrinsics.add_pair: add_pair,
    intrinsics.blend: blend,
}
