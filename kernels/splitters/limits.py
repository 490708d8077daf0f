"""What every search for cuts obeys: size limits, the sides of missing values, and ties.

Candidates come in this order: by feature as tried, then by cut, with missing values first on the
right and then on the left. Among equal scores the first wins.
"""

from typing import Any, NamedTuple

from ..layout import TreeParams


class Limits(NamedTuple):
    """The least that a branch may hold."""

    rows: float
    weight: float  # in fixed point


def min_weight_of(params: TreeParams, tree_weight: float) -> float:
    return max(1.0, max(params.min_weight_leaf, params.min_share_leaf * tree_weight) / params.unit)


def both_reach(left: Any, right: Any, least: Any) -> bool:
    return (left >= least) & (right >= least)


def candidate_of(place: Any, missing_left: Any) -> Any:
    """The number of a cut at that place, in the order of ties."""
    return place << 1 | missing_left


def place_of(candidate: Any) -> Any:
    return candidate >> 1


def sends_missing_left(candidate: Any) -> Any:
    return candidate & 1


def displaces(score: Any, best: Any) -> bool:
    """Whether a later candidate takes the place of the best so far."""
    return score > best
