"""The interface between the API and its two backends.

Everything that crosses it has been validated. A *key* orders rows: the squared distance for
power 2, the distance itself for any other power.
"""

from typing import NamedTuple, Protocol

import numpy as np

from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.csr import Csr

# Below LARGEST, a sum of 10^7 squared differences is finite. Two values that are zero or above
# TINY differ by zero or by over 1e-151, so their squared difference is a normal number.
LARGEST = 1e150
TINY = 1e-135
NO_ROW = -1


class Request(NamedTuple):
    """One batch of queries."""

    queries: Array | Csr
    """Like the searcher's rows: sparse, or float64, float32 or uint8 with adjacent features."""
    k: int
    threads: int
    bounds: Floats | None = None
    """Per query, the largest key wanted."""
    skip: Ints | None = None
    """Per query, the first and one past the last row of a range to leave out."""

    def subset(self, chosen: Ints) -> "Request":
        return self._replace(
            queries=self.queries[chosen],
            bounds=None if self.bounds is None else self.bounds[chosen],
            skip=None if self.skip is None else self.skip[chosen],
        )


class NeighborLists(NamedTuple):
    """Each query's rows in (key, row) order. A short list is padded with (inf, NO_ROW)."""

    keys: Floats
    rows: Ints

    @classmethod
    def blank(cls, queries: int, k: int) -> "NeighborLists":
        return cls(np.full((queries, k), np.inf), np.full((queries, k), NO_ROW, dtype=np.int64))

    def put(self, where: slice | Array, lists: "NeighborLists") -> None:
        self.keys[where], self.rows[where] = lists


class Survey(NamedTuple):
    """What one pass over a matrix found."""

    unusable: bool
    """A value is NaN, infinite or beyond LARGEST."""
    tiny: bool
    """A value is not zero but below TINY."""


class Searcher(Protocol):
    """Training rows, ready to be searched from any number of threads."""

    def nearest(self, request: Request) -> NeighborLists: ...


class Backend(Protocol):
    name: str

    def max_threads(self) -> int:
        """The limit that OMP_NUM_THREADS or threadpoolctl has set."""

    def survey(self, matrix: Array, threads: int) -> Survey: ...

    def dense(self, rows: Array, power: float, algorithm: str, reused: bool) -> Searcher:
        """A searcher; `reused` says that more requests will follow the first."""

    def sparse(self, rows: Csr, overlapping_only: bool) -> Searcher:
        """A Euclidean searcher; `overlapping_only` omits rows whose dot product is zero."""
