"""Frames, arrays and lists of rows, as the columns that the encoder reads."""

import datetime
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from fastnn._base.arguments import is_whole
from fastnn._base.types import Array
from fastnn._inputs import dates, frames
from fastnn._inputs.cells import Text, tidy
from fastnn._inputs.features import LazyRows, as_array
from fastnn._inputs.fields import Column, Place
from fastnn._inputs.numbers import NotNumericError, non_numeric, rounded_integers
from fastnn._inputs.vectors import stacked

_MOMENTS = (datetime.date, datetime.time, np.datetime64)
_DURATIONS = (datetime.timedelta, np.timedelta64)


class Tabular(NamedTuple):
    name: str
    titles: list[Any]
    columns: list[Any]
    """Each is an array, a column of a frame, or a `Column` from the file reader."""

    @property
    def width(self) -> int:
        return len(self.columns)

    @property
    def names(self) -> list[str] | None:
        """None if the columns are merely numbered."""
        return list(map(str, self.titles)) if any(type(t) is not int for t in self.titles) else None

    def positions_of(self, chosen: Any) -> set[int]:
        """Of columns given by name, by position or as a mask."""
        if chosen is None:
            return set()
        items = [chosen] if isinstance(chosen, str) or is_whole(chosen) else list(chosen)
        if len(items) == self.width and all(isinstance(i, bool | np.bool_) for i in items):
            return {position for position, item in enumerate(items) if item}
        positions = set()
        for item in items:
            if is_whole(item) and -self.width <= item < self.width:
                positions.add(int(item) % self.width)
            elif item in self.titles and not isinstance(item, bool | np.bool_):
                positions.add(self.titles.index(item))
            else:
                raise ValueError(
                    f"{item!r:.60} is to be categorical, but is neither the name nor the position "
                    f"of a column of {self.name}, which has {self.titles!r:.300}"
                )
        return positions

    def column(self, position: int, as_text: bool = False, title: Any = None) -> Column:
        """With `as_text`, the column is taken as categories whatever its type.

        `title` is what messages call it, in place of its own name or position.
        """
        given, name = self.columns[position], self.name
        title = self.titles[position] if title is None else title
        if isinstance(given, Column):
            if as_text and not isinstance(given.values, Text):
                given = given._replace(values=_as_text(given.values, title, name))
            return given._replace(is_declared=given.is_declared or as_text)
        cells, described = frames.cells_of(given), f"column {title!r:.60}"
        if cells.ndim != 1:
            raise NotNumericError(
                f"{described} of {name} is nested; give each number a column of its own"
            )
        shown = described if title == position else str(title)
        place = Place(name, described, lambda row: f"{name}, row {row},")
        if as_text or frames.is_categorical(given):
            order = frames.declared_order(given)
            if order is not None:
                order = list(dict.fromkeys(tidy(_spelt(category) or "") for category in order))
            ranks = tuple(filter(None, order or ())) or None
            text = _as_text(cells, title, name)
            return Column(shown, position, text, place, is_declared=True, order=ranks)
        values, is_date = _typed_values(cells, described + f" of {name}")
        if values is None:
            return Column(shown, position, _as_text(cells, title, name), place)
        return Column(shown, position, values, place, is_date)


def as_tabular(rows: Any, name: str, width: int | None = None) -> Tabular:
    """`width` is that of the training rows, if these are queries, which may be a single row."""
    if isinstance(rows, Tabular):
        return rows
    if hasattr(type(rows), "tocsr"):
        raise ValueError(f"{name} is sparse; convert it with toarray()")
    rows = stacked(rows, name)
    if width is not None and hasattr(rows, "iloc") and rows.ndim == 1:
        rows = rows.to_frame().T
    if frames.is_frame(rows):
        named = list(frames.columns_of(frame := frames.in_memory(rows, name)))
        table = Tabular(name, [title for title, _ in named], [column for _, column in named])
        shape = frame.shape
    else:
        cells = _as_cells(rows, name, width)
        table, shape = Tabular(name, list(range(cells.shape[1])), list(cells.T)), cells.shape
    if width is None and 0 in shape:
        raise ValueError(
            f"{name} has no {'features' if shape[0] else 'rows'}; its shape is {shape}"
        )
    return table


