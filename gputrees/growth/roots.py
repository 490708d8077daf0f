"""Set a batch of members up as root nodes."""

from functools import cache
from typing import Any

import numpy as np

from ..data.table import Encoded
from ..kernels.backend import Backend, starts_of
from ..kernels.layout import Array, Batch, Roots, Samples, Search, TreeParams
from ..kernels.objectives.criteria import objective_of, width_of
from ..kernels.stages.roots import count_roots, pack_roots
from .members import FOLD_STREAM, NODE_STREAM, MemberSample, stream
from .ranking import rank_levels


@cache
def coprime_strides(count: int) -> Array:
    return np.flatnonzero(np.gcd(np.arange(1, count + 1), count) == 1) + 1


def n_values(params: TreeParams) -> int:
    return objective_of(params).n_values(width_of(params))


def new_samples(backend: Backend, params: TreeParams, count: int) -> Samples:
    """Both halves."""
    xp = backend.xp
    n_amounts = objective_of(params).n_amounts
    amounts = xp.empty((n_amounts and n_amounts - 1 + params.n_targets, 2 * count), np.int64)
    return Samples(xp.empty(2 * count, np.uint32), xp.empty(2 * count, np.int64), amounts)


def for_each_target(xp: Any, samples: Samples, labels: Array) -> Samples:
    """Give each unlabelled sample a copy for each target, with its class there.

    Gini and entropy of all those classes together gain just what they gain target by target.
    """
    half = len(samples.row) // 2
    samples.row[half:] = 0
    packed = samples.packed[:, None] | labels[samples.row]
    rows = xp.ascontiguousarray(xp.broadcast_to(samples.row[:, None], packed.shape)).ravel()
    return Samples(rows, packed.ravel(), xp.empty((0, len(rows)), np.int64))


def init_roots(
    backend: Backend, encoded: Encoded, params: TreeParams, sample: MemberSample
) -> Search:
    xp = backend.xp
    (n_trees, n_rows) = sample.weights.shape
    edges = xp.asarray(np.arange(n_trees + 1) * n_rows)
    counts = xp.zeros(n_trees, np.int64)
    backend.run_tiles(count_roots, n_trees, n_trees * n_rows, edges, sample.weights, counts)
    start = starts_of(np, backend.download(counts))
    samples = new_samples(backend, params, int(start[-1]))
    has_several = encoded.labels.ndim > 1
    labels = xp.zeros(n_rows, np.int32) if has_several else encoded.labels
    arguments = edges, sample.weights, labels, xp.array(start[:-1]), samples
    backend.run_tiles(pack_roots, n_trees, n_trees * n_rows, *arguments)
    if has_several:
        samples = for_each_target(xp, samples, encoded.labels)
        start *= params.n_targets
    batch = Batch(
        features=sample.subset.features(xp, sample.keys, params.shuffles),
        strides=xp.asarray(coprime_strides(sample.subset.size)),
        directions=encoded.directions,
        unaltered=xp.zeros((n_trees, 0), np.int64)
        if sample.unaltered is None
        else sample.unaltered,
        complete=xp.zeros((n_trees, 0), np.bool_) if sample.complete is None else sample.complete,
        guide_child=xp.zeros(0, np.int64) if sample.guide is None else sample.guide[0],
        guide_feature=xp.zeros(0, np.int32) if sample.guide is None else sample.guide[1],
        ranks=xp.zeros((n_trees, 0), np.int32),
        ranked_codes=xp.zeros(0, np.uint8),
        ranked_size=0,
        weight=xp.zeros(n_trees),
        risk=xp.zeros(n_trees),
    )
    roots = Roots(
        start=xp.asarray(start),
        key=xp.asarray(
            stream(sample.keys, NODE_STREAM) if sample.root_keys is None else sample.root_keys
        ),
        totals=xp.empty((n_trees, objective_of(params).n_columns(width_of(params))), np.int64),
        bounds=xp.empty((n_trees, 2 * params.n_targets)),
    )
    methods = encoded.methods
    is_plain = methods.n_by_bytes == len(methods.method) and not methods.is_detailed
    search = Search(
        encoded.codes, params, batch, roots, samples, encoded.target, methods.method, is_plain
    )
    if not encoded.ranked.n_levels:
        return search
    backend.sum_roots(search)
    fold_keys = xp.asarray(stream(sample.keys, FOLD_STREAM))
    return search._replace(batch=rank_levels(backend, search, encoded, fold_keys))
