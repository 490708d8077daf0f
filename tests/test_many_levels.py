"""Columns of names, identifiers and other thin levels."""

import sqlite3

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from support import assert_devices_agree

import gputrees as gt

ENSEMBLES = [
    gt.RandomForestClassifier(30),
    gt.RandomForestRegressor(30),
    gt.BaggingClassifier(n_estimators=20),
    gt.BaggingRegressor(n_estimators=20),
    gt.AdaBoostClassifier(),
    gt.AdaBoostRegressor(n_estimators=30),
]


def table(n_rows, n_levels, effect=0.0, seed=0):
    """Two numbers and a text column whose levels shift the target by about `effect`."""
    rng = np.random.default_rng(seed)
    level = rng.permutation(n_rows) % n_levels
    X = pd.DataFrame(rng.normal(size=(n_rows, 2)), columns=["a", "b"])
    y = 2 * X["a"] + X["b"] + effect * rng.normal(size=n_levels)[level] + rng.normal(size=n_rows)
    return X.assign(name=[f"n{code}" for code in level]), y.to_numpy()


def held_out_score(model, X, y):
    half, y = len(y) // 2, y > 0 if hasattr(model, "predict_proba") else y
    model = clone(model).set_params(random_state=0).fit(X[:half], y[:half])
    return model.score(X[half:], y[half:])


@pytest.mark.parametrize("n_levels", [3000, 1000, 300])
@pytest.mark.parametrize("model", ENSEMBLES, ids=repr)
def test_a_column_of_noise_costs_little(model, n_levels):
    X, y = table(3000, n_levels)
    assert held_out_score(model, X, y) > held_out_score(model, X[["a", "b"]], y) - 0.02


@pytest.mark.parametrize("model", ENSEMBLES, ids=repr)
def test_an_effect_of_thin_levels_is_learned(model):
    X, y = table(4000, 400, effect=3.0)
    assert held_out_score(model, X, y) > held_out_score(model, X[["a", "b"]], y) + 0.08


@pytest.mark.parametrize("n_levels", [40, 300])
def test_well_filled_levels_can_differ_in_slope_alone(n_levels):
    X, _ = table(120 * n_levels, n_levels)
    slopes = np.random.default_rng(1).normal(size=n_levels)[pd.factorize(X["name"])[0]]
    assert held_out_score(gt.RandomForestRegressor(20), X, slopes * X["a"].to_numpy()) > 0.3


def test_out_of_bag_and_held_out_scores_agree():
    X, y = table(4000, 4000)
    model = gt.RandomForestRegressor(40, oob_score=True, random_state=0).fit(X[:2000], y[:2000])
    assert model.oob_score_ == pytest.approx(model.score(X[2000:], y[2000:]), abs=0.03)


@pytest.mark.parametrize("n_classes", [0, 2, 5])
@pytest.mark.parametrize("kind", ["RandomForest", "AdaBoost"])
def test_devices_agree(kind, n_classes, gpu, forbid_cpu):
    X, y = table(500, 120, effect=2.0)
    X.loc[::9, "name"] = None
    y = pd.qcut(y, n_classes, labels=False) if n_classes else y
    model = getattr(gt, kind + ("Classifier" if n_classes else "Regressor"))
    weights = np.random.default_rng(0).lognormal(size=len(y))
    assert_devices_agree(model(n_estimators=4, random_state=0), X, y, forbid_cpu, weights)


def test_a_cross_fitted_split_exports_as_a_set_of_levels():
    X, y = table(300, 30, effect=2.0)
    model = gt.RandomForestRegressor(3, random_state=0).fit(X, y)
    with sqlite3.connect(":memory:") as database:
        X.to_sql("rows", database)
        answers = database.execute(
            f"SELECT {gt.export_sql(model, dialect='sqlite')} FROM rows"
        ).fetchall()
    np.testing.assert_allclose(np.ravel(answers), model.predict(X))
    assert ") :" not in gt.export_text(model.estimators_[0])
