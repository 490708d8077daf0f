"""What the functions on forests and bagging ask of their arguments."""

import math
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..data.table import Data
from ..estimators.bootstrap import BootstrapEnsemble
from ..growth.bags import were_drawn_from
from ..growth.members import Sampling
from ..kernels.layout import Array

MIN_WEIGHT = 2.0**-30


def require_bagged(model: Any) -> BootstrapEnsemble:
    if not isinstance(model, BootstrapEnsemble):
        raise ValueError(
            f"model must be a gputrees forest or bagging ensemble, not {type(model).__name__}."
        )
    check_is_fitted(model)
    model._fitted.of_one_target("This function")
    return model


def training_data(model: BootstrapEnsemble, X: Any, y: Any) -> Data:
    fitted = model._fitted
    n_rows = model._bags[-1].sampling.n_rows
    data = model._read(X, y, None, known=(fitted.schema, fitted.classes, ()))
    if len(data.y) != n_rows:
        raise ValueError(
            f"X has {len(data.y)} rows, but the model was fitted on {n_rows}. "
            "Pass its training data."
        )
    if not were_drawn_from(model._bags, data):
        raise ValueError(
            "X and y are not the rows that all members were fitted on, in that order, so it is "
            "unknown which were out of bag. Pass the training data as it was given to fit, or use "
            "sklearn.inspection.permutation_importance on held-out rows."
        )
    return data


def row_weights(sampling: Sampling, n_members: int) -> Array:
    """Up to 1, on the host. A heavy row is seldom out of bag, so it then counts all the more."""
    if sampling.chances is None:
        return np.ones(sampling.n_rows)
    weights = np.diff(sampling.chances, prepend=0).astype(np.float64)
    if sampling.replaces:
        draws = sampling.n_draws * weights / weights.sum()
        weights *= np.exp(np.minimum(draws, math.log(n_members)))
    return np.where(weights > 0, np.maximum(weights / weights.max(), MIN_WEIGHT), 0.0)
