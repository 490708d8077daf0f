"""Decide what a training file's columns hold, and say so."""

from argparse import Namespace
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from ..data.columns import Levels, as_levels
from ..data.doubts import folded
from ..data.spelling import CLOCK, CODE, DATE, GAPS, GROUPED_NUMBER, NUMBER, WITH_UNIT, Spelling
from ..data.stores import DatasetStore
from ..data.texts import typed
from ..data.times import NUMBERS
from ..kernels.layout import Array
from . import cells, dates
from .bulk import plain_numbers
from .columns import (
    as_numbers,
    as_text,
    columns_of,
    complete,
    given_spelling,
    has_texts,
    is_untyped,
    parsed,
    read_series,
    refuse_totals,
    shown_mark,
    tell,
    weights_of,
    without_marks,
)
from .files import read_file, require_columns
from .parquet import as_dataset, to_frame

MAX_NUMERIC_CLASSES = 20
MAX_NAMED = 50  # columns in a note


class Training(NamedTuple):
    X: Any  # a frame, or a store
    y: pd.Series
    weights: Array  # or None
    classifies: bool
    levels: list[str]  # the columns that the user named as text
    spellings: dict[str, Spelling]
    extras: dict[str, pd.Series]  # `offset` and `groups`, if they are given

    def prepared(self, model: Any) -> Any:
        """The unfitted model, told of `levels`."""
        given = model.categorical_features
        if given is None or isinstance(given, str):
            return model.set_params(categorical_features=self.levels or given)
        if all(isinstance(item, bool) for item in given):
            given = [place for place, is_chosen in enumerate(given) if is_chosen]
        return model.set_params(categorical_features=[*given, *self.levels])

    def with_spellings(self, model: Any) -> Any:
        """The fitted model, which will read later files as this one was read."""
        schema = model._fitted.schema
        features = tuple(
            replace(
                feature,
                spelling=self.spellings[feature.name]._replace(is_text=feature.spelling.is_text),
            )
            for feature in schema.features
        )
        model._fitted = replace(model._fitted, schema=replace(schema, features=features))
        return model


def is_mostly(pattern: Callable[[str], Any], texts: list[str], column: Array) -> bool:
    """A stray word does not make a column text: that would be a silent misreading."""
    words = {text for text in texts if not pattern(text)}
    if len(words) < (len(texts) - len(words)) / 4 or not words:
        return True
    known = [cell for cell in column if cell is not None and cell not in GAPS]
    return sum(cell in words for cell in known) < 0.1 * len(known)


def inferred(
    column: Array, name: str, spelling: Spelling, separator: str, is_target: bool
) -> tuple[Array, str | None]:
    """The column in the type that its texts spell, and the format of its dates."""
    way_out = f"; if the column is text, pass --text {name!r}"
    form = None

    def is_amount(text: str, has_many: bool) -> Any:  # a few sizes, such as "5 kg", make levels
        is_number = NUMBER[spelling.decimal_mark or "."].fullmatch(text)
        return (
            is_number or GROUPED_NUMBER.fullmatch(text) or (has_many and WITH_UNIT.fullmatch(text))
        )

    def parse(texts: list[str]) -> list[Any] | None:
        nonlocal form
        if not texts:
            return []
        given = spelling.date_format
        has_many = len(texts) > MAX_NUMERIC_CLASSES
        if is_mostly(DATE.fullmatch, texts, column) or (
            given not in (None, dates.ISO)  # a bare year would pass for that one
            and dates.read_as(texts, str(given)).notna().all()
        ):
            form = given or dates.find_format(texts, name)
            if form not in (given, dates.ISO):
                tell(f"Dates in {name!r} are read as {form} (overrule with --date-format).")
            return dates.parse_dates(texts, name, form, way_out)
        if all(map(CLOCK.fullmatch, texts)) and not is_target:
            return cells.parse_clocks(texts, name)
        if all(text.lower() in cells.BOOLEANS for text in texts) and not is_target:
            return [cells.BOOLEANS[text.lower()] for text in texts]
        if any(map(CODE.fullmatch, texts)):
            return None
        if not is_mostly(lambda text: is_amount(text, has_many), texts, column):
            return None
        numbers = cells.parse_numbers(texts, name, spelling, way_out)
        if spelling.decimal_mark is None:
            cells.doubt_points(texts, name, separator)
        return numbers

    return parsed(column, parse), form


def twins_in(levels: tuple[Any, ...]) -> str | None:
    seen: dict[str, Any] = {}
    for level in levels:
        if seen.setdefault(folded(level), level) is not level:
            return (
                f"{seen[folded(level)]!a} and {level!a}, which differ only in letter case, spacing "
                "or Unicode form"
            )
    return None


