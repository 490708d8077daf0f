"""Every export gives the model's own predictions, or refuses by name."""

import json
import shutil
import sqlite3
import subprocess

import numpy as np
import pandas as pd
import pytest
import zoo

import gputrees as gt
from gputrees.export import sql

plt = pytest.importorskip("matplotlib.pyplot")
onnxruntime = pytest.importorskip("onnxruntime")
onnx = pytest.importorskip("onnx")
treelite = pytest.importorskip("treelite")

plt.switch_backend("agg")
INEXPRESSIBLE = {
    "cart": "surrogate",
    "bagging_regressor": "surrogate",
    "c45": "fractional",
    "bagged_c45": "fractional",
}
NOT_IN_TREELITE = {"adaboost_regressor": "weighted median", "oblique": "oblique"}
WEATHER = (
    pd.DataFrame({"sky": ["sun", "sun", "rain", "rain", "fog", "fog"] * 2, "wind": [1, 9] * 6}),
    ["go", "go", "go", "stay", "stay", "stay"] * 2,
)


def by_sql(model, X):
    with sqlite3.connect(":memory:") as connection:
        X.to_sql("rows", connection)
        return [
            row[0]
            for row in connection.execute(
                f"SELECT {gt.export_sql(model, dialect='sqlite')} FROM rows"
            )
        ]


def as_numbers(column):
    is_date = column.dtype.kind == "M"
    return ((column - pd.Timestamp(0)) / pd.Timedelta(1, "us") if is_date else column).to_numpy(
        float
    )


def by_onnx(model, X):
    exported = gt.to_onnx(model)
    onnx.checker.check_model(exported, full_check=True)
    session = onnxruntime.InferenceSession(exported.SerializeToString())
    if isinstance(X, np.ndarray):
        return session.run(None, {"X": X})
    feeds = {
        field.name: (
            X[field.name].astype(object).fillna("").to_numpy()
            if "string" in field.type
            else as_numbers(X[field.name])
        )[:, None]
        for field in session.get_inputs()
    }
    return session.run(None, feeds)


def by_treelite(model, X):
    exported = gt.to_treelite(model)
    if not isinstance(X, np.ndarray):
        codes = {
            name: X[name].astype(object).map({level: i for i, level in enumerate(levels)})
            for name, levels in exported.attributes["levels"].items()
        }
        X = np.column_stack([as_numbers(codes.get(name, X[name])) for name in X.columns])
    return treelite.gtil.predict(exported, X)[:, 0]


@pytest.mark.parametrize("name", zoo.MODELS)
def test_sql_gives_the_models_predictions(name):
    model = zoo.fitted(name)
    X = zoo.probes(model)
    expected = model.predict(X).tolist()
    assert by_sql(model, X) == (
        expected if hasattr(model, "classes_") else pytest.approx(expected, rel=1e-12)
    )


@pytest.mark.parametrize("name", zoo.MODELS)
def test_onnx_and_treelite_give_the_models_predictions(name):
    model = zoo.fitted(name)
    X = zoo.probes(model)
    expected = zoo.answers(model, X).reshape(len(X), -1)
    if name in INEXPRESSIBLE:
        for export in (gt.to_onnx, gt.to_treelite):
            with pytest.raises(ValueError, match=INEXPRESSIBLE[name]):
                export(model)
        return
    outputs = by_onnx(model, X)
    np.testing.assert_allclose(outputs[-1], expected, atol=1e-12)
    np.testing.assert_array_equal(outputs[0].ravel(), model.predict(X))
    if name in NOT_IN_TREELITE:
        with pytest.raises(ValueError, match=NOT_IN_TREELITE[name]):
            gt.to_treelite(model)
    else:
        has_softmax = name in ("adaboost", "boosting")  # which Treelite takes in float32
        np.testing.assert_allclose(
            by_treelite(model, X), expected, atol=1e-6 if has_softmax else 1e-12
        )


def test_every_export_routes_as_the_recorded_threshold_says():
    tree, X = (
        gt.DecisionTreeClassifier().fit([[0], [1]], [0, 1]),
        np.array([[0.5 - 1e-9], [0.5], [0.5 + 1e-9]]),
    )
    assert tree.nodes_["condition"][1] == "x0 <= 0.5"
    assert (
        by_sql(tree, pd.DataFrame(X, columns=["x0"])) == by_onnx(tree, X)[0].tolist() == [0, 0, 1]
    )
    assert by_treelite(tree, X)[:, 1].tolist() == [0, 0, 1]


def test_a_lone_leaf_and_a_very_deep_tree_export():
    X = np.arange(150.0)[:, None]
    for y in (np.zeros(150, int), np.arange(150) % 2):
        tree = gt.DecisionTreeClassifier().fit(X, y)
        assert (
            by_sql(tree, pd.DataFrame(X, columns=["x0"]))
            == by_onnx(tree, X)[0].tolist()
            == y.tolist()
        )
        assert by_treelite(tree, X).argmax(axis=1).tolist() == y.tolist()


def test_sql_refuses_a_model_past_its_size(monkeypatch):
    monkeypatch.setattr(sql, "MAX_MEMBERS", 3)
    with pytest.raises(ValueError, match="up to 3 members, but this model has 4"):
        gt.export_sql(zoo.fitted("forest"), dialect="sqlite")


