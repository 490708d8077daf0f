"""Hashes that depend on values alone, and never on a device, a type's width or a NaN's bits."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..data.schema import Schema
from ..data.targets import Classes
from ..device import to_host
from ..kernels.layout import Array
from ..model.fitted import Fitted
from .document import describe_members, describe_targets
from .values import to_json

UNUSED_IN_PREDICTION = ("score", "log_p", "rule_agreement")
HASHED_ITEMS = 1 << 20


def digest_of_rows(parts: Iterable[Array]) -> str:
    """The same however the rows are divided."""
    digest = hashlib.sha256()
    for part in parts:
        items = to_host(part).reshape(-1)
        for first in range(0, len(items), HASHED_ITEMS):
            piece = items[first : first + HASHED_ITEMS]
            if piece.dtype.kind == "f":
                piece = np.where(np.isnan(piece), np.nan, piece.astype("<f8") + 0.0)
            elif piece.dtype.kind in "iub":
                piece = piece.astype("<i8")
            digest.update(piece.tobytes())
    return digest.hexdigest()


def digest_of(value: Any) -> str:
    """Of anything that a model file can hold."""

    def on_host(part: Any) -> Any:
        return list(map(on_host, part)) if isinstance(part, list) else to_host(part)

    arrays: list[Array] = []
    plain = to_json(on_host(value), arrays, "the settings")
    listed = [[array.shape, digest_of_rows([array])] for array in arrays]
    return hashlib.sha256(json.dumps([plain, listed], sort_keys=True).encode()).hexdigest()


def describe_schema(schema: Schema) -> list[Any]:
    return [
        [feature.name, feature.kind, list(feature.levels), feature.measure, feature.marked_numbers]
        for feature in schema.features
    ]


def describe_classes(classes: Classes | None) -> list[Any] | None:
    return [classes.listed(), classes.costs] if classes else None


def model_digest(fitted: Fitted) -> str:
    members = describe_members(fitted.forest)
    for name in UNUSED_IN_PREDICTION:
        del members["trees"][name]
    return digest_of(
        {
            "columns": describe_schema(fitted.schema),
            "classes": list(map(describe_classes, (fitted.classes, *fitted.targets))),
            "combiner": [fitted.combiner.name, fitted.combiner.weights, fitted.has_offset],
            "leaf_targets": fitted.leaf_targets and describe_targets(fitted.leaf_targets),
            "links": fitted.links,
            "members": members,
        }
    )
