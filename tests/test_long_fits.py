"""Checkpoints, merging, digests, and a device that the environment overrules."""

import pickle
import subprocess
import sys
import time

import numpy as np
import pytest
from sklearn.base import clone
from support import assert_same_model, random_table

import gputrees as gt
from gputrees.storage.checkpoints import Checkpoint

Boosting = gt.GradientBoostedTreesClassifier
RESUMED = {
    "forest": gt.RandomForestClassifier(40, oob_score=True),
    "oblique": gt.RandomForestRegressor(8, splitter="oblique"),
    "bagged": gt.BaggingClassifier(gt.C45Classifier(), 8),
    "adaboost": gt.AdaBoostClassifier(n_estimators=6),
    "boosting": Boosting(45, n_iter_no_change=25),
    "held out": Boosting(45, warm_start=True, scoring="accuracy"),
    "median": gt.GradientBoostedTreesRegressor(45, loss="absolute_error", early_stopping=False),
}


def interrupt_after(n_steps, monkeypatch):
    reach, steps = Checkpoint.reach, []

    def interrupted(self, describe):
        reach(self, describe)
        steps.append(1)
        if len(steps) % n_steps == 0:
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "reach", interrupted)


def fit_in_pieces(model, X, y, path):
    for n_breaks in range(50):
        try:
            return clone(model).fit(X, y, checkpoint=path), n_breaks
        except KeyboardInterrupt:
            pass


@pytest.mark.parametrize("name", RESUMED)
def test_an_interrupted_fit_resumes_to_the_same_model(name, tmp_path, monkeypatch):
    X, y = random_table(0, 400)
    model = clone(RESUMED[name]).set_params(random_state=0, n_jobs=1)
    interrupt_after(2, monkeypatch)
    resumed, n_breaks = fit_in_pieces(model, X, y, tmp_path / "kept")
    assert n_breaks >= 2 and resumed.digest() == model.fit(X, y).digest()
    assert_same_model(resumed, model)
    np.testing.assert_array_equal(*(getattr(m, "validation_score_", 0) for m in (model, resumed)))


def test_boosting_resumes_on_a_gpu(gpu, tmp_path, monkeypatch):
    X, y = random_table(0, 200, 2)
    model = Boosting(12, max_depth=2, early_stopping=False, random_state=0, device="cuda")
    interrupt_after(1, monkeypatch)
    resumed, _ = fit_in_pieces(model, X, y, tmp_path / "kept")
    assert resumed.digest() == model.set_params(device="cpu").fit(X, y).digest()


def test_a_killed_fit_resumes(tmp_path):
    X, y = random_table(0, 400)
    (tmp_path / "rows").write_bytes(pickle.dumps((X, y)))
    program = """
import os, pickle, gputrees as gt
from gputrees.storage import checkpoints
checkpoints.SECONDS_BETWEEN = 0
reach = checkpoints.Checkpoint.reach
checkpoints.Checkpoint.reach = lambda *given: reach(*given) or os.kill(os.getpid(), 9)
gt.RandomForestClassifier(40).fit(*pickle.load(open("rows", "rb")), checkpoint="kept")
"""
    gt.RandomForestClassifier(1).fit(X, y)
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path).returncode == -9
    resumed = gt.RandomForestClassifier(40).fit(X, y, checkpoint=tmp_path / "kept")
    unbroken = gt.RandomForestClassifier(40, random_state=resumed._bags[0].sampling.seed)
    assert resumed.digest() == unbroken.fit(X, y).digest()


