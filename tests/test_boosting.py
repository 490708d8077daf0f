"""AdaBoost against the lecture, scikit-learn and Weka."""

from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.datasets import load_iris, make_friedman1
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from support import assert_devices_agree, needs_oracles, oracle, oracle_data, random_table

import gputrees as gt


class Scripted(ClassifierMixin, BaseEstimator):
    """Each fit takes the next given rule for class "X", and notes its weights."""

    rules: ClassVar = []
    weights: ClassVar = []

    def fit(self, X, y, sample_weight=None):
        self.rule_, self.classes_ = self.rules.pop(0), np.unique(y)
        self.weights.append(sample_weight)
        return self

    def predict(self, X):
        return np.where(X.eval(self.rule_), "X", "O")


@needs_oracles
def test_the_lectures_three_rounds(device):
    lecture = oracle("worked-examples.json")["ensemble_lecture"]
    points, rounds = pd.DataFrame(lecture["points"]["rows"]), lecture["adaboost"]["rounds"]
    Scripted.rules[:], Scripted.weights[:] = (
        [step["class_X_if"] for step in rounds] + ["x1 < 4"],
        [],
    )
    model = gt.AdaBoostClassifier(Scripted(), n_estimators=4, algorithm="M1", device=device)
    model.fit(points[["x1", "x2"]], points["label"])
    np.testing.assert_allclose(model.estimator_errors_[:3], [step["error"] for step in rounds])
    np.testing.assert_allclose(model.estimator_weights_[:3], [step["vote_ln"] for step in rounds])
    np.testing.assert_allclose(Scripted.weights[1:], [step["weights"] for step in rounds])
    point, final = (
        pd.DataFrame([lecture["points"]["P"]], columns=["x1", "x2"]),
        lecture["adaboost"]["final"],
    )
    assert list(model.staged_predict(point))[2] == [final["decision"]]
    margin = 2 * (final["ln"]["X"] - final["ln"]["O"]) / sum(final["ln"].values())
    assert list(model.staged_decision_function(point))[2] == pytest.approx([margin])


def test_a_bad_member_is_retried_only_when_resampling():
    X, y = pd.DataFrame({"x": range(10)}), ["X"] * 5 + ["O"] * 5
    for resample, errors in ((True, [0.1, 0.2]), (False, [0.1, 1.0])):
        Scripted.rules[:] = ["x < 4", "x > 4", "x > 4", "x < 3"]
        model = gt.AdaBoostClassifier(Scripted(), n_estimators=2, resample=resample).fit(X, y)
        np.testing.assert_allclose(model.estimator_errors_, errors)
    Scripted.rules[:] = ["x > 4"] * 20
    with pytest.warns(UserWarning, match="no better than chance"):
        assert len(model.set_params(resample=True).fit(X, y).estimators_) == 1


