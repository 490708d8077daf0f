"""What reading a file's columns takes, in training and in prediction alike."""

import sys
from argparse import Namespace
from collections.abc import Callable
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from ..data.columns import from_series, is_number
from ..data.spelling import CODE, GAPS, NUMBER, Spelling
from ..kernels.layout import Array
from . import bulk, cells

MIN_SUMMED = 4  # numbers other than 0; fewer add up to the next by chance
MANY_SUMMED = 10  # so many are no chance even if their sum is only near, as rounded cells' is
Parse = Callable[[list[str]], list[Any] | None]  # a value for each distinct text, if it is not text


def tell(message: str) -> None:
    print(message, file=sys.stderr)


def parsed(column: Array, parse: Parse) -> Array:
    """Each distinct text of an object array is parsed once. Marks such as NA become missing."""
    codes, distinct = pd.factorize(column)
    is_known = [text not in GAPS for text in distinct]
    values = parse([text for text in distinct if text not in GAPS])
    if values is None:
        return column
    are_floats = all(type(value) is float for value in values)
    table = np.full(len(distinct) + 1, np.nan) if are_floats else np.full(len(distinct) + 1, None)
    table[:-1][is_known] = values
    return table[codes]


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


def read_series(column: pd.Series) -> Any:
    return from_series(nw.from_native(column, series_only=True), f"column {column.name!r}")


def has_texts(frame: pd.DataFrame) -> bool:
    """Whether its cells are text, with no types."""
    return "separator" in frame.attrs


def columns_of(frame: pd.DataFrame) -> dict[str, Any]:
    """Those of text cells are Arrow arrays, since pandas takes long over each column."""
    if has_texts(frame):
        return {name: column.array.__arrow_array__() for name, column in frame.items()}
    return dict(frame.items())


def is_untyped(column: Any) -> bool:
    return isinstance(column, pa.ChunkedArray)


def given_spelling(options: Namespace) -> Spelling:
    """What the flags say. A mark for thousands settles that for decimals."""
    mark = options.decimal_mark or {".": ",", ",": "."}.get(options.thousands)
    return Spelling(False, tuple(options.missing), options.date_format, mark, options.thousands)


def shown_mark(frame: pd.DataFrame) -> str | None:
    """The decimal mark that the file's own cells prove."""
    if not (has_texts(frame) and frame.attrs["separator"]):  # a workbook's numbers are typed
        return "."
    return bulk.decimal_mark(list(columns_of(frame).values()))


def without_marks(column: Any, spelling: Spelling) -> Any:
    """A numeric mark matches by value, however it is written. Text cells become an object array."""
    column = bulk.as_objects(column) if is_untyped(column) else column
    if not spelling.marks:
        return column
    numbers = spelling.marked_numbers
    pattern = NUMBER[spelling.decimal_mark or "."]

    def is_mark(cell: Any) -> bool:
        if not isinstance(cell, str):
            kind = np.float32 if column.dtype == np.float32 else float
            return is_number(cell) and any(cell == kind(number) for number in numbers)
        (plain,) = cells.without_thousands([cell], spelling)
        is_numeral = pattern.fullmatch(plain) and not CODE.fullmatch(plain)
        return cell in spelling.marks or bool(
            is_numeral and float(plain.replace(",", ".")) in numbers
        )

    codes, distinct = pd.factorize(column)
    is_marked = np.array([*map(is_mark, distinct), False])[codes]
    if isinstance(column, pd.Series):
        return column.mask(is_marked)
    return np.where(is_marked, None, column)


def as_numbers(column: Any, name: str, spelling: Spelling) -> Array:
    texts = np.asarray(as_text(column), object)
    return parsed(texts, lambda distinct: cells.parse_numbers(distinct, name, spelling))


def complete(column: pd.Series, role: str) -> pd.Series:
    if column.isna().any():
        raise ValueError(
            f"{role} {column.name!r} is missing in data row {column.isna().argmax() + 1}. Fill it "
            "in, or remove that row."
        )
    return column


def weights_of(frame: pd.DataFrame, column: pd.Series | None) -> Array:
    """Those of `--weight`, times any that an ARFF file gives its rows; None if there are none."""
    own = getattr(frame.attrs.get("weights"), "values", None)
    own = None if own is None else own[: len(frame)]
    if column is None:
        return own
    if (column < 0).any():
        raise ValueError(
            f"--weight {column.name!r} is negative in data row {(column < 0).argmax() + 1}. "
            "Correct it, or remove that row."
        )
    return column.to_numpy(np.float64) * (1.0 if own is None else own)


def is_total(column: Array) -> bool:
    """Whether its last number is the sum of the others."""
    others = np.nan_to_num(column[:-1])
    count = np.count_nonzero(others)
    stands_out = count >= MIN_SUMMED and abs(column[-1]) > 1.5 * abs(others).max()
    tolerance = 1e-3 if count >= MANY_SUMMED else 1e-9
    return bool(stands_out and abs(others.sum() - column[-1]) <= tolerance * abs(column[-1]))


def refuse_totals(table: pd.DataFrame, options: Namespace) -> None:
    for name, column in table.items() if options.skip_footer is None else ():
        if column.dtype.kind in "iuf" and is_total(column.to_numpy(np.float64, na_value=np.nan)):
            raise ValueError(
                f"The last row of {options.data} looks like totals: its {name!r} is the sum of all "
                "above it. Pass --skip-footer 1 to leave it out, or --skip-footer 0 if it is data."
            )
