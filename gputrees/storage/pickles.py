"""A pickle holds the fitted state as a versioned document, and the rest as Python would."""

from typing import Any

from ..data.schema import Feature, Schema
from ..data.targets import Classes
from ..growth.members import Sampling
from ..model.committee import Committee
from ..model.fitted import Fitted
from ..model.forest import Forest
from .document import VERSION, describe, rebuild
from .upgrades import NewerFormatError, require_known, upgraded

KEY = "_gputrees_state"
# Pickles of version 1 name these classes, which must therefore stay importable where they are.
CLASSES_1 = (Classes, Committee, Feature, Fitted, Forest, Sampling, Schema)


def pack(state: dict[str, Any]) -> dict[str, Any]:
    """`state` is an estimator's attributes."""
    if "_fitted" not in state:
        return state
    rest = {name: value for name, value in state.items() if name not in ("_fitted", "_bags")}
    return rest | {KEY: (VERSION, describe(state["_fitted"], state.get("_bags", ())))}


def as_records(value: Any) -> Any:
    """Objects from a pickle of version 1, as a file of that version has them."""
    if isinstance(value, CLASSES_1):
        return {name: as_records(field) for name, field in vars(value).items()}
    is_features = isinstance(value, tuple) and value and isinstance(value[0], Feature)
    return tuple(map(as_records, value)) if is_features else value


def unpack(state: dict[str, Any]) -> dict[str, Any]:
    state = dict(state)
    if "_fitted" in state:
        private = [name for name in ("_fitted", "_sampling") if name in state]
        state[KEY] = 1, {name: as_records(state.pop(name)) for name in private}
    if KEY not in state:
        return state
    version, document = state.pop(KEY)
    try:
        require_known(version)
    except NewerFormatError as error:
        raise ValueError(f"This pickled model {error}") from None
    return {"n_outputs_": 1} | state | rebuild(upgraded(document, version))
