"""Turn a column's distinct texts into numbers, dates, times or booleans."""

import datetime
import re
import warnings
from collections.abc import Iterable
from typing import Any

import pandas as pd
from pandas.tseries.api import guess_datetime_format

from ..data.columns import EXACT_INTEGERS

NUMERAL = r"[-+]?(?:(?:[0-9]+M?[0-9]*|M[0-9]+)(?:[eE][-+]?[0-9]+)?|[iI]nf(?:inity)?)"
NUMBER = {mark: re.compile(NUMERAL.replace("M", re.escape(mark))) for mark in ".,"}
INTEGER = re.compile(r"[-+]?[0-9]+")
THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")  # or else three decimals
GROUPED = r"[-+\u2212(]?[0-9][0-9.,'\u2019 \xa0\u202f]*[-)]?"
GROUPED_NUMBER = re.compile(GROUPED)
WITH_UNIT = re.compile(rf"[-(]?[$€£¥] ?{GROUPED}|{GROUPED}(?:[%$€£¥]| [A-Za-z]{{1,3}})")
CODE = re.compile(r"0[0-9]+")
DATE = re.compile(
    r"(?:[0-9]{4}(?:[-/.][0-9]{1,2}){2}|[0-9]{4}-(?:0[1-9]|1[0-2])|(?:[0-9]{1,2}[-/.]){2}[0-9]{4}"
    r"|[0-9]{1,2}/[0-9]{1,2}/[0-9]{2}|[0-9]{2}\.[0-9]{2}\.[0-9]{2}|[0-9]{1,2}-[A-Za-z]{3}-[0-9]{2}"
    r"|(?:[0-9]{1,2}[- ][A-Za-z]{3,9}|[A-Za-z]{3,9} [0-9]{1,2},?)[- ][0-9]{4})(?:[T ,].+)?"
)
CLOCK = re.compile(r"(?:-?[0-9]+ days?,? \+?)?[0-9]+:[0-5][0-9](?::[0-5][0-9](?:\.[0-9]+)?)?")
ZONE = re.compile(r":[0-9.]+ ?(?:Z|UTC|[-+][0-9]{2}(?::?[0-9]{2})?)$")
BOOLEANS = {"true": True, "false": False}
GAPS = frozenset(["NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NaT", "NULL", "null", "None", "?"])


def looks_like_a_value(cell: str) -> bool:
    return any(pattern.fullmatch(cell) for pattern in (*NUMBER.values(), DATE))


def decimal_mark(cells: Iterable[str]) -> str:
    """A comma, if some number can only be read with one and none only with a point."""
    marks = {
        mark
        for cell in cells
        for mark in ".,"
        if mark in cell and NUMBER[mark].fullmatch(cell) and not THOUSANDS.fullmatch(cell)
    }
    return "," if marks == {","} else "."


def parse_numbers(texts: list[str], name: str, mark: str, way_out: str = "") -> list[Any]:
    if odd := [text for text in texts if not NUMBER[mark].fullmatch(text)]:
        hint = f"If that marks a missing value, pass --missing {odd[0]!r}"
        if all(map(GROUPED_NUMBER.fullmatch, odd)):
            flag = (
                "write decimals with a comma throughout, or drop --decimal-comma"
                if mark == ","
                else "pass --decimal-comma for a decimal comma"
            )
            hint = f"Remove any thousands separators, write a minus as -, and {flag}"
        elif all(map(WITH_UNIT.fullmatch, odd)):
            hint = "Remove the units"
        raise ValueError(
            f"Column {name!r} should hold numbers, but has {odd[0]!r}. {hint}{way_out}."
        )
    numbers = [float(text.replace(",", ".")) for text in texts]
    if max(map(abs, numbers), default=0) >= EXACT_INTEGERS and all(map(INTEGER.fullmatch, texts)):
        return [int(text) for text in texts]
    return numbers


def date_formats(text: str) -> list[str]:
    """The ways that a date may be written, given one of its column."""
    if re.match(r"[0-9]{4}-", text):
        return ["ISO8601"]
    with warnings.catch_warnings(action="ignore"):
        form = guess_datetime_format(text) or guess_datetime_format(text, dayfirst=True)
    if form is None:
        return []
    swapped = re.sub("%[dm]", lambda match: "%m" if match[0] == "%d" else "%d", form)
    others = [form.replace("%B", "%b"), form.replace("%b", "%B")]  # May is both
    return list(dict.fromkeys([form, *others, *[swapped] * ("%m" in form and form[:2] != "%Y")]))


def parse_dates(
    texts: list[str], name: str, form: str | None, way_out: str = ""
) -> tuple[Any, str]:
    """The dates, in UTC if they have zones, and their format. Day or month first is not guessed."""
    example = next(filter(DATE.fullmatch, texts), texts[0] if texts else "2000-01-01")
    readings = {
        candidate: pd.to_datetime(texts, format=candidate, utc=True, errors="coerce")
        for candidate in ([form] if form else date_formats(example) or ["ISO8601"])
    }
    form = min(readings, key=lambda candidate: readings[candidate].isna().sum())
    dates = readings[form]
    if dates.isna().any():
        odd = texts[dates.isna().argmax()]
        raise ValueError(
            f"Column {name!r} should hold dates, but has {odd!r}. Correct it, say how dates are "
            f"written, as in --date-format %d/%m/%Y, or pass --missing {odd!r}{way_out}."
        )
    for other, reading in readings.items():
        if reading.notna().all() and (reading != dates).any():
            raise ValueError(
                f"In column {name!r}, {texts[(reading != dates).argmax()]!r} may have the day or "
                f"the month first. Pass --date-format {form!r} or --date-format {other!r}."
            )
    are_zoned = {bool(ZONE.search(text)) for text in texts}
    if len(are_zoned) > 1:
        raise ValueError(
            f"Only some dates in column {name!r} have a time zone. Give all one, or none."
        )
    return list(dates if True in are_zoned else dates.tz_localize(None)), form


def parse_clocks(texts: list[str], name: str, are_durations: bool | None = None) -> list[Any]:
    """Times of day, or durations if some are a day or more."""
    if odd := [text for text in texts if not CLOCK.fullmatch(text)]:
        raise ValueError(
            f"Column {name!r} should hold times such as 9:30:00, but has {odd[0]!r}. Correct it, "
            f"or pass --missing {odd[0]!r}."
        )
    spans = list(pd.to_timedelta([text + ":00" * (text.count(":") == 1) for text in texts]))
    if are_durations is None:
        are_durations = any(span.days for span in spans) or any("day" in text for text in texts)
    if are_durations or any(span.days for span in spans):
        return spans
    return [(datetime.datetime(2000, 1, 1) + span).time() for span in spans]
