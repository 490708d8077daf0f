"""CART, C4.5 and CHAID against what rpart, J48 and chaidr grow on public data."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import PredefinedSplit
from support import needs_oracles, oracle, oracle_data, oracle_names

import gputrees as gt
from gputrees.model.reading import read_tree

pytestmark = needs_oracles


def in_declared_order(model, y, by_class):
    """Columns for all declared classes, as the oracles have them."""
    spread = np.zeros((*np.shape(by_class)[:-1], len(y.cat.categories)))
    spread[..., y.cat.categories.get_indexer(model.classes_)] = by_class
    return spread


def same_partition(a, b):
    return len(set(zip(a, b, strict=True))) == len(set(a)) == len(set(b))


@pytest.mark.parametrize("fit", ["pruned", "unpruned"])
@pytest.mark.parametrize("name", oracle_names("c45"))
def test_c45_grows_j48s_tree(name, fit, device):
    (X, y), expected = oracle_data(name), oracle(f"c45/{name}.json")["fits"][fit]
    model = gt.C45Classifier(pruning="pessimistic" if fit == "pruned" else None, device=device).fit(
        X, y
    )
    nodes, waiting = model.nodes_, [(0, expected["tree"])]
    while waiting:
        number, theirs = waiting.pop()
        assert nodes["feature"][number] == theirs.get("variable")
        np.testing.assert_allclose(nodes["threshold"][number], theirs.get("threshold", np.nan))
        counts = in_declared_order(model, y, nodes["counts"][number])
        np.testing.assert_allclose(counts, theirs["counts"], atol=1e-8)
        waiting += zip(
            np.flatnonzero(nodes["parent"] == number), theirs.get("children", []), strict=True
        )
    assert (model.get_n_leaves(), len(nodes)) == (expected["n_leaves"], expected["size"])
    probabilities = in_declared_order(model, y, model.predict_proba(X))
    np.testing.assert_allclose(probabilities, expected["proba"], atol=1e-7)
    assert model.predict(X).tolist() == y.cat.categories[expected["predicted"]].tolist()


@pytest.mark.parametrize("fit", ["pruned", "unpruned"])
@pytest.mark.parametrize("name", oracle_names("c45"))
def test_c45_predicts_held_out_rows_as_j48_does(name, fit):
    (X, y), about = oracle_data(name), oracle(f"c45/{name}.json")
    model = gt.C45Classifier(pruning="pessimistic" if fit == "pruned" else None)
    expected = y.cat.categories[about["fits"][fit]["cv_predicted"]]
    for training, test in PredefinedSplit(about["folds"]).split():
        predicted = model.fit(X.iloc[training], y.iloc[training]).predict(X.iloc[test])
        assert predicted.tolist() == expected[test].tolist()


def fit_cart(name, fit, **options):
    (X, y), about = oracle_data(name), oracle(f"cart/{name}.json")
    control = about["fits"][fit]["control"]
    model = (gt.CARTClassifier if about["classes"] else gt.CARTRegressor)(
        cp=control["cp"],
        min_samples_split=control["minsplit"],
        min_samples_leaf=control["minbucket"],
        cv=PredefinedSplit(about["folds"]),
        **options,
    )
    return model.fit(X, y), X, y, about["fits"][fit]


def left_branch(model, test, theirs):
    """Which of our branches rpart calls left, if this test is the oracle's; None if not."""
    feature = model._fitted.schema.features[test.conditions[0].feature]
    if feature.name != theirs["variable"]:
        return None
    if "threshold" in theirs:
        low = int(test.conditions[0].ranges[0][0] > -np.inf)
        is_same = test.conditions[low].ranges[0][1] == pytest.approx(theirs["threshold"], rel=1e-9)
        return (low if theirs["left_if"] == "<" else 1 - low) if is_same else None
    sides = [{feature.levels[level] for level in condition.levels} for condition in test.conditions]
    wanted = [set(theirs["left_levels"]), set(theirs["right_levels"])]
    return 0 if sides == wanted else 1 if sides[::-1] == wanted else None


def compare_with_rpart(model, expected):
    """Returns how many nodes took another split, each shown to be exactly as good."""
    nodes, by_id = read_tree(model._fitted), {node["id"]: node for node in expected["nodes"]}
    waiting, n_ties = [(0, 1)], 0
    while waiting:
        number, their_id = waiting.pop()
        ours, theirs = nodes[number], by_id[their_id]
        assert (ours.weight, bool(ours.children)) == (theirs["n"], "split" in theirs)
        if not ours.children:
            continue
        improvement = ours.score * ours.weight / (1 if "counts" in theirs else theirs["risk"])
        assert improvement == pytest.approx(theirs["split"]["improve"], rel=1e-9)
        left = left_branch(model, ours.tests[0], theirs["split"])
        if left is None:
            n_ties += 1
            continue
        assert [
            left_branch(model, *pair)
            for pair in zip(ours.tests[1:], theirs["surrogates"], strict=True)
        ] == [left] * len(theirs["surrogates"])
        np.testing.assert_allclose(
            [surrogate.agreement for surrogate in ours.tests[1:]],
            [surrogate["agree"] for surrogate in theirs["surrogates"]],
        )
        waiting += [
            (ours.children[left], 2 * their_id),
            (ours.children[1 - left], 2 * their_id + 1),
        ]
    return n_ties


# Where the oracle's notes say that rounding noise in rpart decides a tie.
NOISY_TIES = {
    ("soybean", "default"),
    ("soybean", "deep"),
    ("cpu-vendor", "deep"),
    ("glass", "deep"),
}


