"""Read CSV, TSV, Parquet and ARFF files into data frames."""

import json
from argparse import Namespace
from collections.abc import Collection
from pathlib import Path

import pandas as pd
import pyarrow as pa

from ..data.doubts import suggest
from .arff import parse_arff
from .delimited import parse_delimited


def is_delimited(path: Path) -> bool:
    return path.suffix.lower() not in (".parquet", ".pq", ".arff")


def read_text(path: Path, encoding: str) -> str:
    try:
        text = path.read_text(encoding)
        if "\0" in text:
            raise UnicodeError("it has NUL characters")
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"{path} cannot be read as {encoding} text ({error}). Name its encoding, as in "
            "--encoding cp1252 or --encoding utf-16."
        ) from None
    return text.removeprefix("\ufeff")


def read_parquet(path: Path) -> pd.DataFrame:
    """A named index is a column like any other. Integers keep their digits beside gaps."""
    import pyarrow.parquet

    with path.open("rb") as file:
        table = pyarrow.parquet.read_table(file)
    if about := table.schema.pandas_metadata:
        for column in about["columns"]:  # pandas cannot read all the Arrow types that it names
            if str(column["numpy_type"]).endswith("[pyarrow]"):
                column["numpy_type"] = "object"
        table = table.replace_schema_metadata({"pandas": json.dumps(about)})
    frame = table.to_pandas(
        types_mapper={pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}.get
    )
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(named).reset_index(drop=True).rename(columns=str)


def read_file(options: Namespace, expected: Collection[str] = ()) -> pd.DataFrame:
    """`expected` has the columns of the model that will predict, if there is one."""
    path = options.data
    if is_delimited(path):
        return parse_delimited(read_text(path, options.encoding), options, expected)
    text = read_text(path, options.encoding) if path.suffix.lower() == ".arff" else None
    try:
        return read_parquet(path) if text is None else parse_arff(text)
    except (ValueError, pa.ArrowException) as error:
        kind = "a Parquet" if text is None else "an ARFF"
        raise ValueError(f"{path} is not {kind} file that can be read: {error}.") from None


def require_columns(frame: pd.DataFrame, names: list[str], options: Namespace) -> None:
    for name in names:
        if name not in frame.columns:
            hint = suggest(name, frame.columns) if frame.shape[1] > 1 else ""
            hint = hint or " " + frame.attrs.get("hint", "")
            raise ValueError(
                f"{options.data} has no column {name!r}; it has {list(frame.columns[:12])}.{hint}"
            )
