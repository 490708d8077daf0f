"""The scikit-learn interface, and what ensembles report."""

import _thread
import pickle
import re
import signal
import threading

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.utils.estimator_checks import check_estimator
from support import arrays_of, assert_same_model, needs_oracles, oracle, random_table

import gputrees as gt
from gputrees import device as devices
from gputrees.growth import engine

ESTIMATORS = [
    getattr(gt, name) for name in gt.__all__ if name.endswith(("Classifier", "Regressor"))
]
# A weight of 2 is not a repeated row where rows are drawn at random, or size limits count rows.
WEIGHTS_ARE_NO_REPEATS = {
    "BaggingClassifier",
    "BaggingRegressor",
    "CARTRegressor",
    "DecisionGraphClassifier",
    "GradientBoostedTreesClassifier",
    "GradientBoostedTreesRegressor",
    "QuantileForestRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
}


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks_pass(kind):
    model = kind()
    if "n_estimators" in model.get_params():
        model.set_params(n_estimators=40 if "early_stopping" in model.get_params() else 8)
    results = check_estimator(model, on_fail=None)
    failures = {
        result["check_name"]: result["exception"]
        for result in results
        if result["status"] == "failed"
    }
    expected = WEIGHTS_ARE_NO_REPEATS & {kind.__name__}
    equivalences = {
        f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")
    }
    assert set(failures) == (equivalences if expected else set()), failures
    assert all("Not equal to tolerance" in str(error) for error in failures.values())


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_help_lists_every_parameter(kind):
    listed = re.findall(r"^(\w+) : .+, default=", kind.__doc__, re.MULTILINE)
    assert sorted(listed) == sorted(kind().get_params(deep=False))


def test_a_search_runs_on_a_raw_frame():
    search = GridSearchCV(
        gt.BaggingClassifier(gt.DecisionTreeClassifier()), {"estimator__max_depth": [1, 6]}, cv=2
    )
    assert search.fit(*random_table(0, 600)).best_params_ == {"estimator__max_depth": 6}


@pytest.mark.parametrize("voting", ["soft", "hard"])
@pytest.mark.parametrize("member", [None, gt.C45Classifier(), KNeighborsClassifier()], ids=repr)
def test_votes_in_and_out_of_bag_are_the_members(member, voting):
    X, y = random_table(1, 200, gaps=0, levels=())
    bag = gt.BaggingClassifier(member, 25, voting=voting, oob_score=True, random_state=0).fit(X, y)
    votes = np.array(
        [
            member.predict_proba(X) if voting == "soft" else np.eye(3)[member.predict(X)]
            for member in bag.estimators_
        ]
    )
    np.testing.assert_allclose(bag.predict_proba(X), votes.mean(axis=0))
    is_out = np.array([~np.isin(np.arange(200), rows) for rows in bag.estimators_samples_])[
        :, :, None
    ]
    expected = (votes * is_out).sum(axis=0) / is_out.sum(axis=0)
    np.testing.assert_allclose(bag.oob_decision_function_, expected)
    assert bag.oob_score_ == pytest.approx(np.mean(expected.argmax(axis=1) == y))


def test_a_member_is_the_tree_of_its_drawn_rows():
    X, y = random_table(2, 200, 0)
    bag = gt.BaggingRegressor(gt.DecisionTreeRegressor(max_depth=4), 3, max_samples=0.5).fit(X, y)
    counts = np.bincount(bag.estimators_samples_[2], minlength=200)
    assert counts.sum() == 100
    alone = gt.DecisionTreeRegressor(max_depth=4).fit(X, y, counts)
    np.testing.assert_array_equal(
        bag.estimators_[2].predict(X)[counts > 0], alone.predict(X)[counts > 0]
    )
    np.testing.assert_array_equal(bag.apply(X)[:, 2], bag.estimators_[2].apply(X))


def test_a_bootstrap_draws_in_proportion_to_weight():
    X, y = random_table(3, 90)
    forest = gt.RandomForestClassifier(200, max_depth=1, random_state=0).fit(
        X, y, np.arange(90) % 3
    )
    drawn = np.bincount(np.concatenate(list(forest.estimators_samples_)) % 3)
    np.testing.assert_allclose(drawn / drawn.sum(), [0, 1 / 3, 2 / 3], atol=0.01)


def test_balanced_subsample_balances_each_tree():
    X, y = random_table(4, 200, 5)
    for tree in (
        gt.RandomForestClassifier(3, class_weight="balanced_subsample").fit(X, y > 0).estimators_
    ):
        assert tree.nodes_["counts"][0] == pytest.approx((100, 100))


@pytest.mark.parametrize(
    "model", [gt.RandomForestClassifier(), gt.BaggingClassifier(gt.C45Classifier())], ids=repr
)
def test_a_warm_start_continues_the_same_ensemble(model):
    X, y = random_table(5, 150)
    whole = clone(model).set_params(n_estimators=30, oob_score=True, random_state=0)
    grown = clone(whole).set_params(n_estimators=20, warm_start=True).fit(X, y)
    assert_same_model(grown.set_params(n_estimators=30).fit(X, y), whole.fit(X, y))
    with pytest.raises(ValueError, match="n_estimators=5 is fewer"):
        grown.set_params(n_estimators=5).fit(X, y)


