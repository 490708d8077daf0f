"""Saved models come back whole, and damaged files never get as far as a kernel."""

import json
import pickle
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
from gputrees.export import archive

RELEASED = Path(__file__).parent / "saved"
WITH_NO_GPU_LIBRARY = """
import pickle, sys
sys.modules["cupy"] = sys.modules["numba_cuda"] = None
import gputrees
for path in sys.argv[1:]:
    model, X, method, expected = pickle.load(open(path, "rb"))
    for own in (model, gputrees.load(path + ".gtrees")):
        assert (getattr(own, method)(X) == expected).all(), path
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


@pytest.mark.parametrize(
    "path", sorted(RELEASED.glob("*/*.gtrees")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_files_of_released_formats_open(path):
    rows = pd.read_parquet(path.parent / "rows.parquet")
    expected = np.load(path.parent / "answers.npz")[path.stem]
    np.testing.assert_array_equal(zoo.answers(gt.load(path), rows), expected)


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "model").write_bytes(b"old")
    with pytest.raises(ValueError, match="KNeighborsClassifier"):
        gt.BaggingClassifier(KNeighborsClassifier(1)).fit([[0], [1]], [0, 1]).save(path)
    monkeypatch.setattr(archive.os, "fsync", fail)
    with pytest.raises(OSError, match="No space"):
        zoo.fitted("tree").save(path)
    assert [own.read_bytes() for own in tmp_path.iterdir()] == [b"old"]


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
        ({"version": 2}, "Upgrade"),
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
        part = bytearray(parts[key := rng.choice([own for own in parts if parts[own]])])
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
