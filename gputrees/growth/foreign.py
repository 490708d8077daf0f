"""Fit one member from another library."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from ..data.table import Data
from ..device import to_host
from ..kernels.backend import Backend
from ..kernels.layout import Array
from .members import Members


def takes_weights(member: Any) -> bool:
    return has_fit_parameter(member, "sample_weight")


def fit_foreign(
    backend: Backend, template: Any, data: Data, members: Members, number: int, takes_all: bool
) -> tuple[Any, Array]:
    """The member and its columns.

    It gets drawn rows as repeats, with any weights. With `takes_all`, one that takes weights gets
    every row instead, weighted by its draws, and so knows every class.
    """
    numbers = range(number, number + 1)
    draw = members.draw(backend, numbers, data.y)
    counts = members.sampling.counts(backend, numbers)
    counts = to_host(counts)[0]
    weights = to_host(draw.weights)[0] * members.unit
    rows = np.repeat(np.arange(len(counts)), counts * (weights > 0))
    if takes_all and takes_weights(template):
        rows = np.arange(len(counts))
    else:
        weights = weights[rows] / counts[rows]
    options = {}
    if takes_weights(template) and (weights != 1.0).any():
        options["sample_weight"] = weights
    elif (weights != weights[0]).any():
        raise ValueError(
            f"{type(template).__name__} takes no sample_weight, so the weights can reach it only "
            "through drawn rows. Set bootstrap=True, and use no balanced_subsample."
        )
    member = clone(template)
    features = np.sort(draw.subset.features(np, draw.keys, False)[0])
    seeded = [name for name in member.get_params() if name.rpartition("__")[2] == "random_state"]
    member.set_params(**dict.fromkeys(seeded, int(draw.keys[0]) >> 33))
    y = to_host(data.y)[rows]
    member.fit(
        data.source.native(rows, features), data.classes.labels(y) if data.classes else y, **options
    )
    return member, features
