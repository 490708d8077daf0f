"""A file from which a broken fit resumes, to the model that it would have given."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .. import __version__
from ..data.sparse import SparseRows
from ..data.stored import StoredRows
from ..data.table import Data
from ..estimators.parameters import is_integer
from ..growth.keeper import Keeper, State
from ..kernels.layout import Array
from .archive import read_archive, write_archive
from .digests import describe_classes, describe_schema, digest_of, digest_of_rows, model_digest
from .files import DAMAGE
from .values import arguments_of, fields_from_json, fields_to_json

SECONDS_BETWEEN = 180.0
IDLE_SETTINGS = ("device", "n_jobs", "verbose", "oob_score")  # which change no member
HASHED_CELLS = 1 << 22


def settings_of(model: Any) -> dict[str, Any]:
    """Those that decide what it grows. A seed that is not given is the checkpoint's own."""
    settings = {k: v for k, v in arguments_of(model).items() if k not in IDLE_SETTINGS}
    if not is_integer(settings["random_state"]):
        settings["random_state"] = None
    if settings.get("estimator") is not None:
        settings["estimator"] = settings_of(settings["estimator"])
    return settings | {"estimator class": type(model).__name__}


def table_digest(data: Data) -> str:
    X = data.X
    if isinstance(X, SparseRows):
        cells = digest_of([X.matrix.indptr, X.matrix.indices, X.matrix.data])
    elif isinstance(X, StoredRows):
        cells = digest_of_rows(batch for _, batch in X.batches())
    else:
        step = max(1, HASHED_CELLS // X.shape[1])
        cells = digest_of_rows(X[first : first + step] for first in range(0, len(X), step))
    classes = list(map(describe_classes, (data.classes, *data.targets)))
    return digest_of([describe_schema(data.schema), cells, classes, data.y, data.weights])


class Checkpoint(Keeper):
    """`others` has all else that the fit was given, as arrays."""

    is_keeping = True

    def __init__(self, path: Any, model: Any, seed: int, tables: list[Data], others: Any) -> None:
        if not isinstance(path, str | os.PathLike):
            raise ValueError(f"checkpoint must be the path of a file, not {path!r}.")
        for name in ("loss", "scoring"):
            if callable(getattr(model, name, None)):
                raise ValueError(
                    f"A checkpoint cannot tell whether the function in {name} has changed. Name a "
                    f"built-in {name}, or leave checkpoint out."
                )
        super().__init__(seed)
        self.path = Path(path)
        is_warm = getattr(model, "warm_start", False) and hasattr(model, "_fitted")
        self.fit = {name: digest_of(value) for name, value in settings_of(model).items()} | {
            "gputrees version": __version__,
            "rows": digest_of([list(map(table_digest, tables)), others]),
            "warm start": model_digest(model._fitted) if is_warm else None,
        }
        self.describe: Callable[[], State] | None = None
        self.written_at = time.monotonic()
        if self.path.exists():
            self.read()
        else:
            self.write({})  # so that a path that will not do costs no work

    def read(self) -> None:
        with self.path.open("rb") as file:
            try:
                document, arrays = read_archive(file)
                kept = fields_from_json(document["checkpoint"], arrays)
                fit, self.seed, self.saved = kept["fit"], kept["seed"], kept["state"]
            except DAMAGE:
                raise ValueError(
                    f"{self.path} is not a checkpoint, or is damaged. Name another file."
                ) from None
        if fit == self.fit:
            return
        other = next(name for name in self.fit | fit if self.fit.get(name) != fit.get(name))
        raise ValueError(
            f"{self.path} is the checkpoint of a fit with other {other}. Repeat that fit, name "
            "another file as checkpoint, or delete this one."
        )

    def write(self, state: State) -> None:
        arrays: list[Array] = []
        kept = {"fit": self.fit, "seed": np.uint64(self.seed), "state": state}
        write_archive(self.path, {"checkpoint": fields_to_json(kept, arrays)}, arrays)
        self.written_at = time.monotonic()

    def reach(self, describe: Callable[[], State]) -> None:
        self.describe = describe
        if time.monotonic() - self.written_at >= SECONDS_BETWEEN:
            self.__exit__()

    def __exit__(self, *exception: Any) -> None:
        if self.describe:
            self.write(self.describe())
            self.describe = None
