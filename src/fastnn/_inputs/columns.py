"""Matching the columns of queries to those of the training rows by name."""

from collections.abc import Hashable, Sequence
from typing import Any, TypeAlias

import numpy as np

from fastnn._inputs.frames import is_frame
from fastnn._inputs.vectors import holds_vectors

Names: TypeAlias = tuple[Hashable, ...] | None


def column_names(values: Any) -> Names:
    """The feature names of a DataFrame, or of a Series that is one observation."""
    if type(values) is np.ndarray or holds_vectors(values):
        return None
    if hasattr(values, "column_names") and not hasattr(values, "iloc"):  # an Arrow table
        return tuple(values.column_names)
    if hasattr(values, "iloc"):
        return tuple((values.columns if values.ndim == 2 else values.index).tolist())
    if is_frame(values) and not hasattr(values, "shape"):  # lazy, and refused on conversion
        return None
    has_names = hasattr(values, "columns") and hasattr(values, "dtypes")
    return tuple(values.columns) if has_names else None


def named_columns(table: Any, names: Sequence[Hashable]) -> Any:
    """Those columns of anything that has `column_names`."""
    if hasattr(table, "iloc"):
        return table.loc[list(names)] if table.ndim == 1 else table[list(names)]
    return table.select(list(names)) if hasattr(table, "column_names") else table[list(names)]


def in_training_order(queries: Any, name: str, expected: Names, label: Hashable = None) -> Any:
    """`queries` with its columns in the order of `expected`, if both have names."""
    if expected is None:
        return queries
    if isinstance(queries, list | tuple) and queries and hasattr(queries[0], "iloc"):
        return [in_training_order(row, name, expected, label) for row in queries]
    found = column_names(queries)
    if found is None or found == expected:
        return queries
    if set(found) == set(expected) and len(set(found)) == len(found) == len(expected):
        return named_columns(queries, expected)
    if found == tuple(range(len(found))):  # unnamed columns
        return queries
    # Where both sides use a number, it names one column, which must not be paired with another.
    if (_are_positions(found) or _are_positions(expected)) and set(found).isdisjoint(expected):
        return queries
    if label in found and label not in expected:
        raise ValueError(f"{name} still has the label column {label!r}; remove it")
    raise ValueError(
        f"{name} has the columns {list(found)!r:.300} but the training rows have "
        f"{list(expected)!r:.300}; pass the same columns"
    )


def _are_positions(names: tuple[Hashable, ...]) -> bool:
    """Whether these are the numbers that pandas gives to unnamed columns, less at most one.

    Other numbers, such as years, are names.
    """
    present = set(names)
    return names == tuple(place for place in range(len(names) + 1) if place in present)