def as_numbers_if_plain(rows: Any, name: str) -> tuple[Any, bool]:
    """The rows, and whether they can go to `as_training` without being encoded."""
    if type(rows) is np.ndarray and rows.dtype.kind in "biuf":
        return rows, True
    rows = stacked(rows, name)
    if frames.is_frame(rows):
        rows = frames.in_memory(rows, name)
        return rows, frames.is_plain(rows) or 0 in rows.shape
    if isinstance(rows, LazyRows) or not isinstance(rows, np.ndarray | list | tuple):
        return rows, True
    array = as_array(rows, name)
    if array.ndim == 2 and array.size and array.dtype.kind in "OUSTmM":
        return rows, False
    # A list whose large integers were rounded beside floats is left for `as_training` to refuse.
    is_whole_list = isinstance(rows, np.ndarray) or not frames.may_have_rounded(array)
    return array if is_whole_list else rows, True


def _as_cells(rows: Any, name: str, width: int | None) -> Array:
    is_list = isinstance(rows, list | tuple)
    cells = np.array(rows, dtype=object) if is_list else as_array(rows, name)
    is_flat = cells.ndim == 1 and not any(isinstance(cell, list | tuple) for cell in cells[:1])
    if is_flat and width is not None:
        cells = cells[None, :] if cells.size else cells.reshape(0, width)
    if cells.ndim != 2:
        wanted = "the same number of" if width is None else width
        raise ValueError(
            f"{name} must be a 2-D table: a DataFrame, or rows of {wanted} values each; but it "
            f"has shape {cells.shape}" + "; for a single feature, use reshape(-1, 1)" * is_flat
        )
    return cells


def _typed_values(cells: Array, described: str) -> tuple[Array | None, bool]:
    """The numbers of a column whose type settles them, or else None; and whether they are dates."""
    kind = cells.dtype.kind
    if kind in "mM":
        return dates.typed_days(cells), kind == "M"
    if kind in "cV":
        raise NotNumericError(f"{described} has dtype {cells.dtype}; convert it to real numbers")
    if kind in "bf":
        return cells, False
    if kind in "iu":
        return None if rounded_integers(cells, cells.astype(np.float64)).any() else cells, False
    if kind != "O":
        return None, False
    items = cells.tolist()
    kinds = set(map(type, items))
    if str in kinds:
        return None, False
    present = np.array([not frames.is_missing(item) for item in items], dtype=bool)
    kinds, values = set(map(type, cells[present])), np.full(len(cells), np.nan)
    for temporal in (_MOMENTS, _DURATIONS):
        if kinds and all(issubclass(each, temporal) for each in kinds):
            values[present] = list(map(dates.object_days, cells[present]))
            return values, temporal is _MOMENTS
    if not all(issubclass(each, Number | np.bool_) for each in kinds):
        return None, False
    try:
        values[present] = cells[present].astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise NotNumericError(f"{described} has a non-numeric value ({error})") from error
    return None if rounded_integers(cells, values).any() else values, False


def _as_text(cells: Array, title: Any, name: str) -> Text:
    """Cells as a file would have them, with an empty string for a missing one."""
    typed = list(cells) if cells.dtype.kind in "mM" else cells.tolist()
    for row in [row for row, cell in enumerate(typed) if type(cell) is not str]:
        if (spelling := _spelt(typed[row])) is None:
            raise NotNumericError(non_numeric(name, typed[row], row, title))
        typed[row] = spelling
    codes = {cell: code for code, cell in enumerate(dict.fromkeys(typed))}
    return Text.of(codes, np.fromiter(map(codes.__getitem__, typed), np.int64, len(typed)))


def _spelt(cell: Any) -> str | None:
    if frames.is_missing(cell):
        return ""
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    # Integers become floats beside a missing value.
    if (
        isinstance(cell, float | np.floating)
        and float(cell).is_integer()
        and abs(float(cell)) < 1e16
    ):
        return str(int(cell))
    if isinstance(cell, np.datetime64):
        return str(cell.astype("M8[us]").item())
    is_scalar = isinstance(cell, (str, Number, np.bool_, *_MOMENTS, *_DURATIONS))
    return str(cell) if is_scalar or type(cell).__name__ in ("Interval", "Period") else None
