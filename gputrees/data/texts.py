"""Numbers and ISO dates that a table holds as text, as a JSON or database export does."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ..kernels.layout import Array
from .columns import EXACT_INTEGERS, Column, Levels, Numbers, is_number, spread_levels
from .spelling import CLOCK, CODE, DATE, GAPS, GROUPED_NUMBER, ISO_DATE, NUMBER, WITH_UNIT, ZONE
from .times import ALL_DATES, DATES, NUMBERS, ZONED_DATES, ticks_of

FEW_VALUES = 20  # distinct ones; so few serve as levels, whatever they look like
STRAY_SHARE = 0.1  # of the distinct cells
SAMPLED = 200  # levels, which show that a column is plain text


def is_gap(cell: Any) -> bool:
    return isinstance(cell, str) and (not cell or cell in GAPS)


def is_numeral(cell: Any) -> bool:
    return bool(NUMBER["."].fullmatch(cell)) if isinstance(cell, str) else is_number(cell)


def is_iso_date(cell: Any) -> bool:
    return isinstance(cell, str) and bool(ISO_DATE.fullmatch(cell))


def is_other_date(cell: Any) -> bool:
    return isinstance(cell, str) and bool(DATE.fullmatch(cell) or CLOCK.fullmatch(cell))


def is_amount(cell: Any) -> bool:
    if not isinstance(cell, str):
        return is_number(cell)
    return bool(is_numeral(cell) or GROUPED_NUMBER.fullmatch(cell) or WITH_UNIT.fullmatch(cell))


def is_code(cell: Any) -> bool:
    """A float would lose its leading zeros, or its last digits."""
    if not isinstance(cell, str):
        return False
    return bool(CODE.fullmatch(cell)) or (cell.isdecimal() and float(cell) >= EXACT_INTEGERS)


def cells_of(levels: tuple[Any, ...]) -> list[Any]:
    return [level.strip() if isinstance(level, str) else level for level in levels]


def first_odd(cells: list[Any], is_usual: Callable[[Any], bool]) -> Any:
    return next((cell for cell in cells if not (is_usual(cell) or is_gap(cell))), None)


def read_dates(cells: list[Any], name: str) -> tuple[Array, str]:
    texts = [None if is_gap(cell) else cell for cell in cells]
    dates = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
    for text, is_bad in zip(texts, dates.isna(), strict=True):
        if text and is_bad:
            raise ValueError(
                f"Column {name!r} holds dates as text, but {text!r} is none. Correct it, or name "
                "the column in categorical_features."
            )
    are_zoned = {bool(ZONE.search(text)) for text in texts if text}
    if len(are_zoned) > 1:
        raise ValueError(
            f"Only some dates in column {name!r} have a time zone. Give all one, or none."
        )
    return ticks_of(dates.tz_localize(None).to_numpy()), ZONED_DATES if any(are_zoned) else DATES


def parsed_as(column: Levels, measure: str, name: str) -> Numbers:
    """Text as numbers, or else as dates."""
    cells = cells_of(column.levels)
    odd = first_odd(cells, is_iso_date if measure in ALL_DATES else is_numeral)
    if odd is not None:
        raise ValueError(
            f"Column {name!r} held {measure} in training, but now has the value {odd!r}. "
            f"Convert it to {measure}, leaving unknown values missing."
        )
    if measure in ALL_DATES:
        values, measure = read_dates(cells, name)
        return Numbers(spread_levels(column, values), measure)
    numbers = [math.nan if is_gap(cell) else float(cell) for cell in cells]
    return Numbers(spread_levels(column, np.array(numbers)))


def has_many(cells: list[Any], is_alike: Callable[[Any], bool]) -> bool:
    """A stray word or two, such as a mark for missing values, does not make a column text."""
    n_alike = sum(map(is_alike, cells))
    return n_alike > FEW_VALUES and len(cells) - n_alike <= max(3, STRAY_SHARE * len(cells))


def typed(column: Column, name: str) -> Column:
    """The numbers or dates that a training column spells out, or else the column itself."""
    if isinstance(column, Numbers) or column.is_categorical:
        return column
    sampled = cells_of(column.levels[:: 1 + len(column.levels) // SAMPLED])
    if not any(is_amount(cell) or is_other_date(cell) for cell in sampled):
        return column
    cells = [cell for cell in cells_of(column.levels) if not is_gap(cell)]
    if any(map(is_code, cells)):
        return column
    for measure, is_plain, is_alike, cure in (
        (DATES, is_iso_date, is_other_date, "datetime"),
        (NUMBERS, is_numeral, is_amount, "numeric"),
    ):
        if first_odd(cells, is_plain) is None:
            return parsed_as(column, measure, name)
        if has_many(cells, is_alike):
            odd = first_odd(cells, is_alike) or first_odd(cells, is_plain)
            raise ValueError(
                f"Column {name!r} holds {measure} as text, but {odd!r} cannot be read as one. "
                f"Convert the column, as with pandas.to_{cure}, or name it in "
                "categorical_features to take it as levels."
            )
    return column
