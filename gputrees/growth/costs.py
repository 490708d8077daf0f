"""CART's priors and misclassification costs, as rpart has them."""

from dataclasses import dataclass

import numpy as np

from ..data.weights import to_fixed, unit_for
from ..device import array_module
from ..kernels.layout import Array, TreeParams, Trees
from .class_weights import Grow
from .members import MemberSample


@dataclass(frozen=True)
class Priors:
    """Splits see the priors times each class's costs (Breiman et al., 1984, section 4.4), nodes'
    values the priors alone, and surrogates the rows' own weights."""

    factors: Array  # (classes,) on the host, which turn the classes' shares into the priors
    costs: Array  # (true class, predicted class)

    def grow(
        self, grow: Grow, labels: Array, total: float, params: TreeParams, sample: MemberSample
    ) -> Trees:
        altered = self.factors * self.costs.sum(axis=1)
        altered /= altered.max()
        unit = unit_for(total, False)
        by_row = array_module(labels).asarray(altered * params.unit)[labels]
        weighted = sample._replace(
            weights=to_fixed(sample.weights * by_row, unit), unaltered=sample.weights
        )
        trees = grow(params._replace(unit=unit, min_risk_share=0.0), weighted)
        counts = np.rint(trees.values / altered / params.unit) * params.unit
        return trees._replace(values=counts * self.factors)
