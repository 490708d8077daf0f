"""The order in which a node tries its features, and how each is searched."""

from typing import Any

import numpy as np

from ..common.randomness import below
from ..layout import NOMINAL, Array, Batch, Search, TreeParams
from ..splitters.interface import splitter


def draw_walk(strides: Array, key: Any, n_features: int) -> tuple[int, int]:
    """Where a node starts in its tree's shuffled features, and the stride that visits them all."""
    return below(key, n_features), strides[below(key << np.uint64(32), len(strides))]


def feature_walk(params: TreeParams, batch: Batch, key: Any) -> tuple[int, int]:
    if not params.shuffles:
        return 0, 1
    return draw_walk(batch.strides, key, batch.features.shape[1])


def feature_at(search: Search, node: Any, slot: int) -> Any:
    start, stride = feature_walk(search.params, search.batch, node.key)
    features = search.batch.features
    place = (start + slot * stride) % features.shape[1] if search.params.shuffles else slot
    return np.int64(features[np.uint32(node.tree), np.uint32(place)])


def is_tried(search: Search, node: Any, feature: int) -> bool:
    """A tree that is grown again tries only the feature that it chose before."""
    guide = search.batch.guide_feature
    return len(guide) == 0 or guide[node.guide] == feature


def groups_levels(params: TreeParams, kind: Array, groups_numbers: bool) -> Array:
    """Whether features of this kind are split by grouping their codes, not by a cut."""
    return (kind == NOMINAL) & (not params.ranks_levels) | groups_numbers


def is_grouped(search: Search, feature: int) -> bool:
    return groups_levels(search.params, search.codes.kind[feature], splitter.groups_numbers)
