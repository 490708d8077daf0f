"""Random and oblique splits, monotone limits, several targets, and decision graphs."""

import numpy as np
import pandas as pd
import pytest
from sklearn import tree as their
from sklearn.base import clone
from support import assert_devices_agree, assert_same_model, random_table, search_by

import gputrees as gt
from gputrees.data import sums
from gputrees.growth import impurity_pruning

pytestmark = pytest.mark.filterwarnings("ignore:.*no out-of-bag prediction")


def test_a_random_cut_is_uniform_on_the_nodes_range():
    x = np.array([0, 1, 2, 10.0])[:, None]
    model = gt.ExtraTreesRegressor(2000, max_depth=1, random_state=0).fit(x, x[:, 0])
    thresholds = np.sort(model._fitted.forest.trees.threshold)
    np.testing.assert_allclose(thresholds, np.linspace(0, 10, 2000), atol=0.4)


@pytest.mark.parametrize("seed", range(8))
def test_both_searches_draw_the_same_cuts(seed, monkeypatch):
    X, y = random_table(seed, 900, [0, 3][seed % 2], gaps=0.2)
    kind = gt.ExtraTreesClassifier if seed % 2 else gt.ExtraTreesRegressor
    model = kind(
        2, max_bins=[None, 30][seed // 4], min_samples_leaf=1 + seed % 3, random_state=seed
    )
    usual = clone(model).fit(X, y)
    search_by("tables", monkeypatch)
    assert_same_model(usual, model.fit(X, y))


@pytest.mark.parametrize("n_classes", [2, 20])
def test_drawn_cuts_of_odd_columns_are_the_same_in_both_searches(n_classes, monkeypatch):
    X, y = random_table(0, 3000, n_classes, levels=())
    place = np.arange(3000)
    X = X.assign(
        empty=np.nan, every_byte=place % 255, gappy=np.where(place % 7, place % 255, np.nan)
    )
    model = gt.ExtraTreesClassifier(2, max_features=1.0, random_state=0, device="cpu")
    usual = clone(model).fit(X, y, 1 + place % 3)
    search_by("tables", monkeypatch)
    assert_same_model(usual, model.fit(X, y, 1 + place % 3))


def test_one_oblique_split_finds_a_sum_at_any_scale():
    X = pd.DataFrame(np.random.default_rng(0).uniform(0, 4, (800, 3)), columns=["x1", "x2", "z"])
    y = X["x1"] + X["x2"] <= 3.5
    tree = gt.DecisionTreeClassifier(splitter="oblique", max_depth=1, random_state=0)
    assert tree.fit(X, y).score(X, y) > 0.995
    assert "1) x1 + 0.9" in gt.export_text(tree) or "1) x1 + 1.0" in gt.export_text(tree)
    assert tree.feature_importances_.tolist() == [0.5, 0.5, 0]
    scaled = X * [1000, 0.03, 1]
    np.testing.assert_array_equal(clone(tree).fit(scaled, y).predict(scaled), tree.predict(X))


def oblique_forest(kind=gt.RandomForestClassifier, **settings):
    return kind(
        20, splitter="oblique", min_samples_leaf=20, random_state=0, device="cpu", **settings
    )


def test_an_oblique_forest_finds_the_difference_of_like_columns():
    rng = np.random.default_rng(0)
    X = np.repeat(rng.normal(size=(6000, 15)), 2, axis=1) + 0.05 * rng.normal(size=(6000, 30))
    y = X[:, 0] > X[:, 1]
    assert oblique_forest().fit(X[:3000], y[:3000]).score(X[3000:], y[3000:]) > 0.9


@pytest.mark.parametrize("kind", [gt.RandomForestClassifier, gt.RandomForestRegressor])
def test_a_big_table_teaches_its_sums(kind, monkeypatch):
    monkeypatch.setattr(sums, "MAX_CELLS", 1)  # the smallest pool
    X = np.random.default_rng(0).normal(size=(sums.MIN_TAUGHT_ROWS + 4000, 16))
    y = X[:, :4] @ [1, -2, 3, 1.5] > 0
    X[::50, 7], X[5, 0] = np.nan, 1e30
    model = oblique_forest(kind, max_depth=2, max_features=1.0)
    taught = model.fit(X[4000:], y[4000:]).score(X[:4000], y[:4000])
    assert taught > model.fit(X[4001:], y[4001:]).score(X[:4000], y[:4000]) + 0.03


def test_taught_sums_do_not_flatter_the_out_of_bag_score(monkeypatch):
    monkeypatch.setattr(sums, "MAX_SUMS", 128)
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(sums.MIN_TAUGHT_ROWS, 60)), rng.integers(0, 2, sums.MIN_TAUGHT_ROWS)
    assert oblique_forest(max_depth=6, oob_score=True).fit(X, y).oob_score_ < 0.51


