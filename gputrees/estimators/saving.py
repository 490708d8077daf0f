"""Save and load estimators. The format is described in docs/file-format.md."""

import dataclasses
import inspect
import os
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..data.schema import Feature, Schema
from ..data.targets import Classes
from ..export.archive import NewerFileError, read_archive, write_archive
from ..growth.members import Sampling
from ..kernels.layout import NO_LIMIT, Array
from ..model.fitted import Fitted
from ..model.forest import Forest, from_named_arrays, named_arrays
from ..model.validation import check_fitted, require, within
from .bagged import Bagged
from .base import Model
from .boosted import Boosted
from .ensemble import Ensemble
from .tree import Tree

RECORDS = {kind.__name__: kind for kind in (Classes, Feature, Fitted, Sampling, Schema)}
ATTRIBUTES = (
    "_fitted _sampling cp_table_ device_ estimator_ estimator_errors_ estimator_weights_ "
    "oob_decision_function_ oob_prediction_ oob_score_"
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


def buildable(name: str) -> Any:
    """Our estimator or scikit-learn's splitter of that name: all that a file can construct."""
    from sklearn import model_selection

    import gputrees

    ours, theirs = getattr(gputrees, name, None), getattr(model_selection, name, None)
    if inspect.isclass(ours) and issubclass(ours, Model):
        return ours
    return theirs if inspect.isclass(theirs) and hasattr(theirs, "get_n_splits") else None


def arguments_of(value: Any) -> dict[str, Any]:
    own = vars(value) | getattr(value, "cvargs", {})  # repeated splitters keep some apart
    arguments = {name: own[name] for name in inspect.signature(type(value)).parameters}
    if callable(arguments.get("oob_score")):
        arguments["oob_score"] = True
    return arguments


def to_json(value: Any, arrays: list[Array], name: str) -> Any:
    """Anything but a JSON scalar or list becomes {kind: contents}."""

    def fields(named: Mapping[str, Any]) -> dict[str, Any]:
        return {key: to_json(own, arrays, key) for key, own in named.items()}

    kind = type(value).__name__
    if isinstance(value, np.number | np.bool_ | np.str_):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return [to_json(own, arrays, name) for own in value]
    if isinstance(value, tuple | set | range):
        return {"tuple": to_json(list(value), arrays, name)}
    if isinstance(value, Mapping):
        return {"dict": to_json([list(pair) for pair in value.items()], arrays, name)}
    if isinstance(value, np.random.RandomState):
        return {"RandomState": to_json(value.get_state(), arrays, name)}
    if isinstance(value, Forest):
        return {"Forest": fields(named_arrays(value.trees))}
    if RECORDS.get(kind) is type(value):
        return {
            kind: fields({own.name: getattr(value, own.name) for own in dataclasses.fields(value)})
        }
    if buildable(kind) is type(value):
        return {kind: fields(arguments_of(value))}
    if not hasattr(value, "__array__"):
        raise ValueError(
            f"A model file cannot hold the {kind} in {name}. Replace it with plain values, "
            "or pickle the model."
        )
    array = np.asarray(value)
    if array.dtype.names:
        return {"table": fields({key: array[key] for key in array.dtype.names})}
    if array.dtype.kind in "OT":
        return {"objects": to_json(array.tolist(), arrays, "the labels or " + name)}
    arrays.append(array)
    return {"array": len(arrays) - 1}


def from_json(value: Any, arrays: list[Array]) -> Any:
    if isinstance(value, list):
        return [from_json(own, arrays) for own in value]
    if not isinstance(value, dict):
        return value
    ((kind, contents),) = value.items()
    if kind == "array":
        return arrays[contents]
    if kind == "RandomState":
        generator = np.random.RandomState()
        generator.set_state(from_json(contents, arrays))
        return generator
    if kind in ("tuple", "dict", "objects"):
        items = from_json(contents, arrays)
        return (
            tuple(items)
            if kind == "tuple"
            else dict(items)
            if kind == "dict"
            else np.array(items, object)
        )
    fields = {key: from_json(own, arrays) for key, own in contents.items()}
    if kind == "Forest":
        return Forest(from_named_arrays(fields))
    if kind == "table":
        rows = list(zip(*fields.values(), strict=True))
        return np.array(rows, [(key, own.dtype) for key, own in fields.items()])
    return (RECORDS.get(kind) or buildable(kind))(**fields)


def save(model: Model, path: str | os.PathLike[str]) -> None:
    check_is_fitted(model)
    len(model._fitted.forest)  # refuses members from other libraries
    arrays: list[Array] = []
    attributes = {
        name: to_json(vars(model)[name], arrays, name) for name in ATTRIBUTES if name in vars(model)
    }
    write_archive(
        path, {"estimator": to_json(model, arrays, "the model"), "attributes": attributes}, arrays
    )


def check_sampling(sampling: Sampling, n_members: int) -> None:
    counts = sampling.n_rows - 1, sampling.n_draws
    require([type(own) is int and 0 <= own <= NO_LIMIT for own in counts], "row counts")
    require(type(sampling.seed) is int and 0 <= sampling.seed < 2**64, "seeds")
    require(sampling.replaces or sampling.n_draws <= sampling.n_rows, "row counts")
    if (chances := sampling.chances) is not None:
        require(chances.dtype == np.int64 and chances.shape == (sampling.n_rows,), "row weights")
        require(
            chances[-1] > 0 and within(np.diff(chances, prepend=0), 0, 2**62).all(), "row weights"
        )
    require(len(sampling.training_sets) in (0, n_members), "training sets")
    for rows in sampling.training_sets:
        require(
            rows.dtype == np.int64 and rows.ndim == 1 and within(rows, 0, sampling.n_rows).all(),
            "training sets",
        )


def restore(document: dict[str, Any], arrays: list[Array]) -> Model:
    model, saved = from_json(document["estimator"], arrays), document["attributes"]
    attributes = {name: from_json(saved[name], arrays) for name in ATTRIBUTES if name in saved}
    fitted = attributes["_fitted"]
    for feature in fitted.schema.features:
        is_plain = all(isinstance(level, str | int | float) for level in feature.levels)
        require(
            isinstance(feature.name, str) and isinstance(feature.levels, tuple) and is_plain,
            "columns",
        )
    check_fitted(fitted)
    require(model._classifies == (fitted.classes is not None), "classes")
    require(isinstance(model, Boosted) == (fitted.says is not None), "member weights")
    require(
        isinstance(attributes["estimator_"], Tree)
        if isinstance(model, Ensemble)
        else len(fitted.forest) == 1,
        "members",
    )
    if isinstance(model, Bagged):
        check_sampling(attributes["_sampling"], len(fitted.forest))
    return model._become(attributes)


def load(path: str | os.PathLike[str]) -> Any:
    """The estimator that `save` wrote. It needs no GPU, and runs no code from the file."""
    with open(path, "rb") as file:
        try:
            return restore(*read_archive(file))
        except NewerFileError as error:
            raise ValueError(f"{path} {error}. Upgrade gputrees to open it.") from None
        except DAMAGE as error:
            raise ValueError(
                f"{path} is not a gputrees model file, or is damaged ({error}). "
                "Copy or save it again."
            ) from error