@pytest.mark.parametrize(("n_classes", "learning_rate"), [(2, 1.0), (4, 0.5)])
def test_samme_matches_scikit_learn_round_by_round(n_classes, learning_rate):
    X, y = random_table(0, 500, n_classes, gaps=0, levels=())
    X = (X + np.random.default_rng(0).normal(0, 0.1, X.shape)).to_numpy(np.float32)
    ours, theirs = (
        library.AdaBoostClassifier(n_estimators=40, learning_rate=learning_rate).fit(X, y)
        for library in (gt, ensemble)
    )
    for name in ("estimator_errors_", "estimator_weights_", "feature_importances_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-9)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), rtol=1e-9)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-9)
    assert list(ours.staged_score(X, y)) == list(theirs.staged_score(X, y))


@pytest.mark.parametrize("loss", ["linear", "square", "exponential"])
def test_r2_is_as_good_as_scikit_learns(loss):
    X, y = make_friedman1(1500, noise=1, random_state=0)
    ours, theirs = (
        library.AdaBoostRegressor(loss=loss, random_state=0).fit(X[:700], y[:700])
        for library in (gt, ensemble)
    )
    assert ours.score(X[700:], y[700:]) > theirs.score(X[700:], y[700:]) - 0.02
    np.testing.assert_array_equal(list(ours.staged_predict(X))[-1], ours.predict(X))


@pytest.mark.parametrize(
    "model",
    [
        gt.AdaBoostClassifier(n_estimators=8),
        gt.AdaBoostClassifier(n_estimators=8, resample=True),
        gt.AdaBoostClassifier(gt.C45Classifier(), n_estimators=3, algorithm="M1"),
        gt.AdaBoostRegressor(n_estimators=4, loss="exponential"),
    ],
    ids=["weights", "resampled", "c45", "r2"],
)
def test_boosted_models_agree(model, gpu, forbid_cpu):
    X, y = random_table(1, 200, 3 * hasattr(model, "predict_proba"))
    assert_devices_agree(model.set_params(random_state=0), X, y, forbid_cpu, allowed=["prune_tree"])


@pytest.mark.parametrize(("n_estimators", "learning_rate"), [(30, 3), (30, 1000), (1500, 1)])
def test_weights_stay_finite(n_estimators, learning_rate):
    X, y = load_iris(return_X_y=True)
    model = gt.AdaBoostClassifier(n_estimators=n_estimators, learning_rate=learning_rate).fit(X, y)
    shares = model.predict_proba(X)
    assert np.isfinite(shares).all() and np.isfinite(model.estimator_weights_).all()
    np.testing.assert_array_equal(model.predict(X), shares.argmax(axis=1))


def test_a_perfect_member_ends_the_run_and_a_useless_one_warns(device):
    X = np.arange(40)[:, None]
    assert len(gt.AdaBoostClassifier(device=device).fit(X, X[:, 0] > 9).estimators_) == 1
    with pytest.warns(UserWarning, match='algorithm="SAMME"'):
        model = gt.AdaBoostClassifier(algorithm="M1", device=device).fit(X, X[:, 0] // 8)
    assert (len(model.estimators_), model.score(X, X[:, 0] // 8)) == (1, 0.4)


def test_members_that_take_no_weights_are_resampled():
    X, y = load_iris(return_X_y=True)
    for model in (
        gt.AdaBoostClassifier(KNeighborsClassifier(15)),
        gt.AdaBoostRegressor(KNeighborsRegressor()),
    ):
        model.set_params(n_estimators=5, random_state=0).fit(X, y)
        assert len(model.estimators_) > 1 and model.score(X, y) > 0.95
    with pytest.raises(ValueError, match="its members are KNeighborsRegressor"):
        model.apply(X)


def boosted(member, **options):
    return gt.AdaBoostClassifier(member, n_estimators=10, algorithm="M1", **options)


ENSEMBLES = {
    "bagging_j48": gt.BaggingClassifier(gt.C45Classifier()),
    "adaboost_j48": boosted(gt.C45Classifier()),
    "adaboost_j48_resampling": boosted(gt.C45Classifier(), resample=True),
    "adaboost_stump": boosted(None),
    "random_forest": gt.RandomForestClassifier(),
}


@needs_oracles
@pytest.mark.parametrize("name", ENSEMBLES)
@pytest.mark.filterwarnings("ignore:.*no better than chance")
def test_accuracy_keeps_up_with_weka_and_scikit_learn(name):
    shortfalls = []
    for dataset, about in oracle("ensembles.json")["datasets"].items():
        X, y = oracle_data(dataset)
        model = clone(ENSEMBLES[name]).set_params(random_state=1, device="cpu")
        predicted = cross_val_predict(model, X, y, cv=PredefinedSplit(about["folds"]))
        shortfalls.append(about["results"][name]["mean"] - np.mean(predicted == y))
    print(name, np.round(shortfalls, 3), np.mean(shortfalls))
    assert np.mean(shortfalls) <= 0.01


def test_staged_probabilities_are_those_of_shorter_runs():
    X, y = random_table(12, 200)
    stages = list(
        gt.AdaBoostClassifier(n_estimators=6, random_state=0).fit(X, y).staged_predict_proba(X)
    )
    for count in (1, 4, 6):
        shorter = gt.AdaBoostClassifier(n_estimators=count, random_state=0).fit(X, y)
        np.testing.assert_array_equal(stages[count - 1], shorter.predict_proba(X))
