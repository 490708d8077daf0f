"""Save and load estimators. The format is described in docs/file-format.md."""

import os
import zipfile
import zlib
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..data.times import ACCEPTED
from ..estimators.adaboost import AdaBoost
from ..estimators.base import Model
from ..estimators.bootstrap import BootstrapEnsemble
from ..estimators.ensemble import Ensemble
from ..estimators.graph import DecisionGraphClassifier
from ..estimators.quantile import QuantileForestRegressor
from ..estimators.tree import Tree
from ..growth.bags import Bags
from ..growth.members import Sampling
from ..kernels.layout import NO_LIMIT, Array
from ..model.validation import check_fitted, require, within
from .archive import read_archive, write_archive
from .document import describe, rebuild
from .upgrades import NewerFormatError, upgraded
from .values import fields_from_json, fields_to_json, from_json, to_json

ATTRIBUTES = (
    "cp_table_ device_ estimator_ estimator_errors_ estimator_weights_ "
    "oob_decision_function_ oob_prediction_ oob_score_ validation_score_ _kept_seed _kept_price"
).split()
DAMAGE = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    ArithmeticError,
    RuntimeError,
    EOFError,
    OSError,
    SyntaxError,
    zipfile.BadZipFile,
    zlib.error,
)


def save(model: Model, path: str | os.PathLike[str]) -> None:
    check_is_fitted(model)
    len(model._fitted.forest)  # refuses members from other libraries
    arrays: list[Array] = []
    attributes = {name: vars(model)[name] for name in ATTRIBUTES if name in vars(model)}
    document = {
        "estimator": to_json(model, arrays, "the model"),
        "attributes": fields_to_json(attributes, arrays),
        "model": fields_to_json(describe(model._fitted, getattr(model, "_bags", ())), arrays),
    }
    write_archive(path, document, arrays)


def check_sampling(sampling: Sampling, n_members: int) -> None:
    counts = sampling.n_rows - 1, sampling.n_draws
    require([type(count) is int and 0 <= count <= NO_LIMIT for count in counts], "row counts")
    require(type(sampling.seed) is int and 0 <= sampling.seed < 2**64, "seeds")
    require(sampling.replaces or sampling.n_draws <= sampling.n_rows, "row counts")
    if (chances := sampling.chances) is not None:
        require(chances.dtype == np.int64 and chances.shape == (sampling.n_rows,), "row weights")
        require(
            chances[-1] > 0 and within(np.diff(chances, prepend=0), 0, 2**62).all(), "row weights"
        )
    require(not 0 < len(sampling.training_sets) < n_members, "training sets")
    for rows in sampling.training_sets:
        require(
            rows.dtype == np.int64 and rows.ndim == 1 and within(rows, 0, sampling.n_rows).all(),
            "training sets",
        )


def check_bags(all_bags: tuple[Bags, ...], n_members: int) -> None:
    ends = [0, *(bags.members.stop for bags in all_bags)]
    require([bags.members.start for bags in all_bags] == ends[:-1], "members")
    require(ends[-1] == n_members and all(bags.members for bags in all_bags), "members")
    for bags in all_bags:
        check_sampling(bags.sampling, bags.members.stop)


def restore(document: dict[str, Any], arrays: list[Array]) -> Model:
    model = from_json(document["estimator"], arrays)
    saved = fields_from_json(document["attributes"], arrays)
    # Version 1 kept the fitted state among the attributes.
    state = saved if document["version"] == 1 else fields_from_json(document["model"], arrays)
    attributes = {name: saved[name] for name in ATTRIBUTES if name in saved}
    attributes |= rebuild(upgraded(state, document["version"]))
    fitted = attributes["_fitted"]
    for feature in fitted.schema.features:
        is_plain = all(isinstance(level, str | int | float) for level in feature.levels)
        _, marks, date_format, decimal_mark, thousands = feature.spelling
        is_plain &= all(
            isinstance(text, str) for text in (*marks, date_format or "", thousands or "")
        )
        is_plain &= decimal_mark in (None, ".", ",")
        require(
            isinstance(feature.name, str) and feature.measure in ACCEPTED and is_plain,
            "columns",
        )
    check_fitted(fitted)
    if fitted.unpruned:
        check_fitted(fitted.before_pruning())
    require(model._classifies == (fitted.classes is not None), "classes")
    require(fitted.combiner.name in model._combiners, "votes")
    require(isinstance(model, AdaBoost) == (fitted.combiner.weights is not None), "member weights")
    require(
        isinstance(attributes["estimator_"], Tree)
        if isinstance(model, Ensemble)
        else len(fitted.forest) == 1 or fitted.links is not None,
        "members",
    )
    require(
        isinstance(model, QuantileForestRegressor) == (fitted.leaf_targets is not None), "leaves"
    )
    require(isinstance(model, DecisionGraphClassifier) == (fitted.links is not None), "links")
    if fitted.combiner.adds_steps:
        require(attributes["validation_score_"].ndim == 1, "scores")
        require(
            type(attributes["_kept_seed"]) is int and 0 <= attributes["_kept_seed"] < 2**63, "seeds"
        )
    if isinstance(model, BootstrapEnsemble):
        check_bags(attributes["_bags"], len(fitted.forest))
    return model._become(attributes)


def load(path: str | os.PathLike[str]) -> Any:
    """The estimator that `save` wrote. It needs no GPU, and runs no code from the file."""
    with open(path, "rb") as file:
        try:
            return restore(*read_archive(file))
        except NewerFormatError as error:
            raise ValueError(f"{path} {error}") from None
        except DAMAGE as error:
            raise ValueError(
                f"{path} is not a gputrees model file, or is damaged ({error}). "
                "Copy or save it again."
            ) from error
