"""What a long fit asks of its checkpoint."""

from collections.abc import Callable, Iterable
from typing import Any, Self

from ..device import to_host
from ..kernels.backend import map_arrays
from ..kernels.layout import Trees
from ..model.forest import concatenate, named_arrays

State = dict[str, Any]  # plain values, and arrays on the host


class Keeper:
    """This one keeps nothing. `storage/checkpoints.py` has the one that does."""

    is_keeping = False

    def __init__(self, seed: int) -> None:
        self.seed = seed  # an earlier fit's, if this one resumes it
        self.saved: State = {}  # where that one stopped

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        return None

    def reach(self, describe: Callable[[], State]) -> None:
        """The fit can resume from here. `describe` may be called at any later time."""


def trees_state(parts: Iterable[Trees]) -> State:
    return named_arrays(concatenate(map_arrays(to_host, part) for part in parts).trees)