def note_kinds(X: Any, named: list[str]) -> None:
    kinds: dict[str, list[str]] = {}
    is_stored = isinstance(X, DatasetStore)
    for name in X.names if is_stored else X.columns:
        is_float = (
            pa.types.is_floating(X.schema.field(name).type)
            if is_stored
            else X[name].dtype == np.float64
        )
        is_skipped = is_float and name not in named
        column = None if is_skipped else read_series((X.read([name]) if is_stored else X)[name])
        column = column if column is None or name in named else typed(column, name)
        kind = "text" if isinstance(column, Levels) else column.measure if column else NUMBERS
        kinds.setdefault(kind, []).append(name)
        if isinstance(column, Levels) and (twins := twins_in(column.levels)):
            tell(f"Note: {name!r} has {twins}, and are taken as different.")
    for kind, names in kinds.items():
        more = f" and {len(names) - MAX_NAMED:,} more" * (len(names) > MAX_NAMED)
        flag = "--number" if kind == "text" else "--text"
        tell(f"Taken as {kind} (overrule with {flag} COLUMN): {', '.join(names[:MAX_NAMED])}{more}")


def refuse_odd_classes(y: pd.Series, is_text_file: bool) -> None:
    """Those that are more likely a missing value, or another class misspelt."""
    column = read_series(y)
    if not isinstance(column, Levels) or column.is_categorical:
        return
    way_out = f"or pass --text {y.name!r} to take every text as a class."
    if is_text_file and (is_gap := y.isin(GAPS - {"None"})).any():
        raise ValueError(
            f"The target {y.name!r} has {y[is_gap].iloc[0]!r} in data row {is_gap.argmax() + 1}, "
            f"which usually marks a missing value. Remove such rows, {way_out}"
        )
    if twins := twins_in(column.levels):
        raise ValueError(f"The target {y.name!r} has {twins}. Spell them alike, {way_out}")


def choose_task(y: pd.Series, options: Namespace, spelling: Spelling) -> tuple[pd.Series, bool]:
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
            column.values if is_numeric else as_numbers(y, str(y.name), spelling), name=y.name
        ), False
    tell(f"Classifying {y.name!r}, which has {y.nunique()} classes (overrule with --task regress).")
    if is_whole:
        exact = as_levels(column, "the target")
        return pd.Series(pd.Series(exact.levels).to_numpy()[exact.codes], name=y.name), True
    return pd.Series(as_text(y), name=y.name) if is_numeric else y, True


def roles_of(options: Namespace) -> dict[str, str]:
    """The columns that are neither features nor the target."""
    given = {role: vars(options).get(role) for role in ("weight", "offset", "groups")}
    for role, name in given.items():
        if name == options.target:
            raise ValueError(f"--{role} names the target, {name!r}. Name another column.")
    return {role: name for role, name in given.items() if name is not None}


def converted(
    frame: pd.DataFrame, options: Namespace, spelling: Spelling, dropped: Collection[str] = ()
) -> tuple[pd.DataFrame, dict[str, str | None]]:
    """Its columns as the flags and their cells say, and the format of each one's dates."""
    columns, forms = {}, {}
    numeric = {*options.number, *roles_of(options).values()}
    for name, given in columns_of(frame).items():
        is_text = name in options.text or name == options.groups
        if name in dropped:
            continue
        columns[name] = (
            plain_numbers(given, spelling) if is_untyped(given) and not is_text else None
        )
        if columns[name] is not None:
            continue
        column = without_marks(given, spelling)
        if is_text:
            column = as_text(column)
        elif name in numeric:
            column = as_numbers(column, name, spelling)
        elif is_untyped(given):
            separator = frame.attrs["separator"]
            column, forms[name] = inferred(
                column, name, spelling, separator, name == options.target
            )
        columns[name] = column
    return pd.DataFrame(columns), forms


def read_training(options: Namespace, takes_stores: bool = False) -> Training:
    store = as_dataset(options) if takes_stores else None
    frame = pd.DataFrame(columns=store.names) if store else read_file(options)
    spelling = given_spelling(options)
    spelling = spelling._replace(decimal_mark=spelling.decimal_mark or shown_mark(frame))
    roles = roles_of(options)
    taken = list(dict.fromkeys([options.target, *roles.values()]))
    named = [*taken, *options.text, *options.number, *options.drop]
    require_columns(frame, named, options)
    dropped = set(options.drop) - set(taken)
    if frame.attrs.get("has_row_names") and frame.columns[0] not in named and frame.shape[1] > 2:
        dropped.add(frame.columns[0])
        tell(
            "The first column has no name, and is left out as row names (keep it with "
            "--text 'column 1' or --number 'column 1')."
        )
    features = [name for name in frame.columns if name not in dropped and name not in taken]
    table, forms = converted(store.read(taken) if store else frame, options, spelling, dropped)
    if store:
        X = store.only(features)
        X.convert = lambda rows: converted(to_frame(rows), options, spelling)[0]
    else:
        refuse_totals(table, options)
        X = table[features]
    # A typed file says nothing of how a later one writes its numbers.
    mark = spelling.decimal_mark if frame.attrs.get("separator") else options.decimal_mark
    spellings = {
        name: spelling._replace(date_format=forms.get(name), decimal_mark=mark) for name in features
    }
    y = complete(table[options.target], "The target")
    extras = {role: complete(table[name], f"--{role}") for role, name in roles.items()}
    if options.target not in options.text and options.task != "regress":
        refuse_odd_classes(y, has_texts(frame))
    levels = [name for name in options.text if name in features]
    note_kinds(X, levels)
    y, classifies = choose_task(y, options, spelling)
    weights = weights_of(frame, extras.pop("weight", None))
    return Training(X, y, weights, classifies, levels, spellings, extras)
