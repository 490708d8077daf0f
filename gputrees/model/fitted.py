"""A fitted model's members, with what is needed to read them and to count their votes."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..alerts import warn
from ..data.columns import plain_level
from ..data.doubts import nearest_level
from ..data.feature import Feature, UnknownLevels
from ..data.schema import Schema
from ..data.several import Targets, class_starts
from ..data.source import Source
from ..data.stored import StoredRows
from ..data.targets import Classes
from ..device import array_module, beside, move_to, to_host
from ..kernels.backend import Backend
from ..kernels.layout import MIDPOINT, Array, TreeParams
from ..kernels.objectives.criteria import objective_of, with_criterion
from ..kernels.objectives.interface import Objective
from ..kernels.prediction import voting
from .combiners import MEAN, Combiner
from .committee import Committee
from .forest import Forest, concatenate
from .landmarks import Landmarks
from .residents import LeafTargets
from .serving import Server
from .voting import Voters, count_votes, find_leaves

MAX_UNKNOWN_SHARE = 0.1


class Query(NamedTuple):
    """Rows to vote on: as our trees read them, and as the user gave them."""

    X: Array
    source: Source
    offset: Array = None  # (rows, outputs), on which gradient boosting's scores build

    def rows(self, rows: slice) -> "Query":
        offset = None if self.offset is None else self.offset[rows]
        return Query(self.X[rows], self.source.rows(rows), offset)

    def parts(self, n_rows: int) -> list["Query"]:
        if len(self.X) <= n_rows or isinstance(self.X, StoredRows):
            return [self]
        return [self.rows(slice(first, first + n_rows)) for first in range(0, len(self.X), n_rows)]


@dataclass(frozen=True)
class Fitted:
    schema: Schema
    classes: Classes | None  # None for regression
    members: Forest | Committee
    criterion: str = "gini"
    placement: int = MIDPOINT
    combiner: Combiner = MEAN
    node_rows: Array = None  # (nodes,) float64, of a lone tree
    leaf_targets: LeafTargets | None = None  # of a quantile forest
    targets: Targets = ()  # if there are several; `classes` then numbers those of all
    links: Array = None  # of a decision graph: see `model/graph.py`
    has_offset: bool = False  # it was fitted with one, and so predicts only with one
    roles: dict[str, str] = field(default_factory=dict)  # the command line's other columns, by flag
    training: tuple[int, str] | None = None  # the count of its last table's rows, and a fingerprint
    landmarks: Landmarks | None = None  # of a lone tree
    unpruned: tuple[Forest, Array] | None = None  # CART's largest tree, and its `node_rows`

    @property
    def objective(self) -> Objective:
        return objective_of(self.params)

    @property
    def params(self) -> TreeParams:
        """As much of one as chooses the objective."""
        return with_criterion(TreeParams(n_targets=len(self.targets) or 1), self.criterion)

    @cached_property
    def split_schema(self) -> Schema:
        """The columns, and after them the weighted sums, each named by its terms."""
        if isinstance(self.members, Committee) or not len(self.members.trees.sums.term_weight):
            return self.schema
        features = list(self.schema.features)
        gaps = set(self.schema.gaps or ())
        for terms in map(self.terms_of, range(len(features), len(self.members.trees.kind))):
            text = self.schema.names[terms[0][0]]
            for index, weight in terms[1:]:
                text += (
                    f" {'+' if weight > 0 else '-'} {abs(weight)!r} * {self.schema.names[index]}"
                )
            if any(index in gaps for index, _ in terms):
                gaps.add(len(features))
            features.append(Feature(text))
        known = None if self.schema.gaps is None else frozenset(gaps)
        return replace(self.schema, features=tuple(features), gaps=known)

    def terms_of(self, index: int) -> list[tuple[int, float]]:
        """The columns and weights of the sum that has that place in `split_schema`."""
        number = index - len(self.schema.features)
        features, weights = (terms[number].tolist() for terms in self.forest.trees.sums)
        return [term for term in zip(features, weights, strict=True) if term[0] >= 0]

    def of_one_target(self, user: str) -> "Fitted":
        if self.targets:
            raise ValueError(
                f"{user} takes a model of one target, but this has {len(self.targets)}. "
                "Choose one, as with model.for_target(0)."
            )
        return self

    def as_members(self) -> "Fitted":
        """As its trees read one by one. Gradient boosting's give steps, and know no classes."""
        return replace(self, classes=None, has_offset=False) if self.combiner.adds_steps else self

    def before_pruning(self) -> "Fitted":
        members, rows = self.unpruned or (self.members, self.node_rows)
        return replace(self, members=members, node_rows=rows, unpruned=None)

    def for_target(self, place: int) -> "Fitted":
        """The same trees, with the values of only one of their targets."""
        trees = self.forest.trees
        first, end = class_starts(self.targets)[place : place + 2]
        values = trees.values[:, slice(first, end) if self.classes else [0, 1 + place, -1]]
        forest = Forest(trees._replace(values=np.ascontiguousarray(values)))
        return replace(self, classes=self.targets[place], members=forest, targets=())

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
        return len(self.classes) if self.classes else len(self.targets) or 1

    def first(self, n_members: int) -> "Fitted":
        """A copy with only so many members."""
        members = self.members
        if isinstance(members, Committee):
            members = Committee(members.members[:n_members], members.features[:n_members])
        else:
            members = concatenate([members.part(0, n_members).trees])
        targets = self.leaf_targets and self.leaf_targets.first(n_members)
        return replace(
            self, members=members, combiner=self.combiner.first(n_members), leaf_targets=targets
        )

    def importances(self) -> Array:
        weights = self.combiner.all_weights(len(self.members))
        if isinstance(self.members, Committee):
            return self.members.importances(len(self.schema.features), weights)
        return self.members.importances(self.params, None if self.combiner.adds_steps else weights)

    def doubt_unknown(self, index: int, unknown: UnknownLevels) -> None:
        """Warn if many rows have an unknown level in a column that the trees ask about."""
        feature = self.schema.features[index]
        is_unknown = unknown.is_unknown
        count = int(is_unknown.sum())
        if count <= MAX_UNKNOWN_SHARE * len(is_unknown) or not feature.levels:
            return
        if isinstance(self.members, Forest) and index in self.members.used_features:
            codes = to_host(unknown.column.codes[is_unknown])
            level = plain_level(unknown.column.levels[np.bincount(codes).argmax()])
            warn(
                f"In column {feature.name!r}, {count:,} of {len(is_unknown):,} rows have a level "
                f"that the model does not know, such as {level!r}, and count as missing. The "
                f"nearest known level is {nearest_level(level, feature.levels)!r}."
            )

    @cached_property
    def voters(self) -> Voters:
        picks_winner = self.combiner.picks_winner
        kind = voting.WINNER if picks_winner else voting.SHARES if self.classes else voting.MEAN
        kind = voting.STEP if self.combiner.adds_steps else kind
        weights = self.combiner.all_weights(len(self.members)) if picks_winner else np.empty(0)
        n_levels = np.array([len(feature.levels) for feature in self.schema.features])
        return Voters(self.forest, kind, weights, n_levels)

    @cached_property
    def server(self) -> Server | None:
        """None for a model that has no quick way with a few rows."""
        is_plain = isinstance(self.members, Forest) and not self.members.spreads
        if not is_plain or self.links is not None or self.has_offset or self.combiner.takes_median:
            return None
        return Server(self.schema, self.voters, self.combiner, self.width)

    def __getstate__(self) -> dict[str, Any]:
        return {own.name: getattr(self, own.name) for own in fields(self)}

    def no_votes(self, X: Array) -> Array:
        return array_module(X).zeros((len(X), self.width))

    def add_votes(
        self, backend: Backend, query: Query, numbers: range, votes: Array, abstains: Array = None
    ) -> Array:
        """Add those members' votes to `votes`, in place. `abstains` is (members, rows) bool."""
        picks_winner = self.combiner.picks_winner
        if isinstance(self.members, Forest):
            return count_votes(backend, self.voters, query.X, numbers, votes, abstains)
        for place, number in enumerate(numbers if len(votes) else ()):
            answers = self.members.votes_of(number, query.source, self.classes, not picks_winner)
            member_votes = self.combiner.vote(answers, number)
            if abstains is not None:
                member_votes[to_host(abstains[place])] = 0.0
            with beside(votes):
                votes += move_to(array_module(votes), member_votes)
        return votes

    def member_answers(self, backend: Backend, query: Query) -> Array:
        """(rows, members, classes or 1): each member's own shares, vote or estimate."""
        xp = array_module(query.X)
        if isinstance(self.members, Committee) or self.members.spreads:
            numbers = range(len(self.members))
            with beside(query.X):
                votes = xp.zeros((len(numbers), len(query.X), self.width))
            for number in numbers:
                self.add_votes(backend, query, numbers[number : number + 1], votes[number])
            return votes.transpose(1, 0, 2)
        trees = self.members.trees
        leaves = find_leaves(backend, self.members, query.X)
        with beside(leaves):
            places = (leaves + xp.asarray(trees.node_start[:-1])).ravel()
            answers = self.objective.answers(trees.values[to_host(places)])
            answers = answers.reshape(*leaves.shape, self.width)
            return xp.asarray(self.combiner.vote(answers, np.arange(len(self.members))[:, None]))

    def gather(self, backend: Backend, query: Query, step: int) -> Iterator[tuple[int, Array]]:
        """After every `step` members: their number, and what the combiner takes of them."""
        ends = range(step, len(self.members) + 1, step)
        if self.combiner.takes_median:
            with backend:
                estimates = self.member_answers(backend, query)[:, :, 0]
            yield from ((end, estimates[:, :end]) for end in ends)
            return
        votes = self.no_votes(query.X)
        if query.offset is not None:
            with beside(votes):
                votes[:, -self.combiner.round_size :] = move_to(array_module(votes), query.offset)
        elif self.has_offset:
            raise ValueError(
                "This model was fitted with an offset, so it needs one to predict. Pass each "
                "row's as offset=, or offset=0 for the score without it."
            )
        for end in ends:
            with backend:
                self.add_votes(backend, query, range(end - step, end), votes)
            yield end, votes

    def stages(self, backend: Backend, query: Query, step: int) -> Iterator[Array]:
        """The (rows, classes or 1) prediction after every `step` members, in the order of ties."""
        for end, gathered in self.gather(backend, query, step):
            with beside(gathered):
                combined = self.combiner.first(end).combine(backend, gathered, end)
            yield combined
