"""Checks for files that parse well and yet may not say what they seem to."""

import re
import warnings
from collections.abc import Sequence

import numpy as np

from fastnn._base.printable import quoted
from fastnn._base.types import Array
from fastnn._inputs.cells import Text, is_number, is_word
from fastnn._tables.body import Body
from fastnn._tables.errors import TableError
from fastnn._tables.layout import Layout, unclear_header

_TOTALS = frozenset({"total", "totals", "grand total", "sum"})
_GROUPED_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def refuse_repeated_header(body: Body) -> None:
    """Joining files leaves the header of each."""
    pairs = zip(body.columns, body.layout.names or (), strict=False)
    named = [(column, name) for column, name in pairs if name]
    texts = [(column, name) for column, name in named if isinstance(column, Text)]
    if not named or len(texts) < len(named):
        return
    repeats = np.logical_and.reduce([column.among({name}) for column, name in texts])
    if repeats.any():
        cause = f"{body.at(int(repeats.argmax()))} repeats the header"
        raise TableError(cause, "delete it or, if both lines are data, pass {}", ("header", False))


def refuse_totals_row(body: Body) -> None:
    last = len(body) - 1
    for column in [c for c in body.columns if isinstance(c, Text) and last > 1]:
        cell = column.cell(last)
        if cell.lower().rstrip(":") in _TOTALS and column.among({cell}).sum() == 1:
            raise TableError(f"{body.at(last)} is a row of totals ({quoted(cell)})", "delete it")


def refuse_hidden_header(body: Body) -> None:
    """A header such as ``400,410,species`` shows only in a word that no other row has."""
    layout = body.layout
    for position, column in enumerate(body.columns if layout.guessed_no_header else ()):
        if not isinstance(column, Text) or len(body) < 10:
            continue
        counts = np.bincount(column.codes)
        is_alone = counts[column.codes[0]] == 1 and np.count_nonzero(counts < 3) == 1
        if is_alone and is_word(column.cell(0)):
            why = f"{quoted(column.cell(0))} occurs nowhere else in {layout.mention(position)}"
            raise unclear_header(layout.source, layout.sample[0].line, why)


def warn_of_sums(body: Body, columns: Sequence[Array], rows: Array) -> None:
    def ends_in_sum(numbers: Array) -> bool:
        above = numbers[:-1]
        return bool(np.count_nonzero(above) > 1 and np.isclose(above.sum(dtype=float), numbers[-1]))

    if len(rows) > 4 and len(columns) > 1 and all(map(ends_in_sum, columns)):
        cause = f"{body.at(rows[-1])} holds the sums of the rows above it"
        warnings.warn(f"{cause}; if it is a row of totals, delete it", stacklevel=2)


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
