"""Checks for files that parse well and yet may not say what they seem to."""

import re
import unicodedata
import warnings
from collections.abc import Sequence

import numpy as np

from fastnn._base.printable import quoted
from fastnn._base.types import Array
from fastnn._inputs.cells import is_number, is_word
from fastnn._tables.errors import TableError
from fastnn._tables.grid import Grid, Text
from fastnn._tables.layout import Layout, unclear_header

_TOTALS = frozenset({"total", "totals", "grand total", "sum"})
_WITH_UNIT = re.compile(r"-?\d+\s*(\D+)")
_GROUPED_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def refuse_repeated_header(grid: Grid) -> None:
    """Joining files leaves the header of each."""
    named = [
        (c, name) for c, name in zip(grid.columns, grid.layout.names or (), strict=False) if name
    ]
    texts = [(column, name) for column, name in named if isinstance(column, Text)]
    if not named or len(texts) < len(named):
        return
    repeats = np.logical_and.reduce([column.where(name.__eq__) for column, name in texts])
    if repeats.any():
        raise TableError(
            f"{grid.at(int(repeats.argmax()))} repeats the header",
            "delete it or, if both lines are data, pass {}",
            ("header", False),
        )


def refuse_totals_row(grid: Grid) -> None:
    last = len(grid) - 1
    for column in grid.columns if last > 1 else ():
        if (
            isinstance(column, Text)
            and column.cell(last).lower().rstrip(":") in _TOTALS
            and np.count_nonzero(column.codes == column.codes[last]) == 1
        ):
            raise TableError(
                f"{grid.at(last)} is a row of totals ({quoted(column.cell(last))})", "delete it"
            )


def refuse_hidden_header(grid: Grid) -> None:
    """A header such as ``400,410,species`` shows only in a word that no other row has."""
    layout = grid.layout
    for position, column in enumerate(grid.columns if layout.guessed_no_header else ()):
        if not isinstance(column, Text) or len(grid) < 10:
            continue
        counts = np.bincount(column.codes)
        is_alone = counts[column.codes[0]] == 1 and np.count_nonzero(counts < 3) == 1
        if is_alone and is_word(column.cell(0)):
            why = f"{quoted(column.cell(0))} occurs nowhere else in {layout.mention(position)}"
            raise unclear_header(layout.source, layout.sample[0].line, why)


def warn_of_sums(grid: Grid, columns: Sequence[Array], rows: Array) -> None:
    def ends_in_sum(numbers: Array) -> bool:
        above = numbers[:-1]
        return bool(np.count_nonzero(above) > 1 and np.isclose(above.sum(dtype=float), numbers[-1]))

    if len(rows) > 4 and len(columns) > 1 and all(map(ends_in_sum, columns)):
        warnings.warn(
            f"{grid.at(rows[-1])} holds the sums of the rows above it; if it is a row of totals, "
            "delete it",
            stacklevel=2,
        )


def warn_of_spellings(grid: Grid, position: int, column: Text, rows: Array) -> None:
    """Warn of categories or classes such as ``Yes`` and ``yes.``, which stay apart."""
    first: dict[str, int] = {}
    for code, value in enumerate(column.values):
        other = first.setdefault(unicodedata.normalize("NFKC", value).casefold().rstrip("."), code)
        if other != code:
            rarer, usual = sorted((code, other), key=lambda each: np.sum(column.codes == each))
            warnings.warn(
                f"{grid.at(rows[np.argmax(column.codes == rarer)])} has "
                f"{quoted(column.values[rarer])} in {grid.layout.mention(position)}, which is "
                f"kept apart from {quoted(column.values[usual])}; if they are the same, spell "
                "them alike",
                stacklevel=2,
            )
            return


def warn_of_units(grid: Grid, position: int, column: Text, rows: Array) -> None:
    """Whole numbers with one unit may be categories (36 months) or measurements (36 kg)."""
    matches = [_WITH_UNIT.fullmatch(value) for value in column.values]
    if len(matches) > 2 and all(matches) and len({match[1] for match in matches if match}) == 1:
        warnings.warn(
            f"{grid.at(rows[0])} has {quoted(column.cell(0))} in {grid.layout.mention(position)}, "
            "which is encoded as categories; if these are measurements, delete the unit",
            stacklevel=2,
        )


def warn_of_numbers(grid: Grid, position: int, column: Text, rows: Array) -> None:
    """Among numbers, a recurring word may be a grade (2, 4, more) or a gap (2, 4, unknown)."""
    words = list(filter(is_word, column.values))
    if words and len(words) <= sum(map(is_number, column.values)):
        row = int(column.where(is_word).argmax())
        warnings.warn(
            f"{grid.at(rows[row])} has {quoted(column.cell(row))} in "
            f"{grid.layout.mention(position)}, so the numbers there are encoded as categories; "
            "if it stands for a missing value, delete it throughout",
            stacklevel=2,
        )


def warn_of_thousands(layout: Layout) -> None:
    """Where semicolons separate values, 1.234 is often a thousand and more."""
    if layout.source.separator != ";" or layout.source.decimal != ".":
        return
    cells = ((row.line, cell) for row in layout.sample for cell in row.cells)
    pointed = [(line, cell) for line, cell in cells if "." in cell and is_number(cell)]
    if pointed and all(_GROUPED_THOUSANDS.fullmatch(cell) for _, cell in pointed):
        line, cell = pointed[0]
        warnings.warn(
            f"{layout.source.at(line)} has {quoted(cell)}, which is read as a fraction; if the "
            "point separates thousands, save the numbers without it",
            stacklevel=2,
        )
