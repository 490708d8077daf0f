"""A sparse table gives the model of the dense one."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from support import assert_same_model
from test_costs import peak_megabytes

import gputrees as gt

pytestmark = pytest.mark.filterwarnings("ignore:.*no out-of-bag prediction")


def table(classifies):
    """Columns from empty to full, of either sign, some with gaps."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 12)) * (rng.random((400, 12)) < np.linspace(0, 1, 12) ** 3)
    y = X.sum(axis=1) + rng.normal(size=400)
    X[:, 5] = X[:, 5].round()
    X[:, 4:8][rng.random((400, 4)) < 0.05] = np.nan
    return X, np.digitize(y, [-1, 1]) if classifies else y, rng.integers(0, 3, 400)


def assert_as_dense(model, container, device, is_weighted):
    X, y, weights = table(hasattr(model, "predict_proba"))
    weights = weights if is_weighted else None
    expected = clone(model).set_params(random_state=0, device="cpu").fit(X, y, weights)
    model = clone(expected).set_params(device=device).fit(container(X), y, weights)
    assert_same_model(model, expected)
    np.testing.assert_array_equal(model.predict(container(X)), expected.predict(X))


@pytest.mark.parametrize(
    ("container", "is_weighted"), [(sparse.csr_matrix, False), (sparse.coo_array, True)]
)
@pytest.mark.parametrize(
    "model",
    [
        gt.RandomForestClassifier(3, max_bins=20, oob_score=True),
        gt.RandomForestClassifier(2, min_samples_leaf=3),
        gt.QuantileForestRegressor(2, max_features=1),
        gt.AdaBoostClassifier(n_estimators=3),
        gt.CARTClassifier(cv=3),
        gt.C45Classifier(),
        gt.CHAIDClassifier(min_samples_split=20, min_samples_leaf=9),
    ],
    ids=repr,
)
def test_the_model_is_the_dense_tables(model, container, is_weighted):
    assert_as_dense(model, container, "cpu", is_weighted)


def test_several_targets_give_the_dense_model():
    X, y, other = table(True)
    model = gt.RandomForestClassifier(2, random_state=0, device="cpu")
    targets = np.stack([y, other], axis=1)
    assert_same_model(clone(model).fit(sparse.csr_array(X), targets), model.fit(X, targets))


def test_a_gpu_grows_it_too(gpu):
    model = gt.RandomForestClassifier(2, max_bins=20, max_depth=6, oob_score=True)
    assert_as_dense(model, sparse.csc_array, "cuda", True)


def test_no_dense_copy_is_made():
    X = sparse.random_array((5000, 20_000), density=0.001, rng=0)
    model = gt.RandomForestClassifier(2, max_depth=9, n_jobs=1)
    assert peak_megabytes(lambda: model.fit(X, np.arange(5000) % 2).predict(X)) < 60
