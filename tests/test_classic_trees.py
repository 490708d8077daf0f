"""Criteria, branchings and the three classic algorithms, beyond their oracles."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.base import clone
from support import arrays_of, assert_devices_agree, needs_oracles, oracle, random_table

import gputrees as gt
from gputrees.data.schema import Schema
from gputrees.kernels.common import maths, tails
from gputrees.kernels.runtime.cpu_compiler import compiled

CRITERIA = {
    "gini": "gini_gain",
    "entropy": "information_gain",
    "gain_ratio": "gain_ratio",
    "chi2": "chi2",
    "tschuprow": "tschuprow_t",
}
ON_HOST = ("prune_tree", "measure_gain")


def rows_of(table, levels):
    cells = [
        (level, label)
        for level, row in zip(levels, table, strict=True)
        for label, n in enumerate(row)
        for _ in range(n)
    ]
    frame = pd.DataFrame(cells, columns=["x", "y"])
    return frame[["x"]], frame["y"]


def worked_tables(entry):
    if isinstance(entry, dict):
        if "table" in entry and "computed" in entry:
            yield entry
        for part in entry.values():
            yield from worked_tables(part)


@needs_oracles
def test_the_lectures_tables_score_as_worked_out():
    tables = list(worked_tables(oracle("worked-examples.json")["tree_lecture"]))
    assert len(tables) == 8
    for entry, (criterion, key) in itertools.product(tables, CRITERIA.items()):
        assert gt.score_table(entry["table"], criterion) == pytest.approx(
            entry["computed"][key], abs=1e-9
        )


def test_the_lectures_printed_numbers():
    scores = [
        gt.score_table([[3, 0], [1, 4]], criterion)
        for criterion in ("tschuprow", "gain_ratio", "gini")
    ]
    assert scores == pytest.approx([0.7746, 0.5750, 0.3], abs=5e-5)
    pair = gt.CHAIDClassifier(alpha_split=1.0, min_samples_split=2, min_samples_leaf=1)
    root = pair.fit(*rows_of([[5, 1, 8], [16, 8, 31]], "ab")).nodes_[0]
    assert (round(root["score"], 4), round(root["p_value"], 2)) == (0.6309, 0.73)


@needs_oracles
def test_the_lectures_milk_table(device):
    milk = oracle("worked-examples.json")["tree_lecture"]["milk"]
    X, y = rows_of(milk["multiway"]["table"], milk["multiway"]["levels"])
    splits = pd.DataFrame(gt.score_splits(X, y, device=device)).sort_values(
        "score", ascending=False
    )
    expected = milk["cart"]["binary_splits_of_the_241_rows_best_first"]
    np.testing.assert_allclose(
        splits["score"], [split["gini_gain"] for split in expected], rtol=1e-9
    )
    assert splits["split"].iloc[0] == "x = SKIM"
    for run in milk["chaid"]["runs"]:
        model = gt.CHAIDClassifier(
            alpha_merge=run["alpha_merge"],
            alpha_split=1.0,
            min_samples_leaf=1,
            max_depth=1,
            device=device,
        )
        leaves = model.fit(X, y).apply(X)
        assert sorted(sorted(set(X["x"][leaves == leaf])) for leaf in set(leaves)) == run["groups"]
        assert model.nodes_["p_value"][0] == pytest.approx(run["p_adjusted"])


def test_our_functions_match_scipy():
    rng = np.random.default_rng(0)
    for x in np.exp(rng.uniform(-12, 6, 200)):
        assert compiled(maths.log)(x) == pytest.approx(math.log(x), rel=1e-14, abs=1e-16)
        assert compiled(maths.exp)(-x) == pytest.approx(math.exp(-x), rel=1e-14)
        a, b = float(rng.integers(1, 300)), float(rng.integers(1, 5000))
        assert compiled(tails.log_chi2_tail)(x, a) == pytest.approx(
            stats.chi2.logsf(x, a), rel=1e-9, abs=1e-11
        )
        assert compiled(tails.log_f_tail)(x / 50, a, b) == pytest.approx(
            stats.f.logsf(x / 50, a, b), rel=1e-8, abs=1e-10
        )
    assert compiled(tails.log_chi2_tail)(1e7, 2.0) == pytest.approx(-5e6)
    assert compiled(tails.log_stirling)(200, 3, np.empty(4)) == pytest.approx(
        math.log(special.stirling2(200, 3, exact=True))
    )


@pytest.mark.parametrize("branching", ["binary", "multiway", "merge"])
@pytest.mark.parametrize("criterion", [*CRITERIA, "squared_error", "f_test"])
def test_any_criterion_goes_with_any_branching(criterion, branching, gpu, forbid_cpu):
    X, y = random_table(0, 200, 3 * (criterion in CRITERIA))
    options = {"criterion": criterion, "branching": branching}
    splits = gt.score_splits(X, y, device="cpu", **options)
    kind = gt.DecisionTreeClassifier if criterion in CRITERIA else gt.DecisionTreeRegressor
    stump = kind(max_depth=1, device="cpu", **options).fit(X, y)
    root, best = stump.nodes_[0], splits["score"].argmax()
    assert root["feature"] == splits["feature"][best]
    assert root["score"] == pytest.approx(splits["score"][best])
    branches = stump.apply(X)
    if criterion in CRITERIA:
        assert root["score"] == pytest.approx(gt.score_table(pd.crosstab(branches, y), criterion))
    elif criterion == "f_test":
        groups = (y[branches == branch] for branch in set(branches))
        assert root["score"] == pytest.approx(stats.f_oneway(*groups)[0])
    assert_devices_agree(kind(max_depth=3, **options), X, y, forbid_cpu, allowed=ON_HOST)
    np.testing.assert_equal(gt.score_splits(X, y, device="cuda", **options), splits)


@pytest.mark.parametrize("step", [0.003, 0.01, 0.03, 0.1, 0.3, 10])
def test_c45_keeps_j48s_running_record_where_gains_creep_up(step, device):
    """Light rows raise the gain by less than J48's tolerance, so the best cut need not win."""
    y = np.array([0, 1] + [0] * 600 + [1, 0])
    weights = np.array([9000, 1000] + [step] * 600 + [9000, 1000])
    x = np.array([0, 0, *range(1, 601), 601, 601], float)
    left = np.cumsum(np.eye(2)[y] * weights[:, None], axis=0)
    sides = np.stack([left, left[-1] - left])[:, 1:-2]
    entropies = (sides.sum(axis=2) * stats.entropy(sides, base=2, axis=2)).sum(axis=0)
    best = 0.0
    for value, gain in enumerate(stats.entropy(left[-1], base=2) - entropies / weights.sum()):
        if gain > best + 1e-6:
            best, threshold = gain, value
    stump = gt.C45Classifier(max_depth=1, pruning=None, weights_are="counts", device=device)
    assert stump.fit(x[:, None], y, weights).nodes_[0]["threshold"] == threshold


