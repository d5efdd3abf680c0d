"""A column before it is encoded (`Column`), and how the encoder reads it (`Field`)."""

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from fastnn._base.printable import quoted
from fastnn._base.types import Array
from fastnn._inputs.cells import MISSING, Text
from fastnn._inputs.numbers import NotNumericError

Kind: TypeAlias = Literal["number", "date", "one-hot", "rank", "code", "left out"]
Remedy: TypeAlias = Literal["drop", "categorical", "label_column"]


class Field(NamedTuple):
    """How one input column becomes features. Plain data, which pickled tables hold too."""

    name: str
    handle: int | str
    """What to pass to an option that takes a column."""
    categories: tuple[str, ...] | None = None
    ordered: bool = False
    """The categories are in a declared order, and the feature is a value's rank among them."""
    one_hot: bool = True
    """If not, unordered categories are numbered in a single feature, for the Hamming distance."""
    pools_rare: bool = False
    """Rare and unseen categories share a level, which follows `categories`."""
    has_missing_level: bool = False
    """Missing values have a level of their own, which comes last."""
    date_order: str | None = None
    """For dates: "dmy" or "mdy" if the training rows showed which comes first, otherwise "ymd"."""
    decimal: str = "."
    """The decimal mark of numbers that were given as text."""
    unit: str = ""
    """The unit or currency that such numbers had."""
    allows_words: bool = False
    """Words among the numbers are missing values."""
    left_out: str | None = None
    """Why the column gives no feature: "row counter", "identifier", "free text" or "empty"."""

    @property
    def kind(self) -> Kind:
        if self.left_out is not None:
            return "left out"
        if self.categories is None:
            return "number" if self.date_order is None else "date"
        return "rank" if self.ordered else "one-hot" if self.one_hot else "code"

    @property
    def levels(self) -> list[str]:
        extra = ["(other)"] * self.pools_rare + ["(missing)"] * self.has_missing_level
        return [*(self.categories or ()), *extra]

    @property
    def names(self) -> list[str]:
        """One name per feature."""
        if self.kind == "one-hot":
            return [f"{self.name}={level}" for level in self.levels]
        return [] if self.kind == "left out" else [self.name]


class Place(NamedTuple):
    """How messages refer to a column and its rows."""

    table: str
    column: str
    row: Callable[[int], str]

    def has(self, column: Text, row: int) -> str:
        return f"{self.row(row)} has {quoted(column.cell(row))} in {self.column}"


class Column(NamedTuple):
    """One column of a file, a frame or an array, in the form that they share."""

    name: str
    handle: int | str
    values: Array | Text
    """Numbers with NaN for missing values, or the cells as text."""
    place: Place
    is_date: bool = False
    """The values are dates, as days since 1970."""
    is_declared: bool = False
    """Its type, or the caller, says that it holds categories."""
    order: tuple[str, ...] | None = None
    """The categories, if they were declared in an order."""
    decimal: str | None = None
    """The decimal mark, if a file has settled it."""

    @property
    def size(self) -> int:
        return len(self.values.codes if isinstance(self.values, Text) else self.values)

    def missing(self) -> Array:
        values = self.values
        return values.among(MISSING) if isinstance(values, Text) else np.isnan(values)

    def at(self, rows: Array) -> "Column":
        """These rows alone. Messages still give a row's original number."""
        values, describe = self.values, self.place.row
        return self._replace(
            values=values.at(rows) if isinstance(values, Text) else values[rows],
            place=self.place._replace(row=lambda row: describe(int(rows[row]))),
        )


class ColumnError(NotNumericError):
    """A column that cannot be encoded. The file reader words the `remedies` as its options."""

    def __init__(self, cause: str, fix: str, handle: int | str, *remedies: Remedy) -> None:
        super().__init__(cause, fix, handle, *remedies)
        self.cause, self.fix, self.handle, self.remedies = cause, fix, handle, remedies

    def fixes(self, wording: dict[str, str]) -> str:
        return ", or ".join(filter(None, [self.fix, *map(wording.get, self.remedies)]))

    def __str__(self) -> str:
        wording = {
            "drop": "leave the column out",
            "categorical": "make the column categorical",
            "label_column": "make it the label",
        }
        return f"{self.cause}; {self.fixes(wording)}"
