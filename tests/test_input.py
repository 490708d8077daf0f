"""Histograms as they come, and clear refusals of bad ones."""

import datetime
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support import assert_same_model, random_table

import gputrees as gt
from gputrees.data import columns

pl = pytest.importorskip("polars")

N = 60
GAP = np.arange(N) % 7 == 3
COLUMNS = {
    "number": [float(i % 13) for i in range(N)],
    "whole": [i % 5 for i in range(N)],
    "flag": [i % 3 == 0 for i in range(N)],
    "text": ["bca"[i % 11 % 3] for i in range(N)],
    "moment": [datetime.datetime(2024, 1, 1 + i % 17, 12) for i in range(N)],
    "day": [datetime.date(2024, 2, 1 + i % 9) for i in range(N)],
}
COLUMNS = {
    name: [
        None if gap else value for value, gap in zip(values, np.roll(GAP, len(name)), strict=True)
    ]
    for name, values in COLUMNS.items()
}
Y = np.random.default_rng(0).integers(0, 3, N)


def forest():
    return gt.RandomForestClassifier(5, random_state=0)


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame(COLUMNS).convert_dtypes(),
        pd.DataFrame(COLUMNS).convert_dtypes(dtype_backend="pyarrow"),
        pd.DataFrame(COLUMNS, dtype=object, index=range(N, 0, -1)),
        pd.DataFrame(COLUMNS).astype({"text": "category", "number": "float32"}),
        pd.DataFrame(COLUMNS).assign(
            moment=lambda frame: frame["moment"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
        ),
        pl.DataFrame(COLUMNS),
        pl.DataFrame(COLUMNS).cast({"text": pl.Categorical, "whole": pl.UInt8}),
        [list(row) for row in zip(*COLUMNS.values(), strict=True)],
    ],
    ids=["nullable", "arrow", "objects", "category", "zoned", "polars", "polars category", "lists"],
)
def test_every_container_gives_the_same_model(table):
    plain, model = forest().fit(pd.DataFrame(COLUMNS), Y), forest().fit(table, pl.Series(Y))
    assert_same_model(plain, model)
    expected = plain.predict_proba(pd.DataFrame(COLUMNS))
    np.testing.assert_array_equal(model.predict_proba(table), expected)
    if model._fitted.schema.features[list(COLUMNS).index("moment")].measure == "dates":
        np.testing.assert_array_equal(plain.predict_proba(table), expected)
        np.testing.assert_array_equal(model.predict_proba(pd.DataFrame(COLUMNS)), expected)


def test_frames_are_matched_by_name():
    X, y = random_table(0)
    model = forest().fit(X, y)
    np.testing.assert_array_equal(
        model.predict(X.iloc[:, ::-1].assign(extra=np.inf)), model.predict(X)
    )
    with pytest.raises(ValueError, match=r"lacks .*'normal'.*Did you mean 'Normal'"):
        model.predict(X.rename(columns={"normal": "Normal"}))
    with pytest.raises(ValueError, match="'few' held numbers in training"):
        model.predict(X.assign(few="many"))
    with pytest.raises(ValueError, match="'text5' had levels like"):
        model.predict(X.assign(text5=3))
    assert model.predict(X[:0]).shape == (0,)


def test_ordered_categories_are_cut_in_their_declared_order():
    grades = ["low", "middle", "high"]
    for X in (
        pd.DataFrame({"x": pd.Categorical(grades * 5, grades, ordered=True)}),
        pl.DataFrame({"x": grades * 5}, {"x": pl.Enum(grades)}),
    ):
        assert gt.DecisionTreeClassifier().fit(X, [0, 1, 0] * 5).get_depth() == 2
        assert (
            gt.DecisionTreeClassifier(categorical_features=None)
            .fit(X, [0, 0, 1] * 5)
            .nodes_["condition"][2]
            == "x = high"
        )


