"""Columns and labels of every type keep their meaning, or are refused by name."""

import datetime as dt
import pickle
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import gputrees as gt

STEPS = np.random.default_rng(0).permutation(200)
START = pd.Timestamp("2024-01-01")
MINUTES = pd.to_timedelta(STEPS, "min")
TIMES = {
    "timedelta objects": pd.Series([value.to_pytimedelta() for value in MINUTES], dtype=object),
    "NumPy durations as objects": pd.Series(
        [np.timedelta64(value, "m") for value in STEPS], dtype=object
    ),
    "times of day": pd.Series((START + MINUTES).time),
    "periods": pd.Series(pd.period_range("2000-01", periods=200, freq="M")[STEPS]),
    "Arrow times": pd.Series((START + MINUTES).time, dtype=pd.ArrowDtype(pa.time64("us"))),
    "Arrow dates": pd.Series((START + 1440 * MINUTES).date, dtype=pd.ArrowDtype(pa.date32())),
    "Arrow durations": pd.Series(MINUTES, dtype=pd.ArrowDtype(pa.duration("s"))),
    "Arrow decimals": pd.Series(
        [Decimal(int(value)) / 4 for value in STEPS], dtype=pd.ArrowDtype(pa.decimal128(9, 2))
    ),
}
KINDS = {
    "numbers": STEPS * 1.0,
    "dates": START + MINUTES,
    "dates with a time zone": (START + MINUTES).tz_localize("Asia/Tokyo"),
    "durations": MINUTES,
    "times of day": (START + MINUTES).time,
}
LONG = 9_100_000_000_000_000_001 + STEPS % 4


def tree(**options):
    return gt.DecisionTreeClassifier(**options)


@pytest.mark.parametrize("name", TIMES)
def test_every_kind_of_time_is_ordered(name):
    X, y = pd.DataFrame({"x": TIMES[name].mask(STEPS == 7)}), STEPS >= 100
    model = tree().fit(X[:150], y[:150])
    assert model.get_n_leaves() == 2 and model.score(X[150:], y[150:]) > 0.95


@pytest.mark.parametrize("given", KINDS)
@pytest.mark.parametrize("fitted", KINDS)
def test_a_column_that_changes_kind_is_refused(fitted, given, tmp_path):
    tree().fit(pd.DataFrame({"x": KINDS[fitted]}), STEPS >= 100).save(tmp_path / "model")
    model, X = gt.load(tmp_path / "model"), pd.DataFrame({"x": KINDS[given]})
    assert len(model.predict(pd.DataFrame({"x": [np.nan, None]}))) == 2
    if fitted == given:
        assert model.score(X, STEPS >= 100) == 1
    else:
        with pytest.raises(
            ValueError, match=f"'x' held {fitted} in training, but now holds {given}"
        ):
            model.predict(X.to_numpy() if given == "numbers" else X)


def test_thresholds_of_times_are_printed_as_times():
    texts = [
        gt.export_rules(tree().fit(pd.DataFrame({"x": KINDS[name]}), STEPS >= 90))[0]["conditions"]
        for name in ("durations", "times of day", "dates with a time zone")
    ]
    assert texts == [["x <= 1:29:00"], ["x <= 01:29:00"], ["x <= 2023-12-31T16:29 UTC"]]


@pytest.mark.parametrize(
    "X",
    [
        LONG[:, None],
        LONG[:, None].astype(np.uint64) + np.uint64(2**63),
        [[int(value), 0.5] for value in LONG],
        [[int(value) * 10**6 + int(value % 2)] for value in LONG],
        pd.DataFrame({"x": pd.array([*LONG[:-1], None], "Int64")}),
        pd.DataFrame({"x": [Decimal(int(value)) for value in LONG]}),
    ],
    ids=["int64", "uint64", "list", "huge", "gaps", "decimals"],
)
def test_long_integers_are_distinct_levels(X, tmp_path):
    tree(categorical_features=[0]).fit(X, LONG % 4).save(tmp_path / "model")
    assert gt.load(tmp_path / "model").score(X, LONG % 4) > 0.99


def test_long_levels_are_not_matched_to_floats():
    model = tree(categorical_features=[0]).fit(LONG[:, None], LONG % 2)
    with pytest.raises(ValueError, match="floats, which round them"):
        model.predict(LONG[:, None] * 1.0)


@pytest.mark.parametrize("is_ordered", [False, True])
def test_an_arrow_dictionary_is_a_category(is_ordered):
    plain = pd.Series(pd.Categorical(["z", "a", None, "m"] * 5, ["z", "m", "a"], is_ordered))
    arrow = pd.Series(pd.arrays.ArrowExtensionArray(pa.array(plain)))
    schemas = [
        tree().fit(column.to_frame("x"), np.arange(20) % 4)._fitted.schema
        for column in (plain, arrow)
    ]
    assert schemas[0] == schemas[1] and schemas[0].features[0].levels == ("z", "m", "a")


