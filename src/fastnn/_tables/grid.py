"""The values of a file, column by column, with the means to say on which line one stands."""

from collections.abc import Callable, Collection
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from fastnn._base.types import Array, Floats, Ints
from fastnn._inputs.cells import is_number, tidy
from fastnn._tables.errors import TableError
from fastnn._tables.layout import Layout
from fastnn._tables.source import SPACES

EXACT_INTEGERS = 2**53


class Text(NamedTuple):
    """A column as typed: row i holds `values[codes[i]]`. Each value is looked at just once."""

    values: list[str]
    codes: Ints

    @classmethod
    def of(cls, column: Any) -> "Text":
        codes, typed = column.factorize()
        places: dict[str, int] = {}
        # An empty cell has the code -1, and so takes the last entry.
        merged = [places.setdefault(tidy(cell), len(places)) for cell in [*typed.tolist(), ""]]
        return cls(list(places), np.array(merged, dtype=np.int64)[codes])

    def at(self, rows: Array | slice) -> "Text":
        """These rows alone, and only the values that they hold."""
        codes = self.codes[rows]
        held = np.bincount(codes, minlength=len(self.values)) > 0
        values = [value for value, keep in zip(self.values, held.tolist(), strict=True) if keep]
        return Text(values, (np.cumsum(held) - 1)[codes])

    def where(self, test: Callable[[str], bool]) -> Array:
        found: Array = np.array(list(map(test, self.values)), dtype=bool)[self.codes]
        return found

    def cell(self, row: int) -> str:
        return self.values[int(self.codes[row])]

    def numbers(self, decimal: str) -> Floats:
        """NaN where a cell is not a number."""
        numbers = [
            float(cell.replace(",", ".")) if is_number(cell, decimal) else np.nan
            for cell in self.values
        ]
        return np.array(numbers, dtype=np.float64)[self.codes]


class Grid:
    """The rows that are not blank. A column is `Text`, or numbers with NaN for empty cells."""

    def __init__(self, layout: Layout, used: Collection[int], text: Collection[int]) -> None:
        self.layout = layout
        columns = self._read(text)
        blank = _blank_rows(columns)
        self._rows = np.flatnonzero(~blank)
        rows = self._rows if blank.any() else slice(None)
        self.columns = [c.at(rows) if isinstance(c, Text) else c[rows] for c in columns]
        last = layout.width - 1
        if (
            not all(is_empty(column).all() for column in self.columns[layout.width :])
            # pandas pads a short row, whose values may have moved to the left.
            or (
                (last not in used or layout.source.separator == SPACES)
                and is_empty(self.columns[last]).any()
            )
            or any(isinstance(c, Text) and "\n" in "".join(c.values) for c in self.columns)
        ):
            self._check_rows()

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def blank_rows(self) -> int:
        """How many stand between the others."""
        return int(np.ptp(self._rows)) + 1 - len(self)

    def at(self, row: int) -> str:
        """The start of a message about a row."""
        source = self.layout.source
        return source.at(next(islice(source.rows(), self._rows[row], None)).line)

    def _read(self, text: Collection[int]) -> list[Array | Text]:
        source = self.layout.source
        # With a spare column, values beyond the table show up where pandas would cut them off.
        width = max(len(row.cells) for row in self.layout.sample) + 1
        width = max(width, self.layout.width + 1)
        frame = source.frame(width, text)
        if frame is None:
            width = max(width, self._check_rows() + 1)
            frame = source.frame(width, text)
        if frame is None:
            raise TableError(f"{source.path} cannot be read as a table", "save it again as CSV")
        doubtful = {c for c in frame if c not in text and not _is_plain(frame[c].to_numpy())}
        if doubtful:  # pandas has turned true into True, and 1e999 into inf
            text = {*text, *doubtful}
            frame = source.frame(width, text)
        return [Text.of(frame[c]) if c in text else frame[c].to_numpy() for c in frame]

    def _check_rows(self) -> int:
        """Refuse a row of the wrong length or with a stray quote. Return the longest length."""
        source, width = self.layout.source, self.layout.width
        # Strictness also refuses a space after a closing quote, so it waits for a reason.
        strict = any("\n" in cell for row in source.rows() for cell in row.cells)
        longest = 0
        for row in source.rows(strict):
            longest = max(longest, len(row.cells))
            if len(row.cells) == width or row.reach == 0 or row.reach <= width < len(row.cells):
                continue
            found = row.reach if row.reach > width else len(row.cells)
            cause = f"{source.at(row.line)} has {found} values but the table has {width} columns"
            if source.separator == "\t" and "" in row.cells[: row.reach]:
                fix = "if a run of tabs is one separator, pass {}"
                raise TableError(cause, fix, ("separator", SPACES))
            fix = "correct or delete that line, and put quotes around text that holds a separator"
            raise TableError(cause, fix)
        return longest


def is_empty(column: Array | Text) -> Array:
    return column.where(lambda cell: not cell) if isinstance(column, Text) else np.isnan(column)


def _is_plain(values: Array) -> bool:
    """Whether pandas has read numbers that float64 holds as they were typed."""
    if values.dtype.kind not in "if":
        return False
    largest = max(np.fmax.reduce(values, initial=0), -float(np.fmin.reduce(values, initial=0)))
    return bool(largest < EXACT_INTEGERS)


def _blank_rows(columns: list[Array | Text]) -> Array:
    blank = is_empty(columns[0])
    for column in columns[1:]:
        if not blank.any():
            break
        blank &= is_empty(column)
    return blank
