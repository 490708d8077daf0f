"""The weighted sums of numeric columns that oblique splits cut (after Tomita et al., 2020).

A fit draws one pool of them, and encodes each as one more column. A term's weight is over its
column's spread, so that units do not matter.
"""

import math
from itertools import combinations

import numpy as np

from ..device import array_module, move_to, to_host
from ..kernels.backend import Backend
from ..kernels.common.randomness import mix
from ..kernels.layout import MAX_TERMS, NUMERIC, Array, WeightedSums
from ..kernels.prediction.routing import fill_sums
from .directions import Draws, Sample, Terms, contrast_terms, from_median, taught_terms, whole_steps
from .schema import Schema
from .table import Data

SAMPLED_ROWS = 4096  # that give a column's spread
# In a table with fewer rows, sums that had seen the targets would flatter out-of-bag scores.
MIN_TAUGHT_ROWS = 1 << 15
TAUGHT_SHARE = 4  # at most one row in so many teaches
MAX_TEACHING_ROWS = 1 << 14
N_DRAWS = 24  # that one sum may need
WILD_DISTANCE = 20  # times the usual one
SUMS_A_COLUMN = 64
MIN_SUMS, MAX_SUMS = 32, 1024
MAX_CELLS = 1 << 25  # rows times sums, beyond which the pool shrinks
MAX_SEARCHED_CELLS = 1 << 23  # likewise, where every node tries every sum
TERM_COUNTS = (2, 2, 3, MAX_TERMS)  # long random sums blur more than they find
MAX_SLOPES = 128  # of each sign, for a pair of columns


def summable(schema: Schema) -> list[int]:
    features = enumerate(schema.features)
    return [index for index, feature in features if feature.kind == NUMERIC and not feature.is_time]


def pool_size(data: Data, is_thorough: bool) -> int:
    n_columns = len(summable(data.schema))
    if n_columns < 2:
        return 0
    wanted = MAX_SUMS if is_thorough else max(MIN_SUMS, SUMS_A_COLUMN * n_columns)
    n_cells = MAX_SEARCHED_CELLS if is_thorough else MAX_CELLS
    return min(wanted, MAX_SUMS, max(MIN_SUMS, 2 * n_columns, n_cells // len(data.y)))


def spread_of(values: Array) -> float:
    """The mean distance from the median, which few columns lack. A wild one is cut short."""
    distances = abs(from_median(values[~np.isnan(values)]))
    if not distances.any():
        return 1.0
    usual = np.quantile(distances[distances > 0], 0.5, method="lower")
    return math.fsum(np.minimum(distances, WILD_DISTANCE * usual) / len(distances))


def paired_terms(n_columns: int, n_sums: int) -> list[Terms]:
    """Every pair of columns at evenly spread slopes, if there is room for that."""
    n_slopes = min(MAX_SLOPES, n_sums // (n_columns * (n_columns - 1)))
    n_slopes -= n_slopes % 2 == 0  # so that the diagonal is one
    # The first of equal splits wins, so those nearest the diagonal come first.
    steps = sorted(range(1, n_slopes + 1), key=lambda step: abs(2 * step - n_slopes - 1))
    slopes = [step / (n_slopes + 1 - step) for step in steps]
    return [
        (list(pair), [1.0, sign * slope])
        for pair in (combinations(range(n_columns), 2) if slopes else ())
        for slope in slopes
        for sign in (1, -1)
    ]


def random_terms(hashes: Array, n_columns: int) -> Terms:
    draws = Draws(hashes[: 2 * MAX_TERMS + 1])
    columns = sorted(draws.distinct(TERM_COUNTS[draws.below(len(TERM_COUNTS))], n_columns))
    return columns, [draws.weight() for _ in columns]


def forest_terms(sample: Sample, hashes: Array, teaches: bool) -> list[Terms]:
    """Half are contrasts and half random; or half are taught, and a quarter are each of those."""
    terms: list[Terms] = []
    for number, row in enumerate(hashes):
        found = chance = random_terms(row, len(sample.columns))
        if teaches and number % 4 > 1:
            found = taught_terms(sample, terms, Draws(row))
        elif number % 2:
            found = contrast_terms(sample, len(chance[0]), Draws(row))
        terms.append(found if len(found[0]) > 1 else chance)
    return terms


def sample_of(data: Data, rows: Array, columns: Array, spreads: list[float]) -> Sample:
    targets = to_host(data.y)[rows].reshape(len(rows), -1).T
    if not data.classes:
        targets = np.array([whole_steps(target, spread_of(target)) for target in targets])
    return Sample(np.array(list(map(whole_steps, columns, spreads))), targets, bool(data.classes))


def draw_sums(data: Data, n_sums: int, is_thorough: bool, seed: int) -> WeightedSums:
    """On the host. Each begins with a weight of 1, to read well."""
    indices = summable(data.schema)
    used = np.arange(len(data.y)) if data.weights is None else np.flatnonzero(to_host(data.weights))
    teaches = len(used) >= MIN_TAUGHT_ROWS and not is_thorough
    n_sampled = min(MAX_TEACHING_ROWS, len(used) // TAUGHT_SHARE) if teaches else SAMPLED_ROWS
    rows = used[:: -(-len(used) // n_sampled)]
    columns = to_host(data.X[array_module(data.X).asarray(rows)]).T[indices]
    spreads = list(map(spread_of, columns))
    keys = mix(mix(np.array([seed], np.uint64)) - np.arange(1, n_sums + 1, dtype=np.uint64))
    hashes = mix(keys[:, None] + np.arange(N_DRAWS, dtype=np.uint64))
    if is_thorough:
        terms = paired_terms(len(indices), n_sums)
        terms += [random_terms(row, len(indices)) for row in hashes[len(terms) :]]
    else:
        terms = forest_terms(sample_of(data, rows, columns, spreads), hashes, teaches)
    sums = WeightedSums(np.full((n_sums, MAX_TERMS), -1, np.int32), np.zeros((n_sums, MAX_TERMS)))
    for number, (summed, weights) in enumerate(terms):
        scaled = np.array(
            [weight / spreads[column] for column, weight in zip(summed, weights, strict=True)]
        )
        sums.term_feature[number, : len(summed)] = [indices[column] for column in summed]
        sums.term_weight[number, : len(summed)] = scaled / scaled[0]
    return sums


def sum_columns(backend: Backend, X: Array, sums: WeightedSums) -> Array:
    """(sums, rows) float64."""
    X = move_to(backend.xp, X)
    columns = backend.xp.empty((len(sums.term_feature), len(X)))
    backend.run(fill_sums, len(X), X, sums, columns, work=columns.size)
    return columns
