"""What `read_table` returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fastnn._base.types import Array, Floats
from fastnn._inputs.fields import Column
from fastnn._inputs.fields import Field as Field
from fastnn._tables.roles import Roles


class Origin(NamedTuple):
    """How a table was read: for `like`, and for the command's account of the columns."""

    roles: Roles
    fields: tuple[Field, ...]
    label_name: str
    kept: Array
    """For each row of the file, whether the table has it."""
    has_header: bool = False
    blank_rows: int = 0
    """How many stand between the rows of data."""
    spellings: Mapping[Any, str] = {}
    """How the labels that are codes, such as 02134, were typed."""
    carried: Mapping[str, Array] = {}
    """By the option that named it, a column as typed, with a value for each row of the file."""
    notes: tuple[str, ...] = ()
    """What the reader assumed, for the command to say."""
    notation: tuple[str, str] | None = None
    """The separator and the decimal mark, if the caller or the file's numbers settled the mark."""
    columns: tuple[Column, ...] = ()
    """In the lenient mode, the feature columns before they were encoded."""


@dataclass(frozen=True, eq=False)
class Table:
    """The contents of a data file.

    Attributes
    ----------
    features : ndarray of shape (n, d)
        float64, with text columns one-hot encoded, and NaN for any missing values that were kept.
    labels : ndarray of shape (n,), or None
        Numbers if all of them are numbers, and otherwise text.
    names : list of str
        One name a feature, such as ``"length"``, ``"sex=F"`` or ``"column 2"``.
    """

    features: Floats
    labels: Array | None
    names: list[str]
    _origin: Origin = field(repr=False)
