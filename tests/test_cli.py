"""The command line, as a user runs it."""

import io
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support import ORACLES, assert_same_model, needs_oracles, oracle, random_table

import gputrees as gt
from gputrees.cli.main import main

X, Y = random_table(0, 120, 2)
TABLE = X.assign(
    code=[f"{i % 9:03}" for i in range(120)], town="Malmö", label=np.array(["no", "yes"])[Y]
)
CLEAN = TABLE.to_csv(index=False)
HEADER, BODY = CLEAN.split("\n", 1)


@pytest.fixture(autouse=True)
def clean_csv(tmp_path):
    (tmp_path / "clean.csv").write_text(CLEAN, "utf-8")


FIT = "--target label --set n_estimators=5 -o"


@pytest.mark.parametrize(
    ("contents", "flags"),
    [
        (CLEAN.encode("utf-8-sig"), []),
        (CLEAN.replace("\n", "\r\n").encode(), []),
        (f"\n{HEADER}\n\n{',' * HEADER.count(',')}\n{BODY}\n\n".encode(), []),
        (CLEAN.replace(",", ", ").replace("\n", ",\n").encode(), []),
        (TABLE.to_csv(index=False, quoting=1).encode(), []),
        (
            TABLE.to_csv(index=False, sep=";", decimal=",").encode(),
            [],
        ),
        (TABLE.to_csv(index=False, sep="\t").encode(), []),
        (f"Survey of 2024\n{CLEAN}".encode(), []),
        (f"Survey{',' * HEADER.count(',')}\n{CLEAN}".encode(), []),
        (f"Exported,2024\n{CLEAN}".encode(), ["--skip-rows 1"]),
        (TABLE.to_csv(index_label=False).encode(), []),
        (TABLE.to_csv().encode(), []),
        (CLEAN.encode("cp1252"), ["--encoding cp1252"]),
        (CLEAN.encode("utf-16"), ["--encoding utf-16"]),
        (TABLE.to_csv(index=False, na_rep="-").encode(), ["--missing -"]),
    ],
    ids=[
        "bom",
        "crlf",
        "empty rows",
        "padded",
        "quoted",
        "european",
        "tabs",
        "title",
        "wide title",
        "title of two cells",
        "R's row names",
        "pandas' index",
        "cp1252",
        "utf-16",
        "dashes",
    ],
)
def test_a_csv_gives_the_clean_model_or_names_the_flag(contents, flags, run, tmp_path):
    (tmp_path / "odd.csv").write_bytes(contents)
    for count, flag in enumerate(flags):
        code, _, errors = run(f"fit odd.csv {' '.join(flags[:count])} {FIT} odd")
        assert code == 1 and flag.split()[0] in errors.splitlines()[-1]
    assert (
        run(f"fit odd.csv {' '.join(flags)} {FIT} odd")[0]
        == run(f"fit clean.csv {FIT} clean")[0]
        == 0
    )
    assert_same_model(gt.load("odd"), gt.load("clean"))
    assert gt.load("odd")._fitted.schema == gt.load("clean")._fitted.schema


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%b-%Y"])
def test_the_order_of_a_date_is_found_or_asked_for(form, run):
    table = TABLE.assign(day=pd.date_range("2024-01-01", periods=120))
    table.to_csv("iso.csv", index=False)
    table.to_csv("odd.csv", index=False, date_format=form)
    assert f"read as {form}" in run(f"fit odd.csv {FIT} odd")[2]
    run(f"fit iso.csv {FIT} iso")
    assert_same_model(gt.load("odd"), gt.load("iso"))
    table[:12].to_csv("iso.csv", index=False)
    table[:12].to_csv("odd.csv", index=False, date_format=form)
    code, _, errors = run("predict iso odd.csv")
    assert "%b" in form or (code == 1 and f"--date-format {form!r}" in errors)
    assert run(f"predict iso odd.csv --date-format {form}") == run("predict iso iso.csv")


@pytest.mark.parametrize("form", ["${}", "{}%", "{} kg"])
def test_amounts_with_units_are_not_taken_as_levels(form, run):
    TABLE.assign(amount=[form.format(i / 2) for i in range(120)]).to_csv("t.csv", index=False)
    assert "Remove the units" in run(f"fit t.csv {FIT} model")[2]
    assert run(f"fit t.csv --text amount {FIT} model")[0] == 0


