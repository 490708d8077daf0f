"""SHAP values against a sum over all coalitions, and against the predictions."""

import math
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import zoo
from sklearn.base import clone
from support import random_table

import gputrees as gt
from gputrees.model.reading import read_tree

pytestmark = pytest.mark.filterwarnings("ignore:In column", "ignore:.*no out-of-bag prediction")
SMALL = {"min_samples_split": 6, "min_samples_leaf": 2}
NOT_ADDITIVE = {
    "adaboost_regressor": "weighted median",
    "bagged_c45": "no sum",
    "oblique": "oblique",
}


def branch_taken(node, row):
    """From the node's conditions as they are printed."""
    for test in node.tests:
        for branch, condition in enumerate(test.conditions):
            value = row[condition.feature]
            if value in condition.levels or any(a < value <= b for a, b in condition.ranges):
                return branch
    if node.ranks is not None and not np.isnan(row[node.feature]):
        return int(node.ranks[int(row[node.feature])] > node.rank_threshold)
    return node.fallback


def expected_answer(nodes, node, row, known):
    """A feature that is not known follows the training weight."""
    if not node.children:
        return node.answer
    if node.feature in known and (branch := branch_taken(node, row)) != -2:
        return (
            node.answer
            if branch < 0
            else expected_answer(nodes, nodes[node.children[branch]], row, known)
        )
    shares = [nodes[child].weight / node.weight for child in node.children]
    below = (expected_answer(nodes, nodes[child], row, known) for child in node.children)
    return np.dot(shares, list(below)) + (1 - sum(shares)) * node.answer


def brute_force(nodes, row):
    features = range(len(row))
    subsets = [subset for size in range(len(row) + 1) for subset in combinations(features, size)]
    worth = {subset: expected_answer(nodes, nodes[0], row, subset) for subset in subsets}
    return [
        sum(
            (worth[tuple(sorted((*subset, feature)))] - worth[subset])
            / len(row)
            / math.comb(len(row) - 1, len(subset))
            for subset in subsets
            if feature not in subset
        )
        for feature in features
    ]


@pytest.mark.parametrize(
    "model",
    [
        gt.DecisionTreeClassifier(max_depth=6),
        gt.DecisionTreeRegressor(branching="multiway", max_depth=4),
        gt.CARTClassifier(pruning=None, cp=0.001, **SMALL),
        gt.CARTRegressor(pruning=None, cp=0.001, max_surrogates=0, **SMALL),
        gt.C45Classifier(pruning=None),
        gt.CHAIDClassifier(alpha_merge=0.4, alpha_split=1.0, **SMALL),
        gt.RandomForestRegressor(1, max_depth=7),
    ],
    ids=lambda model: type(model).__name__,
)
def test_values_equal_the_sum_over_coalitions(model):
    X, y = random_table(1, 150, 3 * hasattr(model, "predict_proba"), gaps=0.2)
    X = X[["normal", "few", "text5", "text20", "grade"]]
    model = clone(model).set_params(random_state=0).fit(X, y)
    rows = X.apply(
        lambda column: column.sample(12, random_state=len(column.name)).reset_index(drop=True)
    )
    nodes = read_tree(model._fitted)
    expected = np.array([brute_force(nodes, row) for row in model._query(rows).X])
    values = gt.shap_values(model, rows).values
    np.testing.assert_allclose(values.reshape(expected.shape), expected, atol=1e-10)


def explained(model, X):
    return (
        model.decision_function(X) if hasattr(model, "decision_function") else zoo.answers(model, X)
    )


@pytest.mark.parametrize("name", zoo.MODELS)
def test_values_add_up_or_are_refused_by_name(name):
    model = zoo.fitted(name)
    X = zoo.probes(model)
    if name in NOT_ADDITIVE:
        with pytest.raises(ValueError, match=f"{type(model).__name__}.*{NOT_ADDITIVE[name]}"):
            gt.shap_values(model, X)
        return
    result = gt.shap_values(model, X)
    total = result.values.sum(axis=1) + result.base_values
    np.testing.assert_allclose(total, explained(model, X), atol=1e-9, strict=True)


@pytest.mark.parametrize("order", [["a", "b"], ["b", "a"]])
@pytest.mark.parametrize(
    "model",
    [gt.RandomForestClassifier(3), gt.AdaBoostClassifier(gt.C45Classifier(), n_estimators=3)],
    ids=repr,
)
def test_two_classes_add_up_in_either_order(model, order):
    X, y = random_table(2, 200, 2, gaps=0)
    y = pd.Series(pd.Categorical(np.array(["a", "b"])[y], order))
    result = gt.shap_values(model.fit(X, y), X)
    total = result.values.sum(axis=1) + result.base_values
    np.testing.assert_allclose(total, explained(model, X), atol=1e-9, strict=True)


def test_a_path_of_sixty_features_adds_up():
    X = np.tril(np.ones((61, 60)), -1)
    model = gt.DecisionTreeRegressor().fit(X, np.arange(61) % 2, 1.3 ** -np.arange(61.0))
    result = gt.shap_values(model, X)
    assert model.get_depth() == 60
    np.testing.assert_allclose(
        result.values.sum(axis=1) + result.base_values, model.predict(X), atol=1e-9
    )


@pytest.mark.parametrize("name", ["forest", "forest_regressor", "cart", "c45", "chaid", "adaboost"])
def test_devices_agree(name, gpu, forbid_cpu):
    X = zoo.probes(zoo.fitted(name))[::12]
    expected = gt.shap_values(zoo.fitted(name), X)
    forbid_cpu("measure_paths")
    result = gt.shap_values(zoo.on_gpu(name), X)
    np.testing.assert_array_equal(result.values, expected.values)
    np.testing.assert_array_equal(result.base_values, expected.base_values)


def test_the_shap_library_draws_them():
    shap = pytest.importorskip("shap")
    plt = pytest.importorskip("matplotlib.pyplot")
    plt.switch_backend("agg")
    X = zoo.table(True)[0]
    explanation = gt.shap_values(zoo.fitted("forest"), X).to_shap()[:, :, "yes"]
    assert explanation.display_data[0].tolist()[:2] == pytest.approx(
        X.iloc[0, :2].tolist(), nan_ok=True
    )
    shap.plots.beeswarm(explanation, show=False)
    shap.plots.waterfall(explanation[0], show=False)
    plt.close("all")
