"""Make trees monotone. Their splits already go the right way; this bounds what lies below each."""

import numpy as np

from ..kernels.layout import Array, Trees
from ..kernels.objectives.mean import MEAN
from ..model.draft import layers_of, unpack


def clip_values(trees: Trees, directions: Array, classifies: bool) -> Trees:
    """On the host. As in scikit-learn, the two sides of a split meet at the mean of their values.

    For two classes the value is the share of class number 1.
    """
    draft = unpack(trees)
    values = draft.values
    weights = values.sum(axis=1)
    estimate = values[:, 1] / weights if classifies else values[:, MEAN].copy()
    least, greatest = np.full(len(estimate), -np.inf), np.full(len(estimate), np.inf)
    for layer in layers_of(draft):
        nodes = layer[draft.splits.n_branches[layer] > 0]
        children = draft.child[nodes] + np.arange(2)[:, None]
        least[children], greatest[children] = least[nodes], greatest[nodes]
        estimate[children] = np.clip(estimate[children], least[nodes], greatest[nodes])
        direction = directions[draft.splits.feature[nodes]] * np.isfinite(
            draft.splits.threshold[nodes]
        )
        lower, upper = np.where(direction > 0, children, children[::-1])[:, direction != 0]
        middle = estimate[lower] / 2 + estimate[upper] / 2
        greatest[lower] = least[upper] = middle
        estimate[lower], estimate[upper] = (
            np.minimum(estimate[lower], middle),
            np.maximum(estimate[upper], middle),
        )
    if not classifies:
        values[:, MEAN] = estimate
        return trees._replace(values=values)
    is_clipped = (least > -np.inf) | (greatest < np.inf)
    clipped = np.stack([weights - estimate * weights, estimate * weights], axis=1)
    return trees._replace(values=np.where(is_clipped[:, None], clipped, values))
