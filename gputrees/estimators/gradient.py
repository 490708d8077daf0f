"""Gradient boosting for classes and for numbers."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..alerts import warn
from ..data.sparse import SparseRows, dense
from ..data.table import Data
from ..device import (
    BOOSTING,
    array_module,
    choose_backend,
    frees_gpu_memory,
    move_to,
    runs_beside_its_data,
)
from ..growth.gradient.columns import encode_once
from ..growth.gradient.losses import Loss, loss_named
from ..growth.gradient.run import Options
from ..growth.gradient.stopping import Booster, Stopping, join_rounds
from ..kernels.boosting.layout import POISSON, QUANTILE
from ..kernels.layout import MAX_RANKS, NO_LIMIT, Array
from ..model.fitted import Fitted
from ..model.forest import Forest
from .base import Attributes, Regressor
from .decision_tree import DecisionTreeRegressor
from .docstrings import documented
from .ensemble import BoostedClassifier, Ensemble
from .options import read_directions
from .parameters import (
    BOOLEAN,
    COMMON,
    NONE,
    Allowed,
    as_count,
    count_features,
    integer,
    is_integer,
    one_of,
    real,
)
from .tree import require_target

MAX_SPARSE_CELLS = 1 << 28
USUAL_ROUNDS = 200  # for the choice of a device, where early stopping will decide
ALLOWED = COMMON | {
    "early_stopping": BOOLEAN,
    "l2_regularization": real(0, 1e50),
    "learning_rate": real(0, 2, "(]"),
    "max_bins": integer(2, MAX_RANKS),
    "n_iter_no_change": integer(1),
    "quantile": real(0, 1, "()") | NONE,
    "subsample": real(0, 1, "(]"),
}
MEANINGS = {
    "early_stopping": "Whether held-out rows, or `X_val`, choose the number of rounds.",
    "l2_regularization": "Added to a leaf's curvature, in which an average row has a weight of 1.",
    "learning_rate": "A factor on each tree's steps.",
    "loss": "What the trees bring down.",
    "max_bins": "A numeric column is cut into at most this many bins.",
    "n_estimators": "The most rounds. Of three or more classes, each gets a tree in a round.",
    "n_iter_no_change": "Stop after so many rounds with no new best loss.",
    "quantile": 'The one that `loss="quantile"` estimates.',
    "subsample": "Each row's chance to be drawn for a round.",
    "warm_start": "Whether `fit` keeps the fitted rounds, and adds to them. It does not refit.",
}


def as_dense_rows(data: Data) -> Data:
    """Without the rows that have no weight."""
    if isinstance(data.X, SparseRows) and len(data.X) * data.X.shape[1] > MAX_SPARSE_CELLS:
        raise ValueError(
            f"Gradient boosting makes a sparse X dense, up to {MAX_SPARSE_CELLS:,} cells, but "
            f"X has the shape {data.X.shape}. Pass the levels before encoding, or use a forest."
        )
    data = replace(data, X=dense(data.X))
    if data.weights is None or data.weights.all():
        return data
    X, y, weights = (
        array[move_to(array_module(array), data.weights > 0)]
        for array in (data.X, data.y, data.weights)
    )
    return replace(data, X=X, y=y, weights=weights)


class GradientBoostedTrees(Ensemble):
    _allowed: ClassVar[dict[str, Allowed]] = ALLOWED
    _kept_seed: int

    early_stopping: bool
    l2_regularization: float
    learning_rate: float
    loss: str
    max_bins: int
    max_depth: int | None
    max_features: Any
    min_samples_leaf: float
    monotonic_cst: Any
    n_iter_no_change: int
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
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Learn from a table X of any kind of columns. A refused fit leaves the model as it was.

        Early stopping watches `X_val` if it is given. Otherwise it holds rows out, and the model
        is then fitted again on all rows.
        """
        self._check_parameters()
        if (X_val is None) != (y_val is None) or (X_val is None and sample_weight_val is not None):
            raise ValueError("X_val and y_val go together. Pass both, or neither.")
        if X_val is not None and not self.early_stopping:
            raise ValueError(
                "X_val is for early stopping. Set early_stopping=True, or leave it out."
            )
        kept = self._fitted if self.warm_start and hasattr(self, "_fitted") else None
        if kept and is_integer(self.random_state) and self._seed() % 2**63 != self._kept_seed:
            raise ValueError(
                "A warm start cannot change random_state, which chose the held-out rows. Set it "
                "back, or to None, or set warm_start=False."
            )
        known = kept and (kept.schema, kept.classes, ())
        data = self._read(X, y, sample_weight, known=known, refuses_new_levels=True)
        validation = None
        if X_val is not None:
            validation = self._read_validation(data, X_val, y_val, sample_weight_val)
        return self._become(self._boost(as_dense_rows(data), validation, kept))

    def _read_validation(self, data: Data, X: Any, y: Any, weights: Any) -> Data:
        try:
            held_out = as_dense_rows(
                self._read(X, y, weights, known=(data.schema, data.classes, ()))
            )
        except ValueError as error:
            raise ValueError(f"In X_val or y_val: {error}") from error
        if self.loss == "poisson" and float(held_out.y.min()) < 0:
            raise ValueError("loss='poisson' needs y_val of 0 or more. Drop the negative rows.")
        return held_out

    def _loss(self, data: Data, directions: Array, kept: Fitted | None) -> Loss:
        quantile = getattr(self, "quantile", None)
        if (self.loss == "quantile") != (quantile is not None):
            raise ValueError('loss="quantile" and quantile= go together. Pass both, or neither.')
        loss = loss_named(self.loss, quantile, len(data.classes or ()))
        if loss.kind == POISSON:
            require_target(data, "poisson", "loss")
        if loss.kind == QUANTILE and directions is not None:
            raise ValueError(
                f"loss={self.loss!r} refits each leaf, which would break monotonic_cst. Use "
                '"squared_error", or leave monotonic_cst out.'
            )
        if kept and kept.combiner.name != loss.combiner.name:
            raise ValueError(
                f"A warm start cannot change to loss={self.loss!r}. Set warm_start=False."
            )
        return loss

    def _stopping(self) -> Stopping:
        return Stopping(
            max_rounds=int(self.n_estimators),
            patience=int(self.n_iter_no_change),
            fraction=float(self.validation_fraction) * bool(self.early_stopping),
            refits=not self.warm_start,
            is_shown=bool(self.verbose),
        )

    def _boost(self, data: Data, validation: Data | None, kept: Fitted | None) -> Attributes:
        directions = read_directions(self.monotonic_cst, data)
        options = Options(
            loss=self._loss(data, directions, kept),
            learning_rate=float(self.learning_rate),
            l2=float(self.l2_regularization),
            subsample=float(self.subsample),
            max_depth=int(self.max_depth or NO_LIMIT),
            min_rows=as_count(self.min_samples_leaf, len(data.y), 1),
            n_drawn=count_features(self.max_features, data.X.shape[1]),
            seed=self._kept_seed if kept else self._seed() % 2**63,
        )
        n_kept = self.n_estimators_ if kept else 0
        if self.n_estimators < n_kept:
            raise ValueError(
                f"n_estimators={self.n_estimators} is fewer than the {n_kept} rounds already "
                "fitted. Raise it, or set warm_start=False."
            )
        combiner = options.loss.combiner
        rounds = min(self.n_estimators, USUAL_ROUNDS if self.early_stopping else NO_LIMIT)
        work = data.X.size * rounds * combiner.round_size / 8
        forest, losses = None, list[float]()
        with choose_backend(self.device, self.n_jobs, work, data.X, BOOSTING) as backend:
            if self.n_estimators > n_kept:
                data = data.on(backend)
                encoded = encode_once(backend, data, int(self.max_bins), directions)
                booster = Booster(backend, options, data, encoded, kept)
                forest, losses = booster.fit(
                    self._stopping(), validation and validation.on(backend)
                )
        if forest:
            forest = Forest(forest.trees._replace(kind=data.schema.kinds))
        else:
            warn("The warm start added no round: n_estimators is reached, or none helped.")
        if kept:
            forest = join_rounds(kept.forest, forest) if forest else kept.forest
        assert forest
        scores = -np.array(losses)
        if kept and len(self.validation_score_) > n_kept:
            scores = np.append(self.validation_score_[: n_kept + (not losses)], scores)
        return {
            "_fitted": Fitted(data.schema, data.classes, forest, "newton", combiner=combiner),
            "_kept_seed": options.seed,
            "estimator_": DecisionTreeRegressor(device=self.device, n_jobs=self.n_jobs),
            "validation_score_": scores,
            "device_": backend.name,
        }

    @property
    def n_estimators_(self) -> int:
        """The rounds that the model has."""
        check_is_fitted(self)
        return len(self._fitted.members) // self._fitted.combiner.round_size


