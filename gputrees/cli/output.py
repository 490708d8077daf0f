"""Write results without harming what is already there."""

import csv
import io
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..storage.archive import replacing

# What a spreadsheet would run. A lone sign or a signed number is an ordinary label.
FORMULA = re.compile(r"[=@\t\r]|[-+](?![0-9.]*\Z)")


def check_destination(path: Path | None, *sources: Path) -> None:
    """Before the work, so that none is wasted."""
    if path is None:
        return
    if not path.resolve().parent.is_dir() or path.is_dir():
        raise ValueError(f"Cannot write {path}: name a file in a folder that exists.")
    if path.exists() and any(source.exists() and path.samefile(source) for source in sources):
        raise ValueError(f"{path} is an input of this command. Write to another file.")


def inert(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def write_csv(rows: Iterable[Iterable[Any]], path: Path | None) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(inert, row) for row in rows)
    if path is None:
        sys.stdout.write(text.getvalue())
    else:
        with replacing(path) as file:
            file.write(text.getvalue().encode())


def save_figure(ax: Any, path: Path) -> None:
    with replacing(path) as file:
        ax.figure.savefig(file, format=path.suffix[1:] or "png", dpi=130)
