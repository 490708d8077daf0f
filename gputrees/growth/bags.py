"""Which rows each member of a fitted ensemble drew, and from what table."""

import hashlib
from collections.abc import Iterator
from dataclasses import astuple, dataclass, replace

import numpy as np

from ..data.sparse import dense
from ..data.table import Data
from ..device import to_host
from ..kernels.backend import Backend
from ..kernels.layout import Array
from .members import Sampling

MARKED_ROWS = 2048
MARKED_COLUMNS = 64


@dataclass(frozen=True)
class Bags:
    """The members of one fit. A warm start on other rows or weights adds another."""

    members: range
    sampling: Sampling
    fingerprint: str | None  # None in a model of the first release


def fingerprint(data: Data, n_rows: int) -> str:
    """Of evenly spaced cells in the first `n_rows`, in float32 so that either float will do."""
    rows = slice((n_rows - 1) % (step := -(-n_rows // MARKED_ROWS)), n_rows, step)
    columns = slice(None, None, -(-data.X.shape[1] // MARKED_COLUMNS))
    with np.errstate(over="ignore"):
        cells = np.column_stack([to_host(dense(data.X[rows, columns])), to_host(data.y[rows])])
        cells = np.where(np.isnan(cells), np.inf, cells).astype("<f4") + np.float32(0.0)
    return hashlib.sha256(cells.astype("<f4").tobytes()).hexdigest()[:16]


def marks_of(data: Data) -> tuple[int, str]:
    """As `Fitted.training`. They are worked out once for a table."""
    if not data.marks:
        data.marks.append((len(data.y), fingerprint(data, len(data.y))))
    return data.marks[0]


def with_bags(earlier: tuple[Bags, ...], new: Bags) -> tuple[Bags, ...]:
    """A warm start that draws as before only lengthens the last."""
    if not new.members:
        return earlier
    if earlier and earlier[-1].fingerprint == new.fingerprint and not new.sampling.training_sets:
        pairs = zip(astuple(earlier[-1].sampling), astuple(new.sampling), strict=True)
        if all(old is new_field or np.array_equal(old, new_field) for old, new_field in pairs):
            members = range(earlier[-1].members.start, new.members.stop)
            return *earlier[:-1], Bags(members, new.sampling, new.fingerprint)
    return *earlier, new


def sampling_of(all_bags: tuple[Bags, ...], member: int) -> Sampling:
    return next(bags.sampling for bags in all_bags if member in bags.members)


def begin_with(sets: tuple[Array, ...], kept: tuple[Bags, ...]) -> bool:
    """Whether the first training sets are those of the kept members."""
    return all(
        bags.sampling.training_sets and np.array_equal(bags.sampling.training_sets[n], sets[n])
        for bags in kept
        for n in bags.members
        if n < len(sets)
    )


def first_bags(all_bags: tuple[Bags, ...], n_members: int) -> tuple[Bags, ...]:
    kept = (bags for bags in all_bags if bags.members.start < n_members)
    return tuple(
        replace(bags, members=bags.members[: n_members - bags.members.start]) for bags in kept
    )


def were_drawn_from(all_bags: tuple[Bags, ...], data: Data) -> bool:
    """Whether every member's table is this one, or its first rows."""
    return all(
        bags.sampling.n_rows <= len(data.y)
        and bags.fingerprint in (None, fingerprint(data, bags.sampling.n_rows))
        for bags in all_bags
    )


def drawn_masks(
    backend: Backend, all_bags: tuple[Bags, ...], n_rows: int, chosen: range
) -> Iterator[tuple[range, Array]]:
    """For runs of those members: their numbers, and the (members, rows) mask of rows they drew."""
    step = max(1, backend.room() // (32 * n_rows))
    for bags in all_bags:
        end = min(bags.members.stop, chosen.stop)
        for first in range(max(bags.members.start, chosen.start), end, step):
            members = range(first, min(first + step, end))
            is_drawn = backend.xp.zeros((len(members), n_rows), np.bool_)
            is_drawn[:, : bags.sampling.n_rows] = bags.sampling.counts(backend, members) > 0
            yield members, is_drawn
