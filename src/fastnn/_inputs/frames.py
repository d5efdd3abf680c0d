"""The columns of pandas, polars and pyarrow frames, none of which is imported.

A frame of plain numbers is converted whole. Any other is read column by column, because each
library finds a common type in its own way: polars, for one, turns dates into numbers.
"""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from fastnn._base.types import Array, Floats
from fastnn._inputs.cells import means_missing, tidy
from fastnn._inputs.numbers import NotNumericError, as_float64, reaches_2_53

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
    return type_name(column).startswith(("categor", "enum", "dictionary"))


def declared_order(column: Any) -> list[Any] | None:
    """The categories of an ordered categorical column, from the lowest."""
    if hasattr(column, "iloc"):
        is_ordered = is_categorical(column) and column.dtype.ordered
        return column.dtype.categories.tolist() if is_ordered else None
    if not hasattr(column, "to_pylist"):
        return column.dtype.categories.to_list() if type_name(column).startswith("enum") else None
    if not (is_categorical(column) and column.type.ordered):
        return None
    whole = column.combine_chunks() if hasattr(column, "chunks") else column
    return list(whole.dictionary.to_pylist())


def cells_of(column: Any) -> Array:
    """A column as an array, without padding its text or rounding its integers."""
    if isinstance(column, np.ndarray):
        return column
    if hasattr(column, "iloc"):
        cells = np.asarray(column)
    elif "int128" in type_name(column):  # which NumPy lacks
        return np.array(column.to_list(), dtype=object)
    elif hasattr(column, "to_pylist"):
        if is_categorical(column):  # whose own conversion gives a null some category
            column = column.cast(column.type.value_type)
        cells = column.to_numpy(zero_copy_only=False)
    else:
        cells = column.to_numpy()
    if cells.dtype.kind == "f" and "int" in type_name(column) and reaches_2_53(cells):
        # Beside a null, integers have come as floats.
        exact = column.to_pylist() if hasattr(column, "to_pylist") else column.to_list()
        return np.array([None if is_missing(cell) else cell for cell in exact], dtype=object)
    return cells


def is_missing(cell: Any) -> bool:
    if isinstance(cell, float | np.floating | np.datetime64 | np.timedelta64):
        return bool(cell != cell)
    return cell is None or type(cell).__name__ in ("NAType", "NaTType")


def may_have_rounded(array: Array) -> bool:
    """Whether converting a list or a frame to this array may have rounded integers."""
    return array.dtype == np.float64 and reaches_2_53(array)


def frame_array(frame: Any, name: str) -> Array:
    """A frame's numbers, for the calls that take nothing else."""
    if is_plain(frame):
        array = np.asarray(frame)
        has_integers = hasattr(frame, "iloc") and any(t.kind in "iu" for t in frame.dtypes.tolist())
        if not (has_integers and reaches_2_53(array)):
            return array
    numbers = np.empty(frame.shape, order="F")
    for position, (title, column) in enumerate(columns_of(frame)):
        numbers[:, position] = _column_numbers(column, title, name)
    return numbers


def _column_numbers(column: Any, title: Hashable, name: str) -> Floats:
    """NaN for a missing value."""
    cells, described = cells_of(column), f"column {title!r:.60} of {name}"
    if is_categorical(column):
        raise NotNumericError(
            f"{described} is categorical, and categories are non-numeric; one-hot encode it or, "
            "if its values are measurements, convert it to numbers"
        )
    if cells.dtype.kind in "mM":
        raise NotNumericError(
            f"{described} has dates or durations (dtype {cells.dtype}), which are non-numeric; "
            "convert it to real numbers, such as days since a start, or remove it"
        )
    if cells.ndim != 1:
        raise NotNumericError(f"{described} is nested; give each number a column of its own")
    try:
        return as_float64(cells[:, None], name, [title])[:, 0]
    except NotNumericError:
        if cells.dtype.kind not in "OUT":
            raise
    cells = cells.astype(object)
    cells[[is_missing(c) or (isinstance(c, str) and means_missing(tidy(c))) for c in cells]] = None
    return as_float64(cells[:, None], name, [title])[:, 0]


def check_frame(values: Any, name: str) -> None:
    """Give the errors of a frame's conversion, where other code will convert it."""
    if is_frame(values) and not is_plain(frame := in_memory(values, name)):
        frame_array(frame, name)


def type_name(column: Any) -> str:
    return str(column.type if hasattr(column, "to_pylist") else column.dtype).lower()
