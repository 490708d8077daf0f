"""Default settings give the right result, or stop with an error that names the way out."""

import copy
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import KFold
from support import CLASSIFIERS, REGRESSORS, assert_same_model

import gputrees as gt

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(600, 3)).round(3), columns=list("abc"))
Y = (X["a"] + X["b"] + 0.5 * RNG.normal(size=600) > 0).to_numpy()
DAYS = pd.Series(pd.Timestamp("2019-01-01") + pd.to_timedelta((X["a"] * 300).round(), "D"))


def fitted(model, *table, **settings):
    return clone(model).set_params(random_state=0, **settings).fit(*table)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_numbers_and_dates_held_as_text_fit_as_the_typed_columns(name):
    typed = X.assign(a=DAYS, c=X["c"].mask(X["c"] > 1))
    text = typed.astype(str)
    from_text, model = (fitted(CLASSIFIERS[name], table, Y) for table in (text, typed))
    assert_same_model(from_text, model)
    for table in (text, typed):
        np.testing.assert_array_equal(from_text.predict_proba(table), model.predict_proba(table))


@pytest.mark.parametrize(
    ("column", "named"),
    [
        ([f"{i % 30:03}" for i in range(600)], None),
        ([str(2**60 + i % 30) for i in range(600)], None),
        (pd.Categorical([str(i % 30) for i in range(600)]), None),
        ([str(i % 30) for i in range(600)], ["x"]),
    ],
    ids=["leading zeros", "long", "categorical", "named"],
)
def test_codes_stay_levels(column, named):
    model = gt.DecisionTreeClassifier(categorical_features=named).fit(
        pd.DataFrame({"x": column}), Y
    )
    assert len(model._fitted.schema.features[0].levels) == 30


@pytest.mark.parametrize(
    ("cells", "cell"),
    [
        ([*map(str, range(599)), "refused"], "refused"),
        ([f"${i}" for i in range(600)], r"\$0"),
        ([*DAYS[1:].astype(str), "soon"], "soon"),
        (DAYS.dt.strftime("%d/%m/%Y"), "/20"),
    ],
)
def test_many_numbers_or_dates_that_cannot_be_read_are_refused(cells, cell):
    with pytest.raises(ValueError, match=f"'x'.*{cell}.*categorical_features"):
        gt.RandomForestClassifier(2).fit(pd.DataFrame({"x": cells}), Y)


@pytest.mark.parametrize("copies", [1, 3, 8])
@pytest.mark.parametrize(
    "model",
    [
        gt.CARTClassifier(),
        gt.C45Classifier(),
        gt.CHAIDClassifier(),
        gt.DecisionTreeClassifier(max_depth=4),
        gt.DecisionGraphClassifier(),
        gt.BaggingClassifier(gt.CARTClassifier(pruning=None), 3),
        gt.AdaBoostClassifier(gt.DecisionTreeClassifier(max_depth=2), n_estimators=3),
    ],
    ids=repr,
)
def test_an_identifier_changes_no_trees_answers(model, copies):
    named = X.assign(name=[f"person {i // copies}" for i in range(600)])
    np.testing.assert_array_equal(
        fitted(model, named, Y).predict_proba(named), fitted(model, X, Y).predict_proba(X)
    )


def test_an_identifier_is_split_on_if_it_is_named_or_tells_much():
    names = pd.DataFrame({"name": [f"person {i // 8}" for i in range(600)]})
    tree = gt.DecisionTreeClassifier()
    assert fitted(tree, names, Y).get_n_leaves() == 1
    assert fitted(tree, names, Y, categorical_features=["name"]).get_n_leaves() > 1
    assert fitted(tree, names, np.arange(600) // 8 % 2).get_n_leaves() == 2


COUNTING = [
    gt.C45Classifier(),
    gt.CHAIDClassifier(),
    gt.DecisionTreeClassifier(criterion="chi2", alpha_split=0.01),
    gt.BaggingClassifier(gt.C45Classifier(), 2),
    gt.RandomForestClassifier(2, max_samples=0.8),
]


@pytest.mark.parametrize("model", COUNTING, ids=repr)
def test_the_unit_of_relative_weights_changes_nothing(model):
    assert_same_model(fitted(model, X, Y, np.full(600, 1 / 600)), fitted(model, X, Y))
    weights = np.random.default_rng(1).integers(1000, 5000, 600)
    assert_same_model(
        fitted(model, X, Y, weights / 4096), fitted(model, X, Y, weights, weights_are="relative")
    )


@pytest.mark.parametrize("model", COUNTING[:4], ids=repr)
def test_a_surveys_whole_weights_are_asked_about(model):
    with pytest.raises(ValueError, match='weights_are="relative"'):
        fitted(model, X, Y, RNG.integers(1000, 5000, 600))


def test_survey_weights_give_no_segments_in_noise():
    rng = np.random.default_rng(0)
    noise = pd.DataFrame({name: rng.choice(list("ABCDE"), 1000) for name in "pqr"})
    table = noise, rng.random(1000) < 0.3, rng.uniform(1000, 5000, 1000)
    assert fitted(gt.CHAIDClassifier(), *table).get_n_leaves() <= 3
    assert fitted(gt.CHAIDClassifier(), *table, weights_are="counts").get_n_leaves() > 50


@pytest.mark.parametrize("name", REGRESSORS)
@pytest.mark.parametrize("y", [DAYS, DAYS - DAYS[0]], ids=["dates", "durations"])
def test_times_are_refused_as_a_target(name, y):
    with pytest.raises(ValueError, match=r"\by\b.*Timedelta"):
        fitted(REGRESSORS[name], X, y)


def test_importance_finds_what_drives_a_rare_class():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 8))
    y = rng.random(4000) < 1 / (1 + np.exp(3.4 - 0.7 * X[:, 5]))
    model = fitted(gt.RandomForestClassifier(60, min_samples_leaf=30), X, y)
    found = gt.oob_permutation_importance(model, X, y).importances_mean
    assert found.argmax() == 5 and found[5] > 0