def test_an_oblique_warm_start_keeps_its_sums():
    X, y = random_table(1)
    whole = gt.RandomForestClassifier(6, splitter="oblique", random_state=0)
    grown = clone(whole).set_params(n_estimators=3, warm_start=True).fit(X, y)
    assert_same_model(clone(whole).fit(X, y), grown.set_params(n_estimators=6).fit(X, y))
    grown.set_params(n_estimators=7).fit(X[::2], y[::2])
    np.testing.assert_array_equal(grown.truncate(6).predict(X), whole.fit(X, y).predict(X))


@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("order", [None, [0, 1], [1, 0]])
def test_monotone_predictions_never_turn(order, splitter):
    X, y = random_table(2, 400, 2 if order else 0)
    kind = gt.RandomForestClassifier if order else gt.RandomForestRegressor
    model = kind(5, monotonic_cst={"normal": 1, "skewed": -1}, splitter=splitter, random_state=0)
    model.fit(X, pd.Series(pd.Categorical(y, order)) if order else y)
    predict = (lambda rows: model.predict_proba(rows)[:, 1]) if order else model.predict
    for column, direction in model.monotonic_cst.items():
        path = [predict(X.assign(**{column: value})) for value in np.linspace(-3, 6, 25)]
        assert (direction * np.diff(path, axis=0)).min() >= -1e-15
    assert np.ptp([predict(X.assign(normal=value)).mean() for value in (-3, 3)]) > 0.1


def several_targets(classifies):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 4)).astype(np.float32)
    Y = X[:, :3] + X[:, 1:] ** 2 + rng.normal(size=(300, 3))
    return X, np.digitize(Y, [0, 1, 3]) % [2, 3, 4] if classifies else Y + np.array([0, 50, -7])


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
@pytest.mark.parametrize("limit", [{"min_impurity_decrease": 0.01}, {"ccp_alpha": 0.01}], ids=repr)
def test_a_tree_of_several_targets_is_scikit_learns(criterion, limit):
    name = "DecisionTreeRegressor" if criterion == "squared_error" else "DecisionTreeClassifier"
    X, Y = several_targets(criterion != "squared_error")
    # Sums of these are exact. With others, scikit-learn's rounding may split a pure node.
    weights = np.random.default_rng(1).integers(1, 2**16, 300) / 2**16
    options = {"criterion": criterion, "min_samples_leaf": 8, **limit}
    ours, theirs = (getattr(library, name)(**options).fit(X, Y, weights) for library in (gt, their))
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_)
    np.testing.assert_allclose(ours.for_target(2).predict(X), theirs.predict(X)[:, 2])
    for targets in (Y, Y[:, 1]):
        a, b = (tree.cost_complexity_pruning_path(X, targets, weights) for tree in (ours, theirs))
        np.testing.assert_allclose(
            [a.ccp_alphas, a.impurities], [b.ccp_alphas, b.impurities], atol=1e-9
        )


@pytest.mark.parametrize("classifies", [True, False])
def test_several_targets_are_saved_and_exported_one_at_a_time(classifies, tmp_path):
    X, Y = several_targets(classifies)
    kind = gt.RandomForestClassifier if classifies else gt.RandomForestRegressor
    model = kind(3, oob_score=True).fit(X, pd.DataFrame(Y))
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(gt.load(tmp_path / "model").predict(X), model.predict(X))
    with pytest.raises(ValueError, match="for_target"):
        gt.export_sql(model, dialect="sqlite")
    values = gt.shap_values(model.for_target(1), X)
    expected = model.predict_proba(X)[1] if classifies else model.predict(X)[:, 1]
    np.testing.assert_allclose(values.values.sum(axis=1) + values.base_values, expected, atol=1e-9)