def test_fit_predict_and_show(run):
    code, _, errors = run("fit clean.csv --target label --model tree")
    assert (
        code == 0
        and "Classifying 'label'" in errors
        and "--number COLUMN): text2, text5, text20, grade, code, town" in errors
    )
    TABLE.iloc[:, ::-1].to_parquet("new.parquet")
    TABLE[TABLE["code"] == "007"].to_csv("new.tsv", sep="\t", index=False)
    assert run("predict model.gtrees new.parquet")[1].split() == ["prediction", *TABLE["label"]]
    predicted = pd.read_csv(io.StringIO(run("predict model.gtrees new.tsv --proba")[1]))
    assert list(predicted.columns) == ["p(no)", "p(yes)", "prediction"]
    assert predicted["prediction"].tolist() == TABLE["label"][TABLE["code"] == "007"].tolist()
    starts = {"text": "classes", "rules": "IF", "dot": "digraph", "sql --dialect sqlite": "CASE"}
    assert "--dialect" in run("show model.gtrees --format sql")[2]
    for form, start in starts.items():
        assert run(f"show model.gtrees --format {form}")[1].startswith(start)
    assert run("show model.gtrees --plot tree.png --max-depth 2")[0] == 0
    assert pd.io.common.file_exists("tree.png")


def test_flags_overrule_the_guesses(run):
    pd.DataFrame({"zip": ["01", "02"] * 9, "size": [1, 2, 3] * 6, "y": [1, 2] * 9}).to_csv(
        "t.csv", index=False
    )
    assert (
        run(
            "fit t.csv --target y --task regress --number zip --text size --model bagging --set "
            "estimator=cart --set estimator__cv=2"
        )[0]
        == 0
    )
    model = gt.load("model.gtrees")
    assert (type(model), model.estimator.cv) == (gt.BaggingRegressor, 2)
    assert [feature.levels for feature in model._fitted.schema.features] == [(), ("1", "2", "3")]


def test_labels_do_not_run_in_a_spreadsheet(run):
    pd.DataFrame({"x": [0, 1, 2], "y": ["=1+1", "-", "a,b"]}).to_csv("t.csv", index=False)
    run("fit t.csv --target y --model tree")
    assert run("predict model.gtrees t.csv")[1].splitlines()[1:] == ["'=1+1", "-", '"a,b"']


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("fit clean.csv --target LABEL", "Did you mean 'label'"),
        ("fit clean.csv --target lable", "Did you mean 'label'"),
        ("fit clean.csv --target label --set max_dept=3", "Did you mean 'max_depth'"),
        ("fit clean.csv --target label --set max_depth=deep", "max_depth of"),
        ("fit clean.csv --target label --model forrest", "Did you mean 'forest'"),
        ("fit clean.csv --target normal", "'normal' is missing in data row"),
        ("fit clean.csv --target label -o clean.csv", "is an input"),
        ("fit clean.csv --target label -o nowhere/model", "folder that exists"),
        ("fit absent.csv --target label", "absent.csv"),
        ("fit short.csv --target a", "fewer cells"),
        ("show clean.csv", "not a gputrees model file"),
    ],
)
def test_an_error_is_one_line(words, message, run, tmp_path):
    (tmp_path / "short.csv").write_text("a,b,c\n1,2,3\n1,3\n")
    code, output, errors = run(words)
    assert (code, output) == (1, "")
    assert (
        errors.splitlines()[-1].startswith("gputrees: error:")
        and message in errors.splitlines()[-1]
    )


def test_compare_prints_a_table_and_draws(run, tmp_path):
    lines = run("compare clean.csv --target label --folds 3 --plot roc.png")[1].splitlines()
    header, *rows = map(str.split, lines)
    assert header == "model AUC low high p_value accuracy seconds".split()
    assert {row[0] for row in rows} == {"cart", "c45", "chaid", "bagging", "adaboost"}
    assert float(rows[0][1]) == max(float(row[1]) for row in rows) > 0.7
    assert (tmp_path / "roc.png").stat().st_size


