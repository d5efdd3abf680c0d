"""Numbers as people write them: decimal commas, separators of thousands, units and currency."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from fastnn._inputs.cells import NUMBER, is_number, means_missing

CURRENCIES = frozenset("$€£¥₹")
_SPACERS = " '\u2019\u00a0\u202f"
_WRITTEN = re.compile(
    rf"(?P<sign>[-+\u2212]?)\s*(?P<currency>[$€£¥₹]?)\s*(?P<inner_sign>[-\u2212]?)"
    rf"(?P<digits>[.,]?\d(?:[\d.,{_SPACERS}]*\d)?\.?(?:[eE][-+]?\d+)?)"
    r"\s*(?P<unit>[$€£¥₹%]|(?:°|[^\W\d_])\D{0,11})?"
)
# By decimal mark. India groups the digits before the last three in pairs.
_GROUPED = {
    mark: re.compile(
        rf"[1-9]\d{{0,2}}(?:(?:[{other}{_SPACERS}]\d{{3}})+|(?:,\d\d)+[{other}]\d{{3}})"
        rf"(?:[{mark}]\d*)?"
    )
    for mark, other in (".,", ",.")
}
_OPEN_GRADE = re.compile(
    r"(?:[<>]=?|[≤≥]|over|under|above|below|(?:more|less) than)\s*(\d+)"
    r"|(\d+)[-_ ]*(?:\+|plus|(?:or|and|&)?[-_ ]*(?:more|over|above|up|less|fewer|under))",
    re.IGNORECASE,
)


class Written(NamedTuple):
    plain: str
    """As `float` reads it."""
    unit: str = ""


def read_number(cell: str, decimal: str) -> Written | None:
    """None if the cell is not a number with this decimal mark."""
    if NUMBER[decimal].fullmatch(cell):
        return Written(cell.replace(",", "."))
    parts = _WRITTEN.fullmatch(cell)
    if (
        not parts
        or (parts["currency"] and parts["unit"])
        or (parts["sign"] and parts["inner_sign"])
    ):
        return None
    digits = parts["digits"]
    if _GROUPED[decimal].fullmatch(digits):
        digits = re.sub(rf"[^\d{decimal}]", "", digits)
    elif not NUMBER[decimal].fullmatch(digits):
        return None
    sign = (parts["sign"] or parts["inner_sign"]).replace("\u2212", "-")
    return Written(sign + digits.replace(",", "."), parts["currency"] or parts["unit"] or "")


def grade_bound(cell: str) -> str | None:
    """The number in an open-ended grade, such as ``3+``, ``<1`` or ``5 or more``."""
    grade = _OPEN_GRADE.fullmatch(cell)
    return grade and (grade[1] or grade[2])


def is_several_numbers(cell: str) -> bool:
    """Such as ``18.0  8  307.0``, where spaces separate some columns and another mark the rest."""
    parts = cell.split()
    are_numbers = len(parts) > 1 and all(is_number(p) or means_missing(p) for p in parts)
    return are_numbers and not (read_number(cell, ".") or read_number(cell, ","))


class DecimalMark(NamedTuple):
    mark: str | None
    """The mark that most cells call for, if any cell can be read in only one way."""
    ambiguous: str | None
    """Failing that, the first cell that can be read in two ways, such as ``1.200``."""


def decimal_mark(cells: Iterable[str], enough: int = 200) -> DecimalMark:
    """Look at cells until `enough` of them have called for a mark."""
    votes, ambiguous = Counter[str](), None
    for cell in cells:
        if "." in cell or "," in cell:
            marks = [mark for mark in ".," if read_number(cell, mark)]
            if len(marks) == 1:
                votes[marks[0]] += 1
                if votes.total() >= enough:
                    break
            elif marks and read_number(cell, ".") != read_number(cell, ","):
                ambiguous = ambiguous or cell
    if votes:
        return DecimalMark("," if votes[","] > votes["."] else ".", None)
    return DecimalMark(None, ambiguous)


def both_readings(cell: str) -> str:
    """For a message about an ambiguous cell."""
    point, comma = (read_number(cell, mark) for mark in ".,")
    assert point is not None
    assert comma is not None
    return (
        f"{float(point.plain):g} if the decimal mark is a point, "
        f"and {float(comma.plain):g} if it is a comma"
    )
