"""The Poisson criterion, which takes every way through the engine that a new one would."""

import numpy as np
import pytest
from sklearn import ensemble, tree
from sklearn.metrics import mean_poisson_deviance
from support import assert_devices_agree, random_table

import gputrees as gt


def counts(seed, n_rows):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5)).astype(np.float32)
    return X, rng.poisson(np.exp(0.8 * X[:, 0] - 0.5 * abs(X[:, 1]))).astype(float)


def test_a_poisson_tree_is_scikit_learns():
    X, y = counts(0, 600)
    y *= np.random.default_rng(0).uniform(0.5, 2, len(y))  # rates, since counts would tie
    options = {"criterion": "poisson", "max_depth": 4, "min_samples_leaf": 15}
    ours, theirs = (library.DecisionTreeRegressor(**options).fit(X, y) for library in (gt, tree))
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)


def test_a_poisson_forest_has_scikit_learns_deviance():
    X, y = counts(1, 3000)
    new, truth = counts(2, 5000)
    options = {"criterion": "poisson", "min_samples_leaf": 10, "random_state": 0}
    ours, theirs = (
        mean_poisson_deviance(
            truth, library.RandomForestRegressor(40, **options).fit(X, y).predict(new)
        )
        for library in (gt, ensemble)
    )
    assert ours == pytest.approx(theirs, rel=0.02)


def test_no_poisson_leaf_predicts_zero():
    X, y = counts(3, 400)
    assert gt.DecisionTreeRegressor(criterion="poisson").fit(X, y).predict(X).min() > 0


@pytest.mark.parametrize("y", [[1.0, -1.0], [0.0, 0.0]])
def test_poisson_refuses_what_is_no_count(y):
    with pytest.raises(ValueError, match="criterion='poisson' needs y of 0 or more"):
        gt.RandomForestRegressor(criterion="poisson").fit([[0], [1]], y)


@pytest.mark.parametrize(
    "model",
    [
        gt.RandomForestRegressor(3, criterion="poisson"),
        gt.RandomForestRegressor(2, criterion="poisson", min_samples_leaf=4, bootstrap=False),
        gt.DecisionTreeRegressor(criterion="poisson", max_depth=6),
    ],
    ids=repr,
)
def test_poisson_models_agree_and_are_saved(model, gpu, forbid_cpu, tmp_path):
    X, signal = random_table(0, 600, 0)
    rng = np.random.default_rng(0)
    y = rng.poisson(np.exp(signal / 2))
    model = assert_devices_agree(
        model.set_params(random_state=0), X, y, forbid_cpu, rng.random(600)
    )
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(gt.load(tmp_path / "model").predict(X), model.predict(X))
