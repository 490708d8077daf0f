"""Read CSV, TSV, Parquet and ARFF files into data frames."""

import io
from argparse import Namespace
from pathlib import Path

import pandas as pd

from ..data.schema import suggest

LAYOUT_HINT = (
    "If lines come before the header, pass --skip-rows N; if cells are not separated by "
    "{separator!r}, pass --separator, as in --separator ';'."
)


def is_delimited(path: Path) -> bool:
    return path.suffix.lower() not in (".parquet", ".pq", ".arff")


def separator_of(options: Namespace) -> str:
    default = "\t" if options.data.suffix.lower() in (".tsv", ".tab") else ","
    return (options.separator or default).replace("\\t", "\t")


def read_text(path: Path, encoding: str) -> str:
    try:
        return path.read_text(encoding)
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"{path} cannot be read as {encoding} text ({error}). Name its encoding, as in "
            "--encoding cp1252 or --encoding utf-16."
        ) from None


def read_delimited(options: Namespace) -> pd.DataFrame:
    """Every cell as text, without its outer spaces, and empty if it is missing."""
    path, separator = options.data, separator_of(options)
    text = read_text(path, options.encoding).split("\n", options.skip_rows)[-1]
    try:
        cells = pd.read_csv(
            io.StringIO(text),
            sep=separator,
            header=None,
            dtype=str,
            keep_default_na=False,
            engine="python",
        )
    except ValueError as error:
        raise ValueError(
            f"{path} is not a table: {error}. {LAYOUT_HINT.format(separator=separator)}"
        ) from None
    is_short, cells = (
        cells.isna().any(axis=1),
        cells.fillna("").apply(lambda column: column.str.strip()),
    )
    is_filled = cells != ""
    cells = cells.loc[is_filled.any(axis=1), is_filled.any(axis=0)]
    if len(short := cells[is_short[cells.index]]):
        raise ValueError(
            f"{path} has a row with fewer cells than the header, starting {short.iloc[0, 0]!r}. "
            "Give it empty cells for its missing values, or remove it."
        )
    if len(cells) < 2:
        raise ValueError(f"{path} needs a header and at least one row of data.")
    names = [name or f"column {place + 1}" for place, name in cells.iloc[0].items()]
    if repeated := [name for name in dict.fromkeys(names) if names.count(name) > 1]:
        raise ValueError(
            f"{path} has the column {repeated[0]!r} twice. Rename one. "
            f"{LAYOUT_HINT.format(separator=separator)}"
        )
    return cells[1:].set_axis(names, axis=1).reset_index(drop=True)


def read_arff(options: Namespace) -> pd.DataFrame:
    import arff

    try:
        contents = arff.loads(read_text(options.data, options.encoding))
    except arff.ArffException as error:
        raise ValueError(f"{options.data} is not an ARFF file that can be read: {error}") from None
    frame = pd.DataFrame(contents["data"], columns=[name for name, _ in contents["attributes"]])
    for name, kind in contents["attributes"]:
        if kind != "STRING":
            frame[name] = (
                pd.Categorical(frame[name], kind)
                if isinstance(kind, list)
                else frame[name].astype(float)
            )
    return frame


def read_file(options: Namespace) -> pd.DataFrame:
    if is_delimited(options.data):
        return read_delimited(options)
    if options.data.suffix.lower() == ".arff":
        return read_arff(options)
    with options.data.open("rb") as file:
        try:
            return pd.read_parquet(file).rename(columns=str)
        except (ValueError, OSError) as error:
            raise ValueError(
                f"{options.data} is not a Parquet file that can be read: {error}"
            ) from None


def require_columns(frame: pd.DataFrame, names: list[str], options: Namespace) -> None:
    for name in names:
        if name not in frame.columns:
            hint = suggest(name, frame.columns) if frame.shape[1] > 1 else ""
            if not hint and is_delimited(options.data):
                hint = " " + LAYOUT_HINT.format(separator=separator_of(options))
            raise ValueError(
                f"{options.data} has no column {name!r}; it has {list(frame.columns[:12])}.{hint}"
            )
