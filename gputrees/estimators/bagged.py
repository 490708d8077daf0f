"""What forests and bagging share: independent members, each on its own sample of the rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from ..alerts import warn
from ..data.doubts import doubt_frequencies
from ..data.levels import warn_of_identifiers
from ..data.splits import training_sets
from ..data.table import Data, Table
from ..device import THREADED_WORK, choose_backend
from ..growth.bags import Bags, fingerprint, were_drawn_from, with_bags
from ..growth.engine import grow
from ..growth.foreign import fit_foreign
from ..growth.members import Members, Sampling, chances_of
from ..growth.plan import Extent, Plan
from ..kernels.backend import Backend
from ..kernels.cpu.backend import CpuBackend
from ..kernels.layout import NO_LIMIT, Array, Trees
from ..model.committee import Committee
from ..model.fitted import Fitted
from ..model.forest import join_trees
from .base import Attributes
from .ensemble import Ensemble, LazyList
from .out_of_bag import out_of_bag_votes, report_out_of_bag
from .parameters import is_integer
from .tree import Tree, encode_table, fitted_trees

Grower = Callable[[Backend, Table, Plan, Members], Iterator[Trees]]


class Earlier(NamedTuple):
    """The members that a warm start keeps."""

    fitted: Fitted
    bags: tuple[Bags, ...]


class Order(NamedTuple):
    """The members to fit."""

    backend: Backend
    data: Data
    members: Members
    kept: Any  # the earlier members, if any
    advance: Callable[[int], Any]  # the progress bar


def layout_of(trees: Trees) -> tuple[bool, int]:
    return len(trees.parent) > 0, trees.ranks.shape[1]


def fit_committee(template: Any, order: Order) -> Fitted:
    backend, data, members, kept, advance = order
    takes_all = not members.sampling.training_sets
    pairs = list(zip(kept.members, kept.features, strict=True)) if kept else []
    for pair in backend.map(
        lambda own, n: fit_foreign(own, template, data, members, n, takes_all), members.numbers
    ):
        pairs.append(pair)
        advance(1)
    return Fitted(data.schema, data.classes, Committee(*zip(*pairs, strict=True)))


class Bagged(Ensemble):
    bootstrap: bool
    max_samples: float | None
    oob_score: Any
    warm_start: bool
    _bags: tuple[Bags, ...]

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.oob_score and not self.bootstrap and getattr(self, "sampler", None) is None:
            raise ValueError("oob_score needs rows that members leave out. Set bootstrap=True.")

    def _sample(self, data: Data, seed: int) -> Sampling:
        n_rows, sampler = len(data.y), getattr(self, "sampler", None)
        if sampler is not None:
            sets = training_sets(sampler, data)
            return Sampling(seed, n_rows, chances=chances_of(data.weights), training_sets=sets)
        n_draws = available = n_rows if self.bootstrap else data.n_used
        if is_integer(self.max_samples):
            n_draws = int(self.max_samples)  # type: ignore[arg-type]
        elif self.max_samples is not None:
            if self.bootstrap:
                doubt_frequencies(data.total_weight, data.n_used, "a fraction in max_samples")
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

    def _plan(self, member: Tree, data: Data, sampling: Sampling) -> Plan:
        """Our default members are forest trees. A tree that the user gives keeps its own ways."""
        n_rows = sampling.most_rows if sampling.n_draws or sampling.training_sets else data.n_used
        row_weight = 1.0 if sampling.replaces else data.total_weight / data.n_used
        weight = (
            data.total_weight
            if n_rows == data.n_used and not sampling.replaces
            else n_rows * row_weight
        )
        plan = self._member_plan(member, data, Extent(n_rows, weight))
        if getattr(self, "estimator", None) is not None:
            warn_of_identifiers(data.schema, data.n_used)
            return plan
        return replace(plan, recipe=plan.recipe._replace(shuffles=True, ranks_levels=True))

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

    def _learn(self, X: Any, y: Any, sample_weight: Any, grower: Grower = grow) -> Attributes:
        member, earlier = self._template(), self._earlier()
        known = earlier and (earlier.fitted.schema, earlier.fitted.classes)
        data = self._read_as(member, X, y, sample_weight, known=known, refuses_new_levels=True)
        is_ours, kept_bags = isinstance(member, Tree), earlier.bags if earlier else ()
        if self.oob_score and not were_drawn_from(kept_bags, data):
            raise ValueError(
                "oob_score needs the rows that the kept members were fitted on, in their order, "
                "before any new ones. Pass them so, or set oob_score=False."
            )
        work = data.X.size * int(self.n_estimators) * is_ours / 4
        with choose_backend(self.device, self.n_jobs, max(work, THREADED_WORK), data.X) as backend:
            data = data.on(backend)
            sampling = self._sample(data, kept_bags[0].sampling.seed if earlier else self._seed())
            numbers = self._new_numbers(len(earlier.fitted.members) if earlier else 0, sampling)
            members = self._members(member, data, sampling, numbers)
            with tqdm(total=len(numbers), unit="member", disable=not self.verbose) as bar:
                work_order = Order(
                    backend, data, members, earlier and earlier.fitted.members, bar.update
                )
                fitted = (
                    self._grow(member, work_order, grower)
                    if is_ours
                    else fit_committee(member, work_order)
                )
            fitted = replace(fitted, is_hard=getattr(self, "voting", None) == "hard")
            bags = with_bags(
                kept_bags, Bags(numbers, sampling.on_host(), fingerprint(data, len(data.y)))
            )
            attributes = {"_fitted": fitted, "_bags": bags, "estimator_": member}
            if self.oob_score:
                votes = out_of_bag_votes(backend, fitted, data, bags)
                attributes |= report_out_of_bag(data, *votes, self.oob_score)
        return attributes | {"device_": backend.name}

    def _grow(self, member: Tree, order: Order, grower: Grower) -> Fitted:
        backend, data, members, kept, advance = order
        plan = self._plan(member, data, members.sampling)

        def batches() -> Iterator[Trees]:
            if kept:
                yield kept.trees
            for trees in grower(backend, encode_table(backend, data, plan), plan, members):
                if kept and layout_of(trees) != layout_of(kept.trees):
                    raise ValueError(
                        "A warm start cannot change how trees branch or score. "
                        "Set warm_start=False."
                    )
                advance(len(trees.ranks))
                yield trees

        return fitted_trees(data, plan, join_trees(batches()))

    @property
    def estimators_samples_(self) -> Sequence[Array]:
        """The rows that each member drew, ascending, with repeats."""
        check_is_fitted(self)
        all_bags = self._bags

        def rows_of(number: int) -> Array:
            sampling = next(own.sampling for own in all_bags if number in own.members)
            counts = sampling.counts(CpuBackend(), range(number, number + 1))[0]
            return np.repeat(np.arange(sampling.n_rows), counts)

        return LazyList(len(self.estimators_), rows_of)
