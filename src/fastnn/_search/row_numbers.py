"""Checks of the row numbers and masks that users pass to an `Index`."""

import warnings
from collections.abc import Iterator, Set
from typing import Any

import numpy as np

from fastnn._base.types import Array, Ints
from fastnn._inputs.features import as_array

_LONGEST_UNSUSPECTED = 8  # a short list of row numbers may well hold only 0 and 1


def as_mask(where: Any, issued: int) -> Array:
    """`where` as one boolean for each of the `issued` row numbers, removed rows included."""
    array = _as_flat(where, "where")
    if array.dtype == np.bool_ and array.size:
        if len(array) != issued:
            raise ValueError(
                f"where has {len(array)} booleans, but it needs one for each of the {issued} row "
                "numbers that the index has given out, removed rows included"
            )
        return array
    numbers = _in_range(array, "where", issued, "booleans or whole row numbers")
    if len(numbers) == issued > _LONGEST_UNSUSPECTED and numbers.max() <= 1:
        warnings.warn(
            "where holds integers, so it is read as the row numbers 0 and 1; if it is a mask, "
            "convert it with astype(bool)",
            stacklevel=4,
        )
    mask = np.zeros(issued, dtype=np.bool_)
    mask[numbers] = True
    return mask


def as_row_numbers(numbers: Any, issued: int) -> Ints:
    """Ascending, and each once."""
    wanted = "whole row numbers (np.flatnonzero gives those of a mask)"
    return np.unique(_in_range(_as_flat(numbers, "numbers"), "numbers", issued, wanted))


def _as_flat(values: Any, name: str) -> Array:
    array = as_array(list(values) if isinstance(values, Set | Iterator) else values, name)
    if array.dtype.hasobject:  # pandas' nullable and object columns
        array = as_array(array.tolist(), name)
    if array.ndim > 1:
        raise ValueError(
            f"{name} must be one-dimensional, but has shape {array.shape}; for the numbers of the "
            "rows that pass a test, use np.flatnonzero"
        )
    return array.reshape(-1)


def _in_range(array: Array, name: str, issued: int, wanted: str) -> Ints:
    if array.size:
        if array.dtype.kind not in "iu":
            raise TypeError(f"{name} must hold {wanted}, not values of type {array.dtype}")
        for number in int(array.min()), int(array.max()):
            if not 0 <= number < issued:
                raise ValueError(f"{name} has {number}, but row numbers run from 0 to {issued - 1}")
    return array.astype(np.int64, copy=False)
