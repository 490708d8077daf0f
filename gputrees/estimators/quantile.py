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

    That takes 4 bytes for each tree and training row, and 12 with weights.
    """

    _takes_several = False

    def _completed(self, backend: Backend, fitted: Fitted, data: Data) -> Fitted:
        targets = learn_leaf_targets(backend, fitted.forest, data.X, data.y, data.weights)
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
        matrix = self._query(X).X
        fitted = self._fitted
        assert fitted.leaf_targets is not None
        with self._predicting_backend(matrix) as backend:
            found = fitted.leaf_targets.quantiles(
                backend, fitted.forest, matrix, levels.astype(float)
            )
        return found if np.ndim(quantiles) else found[:, 0]
