"""Sparse rows through the compiled inverted index."""

import numpy as np

from fastnn._backends.native import core
from fastnn._base.types import Ints
from fastnn._contract.collector import Result
from fastnn._contract.csr import Csr
from fastnn._contract.metric import Metric
from fastnn._contract.request import Request

_LARGEST_BLOCK = 32


class SparseSearcher:
    def __init__(
        self, kernels: core.Kernels, rows: Csr, metric: Metric, overlapping_only: bool = False
    ) -> None:
        if len(rows) >= 2**31:
            raise ValueError("a sparse matrix must have fewer than 2**31 rows; search it in parts")
        self._metric = metric
        # The index has a table by term, so the columns of a mostly unused width are renumbered.
        is_wide = rows.width > len(rows.values) + 2**16
        self._used = np.unique(np.append(rows.columns, 0)) if is_wide else None
        terms = rows.width if self._used is None else len(self._used)
        self._built = kernels.engines["inverted"].build_sparse(
            self._view(rows), metric.key, terms, overlapping_only
        )

    def search(self, request: Request[Result]) -> Result:
        assert isinstance(request.queries, Csr)
        job = core.Job(request, self._metric, self._view(request.queries))
        block = min(_LARGEST_BLOCK, 1 + job.count // (4 * job.threads))
        self._built.search(job, None, job.threads, block)
        return job.result()

    def _view(self, rows: Csr) -> core.SparseView:
        terms: Ints = rows.columns
        if self._used is not None:
            places = np.searchsorted(self._used, rows.columns).astype(np.int64, copy=False)
            terms = np.where(self._used.take(places, mode="clip") == rows.columns, places, -1)
        return core.SparseView(rows.starts, rows.columns, terms, rows.values)
