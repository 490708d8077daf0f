"""Read a CSV or TSV file as a frame of text cells. DuckDB's sniffer finds its dialect."""

import csv
import io
import re
import tempfile
from argparse import Namespace
from collections import Counter
from collections.abc import Collection
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..data.spelling import GAPS
from .bulk import read_regular
from .cells import looks_like_a_value

LAYOUT_HINT = "If lines come before the header, pass --skip-rows N; if there is none, --header no"
SNIFFED_LINES = 200
HEAD_LINES = 1200  # which show a long file's layout
Rows = list[list[str]]
Columns = list[pa.ChunkedArray]  # of the rows below those; empty if there are none


def sniffed_dialect(text: str, default: str) -> tuple[str, bool]:
    """The separator, and whether a backslash escapes a quote, as in Spark's files."""
    import duckdb

    with tempfile.TemporaryDirectory() as folder, duckdb.cursor() as database:
        sample = Path(folder) / "sample.csv"
        sample.write_text("\n".join(text.split("\n", SNIFFED_LINES)[:SNIFFED_LINES]), "utf-8")
        options = "all_varchar = true, ignore_errors = true, max_line_size = 100000000"
        try:
            found = database.execute(
                f"SELECT Delimiter, Quote || Escape FROM sniff_csv(?, {options})", [str(sample)]
            )
        except duckdb.Error:
            return default, False
        separator, marks = found.fetchall()[0]
    return separator if separator in text else default, marks == '"\\'


def with_doubled_quotes(text: str, separator: str) -> str:
    """Rewrite the quoted cells of a file whose backslashes escape, in the usual way."""

    def rewritten(cell: re.Match[str]) -> str:
        return re.sub(r'\\(["\\])', lambda escape: escape[1].replace('"', '""'), cell[0])

    return re.sub(rf'(?s)(?<![^\n{re.escape(separator)}])"(?:[^"\\]|\\.)*+"', rewritten, text)


def split_rows(text: str, separator: str) -> Rows:
    """A separator of several characters is a regular expression."""
    if len(separator) > 1:
        rows = [re.split(separator, line.strip()) for line in text.splitlines()]
    else:
        csv.field_size_limit(2**31 - 1)
        lines = io.StringIO(text)
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    return [[cell.strip() for cell in row] for row in rows]


def without_title(rows: Rows, options: Namespace) -> Rows:
    """A title has one cell, where the table's rows have more."""
    if options.skip_rows is not None or options.header == "no":
        return rows
    if Counter(sum(map(bool, row)) for row in rows[:SNIFFED_LINES] if any(row)).keys() <= {1}:
        return rows
    start = next(place for place, row in enumerate(rows) if any(row[1:]))
    if any(map(looks_like_a_value, (row[0] for row in rows[:start] if row))):
        return rows
    return rows[start:]


def squared(rows: Rows, has_header: bool) -> Rows:
    """Rows of one length. R gives its row names no header cell, and separators may trail."""
    header = rows[0]
    body = rows[1:]
    names_rows = has_header and {len(row) for row in body} == {len(header) + 1}
    if names_rows and any(row[-1] for row in body) and len({row[0] for row in body}) == len(body):
        header = ["", *header]
    width = max(place for place, cell in enumerate(header) if cell) + 1
    width = max(width, min(len(header), max(map(len, body))))
    for row in body:
        if any(row[width:]) or (any(row) and len(row) < width and any(header[len(row) :])):
            raise ValueError(
                f"has a row with {'fewer' if len(row) < width else 'more'} cells than the header, "
                f"starting {row[0]!r}. Give it one cell for each column, or remove it"
            )
    return [row[:width] + [""] * (width - len(row)) for row in (header, *body)]


def may_be_data(first: list[str], body: Rows) -> bool:
    """Whether no cell of the first row stands out from its column, as a name would."""
    if first == [str(place) for place in range(len(first))]:  # as pandas names columns
        return False
    is_alike = True
    n_values = 0
    n_repeated = 0
    for name, cells in zip(first, zip(*body[:1000], strict=True), strict=True):
        known = [cell for cell in cells if cell and cell not in GAPS]
        if name and name not in GAPS and known and all(map(looks_like_a_value, known[:20])):
            is_alike = is_alike and looks_like_a_value(name)
            n_values = n_values + 1
        n_repeated += bool(name) and name in known
    return is_alike and (n_values > 0 or 2 * n_repeated > len(first))


def columns_from(body: Rows, rest: Columns, keeps_empty_rows: bool) -> Columns:
    above = [
        pa.array([cell or None for cell in cells], pa.string()) for cells in zip(*body, strict=True)
    ]
    if not rest:
        return [pa.chunked_array([cells]) for cells in above]
    columns = [pa.chunked_array([a, *b.chunks]) for a, b in zip(above, rest, strict=True)]
    if not all(column.null_count for column in columns):
        return columns
    is_kept = reduce(pc.or_, (column.is_valid() for column in columns)).to_numpy()
    if keeps_empty_rows:
        is_kept = np.arange(len(is_kept)) <= np.flatnonzero(is_kept)[-1]
    return [column.filter(is_kept) for column in columns]


