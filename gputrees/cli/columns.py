"""Decide what a file's columns hold, and say so."""

import sys
from argparse import Namespace
from collections.abc import Callable
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from ..data.columns import Levels, as_levels, from_series, is_number
from ..data.doubts import folded
from ..data.feature import Feature
from ..data.schema import Schema
from ..data.times import ALL_DATES, DURATIONS, NUMBERS, TIMES
from ..kernels.layout import NUMERIC, Array
from . import cells
from .files import is_delimited, read_file, require_columns

MAX_NUMERIC_CLASSES = 20
MAX_NAMED = 50  # columns in a note
Parse = Callable[[list[str]], list[Any] | None]  # a value for each distinct text, if it is not text


class Training(NamedTuple):
    X: pd.DataFrame
    y: pd.Series
    weights: Array  # or None
    classifies: bool


def tell(message: str) -> None:
    print(message, file=sys.stderr)


def parsed(column: Array, parse: Parse) -> Array:
    """Each distinct text of an object array is parsed once. Marks such as NA become missing."""
    codes, distinct = pd.factorize(column)
    is_known = [text not in cells.GAPS for text in distinct]
    values = parse([text for text in distinct if text not in cells.GAPS])
    if values is None:
        return column
    are_floats = all(type(value) is float for value in values)
    table = np.full(len(distinct) + 1, np.nan) if are_floats else np.full(len(distinct) + 1, None)
    table[:-1][is_known] = values
    return table[codes]


def is_mostly(pattern: Callable[[str], Any], texts: list[str], column: Array) -> bool:
    """A stray word does not make a column text: that would be a silent misreading."""
    words = {text for text in texts if not pattern(text)}
    if len(words) < (len(texts) - len(words)) / 4 or not words:
        return True
    known = [cell for cell in column if cell is not None and cell not in cells.GAPS]
    return sum(cell in words for cell in known) < 0.1 * len(known)


def inferred(column: Array, name: str, options: Namespace, mark: str) -> Array:
    way_out = f"; if the column is text, pass --text {name!r}"

    def is_amount(text: str, has_many: bool) -> Any:  # a few sizes, such as "5 kg", make levels
        is_number = cells.NUMBER[mark].fullmatch(text) or cells.GROUPED_NUMBER.fullmatch(text)
        return is_number or (has_many and cells.WITH_UNIT.fullmatch(text))

    def parse(texts: list[str]) -> list[Any] | None:
        if not texts:
            return []
        form = options.date_format
        has_many = len(texts) > MAX_NUMERIC_CLASSES
        has_form = form not in (None, "ISO8601")  # a bare year would pass for that one
        if is_mostly(cells.DATE.fullmatch, texts, column) or (
            has_form and pd.to_datetime(texts, format=form, utc=True, errors="coerce").notna().all()
        ):
            dates, found = cells.parse_dates(texts, name, form, way_out)
            if found not in (form, "ISO8601"):
                tell(f"Dates in {name!r} are read as {found} (overrule with --date-format).")
            return dates
        if all(map(cells.CLOCK.fullmatch, texts)) and name != options.target:
            return cells.parse_clocks(texts, name)
        if all(text.lower() in cells.BOOLEANS for text in texts) and name != options.target:
            return [cells.BOOLEANS[text.lower()] for text in texts]
        if any(map(cells.CODE.fullmatch, texts)):
            return None
        if is_mostly(lambda text: is_amount(text, has_many), texts, column):
            return cells.parse_numbers(texts, name, mark, way_out)
        return None

    return parsed(column, parse)


def as_text(column: Any) -> Any:
    """An object array, or categories of text as they are."""
    if isinstance(column.dtype, pd.CategoricalDtype) and all(
        type(level) is str for level in column.cat.categories
    ):
        return column
    codes, distinct = pd.factorize(column)
    texts = [
        str(level).removesuffix(".0") if is_number(level) else str(level)
        for level in distinct.tolist()
    ]
    return np.array([*texts, None], object)[codes]


def as_numbers(column: Any, name: str, mark: str) -> Array:
    return parsed(
        np.asarray(as_text(column), object), lambda texts: cells.parse_numbers(texts, name, mark)
    )


def read_cells(options: Namespace, expected: list[str]) -> tuple[pd.DataFrame, str]:
    """The file, and its decimal mark."""
    frame = read_file(options, expected)
    if not is_delimited(options.data):
        return frame.mask(frame.isin(["", *options.missing])) if options.missing else frame, "."
    texts = (cell for cell in pd.unique(frame.to_numpy().ravel()) if cell is not None)
    return frame, "," if options.decimal_comma else cells.decimal_mark(texts)


def columns_of(frame: pd.DataFrame, options: Namespace) -> dict[str, Any]:
    """Text cells are plain arrays, since pandas takes long over each column."""
    if is_delimited(options.data):
        return dict(zip(frame.columns, frame.to_numpy().T, strict=True))
    return dict(frame.items())


def note_kinds(X: pd.DataFrame) -> None:
    kinds: dict[str, list[str]] = {}
    for name, dtype in X.dtypes.items():
        column = None if dtype == np.float64 else read_series(X[name])
        kind = "text" if isinstance(column, Levels) else column.measure if column else NUMBERS
        kinds.setdefault(kind, []).append(name)
        if isinstance(column, Levels):
            note_twins(name, column.levels)
    for kind, names in kinds.items():
        more = f" and {len(names) - MAX_NAMED:,} more" * (len(names) > MAX_NAMED)
        flag = "--number" if kind == "text" else "--text"
        tell(f"Taken as {kind} (overrule with {flag} COLUMN): {', '.join(names[:MAX_NAMED])}{more}")


