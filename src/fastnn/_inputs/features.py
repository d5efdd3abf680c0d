"""Turning what users pass as features into a matrix that a backend can read."""

import mmap
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from fastnn._base.types import Array, Ints
from fastnn._contract.backend import LARGEST, TINY, Backend
from fastnn._contract.csr import Csr

CHUNK_ELEMENTS = 2**24
_MOST_ROWS_AT_ONCE = 2**31 - 2**10  # engines number rows in 32 bits
_EXACT_INTEGERS = 2**53
_NATIVE = frozenset(map(np.dtype, (np.float64, np.float32, np.uint8)))


class NotNumericError(ValueError):
    """Features that are not numbers."""


@dataclass(frozen=True)
class LazyRows:
    """A matrix that may not fit in memory: its rows are converted as they are asked for."""

    source: Array
    name: str
    columns: Ints | None = None
    transform: Callable[[Array], Array] | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.source.shape[1] if self.columns is None else len(self.columns)

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, rows: slice | Array) -> Array:
        block = self.source[rows]
        if self.columns is not None:
            block = block.take(self.columns, axis=1)
        block = _readable(block, self.name)
        return block if self.transform is None else self.transform(block)


Matrix: TypeAlias = Array | LazyRows | Csr


def slices(count: int, size: int) -> Iterator[slice]:
    """Consecutive slices of at most `size` that cover `count` items."""
    size = max(1, size)
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def is_streamed(array: Array) -> bool:
    """Whether an array is to be read in chunks: a large memory map, or too many rows."""
    if array.size <= CHUNK_ELEMENTS:
        return False
    owner: Any = array
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    return isinstance(owner, mmap.mmap) or len(array) > _MOST_ROWS_AT_ONCE


def as_training(values: Any, name: str) -> Matrix:
    matrix = _as_matrix(values, name, None)
    if len(matrix) == 0:
        raise ValueError(f"{name} has no rows; pass at least one training row")
    if matrix.shape[1] == 0:
        raise ValueError(f"{name} has no features; pass at least one feature column")
    return matrix


def as_queries(values: Any, name: str, width: int, labelled: bool = False) -> Matrix:
    """`labelled` says that the training rows came with labels, which `values` may still have."""
    matrix = _as_matrix(values, name, width)
    found = matrix.shape[1]
    if found != width:
        fix = "pass the same features, one observation a row"
        if labelled and found == width + 1:
            fix = f"if {name} still has the label column, remove it"
        raise ValueError(f"{name} has {found} features but the training rows have {width}; {fix}")
    return matrix


def as_array(values: Any, name: str) -> Array:
    """`values` as an array of any shape and type."""
    if not isinstance(values, np.ndarray):
        try:
            return np.asarray(values)
        except ValueError as error:
            raise ValueError(
                f"{name} is ragged; give every row the same number of values"
            ) from error
    # Looking for the attribute first avoids importing numpy.ma.
    if hasattr(values, "mask") and np.any(values.mask):
        axes = zip(("row", "column"), np.argwhere(values.mask)[0], strict=False)
        position = ", ".join(f"{axis} {place}" for axis, place in axes)
        raise ValueError(f"{name} has a masked value at {position}; fill or remove it")
    return np.asarray(values)


def check_values(
    matrix: Array | Csr, name: str, backend: Backend, threads: int, first_row: int = 0
) -> bool:
    """Refuse NaN, infinity and huge values. Return whether any value is tiny."""
    values = matrix.values[:, None] if isinstance(matrix, Csr) else matrix
    unusable, tiny = backend.survey(values, threads)
    if not unusable:
        return tiny
    row, column = np.unravel_index(np.argmin(np.abs(values) <= np.float64(LARGEST)), values.shape)
    value = values[row, column]
    if isinstance(matrix, Csr):
        row, column = matrix.entry_rows()[row], matrix.columns[row]
    place = f"at row {first_row + row}, column {column}"
    if np.isfinite(value):
        raise ValueError(
            f"{name} has {value:g} {place}: squares of values beyond {LARGEST:g} overflow "
            "float64; rescale the features"
        )
    kind = "NaN" if np.isnan(value) else "infinity"
    raise ValueError(f"{name} has {kind} {place}; fill in or remove such values")


