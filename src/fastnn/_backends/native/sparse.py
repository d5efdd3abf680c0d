"""Sparse rows through the compiled inverted index."""

import numpy as np

from fastnn._backends.native import core
from fastnn._backends.native.legacy import Request
from fastnn._base.types import Ints
from fastnn._contract.csr import Csr
from fastnn._contract.results import NeighborLists

_LARGEST_BLOCK = 32


class SparseSearcher:
    def __init__(self, kernels: core.Kernels, rows: Csr, overlapping_only: bool) -> None:
        if len(rows) >= 2**31:
            raise ValueError("a sparse matrix must have fewer than 2**31 rows; search it in parts")
        # The index has a table by term, so the columns of a mostly unused width are renumbered.
        is_wide = rows.width > len(rows.values) + 2**16
        self._used = np.unique(np.append(rows.columns, 0)) if is_wide else None
        terms = rows.width if self._used is None else len(self._used)
        self._engine = kernels.inverted(self._matrix(rows), terms, overlapping_only)

    def nearest(self, request: Request) -> NeighborLists:
        queries, k, threads, bounds, skip = request
        assert isinstance(queries, Csr)
        lists = NeighborLists.blank(len(queries), k)
        block = min(_LARGEST_BLOCK, 1 + len(queries) // (4 * threads))
        self._engine.search(
            self._matrix(queries), *lists, None, None, bounds, skip, 2, threads, block
        )
        return lists

    def _matrix(self, rows: Csr) -> core.SparseMatrix:
        terms: Ints = rows.columns
        if self._used is not None:
            places = np.searchsorted(self._used, rows.columns)
            terms = np.where(self._used.take(places, mode="clip") == rows.columns, places, -1)
        return core.SparseMatrix(rows.starts, rows.columns, terms, rows.values)
