"""Random tables, written in the many ways that Weka's grammar allows, come back as they were."""

import numpy as np
import pandas as pd
import pytest

import gputrees as gt
from gputrees.cli.arff import parse_arff
from gputrees.cli.main import main

WORDS = [
    "a",
    "B-2",
    "?",
    "two words",
    "it's",
    'say "x"',
    "50%",
    "{x}",
    "a,b",
    "back\\slash",
    "é",
    "\t",
]
DATES = {"": "%Y-%m-%dT%H:%M:%S", "'dd/MM/yyyy HH:mm'": "%d/%m/%Y %H:%M", "yyyy-MM-dd": "%Y-%m-%d"}


def written(rng, word):
    if word.replace("-", "").isalnum() and rng.random() < 0.5:
        return word
    mark = rng.choice(["'", '"'])
    return mark + word.replace("\\", "\\\\").replace(mark, "\\" + mark).replace("\t", "\\t") + mark


def random_column(rng, n_rows):
    """Its declaration, its values, and their texts; None stands for a sparse row's zero."""
    kind = rng.choice(["numeric", "REAL", "integer", "integer [0,9]", "{", "string", "date"])
    if kind == "date":
        java = rng.choice(list(DATES))
        values = pd.Series(pd.to_datetime(rng.integers(0, 20_000, n_rows), unit="D"))
        return (
            f"date {java}",
            values,
            [written(rng, value) for value in values.dt.strftime(DATES[java])],
        )
    if kind in ("{", "string"):
        levels = rng.permutation(WORDS)[:5].tolist()
        values = pd.Series(
            rng.choice(levels, n_rows), dtype=pd.CategoricalDtype(levels) if kind == "{" else None
        )
        texts = [
            None if kind == "{" and value == levels[0] else written(rng, value) for value in values
        ]
        listed = rng.choice([",", ", ", " "]).join(written(rng, value) for value in levels)
        return kind if kind == "string" else f"{{ {listed}}}", values, texts
    values = pd.Series(rng.normal(size=n_rows) * rng.integers(0, 2, n_rows))
    return kind, values, [repr(value) if value else None for value in values]


@pytest.mark.parametrize("seed", range(60))
def test_a_random_file_is_read_exactly(seed):
    rng, n_rows, lines, expected, cells = (
        np.random.default_rng(seed),
        12,
        ["@RELATION 'r r'"],
        {},
        [],
    )
    for number in range(rng.integers(1, 6)):
        name, (declared, values, texts) = f"{rng.choice(WORDS)}{number}", random_column(rng, n_rows)
        is_missing, space = rng.random(n_rows) < 0.2, rng.choice([" ", "\t", "  "])
        expected[name] = values.mask(is_missing)
        cells.append(["?" if gap else text for gap, text in zip(is_missing, texts, strict=True)])
        lines.append(
            space.join([rng.choice(["@attribute", "@Attribute"]), written(rng, name), declared])
        )
    lines.append("@data")
    weights = rng.choice([1.0, 1.0, 2.5], n_rows)
    for row, weight in zip(zip(*cells, strict=True), weights, strict=True):
        text = rng.choice([",", ", ", "\t", " "]).join(cell or "" for cell in row)
        if None in row or rng.random() < 0.2:
            text = (
                "{" + ", ".join(f"{place} {cell}" for place, cell in enumerate(row) if cell) + "}"
            )
        lines.append(text + f", {{{weight}}}" * int(weight != 1))
    ends = rng.choice(["\n", "\r\n", " % it's a note\n", "\n\n% {\n"], len(lines))
    frame = parse_arff("".join(line + end for line, end in zip(lines, ends, strict=True)))
    np.testing.assert_array_equal(getattr(frame.attrs.get("weights"), "values", 1.0), weights)
    pd.testing.assert_frame_equal(
        frame, pd.DataFrame(expected), check_dtype=False, check_exact=True
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("@attribute bag relational\n@data\n1", "'bag' on line 1 is of type 'relational'"),
        ("@attribute x {a}\n@data\nb", "'x' does not declare 'b'"),
        ("@attribute x real\n@data\n1,2", "line 3 has 2 values for 1"),
        ("@attribute x real\n@data\nmany", "attribute 'x'.*many"),
        ("@attribute x string\n@data\n'open", "line 3 has a quote"),
        ("@attribute x real\n@data\n{4 1}", "line 3 is not pairs"),
        ("@attribute x real", "at least one row"),
    ],
)
def test_a_bad_file_names_the_cause(text, message):
    with pytest.raises(ValueError, match=message):
        parse_arff(text)


def test_row_weights_reach_the_fit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.arff").write_text(
        "@attribute x real\n@attribute y {a,b}\n@data\n1,a\n1,a\n1,b,{5}"
    )
    assert main("fit t.arff --target y --model tree".split()) == 0
    assert gt.load("model.gtrees").nodes_["counts"][0] == (2, 5)
