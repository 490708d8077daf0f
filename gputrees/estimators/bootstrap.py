"""What forests and bagging share: independent members, each on its own sample of the rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from ..alerts import warn
from ..data.splits import training_sets
from ..data.table import Data
from ..device import FOREST, THREADED_WORK, TREES, choose_backend, runs_beside_its_data
from ..evaluation.scorers import try_scorer
from ..growth.bagging import Grower, Task, fit_committee, fit_trees, sample_size, sampling_for
from ..growth.bags import (
    Bags,
    begin_with,
    first_bags,
    marks_of,
    sampling_of,
    were_drawn_from,
    with_bags,
)
from ..growth.config import NO_CONFIG, FitConfig
from ..growth.engine import grow
from ..growth.members import Sampling, chances_of
from ..growth.out_of_bag import report_out_of_bag, running_out_of_bag_votes
from ..kernels.backend import Backend
from ..kernels.cpu.backend import CpuBackend
from ..kernels.layout import Array
from ..model.combiners import Vote
from ..model.fitted import Fitted, Query
from .base import Attributes
from .ensemble import Ensemble, LazyList
from .parameters import check, integer, is_integer
from .tree import Tree


class Earlier(NamedTuple):
    """The members that a warm start keeps."""

    fitted: Fitted
    bags: tuple[Bags, ...]


class BootstrapEnsemble(Ensemble):
    bootstrap: bool
    max_samples: float | None
    oob_score: Any
    warm_start: bool
    _bags: tuple[Bags, ...]

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.oob_score and not self.bootstrap and getattr(self, "sampler", None) is None:
            raise ValueError("oob_score needs rows that members leave out. Set bootstrap=True.")
        member = self._given_member()
        if isinstance(member, Tree) and not (
            self.bootstrap and getattr(self, "sampler", None) is None
        ):
            member._require_no_bag("this ensemble")
        if self.oob_score:
            self._require_unseen_rows(member, "oob_score")

    @staticmethod
    def _require_unseen_rows(member: Any, name: str) -> None:
        if isinstance(member, Tree) and member._prunes_out_of_bag:
            raise ValueError(
                f'{name} would flatter members that pruning="oob" has pruned on those same rows. '
                'Score on held-out rows, or use pruning="1se".'
            )

    def _sample(self, data: Data, member: Any, kept: tuple[Bags, ...]) -> Sampling:
        seed = self._seed()
        n_rows = len(data.y)
        sampler = getattr(self, "sampler", None)
        if sampler is not None:
            sets = training_sets(sampler, data)
            if not begin_with(sets, kept):
                raise ValueError(
                    "A warm start keeps the members that it has, so sampler must begin with their "
                    "training sets. Put the new sets after those, or set warm_start=False."
                )
            return Sampling(seed, n_rows, chances=chances_of(data.weights), training_sets=sets)
        size = int(self.max_samples) if is_integer(self.max_samples) else self.max_samples  # type: ignore[arg-type]
        if size is None and self.bootstrap and getattr(member, "_counts_weights", False):
            size = 1.0  # its tests and size limits need all the rows that the weights count
        return sampling_for(data, seed, size, bool(self.bootstrap))

    def _config(self, member: Tree, data: Data, sampling: Sampling) -> FitConfig:
        """Our default members are forest trees. A tree that the user gives keeps its own ways."""
        config = self._member_config(member, data, sample_size(data, sampling))
        if self._given_member() is not None:
            return config
        params = config.params._replace(shuffles=True, ranks_levels=True)
        return replace(config, params=params)

    def _earlier(self) -> Earlier | None:
        if not (self.warm_start and hasattr(self, "_fitted")):
            return None
        if type(self._template()) is not type(self.estimator_):
            raise ValueError(
                "A warm start cannot change the kind of estimator. Set warm_start=False."
            )
        return Earlier(self._fitted, self._bags)

    def _new_numbers(self, n_kept: int, sampling: Sampling) -> range:
        total = len(sampling.training_sets) or int(self.n_estimators)
        if total < n_kept:
            raise ValueError(
                f"n_estimators={total} is fewer than the {n_kept} members already fitted. "
                "Raise it, or set warm_start=False."
            )
        if total == n_kept:
            warn("A warm start fits no new member unless n_estimators is raised.")
        return range(n_kept, total)

    def _completed(self, backend: Backend, fitted: Fitted, data: Data) -> Fitted:
        """With whatever else this kind of model learns, once its members are there."""
        return fitted

    def _learn(
        self, X: Any, y: Any, sample_weight: Any, checkpoint: Any = None, grower: Grower = grow
    ) -> Attributes:
        member = self._template()
        earlier = self._earlier()
        known = earlier and (earlier.fitted.schema, earlier.fitted.classes, earlier.fitted.targets)
        data = self._read_as(
            member, X, y, sample_weight, known=known, refuses_new_levels=True, takes_stores=True
        )
        is_ours = isinstance(member, Tree)
        kept_bags = earlier.bags if earlier else ()
        if self.oob_score and not were_drawn_from(kept_bags, data):
            raise ValueError(
                "oob_score needs the rows that the kept members were fitted on, in their order, "
                "before any new ones. Pass them so, or set oob_score=False."
            )
        if data.targets and isinstance(self.oob_score, str):
            raise ValueError(
                "oob_score takes no scorer's name for several targets. Pass a function."
            )
        try_scorer(self.oob_score, data.classes, data.given_weights)
        work = data.X.size * int(self.n_estimators) * is_ours / 4
        job = FOREST if self._given_member() is None else TREES
        work = max(work, THREADED_WORK)
        with choose_backend(self.device, self.n_jobs, work, data.X, job) as backend:
            data = data.beside(backend)
            sampling = self._sample(data, member, kept_bags)
            numbers = self._new_numbers(len(earlier.fitted.members) if earlier else 0, sampling)
            config = self._config(member, data, sampling) if is_ours else NO_CONFIG
            keeper = self._keeper(checkpoint, sampling.seed, [data], list(sampling.training_sets))
            sampling = replace(sampling, seed=keeper.seed)
            members = self._members(member, config, data, sampling, numbers)
            with keeper, tqdm(total=len(numbers), unit="member", disable=not self.verbose) as bar:
                kept = earlier and earlier.fitted.members
                task = Task(backend, data, members, kept, bar.update, keeper)
                fitted = fit_trees(config, task, grower) if is_ours else fit_committee(member, task)
            if getattr(self, "voting", None) == "hard":
                fitted = replace(fitted, combiner=Vote())
            fitted = self._completed(backend, fitted, data)
            bags = with_bags(kept_bags, Bags(numbers, sampling.on_host(), marks_of(data)[1]))
            attributes = {"_fitted": fitted, "_bags": bags, "estimator_": member}
            if self.oob_score:
                (votes,) = running_out_of_bag_votes(backend, fitted, data, bags, [numbers.stop])
                attributes |= report_out_of_bag(data, *votes, self.oob_score)
        return attributes | {"device_": backend.name}

    def _member_answers(self, query: Query) -> Array:
        with self._predicting_backend(query.X) as backend:
            return self._fitted.member_answers(backend, query)

    @runs_beside_its_data
    def predict_members(self, X: Any) -> Array:
        """(rows, members) estimates, or (rows, members, classes) shares: the mean predicts."""
        answers = self._member_answers(self._query(X))
        classes = self._fitted.of_one_target("predict_members").classes
        return classes.in_sorted_order(answers) if classes else answers[:, :, 0]

    def truncate(self, n: int) -> Self:
        """A new model of the first `n` members. `oob_curve` has its out-of-bag score."""
        check_is_fitted(self)
        check("n", n, integer(1, len(self._fitted.members)), "truncate")
        attributes = {
            "_fitted": self._fitted.first(int(n)),
            "_bags": first_bags(self._bags, int(n)),
            "estimator_": self.estimator_,
            "device_": self.device_,
        }
        return clone(self).set_params(n_estimators=int(n))._become(attributes)

    @property
    def estimators_samples_(self) -> Sequence[Array]:
        """The rows that each member drew, ascending, with repeats."""
        check_is_fitted(self)
        all_bags = self._bags

        def rows_of(number: int) -> Array:
            sampling = sampling_of(all_bags, number)
            counts = sampling.counts(CpuBackend(), range(number, number + 1))[0]
            return np.repeat(np.arange(sampling.n_rows), counts)

        return LazyList(len(self.estimators_), rows_of)
