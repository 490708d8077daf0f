"""Tables that stay where they are, and are read a few columns or a batch of rows at a time."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import pyarrow as pa
from tqdm.auto import tqdm

from ..kernels.backend import Backend, starts_of
from .doubts import suggest

READ_CELLS = 1 << 21  # at once
MIN_BATCH_ROWS = 2048

BatchTask = Callable[..., Any]  # takes a backend, a frame, its first row's number, and its own
Own = Callable[[slice], tuple[Any, ...]]  # the arguments that are a batch's own


def shown(steps: Iterable[Any], title: str, total: int, unit: str) -> Any:
    """A pass over a table, with a bar on a terminal once it has taken a second."""
    return tqdm(steps, title, total, leave=False, unit=unit, disable=None, delay=1)


class Store(ABC):
    """Every pass gives the same rows in the same order."""

    names: tuple[Any, ...]
    n_rows: int
    is_columnar = False  # whole columns are cheaper to read than batches of rows

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_rows, len(self.names)

    @abstractmethod
    def read(self, names: Sequence[Any]) -> Any:
        """A data frame of those columns, whole."""

    @abstractmethod
    def map(self, backend: Backend, task: BatchTask, own: Own) -> Iterator[tuple[slice, Any]]:
        """Do the task on each batch of rows, where that lies. The results come in order."""

    def only(self, names: Iterable[Any]) -> Self:
        narrowed = copy.copy(self)
        narrowed.names = tuple(names)
        return narrowed


def holds(declared: pa.DataType, own: pa.DataType) -> bool:
    """Whether a file's column converts to the dataset's type with nothing lost."""
    plain = (kind.value_type if pa.types.is_dictionary(kind) else kind for kind in (declared, own))
    first, second = (pa.string() if kind == pa.large_string() else kind for kind in plain)
    try:
        schemas = [pa.schema({"": kind}) for kind in (first, second)]
        return pa.unify_schemas(schemas, promote_options="permissive").field(0).type == first
    except pa.ArrowException:
        return False


class DatasetStore(Store):
    """A `pyarrow.dataset.Dataset`. `convert` makes a frame of each table that is read."""

    is_columnar = True

    def __init__(self, dataset: Any, convert: Callable[[pa.Table], Any] = lambda table: table):
        self.schema = dataset.schema
        self.names = tuple(self.schema.names)
        self.convert = convert
        try:
            self.parts = list(dataset.get_fragments())
            self.options = {"schema": self.schema}
        except ValueError:  # it has a filter
            self.parts, self.options = [dataset], {}
        self.stamps = list(map(self.stamp_of, self.parts))
        counts = []
        for number, part in enumerate(self.parts):
            with self.reading(number):
                counts.append(part.count_rows())
        self.starts = starts_of(np, np.array(counts, np.int64)).tolist()
        self.n_rows = self.starts[-1]
        self.check_files([part for part in self.parts if hasattr(part, "path")])

    @staticmethod
    def stamp_of(part: Any) -> list[Any]:
        paths = [part.path] if hasattr(part, "path") else getattr(part, "files", [])
        files = part.filesystem.get_file_info(paths) if paths and part.filesystem else []
        return [(file.size, file.mtime_ns) for file in files]

    def check_files(self, files: list[Any]) -> None:
        """PyArrow would fill in an absent column with gaps, and pass over an extra one."""
        for file in files:
            own, first = file.physical_schema, files[0].physical_schema
            if own.equals(first) and file is not files[0]:
                continue
            for name in sorted(set(own.names) ^ set(first.names)):
                has, lacks = (file, files[0]) if name in own.names else (files[0], file)
                raise ValueError(
                    f"{has.path} has the column {name!r}, and {lacks.path} has not. Give all files "
                    "the same columns."
                )
            for name in set(own.names) & set(self.names):
                kind, declared = own.field(name).type, self.schema.field(name).type
                if kind != declared and not holds(declared, kind):
                    raise ValueError(
                        f"Column {name!r} is {kind} in {file.path}, but {declared} in the dataset. "
                        "Write all files with one type, or give the dataset a wider schema=."
                    )

    @contextmanager
    def reading(self, number: int) -> Iterator[None]:
        part = self.parts[number]
        path = getattr(part, "path", "A file of the dataset")
        try:
            yield
        except (OSError, pa.ArrowException) as error:
            if isinstance(error, MemoryError):
                raise
            raise ValueError(f"{path} cannot be read ({error}). Write it again.") from error
        finally:
            if self.stamp_of(part) != self.stamps[number]:
                raise ValueError(f"{path} changed while it was read. Leave it be, and start again.")

    def schema_of(self, names: Sequence[Any]) -> pa.Schema:
        return pa.schema(map(self.schema.field, names), self.schema.metadata)

    def read(self, names: Sequence[Any]) -> Any:
        tables = [self.schema_of(names).empty_table()]

        def read_part(number: int) -> pa.Table:
            with self.reading(number):
                return self.parts[number].to_table(columns=list(names), **self.options)

        with ThreadPoolExecutor(pa.cpu_count()) as threads:
            tables += threads.map(read_part, range(len(self.parts)))
        return self.convert(pa.concat_tables(tables))

    def streamed(self, file: Any, size: int) -> Iterator[pa.Table]:
        """A Parquet file by its pages. A scanner would read ahead by whole row groups."""
        from pyarrow.dataset import get_partition_keys
        from pyarrow.parquet import ParquetFile

        unit = file.format.read_options.coerce_int96_timestamp_unit
        keys, stored = get_partition_keys(file.partition_expression), file.physical_schema.names
        schema = self.schema_of(self.names)
        with file.open() as source:
            reader = ParquetFile(
                source, buffer_size=1 << 16, pre_buffer=False, coerce_int96_timestamp_unit=unit
            )
            groups = [group.id for group in file.row_groups if group.num_rows]
            columns = sorted(set(self.names) & set(stored))
            for batch in reader.iter_batches(size, groups, columns) if groups else ():
                own = dict(zip(batch.schema.names, batch.columns, strict=True))
                own |= {
                    name: pa.repeat(keys.get(name), len(batch))
                    for name in set(self.names) - set(own)
                }
                yield pa.table(
                    [own[field.name].cast(field.type) for field in schema], schema=schema
                )

    def tables(self) -> Iterator[pa.Table]:
        size = max(MIN_BATCH_ROWS, READ_CELLS // max(len(self.names), 1))
        for number, part in enumerate(self.parts):
            with self.reading(number):
                if hasattr(part, "row_groups"):
                    yield from self.streamed(part, size)
                else:
                    batches = part.to_batches(
                        columns=list(self.names), batch_size=size, **self.options
                    )
                    yield from (pa.Table.from_batches([batch]) for batch in batches)

    def frames(self) -> Iterator[tuple[slice, Any]]:
        first = 0
        with shown((), "Reading rows", self.n_rows, "row") as bar:
            for table in filter(len, self.tables()):
                yield slice(first, first + len(table)), self.convert(table)
                first += len(table)
                bar.update(len(table))

    def map(self, backend: Backend, task: BatchTask, own: Own) -> Iterator[tuple[slice, Any]]:
        for rows, frame in self.frames():
            yield rows, task(backend, frame, rows.start, *own(rows))


def as_store(X: Any) -> Store | None:
    if isinstance(X, Store):
        return X
    is_dataset = type(X).__module__.startswith("pyarrow") and hasattr(X, "get_fragments")
    return DatasetStore(X) if is_dataset else None


def take_named(X: Any, **arguments: Any) -> tuple[Any, ...]:
    """X and the arguments. Of a store, those that name columns are read, and X has the others."""
    store = as_store(X)
    if store is None:
        return X, *arguments.values()
    named = {key: name for key, name in arguments.items() if isinstance(name, str)}
    for key, name in named.items():
        if name not in store.names:
            raise ValueError(
                f"{key}={name!r} is not a column of X.{suggest(name, map(str, store.names))}"
            )
        arguments[key] = store.read([name])[name]
    rest = store.only(name for name in store.names if name not in named.values())
    return rest, *arguments.values()
