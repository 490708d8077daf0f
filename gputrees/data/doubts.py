"""Find the name or level that a user probably meant."""

import difflib
import unicodedata
from collections.abc import Iterable
from typing import Any

from .columns import Level

MAX_COMPARED = 2000  # levels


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
