"""The rows below a file's header, column by column, with the line on which each one stands."""

from collections.abc import Collection, Iterable
from itertools import chain

import numpy as np

from fastnn._base.types import Array
from fastnn._inputs.cells import MISSING_AMONG_NUMBERS, Text
from fastnn._inputs.fields import Column, Place
from fastnn._inputs.numbers import reaches_2_53
from fastnn._tables.errors import TableError
from fastnn._tables.layout import Layout, check_line_breaks
from fastnn._tables.source import SPACES, WIDE, Row

_MISSING_SPELLINGS = {
    spelling + padding
    for word in MISSING_AMONG_NUMBERS
    for spelling in (word, word.upper(), word.title(), "NaN")
    for padding in ("", " ")
}


class Body:
    """The rows that are not blank. A column is `Text`, or numbers with NaN where missing.

    The `text` columns are read as typed. In the `numeric` ones, words such as NA are missing
    values. pandas pads a short row, whose values may have moved left: `short_rows` lets that pass.
    """

    def __init__(
        self, layout: Layout, text: set[int], numeric: Collection[int], short_rows: bool
    ) -> None:
        self.layout, self._short_rows = layout, short_rows
        source = layout.source
        columns, spans_lines = self._read(text, numeric)
        # Only a row that ends early, or goes on, can be blank or of the wrong length.
        irregular = is_empty(columns[layout.width - 1])
        for column in columns[layout.width :]:
            irregular |= ~is_empty(column)
        self._lines = source.skip + 1 + np.arange(len(irregular), dtype=np.int64)
        rows: Iterable[Row] = ()
        if spans_lines:
            check_line_breaks(source, source.rows(strict=True), layout.width)
            self._lines = np.array([row.line for row in source.rows()], dtype=np.int64)
            rows = source.rows()
        elif irregular.any():
            rows = source.rows(only=irregular[: np.flatnonzero(irregular)[-1] + 1].tolist())
        blank = [row.line for row in map(self._checked, rows) if not row.reach]
        self.columns, self.blank_rows = columns[: layout.width], 0
        if blank:
            kept = np.flatnonzero(~np.isin(self._lines, blank))
            self.columns = [rows_of(column, kept) for column in self.columns]
            self._lines = self._lines[kept]
            self.blank_rows = int(np.ptp(kept)) + 1 - len(kept)  # those between other rows

    def __len__(self) -> int:
        return len(self._lines)

    def at(self, row: int) -> str:
        """The start of a message about a row."""
        return self.layout.source.at(self._lines[row])

    def column(self, position: int, is_declared: bool = False) -> Column:
        """A column as the encoder takes it."""
        layout = self.layout
        return Column(
            layout.name(position),
            layout.handle(position),
            self.columns[position],
            Place(str(layout.source.path), layout.mention(position), self.at),
            is_declared=is_declared,
            decimal=layout.source.decimal,
        )

    def _read(self, text: set[int], numeric: Collection[int]) -> tuple[list[Array | Text], bool]:
        """The columns, and whether a value has a line break."""
        source, sample = self.layout.source, self.layout.sample
        # With a spare column, values beyond the table show up where pandas would cut them off.
        width = max(self.layout.width, *(len(row.cells) for row in sample)) + 1
        spellings = _MISSING_SPELLINGS
        if width > WIDE:
            spellings = spellings.intersection(chain([""], *(row.cells for row in sample)))
        markers = {position: spellings for position in set(numeric) - text if len(spellings) > 1}
        frame = source.frame(width, text, markers)
        if frame is None:
            # Strictness also refuses a space after a closing quote, so it waits for a reason.
            strict = any("\n" in cell for row in source.rows() for cell in row.cells)
            width = max(width, *(len(self._checked(row).cells) + 1 for row in source.rows(strict)))
            frame = source.frame(width, text, markers)
        if frame is None:
            raise TableError(f"{source.path} cannot be read as a table", "save it again as CSV")
        columns = [column if c in text else column.to_numpy() for c, column in frame.items()]
        # pandas has turned true into True, and 1e999 into inf.
        # Between semicolons, it may also have read the 1.200 of a thousand and more as a fraction.
        kinds = "i" if source.separator == ";" and not source.knows_decimal else "if"
        if changed := {c for c in set(range(width)) - text if not _is_plain(columns[c], kinds)}:
            text, markers = text | changed, {c: markers[c] for c in markers.keys() - changed}
            frame = source.frame(width, text, markers)
        spans_lines = False
        for position in text:
            codes, values = frame[position].factorize()
            typed = [*values.tolist(), ""]  # an empty cell has the code -1
            spans_lines |= any(mark in "".join(typed) for mark in "\r\n")
            columns[position] = Text.of(typed, codes).at(slice(None))
        return columns, spans_lines

    def _checked(self, row: Row) -> Row:
        """Refuse a row of the wrong length."""
        source, width, reach = self.layout.source, self.layout.width, row.reach
        if reach == 0 or (reach <= width and (width <= len(row.cells) or self._short_rows)):
            return row
        found = reach if reach > width else len(row.cells)
        cause = f"{source.at(row.line)} has {found} values but the table has {width} columns"
        if source.separator == "\t" and "" in row.cells[:reach]:
            fix = "if a run of tabs is one separator, pass {}"
            raise TableError(cause, fix, ("separator", SPACES))
        mark = {SPACES: "spaces", "\t": "tabs"}.get(source.separator, repr(source.separator))
        cause += f", separated by {mark}"
        fix = "correct or delete that line, and put quotes around text that holds the separator"
        raise TableError(cause, fix)


def rows_of(column: Array | Text, rows: Array) -> Array | Text:
    return column.at(rows) if isinstance(column, Text) else column[rows]


def is_empty(column: Array | Text) -> Array:
    return column.among({""}) if isinstance(column, Text) else np.isnan(column)


def _is_plain(values: Array, kinds: str) -> bool:
    """Whether pandas has read nothing, or numbers of these dtype kinds that float64 holds."""
    if values.dtype.kind == "f" and np.isnan(values).all():
        return True
    return values.dtype.kind in kinds and not reaches_2_53(values)
