"""Checks of the row numbers and masks that users pass to an `Index`.

`issued` is how many row numbers the index has given out, and `remaining` how many rows it has now.
"""

from collections.abc import Iterator, Set
from typing import Any

import numpy as np

from fastnn._base.types import Array, Ints
from fastnn._inputs.features import as_array
from fastnn._inputs.frames import is_missing

_MAX_PLAUSIBLE_ZEROS_AND_ONES = 8  # a short list of row numbers may well hold only 0 and 1


def as_mask(where: Any, issued: int, remaining: int) -> Array:
    """`where` as one boolean for each row number, removed rows included."""
    array = _as_array(where, "where", issued)
    if array.dtype == np.bool_ and array.size:
        if array.ndim > 1:
            raise ValueError(f"a mask must be one-dimensional, but where has shape {array.shape}")
        if array.size != issued:
            raise ValueError(
                f"where has {array.size} booleans, but it needs one for each of the {issued} row "
                "numbers that the index has given out, removed rows included"
            )
        return array
    numbers = _in_range(array, "where", issued, "booleans or whole row numbers")
    _refuse_integer_mask(numbers, "where", (issued, remaining), "convert it with astype(bool)")
    mask = np.zeros(issued, dtype=np.bool_)
    mask[numbers] = True
    return mask


def as_row_numbers(numbers: Any, issued: int) -> Ints:
    """In the shape and order in which they were given."""
    wanted = "whole row numbers (np.flatnonzero gives those of a mask)"
    return _in_range(_as_array(numbers, "numbers", issued), "numbers", issued, wanted)


def as_rows_to_remove(numbers: Any, issued: int, remaining: int) -> Ints:
    """Ascending, and each once."""
    chosen = as_row_numbers(numbers, issued)
    _refuse_integer_mask(chosen, "numbers", (issued, remaining), "pass np.flatnonzero(mask)")
    return np.unique(chosen)


def _refuse_integer_mask(numbers: Ints, name: str, lengths: tuple[int, int], fix: str) -> None:
    """Refuse what is more likely a mask, of 0 and 1 or of 0 and 255, than a list of row numbers."""
    if numbers.size != max(numbers.shape, default=1):  # a table, such as a search returns
        return
    largest = numbers.max(initial=0)
    is_long = numbers.ndim == 1 and largest <= 1 and numbers.size > _MAX_PLAUSIBLE_ZEROS_AND_ONES
    if (is_long or numbers.size in lengths) and ((numbers == 0) | (numbers == largest)).all():
        distinct = np.unique(numbers)
        if len(distinct) < numbers.size:
            raise ValueError(
                f"{name} holds only {' and '.join(map(str, distinct))}, so it could be a mask or "
                f"repeated row numbers. If it is a mask, {fix}; if not, pass np.unique of it"
            )


def _as_array(values: Any, name: str, issued: int) -> Array:
    if isinstance(values, range) and values:  # its ends first, since it may not fit in memory
        _check_ends((values[0], values[-1]), name, issued)
    if isinstance(values, tuple) and len(values) > 1 and np.ndim(values[0]):
        raise ValueError(
            f"{name} is a tuple of arrays, of which only one can hold row numbers; pass that one"
        )
    array = as_array(list(values) if isinstance(values, Set | Iterator) else values, name)
    if array.dtype.kind in "Of":  # nullable columns become objects or floats
        missing = np.isnan(array) if array.dtype.kind == "f" else list(map(is_missing, array.flat))
        if np.any(missing):
            raise ValueError(
                f"{name} has missing values, the first at position {np.argmax(missing)}; "
                "fill them in or drop them"
            )
    return np.atleast_1d(as_array(array.tolist(), name) if array.dtype.hasobject else array)


def _in_range(array: Array, name: str, issued: int, wanted: str) -> Ints:
    if array.size:
        if array.dtype.kind not in "iu":
            raise TypeError(f"{name} must hold {wanted}, not values of type {array.dtype}")
        _check_ends((int(array.min()), int(array.max())), name, issued)
    return array.astype(np.int64, copy=False)


def _check_ends(ends: tuple[int, int], name: str, issued: int) -> None:
    for number in ends:
        if not 0 <= number < issued:
            known = f"row numbers run from 0 to {issued - 1}" if issued else "the index has no rows"
            raise ValueError(f"{name} has {number}, but {known}")
