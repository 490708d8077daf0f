"""Memory and output grow with the job, and the surroundings may fail."""

import os
import subprocess
import sys
import threading
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pytest
from numba.core import event
from sklearn.base import clone
from support import assert_same_model, search_by

import gputrees as gt
from gputrees.kernels.cpu import growth
from gputrees.kernels.prediction.exponentials import exponentiate
from gputrees.kernels.runtime import cpu_compiler as compiler

RNG = np.random.default_rng(0)


def peak_megabytes(call):
    call()  # compiles
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def test_labels_of_many_classes_need_no_table_of_all_votes():
    X = RNG.normal(size=(4000, 2))
    model = gt.RandomForestClassifier(1, max_depth=2, n_jobs=1).fit(X, np.arange(4000) % 2000)
    assert peak_megabytes(lambda: model.predict(np.tile(X, (5, 1)))) < 100
    np.testing.assert_array_equal(model.predict(X), model.predict_proba(X).argmax(axis=1))


def test_importances_of_many_classes_need_no_table_of_all_votes():
    X, y = RNG.normal(size=(3000, 2)), np.arange(3000) % 300
    model = gt.RandomForestClassifier(100, max_depth=1, max_bins=4, n_jobs=1).fit(X, y)
    assert peak_megabytes(lambda: gt.oob_permutation_importance(model, X, y)) < 60


def test_shap_memory_follows_the_nodes_and_not_the_classes():
    def megabytes_a_class(n_classes):
        model = gt.GradientBoostedTreesClassifier(2, early_stopping=False, n_jobs=1)
        model.fit(X, X.sum(axis=1).argsort().argsort() * n_classes // len(X))
        return peak_megabytes(lambda: gt.shap_values(model, X[:1])) / n_classes

    X = RNG.normal(size=(3000, 4))
    assert megabytes_a_class(200) < 2 * megabytes_a_class(20)


def test_bare_training_sets_need_no_list_of_the_rows_left_out():
    X, sets = RNG.normal(size=(40_000, 2)), np.split(RNG.permutation(40_000), 200)
    bare, paired = (
        peak_megabytes(lambda s=s: gt.BaggingRegressor(sampler=s, n_jobs=1).fit(X, X[:, 0]))
        for s in (sets, [(rows, rows[:0]) for rows in sets])
    )
    assert bare < 1.2 * paired


def test_loading_takes_less_than_twice_the_model(tmp_path):
    X = RNG.normal(size=(3000, 3))
    gt.RandomForestClassifier(600).fit(X, RNG.random(3000) < 0.5).save(tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as archive:
        size = sum(entry.file_size for entry in archive.infolist())
    assert peak_megabytes(lambda: gt.load(tmp_path / "model")) < 2 * size / 1e6


def test_an_exact_stump_of_many_classes_needs_no_whole_table():
    X, model = RNG.normal(size=(20_000, 1)), gt.DecisionTreeClassifier(max_depth=1, n_jobs=1)
    assert peak_megabytes(lambda: model.fit(X, np.arange(20_000) % 1000)) < 40


@pytest.mark.parametrize(("n_jobs", "leaf"), [(1, 1), (1, 30), (2, 1)])
def test_windows_of_a_table_give_the_whole_tables_tree(n_jobs, leaf, monkeypatch):
    X = np.where(RNG.random((45_000, 5)) < 0.1, np.nan, RNG.normal(size=(45_000, 5)).round(4))
    y = (np.nan_to_num(X[:, :2]).sum(axis=1) * 9).astype(int) % 40
    model = gt.DecisionTreeClassifier(max_depth=3, min_samples_leaf=leaf, n_jobs=n_jobs)
    in_windows = clone(model).fit(X, y)
    search_by("sorted nodes", monkeypatch)
    monkeypatch.setattr(growth, "FEW_COLUMNS", 50)  # so that histograms are whole
    assert_same_model(in_windows, model.fit(X, y))


def to_sql(model):
    return gt.export_sql(model, dialect="sqlite")


def levels_table(n_levels):
    rng = np.random.default_rng(0)
    code = rng.integers(0, n_levels, 10 * n_levels)
    X = pd.DataFrame({"c": [f"L{level:04}" for level in code], "x": rng.normal(size=len(code))})
    return X, rng.normal(size=n_levels)[code] + X["x"] > 0


@pytest.mark.parametrize(
    ("model", "export"),
    [
        (gt.C45Classifier(pruning=None), to_sql),
        (gt.RandomForestClassifier(3, random_state=0), to_sql),
        (gt.RandomForestClassifier(3, random_state=0), gt.export_text),
    ],
)
def test_exports_grow_with_the_levels(model, export):
    small, big = (len(export(model.fit(*levels_table(count)))) for count in (100, 1000))
    assert big < 20 * small


def test_too_many_levels_are_refused_before_they_are_listed():
    X, y = np.arange(2**24 + 1, dtype=np.int32)[:, None], np.zeros(2**24 + 1, bool)
    with pytest.raises(ValueError, match="16,777,217 levels in column 'x0', over the limit"):
        gt.DecisionTreeRegressor(categorical_features=[0]).fit(X, y * 1.0)


@pytest.fixture
def run_afresh(tmp_path, monkeypatch):
    """Run a small kernel as a new process would, with its cache in `tmp_path`."""
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))

    def run():
        monkeypatch.delitem(compiler.COMPILER._entries, exponentiate, raising=False)
        values = np.zeros(2)
        compiler.looped(exponentiate)(0, 2, (values,))
        return values.tolist()

    return run


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:20], lambda data: data[:4096] + bytes(512) + data[4608:]],
    ids=["cut short", "zeroed block"],
)
def test_a_damaged_cache_costs_only_a_compile(damage, run_afresh, tmp_path):
    run_afresh()
    (path,) = tmp_path.glob("*/exponentiate*")
    path.write_bytes(damaged := damage(path.read_bytes()))
    assert run_afresh() == [1, 1] and path.read_bytes() != damaged