def test_another_fits_checkpoint_is_refused_and_left_alone(tmp_path):
    X, y = random_table(0)
    path, other = tmp_path / "kept", tmp_path / "model"
    forest = gt.RandomForestClassifier(3, random_state=0).fit(X, y, checkpoint=path)
    forest.save(other)
    before = path.read_bytes(), other.read_bytes()
    changed = X.copy()
    changed.iloc[-2, 0] = 7.0
    for model, table, file, message in (
        (forest, changed, path, "other rows"),
        (clone(forest).set_params(max_depth=2), X, path, "other max_depth"),
        (clone(forest).set_params(random_state=1), X, path, "other random_state"),
        (forest, X, other, "not a checkpoint"),
    ):
        with pytest.raises(ValueError, match=message):
            model.fit(table, y, checkpoint=file)
    assert before == (path.read_bytes(), other.read_bytes())


@pytest.mark.parametrize(
    "model",
    [
        gt.RandomForestRegressor(),
        gt.RandomForestRegressor(splitter="oblique"),
        gt.QuantileForestRegressor(),
        gt.BaggingRegressor(gt.CARTRegressor(), max_features=0.5),
    ],
    ids=repr,
)
def test_merged_parts_keep_their_members_and_bags(model, tmp_path):
    X, y = random_table(1, 200, 0)
    parts = [clone(model).set_params(n_estimators=n, random_state=n).fit(X, y) for n in (3, 4, 5)]
    gt.merge([parts[0], gt.merge(parts[1:])]).save(tmp_path / "model")
    merged = gt.load(tmp_path / "model")
    members = np.hstack([part.predict_members(X) for part in parts])
    np.testing.assert_array_equal(merged.predict_members(X), members)
    bags = [rows for part in parts for rows in part.estimators_samples_]
    np.testing.assert_array_equal(list(merged.estimators_samples_), bags)
    is_out = np.array([np.bincount(rows, minlength=200) == 0 for rows in bags]).T
    rows = is_out.any(axis=1)
    misses = (members * is_out).sum(1)[rows] / is_out.sum(1)[rows] - y[rows]
    assert gt.oob_curve(merged, X, y).scores[-1] == pytest.approx(
        1 - np.mean(misses**2) / y[rows].var()
    )
    if isinstance(model, gt.QuantileForestRegressor):
        whole = merged.predict(X, [0.1, 0.9])
        assert np.mean((whole[:, 0] <= y) & (y <= whole[:, 1])) > 0.8
    with pytest.raises(ValueError, match="same seed"):
        gt.merge([merged, parts[2]])


def test_unlike_parts_are_refused():
    X, y = random_table(1, 200)
    first = gt.RandomForestClassifier(2, random_state=0).fit(X, y)
    for other, message in (
        (gt.RandomForestClassifier(2, max_depth=3).fit(X, y), "max_depth"),
        (gt.RandomForestClassifier(2).fit(X[::-1], y[::-1]), "rows"),
        (gt.RandomForestClassifier(2).fit(X, y, np.arange(200)), "weights"),
        (gt.ExtraTreesClassifier(2).fit(X, y), "estimator class"),
        (Boosting(2).fit(X, y), "forests"),
    ):
        with pytest.raises(ValueError, match=message):
            gt.merge([first, other])


def test_a_model_has_one_digest_and_one_file(tmp_path, monkeypatch):
    X, y = random_table(2)
    model = gt.RandomForestClassifier(3, random_state=0).fit(X, y)
    model.save(tmp_path / "a")
    monkeypatch.setattr(time, "time", lambda: 1e9)
    gt.load(tmp_path / "a").save(tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert gt.load(tmp_path / "b").digest() == model.digest()
    others = model.truncate(2), clone(model).fit(X, y + 1), clone(model).fit(X.add_prefix("_"), y)
    assert len({other.digest() for other in (model, *others)}) == 4


def test_the_environment_overrules_the_device(monkeypatch):
    X, y = random_table(2)
    monkeypatch.setenv("GPUTREES_DEVICE", "cpu")
    assert gt.RandomForestClassifier(2, device="cuda:7").fit(X, y).device_ == "cpu"
    monkeypatch.setenv("GPUTREES_DEVICE", "gpu")
    with pytest.raises(ValueError, match="GPUTREES_DEVICE"):
        gt.RandomForestClassifier(2).fit(X, y)