@documented(**MEANINGS)
class GradientBoostedTreesClassifier(BoostedClassifier, GradientBoostedTrees):
    """Small trees fitted in turn, each a Newton step on the log loss of those before."""

    _allowed: ClassVar[dict[str, Allowed]] = ALLOWED | {"loss": one_of(["log_loss"])}
    _combiners = ("softmax_of_sums",)

    def __init__(
        self,
        n_estimators: int = 2000,
        *,
        loss: str = "log_loss",
        learning_rate: float = 0.06,
        max_depth: int | None = 6,
        min_samples_leaf: float = 5,
        l2_regularization: float = 1.0,
        subsample: float = 0.8,
        max_features: Any = 0.5,
        max_bins: int = 255,
        monotonic_cst: Any = None,
        early_stopping: bool = True,
        validation_fraction: float = 0.15,
        n_iter_no_change: int = 40,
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
class GradientBoostedTreesRegressor(Regressor, GradientBoostedTrees):
    """Small trees fitted in turn, each a Newton step on the loss of those before."""

    _allowed: ClassVar[dict[str, Allowed]] = ALLOWED | {
        "loss": one_of(["squared_error", "absolute_error", "poisson", "quantile"])
    }
    _combiners = ("sum", "exp_of_sum")

    def __init__(
        self,
        n_estimators: int = 2000,
        *,
        loss: str = "squared_error",
        quantile: float | None = None,
        learning_rate: float = 0.06,
        max_depth: int | None = 6,
        min_samples_leaf: float = 5,
        l2_regularization: float = 1.0,
        subsample: float = 0.8,
        max_features: Any = 0.5,
        max_bins: int = 255,
        monotonic_cst: Any = None,
        early_stopping: bool = True,
        validation_fraction: float = 0.15,
        n_iter_no_change: int = 40,
        warm_start: bool = False,
        categorical_features: Any = "from_dtype",
        device: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())
