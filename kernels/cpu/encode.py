"""Turn raw values into codes."""

import numpy as np

from ..common.columns import plain_column, store_code
from ..common.primitives import bits_of
from ..layout import Array, Codes

BLOCK = 512  # rows whose searches advance together, which hides the wait for each probe


def encode_rows(first: int, end: int, X: Array, codes: Codes, values: Array, places: Array) -> None:
    """`values` (float64) and `places` (uint32) are scratch of BLOCK items."""
    for base in range(first, end, BLOCK):
        count = min(BLOCK, end - base)
        for feature in range(X.shape[1]):
            if codes.rank_start[feature] >= 0:
                continue
            column = plain_column(codes, feature)
            greatest = codes.greatest[codes.bin_start[feature] :]
            for i in range(count):
                values[i] = X[np.uint64(base + i), feature]
                places[i] = 0
            left = column.missing
            while left > 1:
                half = left >> 1
                probes = greatest[half - 1 :]
                for i in range(count):
                    # A comparison would be compiled to a branch, which no predictor can learn.
                    places[i] += half & bits_of(probes[places[i]] - values[i]) >> 63
                left -= half
            for i in range(count):
                store_code(column, base + i, values[i], np.int64(places[i]))  # type: ignore[arg-type]
