"""Files as people save them give the clean model, or an error that names the cause."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import assert_same_model

import gputrees as gt

TABLE = pd.DataFrame(
    {
        "region": ["north", "south"] * 20,
        "area": 300 + 50 * np.arange(40),
        "price": 1000 + 70 * np.arange(40) ** 2,
    }
)
FIT = "--target price --model tree"


def assert_gives_the_clean_model(run, words):
    TABLE.to_csv("clean.csv", index=False)
    assert run(f"fit clean.csv {FIT} -o clean")[0] == run(f"fit {words} {FIT} -o odd")[0] == 0
    assert_same_model(gt.load("odd"), gt.load("clean"))
    assert run(f"predict clean {words}")[:2] == run("predict clean clean.csv")[:2]


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip", "zst"])
def test_compressed_files(suffix, run):
    TABLE.to_csv(f"t.csv.{suffix}", index=False)
    assert_gives_the_clean_model(run, f"t.csv.{suffix}")


@pytest.mark.parametrize("n_copies", [1, 40])
def test_quotes_that_a_backslash_escapes(n_copies, run):
    table = pd.concat([TABLE] * n_copies).replace({"north": 'a "5" b, \\', "south": "C:\\dir"})
    table.to_csv("usual.csv", index=False)
    text = Path("usual.csv").read_text()
    Path("spark.csv").write_text(text.replace('"a ""5"" b, \\"', r'"a \"5\" b, \\"'))
    assert Path("spark.csv").read_text() != text
    assert run(f"fit usual.csv {FIT} -o usual")[0] == run(f"fit spark.csv {FIT} -o spark")[0] == 0
    assert gt.load("spark").digest() == gt.load("usual").digest()


def test_a_folder_of_parquet_files(run):
    Path("parts").mkdir()
    for start in (0, 20):
        TABLE[start : start + 20].to_parquet(f"parts/{start}.parquet", index=False)
    assert_gives_the_clean_model(run, "parts")


def test_a_sheet_of_a_workbook(run):
    pytest.importorskip("openpyxl")
    with pd.ExcelWriter("t.xlsx") as book:
        TABLE[:2].to_excel(book, sheet_name="notes", index=False)
        TABLE.to_excel(book, sheet_name="data", index=False, startrow=2)
    assert_gives_the_clean_model(run, "t.xlsx --sheet data")
    assert "['notes', 'data']" in run(f"fit t.xlsx --sheet date {FIT}")[2]


def test_standard_input(run, monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(TABLE.to_csv(index=False).encode()))
    monkeypatch.setattr("sys.stdin", stream)
    assert "on 40 rows" in run(f"fit - {FIT}")[1]


def test_a_row_of_totals_is_refused(run):
    totals = pd.DataFrame([["Total", *TABLE.iloc[:, 1:].sum()]], columns=TABLE.columns)
    pd.concat([TABLE, totals]).to_csv("t.csv", index=False)
    assert "--skip-footer" in run(f"fit t.csv {FIT}")[2]
    assert_gives_the_clean_model(run, "t.csv --skip-footer 1")


def test_points_that_may_part_thousands_are_asked_about(run):
    areas = [f"{area:,}".replace(",", ".") for area in TABLE["area"]]
    TABLE.assign(area=areas).to_csv("t.csv", index=False, sep=";")
    assert "--thousands" in run(f"fit t.csv {FIT}")[2]
    assert_gives_the_clean_model(run, "t.csv --thousands .")
    assert run("predict odd t.csv")[1] == run("predict clean clean.csv")[1]


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_a_numeric_mark_matches_by_value_and_is_remembered(name, run):
    table = pd.DataFrame(
        {"age": [*range(20, 60), *[-999.0] * 10], "y": ["young"] * 20 + ["old"] * 30}
    )
    table.to_csv("t.csv", index=False)
    table.to_parquet("t.parquet")
    run(f"fit {name} --target y --model tree --missing=-999")
    assert gt.load("model.gtrees").get_n_leaves() == 2
    Path("new.csv").write_text("id,age\n1,-999\n2,-9.99e2\n3,-998\n")
    assert run("predict model.gtrees new.csv")[1].split()[1:] == ["old", "old", "young"]


def test_the_date_format_is_remembered_unless_a_flag_overrules_it(run):
    days = pd.date_range("2021-01-01", "2021-12-31")
    table = pd.DataFrame({"day": days, "y": np.where(days.month < 7, "early", "late")})
    table.to_csv("t.csv", index=False, date_format="%d/%m/%Y")
    run("fit t.csv --target y --model tree")
    Path("new.csv").write_text("day\n01/12/2021\n")
    assert run("predict model.gtrees new.csv")[1].split()[1:] == ["late"]
    assert run("predict model.gtrees new.csv --date-format %m/%d/%Y")[1].split()[1:] == ["early"]


@pytest.mark.parametrize(
    "form", ["%m/%d/%y", "%d-%b-%y", "%d.%m.%y %H:%M", "%m/%d/%Y %I:%M %p", "%A, %B %d, %Y"]
)
def test_dates_as_spreadsheets_write_them(form, run):
    table = pd.DataFrame({"day": pd.date_range("2023", periods=80, freq="103h"), "y": range(80)})
    table.to_csv("t.csv", index=False, date_format=form)
    assert run("fit t.csv --target y --model tree")[0] == 0
    written = pd.to_datetime(table["day"].dt.strftime(form), format=form).to_frame()
    assert gt.load("model.gtrees").predict(written).tolist() == list(range(80))


def test_far_dates_in_sparks_timestamps(run):
    ends = np.array(["2021-03-01", "2022-07-01", "9999-12-31"] * 9, "datetime64[us]")
    table = pa.table({"end": ends, "y": ["closed", "closed", "open"] * 9})
    pq.write_table(table, "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    run("fit t.parquet --target y --model tree")
    assert gt.load("model.gtrees").score(table.to_pandas(), table["y"].to_pylist()) == 1


@pytest.mark.parametrize("odd", ["NA", "Yes"])
def test_a_class_that_is_likely_none_is_asked_about(odd, run):
    TABLE.assign(y=["yes", "no", "no", odd] * 10).to_csv("t.csv", index=False)
    code, _, errors = run("fit t.csv --target y --model tree")
    assert code == 1 and repr(odd) in errors and "--text 'y'" in errors
    assert "3 classes" in run("fit t.csv --target y --model tree --text y")[2]


def test_fit_names_the_identifiers_that_it_left_out(run):
    TABLE.assign(name=[f"house {i}" for i in range(40)]).to_csv("t.csv", index=False)
    assert "identifiers (overrule with --text COLUMN): name" in run(f"fit t.csv {FIT}")[2]
    assert "identifiers" not in run(f"fit t.csv {FIT} --text name")[2]


def test_compares_interval_holds_the_truth_at_two_folds(run):
    held = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        noise = pd.DataFrame({"a": rng.normal(size=200), "y": rng.choice(["p", "q"], 200)})
        noise.to_csv("t.csv", index=False)
        run("compare t.csv --target y --models tree --folds 2 --plot roc.svg")
        ends = re.search(r"\(([\d.]+) to ([\d.]+)\)", Path("roc.svg").read_text()).groups()
        held += float(ends[0]) <= 0.5 <= float(ends[1])
    assert held >= 18


@pytest.mark.parametrize("seed", range(40))
def test_a_long_file_reads_as_a_short_one_would(seed, tmp_path, monkeypatch, run):
    """The same random file, with and without the reader of long ones."""
    rng = np.random.default_rng(seed)
    separator, mark = [(",", "."), (";", ","), ("\t", ".")][seed % 3]
    odd = [
        "",
        "NA",
        " 7 ",
        '"8"',
        "1e3",
        "-999",
        "007",
        "x",
        '"a""b"',
        '"two\nlines"',
        '5"',
        ' "q"',
    ]
    lines = [separator.join(["", "a", "b", "c", "y"])]
    for row in range(330):
        cells = [row, f"{rng.normal():.2f}".replace(".", mark), rng.integers(9), "uv"[row % 2]]
        lines.append(separator.join(map(str, [*cells, row % 3])))
    for _ in range(seed % 4):
        row = rng.integers(1, len(lines))
        cells = lines[row].split(separator)
        cells[rng.integers(1, 4) % len(cells)] = rng.choice(odd)
        lines[row] = separator.join(cells)
    extra = ["", separator * 4, lines[0], "short", '"open']
    lines.insert(rng.integers(100, 332), extra[seed % 9] if seed % 9 < 5 else "")
    (tmp_path / "a.csv").write_text("\n".join(["Title"] * (seed % 5 == 0) + lines) + "\n")

    def outcome():
        fitted = run("fit a.csv --target y --model tree --missing=-999")
        return fitted, fitted[0] or run("predict model.gtrees a.csv --keep c --leaf")

    with monkeypatch.context() as patch:
        patch.setattr("gputrees.cli.bulk.LOOKED_AT", 10**6)
        expected = outcome()
    monkeypatch.setattr("gputrees.cli.delimited.HEAD_LINES", 50)
    assert outcome() == expected


def test_an_accent_saved_as_two_characters_is_the_same_level(run, tmp_path):
    (tmp_path / "a.csv").write_text("town,y\n" + "K\u00f6ln,a\nParis,b\nParis,b\n" * 5, "utf-8")
    (tmp_path / "b.csv").write_text("town\nKo\u0308ln\n", "utf-8")
    assert run("fit a.csv --target y --model tree")[0] == 0
    assert run("predict model.gtrees b.csv")[1:] == ("prediction\na\n", "")
