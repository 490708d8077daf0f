"""Elementary functions built from +, * and /, which round alike on every device."""

import math

import numpy as np

from ..layout import Array
from .primitives import bits_of, float_of, outlined, product

LN2 = 0.6931471805599453
LN2_HEAD = 0.6931471803691238  # with trailing zeros
LN2_TAIL = 1.9082149292705877e-10
MAX_EXPONENT = 700.0
HALF_LOG_2PI = 0.9189385332046728
ROOT_HALF_BITS = 0x3FE6A09E667F3BCD
ATANH_SERIES = tuple(1 / (2 * k + 1) for k in range(10, -1, -1))
EXP_SERIES = tuple(1 / math.factorial(k) for k in range(13, -1, -1))
STIRLING_SERIES = (-691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)


def polynomial(x: float, coefficients: tuple[float, ...]) -> float:
    value = 0.0
    for coefficient in coefficients:
        value = product(value, x) + coefficient
    return value


def log(x: float) -> float:
    """For positive x: split off the exponent, then 2 atanh((m - 1) / (m + 1))."""
    bits = bits_of(x)
    exponent = (bits - ROOT_HALF_BITS) >> 52
    mantissa = float_of(bits - (exponent << 52))
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    series = polynomial(ratio * ratio, ATANH_SERIES)
    return product(float(np.int32(exponent)), LN2) + product(2.0 * ratio, series)


def x_log_x(x: float) -> float:
    """For a fixed-point weight, which is 0 or at least 1."""
    return product(x, log(max(x, 1.0)))


def exp(x: float) -> float:
    """For x below 709."""
    if x < -708.0:
        return 0.0
    doublings = math.floor(x / LN2 + 0.5)
    rest = x - product(float(doublings), LN2_HEAD) - product(float(doublings), LN2_TAIL)
    return product(polynomial(rest, EXP_SERIES), float_of((int(doublings) + 1023) << 52))


def safe_exp(x: float) -> float:
    return exp(min(x, MAX_EXPONENT))


def safe_log(x: float) -> float:
    return log(max(x, 1e-300))


@outlined
def log_gamma(x: float) -> float:
    """Stirling's series, after stepping x up to where it converges."""
    steps = 1.0
    while x < 12.0:
        steps *= x
        x += 1.0
    series = polynomial(1.0 / (x * x), STIRLING_SERIES) / x
    return product(x - 0.5, log(x)) - x + HALF_LOG_2PI + series - log(steps)


def power_of_two_above(x: float) -> float:
    return float_of(((bits_of(x) >> 52) + 1) << 52)


def inverse_power_of_two(power: float) -> float:
    """1 / power, with no division."""
    return float_of((2046 << 52) - bits_of(power))


def just_below(x: float) -> float:
    if x == 0.0:
        return -5e-324
    return float_of(bits_of(x) + (-1 if x > 0.0 else 1))


def count_below(ascending: Array, first: int, end: int, value: float) -> int:
    """The first place in first:end that holds `value` or more; `end` if none does."""
    while first < end:
        middle = (first + end) >> 1
        if ascending[middle] < value:
            first = middle + 1
        else:
            end = middle
    return first


def count_through(ascending: Array, first: int, end: int, value: float) -> int:
    """The first place in first:end that holds more than `value`."""
    return count_below(ascending, first, end, -just_below(-float(value)))
