"""Read a few rows at once. Whatever is not plainly right is left to `Schema.read`."""

from math import nan
from typing import Any

import numpy as np
import pandas as pd

from ..kernels.layout import NUMERIC, Array
from .schema import Schema
from .times import ALL_TIMES

MAX_ROWS = 16
NUMBER_TYPES = frozenset({float, int, np.float64, np.float32, np.int64, np.int32})
LEVEL_TYPES = (str, int, bool)


class RowReader:
    def __init__(self, schema: Schema) -> None:
        self.shape = (len(schema.features),)
        self.takes_arrays = schema._takes_any_numbers and not schema._has_marks
        self.names = schema.names if schema.is_from_frame and not schema._has_marks else None
        # By column: None for plain numbers, or each level's number by its type and value.
        self.levels = [
            None
            if feature.kind == NUMERIC and not feature.is_time
            else {(type(level), level): float(place) for place, level in enumerate(feature.levels)}
            for feature in schema.features
        ]
        self.is_plain = not any(feature.measure in ALL_TIMES for feature in schema.features)

    def read(self, X: Any) -> Array:
        """A new float64 matrix, or None."""
        if type(X) is np.ndarray:
            fits = self.takes_arrays and X.shape[1:] == self.shape and X.dtype.kind in "fi"
            return X.astype(np.float64, "C") if fits and 0 < len(X) <= MAX_ROWS else None
        if type(X) is pd.DataFrame and self.names and self.is_plain and 0 < len(X) <= MAX_ROWS:
            return self.read_frame(X)
        return None

    def read_frame(self, frame: pd.DataFrame) -> Array:
        assert self.names
        labels = frame.columns.tolist()
        places: Any = range(len(labels))
        if labels != self.names:
            found = {label: place for place, label in enumerate(labels)}
            places = list(map(found.get, self.names))
            if None in places or len(found) < len(labels):
                return None
        values = []
        for cells in frame.to_numpy(object).tolist():
            for place, levels in zip(places, self.levels, strict=True):
                cell = cells[place]
                kind = type(cell)
                if cell is None or cell is pd.NA or (kind is float and cell != cell):
                    values.append(nan)
                elif levels is None and kind in NUMBER_TYPES:
                    values.append(cell)
                elif levels == {}:  # an identifier, which is left out
                    values.append(nan)
                elif levels and kind in LEVEL_TYPES and (kind, cell) in levels:
                    values.append(levels[kind, cell])
                else:
                    return None
        return np.array(values, np.float64).reshape(-1, len(self.levels))
