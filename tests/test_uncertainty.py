"""Quantiles, standard errors and neighbours, against their definitions."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from support import random_table

import gputrees as gt

LEVELS = [0, 0.05, 0.3, 0.5, 0.95, 1]


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("leaf", [1, 6])
def test_quantiles_are_meinshausens(leaf, is_weighted, device):
    X, y = random_table(0, 150, 0, levels=(5,))
    weights = np.random.default_rng(0).integers(0, 4, 150) / 3 if is_weighted else np.ones(150)
    model = gt.QuantileForestRegressor(7, min_samples_leaf=leaf, random_state=0, device=device)
    model.fit(X, y, weights if is_weighted else None)
    new = random_table(1, 40, 0, levels=(5,))[0]
    order = np.argsort(y)[weights[np.argsort(y)] > 0]
    together = (model.apply(new)[:, None] == model.apply(X)[order]) * weights[order, None]
    running = (together / together.sum(axis=1, keepdims=True)).mean(axis=2).cumsum(axis=1)
    places = [(running >= max(level - 1e-9, 1e-9)).argmax(axis=1) for level in LEVELS]
    np.testing.assert_array_equal(model.predict(new, LEVELS), y[order][np.transpose(places)])


def test_a_quantile_forest_is_a_forest_and_is_kept_whole(tmp_path):
    X, y = random_table(2, 200, 0)
    weights = 1 + np.arange(200) % 3
    model = gt.QuantileForestRegressor(9, random_state=0).fit(X, y, weights)
    forest = gt.RandomForestRegressor(9, min_samples_leaf=10, random_state=0).fit(X, y, weights)
    np.testing.assert_array_equal(model.predict(X), forest.predict(X))
    model.save(tmp_path / "model")
    for copy in (gt.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict(X, LEVELS), model.predict(X, LEVELS))
    fewer = clone(model).set_params(n_estimators=4).fit(X, y, weights)
    np.testing.assert_array_equal(model.truncate(4).predict(X, 0.2), fewer.predict(X, [0.2])[:, 0])
    with pytest.raises(ValueError, match="quantiles must be numbers from 0 to 1"):
        model.predict(X, [5, 95])


def simulated(seed, n_rows):
    rng = np.random.default_rng(seed)
    X = rng.random((n_rows, 4))
    return X, 3 * np.sin(3 * X[:, 0]) + 2 * X[:, 1] + rng.normal(size=n_rows)


@pytest.mark.parametrize("n_rows", [40, 200])
@pytest.mark.filterwarnings("ignore:.*lost in noise")
def test_the_standard_error_is_the_corrected_jackknife(n_rows):
    X, y = simulated(0, n_rows)
    model = gt.RandomForestRegressor(100, random_state=0).fit(X, y)
    counts = np.array([np.bincount(rows, minlength=n_rows) for rows in model.estimators_samples_])
    answers = model.predict_members(X)
    centred = answers - answers.mean(axis=1, keepdims=True)
    raw = ((centred @ (counts - counts.mean(axis=0)) / 100) ** 2).sum(axis=1)
    floor = answers.var(axis=1) / 100
    expected = np.maximum(raw - counts.var(axis=0, ddof=1).sum() * floor, floor)
    np.testing.assert_allclose(gt.prediction_std(model, X) ** 2, expected)


def test_the_standard_error_is_the_spread_over_training_sets():
    new = simulated(99, 40)[0]
    forest = gt.RandomForestRegressor(1000, min_samples_leaf=5, random_state=0)
    models = [clone(forest).fit(*simulated(seed, 200)) for seed in range(25)]
    spread = np.std([model.predict(new) for model in models], axis=0, ddof=1)
    assert 0.7 < np.median([gt.prediction_std(model, new) / spread for model in models[:5]]) < 1.4


def test_too_few_members_and_unsampled_ones_are_refused():
    X, y = simulated(0, 2000)
    with pytest.raises(ValueError, match="Raise n_estimators"):
        gt.prediction_std(gt.RandomForestClassifier(10, random_state=0).fit(X, y > 3), X)
    with pytest.raises(ValueError, match="bootstrap=True"):
        gt.prediction_std(gt.RandomForestRegressor(3, bootstrap=False).fit(X, y), X)


@pytest.mark.parametrize("depth", [2, None])
def test_nearest_rows_share_the_most_leaves(depth, device):
    X, y = random_table(3, 120)
    model = gt.RandomForestClassifier(6, max_depth=depth, random_state=0, device=device).fit(X, y)
    proximities = (model.apply(X[:30])[:, None] == model.apply(X[30:])).mean(axis=2)
    rows = np.argsort(-proximities, axis=1, kind="stable")[:, :25]
    result = gt.nearest_rows(model, X[:30], X[30:], k=25)
    np.testing.assert_array_equal(result.rows, rows)
    np.testing.assert_array_equal(result.proximities, np.take_along_axis(proximities, rows, 1))