@pytest.mark.parametrize("n_columns", [1, 2, 8])
def test_a_ninety_percent_range_holds_about_that_share(n_columns):
    rng = np.random.default_rng(0)
    X = rng.random((4000, n_columns))
    y = 5 * X[:, 0] + rng.normal(size=4000)
    model = fitted(gt.QuantileForestRegressor(), X[:2000], y[:2000])
    low, high = model.predict(X[2000:], [0.05, 0.95]).T
    assert 0.83 < ((low <= y[2000:]) & (y[2000:] <= high)).mean() < 0.95


def test_a_quantile_forest_refuses_monotone_limits():
    with pytest.raises(ValueError, match=r"monotonic_cst.*RandomForestRegressor"):
        gt.QuantileForestRegressor(monotonic_cst=[1, 0, 0]).fit(X, X["a"])


@pytest.mark.parametrize("name", ["tree", "forest", "boosting"])
def test_a_limit_against_the_trend_names_its_class(name, recwarn):
    labels = np.where(Y, "bad", "good")
    fitted(CLASSIFIERS[name], X, labels, monotonic_cst={"a": -1, "c": 1})
    assert not recwarn.list
    with pytest.warns(UserWarning, match=r"'good'.*only rise with column 'a'"):
        fitted(CLASSIFIERS[name], X, labels, monotonic_cst={"a": 1})


def test_with_no_class_named_a_function_takes_the_second_or_asks():
    labels = np.where(Y, "bad", "good")
    tree = gt.DecisionTreeClassifier(max_depth=2).fit(X, labels)
    assert "good" in gt.plot_dependence(tree, X, "a").get_ylabel()
    assert "bad" in gt.plot_dependence(tree, X, "a", positive="bad").get_ylabel()
    with pytest.raises(ValueError, match="positive"):
        gt.gains_table(tree, X, labels)


def test_voting_set_after_the_fit_rules_every_answer(tmp_path):
    bagging = gt.BaggingClassifier(gt.DecisionTreeClassifier(max_depth=2), 25, oob_score=True)
    model, hard = fitted(bagging, X, Y), fitted(bagging, X, Y, voting="hard")
    softly = gt.oob_permutation_importance(model, X, Y).importances
    model.set_params(voting="hard").save(tmp_path / "model")
    assert not hasattr(model, "oob_score_")
    expected = gt.oob_permutation_importance(hard, X, Y).importances
    assert (expected != softly).any()
    for changed in (model, gt.load(tmp_path / "model")):
        np.testing.assert_array_equal(changed.predict_proba(X), hard.predict_proba(X))
        found = gt.oob_permutation_importance(changed, X, Y).importances
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    "kind", [gt.RandomForestClassifier, gt.ExtraTreesClassifier, gt.BaggingClassifier]
)
def test_a_warm_start_follows_its_new_seed(kind):
    first = fitted(kind(n_estimators=2, warm_start=True, max_samples=0.5, bootstrap=True), X, Y)
    for seed in (0, 1):
        grown = copy.deepcopy(first).set_params(n_estimators=4, random_state=seed).fit(X, Y)
        cold = clone(grown).fit(X, Y)
        expected = np.hstack([first.apply(X), cold.apply(X)[:, 2:]])
        np.testing.assert_array_equal(grown.apply(X), expected)
        np.testing.assert_array_equal(grown.estimators_samples_[3], cold.estimators_samples_[3])


def test_a_warm_start_refuses_what_it_cannot_follow():
    bagging = fitted(gt.BaggingClassifier(sampler=KFold(2), warm_start=True), X, Y)
    with pytest.raises(ValueError, match="sampler must begin"):
        bagging.set_params(sampler=KFold(3)).fit(X, Y)
    boosting = fitted(CLASSIFIERS["boosting"], X, Y, warm_start=True)
    with pytest.raises(ValueError, match="cannot change random_state"):
        boosting.set_params(n_estimators=9, random_state=1).fit(X, Y)


def test_one_wild_cell_does_not_hide_a_diagonal():
    wild, y = X[["a", "b"]].copy(), X["a"] + X["b"] > 0
    wild.loc[0, "a"] = 999_999_999
    tree = gt.DecisionTreeClassifier(splitter="oblique", max_depth=2)
    assert fitted(tree, wild, y).score(wild, y) > 0.97


@pytest.mark.parametrize("classes", ["za", "zam"])
def test_boosting_in_treelite_has_the_order_that_fil_wants(classes):
    treelite = pytest.importorskip("treelite")
    y = pd.qcut(X["a"], len(classes), labels=list(classes))
    model = fitted(gt.GradientBoostedTreesClassifier(2, early_stopping=False), X, y)
    exported, width = gt.to_treelite(model), 1 if len(classes) == 2 else 3
    assert json.loads(exported.dump_as_json())["class_id"] == [*range(width)] * 2
    found = treelite.gtil.predict(exported, X.to_numpy())[:, 0]
    np.testing.assert_allclose(found, model.predict_proba(X)[:, -width:], atol=1e-6)
