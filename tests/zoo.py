"""One small model of every kind, on a table with awkward names, and rows that probe its edges."""

import copy
from functools import cache

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import KFold
from support import random_table

import gputrees as gt

SMALL = {"min_samples_split": 10, "min_samples_leaf": 4}
MODELS = {
    "tree": gt.DecisionTreeClassifier(class_weight={"x'); --": 2.0}),
    "multiway": gt.DecisionTreeClassifier(
        branching="multiway", criterion="gain_ratio", max_depth=4
    ),
    "tree_regressor": gt.DecisionTreeRegressor(max_depth=9),
    "cart": gt.CARTClassifier(cv=KFold(3), pruning="min", **SMALL),
    "cart_regressor": gt.CARTRegressor(max_surrogates=0, pruning=None, cp=0.001, **SMALL),
    "c45": gt.C45Classifier(),
    "chaid": gt.CHAIDClassifier(alpha_merge=0.3, alpha_split=1.0, **SMALL),
    "chaid_regressor": gt.CHAIDRegressor(**SMALL),
    "forest": gt.RandomForestClassifier(4, max_depth=6, oob_score=True),
    "forest_regressor": gt.RandomForestRegressor(3, max_depth=5),
    "bagging": gt.BaggingClassifier(n_estimators=4, voting="hard", max_samples=80),
    "bagged_c45": gt.BaggingClassifier(gt.C45Classifier(min_samples_leaf=9), 3, voting="hard"),
    "bagging_regressor": gt.BaggingRegressor(gt.CARTRegressor(), sampler=KFold(2)),
    "quantile": gt.QuantileForestRegressor(3, max_depth=5),
    "extra": gt.ExtraTreesClassifier(3, max_depth=5),
    "oblique": gt.RandomForestRegressor(2, max_depth=4, splitter="oblique"),
    "cart_costs": gt.CARTClassifier(
        costs=[[0, 1, 3], [1, 0, 1], [5, 1, 0]], pruning=None, max_surrogates=0, **SMALL
    ),
    "adaboost": gt.AdaBoostClassifier(n_estimators=8),
    "adaboost_regressor": gt.AdaBoostRegressor(n_estimators=5),
    "boosting": gt.GradientBoostedTreesClassifier(4, max_depth=3, learning_rate=0.3),
    "boosting_regressor": gt.GradientBoostedTreesRegressor(5, max_depth=3, learning_rate=0.3),
}
TEXT = 'it\'s "odd"; <b>\\N $x$'


def table(classifies):
    X, y = random_table(11, 200, 3 * classifies)
    X = X.rename(columns={"text5": TEXT})
    X[TEXT] = X[TEXT].str.replace("level", "o'clock; \"")
    X["flag"], X["day"] = (
        X["normal"] > 1,
        pd.Timestamp("2024-01-01") + pd.to_timedelta((y > 0) * 9 + np.arange(200) % 20, "D"),
    )
    return X, np.array(["no", "x'); --", "yes"])[y] if classifies else y


@cache
def fitted(name):
    model = clone(MODELS[name]).set_params(random_state=0, device="cpu")
    return model.fit(*table(hasattr(model, "predict_proba")))


def on_gpu(name):
    """The fitted model, set to predict on a GPU."""
    return copy.deepcopy(fitted(name)).set_params(device="cuda")


def probes(model):
    """Training rows, and others with gaps, unseen levels and values at thresholds."""
    X, rng = table(True)[0], np.random.default_rng(0)
    more = X.apply(
        lambda column: column.sample(frac=3, replace=True, random_state=rng).reset_index(drop=True)
    )
    trees = model._fitted.forest.trees
    for index, name in enumerate(X.columns[:3]):
        keys = trees.lookups.entry_key[
            np.repeat(trees.lookups.lookup_feature, np.diff(trees.lookups.entry_start)) == index
        ]
        cuts = np.concatenate([trees.threshold[trees.feature == index], keys, [0.5]])
        cuts = cuts[np.isfinite(cuts)]
        more[name] = rng.choice(
            [*cuts, *np.nextafter(cuts, np.inf), *[np.nan] * (len(cuts) // 2)], len(more)
        )
    more.loc[::5, TEXT] = "unseen"
    more.loc[::7, "day"] = pd.NaT
    return pd.concat([X, more], ignore_index=True)


def answers(model, X):
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.predict(X)


if __name__ == "__main__":  # every kernel at a small size, for a checker to watch
    for model in MODELS.values():
        X, y = table(hasattr(model, "predict_proba"))
        model.set_params(device="cuda", random_state=0).fit(X, y).predict(X)
    X = np.random.default_rng(0).normal(size=(20_000, 3))
    gt.BaggingClassifier(
        gt.DecisionTreeClassifier(max_depth=3, max_bins=255), 1, device="cuda"
    ).fit(X, X[:, 0] > X[:, 1])
