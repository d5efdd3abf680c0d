"""From a column's cells to numbers or labels, or to the reason why not."""

import re
import warnings

import numpy as np

from fastnn._base.printable import quoted
from fastnn._base.types import Array
from fastnn._inputs.categories import Place, warn_of_spellings
from fastnn._inputs.cells import NUMBER, Text, is_gap, is_number, is_word, looks_numeric
from fastnn._inputs.numbers import reaches_2_53
from fastnn._tables.body import Body
from fastnn._tables.errors import TableError

# A postal or product code that parses as a number: 02134, or 12E3.
_CODE = re.compile(r"[+-]?0\d+|\d+[eE]\d+")


def as_numbers(body: Body, position: int) -> Array:
    """NaN where a value is missing."""
    column, layout = body.columns[position], body.layout
    if not isinstance(column, Text):
        return column
    numbers = column.numbers(layout.source.decimal)
    others = np.flatnonzero(~np.isfinite(numbers))
    if len(wrong := others[~column.at(others).where(is_gap)]):
        raise _not_a_number(body, position, column, wrong[0])
    if reaches_2_53(numbers) and any(map(_is_rounded, column.values)):
        warnings.warn(
            f"{layout.mention(position)} of {layout.source.path} has integers beyond 2**53, "
            "which float64 rounds; leave it out, or subtract an offset first",
            stacklevel=2,
        )
    return numbers


def as_targets(body: Body, position: int) -> Array:
    """As `as_numbers`, for the labels of a regression, which cannot just be left out."""
    column = body.columns[position]
    if isinstance(column, Text) and (words := column.where(is_word)).any():
        row = int(words.argmax())
        raise TableError(
            f"{body.at(row)} has {quoted(column.cell(row))} as its label, in "
            f"{body.layout.mention(position)}, but regression needs a number",
            "correct that line, or take the labels from a column of numbers",
        )
    return as_numbers(body, position)


def as_labels(
    body: Body, position: int, rows: Array, keep_text: bool
) -> tuple[Array, dict[int, str]]:
    """The labels of `rows`, as numbers if they all are; and how codes among those were typed."""
    column = body.columns[position]
    if not isinstance(column, Text):
        return _whole_if_possible(column[rows]), {}
    labels, place = column.at(rows), body.place(position, rows)
    if keep_text or not all(map(NUMBER[".,"].fullmatch, labels.values)):
        warn_of_spellings(labels, place)
    else:
        each = Text(labels.values, np.arange(len(labels.values), dtype=np.int64))
        numbers = each.numbers(body.layout.source.decimal)
        if not (finite := np.isfinite(numbers)).all():
            raise _not_a_number(body, position, column, rows[finite[labels.codes].argmin()])
        if reaches_2_53(numbers) and any(map(_is_rounded, labels.values)):
            fits = all(value.lstrip("+-").isdecimal() and len(value) < 19 for value in each.values)
            numbers = np.array(list(map(int, each.values)) if fits else [], dtype=np.int64)
        else:
            numbers = _whole_if_possible(numbers)
        if len(numbers) and not _merges_codes(labels, numbers, place):
            codes = np.flatnonzero(each.where(_CODE.fullmatch))
            return numbers[labels.codes], {int(numbers[c]): labels.values[c] for c in codes}
    # NumPy pads text to its longest value, which one long label would make huge.
    kind = str if max(map(len, labels.values)) <= 64 else object
    return np.array(labels.values, dtype=kind)[labels.codes], {}


def _merges_codes(labels: Text, numbers: Array, place: Place) -> bool:
    """Whether, as with 010 and 10, a code would become another label. `numbers` has one a value."""
    order = np.argsort(numbers, kind="stable")
    for left in np.flatnonzero(numbers[order][1:] == numbers[order][:-1]):
        earlier, later = (labels.values[code] for code in order[left : left + 2])
        if _CODE.fullmatch(earlier) or _CODE.fullmatch(later):
            warnings.warn(
                f"{place.has(labels, int(np.argmax(labels.codes == order[left + 1])))}, which is "
                f"kept apart from {quoted(earlier)}, so the labels are text; if they are the same, "
                "spell them alike",
                stacklevel=2,
            )
            return True
    return False


def _whole_if_possible(numbers: Array) -> Array:
    whole = not reaches_2_53(numbers) and (numbers == np.rint(numbers)).all()
    return numbers.astype(np.int64) if whole else numbers


def _is_rounded(cell: str) -> bool:
    digits = cell.lstrip("+-")
    return digits.isdecimal() and (len(digits) > 308 or int(digits) != float(digits))


def _not_a_number(body: Body, position: int, column: Text, row: int) -> TableError:
    layout, cell = body.layout, column.cell(row)
    decimal = layout.source.decimal
    cause = f"{body.at(row)} has {quoted(cell)} in {layout.mention(position)}"
    if is_number(cell, decimal) or cell.lower().lstrip("+-") in ("inf", "infinity"):
        return TableError(f"{cause}, which is not a finite number", "correct or delete that line")
    if is_number(cell):
        return TableError(
            f"{cause}, but the decimal mark is {decimal!r}",
            "pass {} or, if that mark separates thousands, save the numbers without it",
            ("decimal", "," if decimal == "." else "."),
        )
    if looks_numeric(cell):
        return TableError(
            f"{cause}, which is not a plain number",
            "save it without units, symbols or separators of thousands, leave the column out "
            "with {} or, if it is several values, pass {}",
            ("drop", [layout.handle(position)]),
            ("separator", " "),
        )
    fix = "correct that line, or leave the column out with {}"
    return TableError(f"{cause}, among numbers", fix, ("drop", [layout.handle(position)]))
