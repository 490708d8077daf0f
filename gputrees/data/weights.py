"""What weights stand for, and their fixed point, whose sums do not depend on their order."""

import math
from typing import NamedTuple

import numpy as np

from ..device import array_module, to_host
from ..kernels.layout import WEIGHT_BITS, Array

MANY_WEIGHTS = 20  # distinct ones
SMALL_COUNT = 5  # a table of counts has some under this
MIN_SMALL_SHARE = 0.05
BIG_COUNT = 100  # nor does it have so many rows that all count for more than this
DROPPED_BITS = 22  # of a relative weight, which hides the rounding of its unit


class WeightUse(NamedTuple):
    """What an estimator does with weights."""

    owner: str = ""
    has_unit: bool = False  # its tests or size limits take them for rows
    draws: bool = False  # a bootstrap spends them, and hides their rounding in its own way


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


def look_like_a_populations(weights: Array) -> bool:
    used = to_host(weights[weights > 0])
    if min(len(used), used.min()) >= BIG_COUNT:
        return True
    return np.mean(used < SMALL_COUNT) < MIN_SMALL_SHARE and len(np.unique(used)) > MANY_WEIGHTS


def are_counts(weights: Array, weights_are: str, use: WeightUse) -> bool:
    if weights_are != "auto" or not are_whole(weights):
        return weights_are == "counts"
    if use.has_unit and look_like_a_populations(weights):
        raise ValueError(
            f"The weights of {len(weights):,} rows add up to {exact_sum(weights):,.0f}, as a "
            f"survey's do, and the tests of {use.owner} would take that many for observed. Pass "
            'weights_are="relative", or weights_are="counts" if each row was seen so often.'
        )
    return True


def with_mean_of_one(weights: Array) -> Array:
    """Over the rows that have any weight. The result does not depend on the weights' unit."""
    bits = (weights / weights.max()).view(np.int64) + (1 << DROPPED_BITS - 1)
    shares = (bits >> DROPPED_BITS << DROPPED_BITS).view(np.float64)
    return shares * (int((shares > 0).sum()) / exact_sum(shares))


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