@pytest.mark.parametrize("chosen", [["code"], [0], [True]])
def test_categorical_features_turns_numbers_into_levels(chosen):
    tree = gt.DecisionTreeClassifier(categorical_features=chosen).fit(
        pd.DataFrame({"code": [1, 2, 3] * 5}), [0, 1, 0] * 5
    )
    assert tree.nodes_["condition"].tolist() == ["root", "code = 2", "code in {1, 3} or missing"]


def test_a_categorical_target_sets_the_order_of_ties():
    tree = gt.DecisionTreeClassifier().fit(
        [[0], [0]], pd.Series(["a", "z"], dtype=pd.CategoricalDtype(["q", "z", "a"]))
    )
    assert (tree.classes_.tolist(), tree.predict([[0]]).tolist()) == (["a", "z"], ["z"])


X4, Y4 = np.arange(8.0).reshape(4, 2), [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X4[:0], []), r"0 sample\(s\)"),
        ((X4, Y4[:3]), "inconsistent numbers of samples: 4 and 3"),
        (
            (pd.DataFrame({"a": 1, "b": [0, 1, -np.inf, 3]}), Y4),
            "Column 'b' has an infinite value in row 2",
        ),
        ((X4, ["a", None, "b", "a"]), "missing label .* row 1"),
        ((X4, pd.Series([1, 2, pd.NA, 1], dtype="Int64")), "missing label .* row 2"),
        ((X4, [0, 1, 0, np.nan]), "missing label .* row 3"),
        ((X4, ["a", 1, "a", 1]), "mixes text"),
        ((X4, [0.5, 1, 2, 3]), "Use a regressor"),
        ((X4, sparse.csr_matrix(np.eye(4))), "toarray"),
        ((X4, Y4, [1, -2, 1, 1]), r"sample_weight\[1\] is -2"),
        ((X4, Y4, [0] * 4), "weight is zero"),
        ((X4, Y4, [1, np.nan, 1, 1]), r"sample_weight\[1\] is nan"),
        ((X4[:, 0], Y4), "Reshape your data"),
        (([[1, 2], [3]], [0, 1]), "same length"),
        ((pd.DataFrame(X4, columns=["a", "a"]), Y4), "unique column names"),
        ((pl.LazyFrame({"a": Y4}), Y4), "Collect it"),
        ((np.zeros((10_001, 1)), np.arange(10_001)), "over the limit of 10,000"),
        ((np.broadcast_to(0.0, (2**31, 1)), Y4), "over the limit of 2,147,483,647"),
        ((np.broadcast_to(0.0, (4, 10**7)), Y4), "over the limit of 1,000,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_data_is_refused_and_the_old_model_kept(arguments, message):
    model = forest().fit(*random_table(0, 30))
    before = pickle.dumps(model)
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(*arguments)
    assert pickle.dumps(model) == before


def test_too_many_levels_and_extreme_targets_are_refused(monkeypatch):
    monkeypatch.setattr(columns, "MAX_LEVELS", 3)
    with pytest.raises(ValueError, match="4 levels in column 'x0', over the limit"):
        forest().fit([[letter] for letter in "abcd"], Y4)
    for y, message in (
        ([0, 1e60, 0, 0], "beyond 1e"),
        ([0, 1e-60, 0, 0], "Rescale"),
        (list("abab"), "use a classifier"),
    ):
        with pytest.raises(ValueError, match=message):
            gt.RandomForestRegressor().fit(X4, y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_estimators": 0}, "n_estimators .* from 1"),
        ({"criterion": "ginny"}, "Did you mean 'gini'"),
        ({"max_features": 1.5}, "max_features"),
        ({"max_depth": True}, "max_depth"),
        ({"device": "gpu"}, "device .*'cuda'"),
        ({"categorical_features": ["x9"]}, "categorical_features has 'x9'"),
        ({"class_weight": {"dog": 2}}, "'dog', which is not a class"),
        ({"oob_score": True, "bootstrap": False}, "Set bootstrap=True"),
    ],
    ids=str,
)
def test_bad_parameters_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        forest().set_params(**options).fit(X4, Y4)
