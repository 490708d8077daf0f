"""Bagged CART members that choose their subtrees on the rows that they did not draw."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import KFold
from support import assert_devices_agree, assert_same_model, random_table

import gputrees as gt

MEMBER = gt.CARTClassifier(pruning="oob", cp=0.001)


@pytest.mark.parametrize("n_classes", [3, 0])
def test_a_member_is_the_subtree_with_the_least_error_on_its_left_out_rows(n_classes):
    X, y = random_table(2, 500, n_classes)
    kind = (
        (gt.BaggingClassifier, gt.CARTClassifier)
        if n_classes
        else (gt.BaggingRegressor, gt.CARTRegressor)
    )
    pruned, whole = (
        kind[0](kind[1](pruning=pruning, cp=0.001), 3, random_state=0).fit(X, y)
        for pruning in ("oob", None)
    )
    for chosen, grown, drawn in zip(pruned, whole, pruned.estimators_samples_, strict=True):
        left_out = np.setdiff1d(np.arange(len(y)), drawn)

        def error(tree, rows=left_out):
            misses = tree.predict(X.iloc[rows]) - y[rows]
            return np.mean(misses != 0 if n_classes else misses**2)

        subtrees = [grown.prune(cp) for cp in np.geomspace(0.001, 1, 150)]
        assert error(chosen) == pytest.approx(min(map(error, subtrees)))
        assert chosen.get_n_leaves() <= grown.get_n_leaves()
    assert sum(tree.get_n_leaves() for tree in pruned) < sum(tree.get_n_leaves() for tree in whole)


def test_rows_of_no_weight_do_not_judge():
    X, y = random_table(4, 600, 2)
    weights = np.arange(600) % 2
    model = gt.BaggingClassifier(MEMBER, 3, random_state=0)
    assert_same_model(
        clone(model).fit(X, y, weights), model.fit(X, np.where(weights, y, 1 - y), weights)
    )


def test_devices_agree_and_the_model_is_saved(gpu, forbid_cpu, tmp_path):
    X, y = random_table(5, 300, 2)
    weights = np.random.default_rng(0).integers(0, 4, 300)
    model = gt.BaggingClassifier(MEMBER, 2, random_state=0)
    fitted = assert_devices_agree(model, X, y, forbid_cpu, weights)
    fitted.save(tmp_path / "model")
    assert_same_model(gt.load(tmp_path / "model"), fitted)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (MEMBER, "a lone tree leaves none"),
        (gt.AdaBoostClassifier(MEMBER), "AdaBoost leaves none"),
        (gt.BaggingClassifier(MEMBER, bootstrap=False, max_samples=0.5), "bootstrap=True"),
        (gt.BaggingClassifier(MEMBER, sampler=KFold(3)), "no sampler"),
        (gt.BaggingClassifier(MEMBER, oob_score=True), "oob_score would flatter"),
    ],
)
def test_it_is_refused_where_no_rows_are_left_unseen(model, message):
    with pytest.raises(ValueError, match=message):
        clone(model).fit(*random_table(0))


@pytest.mark.parametrize("function", [gt.oob_curve, gt.oob_permutation_importance])
def test_out_of_bag_figures_are_refused(function):
    X, y = random_table(0)
    with pytest.raises(ValueError, match="would flatter"):
        function(gt.BaggingClassifier(MEMBER, 2).fit(X, y), X, y)
