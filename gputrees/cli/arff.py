"""Read Weka's ARFF files, by Weka's own grammar: commas and any spacing separate tokens."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

TOKEN = re.compile(
    r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|(%.*)|([{}]|[^\s,{}%'"][^\s,{}%]*)|(['"])"""
)
ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
# The letters of Java's SimpleDateFormat, longest first.
DATE_FIELDS = {
    **{"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m"},
    **{"dd": "%d", "d": "%d", "EEEE": "%A", "EEE": "%a", "HH": "%H", "H": "%H", "hh": "%I"},
    **{
        "h": "%I",
        "a": "%p",
        "mm": "%M",
        "ss": "%S",
        "SSS": "%f",
        "XXX": "%z",
        "X": "%z",
        "Z": "%z",
    },
}
DEFAULT_DATE = "yyyy-MM-dd'T'HH:mm:ss"


class Bare(str):
    """A token without quotes, so that it may be a brace or the mark of a missing value."""


class Attribute(NamedTuple):
    name: str
    kind: str  # numeric, nominal, string or date
    details: list[str]  # the levels, or a date's format


def is_mark(token: str, mark: str) -> bool:
    return isinstance(token, Bare) and token == mark


def tokens_of(line: str, number: int) -> list[str]:
    tokens: list[str] = []
    for match in TOKEN.finditer(line):
        if match.lastindex == 5:
            raise ValueError(f"line {number} has a quote that is not closed")
        if match.lastindex == 4:
            tokens.append(Bare(match[4]))
        elif match.lastindex != 3:
            text = match[match.lastindex or 0]
            tokens.append(re.sub(r"\\(.)", lambda escape: ESCAPES.get(escape[1], escape[1]), text))
    return tokens


def attribute_of(tokens: list[str], number: int) -> Attribute:
    if len(tokens) < 3:
        raise ValueError(f"line {number} must give an attribute's name and type")
    name = str(tokens[1])
    kind = tokens[2].lower()
    if is_mark(tokens[2], "{") and is_mark(tokens[-1], "}"):
        return Attribute(name, "nominal", list(dict.fromkeys(map(str, tokens[3:-1]))))
    if re.match(r"(numeric|real|integer)\b", kind):  # a range may follow, which Weka ignores
        return Attribute(name, "numeric", [])
    if kind in ("string", "date"):
        return Attribute(name, kind, tokens[3:4] or [DEFAULT_DATE])
    raise ValueError(
        f"the attribute {name!r} on line {number} is of type {tokens[2]!r}, but only numeric, "
        "nominal, string and date are taken. Flatten or remove it"
    )


def row_of(tokens: list[str], attributes: list[Attribute], number: int) -> tuple[list[Any], float]:
    """The cells, None where missing, and the weight. A sparse row leaves out zeros."""
    weight = 1.0
    if len(tokens) > 3 and is_mark(tokens[-3], "{") and is_mark(tokens[-1], "}"):
        tokens, weight = tokens[:-3], float(tokens[-2])
    if is_mark(tokens[0], "{"):
        pairs = tokens[1:-1]
        places = [int(word) if word.isdecimal() else -1 for word in pairs[::2]]
        if len(pairs) % 2 or not all(0 <= place < len(attributes) for place in places):
            raise ValueError(f"line {number} is not pairs of an attribute's number and a value")
        tokens = [zero_of(attribute) for attribute in attributes]
        for place, value in zip(places, pairs[1::2], strict=True):
            tokens[place] = value
    if len(tokens) != len(attributes):
        raise ValueError(f"line {number} has {len(tokens)} values for {len(attributes)} attributes")
    return [None if is_mark(token, "?") else str(token) for token in tokens], weight


def zero_of(attribute: Attribute) -> str:
    if attribute.kind == "nominal" and attribute.details:
        return attribute.details[0]
    return "0" if attribute.kind == "numeric" else Bare("?")


def date_format(java: str) -> str:
    fields = "'([^']*)'|" + "|".join(DATE_FIELDS)
    return re.sub(fields, lambda match: DATE_FIELDS.get(match[0], match[1]), java)


def column_of(attribute: Attribute, cells: list[str | None]) -> Any:
    try:
        if attribute.kind == "numeric":
            return np.array([np.nan if cell is None else float(cell) for cell in cells])
        if attribute.kind == "date":
            form = date_format(attribute.details[0])
            return pd.to_datetime(cells, format=form, utc="%z" in form)
    except ValueError as error:
        reason = str(error).partition(". You might")[0]
        raise ValueError(f"the {attribute.kind} attribute {attribute.name!r}: {reason}") from None
    if attribute.kind == "string":
        return np.array(cells, object)
    if strangers := set(cells) - {None, *attribute.details}:
        raise ValueError(f"the attribute {attribute.name!r} does not declare {strangers.pop()!r}")
    return pd.Categorical(cells, attribute.details)


def lines_of(text: str) -> Iterator[tuple[list[str], int]]:
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        if tokens := tokens_of(line, number):
            yield tokens, number


def parse_arff(text: str) -> pd.DataFrame:
    """`attrs["weights"]` has the rows' weights, if any is not 1."""
    lines = lines_of(text)
    attributes = list[Attribute]()
    for tokens, number in lines:
        keyword = tokens[0].lower()
        if keyword == "@data":
            break
        if keyword == "@attribute":
            attributes.append(attribute_of(tokens, number))
        elif keyword != "@relation":
            raise ValueError(f"line {number} should begin with @relation, @attribute or @data")
    rows = [row_of(tokens, attributes, number) for tokens, number in lines]
    if not rows or len({attribute.name for attribute in attributes}) < len(attributes):
        raise ValueError("it needs attributes of distinct names, then @data and at least one row")
    cells, weights = zip(*rows, strict=True)
    columns = zip(attributes, zip(*cells, strict=True), strict=True)
    frame = pd.DataFrame(
        {attribute.name: column_of(attribute, list(values)) for attribute, values in columns}
    )
    if set(weights) != {1.0}:
        frame.attrs["weights"] = Weights(np.array(weights))
    return frame


class Weights:
    """pandas copies and compares `attrs` at every step, which this makes cheap."""

    def __init__(self, values: Any) -> None:
        self.values = values

    def __deepcopy__(self, _: Any) -> "Weights":
        return self
