"""Inner products of rows whose norms differ widely, searched in bands from the longest down.

One grid would be too coarse for the short rows. Each band has its own, and by Cauchy-Schwarz most
queries need only the first few bands.
"""

import functools

import numpy as np

from fastnn._backends.native import core
from fastnn._backends.native.dense import DenseSearcher
from fastnn._base.types import Floats, Ints
from fastnn._contract.collector import Result
from fastnn._contract.metric import Metric
from fastnn._contract.request import Request
from fastnn._contract.results import NeighborLists
from fastnn._contract.rows import Rows

_NORM_RATIO = 2  # within a band, unless it would then be too small
_FEWEST_ROWS = 256
_FEWEST_QUERIES = 16  # that repay the norms


class BandedSearcher:
    def __init__(
        self, kernels: core.Kernels, rows: Rows, metric: Metric, algorithm: str, reused: bool
    ) -> None:
        self._kernels = kernels
        self._rows = rows
        self._reused = reused
        self._searcher_of = functools.partial(
            DenseSearcher, kernels, metric=metric, algorithm=algorithm, reused=reused
        )
        self._whole = self._searcher_of(rows)
        self._bands: list[tuple[Ints, float, DenseSearcher]] | None = None

    def search(self, request: Request[Result]) -> Result:
        count, collector = len(request.queries), request.collector
        if self._bands is None and (self._reused or count >= _FEWEST_QUERIES):
            self._bands = self._cut(request.threads)
        if not self._bands:
            return self._whole.search(request)

        assert isinstance(request.queries, Rows)
        norms = self._norms_or_more(request.queries, request.threads)
        thresholds = np.full(count, np.inf) if request.thresholds is None else request.thresholds
        parts = [collector.blank(count)]
        for numbers, longest, searcher in self._bands:
            # No key in the band is below minus the product of the norms, widened as they are.
            chosen = np.flatnonzero(-norms * longest <= thresholds).astype(np.int64, copy=False)
            if not len(chosen):
                break
            filter = request.filter.of_rows(numbers)
            inner = Request(request.queries, collector, request.threads, thresholds, filter)
            found = collector.renumber(searcher.search(inner.of_queries(chosen)), numbers)
            parts.append(collector.spread(found, chosen, count))
            if isinstance(found, NeighborLists):
                best = collector.merge(parts)
                parts, thresholds = (
                    [best],
                    np.minimum(thresholds, collector.entries(best)[0][:, -1]),
                )
        return collector.merge(parts)

    def _norms_or_more(self, rows: Rows, threads: int) -> Floats:
        """The norms, widened by more than their own rounding and underflow, and a key's.

        With at most 4.5e7 features, a key errs by under 5e-9 of the product of the norms, and a
        norm by under 3e-9 of itself. Underflow costs a squared norm or a key under 2e-316, far
        below 1e-150 squared.
        """
        return self._kernels.norms(rows, threads) * (1 + 1e-8) + 1e-150

    def _cut(self, threads: int) -> list[tuple[Ints, float, DenseSearcher]]:
        """Each band's row numbers, longest norm and searcher; none if one band would do."""
        if len(self._rows) < 4 * _FEWEST_ROWS:
            return []
        norms = self._norms_or_more(self._rows, threads)
        if np.count_nonzero(norms * _NORM_RATIO < norms.max()) < len(norms) / 10:
            return []
        order = np.argsort(-norms).astype(np.int64, copy=False)
        falling, bands, begin = -norms[order], [], 0
        while begin < len(order):
            end = int(np.searchsorted(falling, falling[begin] / _NORM_RATIO, side="right"))
            end = max(end, begin + _FEWEST_ROWS + begin // 2)
            numbers = np.sort(order[begin:end])
            bands.append((numbers, -falling[begin], self._searcher_of(self._rows.subset(numbers))))
            begin = end
        return bands
