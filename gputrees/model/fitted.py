"""A fitted model's members, with what is needed to read them and to count their votes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..alerts import warn
from ..data.columns import plain_level
from ..data.doubts import nearest_level
from ..data.feature import Strangers
from ..data.schema import Schema
from ..data.source import Source
from ..data.targets import Classes
from ..device import array_module, beside, move_to, to_host
from ..kernels.backend import Backend
from ..kernels.layout import GINI, MIDPOINT, Array
from ..kernels.rules.voting import MEAN, SHARES, WINNER
from .committee import Committee
from .forest import Forest
from .voting import Ballot, count_votes

MOST_UNKNOWN_SHARE = 0.1


class Query(NamedTuple):
    """Rows to vote on: as our trees read them, and as the user gave them."""

    X: Array
    source: Source

    def parts(self, n_rows: int) -> list["Query"]:
        if len(self.X) <= n_rows:
            return [self]
        spans = (slice(first, first + n_rows) for first in range(0, len(self.X), n_rows))
        return [Query(self.X[rows], self.source.rows(rows)) for rows in spans]


@dataclass(frozen=True)
class Fitted:
    schema: Schema
    classes: Classes | None  # None for regression
    members: Forest | Committee
    criterion: int = GINI
    placement: int = MIDPOINT
    is_hard: bool = False  # each member votes for one class
    says: Array = None  # boosting's weight for each member

    @property
    def forest(self) -> Forest:
        if isinstance(self.members, Committee):
            raise ValueError(
                f"This needs an ensemble of gputrees trees, but its members are "
                f"{type(self.members.members[0]).__name__}. Use a gputrees tree as the estimator; "
                "to keep this model, pickle it."
            )
        return self.members

    @property
    def width(self) -> int:
        return len(self.classes) if self.classes else 1

    def all_says(self) -> Array:
        return np.ones(len(self.members)) if self.says is None else self.says

    def importances(self) -> Array:
        if isinstance(self.members, Committee):
            return self.members.importances(len(self.schema.features), self.all_says())
        return self.members.importances(self.criterion, self.all_says())

    def doubt_strangers(self, index: int, strangers: Strangers) -> None:
        """Warn if many rows have an unknown level in a column that the trees ask about."""
        feature, is_unknown = self.schema.features[index], strangers.is_unknown
        count = int(is_unknown.sum())
        if count <= MOST_UNKNOWN_SHARE * len(is_unknown) or not feature.levels:
            return
        if isinstance(self.members, Forest) and index in self.members.used_features:
            codes = to_host(strangers.column.codes[is_unknown])
            level = plain_level(strangers.column.levels[np.bincount(codes).argmax()])
            warn(
                f"In column {feature.name!r}, {count:,} of {len(is_unknown):,} rows have a level "
                f"that the model does not know, such as {level!r}, and count as missing. The "
                f"nearest known level is {nearest_level(level, feature.levels)!r}."
            )

    def no_votes(self, X: Array) -> Array:
        return array_module(X).zeros((len(X), self.width))

    def add_votes(
        self, backend: Backend, query: Query, numbers: range, votes: Array, abstains: Array = None
    ) -> Array:
        """Add those members' votes to `votes`, in place. `abstains` is (members, rows) bool."""
        says = self.all_says()
        if isinstance(self.members, Forest):
            voting = MEAN if self.classes is None else WINNER if self.is_hard else SHARES
            own_says = backend.xp.asarray(says) if self.is_hard else backend.xp.empty(0)
            ballot = Ballot(self.members.on(backend), voting, own_says, self.members.spreads)
            return count_votes(backend, ballot, query.X, numbers, votes, abstains)
        for place, number in enumerate(numbers if len(votes) else ()):
            own = self.members.votes_of(number, query.source, self.classes, not self.is_hard)
            if abstains is not None:
                own[to_host(abstains[place])] = 0.0
            with beside(votes):
                votes += move_to(array_module(votes), own * says[number] if self.is_hard else own)
        return votes
