"""How members' answers become one prediction, for `predict` and for every export."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from ..data.weights import to_fixed
from ..device import array_module, move_to
from ..kernels.backend import Backend, Kernel
from ..kernels.layout import Array
from ..kernels.prediction.exponentials import exponentiate, soften


def linked(backend: Backend, link: Kernel, scores: Array) -> Array:
    """The scores after that kernel, which may overwrite them."""
    with backend:
        on_device = move_to(backend.xp, scores)
        backend.run_evenly(link, len(on_device), on_device, work=4 * on_device.size)
    return move_to(array_module(scores), on_device)


@dataclass(frozen=True, eq=False)
class Combiner:
    """The mean of the members' answers, which are class shares or numbers."""

    name: ClassVar[str] = "mean"  # in model files
    picks_winner: ClassVar[bool] = False  # a member gives its whole weight to one class
    takes_median: ClassVar[bool] = False  # in place of a sum of votes
    link: ClassVar[str] = "identity"  # of the scaled sum
    adds_steps: ClassVar[bool] = False  # members are regression trees, also for classes

    weights: Array = None  # (members,) float64; None if they are equal
    width: int = 1  # the classes, where members add steps

    @property
    def round_size(self) -> int:
        """The members that are fitted together."""
        return self.width if self.adds_steps and self.width > 2 else 1

    def first(self, n_members: int) -> Self:
        return self if self.weights is None else replace(self, weights=self.weights[:n_members])

    def all_weights(self, n_members: int) -> Array:
        return np.ones(n_members) if self.weights is None else self.weights

    def whole_weights(self) -> Array:
        return to_fixed(self.weights)

    def vote(self, answer: Array, member: Array) -> Array:
        """What a member with this answer, for one row or each of many, adds to the sum."""
        if not self.picks_winner:
            return answer
        is_winner = np.arange(answer.shape[-1]) == answer.argmax(axis=-1, keepdims=True)
        return is_winner * (1.0 if self.weights is None else self.weights[member])

    def divisor(self, n_members: int, width: int) -> float:
        """The link takes the sum of votes over this."""
        return float(n_members)

    def additive_terms(self, n_members: int, width: int) -> tuple[float, float]:
        """The scale and offset that make the sum of votes a prediction, or a margin."""
        return 1.0 / n_members, 0.0

    def margins(self, totals: Array) -> Array:
        """A boosted classifier's scores, from the sum of the votes."""
        return totals.copy()

    def combine(self, backend: Backend, gathered: Array, n_members: int) -> Array:
        """`gathered` is the sum of the votes; for a median, the (rows, members) answers."""
        return gathered / n_members


class Vote(Combiner):
    name = "vote"
    picks_winner = True


class WeightedVote(Combiner):
    """SAMME's: a member's weight counts for its class, and is shared out against all the others."""

    name = "weighted_vote"
    picks_winner = True
    link = "softmax"

    def divisor(self, n_members: int, width: int) -> float:
        return math.fsum(self.weights) * max(1, width - 1) ** 2 / width

    def additive_terms(self, n_members: int, width: int) -> tuple[float, float]:
        against = 1.0 / max(1, width - 1)
        return (1.0 + against) / math.fsum(self.weights), -against

    def margins(self, totals: Array) -> Array:
        shares = totals / math.fsum(self.weights)
        return shares - (1.0 - shares) / max(1, totals.shape[1] - 1)

    def combine(self, backend: Backend, gathered: Array, n_members: int) -> Array:
        scores = self.margins(gathered) / max(1, gathered.shape[1] - 1)
        return linked(backend, soften, scores)


class WeightedMedian(Combiner):
    """The least answer with half the weight at or below it."""

    name = "weighted_median"
    takes_median = True

    def combine(self, backend: Backend, gathered: Array, n_members: int) -> Array:
        xp = array_module(gathered)
        order = xp.argsort(gathered, axis=1)
        running = xp.cumsum(xp.asarray(self.whole_weights())[order], axis=1)
        middle = (2 * running >= running[:, -1:]).argmax(axis=1)[:, None]
        return xp.take_along_axis(gathered, xp.take_along_axis(order, middle, 1), 1)


class Sum(Combiner):
    """Gradient boosting's. Members take the classes in turn; of two, all add to the second."""

    name = "sum"
    adds_steps = True

    def column_of(self, member: Array) -> Array:
        return self.width - self.round_size + member % self.round_size

    def vote(self, answer: Array, member: Array) -> Array:
        return np.where(np.arange(self.width) == self.column_of(member), answer, 0.0)

    def divisor(self, n_members: int, width: int) -> float:
        return 1.0

    def additive_terms(self, n_members: int, width: int) -> tuple[float, float]:
        return 1.0, 0.0

    def combine(self, backend: Backend, gathered: Array, n_members: int) -> Array:
        return gathered.copy()


class ExpOfSum(Sum):
    name = "exp_of_sum"
    link = "exponential"

    def combine(self, backend: Backend, gathered: Array, n_members: int) -> Array:
        return linked(backend, exponentiate, gathered[:, 0].copy())[:, None]


class SoftmaxOfSums(Sum):
    name = "softmax_of_sums"
    link = "softmax"

    def combine(self, backend: Backend, gathered: Array, n_members: int) -> Array:
        return linked(backend, soften, gathered.copy())


KINDS = Combiner, Vote, WeightedVote, WeightedMedian, Sum, ExpOfSum, SoftmaxOfSums
COMBINERS = {kind.name: kind for kind in KINDS}
MEAN = Combiner()
