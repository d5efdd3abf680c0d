"""DataFrames with text or categorical columns as features, encoded as files are."""

from collections.abc import Hashable, Sequence
from typing import Any, TypeAlias

import numpy as np

from fastnn._base.printable import quoted
from fastnn._base.types import Array, Floats
from fastnn._inputs import frames
from fastnn._inputs.categories import (
    Field,
    Place,
    categories_of,
    encoded,
    gaps_of,
    holds_categories,
)
from fastnn._inputs.cells import Text
from fastnn._inputs.numbers import NotNumericError

Fields: TypeAlias = tuple[Field, ...] | None


def encode_frame(features: Any, name: str, allow_nan: bool = False) -> tuple[Any, Fields]:
    """A frame with text as float64, with its fields. Other features come with None."""
    if type(features) is np.ndarray or not frames.is_frame(features):
        return features, None
    frame = frames.in_memory(features, name)
    if frames.is_plain(frame):
        return frame, None
    fields, columns = [], []
    for position, (title, cells) in enumerate(frames.columns_of(frame)):
        column = frames.numbers_or_text(cells, title, name)
        categories = None
        if isinstance(column, Text):
            place = _place(name, str(title))
            if not (frames.is_categorical(cells) or holds_categories(column)):
                raise _among_numbers(column, place, "correct it, or make the column categorical")
            categories = categories_of(column, place)
        fields.append(Field(str(title), position, categories))
        columns.append(column)
    has_text = any(field.categories is not None for field in fields)
    # A gap among numbers alone is reported later, as it is for an array.
    matrix = _encoded(columns, fields, name, allow_nan or not has_text)
    return matrix, tuple(fields) if has_text else None


def encode_like(test: Any, fields: Fields, name: str, allow_nan: bool = False) -> Any:
    """Rows with the training frame's columns, in its order, encoded as that frame was."""
    if fields is None:
        return test
    given = _columns(test, len(fields), name)
    if len(given) != len(fields):
        extra = len(given) == len(fields) + 1
        fix = f"if {name} still has the label column, remove it" if extra else "pass the same ones"
        raise ValueError(
            f"{name} has {len(given)} columns but the training rows have {len(fields)}; {fix}"
        )
    columns: list[Array | Text] = []
    for cells, field in zip(given, fields, strict=True):
        if field.categories is not None:
            columns.append(frames.as_text(frames.cells_of(cells), field.name, name))
            continue
        column = frames.numbers_or_text(cells, field.name, name)
        if isinstance(column, Text):
            raise _among_numbers(column, _place(name, field.name), "correct it")
        columns.append(column)
    return _encoded(columns, fields, name, allow_nan)


def _columns(test: Any, width: int, name: str) -> list[Any]:
    if frames.is_frame(test):
        return [column for _, column in frames.columns_of(frames.in_memory(test, name))]
    cells = np.array(test, dtype=object)
    if cells.ndim == 1 and not any(isinstance(cell, list | tuple) for cell in cells):
        cells = cells[None, :] if cells.size else cells.reshape(0, width)
    if cells.ndim != 2:
        raise ValueError(
            f"{name} must be a DataFrame, or rows of {width} values each, as the training rows are"
        )
    return list(cells.T)


def _encoded(
    columns: Sequence[Array | Text], fields: Sequence[Field], name: str, allow_nan: bool
) -> Floats:
    for column, field in () if allow_nan else zip(columns, fields, strict=True):
        if (gaps := gaps_of(column)).any():
            place = _place(name, field.name)
            raise NotNumericError(
                f"{place.row(int(gaps.argmax()))} has a missing value (NaN) in {place.column}; "
                'fill it in, remove such rows, or pass metric="nan_euclidean"'
            )
    return encoded(columns, fields, lambda number: _place(name, fields[number].name))


def _place(name: str, title: Hashable) -> Place:
    return Place(name, f"column {quoted(str(title))}", lambda row: f"{name}, row {row},")


def _among_numbers(column: Text, place: Place, fix: str) -> NotNumericError:
    cause = place.has(column, frames.first_word(column))
    return NotNumericError(f"{cause}, which is non-numeric, among numbers; {fix}")
