"""Set a batch of members up as root nodes, and sum up the nodes of any layer."""

import math
from functools import cache
from typing import Any

import numpy as np

from ..data.table import Encoded
from ..kernels.backend import Backend, starts_of
from ..kernels.layout import Array, Batch, Layer, Samples, Search, TreeParams
from ..kernels.objectives.criteria import objective_of, width_of
from ..kernels.stages.nodes import count_roots, describe_nodes, pack_roots
from .members import FOLD_STREAM, NODE_STREAM, MemberSample, stream
from .ranking import rank_levels


@cache
def coprime_strides(count: int) -> Array:
    return np.flatnonzero(np.gcd(np.arange(1, count + 1), count) == 1) + 1


def n_values(params: TreeParams) -> int:
    return objective_of(params).n_values(width_of(params))


def new_layer(backend: Backend, params: TreeParams, start: Array, tree: Array, key: Array) -> Layer:
    xp = backend.xp
    objective = objective_of(params)
    totals = xp.zeros((len(tree), objective.n_columns(width_of(params))), np.int64)
    bounds = xp.full((len(tree) if objective.n_amounts else 1, 2 * params.n_targets), math.inf)
    bounds[:, 1::2] = -math.inf
    return Layer(start, tree, key, totals, bounds)


def new_samples(backend: Backend, params: TreeParams, count: int) -> Samples:
    xp = backend.xp
    n_amounts = objective_of(params).n_amounts
    amounts = xp.empty((n_amounts and n_amounts - 1 + params.n_targets, count), np.int64)
    return Samples(xp.empty(count, np.uint32), xp.empty(count, np.int64), amounts)


def sum_layer(backend: Backend, search: Search, depth: int) -> tuple[Array, Array]:
    """Fill in the layer's totals. Return the nodes' values, and the risks of those still open."""
    xp = backend.xp
    n_nodes = len(search.layer.tree)
    backend.sum_nodes(search)
    values = xp.empty((n_nodes, n_values(search.params)))
    risks = xp.empty(n_nodes)
    backend.run(describe_nodes, n_nodes, search, depth, values, risks)
    return values, risks


def for_each_target(xp: Any, samples: Samples, labels: Array) -> Samples:
    """Give each unlabelled sample a copy for each target, with its class there.

    Gini and entropy of all those classes together gain just what they gain target by target.
    """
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
        ranks=xp.zeros((n_trees, 0), np.int32),
        ranked_codes=xp.zeros(0, np.uint8),
        ranked_size=0,
        weight=xp.zeros(n_trees),
        risk=xp.zeros(n_trees),
    )
    roots = start, np.arange(n_trees), stream(sample.keys, NODE_STREAM)
    layer = new_layer(backend, params, *backend.upload(roots))
    search = Search(encoded.codes, params, batch, layer, samples, encoded.target)
    if not encoded.ranked.n_levels:
        return search
    summed = search._replace(layer=new_layer(backend, params, *layer[:3]))
    backend.sum_nodes(summed)
    fold_keys = xp.asarray(stream(sample.keys, FOLD_STREAM))
    return search._replace(batch=rank_levels(backend, summed, encoded, fold_keys))
