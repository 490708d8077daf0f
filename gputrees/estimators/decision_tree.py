"""Decision trees whose criterion, branching and stopping rules can be mixed freely."""

from typing import Any

import numpy as np
from scipy.special import xlogy
from scipy.stats import entropy
from sklearn.base import clone
from sklearn.utils import Bunch

from ..data.binning import Binning
from ..data.sums import pool_size, summable
from ..data.table import Data
from ..device import to_host
from ..growth.config import FitConfig, Obliques, SampleSize
from ..growth.impurity_pruning import ImpurityPruning, pruning_path
from ..kernels.layout import CHI2, F_TEST, LEARNED_SIDE, TSCHUPROW
from ..kernels.objectives.criteria import CLASS_CRITERIA, CRITERIA, NUMBER_CRITERIA
from ..kernels.objectives.entropy import ENTROPY
from ..kernels.objectives.poisson import POISSON
from ..model.draft import unpack
from ..model.fitted import Fitted
from ..model.forest import split_gains
from .base import Classifier, Regressor
from .docstrings import documented
from .options import read_directions
from .parameters import (
    COMMON,
    WEIGHT_TABLES,
    as_count,
    count_features,
    one_of,
)
from .tree import Tree

# For several targets: the power of their number by which a gain exceeds the targets' mean gain.
GAIN_SCALES = {"gini": -1, "entropy": 0, "log_loss": 0, "squared_error": 1}
SUMS_OFFERED = 2  # to a tree, for each time that it is offered a numeric column
OBLIQUE_EFFORT = 4  # on the share that a node draws: trees differ enough by their sums


def root_impurity(fitted: Fitted, data: Data, target: int) -> float:
    """`fitted` has only that one of the data's targets."""
    if fitted.classes:
        shares = fitted.objective.answers(fitted.forest.trees.values[:1].astype(np.float64))[0]
        return entropy(shares, base=2) if fitted.objective is ENTROPY else 1 - shares @ shares
    y = to_host(data.y).reshape(len(data.y), -1)[:, target]
    weights = to_host(data.weights)
    mean = np.average(y, weights=weights)
    losses = xlogy(y, y / mean) if fitted.objective is POISSON else (y - mean) ** 2
    return float(np.average(losses, weights=weights))


