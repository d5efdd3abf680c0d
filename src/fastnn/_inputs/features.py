"""Turning what users pass as features into a matrix that a backend can read."""

import mmap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from fastnn._base.types import Array, Ints
from fastnn._contract.backend import LARGEST
from fastnn._contract.csr import Csr
from fastnn._contract.metric import Metric
from fastnn._contract.rows import STORED_TYPES
from fastnn._inputs.columns import column_names
from fastnn._inputs.frames import frame_array, in_memory, is_frame, may_have_rounded
from fastnn._inputs.numbers import as_float64, refuse_rounded
from fastnn._inputs.places import check_place_names
from fastnn._inputs.sparse import MAX_ROWS, check_scipy
from fastnn._inputs.vectors import holds_vectors, stacked

CHUNK_ELEMENTS = 2**24
MAX_ROWS_AT_ONCE = MAX_ROWS
MAX_FEATURES = 44_900_000
"""With values up to LARGEST, a sum of this many squared differences is still finite."""
_NATIVE = frozenset(STORED_TYPES)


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
        block = readable(block, self.name)
        return block if self.transform is None else self.transform(block)


Matrix: TypeAlias = Array | LazyRows | Csr


def is_streamed(array: Array) -> bool:
    """Whether an array is to be read in chunks: a large memory map, or too many rows."""
    if array.size <= CHUNK_ELEMENTS:
        return False
    owner: Any = array
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    return isinstance(owner, mmap.mmap) or len(array) > MAX_ROWS_AT_ONCE


def as_training(values: Any, name: str, metric: Metric | None = None) -> Matrix:
    """With the `metric`, a frame also gets the checks that need the names of its columns."""
    matrix = _as_matrix(values, name, None)
    if metric is not None and type(values) is not np.ndarray:
        _check_named(values, matrix, name, metric)
    if len(matrix) == 0:
        raise ValueError(f"{name} has no rows; pass at least one training row")
    if matrix.shape[1] == 0:
        raise ValueError(f"{name} has no features; pass at least one feature column")
    return matrix


def as_queries(
    values: Any, name: str, width: int, labelled: bool = False, metric: Metric | None = None
) -> Matrix:
    """`labelled` says that the training rows came with labels, which `values` may still have."""
    matrix = _as_matrix(values, name, width)
    found = matrix.shape[1]
    if found != width:
        fix = "pass the same features, one observation per row"
        if labelled and found == width + 1:
            fix = f"if {name} still has the label column, remove it"
        raise ValueError(f"{name} has {found} features but the training rows have {width}; {fix}")
    if metric is not None and type(values) is not np.ndarray:
        _check_named(values, matrix, name, metric)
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


def unusable_value(matrix: Array | Csr, name: str, first_row: int, allow_nan: bool) -> ValueError:
    """The error for the first NaN, infinity or huge value of a matrix that has one."""
    values = matrix.values[:, None] if isinstance(matrix, Csr) else matrix
    usable = np.abs(values) <= np.float64(LARGEST)
    if allow_nan:
        usable |= np.isnan(values)
    row, column = np.unravel_index(np.argmin(usable), values.shape)
    value = values[row, column]
    if isinstance(matrix, Csr):
        row, column = matrix.entry_rows()[row], matrix.columns[row]
    place = f"at row {first_row + row}, column {column}"
    if np.isfinite(value):
        return ValueError(
            f"{name} has {value:g} {place}: squares of values beyond {LARGEST:g} overflow "
            "float64; rescale the features"
        )
    return _not_finite(value, name, place)


def _not_finite(value: float, name: str, place: str) -> ValueError:
    fix = "fill in or remove such values"
    if np.isnan(value):
        return ValueError(
            f"{name} has NaN {place}, a missing value; {fix}, or use metric='nan_euclidean'"
        )
    return ValueError(f"{name} has infinity {place}; {fix}")


def _check_named(values: Any, matrix: Matrix, name: str, metric: Metric) -> None:
    if (names := column_names(values)) is None or not isinstance(matrix, np.ndarray):
        return
    if metric.reads_places:
        check_place_names(names, name)
    if (
        matrix.dtype.kind == "f"
        and matrix.size
        and not metric.allows_nan
        and np.isnan(matrix.min())
    ):
        row, column = np.unravel_index(np.isnan(matrix).argmax(), matrix.shape)
        raise _not_finite(np.nan, name, f"at row {row}, column {names[column]!r:.60}")


def _as_matrix(values: Any, name: str, query_width: int | None) -> Matrix:
    if type(values) is np.ndarray and not values.dtype.hasobject:  # the usual case comes first
        array = values
    elif isinstance(values, Csr | LazyRows):
        return values
    elif holds_vectors(values):
        values = stacked(values, name)
        array = as_array(values, name)
    elif is_frame(values):  # before "tocsr", which may be the name of a column
        array = values = frame_array(in_memory(values, name), name)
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
            f"{name} must be a 2-D table of numbers with one observation per row, "
            f"but has shape {array.shape}{fix}"
        )
    if array.shape[1] > MAX_FEATURES:
        raise _too_wide(name, f"{array.shape[1]:,} features")
    if array.size > CHUNK_ELEMENTS and is_streamed(array):
        return LazyRows(array, name)
    if not isinstance(values, np.ndarray) and may_have_rounded(array):
        # Beside floats, the integers of a list have already been rounded.
        refuse_rounded(np.asarray(values, dtype=object).reshape(array.shape), array, name)
    is_ready = array.dtype in _NATIVE and array.flags.aligned and array.strides[1] == array.itemsize
    return array if is_ready else readable(array, name)


def _from_scipy(values: Any, name: str) -> Csr:
    check_scipy(values, name)
    rows = (values.reshape(1, -1) if values.ndim == 1 else values).tocsr(copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    if rows.nnz > MAX_FEATURES and (longest := np.diff(rows.indptr).max()) > MAX_FEATURES:
        raise _too_wide(name, f"a row with {longest:,} stored features")
    numbers = readable(rows.data[:, None], name)[:, 0].astype(np.float64, copy=False)
    return Csr(rows.indptr.astype(np.int64), rows.indices.astype(np.int64), numbers, rows.shape[1])


def _too_wide(name: str, what: str) -> ValueError:
    return ValueError(
        f"{name} has {what}, and the limit is {MAX_FEATURES:,}, beyond which a distance can "
        "overflow float64; pass fewer features, with one observation per row"
    )


def readable(array: Array, name: str) -> Array:
    """The same numbers in a type and layout that backends read; a copy only if need be."""
    if array.dtype in _NATIVE:
        flags = array.flags
        if flags.aligned and (flags.c_contiguous or array.strides[1] == array.itemsize):
            return array
        return np.array(array, order="C")
    kind = array.dtype.kind
    if kind == "b" and array.view(np.uint8).max(initial=0) <= 1:  # NumPy allows other bytes as True
        return readable(array.view(np.uint8), name)
    if kind in "biuf" and np.can_cast(array.dtype, np.float32):
        return array.astype(np.uint8 if kind == "b" else np.float32, order="C")
    return as_float64(array, name)
