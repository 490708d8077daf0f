"""A tree that is steered by hand is as right as one that grew by itself."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import clone
from support import arrays_of, assert_same_model, random_table

import gputrees as gt

SMALL = {"min_samples_split": 20, "min_samples_leaf": 8}
TREES = {
    "tree": gt.DecisionTreeClassifier(max_depth=4, min_weight_fraction_leaf=0.02),
    "drawn": gt.DecisionTreeRegressor(max_depth=4, max_features=3, min_impurity_decrease=0.01),
    "leaves": gt.DecisionTreeRegressor(max_leaf_nodes=9, ccp_alpha=0.01, max_bins=16),
    "cart": gt.CARTClassifier(),
    "priors": gt.CARTClassifier(priors=[0.5, 0.3, 0.2], pruning="holdout"),
    "regression": gt.CARTRegressor(pruning="min"),
    "c45": gt.C45Classifier(subtree_raising=False, max_depth=4),
    "chaid": gt.CHAIDClassifier(class_weight={0: 2}, **SMALL),
    "f test": gt.CHAIDRegressor(**SMALL),
}


def case(name, seed=0):
    model = clone(TREES[name]).set_params(random_state=seed)
    X, y = random_table(seed, 400, 3 * model._classifies, levels=(2, 6))
    return model, X, y, np.random.default_rng(seed).integers(0, 4, 400) if seed % 2 else None


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", TREES)
def test_its_own_choices_by_hand_give_the_algorithms_tree(name, seed):
    model, X, y, weights = case(name, seed)
    nodes = model.fit(X, y, weights).nodes_
    rows = {"X": X, "y": y, "sample_weight": weights}
    by_hand = model.collapse(0)
    assert by_hand.get_n_leaves() == 1 < model.get_n_leaves()
    for node in np.flatnonzero(~nodes["is_leaf"])[: seed + 1]:
        if name != "drawn":
            assert by_hand.candidates(node, **rows)[0]["feature"] == nodes["feature"][node]
        by_hand = by_hand.split(node, column=nodes["feature"][node], **rows)
    by_hand = by_hand.grow(0, **rows)
    np.testing.assert_allclose(arrays_of(by_hand)["values"], arrays_of(model)["values"], atol=1e-9)
    assert by_hand.digest() == model.digest() or name == "c45"  # whose pruning adds up floats
    assert gt.export_text(by_hand) == gt.export_text(model)


@pytest.mark.parametrize("name", TREES)
@pytest.mark.parametrize(
    ("column", "at"), [("skewed", [1.25]), ("text6", [["level 1", "level 4"]]), ("grade", [["d"]])]
)
def test_a_given_split_has_the_counts_of_its_rows_and_ships(name, column, at, tmp_path):
    model, X, y, weights = case(name, 1)
    rows = {"X": X, "y": y, "sample_weight": weights}
    tree = model.fit(X, y, weights).split(0, column=column, at=at, **rows)
    assert tree.nodes_["feature"][0] == column and tree.get_n_leaves() == 2
    is_first = X[column] <= at[0] if column == "skewed" else X[column].isin(at[0])
    known = X[column].notna()
    np.testing.assert_array_equal(tree.apply(X)[known], 2 - is_first[known])
    assert bool(tree.nodes_["surrogates"][0]) <= isinstance(
        tree, gt.CARTClassifier | gt.CARTRegressor
    )
    tree.grow(0, **rows).save(tmp_path / "tree")  # which checks every node against its rows
    grown = gt.load(tmp_path / "tree")
    grown.candidates(0, **rows)
    assert "1.25" in gt.export_text(grown) or column != "skewed"
    sql = gt.export_sql(grown, dialect="duckdb")
    exported = duckdb.from_df(X.astype({"grade": object})).project(sql).fetchall()
    np.testing.assert_allclose(np.ravel(exported).astype(float), grown.predict(X))
    assert gt.shap_values(grown, X[:5]).values.shape[:2] == (5, X.shape[1])


def test_a_given_cut_gets_the_surrogates_and_scores_of_the_algorithms_own():
    model, X, y, _ = case("regression")
    own = model.fit(X, y).split(0, X, y, "normal")
    given = model.split(0, X, y, "normal", [own.nodes_["threshold"][0]])
    assert own.nodes_["surrogates"][0]
    assert_same_model(own, given)


def test_given_groups_are_tested_and_may_place_the_gaps():
    model, X, y, _ = case("f test")
    groups = [["level 0", "level 1"], ["level 2", "level 3", "level 4", "level 5"], [None]]
    tree = model.fit(X, y).split(0, X, y, "text6", groups)
    test = stats.f_oneway(*(y[tree.apply(X) == leaf] for leaf in (1, 2, 3)))
    np.testing.assert_array_equal(tree.apply(X) == 3, X["text6"].isna())
    np.testing.assert_allclose(tree.nodes_[["score", "p_value"]][0].tolist(), test, rtol=1e-6)
    tree = gt.CHAIDClassifier().fit(X, y > 0).split(0, X, y > 0, "normal", [-1, 0.5])
    test = stats.chi2_contingency(pd.crosstab(tree.apply(X), y > 0))
    assert f"chi-square = {test.statistic:.3g}, df = 2, p < 0.001" in gt.export_text(tree)


@pytest.mark.parametrize("name", TREES)
def test_the_first_split_is_forced(name):
    model, X, y, _ = case(name)
    nodes = model.set_params(first_split="few").fit(X, y).nodes_
    assert nodes["feature"][0] == "few" and nodes["depth"].max() > 1
    with pytest.raises(ValueError, match="first_split must be a name"):
        model.set_params(first_split="fwe").fit(X, y)


@pytest.mark.parametrize("name", ["cart", "c45", "f test"])
def test_devices_steer_alike(name, gpu):
    model, X, y, _ = case(name)
    model.set_params(max_depth=2, first_split="few")
    on_cpu, on_gpu = (
        clone(model).set_params(device=device).fit(X, y).split(1, X, y, "normal", [0])
        for device in ("cpu", "cuda")
    )
    assert_same_model(on_cpu, on_gpu)


def test_whole_weights_equal_repeated_rows():
    model, X, y, weights = case("f test", 1)
    model.set_params(first_split="few")
    tables = []
    for rows, given in (np.arange(400), weights), (np.arange(400).repeat(weights), None):
        data = X.iloc[rows], y[rows] + 9
        tree = clone(model).fit(*data, given).split(1, *data, "normal", [0], sample_weight=given)
        records = tree.candidates(0, *data, sample_weight=given)
        forest = gt.RandomForestRegressor(3, random_state=0).fit(X, y)
        gains = [gt.gains_table(m, *data, sample_weight=given) for m in (tree, forest)]
        tables.append([pd.DataFrame(part) for part in (records, *gains)])
    for weighted, repeated in zip(*tables, strict=True):
        pd.testing.assert_frame_equal(weighted, repeated, check_dtype=False)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"at": [99]}, r"at=\[99\] leaves branch 1 with no rows.*values from -"),
        ({"at": [0, 1]}, "splits in two"),
        ({"column": "text6", "at": [["level 9"]]}, "'level 9', which is not a level"),
        ({"column": "text6", "at": [["level 0"], ["level 1"]]}, "leaves out 'level 2'"),
        ({"column": "constant"}, "'constant' cannot split node 0"),
        ({"node": 999}, "node"),
        ({"y": np.arange(400) % 3}, "not the rows"),
        ({"sample_weight": np.arange(400) % 2}, "not the rows"),
    ],
)
def test_bad_steering_is_named(change, message):
    model, X, y, _ = case("cart")
    with pytest.raises(ValueError, match=message):
        model.fit(X, y).split(**{"node": 0, "X": X, "y": y, "column": "normal"} | change)


def test_one_fit_gives_the_tree_of_every_row_of_the_cp_table(tmp_path):
    X, y = random_table(0, 600, 2)
    gt.CARTClassifier(cp=0.002, random_state=0).fit(X, y).save(tmp_path / "tree")
    tree, whole = gt.load(tmp_path / "tree"), gt.CARTClassifier(cp=0.002, pruning=None).fit(X, y)
    assert tree.get_n_leaves() < whole.get_n_leaves()
    for row in tree.cp_table_:
        assert tree.prune(row["cp"]).get_n_leaves() == row["nsplit"] + 1
        assert tree.prune(row["cp"]).digest() == whole.prune(row["cp"]).digest()


@pytest.mark.parametrize("name", ["tree", "regression", "c45", "f test"])
def test_short_thresholds_split_the_training_rows_as_the_exact_ones_do(name):
    model, X, y, _ = case(name)
    X = X[["normal", "skewed", "few"]].fillna(0) * [1e4, 1e-3, 1]
    tree = model.fit(X, y)
    for rule in gt.export_rules(tree):
        text = rule["text"].removeprefix("IF ").partition(" THEN")[0]
        is_in = X.eval(text.replace(" AND ", " and ").replace(" = ", " == "))
        np.testing.assert_array_equal(is_in, tree.apply(X) == rule["node"])
        assert max(map(len, text.split())) < 11


def test_whole_numbers_dates_and_ordered_classes_read_well():
    X = pd.DataFrame({"years": np.arange(600) % 6 + 10})
    y = pd.Categorical(np.where(X["years"] == 12, "high", "low"), ["low", "high"], True)
    for tree in (gt.CHAIDClassifier(), gt.CARTClassifier()):
        assert "(years = 12)" in str(
            [rule["text"] for rule in gt.export_rules(tree.fit(X, pd.Series(y)))]
        )
        assert gt.export_text(tree).startswith("classes: [low, high]")
    days = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=20)})
    tree = gt.DecisionTreeClassifier().fit(days, np.arange(20) > 9)
    assert "day <= 2024-01-10:" in gt.export_text(tree)


def test_tints_follow_the_class_of_interest():
    X = np.repeat([0, 1], 100)[:, None]
    tree = gt.DecisionTreeClassifier().fit(X, np.r_[np.arange(100) < 3, np.arange(100) < 44])
    dot = gt.export_graphviz(tree, filled=True)
    assert dot.count('fillcolor="#ffffff"') == 1 and dot.count('fillcolor="#f5a3ad"') == 1
    for option in ({"label": "none"}, {"impurity": True}, {"special_characters": True}):
        assert gt.export_graphviz(tree, filled=True, **option) != dot
