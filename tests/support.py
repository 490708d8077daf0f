"""Random tables, model comparison and the oracle files."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import gputrees as gt
from gputrees.growth import fitting
from gputrees.kernels.tree import methods
from gputrees.model.forest import named_arrays

ORACLES = Path(__file__).parents[2] / "shared" / "oracles"
needs_oracles = pytest.mark.skipif(not ORACLES.exists(), reason=f"no oracle files in {ORACLES}")

# Each kind of estimator, set to fit small tables closely and to use every row.
SMALL = {"min_samples_split": 2, "min_samples_leaf": 1}
EVERY_ROW = {"subsample": 1, "max_features": None, "early_stopping": False, "learning_rate": 1}
CLASSIFIERS = {
    "tree": gt.DecisionTreeClassifier(),
    "forest": gt.RandomForestClassifier(2, bootstrap=False),
    "bagging": gt.BaggingClassifier(n_estimators=2, bootstrap=False),
    "adaboost": gt.AdaBoostClassifier(gt.DecisionTreeClassifier(max_depth=2), n_estimators=3),
    "cart": gt.CARTClassifier(pruning=None, **SMALL),
    "c45": gt.C45Classifier(),
    "chaid": gt.CHAIDClassifier(**SMALL),
    "oblique": gt.DecisionTreeClassifier(splitter="oblique"),
    "graph": gt.DecisionGraphClassifier(min_samples_leaf=1),
    "boosting": gt.GradientBoostedTreesClassifier(6, min_samples_leaf=1, **EVERY_ROW),
}
REGRESSORS = {
    "tree": gt.DecisionTreeRegressor(max_depth=1),
    "forest": gt.RandomForestRegressor(2, bootstrap=False),
    "bagging": gt.BaggingRegressor(n_estimators=2, bootstrap=False),
    "adaboost": gt.AdaBoostRegressor(n_estimators=10),
    "cart": gt.CARTRegressor(),
    "chaid": gt.CHAIDRegressor(max_bins=100, **SMALL),
    "boosting": gt.GradientBoostedTreesRegressor(2, l2_regularization=0, **EVERY_ROW),
}


def oracle(name):
    return json.loads((ORACLES / name).read_text())


def oracle_names(folder):
    return sorted(path.stem for path in (ORACLES / folder).glob("*.json")) or ["absent"]


def oracle_data(name):
    """X and y with their declared levels."""
    about = oracle("data/index.json")[name]
    levels = about["categorical"] | (
        {about["target"]: about["classes"]} if about["classes"] else {}
    )
    table = pd.read_csv(
        ORACLES / "data" / about["file"],
        dtype=dict.fromkeys(levels, str),
        keep_default_na=False,
        na_values=[""],
    )
    for column, declared in levels.items():
        table[column] = pd.Categorical(table[column], declared, ordered=column in about["ordinal"])
    return table[about["predictors"]], table[about["target"]]


def random_table(seed, n_rows=300, n_classes=3, gaps=0.1, levels=(2, 5, 20)):
    """Numbers of several kinds, text and an ordered category. `n_classes=0` is regression."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "normal": rng.normal(size=n_rows),
            "skewed": rng.lognormal(size=n_rows).round(1),
            "few": rng.integers(0, 4, n_rows).astype(float),
            "constant": 1.0,
        }
    )
    signal = X["normal"] + np.sin(X["few"]) + 0.5 * rng.normal(size=n_rows)
    for count in levels:
        codes = rng.integers(0, count, n_rows)
        signal += rng.normal(size=count)[codes]
        X[f"text{count}"] = [f"level {code}" for code in codes]
    if levels:
        X["grade"] = pd.qcut(signal + rng.normal(size=n_rows), 4, labels=list("dcba"))
    X = X.mask(rng.random(X.shape) < gaps)
    y = pd.qcut(signal, n_classes, labels=False) if n_classes else signal
    return X, y.to_numpy()


def search_by(search, monkeypatch):
    """Give every feature a table of its own: from sorted lists as usual, or from "sorted nodes"."""
    monkeypatch.setattr(methods, "MAX_UNDRAWN", 0 if search == "sorted nodes" else 8)
    monkeypatch.setattr(methods, "cuts_by_gain", lambda _: False)
    choose = methods.choose_methods
    monkeypatch.setattr(
        fitting, "choose_methods", lambda *given: choose(*given)._replace(is_detailed=False)
    )


def arrays_of(model):
    return named_arrays(model._fitted.forest.trees)


def assert_same_model(a, b):
    theirs = arrays_of(b)
    for name, array in arrays_of(a).items():
        np.testing.assert_array_equal(array, theirs[name], err_msg=name, strict=True)
    for name in vars(a).keys() | vars(b).keys():
        if name.startswith(("oob_", "cp_", "estimator_w", "estimator_e")) and name.endswith("_"):
            assert np.asarray(getattr(a, name)).tobytes() == np.asarray(getattr(b, name)).tobytes()


def assert_devices_agree(model, X, y, forbid_cpu, sample_weight=None, allowed=()):
    """The GPU does it all with the CPU's kernels out of reach."""
    method = "predict_proba" if hasattr(model, "predict_proba") else "predict"
    on_cpu = clone(model).set_params(device="cpu").fit(X, y, sample_weight)
    expected = getattr(on_cpu, method)(X), on_cpu.apply(X)
    forbid_cpu(*allowed)
    on_gpu = clone(model).set_params(device="cuda").fit(X, y, sample_weight)
    assert on_gpu.device_ == "cuda"
    assert_same_model(on_cpu, on_gpu)
    np.testing.assert_array_equal(getattr(on_gpu, method)(X), expected[0])
    np.testing.assert_array_equal(on_gpu.apply(X), expected[1])
    return on_gpu


def big_table(n_rows=600):
    """Every kind of column, with a target `y` of three classes and weights `w`."""
    X, y = random_table(0, n_rows)
    rng = np.random.default_rng(0)
    return X.assign(
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 999, n_rows), "D"),
        narrow=rng.normal(size=n_rows).astype(np.float32),
        name=[f"row {row // 2}" for row in range(n_rows)],
        y=y,
        w=rng.integers(0, 4, n_rows) / 2,
    )
