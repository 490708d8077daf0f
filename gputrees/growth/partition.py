"""Make the next layer from a layer's splits."""

from typing import NamedTuple

import numpy as np

from ..kernels.backend import Backend, starts_of
from ..kernels.layout import FRACTIONS, STOP, Array, Lookups, Search, Splits
from ..kernels.stages.partition import (
    Routes,
    move_samples,
    name_children,
    route_samples,
    weigh_branches,
)
from .roots import new_layer, new_samples


class Children(NamedTuple):
    first: Array  # (nodes + 1,) int64, of each node
    total: int


def route(
    backend: Backend, search: Search, splits: Splits, lookups: Lookups, children: Children
) -> Routes:
    xp = backend.xp
    n_samples = len(search.samples.row)
    branches = xp.full(n_samples, STOP, np.int32)
    routes = Routes(children.first, branches, xp.zeros(children.total, np.int64))
    backend.run_tiles(
        route_samples, len(splits.feature), n_samples, search, splits, lookups, routes
    )
    return routes


def next_layer(
    backend: Backend, search: Search, splits: Splits, lookups: Lookups, children: Children
) -> Search:
    xp = backend.xp
    params = search.params
    layer = search.layer
    size = len(layer.tree), len(search.samples.row)
    routes = route(backend, search, splits, lookups, children)
    counts = routes.counts
    parents, tree, key = (
        xp.empty(children.total, kind) for kind in (np.int64, np.int64, np.uint64)
    )
    backend.run(name_children, children.total, layer, children.first, parents, tree, key)
    shares = xp.zeros(0)
    if params.missing == FRACTIONS:
        known = xp.zeros(children.total, np.int64)
        n_spread = xp.zeros(size[0], np.int64)
        backend.run_tiles(weigh_branches, *size, search, routes, known, n_spread)
        shares = known / xp.diff(starts_of(xp, known)[children.first])[parents]
        counts += n_spread[parents] * (known > 0)
    start = starts_of(xp, counts)
    moved = new_samples(backend, params, int(start[-1]))
    arguments = search, routes, shares, start[:-1].copy(), moved
    backend.run_tiles(move_samples, *size, *arguments)
    return search._replace(layer=new_layer(backend, params, start, tree, key), samples=moved)
