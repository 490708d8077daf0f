"""How each SQL engine writes names, text, doubles and times so that they mean what we mean."""

import datetime
import math
from decimal import Decimal
from typing import Any

import numpy as np

from ..data.feature import Feature
from ..data.times import ALL_DATES, DATES, DURATIONS, TIMES, ZONED_DATES


def quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the NUL character in {text!r}. Rename it and refit.")
    return mark + text.replace(mark, 2 * mark) + mark


def digits_of(value: float) -> str:
    """The shortest digits may lie almost halfway to the next double, where SQLite misreads them."""
    text = repr(value)
    if abs(Decimal(text) - Decimal(value)) > Decimal(0.49 * math.ulp(value)):
        text = f"{value:.17e}"
    return text + "e0" * ("e" not in text)  # the exponent makes it a double


class Standard:
    """For an engine that has no class of its own."""

    name = "standard"
    name_mark = '"'
    measures: tuple[str, ...] = ()  # of those that engines store in ways of their own
    fence = ""  # keeps a planner from copying a subquery's values to each place that uses them

    def column(self, feature: Feature) -> str:
        return quoted(feature.name, self.name_mark)

    def parsed(self, column: str, measure: str) -> str:
        """Text as numbers or dates. Text with no digit is a missing value."""
        return f"CASE WHEN {self.has_digit(column)} THEN {self.cast(column, measure)} END"

    def has_digit(self, column: str) -> str:
        return f"{column} SIMILAR TO '%[0-9]%'"

    def cast(self, column: str, measure: str) -> str:
        kinds = {DATES: "TIMESTAMP", ZONED_DATES: "TIMESTAMP WITH TIME ZONE"}
        return f"CAST({column} AS {kinds.get(measure, 'DOUBLE PRECISION')})"

    def comparable(self, value: str, feature: Feature) -> str:
        return value

    def operand(self, feature: Feature) -> str:
        """The column, ready to compare."""
        value = self.column(feature)
        if feature.spelling.is_text:
            value = self.parsed(value, feature.measure)
        value = self.comparable(value, feature)
        for mark in feature.marked_numbers:
            value = f"NULLIF({value}, {self.double(mark)})"
        return value

    def text(self, value: str) -> str:
        return quoted(value, "'")

    def double(self, value: float) -> str:
        return digits_of(float(value))

    def literal(self, value: Any) -> str:
        if isinstance(value, bool):
            return "TRUE" if value else "FALSE"
        if isinstance(value, float):
            return self.double(value)
        if isinstance(value, int | Decimal):
            return str(value)
        return self.text(value.decode(errors="replace") if isinstance(value, bytes) else str(value))

    def time(self, tick: int, feature: Feature) -> str:
        if feature.measure in (ZONED_DATES, DURATIONS) and feature.measure not in self.measures:
            raise ValueError(
                f'Column {feature.name!r} holds {feature.measure}, which dialect="{self.name}" '
                'cannot compare. Use dialect="duckdb" or "postgres", or convert the column to '
                "numbers or plain dates and refit."
            )
        return self.time_literal(tick, feature.measure)

    def time_literal(self, tick: int, measure: str) -> str:
        if measure in ALL_DATES:
            return quoted(str(np.datetime64(tick, "us")).replace("T", " "), "'")
        moment = datetime.datetime.min + datetime.timedelta(microseconds=tick % 86_400_000_000)
        return quoted(moment.time().isoformat("microseconds"), "'")

    def table(self, rows: list[dict[str, str]], name: str) -> str:
        """For a FROM clause. The rows may refer to the outer query's columns."""
        selects = (
            "SELECT " + ", ".join(f"{value} AS {key}" for key, value in row.items()) for row in rows
        )
        return "(" + "\nUNION ALL ".join(selects) + f"{self.fence}) AS {name}"


class SQLite(Standard):
    name = "sqlite"
    name_mark = "`"  # it would take a quoted name that it does not find for a string

    def has_digit(self, column: str) -> str:
        return f"{column} GLOB '*[0-9]*'"

    def cast(self, column: str, measure: str) -> str:
        return f"trim({column})" if measure in ALL_DATES else f"CAST({column} AS REAL)"

    def comparable(self, value: str, feature: Feature) -> str:
        if feature.is_date:
            return f"replace({value}, 'T', ' ')"
        return value + " COLLATE BINARY" * feature.has_text


class DuckDB(Standard):
    name = "duckdb"
    measures = (ZONED_DATES, DURATIONS)

    def has_digit(self, column: str) -> str:
        return f"CAST({column} AS TEXT) ~ '.*[0-9].*'"

    def comparable(self, value: str, feature: Feature) -> str:
        """It holds NaN apart from NULL, above all numbers."""
        if feature.levels or feature.is_time:
            return value
        return f"NULLIF(CAST({value} AS DOUBLE PRECISION), 'NaN')"

    def time_literal(self, tick: int, measure: str) -> str:
        if measure == DURATIONS:
            return f"INTERVAL '{Decimal(tick).scaleb(-6):f} seconds'"
        text = super().time_literal(tick, measure)
        if measure == ZONED_DATES:
            return f"TIMESTAMPTZ {text[:-1]}+00'"
        return f"{'TIME' if measure == TIMES else 'TIMESTAMP'} {text}"


class Postgres(DuckDB):
    name = "postgres"
    fence = " OFFSET 0"

    def text(self, value: str) -> str:
        """This form does not depend on standard_conforming_strings."""
        return (
            "E" + super().text(value.replace("\\", "\\\\"))
            if "\\" in value
            else super().text(value)
        )

    def double(self, value: float) -> str:
        """A bare literal is a decimal there, whose sums round otherwise."""
        return f"({super().double(value)})::float8"


class MySQL(Standard):
    """MariaDB reads it too."""

    name = "mysql"
    name_mark = "`"

    def has_digit(self, column: str) -> str:
        return f"{column} REGEXP '[0-9]'"

    def cast(self, column: str, measure: str) -> str:
        return f"CAST({column} AS DATETIME(6))" if measure in ALL_DATES else f"{column} + 0e0"

    def comparable(self, value: str, feature: Feature) -> str:
        """Its collations ignore letter case, accents and trailing spaces."""
        return f"CAST(CONVERT({value} USING utf8mb4) AS BINARY)" if feature.has_text else value

    def text(self, value: str) -> str:
        """Hexadecimal depends neither on NO_BACKSLASH_ESCAPES nor on the connection's encoding."""
        if value.isascii() and "\\" not in value:
            return super().text(value)
        return f"_utf8mb4 X'{value.encode().hex()}'"

    def time_literal(self, tick: int, measure: str) -> str:
        return (
            f"{'TIME' if measure == TIMES else 'TIMESTAMP'} {super().time_literal(tick, measure)}"
        )

    def table(self, rows: list[dict[str, str]], name: str) -> str:
        """MariaDB lets no other derived table refer to the outer query.

        RAND keeps it from reusing one row's result for another that differs only in letter case.
        """
        items = ",\n".join(f"JSON_ARRAY({', '.join(row.values())})" for row in rows)
        columns = (
            f"{key} {'BIGINT' if value.isdigit() else 'DOUBLE'} PATH '$[{place}]'"
            for place, (key, value) in enumerate(rows[0].items())
        )
        table = f"JSON_TABLE(JSON_ARRAY({items}), '$[*]' COLUMNS ({', '.join(columns)}))"
        return f"{table} AS {name} WHERE RAND() < 2"


DIALECTS = {
    dialect.name: dialect for dialect in (Standard(), SQLite(), DuckDB(), Postgres(), MySQL())
}
