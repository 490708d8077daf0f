"""The quick ways to predict, by blocks and for a few rows, give the plain way's bits and errors."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from support import random_table

import gputrees as gt
from gputrees.kernels.runtime import cpu_helpers

pytestmark = pytest.mark.filterwarnings("ignore:In column")
Boosting = gt.GradientBoostedTreesClassifier
MODELS = {
    "two classes": (Boosting(60, early_stopping=False, max_depth=8, min_samples_leaf=1), 2),
    "four classes": (Boosting(5, early_stopping=False), 4),
    "poisson": (gt.GradientBoostedTreesRegressor(9, loss="poisson"), 0),
    "forest": (gt.RandomForestClassifier(7, max_depth=7), 3),
    "many cuts": (gt.RandomForestRegressor(40, max_depth=7, max_bins=None), 0),
    "stumps": (gt.RandomForestRegressor(9, min_impurity_decrease=1.2, max_features=2), 0),
    "votes": (gt.BaggingClassifier(gt.DecisionTreeClassifier(max_depth=5), voting="hard"), 3),
    "adaboost": (gt.AdaBoostClassifier(n_estimators=9), 3),
}
WALKED = {
    "cart": (gt.CARTClassifier(), 3),
    "chaid": (gt.CHAIDRegressor(), 0),
    "c45": (gt.C45Classifier(), 2),
}


def fitted(name, levels):
    model, n_classes = (MODELS | WALKED)[name]
    X, y = random_table(0, 2000, n_classes, levels=levels)
    model = (
        clone(model)
        .set_params(random_state=0)
        .fit(X[:1200], abs(y[:1200]) if name == "poisson" else y[:1200])
    )
    methods = [
        getattr(model, m)
        for m in ("predict", "predict_proba", "decision_function")
        if hasattr(model, m)
    ]
    return model, X, methods


@pytest.mark.parametrize("levels", [(), (2, 20, 300)])
@pytest.mark.parametrize("name", MODELS)
def test_blocks_give_the_bits_of_a_walk(name, levels, monkeypatch):
    monkeypatch.setattr("gputrees.model.folding.beats_walking", lambda *_: True)
    model, X, methods = fitted(name, levels)
    cuts = model._fitted.forest.trees.threshold
    X.iloc[:300, 0] = np.resize(np.nan_to_num(cuts, posinf=1e300), 300)
    tables = [X] if levels else [X, X.clip(upper=1e30).astype(np.float32)]
    folded = [method(table) for table in tables for method in methods]
    assert all(model._fitted.forest._folded.values()) and model._fitted.forest._folded
    monkeypatch.setattr("gputrees.model.voting.MIN_FOLDED_ROWS", 10**9)
    for ours, walked in zip(folded, (method(t) for t in tables for method in methods), strict=True):
        np.testing.assert_array_equal(ours, walked, strict=True)


@pytest.mark.parametrize("name", MODELS | WALKED)
def test_a_few_rows_get_the_answers_that_they_get_among_many(name):
    for levels, form in ((), np.asarray), ((3, 20), lambda X: X.iloc[:, ::-1].assign(more=1)):
        model, X, methods = fitted(name, levels)
        X = form(X[-60:])
        assert name == "c45" or model._fitted.server.read(X[:1]) is not None
        for method in methods:
            with ThreadPoolExecutor(4) as threads:
                parts = threads.map(method, [X[row : row + 3] for row in range(0, 60, 3)])
            np.testing.assert_array_equal(np.concatenate(list(parts)), method(X), strict=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"normal": np.inf}, "'normal' has an infinite value"),
        ({"normal": "many"}, "'normal' held numbers"),
        ({"normal": pd.Timestamp(2020, 1, 1)}, "'normal' held numbers"),
        ({"text3": 1}, "'text3' had levels"),
    ],
)
def test_one_row_meets_every_check(change, message):
    model, X, _ = fitted("four classes", (3,))
    with pytest.raises(ValueError, match=message):
        model.predict(X[:1].assign(**change))
    with pytest.raises(ValueError, match="lacks columns"):
        model.predict(X[:1].drop(columns="few"))
    with pytest.warns(UserWarning, match="does not know"):
        model.predict(X[:1].assign(text3="new"))


def test_a_changed_model_is_served_anew():
    model, X, _ = fitted("votes", ())
    hard = model.predict_proba(X[:1])
    soft = model.set_params(voting="soft").predict_proba(X[:1])
    assert not np.array_equal(hard, soft)
    np.testing.assert_array_equal(soft, model.predict_proba(X)[:1])


@pytest.mark.parametrize(
    ("n_levels", "lacks"), [(3, ""), (2, "avx512vl"), (1, "bmi2"), (0, "popcnt")]
)
def test_a_processor_takes_only_the_levels_that_it_can_run(n_levels, lacks, monkeypatch):
    names = " ".join(cpu_helpers.LEVELS.values()).split()
    features = ",".join(("-" if name == lacks else "+") + name for name in names)
    codegen = type(cpu_helpers.cpu_target.target_context.codegen())
    monkeypatch.setattr(codegen, "magic_tuple", lambda _: ("x86_64", "own", features))
    found = [target[0][1] for target in cpu_helpers.processors.__wrapped__()]
    assert found == ["own", *list(cpu_helpers.LEVELS)[:n_levels][::-1]]
