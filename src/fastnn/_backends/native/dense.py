"""Dense rows: deciding which of them a request needs, before the planner chooses an engine."""

from typing import Any

import numpy as np

from fastnn._backends.copies import has_many_copies, without_surplus_copies
from fastnn._backends.native import core
from fastnn._backends.native.planner import Planner
from fastnn._backends.native.small import MOST_SMALL_PRODUCT, search_small
from fastnn._backends.native.sparse import SparseSearcher
from fastnn._backends.native.ties import as_sparse_request
from fastnn._base.types import Ints
from fastnn._contract.collector import Result
from fastnn._contract.filter import Filter
from fastnn._contract.metric import Metric
from fastnn._contract.request import Request
from fastnn._contract.results import NeighborLists
from fastnn._contract.rows import Rows

# Preparing a row for a screen costs about as much as scoring it for this many queries.
_QUERIES_A_PREPARATION = 80


class DenseSearcher:
    def __init__(
        self, kernels: core.Kernels, rows: Rows, metric: Metric, algorithm: str, reused: bool
    ) -> None:
        self._kernels = kernels
        self._rows = rows
        self._metric = metric
        self._algorithm = algorithm
        self._reused = reused
        self._planner: Planner | None = None

    def search(self, request: Request[Result], looks_for_ties: bool = True) -> Result:
        allowed = request.filter.allowed
        if allowed is not None and self._is_worth_a_subset(request, int(np.count_nonzero(allowed))):
            return self._among_allowed(request, looks_for_ties)
        job = core.Job(request, self._metric)
        if not self._reused and self._algorithm == "auto":
            count, width = self._rows.shape
            if job.count * count * width <= MOST_SMALL_PRODUCT:
                search_small(self._kernels, self._rows, self._metric, job)
                return job.result()
        planner = self._planner = self._planner or Planner(
            self._kernels, self._rows, self._metric, self._algorithm, self._reused
        )
        if job.count > 100 and job.k and looks_for_ties:
            return self._minding_ties(planner, job)
        planner.answer(job)
        return job.result()

    def _minding_ties(self, planner: Planner, job: core.Job[Result]) -> Result:
        found: list[tuple[Ints, NeighborLists]] = []

        def on_ties(pending: Ints) -> bool:
            lists = self._despite_ties(job.request.of_queries(pending), job.k)
            found.extend([] if lists is None else [(pending, lists)])
            return lists is not None

        planner.answer(job, on_ties)
        result: Any = job.result()
        for pending, lists in found:
            result.put(pending, lists)
        return result  # type: ignore[no-any-return]

    def _is_worth_a_subset(self, request: Request[Any], allowed: int) -> bool:
        """Whether preparing the allowed rows costs less than passing over the others."""
        if not self._reused:
            return allowed < 0.9 * len(self._rows)
        queries = len(request.queries)
        # One query reads a screen about ten times slower than each of many does.
        return allowed * (_QUERIES_A_PREPARATION + queries) < len(self._rows) * (queries + 4)

    def _among_allowed(self, request: Request[Result], looks_for_ties: bool) -> Result:
        assert request.filter.allowed is not None
        numbers = np.flatnonzero(request.filter.allowed).astype(np.int64, copy=False)
        if not len(numbers):
            return request.collector.blank(len(request.queries))
        searcher = DenseSearcher(
            self._kernels, self._rows.subset(numbers), self._metric, self._algorithm, False
        )
        filter = Filter(Filter(request.filter.skip).of_rows(numbers).skip)
        inner = Request(
            request.queries, request.collector, request.threads, request.thresholds, filter
        )
        return request.collector.renumber(searcher.search(inner, looks_for_ties), numbers)

    def _despite_ties(self, request: Request[Any], k: int) -> Any:
        """No screen can tell equal keys apart, but their usual causes allow a cheaper search."""
        if has_many_copies(self._rows):
            request.filter = without_surplus_copies(self._rows, k, request.filter)
            return self._among_allowed(request, looks_for_ties=False)
        if sparse := as_sparse_request(self._rows, self._metric, request):
            return SparseSearcher(self._kernels, sparse[0], self._metric).search(sparse[1])
        return None
