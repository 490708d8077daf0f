"""Gradient boosting for classes and for numbers."""

from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from ..alerts import warn
from ..data.stores import take_named
from ..data.table import Data
from ..device import BOOSTING, choose_backend, frees_gpu_memory, runs_beside_its_data
from ..evaluation.scorers import try_scorer
from ..growth.bags import marks_of
from ..growth.gradient.booster import Booster, Starter
from ..growth.gradient.columns import code_table
from ..growth.gradient.options import Options, Stopping
from ..growth.gradient.run import BoostingRun
from ..growth.gradient.trees import join_rounds
from ..growth.keeper import Keeper
from ..kernels.layout import MAX_RANKS, NO_LIMIT, Array
from ..kernels.losses.choices import GIVEN, LOGISTIC, REGRESSION_LOSSES, SOFTMAX
from ..kernels.losses.interface import Loss
from ..model.combiners import ExpOfSum, SoftmaxOfSums, Sum
from ..model.fitted import Fitted
from .base import Attributes
from .boosted_rows import BoostedRows, read_rows, targets_of
from .decision_tree import DecisionTreeRegressor
from .docstrings import documented
from .offsets import OffsetClassifier, OffsetRegressor, OffsetStages
from .options import read_directions, read_interactions
from .parameters import (
    BOOLEAN,
    COMMON,
    NONE,
    SCORER,
    Allowed,
    as_count,
    check,
    count_features,
    integer,
    is_collection,
    is_integer,
    one_of,
    real,
)

USUAL_ROUNDS = 200  # for the choice of a device, where early stopping will decide
AUTO_SHARE, AUTO_LEAST = 0.35, 8  # the columns that a node draws
COMBINERS = {kind.link: kind for kind in (Sum, ExpOfSum, SoftmaxOfSums)}
ALLOWED = COMMON | {
    "early_stopping": BOOLEAN,
    "interaction_cst": one_of(["pairwise", "no_interactions"])
    | Allowed(is_collection, "a list of sets of columns")
    | NONE,
    "l2_regularization": real(0, 1e50),
    "learning_rate": real(0, 2, "(]"),
    "max_bins": integer(2, MAX_RANKS),
    "max_features": one_of(["auto"]) | COMMON["max_features"],
    "n_iter_no_change": integer(1),
    "quantile": real(0, 1, "()") | NONE,
    "scoring": one_of(["loss"]) | SCORER | Allowed(callable, "a function of (truth, prediction)"),
    "subsample": real(0, 1, "(]"),
    "tweedie_power": real(1, 2, "()"),
}
MEANINGS = {
    "early_stopping": "Whether held-out rows, or `X_val`, choose the number of rounds.",
    "interaction_cst": "Which columns may be on one path. Those that no set names make one more.",
    "l2_regularization": "Added to a leaf's curvature, in which an average row has a weight of 1.",
    "learning_rate": "A factor on each tree's steps.",
    "loss": "What the trees bring down.",
    "max_bins": "A numeric column is cut into at most this many bins.",
    "max_features": 'How many columns a node draws. "auto" draws 35%, at least 8, and also cuts.',
    "n_estimators": "The most rounds. Of three or more classes, each gets a tree in a round.",
    "n_iter_no_change": "Stop after so many rounds with no new best score.",
    "quantile": 'The one that `loss="quantile"` estimates.',
    "scoring": "What early stopping follows. Higher is better.",
    "subsample": "Each row's chance to be drawn for a round.",
    "tweedie_power": 'Under `loss="tweedie"`, the variance goes as the mean to this power.',
    "warm_start": "Whether `fit` keeps the fitted rounds, and adds to them. It does not refit.",
}


def count_drawn(max_features: Any, n_features: int) -> int:
    if max_features == "auto":
        return min(n_features, max(AUTO_LEAST, int(n_features * AUTO_SHARE)))
    return count_features(max_features, n_features)


