"""Deciding whether a column holds numbers, dates or categories, and reading its cells as such."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from fastnn._base.types import Floats
from fastnn._inputs import dates
from fastnn._inputs.cells import Text, is_number, is_word, looks_numeric, means_missing
from fastnn._inputs.fields import Column, ColumnError, Field
from fastnn._inputs.notation import (
    CURRENCIES,
    Written,
    both_readings,
    decimal_mark,
    grade_bound,
    is_several_numbers,
    read_number,
)
from fastnn._inputs.numbers import SUBTRACT_AN_OFFSET, is_rounded, reaches_2_53

_BOOLEANS = {"false": "0", "true": "1"}
_MAX_GRADES = 20
_MAX_GRADES_BESIDE_WORDS = 10
_MAX_WORDS_FOR_MISSING = 5


class Parsed(NamedTuple):
    """A column that is `Text` only if it holds categories, which its field does not list yet."""

    field: Field
    column: Column


def parse_training(column: Column, lenient: bool = False) -> Parsed:
    field, text = Field(column.name, column.handle), column.values
    if column.is_declared:
        return Parsed(field._replace(categories=()), column)
    if not isinstance(text, Text):
        return Parsed(field._replace(date_order="ymd" if column.is_date else None), column)
    if dates.holds_dates(text):
        days, order = dates.text_days(column)
        return Parsed(field._replace(date_order=order), column._replace(values=days, is_date=True))
    found = decimal_mark(text.values) if column.decimal is None else None
    decimal = column.decimal or (found and found.mark) or "."
    numeric = _numeric_field(field._replace(decimal=decimal), text, lenient)
    if numeric is None:
        return Parsed(field._replace(categories=()), column)
    # Outside files, a point is a decimal point unless another cell shows otherwise.
    if found and found.ambiguous and "," in found.ambiguous:
        row = int(text.among({found.ambiguous}).argmax())
        cause = f"{column.place.has(text, row)}, which is {both_readings(found.ambiguous)}"
        raise ColumnError(cause, "convert the column to numbers", column.handle)
    return Parsed(numeric, column._replace(values=text_numbers(column, numeric)))


def parse_like(column: Column, field: Field) -> Column:
    """Read a column as the training column of `field` was read."""
    if field.kind not in ("number", "date"):
        return column
    if isinstance(column.values, Text):
        if field.date_order is None:
            return column._replace(values=text_numbers(column, field))
        return column._replace(values=dates.text_days(column, field.date_order)[0], is_date=True)
    if column.is_date != (field.kind == "date") and not column.missing().all():
        found, wanted = ("dates", "numbers") if column.is_date else ("numbers", "dates")
        place = column.place
        cause = f"{place.column} of {place.table} has {found} where the training rows have {wanted}"
        raise ColumnError(cause, f"convert them to {wanted}", column.handle)
    return column


def text_numbers(column: Column, field: Field) -> Floats:
    """NaN for a missing value. Any other cell that is not a number is an error."""
    text, decimal = column.values, column.decimal or field.decimal
    assert isinstance(text, Text)

    words = _BOOLEANS if _are_booleans(text) else {}

    def plain(cell: str) -> str:
        written = read_number(words.get(cell.lower(), cell), decimal)
        if written and written.unit in ("", field.unit):
            return written.plain
        if field.allows_words:
            return grade_bound(cell) or "nan"
        return "nan" if means_missing(cell) else "inf"

    plains = list(map(plain, text.values))
    numbers: Floats = np.array(list(map(float, plains)), dtype=np.float64)[text.codes]
    if (wrong := np.isinf(numbers)).any():
        raise not_a_number(column._replace(decimal=decimal), int(wrong.argmax()))
    if reaches_2_53(numbers) and (rounded := np.array(list(map(is_rounded, plains)))).any():
        row = int(rounded[text.codes].argmax())
        cause = f"{column.place.has(text, row)}, an integer beyond 2**53 that float64 would round"
        raise ColumnError(cause, SUBTRACT_AN_OFFSET, column.handle, "drop")
    return numbers


def not_a_number(column: Column, row: int) -> ColumnError:
    assert isinstance(column.values, Text)
    cell, decimal, handle = column.values.cell(row), column.decimal or ".", column.handle
    cause = column.place.has(column.values, row)
    if is_number(cell, decimal) or cell.lower().lstrip("+-") in ("inf", "infinity"):
        return ColumnError(f"{cause}, which is not a finite number", "correct it", handle)
    if is_number(cell):
        cause += f", but the decimal mark is {decimal!r}"
        return ColumnError(cause, "use one decimal mark throughout", handle)
    if cell.endswith("%") and (percent := read_number(cell, decimal)):
        number = float(percent.plain)
        cause += f", which is not a plain number and could mean {number:g} or {number / 100:g}"
        return ColumnError(cause, "write the numbers without the % sign", handle, "drop")
    if is_several_numbers(cell):
        cause += ", which is several numbers with spaces between them"
        return ColumnError(cause, "use the same separator between all values", handle, "drop")
    if looks_numeric(cell):
        fix = "write one number per cell, without units or symbols"
        return ColumnError(f"{cause}, which is not a plain number", fix, handle, "drop")
    cause += ", which is non-numeric, among numbers"
    return ColumnError(cause, "correct it", handle, "categorical", "drop")


def _numeric_field(field: Field, text: Text, lenient: bool) -> Field | None:
    """The field if the text is numbers, perhaps with a few faulty cells; None for categories."""
    if _are_booleans(text):
        return field
    counts = np.bincount(text.codes, minlength=len(text.values)).tolist()
    present = {v: n for v, n in zip(text.values, counts, strict=True) if not means_missing(v)}
    written = {value: read_number(value, field.decimal) for value in present}
    unit = _shared_unit(written)
    words, numbers = Counter[str](), Counter[str]()
    for value, count in present.items():
        number = written[value]
        is_version = number is None and value.count(".") > 1 and " " not in value  # as in 1.2.10
        is_numeric = (number and number.unit in ("", unit)) or not (is_word(value) or is_version)
        (numbers if is_numeric else words)[value] = count
    if words and _are_categories(words, numbers):
        return None
    if not lenient:
        return field._replace(unit="" if unit == "%" else unit)
    readable = [number for number in written.values() if number and number.unit in ("", unit)]
    unreadable = len(present) - len(readable)
    if unreadable and len(present) <= _MAX_GRADES and _are_whole(numbers):
        return None
    if unreadable > min(_MAX_WORDS_FOR_MISSING, len(readable)):
        return None
    if any(is_rounded(each.plain) for each in readable):
        return None
    return field._replace(unit=unit, allows_words=unreadable > 0)


def _shared_unit(written: dict[str, Written | None]) -> str:
    """The one unit or currency of a column's numbers, or "" if they have none or several."""
    marked = {value: number for value, number in written.items() if number and number.unit}
    units = {number.unit for number in marked.values()}
    if len(units) != 1 or any(map(grade_bound, marked)):
        return ""
    (unit,) = units
    if unit in CURRENCIES or unit == "%" or not all(map(is_word, marked)):
        return unit
    # Two values, such as 2WD and 4WD, lose nothing as categories, and 1, 2, 2a are not measured.
    is_spaced = all(value.endswith(f" {unit}") for value in marked)
    return unit if len(marked) > 2 and (is_spaced or len(marked) == len(written)) else ""


def _are_categories(words: Counter[str], numbers: Counter[str]) -> bool:
    """Whether the words dominate, or the column is grades: 0, 1, 2, 3+ or 2, 4, more."""
    if words.total() > 4 * numbers.total():
        return True
    if not _are_whole(numbers) or len(numbers) > _MAX_GRADES:
        return False
    words_recur = words.total() >= max(3, 2 * len(words), numbers.total() / 4)
    return all(map(grade_bound, words)) or (
        words_recur and len(numbers) <= _MAX_GRADES_BESIDE_WORDS
    )


def _are_booleans(text: Text) -> bool:
    """A file has as words what a frame has as 0 and 1."""
    return all(value.lower() in _BOOLEANS or means_missing(value) for value in text.values)


def _are_whole(numbers: Counter[str]) -> bool:
    return all(number.removesuffix(".0").isdecimal() for number in numbers)
