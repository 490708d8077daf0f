"""Small inputs that other tree libraries have got wrong, for every estimator that they concern."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from support import CLASSIFIERS, REGRESSORS, assert_same_model

import gputrees as gt


def column(values):
    return np.array(values, float)[:, None]


@pytest.fixture(params=CLASSIFIERS)
def name(request):
    return request.param


@pytest.fixture
def classifier(name, device):
    return clone(CLASSIFIERS[name]).set_params(device=device, random_state=0)


@pytest.fixture(params=REGRESSORS)
def regressor(request, device):
    return clone(REGRESSORS[request.param]).set_params(device=device, random_state=0)


@pytest.mark.parametrize(
    "pair", [(0, 1e-7), (2**24, 2**24 + 1), (1, np.nextafter(1, 2)), (-1e308, 1e308)]
)
def test_close_values_are_not_merged(pair, name, classifier):
    X, y = column(np.repeat(pair, 10)), np.repeat([0, 1], 10)
    is_under_j48s_gap = name == "c45" and pair[1] < pair[0] + 1e-5
    assert classifier.fit(X, y).score(X, y) == (0.5 if is_under_j48s_gap else 1.0)


def test_routing_follows_the_printed_threshold(name, classifier):
    classifier.fit(column([0, 1] * 10), [0, 1] * 10)
    threshold = 0.0 if name in ("c45", "chaid") else 0.5
    assert classifier.predict(column([threshold - 1e-9, threshold + 1e-9])).tolist() == [0, 1]
    assert classifier.predict(column([threshold])).tolist() == [name == "cart"]
    assert getattr(classifier, "estimators_", [classifier])[0].nodes_["threshold"][0] == threshold


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1, 1e9), (1e-45, 0), (1e45, 0)])
def test_scale_and_offset_of_the_target_do_not_matter(scale, offset, regressor):
    X, step = column(range(100)), np.arange(100) >= 37
    y = step * scale + offset
    if isinstance(regressor, gt.AdaBoostRegressor):  # its draws may miss the rows beside the step
        step = clone(regressor).fit(X, step).predict(X)
    predicted = regressor.fit(X, y).predict(X)
    np.testing.assert_allclose(predicted, step * scale + offset, rtol=1e-15, atol=1e-12 * scale)


def test_a_far_outlier_does_not_hide_small_steps(device):
    X, y = column(range(100)), np.append(np.arange(99) >= 37, 1e30)
    tree = gt.DecisionTreeRegressor(max_depth=2, device=device).fit(X, y)
    assert tree.nodes_["threshold"][:2].tolist() == [98.5, 36.5]
    assert (tree.predict(X) == y).all()


def test_constant_features_do_not_stop_growth(device):
    X = np.hstack([np.ones((100, 99)), column(range(100))])
    forest = gt.RandomForestClassifier(10, max_features=1, bootstrap=False, device=device)
    trees = forest.fit(X, X[:, -1] >= 50).estimators_
    assert {tree.nodes_["threshold"][0] for tree in trees} == {49.5}


@pytest.mark.parametrize("is_flag", [False, True])
def test_bins_keep_a_rare_value_or_tail(is_flag, device):
    y = np.arange(20_000) >= 19_990
    X = column(y if is_flag else range(20_000))
    stump = gt.RandomForestClassifier(1, max_depth=1, bootstrap=False, device=device)
    assert stump.fit(X, y).score(X, y) == 1


@pytest.mark.parametrize(
    "labels", [[-3, 0, 4], ["b", "a", "c"], [True, False], np.uint8([9, 200]), [2.0, 7.0]]
)
def test_labels_come_back_as_they_were(labels, classifier):
    y = np.repeat(labels, 20)
    X = column(np.repeat(range(len(labels)), 20))
    predicted = classifier.fit(X, y).predict(X)
    np.testing.assert_array_equal(predicted, y, strict=True)
    np.testing.assert_array_equal(classifier.classes_, np.unique(y), strict=True)


def test_out_of_bag_labels_come_back_as_they_were(device):
    def matches(truth, guesses):
        return truth.dtype == guesses.dtype == y.dtype and (guesses == y).all()

    y = np.repeat(["b", "a"], 20)
    forest = gt.RandomForestClassifier(30, oob_score=matches, random_state=0, device=device)
    assert forest.fit(column(y == "a"), y).oob_score_ == 1


def test_levels_are_not_recoded_at_predict(classifier):
    classifier.fit(pd.DataFrame({"x": list("abc") * 10}), [1, 0, 1] * 10)
    for levels in (["c"], ["c", "b", "a"], ["z", "c"]):
        assert classifier.predict(pd.DataFrame({"x": pd.Categorical(["c"], levels)})) == [1]
    unseen, missing = classifier.predict_proba(pd.DataFrame({"x": ["z", None]}))
    np.testing.assert_array_equal(unseen, missing)


def test_a_value_missing_only_at_predict_takes_the_larger_side(name, classifier):
    classifier.fit(column(range(100)), np.arange(100) >= 30)
    assert classifier.predict(column([np.nan])) == [True]
    if name == "c45":
        assert classifier.predict_proba(column([np.nan]))[0, 1] == pytest.approx(0.7)


def test_one_value_and_gaps_are_not_constant(name, classifier):
    X, y = np.column_stack([[0] * 30 + [np.nan] * 20, np.ones(50)]), [0] * 30 + [1] * 20
    assert classifier.fit(X, y).score(X, y) == (0.6 if name in ("cart", "c45") else 1.0)


def test_a_row_of_no_weight_is_as_if_absent(classifier):
    X, y, weights = column(range(20)), np.arange(20) >= 10, np.arange(20) > 0
    assert_same_model(clone(classifier).fit(X, y, weights), classifier.fit(X[1:], y[1:]))


def test_three_hundred_classes(device):
    y = np.repeat(np.arange(300), 5)
    tree = gt.DecisionTreeClassifier(criterion="entropy", device=device)
    assert tree.fit(column(y), y).score(column(y), y) == 1
    forest = gt.RandomForestClassifier(2, max_depth=3, device=device).fit(column(y), y)
    assert forest.predict_proba(column(y)).shape == (1500, 300)


@pytest.mark.parametrize(
    "stumps",
    [
        gt.RandomForestClassifier(1000, max_depth=1, max_features=5),
        gt.BaggingClassifier(gt.DecisionTreeClassifier(max_depth=1), 1000, max_features=5),
    ],
    ids=["forest", "bagging"],
)
def test_feature_draws_do_not_depend_on_position(stumps, device):
    X = np.tile(column(range(30)), 10)
    stumps = clone(stumps).set_params(random_state=0, device=device).fit(X, np.arange(30) >= 15)
    np.testing.assert_allclose(1000 * stumps.feature_importances_, 100, atol=35)


def test_an_id_column_leaves_out_of_bag_accuracy_at_chance():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"id": [f"row {i}" for i in range(4000)], "noise": rng.random(4000)})
    forest = gt.RandomForestClassifier(40, oob_score=True, random_state=0)
    assert forest.fit(X, rng.integers(0, 2, 4000)).oob_score_ == pytest.approx(0.5, abs=0.03)


def test_odd_columns_and_a_lone_row_of_a_class(classifier):
    X = pd.DataFrame({"empty": np.nan, "nothing": None, "constant": "a", "x": np.arange(41.0)})
    y = [0] * 20 + [1] * 20 + [2]
    assert classifier.fit(X, y).score(X, y) >= 0.9
    assert classifier.fit(X.iloc[:, :3], y).predict(X).tolist() == [0] * 41
    assert classifier.fit(X[:1], y[:1]).predict_proba(X[:2]).tolist() == [[1.0], [1.0]]


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_column_of_a_hundred_thousand_levels(n_classes, name):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "id": [f"c{number}" for number in range(100_000)],
            "x": rng.integers(0, n_classes, 100_000),
        }
    )
    y = np.where(rng.random(100_000) < 0.9, X["x"], rng.integers(0, n_classes, 100_000))
    assert clone(CLASSIFIERS[name]).set_params(device="cpu").fit(X, y).score(X, y) > 0.9
