"""What the two AdaBoost estimators share: fitting members one after another."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from ..data.levels import needs_cross_fitting, warn_of_identifiers
from ..data.table import Data
from ..device import choose_backend, runs_beside_its_data
from ..growth.boosting import Rule, boost
from ..growth.engine import grow, grow_cross_fitted
from ..growth.foreign import fit_foreign, takes_weights
from ..growth.members import Members, Sampling, chances_of
from ..growth.plan import Extent, Plan
from ..kernels.backend import Backend
from ..kernels.layout import Array
from ..model.committee import Committee, answers_of
from ..model.fitted import Fitted, Query
from ..model.forest import join_trees
from .base import Attributes
from .ensemble import Ensemble
from .tree import Tree, encode_table, fitted_trees

WELL_FILLED = 100  # rows a level: rounds return to a column, and learn more of it than one tree

FitMember = Callable[[Members], tuple[Any, Array]]
Assemble = Callable[[list[Any]], Fitted]


def tree_fitter(backend: Backend, plan: Plan, data: Data) -> tuple[FitMember, Assemble]:
    """The table is encoded once, for all rounds."""
    table = encode_table(backend, data, plan)

    def fit_member(members: Members) -> tuple[Any, Array]:
        if plan.recipe.ranks_levels:  # a row placed by its own target would flatter the member
            grown, as_trained, X = grow_cross_fitted(backend, table, plan.recipe, members)
            forest, judged = join_trees([grown]), join_trees([as_trained])
        else:
            forest = judged = join_trees(grow(backend, table, plan, members))
            X = data.X
        fitted = fitted_trees(data, plan, judged)
        votes = fitted.add_votes(backend, Query(X, data.source), range(1), fitted.no_votes(X))
        return forest.trees, votes.argmax(axis=1) if data.classes else votes[:, 0]

    return fit_member, lambda parts: fitted_trees(data, plan, join_trees(parts))


def foreign_fitter(backend: Backend, template: Any, data: Data) -> tuple[FitMember, Assemble]:
    def fit_member(members: Members) -> tuple[Any, Array]:
        member, features = fit_foreign(backend, template, data, members, members.numbers[0], False)
        return (member, features), backend.xp.asarray(
            answers_of(member, data.source.native(), data.classes)
        )

    return fit_member, lambda parts: Fitted(
        data.schema, data.classes, Committee(*zip(*parts, strict=True))
    )


class Boosted(Ensemble):
    estimator: Any
    learning_rate: float

    def _rule(self, data: Data) -> Rule:
        raise NotImplementedError

    def _plan(self, member: Tree, data: Data) -> Plan:
        """Our default members rank levels as a forest's do, if some column has many."""
        columns = range(data.X.shape[1])
        plan = self._member_plan(member, data, Extent(data.n_used, data.n_used))
        if self.estimator is not None:
            warn_of_identifiers(data.schema, data.n_used)
            return plan
        has_many = any(needs_cross_fitting(data, index, WELL_FILLED) for index in columns)
        binning = replace(plan.binning, well_filled=WELL_FILLED)
        return replace(plan, recipe=plan.recipe._replace(ranks_levels=has_many), binning=binning)

    def _learn(self, X: Any, y: Any, sample_weight: Any) -> Attributes:
        template, seed = self._template(), self._seed()
        # Boosting's own class weights are only where its row weights start.
        data = self._read_as(template, X, y, sample_weight, keeps_counts=False)
        is_ours = isinstance(template, Tree)
        retries = bool(getattr(self, "resample", False)) or not (is_ours or takes_weights(template))
        resamples, n_rows, n_used = retries or not self._classifies, len(data.y), data.n_used
        with choose_backend(
            self.device, self.n_jobs, 16 * data.X.size * is_ours, data.X
        ) as backend:
            data = data.on(backend)
            fit_member, assemble = (
                tree_fitter(backend, self._plan(template, data), data)
                if is_ours
                else foreign_fitter(backend, template, data)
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

    @runs_beside_its_data
    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """The score after each round."""
        return (self._score_of(y, predicted, sample_weight) for predicted in self.staged_predict(X))
