"""Sparse rows through the compiled inverted index, and a sweep for the queries that it leaves."""

from typing import Any

import numpy as np

from fastnn._backends.native import core, costs
from fastnn._backends.native.tasks import unanswered
from fastnn._base.types import Ints
from fastnn._contract.collector import Result
from fastnn._contract.csr import Csr
from fastnn._contract.metric import Metric
from fastnn._contract.request import Request

_MAX_BLOCK = 32
_PAIRS_PER_LONG_BLOCK = 2**14  # with few rows longer blocks amortise the cost of a task


class InvertedIndex:
    def __init__(
        self, kernels: core.Kernels, rows: Csr, metric: Metric, overlapping_only: bool = False
    ) -> None:
        if len(rows) >= 2**31:
            raise ValueError("a sparse matrix must have fewer than 2**31 rows; search it in parts")
        self._kernels, self._rows, self._metric = kernels, rows, metric
        self._overlapping_only = overlapping_only
        # The index has a table by term, so the columns of a mostly unused width are renumbered.
        is_wide = rows.width > len(rows.values) + 2**16
        self._used = np.unique(np.append(rows.columns, 0)) if is_wide else None
        self._built = self._build("inverted")
        self._sweep: core.Built | None = None

    def search(self, request: Request[Result]) -> Result:
        assert isinstance(request.queries, Csr)
        job = core.Job(request, self._metric)
        self.answer(job, request.queries, None)
        return job.result()

    def answer(self, job: core.Job[Any], queries: Csr, chosen: Ints | None) -> None:
        """Answer some of a job's queries, or all. `queries` is the sparse form of all of them."""
        job.set_sparse_queries(self._view(queries))
        count = job.count if chosen is None else len(chosen)
        most = max(_MAX_BLOCK, _PAIRS_PER_LONG_BLOCK // len(self._rows))
        block = min(most, 1 + count // (4 * job.threads))
        if self._built.search(job, chosen, job.threads, block, self._budget(queries)):
            left = unanswered(job, np.arange(count, dtype=np.int64) if chosen is None else chosen)
            self._sweep = sweep = self._sweep or self._build("sweep")
            sweep.search(job, left, job.threads, min(block, 1 + len(left) // (4 * job.threads)))

    def _budget(self, queries: Csr) -> int:
        """How many rows can be measured one by one in the time of a sweep; 0 for no limit."""
        if self._overlapping_only:
            return 0
        count, entries = len(self._rows), len(self._rows.values)
        terms = len(queries.values) / len(queries)
        sweeping = costs.SWEEP_ENTRY * entries + costs.SWEEP_COLUMN_ROW * terms * count
        sweeping = count * costs.SWEEP_ROW + (0 if self._metric.negative_keys else sweeping)
        return 1 + int(sweeping / (costs.SPARSE_KEY_ENTRY * (2 + terms + entries / count)))

    def _build(self, engine: str) -> core.Built:
        terms = self._rows.width if self._used is None else len(self._used)
        return self._kernels.engines[engine].build_sparse(
            self._view(self._rows), self._metric.key, terms, self._overlapping_only
        )

    def _view(self, rows: Csr) -> core.SparseView:
        terms: Ints = rows.columns
        if self._used is not None:
            places = np.searchsorted(self._used, rows.columns).astype(np.int64, copy=False)
            terms = np.where(self._used.take(places, mode="clip") == rows.columns, places, -1)
        return core.SparseView(rows.starts, rows.columns, terms, rows.values, rows.width)
