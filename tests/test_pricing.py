"""Gradient boosting's offsets, groups, scorers, own losses and limits, and its hard cases."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import mean_absolute_error, mean_poisson_deviance, roc_auc_score
from support import assert_same_model, random_table

import gputrees as gt
from gputrees.growth.gradient.folds import held_out_shares
from gputrees.model.reading import read_tree

Classifier, Regressor = gt.GradientBoostedTreesClassifier, gt.GradientBoostedTreesRegressor


def policies(n_rows=600):
    X, signal = random_table(0, n_rows, 0, levels=(3, 12))
    rng = np.random.default_rng(0)
    years = rng.uniform(0.1, 3, n_rows)
    return X, rng.poisson(years * np.exp(signal / 3)), np.log(years)


def huber(y, score):
    return (score - y).clip(-1, 1), 1.0


OPTIONS = {
    "offset": ({"loss": "poisson"}, lambda offset: {"offset": offset}),
    "groups": ({"loss": "tweedie"}, lambda offset: {"groups": np.arange(len(offset)) // 5}),
    "scoring": ({"scoring": "neg_mean_absolute_error"}, lambda _: {}),
    "pairs": ({"interaction_cst": "pairwise"}, lambda _: {}),
    "sets": ({"interaction_cst": [["normal", "few"], [1, "text12"]]}, lambda _: {}),
    "own loss": ({"loss": huber, "scoring": "r2"}, lambda _: {}),
}


@pytest.mark.parametrize("name", OPTIONS)
def test_each_option_gives_one_model_on_both_devices(name, gpu, tmp_path):
    X, y, offset = policies(300)
    settings, arguments = OPTIONS[name]
    model = Regressor(3, max_depth=3, validation_fraction=0.4, random_state=0, **settings)
    weights = np.arange(len(y)) % 3
    on_cpu, on_gpu = (
        clone(model).set_params(device=device).fit(X, y, weights, **arguments(offset))
        for device in ("cpu", "cuda")
    )
    assert_same_model(on_cpu, on_gpu)
    np.testing.assert_array_equal(on_cpu.validation_score_, on_gpu.validation_score_)
    on_gpu.save(tmp_path / "model")
    expected = on_cpu.predict(X, offset=offset)
    np.testing.assert_array_equal(gt.load(tmp_path / "model").predict(X, offset=offset), expected)


def test_a_log_offset_is_a_rate_weighted_by_exposure():
    X, y, offset = policies()
    X, years = X.select_dtypes(float), np.exp(offset)
    model = Regressor(20, loss="poisson", early_stopping=False, l2_regularization=0, random_state=0)
    model.set_params(max_depth=2, min_samples_leaf=40)
    X = X.fillna(0).round(1)  # weights would move the edges of bins
    counts = clone(model).fit(X, y, offset=offset).predict(X, offset=offset)
    np.testing.assert_allclose(counts, years * model.fit(X, y / years, years).predict(X), rtol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_an_offset_adds_to_the_margins(n_classes):
    X, y = random_table(1, 300, n_classes)
    offset = np.random.default_rng(0).normal(size=(300, 3) if n_classes > 2 else 300)
    model = Classifier(5, random_state=0).fit(X, y, offset=offset)
    margins = model.decision_function(X, offset=offset)
    np.testing.assert_allclose(margins, model.decision_function(X, offset=0) + offset, atol=1e-12)
    *_, last = model.staged_predict_proba(X, offset=offset)
    np.testing.assert_array_equal(last, model.predict_proba(X, offset=offset))


def test_an_offset_is_needed_explained_and_exported():
    X, y, offset = policies()
    model = Regressor(8, loss="poisson", random_state=0).fit(X, y, offset=offset)
    expected = model.predict(X, offset=offset)
    for refused in (lambda: model.predict(X), lambda: gt.to_onnx(model)):
        with pytest.raises(ValueError, match="offset"):
            refused()
    shap = gt.shap_values(model, X)
    np.testing.assert_allclose(shap.values.sum(1) + shap.base_values + offset, np.log(expected))
    sql = gt.export_sql(model, dialect="duckdb", offset="log years")
    table = duckdb.from_df(X.astype({"grade": object}).assign(**{"log years": offset}))
    np.testing.assert_allclose(np.ravel(table.project(sql).fetchall()), expected)


def test_a_group_is_held_out_whole():
    groups = np.random.default_rng(0).integers(0, 90, 900)
    strata = np.arange(900) % 2
    for mask in held_out_shares(strata, strata > 0, groups, (0.2, True), 0):
        assert 0.1 < mask.mean() < 0.3 and not set(groups[mask]) & set(groups[~mask])


def test_groups_keep_copies_from_fooling_early_stopping():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 4)).repeat(6, 0), rng.normal(size=200).repeat(6)
    model = Regressor(300, random_state=0)
    assert model.fit(X, y, groups=np.arange(1200) // 6).n_estimators_ < 30
    assert model.fit(X, y).n_estimators_ > 200


def test_stopping_follows_the_scorer():
    X, y = random_table(2, 600, 2)
    model = Classifier(scoring="roc_auc", n_iter_no_change=5, random_state=0)
    model.fit(X[:400], y[:400], X_val=X[400:], y_val=y[400:])
    scores = [roc_auc_score(y[400:], p[:, 1]) for p in model.staged_predict_proba(X[400:])]
    np.testing.assert_allclose(model.validation_score_[1 : len(scores) + 1], scores)
    assert model.validation_score_.argmax() == model.n_estimators_
    with pytest.raises(ValueError, match=r"[Hh]igher"):
        Regressor(scoring=mean_absolute_error).fit(X, y)


def test_an_own_loss_equals_the_built_in_one():
    X, y = random_table(3, 300, 0, levels=())
    model = Regressor(10, early_stopping=False, random_state=0)
    own = clone(model).set_params(loss=lambda y, score: (score - y, np.ones_like(y)))
    y = y - y.mean()
    np.testing.assert_allclose(own.fit(X, y).predict(X), model.fit(X, y).predict(X), atol=1e-9)


@pytest.mark.parametrize(
    ("limit", "is_allowed"),
    [
        ("no_interactions", lambda path: len(path) == 1),
        ("pairwise", lambda path: len(path) <= 2),
        (
            [["normal", 2], [2, 4]],
            lambda path: path <= {0, 2} or path <= {2, 4} or path <= {1, 3, 5},
        ),
    ],
)
def test_paths_keep_to_the_limits_on_interactions(limit, is_allowed):
    X, y = random_table(4, 600, 0, levels=(12,))
    model = Regressor(10, interaction_cst=limit, early_stopping=False, random_state=0).fit(X, y)

    def paths(nodes, node, above):
        if not node.children:
            return [above]
        return [p for c in node.children for p in paths(nodes, nodes[c], above | {node.feature})]

    trees = [read_tree(tree._fitted) for tree in model.estimators_]
    found = [path for nodes in trees for path in paths(nodes, nodes[0], set())]
    assert all(map(is_allowed, found)) and len(set().union(*found)) > 1


def test_truncating_gives_the_staged_prediction():
    X, y = random_table(5, 300, 3)
    model = Classifier(6, early_stopping=False, random_state=0).fit(X, y)
    third = list(model.staged_predict_proba(X))[2]
    np.testing.assert_array_equal(model.truncate(3).predict_proba(X), third)


@pytest.mark.parametrize(("loss", "value"), [("gamma", 0), ("tweedie", -1), ("poisson", -1)])
def test_a_target_out_of_range_is_named(loss, value):
    y = np.where(np.arange(30) == 17, value, 1.0)
    with pytest.raises(ValueError, match=r"y\[17\]"):
        Regressor(loss=loss).fit(np.arange(30)[:, None], y)


def test_the_command_line_keeps_the_offset_column(run, tmp_path):
    X, y, offset = policies()
    X = X.select_dtypes(float)
    groups = [f"holder {row // 3:03}" for row in range(len(y))]
    X.assign(claims=y, years=offset, holder=groups).to_csv(tmp_path / "a.csv", index=False)
    fit = "fit a.csv --target claims --task regress --offset years --groups holder"
    assert "--model boosting" in run(fit)[2]
    assert run(f"{fit} --model boosting --set loss=poisson")[0] == 0
    model = Regressor(loss="poisson", random_state=0).fit(X, y, offset=offset, groups=groups)
    for flag, given in ("", offset), ("--offset 0", 0):
        printed = run(f"predict model.gtrees a.csv {flag}")[1].split()[1:]
        np.testing.assert_allclose(np.array(printed, float), model.predict(X, offset=given))
    assert '"years"' in run("show model.gtrees --format sql --dialect duckdb")[1]
    assert run("explain model.gtrees a.csv")[0] == 0


def test_a_columns_place_does_not_change_its_chances():
    rng = np.random.default_rng(0)
    y, noise = rng.normal(size=1000), rng.normal(size=(1000, 10))
    model = Regressor(1000, learning_rate=1e-5, max_depth=1, max_features=0.5, random_state=0)
    for place in (1, 2, 5):
        X = noise.copy()
        X[:, 0], X[:, place] = y, y + 0.5 * noise[:, place]
        roots = model.set_params(early_stopping=False).fit(X, y)._fitted.forest.trees.feature
        assert np.mean(roots == place) == pytest.approx(5 / 18, abs=0.04)


def test_a_narrow_table_loses_nothing_by_the_draw():
    rng = np.random.default_rng(0)
    X = rng.random((6000, 3))
    y = rng.poisson(np.exp(8 * X[:, 0]))
    model = Regressor(loss="poisson", random_state=0).fit(X[:3000], y[:3000])
    assert mean_poisson_deviance(y[3000:], model.predict(X[3000:])) < 1.6


def test_an_unseen_gap_takes_the_heavier_side():
    X = np.r_[np.zeros(30), np.ones(70)][:, None]
    model = Regressor(100, subsample=1, l2_regularization=0, early_stopping=False, random_state=0)
    assert model.fit(X, 10 * X[:, 0], 10 - 9 * X[:, 0]).predict([[np.nan]])[0] < 0.1


def test_each_level_may_have_its_own_slope():
    rng = np.random.default_rng(0)
    shop, x = rng.integers(0, 250, 8000), rng.normal(size=8000)
    y = np.where(shop % 2, x, -x) + 0.1 * rng.normal(size=8000)
    X = pd.DataFrame({"shop": [f"s{own}" for own in shop], "x": x})
    assert Regressor(random_state=0).fit(X[:4000], y[:4000]).score(X[4000:], y[4000:]) > 0.55


def test_wild_targets_do_not_stop_a_median():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 3))
    truth = 3 * X[:, 0] + X[:, 1]
    y = truth[:2000] + 0.3 * rng.normal(size=2000)
    y[:10] = 999_999_999_999
    model = Regressor(loss="absolute_error", random_state=0).fit(X[:2000], y)
    assert model.score(X[2000:], truth[2000:]) > 0.97


@pytest.mark.parametrize(("data_seed", "seed"), [(5, 2), (3, 0), (2, 0)])
def test_rare_counts_are_never_far_worse_than_a_constant(data_seed, seed):
    rng = np.random.default_rng(data_seed)
    X, years = rng.random((20000, 2)), rng.random(20000) + 1e-4
    claims, new = rng.poisson(years * 0.004 * X[:, 0]), rng.random((20000, 2))
    model = Regressor(loss="poisson", random_state=seed).fit(X, claims / years, years)
    truth, constant = 0.004 * new[:, 0], np.full(20000, claims.sum() / years.sum())
    ours = mean_poisson_deviance(truth, model.predict(new))
    assert ours < 3 * mean_poisson_deviance(truth, constant)


def test_three_positives_are_watched():
    X = np.random.default_rng(0).normal(size=(4000, 4))
    model = Classifier(random_state=0).fit(X[:2000], np.arange(2000) < 3)
    assert model.predict_proba(X[2000:])[:, 1].mean() > 0.0005


def test_a_warm_start_reaches_a_constant_batch():
    X = np.random.default_rng(0).normal(size=(2000, 4))
    model = Regressor(20, early_stopping=False, warm_start=True, random_state=0)
    model.fit(X, 3000 * X[:, 0]).set_params(n_estimators=300).fit(X[:200], np.full(200, 5000.0))
    assert model.predict(X[:200]).mean() == pytest.approx(5000, abs=100)
