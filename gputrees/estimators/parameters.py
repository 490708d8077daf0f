"""What each parameter may be, in a test and in words."""

import math
import numbers
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import get_scorer_names

from ..data.doubts import suggest
from ..device import DEVICE_NAME
from ..kernels.layout import NO_LIMIT


class Allowed(NamedTuple):
    test: Callable[[Any], bool]
    words: str

    def __or__(self, other: "Allowed") -> "Allowed":
        return Allowed(lambda x: self.test(x) or other.test(x), f"{self.words}, or {other.words}")


def is_integer(value: Any) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def is_real(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)


def integer(least: int, most: int = NO_LIMIT) -> Allowed:
    words = f"an integer from {least} to {most:,}"
    return Allowed(lambda x: is_integer(x) and least <= x <= most, words)


def real(least: float, most: float = math.inf, ends: str = "[]") -> Allowed:
    def test(x: Any) -> bool:
        is_inside = is_real(x) and least <= x <= most
        return (
            is_inside and not (x == least and ends[0] == "(") and not (x == most and ends[1] == ")")
        )

    return Allowed(
        test, f"a number in {ends[0]}{least:g}, {most:g}{ends[1] if most < math.inf else ')'}"
    )


def fraction(ends: str = "(]") -> Allowed:
    """A float, since an integer means a count."""
    inside = real(0, 1, ends)
    return Allowed(
        lambda x: inside.test(x) and not is_integer(x), inside.words.replace("number", "float")
    )


def one_of(choices: Iterable[str]) -> Allowed:
    listed = list(choices)
    words = ("one of " if len(listed) > 1 else "") + ", ".join(map(repr, listed))
    return Allowed(lambda x: isinstance(x, str) and x in listed, words)


def is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


NONE = Allowed(lambda x: x is None, "None")
BOOLEAN = Allowed(lambda x: isinstance(x, bool | np.bool_), "True or False")
SPLITTER = Allowed(
    lambda x: is_collection(x) or hasattr(x, "get_n_splits"),
    "a scikit-learn splitter or a list of (training rows, test rows)",
)
SCORER = Allowed(
    lambda x: isinstance(x, str) and x in get_scorer_names(),
    "the name of a scikit-learn scorer, such as 'roc_auc'",
)
WEIGHT_TABLE = Allowed(
    lambda x: isinstance(x, Mapping) and all(map(real(0, 1e50).test, x.values())),
    "a dict from class to non-negative weight",
)
WEIGHT_TABLES = Allowed(
    lambda x: isinstance(x, list) and all(map(WEIGHT_TABLE.test, x)),
    "a list of dicts, one a target",
)
BAGGED_CLASS_WEIGHT = WEIGHT_TABLE | one_of(["balanced", "balanced_subsample"]) | NONE

COMMON: dict[str, Allowed] = {
    "algorithm": one_of(["SAMME", "M1"]),
    "alpha_merge": real(0, 1),
    "alpha_split": real(0, 1, "(]") | NONE,
    "bonferroni": BOOLEAN,
    "bootstrap": BOOLEAN,
    "bootstrap_features": BOOLEAN,
    "branching": one_of(["binary", "multiway", "merge"]),
    "categorical_features": one_of(["from_dtype"])
    | Allowed(is_collection, "a list of column names or positions")
    | NONE,
    "ccp_alpha": real(0),
    "class_weight": WEIGHT_TABLE | one_of(["balanced"]) | NONE,
    "confidence": real(0, 0.5, "(]"),
    "costs": Allowed(is_collection, "a square table") | NONE,
    "cp": real(0),
    "cv": integer(2) | SPLITTER,
    "device": Allowed(
        lambda x: isinstance(x, str) and bool(DEVICE_NAME.fullmatch(x)),
        "'auto', 'cpu', 'cuda' or like 'cuda:1'",
    ),
    "estimator": Allowed(
        lambda x: hasattr(x, "fit") and hasattr(x, "predict") and not isinstance(x, type),
        "an estimator object with fit and predict",
    )
    | NONE,
    "exhaustive": BOOLEAN,
    "first_split": Allowed(lambda x: isinstance(x, str), "a column's name") | integer(0) | NONE,
    "learning_rate": real(0, 1e6, "(]"),
    "loss": one_of(["linear", "square", "exponential"]),
    "max_bins": integer(2) | NONE,
    "max_depth": integer(1) | NONE,
    "max_features": integer(1) | fraction() | one_of(["sqrt", "log2"]) | NONE,
    "max_leaf_nodes": integer(2) | NONE,
    "max_purity": real(0, 1, "(]"),
    "max_samples": integer(1) | real(0, ends="(]") | NONE,
    "max_surrogates": integer(0),
    "min_impurity_decrease": real(0),
    "min_samples_leaf": integer(1) | fraction("()"),
    "min_samples_split": integer(2) | fraction(),
    "min_weight_fraction_leaf": real(0, 0.5),
    "monotonic_cst": Allowed(is_collection, "a list with an item for each column, or a dict")
    | NONE,
    "n_estimators": integer(1),
    "n_jobs": Allowed(lambda x: is_integer(x) and x != 0, "a non-zero integer") | NONE,
    "oob_score": BOOLEAN | SCORER | Allowed(callable, "a function of (y_true, y_predicted)"),
    "priors": Allowed(is_collection, "a share for each class") | NONE,
    "random_state": integer(0, 2**64 - 1)
    | Allowed(lambda x: isinstance(x, np.random.RandomState), "a RandomState")
    | NONE,
    "resample": BOOLEAN,
    "sampler": SPLITTER | NONE,
    "splitter": one_of(["best", "random", "oblique"]),
    "subtree_raising": BOOLEAN,
    "validation_fraction": real(0, 1, "()"),
    "verbose": integer(0) | BOOLEAN,
    "voting": one_of(["soft", "hard"]),
    "warm_start": BOOLEAN,
    "weights_are": one_of(["auto", "counts", "relative"]),
}


def check(name: str, value: Any, allowed: Allowed, owner: str) -> None:
    if not allowed.test(value):
        hint = suggest(value, allowed.words.split("'")[1::2]) if isinstance(value, str) else ""
        raise ValueError(f"{name} of {owner} must be {allowed.words}, not {value!r}.{hint}")


def as_count(value: float, total: float, least: int) -> int:
    """An integer as it is; a fraction of `total`, rounded up."""
    return int(value) if is_integer(value) else max(least, math.ceil(value * total))


def count_features(max_features: Any, n_features: int) -> int:
    if max_features is None:
        return n_features
    if isinstance(max_features, str):
        return max(
            1, int(math.sqrt(n_features) if max_features == "sqrt" else math.log2(n_features))
        )
    return min(
        n_features,
        int(max_features) if is_integer(max_features) else max(1, int(max_features * n_features)),
    )
