"""Write results without harming what is already there."""

import csv
import io
import re
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa

from ..data.targets import as_objects
from ..storage.archive import replacing
from .parquet import is_parquet

Columns = list[tuple[str, Any]]  # of a batch of rows: names and cells

# What a spreadsheet would run. A lone sign or a signed number is an ordinary label.
FORMULA = re.compile(r"[=@\t\r]|[-+](?![0-9.]*\Z)")


def check_destination(path: Path | None, *sources: Path) -> None:
    """Before the work, so that none is wasted."""
    if path is None:
        return
    if not path.resolve().parent.is_dir() or path.is_dir():
        raise ValueError(f"Cannot write {path}: name a file in a folder that exists.")
    if is_parquet(path) and any(source.resolve() in path.resolve().parents for source in sources):
        raise ValueError(f"{path} would become part of the input. Write to another folder.")
    if path.exists() and any(source.exists() and path.samefile(source) for source in sources):
        raise ValueError(f"{path} is an input of this command. Write to another file.")


def inert(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def csv_cells(column: Any) -> list[Any]:
    if isinstance(column, pd.Series):
        column = column.astype(object).where(column.notna(), "")
    if isinstance(column, np.ndarray) and column.dtype.kind in "biuf":
        return column.tolist()
    cells = as_objects(column) if isinstance(column, np.ndarray) else list(column)
    texts = {cell for cell in cells if isinstance(cell, str)}
    return list(map(inert, cells)) if any(map(FORMULA.match, texts)) else cells


def write_csv(batches: Iterable[Columns], write: Callable[[str], Any]) -> None:
    for number, columns in enumerate(batches):
        header, cells = zip(*columns, strict=True)
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerows([map(inert, header)] * (number == 0))
        writer.writerows(zip(*map(csv_cells, cells), strict=True))
        write(text.getvalue())


def write_parquet(batches: Iterable[Columns], file: BinaryIO) -> None:
    """A kept column may have only gaps in the first batch, and is then taken for text."""
    from pyarrow.parquet import ParquetWriter

    with ExitStack() as stack:
        writer = None
        for columns in batches:
            names, cells = zip(*columns, strict=True)
            if len(set(names)) < len(names):
                raise ValueError(
                    f"Parquet needs distinct names, not {names!r:.80}. Write a CSV file."
                )
            table = pa.table([pa.array(column, from_pandas=True) for column in cells], names)
            fields = [(f.name, pa.string()) if f.type == pa.null() else f for f in table.schema]
            writer = writer or stack.enter_context(ParquetWriter(file, pa.schema(fields)))
            writer.write_table(table.cast(writer.schema))


def write_table(batches: Iterable[Columns], path: Path | None) -> None:
    """As Parquet if the path's suffix says so, and else as CSV."""
    if path is None:
        return write_csv(batches, sys.stdout.write)
    with replacing(path) as file:
        if is_parquet(path):
            write_parquet(batches, file)
        else:
            write_csv(batches, lambda text: file.write(text.encode()))


def save_figure(ax: Any, path: Path) -> None:
    with replacing(path) as file:
        ax.figure.savefig(file, format=path.suffix[1:] or "png", dpi=130)
