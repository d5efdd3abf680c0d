"""Standardising features by the training rows' mean and deviation."""

import dataclasses
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fastnn._backends.registry import current_backend
from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.csr import Csr
from fastnn._inputs.features import LazyRows, Matrix, check_values, slices

# Below this, the squares that make up a deviation lose digits to underflow.
_LEAST_SPREAD = 1e-150


def block_rows(width: int) -> int:
    """Sums are taken over blocks of this many rows, so that storage cannot change their bits."""
    return max(1, min(2**12, 2**22 // width))


def column_sums(block: Array, allow_nan: bool = False) -> Floats:
    values = _without_nan(block) if allow_nan else block
    sums: Floats = np.ascontiguousarray(values, dtype=np.float64).sum(axis=0)
    return sums


def deviation_sums(block: Array, mean: Floats, allow_nan: bool = False) -> Floats:
    """Per column, the sums of the deviations from `mean`, of their sizes and of their squares."""
    deviations = np.subtract(block, mean, order="C")
    if allow_nan:
        deviations = _without_nan(deviations)
    linear = deviations.sum(axis=0)
    sizes = np.abs(deviations, out=deviations).sum(axis=0)
    return np.stack([linear, sizes, np.square(deviations, out=deviations).sum(axis=0)])


def mean_of(sums: Iterable[Floats], count: int | Ints) -> Floats:
    total: Floats = np.stack(list(sums)).sum(axis=0)
    return total / count


class Scaler(NamedTuple):
    mean: Floats
    deviation: Floats

    @classmethod
    def from_sums(cls, mean: Floats, sums: Iterable[Floats], count: int | Ints) -> "Scaler":
        """From each block's `deviation_sums`, by the corrected two-pass formula."""
        with np.errstate(over="ignore"):
            linear, sizes, squares = np.stack(list(sums)).sum(axis=0)
        deviation = np.sqrt(np.maximum(squares - linear * linear / count, 0) / count)
        # Equal values all deviate the same way from their rounded mean, or not at all.
        varies = sizes > np.abs(linear)
        lost = varies & ((deviation < _LEAST_SPREAD) | (deviation == np.inf))
        if lost.any():
            raise ValueError(
                f"scale=True cannot standardise column {lost.argmax()}: the squares of its "
                "deviations leave the range of float64; rescale it first"
            )
        # A column that varies only in its last bits is constant; it is centred and left at that.
        constant = deviation <= 4 * np.finfo(np.float64).eps * np.abs(mean)
        return cls(mean, np.where(constant, 1.0, deviation))

    def __call__(self, block: Array) -> Array:
        scaled: Array = np.subtract(block, self.mean, order="C")
        scaled /= self.deviation
        return scaled


def standardised(training: Matrix, test: Matrix, allow_nan: bool) -> tuple[Matrix, Matrix]:
    """With `allow_nan`, a column is scaled by the values that it has, and keeps its NaNs."""
    if isinstance(training, Csr) or isinstance(test, Csr):
        raise ValueError(
            "scale=True would make sparse features dense; scale them first, or use toarray()"
        )
    parts = list(slices(len(training), block_rows(training.shape[1])))
    for part in parts:
        check_values(training[part], "training", current_backend(), 1, part.start, allow_nan)
    count: int | Ints = len(training)
    if allow_nan:
        count = np.maximum(1, count - sum(np.isnan(training[part]).sum(axis=0) for part in parts))
    mean = mean_of((column_sums(training[part], allow_nan) for part in parts), count)
    sums = (deviation_sums(training[part], mean, allow_nan) for part in parts)
    scaler = Scaler.from_sums(mean, sums, count)
    return _scaled(training, scaler), _scaled(test, scaler)


def _scaled(matrix: Array | LazyRows, scaler: Scaler) -> Matrix:
    if isinstance(matrix, LazyRows):
        return dataclasses.replace(matrix, transform=scaler.__call__)
    return scaler(matrix)


def _without_nan(block: Array) -> Array:
    return np.where(np.isnan(block), 0, block) if block.dtype.kind == "f" else block
