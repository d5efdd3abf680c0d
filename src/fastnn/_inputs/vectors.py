"""A column whose cells are vectors, such as embeddings, as a matrix with one row per cell."""

from typing import Any

import numpy as np

from fastnn._inputs import frames


def holds_vectors(values: Any) -> bool:
    """Whether this is such a column, or a frame that has no other column."""
    column = _only_column(values)
    if column is None:
        return False
    if isinstance(column, np.ndarray) or hasattr(column, "iloc"):
        if column.dtype.kind != "O":
            return False
        first_cells = np.asarray(getattr(column, "iloc", column)[:16])
        return any(isinstance(cell, np.ndarray | list | tuple) for cell in first_cells)
    return frames.type_name(column).startswith(("list", "array", "large_list", "fixed_size_list"))


def stacked(values: Any, name: str) -> Any:
    """The matrix if `holds_vectors(values)`, and otherwise `values` unchanged."""
    if not holds_vectors(values):
        return values
    cells = frames.cells_of(_only_column(values))
    if cells.ndim != 1:
        return cells
    rows = cells.tolist()
    for number, row in enumerate(rows):
        if not isinstance(row, np.ndarray | list | tuple):
            raise ValueError(
                f"{name} has {row!r:.40} in place of a vector at row {number}; "
                "fill it in or remove the row"
            )
        if len(row) != len(rows[0]):
            raise ValueError(
                f"{name} is ragged: row {number} has {len(row)} values and row 0 has "
                f"{len(rows[0])}; give every row the same number of values"
            )
    # Lists stay lists, so that their integers and text are checked as any list's are.
    return np.array(rows) if not rows or isinstance(rows[0], np.ndarray) else rows


def _only_column(values: Any) -> Any:
    if isinstance(values, np.ndarray):
        return values if values.ndim == 1 else None
    if hasattr(type(values), "__dask_graph__"):
        return None
    if frames.is_frame(values):
        is_single = hasattr(type(values), "shape") and values.shape[1] == 1
        return next(frames.columns_of(values))[1] if is_single else None
    is_arrow = hasattr(values, "to_pylist") and hasattr(values, "type")
    is_polars = hasattr(values, "null_count") and hasattr(values, "dtype")
    return values if is_arrow or is_polars or hasattr(values, "iloc") else None
