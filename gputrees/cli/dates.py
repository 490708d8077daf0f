"""Turn a column's distinct texts into dates. Day or month first is never guessed."""

import re
import warnings
from contextlib import suppress
from datetime import datetime
from itertools import product
from typing import Any

import pandas as pd
from pandas.tseries.api import guess_datetime_format

from ..data.spelling import DATE, ZONE

ISO = "ISO8601"
# What spreadsheets write, and pandas does not guess.
WEEKDAYS = ("", "%A, ", "%a, ", "%a ")
DAYS = (
    *("%m/%d/%y", "%m/%d/%Y", "%d/%m/%y", "%d/%m/%Y", "%d.%m.%y", "%d.%m.%Y"),
    *("%m.%d.%y", "%m.%d.%Y"),
    *("%d-%b-%y", "%d-%b-%Y", "%d %b %y", "%b-%y", "%b %y", "%b-%Y", "%B %d, %Y", "%b %d, %Y"),
)
CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
LAST_SHORT_YEAR = 2039  # a year of two digits beyond this is more likely of the last century


def fits(text: str, form: str) -> bool:
    with suppress(ValueError):
        return bool(datetime.strptime(text, form))
    return False


def date_formats(text: str) -> list[str]:
    """The ways that a date may be written, given one of its column."""
    if re.match(r"[0-9]{4}-", text):
        return [ISO]
    forms = [form for form in map("".join, product(WEEKDAYS, DAYS, CLOCKS)) if fits(text, form)]
    with warnings.catch_warnings(action="ignore"):  # that the day comes first
        guess = guess_datetime_format(text) or guess_datetime_format(text, dayfirst=True)
    if forms or not guess:
        return [*forms, *(form.replace("%B", "%b") for form in forms)] or [ISO]
    swapped = re.sub("%[dm]", lambda match: "%m" if match[0] == "%d" else "%d", guess)
    others = [guess.replace("%B", "%b"), guess.replace("%b", "%B")]  # May is both
    return [guess, *others, *[swapped] * ("%m" in guess and guess[:2] != "%Y")]


def read_as(texts: list[str], form: str) -> Any:
    return pd.to_datetime(texts, format=form, utc=True, errors="coerce")


def find_format(texts: list[str], name: str) -> str:
    """The one that reads the most of them."""
    example = next(filter(DATE.fullmatch, texts), texts[0] if texts else "2000-01-01")
    readings = {form: read_as(texts, form) for form in date_formats(example)}
    form = min(readings, key=lambda candidate: readings[candidate].isna().sum())
    for other, reading in readings.items():
        if reading.notna().all() and (differs := reading != readings[form]).any():
            raise ValueError(
                f"In column {name!r}, {texts[differs.argmax()]!r} may have the day or the month "
                f"first. Pass --date-format {form!r} or --date-format {other!r}."
            )
    return form


def parse_dates(texts: list[str], name: str, form: str, way_out: str = "") -> list[Any]:
    """In UTC, if they have zones."""
    dates = read_as(texts, form)
    if dates.isna().any():
        odd = texts[dates.isna().argmax()]
        raise ValueError(
            f"Column {name!r} should hold dates, but has {odd!r}. Correct it, say how dates are "
            f"written, as in --date-format %d/%m/%Y, or pass --missing {odd!r}{way_out}."
        )
    if "%y" in form and (is_far := dates.year > LAST_SHORT_YEAR).any():
        raise ValueError(
            f"In column {name!r}, the century of {texts[is_far.argmax()]!r} is in doubt. Save the "
            f"file with years of four digits{way_out}."
        )
    are_zoned = {bool(ZONE.search(text)) for text in texts}
    if len(are_zoned) > 1:
        raise ValueError(
            f"Only some dates in column {name!r} have a time zone. Give all one, or none."
        )
    return list(dates if True in are_zoned else dates.tz_localize(None))
