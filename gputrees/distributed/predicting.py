"""Predict each partition of a Dask frame where it lies."""

import copy
from typing import Any

import numpy as np
import pandas as pd

from ..data.source import open_source
from ..data.targets import as_objects
from ..export.members import fitted_of
from .cluster import Parcel


def predict_partition(frame: pd.DataFrame, parcel: Parcel) -> Any:
    model, blank, offset = parcel.value
    if not len(frame):
        return blank.reindex(frame.index)
    options = {} if offset is None else {"offset": frame[offset] if offset else 0}
    if blank.ndim == 2:
        return pd.DataFrame(model.predict_proba(frame, **options), frame.index, blank.columns)
    return pd.Series(model.predict(frame, **options), frame.index, blank.dtype, blank.name)


def predict(model: Any, frame: Any, proba: bool = False, *, offset: Any = None) -> Any:
    """A lazy Dask series of predictions, or with `proba` a frame with a column for each class.

    `offset` is the name of the column that has gradient boosting's, or 0.
    """
    import dask

    fitted = fitted_of(model, takes_graph=True)
    if not hasattr(frame, "map_partitions"):
        raise ValueError(f"frame must be a Dask frame, not a {type(frame).__name__}. Use predict.")
    if proba and not fitted.classes:
        raise ValueError(f"proba needs a classifier, not {type(model).__name__}. Leave it out.")
    if offset is not None and offset != 0 and offset not in frame.columns:
        raise ValueError(f"offset={offset!r} is not a column of the frame. Name one, or pass 0.")
    fitted.schema.places_in(open_source(frame._meta), type(model).__name__)
    labels = fitted.classes.sorted if fitted.classes else np.zeros(0)
    blank = pd.Series(labels[:0], frame._meta.index, name="prediction")
    if proba:
        blank = pd.DataFrame(np.zeros((0, len(labels))), frame._meta.index, as_objects(labels))
    alone = copy.copy(model)
    alone.n_jobs = 1  # Dask runs the partitions side by side
    parcel = dask.delayed(Parcel((alone, blank, offset)), traverse=False, pure=False)
    return frame.map_partitions(predict_partition, parcel, meta=blank)
