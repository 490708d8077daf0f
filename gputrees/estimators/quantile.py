"""Quantile regression forests (Meinshausen, 2006)."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..data.table import Data
from ..device import runs_beside_its_data
from ..kernels.backend import Backend
from ..kernels.layout import Array
from ..model.fitted import Fitted
from ..model.residents import learn_leaf_targets
from .docstrings import documented
from .forest import RandomForestRegressor
from .parameters import real


@documented()
class QuantileForestRegressor(RandomForestRegressor):
    """A random forest that remembers the training targets in its leaves, to predict quantiles.

    Its leaves have ten rows by default: with fewer, ranges can be too narrow.
    The targets take 4 bytes for each tree and training row, and 12 with weights.
    """

    _takes_several = False
    monotonic_cst: Any

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 10,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        max_leaf_nodes: int | None = None,
        max_features: Any = 1.0,
        ccp_alpha: float = 0.0,
        alpha_split: float | None = None,
        max_bins: int | None = 255,
        splitter: str = "best",
        monotonic_cst: Any = None,
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: Any = False,
        warm_start: bool = False,
        weights_are: str = "auto",
        categorical_features: Any = "from_dtype",
        device: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.monotonic_cst is not None:
            raise ValueError(
                "monotonic_cst bounds the leaves' means, but not their quantiles. Leave it out, or "
                "use RandomForestRegressor for a monotone mean."
            )

    def _completed(self, backend: Backend, fitted: Fitted, data: Data) -> Fitted:
        targets = learn_leaf_targets(
            backend, fitted.forest, data.on(backend).X, data.y, data.weights
        )
        return replace(fitted, leaf_targets=targets)

    @runs_beside_its_data
    def predict(self, X: Any, quantiles: Any = None) -> Array:
        """The mean; or (rows, quantiles), each of them a target that training saw."""
        if quantiles is None:
            return super().predict(X)
        levels = np.ravel(np.asarray(quantiles, object))
        if not (len(levels) and all(map(real(0, 1).test, levels))):
            raise ValueError(
                f"quantiles must be numbers from 0 to 1, as in [0.05, 0.95], not {quantiles!r}."
            )
        matrix = self._query(X, takes_stores=True).X
        fitted = self._fitted
        assert fitted.leaf_targets is not None
        with self._predicting_backend(matrix) as backend:
            found = fitted.leaf_targets.quantiles(
                backend, fitted.forest, matrix, levels.astype(float)
            )
        return found if np.ndim(quantiles) else found[:, 0]