def test_demo_and_info_name_the_device(run, monkeypatch):
    monkeypatch.setattr("gputrees.cli.commands.gpu_problem", lambda _: "there is none")
    output = run("demo")[1]
    assert "cpu, because there is none" in output and float(output.split()[-1]) > 0.95
    assert "there is none" in run("info")[1]


@needs_oracles
@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("credit-g", "class"),
        ("labor", "class"),
        ("soybean", "class"),
        ("vote", "Class"),
        ("weather.numeric", "play"),
    ],
)
def test_arff_files_give_j48s_tree(name, target, run):
    path, about = ORACLES / "arff" / f"{name}.arff", oracle(f"c45/{name.replace('.', '-')}.json")
    assert run(f"fit {path} --target {target} --model c45")[0] == 0
    assert len(gt.load("model.gtrees").nodes_) == about["fits"]["pruned"]["size"]
    expected = [about["classes"][number] for number in about["fits"]["pruned"]["predicted"]]
    assert run(f"predict model.gtrees {path}")[1].splitlines()[1:] == expected


def features_of(path="model.gtrees"):
    return {feature.name: feature for feature in gt.load(path)._fitted.schema.features}


@pytest.mark.parametrize("columns", [["normal", "few", "label"], ["text5", "text2", "label"]])
def test_a_file_with_no_header_is_asked_about(columns, run):
    table = TABLE[columns].dropna()
    table.to_csv("t.csv", index=False, header=False)
    code, _, errors = run(f"fit t.csv --target {table['label'].iloc[0]}")
    assert code == 1 and "--header no" in errors
    assert main(["fit", "t.csv", "--header", "no", "--target", "column 3", "--model", "tree"]) == 0
    assert gt.load("model.gtrees").nodes_["weight"][0] == len(table)
    table.iloc[:, :2].to_csv("t.csv", index=False, header=False)
    assert (
        len(run("predict model.gtrees t.csv --header no -o p.csv")[2].split(f"Wrote {len(table)} "))
        == 2
    )


def test_numerals_may_be_names(run, tmp_path):
    (tmp_path / "t.csv").write_text("2020,2021\n" + "".join(f"{i},{i % 2}\n" for i in range(9)))
    assert "--header yes" in run("fit t.csv --target 2021")[2]
    assert (
        run("fit t.csv --target 2021 --header yes")[0] == run("predict model.gtrees t.csv")[0] == 0
    )


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([f"1,{i:03}" for i in range(40)], "--decimal-comma"),
        ([f"2024-01-{1 + i % 28:02}" for i in range(39)] + ["unknown"], "--missing 'unknown'"),
        ([f"{1 + i % 12}/{1 + i % 5}/24" for i in range(40)], "--date-format"),
        (["2024-01-01 10:00", "2024-01-01 11:00+09:00"] * 20, "time zone"),
    ],
)
def test_a_real_doubt_names_its_way_out(cells, message, run):
    pd.DataFrame({"x": cells, "y": [0, 1] * 20}).to_csv("t.csv", index=False, sep=";")
    code, _, errors = run("fit t.csv --target y")
    assert code == 1 and message in errors.splitlines()[-1]


@pytest.mark.parametrize(("rows", "count"), [("a,b\n1,1\n,\n9,9\n,\n", 3), ("a\n1\n\n9\n\n", 3)])
def test_predict_answers_every_row_of_cells(rows, count, run, tmp_path):
    names = rows.split()[0].split(",")
    pd.DataFrame(dict.fromkeys(names, (1, 9)) | {"y": ["lo", "hi"]}).to_csv("t.csv", index=False)
    (tmp_path / "new.csv").write_text(rows)
    run("fit t.csv --target y --model tree")
    answers = run("predict model.gtrees new.csv")[1].split()[1:]
    assert len(answers) == count and answers[::2] == ["lo", "hi"]


