"""What the functions on forests and bagging ask of their arguments."""

from typing import Any

from sklearn.utils.validation import check_is_fitted

from ..data.table import Data
from ..estimators.bootstrap import BootstrapEnsemble
from ..growth.bags import were_drawn_from


def require_bagged(model: Any) -> BootstrapEnsemble:
    if not isinstance(model, BootstrapEnsemble):
        raise ValueError(
            f"model must be a gputrees forest or bagging ensemble, not {type(model).__name__}."
        )
    check_is_fitted(model)
    model._fitted.of_one_target("This function")
    return model


def training_data(model: BootstrapEnsemble, X: Any, y: Any) -> Data:
    model._require_unseen_rows(model.estimator_, "An out-of-bag figure")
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
