"""Warn of input that is valid, but seldom what the user meant."""

import difflib
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from ..alerts import warn
from .columns import Level, Levels

NUMERAL = re.compile(r"\s*[-+]?(\d[\d,]*\.?\d*|\.\d+)([eE][-+]?\d+)?\s*")
DATE = re.compile(r"\s*(\d{4}(-\d\d){2}|\d\d?/\d\d?/\d{4})([T ].*)?")
MAX_COMPARED = 2000  # levels
MIN_MEAN_WEIGHT = 0.2
TAKEN_AS_LEVELS = "so it is taken as levels with no order"


def folded(text: Any) -> str:
    """Without what people do not see as a difference: letter case, spacing and Unicode form."""
    return "".join(unicodedata.normalize("NFKC", str(text)).casefold().split())


def suggest(word: str, choices: Iterable[str]) -> str:
    by_lower = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word.lower(), by_lower, n=1)
    return f" Did you mean {by_lower[close[0]]!r}?" if close else ""


def nearest_level(value: Level, levels: tuple[Level, ...]) -> Level:
    by_folded = {folded(level): level for level in levels[:MAX_COMPARED]}
    return by_folded[difflib.get_close_matches(folded(value), by_folded, n=1, cutoff=0.0)[0]]


def doubt_text(name: str, column: Levels) -> None:
    """A stray word or two, such as a mark for missing values, does not make a column text."""
    levels = column.levels[:: 1 + len(column.levels) // MAX_COMPARED]
    texts = [level for level in levels if isinstance(level, str)]
    for what, pattern, cure in (("numerals", NUMERAL, "numeric"), ("dates", DATE, "datetime")):
        n_alike = sum(bool(pattern.fullmatch(text)) for text in texts)
        n_alike += (len(levels) - len(texts)) * (pattern is NUMERAL)
        if texts and n_alike >= 0.9 * len(levels):
            warn(
                f"Column {name!r} holds {what} as text, such as {texts[0]!r}, {TAKEN_AS_LEVELS}. "
                f"Convert it, as with pandas.to_{cure}, or name it in categorical_features."
            )


def doubt_frequencies(total_weight: float, n_rows: int, reader: str) -> None:
    """`reader` takes weights as counts of rows."""
    if total_weight < MIN_MEAN_WEIGHT * n_rows:
        warn(
            f"The weights of {n_rows:,} rows add up to only {total_weight:.3g}, and {reader} "
            "takes them as counts of rows. If they are not counts, scale sample_weight to a mean "
            "of 1."
        )
