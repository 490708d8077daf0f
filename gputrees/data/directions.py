"""Fit a forest's weighted sums to a sample of the rows, so that a small pool has good ones.

The sample is held as whole numbers, whose products add up exactly in any order. So the sums, and
with them the model, do not depend on the machine's BLAS.
"""

import math
from typing import NamedTuple

import numpy as np

from ..kernels.layout import MAX_TERMS, Array

STEPS = 64  # to a spread
MAX_SPREADS = 4  # from the median
N_CANDIDATES = 10  # columns, of which a sum takes the best
RIDGE = 0.1
N_SWEEPS = 20
MAX_BANDS = 2  # of earlier sums, whose crossing is the region that a sum is taught on
BAND_SHARE = 0.4

Terms = tuple[list[int], list[float]]  # columns, and their weights over their spreads


class Draws:
    """Hashes, used up one by one."""

    def __init__(self, hashes: Array) -> None:
        self.hashes = hashes.tolist()

    def below(self, count: int) -> int:
        return self.hashes.pop() % count

    def distinct(self, count: int, n_columns: int) -> list[int]:
        left = list(range(n_columns))
        return [left.pop(self.below(len(left))) for _ in range(min(count, n_columns))]

    def weight(self) -> float:
        """From 0.5 to 1.5, of either sign."""
        signed = self.below(2**20) / 2**19 - 1
        return signed + math.copysign(0.5, signed)


class Sample(NamedTuple):
    columns: Array  # (columns, rows), centred; a gap is 0
    targets: Array  # (targets, rows): likewise, or classes
    has_classes: bool


def from_median(values: Array) -> Array:
    """As float64. A gap stays one."""
    known = np.sort(values[~np.isnan(values)])
    return values.astype(np.float64) - (known[len(known) // 2] if len(known) else 0)


def whole_steps(values: Array, spread: float) -> Array:
    distances = from_median(values) / spread
    steps = np.rint(np.clip(np.nan_to_num(distances), -MAX_SPREADS, MAX_SPREADS) * STEPS)
    return steps - np.rint(steps.mean())


def whitened(columns: list[int], products: Array, slopes: list[float]) -> Terms:
    """The ridge regression that has these covariances, by Gauss and Seidel's sweeps."""
    rows, weights = products.tolist(), [0.0] * len(slopes)
    for _ in range(N_SWEEPS):
        for term, row in enumerate(rows):
            weights[term] = 0.0
            others = math.fsum(a * b for a, b in zip(row, weights, strict=True))
            weights[term] = (slopes[term] - others) / max((1 + RIDGE) * row[term], 1.0)
    kept = sorted(pair for pair in zip(columns, weights, strict=True) if pair[1])
    return [column for column, _ in kept], [weight for _, weight in kept]


def contrast_terms(sample: Sample, n_terms: int, draws: Draws) -> Terms:
    """Of columns that move together. Their differences, which no one column shows, weigh most."""
    candidates = np.array(draws.distinct(N_CANDIDATES, len(sample.columns)))
    values = sample.columns[candidates]
    sizes = np.sqrt(np.einsum("ij,ij->i", values, values))
    likeness = abs(values @ values[0]) / np.maximum(sizes, 1.0)
    best = np.argsort(-likeness, kind="stable")[:n_terms]
    slopes = [draws.weight() * size for size in sizes[best].tolist()]
    return whitened(candidates[best].tolist(), values[best] @ values[best].T, slopes)


def in_band(sample: Sample, rows: Array, terms: Terms, draws: Draws) -> Array:
    values = sum(
        weight * sample.columns[column, rows] for column, weight in zip(*terms, strict=True)
    )
    size = math.ceil(BAND_SHARE * len(rows))
    first = draws.below(len(rows) - size + 1)
    low, high = np.sort(values)[[first, first + size - 1]]
    return rows[(low <= values) & (values <= high)]


def taught_terms(sample: Sample, earlier: list[Terms], draws: Draws) -> Terms:
    """The slope of the target, or of one class, in some region."""
    rows = np.arange(sample.columns.shape[1])
    for _ in range(draws.below(MAX_BANDS + 1) if earlier else 0):
        rows = in_band(sample, rows, earlier[draws.below(len(earlier))], draws)
    target = sample.targets[draws.below(len(sample.targets)), rows]
    target = target == target[draws.below(len(rows))] if sample.has_classes else target
    candidates = np.array(draws.distinct(N_CANDIDATES, len(sample.columns)))
    values = sample.columns[candidates][:, rows]
    totals = values.sum(axis=1)
    products = values @ values.T - np.outer(totals, totals) / len(rows)
    slopes = values @ target - totals * (target.sum() / len(rows))
    strengths = abs(slopes) / np.sqrt(np.maximum(products.diagonal(), 1.0))
    best = np.argsort(-strengths, kind="stable")[:MAX_TERMS]
    return whitened(candidates[best].tolist(), products[np.ix_(best, best)], slopes[best].tolist())
