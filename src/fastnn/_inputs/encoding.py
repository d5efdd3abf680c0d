"""The one encoder, which makes features of the columns of files, frames, arrays and lists.

`parsing` decides what each column holds, `fitted` learns its categories, and `Encoding.features`
writes the numbers. The file reader calls these steps itself, so that it can leave out incomplete
rows between them. `fit_encoding` and `Encoding.transform` take them all at once.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastnn._base.advice import advise
from fastnn._base.printable import listed, quoted
from fastnn._base.types import Floats, Ints
from fastnn._inputs import tabular
from fastnn._inputs.categories import UNSEEN, level_numbers, with_categories
from fastnn._inputs.cells import Text
from fastnn._inputs.dates import ORDERS
from fastnn._inputs.fields import Column, ColumnError, Field, Kind
from fastnn._inputs.identifiers import identifier_kind
from fastnn._inputs.numbers import NotNumericError
from fastnn._inputs.parsing import Parsed, parse_like, parse_training

_BLOCK_ELEMENTS = 2**16


class Encoding(NamedTuple):
    """How the columns of a training table became features."""

    fields: tuple[Field, ...]
    """One per input column, including any that were left out."""
    lenient: bool = False
    by_name: bool = False
    """Whether the columns had names, by which those of a frame of queries are then found."""

    @property
    def names(self) -> list[str]:
        """One name per feature."""
        return [name for field in self.fields for name in field.names]

    @property
    def sources(self) -> Ints:
        """For each feature, the position of its input column."""
        widths = [len(field.names) for field in self.fields]
        return np.arange(len(widths), dtype=np.int64).repeat(widths)

    @property
    def kinds(self) -> list[Kind]:
        """One kind per feature."""
        return [field.kind for field in self.fields for _ in field.names]

    @property
    def left_out(self) -> dict[str, str]:
        """The reason for each column that gives no feature."""
        return {field.name: field.left_out for field in self.fields if field.left_out}

    def transform(self, rows: Any, name: str, allow_nan: bool = False) -> Floats:
        """The features of other rows with the same columns."""
        table = tabular.as_tabular(rows, name, width=len(self.fields))
        columns = []
        for position, field in zip(self._positions(table, name), self._used, strict=True):
            title = field.name if self.by_name else None
            column = table.column(position, field.categories is not None, title)
            columns.append(parse_like(column, field))
        if not (allow_nan or self.lenient):
            _refuse_missing(columns)
        return self.features(columns)

    def features(self, columns: Sequence[Column]) -> Floats:
        """From one parsed column for each field, or for each that is not left out."""
        if len(columns) > len(self._used):
            columns = [c for c, field in zip(columns, self.fields, strict=True) if field.names]
        edges = np.cumsum([0, *(len(field.names) for field in self._used)]).tolist()
        features = np.empty((columns[0].size, edges[-1]))
        numeric = []
        for number, (column, field) in enumerate(zip(columns, self._used, strict=True)):
            if field.categories is None:
                numeric.append((edges[number], np.asarray(column.values)))
            else:
                self._write_levels(column, field, features[:, edges[number] : edges[number + 1]])
        # In blocks, the columns are interleaved while they are in the cache.
        step = max(256, _BLOCK_ELEMENTS // max(1, edges[-1]))
        for first in range(0, len(features), step):
            block = features[first : first + step]
            for start, numbers in numeric:
                block[:, start] = numbers[first : first + step]
        return features

    def to_json(self) -> dict[str, Any]:
        """Plain data for `json.dumps`."""
        return self._asdict() | {"fields": [field._asdict() for field in self.fields]}

    @classmethod
    def from_json(cls, stored: Any) -> "Encoding":
        """Raises ValueError unless `stored` is as `to_json` gives it."""
        try:
            encoding = cls(**stored | {"fields": tuple(map(_stored_field, stored["fields"]))})
            if not encoding.names or {type(encoding.lenient), type(encoding.by_name)} != {bool}:
                raise ValueError("it has no features, or a setting of the wrong type")
        except (TypeError, KeyError, ValueError) as error:
            raise ValueError(f"the encoding of the columns is damaged ({error})") from error
        return encoding

    @property
    def _used(self) -> list[Field]:
        return [field for field in self.fields if field.left_out is None]

    def _positions(self, table: tabular.Tabular, name: str) -> list[int]:
        """Where `table` has each column that gives features."""
        if self.by_name and table.names is not None:
            names, expected = table.names, [field.name for field in self.fields]
            if names != expected:
                if lacking := [quoted(f.name) for f in self._used if names.count(f.name) != 1]:
                    raise ValueError(
                        f"{name} needs exactly one column named {listed(lacking)}, as in the "
                        f"training rows, but has {listed(list(map(quoted, names)), 12)}"
                    )
                return [names.index(field.name) for field in self._used]
        if table.width != len(self.fields):
            fix = "pass the same ones"
            if table.width == len(self.fields) + 1:
                fix = f"if {name} still has the label column, remove it"
            raise ValueError(
                f"{name} has {table.width} columns but the training rows have "
                f"{len(self.fields)}; {fix}"
            )
        return [position for position, field in enumerate(self.fields) if field.left_out is None]

    def _write_levels(self, column: Column, field: Field, out: Floats) -> None:
        """An unseen category is 0 in every one-hot feature, and a missing one is NaN in each."""
        assert isinstance(column.values, Text)
        numbers = level_numbers(column.values, field)
        if field.kind == "one-hot":
            out[:] = numbers[:, None] == np.arange(out.shape[1], dtype=np.int64)
        else:
            out[:, 0] = numbers
        if self.lenient:
            out[(numbers == UNSEEN) & field.ordered] = np.nan
            return
        missing = column.missing()
        out[missing] = np.nan
        if (unseen := (numbers == UNSEEN) & ~missing).any():
            cause = column.place.has(column.values, int(unseen.argmax()))
            if field.ordered:
                ranks = listed(list(map(quoted, field.levels)))
                fix = "correct it, or declare it in the training rows"
                raise ColumnError(f"{cause}, which has no rank among {ranks}", fix, column.handle)
            advise(
                f"{cause}, which the training rows never have; such values ({unseen.sum()} in "
                "all) are encoded as none of its categories"
            )


def fit_encoding(
    rows: Any,
    name: str,
    *,
    categorical: Iterable[Any] | None = None,
    lenient: bool = False,
    one_hot: bool = True,
    allow_nan: bool = False,
) -> tuple[Floats, Encoding]:
    """The features of a training table, and their encoding.

    `categorical` gives columns of categories by name, by position or as a mask. With `lenient`,
    missing values pass, rare categories are pooled, unseen ones draw no advice, and columns that
    say nothing about a row are left out. Without `one_hot`, a column of categories is one feature.
    """
    table = tabular.as_tabular(rows, name)
    declared = table.positions_of(categorical)
    parsed = [
        parse_training(table.column(position, as_text=position in declared), lenient)
        for position in range(table.width)
    ]
    if not (allow_nan or lenient):
        _refuse_missing([column for _, column in parsed])
    encoding = fitted(parsed, lenient, one_hot)._replace(by_name=table.names is not None)
    return encoding.features([column for _, column in parsed]), encoding


def fitted(parsed: Sequence[Parsed], lenient: bool = False, one_hot: bool = True) -> Encoding:
    """The encoding of these training columns."""
    fields = [
        field if field.categories is None else with_categories(field, column, lenient, one_hot)
        for field, column in parsed
    ]
    if not lenient:
        return Encoding(tuple(fields))
    fields = [
        Field(field.name, field.handle, left_out="empty") if column.missing().all() else field
        for field, (_, column) in zip(fields, parsed, strict=True)
    ]
    pruned = [
        field._replace(left_out=identifier_kind(field.name, np.asarray(column.values)))
        if field.kind == "number"
        else field
        for field, (_, column) in zip(fields, parsed, strict=True)
    ]
    # If numbers that count the rows are all there is, they must have been meant as a feature.
    for candidate in (pruned, fields):
        if any(field.names for field in candidate):
            return Encoding(tuple(candidate), lenient=True)
    reasons = listed([f"{quoted(field.name)}: {field.left_out}" for field in fields])
    raise ValueError(
        f"{parsed[0].column.place.table} has no column that can be a feature ({reasons}); "
        "add columns of numbers, dates or categories"
    )


def encode_training(
    rows: Any, name: str, allow_nan: bool = False, one_hot: bool = True
) -> tuple[Any, Encoding | None]:
    """`fit_encoding` if the rows need it. The encoding is None if they are just numbers."""
    rows, is_numeric = tabular.as_numbers_if_plain(rows, name)
    if is_numeric:
        return rows, None
    features, encoding = fit_encoding(rows, name, one_hot=one_hot, allow_nan=allow_nan)
    is_plain = all(field == Field(field.name, field.handle) for field in encoding.fields)
    return features, None if is_plain else encoding


def _refuse_missing(columns: Sequence[Column]) -> None:
    for column in columns:
        if (missing := column.missing()).any():
            raise NotNumericError(
                f"{column.place.row(int(missing.argmax()))} has a missing value (NaN) in "
                f"{column.place.column}; fill it in, remove such rows, or pass "
                'metric="nan_euclidean"'
            )


def _stored_field(stored: Any) -> Field:
    field = Field(**stored)
    flags = (field.ordered, field.one_hot, field.pools_rare, field.has_missing_level)
    categories = field.categories
    if not (
        {type(flag) for flag in (*flags, field.allows_words)} == {bool}
        and {type(field.name), type(field.unit)} == {str}
        and isinstance(field.handle, int | str)
        and isinstance(field.left_out, str | None)
        and isinstance(categories, list | tuple | None)
        and all(isinstance(category, str) for category in categories or ())
        and (categories is None or 0 < len(set(categories)) == len(categories))
        and field.date_order in (None, *ORDERS)
        and field.decimal in (".", ",")
    ):
        raise ValueError(f"in the column {field.name!r:.60}")
    return field._replace(categories=None if categories is None else tuple(categories))
