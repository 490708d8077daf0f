"""The rounds of AdaBoost. Weights stay on the device, and every sum of them is exact."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Context, Decimal
from itertools import count
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..alerts import warn
from ..data.weights import exact_sum
from ..kernels.backend import Backend
from ..kernels.layout import Array
from ..kernels.rules.boosting import exponentiate

LEAST_WEIGHT = float(np.finfo(np.float64).eps)  # of a total of 1
MOST_RETRIES = 10
AT_CHANCE = 1e-12  # an error this close to chance is chance, but for rounding


class Round(NamedTuple):
    member: Any
    say: float
    error: float


class Rule(Protocol):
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
class Classifying:
    """AdaBoost.M1 (Freund and Schapire, 1997), or SAMME (Zhu et al., 2009)."""

    chance: float

    def losses(self, backend: Backend, answers: Array, y: Array, is_used: Array) -> Array:
        return (answers != y).astype(np.float64)


@dataclass(frozen=True)
class Regressing:
    """AdaBoost.R2 (Drucker, 1997)."""

    loss: str
    chance = 0.5

    def losses(self, backend: Backend, answers: Array, y: Array, is_used: Array) -> Array:
        misses = abs(answers - y) * is_used
        misses /= float(misses.max()) or 1.0
        if self.loss == "exponential":
            return 1.0 - exponentials(backend, -misses)
        return misses * misses if self.loss == "square" else misses


def normalised(backend: Backend, weights: Array, is_used: Array) -> Array:
    return backend.xp.maximum(weights / exact_sum(weights), LEAST_WEIGHT) * is_used


def boost(
    backend: Backend,
    fit_member: Callable[[int, Array], tuple[Any, Array]],
    rule: Rule,
    y: Array,
    start: Array,
    learning_rate: float,
    retries: bool,
) -> Iterator[Round]:
    """Rounds until the run ends. `fit_member(attempt, weights)` gives a member and answers."""
    is_used = start > 0
    weights = start = normalised(backend, start, is_used)
    n_failures, is_first = 0, True
    for attempt in count():
        member, answers = fit_member(attempt, weights)
        losses = rule.losses(backend, answers, y, is_used)
        error = exact_sum(weights * losses) / exact_sum(weights)
        if error == 0.0:
            yield Round(member, 1.0, 0.0)
            return
        if error < rule.chance - AT_CHANCE:
            odds = (1.0 - error) / error * (rule.chance / (1.0 - rule.chance))
            say, n_failures, is_first = learning_rate * portable_log(odds), 0, False
            yield Round(member, say, error)
            factors = exponentials(backend, (losses - float(losses[is_used].max())) * is_used * say)
            weights = normalised(backend, weights * factors, is_used)
        elif retries and n_failures < MOST_RETRIES:
            weights, n_failures = start, n_failures + 1
        else:
            break
    if is_first:
        warn(
            f"The first member's error of {error:.3g} is no better than chance "
            f"({rule.chance:.3g}), "
            "so it is kept alone. Use a stronger estimator, such as a deeper tree, or for many "
            'classes algorithm="SAMME".'
        )
        yield Round(member, 1.0, error)
