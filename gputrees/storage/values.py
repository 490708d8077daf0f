"""Parameters, labels and arrays as JSON. Anything but a scalar or list becomes {kind: contents}."""

import datetime
import inspect
import uuid
from collections.abc import Callable, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from ..estimators.base import Model
from ..kernels.layout import Array

RECORDS_1 = ("Classes", "Feature", "Fitted", "Forest", "Sampling", "Schema")  # version 1's kinds


def zone_name(moment: Any) -> str | None:
    return getattr(moment.tzinfo, "key", None)


def in_zone(moment: pd.Timestamp, zone: str | None) -> pd.Timestamp:
    return moment.tz_convert(zone) if zone else moment


# Kinds of label: the type, its parts, and how to make one of them. Subclasses come first.
LABELS: dict[str, tuple[type, Callable[..., list[Any]], Callable[..., Any]]] = {
    "timestamp": (
        pd.Timestamp,
        lambda value: [value.isoformat(), zone_name(value)],
        lambda text, zone: in_zone(pd.Timestamp(text), zone),
    ),
    "datetime": (
        datetime.datetime,
        lambda value: [value.isoformat()],
        datetime.datetime.fromisoformat,
    ),
    "date": (datetime.date, lambda value: [value.isoformat()], datetime.date.fromisoformat),
    "time": (datetime.time, lambda value: [value.isoformat()], datetime.time.fromisoformat),
    "nanoseconds": (pd.Timedelta, lambda value: [value.value], pd.Timedelta),
    "timedelta": (
        datetime.timedelta,
        lambda value: [value.days, value.seconds, value.microseconds],
        datetime.timedelta,
    ),
    "period": (
        pd.Period,
        lambda value: [value.ordinal, value.freqstr],
        lambda ordinal, unit: pd.Period(ordinal=ordinal, freq=unit),
    ),
    "interval": (pd.Interval, lambda value: [value.left, value.right, value.closed], pd.Interval),
    "decimal": (Decimal, lambda value: [str(value)], Decimal),
    "fraction": (
        Fraction,
        lambda value: [value.numerator, value.denominator],
        lambda a, b: Fraction(a, b),
    ),
    "bytes": (bytes, lambda value: [value.hex()], bytes.fromhex),
    "uuid": (uuid.UUID, lambda value: [value.hex], uuid.UUID),
}


def buildable(name: str) -> Any:
    """Our estimator or scikit-learn's splitter of that name: all that a file can construct."""
    from sklearn import model_selection

    import gputrees

    ours = getattr(gputrees, name, None)
    theirs = getattr(model_selection, name, None)
    if inspect.isclass(ours) and issubclass(ours, Model):
        return ours
    return theirs if inspect.isclass(theirs) and hasattr(theirs, "get_n_splits") else None


def arguments_of(value: Any) -> dict[str, Any]:
    attributes = vars(value) | getattr(value, "cvargs", {})  # repeated splitters keep some apart
    arguments = {name: attributes[name] for name in inspect.signature(type(value)).parameters}
    if callable(arguments.get("oob_score")):
        arguments["oob_score"] = True
    for name in ("loss", "scoring"):  # no fit takes this word, so none runs without the function
        if callable(arguments.get(name)):
            arguments[name] = "a function that was not saved"
    return arguments


def fields_to_json(named: Mapping[str, Any], arrays: list[Array]) -> dict[str, Any]:
    return {key: to_json(part, arrays, key) for key, part in named.items()}


def to_json(value: Any, arrays: list[Array], name: str) -> Any:
    """Arrays are appended to `arrays`. `name` is for an error."""
    kind = type(value).__name__
    if isinstance(value, np.number | np.bool_ | np.str_) and not isinstance(value, np.timedelta64):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return [to_json(item, arrays, name) for item in value]
    if isinstance(value, tuple | set | frozenset | range):
        items = sorted(value, key=repr) if isinstance(value, set | frozenset) else list(value)
        return {"tuple": to_json(items, arrays, name)}
    if isinstance(value, Mapping) and all(type(key) is str for key in value):
        return {"record": fields_to_json(value, arrays)}
    if isinstance(value, Mapping):
        return {"dict": to_json([list(pair) for pair in value.items()], arrays, name)}
    if isinstance(value, np.random.RandomState):
        return {"RandomState": to_json(value.get_state(), arrays, name)}
    if isinstance(value, np.datetime64 | np.timedelta64):
        return {"item": to_json(np.array([value]), arrays, name)}
    for word, (label_type, parts_of, _) in LABELS.items():
        if isinstance(value, label_type):
            return {word: to_json(parts_of(value), arrays, name)}
    if buildable(kind) is type(value):
        return {kind: fields_to_json(arguments_of(value), arrays)}
    if not hasattr(value, "__array__"):
        raise ValueError(
            f"A model file cannot hold the {kind} in {name}. Replace it with plain values, "
            "or pickle the model."
        )
    array = np.asarray(value)
    if array.dtype.names:
        return {"table": fields_to_json({key: array[key] for key in array.dtype.names}, arrays)}
    if array.dtype.kind in "OT":
        return {"objects": to_json(array.tolist(), arrays, name)}
    arrays.append(array)
    return {"array": len(arrays) - 1}


def table_of(columns: dict[str, Array]) -> Array:
    if len({column.shape for column in columns.values()}) != 1 or not all(
        column.ndim == 1 and column.itemsize for column in columns.values()
    ):
        raise ValueError("a table's columns are inconsistent")
    rows = list(zip(*columns.values(), strict=True))
    return np.array(rows, [(key, column.dtype) for key, column in columns.items()])


def random_state_of(state: tuple[Any, ...]) -> np.random.RandomState:
    generator = np.random.RandomState()
    generator.set_state(state)
    return generator


def objects_of(items: list[Any]) -> Array:
    is_nested = items and all(isinstance(item, list) for item in items)
    return np.array(items, object) if is_nested else np.fromiter(items, object, len(items))


FROM_ITEMS: dict[str, Callable[[Any], Any]] = {
    "tuple": tuple,
    "dict": dict,
    "objects": objects_of,
    "item": lambda array: array[0],
    "RandomState": random_state_of,
}


def fields_from_json(named: Mapping[str, Any], arrays: list[Array]) -> dict[str, Any]:
    return {key: from_json(part, arrays) for key, part in named.items()}


def from_json(value: Any, arrays: list[Array]) -> Any:
    if isinstance(value, list):
        return [from_json(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, contents),) = value.items()
    if kind == "array":
        return arrays[contents]
    if kind in FROM_ITEMS:
        return FROM_ITEMS[kind](from_json(contents, arrays))
    if kind in LABELS:
        return LABELS[kind][2](*from_json(contents, arrays))
    fields = fields_from_json(contents, arrays)
    if kind == "record" or kind in RECORDS_1:
        return fields
    return table_of(fields) if kind == "table" else buildable(kind)(**fields)