def assert_predicts(model, X, y, fitted, not_used):
    used = np.setdiff1d(np.arange(len(y)), not_used)
    X, fitted = X.iloc[used], [fitted[row] for row in used]
    if y.dtype == "category":
        assert model.predict(X).tolist() == y.cat.categories[fitted].tolist()
    else:
        np.testing.assert_allclose(model.predict(X), fitted, rtol=1e-9)


@pytest.mark.parametrize("fit", ["default", "deep"])
@pytest.mark.parametrize("name", oracle_names("cart"))
def test_cart_grows_rparts_tree(name, fit, device):
    model, X, y, expected = fit_cart(name, fit, pruning=None, device=device)
    if compare_with_rpart(model, expected):
        assert (name, fit) in NOISY_TIES
    else:
        assert_predicts(model, X, y, expected["fitted"], expected["rows_not_used"])


@pytest.mark.parametrize("fit", ["default", "deep"])
@pytest.mark.parametrize("name", oracle_names("cart"))
def test_cart_makes_rparts_cp_table(name, fit):
    if compare_with_rpart(*fit_cart(name, fit, pruning=None)[::3]):
        pytest.skip("a tie makes it another tree")
    for pruning, key in (("min", "min_xerror"), ("1se", "one_se")):
        model, X, y, expected = fit_cart(name, fit, pruning=pruning)
        folds_have_ties = not expected["same_with_columns_reversed"]["cptable"]
        for field in model.cp_table_.dtype.names:
            tolerance = 0.02 if field.startswith("x") and folds_have_ties else 1e-9
            theirs = [row[field] for row in expected["cptable"]]
            np.testing.assert_allclose(
                model.cp_table_[field], theirs, atol=tolerance, err_msg=field
            )
        if np.allclose(model.cp_table_["xerror"], [row["xerror"] for row in expected["cptable"]]):
            assert model.get_n_leaves() - 1 == expected[key]["nsplit"]
            assert_predicts(model, X, y, expected[key]["fitted"], expected["rows_not_used"])


def compare_with_chaidr(model, X, leaves, splits):
    """`splits` lists each one's rows, variable, statistic and adjusted p-value."""
    used = [row for row, leaf in enumerate(leaves) if leaf is not None]
    assert same_partition(model.apply(X)[used], [leaves[row] for row in used])
    nodes = model.nodes_[~model.nodes_["is_leaf"]]
    ours = sorted(nodes[["weight", "feature", "score", "p_value"]].tolist())
    for our_split, theirs in zip(ours, sorted(splits), strict=True):
        assert our_split[:2] == theirs[:2]
        np.testing.assert_allclose(our_split[2:], theirs[2:], rtol=1e-8)


@pytest.mark.parametrize("fit", ["default", "no_min_child"])
@pytest.mark.parametrize("name", oracle_names("chaid"))
def test_chaid_grows_chaidrs_tree(name, fit, device):
    (X, y), expected = oracle_data(name), oracle(f"chaid/{name}.json")["fits"][fit]
    model = gt.CHAIDClassifier(min_samples_leaf=expected["settings"]["min_child"], device=device)
    splits = [
        (node["n"], *(node["split"][key] for key in ("variable", "chi2", "p_adjusted")))
        for node in expected["nodes"]
        if "split" in node
    ]
    compare_with_chaidr(model.fit(X, y), X, expected["node"], splits)


@pytest.mark.parametrize("number", range(8))
def test_chaid_variants_grow_chaidrs_tree(number, device):
    expected = oracle("chaid-variants.json")["fits"][number]
    X, y = oracle_data(expected["dataset"])
    model = (gt.CHAIDClassifier if y.dtype == "category" else gt.CHAIDRegressor)(
        min_samples_split=expected["min_parent"],
        min_samples_leaf=expected["min_child"],
        exhaustive=expected["exhaustive"],
        device=device,
    )
    splits = [
        (
            split["n"],
            split["variable"],
            split["statistic"],
            min(1, split["p"] * split["bonferroni"]),
        )
        for split in expected["splits"]
    ]
    compare_with_chaidr(model.fit(X, y), X, expected["node"], splits)


TIED_COSTS = {7}  # two columns part one node into the very same counts, and rpart takes the later


def without_a_tie(model, X, y, theirs):
    """Our labels, if they differ from rpart's only in two sibling leaves, at equal counts."""
    ours = y.cat.categories.get_indexer(model.predict(X))
    assert len(set(model.nodes_["parent"][model.apply(X)[ours != theirs]])) == 1
    np.testing.assert_array_equal(pd.crosstab(y, ours), pd.crosstab(y, theirs))
    return ours


@pytest.mark.parametrize("number", range(24))
def test_cart_follows_rparts_costs_and_priors(number):
    expected = oracle("cart-costs.json")["fits"][number]
    X, y = oracle_data(expected["dataset"])
    order = y.cat.categories.get_indexer(np.unique(y))
    costs, priors = expected["costs"], expected["priors"]
    model = gt.CARTClassifier(
        pruning=None,
        criterion=expected["criterion"],
        costs=costs and np.array(costs)[np.ix_(order, order)],
        priors=priors and np.array(priors)[order],
    ).fit(X, y)
    assert model.get_n_leaves() == expected["n_leaves"]
    fitted = expected["fitted"]
    if number in TIED_COSTS:
        fitted = without_a_tie(model, X, y, np.array(fitted))
    assert_predicts(model, X, y, fitted, np.flatnonzero(X.isna().all(axis=1)))
    shares = in_declared_order(model, y, model.predict_proba(X[:5]))
    np.testing.assert_allclose(shares, expected["first_proba"], atol=1e-9)