CLASSICS = [
    gt.CARTClassifier(cv=3, cp=0.005),
    gt.CARTRegressor(pruning="holdout"),
    gt.C45Classifier(),
    gt.CHAIDClassifier(min_samples_split=20, min_samples_leaf=10, criterion="tschuprow"),
    gt.CHAIDRegressor(min_samples_split=20, min_samples_leaf=10, exhaustive=True),
]


@pytest.mark.parametrize("voting", [None, "soft", "hard"])
@pytest.mark.parametrize("tree", CLASSICS, ids=lambda tree: type(tree).__name__)
@pytest.mark.filterwarnings("ignore:.*no out-of-bag prediction")
def test_classic_trees_agree_alone_and_bagged(tree, voting, gpu, forbid_cpu):
    classifies = hasattr(tree, "predict_proba")
    X, y = random_table(len(voting or ""), 250, 3 * classifies)
    weights, model = np.random.default_rng(0).lognormal(size=250), clone(tree)
    if voting:
        model = (
            gt.BaggingClassifier(tree, 3, voting=voting)
            if classifies
            else gt.BaggingRegressor(tree, 3)
        )
        model.set_params(oob_score=True, max_features=0.8 if voting == "hard" else 1.0)
    model = assert_devices_agree(
        model.set_params(random_state=0), X, y, forbid_cpu, weights, ON_HOST
    )
    assert (model.feature_importances_ > 0).any()


@pytest.mark.parametrize("tree", [gt.C45Classifier(), gt.CHAIDClassifier()], ids=repr)
def test_weights_are_frequencies(tree):
    (X, y), counts = random_table(1, 400), np.random.default_rng(0).integers(0, 4, 400)
    rows = np.repeat(np.arange(400), counts)
    weighted, repeated = clone(tree).fit(X, y, counts), clone(tree).fit(X.iloc[rows], y[rows])
    assert weighted.nodes_["condition"].tolist() == repeated.nodes_["condition"].tolist()
    np.testing.assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-9)


@pytest.mark.parametrize(
    "tree", [gt.CARTClassifier(pruning=None), gt.C45Classifier(), gt.CHAIDClassifier()], ids=repr
)
def test_a_bagged_member_is_the_tree_of_its_rows(tree):
    X, y = random_table(2, 400)
    bag = gt.BaggingClassifier(tree, 2, bootstrap=False).fit(X, y)
    np.testing.assert_equal(arrays_of(bag.estimators_[1]), arrays_of(clone(tree).fit(X, y)))


def test_bonferroni_keeps_chaid_from_splitting_noise():
    rng, stump = np.random.default_rng(0), gt.CHAIDClassifier(max_depth=1, categorical_features=[0])
    tables = [(rng.integers(0, 10, (1000, 1)), rng.integers(0, 2, 1000)) for _ in range(200)]
    assert np.mean([stump.fit(*table).get_n_leaves() > 1 for table in tables]) <= 0.05
    stump.set_params(bonferroni=False)
    assert np.mean([stump.fit(*table).get_n_leaves() > 1 for table in tables[:50]]) > 0.3


def test_chaid_tests_means_not_variances(device):
    group = np.repeat([0, 1], 500)
    y = 10 * group + np.random.default_rng(0).normal(size=1000)
    assert gt.CHAIDRegressor(device=device).fit(group[:, None], y).get_n_leaves() == 2


