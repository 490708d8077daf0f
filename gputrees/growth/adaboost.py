"""The rounds of AdaBoost. Weights stay on the device, and every sum of them is exact."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Context, Decimal
from functools import partial
from itertools import count, islice
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..alerts import warn
from ..data.table import Data
from ..data.weights import exact_sum
from ..device import to_host
from ..kernels.backend import Backend
from ..kernels.layout import Array
from ..kernels.objectives.criteria import objective_of
from ..kernels.prediction.exponentials import exponentiate
from ..model.committee import Committee, answers_of
from ..model.fitted import Fitted, Query
from ..model.forest import Forest, from_named_arrays, join_trees
from ..model.voting import find_leaves
from .config import FitConfig
from .engine import grow, grow_cross_fitted
from .fitting import encode_data, fitted_trees
from .foreign import fit_foreign
from .keeper import Keeper, State, trees_state
from .members import Members

MIN_WEIGHT = float(np.finfo(np.float64).eps)  # of a total of 1
MAX_RETRIES = 10
AT_CHANCE = 1e-12  # an error this close to chance is chance, but for rounding


FitMember = Callable[[Members], tuple[Any, Array]]
Assemble = Callable[[list[Any]], Fitted]


class WeightedMember(NamedTuple):
    member: Any
    weight: float
    error: float
    after: tuple[int, Array] | None = None  # the next attempt and its row weights, if there is one


class RowLoss(Protocol):
    @property
    def chance(self) -> float:
        """The error at which a member is of no use."""

    def losses(self, backend: Backend, answers: Array, y: Array, is_used: Array) -> Array:
        """Each row's, from 0 to 1."""


def portable_log(x: float) -> float:
    """Correctly rounded, where each platform's own logarithm has its own last bit."""
    return float(Decimal(x).ln(Context(prec=30)))


def exponentials(backend: Backend, values: Array) -> Array:
    backend.run(exponentiate, len(values), values, work=4 * len(values))
    return values


@dataclass(frozen=True)
class ClassLoss:
    """AdaBoost.M1 (Freund and Schapire, 1997), or SAMME (Zhu et al., 2009)."""

    chance: float

    def losses(self, backend: Backend, answers: Array, y: Array, is_used: Array) -> Array:
        return (answers != y).astype(np.float64)


@dataclass(frozen=True)
class RegressionLoss:
    """AdaBoost.R2 (Drucker, 1997)."""

    loss: str
    chance = 0.5

    def losses(self, backend: Backend, answers: Array, y: Array, is_used: Array) -> Array:
        misses = abs(answers - y) * is_used
        misses /= float(misses.max()) or 1.0
        if self.loss == "exponential":
            return 1.0 - exponentials(backend, -misses)
        return misses * misses if self.loss == "square" else misses


def tree_fitter(
    backend: Backend, config: FitConfig, data: Data, seed: int
) -> tuple[FitMember, Assemble]:
    """The table is encoded once, for all rounds. A row's answer is that of its leaf."""
    xp = backend.xp
    encoded = encode_data(backend, data, config, seed)

    def fit_member(members: Members) -> tuple[Any, Array]:
        if encoded.ranked.n_levels:  # a row placed by its own target would flatter the member
            grown, leaves = grow_cross_fitted(backend, encoded, config.params, members)
            forest = join_trees([grown])
        else:
            forest = join_trees(grow(backend, encoded, config, members))
            if forest.spreads:
                fitted, query = fitted_trees(data, config, forest), Query(data.X, data.source)
                votes = fitted.add_votes(backend, query, range(1), fitted.no_votes(data.X))
                return forest.trees, xp.asarray(votes).argmax(axis=1)
            leaves = xp.asarray(find_leaves(backend, forest, data.X))[:, 0]
        answers = objective_of(config.params).predictions(forest.trees.values)
        return forest.trees, xp.asarray(answers)[leaves]

    return fit_member, lambda parts: fitted_trees(data, config, join_trees(parts))


def foreign_fitter(backend: Backend, template: Any, data: Data) -> tuple[FitMember, Assemble]:
    def fit_member(members: Members) -> tuple[Any, Array]:
        member, features = fit_foreign(backend, template, data, members, members.numbers[0], False)
        return (member, features), backend.xp.asarray(
            answers_of(member, data.source.native(), data.classes)
        )

    return fit_member, lambda parts: Fitted(
        data.schema, data.classes, Committee(*zip(*parts, strict=True))
    )


class AdaBoostRule(NamedTuple):
    loss: RowLoss
    learning_rate: float
    retries: bool  # a member that is no better than chance


def rounds_state(rounds: list[WeightedMember], after: tuple[int, Array]) -> State:
    members, weights, errors, _ = zip(*rounds, strict=True)
    notes = {"weights": np.hstack(weights), "errors": np.hstack(errors)}
    return notes | {"trees": trees_state(members), "attempt": after[0], "rows": to_host(after[1])}


def kept_rounds(
    backend: Backend, keeper: Keeper, start: Callable[[Any], Iterator[WeightedMember]], most: int
) -> Iterator[WeightedMember]:
    """Those of the checkpoint, and then the new ones, which go into it."""
    done, resumed = [], None
    if saved := keeper.saved:
        forest = Forest(from_named_arrays(saved["trees"]))
        for number, notes in enumerate(zip(saved["weights"], saved["errors"], strict=True)):
            done.append(WeightedMember(forest.part(number, number + 1).trees, *notes))
        resumed = saved["attempt"], backend.upload(saved["rows"])
    yield from done.copy()
    for fitted in islice(start(resumed), most - len(done)):
        done.append(fitted._replace(after=None))
        if fitted.after and keeper.is_keeping:
            keeper.reach(partial(rounds_state, done.copy(), fitted.after))
        yield done[-1]


def normalised(backend: Backend, weights: Array, is_used: Array) -> Array:
    return backend.xp.maximum(weights / exact_sum(weights), MIN_WEIGHT) * is_used


def boost(
    backend: Backend,
    fit_member: Callable[[int, Array], tuple[Any, Array]],
    booster: AdaBoostRule,
    y: Array,
    start: Array,
    resumed: tuple[int, Array] | None,
) -> Iterator[WeightedMember]:
    """Rounds until the run ends. `fit_member(attempt, weights)` gives a member and answers."""
    loss, learning_rate, retries = booster
    is_used = start > 0
    weights = start = normalised(backend, start, is_used)
    n_failures = 0
    is_first = resumed is None
    first, weights = resumed or (0, weights)
    for attempt in count(first):
        member, answers = fit_member(attempt, weights)
        losses = loss.losses(backend, answers, y, is_used)
        error = exact_sum(weights * losses) / exact_sum(weights)
        if error == 0.0:
            yield WeightedMember(member, 1.0, 0.0)
            return
        if error < loss.chance - AT_CHANCE:
            odds = (1.0 - error) / error * (loss.chance / (1.0 - loss.chance))
            weight = learning_rate * portable_log(odds)
            n_failures = 0
            is_first = False
            factors = exponentials(
                backend, (losses - float(losses[is_used].max())) * is_used * weight
            )
            weights = normalised(backend, weights * factors, is_used)
            yield WeightedMember(member, weight, error, (attempt + 1, weights))
        elif retries and n_failures < MAX_RETRIES:
            weights = start
            n_failures = n_failures + 1
        else:
            break
    if is_first:
        warn(
            f"The first member's error of {error:.3g} is no better than chance "
            f"({loss.chance:.3g}), "
            "so it is kept alone. Use a stronger estimator, such as a deeper tree, or for many "
            'classes algorithm="SAMME".'
        )
        yield WeightedMember(member, 1.0, error)
