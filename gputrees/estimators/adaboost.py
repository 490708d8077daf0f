"""AdaBoost for classes and for numbers."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from ..data.levels import needs_cross_fitting
from ..data.table import Data
from ..device import TREES, choose_backend
from ..growth.adaboost import (
    AdaBoostRule,
    ClassLoss,
    RegressionLoss,
    RowLoss,
    boost,
    foreign_fitter,
    kept_rounds,
    tree_fitter,
)
from ..growth.config import NO_CONFIG, FitConfig, SampleSize
from ..growth.foreign import takes_weights
from ..growth.members import Sampling, chances_of
from ..kernels.layout import Array
from ..model.combiners import COMBINERS
from .base import NO_UNIT, Attributes, Regressor
from .decision_tree import DecisionTreeClassifier, DecisionTreeRegressor
from .docstrings import documented
from .ensemble import BoostedClassifier, Ensemble
from .tree import Tree

WELL_FILLED = 100  # rows a level: rounds return to a column, and learn more of it than one tree


class AdaBoost(Ensemble):
    estimator: Any
    learning_rate: float

    def _loss(self, data: Data) -> RowLoss:
        raise NotImplementedError

    def _config(self, member: Tree, data: Data) -> FitConfig:
        """Our default members rank levels as a forest's do, if some column has many."""
        member._require_no_bag("AdaBoost")
        columns = range(data.X.shape[1])
        config = self._member_config(member, data, SampleSize(data.n_used, data.n_used))
        if self.estimator is not None:
            return config
        has_many = any(needs_cross_fitting(data, index, WELL_FILLED) for index in columns)
        binning = replace(config.binning, well_filled=WELL_FILLED)
        return replace(
            config, params=config.params._replace(ranks_levels=has_many), binning=binning
        )

    def _learn(self, X: Any, y: Any, sample_weight: Any, checkpoint: Any = None) -> Attributes:
        template = self._template()
        # Weights, those of classes too, are only where boosting's own start.
        data = self._read_as(template, X, y, sample_weight, keeps_counts=False, use=NO_UNIT)
        is_ours = isinstance(template, Tree)
        retries = bool(getattr(self, "resample", False)) or not (is_ours or takes_weights(template))
        resamples = retries or not self._classifies
        n_rows = len(data.y)
        n_used = data.n_used
        keeper = self._keeper(checkpoint, self._seed(), [data])
        seed, work = keeper.seed, 16 * data.X.size * is_ours
        with keeper, choose_backend(self.device, self.n_jobs, work, data.X, TREES) as backend:
            data = data.on(backend)
            config = self._config(template, data) if is_ours else NO_CONFIG
            fit_member, assemble = (
                tree_fitter(backend, config, data, seed)
                if is_ours
                else foreign_fitter(backend, template, data)
            )

            def fit_round(attempt: int, weights: Array) -> tuple[Any, Array]:
                sampling = Sampling(seed, n_rows)
                if resamples:
                    sampling = Sampling(seed, n_rows, n_used, True, chances_of(weights))
                weighted = replace(data, weights=weights * n_used)
                return fit_member(
                    self._members(template, config, weighted, sampling, range(attempt, attempt + 1))
                )

            start = backend.xp.ones(n_rows) if data.weights is None else data.weights
            booster = AdaBoostRule(self._loss(data), float(self.learning_rate), retries)
            rounds = partial(boost, backend, fit_round, booster, data.y, start)
            shown = tqdm(
                kept_rounds(backend, keeper, rounds, self.n_estimators),
                total=self.n_estimators,
                unit="round",
                disable=not self.verbose,
            )
            members, member_weights, errors, _ = zip(*shown, strict=True)
        combiner = COMBINERS[self._combiners[0]](np.array(member_weights))
        unused = self.n_estimators - len(members)
        return {
            "_fitted": replace(assemble(list(members)), combiner=combiner),
            "estimator_": template,
            "estimator_weights_": np.append(member_weights, np.zeros(unused)),
            "estimator_errors_": np.append(errors, np.ones(unused)),
            "device_": backend.name,
        }


@documented(estimator="Any gputrees tree or scikit-learn classifier. None is a stump.")
class AdaBoostClassifier(BoostedClassifier, AdaBoost):
    """Members fitted in turn, each with more weight on the rows that the last got wrong."""

    _combiners = ("weighted_vote",)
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

    def _loss(self, data: Data) -> RowLoss:
        n_classes = 2 if self.algorithm == "M1" else max(2, len(data.classes or ()))
        return ClassLoss(1.0 - 1.0 / n_classes)


@documented(estimator="Any gputrees tree or scikit-learn regressor. None is a tree of depth 3.")
class AdaBoostRegressor(Regressor, AdaBoost):
    """AdaBoost.R2: members fitted on rows drawn by weight, and their weighted median."""

    _combiners = ("weighted_median",)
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

    def _loss(self, data: Data) -> RowLoss:
        return RegressionLoss(self.loss)