class GradientBoostedTrees(OffsetStages):
    _allowed: ClassVar[dict[str, Allowed]] = ALLOWED
    _kept_seed: int

    early_stopping: bool
    interaction_cst: Any
    l2_regularization: float
    learning_rate: float
    loss: Any
    max_bins: int
    max_depth: int | None
    max_features: Any
    min_samples_leaf: float
    monotonic_cst: Any
    n_iter_no_change: int
    scoring: Any
    subsample: float
    validation_fraction: float
    validation_score_: Array
    warm_start: bool

    @frees_gpu_memory
    @runs_beside_its_data
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        offset_val: Any = None,
        checkpoint: Any = None,
    ) -> Self:
        """Learn from a table X of any kind of columns. A refused fit leaves the model as it was.

        `offset` is added to each row's score, before the inverse link. Early stopping watches
        `X_val` if it is given. Otherwise it holds rows out, those of one of `groups` together, and
        the model is then fitted again on all rows. The same call resumes from `checkpoint`.
        """
        self._check_parameters()
        held = X_val, y_val, sample_weight_val, offset_val
        return self._become(self._learn(X, y, sample_weight, checkpoint, offset, groups, held))

    def _learn(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        checkpoint: Any = None,
        offset: Any = None,
        groups: Any = None,
        validation: tuple[Any, ...] = (None,) * 4,
        starter: Starter = BoostingRun,
    ) -> Attributes:
        X, y, sample_weight, offset, groups = take_named(
            X, y=y, sample_weight=sample_weight, offset=offset, groups=groups
        )
        X_val, y_val, sample_weight_val, offset_val = validation
        X_val, offset_val = take_named(X_val, offset_val=offset_val)
        self._check_validation(X_val, y_val, sample_weight_val, offset_val)
        if X_val is not None and (offset is None) != (offset_val is None):
            raise ValueError("offset and offset_val go together. Pass both, or neither.")
        kept = self._kept(offset is not None)
        known = kept and (kept.schema, kept.classes, ())
        data = self._read(
            X, y, sample_weight, known=known, refuses_new_levels=True, takes_stores=True
        )
        loss = self._loss(data)
        tables = [read_rows(data, loss, self.loss, offset, groups)]
        if X_val is not None:
            try:
                held = self._read(
                    X_val, y_val, sample_weight_val, known=(data.schema, data.classes, ())
                )
            except ValueError as error:
                raise ValueError(f"In X_val or y_val: {error}") from error
            tables.append(read_rows(held, loss, self.loss, offset_val, None, "_val"))
        seed = self._kept_seed if kept else self._seed() % 2**63
        others = [[table.offset, table.groups] for table in tables]
        with self._keeper(checkpoint, seed, [table.data for table in tables], others) as keeper:
            return self._boost(tables, kept, keeper, starter)

    def _check_validation(self, X: Any, y: Any, *others: Any) -> None:
        if (X is None) != (y is None) or (X is None and any(part is not None for part in others)):
            raise ValueError("X_val and y_val go together. Pass both, or neither.")
        if X is not None and not self.early_stopping:
            raise ValueError(
                "X_val is for early stopping. Set early_stopping=True, or leave it out."
            )
        if callable(self.loss) and self.early_stopping and self.scoring == "loss":
            raise ValueError(
                "A function as loss gives no value for early stopping to follow. Pass scoring=, "
                "or early_stopping=False."
            )

    def _kept(self, has_offset: bool) -> Fitted | None:
        """What a warm start builds on."""
        if not (self.warm_start and hasattr(self, "_fitted")):
            return None
        if is_integer(self.random_state) and self._seed() % 2**63 != self._kept_seed:
            raise ValueError(
                "A warm start cannot change random_state, which chose the held-out rows. Set it "
                "back, or to None, or set warm_start=False."
            )
        if has_offset != self._fitted.has_offset:
            raise ValueError(
                "A warm start needs an offset if, and only if, the first fit had one. Pass the "
                "same arguments, or set warm_start=False."
            )
        return self._fitted

    def _loss(self, data: Data) -> Loss:
        if data.classes:
            return LOGISTIC if len(data.classes) == 2 else SOFTMAX
        return GIVEN if callable(self.loss) else REGRESSION_LOSSES[self.loss]

    def _options(self, data: Data, kept: Fitted | None, seed: int) -> Options:
        quantile = getattr(self, "quantile", None)
        if (self.loss == "quantile") != (quantile is not None):
            raise ValueError('loss="quantile" and quantile= go together. Pass both, or neither.')
        loss = self._loss(data)
        combiner = COMBINERS[loss.link](width=len(data.classes or [0]))
        if kept and kept.combiner.name != combiner.name:
            raise ValueError(
                f"A warm start cannot change to loss={self.loss!r}. Set warm_start=False."
            )
        return Options(
            loss=loss,
            parameter=float(
                vars(self)["tweedie_power"] if self.loss == "tweedie" else quantile or 0.5
            ),
            loss_factor=2.0 if self.loss == "absolute_error" else 1.0,
            function=self.loss if callable(self.loss) else None,
            combiner=combiner,
            learning_rate=float(self.learning_rate),
            l2=float(self.l2_regularization),
            subsample=float(self.subsample),
            max_depth=int(self.max_depth or NO_LIMIT),
            min_rows=as_count(self.min_samples_leaf, len(data.y), 1),
            count_drawn=partial(count_drawn, self.max_features),
            draws_cuts=self.max_features == "auto",
            interactions=read_interactions(self.interaction_cst, data),
            seed=seed,
        )

    def _stopping(self, data: Data) -> Stopping:
        scoring = None if self.scoring == "loss" else self.scoring
        try_scorer(scoring, data.classes)
        return Stopping(
            max_rounds=int(self.n_estimators),
            patience=int(self.n_iter_no_change),
            fraction=float(self.validation_fraction) * bool(self.early_stopping),
            scoring=scoring,
            refits=not self.warm_start,
            is_shown=bool(self.verbose),
        )

    def _boost(
        self, tables: list[BoostedRows], kept: Fitted | None, keeper: Keeper, starter: Starter
    ) -> Attributes:
        data, offset, groups = tables[0]
        options, stopping = self._options(data, kept, keeper.seed), self._stopping(data)
        directions = read_directions(self.monotonic_cst, data, offset is None)
        if options.loss.refits_leaves and directions is not None:
            raise ValueError(
                f"loss={self.loss!r} refits each leaf, which would break monotonic_cst. Use "
                '"squared_error", or leave monotonic_cst out.'
            )
        n_kept = self.n_estimators_ if kept else 0
        if self.n_estimators < n_kept:
            raise ValueError(
                f"n_estimators={self.n_estimators} is fewer than the {n_kept} rounds already "
                "fitted. Raise it, or set warm_start=False."
            )
        rounds = min(self.n_estimators, USUAL_ROUNDS if self.early_stopping else NO_LIMIT)
        work = data.X.size * rounds * options.combiner.round_size / 8
        forest, scores = None, list[float]()
        with choose_backend(self.device, self.n_jobs, work, data.X, BOOSTING) as backend:
            if self.n_estimators > n_kept:
                placed = tuple(table.data.beside(backend) for table in tables)
                coded = code_table(
                    backend, placed, int(self.max_bins), directions, options.interactions
                )
                booster = Booster(
                    backend,
                    options,
                    placed,
                    targets_of(backend, tables),
                    coded,
                    kept,
                    keeper,
                    starter,
                )
                forest, scores = booster.fit(stopping, groups)
        if not forest:
            warn("The warm start added no round: n_estimators is reached, or none helped.")
        if kept:
            forest = join_rounds(kept.forest, forest) if forest else kept.forest
        assert forest
        if kept and len(self.validation_score_) > n_kept:
            scores = [*self.validation_score_[: n_kept + (not scores)], *scores]
        fitted = Fitted(data.schema, data.classes, forest, "newton", combiner=options.combiner)
        return {
            "_fitted": replace(fitted, has_offset=offset is not None, training=marks_of(data)),
            "_kept_seed": options.seed,
            "estimator_": DecisionTreeRegressor(device=self.device, n_jobs=self.n_jobs),
            "validation_score_": np.array(scores),
            "device_": backend.name,
        }

    @property
    def n_estimators_(self) -> int:
        """The rounds that the model has."""
        check_is_fitted(self)
        return len(self._fitted.members) // self._fitted.combiner.round_size

    def truncate(self, n: int) -> Self:
        """A new model of the first `n` rounds."""
        check("n", n, integer(1, self.n_estimators_), "truncate")
        attributes = {name: vars(self)[name] for name in ("_kept_seed", "estimator_", "device_")}
        attributes["_fitted"] = self._fitted.first(n * self._fitted.combiner.round_size)
        attributes["validation_score_"] = self.validation_score_[: n + 1].copy()
        return clone(self).set_params(n_estimators=n)._become(attributes)


