"""Trees against the slow reference, against each other, and against scikit-learn's."""

import itertools

import numpy as np
import pandas as pd
import pytest
import reference
from sklearn import tree as sklearn_tree
from support import assert_same_model

import gputrees as gt
from gputrees.data import binning
from gputrees.data.table import read_data
from gputrees.growth.config import FitConfig
from gputrees.growth.fitting import encode_data
from gputrees.kernels.cpu.backend import CpuBackend
from gputrees.kernels.layout import TreeParams


def small_table(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, rng.integers(2, 30, 4), (60, 4)).astype(float)
    X[rng.random(X.shape) < [0.0, 0.2][seed % 2]] = np.nan
    return X, rng, rng.integers(1, [2, 2, 5][seed % 3], 60)


@pytest.mark.parametrize("seed", range(12))
def test_gini_trees_equal_the_reference(seed, device):
    X, rng, weights = small_table(seed)
    y, limits = rng.integers(0, 2 + seed % 3, 60), {"min_samples_leaf": 1 + seed // 6 * 2}
    tree = gt.DecisionTreeClassifier(device=device, **limits).fit(X, y, weights)
    assert reference.nested(tree) == reference.grow(X, y, weights, True, **limits)


@pytest.mark.parametrize("seed", range(6))
def test_regression_trees_equal_the_reference(seed, device):
    X, rng, weights = small_table(seed)
    y, limits = rng.integers(-1000, 1000, 60), {"max_depth": 4, "min_samples_leaf": 1 + seed // 3}
    tree = gt.DecisionTreeRegressor(device=device, **limits).fit(X, y, weights)
    assert reference.nested(tree) == reference.grow(X, y, weights, False, **limits)


def test_histograms_and_ordered_runs_agree(device):
    """Rows that a member never draws widen the codes, so that it sorts where it had histograms."""
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 200, (400, 3)).astype(float), rng.integers(0, 3, 400)
    more_X, more_y = np.vstack([X, 1000 + rng.random((9000, 3))]), np.append(y, np.zeros(9000, int))
    member = gt.DecisionTreeClassifier()
    narrow, wide = (
        gt.BaggingClassifier(member, sampler=[np.arange(400)], device=device).fit(*table)
        for table in ((X, y), (more_X, more_y))
    )
    assert_same_model(narrow, wide)
    binned = gt.DecisionTreeClassifier(max_bins=255, device=device).fit(X, y)
    assert_same_model(binned, wide.estimators_[0])


@pytest.mark.parametrize(
    "options",
    [
        {"max_depth": 4},
        {"min_samples_leaf": 0.05},
        {"min_samples_split": 90},
        {"min_weight_fraction_leaf": 0.05},
        {"min_impurity_decrease": 0.006},
        {"max_leaf_nodes": 9},
        {"ccp_alpha": 0.008},
    ],
    ids=str,
)
@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
def test_limits_mean_what_they_do_in_scikit_learn(criterion, options):
    rng = np.random.default_rng(1)
    X, weights = rng.normal(size=(600, 4)).astype(np.float32), rng.uniform(0.5, 2, 600)
    y = X[:, 0] + X[:, 1] * X[:, 2] + 0.3 * rng.normal(size=600)
    kind = "DecisionTreeRegressor" if criterion == "squared_error" else "DecisionTreeClassifier"
    y = y if criterion == "squared_error" else np.digitize(y, [-0.5, 0.5])
    options = {"criterion": criterion, "min_samples_leaf": 12} | options  # small nodes have ties
    ours, theirs = (
        getattr(library, kind)(**options).fit(X, y, weights) for library in (gt, sklearn_tree)
    )
    assert (ours.get_n_leaves(), ours.get_depth()) == (theirs.get_n_leaves(), theirs.get_depth())
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-9)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)
    assert (ours.decision_path(X).sum(axis=1) == theirs.decision_path(X).sum(axis=1)).all()


@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_stump_finds_the_best_subset_of_levels(n_classes, device):
    rng = np.random.default_rng(n_classes)
    codes, y, ones = rng.integers(0, 7, 150), rng.integers(0, n_classes, 150), np.ones(150, object)
    subsets = (
        np.isin(codes, subset) for k in (1, 2, 3) for subset in itertools.combinations(range(7), k)
    )

    def loss(left):
        return sum(reference.impurity(y[side], ones[side], True) for side in (left, ~left))

    X = pd.DataFrame({"level": pd.Categorical(codes)})
    stump = gt.DecisionTreeClassifier(max_depth=1, device=device).fit(X, y)
    assert loss(stump.apply(X) == 1) == min(map(loss, subsets))


@pytest.mark.parametrize("n_bins", [255, 256, 257, 271, 272, 4095, 4096, 4097, 65_536, 70_001])
def test_a_values_code_is_its_place_among_the_bins(n_bins):
    rng = np.random.default_rng(n_bins)
    bins = np.sort(np.append(rng.normal(size=n_bins - 1), 0.0))
    unweighted = np.append(rng.normal(size=500), [-9.0, 9.0, -0.0, np.nan])
    values = np.concatenate([rng.permutation(bins), unweighted])
    X, weights = np.column_stack([values, values]), np.arange(len(values)) < n_bins
    data = read_data(X, weights, weights, classifies=True, owner="test")
    codes = encode_data(CpuBackend(), data, FitConfig(TreeParams(n_classes=2)), 0).codes
    places = np.minimum(np.searchsorted(bins, values), n_bins - 1)
    found = codes.wide.reshape(2, -1) if n_bins > 255 else codes.narrow.reshape(-1, 2).T
    assert (found == np.where(np.isnan(values), n_bins, places)).all()


def bins_of(values, max_bins=255):
    columns = np.array([values], float)
    return binning.sorted_bins(CpuBackend(), columns, None, binning.Binning(max_bins))[1:]


@pytest.mark.parametrize("seed", range(20))
def test_bins_keep_tails_and_frequent_values_apart(seed):
    rng = np.random.default_rng(seed)
    frequent = rng.normal(size=seed % 5)
    values = np.concatenate([rng.normal(size=5000), np.repeat(frequent, rng.integers(100, 9000))])
    least, greatest = bins_of(values)
    assert 200 < len(least) <= 255
    assert (least <= greatest).all() and (greatest[:-1] < least[1:]).all()
    distinct = np.unique(values)
    assert {*distinct[:16], *distinct[-16:], *frequent} <= set(least[least == greatest])


@pytest.mark.parametrize("max_bins", [2, 3, 15, 16, 31, 255, 1000])
def test_max_bins_is_kept_and_merges_only_when_it_must(max_bins):
    assert len(bins_of(np.repeat(np.arange(max_bins), 3), max_bins)[0]) == max_bins
    for values in (
        np.arange(max_bins + 1),
        np.arange(5000) ** 0.9 // 1,
        [*range(1200), *[600] * 9999],
    ):
        least, greatest = bins_of(values, max_bins)
        assert 2 <= len(least) <= max_bins
        assert (least[0], greatest[-1]) == (min(values), max(values))