def test_two_class_nodes_take_at_most_twenty_bytes():
    forest = gt.RandomForestClassifier(10).fit(*random_table(6, 5000, 2))
    assert len(pickle.dumps(forest)) <= 20 * len(arrays_of(forest)["child"])


def test_verbose_shows_progress(capsys):
    gt.RandomForestClassifier(7, verbose=1).fit(*random_table(0, 50))
    assert "7/7" in capsys.readouterr().err


@pytest.fixture
def interruptible():
    """A shell's background jobs start with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_an_interrupt_stops_a_fit_and_keeps_the_old_model(monkeypatch, interruptible):
    X, y = random_table(7, 5000)
    forest, grown, grow_batch = (
        gt.RandomForestClassifier(2, n_jobs=2, device="cpu").fit(X, y),
        [],
        engine.grow_batch,
    )
    before, once = pickle.dumps(forest._fitted), threading.Lock()

    def interrupting(*arguments):
        grown.append(grow_batch(*arguments))
        if once.acquire(blocking=False):
            _thread.interrupt_main()
        return grown[-1]

    monkeypatch.setattr(engine, "grow_batch", interrupting)
    with pytest.raises(KeyboardInterrupt):
        forest.set_params(n_estimators=5000).fit(X, y)
    assert len(grown) < 12 and pickle.dumps(forest._fitted) == before


def test_cuda_never_falls_back_and_auto_warns_once(monkeypatch):
    X, y = random_table(0, 50)
    monkeypatch.setattr(devices, "gpu_problem", lambda _: "it is out of order")
    with pytest.raises(RuntimeError, match=r'out of order, or pass device="cpu"'):
        gt.RandomForestClassifier(device="cuda").fit(X, y)
    monkeypatch.setattr(devices, "repays_gpu", lambda *_: True)
    monkeypatch.setattr(devices.shutil, "which", lambda _: "nvidia-smi")
    with pytest.warns(UserWarning, match="out of order") as caught:
        assert [gt.RandomForestClassifier(2).fit(X, y).device_ for _ in range(2)] == ["cpu"] * 2
    assert len(caught) == 1


def test_a_gpu_that_does_not_exist_is_named(gpu):
    with pytest.raises(RuntimeError, match="GPU 99 does not work"):
        gt.DecisionTreeClassifier(device="cuda:99").fit([[0], [1]], [0, 1])


def test_a_sampler_gives_one_member_for_each_training_set():
    X, y = random_table(8, 90, 0, gaps=0, levels=())
    for member in (None, KNeighborsRegressor()):
        bag = gt.BaggingRegressor(member, sampler=KFold(3), oob_score=True).fit(X, y)
        assert [rows.tolist() for rows in bag.estimators_samples_] == [
            rows.tolist() for rows, _ in KFold(3).split(X)
        ]
        np.testing.assert_allclose(bag.oob_prediction_[:30], bag.estimators_[0].predict(X[:30]))
        np.testing.assert_array_equal(bag.predict(X.iloc[:, ::-1]), bag.predict(X))


@needs_oracles
@pytest.mark.parametrize("example", ["leave_subsets_out", "leave_subsets_out_as_printed"])
def test_the_lectures_committee(example):
    lecture = oracle("worked-examples.json")["ensemble_lecture"]
    points, cases = (
        pd.DataFrame(lecture[example].get("rows", lecture["points"]["rows"])),
        lecture[example]["cases"],
    )
    bag = gt.BaggingClassifier(
        KNeighborsClassifier(1),
        sampler=[np.array(case["kept"]) - 1 for case in cases],
        voting="hard",
    )
    bag.fit(points[["x1", "x2"]].to_numpy(), points["label"])
    point, votes = [lecture["points"]["P"]], lecture[example]["votes"]
    assert [member.predict(point)[0] for member in bag.estimators_] == [
        case["computed"] for case in cases
    ]
    np.testing.assert_allclose(9 * bag.predict_proba(point), [[votes["O"], votes["X"]]])


@pytest.mark.parametrize(
    "model",
    [
        gt.RandomForestRegressor(8),
        gt.RandomForestClassifier(8),
        gt.BaggingClassifier(gt.C45Classifier(), 4),
    ],
    ids=repr,
)
def test_permutation_importance_finds_the_columns_that_matter(model, gpu, forbid_cpu):
    X = random_table(9, 300)[0]
    y = (X["text5"] == "level 1").to_numpy(int)
    model = clone(model).set_params(random_state=0, device="cpu").fit(X, y)
    result = gt.oob_permutation_importance(model, X, y)
    by_name = dict(zip(X.columns, result.importances_mean, strict=True))
    assert by_name.pop("text5") > 0.1 and max(map(abs, by_name.values())) < 0.04
    forbid_cpu()
    np.testing.assert_array_equal(
        gt.oob_permutation_importance(model.set_params(device="cuda"), X, y).importances,
        result.importances,
    )
