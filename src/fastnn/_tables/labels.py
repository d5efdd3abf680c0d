"""From the label column of a file to numbers or text."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fastnn._base.printable import quoted
from fastnn._base.types import Array
from fastnn._inputs.categories import with_one_spelling
from fastnn._inputs.cells import Text, is_word, looks_numeric
from fastnn._inputs.fields import Column, ColumnError, Field
from fastnn._inputs.notation import CURRENCIES, read_number
from fastnn._inputs.numbers import is_rounded, reaches_2_53
from fastnn._inputs.parsing import not_a_number, text_numbers

# A postal or product code that parses as a number: 02134, or 12E3.
_CODE = re.compile(r"[+-]?0\d+|\d+[eE]\d+")
_MAX_PADDED_LENGTH = 64
_MAX_NUMBERED_CLASSES = 50


class Labels(NamedTuple):
    values: Array | None
    spellings: Mapping[Any, str] = {}
    """How the numbers that would print differently, such as 02134 or 1.10, were typed."""
    notes: tuple[str, ...] = ()


def are_text(labels: Array | None) -> bool:
    return labels is not None and labels.dtype.kind in "UO"


def as_targets(column: Column) -> Array:
    """The labels of a regression, with NaN for missing ones."""
    text = column.values
    if not isinstance(text, Text):
        return text
    written = [read_number(value, column.decimal or ".") for value in text.values]
    unit = next((each.unit for each in written if each and each.unit not in ("", "%")), "")
    if (words := text.where(lambda v: is_word(v) and not (unit and v.endswith(unit)))).any():
        row = int(words.argmax())
        raise ColumnError(
            f"{column.place.row(row)} has {quoted(text.cell(row))} as its label, in "
            f"{column.place.column}, but regression needs a number",
            "correct that line, or take the labels from a column of numbers",
            column.handle,
        )
    return text_numbers(column, Field(column.name, column.handle, unit=unit))


def read_labels(column: Column, known: Array | None) -> Labels:
    """Numbers if all the labels are numbers. `known` are the training table's labels, if any."""
    text = column.values
    if not isinstance(text, Text):
        return Labels(_whole_if_possible(text))
    if not are_text(known) and all(map(looks_numeric, text.values)):
        numbers = _numbers(column, text)
        if numbers is None or _merges_classes(text.values, numbers):
            return Labels(_as_array(text))
        spellings = {
            number: typed
            for number, typed in zip(numbers.tolist(), text.values, strict=True)
            if _CODE.fullmatch(typed) or (number % 1 and typed.endswith("0"))
        }
        return Labels(numbers[text.codes], spellings)
    classes = set() if known is None or not are_text(known) else set(known.tolist())
    unified = with_one_spelling(text, sorted(classes))
    if not (respelt := set(text.values).difference(unified.values)):
        return Labels(_as_array(text))
    row = int(text.among(respelt).argmax())
    note = f"{column.place.has(text, row)}, which is read as {quoted(unified.cell(row))}"
    return Labels(_as_array(unified), notes=(note,))


def _numbers(column: Column, text: Text) -> Array | None:
    """One number per different value, or None if they are not all numbers that an array holds."""
    decimal = column.decimal or "."
    written = [read_number(value, decimal) for value in text.values]
    plain = [each.plain for each in written if each and each.unit in ("", *CURRENCIES)]
    if len(plain) < len(written):
        wrong = text.where(lambda value: read_number(value, decimal) is None)
        if wrong.any() and all(read_number(v, ".") or read_number(v, ",") for v in text.values):
            raise not_a_number(column, int(wrong.argmax()))
        return None
    numbers = np.array(list(map(float, plain)))
    if (infinite := np.isinf(numbers)).any():
        raise not_a_number(column, int(infinite[text.codes].argmax()))
    if not (reaches_2_53(numbers) and any(map(is_rounded, plain))):
        return _whole_if_possible(numbers)
    fits = all(value.lstrip("+-").isdecimal() and abs(int(value)) < 2**63 for value in plain)
    return np.array(list(map(int, plain)), dtype=np.int64) if fits else None


def _merges_classes(typed: list[str], numbers: Array) -> bool:
    """Whether two labels such as 010 and 10, or 1.1 and 1.10, would become one number.

    1 and 1.0 are one label, and so are 1.1 and 1.10 among measurements, which take many values.
    """
    first: dict[float, str] = {}
    for value, number in zip(typed, numbers.tolist(), strict=True):
        other = first.setdefault(number, value)
        is_section = number % 1 and len(typed) <= _MAX_NUMBERED_CLASSES
        if other != value and (
            _CODE.fullmatch(value)
            or _CODE.fullmatch(other)
            or (is_section and value.rstrip("0") == other.rstrip("0"))
        ):
            return True
    return False


def _as_array(text: Text) -> Array:
    # NumPy pads text to its longest value, which one long label would make huge.
    kind = str if max(map(len, text.values)) <= _MAX_PADDED_LENGTH else object
    return np.array(text.values, dtype=kind)[text.codes]


def _whole_if_possible(numbers: Array) -> Array:
    whole = not reaches_2_53(numbers) and (numbers == np.rint(numbers)).all()
    return numbers.astype(np.int64) if whole else numbers
