"""The columns of pandas, polars and pyarrow frames, none of which is imported.

A frame of plain numbers is converted whole. Any other is read column by column, because each
library finds a common type in its own way: polars, for one, turns dates into numbers.
"""

import warnings
from collections.abc import Hashable, Iterator
from numbers import Number
from typing import Any

import numpy as np

from fastnn._base.types import Array, Floats
from fastnn._inputs.cells import Text, is_gap
from fastnn._inputs.numbers import NotNumericError, as_float64, non_numeric, reaches_2_53

_CONVERSIONS = ("compute", "collect", "to_table", "read_all")


def is_frame(values: Any) -> bool:
    """Whether this is a table with named columns, in memory or not."""
    if hasattr(values, "iloc"):
        return bool(values.ndim == 2)
    kind = type(values)
    return hasattr(kind, "schema") and any(
        base.__module__.startswith(("polars", "pyarrow")) for base in kind.__mro__
    )


def refuse_lazy(values: Any, name: str) -> None:
    """Refuse a frame whose rows have yet to be computed."""
    kind = type(values)
    if is_frame(values) and (hasattr(kind, "__dask_graph__") or not hasattr(kind, "shape")):
        method = next((method for method in _CONVERSIONS if hasattr(kind, method)), None)
        raise ValueError(
            f"{name} is a {kind.__module__.partition('.')[0]} {kind.__name__}, whose rows are not "
            "in memory; " + (f"call its {method}() first" if method else "convert it to pandas")
        )


def in_memory(frame: Any, name: str) -> Any:
    """A Dask frame converts itself to an array on request, so it is computed and not refused."""
    if hasattr(type(frame), "__dask_graph__"):
        return frame.compute()
    refuse_lazy(frame, name)
    return frame


def is_plain(frame: Any) -> bool:
    """Whether `np.asarray(frame)` gives the frame's own numbers."""
    if hasattr(frame, "iloc"):
        types = set(frame.dtypes.tolist())
        kinds = {kind.kind if isinstance(kind, np.dtype) else "O" for kind in types}
        return kinds <= set("iuf") or kinds == {"b"}
    if hasattr(frame, "column_names"):
        return not frame.column_names
    return set(map(str, set(frame.dtypes))) in ({"Float64"}, {"Float32"}, set())


def columns_of(frame: Any) -> Iterator[tuple[Hashable, Any]]:
    if hasattr(frame, "iloc"):
        return zip(frame.columns.tolist(), (column for _, column in frame.items()), strict=True)
    if hasattr(frame, "column_names"):
        return zip(frame.column_names, frame.columns, strict=True)
    return ((name, frame[name]) for name in frame.columns)


def is_categorical(column: Any) -> bool:
    return _type_name(column).startswith(("categor", "enum", "dictionary"))


def cells_of(column: Any) -> Array:
    """A column as an array, without padding its text or rounding its integers."""
    if isinstance(column, np.ndarray):
        return column
    if hasattr(column, "iloc"):
        cells = np.asarray(column)
    elif "int128" in _type_name(column):  # which NumPy lacks
        return np.array(column.to_list(), dtype=object)
    elif hasattr(column, "to_pylist"):
        if is_categorical(column):  # whose own conversion gives a null some category
            column = column.cast(column.type.value_type)
        cells = column.to_numpy(zero_copy_only=False)
    else:
        cells = column.to_numpy()
    if cells.dtype.kind == "f" and "int" in _type_name(column) and reaches_2_53(cells):
        # Beside a null, integers have come as floats.
        exact = column.to_pylist() if hasattr(column, "to_pylist") else column.to_list()
        return np.array([None if is_missing(cell) else cell for cell in exact], dtype=object)
    return cells


def is_missing(cell: Any) -> bool:
    if isinstance(cell, float | np.floating):
        return bool(cell != cell)
    return cell is None or type(cell).__name__ in ("NAType", "NaTType")


def numbers_or_text(column: Any, title: Hashable, name: str) -> Floats | Text:
    """Numbers, with NaN for gaps, if every cell is one or spells one; otherwise the text."""
    cells, described = cells_of(column), f"column {title!r:.60} of {name}"
    if cells.dtype.kind in "mM":
        raise NotNumericError(
            f"{described} has dates or durations (dtype {cells.dtype}), which are non-numeric; "
            "convert it to real numbers, such as days since a start, or remove it"
        )
    if cells.ndim != 1:
        raise NotNumericError(f"{described} is nested; give each number a column of its own")
    try:
        numbers = as_float64(cells[:, None], described)[:, 0]
    except NotNumericError:
        if cells.dtype.kind not in "OUT":
            raise
        text = as_text(cells, title, name)
        if not (~np.isnan(numbers := text.numbers()) | text.where(is_gap)).all():
            return text
        gaps = np.isnan(numbers)
        numbers[~gaps] = as_float64(cells[~gaps, None], described)[:, 0]
    if is_categorical(column):
        warnings.warn(
            f"{described} is categorical, but its categories are numbers and are measured as "
            "numbers; if they are codes, one-hot encode it, and otherwise convert it to numbers",
            stacklevel=2,
        )
    return numbers


def as_text(cells: Array, title: Hashable, name: str) -> Text:
    """Cells as a file would have them, with nothing for a missing one."""
    codes: dict[str, int] = {}
    typed = cells.tolist()
    for row in [row for row, cell in enumerate(typed) if type(cell) is not str]:
        cell = typed[row]
        if is_missing(cell):
            typed[row] = ""
        elif isinstance(cell, float) and cell.is_integer():  # integers beside a gap become floats
            typed[row] = str(int(cell))
        elif isinstance(cell, str | Number | np.bool_) or type(cell).__name__ == "Interval":
            typed[row] = str(cell)
        else:
            raise NotNumericError(non_numeric(name, cell, row, title))
    numbered = np.array([codes.setdefault(cell, len(codes)) for cell in typed], dtype=np.int64)
    return Text.of(codes, numbered)


def first_word(column: Text) -> int:
    """The first row that is neither a number nor a gap."""
    return int((np.isnan(column.numbers()) & ~column.where(is_gap)).argmax())


def frame_numbers(frame: Any, name: str) -> Floats:
    """A frame that is not plain, as float64. Text is refused."""
    numbers = np.empty(frame.shape, order="F")
    for position, (title, column) in enumerate(columns_of(frame)):
        values = numbers_or_text(column, title, name)
        if isinstance(values, Text):
            row = first_word(values)
            raise NotNumericError(non_numeric(name, values.cell(row), row, title))
        numbers[:, position] = values
    return numbers


def check_frame(values: Any, name: str) -> None:
    """Give the errors and warnings of a frame's conversion, where other code will convert it."""
    if is_frame(values) and not is_plain(frame := in_memory(values, name)):
        frame_numbers(frame, name)


def _type_name(column: Any) -> str:
    return str(column.type if hasattr(column, "to_pylist") else column.dtype).lower()
