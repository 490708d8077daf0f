"""Turn raw values into codes."""

import math
from typing import Any

import numpy as np

from ..common.columns import plain_column, store_code
from ..layout import NARROW_CODES, Array, Codes
from .intrinsics import under_of_sixteen

BLOCK = 512  # rows, which stay in the cache while their columns take turns
FAN = 16  # edges that a value is compared with at once


def narrow_edges(codes: Codes, dtype: Any) -> Array:
    """(features, NARROW_CODES + FAN): each bin's greatest value, and then every FAN-th of those."""
    places = np.arange(NARROW_CODES)
    are_bins = (places < codes.n_values[:, None]) & (codes.n_values < NARROW_CODES)[:, None]
    edges = np.full(are_bins.shape, np.inf, dtype)
    edges[are_bins] = codes.greatest[(codes.bin_start[:-1, None] + places)[are_bins]]
    return np.concatenate([edges, edges[:, FAN - 1 :: FAN]], axis=1)


def encode_narrow(first: int, end: int, X: Array, codes: Codes, edges: Array) -> None:
    """Those rows of all byte columns. `edges` is from `narrow_edges`, in the type of X."""
    for base in range(first, end, BLOCK):
        for feature in range(X.shape[1]):
            column = plain_column(codes, feature)
            if codes.rank_start[feature] < 0 and column.missing < NARROW_CODES:
                values, bins = X[base : min(base + BLOCK, end), feature], edges[feature]
                for i in range(len(values)):
                    value = values[np.uint64(i)]
                    start = FAN * under_of_sixteen(bins, NARROW_CODES, value)
                    store_code(
                        column, base + i, value, start + under_of_sixteen(bins, start, value)
                    )


def new_wide_scratch(max_bins: int) -> tuple[Array, Array, Array]:
    """Room for the tiers of any column, and for a block's values and places."""
    return np.empty(max_bins // (FAN - 1) + FAN * FAN), np.empty(BLOCK), np.empty(BLOCK, np.int64)


def list_tiers(greatest: Array, tiers: Array) -> int:
    """Every FAN-th edge, every FAN-th of those and so on, the sparsest first and each padded.

    Returns the step of the sparsest.
    """
    top = FAN
    while top * FAN <= len(greatest):
        top *= FAN
    step, start = top, 0
    while step > 1:
        count = len(greatest) // step
        for place in range(count + FAN):
            tiers[start + place] = greatest[(place + 1) * step - 1] if place < count else math.inf
        step, start = step // FAN, start + count + FAN
    return top


def encode_wide(features: Array, X: Array, codes: Codes, scratch: tuple[Array, ...]) -> None:
    """All rows of those columns. A block's searches advance together, so their waits overlap."""
    tiers, values, places = scratch
    for feature in features:
        column = plain_column(codes, feature)
        greatest = codes.greatest[codes.bin_start[feature] :][: column.missing]
        top = list_tiers(greatest, tiers)
        for base in range(0, len(X), BLOCK):
            count = min(BLOCK, len(X) - base)
            for i in range(count):
                values[i], places[i] = X[base + i, feature], 0
            step, tier = top, tiers
            while step > 1:
                for i in range(count):
                    places[i] = FAN * (places[i] + under_of_sixteen(tier, places[i], values[i]))
                step, tier = step // FAN, tier[len(greatest) // step + FAN :]
            for i in range(count):
                start = min(places[i], len(greatest) - FAN)
                n_below = start + under_of_sixteen(greatest, start, values[i])
                store_code(column, base + i, values[i], n_below)
