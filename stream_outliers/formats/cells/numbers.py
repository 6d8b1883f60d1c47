"""Cells to numbers: a column at a time where they are plain, one by one where they are not."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from math import isfinite, nan

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stream_outliers.arrays import Flags
from stream_outliers.config.reading import DecimalMark
from stream_outliers.formats.cells import columns, units
from stream_outliers.formats.cells.columns import Column, Texts
from stream_outliers.formats.cells.parsed import Measure, Parsed
from stream_outliers.formats.reasons import AMBIGUOUS_NUMBER, BAD_VALUE, Problem, quoted

# Stands for a Connect decimal that came without its scale.
UNSCALED = "\0unscaled"

PLAIN_NUMBER = r"^[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?$"
_FAILED_READING = r"[-+]?(nan|inf|infinity)|n/?a|err|error|#[a-z/0]+[!?]?"
_COULD_BE_NUMBER = rf"(?i)^\s*({_FAILED_READING})\s*$|^[^a-z]*(\de[^a-z]*|°[cf]\s*)?$|^\x00"
_COULD_BE_NUMBER += "|" + units.WITH_UNIT
# By a cell's first byte: the letters with which no number and no failed reading starts.
_STARTS_WORD = np.array([bytes([byte]).isalpha() and byte not in b"einEIN" for byte in range(256)])

_is_plain = re.compile(PLAIN_NUMBER, re.ASCII).match
is_failed_reading = re.compile(_FAILED_READING).fullmatch
_SYMBOL = re.compile(r"^([-+(]?)[$€£¥₹] ?| ?([$€£¥₹%]|°[cf]?)(?=\)?$)")
_DEGREES = re.compile("°[cf]")
_GROUPED = {
    mark: re.compile(
        rf"[-+]?([1-9]\d{{0,2}}(([{other} '\u2019])\d{{3}})(\3\d{{3}})*|\d*)"
        rf"([{mark}]\d*)?(e[-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_LONGEST = 100
_TRUTH = {"true": 1.0, "false": 0.0}


class NumberParser:
    """Reads one field. A cell's value depends on that cell and the settings alone.

    Text in a field that the user `named` is a problem, and true and false are 1 and 0. In any
    other field, text is passed over unless it is the mark of a failed reading, such as "n/a".
    Cells with a unit are converted to `unit`, or are text if that is empty. If it is None they are
    measures, each in its own unit.
    """

    def __init__(
        self,
        decimal: DecimalMark | None,
        missing: Iterable[float | str],
        unit: str | None,
        *,
        named: bool,
    ) -> None:
        self._decimal, self._unit, self._named = decimal, unit, named
        self._missing_words = {"", "null"}
        self._missing_numbers = []
        for code in missing:
            number = self._spelled(_tidy(code)) if isinstance(code, str) else code
            if isinstance(number, float | int) and isfinite(number):
                self._missing_numbers.append(number)
            else:
                self._missing_words.add(_tidy(str(code)))

    def parse(self, column: Column) -> Parsed:
        numbers, texts = columns.numbers_and_texts(column)
        found = Parsed(np.asarray(numbers), {}) if texts is None else self._parse_texts(texts)
        values, problems = found.values, found.problems
        if texts is not None and numbers is not None:
            values = np.where(np.isnan(numbers), values, numbers)
        infinite = np.isinf(values)
        if infinite.any():
            problem = Problem(BAD_VALUE, "the value is infinite")
            problems.update(dict.fromkeys(np.flatnonzero(infinite).tolist(), problem))
            values = np.where(infinite, nan, values)
        if self._missing_numbers:
            values = np.where(np.isin(values, self._missing_numbers), nan, values)
        return Parsed(values, problems, found.units)

    def _parse_texts(self, texts: Texts) -> Parsed:
        # Beside decimal commas, a cell with a point must not look like a plain number.
        pointed = columns.translated(texts, b",.", b".?") if self._decimal == "," else texts
        wanted = columns.filled(texts)
        # A cast that fails is slow, so the first cell is asked whether it is worth trying.
        if len(texts) and _is_plain(pointed[wanted.argmax()].as_py()):
            with suppress(pa.ArrowInvalid):
                values = columns.as_floats(columns.with_nulls(pointed, wanted))
                if np.array_equal(np.isfinite(values), wanted):
                    return Parsed(values, {})
        values = np.full(len(texts), nan)
        if not self._named and wanted.any():
            wanted &= ~_starts_as_word(texts)
            if wanted.any():
                wanted &= columns.matching(texts, _COULD_BE_NUMBER)
        if not wanted.any():
            return Parsed(values, {})
        pointed = pc.ascii_trim_whitespace(pointed)
        plain = columns.matching(pointed, PLAIN_NUMBER)
        left = columns.cast_rows(pointed, np.flatnonzero(plain), pa.float64(), values)
        odd = np.concatenate([left, np.flatnonzero(wanted & ~plain)])
        return Parsed(values, {}).fill(odd, columns.take(texts, odd), self._parse_cell)

    def _parse_cell(self, cell: str) -> float | Problem:
        if cell == UNSCALED:
            return Problem(
                BAD_VALUE,
                "a base64 decimal without its scale; set the connector's "
                "decimal.handling.mode to double, or give the field's `scale`",
            )
        text = _tidy(cell)
        if text in self._missing_words:
            return nan
        if self._named and text in _TRUTH:
            return _TRUTH[text]
        number = self._spelled(text)
        if (self._unit or number is None) and (parts := self._with_unit(cell)):
            number = self._spelled(_tidy(parts[1]))
            if isinstance(number, float) and number not in self._missing_numbers:
                if self._unit:
                    return units.converted(number, parts[2], self._unit)
                return _measure(number, parts)
        if self._unit is None and isinstance(number, float) and (scale := _DEGREES.search(text)):
            return Measure.of(number, scale[0].upper())
        if number is not None:
            return number
        if self._named or is_failed_reading(text):
            return Problem(BAD_VALUE, f"{quoted(cell)} is not a number")
        return nan

    def _with_unit(self, cell: str) -> re.Match[str] | None:
        parts = units.split_unit(cell) if len(cell) <= _LONGEST and self._unit != "" else None
        if parts and not self._unit and (units.is_code(cell) or not units.known_unit(parts[2])):
            return None
        return parts

    def _spelled(self, text: str) -> float | Problem | None:
        """A number as people write it: grouped, with either mark, a symbol or a trailing sign."""
        if len(text) > _LONGEST:
            return None
        text = _SYMBOL.sub(r"\1", text)
        if text.startswith("(") and text.endswith(")"):
            text = "-" + text[1:-1]
        elif text.endswith("-"):
            text = "-" + text[:-1]
        readings = {}
        for mark, pattern in _GROUPED.items():
            if pattern.fullmatch(text):
                digits = re.sub(rf"[^-+\de{mark}]", "", text).replace(mark, ".")
                if _is_plain(digits):
                    readings[mark] = float(digits)
        if len(set(readings.values())) < 2:
            return next(iter(readings.values()), None)
        if self._decimal or "." in text:
            return readings[self._decimal or "."]
        return Problem(
            AMBIGUOUS_NUMBER,
            f"{quoted(text)} is {readings['.']:g} or {readings[',']:g}; "
            "say which mark is the decimal one with --decimal . or --decimal ,",
        )


def _measure(number: float, parts: re.Match[str]) -> float | Problem:
    if doubt := units.ambiguity(parts):
        advice = f"say which with --units NAME=UNIT, where {units.PLAIN} is no unit"
        return Problem(AMBIGUOUS_NUMBER, f"{doubt}; {advice}")
    if parts[2] == "k":
        return units.converted(number, "k", units.PLAIN)
    return Measure.of(number, parts[2])


def _tidy(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).replace("\u2212", "-").strip().lower()


def _starts_as_word(texts: Texts) -> Flags:
    """Arrow compiles a pattern at each call, which costs more than all else in a small poll."""
    data = np.frombuffer(texts.buffers()[2], np.uint8)
    return _STARTS_WORD[data.take(columns.offsets_of(texts)[:-1], mode="clip")]
