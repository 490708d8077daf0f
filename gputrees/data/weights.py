"""Real weights as fixed point, whose sums do not depend on the order of addition."""

import math

import numpy as np

from ..device import array_module
from ..kernels.layout import WEIGHT_BITS, Array


def exact_sum(values: Array) -> float:
    """The sum of non-negative floats, to about 1e-16, and the same on every device."""
    xp = array_module(values)
    largest = float(values.max()) if len(values) else 0.0
    if largest < 1e-250:
        return 0.0
    bits = 62 - len(values).bit_length()
    scale = math.ldexp(1.0, bits - math.frexp(largest)[1])
    scaled = values * scale
    whole = xp.floor(scaled)
    parts = (whole, (scaled - whole) * 2.0**bits)
    high, low = (int(part.astype(np.int64).sum()) for part in parts)
    return ((high << bits) + low) / 2**bits / scale


def unit_for(total: float, is_whole: bool) -> float:
    """The weight of one step. Whole weights keep a step of 1, and so stay small."""
    if is_whole and total < 2.0 ** (WEIGHT_BITS - 1):
        return 1.0
    return math.ldexp(1.0, math.frexp(total)[1] - WEIGHT_BITS + 1)


def are_whole(weights: Array) -> bool:
    return bool((weights == array_module(weights).floor(weights)).all())


def to_fixed(weights: Array, unit: float | None = None) -> Array:
    """A positive weight stays positive, however small."""
    xp = array_module(weights)
    unit = unit or unit_for(exact_sum(weights), are_whole(weights))
    return xp.maximum(xp.rint(weights / unit), weights > 0).astype(np.int64)


def balancing_factors(weights: Array, labels: Array, n_classes: int) -> Array:
    """(trees, classes) factors that give each class in a tree the same share of its weight."""
    xp = array_module(weights)
    n_trees = len(weights)
    totals = xp.zeros(n_trees * n_classes, np.int64)
    xp.add.at(totals, (xp.arange(n_trees)[:, None] * n_classes + labels).ravel(), weights.ravel())
    totals = totals.reshape(n_trees, n_classes)
    share = totals.sum(axis=1, keepdims=True) / (totals > 0).sum(axis=1, keepdims=True)
    return share / xp.maximum(totals, 1)
