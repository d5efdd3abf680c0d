"""Checks for files that parse well and yet may not say what they seem to."""

from collections.abc import Sequence

import numpy as np

from fastnn._base.printable import quoted
from fastnn._inputs.cells import Text, is_word
from fastnn._inputs.fields import Column
from fastnn._tables.body import Body
from fastnn._tables.errors import TableError
from fastnn._tables.layout import unclear_header

_TOTALS = frozenset({"total", "totals", "grand total", "sum"})
_MIN_ROWS_WITH_SUMS, _MIN_ADDENDS = 4, 6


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


def refuse_sums(body: Body, columns: Sequence[Column]) -> None:
    """Refuse a last row in which each column of numbers has the sum of the rows above."""
    numeric = [c.values for c in columns if not isinstance(c.values, Text)]
    numeric = [numbers for numbers in numeric if not np.isnan(numbers[-1])]
    if len(body) < _MIN_ROWS_WITH_SUMS or not numeric:
        return
    # A row of totals often has a caption, or nothing, where the other rows have a category.
    texts = [c.values for c in columns if isinstance(c.values, Text)]
    is_captioned = any(
        len(t.values) < len(body) - 1 and t.codes[-1] not in t.codes[:-1] for t in texts
    )
    evidence = _MIN_ADDENDS // 3 * is_captioned
    for numbers in numeric:
        above = numbers[:-1]
        if not np.isclose(np.nansum(above, dtype=float), numbers[-1], atol=0):
            return
        if (addends := int(np.count_nonzero(above))) > 1 and numbers[-1] != 0:
            evidence += addends
    # A few small numbers add up by chance, as in 1, 2, 3, 6.
    if evidence >= _MIN_ADDENDS:
        raise TableError(
            f"{body.at(len(body) - 1)} holds the sums of the rows above it, so it could be a row "
            "of totals or data",
            "delete it if it is totals, or move it above another row if it is data",
        )
