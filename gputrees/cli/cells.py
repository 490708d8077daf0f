"""Turn a column's distinct texts into numbers or times."""

import datetime
import re
from typing import Any

import pandas as pd

from ..data.columns import EXACT_INTEGERS
from ..data.spelling import CLOCK, DATE, GROUPED_NUMBER, INTEGER, NUMBER, WITH_UNIT, Spelling

THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")  # or else three decimals
HUNDREDS = re.compile(r"[-+]?[1-9][0-9]{2}")
BOOLEANS = {"true": True, "false": False}


def looks_like_a_value(cell: str) -> bool:
    return any(pattern.fullmatch(cell) for pattern in (*NUMBER.values(), DATE))


def proves_mark(cell: str, mark: str) -> bool:
    """Whether it is a number that cannot be read without this decimal mark, which it has."""
    return bool(NUMBER[mark].fullmatch(cell)) and not THOUSANDS.fullmatch(cell)


def without_thousands(texts: list[str], spelling: Spelling) -> list[str]:
    mark = spelling.thousands
    if not mark or mark == spelling.decimal_mark:
        return texts
    grouped = re.compile(rf"[-+]?[0-9]{{1,3}}(?:{re.escape(mark)}[0-9]{{3}})+(?:[.,][0-9]*)?")
    return [text.replace(mark, "") if grouped.fullmatch(text) else text for text in texts]


def doubt_points(texts: list[str], name: str, separator: str) -> None:
    """For a file that never shows its decimal mark. Semicolons hint that it is a comma."""
    pointed = next((text for text in texts if "." in text), None)
    is_whole = HUNDREDS if separator == "," else INTEGER
    if pointed and (separator == ";" or any(map(is_whole.fullmatch, texts))):
        raise ValueError(
            f"In column {name!r}, the point in {pointed!r} may mark thousands or decimals. Pass "
            "--thousands . or --decimal-point."
        )


def parse_numbers(texts: list[str], name: str, spelling: Spelling, way_out: str = "") -> list[Any]:
    mark = spelling.decimal_mark or "."
    texts = without_thousands(texts, spelling)
    if odd := [text for text in texts if not NUMBER[mark].fullmatch(text)]:
        hint = f"If that marks a missing value, pass --missing {odd[0]!r}"
        if all(map(GROUPED_NUMBER.fullmatch, odd)):
            flag = "--decimal-point" if mark == "," else "--decimal-comma"
            hint = f"Write a minus as -, name a mark for thousands with --thousands, or pass {flag}"
        elif all(map(WITH_UNIT.fullmatch, odd)):
            hint = "Remove the units"
        raise ValueError(
            f"Column {name!r} should hold numbers, but has {odd[0]!r}. {hint}{way_out}."
        )
    numbers = [float(text.replace(",", ".")) for text in texts]
    if max(map(abs, numbers), default=0) >= EXACT_INTEGERS and all(map(INTEGER.fullmatch, texts)):
        return [int(text) for text in texts]
    return numbers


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