def has_row(columns: Columns, cells: list[str]) -> bool:
    matches = np.full(len(columns[0]), True)
    for column, cell in zip(columns, cells, strict=True):
        matches &= (
            pc.equal(column, cell).fill_null(False) if cell else column.is_null()
        ).to_numpy()
        if not matches.any():
            return False
    return True


def frame_of(
    rows: Rows, rest: Columns, options: Namespace, expected: Collection[str]
) -> pd.DataFrame:
    """`expected` has a model's columns, and is empty in training, where empty rows are dropped."""
    while rows and not any(rows[0]) and options.header != "no":
        rows = rows[1:]
    while rows and not any(rows[-1]) and len(rows[-1]) != 1:  # bare separators too
        rows.pop()
    is_narrow = bool(rows) and max(map(len, rows)) == 1  # then a blank line is an empty cell
    rows = [
        row for row in rows if (len(row) > 1 or is_narrow or any(row) if expected else any(row))
    ]
    if options.header == "no" and rows:
        rows.insert(0, [f"column {place + 1}" for place in range(len(rows[0]))])
    if len(rows) < 2:
        raise ValueError("needs a header and at least one row of data")
    first, *body = squared(rows, options.header != "no")
    if options.header is None and not set(expected) & set(first) and may_be_data(first, body):
        raise ValueError(
            f"begins with {first[:4]}, which may be data. If those are the columns' names, pass "
            "--header yes; if the file has none, pass --header no"
        )
    columns = columns_from(body, rest, bool(expected))
    if len(first) > 1 and options.header != "no" and has_row(columns, first):
        raise ValueError("has its header again among the data. Remove that row")
    names = [name or f"column {place + 1}" for place, name in enumerate(first)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"has the column {repeated[0]!r} twice. Rename one")
    triples = zip(first, names, columns, strict=True)
    kept = {name: cells for given, name, cells in triples if given or cells.null_count < len(cells)}
    frame = pd.DataFrame(
        {name: pd.arrays.ArrowExtensionArray(cells) for name, cells in kept.items()}
    )
    is_unnamed = not first[0] and names[0] in kept
    frame.attrs["has_row_names"] = is_unnamed and len(columns[0].unique()) == len(frame)
    return frame


def hint_for(separator: str) -> str:
    return (
        LAYOUT_HINT
        + f"; if the separator is not {separator!r}, --separator" * bool(separator)
        + "."
    )


def table_of(
    rows: Rows,
    options: Namespace,
    expected: Collection[str],
    separator: str,
    rest: Columns | None = None,
) -> pd.DataFrame:
    """Every cell as text, and None if it is empty. A workbook has no separator."""
    hint = hint_for(separator)
    try:
        frame = frame_of(without_title(rows, options), rest or [], options, expected)
    except ValueError as error:
        raise ValueError(
            f"{options.data} {error}." + f" {hint}" * ("--" not in str(error))
        ) from None
    frame.attrs |= {"hint": hint, "separator": separator}
    return frame


def split_long(text: str, separator: str, options: Namespace) -> tuple[Rows, Columns] | None:
    """The first rows, and the columns below them. None if the file is short or irregular."""
    head = re.match(rf"(?:.*\n){{{HEAD_LINES}}}", text)
    if not head or len(separator) > 1 or not separator.isascii() or separator in ' "':
        return None
    end = head.end()
    while (
        text.count('"', 0, end) % 2 and 0 < end < 2 * head.end()
    ):  # within a cell of several lines
        end = text.find("\n", end) + 1
    if not end or text.count('"', 0, end) % 2 or text.startswith("\ufeff", end):
        return None
    rows = split_rows(text[:end], separator)
    header = next(filter(any, without_title(rows, options)), [])
    if not (len(header) == len(rows[-1]) > 1 and any(rows[-1])):
        return None
    rest = read_regular(text[end:].encode(), separator, len(header))
    return None if rest is None else (rows, rest)


def parse_delimited(text: str, options: Namespace, expected: Collection[str]) -> pd.DataFrame:
    text = text.split("\n", options.skip_rows or 0)[-1]
    default = "\t" if {".tsv", ".tab"} & set(map(str.lower, options.data.suffixes)) else ","
    sniffed, has_escapes = sniffed_dialect(text, default)
    separator = (options.separator or sniffed).replace("\\t", "\t")
    if has_escapes and separator == sniffed:
        text = with_doubled_quotes(text, separator)
    try:
        rows, rest = split_long(text, separator, options) or (split_rows(text, separator), [])
    except (csv.Error, re.error) as error:
        raise ValueError(f"{options.data} is not a table: {error}. {hint_for(separator)}") from None
    return table_of(rows, options, expected, separator, rest)
