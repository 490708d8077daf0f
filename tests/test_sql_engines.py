"""Exported SQL gives the model's predictions in each engine, or is refused by name."""

import datetime

import engines
import numpy as np
import pandas as pd
import pytest
import zoo

import gputrees as gt

pytestmark = [
    pytest.mark.xdist_group("servers"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]
STEPS = np.arange(24)


@pytest.fixture(scope="module", params=["sqlite", "duckdb", "postgres", "mysql"])
def engine(request):
    """The dialect, and a function from a frame and an expression to answers as text."""
    if request.param in ("sqlite", "duckdb"):
        yield request.param, getattr(engines, f"in_{request.param}")
    else:
        with getattr(engines, request.param)() as run:
            yield request.param, run


def assert_agrees(engine, model, X):
    dialect, run = engine
    answers, expected = run(X, gt.export_sql(model, dialect=dialect)), model.predict(X)
    if hasattr(model, "classes_"):
        assert answers == list(map(str, expected))
    else:
        np.testing.assert_allclose(np.array(answers, float), expected, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("name", zoo.MODELS)
def test_every_models_scores_and_leaves(name, engine):
    dialect, run = engine
    model = zoo.fitted(name)
    X = zoo.probes(model)[::3].astype({"grade": object})
    leaves = model.apply(X).reshape(len(X), -1)
    sql = gt.export_sql(model, dialect=dialect, output="leaf", member=leaves.shape[1] - 1)
    assert run(X, sql) == list(map(str, leaves[:, -1]))
    if hasattr(model, "classes_"):
        sql = gt.export_sql(model, dialect=dialect, output="proba", positive="yes")
        found = np.array(run(X, sql), float)
        np.testing.assert_allclose(found, model.predict_proba(X)[:, 2], rtol=0, atol=1e-12)


@pytest.mark.parametrize("name", zoo.MODELS)
def test_every_model(name, engine):
    model = zoo.fitted(name)
    assert_agrees(engine, model, zoo.probes(model)[::3].astype({"grade": object}))


@pytest.mark.parametrize("model", [gt.DecisionTreeClassifier(), gt.C45Classifier()], ids=repr)
def test_text_is_compared_exactly(model, engine):
    words = ["a", "A", "a ", "á", "a\\", "\\n", "it's", "%", "", "ß", "ss", "a\u0301"]
    X = pd.DataFrame({'odd `name"': words * 3})
    model.fit(X, [f"c\\{number}é" for number in range(12)] * 3)
    assert_agrees(engine, model, pd.concat([X, pd.DataFrame({X.columns[0]: ["new", None]})]))


def test_long_integers_keep_their_digits(engine):
    X = pd.DataFrame({"account": 9_100_000_000_000_000_001 + STEPS % 4})
    model = gt.DecisionTreeClassifier(categorical_features=["account"]).fit(X, X["account"])
    assert (model.predict(X) == X["account"]).all()
    assert_agrees(engine, model, X)


@pytest.mark.parametrize(
    ("column", "dialects"),
    [
        (pd.date_range("2024-01-01", periods=24, freq="500ms"), "sqlite duckdb postgres mysql"),
        ([datetime.time(hour) for hour in range(24)], "sqlite duckdb postgres mysql"),
        (pd.date_range("2024-01-01", periods=24, freq="h", tz="Asia/Tokyo"), "duckdb postgres"),
        (pd.to_timedelta(7 * STEPS - 40, "h"), "duckdb postgres"),
    ],
    ids=["dates", "times", "zones", "durations"],
)
@pytest.mark.parametrize("model", [gt.DecisionTreeClassifier(), gt.C45Classifier()], ids=repr)
def test_times(model, column, dialects, engine):
    X = pd.DataFrame({"when": column})
    model.fit(X, STEPS // 4)
    if engine[0] in dialects:
        assert_agrees(engine, model, X)
    else:
        with pytest.raises(ValueError, match=r"'when' holds .*duckdb"):
            gt.export_sql(model, dialect=engine[0])


def test_a_missing_column_is_an_error(engine):
    model = gt.DecisionTreeClassifier().fit(pd.DataFrame({"size": STEPS}), STEPS // 12)
    with pytest.raises(Exception, match="size"):
        engine[1](pd.DataFrame({"other": STEPS}), gt.export_sql(model, dialect=engine[0]))


@pytest.mark.parametrize("value", [-0.2635315478341341, 1.528330717803562, -0.4492737738909445])
def test_a_threshold_at_a_data_value_is_read_exactly(value, engine):
    X = pd.DataFrame({"v": [value - 1] * 5 + [value] * 5 + [value + 1] * 10})
    assert_agrees(engine, gt.C45Classifier().fit(X, [0] * 10 + [1] * 10), X)


@pytest.mark.parametrize("declares", [False, True])
def test_dates_as_levels_are_refused(declares):
    X = pd.DataFrame({"day": pd.to_datetime(STEPS % 3, unit="D")})
    model = gt.DecisionTreeClassifier(categorical_features=None if declares else ["day"])
    model.fit(X.astype("category") if declares else X, STEPS % 3)
    assert "1970-01-02" in gt.export_text(model)
    with pytest.raises(ValueError, match="'day' has dates as levels"):
        gt.export_sql(model, dialect="sqlite")


def test_the_dialect_must_be_named():
    with pytest.raises((TypeError, ValueError), match="dialect"):
        gt.export_sql(zoo.fitted("tree"))


@pytest.mark.parametrize(
    "cells",
    [STEPS * 7.5 - 40, pd.date_range("2024-01-01", periods=24, freq="7h").strftime("%Y-%m-%dT%X")],
    ids=["numbers", "dates"],
)
def test_numbers_and_dates_held_as_text(cells, engine):
    X = pd.DataFrame({"x": [*map(str, cells), None, "NA", ""]})
    model = gt.DecisionTreeClassifier().fit(X, [*STEPS // 4, 9, 9, 9])
    assert "<=" in gt.export_text(model)
    assert_agrees(engine, model, X)


def test_a_files_numeric_mark_is_missing_in_sql_too(engine, run):
    X = pd.DataFrame({"age": [*STEPS, -999, -999]})
    X.assign(y=[*STEPS // 12, 1, 1]).to_csv("t.csv", index=False)
    run("fit t.csv --target y --model tree --missing=-999")
    model = gt.load("model.gtrees")
    assert model.predict(X)[-1] == 1
    assert_agrees(engine, model, X)
