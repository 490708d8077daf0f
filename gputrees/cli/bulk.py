"""The cells of a long file, a column at a time and never as Python strings."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..data.spelling import GAPS, Spelling
from ..kernels.layout import Array
from .cells import proves_mark

LOOKED_AT = 256  # cells at a time


def read_regular(data: bytes, separator: str, width: int) -> list[pa.ChunkedArray] | None:
    """None unless all rows have so many cells, and quotes only enclose whole ones."""
    cell = rf'(?:"(?:[^"]|"")*"|[^"\n{re.escape(separator)}]*)'
    cells = rf"\A{cell}(?:[\n{re.escape(separator)}]{cell})*\z"
    has_quotes = b'"' in data
    if (
        has_quotes
        and not pc.match_substring_regex(pa.scalar(data, pa.large_binary()), cells).as_py()
    ):
        return None
    names = list(map(str, range(width)))
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 23),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=has_quotes),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                check_utf8=False,
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        return None
    columns = table.columns
    del table
    for place, column in enumerate(columns):
        if may_have_spaces(column):
            columns[place] = without(pc.utf8_trim_whitespace(column), [""])
    return columns


def may_have_spaces(column: pa.ChunkedArray) -> bool:
    """As signed bytes, all beyond ASCII lie below the space too."""
    texts = (np.frombuffer(chunk.buffers()[2] or b"", np.int8) for chunk in column.chunks)
    return any(text.min(initial=127) <= ord(" ") for text in texts)


def without(column: pa.ChunkedArray, texts: Iterable[str]) -> pa.ChunkedArray:
    is_found = pc.is_in(column, pa.array(texts, pa.string()))
    return pc.if_else(is_found, None, column) if pc.any(is_found).as_py() else column


def as_objects(column: pa.ChunkedArray) -> Array:
    """Equal cells share one string."""
    distinct = column.unique()
    return np.array(distinct.to_pylist(), object)[pc.index_in(column, distinct).to_numpy()]


def cells_with(mark: str, column: pa.ChunkedArray) -> Iterator[str]:
    for part in (column[:LOOKED_AT], column[LOOKED_AT:]):
        if len(part):
            yield from part.filter(pc.match_substring(part, mark)).unique().to_pylist()


def decimal_mark(columns: list[pa.ChunkedArray]) -> str | None:
    """The one without which some number cannot be read; a point, if both are needed."""
    for mark in ".,":
        if any(proves_mark(cell, mark) for column in columns for cell in cells_with(mark, column)):
            return mark
    return None


def plain_numbers(column: pa.ChunkedArray, spelling: Spelling) -> Array:
    """None unless every cell is a gap, or a number that leaves nothing to doubt."""
    if spelling.thousands or spelling.date_format or len(column) < LOOKED_AT:
        return None
    mark = spelling.decimal_mark
    fraction = rf"(?:[{mark}][0-9]+)?(?:[eE][-+]?[0-9]{{1,2}})?" if mark else ""
    pattern = rf"\A-?(?:0|[1-9][0-9]{{0,14}}){fraction}\z"
    odd = column.filter(pc.invert(pc.match_substring_regex(column, pattern)))
    if len(odd) or spelling.marks:
        gaps = [*GAPS, *spelling.marks]
        if without(odd, gaps).null_count < len(odd):
            return None
        column = without(column, gaps)
    pointed = pc.replace_substring(column, ",", ".") if mark == "," else column
    numbers = pointed.cast(pa.float64()).to_numpy()
    return np.where(np.isin(numbers, spelling.marked_numbers), np.nan, numbers)