def refuse_underflow(rows: Matrix, queries: Array | Csr, keys: Array, found: Ints) -> None:
    """Refuse Euclidean results in which different rows are too close for their squares."""
    query, place = np.nonzero(keys < (TINY * 2.0**-53) ** 2)
    for part in slices(len(query), 2**10 if isinstance(rows, Csr) else 2**20 // rows.shape[1]):
        left, right = queries[query[part]], rows[found[query[part], place[part]]]
        if not all(map(np.array_equal, _contents(left), _contents(right))):
            raise ValueError(
                "a query and a training row differ by so little (under 1e-150) that the square "
                "underflows float64; rescale the features"
            )


def _contents(rows: Array | Csr) -> tuple[Array, ...]:
    return (rows.starts, rows.columns, rows.values) if isinstance(rows, Csr) else (rows,)


def _as_matrix(values: Any, name: str, query_width: int | None) -> Matrix:
    if type(values) is np.ndarray:  # first, because a one-row search takes only microseconds
        array = values
    elif isinstance(values, Csr | LazyRows):
        return values
    elif hasattr(values, "tocsr"):
        return _from_scipy(values, name)
    else:
        array = as_array(values, name)
    if array.ndim == 1 and query_width is not None:
        array = array[None, :] if array.size else array.reshape(0, query_width)
    if array.ndim != 2:
        if array.shape == (0,):
            return array.reshape(0, 0)
        fix = "; for a single feature, use reshape(-1, 1)" if array.ndim == 1 else ""
        raise ValueError(
            f"{name} must be a 2-D table of numbers with one observation a row, "
            f"but has shape {array.shape}{fix}"
        )
    if is_streamed(array):
        return LazyRows(array, name)
    if not isinstance(values, np.ndarray) and array.dtype == np.float64 and reaches_2_53(array):
        # Beside floats, the integers of a list or DataFrame have already been rounded.
        cells = values.astype(object) if hasattr(values, "iloc") else values
        _warn_if_rounded(np.asarray(cells, dtype=object).reshape(array.shape), array, name)
    return _readable(array, name)


def _from_scipy(values: Any, name: str) -> Csr:
    rows = (values.reshape(1, -1) if values.ndim == 1 else values).tocsr(copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    numbers = _readable(rows.data[:, None], name)[:, 0].astype(np.float64, copy=False)
    return Csr(rows.indptr.astype(np.int64), rows.indices.astype(np.int64), numbers, rows.shape[1])


def _readable(array: Array, name: str) -> Array:
    """The same numbers in a type and layout that backends read; a copy only if need be."""
    if array.dtype in _NATIVE:
        flags = array.flags
        if flags.aligned and (flags.c_contiguous or array.strides[1] == array.itemsize):
            return array
        return np.array(array, order="C")
    kind = array.dtype.kind
    if kind not in "biufOUST":
        raise NotNumericError(f"{name} has dtype {array.dtype}; convert it to real numbers")
    if kind in "biuf" and np.can_cast(array.dtype, np.float32):
        return array.astype(np.uint8 if kind == "b" else np.float32, order="C")
    try:
        with np.errstate(over="ignore"):
            numbers = array.astype(np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise NotNumericError(_first_non_number(array, name)) from error
    if kind in "iuO" and reaches_2_53(numbers):
        _warn_if_rounded(array, numbers, name)
    return numbers


def _first_non_number(array: Array, name: str) -> str:
    for (row, column), cell in np.ndenumerate(array.astype(object)):
        try:
            float(cell)
        except (TypeError, ValueError, OverflowError):
            return (
                f"{name} has the non-numeric value {cell!r:.60} at row {row}, column {column}; "
                "features must be numbers, so encode or remove it"
            )
    return f"{name} has non-numeric values; features must be numbers"


def reaches_2_53(numbers: Array) -> bool:
    return bool(max(numbers.max(initial=0), -numbers.min(initial=0)) >= _EXACT_INTEGERS)


def _warn_if_rounded(cells: Array, numbers: Array, name: str) -> None:
    large = np.abs(numbers) >= _EXACT_INTEGERS
    # Python compares an int with a float exactly; NumPy rounds the int first.
    pairs = zip(cells[large].tolist(), numbers[large].tolist(), strict=True)
    if any(isinstance(cell, int | np.integer) and int(cell) != number for cell, number in pairs):
        warnings.warn(
            f"{name} has integers beyond 2**53, which float64 rounds; subtract an offset first",
            stacklevel=2,
        )
