"""Class weights for trees that make statistical tests, to which they are not observations."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..data.weights import balancing_factors, to_fixed, unit_for
from ..device import array_module, to_host
from ..kernels.backend import starts_of
from ..kernels.cpu.backend import CpuBackend
from ..kernels.layout import CHI2, TSCHUPROW, WEIGHT, Array, Sums, TreeParams, Trees
from ..kernels.objectives.stored import find_log_p
from ..kernels.splitters.choices import splitter_of
from ..model.draft import repack, unpack
from .members import MemberSample

Grow = Callable[[TreeParams, MemberSample], Trees]  # unpruned, on the host


def retested(trees: Trees, factors: Array, params: TreeParams) -> Trees:
    """Test each split on the real counts, and make a leaf of one that fails."""
    draft = unpack(trees)
    counts = np.rint(draft.values / factors[draft.tree] / params.unit).astype(np.int64)
    cells = np.concatenate([np.zeros((WEIGHT, len(counts)), np.int64), counts.T])
    sums = Sums(starts_of(np, cells.ravel()), len(counts), len(cells))
    splits = draft.splits
    arguments = params, draft.child, splits.n_branches, sums, splits.log_p
    CpuBackend().run(find_log_p, len(counts), *arguments)
    return repack(draft, trees, ~(splits.log_p > math.log(params.alpha_split)))


@dataclass(frozen=True)
class ClassWeights:
    factors: Array  # (classes,) on the host, or None
    balances: bool  # each tree first gives its classes equal weight

    def by_tree(self, sample: MemberSample, labels: Array, n_classes: int) -> Array:
        """(trees, classes), on the host."""
        factors = np.ones((len(sample.keys), n_classes))
        if self.balances:
            factors = to_host(balancing_factors(sample.weights, labels, n_classes))
        return factors if self.factors is None else factors * self.factors

    def grow(
        self, grow: Grow, labels: Array, total: float, params: TreeParams, sample: MemberSample
    ) -> Trees:
        """Where the test chooses the splits, class weights change only the nodes' values."""
        factors = self.by_tree(sample, labels, params.n_classes)
        if params.statistic in (CHI2, TSCHUPROW) or splitter_of(params).groups_numbers:
            trees = grow(params, sample)
            by_node = np.repeat(factors, np.diff(trees.node_start), axis=0)
            return trees._replace(values=trees.values * by_node)
        # Balancing keeps a tree's total, so the unit does not depend on the batch.
        unit = unit_for(total * (1.0 if self.factors is None else float(self.factors.max())), False)
        by_row = array_module(labels).asarray(factors * params.unit)[:, labels]
        weighted = sample._replace(weights=to_fixed(sample.weights * by_row, unit))
        return retested(
            grow(params._replace(unit=unit, alpha_split=1.0), weighted), factors, params
        )