@pytest.mark.parametrize("kind", ["string", "large_string", "string_view"])
@pytest.mark.parametrize("library", ["pyarrow", "pandas", "polars"])
def test_text_held_in_arrow_is_read_as_objects_are(kind, library):
    cells = ["b", None, "a\0x", "a\0y", "", "é", "longer than a view holds"] * 3
    X, y = pa.table({"x": pa.chunked_array([cells[:2], [], cells[2:]], kind)}), np.arange(21) % 7
    if library == "pandas":
        X = X.to_pandas(types_mapper=pd.ArrowDtype)
    elif library == "polars":
        X = pytest.importorskip("polars").from_arrow(X, rechunk=False)
    model = tree().fit(X, y)
    assert model.digest() == tree().fit(pd.DataFrame({"x": cells}, dtype=object), y).digest()
    assert model.score(X, y) == 1


@pytest.mark.parametrize("levels", [["low", "mid", "high"], [3, 2, 1]])
def test_an_ordered_rating_is_a_score(levels):
    rating = pd.Series(pd.Categorical([levels[code] for code in (0, 0, 1, 2)], levels, True))
    assert gt.roc_curve([0, 0, 1, 1], rating).auc == 1


def test_many_unknown_levels_get_a_warning(recwarn):
    X = pd.DataFrame({"job": ["fixed", "casual"] * 50, "name": [f"n{row}" for row in range(100)]})
    model = gt.RandomForestClassifier(5, random_state=0).fit(X, X["job"] == "fixed")
    model.predict(X.assign(job=["new", *X["job"][1:]], name="someone else"))
    assert not recwarn
    with pytest.warns(UserWarning, match=r"'job', 50 of 100 rows .* 'FIXED '.* is 'fixed'"):
        model.predict(X.replace("fixed", "FIXED "))


LABELS = {
    "booleans as objects": pd.Series([False, True], dtype=object),
    "integers as objects": pd.Series([1, 2**70], dtype=object),
    "long integers": np.array([2**63 + 1, 2**63 + 2], np.uint64),
    "nullable": pd.Series([2**62 + 1, 2**62 + 2], dtype="Int64"),
    "datetime64": np.array(["2024-01-01", "2024-02-01"], "datetime64[ns]"),
    "durations": pd.Series(pd.to_timedelta([1, 2], "h")),
    "zoned": pd.Series(pd.date_range("2024", periods=2, tz="Asia/Tokyo")),
    "dates": pd.Series([dt.date(2024, 1, 1), dt.date(2024, 2, 1)]),
    "times": pd.Series([dt.time(1), dt.time(2)]),
    "periods": pd.Series(pd.period_range("2024", periods=2, freq="Q")),
    "intervals": pd.Series(pd.cut([1, 2], [0, 1.5, 3])),
    "categories of dates": pd.Series(pd.date_range("2024", periods=2)).astype("category"),
    "categories of fractions": pd.Series([0.5, 1.5], dtype="category"),
    "decimals": pd.Series([Decimal("1.5"), Decimal("2.5")]),
    "bytes": np.array([b"a", b"b"]),
    "tuples": pd.Series([(1, "a"), (2, "b")]),
    "uuids": pd.Series([uuid.UUID(int=1), uuid.UUID(int=2)]),
}


@pytest.mark.parametrize("name", LABELS)
def test_a_label_that_fits_also_scores_saves_and_exports(name, tmp_path):
    X, y = STEPS[:, None], LABELS[name].take((STEPS >= 100) * 1)
    model = gt.RandomForestClassifier(25, oob_score=True, random_state=0).fit(X, y)
    model.save(tmp_path / "model")
    for copy in (model, gt.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert copy.score(X, y) == 1 and copy.oob_score_ > 0.95
        assert list(copy.predict([[0], [199]])) == list(LABELS[name])
        assert {rule["prediction"] for rule in gt.export_rules(copy)} == set(LABELS[name])
    assert gt.export_sql(model, dialect="sqlite") and gt.export_graphviz(model)
    assert gt.oob_permutation_importance(model, X, y).importances_mean[0] > 0.3
    runtime = pytest.importorskip("onnxruntime")
    session = runtime.InferenceSession(gt.to_onnx(model).SerializeToString())
    assert len(set(session.run(["label"], {"X": np.array([[0.0], [199.0]])})[0])) == 2


def test_labels_of_another_type_do_not_score_as_wrong():
    with pytest.raises(ValueError, match="labels like '0', but the model's are like 0"):
        tree().fit([[0], [1]], [0, 1]).score([[0], [1]], ["0", "1"])
