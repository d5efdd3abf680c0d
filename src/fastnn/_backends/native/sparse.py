"""Sparse rows through the compiled inverted index."""

from typing import Any

import numpy as np

from fastnn._backends.native import core
from fastnn._base.types import Ints
from fastnn._contract.collector import Result
from fastnn._contract.csr import Csr
from fastnn._contract.metric import Metric
from fastnn._contract.request import Request

_MAX_BLOCK = 32


class InvertedIndex:
    def __init__(
        self, kernel: core.Kernel, rows: Csr, metric: Metric, overlapping_only: bool = False
    ) -> None:
        if len(rows) >= 2**31:
            raise ValueError("a sparse matrix must have fewer than 2**31 rows; search it in parts")
        self._metric = metric
        # The index has a table by term, so the columns of a mostly unused width are renumbered.
        is_wide = rows.width > len(rows.values) + 2**16
        self._used = np.unique(np.append(rows.columns, 0)) if is_wide else None
        terms = rows.width if self._used is None else len(self._used)
        self._built = kernel.build_sparse(self._view(rows), metric.key, terms, overlapping_only)

    def search(self, request: Request[Result]) -> Result:
        assert isinstance(request.queries, Csr)
        job = core.Job(request, self._metric)
        self.answer(job, request.queries, None)
        return job.result()

    def answer(self, job: core.Job[Any], queries: Csr, chosen: Ints | None) -> None:
        """Answer some of a job's queries, or all. `queries` is the sparse form of all of them."""
        job.set_sparse_queries(self._view(queries))
        count = job.count if chosen is None else len(chosen)
        self._built.search(
            job, chosen, job.threads, min(_MAX_BLOCK, 1 + count // (4 * job.threads))
        )

    def _view(self, rows: Csr) -> core.SparseView:
        terms: Ints = rows.columns
        if self._used is not None:
            places = np.searchsorted(self._used, rows.columns).astype(np.int64, copy=False)
            terms = np.where(self._used.take(places, mode="clip") == rows.columns, places, -1)
        return core.SparseView(rows.starts, rows.columns, terms, rows.values)
