"""A Parquet dataset gives the model of the same rows in memory."""

import os
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier
from support import assert_same_model, big_table

import gputrees as gt
from gputrees.data import stored, stores
from gputrees.kernels.cpu.backend import CpuBackend

pytestmark = pytest.mark.filterwarnings("ignore:.*no out-of-bag prediction")
MODELS = {
    "forest": gt.RandomForestClassifier(20, oob_score=True),
    "oblique": gt.RandomForestRegressor(2, splitter="oblique", max_features=0.5),
    "extra": gt.ExtraTreesRegressor(3),
    "quantile": gt.QuantileForestRegressor(3),
    "boosting": gt.GradientBoostedTreesClassifier(12),
    "adaboost": gt.AdaBoostRegressor(n_estimators=3),
    "bagged": gt.BaggingClassifier(gt.CARTClassifier(), 3, oob_score=True),
    "tree": gt.DecisionTreeRegressor(),
    "c45": gt.C45Classifier(),
    "chaid": gt.CHAIDClassifier(),
    "graph": gt.DecisionGraphClassifier(),
}


def write(folder, frame, edges=(0, 1, 1, 250, None)):
    table = pa.Table.from_pandas(frame, preserve_index=False)
    for number, (first, end) in enumerate(pairwise(edges)):
        pq.write_table(table[first:end], folder / f"{number}.parquet", row_group_size=100)
    return ds.dataset(folder)


@pytest.fixture
def dataset(tmp_path, monkeypatch):
    monkeypatch.setattr(stored, "READ_CELLS", 1500)
    return write(tmp_path, big_table())


@pytest.mark.parametrize("name", MODELS)
def test_a_dataset_gives_the_model_of_its_table(name, dataset):
    table = dataset.to_table()
    X = table.drop_columns(["y", "w"])
    model = clone(MODELS[name]).set_params(random_state=0)
    expected = clone(model).fit(X, table["y"], table["w"])
    assert model.fit(dataset, "y", sample_weight="w").digest() == expected.digest()
    assert_same_model(model, expected)
    for method in {"predict", "predict_proba", "apply"} & set(dir(model)):
        np.testing.assert_array_equal(getattr(model, method)(dataset), getattr(model, method)(X))
    assert model.score(dataset, "y") == model.score(X, table["y"])


def test_a_dataset_teaches_the_same_sums(dataset, monkeypatch):
    monkeypatch.setattr("gputrees.data.sums.MIN_TAUGHT_ROWS", 100)
    test_a_dataset_gives_the_model_of_its_table("oblique", dataset)


@pytest.mark.parametrize("name", ["forest", "boosting", "chaid"])
def test_a_binned_model_never_holds_the_table(name, dataset, monkeypatch):
    widths, read = [], stores.DatasetStore.read
    monkeypatch.setattr(stored.StoredRows, "toarray", None)
    monkeypatch.setattr(
        stores.DatasetStore,
        "read",
        lambda self, names: widths.append(len(names)) or read(self, names),
    )
    clone(MODELS[name]).fit(dataset, "y", "w").predict(dataset)
    assert max(widths) == 2


@pytest.mark.parametrize("name", ["forest", "oblique", "boosting"])
@pytest.mark.parametrize("is_stored", [True, False])
def test_a_gpu_gets_batches(name, is_stored, dataset, gpu, monkeypatch):
    model = clone(MODELS[name]).set_params(n_estimators=2, max_depth=3, random_state=0)
    table = dataset.to_table()
    given = (
        (dataset, "y", "w")
        if is_stored
        else (table.drop_columns(["y", "w"]), table["y"], table["w"])
    )
    expected = clone(model).set_params(device="cpu").fit(*given)
    monkeypatch.setattr("gputrees.kernels.cuda.backend.CudaBackend.room", lambda _: 100_000)
    assert_same_model(model.set_params(device="cuda").fit(*given), expected)


