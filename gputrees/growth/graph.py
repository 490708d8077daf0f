"""Grow a decision graph: split a layer of nodes, then merge the most alike until few are left."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy
from scipy.stats import chi2

from ..data.table import Data
from ..kernels.backend import Backend
from ..kernels.layout import Array, TreeParams
from ..model.forest import Forest, join_trees
from ..model.voting import find_leaves
from .config import FitConfig
from .engine import grow_unpruned, values_type
from .fitting import encode_data
from .members import Sampling, plan_members

MIN_PROGRESS = 1e-9  # of the root's loss


@dataclass
class Group:
    """A node that has not been split."""

    edges: list[tuple[int, int]]  # the splits and branches that lead to it
    counts: Array  # class weights
    is_member: Array  # (rows,) bool, on the device


def loss_of(counts: Array) -> float:
    """Weight times entropy, in nats."""
    return float(xlogy(counts.sum(), counts.sum()) - xlogy(counts, counts).sum())


def pair_losses(counts: Array, others: Array) -> Array:
    """`loss_of` their sums, along the last axis."""
    both = counts + others
    return xlogy(both.sum(axis=-1), both.sum(axis=-1)) - xlogy(both, both).sum(axis=-1)


def merged(groups: list[Group], max_width: int) -> list[Group]:
    """Merge the pair that loses the least information, the first on a tie, while there are many."""
    left = dict(enumerate(groups))
    counts = np.array([group.counts for group in groups])
    doubled = pair_losses(counts, counts)
    losses = np.full((len(groups), len(groups)), np.inf)  # of each group and a later one

    def weigh(number: int) -> None:
        others = np.array([other for other in left if other != number], np.int64)
        found = pair_losses(counts[number], counts[others])
        found -= (doubled[number] + doubled[others]) / 2
        losses[np.minimum(number, others), np.maximum(number, others)] = found

    for number in left if len(left) > max_width else ():
        weigh(number)
    while len(left) > max_width:
        kept, gone = divmod(int(losses.argmin()), len(groups))
        a, b = left[kept], left.pop(gone)
        left[kept] = Group(a.edges + b.edges, a.counts + b.counts, a.is_member | b.is_member)
        counts[kept] = left[kept].counts
        doubled[kept] = pair_losses(counts[kept], counts[kept])
        losses[gone] = losses[:, gone] = np.inf
        weigh(kept)
    return list(left.values())


class GraphGrower:
    def __init__(self, backend: Backend, data: Data, config: FitConfig) -> None:
        n_rows, n_features = data.X.shape
        self.backend = backend
        self.encoded = encode_data(backend, data, config, 0)
        self.members = plan_members(
            range(1), Sampling(0, n_rows), data.weights, config.subset(n_features)
        )
        self.sample = self.members.draw(backend, range(1), self.encoded.labels)
        self.params: TreeParams = config.params._replace(unit=self.members.unit)
        self.row_weight = data.total_weight / data.n_used
        self.n_varying = int((self.encoded.codes.n_values > self.encoded.complete).sum())

    def stumps(self, groups: list[Group], max_depth: int) -> Forest:
        """A tree for each group, by the engine's own search."""
        masks = self.backend.xp.stack([group.is_member for group in groups])
        sample = self.sample._replace(
            keys=self.sample.keys.repeat(len(groups)), weights=self.sample.weights * masks
        )
        params = self.params._replace(max_depth=max_depth)
        dtype = values_type(params, self.members)
        return join_trees([grow_unpruned(self.backend, self.encoded, params, sample, dtype)])

    def beats_chance(self, values: Array) -> bool:
        """Whether a stump's G statistic exceeds what the best of so many idle columns has."""
        if len(values) == 1:
            return False
        gain = loss_of(values[0]) - loss_of(values[1]) - loss_of(values[2])
        freedom = np.count_nonzero(values[0]) - 1
        return 2 * gain / self.row_weight > chi2.isf(1 / (1 + self.n_varying), freedom)


def grow_graph(
    backend: Backend, data: Data, config: FitConfig, max_width: int
) -> tuple[Forest, Array]:
    """A stump or a lone leaf for each node, and the (nodes, 2) nodes that their branches lead to.

    Nodes are numbered so that every edge leads to a later one. A leaf's links are -1.
    """
    grower = GraphGrower(backend, data, config)
    groups = [Group([], np.zeros(0), backend.xp.ones(len(data.y), np.bool_))]
    splits: list[tuple[Forest, list[tuple[int, int]]]] = []  # with the edges that lead to each
    loss = math.inf
    for _ in range(config.params.max_depth):
        backend.check_stop()
        stumps = grower.stumps(groups, 1)
        leaves = find_leaves(backend, stumps, data.X)
        new_splits = list(splits)
        pool = []
        for number, group in enumerate(groups):
            stump = stumps.part(number, number + 1)
            values = stump.trees.values.astype(np.float64)
            if not grower.beats_chance(values):
                pool.append(Group(group.edges, values[0], group.is_member))
                continue
            for side in range(2):
                is_member = group.is_member & backend.xp.asarray(leaves[:, number] == 1 + side)
                pool.append(Group([(len(new_splits), side)], values[1 + side], is_member))
            new_splits.append((stump, group.edges))
        pool = merged(pool, max_width)
        new_loss = math.fsum(loss_of(group.counts) for group in pool)
        if new_loss >= loss * (1 - MIN_PROGRESS):
            break
        groups, splits, loss = pool, new_splits, new_loss
    leaves = grower.stumps(groups, 0)
    nodes = splits + [
        (leaves.part(place, place + 1), group.edges) for place, group in enumerate(groups)
    ]
    return linked(nodes)


def linked(nodes: list[tuple[Forest, list[tuple[int, int]]]]) -> tuple[Forest, Array]:
    """A split whose branches were merged again is passed over."""
    links = np.full((len(nodes), 2), -1)
    onward = np.arange(len(nodes))  # the node that stands for each
    for number in reversed(range(len(nodes))):
        if links[number, 0] == links[number, 1] >= 0:
            onward[number] = links[number, 0]
        for split, side in nodes[number][1]:
            links[split, side] = onward[number]
    kept = np.flatnonzero(onward == np.arange(len(nodes)))
    forest = join_trees(nodes[number][0].trees for number in kept)
    return forest, np.where(links[kept] >= 0, np.searchsorted(kept, links[kept]), -1)
