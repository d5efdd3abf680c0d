"""Splitting labelled data into features and labels, and checking the labels."""

import math
import operator
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastnn._base.arguments import is_whole
from fastnn._base.types import Array, Floats
from fastnn._inputs.columns import Names, column_names, named_columns
from fastnn._inputs.features import LazyRows, as_array, is_streamed
from fastnn._inputs.frames import cells_of, is_missing, refuse_lazy
from fastnn._inputs.label_codes import encode as encode
from fastnn._inputs.numbers import reaches_2_53

_MAX_PADDING = 2**22


class Labelled(NamedTuple):
    features: Any
    """Still in the caller's form, where that has no place for the labels."""
    labels: Array
    names: Names
    label_name: Hashable = None


def is_pair(data: Any) -> bool:
    """Whether labelled data is a tuple (X, y)."""
    return isinstance(data, tuple) and len(data) == 2


def split_labels(data: Any, label_column: Any, name: str) -> Labelled:
    """Split a matrix with a label column, or a tuple (X, y)."""
    if is_pair(data):
        features, labels = data
        refuse_lazy(features, f"X of {name}")
        if not hasattr(features, "shape") and not hasattr(features, "__len__"):
            raise ValueError(f"{name} is a tuple, so it must be (X, y) with X a table")
        return Labelled(
            features,
            as_labels(labels, row_count(features), name),
            column_names(features),
            getattr(labels, "name", None),
        )
    refuse_lazy(data, name)
    if hasattr(data, "tocsr"):
        raise ValueError(f"{name} is sparse; pass its labels beside it, as a tuple (X, y)")
    if type(data).__name__ == "Table" and hasattr(data, "labels"):
        raise ValueError(f"{name} is what read_table returned; pass (table.features, table.labels)")
    names = column_names(data)
    table: Any = as_cells(data, name) if names is None else data
    if table.shape[:1] == (0,):
        raise ValueError(f"{name} has no rows; pass at least one training row")
    if len(table.shape) != 2 or table.shape[1] < 2:
        raise ValueError(
            f"{name} must be a 2-D table with features and a label column, or a tuple (X, y), "
            f"but has shape {table.shape}"
        )
    column = label_position(label_column, table.shape[1], names, name)
    if hasattr(table, "iloc"):
        features = table.iloc[:, np.delete(np.arange(table.shape[1], dtype=np.int64), column)]
        labels = table.iloc[:, column]
    elif names is not None:  # column by column, so that the labels keep their own type
        features = named_columns(table, names[:column] + names[column + 1 :])
        labels = table[names[column]]
    else:
        features, labels = without_column(table, column, name), table[:, column]
        if isinstance(data, list | tuple):
            # From the rows themselves, so that integers stay integers.
            labels = [row.iloc[column] if hasattr(row, "iloc") else row[column] for row in data]
    return Labelled(
        features,
        as_labels(labels, len(table), name),
        None if names is None else names[:column] + names[column + 1 :],
        None if names is None else names[column],
    )


def without_column(table: Array, column: int, name: str) -> Array | LazyRows:
    if column == 0:
        return table[:, 1:]
    if column == table.shape[1] - 1:
        return table[:, :-1]
    others = np.delete(np.arange(table.shape[1], dtype=np.int64), column)
    return LazyRows(table, name, others) if is_streamed(table) else table.take(others, axis=1)


def row_count(table: Any) -> int:
    return int(table.shape[0]) if getattr(table, "shape", None) else len(table)


def label_position(label_column: Any, width: int, names: Names, name: str) -> int:
    if isinstance(label_column, str):
        if names is None or names.count(label_column) != 1:
            known = "has no column names" if names is None else f"has {list(names)!r:.300}"
            raise ValueError(
                f"label_column={label_column!r} must name exactly one column, but {name} {known}"
            )
        return names.index(label_column)
    if not is_whole(label_column):
        raise TypeError(f"label_column must be a position or a name, not {label_column!r}")
    if not -width <= label_column < width:
        raise ValueError(
            f"label_column={label_column} is outside the {width} columns of {name}; "
            f"use a position from 0 to {width - 1}, or -1 for the last"
        )
    return operator.index(label_column) % width


def as_cells(values: Any, name: str) -> Array:
    """`values` as an array: of objects, if one type for a whole list would change some of them.

    NumPy turns numbers and NaN beside text into text, and rounds large integers beside fractions.
    """
    if isinstance(values, list | tuple) and values and type(values[0]) is str:
        if set(map(type, values)) == {str}:
            return np.array(values, dtype=_text_type(values))
    elif hasattr(values, "null_count") and str(getattr(values, "dtype", "")) == "String":  # polars
        cells = cells_of(values)
        return cells if values.null_count() else cells.astype(_text_type(cells.tolist()))
    elif hasattr(values, "to_pylist") and hasattr(values, "type"):  # a column of pyarrow's
        return cells_of(values)
    array = as_array(values, name)
    if not isinstance(values, list | tuple):
        return array
    if array.dtype.kind in "US":
        text = str if array.dtype.kind == "U" else bytes
        changed = not all(issubclass(kind, text) for kind in set(map(type, values)))
    else:
        changed = (
            array.dtype == np.float64
            and reaches_2_53(array)
            and (np.array(values, dtype=object) != array).any()
        )
    return np.array(values, dtype=object) if changed else array


def _text_type(texts: Sequence[str]) -> type:
    """NumPy pads text to its longest value, which one long label would make huge."""
    longest = max(map(len, texts), default=0)
    return object if longest > 64 and longest * len(texts) > _MAX_PADDING else str


def as_labels(values: Any, count: int, name: str, first_row: int = 0) -> Array:
    part = f"{name}[{first_row}:]" if first_row else name
    labels = as_cells(values, f"the labels of {part}")
    if labels.shape == (count, 1):
        labels = labels[:, 0]
    if labels.ndim == 0:
        raise ValueError(
            f"the labels of {part} must be a list or an array, not {type(values).__name__}"
        )
    if labels.shape != (count,):
        raise ValueError(
            f"{name} has {count} rows but its labels have shape {labels.shape}; "
            "pass one label per row"
        )
    may_hold_anything = labels.dtype.kind == "O" or hasattr(labels.dtype, "na_object")
    if labels.dtype.kind in "fmM":
        _refuse_missing(labels, ~np.isfinite(labels), name, first_row)
    elif may_hold_anything and set(map(type, labels.tolist())) != {str}:
        missing = np.array([_is_missing(label) for label in labels])
        _refuse_missing(labels, missing, name, first_row)
    return labels


def as_targets(labels: Array, name: str, first_row: int = 0) -> Floats:
    if labels.dtype.kind in "cmM":  # NumPy would convert these, and lose their meaning
        raise ValueError(
            f"the labels of {name} must be real numbers for regression, not {labels.dtype}"
        )
    try:
        targets = labels.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(
            f"the labels of {name} must be numbers for regression ({error})"
        ) from error
    _refuse_missing(targets, ~np.isfinite(targets), name, first_row)
    return targets


def _is_missing(label: Any) -> bool:
    if isinstance(label, float | np.floating):
        return not math.isfinite(label)
    return is_missing(label)


def _refuse_missing(labels: Array, missing: Array, name: str, first_row: int) -> None:
    if missing.any():
        row = int(missing.argmax())
        raise ValueError(
            f"{name} has the missing or infinite label {labels[row]} at row {first_row + row}; "
            "fill it in or remove the row"
        )
