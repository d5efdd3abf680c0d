"""What a cell of text is (a number, a missing value or a word), and a column of such cells."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from itertools import compress
from typing import NamedTuple

import numpy as np

from fastnn._base.types import Array, Floats, Ints

MISSING = frozenset({"", "?"})
# Among words, these may be categories (NA is North America). Among numbers, they are missing.
MISSING_AMONG_NUMBERS = MISSING | {
    *("na", "n/a", "n.a.", "<na>", "nan", "null", "none", "unknown", "missing", "-", "--", "."),
    *("#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#null!", "#name?", "\u2013", "\u2014"),
}
_WITH_POINT = r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?"
_WITH_COMMA = r"[+-]?(?:\d+(?:,\d+)?|,\d+)(?:[eE][+-]?\d+)?"
NUMBER = {
    ".": re.compile(_WITH_POINT),
    ",": re.compile(_WITH_COMMA),
    ".,": re.compile(f"{_WITH_POINT}|{_WITH_COMMA}"),
}
"""A plain number, by its decimal marks."""
# Such as $5, 12%, 1,234.5, (7), a typographic minus sign, or 2.5 kg.
_FORMATTED_NUMBER = re.compile(
    r"[-+\u2212($€£¥₹'\s]*\d[-\d.,'\u2019\s]*[%$€£¥₹)]|[-+\u2212($€£¥₹'\s]*\d[\d.,'\u2019\s]*"
    r"|[+-]?\d+[.,]\d+\s*\D{1,8}"
)
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}


def tidy(cell: str) -> str:
    """Without the differences that nobody sees: outer spaces, composed accents, wide digits."""
    if cell.isascii():
        return cell.strip()
    # Joining files leaves their byte-order marks, and copying from a page its zero-width spaces.
    cell = unicodedata.normalize("NFC", cell.strip().strip("\ufeff\u200b "))
    narrow = cell.translate(_FULL_WIDTH)
    return narrow if is_number(narrow) else cell


def is_number(cell: str, marks: str = ".,") -> bool:
    """Whether `cell` is a number with one of the decimal `marks`."""
    return NUMBER[marks].fullmatch(cell) is not None


def means_missing(cell: str) -> bool:
    """Whether `cell` says that a number is missing."""
    return cell.lower() in MISSING_AMONG_NUMBERS


def is_word(cell: str) -> bool:
    return not looks_numeric(cell) and not means_missing(cell)


def looks_numeric(cell: str) -> bool:
    """Whether a person would read `cell` as a number, although a program may not."""
    return bool(NUMBER[".,"].fullmatch(cell) or _FORMATTED_NUMBER.fullmatch(cell))


class Text(NamedTuple):
    """A column as typed: row i holds `values[codes[i]]`. Each value is looked at just once."""

    values: list[str]
    codes: Ints

    @classmethod
    def of(cls, typed: Iterable[str], codes: Array) -> "Text":
        """Row i holds `typed[codes[i]]`. Values that differ only invisibly become one."""
        places: dict[str, int] = {}
        merged = [places.setdefault(cell, len(places)) for cell in map(tidy, typed)]
        return cls(list(places), np.array(merged, dtype=np.int64)[codes])

    def at(self, rows: Array | slice) -> "Text":
        """These rows alone, and only the values that they hold."""
        codes = self.codes[rows]
        held = np.bincount(codes, minlength=len(self.values)) > 0
        values = list(compress(self.values, held.tolist()))
        return Text(values, (np.cumsum(held, dtype=np.int64) - 1)[codes])

    def where(self, test: Callable[[str], object]) -> Array:
        found: Array = np.fromiter(map(bool, map(test, self.values)), bool)[self.codes]
        return found

    def among(self, cells: Collection[str]) -> Array:
        return self.where(cells.__contains__)

    def cell(self, row: int) -> str:
        return self.values[int(self.codes[row])]

    def numbers(self, decimal: str = ".") -> Floats:
        """NaN where a cell is not a number."""
        matches = NUMBER[decimal].fullmatch
        numbers = [float(c.replace(",", ".")) if matches(c) else np.nan for c in self.values]
        return np.array(numbers, dtype=np.float64)[self.codes]
