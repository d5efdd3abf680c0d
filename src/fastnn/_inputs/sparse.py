"""Checks of sparse matrices' index arrays, which compiled code (SciPy's too) follows unchecked."""

import sys
from itertools import chain
from typing import Any

import numpy as np

from fastnn._base.types import Array
from fastnn._contract.csr import Csr

MAX_ROWS = 2**31 - 2**17  # engines number rows, and their padding, in 32 bits


class _DamageError(Exception):
    """What is wrong with a matrix."""


def check_scipy(matrix: Any, name: str) -> None:
    """Refuse a SciPy matrix, of any format, whose arrays contradict its shape or each other."""
    scipy = sys.modules.get("scipy.sparse")
    if scipy is None or not scipy.issparse(matrix):
        return
    if matrix.ndim > 2:
        raise ValueError(f"{name} must be a 2-D table, but has shape {matrix.shape}")
    if matrix.ndim == 2 and matrix.shape[0] > MAX_ROWS:  # converting it needs 8 bytes per row
        raise ValueError(
            f"{name} has {matrix.shape[0]:,} rows, and the limit for a sparse matrix is "
            f"{MAX_ROWS:,}; split it, or check that it has one observation per row"
        )
    try:
        _CHECKS[matrix.format](matrix)
    except _DamageError as damage:
        raise ValueError(
            f"{name} is a damaged sparse matrix ({matrix.format}): {damage}; build it again"
        ) from None


def check_csr(csr: Csr, name: str) -> None:
    """Refuse a `Csr` from a pickle or a file unless it is as its class describes."""
    try:
        starts, columns, values, width = (
            getattr(csr, field, None) for field in ("starts", "columns", "values", "width")
        )
        starts, columns = _flat(starts, np.int64), _flat(columns, np.int64)
        values = _flat(values, np.float64)
        if not isinstance(width, int | np.integer) or not 0 <= width < 2**63 or not len(starts):
            raise _DamageError("its shape is not a pair of counts")
        _check_compressed(starts, columns, len(values), len(starts) - 1, int(width))
        _require(starts[-1] == len(columns), "it has entries beyond its last row")
        ascends = np.ones(len(columns) + 1, dtype=bool)
        np.greater(columns[1:], columns[:-1], out=ascends[1:-1])
        ascends[starts] = True
        _require(ascends.all(), "the columns of a row do not ascend")
    except _DamageError as damage:
        raise ValueError(f"{name} is damaged: {damage}; build or save it again") from None


def _require(condition: Any, damage: str) -> None:
    if not condition:
        raise _DamageError(damage)


def _flat(array: Any, dtype: type) -> Array:
    if not isinstance(array, np.ndarray) or array.ndim != 1 or array.dtype != dtype:
        raise _DamageError("an array has the wrong type or shape")
    _require(array.flags.c_contiguous and array.flags.aligned, "an array has the wrong layout")
    return array


def _check_axes(array: Any, count: int) -> None:
    _require(isinstance(array, np.ndarray) and array.ndim == count, "an array has the wrong shape")


def _check_whole(indices: Any) -> None:
    _check_axes(indices, 1)
    _require(indices.dtype.kind in "iu" or not len(indices), "its indices are not integers")


def _check_indices(indices: Any, size: int) -> None:
    _check_whole(indices)
    for index in (int(indices.min()), int(indices.max())) if len(indices) else ():
        _require(0 <= index < size, f"it has the index {index} on an axis of length {size}")


def _check_compressed(starts: Any, indices: Any, stored: int, major: int, minor: int) -> None:
    _check_whole(starts)
    _check_whole(indices)
    _require(len(starts) == major + 1, f"it has {len(starts)} index pointers, not {major + 1}")
    _require(len(indices) == stored, f"it has {len(indices)} indices for {stored} values")
    _require(
        starts[0] == 0 and starts[-1] <= stored and (starts[:-1] <= starts[1:]).all(),
        f"its index pointers do not ascend from 0 to at most {stored}",
    )
    _check_indices(indices[: starts[-1]], minor)


def _check_csr_or_csc(matrix: Any) -> None:
    _check_axes(matrix.data, 1)
    shape = (1, *matrix.shape)[-2:]
    major, minor = shape if matrix.format == "csr" else shape[::-1]
    _check_compressed(matrix.indptr, matrix.indices, len(matrix.data), major, minor)


def _check_bsr(matrix: Any) -> None:
    _check_axes(matrix.data, 3)
    (rows, columns), (stored, height, width) = matrix.shape, matrix.data.shape
    _require(height and width and rows % height == columns % width == 0, "its blocks do not fit")
    _check_compressed(matrix.indptr, matrix.indices, stored, rows // height, columns // width)


def _check_coo(matrix: Any) -> None:
    _check_axes(matrix.data, 1)
    axes = matrix.coords if hasattr(matrix, "coords") else (matrix.row, matrix.col)
    _require(len(axes) == matrix.ndim, "it has indices for another number of axes")
    for indices, size in zip(axes, matrix.shape, strict=True):
        _check_indices(indices, size)
        _require(len(indices) == len(matrix.data), "its indices and values differ in number")


def _check_dia(matrix: Any) -> None:
    _check_axes(matrix.data, 2)
    _check_whole(matrix.offsets)
    offsets = matrix.offsets.tolist()
    _require(
        len(set(offsets)) == len(offsets) == len(matrix.data), "it needs one offset per diagonal"
    )
    # A diagonal may lie outside the matrix, but not so far that SciPy's 32-bit sums overflow.
    furthest = max(*matrix.shape, 2**30)
    _require(all(abs(offset) <= furthest for offset in offsets), "an offset is out of range")


def _check_lil(matrix: Any) -> None:
    for lists in (matrix.rows, matrix.data):
        _check_axes(lists, 1)
        _require(len(lists) == matrix.shape[0], "it needs one list per row")
        _require(all(type(each) is list for each in lists), "a row is not a list")
    _require(
        list(map(len, matrix.rows)) == list(map(len, matrix.data)),
        "a row's indices and values differ in number",
    )
    _check_listed(list(chain.from_iterable(matrix.rows)), matrix.shape[1])


def _check_dok(matrix: Any) -> None:
    keys = [key if isinstance(key, tuple) else (key,) for key in matrix.keys()]  # noqa: SIM118
    _require(all(len(key) == matrix.ndim for key in keys), "a key has another number of axes")
    for axis, size in enumerate(matrix.shape):
        _check_listed([key[axis] for key in keys], size)


def _check_listed(indices: list[Any], size: int) -> None:
    kinds = set(map(type, indices))
    _require(all(issubclass(kind, int | np.integer) for kind in kinds), "an index is no integer")
    for index in (min(indices), max(indices)) if indices else ():
        _require(0 <= index < size, f"it has the index {index} on an axis of length {size}")


_CHECKS = {
    "csr": _check_csr_or_csc,
    "csc": _check_csr_or_csc,
    "bsr": _check_bsr,
    "coo": _check_coo,
    "dia": _check_dia,
    "lil": _check_lil,
    "dok": _check_dok,
}