def test_booleans_times_and_long_integers_survive_a_csv(run, tmp_path):
    long = [str(9_100_000_000_000_000_001 + i) for i in range(4)]
    table = pd.DataFrame(
        {"flag": ["True", "False"] * 2, "clock": ["9:30", "9:30", "10:00", "10:00"], "y": long}
    )
    table.to_csv("t.csv", index=False)
    table.assign(flag=["TRUE", "false"] * 2).to_csv("new.csv", index=False)
    run("fit t.csv --target y --model tree")
    assert features_of()["clock"].measure == "times of day"
    assert run("predict model.gtrees new.csv")[1].split()[1:] == long
    run("fit t.csv --target flag --drop clock --model tree --set categorical_features=['y']")
    assert run("predict model.gtrees new.csv")[1].split()[1:] == ["True", "False"] * 2


def test_levels_that_look_alike_get_a_note(run):
    pd.DataFrame({"town": ["Malmö", "malmo\u0308"] * 4, "y": [0, 1] * 4}).to_csv(
        "t.csv", index=False
    )
    assert "differ only in letter case" in run("fit t.csv --target y")[2]


@pytest.mark.parametrize("is_arrow", [False, True])
def test_every_parquet_type_is_taken_as_what_it_is(is_arrow, run):
    steps = np.arange(40)
    table = pd.DataFrame(
        {
            "price": [Decimal(int(i)) / 4 for i in steps],
            "day": pd.date_range("2024", periods=40).date,
            "wait": pd.to_timedelta(steps, "min"),
            "clock": pd.date_range("2024", periods=40, freq="min").time,
            "grade": pd.Categorical(["b", "a"] * 20, ["b", "a"], True),
            "code": pd.array([None, *(2**62 + steps[1:] % 2)], "Int64"),
            "y": steps % 2,
        }
    )
    if is_arrow:
        table = pa.table(table).to_pandas(types_mapper=pd.ArrowDtype)
    table.set_index(pd.date_range("2024", periods=40, tz="UTC", name="when")).to_parquet(
        "t.parquet"
    )
    assert run("fit t.parquet --target y --text code --model tree")[0] == 0
    features = features_of()
    assert [feature.measure for feature in features.values()][:5] == [
        "dates with a time zone",
        "numbers",
        "dates",
        "durations",
        "times of day",
    ]
    assert features["grade"].levels == ("b", "a") and features["code"].levels == (
        str(2**62),
        str(2**62 + 1),
    )
    assert run("predict model.gtrees t.parquet")[1].split()[1:] == ["0", "1"] * 20
    assert "Regressing" in run("fit t.parquet --target price --model tree")[2]


def test_a_constant_model_has_an_auc_of_a_half(run):
    pd.DataFrame({"x": np.ones(90), "y": ["well"] * 85 + ["ill"] * 5}).to_csv("t.csv", index=False)
    assert run("compare t.csv --target y --models tree")[1].split()[8] == "0.5000"


def test_compare_draws_the_class_that_is_named(run):
    compare = "compare clean.csv --target label --models tree --folds 2 --plot roc.png --positive"
    for label in ("no", "yes"):
        assert f"for the class {label!r}" in run(f"{compare} {label}")[2]
    assert "choose from" in run(f"{compare} maybe")[2]


def test_predict_keeps_columns_and_explain_adds_up(run, tmp_path):
    run(f"fit clean.csv {FIT} model")
    found = pd.read_csv(
        io.StringIO(run("predict model clean.csv --keep code --leaf --proba")[1]),
        dtype={"code": str},
    )
    assert found["code"].tolist() == TABLE["code"].tolist()
    assert list(found.columns[[1, 5, -1]]) == ["leaf(0)", "leaf(4)", "prediction"]
    values = pd.read_csv(io.StringIO(run("explain model clean.csv --positive no --plot a.png")[1]))
    np.testing.assert_allclose(values.iloc[:, 1:-1].sum(axis=1), found["p(no)"], atol=1e-9)
    assert (tmp_path / "a.png").exists()
    assert "no column 'cod'" in run("predict model clean.csv --keep cod")[2]


def test_a_quantile_forest_writes_its_quantiles(run):
    pd.DataFrame({"x": np.arange(60) % 2, "y": np.arange(60.0)}).to_csv("t.csv", index=False)
    run("fit t.csv --target y --model quantile --set n_estimators=3")
    lines = run("predict model.gtrees t.csv --quantile 0 --quantile 1")[1].splitlines()
    assert lines[0] == "q(0.0),q(1.0),prediction" and lines[1].startswith("0.0,58.0,")
