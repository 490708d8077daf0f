"""The rows, weights and features of each member. All follow from the seed and its number."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..data.weights import are_whole, balancing_factors, exact_sum, to_fixed, unit_for
from ..device import array_module, move_to, to_host
from ..kernels.backend import Backend
from ..kernels.common.randomness import draw_rows, mix, unmix
from ..kernels.layout import Array

# Each use of a member's key gets its own stream.
ROW_STREAM, FEATURE_STREAM, NODE_STREAM, FOLD_STREAM, SHUFFLE_STREAM = range(5)
SUM_STREAM, ORDER_STREAM = 5, 6
CHANCE_STEP = 2.0**-30  # of the greatest weight: coarse enough to hide a scaling's rounding
MAX_BOOST = 1000  # of a heavy row that one member has left out
FEW_HASHES = 10_000


def stream(keys: Array, use: int) -> Array:
    return mix(keys + np.uint64(use))


def hashes(keys: Array, count: int) -> Array:
    """(keys, count) random uint64, all different within a row."""
    return mix(keys[:, None] + array_module(keys).arange(count, dtype=np.uint64))


def member_keys(seed: int, members: range) -> Array:
    return mix(
        mix(np.array([seed], np.uint64)) + np.arange(members.start, members.stop, dtype=np.uint64)
    )


def first_key(seed: int) -> int:
    """What `member_keys` counts on from."""
    return int(mix(np.array([seed], np.uint64))[0])


def seed_after(seed: int, n_members: int) -> int:
    """The seed whose member 0 draws as member `n_members` of this one."""
    return unmix((first_key(seed) + n_members) % 2**64)


def shuffled(xp: Any, keys: Array, count: int, n_taken: int) -> Array:
    """(keys, n_taken) int32. `keys` are on the host, which is quicker for a few features."""
    module = np if len(keys) * count <= FEW_HASHES else xp
    order = module.argsort(hashes(module.asarray(keys), count), axis=1)
    return xp.asarray(module.ascontiguousarray(order[:, :n_taken].astype(np.int32)))


class FeatureSubset(NamedTuple):
    """The features that each member may use."""

    n_columns: int  # of the table
    n_taken: int  # of those
    replaces: bool = False
    pool: int = 0  # of weighted sums
    n_sums: int = 0  # taken from the pool
    n_repeats: int = 1  # of each column, so that many sums do not crowd it out of a node's draw
    first_column: int = -1  # if not negative, all members take the columns from this one

    @property
    def size(self) -> int:
        return self.n_taken * self.n_repeats + self.n_sums

    def features(self, xp: Any, keys: Array, shuffles: bool) -> Array:
        """(members, size) int32."""
        streams = stream(keys, FEATURE_STREAM)
        if self.first_column >= 0:
            taken = xp.arange(self.first_column, self.first_column + self.n_taken, dtype=np.int32)
            columns = xp.tile(taken, (len(keys), 1))
        elif self.replaces:
            columns = xp.asarray((hashes(streams, self.n_taken) % self.n_columns).astype(np.int32))
        elif self.n_taken == self.n_columns and not shuffles:
            columns = xp.tile(xp.arange(self.n_columns, dtype=np.int32), (len(keys), 1))
        else:
            columns = shuffled(xp, streams, self.n_columns, self.n_taken)
        if not self.n_sums:
            return columns
        if self.n_sums == self.pool and not shuffles:
            sums = xp.tile(xp.arange(self.pool, dtype=np.int32), (len(keys), 1))
        else:
            sums = shuffled(xp, stream(keys, SUM_STREAM), self.pool, self.n_sums)
        both = xp.concatenate(
            [*[columns] * self.n_repeats, sums + np.int32(self.n_columns)], axis=1
        )
        order = shuffled(xp, stream(keys, ORDER_STREAM), self.size, self.size)
        return xp.take_along_axis(both, order, 1) if shuffles else both


@dataclass(frozen=True)
class Sampling:
    """How many times each member takes each row."""

    seed: int
    n_rows: int
    n_draws: int = 0  # 0 takes every row once
    replaces: bool = False
    chances: Array = None  # running fixed-point sums; without replacement, only zeros matter
    training_sets: tuple[Array, ...] = ()  # one for each member, in place of draws

    @property
    def max_rows(self) -> int:
        return max(map(len, self.training_sets), default=self.n_draws or self.n_rows)

    def on_host(self) -> "Sampling":
        return replace(self, chances=to_host(self.chances))

    def out_of_bag_weights(self, max_boost: float) -> Array:
        """Up to 1, on the host. A heavy row is seldom out of bag, so it then counts for more."""
        if self.chances is None:
            return np.ones(self.n_rows)
        weights = np.diff(to_host(self.chances), prepend=0).astype(np.float64)
        if self.replaces:
            draws = self.n_draws * weights / weights.sum()
            weights *= np.exp(np.minimum(draws, math.log(max_boost)))
        return np.where(weights > 0, np.maximum(weights / weights.max(), CHANCE_STEP), 0.0)

    def counts(self, backend: Backend, members: range) -> Array:
        """(members, rows) int64."""
        xp = backend.xp
        shape = (len(members), self.n_rows)
        if self.training_sets:
            sets = [self.training_sets[member] for member in members]
            return xp.asarray(np.stack([np.bincount(rows, minlength=self.n_rows) for rows in sets]))
        if not self.n_draws:
            return xp.ones(shape, np.int64)
        keys = xp.asarray(stream(member_keys(self.seed, members), ROW_STREAM))
        chances = xp.zeros(0, np.int64) if self.chances is None else move_to(xp, self.chances)
        if not self.replaces:
            order = hashes(keys, self.n_rows)
            if len(chances):
                order[:, xp.diff(chances, prepend=0) == 0] = np.uint64(2**64 - 1)
            last = backend.sort_columns(order.copy())[:, self.n_draws - 1 : self.n_draws]
            return (order <= last).astype(np.int64)
        counts = xp.zeros(shape, np.int64)
        start = xp.asarray(np.arange(len(members) + 1) * self.n_draws)
        total = len(members) * self.n_draws
        backend.run_tiles(draw_rows, len(members), total, start, keys, chances, counts)
        return counts


def chances_of(weights: Array) -> Array:
    """For `Sampling`. Equal weights draw just as no weights do, and scaled ones as before."""
    if weights is None or bool((weights == weights[0]).all()):
        return None
    return array_module(weights).cumsum(to_fixed(weights / weights.max(), CHANCE_STEP))


class MemberSample(NamedTuple):
    """Members ready to grow."""

    keys: Array  # (members,) uint64, on the host
    weights: Array  # (members, rows) int64 fixed point, on the device
    subset: FeatureSubset
    unaltered: Array = None  # as in `Batch`
    complete: Array = None  # likewise
    guide: tuple[Array, Array] | None = None  # likewise: children and features
    left_out: Array = None  # as `weights`, but float64: what the rows not drawn stand for
    root_keys: Array = None  # like `keys`, for trees that grow on from nodes of others


@dataclass(frozen=True)
class Members:
    numbers: range
    sampling: Sampling
    subset: FeatureSubset
    unit: float
    total: float  # no member weighs more
    row_weights: Array  # fixed point, for each time a row is taken: an array or one number
    balanced_classes: int  # if not 0, each member gives its classes equal weight

    def draw(
        self, backend: Backend, numbers: range, labels: Array, keeps_left_out: bool = False
    ) -> MemberSample:
        xp = backend.xp
        weights = self.sampling.counts(backend, numbers)
        left_out: Array = None
        if keeps_left_out:
            left_out = (weights == 0) * xp.asarray(self.sampling.out_of_bag_weights(MAX_BOOST))
        if not np.isscalar(self.row_weights) or self.row_weights != 1:
            factors = (
                self.row_weights if np.isscalar(self.row_weights) else move_to(xp, self.row_weights)
            )
            weights *= factors
            left_out = left_out * factors if keeps_left_out else None
        for target in labels.reshape(len(labels), -1).T if self.balanced_classes else ():
            factors = balancing_factors(weights, target, self.balanced_classes)[:, target]
            weights = to_fixed(weights * factors, 1.0)
            left_out = left_out * factors if keeps_left_out else None
        keys = member_keys(self.sampling.seed, numbers)
        return MemberSample(keys, weights, self.subset, left_out=left_out)


class Weighing(NamedTuple):
    """What a tree does to its rows' weights."""

    splits_rows: bool = False  # as C4.5 does
    balanced_classes: int = 0  # as in `Members`
    n_copies: int = 1  # a row has a sample for each of several targets of classes


AS_GIVEN = Weighing()


def plan_members(
    numbers: range,
    sampling: Sampling,
    weights: Array,
    subset: FeatureSubset,
    weighing: Weighing = AS_GIVEN,
) -> Members:
    """Choose one fixed-point unit for all members."""
    splits_rows, balanced_classes, n_copies = weighing
    total = float(sampling.max_rows)
    is_whole = not (splits_rows or balanced_classes)
    if weights is not None:
        may_repeat = sampling.replaces or sampling.training_sets
        total = total * float(weights.max()) if may_repeat else exact_sum(weights)
        is_whole = is_whole and are_whole(weights)
    total *= n_copies
    unit = unit_for(total, is_whole)
    fixed = round(1 / unit) if weights is None else to_fixed(weights, unit)
    return Members(numbers, sampling, subset, unit, total, fixed, balanced_classes)
