"""Read CSV, TSV, Excel, Parquet and ARFF files into data frames."""

import io
import lzma
import sys
import zipfile
import zlib
from argparse import Namespace
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd
from pandas.io.common import get_handle

from ..data.doubts import suggest
from .arff import parse_arff
from .columns import tell
from .delimited import parse_delimited, table_of
from .parquet import is_parquet, open_parquet

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_text(path: Path, encoding: str) -> str:
    """A suffix such as .gz or .zip names a compression, and - the standard input."""
    source = sys.stdin.buffer if str(path) == "-" else path
    try:
        with get_handle(source, "rb", compression="infer", is_text=False) as opened:
            data = opened.handle.read()
    except (EOFError, ValueError, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{path} cannot be unpacked ({error}). Pass the file itself.") from None
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding).read()
        if "\0" in text:
            raise UnicodeError("it has NUL characters")
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"{path} cannot be read as {encoding} text ({error}). Name its encoding, as in "
            "--encoding cp1252 or --encoding utf-16, or give it the suffix of its own format."
        ) from None
    return text.removeprefix("\ufeff")


def cell_text(cell: Any) -> str:
    return str(cell).strip() if cell == cell else ""


def read_workbook(options: Namespace, expected: Collection[str]) -> pd.DataFrame:
    """Its cells go the way of a CSV file's, since a sheet has titles and stray words too."""
    from python_calamine import CalamineError

    path = options.data
    try:
        with pd.ExcelFile(path, "calamine") as book:
            names = book.sheet_names
            if options.sheet not in (None, *names):
                raise ValueError(f"{path} has no sheet {options.sheet!r}; it has {names}.")
            sheet = book.parse(options.sheet or 0, header=None, dtype=object, na_filter=False)
    except CalamineError as error:
        raise ValueError(f"{path} is not a workbook that can be read: {error}.") from None
    if len(names) > 1 and options.sheet is None:
        tell(f"Reading the sheet {names[0]!r} (overrule with --sheet).")
    rows = [list(map(cell_text, row)) for row in sheet.to_numpy()[options.skip_rows or 0 :]]
    return table_of(rows, options, expected, "")


def read_whole(options: Namespace, expected: Collection[str]) -> pd.DataFrame:
    path = options.data
    suffix = path.suffix.lower()
    if suffix in WORKBOOKS:
        return read_workbook(options, expected)
    if is_parquet(path):
        store = open_parquet(path, is_whole=True)
        return store.read(store.names)
    text = read_text(path, options.encoding)
    if ".arff" not in map(str.lower, path.suffixes[-2:]):
        return parse_delimited(text, options, expected)
    try:
        return parse_arff(text)
    except ValueError as error:
        raise ValueError(f"{path} is not an ARFF file that can be read: {error}.") from None


def read_file(options: Namespace, expected: Collection[str] = ()) -> pd.DataFrame:
    """`expected` has the columns of the model that will predict, if there is one."""
    frame = read_whole(options, expected)
    return frame.iloc[: max(len(frame) - (options.skip_footer or 0), 0)]


def require_columns(frame: pd.DataFrame, names: list[str], options: Namespace) -> None:
    for name in names:
        if name not in frame.columns:
            hint = suggest(name, frame.columns) if frame.shape[1] > 1 else ""
            hint = hint or " " + frame.attrs.get("hint", "")
            raise ValueError(
                f"{options.data} has no column {name!r}; it has {list(frame.columns[:12])}.{hint}"
            )
