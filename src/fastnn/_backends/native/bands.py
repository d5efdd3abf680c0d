"""Inner products of rows whose norms differ widely, searched in bands from the longest down.

One grid would be too coarse for the short rows. Each band has its own, and by Cauchy-Schwarz most
queries need only the first few bands.
"""

import numpy as np

from fastnn._backends.native import core
from fastnn._backends.native.dense import DenseSearcher
from fastnn._base.types import Floats, Ints
from fastnn._contract.backend import Setup
from fastnn._contract.collector import Result
from fastnn._contract.csr import Csr
from fastnn._contract.request import Request
from fastnn._contract.rows import Rows
from fastnn._contract.shards import Shard, search_shards

_NORM_RATIO = 2  # within a band, unless it would then be too small
_MIN_ROWS = 256
_MIN_QUERIES = 16  # with fewer, computing the norms costs more than it saves


class BandedSearcher:
    def __init__(self, kernels: core.Kernels, rows: Rows, setup: Setup) -> None:
        self._kernels, self._rows, self._setup = kernels, rows, setup
        self._whole = DenseSearcher(kernels, rows, setup)
        self._bands: list[tuple[Ints, float, DenseSearcher]] | None = None

    def search(self, request: Request[Result]) -> Result:
        if self._bands is None and (self._setup.reused or len(request.queries) >= _MIN_QUERIES):
            self._bands = self._cut(request.threads)
        if not self._bands:
            return self._whole.search(request)
        # No key in a band is below minus the product of the norms, widened as they are.
        norms = self._norms_or_more(request.queries, request.threads)
        shards = (Shard(rows, band.search, -norms * longest) for rows, longest, band in self._bands)
        return search_shards(request, shards)

    def _norms_or_more(self, rows: Rows | Csr, threads: int) -> Floats:
        """The norms, widened by more than their own rounding and underflow, and a key's.

        With at most 4.5e7 features, a key errs by under 5e-9 of the product of the norms, and a
        norm by under 3e-9 of itself. Underflow costs a squared norm or a key under 2e-316, far
        below 1e-150 squared.
        """
        assert isinstance(rows, Rows)
        return self._kernels.norms(rows[:], threads) * (1 + 1e-8) + 1e-150

    def _cut(self, threads: int) -> list[tuple[Ints, float, DenseSearcher]]:
        """Each band's row numbers, longest norm and searcher; none if one band would do."""
        if len(self._rows) < 4 * _MIN_ROWS:
            return []
        # Test a sample first, so that most tables need no pass over all their rows.
        for rows in (
            self._rows.subset(slice(0, None, len(self._rows) // (4 * _MIN_ROWS))),
            self._rows,
        ):
            norms = self._norms_or_more(rows, threads)
            if np.count_nonzero(norms * _NORM_RATIO < norms.max()) < len(norms) / 10:
                return []
        order = np.argsort(-norms).astype(np.int64, copy=False)
        falling, bands, begin = -norms[order], [], 0
        while begin < len(order):
            end = int(np.searchsorted(falling, falling[begin] / _NORM_RATIO, side="right"))
            end = max(end, begin + _MIN_ROWS + begin // 2)
            numbers = np.sort(order[begin:end])
            band = DenseSearcher(self._kernels, self._rows.subset(numbers), self._setup)
            bands.append((numbers, -falling[begin], band))
            begin = end
        return bands
