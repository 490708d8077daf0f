"""Saved models come back whole, and damaged files never get as far as a kernel."""

import datetime
import json
import pickle
import pickletools
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import zoo
from sklearn.neighbors import KNeighborsClassifier
from support import assert_same_model

import gputrees as gt
from gputrees.storage import archive

RELEASED = Path(__file__).parent / "saved"
FILES = sorted(RELEASED.glob("*/*.gtrees"))
WITH_NO_GPU_LIBRARY = """
import pickle, sys
sys.modules["cupy"] = sys.modules["numba_cuda"] = None
import gputrees
for path in sys.argv[1:]:
    model, X, method, expected = pickle.load(open(path, "rb"))
    for copy in (model, gputrees.load(path + ".gtrees")):
        assert (getattr(copy, method)(X) == expected).all(), path
"""


@pytest.mark.parametrize("name", zoo.MODELS)
def test_a_saved_model_comes_back_whole(name, tmp_path):
    model = zoo.fitted(name)
    model.save(tmp_path / "model")
    loaded = gt.load(tmp_path / "model")
    assert_same_model(model, loaded)
    assert (repr(loaded), vars(loaded).keys()) == (repr(model), vars(model).keys())
    assert gt.export_text(loaded) == gt.export_text(model)
    np.testing.assert_equal(
        list(getattr(loaded, "estimators_samples_", [])),
        list(getattr(model, "estimators_samples_", [])),
    )


