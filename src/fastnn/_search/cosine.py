"""Cosine distance as a Euclidean search of unit rows, with zero rows kept aside.

Dense rows are not copied: backends divide by each row's norm as they read it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.backend import Backend, Searcher
from fastnn._contract.collector import Result
from fastnn._contract.csr import Csr
from fastnn._contract.request import Request
from fastnn._contract.rows import Rows
from fastnn._inputs.features import slices

_ZERO_ROW_KEY = 2.0  # reported as 1
# Squares lose digits when they sum to less than this. Scaling such a row by a power of two is
# exact, and this one lifts even the smallest subnormal's square into the normal range.
_SMALL_SQUARED_NORM = 1e-250
_LIFT = 2.0**600
_SUSPECT_NORM = 1e-124  # above the root of _SMALL_SQUARED_NORM
_NONE = np.empty(0, dtype=np.int64)


class _Units(NamedTuple):
    rows: Rows | Csr
    """The nonzero rows, divided by their norms."""
    nonzero: Ints
    """Their numbers, if there are zero rows."""
    zero: Ints


class CosineSearcher:
    """With `omit_zeros`, a zero row or query is near nothing, rather than at 1 from everything."""

    def __init__(
        self,
        rows: Rows | Csr,
        euclidean: Callable[[Rows | Csr], Searcher],
        backend: Backend,
        threads: int,
        omit_zeros: bool,
    ) -> None:
        self._rows = rows
        self._backend = backend
        self._omit_zeros = omit_zeros
        self._units = _units(rows, backend, threads)
        self._euclidean = euclidean(self._units.rows) if len(self._units.rows) else None

    def search(self, request: Request[Result]) -> Result:
        collector, threads, rows = request.collector, request.threads, self._units
        is_own = request.queries is self._rows
        queries = rows if is_own else _units(request.queries, self._backend, threads)
        if self._euclidean is not None and not len(queries.zero) and not len(rows.zero):
            return self._euclidean.search(
                Request(queries.rows, collector, threads, request.thresholds, request.filter)
            )

        count, parts = len(request.queries), []
        if self._euclidean is not None and len(queries.rows):
            thresholds, filter = request.thresholds, request.filter
            if len(queries.zero):
                thresholds = None if thresholds is None else thresholds[queries.nonzero]
                filter = filter.of_queries(queries.nonzero)
            if len(rows.zero):
                filter = filter.of_rows(rows.nonzero)
            found = self._euclidean.search(
                Request(queries.rows, collector, threads, thresholds, filter)
            )
            if len(rows.zero):
                collector.renumber(found, rows.nonzero)
            parts.append(
                collector.spread(found, queries.nonzero, count) if len(queries.zero) else found
            )
        if not self._omit_zeros:
            if len(rows.zero):
                parts.append(_at_one(request, np.arange(count, dtype=np.int64), rows.zero))
            if len(queries.zero):
                every_row = np.arange(len(self._rows), dtype=np.int64)
                parts.append(_at_one(request, queries.zero, np.delete(every_row, rows.zero)))
        return collector.merge(parts) if parts else collector.blank(count)


def _at_one(request: Request[Result], chosen: Ints, rows: Ints) -> Result:
    """The result if the chosen queries are at distance 1 from these rows, and near no others."""
    if request.thresholds is not None:
        chosen = chosen[request.thresholds[chosen] >= _ZERO_ROW_KEY]
    if request.filter.allowed is not None:
        rows = rows[request.filter.allowed[rows]]
    skip = np.zeros((len(chosen), 2), dtype=np.int64)
    if request.filter.skip is not None:
        skip[:] = np.maximum.accumulate(rows.searchsorted(request.filter.skip[chosen]), axis=1)
    found = request.collector.tied(rows, _ZERO_ROW_KEY, skip)
    return request.collector.spread(found, chosen, len(request.queries))


def _units(rows: Rows | Csr, backend: Backend, threads: int) -> _Units:
    units: Rows | Csr
    if isinstance(rows, Csr):
        units, norms = _sparse_units(rows)
    else:
        assert rows.numbers is None  # only backends take subsets and divide by norms
        assert rows.norms is None
        norms = backend.norms(rows.values, threads)
        if norms.min() >= _SUSPECT_NORM:
            return _Units(Rows(rows.values, norms), _NONE, _NONE)
        values = _lifted(rows.values, np.flatnonzero(norms < _SUSPECT_NORM))
        if values is not rows.values:
            norms = backend.norms(values, threads)
        units = Rows(values, np.where(norms > 0, norms, 1))
    if norms.all():
        return _Units(units, _NONE, _NONE)
    nonzero = np.flatnonzero(norms)
    return _Units(units.subset(nonzero), nonzero, np.flatnonzero(norms == 0))


def _lifted(values: Array, suspects: Ints) -> Array:
    """`values`, or a copy if any row that is not zero needs the lift."""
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
    return rows.with_values(rows.values / np.repeat(norms, lengths)), norms