def note_twins(name: str, levels: tuple[Any, ...]) -> None:
    seen: dict[str, Any] = {}
    for level in levels:
        if seen.setdefault(folded(level), level) is not level:
            tell(
                f"Note: {name!r} has {seen[folded(level)]!a} and {level!a}, which differ only in "
                "letter case, spacing or Unicode form, and are taken as different."
            )
            return


def read_series(column: pd.Series) -> Any:
    return from_series(nw.from_native(column, series_only=True), f"column {column.name!r}")


def choose_task(y: pd.Series, options: Namespace, mark: str) -> tuple[pd.Series, bool]:
    """The target as the task takes it, and whether the task is to classify."""
    column = read_series(y)
    is_numeric = not isinstance(column, Levels) and column.measure == NUMBERS
    is_whole = is_numeric and bool((column.values % 1 == 0).all())
    classifies = not is_numeric or (is_whole and y.nunique() <= MAX_NUMERIC_CLASSES)
    if options.task:
        classifies = options.task == "classify"
    if not classifies:
        tell(f"Regressing on {y.name!r} (overrule with --task classify).")
        return pd.Series(
            column.values if is_numeric else as_numbers(y, str(y.name), mark), name=y.name
        ), False
    tell(f"Classifying {y.name!r}, which has {y.nunique()} classes (overrule with --task regress).")
    if isinstance(column, Levels):
        note_twins(str(y.name), column.levels)
    if is_whole:
        exact = as_levels(column, "the target")
        return pd.Series(pd.Series(exact.levels).to_numpy()[exact.codes], name=y.name), True
    return pd.Series(as_text(y), name=y.name) if is_numeric else y, True


def read_training(options: Namespace) -> Training:
    frame, mark = read_cells(options, [])
    named = [options.target, *options.text, *options.number, *options.drop]
    require_columns(frame, named, options)
    dropped = set(options.drop) - {options.target}
    columns = {}
    if frame.attrs.get("has_row_names") and frame.columns[0] not in named and frame.shape[1] > 2:
        dropped.add(frame.columns[0])
        tell(
            "The first column has no name, and is left out as row names (keep it with "
            "--text 'column 1' or --number 'column 1')."
        )
    for name, column in columns_of(frame, options).items():
        if name in dropped:
            continue
        if name in options.text:
            column = as_text(column)
        elif name in options.number:
            column = as_numbers(column, name, mark)
        elif is_delimited(options.data):
            column = inferred(column, name, options, mark)
        columns[name] = column
    X = pd.DataFrame(columns)
    y = X.pop(options.target)
    if y.isna().any():
        raise ValueError(
            f"The target {y.name!r} is missing in data row {y.isna().argmax() + 1}. Fill it in, "
            "or remove that row."
        )
    note_kinds(X)
    y, classifies = choose_task(y, options, mark)
    return Training(X, y, getattr(frame.attrs.get("weights"), "values", None), classifies)


def parse_as(feature: Feature, texts: list[str], options: Namespace, mark: str) -> list[Any]:
    if feature.levels and isinstance(feature.levels[0], bool):
        known = cells.BOOLEANS | {"1": True, "0": False}
        if odd := [text for text in texts if text.lower() not in known]:
            raise ValueError(
                f"Column {feature.name!r} should hold true or false, but has {odd[0]!r}. Correct "
                f"it, or pass --missing {odd[0]!r}."
            )
        return [known[text.lower()] for text in texts]
    if feature.measure in ALL_DATES:
        return cells.parse_dates(texts, feature.name, options.date_format)[0]
    if feature.measure in (DURATIONS, TIMES):
        return cells.parse_clocks(texts, feature.name, feature.measure == DURATIONS)
    return cells.parse_numbers(texts, feature.name, mark)


def read_as_feature(column: Any, feature: Feature, options: Namespace, mark: str) -> Any:
    if feature.has_text:
        spellings = {str(level).lower(): level for level in feature.levels[:3]}
        if spellings.keys() <= cells.BOOLEANS.keys() and len(spellings) == len(feature.levels):
            return np.array(
                [spellings.get(str(cell).lower(), cell) for cell in as_text(column)], object
            )
        return as_text(column)
    if not is_delimited(options.data) or not (feature.kind == NUMERIC or feature.levels):
        return column
    return parsed(column, lambda texts: parse_as(feature, texts, options, mark))


def read_for_model(
    options: Namespace, schema: Schema
) -> tuple[pd.DataFrame, list[tuple[str, Any]]]:
    """The model's columns, each read as in training, and the cells of those to keep."""
    frame, mark = read_cells(options, schema.names)
    require_columns(frame, options.keep, options)
    kept = [
        (name, frame[name].astype(object).where(frame[name].notna(), "")) for name in options.keep
    ]
    is_unnamed = not schema.has_names or options.header == "no"
    if is_unnamed and frame.shape[1] == len(schema.names):
        frame = frame.set_axis(schema.names, axis=1)
    require_columns(frame, schema.names, options)
    columns = columns_of(frame, options)
    read = {
        feature.name: read_as_feature(columns[feature.name], feature, options, mark)
        for feature in schema.features
    }
    return pd.DataFrame(read), kept
