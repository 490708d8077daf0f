"""How people write numbers, dates and missing values as text."""

import re
from contextlib import suppress
from typing import NamedTuple

NUMERAL = r"[-+]?(?:(?:[0-9]+M?[0-9]*|M[0-9]+)(?:[eE][-+]?[0-9]+)?|[iI]nf(?:inity)?)"
NUMBER = {mark: re.compile(NUMERAL.replace("M", re.escape(mark))) for mark in ".,"}
INTEGER = re.compile(r"[-+]?[0-9]+")
GROUPED = r"[-+\u2212(]?[0-9][0-9.,'\u2019 \xa0\u202f]*[-)]?"
GROUPED_NUMBER = re.compile(GROUPED)
WITH_UNIT = re.compile(rf"[-(]?[$€£¥] ?{GROUPED}|{GROUPED}(?:[%$€£¥]| [A-Za-z]{{1,3}})")
CODE = re.compile(r"0[0-9]+")
ISO_DATE = re.compile(r"[0-9]{4}-(?:0[1-9]|1[0-2])-[0-9]{2}(?:[T ][0-9]{2}:.+)?")
MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE = re.compile(
    r"(?:[A-Za-z]{3,9},? )?"  # a weekday
    r"(?:[0-9]{4}(?:[-/.][0-9]{1,2}){2}|[0-9]{4}-(?:0[1-9]|1[0-2])|(?:[0-9]{1,2}[-/.]){2}[0-9]{4}"
    r"|[0-9]{1,2}/[0-9]{1,2}/[0-9]{2}|[0-9]{2}\.[0-9]{2}\.[0-9]{2}"
    rf"|(?:[0-9]{{1,2}}[- ]{MONTH}|{MONTH}(?: [0-9]{{1,2}},?)?)[- ](?:[0-9]{{2}}){{1,2}})"
    r"(?:[T ,].+)?"
)
CLOCK = re.compile(r"(?:-?[0-9]+ days?,? \+?)?[0-9]+:[0-5][0-9](?::[0-5][0-9](?:\.[0-9]+)?)?")
ZONE = re.compile(r":[0-9.]+ ?(?:Z|UTC|[-+][0-9]{2}(?::?[0-9]{2})?)$")
GAPS = frozenset("NA N/A n/a #N/A NaN nan NaT NULL null None <NA> ?".split())


class Spelling(NamedTuple):
    """How a column was written in training. None stands for what was never settled."""

    is_text: bool = False  # its numbers or ISO dates came as text
    marks: tuple[str, ...] = ()  # of missing values
    date_format: str | None = None
    decimal_mark: str | None = None
    thousands: str | None = None

    @property
    def marked_numbers(self) -> list[float]:
        numbers = []
        for mark in self.marks:
            with suppress(ValueError):
                numbers.append(float(mark.replace(self.decimal_mark or ".", ".")))
        return [number for number in numbers if number - number == 0]


AS_TYPED = Spelling()
