"""What a node step asks of a rule for missing values."""

from collections.abc import Callable
from dataclasses import dataclass

from ..runtime.binding import Slot


@dataclass(frozen=True, eq=False)
class MissingRule:
    """A sample is *undecided* if a split's own feature cannot route it."""

    fallback: Callable[..., int]  # as `learned.fallback`
    prepare: Callable[..., None]  # once the split has routed all it can, as `surrogates.prepare`
    search: Callable[..., None]  # then for each feature, as `surrogates.search_surrogate`
    complete: Callable[..., None]  # and then once, as `surrogates.complete`
    route: Callable[..., int]  # an undecided sample to a branch, to STOP, or to SPREAD
    sets_aside: bool = False  # missing values play no part in a split's score
    spreads: bool = False  # an undecided sample goes down all branches
    has_surrogates: bool = False


missing: MissingRule = Slot("missing")  # type: ignore[assignment]
