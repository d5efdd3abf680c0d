"""Cosine distance as a Euclidean search of unit rows, with zero rows kept aside."""

from collections.abc import Callable

import numpy as np

from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.backend import NO_ROW, NeighborLists, Request, Searcher
from fastnn._contract.csr import Csr
from fastnn._contract.merge import merge
from fastnn._inputs.features import slices

_ZERO_ROW_KEY = 2.0  # reported as 1
# Squares lose digits when they sum to less than this. Scaling such a row by a power of two is
# exact, and this one lifts even the smallest subnormal's square into the normal range.
_SMALL_SQUARED_NORM = 1e-250
_LIFT = 2.0**600


class CosineSearcher:
    """With `omit_zeros`, a zero row or query is near nothing, rather than at 1 from everything."""

    def __init__(
        self, rows: Array | Csr, euclidean: Callable[[Array | Csr], Searcher], omit_zeros: bool
    ) -> None:
        units, self._nonzero, self._zero = _unit_rows(rows)
        self._units = euclidean(units) if len(units) else None
        self._omit_zeros = omit_zeros

    def nearest(self, request: Request) -> NeighborLists:
        units, nonzero, zero = _unit_rows(request.queries)
        if self._units is not None and not len(zero) and not len(self._zero):
            return self._units.nearest(request._replace(queries=units))
        lists = NeighborLists.blank(len(request.queries), request.k)
        if len(nonzero):
            lists.put(nonzero, self._around_zero_rows(request.subset(nonzero), units))
        if len(zero) and not self._omit_zeros:
            every_row = np.arange(len(self._nonzero) + len(self._zero))
            lists.put(zero, _first_at_one(every_row, request.subset(zero)))
        return lists

    def _around_zero_rows(self, request: Request, units: Array | Csr) -> NeighborLists:
        parts = [NeighborLists.blank(len(units), request.k)]
        if self._units is not None:
            skip = None if request.skip is None else np.searchsorted(self._nonzero, request.skip)
            keys, rows = self._units.nearest(request._replace(queries=units, skip=skip))
            parts = [NeighborLists(keys, np.where(rows == NO_ROW, NO_ROW, self._nonzero[rows]))]
        if len(self._zero) and not self._omit_zeros:
            parts.append(_first_at_one(self._zero, request))
        return merge(parts, request.k)


def _first_at_one(rows: Ints, request: Request) -> NeighborLists:
    """Lists of the first of `rows` that each query may have, all at distance 1."""
    places = np.tile(np.arange(request.k), (len(request.queries), 1))
    if request.skip is not None:
        begin, end = np.searchsorted(rows, request.skip).T[:, :, None]
        places += (places >= begin) * (end - begin)
    wanted = places < len(rows)
    if request.bounds is not None:
        wanted &= request.bounds[:, None] >= _ZERO_ROW_KEY
    return NeighborLists(
        np.where(wanted, _ZERO_ROW_KEY, np.inf),
        np.where(wanted, rows.take(places, mode="clip"), NO_ROW),
    )


def _unit_rows(rows: Array | Csr) -> tuple[Array | Csr, Ints, Ints]:
    """The nonzero rows divided by their norms, their numbers, and the zero rows' numbers."""
    units, norms = _sparse_units(rows) if isinstance(rows, Csr) else _dense_units(rows)
    nonzero, zero = np.flatnonzero(norms), np.flatnonzero(norms == 0)
    return units[nonzero] if len(zero) else units, nonzero, zero


def _sparse_units(rows: Csr) -> tuple[Array | Csr, Floats]:
    lengths = np.diff(rows.starts)
    squares = rows.squared_norms()
    small = (squares < _SMALL_SQUARED_NORM) & (lengths > 0)
    if small.any():
        rows = rows.with_values(rows.values * np.repeat(np.where(small, _LIFT, 1), lengths))
        squares = rows.squared_norms()
    norms = np.sqrt(squares)
    return rows.with_values(rows.values / np.repeat(norms, lengths)), norms


def _dense_units(rows: Array) -> tuple[Array | Csr, Floats]:
    units, norms = np.empty(rows.shape), np.empty(len(rows))
    for part in slices(len(rows), 2**15 // rows.shape[1]):
        block = units[part]
        block[...] = rows[part]
        squares = _squared_norms(block)
        small = squares < _SMALL_SQUARED_NORM
        if small.any():
            block[small] *= _LIFT
            squares = _squared_norms(block)
        norms[part] = np.sqrt(squares)
        block /= np.where(squares > 0, norms[part], 1)[:, None]
    return units, norms


def _squared_norms(block: Floats) -> Floats:
    # Unlike sum, cumsum adds from the first feature to the last.
    return np.cumsum(block * block, axis=1)[:, -1]
