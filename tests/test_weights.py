"""What weights mean: to bins, to tests, to members, and out of bag."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from support import assert_devices_agree, assert_same_model

import gputrees as gt
from gputrees.data import binning
from gputrees.kernels.cpu.backend import CpuBackend

RNG = np.random.default_rng(0)
X = RNG.normal(size=(1000, 3))
SIGN, COINS = X[:, 0] > 0, RNG.random(1000) < 0.5


def greatest_in_bins(values, weights=None, max_bins=255):
    columns = np.array([values], float)
    return binning.sorted_bins(CpuBackend(), columns, weights, binning.Binning(max_bins))[2]


@pytest.mark.parametrize("max_bins", [2, 16, 40, 255])
@pytest.mark.parametrize("seed", range(5))
def test_a_weight_acts_as_repeats_in_bins(seed, max_bins):
    rng = np.random.default_rng(seed)
    values = rng.pareto(1.5, 3000).round(seed + 1)
    weights = rng.integers(1, 4, 3000) * np.where(rng.random(3000) < 0.03, 200, 1)
    expected = greatest_in_bins(np.repeat(values, weights), None, max_bins)
    assert max_bins // 2 <= len(expected) <= max_bins
    np.testing.assert_array_equal(greatest_in_bins(values, weights, max_bins), expected)
    np.testing.assert_array_equal(greatest_in_bins(values, weights << 20, max_bins), expected)


def test_bins_widen_gradually_from_both_tails():
    sizes = np.diff(greatest_in_bins(np.arange(200_000)), prepend=-1)
    for ordered in (sizes, sizes[::-1]):
        assert (ordered[:16] == 1).all() and (
            ordered[16:] <= 0.2 * np.cumsum(ordered)[15:-1] + 2
        ).all()


def test_bins_follow_the_weights(device):
    rng = np.random.default_rng(0)
    x, new = np.r_[rng.uniform(0, 1, 200), rng.uniform(1, 100, 5000)], rng.uniform(0, 1, 500)
    model = gt.RandomForestClassifier(5, random_state=0, device=device)
    model.fit(x[:, None], np.sin(30 * x) > 0, np.where(x < 1, 250.0, 1.0))
    assert model.score(new[:, None], np.sin(30 * new) > 0) > 0.9


@pytest.mark.parametrize("flag", [0, 1])
def test_chaid_finds_a_rare_flag(flag):
    column = pd.DataFrame({"flag": [1 - flag] * 4600 + [flag] * 400})
    assert gt.CHAIDClassifier().fit(column, column["flag"]).score(column, column["flag"]) == 1


@pytest.mark.parametrize("scale", [2.0**-10, 2.0**10])
@pytest.mark.parametrize(
    "model",
    [
        gt.CARTClassifier(),
        gt.CARTRegressor(),
        gt.DecisionTreeClassifier(min_samples_leaf=0.01, ccp_alpha=0.002),
        gt.RandomForestClassifier(3),
        gt.BaggingClassifier(gt.CARTClassifier(), 2, bootstrap=False, max_samples=0.5),
        gt.BaggingClassifier(gt.C45Classifier(min_samples_leaf=0.05), 2, weights_are="relative"),
        gt.AdaBoostClassifier(gt.CHAIDClassifier(min_samples_leaf=0.1), n_estimators=2),
    ],
    ids=repr,
)
def test_the_scale_of_weights_does_not_matter(model, scale):
    rows, y = make_classification(600, 8, n_informative=5, random_state=3)
    weights, model = 1 + np.arange(600) % 3, clone(model).set_params(random_state=0)
    plain, scaled = (
        clone(model).fit(rows, y, given).predict(rows) for given in (weights, scale * weights)
    )
    assert len(set(plain)) > 1
    np.testing.assert_allclose(plain, scaled, atol=1e-9)


@pytest.mark.parametrize(
    "model",
    [
        gt.CHAIDClassifier(),
        gt.DecisionTreeClassifier(criterion="chi2", alpha_split=0.001, max_depth=1),
        gt.BaggingClassifier(gt.CHAIDClassifier(), 2),
    ],
    ids=repr,
)
@pytest.mark.parametrize("class_weight", ["balanced", {True: 30.0}])
def test_class_weights_move_labels_but_not_tests(model, class_weight):
    y, model = (X[:, 0] > 1) & COINS & (X[:, 1] > -1), clone(model).set_params(random_state=0)
    plain, weighted = (
        clone(model).set_params(class_weight=setting).fit(X, y) for setting in (None, class_weight)
    )
    np.testing.assert_array_equal(
        plain._fitted.forest.trees.log_p, weighted._fitted.forest.trees.log_p
    )
    assert weighted.predict(X).sum() > plain.predict(X).sum()


def test_a_weighted_impurity_is_tested_on_the_real_counts():
    y = (X[:, 0] > 1.5) & COINS
    model = gt.DecisionTreeClassifier(class_weight="balanced", alpha_split=0.01).fit(X, y)
    stump = gt.DecisionTreeClassifier(class_weight="balanced", max_depth=1).fit(X, y)
    assert model.nodes_["threshold"][0] == stump.nodes_["threshold"][0]
    expected = stats.chi2_contingency(pd.crosstab(stump.apply(X), y), correction=False).pvalue
    assert model.nodes_["p_value"][0] == pytest.approx(expected, rel=1e-6)
    assert np.nanmax(model.nodes_["p_value"]) <= 0.01


def test_devices_agree_on_class_weights_beside_tests(gpu, forbid_cpu):
    model = gt.RandomForestClassifier(
        2, alpha_split=0.2, class_weight="balanced_subsample", random_state=0
    )
    assert_devices_agree(model, X[:300], X[:300, 0] > 1, forbid_cpu, allowed=["find_log_p"])


class Watched(LogisticRegression):
    def fit(self, X, y, sample_weight=None):
        self.weights_ = sample_weight
        return super().fit(X, y, sample_weight)


def test_a_member_that_takes_weights_gets_every_row():
    model = gt.BaggingClassifier(Watched(), max_samples=0.05, random_state=0).fit(
        X, np.arange(1000) < 6
    )
    for member, rows in zip(model.estimators_, model.estimators_samples_, strict=True):
        np.testing.assert_array_equal(member.weights_, np.bincount(rows, minlength=1000))


def forest(n_estimators=40, **options):
    return gt.RandomForestClassifier(n_estimators, random_state=0, **options)


def test_kept_members_keep_their_bags(tmp_path):
    model = forest(warm_start=True, oob_score=True).fit(X[:600], COINS[:600])
    kept = list(model.estimators_samples_)
    model.set_params(n_estimators=50, max_samples=0.7).fit(X, COINS).save(tmp_path / "model")
    np.testing.assert_equal(gt.load(tmp_path / "model").estimators_samples_[:40], kept)
    assert model.oob_score_ == pytest.approx(0.5, abs=0.06)
    wrong_labels = gt.oob_permutation_importance(model, X, COINS).importances_mean / 2
    assert abs(wrong_labels).max() < 0.03  # a wrong label's Brier score is 2


def test_a_warm_start_on_the_same_rows_is_one_fit():
    model = forest(20, warm_start=True, oob_score=True).fit(X, SIGN)
    assert_same_model(
        model.set_params(n_estimators=40).fit(X, SIGN), forest(oob_score=True).fit(X, SIGN)
    )
    assert len(model._bags) == 1


def test_other_rows_have_no_out_of_bag_figures():
    model = forest(warm_start=True).fit(X, SIGN)
    assert (
        gt.oob_permutation_importance(model, X.astype(np.float32), SIGN).importances_mean[0] > 0.4
    )
    for rows, y in ((X[::-1], SIGN[::-1]), (X, COINS), (X + 1, SIGN)):
        with pytest.raises(ValueError, match="not the rows that all members were fitted on"):
            gt.oob_permutation_importance(model, rows, y)
    with pytest.raises(ValueError, match="rows that the kept members were fitted on"):
        model.set_params(n_estimators=41, oob_score=True).fit(X[::-1], SIGN[::-1])
    assert len(model.estimators_) == 40


@pytest.mark.parametrize("light", [0.0, 0.01])
def test_importances_count_weights(light):
    y, weights = (
        3 * X[:, 0] * np.where(np.arange(1000) < 600, 1, -1),
        np.where(np.arange(1000) < 600, 1, light),
    )
    model = gt.RandomForestRegressor(30, random_state=0).fit(X, y, weights)
    assert 14 < gt.oob_permutation_importance(model, X, y).importances_mean[0] < 22


def test_a_class_that_is_never_out_of_bag_gives_nan():
    y = X[:, 0] > 2
    with pytest.warns(UserWarning, match="class True .*balanced_subsample"):
        model = forest(class_weight="balanced", oob_score=True).fit(X, y)
    with pytest.warns(UserWarning, match="balanced_subsample"):
        assert np.isnan(
            [model.oob_score_, *gt.oob_permutation_importance(model, X, y).importances_mean]
        ).all()
    model = forest(class_weight="balanced_subsample").fit(X, y)
    assert gt.oob_permutation_importance(model, X, y).importances_mean.argmax() == 0


def test_a_warm_start_refuses_a_new_level():
    shops = pd.DataFrame({"shop": list("abc") * 20})
    model = gt.RandomForestRegressor(2, warm_start=True).fit(shops, X[:60, 0], shops["shop"] != "c")
    model.set_params(n_estimators=3).fit(shops, X[:60, 0], shops["shop"] != "c")
    with pytest.raises(ValueError, match="'shop' has the new level 'c'"):
        model.set_params(n_estimators=4).fit(shops, X[:60, 0])
