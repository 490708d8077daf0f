"""Seeded fits of every algorithm and option, whose trees must never change by accident.

`python tests/pinned.py` records their hashes anew, for a release that means to change them.
"""

import hashlib
import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.model_selection import KFold
from support import arrays_of

import gputrees as gt

HASHES = Path(__file__).with_name("pinned.json")
SAVED = Path(__file__).with_name("saved")


def table(kind, n_classes, n_rows=900, seed=0):
    """Made by + and * of uniform draws alone, which every machine rounds alike."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "fine": rng.random(n_rows) + rng.random(n_rows),
            "finer": rng.random(n_rows) * rng.random(n_rows),
            "coarse": rng.integers(0, 60, n_rows) / 8,
            "few": rng.integers(0, 4, n_rows) * 1.0,
            "rare": (rng.random(n_rows) < 0.1) * rng.integers(1, 9, n_rows) * 1.0,
        }
    )
    X["echo"] = X["fine"] + 0.4 * rng.random(n_rows)
    signal = 2 * X["fine"] + X["finer"] * X["few"] + 1.5 * rng.random(n_rows)
    if kind in ("mixed", "full", "levels"):
        for count in (2, 6, 30, 400)[: 3 + (kind == "levels")]:
            codes = rng.integers(0, count, n_rows)
            signal += 1.5 * rng.random(count)[codes]
            X[f"text{count}"] = [f"L{code:03}" for code in codes]
        grades = (signal + 4 * rng.random(n_rows)).rank(method="first") * 4 // (n_rows + 1)
        X["grade"] = pd.Categorical.from_codes(grades.astype(int), list("dcba"), ordered=True)
    if kind not in ("numbers", "full"):
        X = X.mask((rng.random(X.shape) < 0.12) & (np.arange(X.shape[1]) % 3 != 1))
    y = signal.to_numpy()
    if n_classes:
        y = np.argsort(np.argsort(y, kind="stable")) * n_classes // n_rows
    if kind == "sparse":
        X = sparse.csr_array(X.to_numpy() * (rng.random(X.shape) < 0.4))
    return X, y


def weights_of(kind, n_rows):
    rng = np.random.default_rng(1)
    whole, real = rng.integers(0, 4, n_rows), 0.01 + 4 * rng.random(n_rows) * rng.random(n_rows)
    return {None: None, "whole": whole, "real": real}[kind]


def case(model, kind="mixed", n_classes=2, weights=None, n_targets=1):
    return model, kind, n_classes * is_classifier(model), weights, n_targets


Tree, Numbers = gt.DecisionTreeClassifier, gt.DecisionTreeRegressor
Cart, Forest = gt.CARTClassifier, gt.RandomForestClassifier
SMALL = {"min_samples_split": 12, "min_samples_leaf": 4}
NAMED = {"categorical_features": ["text400"]}  # else a lone tree takes it for an identifier
COSTS = [[0, 1, 3], [1, 0, 1], [5, 1, 0]]
CASES = {
    "tree": case(Tree()),
    "tree_numbers": case(Tree(), "numbers"),
    "tree_gaps": case(Tree(min_samples_leaf=3), "gaps", 3),
    "tree_binned": case(Tree(max_bins=255), n_classes=3),
    "tree_levels": case(Tree(**NAMED), "levels", 4),
    "tree_entropy": case(Tree(criterion="entropy"), n_classes=3, weights="real"),
    "tree_gain_ratio": case(Tree(criterion="gain_ratio", max_depth=6)),
    "tree_chi2": case(Tree(criterion="chi2", alpha_split=0.01), n_classes=3),
    "tree_tschuprow": case(Tree(criterion="tschuprow", branching="merge", max_depth=4)),
    "tree_multiway": case(Tree(branching="multiway", min_samples_leaf=2), weights="whole"),
    "tree_drawn": case(Tree(max_features=2, min_samples_leaf=5)),
    "tree_random": case(Tree(splitter="random")),
    "tree_oblique": case(Tree(splitter="oblique", max_depth=4), "gaps"),
    "tree_monotone": case(Tree(monotonic_cst=[1, 0, -1, 0, 0, 0]), "gaps"),
    "tree_limits": case(Tree(min_weight_fraction_leaf=0.02, max_purity=0.9), weights="real"),
    "tree_least_gain": case(Tree(min_impurity_decrease=0.003, min_samples_split=30)),
    "tree_leaves": case(Tree(max_leaf_nodes=12)),
    "tree_priced": case(Tree(ccp_alpha=0.004), "gaps"),
    "tree_many_classes": case(Tree(max_depth=5), n_classes=40),
    "tree_sparse": case(Tree(), "sparse"),
    "tree_targets": case(Tree(max_depth=6), n_targets=2),
    "tree_tested_weights": case(Tree(alpha_split=0.05, class_weight={0: 3.0})),
    "regressor": case(Numbers()),
    "regressor_numbers": case(Numbers(min_samples_leaf=2), "numbers", weights="real"),
    "regressor_poisson": case(Numbers(criterion="poisson", max_depth=6)),
    "regressor_f_test": case(Numbers(criterion="f_test", branching="merge", max_depth=3)),
    "regressor_monotone": case(Numbers(monotonic_cst=[1, 0, 0, -1, 0, 0], max_depth=6), "gaps"),
    "regressor_targets": case(Numbers(max_depth=6), n_targets=3),
    "cart": case(Cart()),
    "cart_unpruned": case(Cart(cp=0, pruning=None, **SMALL), n_classes=3),
    "cart_numbers": case(Cart(cp=0.002, pruning="min"), "numbers"),
    "cart_full": case(Cart(cp=0.001, cv=4, **SMALL), "full", weights="whole"),
    "cart_levels": case(Cart(cp=0.005, cv=KFold(3), max_surrogates=2, **NAMED), "levels"),
    "cart_holdout": case(Cart(pruning="holdout", cp=0.003), weights="real"),
    "cart_no_surrogates": case(Cart(max_surrogates=0, cp=0.002, pruning=None, **SMALL)),
    "cart_costs": case(Cart(costs=COSTS, cv=3), n_classes=3),
    "cart_priors": case(Cart(priors=[0.2, 0.8], max_surrogates=0, pruning=None)),
    "cart_regressor": case(gt.CARTRegressor(cp=0.002, cv=5)),
    "c45": case(gt.C45Classifier()),
    "c45_numbers": case(gt.C45Classifier(), "numbers", 3),
    "c45_gaps": case(gt.C45Classifier(confidence=0.1), "gaps", weights="whole"),
    "c45_unpruned": case(gt.C45Classifier(pruning=None, **NAMED), "levels", 3),
    "c45_unraised": case(gt.C45Classifier(subtree_raising=False, min_samples_leaf=5), "full"),
    "c45_sparse": case(gt.C45Classifier(), "sparse"),
    "chaid": case(gt.CHAIDClassifier(**SMALL)),
    "chaid_levels": case(gt.CHAIDClassifier(max_bins=None, **SMALL, **NAMED), "levels", 3),
    "chaid_exhaustive": case(gt.CHAIDClassifier(exhaustive=True, **SMALL), n_classes=3),
    "chaid_lenient": case(gt.CHAIDClassifier(alpha_split=None, bonferroni=False), weights="whole"),
    "chaid_regressor": case(gt.CHAIDRegressor(**SMALL)),
    "forest": case(Forest(3, oob_score=True), "levels", 3),
    "forest_exact": case(Forest(3, max_bins=None, min_samples_leaf=2)),
    "forest_balanced": case(Forest(2, class_weight="balanced_subsample"), "gaps"),
    "forest_sparse": case(Forest(3), "sparse", weights="whole"),
    "forest_oblique": case(Forest(2, splitter="oblique"), "numbers"),
    "forest_regressor": case(gt.RandomForestRegressor(2, max_features=0.4), weights="real"),
    "extra": case(gt.ExtraTreesClassifier(3)),
    "extra_regressor": case(gt.ExtraTreesRegressor(2, min_samples_leaf=3), "gaps"),
    "bagging": case(gt.BaggingClassifier(None, 3, max_features=0.6, bootstrap_features=True)),
    "bagged_trees": case(gt.BaggingClassifier(Tree(), 3, max_features=0.7, max_samples=0.5)),
    "bagged_cart": case(gt.BaggingClassifier(Cart(cv=3, cp=0.004), 3, max_features=0.8)),
    "bagged_c45": case(gt.BaggingClassifier(gt.C45Classifier(), 3)),
    "bagged_chaid": case(gt.BaggingClassifier(gt.CHAIDClassifier(**SMALL), 3)),
    "adaboost": case(gt.AdaBoostClassifier(n_estimators=6), "levels", 3),
    "adaboost_numbers": case(gt.AdaBoostClassifier(n_estimators=6), "gaps", weights="whole"),
    "adaboost_c45": case(gt.AdaBoostClassifier(gt.C45Classifier(max_depth=3), n_estimators=3)),
    "adaboost_regressor": case(gt.AdaBoostRegressor(n_estimators=4)),
    "graph": case(gt.DecisionGraphClassifier(), "full"),
    "boosting": case(gt.GradientBoostedTreesClassifier(4, max_depth=3, early_stopping=False)),
}


def digest(arrays):
    hashed = hashlib.sha256()
    for array in map(np.asarray, arrays):
        if array.dtype.kind == "f":  # one spelling of NaN
            array = np.where(np.isnan(array), np.nan, array)
        hashed.update(f"{array.dtype}{array.shape}".encode() + array.tobytes())
    return hashed.hexdigest()[:16]


def digest_of_model(model):
    table = getattr(model, "cp_table_", np.zeros(0, [("cp", float)]))
    reports = [table[name].astype(np.float32) for name in table.dtype.names]
    return digest([*arrays_of(model).values(), *reports])


def digest_of_fit(name, device="cpu", n_jobs=None):
    model, kind, n_classes, weights, n_targets = CASES[name]
    X, y = table(kind, n_classes)
    if n_targets > 1:
        y = np.stack([np.roll(y, target) for target in range(n_targets)], axis=1)
    model = clone(model).set_params(random_state=7, device=device, n_jobs=n_jobs)
    with warnings.catch_warnings(action="ignore"):
        return digest_of_model(model.fit(X, y, weights_of(weights, len(y))))


def digests_of_bags():
    """Bags are drawn again from a file's seeds, so the draws are part of its format."""
    models = {f"{path.parent.name}/{path.stem}": gt.load(path) for path in SAVED.glob("*/*.gtrees")}
    return {
        name: digest(model.estimators_samples_)
        for name, model in sorted(models.items())
        if hasattr(model, "estimators_samples_")
    }


if __name__ == "__main__":
    hashes = {"fits": {name: digest_of_fit(name) for name in CASES}, "bags": digests_of_bags()}
    HASHES.write_text(json.dumps(hashes, indent=1) + "\n")
