"""What forests and bagging share: independent members, each on its own sample of the rows."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from ..data.splits import training_sets
from ..data.table import Data, Table
from ..device import choose_backend
from ..growth.engine import grow
from ..growth.members import Members, Sampling, chances_of, plan_members
from ..growth.plan import Plan
from ..kernels.backend import Backend
from ..kernels.cpu.backend import CpuBackend
from ..kernels.layout import FRACTIONS, NO_LIMIT, Array, Trees
from ..kernels.rules.routing import WINNER
from ..model.fitted import Fitted, fitted_with
from ..model.forest import join_trees
from ..model.voting import Ballot
from .base import Attributes
from .ensemble import Ensemble, LazyList
from .out_of_bag import out_of_bag_votes, report_out_of_bag
from .parameters import is_integer
from .tree import Tree, encode_table

Grower = Callable[[Backend, Table, Plan, Members], Iterator[Trees]]


class Earlier(NamedTuple):
    """The members that a warm start keeps."""

    fitted: Fitted
    sampling: Sampling


class Bagged(Ensemble):
    bootstrap: bool
    max_samples: float | None
    oob_score: Any
    warm_start: bool
    _sampling: Sampling

    def _n_offered(self, n_features: int) -> int:
        return n_features

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.oob_score and not self.bootstrap and getattr(self, "sampler", None) is None:
            raise ValueError("oob_score needs rows that members leave out. Set bootstrap=True.")

    def _sample(self, data: Data, seed: int) -> Sampling:
        n_rows, sampler = len(data.y), getattr(self, "sampler", None)
        if sampler is not None:
            return Sampling(seed, n_rows, training_sets=training_sets(sampler, data))
        n_draws = available = n_rows if self.bootstrap else data.n_used
        if is_integer(self.max_samples):
            n_draws = int(self.max_samples)  # type: ignore[arg-type]
        elif self.max_samples is not None:
            n_draws = max(
                1, int(self.max_samples * (data.total_weight if self.bootstrap else available))
            )
        if n_draws > (most := NO_LIMIT if self.bootstrap else available):
            raise ValueError(
                f"max_samples={self.max_samples} asks for {n_draws:,} rows, but with "
                f"bootstrap={self.bootstrap} at most {most:,} can be drawn. Lower it."
            )
        if not self.bootstrap and n_draws == available:
            return Sampling(seed, n_rows)
        return Sampling(seed, n_rows, n_draws, bool(self.bootstrap), chances_of(data.weights))

    def _plan(self, member: Tree, data: Data, n_offered: int) -> Plan:
        """Our default members are forest trees. A tree that the user gives keeps its own ways."""
        plan = member._plan(data, n_offered)
        if getattr(self, "estimator", None) is not None:
            return plan
        return replace(plan, recipe=plan.recipe._replace(shuffles=True, ranks_levels=True))

    def _members(self, member: Tree, data: Data, sampling: Sampling, numbers: range) -> Members:
        """A bootstrap has spent the weights on its draws; other samples keep them."""
        own, class_weight = (
            getattr(member, "class_weight", None),
            getattr(self, "class_weight", None),
        )
        balances = own == "balanced" or class_weight == "balanced_subsample"
        if sampling.replaces:
            data = replace(data, weights=None)
        if own != "balanced":
            data = data.reweighted(data.class_factors(own), "class_weight")
        n_offered, n_balanced = self._n_offered(data.X.shape[1]), len(data.classes or ()) * balances
        return plan_members(
            numbers, sampling, data.weights, n_offered, member._missing == FRACTIONS, n_balanced
        )

    def _earlier(self) -> Earlier | None:
        return (
            Earlier(self._fitted, self._sampling)
            if self.warm_start and hasattr(self, "_fitted")
            else None
        )

    def _new_numbers(self, n_kept: int, sampling: Sampling) -> range:
        total = len(sampling.training_sets) or int(self.n_estimators)
        if total < n_kept:
            raise ValueError(
                f"n_estimators={total} is fewer than the {n_kept} members already fitted. "
                "Raise it, or set warm_start=False."
            )
        if total == n_kept:
            warnings.warn(
                "A warm start fits no new member unless n_estimators is raised.", stacklevel=4
            )
        return range(n_kept, total)

    def _learn(self, X: Any, y: Any, sample_weight: Any, grower: Grower = grow) -> Attributes:
        member, earlier = self._template(), self._earlier()
        known = earlier and (earlier.fitted.schema, earlier.fitted.classes)
        data = member._read_for(self, X, y, sample_weight, known=known)
        plan = self._plan(member, data, self._n_offered(data.X.shape[1]))
        work = len(data.y) * plan.recipe.n_drawn * int(self.n_estimators)
        with choose_backend(self.device, self.n_jobs, work, data.X) as backend:
            data = data.on(backend)
            sampling = self._sample(data, earlier.sampling.seed if earlier else self._seed())
            kept = [earlier.fitted.forest.trees] if earlier else []
            numbers = self._new_numbers(len(earlier.fitted.forest) if earlier else 0, sampling)
            members = self._members(member, data, sampling, numbers)
            grown = grower(backend, encode_table(backend, data, plan), plan, members)
            forest = join_trees(chain(kept, self._with_progress(grown, len(numbers))))
            fitted = fitted_with(data.schema, data.classes, plan.recipe, forest)
            attributes = {"_fitted": fitted, "_sampling": sampling.on_host(), "estimator_": member}
            if self.oob_score:
                votes = out_of_bag_votes(backend, self._ballot(backend, fitted), data.X, sampling)
                attributes |= report_out_of_bag(data, *votes, self.oob_score)
        return attributes | {"device_": backend.name}

    def _with_progress(self, batches: Iterator[Trees], total: int) -> Iterator[Trees]:
        with tqdm(total=total, unit="tree", disable=not self.verbose) as bar:
            for trees in batches:
                bar.update(len(trees.ranks))
                yield trees

    def _ballot(self, backend: Backend, fitted: Fitted) -> Ballot:
        ballot = super()._ballot(backend, fitted)._replace(says=backend.xp.ones(len(fitted.forest)))
        return ballot._replace(voting=WINNER) if getattr(self, "voting", None) == "hard" else ballot

    @property
    def estimators_samples_(self) -> Sequence[Array]:
        """The rows that each member drew, ascending, with repeats."""
        check_is_fitted(self)
        sampling = self._sampling

        def rows_of(number: int) -> Array:
            counts = sampling.counts(CpuBackend(), range(number, number + 1))[0]
            return np.repeat(np.arange(sampling.n_rows), counts)

        return LazyList(len(self.estimators_), rows_of)