def test_models_predict_alike_in_a_process_with_no_gpu_library(device, tmp_path):
    models = [zoo.fitted(name) for name in zoo.MODELS if device == "cpu"]
    models.append(gt.RandomForestClassifier(2, max_depth=4, device=device).fit(*zoo.table(True)))
    paths = [tmp_path / str(number) for number in range(len(models))]
    for model, path in zip(models, paths, strict=True):
        X, method = zoo.probes(model), "predict_proba" if hasattr(model, "classes_") else "predict"
        path.write_bytes(pickle.dumps((model, X, method, zoo.answers(model, X))))
        model.save(f"{path}.gtrees")
    result = subprocess.run(
        [sys.executable, "-c", WITH_NO_GPU_LIBRARY, *paths],
        cwd=RELEASED.parents[1],
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr


def name_of(path):
    return f"{path.parent.name}/{path.stem}"


@pytest.mark.parametrize("path", FILES, ids=name_of)
def test_files_of_released_formats_open(path):
    rows = pd.read_parquet(path.parent / "rows.parquet")
    expected = np.load(path.parent / "answers.npz")[path.stem]
    np.testing.assert_array_equal(zoo.answers(gt.load(path), rows), expected)


@pytest.mark.parametrize("path", FILES, ids=name_of)
def test_pickles_of_released_formats_open_whole(path, tmp_path):
    folder, name = path.parent, path.stem
    rows, expected = pd.read_parquet(folder / "rows.parquet"), np.load(folder / "answers.npz")[name]
    old, from_file = (
        pickle.loads((folder / f"{name}.pickle").read_bytes()),
        gt.load(folder / f"{name}.gtrees"),
    )
    old.save(tmp_path / "model")
    for model in (old, pickle.loads(pickle.dumps(old)), gt.load(tmp_path / "model")):
        np.testing.assert_array_equal(zoo.answers(model, rows), expected)
        assert_same_model(model, from_file)
        assert (repr(model), vars(model).keys()) == (repr(from_file), vars(from_file).keys())
        np.testing.assert_equal(
            list(getattr(model, "estimators_samples_", [])),
            list(getattr(from_file, "estimators_samples_", [])),
        )


def test_a_first_release_model_skips_the_checks_that_it_lacks_facts_for():
    model, expected = pickle.loads((RELEASED / "1" / "kinds.pickle").read_bytes())
    i = np.arange(60)
    X = pd.DataFrame(
        {
            "wait": pd.Series([datetime.timedelta(minutes=int(v % 4)) for v in i], dtype=object),
            "clock": [datetime.time(int(v % 3)) for v in i],
            "month": pd.period_range("2024-01", periods=5, freq="M")[i % 5],
            "account": 9_100_000_000_000_000_001 + 4096 * (i % 7),
            "stay": pd.to_timedelta(i % 11, "h"),
        }
    )
    np.testing.assert_array_equal(model.predict(X), expected)
    np.testing.assert_array_equal(model.predict(X.assign(stay=i % 11 * 3.6e9)), expected)
    assert gt.oob_permutation_importance(model, X, expected).importances_mean.argmax() == 3


def test_other_libraries_members_are_pickled_whole():
    model, expected = pickle.loads((RELEASED / "1" / "foreign.pickle").read_bytes())
    for copy in (model, pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict_proba(np.zeros((40, 2))), expected)


class Subclass(gt.RandomForestClassifier):
    pass


def test_a_pickle_names_no_internal_class_and_keeps_the_rest():
    model = Subclass(9, oob_score=np.array_equal).fit(np.arange(9.0)[:, None], np.arange(9) % 2)
    model.note = "mine"
    pickled = pickle.dumps(model)
    words = {word for _, word, _ in pickletools.genops(pickled) if isinstance(word, str)}
    assert {word for word in words if word.startswith("gputrees")} == {"gputrees"}
    copy = pickle.loads(pickled)
    assert (type(copy), copy.note, copy.oob_score) == (Subclass, "mine", np.array_equal)
    assert_same_model(copy, model)


def test_an_empty_array_cannot_declare_a_long_table(tmp_path):
    def add_table(parts):
        document = json.loads(parts["model.json"])
        document["attributes"]["cp_table_"] = {"table": {"cp": {"array": len(document["arrays"])}}}
        parts[str(len(document["arrays"]))] = b""
        document["arrays"].append({"dtype": "<f8", "shape": [10**10, 0]})
        parts["model.json"] = json.dumps(document)

    zoo.fitted("tree").save(tmp_path / "model")
    with pytest.raises(ValueError, match="declared size"):
        gt.load(rewritten(tmp_path / "model", add_table))


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "model").write_bytes(b"old")
    with pytest.raises(ValueError, match="KNeighborsClassifier"):
        gt.BaggingClassifier(KNeighborsClassifier(1)).fit([[0], [1]], [0, 1]).save(path)
    monkeypatch.setattr(archive.os, "fsync", fail)
    with pytest.raises(OSError, match="No space"):
        zoo.fitted("tree").save(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def rewritten(path, change):
    """The file with one part changed and its checksums right, as only malice or a bug makes it."""
    with zipfile.ZipFile(path) as old:
        parts = {name: old.read(name) for name in old.namelist()}
    change(parts)
    with zipfile.ZipFile(path.with_name("changed"), "w") as new:
        for name, contents in parts.items():
            new.writestr(name, contents)
    return path.with_name("changed")


def test_foreign_newer_and_oversized_files_are_named(tmp_path):
    zoo.fitted("tree").save(path := tmp_path / "model")
    huge = [{"dtype": "<f8", "shape": [10**15]}]
    for edit, message in (
        ({"version": 99}, "Upgrade"),
        ({"format": "x"}, "another program"),
        ({"arrays": huge}, "declared size"),
    ):
        changed = rewritten(
            path,
            lambda parts, edit=edit: parts.update(
                {"model.json": json.dumps(json.loads(parts["model.json"]) | edit)}
            ),
        )
        with pytest.raises(ValueError, match=f"changed.*{message}"):
            gt.load(changed)
    path.write_bytes(pickle.dumps(zoo.fitted("tree")))
    with pytest.raises(ValueError, match="model is not a gputrees model file"):
        gt.load(path)


@pytest.mark.parametrize("name", ["cart", "c45", "chaid", "forest", "adaboost_regressor"])
def test_cut_and_corrupted_files_give_clear_errors(name, tmp_path):
    model, rng, path, damaged = (
        zoo.fitted(name),
        np.random.default_rng(0),
        tmp_path / "model",
        tmp_path / "damaged",
    )
    model.save(path)
    whole, X = path.read_bytes(), zoo.probes(model)[::8]

    def overwrite_a_number(parts):
        part = bytearray(parts[key := rng.choice([name for name in parts if parts[name]])])
        part[rng.integers(len(part))] = rng.choice([0, 1, 2, 48, 57, 127, 255])
        parts[key] = bytes(part)

    for _ in range(60):
        flipped, place = bytearray(whole), rng.integers(len(whole))
        flipped[place] ^= 1 << rng.integers(8)
        for contents in (whole[:place], flipped):
            damaged.write_bytes(contents)
            try:
                assert_same_model(gt.load(damaged), model)
            except ValueError as error:
                assert str(damaged) in str(error)
    for _ in range(150):
        try:
            loaded = gt.load(rewritten(path, overwrite_a_number))
            assert len(loaded.predict(X)) == len(X) and gt.export_text(loaded)
        except ValueError as error:
            assert "changed" in str(error) or "column" in str(error).lower()
