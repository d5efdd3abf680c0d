"""Standardising features by the training rows' mean and standard deviation.

A column whose training values are all 0 or 1 is left as it is. Its deviation is small when the ones
are rare, so dividing by it would let a rare category outweigh every other feature.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from fastnn._backends.numpy import NumpyBackend
from fastnn._backends.registry import current_backend
from fastnn._base.resources import as_threads, thread_count
from fastnn._base.slicing import slices
from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.csr import Csr, starts_of
from fastnn._contract.metric import Metric
from fastnn._inputs.features import LazyRows, Matrix, readable
from fastnn._search.checks import check_rows

# Below this, the squares that make up a deviation lose digits to underflow.
_MIN_DEVIATION = 1e-150


def block_rows(width: int) -> int:
    """Sums are taken over blocks of this many rows, so that storage cannot change their bits."""
    return max(1, min(2**12, 2**22 // width))


def column_sums(
    rows: Array | LazyRows, mean: Floats | None = None, threads: int = 1, width: int = 0
) -> Floats:
    """`Backend.column_sums`, about 0 by default. If `rows` are part of a table, `width` is its."""
    size = block_rows(width or rows.shape[1])
    if isinstance(rows, LazyRows):
        return np.concatenate(
            [column_sums(rows[part], mean, 1, width) for part in slices(len(rows), size)]
        )
    # NumPy adds a lone column pairwise, which the core does not.
    backend = current_backend() if rows.shape[1] > 1 else NumpyBackend()
    centre = np.zeros(rows.shape[1]) if mean is None else mean
    return backend.column_sums(readable(rows, "training"), centre, size, threads)


def mean_of(sums: Floats, count: int | Ints) -> Floats:
    """From the `column_sums` about 0."""
    total: Floats = np.ascontiguousarray(sums[:, 0]).sum(axis=0)
    return total / count


def is_measurement(values: Array) -> Array:
    """Where a value is neither 0, 1 nor missing."""
    found: Array = (values != 0) & (values != 1) & (values == values)
    return found


def indicator_columns(rows: Array) -> Array:
    """A mask of the columns that hold only 0, 1 and missing values."""
    found = np.asarray(~is_measurement(rows[:8]).any(axis=0))  # a few rows rule out most columns
    if found.any():
        found[found] = ~is_measurement(rows[:, found]).any(axis=0)
    return found


class Scaler(NamedTuple):
    mean: Floats
    deviation: Floats

    @classmethod
    def fit(
        cls, rows: Array | LazyRows, allow_nan: bool, width: int = 0, threads: int = 1
    ) -> "Scaler":
        """From checked rows. If they are some columns of a table, `width` is that table's."""
        count: int | Ints = len(rows)
        if allow_nan:
            parts = slices(len(rows), block_rows(rows.shape[1]))
            count = np.maximum(1, count - sum(np.isnan(rows[part]).sum(axis=0) for part in parts))
        mean = mean_of(column_sums(rows, None, threads, width), count)
        return cls.from_sums(mean, column_sums(rows, mean, threads, width), count)

    @classmethod
    def from_sums(cls, mean: Floats, sums: Floats, count: int | Ints) -> "Scaler":
        """From the `column_sums` about the mean, by the corrected two-pass formula."""
        with np.errstate(over="ignore"):
            linear, absolute, squares, measured = sums.sum(axis=0)
        deviation = np.sqrt(np.maximum(squares - linear * linear / count, 0) / count)
        # Equal values all deviate the same way from their rounded mean, or not at all.
        varies = absolute > np.abs(linear)
        lost = varies & ((deviation < _MIN_DEVIATION) | (deviation == np.inf))
        if lost.any():
            raise ValueError(
                f"scale=True cannot standardise column {lost.argmax()}: the squares of its "
                "deviations leave the range of float64; rescale it first"
            )
        # A column that varies only in its last bits is constant, and is only centred.
        constant = deviation <= 4 * np.finfo(np.float64).eps * np.abs(mean)
        indicator = measured == 0
        return cls(np.where(indicator, 0.0, mean), np.where(constant | indicator, 1.0, deviation))

    @property
    def is_identity(self) -> bool:
        return not self.mean.any() and bool((self.deviation == 1).all())

    def __call__(self, block: Array, threads: int = 1) -> Array:
        if not block.size:
            return np.empty(block.shape)
        mean, deviation = (np.ascontiguousarray(each, np.float64) for each in self)
        return current_backend().standardised(readable(block, "rows"), mean, deviation, threads)


def standardised(
    training: Matrix, test: Matrix, metric: Metric, threads: int | None
) -> tuple[Matrix, Matrix]:
    """A column with missing values is scaled by the others, and keeps its NaNs."""
    backend = current_backend()
    team = thread_count(as_threads(threads), backend)
    size = block_rows(training.shape[1]) if isinstance(training, LazyRows) else len(training)
    for part in slices(len(training), size):
        block = training if isinstance(training, Csr) else training[part]
        check_rows(block, metric, "training", backend, team, part.start)
    if isinstance(training, Csr):
        scaler = _fit_sparse(training)
    else:
        scaler = Scaler.fit(training, metric.allows_nan, threads=team)
    if scaler.is_identity:
        return training, test
    return _scaled(training, scaler, team), _scaled(test, scaler, team)


def _fit_sparse(rows: Csr) -> Scaler:
    """The scaler that the same rows would get if they were dense."""
    columns = np.unique(rows.columns[is_measurement(rows.values)])
    # Centring fills a column, so that is allowed only if it at most doubles the stored values.
    if len(columns) * len(rows) > 2 * len(rows.values):
        raise ValueError(
            "scale=True would make sparse features dense; scale them first, or use toarray()"
        )
    scaler = Scaler(np.zeros(rows.width), np.ones(rows.width))
    if len(columns) == 1 < rows.width:  # NumPy sums a lone column in another order
        columns = columns.repeat(2)
    if len(columns):
        fitted = Scaler.fit(_dense_columns(rows, columns), False, rows.width)
        scaler.mean[columns], scaler.deviation[columns] = fitted
    return scaler


def _dense_columns(rows: Csr, columns: Ints) -> Floats:
    """`columns` must be sorted."""
    chosen = np.isin(rows.columns, columns)
    dense = np.zeros((len(rows), len(columns)))
    places = columns.searchsorted(rows.columns[chosen])
    dense[rows.entry_rows()[chosen], places] = rows.values[chosen]
    return dense[:, columns.searchsorted(columns)]


def _scaled(matrix: Matrix, scaler: Scaler, threads: int) -> Matrix:
    if isinstance(matrix, LazyRows):
        return dataclasses.replace(matrix, transform=scaler.__call__)
    return _scaled_sparse(matrix, scaler) if isinstance(matrix, Csr) else scaler(matrix, threads)


def _scaled_sparse(rows: Csr, scaler: Scaler) -> Csr:
    changed = np.flatnonzero((scaler.mean != 0) | (scaler.deviation != 1))
    part = Scaler(scaler.mean[changed], scaler.deviation[changed])
    filled = Csr.from_dense(part(_dense_columns(rows, changed)))
    kept = ~np.isin(rows.columns, changed)
    owners = np.concatenate([rows.entry_rows()[kept], filled.entry_rows()])
    columns = np.concatenate([rows.columns[kept], changed[filled.columns]])
    values = np.concatenate([rows.values[kept], filled.values])
    order = np.lexsort((columns, owners))
    starts = starts_of(np.bincount(owners, minlength=len(rows)))
    return Csr(starts, columns[order], values[order], rows.width)
