"""AdaBoost for classes and for numbers: how each turns its members' answers into one."""

import math
from collections.abc import Iterator
from typing import Any

from ..data.table import Data
from ..data.weights import to_fixed
from ..device import array_module, move_to, runs_beside_its_data
from ..growth.boosting import Classifying, Regressing, Rule
from ..kernels.cpu.backend import CpuBackend
from ..kernels.layout import Array
from ..kernels.rules.boosting import soften
from ..model.fitted import Query
from ..model.forest import Forest
from ..model.voting import find_leaves
from .base import Classifier, Regressor
from .boosted import Boosted
from .decision_tree import DecisionTreeClassifier, DecisionTreeRegressor
from .tree import Tree


class AdaBoostClassifier(Classifier, Boosted):
    """Members fitted in turn, each with more weight on the rows that the last got wrong.

    estimator  any gputrees tree or scikit-learn classifier; None is a stump
    algorithm  "SAMME", scikit-learn's; or "M1", which needs an error below one half
    resample   draw each round's rows in proportion to weight, and retry a member that is no
               better than chance. Members that take no weights are always resampled.
    """

    algorithm: str

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        algorithm: str = "SAMME",
        resample: bool = False,
        class_weight: Any = None,
        categorical_features: Any = "from_dtype",
        device: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())

    def _default_member(self) -> Tree:
        # Without a least weight, a stump would cut off rows that class_weight has all but removed.
        return DecisionTreeClassifier(max_depth=1, min_weight_fraction_leaf=1e-6)

    def _rule(self, data: Data) -> Rule:
        n_classes = 2 if self.algorithm == "M1" else max(2, len(data.classes or ()))
        return Classifying(1.0 - 1.0 / n_classes)

    def _margins(self, query: Query, is_staged: bool) -> Iterator[Array]:
        """A member's say counts for its class, and is shared out against all the others."""
        fitted = self._fitted
        n_members, n_others = len(fitted.members), max(1, fitted.width - 1)
        votes, step = fitted.no_votes(query.X), 1 if is_staged else n_members
        for end in range(step, n_members + 1, step):
            with self._predicting_backend(query.X) as backend:
                fitted.add_votes(backend, query, range(end - step, end), votes)
            shares = votes / math.fsum(fitted.says[:end])
            yield shares - (1.0 - shares) / n_others

    def _probabilities(self, margins: Array) -> Array:
        scores = margins / max(1, margins.shape[1] - 1)
        with self._predicting_backend(margins) as backend:
            scores = move_to(backend.xp, scores)
            backend.run(soften, len(scores), scores, work=4 * scores.size)
        return move_to(array_module(margins), scores)

    def _decision(self, margins: Array) -> Array:
        margins = self._classes.in_sorted_order(margins)
        return margins[:, 1] - margins[:, 0] if margins.shape[1] == 2 else margins

    def _votes(self, query: Query) -> Array:
        return self._probabilities(next(self._margins(query, False)))

    @runs_beside_its_data
    def decision_function(self, X: Any) -> Array:
        """(rows, classes) margins; with two classes, one column that is positive for the second."""
        return self._decision(next(self._margins(self._query(X), False)))

    @runs_beside_its_data
    def staged_decision_function(self, X: Any) -> Iterator[Array]:
        return map(self._decision, self._margins(self._query(X), True))

    @runs_beside_its_data
    def staged_predict_proba(self, X: Any) -> Iterator[Array]:
        return (
            self._classes.in_sorted_order(self._probabilities(own))
            for own in self._margins(self._query(X), True)
        )

    @runs_beside_its_data
    def staged_predict(self, X: Any) -> Iterator[Array]:
        """The prediction after each round."""
        return (
            self._classes.labels(self._probabilities(own).argmax(axis=1))
            for own in self._margins(self._query(X), True)
        )


def weighted_median(answers: Array, says: Array) -> Array:
    """Of each row of (rows, members): the least answer with half the say at or below it."""
    xp = array_module(answers)
    order = xp.argsort(answers, axis=1)
    running = xp.cumsum(xp.asarray(to_fixed(says))[order], axis=1)
    middle = (2 * running >= running[:, -1:]).argmax(axis=1)[:, None]
    return xp.take_along_axis(answers, xp.take_along_axis(order, middle, 1), 1)


class AdaBoostRegressor(Regressor, Boosted):
    """AdaBoost.R2: members fitted on rows drawn by weight, and their weighted median.

    estimator  any gputrees tree or scikit-learn regressor; None is a tree of depth 3
    loss       "linear", "square" or "exponential", of a row's error over the largest error
    """

    loss: str

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        loss: str = "linear",
        categorical_features: Any = "from_dtype",
        device: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())

    def _default_member(self) -> Tree:
        return DecisionTreeRegressor(max_depth=3)

    def _rule(self, data: Data) -> Rule:
        return Regressing(self.loss)

    def _answers(self, query: Query) -> Array:
        """(rows, members)."""
        fitted, xp = self._fitted, array_module(query.X)
        if isinstance(fitted.members, Forest):
            with self._predicting_backend(query.X) as backend:
                nodes = find_leaves(backend, fitted.members, query.X)
            trees = fitted.members.trees
            return xp.asarray(trees.values[:, 1])[nodes + xp.asarray(trees.node_start[:-1])]
        answers = [fitted.no_votes(query.X) for _ in range(len(fitted.members))]
        for number, votes in enumerate(answers):
            fitted.add_votes(CpuBackend(), query, range(number, number + 1), votes)
        return xp.hstack(answers)

    def _votes(self, query: Query) -> Array:
        return weighted_median(self._answers(query), self._fitted.says)

    @runs_beside_its_data
    def staged_predict(self, X: Any) -> Iterator[Array]:
        """The prediction after each round."""
        answers, says = self._answers(self._query(X)), self._fitted.says
        return (
            weighted_median(answers[:, :end], says[:end])[:, 0] for end in range(1, len(says) + 1)
        )
