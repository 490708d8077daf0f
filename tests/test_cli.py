"""The command line, as a user runs it."""

import io

import numpy as np
import pandas as pd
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


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in a folder that has clean.csv. Returns the exit code, output and errors."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "clean.csv").write_text(CLEAN, "utf-8")

    def run(words):
        return main(words.split()), *capsys.readouterr()

    return run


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
            ["--separator ;", "--decimal-comma"],
        ),
        (TABLE.to_csv(index=False, sep="\t").encode(), [r"--separator \t"]),
        (f"Survey of 2024\n{CLEAN}".encode(), ["--skip-rows 1"]),
        (f"Survey{',' * HEADER.count(',')}\n{CLEAN}".encode(), ["--skip-rows 1"]),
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
def test_the_order_of_a_date_is_never_guessed(form, run):
    table = TABLE.assign(day=pd.date_range("2024-01-01", periods=120))
    table.to_csv("iso.csv", index=False)
    table.to_csv("odd.csv", index=False, date_format=form)
    assert "--date-format" in run(f"fit odd.csv {FIT} odd")[2]
    run(f"fit odd.csv --date-format {form} {FIT} odd")
    run(f"fit iso.csv {FIT} iso")
    assert_same_model(gt.load("odd"), gt.load("iso"))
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
    for form, start in (("text", "classes"), ("rules", "IF"), ("dot", "digraph"), ("sql", "CASE")):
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
    assert [own.levels for own in model._fitted.schema.features] == [(), ("1", "2", "3")]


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
    assert [line.split()[0] for line in lines] == [
        "model",
        "cart",
        "c45",
        "chaid",
        "bagging",
        "adaboost",
    ]
    assert float(lines[4].split()[2]) > 0.7 and (tmp_path / "roc.png").stat().st_size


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
    pytest.importorskip("arff")
    path, about = ORACLES / "arff" / f"{name}.arff", oracle(f"c45/{name.replace('.', '-')}.json")
    assert run(f"fit {path} --target {target} --model c45")[0] == 0
    assert len(gt.load("model.gtrees").nodes_) == about["fits"]["pruned"]["size"]
    expected = [about["classes"][number] for number in about["fits"]["pruned"]["predicted"]]
    assert run(f"predict model.gtrees {path}")[1].splitlines()[1:] == expected
