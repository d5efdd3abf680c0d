"""Converting cells to float64, with a message for those that are not numbers or get rounded."""

import warnings

import numpy as np

from fastnn._base.types import Array

EXACT_INTEGERS = 2**53


class NotNumericError(ValueError):
    """Features that are not numbers."""


def as_float64(array: Array, name: str) -> Array:
    """A matrix of any type as float64, in C order."""
    if array.dtype.kind not in "biufOUST":
        raise NotNumericError(f"{name} has dtype {array.dtype}; convert it to real numbers")
    try:
        with np.errstate(over="ignore"):
            numbers = array.astype(np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise NotNumericError(_first_non_number(array, name)) from error
    if array.dtype.kind in "iuO" and reaches_2_53(numbers):
        warn_if_rounded(array, numbers, name)
    return numbers


def reaches_2_53(numbers: Array) -> bool:
    if not numbers.size:
        return False
    largest, least = np.fmax.reduce(numbers, axis=None), np.fmin.reduce(numbers, axis=None)
    return max(float(largest), -float(least)) >= EXACT_INTEGERS


def warn_if_rounded(cells: Array, numbers: Array, name: str) -> None:
    large = np.abs(numbers) >= EXACT_INTEGERS
    # Python compares an int with a float exactly; NumPy rounds the int first.
    pairs = zip(cells[large].tolist(), numbers[large].tolist(), strict=True)
    if any(isinstance(cell, int | np.integer) and int(cell) != number for cell, number in pairs):
        warnings.warn(
            f"{name} has integers beyond 2**53, which float64 rounds; subtract an offset first",
            stacklevel=2,
        )


def warn_if_narrowed(values: object, name: str) -> None:
    """For an array of extended precision, which is the only other kind that float64 rounds."""
    if isinstance(values, np.ndarray) and values.dtype.kind == "f" and values.itemsize > 8:
        with np.errstate(over="ignore", under="ignore"):
            if not np.array_equal(values.astype(np.float64), values, equal_nan=True):
                warnings.warn(f"{name} has more digits than float64 keeps", stacklevel=3)


def non_numeric(name: str, cell: object, row: int, column: object) -> str:
    return (
        f"{name} has the non-numeric value {cell!r:.60} at row {row}, column {column!r:.60}; "
        "features must be numbers, so encode or remove it"
    )


def _first_non_number(array: Array, name: str) -> str:
    for (row, column), cell in np.ndenumerate(array.astype(object)):
        try:
            float(cell)
        except (TypeError, ValueError, OverflowError):
            return non_numeric(name, cell, row, column)
    return f"{name} has non-numeric values; features must be numbers"