def test_text_and_rules_read_well():
    tree = gt.DecisionTreeClassifier(branching="multiway").fit(*WEATHER)
    assert gt.export_text(tree, show_missing=True).splitlines() == [
        "classes: [go, stay]",
        "0) root: go  n=12 [6 (50%), 6 (50%)]",
        "|   1) sky = fog or missing: stay  n=4 [0 (0%), 4 (100%)] *",
        "|   2) sky = rain: go  n=4 [2 (50%), 2 (50%)]",
        "|   |   4) wind <= 5: go  n=2 [2 (100%), 0 (0%)] *",
        "|   |   5) wind > 5 or missing: stay  n=2 [0 (0%), 2 (100%)] *",
        "|   3) sky = sun: go  n=4 [4 (100%), 0 (0%)] *",
    ]
    rule = gt.export_rules(gt.DecisionTreeClassifier().fit([[0], [1], [2], [3]], [0, 1, 1, 0]))[1]
    assert (rule["conditions"], rule["support"], rule["shares"]) == (
        ["0 < x0 <= 2 or missing"],
        2,
        {0: 0, 1: 1},
    )
    assert "chi-square = " in gt.export_text(zoo.fitted("chaid")) and "surrogate" in gt.export_text(
        zoo.fitted("cart")
    )


@pytest.mark.parametrize("name", zoo.MODELS)
def test_every_model_reads_and_draws(name):
    model = zoo.fitted(name)
    n_leaves = sum(tree.get_n_leaves() for tree in getattr(model, "estimators_", [model]))
    assert len(gt.export_rules(model)) == gt.export_text(model).count(" *\n") == n_leaves
    ax = gt.plot_tree(model, max_depth=2)
    ax.figure.canvas.draw()
    assert ax.texts[0].get_text() == "root"
    plt.close(ax.figure)


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_graphviz_shows_users_text_as_it_is():
    tree = gt.DecisionTreeClassifier().fit(pd.DataFrame({zoo.TEXT: [0, 1]}), ["<i>", "a&b"])
    drawn = subprocess.run(
        ["dot", "-Tjson"],
        input=gt.export_graphviz(tree),
        capture_output=True,
        text=True,
        check=True,
    )
    texts = {
        step.get("text") for node in json.loads(drawn.stdout)["objects"] for step in node["_ldraw_"]
    }
    assert {f"{zoo.TEXT} <= 0", "<i>", "a&b"} <= texts


def test_plots_show_their_figures():
    (X, y), (_, axes) = zoo.table(True), plt.subplots(1, 4)
    gt.plot_roc([0, 0, 1, 1], {"_good": [1, 2, 3, 4], "fair": [1, 3, 2, 4]}, ax=axes[0])
    assert [label.get_text()[:11] for label in axes[0].get_legend().texts] == [
        "_good: 1.00",
        "fair: 0.750",
    ]
    cart, forest = zoo.fitted("cart"), zoo.fitted("forest")
    np.testing.assert_array_equal(
        gt.plot_pruning(cart, ax=axes[1]).lines[0].get_ydata(), cart.cp_table_["rel_error"]
    )
    assert (
        gt.plot_importances(forest, ax=axes[2]).patches[-1].get_width()
        == forest.feature_importances_.max()
    )
    assert (
        len(
            gt.plot_importances(
                gt.oob_permutation_importance(forest, X, y), max_features=3, ax=axes[3]
            ).patches
        )
        == 3
    )
    plt.close("all")


def test_onnx_names_its_outputs_as_promised():
    numbers = gt.DecisionTreeClassifier().fit(pd.DataFrame({"label": [0.0, 1.0]}), [0, 1])
    assert [output.name for output in gt.to_onnx(numbers).graph.output] == [
        "label",
        "probabilities",
    ]
    with pytest.raises(ValueError, match="input and an output 'label'"):
        gt.to_onnx(gt.DecisionTreeClassifier().fit(pd.DataFrame({"label": ["a", "b"]}), [0, 1]))


@pytest.mark.parametrize("n_levels", [3, 30])
@pytest.mark.parametrize("kind", [gt.DecisionTreeClassifier, gt.RandomForestClassifier])
def test_onnxs_own_evaluator_agrees_on_levels(kind, n_levels):
    from onnx.reference import ReferenceEvaluator

    codes = np.arange(300) % n_levels
    X = pd.DataFrame({"v": [f"L{code}" for code in codes]})
    model = kind(max_depth=3, random_state=0).fit(X, codes % 3 == 0)
    X.iloc[0] = "unseen"
    labels = ReferenceEvaluator(gt.to_onnx(model)).run(None, {"v": X[:40].to_numpy(object)})[0]
    np.testing.assert_array_equal(labels, model.predict(X[:40]))


def test_onnx_takes_long_levels_as_integers():
    accounts = 9_100_000_000_000_000_001 + np.arange(20)[:, None] % 4
    model = gt.DecisionTreeClassifier(categorical_features=[0]).fit(accounts, accounts[:, 0])
    session = onnxruntime.InferenceSession(gt.to_onnx(model).SerializeToString())
    np.testing.assert_array_equal(session.run(["label"], {"x0": accounts})[0], accounts[:, 0])


def test_a_member_is_exported_as_the_tree_that_it_is():
    forest = zoo.fitted("forest")
    tree = forest.estimators_[2]
    assert gt.export_graphviz(forest, member=2) == gt.export_graphviz(tree)
    assert gt.export_text(forest, member=2).replace("member 2\n", "") == gt.export_text(tree)
    assert gt.export_rules(forest, member=2) == [
        rule | {"member": 2} for rule in gt.export_rules(tree)
    ]
    with pytest.raises(ValueError, match="member must be from 0 to 3, not 4"):
        gt.export_text(forest, member=4)