@documented(**MEANINGS)
class GradientBoostedTreesClassifier(OffsetClassifier, GradientBoostedTrees):
    """Small trees fitted in turn, each a Newton step on the log loss of those before."""

    _allowed: ClassVar[dict[str, Allowed]] = ALLOWED | {"loss": one_of(["log_loss"])}
    _combiners = ("softmax_of_sums",)

    def __init__(
        self,
        n_estimators: int = 2000,
        *,
        loss: str = "log_loss",
        learning_rate: float = 0.05,
        max_depth: int | None = 6,
        min_samples_leaf: float = 8,
        l2_regularization: float = 0.1,
        subsample: float = 0.8,
        max_features: Any = "auto",
        max_bins: int = 255,
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        early_stopping: bool = True,
        scoring: Any = "loss",
        validation_fraction: float = 0.15,
        n_iter_no_change: int = 50,
        warm_start: bool = False,
        class_weight: Any = None,
        categorical_features: Any = "from_dtype",
        device: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())


@documented(**MEANINGS)
class GradientBoostedTreesRegressor(OffsetRegressor, GradientBoostedTrees):
    """Small trees fitted in turn, each a Newton step on the loss of those before."""

    _allowed: ClassVar[dict[str, Allowed]] = ALLOWED | {
        "loss": one_of(REGRESSION_LOSSES) | Allowed(callable, "a function of (y, score)")
    }
    _combiners = ("sum", "exp_of_sum")

    def __init__(
        self,
        n_estimators: int = 2000,
        *,
        loss: Any = "squared_error",
        quantile: float | None = None,
        tweedie_power: float = 1.5,
        learning_rate: float = 0.05,
        max_depth: int | None = 6,
        min_samples_leaf: float = 8,
        l2_regularization: float = 0.1,
        subsample: float = 0.8,
        max_features: Any = "auto",
        max_bins: int = 255,
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        early_stopping: bool = True,
        scoring: Any = "loss",
        validation_fraction: float = 0.15,
        n_iter_no_change: int = 50,
        warm_start: bool = False,
        categorical_features: Any = "from_dtype",
        device: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())