def test_codes_that_do_not_fit_go_to_the_cpu_or_are_named(gpu, monkeypatch):
    monkeypatch.setattr("gputrees.kernels.cuda.backend.CudaBackend.room", lambda _: 1000)
    monkeypatch.setattr(gt.device, "repays_gpu", lambda *_: True)
    X, y = np.eye(200), np.arange(200) % 2
    assert gt.RandomForestClassifier(2).fit(X, y).device_ == CpuBackend.name
    with pytest.raises(MemoryError, match=r"200 rows and 200 columns need 0.1 MiB"):
        gt.RandomForestClassifier(2, device="cuda").fit(X, y)


def test_a_folders_names_are_a_column(tmp_path):
    big_table().assign(part=np.arange(600) % 3).to_parquet(
        tmp_path, partition_cols=["part", "text2"]
    )
    dataset = ds.dataset(tmp_path, partitioning="hive")
    forest = gt.RandomForestClassifier(3).fit(dataset, "y")
    np.testing.assert_array_equal(forest.apply(dataset), forest.apply(dataset.to_table()))


def test_filters_offsets_groups_and_other_libraries(dataset):
    chosen = dataset.filter(ds.field("w") > 0)
    table = chosen.to_table()
    model = gt.GradientBoostedTreesRegressor(5, random_state=0)
    X = table.drop_columns(["y", "w", "name"])
    expected = clone(model).fit(X, table["y"], offset=table["w"], groups=table["name"])
    assert model.fit(chosen, "y", offset="w", groups="name").digest() == expected.digest()
    np.testing.assert_array_equal(
        model.predict(chosen, offset="w"), model.predict(X, offset=table["w"])
    )
    numbers = ds.dataset(table.select(["normal", "y"]))
    bagged = gt.BaggingClassifier(DecisionTreeClassifier(), 2).fit(numbers, "y")
    assert len(bagged.predict(numbers)) == len(table)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.drop(columns="few"), r"has the column 'few', and .*9.parquet has not"),
        (lambda frame: frame.assign(more=1), r"9.parquet has the column 'more'"),
        (lambda frame: frame.assign(few="a"), r"'few' is .*string in .*9.parquet"),
        (lambda frame: frame.assign(y=0.5), r"'y' is double in .*9.parquet"),
        (lambda frame: frame.assign(few=np.inf), r"'few' has an infinite value in row 600"),
    ],
)
def test_files_that_disagree_are_named(change, message, dataset, tmp_path):
    change(big_table()).to_parquet(tmp_path / "9.parquet")
    with pytest.raises(ValueError, match=message):
        gt.RandomForestClassifier(2).fit(ds.dataset(tmp_path), "y")


def test_damaged_and_changed_files_are_named(dataset, tmp_path, monkeypatch):
    forest, file = gt.RandomForestClassifier(2), tmp_path / "3.parquet"
    with pytest.raises(ValueError, match="y='Y' is not a column"):
        forest.fit(dataset, "Y")
    learn = stored.learn_feature
    with monkeypatch.context() as patch:
        patch.setattr(stored, "learn_feature", lambda *a: os.utime(file, (1, 1)) or learn(*a))
        with pytest.raises(ValueError, match=r"3\.parquet changed"):
            forest.fit(dataset, "y")
    file.write_bytes(file.read_bytes()[:-20])
    with pytest.raises(ValueError, match=r"3\.parquet cannot be read"):
        forest.fit(ds.dataset(tmp_path), "y")


def test_the_command_line_reads_and_writes_parquet(run, tmp_path):
    (tmp_path / "rows").mkdir()
    frame = big_table()
    write(tmp_path / "rows", frame)
    assert run("fit rows --target y --weight w --drop name --set n_estimators=3")[0] == 0
    X = frame.drop(columns=["y", "w", "name"])
    expected = gt.RandomForestClassifier(3, random_state=0).fit(X, frame["y"], frame["w"])
    assert expected.digest() in run("show model.gtrees --max-depth 0")[1]
    assert run("predict model.gtrees rows --proba --keep name -o out.parquet")[0] == 0
    written = pd.read_parquet(tmp_path / "out.parquet")
    assert list(written) == ["name", "p(0)", "p(1)", "p(2)", "prediction"]
    np.testing.assert_array_equal(written["prediction"], expected.predict(X))
