"""What the two AdaBoost estimators share: fitting members one after another."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from ..data.table import Data
from ..device import choose_backend
from ..growth.boosting import Rule, boost
from ..growth.engine import grow
from ..growth.foreign import fit_foreign, takes_weights
from ..growth.members import Members, Sampling, chances_of
from ..kernels.backend import Backend
from ..kernels.layout import Array
from ..model.committee import Committee, answers_of
from ..model.fitted import Fitted, Query
from ..model.forest import Forest, join_trees
from .base import Attributes
from .ensemble import Ensemble
from .tree import Tree, encode_table, fitted_trees

FitMember = Callable[[Members], tuple[Any, Array]]
Assemble = Callable[[list[Any]], Fitted]


def tree_fitter(backend: Backend, template: Tree, data: Data) -> tuple[FitMember, Assemble]:
    """The table is encoded once, for all rounds."""
    plan = template._plan(data, data.X.shape[1])
    table, query = encode_table(backend, data, plan), Query(data.X, data.source)

    def fit_member(members: Members) -> tuple[Any, Array]:
        (trees,) = grow(backend, table, plan, members)
        fitted = fitted_trees(data, plan, Forest(trees))
        votes = fitted.add_votes(backend, query, range(1), fitted.no_votes(data.X))
        return trees, votes.argmax(axis=1) if data.classes else votes[:, 0]

    return fit_member, lambda parts: fitted_trees(data, plan, join_trees(parts))


def foreign_fitter(backend: Backend, template: Any, data: Data) -> tuple[FitMember, Assemble]:
    def fit_member(members: Members) -> tuple[Any, Array]:
        member, features = fit_foreign(backend, template, data, members, members.numbers[0])
        return (member, features), backend.xp.asarray(
            answers_of(member, data.source.native(), data.classes)
        )

    return fit_member, lambda parts: Fitted(
        data.schema, data.classes, Committee(*zip(*parts, strict=True))
    )


class Boosted(Ensemble):
    learning_rate: float

    def _rule(self, data: Data) -> Rule:
        raise NotImplementedError

    def _learn(self, X: Any, y: Any, sample_weight: Any) -> Attributes:
        template, seed = self._template(), self._seed()
        data, is_ours = self._read_as(template, X, y, sample_weight), isinstance(template, Tree)
        retries = bool(getattr(self, "resample", False)) or not (is_ours or takes_weights(template))
        resamples, n_rows, n_used = retries or not self._classifies, len(data.y), data.n_used
        with choose_backend(
            self.device, self.n_jobs, 16 * data.X.size * is_ours, data.X
        ) as backend:
            data = data.on(backend)
            fit_member, assemble = (tree_fitter if is_ours else foreign_fitter)(
                backend, template, data
            )

            def fit_round(attempt: int, weights: Array) -> tuple[Any, Array]:
                sampling = Sampling(seed, n_rows)
                if resamples:
                    sampling = Sampling(seed, n_rows, n_used, True, chances_of(weights))
                weighted = replace(data, weights=weights * n_used)
                return fit_member(
                    self._members(template, weighted, sampling, range(attempt, attempt + 1))
                )

            start = backend.xp.ones(n_rows) if data.weights is None else data.weights
            rounds = boost(
                backend,
                fit_round,
                self._rule(data),
                data.y,
                start,
                float(self.learning_rate),
                retries,
            )
            shown = tqdm(
                islice(rounds, self.n_estimators),
                total=self.n_estimators,
                unit="round",
                disable=not self.verbose,
            )
            members, says, errors = zip(*shown, strict=True)
        unused = self.n_estimators - len(members)
        return {
            "_fitted": replace(
                assemble(list(members)), is_hard=self._classifies, says=np.array(says)
            ),
            "estimator_": template,
            "estimator_weights_": np.append(says, np.zeros(unused)),
            "estimator_errors_": np.append(errors, np.ones(unused)),
            "device_": backend.name,
        }

    def staged_predict(self, X: Any) -> Iterator[Array]:
        raise NotImplementedError

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """The score after each round."""
        return (self._score_of(y, predicted, sample_weight) for predicted in self.staged_predict(X))
