"""Converting cells to float64, and refusing those that are not numbers or would be rounded."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from fastnn._base.advice import advise
from fastnn._base.types import Array

EXACT_INTEGERS = 2**53
SUBTRACT_AN_OFFSET = "subtract an offset, such as the smallest value, while they are integers"


class NotNumericError(ValueError):
    """Features that are not numbers."""


def as_float64(array: Array, name: str, titles: Sequence[Any] | None = None) -> Array:
    """A matrix of any type as float64, in C order. Messages call its columns by their `titles`."""
    if array.dtype.kind not in "biufOUST":
        raise NotNumericError(f"{name} has dtype {array.dtype}; convert it to real numbers")
    try:
        with np.errstate(over="ignore"):
            numbers = array.astype(np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise NotNumericError(_first_non_number(array, name, titles)) from error
    if array.dtype.kind not in "bf" and reaches_2_53(numbers):
        refuse_rounded(array, numbers, name, titles)
    return numbers


def reaches_2_53(numbers: Array) -> bool:
    if not numbers.size:
        return False
    largest, least = np.fmax.reduce(numbers, axis=None), np.fmin.reduce(numbers, axis=None)
    return max(float(largest), -float(least)) >= EXACT_INTEGERS


def is_rounded(cell: Any) -> bool:
    """Whether this is an integer, or spells one, that float64 cannot hold."""
    if isinstance(cell, bytes | Decimal):
        cell = cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)
    if isinstance(cell, str):
        whole = re.fullmatch(r"\s*([-+]?\d{16,308})(?:\.0*)?\s*", cell)
        cell = whole and int(whole[1])
    # Python compares an int with a float exactly; NumPy rounds the int first.
    return isinstance(cell, int | np.integer) and int(cell) != float(cell)


def rounded_integers(cells: Array, numbers: Array) -> Array:
    """Which of `cells` are integers that differ from their float64 form, `numbers`."""
    rounded: Array = np.abs(numbers) >= EXACT_INTEGERS
    if cells.dtype.kind in "iu":
        # The largest integers round up to a float that their type cannot hold.
        fits = numbers < float(np.iinfo(cells.dtype).max)
        rounded &= ~fits | (np.where(fits, numbers, 0).astype(cells.dtype) != cells)
    else:
        rounded[rounded.copy()] = list(map(is_rounded, cells[rounded].tolist()))
    return rounded


def refuse_rounded(
    cells: Array, numbers: Array, name: str, titles: Sequence[Any] | None = None
) -> None:
    if (rounded := rounded_integers(cells, numbers)).any():
        row, column = map(int, np.unravel_index(rounded.argmax(), rounded.shape))
        raise ValueError(
            f"{name} has {cells[row, column]} at row {row}, column "
            f"{titles[column] if titles else column!r:.60}, an integer beyond 2**53 that float64 "
            f"would round; {SUBTRACT_AN_OFFSET}"
        )


def warn_if_narrowed(values: object, name: str) -> None:
    """For an array of extended precision, which is the only other kind that float64 rounds."""
    if isinstance(values, np.ndarray) and values.dtype.kind == "f" and values.itemsize > 8:
        with np.errstate(over="ignore", under="ignore"):
            if not np.array_equal(values.astype(np.float64), values, equal_nan=True):
                advise(f"{name} has more digits than float64 keeps")


def non_numeric(name: str, cell: object, row: int, column: object) -> str:
    return (
        f"{name} has the non-numeric value {cell!r:.60} at row {row}, column {column!r:.60}; "
        "features must be numbers, so encode or remove it"
    )


def _first_non_number(array: Array, name: str, titles: Sequence[Any] | None) -> str:
    for (row, column), cell in np.ndenumerate(array.astype(object)):
        try:
            float(cell)
        except (TypeError, ValueError, OverflowError):
            return non_numeric(name, cell, row, titles[column] if titles else column)
    return f"{name} has non-numeric values; features must be numbers"
