"""Decide what a file's columns hold, and say so."""

import sys
from argparse import Namespace

import pandas as pd
from pandas.api.types import is_bool_dtype, is_datetime64_any_dtype, is_numeric_dtype

from ..data.schema import Feature, Schema
from ..kernels.layout import NUMERIC
from .files import is_delimited, read_file, require_columns

NUMBER = (
    r"[-+]?(?:(?:[0-9]+M?[0-9]*|M[0-9]+)(?:[eE][-+]?[0-9]+)?|[iI]nf(?:inity)?)"  # M: decimal mark
)
GROUPED_NUMBER = r"[-+]?[0-9][0-9.,' \xa0]*"
CODE = r"0[0-9]+"
WITH_UNIT = rf"-?[$€£¥] ?{GROUPED_NUMBER}|{GROUPED_NUMBER}(?:[%$€£¥]| [A-Za-z]{{1,3}})"
DATE = (  # in any order that has a year of four digits at one end
    r"(?:[0-9]{4}(?:[-/.][0-9]{1,2}){2}|(?:[0-9]{1,2}[-/.]){2}[0-9]{4}"
    r"|(?:[0-9]{1,2}[- ][A-Za-z]{3,9}|[A-Za-z]{3,9} [0-9]{1,2},?)[- ][0-9]{4})(?:[T ].+)?"
)
GAPS_AMONG_NUMBERS = ["NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "?"]
MOST_NUMERIC_CLASSES = 20
ISO_DATES = "ISO8601"


def tell(message: str) -> None:
    print(message, file=sys.stderr)


def match_numbers(cells: pd.Series, options: Namespace) -> pd.Series:
    return cells.str.fullmatch(NUMBER.replace("M", "," if options.decimal_comma else r"\."))


def known_cells(cells: pd.Series) -> pd.Series:
    return cells[cells.notna() & ~cells.isin(GAPS_AMONG_NUMBERS)]


def as_numbers(cells: pd.Series, options: Namespace, way_out: str = "") -> pd.Series:
    known = known_cells(cells)
    if len(odd := known[~match_numbers(known, options)]):
        hint = f"If that marks a missing value, pass --missing {odd.iloc[0]!r}"
        if odd.str.fullmatch(GROUPED_NUMBER).all():
            flag = (
                "drop --decimal-comma for a decimal point"
                if options.decimal_comma
                else "pass --decimal-comma for a decimal comma"
            )
            hint = f"Remove any thousands separators, and {flag}"
        elif odd.str.fullmatch(WITH_UNIT).all():
            hint = "Remove the units"
        raise ValueError(
            f"Column {cells.name!r} should hold numbers, but has {odd.iloc[0]!r}. {hint}{way_out}."
        )
    return known.str.replace(",", ".").astype(float).reindex(cells.index)


def parsed_dates(known: pd.Series, options: Namespace) -> pd.Series:
    return pd.to_datetime(known, format=options.date_format, utc=True, errors="coerce")


def as_dates(cells: pd.Series, options: Namespace, way_out: str = "") -> pd.Series:
    known = known_cells(cells)
    dates = parsed_dates(known, options)
    if dates.isna().any():
        raise ValueError(
            f"Column {cells.name!r} should hold dates as in {options.date_format}, but has "
            f"{known[dates.isna()].iloc[0]!r}. Correct it, or say how dates are written, as in "
            f"--date-format %d/%m/%Y{way_out}."
        )
    return dates.reindex(cells.index)


def are_dates(known: pd.Series, options: Namespace) -> bool:
    if known.str.fullmatch(DATE).all():
        return True
    if options.date_format == ISO_DATES:  # a bare year would pass for one
        return False
    return parsed_dates(known, options).notna().all()


def infer_column(cells: pd.Series, options: Namespace) -> pd.Series:
    """A column of dates, or mostly of numbers, is never silently taken as text."""
    known = known_cells(cells)
    way_out = f"; if the column is text, pass --text {cells.name!r}"
    if len(known) and are_dates(known, options):
        return as_dates(cells, options, way_out)
    is_numeric = match_numbers(known, options) | known.str.fullmatch(GROUPED_NUMBER)
    # A few sizes, such as "5 kg", do well as levels.
    if not is_numeric.all() and known.nunique() > MOST_NUMERIC_CLASSES:
        is_numeric |= known.str.fullmatch(WITH_UNIT)
    has_few_words = known[~is_numeric].nunique() < known[is_numeric].nunique() / 4
    if known.str.fullmatch(CODE).any() or not (
        is_numeric.all() or is_numeric.mean() > 0.9 or has_few_words
    ):
        return cells
    return as_numbers(cells, options, way_out)


def as_text(column: pd.Series) -> pd.Series:
    if is_numeric_dtype(column) and not is_bool_dtype(column):
        return column.map(lambda value: repr(value).removesuffix(".0"), na_action="ignore").astype(
            object
        )
    return (
        column
        if isinstance(column.dtype, pd.CategoricalDtype)
        else column.astype(object).map(str, na_action="ignore")
    )


def read_cells(options: Namespace) -> pd.DataFrame:
    frame = read_file(options)
    return (
        frame.mask(frame.isin(["", *options.missing]))
        if is_delimited(options.data) or options.missing
        else frame
    )


def kind_of(column: pd.Series) -> str:
    if is_datetime64_any_dtype(column):
        return "dates"
    return "numbers" if is_numeric_dtype(column) and not is_bool_dtype(column) else "text"


def choose_task(y: pd.Series, options: Namespace) -> tuple[pd.Series, bool]:
    """The target as the task takes it, and whether the task is to classify."""
    is_number = kind_of(y) == "numbers"
    is_whole = is_number and bool((y % 1 == 0).all())
    classifies = not is_number or (is_whole and y.nunique() <= MOST_NUMERIC_CLASSES)
    if options.task:
        classifies = options.task == "classify"
    if classifies:
        tell(
            f"Classifying {y.name!r}, which has {y.nunique()} classes (overrule with --task "
            "regress)."
        )
        return y.astype("int64") if is_whole else as_text(y) if is_number else y, True
    tell(f"Regressing on {y.name!r} (overrule with --task classify).")
    return y if is_number else as_numbers(as_text(y).astype(object), options), False


def read_training(options: Namespace) -> tuple[pd.DataFrame, pd.Series, bool]:
    frame = read_cells(options)
    require_columns(frame, [options.target, *options.text, *options.number, *options.drop], options)
    frame = frame.drop(columns=[name for name in options.drop if name != options.target])
    for name in frame.columns:
        if name in options.text:
            frame[name] = as_text(frame[name])
        elif name in options.number:
            frame[name] = as_numbers(as_text(frame[name]).astype(object), options)
        elif is_delimited(options.data):
            frame[name] = infer_column(frame[name], options)
    X, y = frame.drop(columns=options.target), frame[options.target]
    if y.isna().any():
        raise ValueError(
            f"The target {y.name!r} is missing in data row {y.isna().argmax() + 1}. Fill it in, "
            "or remove that row."
        )
    for kind, flag in (("numbers", "--text"), ("text", "--number"), ("dates", "--text")):
        if names := [name for name in X.columns if kind_of(X[name]) == kind]:
            tell(f"Taken as {kind} (overrule with {flag} COLUMN): {', '.join(names)}")
    return X, *choose_task(y, options)


def read_as_feature(column: pd.Series, feature: Feature, options: Namespace) -> pd.Series:
    if any(isinstance(level, str) for level in feature.levels):
        return as_text(column)
    if not is_delimited(options.data) or not (feature.kind == NUMERIC or feature.levels):
        return column
    if feature.levels and isinstance(feature.levels[0], bool):
        return column.str.lower().map({"true": 1.0, "false": 0.0, "1": 1.0, "0": 0.0})
    return as_dates(column, options) if feature.is_date else as_numbers(column, options)


def read_for_model(options: Namespace, schema: Schema) -> pd.DataFrame:
    """The model's columns, each read as in training."""
    frame = read_cells(options)
    if not schema.has_names and frame.shape[1] == len(schema.names):
        frame = frame.set_axis(schema.names, axis=1)
    require_columns(frame, schema.names, options)
    return pd.DataFrame(
        {own.name: read_as_feature(frame[own.name], own, options) for own in schema.features}
    )