def refuse_writing(monkeypatch):
    def fail(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("pathlib.Path.write_bytes", fail)
    monkeypatch.setattr("pathlib.Path.mkdir", fail)


def test_a_full_disk_costs_only_a_compile(run_afresh, monkeypatch):
    refuse_writing(monkeypatch)
    assert run_afresh() == [1, 1]


def test_a_cache_that_cannot_be_written_is_read(run_afresh, monkeypatch):
    run_afresh()
    refuse_writing(monkeypatch)
    with event.install_recorder("numba:compile") as compiles:
        assert run_afresh() == [1, 1]
    assert not compiles.buffer


def test_a_gpu_kernel_comes_from_the_cache(gpu, tmp_path, monkeypatch):
    from gputrees.kernels.runtime import cuda_compiler

    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(cuda_compiler, "loaded", cuda_compiler.loaded.__wrapped__)
    for n_hits in (0, 1):
        monkeypatch.delitem(cuda_compiler.COMPILER._entries, exponentiate, raising=False)
        values = gpu.zeros(2)
        cuda_compiler.launch(exponentiate, 2, (values,))
        (jitted,) = cuda_compiler.COMPILER._entries[exponentiate].values()
        assert values.get().tolist() == [1, 1] and jitted._cache_hits.total() == n_hits


def test_the_main_thread_only_waits_for_a_lone_tree(monkeypatch):
    threads, compiled = {}, compiler.compiled

    def watched(function):
        def call(*arguments):
            threads[function.__name__] = threading.current_thread()
            return compiled(function)(*arguments)

        return call

    monkeypatch.setattr(compiler, "compiled", watched)
    gt.DecisionTreeRegressor(n_jobs=1).fit(RNG.normal(size=(2000, 1)), RNG.normal(size=2000))
    assert threads["take_steps"] is not threading.main_thread()


WHERE_THREADS_FAIL = """
import threading, numpy as np, gputrees as gt
X = np.random.default_rng(0).normal(size=(40_000, 5))
def answers(n_jobs):
    models = gt.GradientBoostedTreesRegressor(2), gt.RandomForestRegressor(2, max_depth=3)
    models = [model.set_params(n_jobs=n_jobs, random_state=0) for model in models]
    return [model.fit(X, X[:, 0]).predict(X).tolist() for model in models]
def serve():
    threading.main_thread().join()
    print(answers(2) == answers(1))
"""


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("from gevent import monkey; monkey.patch_all()", "print(answers(2) == answers(1))"),
        ("", "threading.Thread(target=serve).start()"),
    ],
    ids=["gevent", "after the main thread"],
)
def test_work_goes_on_where_threads_cannot(before, after):
    pytest.importorskip("gevent")
    program = before + WHERE_THREADS_FAIL + after
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=300)
    assert done.stdout.strip() == b"True", done.stderr


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_written_to(tmp_path):
    model = gt.DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    os.mkfifo(tmp_path / "pipe")
    saver = threading.Thread(target=model.save, args=[tmp_path / "pipe"])
    saver.start()
    (tmp_path / "model").write_bytes((tmp_path / "pipe").read_bytes())
    saver.join()
    assert (tmp_path / "pipe").is_fifo()
    assert_same_model(gt.load(tmp_path / "model"), model)
