"""Read a file's columns as a model read them in training, unless flags say otherwise."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd

from ..data.feature import Feature
from ..data.spelling import Spelling
from ..data.times import ALL_DATES, DURATIONS, TIMES
from ..kernels.layout import NUMERIC
from . import bulk, cells, dates
from .columns import (
    as_numbers,
    as_text,
    columns_of,
    complete,
    given_spelling,
    has_texts,
    is_untyped,
    parsed,
    refuse_totals,
    shown_mark,
    without_marks,
)
from .files import read_file, require_columns
from .parquet import as_dataset


def spelling_of(column: Any, feature: Feature, given: Spelling, in_file: str | None) -> Spelling:
    """Flags come first, then what the column itself proves, then the model's memory."""
    kept = feature.spelling
    proved = bulk.decimal_mark([column]) if is_untyped(column) else None
    return kept._replace(
        marks=given.marks or kept.marks,
        decimal_mark=given.decimal_mark or proved or kept.decimal_mark or in_file,
        thousands=given.thousands or kept.thousands,
    )


def parse_as(feature: Feature, texts: list[str], form: str | None, separator: str) -> list[Any]:
    name, spelling = feature.name, feature.spelling
    if feature.levels and isinstance(feature.levels[0], bool):
        known = cells.BOOLEANS | {"1": True, "0": False}
        if odd := [text for text in texts if text.lower() not in known]:
            raise ValueError(
                f"Column {name!r} should hold true or false, but has {odd[0]!r}. Correct it, or "
                f"pass --missing {odd[0]!r}."
            )
        return [known[text.lower()] for text in texts]
    if feature.measure in ALL_DATES:
        kept = spelling.date_format
        if not form and kept and dates.read_as(texts, kept).notna().all():
            form = kept
        return dates.parse_dates(texts, name, form or dates.find_format(texts, name))
    if feature.measure in (DURATIONS, TIMES):
        return cells.parse_clocks(texts, name, feature.measure == DURATIONS)
    numbers = cells.parse_numbers(texts, name, spelling)
    if spelling.decimal_mark is None:
        cells.doubt_points(texts, name, separator)
    return numbers


def in_known_form(column: Any, feature: Feature) -> Any:
    """Some systems save an accented letter as two characters."""
    texts = {level for level in feature.levels if isinstance(level, str) and not level.isascii()}
    if not texts:
        return column
    known = {normalize("NFC", text): text for text in sorted(texts)}
    codes, distinct = pd.factorize(column)
    forms = [own if own in texts else known.get(normalize("NFC", own), own) for own in distinct]
    return np.array([*forms, None], object)[codes]


def read_as_feature(column: Any, feature: Feature, options: Namespace, frame: pd.DataFrame) -> Any:
    is_plain = is_untyped(column) and feature.kind == NUMERIC and not feature.is_time
    if is_plain and (numbers := bulk.plain_numbers(column, feature.spelling)) is not None:
        return numbers
    column = without_marks(column, feature.spelling)
    if feature.has_text:
        spellings = {str(level).lower(): level for level in feature.levels[:3]}
        if spellings.keys() <= cells.BOOLEANS.keys() and len(spellings) == len(feature.levels):
            return np.array(
                [spellings.get(str(cell).lower(), cell) for cell in as_text(column)], object
            )
        return in_known_form(as_text(column), feature)
    if not has_texts(frame) or not (feature.kind == NUMERIC or feature.levels):
        return column
    separator = frame.attrs["separator"]
    return parsed(column, lambda texts: parse_as(feature, texts, options.date_format, separator))


class Rows(NamedTuple):
    X: pd.DataFrame
    kept: list[tuple[str, Any]]  # the cells of `--keep`
    offset: dict[str, Any]  # as an argument of `predict`; empty if there is none
    frame: pd.DataFrame  # the whole file


def read_numbers(frame: pd.DataFrame, name: str, role: str, options: Namespace) -> pd.Series:
    require_columns(frame, [name], options)
    given = given_spelling(options)
    spelling = given._replace(decimal_mark=given.decimal_mark or shown_mark(frame))
    column = without_marks(columns_of(frame)[name], spelling)
    return complete(pd.Series(as_numbers(column, name, spelling), name=name), role)


def read_offset(frame: pd.DataFrame, options: Namespace, model: Any) -> dict[str, Any]:
    fitted = model._fitted
    name = options.offset or fitted.roles.get("offset")
    if name is None and fitted.has_offset:
        raise ValueError("The model was fitted with an offset. Pass --offset COLUMN, or 0.")
    if name is None:
        return {}
    if not fitted.combiner.adds_steps:
        raise ValueError(f"--offset is for boosting, not {type(model).__name__}. Leave it out.")
    is_zero = name == "0" and name not in frame
    return {"offset": 0 if is_zero else read_numbers(frame, name, "--offset", options)}


def read_for_model(options: Namespace, model: Any) -> Rows:
    rows = rows_of(read_file(options, model._fitted.schema.names), options, model)
    refuse_totals(rows.X, options)
    return rows


def read_in_batches(options: Namespace, model: Any) -> Iterator[Rows]:
    if not (store := as_dataset(options)):
        return iter([read_for_model(options, model)])
    return (rows_of(frame, options, model) for _, frame in store.frames())


def rows_of(frame: pd.DataFrame, options: Namespace, model: Any) -> Rows:
    """The model takes on the flags' marks."""
    schema = model._fitted.schema
    require_columns(frame, options.keep, options)
    kept: list[tuple[str, Any]] = [(name, frame[name]) for name in options.keep]
    is_unnamed = not schema.has_names or options.header == "no"
    if is_unnamed and frame.shape[1] == len(schema.names):
        frame = frame.set_axis(schema.names, axis=1)
    require_columns(frame, schema.names, options)
    columns = columns_of(frame)
    given, in_file = given_spelling(options), shown_mark(frame)
    features = tuple(
        replace(feature, spelling=spelling_of(columns[feature.name], feature, given, in_file))
        for feature in schema.features
    )
    model._fitted = replace(model._fitted, schema=replace(schema, features=features))
    X = pd.DataFrame(
        {
            feature.name: read_as_feature(columns[feature.name], feature, options, frame)
            for feature in features
        }
    )
    return Rows(X, kept, read_offset(frame, options, model), frame)