def test_purity_and_the_chi_square_test_stop_growth():
    X, y = random_table(3, 500, 2)
    nodes = gt.DecisionTreeClassifier(max_purity=0.8).fit(X, y).nodes_
    purity = np.array([max(counts) / sum(counts) for counts in nodes["counts"]])
    assert (nodes["is_leaf"] == (purity >= 0.8)).all()
    nodes = gt.DecisionTreeClassifier(alpha_split=0.001).fit(X, y).nodes_
    assert 1 < len(nodes) < 60 and np.nanmax(nodes["p_value"]) <= 0.001


def test_pruning_rules_order_the_trees_by_size():
    X, y = random_table(4, 1500, 2)
    fits = {
        pruning: gt.CARTClassifier(cp=0.001, pruning=pruning, random_state=0).fit(X, y)
        for pruning in ("1se", "min", "holdout", None)
    }
    sizes = {pruning: fit.get_n_leaves() for pruning, fit in fits.items()}
    assert 1 < sizes["1se"] <= sizes["min"] < sizes[None]
    table = fits["holdout"].cp_table_
    assert sizes["holdout"] == table["nsplit"][table["xerror"].argmin()] + 1
    assert fits["holdout"].nodes_["weight"][0] == 1005


def test_a_senseless_combination_is_refused_by_name():
    with pytest.raises(ValueError, match=r"criterion of DecisionTreeRegressor must be .*'gini'"):
        gt.DecisionTreeRegressor(criterion="gini", branching="merge").fit([[0], [1]], [0, 1])


def test_a_lower_confidence_prunes_harder():
    X, y = random_table(20, 600)
    sizes = [
        gt.C45Classifier(confidence=confidence).fit(X, y).get_n_leaves()
        for confidence in (1e-4, 0.1, 0.5)
    ]
    assert sizes[0] < sizes[1] < sizes[2]


def test_only_subtree_raising_moves_a_split():
    def paths(**options):
        nodes = gt.C45Classifier(**options).fit(*random_table(21, 900, levels=())).nodes_
        found = [()]
        for node in nodes[1:]:
            found.append((*found[node["parent"]], node["condition"]))
        return set(found)

    grown = paths(pruning=None)
    assert paths(subtree_raising=False) < grown and not paths(subtree_raising=True) <= grown


@pytest.mark.parametrize(("fraction", "n_grown"), [(0.25, 300), (0.6, 160)])
def test_the_held_out_share_is_not_grown_on(fraction, n_grown):
    model = gt.CARTClassifier(pruning="holdout", validation_fraction=fraction)
    assert model.fit(*random_table(22, 400)).nodes_["weight"][0] == n_grown


@pytest.mark.parametrize("n_classes", [0, 3])
def test_pruning_at_a_price_gives_that_row_of_the_table(n_classes):
    X, y = random_table(23, 500, n_classes)
    kind = gt.CARTClassifier if n_classes else gt.CARTRegressor
    whole = kind(cp=0.002, pruning=None).fit(X, y)
    for row in whole.cp_table_:
        pruned = whole.prune(row["cp"])
        assert pruned.get_n_leaves() == row["nsplit"] + 1 == pruned.cp_table_["nsplit"][-1] + 1
        assert pruned.nodes_["rows"].tolist() == pruned.nodes_["weight"].tolist()
    assert kind(cp=0.002).fit(X, y).prune(0.002).digest() == whole.digest()


def test_chaids_costs_change_only_its_labels():
    X, y = random_table(24, 600, 2)
    plain, costly = (
        gt.CHAIDClassifier(costs=costs).fit(X, y) for costs in (None, [[0, 1], [4, 0]])
    )
    shares = plain.predict_proba(X)
    np.testing.assert_array_equal(costly.predict_proba(X), shares)
    np.testing.assert_array_equal(costly.predict(X), 4 * shares[:, 1] > shares[:, 0])


def test_c45_stops_at_its_depth():
    assert gt.C45Classifier(max_depth=2, pruning=None).fit(*random_table(25)).get_depth() == 2


@pytest.mark.parametrize("priors", [None, [0.3, 0.7]])
def test_folds_lose_nothing_by_the_surrogates_they_skip(monkeypatch, priors):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(600, 3))).add_prefix("x")
    X["rare"] = (X["x0"] * 4).round().astype(str).radd("r")
    X["plan"] = np.where(X["x1"] + rng.normal(size=600) > 0, "basic", "plus")
    y = X["x0"] + X["x2"] + (X["plan"] == "plus") + rng.normal(size=600) > 0
    X.loc[rng.random(600) < 0.2, "x2"] = np.nan
    model = gt.CARTClassifier(cp=0.001, min_samples_split=6, priors=priors, random_state=0)
    table = model.fit(X, y).cp_table_
    monkeypatch.setattr(
        Schema, "complete_columns", lambda schema: np.zeros(len(schema.features), bool)
    )
    np.testing.assert_array_equal(clone(model).fit(X, y).cp_table_, table)
