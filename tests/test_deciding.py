"""Curves, scorers, gains, dependence and texts for a rare class."""

import io

import numpy as np
import pandas as pd
import pytest
import zoo
from sklearn import metrics
from sklearn.base import clone
from sklearn.neighbors import KNeighborsClassifier
from support import assert_same_model, random_table

import gputrees as gt

pytestmark = pytest.mark.filterwarnings("ignore:.*no out-of-bag prediction")
X, SIGNAL = random_table(0, 1500, 0, levels=(5,))
X = X.drop(columns="grade")
RNG = np.random.default_rng(0)
Y = np.where(RNG.random(1500) < 0.25 * (X["normal"] > 0.8) + 0.01, "bad", "good")


@pytest.fixture(scope="module")
def forest():
    model = gt.RandomForestClassifier(40, min_samples_leaf=15, oob_score="roc_auc", random_state=0)
    return model.fit(X, Y)


def test_a_scorer_scores_the_out_of_bag_votes(forest):
    expected = metrics.roc_auc_score(Y == "good", forest.oob_decision_function_[:, 1])
    assert forest.oob_score_ == pytest.approx(expected)
    with pytest.raises(ValueError, match="'roc_auc' does not suit regression"):
        gt.RandomForestRegressor(oob_score="roc_auc").fit(X, SIGNAL)


def test_the_curve_and_stages_are_those_of_smaller_forests(forest):
    curve = gt.oob_curve(forest, X, Y, "roc_auc")
    stages = list(forest.staged_predict_proba(X))
    assert curve.n_estimators.tolist() == list(range(1, 41))
    for count in (3, 40):
        smaller = clone(forest).set_params(n_estimators=count).fit(X, Y)
        assert curve.scores[count - 1] == smaller.oob_score_
        np.testing.assert_array_equal(stages[count - 1], smaller.predict_proba(X))
        assert (
            gt.oob_curve(forest.truncate(count), X, Y, "roc_auc").scores[-1] == smaller.oob_score_
        )


@pytest.mark.parametrize("name", ["forest", "forest_regressor", "bagging", "bagged_c45"])
def test_members_predictions_average_to_the_models(name, device, tmp_path):
    model = zoo.fitted(name) if device == "cpu" else zoo.on_gpu(name)
    rows = zoo.table(True)[0]
    members = model.predict_members(rows)
    np.testing.assert_allclose(members.mean(axis=1), zoo.answers(model, rows))
    model.truncate(2).save(tmp_path / "model")
    assert_same_model(gt.load(tmp_path / "model"), model.truncate(2))
    np.testing.assert_allclose(zoo.answers(model.truncate(2), rows), members[:, :2].mean(axis=1))


def test_other_libraries_members_have_stages_too():
    rows = X.select_dtypes("number").fillna(0)
    model = gt.BaggingClassifier(KNeighborsClassifier(), 3, random_state=0).fit(rows, Y)
    np.testing.assert_array_equal(
        list(model.staged_predict(rows))[1], model.truncate(2).predict(rows)
    )
    np.testing.assert_array_equal(
        model.predict_members(rows)[:, 1], model.estimators_[1].predict_proba(rows)
    )


@pytest.mark.parametrize("scoring", ["brier", "roc_auc", "neg_log_loss"])
def test_scorers_find_what_predicts_a_rare_class(scoring, forest, device):
    result = gt.oob_permutation_importance(forest, X, Y, scoring=scoring)
    assert result.feature_names[result.importances_mean.argmax()] == "normal"
    moved = forest.truncate(40).set_params(device=device)
    again = gt.oob_permutation_importance(moved, X, Y, scoring=scoring)
    np.testing.assert_array_equal(again.importances, result.importances)


def test_weighted_roc_and_its_best_threshold():
    truth = Y == "bad"
    scores = X["normal"].fillna(0).round(1).to_numpy()
    weights = RNG.random(1500) * (RNG.random(1500) < 0.8)
    curve = gt.roc_curve(truth, scores, sample_weight=weights)
    theirs = metrics.roc_curve(truth, scores, sample_weight=weights, drop_intermediate=False)
    np.testing.assert_allclose(list(curve), theirs, atol=1e-9)
    assert curve.auc == pytest.approx(metrics.roc_auc_score(truth, scores, sample_weight=weights))
    costs = [
        weights @ np.where(scores >= threshold, ~truth, 9 * truth) for threshold in curve.thresholds
    ]
    assert curve.best_threshold(cost_fn=9) == curve.thresholds[np.argmin(costs)]
    even = gt.roc_curve(truth, scores, sample_weight=np.full(1500, 0.3))
    assert even.auc_interval() == pytest.approx(gt.roc_curve(truth, scores).auc_interval())


