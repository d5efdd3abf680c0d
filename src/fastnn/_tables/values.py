"""From a column's cells to numbers, categories or labels, or to the reason why not."""

import warnings
from collections import Counter

import numpy as np

from fastnn._base.printable import quoted
from fastnn._base.types import Array, Floats
from fastnn._inputs.cells import is_gap, is_number, is_word, looks_numeric
from fastnn._tables.errors import TableError
from fastnn._tables.grid import EXACT_INTEGERS, Grid, Text

_MOST_CATEGORIES = 1000
_FEW_VALUES = 20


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


def as_numbers(grid: Grid, position: int) -> Array:
    """NaN where a value is missing."""
    column, layout = grid.columns[position], grid.layout
    if not isinstance(column, Text):
        return column
    numbers = column.numbers(layout.source.decimal)
    wrong = ~np.isfinite(numbers) & ~column.where(is_gap)
    if wrong.any():
        raise _not_a_number(grid, position, column, int(wrong.argmax()))
    if any(_is_rounded(value) for value in column.values if len(value) > 15):
        warnings.warn(
            f"{layout.mention(position)} of {layout.source.path} has integers beyond 2**53, "
            "which float64 rounds; leave it out, or subtract an offset first",
            stacklevel=2,
        )
    return numbers


def as_targets(grid: Grid, position: int) -> Array:
    """As `as_numbers`, for the labels of a regression, which cannot just be left out."""
    column = grid.columns[position]
    if isinstance(column, Text) and (words := column.where(is_word)).any():
        row = int(words.argmax())
        raise TableError(
            f"{grid.at(row)} has {quoted(column.cell(row))} as its label, in "
            f"{grid.layout.mention(position)}, but regression needs a number",
            "correct that line, or take the labels from a column of numbers",
        )
    return as_numbers(grid, position)


def categories_of(grid: Grid, position: int, column: Text) -> tuple[str, ...]:
    count, rows = len(column.values), len(column.codes)
    if count > _MOST_CATEGORIES or count > max(_FEW_VALUES, rows / 2):
        layout = grid.layout
        raise TableError(
            f"{layout.mention(position)} of {layout.source.path} has {count} different texts in "
            f"{rows} rows, such as {quoted(column.cell(0))}: too many for categories",
            "leave it out with {}, or make it the label with {}",
            ("drop", [layout.handle(position)]),
            ("label_column", layout.handle(position)),
        )
    return tuple(sorted(column.values))


def one_hot(column: Text, categories: tuple[str, ...], out: Floats) -> Array:
    """Fill `out`. Return which rows hold none of the categories, and so stay all zeros."""
    places = {category: place for place, category in enumerate(categories)}
    found = np.array([places.get(value, -1) for value in column.values])[column.codes]
    out[:] = found[:, None] == np.arange(len(categories))
    unknown: Array = found < 0
    return unknown


def as_labels(grid: Grid, position: int, rows: Array, keep_text: bool) -> Array:
    """Integers or floats if all the labels of `rows` are numbers, and otherwise text."""
    column = grid.columns[position]
    if not isinstance(column, Text):
        return _whole_if_possible(column[rows])
    labels = column.at(rows)
    decimal = grid.layout.source.decimal
    if not keep_text and all(map(is_number, labels.values)):
        numbers = labels.numbers(decimal)
        if not np.isfinite(numbers).all():
            raise _not_a_number(grid, position, column, rows[np.isfinite(numbers).argmin()])
        if not any(map(_is_rounded, labels.values)):
            return _whole_if_possible(numbers)
        if all(value.lstrip("+-").isdecimal() and len(value) < 19 for value in labels.values):
            return np.array(list(map(int, labels.values)))[labels.codes]
    # NumPy pads text to its longest value, which one long label would make huge.
    kind = str if max(map(len, labels.values)) <= 64 else object
    return np.array(labels.values, dtype=kind)[labels.codes]


def _whole_if_possible(numbers: Array) -> Array:
    whole = np.abs(numbers).max() < EXACT_INTEGERS and (numbers == np.rint(numbers)).all()
    return numbers.astype(np.int64) if whole else numbers


def _is_rounded(cell: str) -> bool:
    digits = cell.lstrip("+-")
    return digits.isdecimal() and (len(digits) > 308 or int(digits) != float(digits))


def _not_a_number(grid: Grid, position: int, column: Text, row: int) -> TableError:
    layout, cell = grid.layout, column.cell(row)
    decimal = layout.source.decimal
    cause = f"{grid.at(row)} has {quoted(cell)} in {layout.mention(position)}"
    if is_number(cell, decimal) or cell.lower().lstrip("+-") in ("inf", "infinity"):
        return TableError(f"{cause}, which is not a finite number", "correct or delete that line")
    if is_number(cell):
        return TableError(
            f"{cause}, but the decimal mark is {decimal!r}",
            "pass {} or, if that mark separates thousands, save the numbers without it",
            ("decimal", "," if decimal == "." else "."),
        )
    if looks_numeric(cell):
        return TableError(
            f"{cause}, which is not a plain number",
            "save it without units, symbols or separators of thousands, leave the column out "
            "with {} or, if it is several values, pass {}",
            ("drop", [layout.handle(position)]),
            ("separator", " "),
        )
    return TableError(
        f"{cause}, among numbers",
        "correct that line, or leave the column out with {}",
        ("drop", [layout.handle(position)]),
    )
