"""Matching the columns of queries to those of the training rows by name."""

from collections.abc import Hashable
from numbers import Integral
from typing import Any, TypeAlias

Names: TypeAlias = tuple[Hashable, ...] | None


def column_names(values: Any) -> Names:
    """The feature names of a DataFrame, or of a Series that is one observation."""
    if hasattr(values, "columns"):
        return tuple(values.columns) if hasattr(values, "dtypes") else None
    return tuple(values.index) if hasattr(values, "iloc") else None


def in_training_order(queries: Any, name: str, expected: Names, label: Hashable = None) -> Any:
    """`queries` with its columns in the order of `expected`, if both have names."""
    if expected is None:
        return queries
    found = column_names(queries)
    if found is None or found == expected:
        return queries
    if set(found) == set(expected) and len(set(found)) == len(found) == len(expected):
        return queries.loc[list(expected)] if len(queries.shape) == 1 else queries[list(expected)]
    if _are_positions(found) or _are_positions(expected):
        return queries
    if label in found and label not in expected:
        raise ValueError(f"{name} still has the label column {label!r}; remove it")
    raise ValueError(
        f"{name} has the columns {list(found)!r:.300} but the training rows have "
        f"{list(expected)!r:.300}; pass the same columns"
    )


def _are_positions(names: tuple[Hashable, ...]) -> bool:
    """Whether these are the numbers that pandas gives to unnamed columns."""
    return all(isinstance(name, Integral) for name in names)
