"""Turn raw values into codes."""

from typing import Any

import numpy as np

from ..common.columns import Column, plain_column, store_code
from ..common.primitives import bits_of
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


def encode_narrow(column: Column, first: int, values: Array, edges: Array) -> None:
    for i in range(len(values)):
        value = values[np.uint64(i)]
        start = FAN * under_of_sixteen(edges, NARROW_CODES, value)
        store_code(column, first + i, value, start + under_of_sixteen(edges, start, value))


def encode_wide(column: Column, first: int, values: Array, greatest: Array, places: Array) -> None:
    """The searches advance together, which hides the wait for each probe."""
    for i in range(len(values)):
        places[i] = 0
    left = column.missing
    while left > 1:
        half = left >> 1
        probes = greatest[half - 1 :]
        for i in range(len(values)):
            # A comparison would be compiled to a branch, which no predictor can learn.
            places[i] += half & bits_of(probes[places[i]] - values[i]) >> 63
        left -= half
    for i in range(len(values)):
        store_code(column, first + i, values[i], np.int64(places[i]))  # type: ignore[arg-type]


def encode_rows(first: int, end: int, X: Array, codes: Codes, edges: Array, places: Array) -> None:
    """`edges` is from `narrow_edges`, in the type of X. `places` is scratch of BLOCK uint32."""
    for base in range(first, end, BLOCK):
        for feature in range(X.shape[1]):
            if codes.rank_start[feature] >= 0:
                continue
            column = plain_column(codes, feature)
            values = X[base : min(base + BLOCK, end), feature]
            if column.missing < NARROW_CODES:
                encode_narrow(column, base, values, edges[feature])
            else:
                encode_wide(
                    column, base, values, codes.greatest[codes.bin_start[feature] :], places
                )
