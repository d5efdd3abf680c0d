"""Cosine distance as a Euclidean search of unit rows, with zero rows kept aside.

Dense rows are not copied: backends divide by each row's norm as they read it.
"""

from dataclasses import replace

import numpy as np

from fastnn._base.resources import thread_count
from fastnn._base.slicing import slices
from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.backend import Backend, Setup
from fastnn._contract.collector import Result
from fastnn._contract.csr import Csr
from fastnn._contract.request import Request
from fastnn._contract.rows import Rows
from fastnn._contract.shards import Shard, search_shards

_ZERO_ROW_KEY = 2.0  # reported as 1
# Squares lose digits when they sum to less than this. Scaling such a row by a power of two is
# exact, and this one lifts even the smallest subnormal's square into the normal range.
_SMALL_SQUARED_NORM = 1e-250
_LIFT = 2.0**600
_SUSPECT_NORM = 1e-124  # above the root of _SMALL_SQUARED_NORM


class CosineSearcher:
    """A zero row or query is at distance 1 from all, or matches none if `overlapping_only`."""

    def __init__(self, rows: Rows | Csr, setup: Setup) -> None:
        self._rows, self._setup, backend = rows, setup, setup.backend
        self._units, self._is_zero = _units(rows, backend, thread_count(setup.threads, backend))
        self._nonzero: Ints | range = range(len(rows))
        self._zero: Ints | range = range(0)
        searched = self._units
        if self._is_zero is not None:
            self._nonzero, self._zero = (
                np.flatnonzero(~self._is_zero),
                np.flatnonzero(self._is_zero),
            )
            searched = searched.subset(self._nonzero)
        self._euclidean = backend.searcher(searched, setup) if len(searched) else None

    def search(self, request: Request[Result]) -> Result:
        queries, is_zero = self._units, self._is_zero
        if request.queries is not self._rows:
            queries, is_zero = _units(request.queries, self._setup.backend, request.threads)
        request = replace(request, queries=queries)
        if self._euclidean and is_zero is None and self._is_zero is None:
            return self._euclidean.search(request)

        is_zero = np.zeros(len(queries), dtype=bool) if is_zero is None else is_zero
        shards = []
        if self._euclidean:
            shards = [Shard(self._nonzero, self._euclidean.search, np.where(is_zero, np.nan, 0))]
        if not self._setup.overlapping_only:
            shards += [
                self._at_one(self._zero, np.full(len(queries), _ZERO_ROW_KEY)),
                self._at_one(self._nonzero, np.where(is_zero, _ZERO_ROW_KEY, np.nan)),
            ]
        return search_shards(request, shards)

    def _at_one(self, numbers: Ints | range, lower_bounds: Floats) -> Shard:
        """These rows as copies of (0, 0), and the queries as copies of (1, 1), whose key is 2."""

        def search(request: Request[Result]) -> Result:
            count, k = len(numbers), request.collector.k
            if k and request.allowed is None and request.row_groups is None:
                count = min(count, k + request.longest_skip)  # ties go to the earlier rows
            rows = Rows(np.zeros((count, 2), np.uint8))
            queries = Rows(np.ones((len(request.queries), 2), np.uint8))
            searcher = self._setup.backend.searcher(
                rows, Setup(self._setup.metric, self._setup.backend)
            )
            return searcher.search(replace(request, queries=queries))

        return Shard(numbers, search, lower_bounds)


def _units(rows: Rows | Csr, backend: Backend, threads: int) -> tuple[Rows | Csr, Array | None]:
    """The rows divided by their norms, and a mask of those that are zero, if any is."""
    units: Rows | Csr
    if isinstance(rows, Csr):
        units, norms = _sparse_units(rows)
    else:
        values = rows[:]
        norms = backend.norms(values, threads)
        if norms.min() >= _SUSPECT_NORM:
            return Rows(values, norms), None
        lifted = _lifted(values, np.flatnonzero(norms < _SUSPECT_NORM))
        if lifted is not values:
            norms = backend.norms(lifted, threads)
        units = Rows(lifted, np.where(norms > 0, norms, 1))
    return units, None if norms.all() else norms == 0


def _lifted(values: Array, suspects: Ints) -> Array:
    """`values`, or a copy if any row that is not zero must be scaled by `_LIFT`."""
    lifted = values
    for part in slices(len(suspects), 2**15 // values.shape[1]):
        block = values[suspects[part]].astype(np.float64)
        # Unlike sum, cumsum adds from the first feature to the last.
        small = (np.cumsum(block * block, axis=1)[:, -1] < _SMALL_SQUARED_NORM) & block.any(axis=1)
        if small.any():
            lifted = values.copy() if lifted is values else lifted
            lifted[suspects[part][small]] *= _LIFT
    return lifted


def _sparse_units(rows: Csr) -> tuple[Csr, Floats]:
    lengths = np.diff(rows.starts)
    squares = rows.squared_norms()
    small = (squares < _SMALL_SQUARED_NORM) & (lengths > 0)
    if small.any():
        rows = rows.with_values(rows.values * np.repeat(np.where(small, _LIFT, 1), lengths))
        squares = rows.squared_norms()
    norms = np.sqrt(squares)
    return rows.with_values(rows.values / np.repeat(np.where(norms > 0, norms, 1), lengths)), norms