class DecisionTree(Tree):
    _missing = LEARNED_SIDE
    _takes_several = True

    splitter: str
    monotonic_cst: Any
    criterion: str
    branching: str
    min_samples_split: float
    min_samples_leaf: float
    min_weight_fraction_leaf: float
    min_impurity_decrease: float
    max_leaf_nodes: int | None
    max_features: Any
    ccp_alpha: float
    alpha_merge: float
    alpha_split: float | None
    max_bins: int | None

    @property
    def _tests_counts(self) -> bool:
        is_a_test = CRITERIA[self.criterion].statistic in (CHI2, TSCHUPROW, F_TEST)
        return is_a_test or self.branching == "merge" or self.alpha_split is not None

    @property
    def max_features_(self) -> int:
        """How many columns a node draws."""
        return count_features(self.max_features, self.n_features_in_)

    def _check_choices(self, data: Data) -> None:
        has_limits = self.monotonic_cst is not None
        if self.branching != "binary" and (self.splitter != "best" or has_limits):
            raise ValueError('splitter and monotonic_cst need branching="binary".')
        if self.splitter == "oblique" and has_limits:
            raise ValueError('monotonic_cst cannot bound an oblique split. Use splitter="best".')
        if self.splitter == "oblique" and data.source.is_sparse:
            raise ValueError('splitter="oblique" needs a dense X. Pass X.toarray().')
        is_plain = not self._tests_counts and getattr(self, "max_purity", 1.0) == 1.0
        if data.targets and not (is_plain and self.criterion in GAIN_SCALES):
            raise ValueError(
                f"Several targets need a criterion of {', '.join(GAIN_SCALES)}, and no merging, "
                "alpha_split or max_purity. Or fit a model for each."
            )

    def _obliques(self, data: Data, draws_all: bool) -> Obliques | None:
        """A tree that tries every column at every node tries every sum too."""
        is_thorough = draws_all and self.max_features is None
        pool = pool_size(data, is_thorough) if self.splitter == "oblique" else 0
        if not pool:
            return None
        share = min(pool, SUMS_OFFERED * len(summable(data.schema)))
        n_repeats = 1 if draws_all else pool // share
        return Obliques(pool, pool if is_thorough else share * n_repeats, n_repeats, is_thorough)

    def _config(self, data: Data, n_features: int, size: SampleSize) -> FitConfig:
        self._check_choices(data)
        splitter = "random" if self.splitter == "random" else self.branching
        params = self._tree_params(data, n_features, self.criterion, splitter)
        n_drawn = count_features(self.max_features, n_features)
        obliques = self._obliques(data, n_drawn == n_features)
        n_offered = n_features
        if obliques:
            n_once = n_features + obliques.n_offered // obliques.n_repeats
            n_drawn = min(n_once, -(-OBLIQUE_EFFORT * n_drawn * n_once // n_features))
            n_offered = n_once * obliques.n_repeats
        directions = read_directions(self.monotonic_cst, data)
        n_copies = data.n_targets if data.classes else 1
        gain_scale = data.n_targets ** GAIN_SCALES.get(self.criterion, 0)
        min_rows_leaf = as_count(self.min_samples_leaf, data.n_used, 1)
        min_rows_split = max(as_count(self.min_samples_split, data.n_used, 2), 2 * min_rows_leaf)
        params = params._replace(
            n_drawn=n_drawn,
            shuffles=n_drawn < n_offered,
            is_monotone=directions is not None,
            max_depth=min(params.max_depth, int(self.max_leaf_nodes or 2**40) - 1),
            min_rows_split=min_rows_split * n_copies,
            min_rows_leaf=min_rows_leaf * n_copies if min_rows_leaf > 1 else 1,
            min_share_leaf=float(self.min_weight_fraction_leaf),
            min_gain=float(self.min_impurity_decrease * gain_scale),
            max_purity=float(getattr(self, "max_purity", 1.0)),
            alpha_merge=float(self.alpha_merge),
            alpha_split=float(self.alpha_split or 1.0),
            reports_p=self._tests_counts,
            bonferroni=self.branching == "merge",
        )
        prunes = self.max_leaf_nodes or self.ccp_alpha
        pruning = (
            ImpurityPruning(self.max_leaf_nodes, self.ccp_alpha * gain_scale) if prunes else None
        )
        binning = Binning(self.max_bins and int(self.max_bins))
        return FitConfig(params, binning, pruning, directions=directions, obliques=obliques)

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """The `ccp_alphas` at which the whole tree loses splits, and its leaves' `impurities`."""
        fitted = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)._fitted
        views = [fitted.for_target(target) for target in range(len(fitted.targets))] or [fitted]
        draft = unpack(fitted.forest.trees)
        data = self._read_for(self, X, y, sample_weight)
        root = np.mean([root_impurity(view, data, place) for place, view in enumerate(views)])
        weight = fitted.objective.weights(draft.values[:1])[0]
        gain_scale = len(views) ** GAIN_SCALES.get(self.criterion, 0)
        gains = split_gains(draft, fitted.params) / (weight * gain_scale)
        prices, losses = pruning_path(draft, gains)
        impurities = np.maximum(root - gains.sum() + np.cumsum([0.0, *losses]), 0.0)
        return Bunch(ccp_alphas=np.append(0.0, prices), impurities=impurities)


@documented()
class DecisionTreeClassifier(Classifier, DecisionTree):
    """A classification tree whose criterion, branching and stopping can be mixed freely."""

    _allowed = COMMON | {
        "criterion": one_of(CLASS_CRITERIA),
        "class_weight": COMMON["class_weight"] | WEIGHT_TABLES,
    }

    def __init__(
        self,
        *,
        criterion: str = "gini",
        branching: str = "binary",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        max_leaf_nodes: int | None = None,
        max_features: Any = None,
        ccp_alpha: float = 0.0,
        max_purity: float = 1.0,
        alpha_merge: float = 0.05,
        alpha_split: float | None = None,
        max_bins: int | None = None,
        splitter: str = "best",
        monotonic_cst: Any = None,
        class_weight: Any = None,
        weights_are: str = "auto",
        first_split: Any = None,
        categorical_features: Any = "from_dtype",
        device: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())


@documented()
class DecisionTreeRegressor(Regressor, DecisionTree):
    """A regression tree whose criterion, branching and stopping can be mixed freely."""

    _allowed = COMMON | {"criterion": one_of(NUMBER_CRITERIA)}

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        branching: str = "binary",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        max_leaf_nodes: int | None = None,
        max_features: Any = None,
        ccp_alpha: float = 0.0,
        alpha_merge: float = 0.05,
        alpha_split: float | None = None,
        max_bins: int | None = None,
        splitter: str = "best",
        monotonic_cst: Any = None,
        weights_are: str = "auto",
        first_split: Any = None,
        categorical_features: Any = "from_dtype",
        device: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())
