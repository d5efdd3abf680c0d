"""One-hot encoding of text columns, for files and DataFrames alike."""

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fastnn._base.printable import quoted
from fastnn._base.types import Array, Floats
from fastnn._inputs.cells import GAPS, Text, is_gap, is_number, is_word
from fastnn._inputs.numbers import NotNumericError

_MOST_CATEGORIES = 1000
_FEW_CATEGORIES = 20
_BLOCK_ELEMENTS = 2**16
_WITH_UNIT = re.compile(r"-?\d+\s*(\D+)")


class Field(NamedTuple):
    """A column that became one feature, or one a category."""

    name: str
    handle: int | str
    """What to pass to an option that takes a column."""
    categories: tuple[str, ...] | None

    @property
    def names(self) -> list[str]:
        if self.categories is None:
            return [self.name]
        return [f"{self.name}={category}" for category in self.categories]


class Place(NamedTuple):
    """How messages refer to a column and its rows."""

    table: str
    column: str
    row: Callable[[int], str]

    def has(self, column: Text, row: int) -> str:
        return f"{self.row(row)} has {quoted(column.cell(row))} in {self.column}"


class IdentifierError(NotNumericError):
    """A column with too many different texts. The argument is the cause, without a fix."""

    def __str__(self) -> str:
        return f"{self.args[0]}; leave it out, or make it the label"


def holds_categories(column: Array | Text) -> bool:
    """Whether a feature is text, rather than numbers with a few cells gone wrong."""
    if not isinstance(column, Text):
        return False
    counts = np.bincount(column.codes, minlength=len(column.values)).tolist()
    words, numbers = Counter[str](), Counter[str]()
    for value, count in zip(column.values, counts, strict=True):
        if not is_gap(value):
            (words if is_word(value) else numbers)[value] = count
    # Grades such as 2, 3, 4, 5more: few values, and the words are a good share of the rows.
    recurring = words.total() >= max(3, 2 * len(words), numbers.total() / 4)
    grades = recurring and len(numbers) <= 10 and all(map(str.isdecimal, numbers))
    return grades or words.total() > 4 * numbers.total()


def gaps_of(column: Array | Text) -> Array:
    """Which rows of a feature are missing."""
    return column.among(GAPS) if isinstance(column, Text) else np.isnan(column)


def categories_of(column: Text, place: Place) -> tuple[str, ...]:
    """The categories of a training column, with a warning for any that may be something else."""
    categories = tuple(sorted(set(column.values) - GAPS))
    count, rows = len(categories), len(column.codes)
    if count > _MOST_CATEGORIES or count > max(_FEW_CATEGORIES, rows / 2):
        example = column.cell(int(gaps_of(column).argmin()))
        raise IdentifierError(
            f"{place.column} of {place.table} has {count} different texts in {rows} rows, such as "
            f"{quoted(example)}: too many for categories"
        )
    warn_of_spellings(column, place)
    words = list(filter(is_word, categories))
    units = [_WITH_UNIT.fullmatch(value) for value in categories]
    if unknowns := set(filter(is_gap, categories)):
        _warn(
            f"{place.has(column, int(column.among(unknowns).argmax()))}, which is "
            "encoded as a category; if it means a missing value, delete it throughout"
        )
    # Among numbers, a recurring word may be a grade (2, 4, more) or a gap (2, 4, unknown).
    if words and len(words) <= sum(map(is_number, categories)):
        _warn(
            f"{place.has(column, int(column.where(is_word).argmax()))}, so the numbers there are "
            "encoded as categories; if it stands for a missing value, delete it throughout"
        )
    # Whole numbers with one unit may be categories (36 months) or measurements (36 kg).
    if count > 2 and all(units) and len({unit[1] for unit in units if unit}) == 1:
        _warn(
            f"{place.has(column, int(gaps_of(column).argmin()))}, which is encoded as categories; "
            "if these are measurements, delete the unit"
        )
    return categories


def warn_of_spellings(column: Text, place: Place) -> None:
    """Warn of categories or classes such as ``Yes`` and ``yes.``, which stay apart."""
    first: dict[str, int] = {}
    for code, value in enumerate(column.values):
        other = first.setdefault(unicodedata.normalize("NFKC", value).casefold().rstrip("."), code)
        if other != code and value not in GAPS and column.values[other] not in GAPS:
            rarer, usual = sorted((code, other), key=lambda each: np.sum(column.codes == each))
            _warn(
                f"{place.has(column, int(np.argmax(column.codes == rarer)))}, which is kept apart "
                f"from {quoted(column.values[usual])}; if they are the same, spell them alike"
            )
            return


def encoded(
    columns: Sequence[Array | Text], fields: Sequence[Field], place: Callable[[int], Place]
) -> Floats:
    """The features: numbers as they are, and text one-hot. `place(i)` is that of `columns[i]`."""
    count = len(columns[0].codes if isinstance(columns[0], Text) else columns[0])
    edges = np.cumsum([0, *(len(field.names) for field in fields)]).tolist()
    features = np.empty((count, edges[-1]))
    numeric = []
    for number, (column, field) in enumerate(zip(columns, fields, strict=True)):
        if isinstance(column, Text):
            out = features[:, edges[number] : edges[number + 1]]
            _one_hot(column, field.categories or (), out, place(number))
        else:
            numeric.append((edges[number], column))
    # In blocks, the columns are interleaved while they are in the cache.
    step = max(256, _BLOCK_ELEMENTS // max(1, edges[-1]))
    for first in range(0, count, step):
        block = features[first : first + step]
        for start, numbers in numeric:
            block[:, start] = numbers[first : first + step]
    return features


def _one_hot(column: Text, categories: tuple[str, ...], out: Floats, place: Place) -> None:
    """A gap is NaN for every category, and an unseen value is 0 for every one."""
    numbers = {category: number for number, category in enumerate(categories)}
    found = np.array([numbers.get(value, -1) for value in column.values], np.int64)[column.codes]
    out[:] = found[:, None] == np.arange(len(categories), dtype=np.int64)
    gaps = gaps_of(column)
    out[gaps] = np.nan
    if (unseen := (found < 0) & ~gaps).any():
        _warn(
            f"{place.has(column, int(unseen.argmax()))}, which the training rows never have; such "
            f"values ({unseen.sum()} in all) are encoded as none of its categories"
        )


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=3)