@pytest.mark.parametrize(
    ("model", "n_targets"),
    [
        (gt.ExtraTreesClassifier(2), 1),
        (gt.RandomForestClassifier(2, splitter="oblique", oob_score=True), 1),
        (gt.RandomForestRegressor(2, monotonic_cst={"normal": 1}), 1),
        (gt.RandomForestClassifier(2), 2),
        (gt.RandomForestRegressor(2, max_depth=5), 2),
        (gt.BaggingClassifier(n_estimators=2, bootstrap_features=True), 1),
        (gt.CARTClassifier(priors=[0.2, 0.3, 0.5], costs=1 - np.eye(3), cv=2), 1),
        (gt.DecisionGraphClassifier(max_width=3, max_depth=4), 1),
    ],
    ids=repr,
)
def test_devices_agree(model, n_targets, gpu, forbid_cpu):
    X, y = random_table(3, 200, 3 * hasattr(model, "predict_proba"))
    y = np.stack([y, y[::-1]], axis=1) if n_targets > 1 else y
    assert_devices_agree(model.set_params(random_state=0), X, y, forbid_cpu, 1 + np.arange(200) % 3)


@pytest.mark.parametrize("n_leaves", [2, 7, 40])
@pytest.mark.parametrize("n_classes", [0, 3])
def test_a_limit_on_leaves_keeps_what_it_would_of_a_whole_tree(n_classes, n_leaves, monkeypatch):
    X, y = random_table(4, 3000, n_classes)
    kind = gt.RandomForestClassifier if n_classes else gt.RandomForestRegressor
    quick = kind(3, max_leaf_nodes=n_leaves, random_state=0).fit(X, y)
    monkeypatch.setattr(impurity_pruning, "FLOOR_SHARES", ())
    assert_same_model(quick, clone(quick).fit(X, y))


CONCEPTS = {
    "majority": lambda bits: bits[:, :11].sum(axis=1) > 5,
    "triples": lambda bits: bits[:, :15].reshape(-1, 5, 3).all(axis=2).any(axis=1),
}


@pytest.mark.parametrize("concept", CONCEPTS)
def test_a_graph_beats_a_tree_of_as_many_splits(concept):
    leads = []
    for seed in range(5):
        X, new = np.split(np.random.default_rng(seed).integers(0, 2, (6000, 20)), [1000])
        y, truth = CONCEPTS[concept](X), CONCEPTS[concept](new)
        graph = gt.DecisionGraphClassifier().fit(X, y)
        tree = gt.DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=graph.n_splits_ + 1)
        leads.append(graph.score(new, truth) - tree.fit(X, y).score(new, truth))
    assert np.mean(leads) >= 0.03


def test_a_graph_reads_and_saves_as_it_routes(tmp_path):
    X, y = random_table(5, 500)
    graph = gt.DecisionGraphClassifier(max_width=3).fit(X, y)
    nodes = graph.nodes_
    leaves = np.flatnonzero(nodes["is_leaf"])
    assert len(leaves) <= 3 and max(map(len, nodes["parents"])) > 1
    counts = pd.crosstab(graph.apply(X), y)
    assert counts.index.tolist() == leaves.tolist()
    np.testing.assert_array_equal(counts, nodes["counts"][leaves].tolist())
    assert (
        gt.export_text(graph).count(" -> ")
        == gt.export_graphviz(graph).count(" -> ")
        == 2 * graph.n_splits_
    )
    graph.save(tmp_path / "graph")
    np.testing.assert_array_equal(
        gt.load(tmp_path / "graph").predict_proba(X), graph.predict_proba(X)
    )
    with pytest.raises(ValueError, match="DecisionGraphClassifier"):
        gt.export_sql(graph, dialect="sqlite")


@pytest.mark.parametrize(
    "model", [gt.DecisionTreeClassifier(), gt.ExtraTreesClassifier(1)], ids=repr
)
def test_tree_arrays_route_booleans_as_numbers(model):
    X = np.random.default_rng(0).random((200, 5)) < 0.5
    model = clone(model).set_params(random_state=0).fit(X, X[:, 0] ^ X[:, 1] | ~X[:, 2])
    tree = getattr(model, "estimators_", [model])[0]
    arrays = tree.tree_
    for row, leaf in zip(X, tree.apply(X), strict=True):
        node = 0
        while arrays.children_left[node] >= 0:
            goes_left = row[arrays.feature[node]] <= arrays.threshold[node]
            node = (arrays.children_left if goes_left else arrays.children_right)[node]
        assert node == leaf