def test_gains_by_leaf_and_by_decile(forest):
    tree = gt.DecisionTreeClassifier(max_depth=2).fit(X, Y)
    leaves = pd.DataFrame(gt.gains_table(tree, X, Y, "bad"))
    expected = pd.Series(Y == "bad").groupby(tree.apply(X)).mean().sort_values(ascending=False)
    assert leaves["node"].tolist() == expected.index.tolist() and "normal" in leaves["rule"][0]
    np.testing.assert_allclose(
        leaves[["rate", "lift"]], np.outer(expected, [1, 1 / np.mean(Y == "bad")])
    )
    deciles = pd.DataFrame(gt.gains_table(forest, X, Y, "bad"))
    top = np.argsort(-forest.predict_proba(X)[:, 0])[:150]
    assert deciles["rows"].tolist() == [150] * 10 and deciles["captured"][9] == pytest.approx(1)
    assert deciles["rate"][0] == pytest.approx(np.mean(Y[top] == "bad"))


def test_tied_scores_gain_nothing_from_the_order_of_rows():
    y = np.sort(Y)
    blind = gt.RandomForestClassifier(2).fit(X[["constant"]].fillna(1), y)
    assert [group["lift"] for group in gt.gains_table(blind, X, y, "bad")] == pytest.approx(
        [1] * 10
    )


@pytest.mark.parametrize("column", ["normal", zoo.TEXT, "grade", "day"])
def test_dependence_is_the_mean_with_the_column_set(column, device):
    model = zoo.fitted("forest") if device == "cpu" else zoo.on_gpu("forest")
    rows = zoo.table(True)[0]
    result = gt.partial_dependence(model, rows, column, grid_resolution=6)
    assert pd.isna(result.grid).tolist() == [False] * (len(result.grid) - 1) + [True]
    expected = [
        model.predict_proba(rows.assign(**{column: value})).mean(axis=0) for value in result.grid
    ]
    np.testing.assert_allclose(result.average, expected)


def test_the_plots_take_a_result_or_its_arguments(forest):
    plt = pytest.importorskip("matplotlib.pyplot")
    plt.switch_backend("agg")
    for plot, function, arguments in (
        (gt.plot_dependence, gt.partial_dependence, ("text5",)),
        (gt.plot_dependence, gt.partial_dependence, ("few",)),
        (gt.plot_oob_curve, gt.oob_curve, (Y,)),
        (gt.plot_gains, gt.gains_table, (Y, "bad")),
    ):
        a, b = plot(forest, X, *arguments), plot(function(forest, X, *arguments))
        np.testing.assert_array_equal(a.lines[0].get_xydata(), b.lines[0].get_xydata())
    plt.close("all")


def test_weighted_trees_show_rows_and_weight():
    table = pd.DataFrame({"whole": [1, 2, 3, 4, 5.0], "gappy": [1, 1, 1, np.nan, 2]})
    tree = gt.DecisionTreeClassifier(max_depth=1).fit(table, list("aabbb"), [5, 5, 1, 1, 0])
    assert "whole <= 2: a  n=2 weight=10 [" in gt.export_text(tree)
    assert "missing" not in gt.export_text(tree) and "missing" in gt.export_text(
        tree, show_missing=True
    )
    rule = gt.export_rules(tree)[0]
    assert (rule["rows"], rule["support"], rule["conditions"]) == (
        2,
        10,
        ["whole <= 2 or missing"],
    )
    assert rule["text"] == "IF (whole <= 2) THEN a (100.0%)  n=2 weight=10"
    assert "missing" in gt.export_text(clone(tree).fit(table[["gappy"]], list("aaabb")))
    held = gt.CARTClassifier(pruning="holdout", validation_fraction=0.2).fit(
        X, Y, 1 + np.arange(1500) % 2
    )
    assert held.nodes_["rows"][0] == 1200


def test_scikit_learns_options_are_taken(tmp_path):
    tree = gt.DecisionTreeClassifier(max_depth=1).fit([[0], [0], [1], [1], [1]], [0, 0, 1, 1, 0])
    names = {"feature_names": ["age"], "class_names": ["no", "yes"]}
    assert "| 2) age > 0: yes" in gt.export_text(tree, spacing=1, show_weights=True, **names)
    dot = gt.export_graphviz(tree, filled=True, rounded=True, **names)
    assert all(text in dot for text in ("node 2, n=3", "yes: 66.7%", "no: 33.3%", 'fillcolor="#'))
    assert gt.export_graphviz(tree, file := io.StringIO(), filled=True, **names) is None
    gt.export_graphviz(tree, out_file=tmp_path / "tree.dot", filled=True, **names)
    assert file.getvalue() == (tmp_path / "tree.dot").read_text("utf-8") == dot
    with pytest.raises(ValueError, match="class_names must be a list of 2 names"):
        gt.export_text(tree, class_names=["one"])
