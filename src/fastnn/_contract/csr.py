"""A minimal compressed sparse row matrix, which keeps SciPy optional."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from fastnn._base.types import Array, Floats, Ints


def expand_ranges(starts: Ints, lengths: Ints) -> Ints:
    """The concatenation of `arange(start, start + length)` for each pair."""
    shifts: Ints = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    return shifts + np.arange(len(shifts), dtype=np.int64)


def starts_of(lengths: Array) -> Ints:
    """Where each run begins, and where the last one ends."""
    starts = np.zeros(len(lengths) + 1, dtype=np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


@dataclass(frozen=True)
class Csr:
    """Row i is `starts[i]:starts[i + 1]` of `columns` (strictly ascending) and `values`."""

    starts: Ints
    columns: Ints
    values: Floats
    width: int

    @classmethod
    def from_dense(cls, matrix: Array) -> "Csr":
        rows, columns = np.nonzero(matrix)
        return cls(
            starts_of(np.bincount(rows, minlength=len(matrix))),
            np.ascontiguousarray(columns, dtype=np.int64),
            matrix[rows, columns].astype(np.float64),
            matrix.shape[1],
        )

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.width

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, rows: slice | Array) -> "Csr":
        starts = self.starts[:-1][rows]
        lengths = self.starts[1:][rows] - starts
        entries = expand_ranges(starts, lengths)
        return Csr(starts_of(lengths), self.columns[entries], self.values[entries], self.width)

    def subset(self, rows: slice | Array) -> "Csr":
        return self[rows]

    def entry_rows(self) -> Ints:
        """The row of each stored value."""
        return np.repeat(np.arange(len(self), dtype=np.int64), np.diff(self.starts))

    def squared_norms(self) -> Floats:
        # bincount adds in the order given, as the definition of a distance requires.
        sums = np.bincount(self.entry_rows(), self.values * self.values, minlength=len(self))
        return sums.astype(np.float64, copy=False)

    def with_values(self, values: Any) -> "Csr":
        return Csr(self.starts, self.columns, values, self.width)

    def to_dense(self, dtype: DTypeLike = np.float64) -> Array:
        matrix = np.zeros(self.shape, dtype)
        matrix[self.entry_rows(), self.columns] = self.values
        return matrix
