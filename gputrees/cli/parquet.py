"""Open a Parquet file, or a folder of them, as a dataset that gives pandas frames."""

import json
from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from ..data.stores import DatasetStore

SUFFIXES = (".parquet", ".parq", ".pq", ".pqt")
UNNAMED_INDEXES = ("__index_level_", "__null_dask_index__")


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES or path.is_dir()


def to_frame(table: pa.Table, is_whole: bool = False) -> pd.DataFrame:
    """A named index is a column like any other. Integers keep their digits beside gaps."""
    if about := table.schema.pandas_metadata:
        for column in about["columns"]:  # pandas cannot read all the Arrow types that it names
            if str(column["numpy_type"]).endswith("[pyarrow]"):
                column["numpy_type"] = "object"
        about["index_columns"] = about["index_columns"] if is_whole else []
        table = table.replace_schema_metadata({"pandas": json.dumps(about)})
    frame = table.to_pandas(
        types_mapper={pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}.get
    )
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(named).reset_index(drop=True).rename(columns=str)


def indexes_of(store: DatasetStore) -> list[Any]:
    return (store.schema.pandas_metadata or {}).get("index_columns", [])


def open_parquet(path: Path, is_whole: bool = False) -> DatasetStore:
    import pyarrow.dataset as ds

    form = ds.ParquetFileFormat(coerce_int96_timestamp_unit="us")  # for Spark's far dates
    partitioning = ds.partitioning(flavor="hive") if path.is_dir() else None
    try:
        dataset = ds.dataset(path.resolve(strict=True), format=form, partitioning=partitioning)
    except pa.ArrowException as error:
        raise ValueError(f"{path} is not a Parquet file that can be read: {error}.") from None
    store = DatasetStore(dataset, partial(to_frame, is_whole=is_whole))
    names = (name for name in store.names if not name.startswith(UNNAMED_INDEXES))
    indexes = indexes_of(store)
    return store.only(sorted(names, key=lambda name: name not in indexes))


def as_dataset(options: Namespace) -> DatasetStore | None:
    """None for a file that must be read whole: a named range of row numbers is in no column."""
    if not is_parquet(options.data) or options.skip_footer:
        return None
    store = open_parquet(options.data)
    indexes = indexes_of(store)
    has_range = any(isinstance(index, dict) and index["name"] is not None for index in indexes)
    return None if has_range or not store.n_rows else store
